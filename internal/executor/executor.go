// Package executor runs Operations, in an order that keeps capacity up, and
// reads the result back. The caller holds the Lease of each cluster.
//
// It keeps no state but the cloud's and the cluster's, so after any interruption a new plan finishes the work.
package executor

import (
	"context"
	"errors"
	"slices"
	"time"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/history"
	"github.com/poolwright/poolwright/internal/kube"
	"github.com/poolwright/poolwright/internal/parallel"
	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/planner"
	"github.com/poolwright/poolwright/internal/progress"
	"github.com/poolwright/poolwright/internal/rollout"
)

// Executor runs the Operations of one command.
type Executor struct {
	// Planner made the Operations. It plans again to read them back.
	Planner *planner.Planner
	Writers map[v1.Place]backend.Writer
	// Progress may be nil.
	Progress progress.Sink
	// History may be nil.
	History *history.Recorder
	// BeforeGoingBack is as in engine.Engine, and may be nil.
	BeforeGoingBack func(ctx context.Context, doc v1.Object, failure error)
	// Timeout bounds each wait for a cloud operation, and Poll is the longest pause between two reads.
	Timeout, Poll time.Duration

	// FinalSizes holds each pool's size as Run last read it back.
	FinalSizes map[v1.Identity]int

	// successorsDue are the Operations that the last ErrSuccessorsDue was about.
	successorsDue []*planner.Operation
}

// Run makes the changes of one wave and reads them back. The first failure stops it. If it has
// none, but rollouts have stopped where they were asked to, it returns an error that is Stopped.
func (e *Executor) Run(ctx context.Context, ops []*planner.Operation, wave int32, last bool) (err error) {
	defer func() {
		if ctx.Err() == nil {
			e.failEntries(err)
		}
	}()
	planner.ReleaseWorkloads(ops)
	due := slices.DeleteFunc(slices.Clone(ops), func(op *planner.Operation) bool { return op.Strategy == plan.Unchanged })
	// A later wave's too, so that no run stops halfway for a permission that it never had.
	if err := e.checkAccess(ctx, slices.DeleteFunc(slices.Clone(due), func(op *planner.Operation) bool { return op.Wave < wave })); err != nil {
		return err
	}
	now := slices.DeleteFunc(slices.Clone(due), func(op *planner.Operation) bool { return op.Wave != wave })
	if err := parallel.UntilError(now, func(op *planner.Operation) error { return e.recordLiftedTaints(ctx, op) }); err != nil {
		return err
	}
	if err := e.applyDependencies(ctx, now); err != nil {
		return err
	}
	if err := e.changePools(ctx, planner.OfKind(ops, v1.KindWorkerPool), wave); err != nil {
		return err
	}
	if last {
		if err := e.removeDependencies(ctx, due); err != nil {
			return err
		}
	}
	return e.readBack(ctx, slices.DeleteFunc(slices.Clone(ops), func(op *planner.Operation) bool {
		if op.Doc.Identity().Kind != v1.KindWorkerPool {
			return !last // What it replaces stays until every pool has left it.
		}
		return op.Wave != wave
	}))
}

// changePools brings a wave's new capacity first. Its pools that lose nodes go after that.
func (e *Executor) changePools(ctx context.Context, pools []*planner.Operation, wave int32) error {
	var updates []*planner.Operation
	var waiting []error
	for _, op := range pools {
		if op.Wave != wave || op.Strategy == plan.Unchanged || op.RunsRollout() {
			continue
		}
		if closed := op.CheckWindow(); closed != nil {
			waiting = append(waiting, planner.About(op.Doc, closed))
		} else {
			updates = append(updates, op)
		}
	}
	if err := parallel.UntilError(updates, func(op *planner.Operation) error { return e.track(ctx, op, stages[op.Action], e.update) }); err != nil {
		return err
	}
	if err := e.awaitCapacity(ctx, updates); err != nil {
		return err
	}
	if err := e.awaitFirstNodes(ctx, updates); err != nil {
		return err
	}
	err := runRollouts(ctx, e.byCluster(pools, updates), wave)
	if err != nil && !Stopped(err) {
		return err
	}
	return errors.Join(append(waiting, err)...)
}

// stage is how progress shows work beginning and ending.
type stage struct{ working, done string }

var goingBack = stage{progress.GoingBack, "rolled back"}

var stages = map[plan.Action]stage{
	plan.Create:  {"creating", "created"},
	plan.Update:  {"updating", "updated"},
	plan.Roll:    {"updating", "done"},
	plan.Replace: {"replacing", "replaced"},
	plan.Delete:  {"deleting", "deleted"},
}

