// Package controller keeps the resources of one namespace as their specs say.
// It turns resources into calls of the engine, and the results into status.
//
// A pass is one reconcile of the whole namespace. It reads every resource, groups
// those that depend on each other into sets, plans all the sets together, and
// starts a job (a goroutine) for each set that may be applied. A rollout can take
// hours, so jobs outlive passes: the next pass leaves a job's resources alone, or
// cancels the job if they have changed.
package controller

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/bootstrap"
	"github.com/poolwright/poolwright/internal/engine"
	"github.com/poolwright/poolwright/internal/history"
	"github.com/poolwright/poolwright/internal/kube"
)

const (
	// passTimeout keeps a cloud that does not answer from holding up the next pass.
	passTimeout = 2 * time.Minute
	// firstRetry is the backoff after one failure. Each further failure doubles it.
	firstRetry = 5 * time.Second
)

// Opener returns the backend of a place, which may read only the given sources.
type Opener func(ctx context.Context, place v1.Place, sources bootstrap.Sources) (backend.Backend, error)

// controller is the state that lasts from one pass to the next. A new leader
// starts without it: what must survive is on the resources and in the cloud.
type controller struct {
	Options
	// client has no cache. A stale status could repeat a rollout that failed.
	client  client.Client
	events  events.EventRecorder
	cluster *kube.Client
	metrics *metrics
	log     logr.Logger
	// engineDefaults holds the engine's timeouts, and retryDelay is firstRetry. Tests change both.
	engineDefaults engine.Engine
	retryDelay     time.Duration

	wakeups     chan struct{}
	jobsRunning sync.WaitGroup
	// joiningCheck, if not zero, is when the last pass wants another, to see whether nodes have joined.
	joiningCheck time.Time

	mu   sync.Mutex
	jobs map[*job]bool
	// retries are keyed by the attempt of the set that failed.
	retries map[string]retryState
	// unsaved holds the failures that could not be written to status yet, by the UID of their resource.
	unsaved map[types.UID]failure
	// secretsInUse holds the names that the last pass looked for.
	secretsInUse map[string]bool
}

func newController(options Options, c client.Client, recorder events.EventRecorder, cluster *kube.Client, log logr.Logger) *controller {
	return &controller{
		Options: options, client: c, events: recorder, cluster: cluster, metrics: newMetrics(), log: log, retryDelay: firstRetry,
		wakeups: make(chan struct{}, 1), jobs: map[*job]bool{}, retries: map[string]retryState{},
		unsaved: map[types.UID]failure{}, secretsInUse: map[string]bool{},
	}
}

// wake asks for a pass. Requests that come during one are served by the next.
func (c *controller) wake() {
	select {
	case c.wakeups <- struct{}{}:
	default:
	}
}

// Start runs passes until the context ends. It returns once every job has
// stopped, so that leadership is not given up while one could still write.
func (c *controller) Start(ctx context.Context) error {
	defer c.jobsRunning.Wait()
	for failures := 0; ctx.Err() == nil; {
		began := time.Now()
		err := c.pass(ctx)
		c.metrics.observePass(time.Since(began), err)
		pause := c.untilNextPass(began)
		if err == nil {
			failures = 0
		} else if ctx.Err() == nil {
			failures++
			pause = min(pause, c.backoff(failures))
			c.log.Error(err, "Some resources could not be reconciled", "retryIn", pause.String())
		}
		select {
		case <-ctx.Done():
		case <-c.wakeups:
		case <-time.After(pause):
		}
	}
	return nil
}

func (c *controller) backoff(failures int) time.Duration {
	return min(c.retryDelay<<min(failures-1, 16), c.DriftInterval)
}

// untilNextPass returns the time to the first retry or check that was not yet due when the
// last pass began, or else the drift interval.
func (c *controller) untilNextPass(lastPass time.Time) time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	pause := c.DriftInterval
	if c.joiningCheck.After(lastPass) {
		pause = min(pause, time.Until(c.joiningCheck))
	}
	for _, s := range c.retries {
		if s.retryAt.After(lastPass) {
			pause = min(pause, time.Until(s.retryAt))
		}
	}
	return pause
}

// engine returns an engine whose bootstrap sources are these Secrets only, and no file or environment variable.
func (c *controller) engine(known secrets) *engine.Engine {
	e := c.engineDefaults
	e.ShareLease, e.Version, e.Command = true, c.Version, history.Controller
	e.Connect = func(string) (*kube.Client, error) { return c.cluster, nil }
	e.Open = func(ctx context.Context, place v1.Place) (backend.Backend, error) {
		// A claim or a cloud roll's record may name one, though no spec can.
		if place.Credentials.Profile != "" {
			return nil, errors.New("the controller uses no AWS profile, and so not " + place.Credentials.Profile)
		}
		return c.Open(ctx, place, bootstrap.Sources{Secret: known.read})
	}
	return &e
}

// pass reconciles every resource once. The jobs that it starts outlive it, until ctx ends.
func (c *controller) pass(ctx context.Context) error {
	// Jobs are listed before resources, so that the status of a job that has ended is sure to be read.
	running := c.running()
	limited, cancel := context.WithTimeoutCause(ctx, passTimeout, errors.New("the cloud did not answer within "+passTimeout.String()))
	defer cancel()
	resources, known, err := c.read(limited)
	if err != nil {
		return err
	}
	c.metrics.dropDeleted(resources)
	sets := groupResources(resources, known)
	idle := c.stopStaleJobs(running, sets)
	e := c.engine(known)
	planSets(limited, e, idle)
	putRollbackFirst(sets)
	orderWaves(sets)
	var errs []error
	c.joiningCheck = time.Time{}
	for _, set := range idle {
		errs = append(errs, c.reconcile(ctx, e, set))
	}
	// The first error is enough for the log, since each resource has its own in its status.
	return cmp.Or(errs...)
}
