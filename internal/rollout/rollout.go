// Package rollout brings a pool to its size with no outdated instance, drains
// each node that goes, and sees that its workloads come back. One loop serves a
// roll, a move into a successor, a shrink, going back, and the emptying of a pool.
//
// A rollout runs between Begin and Finish, which save and delete the pool's
// checkpoint. Each pass of its loop works out one action from what the cloud and
// the cluster say now. That is why it can be killed and run again, and why it
// copes with an autoscaler's work, a lost machine or a failed call.
package rollout

import (
	"cmp"
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/health"
	"github.com/poolwright/poolwright/internal/impact"
	"github.com/poolwright/poolwright/internal/poll"
	"github.com/poolwright/poolwright/internal/progress"
	"github.com/poolwright/poolwright/internal/retry"
)

// Job is one pool's rollout.
type Job struct {
	// To is the pool that stays. Every instance of the pools in From is replaced by one of its.
	To   backend.NodeGroup
	From []backend.NodeGroup
	// Replace picks the instances of To to replace. If it is nil, none is.
	Replace func(backend.Instance) bool
	// Spared names the nodes that a shrink takes last, since the plan found that their pods stand in its way.
	Spared []string
	// Preemption is how far a drain may count on that, if nothing else makes room.
	Preemption impact.Preemption
	// Size and MinCount give the count to end with.
	Size     v1.Size
	MinCount int
	// Templates are the nodes that To launches.
	Templates []corev1.Node
	// Settings has its defaults.
	Settings v1.Rollout

	Cluster Cluster
	// Checkpoint goes on the checkpoints of the pools in From.
	Checkpoint CheckpointFields
	// Record is what earlier runs have left of this rollout. Without one, nothing is kept between runs.
	Record *Record
	Gates  Gates
	// GrowOtherPool, if set, is called when pods have nowhere to go. It adds a
	// node to a pool whose templates help, and returns once that is Ready, or false.
	GrowOtherPool func(ctx context.Context, helps func(templates []corev1.Node) bool) (bool, error)

	Progress progress.Sink
	// OnNode, if set, is called from any goroutine, and must not block.
	OnNode func(NodeEvent)
	// Poll is the longest pause between two reads of the cloud.
	Poll time.Duration

	goingBack bool
}

// Gates are the user's additions to the gates in package health, and exemptions from them.
type Gates struct {
	Allow v1.Allowances
	// DeleteUnready deletes the pods on outdated nodes that are not Ready, if a budget refuses their eviction.
	DeleteUnready bool
	// StopAfterCanary ends the job with ErrStoppedAfterCanary once the canary has passed.
	StopAfterCanary bool
	// Window, if set, is when drains may start. Once it has closed, the job finishes those that are under way, and ends with WindowClosed.
	Window *v1.Window
	// Verify, if set, is called after the canary and at the end, with the names of the new nodes. An error fails the gate.
	Verify func(ctx context.Context, stage Stage, newNodes []string) error
}

// Stage is a point at which Gates.Verify is called.
type Stage string

// The stages.
const (
	AfterCanary Stage = "canary"
	AtEnd       Stage = "end"
)

// ErrStoppedAfterCanary is no failure: the rollout is unfinished because it was asked to be.
var ErrStoppedAfterCanary = errors.New("stopped after the canary")

