package executor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/hint"
	"github.com/poolwright/poolwright/internal/lists"
	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/planner"
	"github.com/poolwright/poolwright/internal/progress"
	"github.com/poolwright/poolwright/internal/redact"
	"github.com/poolwright/poolwright/internal/rollout"
	"github.com/poolwright/poolwright/internal/rollout/checkpoint"
)

// ErrRolledBack follows the failure for which a rollout was taken back.
var ErrRolledBack = errors.New("the rollout was taken back, and the pool is as it was")

// backFailed marks an error of going back, which may be joined to the failure that began it.
type backFailed struct{ error }

func (b backFailed) Unwrap() error { return b.error }

// notBack adds to an error of going back where that leaves the pool.
func notBack(err error) error {
	if errors.Is(err, backend.ErrCannotRevert) {
		return err // It says what to do, and another try would not help.
	}
	return errors.Join(err, hint.Resume.Errorf("going back is unfinished, so the new nodes that are left stay"))
}

// Abandoned is a rollout that has been taken back.
type Abandoned struct {
	Doc v1.Object
	// Goal is as in planner.Operation, and Failure says why it went back. Each is empty if it is not known.
	Goal, Failure string
}

// GoBack runs those of the Operations that take a rollout back.
func (e *Executor) GoBack(ctx context.Context, ops []*planner.Operation) ([]Abandoned, error) {
	ops = slices.DeleteFunc(slices.Clone(ops), func(op *planner.Operation) bool { return op.Strategy != plan.Rollback })
	if err := e.checkAccess(ctx, ops); err != nil {
		return nil, err
	}
	var abandoned []Abandoned
	clusters := e.newClusterRun()
	for _, op := range ops {
		err := e.track(ctx, op, goingBack, func(ctx context.Context, op *planner.Operation) error {
			r, err := clusters.newPoolRun(ctx, op)
			if err != nil {
				return err
			}
			e.beginEntry(op)
			if err := r.openRecord(ctx, true); err != nil {
				return err
			}
			e.History.SetCause(op.Doc.Identity(), r.record.Cause)
			if err := r.goBack(ctx); err != nil {
				return notBack(err)
			}
			abandoned = append(abandoned, Abandoned{Doc: op.Doc, Goal: r.record.Goal, Failure: r.record.Failure})
			return nil
		})
		if err != nil {
			return abandoned, err
		}
	}
	return abandoned, nil
}

// failed follows an error of the rollout. It goes back if the new nodes are at fault.
func (r *poolRun) failed(ctx context.Context, job rollout.Job, failure error) error {
	r.anyFailed.Store(true) // Now, since going back takes long enough for other clusters to begin the same change.
	gate, isGate := errors.AsType[*rollout.Failure](failure)
	if ctx.Err() != nil {
		return unfinished(failure)
	}
	if !isGate || !gate.NewNodesAtFault || r.op.Spec().Rollout.OnFailure == v1.OnFailureStop {
		r.undoNodeEdits(ctx, job)
		return unfinished(failure)
	}
	if r.BeforeGoingBack != nil {
		r.BeforeGoingBack(ctx, r.op.Doc, failure)
	}
	cause, _, _ := strings.Cut(gate.String(), "\n") // The rest is a command's output, which the error shows.
	progress.From(ctx).Send(progress.Event{Stage: progress.GoingBack, Detail: cause, Status: progress.Warning})
	r.record.Failure, r.record.Cause = failure.Error(), redact.Summary(failure)
	r.History.SetCause(r.op.Doc.Identity(), r.record.Cause)
	back := *r
	err := r.step(ctx, r.op, func(ctx context.Context) (err error) {
		if err := r.record.Save(ctx); err != nil {
			return err
		}
		back.op, err = r.Planner.GoingBack(ctx, r.op)
		return err
	})
	if err == nil && back.op.Strategy != plan.Rollback {
		err = backend.ErrNoCheckpoint
	}
	if err == nil {
		err = back.goBack(ctx)
	}
	if err != nil {
		return errors.Join(failure, notBack(backFailed{fmt.Errorf("going back: %w", err)}))
	}
	return errors.Join(failure, ErrRolledBack)
}

// undoNodeEdits follows a stop, after which soft taints would go on steering pods away from
// the nodes that are known to work. If it fails, the next apply or abort sees to them.
func (r *poolRun) undoNodeEdits(ctx context.Context, job rollout.Job) {
	if r.watch == nil {
		return
	}
	for _, group := range append(slices.Clone(job.From), job.To) {
		if status, err := group.Observe(ctx); err == nil {
			_ = rollout.UndoNodeEdits(ctx, r.watch.Client, status.Instances)
		}
	}
}