func stageOf(op *planner.Operation) stage {
	if op.MayNeedSuccessor() {
		return stage{"updating", "cloud's roll ended"}
	}
	return stages[op.Action]
}

// track does an Operation's work, and shows it beginning and ending.
func (e *Executor) track(ctx context.Context, op *planner.Operation, s stage, work func(context.Context, *planner.Operation) error) error {
	report := e.Progress.For(op.Label())
	report.Send(progress.Event{Stage: s.working})
	err := work(progress.With(ctx, report), op)
	e.endEntry(ctx, op, err)
	switch {
	case err == nil:
		report.Send(progress.Event{Stage: s.done, Status: progress.Done})
	case errors.Is(err, rollout.ErrStoppedAfterCanary):
		report.Send(progress.Event{Stage: "stopped after its canary", Status: progress.Done})
	case Stopped(err):
		report.Send(progress.Event{Stage: "waits for its window", Status: progress.Done})
	case errors.Is(err, ErrRolledBack):
		report.Send(progress.Event{Stage: goingBack.done, Status: progress.Failed})
	default:
		report.Send(progress.Event{Stage: "stopped", Status: progress.Failed})
	}
	return planner.About(op.Doc, err)
}

// update runs an Operation by which no running node goes.
func (e *Executor) update(ctx context.Context, op *planner.Operation) error {
	if err := e.awaitDeletions(ctx, op); err != nil {
		return err
	}
	e.beginEntry(op)
	if err := e.savePostponed(ctx, op); err != nil {
		return err
	}
	if err := e.writeSettings(ctx, op); err != nil {
		return err
	}
	if err := e.syncNodes(ctx, op); err != nil {
		return err
	}
	return (&poolRun{clusterRun: e.newClusterRun(), op: op}).retire(ctx)
}

// syncNodes brings the pool's labels and taints to the nodes that the planner saw.
func (e *Executor) syncNodes(ctx context.Context, op *planner.Operation) error {
	return parallel.UntilError(op.Instances, func(instance backend.Instance) error {
		node := op.Cluster.Node(instance)
		if node == nil {
			return nil
		}
		edits := append(op.NodeEdits(instance), kube.PoolLabel(op.Doc.Identity().Name))
		return e.retryTransient(ctx, func() error { return op.Cluster.Client.EditNode(ctx, node, edits...) })
	})
}

// recordLiftedTaints comes before any write to a pool. After one, nothing else shows that its nodes booted with those taints.
func (e *Executor) recordLiftedTaints(ctx context.Context, op *planner.Operation) error {
	if op.Desired == nil || len(op.Desired.LiftedTaints) == 0 {
		return nil
	}
	edit := kube.RecordLifted(op.Desired.LiftedTaints)
	return planner.About(op.Doc, parallel.UntilError(op.Instances, func(instance backend.Instance) error {
		node := op.Cluster.Node(instance)
		if node == nil {
			return nil
		}
		return e.retryTransient(ctx, func() error { return op.Cluster.Client.EditNode(ctx, node, edit) })
	}))
}

// awaitDeletions waits for the resources that are being deleted, since one of them may have the name that is needed.
func (e *Executor) awaitDeletions(ctx context.Context, op *planner.Operation) error {
	deleting := slices.DeleteFunc(slices.Clone(op.Orphans), func(o backend.Observed) bool { return o.Ownership != backend.Deleting })
	return e.deleteAll(ctx, op, deleting)
}

// Disown removes Poolwright's mark from a resource, and returns notes on what has to stay.
func (e *Executor) Disown(ctx context.Context, live backend.Observed) (notes []string, err error) {
	err = e.step(ctx, nil, func(ctx context.Context) (err error) {
		notes, err = e.writer(live.Object).Disown(ctx, live)
		return err
	})
	return notes, err
}

// Abort gives up the unfinished rollout of one of an Operation's pools, as rollout.Abort does.
func (e *Executor) Abort(ctx context.Context, op *planner.Operation, live backend.Observed) (surge int, found bool, err error) {
	err = e.step(ctx, nil, func(ctx context.Context) (err error) {
		surge, found, err = rollout.Abort(ctx, e.nodeGroup(live.Unchanged()), clientOf(op))
		return err
	})
	if found && err == nil {
		e.recordAbort(op)
	}
	return surge, found, err
}

// clientOf returns nil if the Operation's nodes cannot be reached.
func clientOf(op *planner.Operation) *kube.Client {
	if op.Unreachable != nil {
		return nil
	}
	return op.Cluster.Client
}

func (e *Executor) writer(object v1.Object) backend.Writer { return e.Writers[object.Identity().Place] }

func (e *Executor) nodeGroup(want backend.Desired) backend.NodeGroup {
	return e.writer(want.Object).(backend.PoolWriter).NodeGroup(want)
}
