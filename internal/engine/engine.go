// Package engine runs Poolwright's commands, for the CLI and the controller alike.
// It opens the backends, has the planner plan, takes each cluster's Lease, and
// has the executor make the changes.
package engine

import (
	"cmp"
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/chanlock"
	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/executor"
	"github.com/poolwright/poolwright/internal/kube"
	"github.com/poolwright/poolwright/internal/parallel"
	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/planner"
	"github.com/poolwright/poolwright/internal/poll"
	"github.com/poolwright/poolwright/internal/progress"
)

// Engine runs commands. Its zero fields have usable defaults, but for Open.
type Engine struct {
	// Open returns the backend of a place. A command calls it once for each.
	Open func(ctx context.Context, place v1.Place) (backend.Backend, error)
	// Connect returns the client of a kubeconfig context; "" is the default one.
	Connect func(kubeContext string) (*kube.Client, error)
	// Resources, if set, lists a cluster's custom resources, and nothing that a controller keeps
	// there is changed unless it is paused. The controller itself leaves it nil.
	Resources func(context.Context, *kube.Client) ([]metav1.PartialObjectMetadata, error)
	// Progress receives events while a command changes things.
	Progress progress.Sink
	// BeforeGoingBack, if set, is told that a pool's new nodes have failed, before anything is undone. Once
	// going back has ended, nothing in the cloud or the cluster says that the document was ever tried.
	BeforeGoingBack func(ctx context.Context, doc v1.Object, failure error)
	// Version is Poolwright's version, for the history. Command, if set, stands there for the request's own.
	Version, Command string
	// Timeout bounds each wait for a cloud operation. Default: 30 minutes.
	Timeout time.Duration
	// Poll is the longest pause between two reads of a cloud. Default: 5 seconds.
	Poll time.Duration
	// LeaseDuration is how long others wait for this run if it dies. Default: 15 seconds.
	LeaseDuration time.Duration
	// ShareLease lets commands that get the same Client from Connect hold its
	// Lease together. The caller sees to it that only one of them removes nodes.
	ShareLease bool
}

// Request says what a command is to act on, and how far it may go.
type Request = planner.Request

// open opens the request's backends. It gives their reading halves to the
// planner, and their writing halves to the executor.
func (e *Engine) open(ctx context.Context, request Request) (*planner.Planner, *executor.Executor, error) {
	run := &executor.Executor{
		Writers: map[v1.Place]backend.Writer{}, Progress: e.Progress, BeforeGoingBack: e.BeforeGoingBack,
		Timeout: e.timeout(), Poll: e.poll(),
	}
	var err error
	run.Planner, err = planner.New(request, func(place v1.Place) (backend.Reader, error) {
		opened, err := e.Open(ctx, place)
		if run.Planner == nil { // A place that is opened later is only read, by one of several goroutines.
			run.Writers[place] = opened
		}
		return opened, err
	}, &planner.Clusters{Connect: e.Connect, Resources: e.Resources})
	return run.Planner, run, err
}

func (e *Engine) timeout() time.Duration { return cmp.Or(e.Timeout, 30*time.Minute) }

func (e *Engine) poll() time.Duration { return cmp.Or(e.Poll, poll.Longest) }

// Plan returns what Apply would do. It writes nothing. If only some clusters
// can be planned, it returns their plan as well as an error.
func (e *Engine) Plan(ctx context.Context, request Request) (*plan.Plan, error) {
	p, _, err := e.open(ctx, request)
	if err != nil {
		return nil, err
	}
	_, made, err := planReadable(ctx, p)
	return made, err
}

// PlanFromSnapshot is Plan with a snapshot in place of the cluster, which is asked nothing.
func (e *Engine) PlanFromSnapshot(ctx context.Context, request Request, snapshot *cluster.Snapshot) (*plan.Plan, error) {
	open := func(place v1.Place) (backend.Reader, error) { return e.Open(ctx, place) }
	p, err := planner.New(request, open, &planner.Clusters{Snapshot: snapshot})
	if err != nil {
		return nil, err
	}
	ops, made, err := p.Plan(ctx)
	if err == nil {
		p.AddCapacity(ctx, ops, made)
	}
	return made, err
}

// Outcome is a plan, or the reason that there is none.
type Outcome struct {
	Plan *plan.Plan
	Err  error
	// ReadyNodes counts those of each planned pool.
	ReadyNodes map[v1.Identity]int
}

// PlanEach returns what Plan would for each request, for about the reads of
// one. A request that fails does not fail the others.
func (e *Engine) PlanEach(ctx context.Context, requests []Request) []Outcome {
	opened := map[v1.Place]func() (backend.Backend, error){}
	openOnce := func(place v1.Place) (backend.Reader, error) {
		if opened[place] == nil {
			opened[place] = chanlock.OnceValues(func() (backend.Backend, error) { return e.Open(ctx, place) })
		}
		return opened[place]()
	}
	clusters := &planner.Clusters{Connect: e.Connect, Resources: e.Resources}
	outcomes, outcomeOf := make([]Outcome, len(requests)), map[*planner.Planner]*Outcome{}
	var planners []*planner.Planner
	for i, request := range requests {
		p, err := planner.New(request, openOnce, clusters)
		if err != nil {
			outcomes[i].Err = err
			continue
		}
		planners, outcomeOf[p] = append(planners, p), &outcomes[i]
	}
	planner.ShareReads(ctx, planners)
	_ = parallel.Each(planners, func(p *planner.Planner) error {
		ops, made, err := p.Plan(ctx)
		ready := map[v1.Identity]int{}
		for _, op := range ops {
			ready[op.Doc.Identity()] = op.Cluster.CountReady(op.Instances)
		}
		*outcomeOf[p] = Outcome{Plan: made, Err: err, ReadyNodes: ready}
		return nil
	})
	return outcomes
}

// SameAccount reports whether the credentials of two documents lead to one account.
func (e *Engine) SameAccount(ctx context.Context, a, b v1.Object) (bool, error) {
	p, _, err := e.open(ctx, Request{})
	if err != nil {
		return false, err
	}
	return p.SameAccount(ctx, a, b)
}

// Export describes the request's resources for another tool. It writes nothing.
func (e *Engine) Export(ctx context.Context, request Request) ([]backend.Export, error) {
	p, _, err := e.open(ctx, request)
	if err != nil {
		return nil, err
	}
	return p.Export(ctx)
}

// NewestImages returns the image that each pool's image block finds today.
func (e *Engine) NewestImages(ctx context.Context, request Request) (map[v1.Object]string, error) {
	p, _, err := e.open(ctx, request)
	if err != nil {
		return nil, err
	}
	return p.NewestImages(ctx)
}

// Upgrades returns what each pool's document needs for a Kubernetes version. It writes nothing.
func (e *Engine) Upgrades(ctx context.Context, request Request, version string) ([]planner.Upgrade, error) {
	p, _, err := e.open(ctx, request)
	if err != nil {
		return nil, err
	}
	return p.Upgrades(ctx, version)
}