// goBack runs an Operation that takes a rollout back. A checkpoint with Reverting
// set is the last thing that it deletes in the cloud, so that a killed run carries on going back.
func (r *poolRun) goBack(ctx context.Context) error {
	var successors []backend.NodeGroup
	for _, pool := range r.op.Retire {
		group := r.nodeGroup(pool.Unchanged())
		if err := r.beginRevert(ctx, group, checkpoint.Retiring); err != nil {
			return err
		}
		successors = append(successors, group)
		r.announceGoingBack(pool.Instances)
	}
	// A pool that was being emptied gets its nodes back first, which makes room for the others' pods.
	pools := slices.Clone(r.op.Restore)
	slices.SortStableFunc(pools, func(a, b backend.Observed) int { return cmp.Compare(r.rank(a), r.rank(b)) })
	for _, pool := range pools {
		// With no checkpoint, it has lost no node.
		if pool.Checkpoint == nil {
			continue
		}
		if err := r.restore(ctx, pool, successors); err != nil {
			return err
		}
	}

	// Delete what the rollout made and no longer uses, such as a launch template.
	if len(successors) == 0 {
		if err := r.deleteOrphans(ctx); err != nil {
			return err
		}
	}
	for _, pool := range pools {
		var bounds backend.Bounds
		if pool.Checkpoint != nil {
			bounds = pool.Checkpoint.Bounds
		}
		if err := r.finish(ctx, r.nodeGroup(pool.Unchanged()), bounds); err != nil {
			return err
		}
	}
	if err := r.discardSuccessors(ctx, r.op.Retire); err != nil {
		return err
	}
	r.dropRecord(ctx)
	return nil
}

// rank puts the document's own pool after those that it was to take over from.
func (r *poolRun) rank(pool backend.Observed) int {
	if pool.Object.Identity() == r.op.Doc.Identity() {
		return 1
	}
	return 0
}

func (r *poolRun) beginRevert(ctx context.Context, group backend.NodeGroup, phase checkpoint.Phase) error {
	return r.step(ctx, r.op, func(ctx context.Context) error { return rollout.BeginRevert(ctx, group, phase, r.checkpointFields()) })
}

// restore gives a pool back its settings and its nodes, and moves the successors' pods to them.
func (r *poolRun) restore(ctx context.Context, pool backend.Observed, successors []backend.NodeGroup) error {
	group, spec := r.nodeGroup(pool.Unchanged()), &pool.Pool().Spec
	before, count := r.record.Before, r.record.Count
	if before == nil || before.CloudName != pool.CloudName {
		templates := rollout.TemplatesOf(r.nodesOf(pool.Instances), spec, r.op.LiftedTaints(spec))
		before, count = &rollout.Before{Autoscaled: *spec.Size.Autoscaling, Templates: templates}, pool.Count
	}
	if err := r.beginRevert(ctx, group, checkpoint.Rolling); err != nil {
		return err
	}
	changedInPlace := before.Backup != nil || (len(successors) == 0 && r.rank(pool) > 0)
	if changedInPlace {
		if err := r.step(ctx, r.op, func(ctx context.Context) error { return rollout.Revert(ctx, group, r.record) }); err != nil {
			return err
		}
		r.announceGoingBack(lists.Filter(pool.Instances, func(i backend.Instance) bool { return slices.Contains(r.record.Abandoned, i.ID) }))
	}

	var want *backend.Desired
	if before.Backup != nil {
		reverted := pool.Pool().DeepCopy()
		reverted.Spec.Labels, reverted.Spec.Taints, reverted.Spec.Ignore = before.Labels, before.Taints, r.op.Spec().Ignore
		want = &backend.Desired{Object: reverted, LiftedTaints: before.LiftedTaints}
	}
	bounds := pool.Checkpoint.Bounds
	job := r.job(group, want)
	job.From, job.Templates, job.MinCount = successors, before.Templates, count
	job.Size = v1.Size{Min: int32(bounds.Min), Max: new(int32(max(bounds.Max, count))), Autoscaling: &before.Autoscaled}
	if !before.Autoscaled {
		job.Size.Desired = new(int32(count))
	}
	return rollout.GoBack(ctx, job)
}

// discardSuccessors empties and deletes pools that are not to take over after all, and then their parts.
func (r *poolRun) discardSuccessors(ctx context.Context, successors []backend.Observed) error {
	if len(successors) == 0 {
		return nil
	}
	for _, pool := range successors {
		job := r.job(r.nodeGroup(pool.Unchanged()), nil)
		job.Record, job.Gates.DeleteUnready, job.Gates.Verify, job.Gates.Window = nil, true, nil, nil
		if err := rollout.Empty(ctx, job); err != nil {
			return fmt.Errorf("emptying %s: %w", pool.CloudName, err)
		}
	}
	if err := r.deleteAll(ctx, r.op, successors); err != nil {
		return err
	}
	return r.deleteOrphans(ctx)
}

// deleteOrphans follows the deletion of a pool, whose launch template is an orphan only from then on.
func (r *poolRun) deleteOrphans(ctx context.Context) error {
	inventory, err := r.list(ctx, r.op.Doc)
	if err != nil {
		return err
	}
	return r.deleteAll(ctx, r.op, inventory.Orphans(r.op.Doc.Identity()))
}