// run is a job under way. It holds only what a rerun can do without; the rest is in the Record.
type run struct {
	Job
	monitor  *health.Monitor
	drains   *drains
	zones    zoneBalance
	newNodes newNodes
	canary   canary
	requeue  requeue
	growth   otherGrowth

	// terminated holds the instances that we ended, which a stale read may still list.
	terminated map[string]bool
	// terminatedNodes are the names of their nodes, which outlive them for a while.
	terminatedNodes []string
	// unconfirmed is the last request to terminate that ended in an error, and yet may have been taken.
	unconfirmed termination
	// firstSeen holds when the job first saw each instance.
	firstSeen map[string]time.Time
	// cordoned holds, by ID, the instances that going back has cordoned ahead of their drains.
	cordoned map[string]backend.Instance
	// placesTried is how many nodes could take pods when evictFailedPods last ran.
	placesTried int
	// retiring holds the pools of From whose scaling this run has paused.
	retiring map[backend.NodeGroup]bool

	maxSurge, maxUnavailable int
	// minTotal asks for nodes beyond the surge, for pods that have nowhere to go. extraSurge counts those.
	minTotal, extraSurge int
	lastResize           resizeRequest

	// preemption becomes the job's once no node can be added for pods that have nowhere to go, until the next drain.
	preemption impact.Preemption
	// noFit holds, by instance, why its pods did not fit elsewhere when last tried.
	noFit map[string]string
	// blockedBy is why the last pass could start no drain.
	blockedBy string

	started, lastProgress time.Time
	// allLaunched is when the pool last had no node on its way.
	allLaunched time.Time
	// sizeReached is when the pool reached its target size, or zero.
	sizeReached    time.Time
	pendingChecked time.Time
	launchFailure  cachedReason
}

// Run returns once the pool is as the job wants it, and the workloads are up. After
// an error, the nodes that were being drained take pods again, and the checkpoint stays.
func Run(ctx context.Context, job Job) error {
	r := newRun(ctx, job)
	err := r.loop(progress.With(ctx, r.Progress))
	if err != nil {
		defer r.awaitTermination(ctx)
	}
	return errors.Join(err, r.drains.stop())
}

func newRun(ctx context.Context, job Job) *run {
	r := &run{
		Job: job, zones: newZoneBalance(), newNodes: newNodes{},
		started: time.Now(), lastProgress: time.Now(), allLaunched: time.Now(),
		terminated: map[string]bool{}, firstSeen: map[string]time.Time{}, noFit: map[string]string{},
		cordoned: map[string]backend.Instance{}, retiring: map[backend.NodeGroup]bool{},
	}
	r.Record = cmp.Or(r.Record, &Record{})
	var poolTaints []corev1.Taint
	for _, template := range r.Templates {
		poolTaints = append(poolTaints, template.Spec.Taints...)
	}
	r.monitor = health.NewMonitor(r.Cluster.Cache(), r.Record.Baseline, health.Options{
		ReadyTimeout: r.Settings.ReadyTimeout.Duration, Soak: r.Settings.Soak.Duration,
		Allow: r.Gates.Allow, PoolTaints: poolTaints, GoingBack: r.goingBack,
	})
	r.drains = newDrains(ctx, &r.Job)
	return r
}

// outcome is how a pass ended.
type outcome int

const (
	waiting outcome = iota
	acted
	finished
)

func (r *run) loop(ctx context.Context) error {
	// The cluster wakes the loop for all that is urgent, and no cloud launches a machine within a moment.
	backoff := poll.Backoff{First: r.Poll / 5, Longest: r.Poll}
	outage := retry.Outage{Limit: r.Settings.ReadyTimeout.Duration, MaxPause: r.Poll}
	for {
		changed, began := r.Cluster.Changed(), time.Now()
		var v view
		var result outcome
		err := r.Cluster.WithLease(ctx, func(ctx context.Context) (err error) {
			if v, err = r.observe(ctx); err != nil {
				return err
			}
			result, err = r.reconcile(ctx, v)
			return err
		})
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err != nil {
			if err := outage.Wait(ctx, err); err != nil {
				return err
			}
			r.extendDeadlines(time.Since(began))
			continue
		}
		outage.End()
		switch result {
		case finished:
			return nil
		case acted:
			backoff.Reset()
		case waiting:
			r.wait(ctx, v, changed, backoff.Next())
		}
	}
}

// extendDeadlines sees to it that nothing times out, or passes, for the time of an outage.
func (r *run) extendDeadlines(outage time.Duration) {
	health.Postpone(&r.lastProgress, outage)
	health.Postpone(&r.allLaunched, outage)
	health.Postpone(&r.sizeReached, outage)
	for _, node := range r.newNodes {
		health.Postpone(&node.unusableSince, outage)
	}
	r.monitor.ExtendDeadlines(outage)
}

// wait returns when a drain ends, when the cluster has changed in a way that a
// pass would act on, or after a pause. Only a pass calls the cloud.
func (r *run) wait(ctx context.Context, v view, changed <-chan struct{}, pause time.Duration) {
	timeout := time.After(pause)
	for {
		select {
		case <-ctx.Done():
			return
		case <-r.drains.finished:
			return
		case <-timeout:
			return
		case <-changed:
		}
		changed = r.Cluster.Changed()
		began := time.Now()
		if r.signature(r.withCluster(v)) != v.signature {
			return
		}
		// In a large cluster some pod is always changing.
		time.Sleep(max(r.Poll/500, 3*time.Since(began)))
	}
}

// reconcile is one pass. It takes one action, or starts the drains that may run.
func (r *run) reconcile(ctx context.Context, v view) (outcome, error) {
	if err := r.checkGates(ctx, v); err != nil {
		return waiting, err
	}
	remove, keep := r.partition(v)
	if err := r.Cluster.Prepare(ctx, remove, keep, r.avoidForCanary(v)); err != nil {
		return waiting, err
	}
	for _, step := range []func(context.Context, view) (bool, error){
		r.saveRecord, r.evictFailedPods, r.resize, r.advanceCanary, r.collectDrains, r.placePending,
	} {
		if did, err := step(ctx, v); did || err != nil {
			return acted, err
		}
	}
	if r.drains.count() == 0 && (r.readyToWait(v) || (v.canaryPassed && (v.atTarget() || r.readyToStop(v)))) {
		return r.checkFinalGates(ctx, v)
	}
	r.sizeReached = time.Time{}

	stuck, err := r.startDrains(ctx, v)
	if err != nil {
		return waiting, err
	}
	if r.launchFirstOldNode(v) {
		return acted, nil
	}
	r.report(ctx, v)
	// Drains and workloads have time limits of their own.
	awaitingWorkloads := !v.launching() && !v.drainGate.Passed()
	if r.drains.count() > 0 || r.canary.soaking || awaitingWorkloads {
		r.lastProgress = time.Now()
		return waiting, nil
	}
	if stuck != nil && !r.roomIsComing(v) {
		if grew, err := r.makeRoom(ctx, v, *stuck); grew || err != nil {
			r.lastProgress = time.Now()
			return acted, err
		}
	}
	return waiting, r.checkProgress(ctx, v)
}

// saveRecord stores the baseline, if it has changed. That does not count as an action.
func (r *run) saveRecord(ctx context.Context, _ view) (bool, error) {
	if baseline, changed := r.monitor.TakeBaseline(); changed {
		r.Record.Baseline, r.Record.unsaved = baseline, true
	}
	if !r.Record.unsaved {
		return false, nil
	}
	return false, r.Record.Save(ctx)
}

// checkFinalGates runs the last gates.
func (r *run) checkFinalGates(ctx context.Context, v view) (outcome, error) {
	if r.sizeReached.IsZero() {
		r.sizeReached = time.Now()
	}
	switch gate := health.Worse(r.monitor.AllRecovered(r.sizeReached), r.monitor.NewPodsStable()); gate.State {
	case health.Fail:
		return waiting, r.failure(ctx, gate.Problem)
	case health.Wait:
		r.Progress.Send(progress.Event{Stage: progress.AwaitingWorkloads, Detail: gate.String(), Workload: gate.Workload})
		return waiting, nil
	}
	switch {
	case v.atTarget():
		return finished, r.verify(ctx, v, AtEnd)
	case r.readyToStop(v):
		return finished, ErrStoppedAfterCanary
	default:
		return finished, v.windowClosed
	}
}
