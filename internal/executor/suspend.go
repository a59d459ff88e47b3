package executor

import (
	"cmp"
	"context"
	"errors"

	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/planner"
	"github.com/poolwright/poolwright/internal/rollout"
)

// This file leaves an unfinished rollout so that it can wait for days: its pools scale by themselves, and no node is cordoned.

// suspend follows a job that has stopped where it was asked to. It returns the stop, unless it fails.
func (r *poolRun) suspend(ctx context.Context, job rollout.Job, stop error) error {
	var bounds backend.Bounds
	if len(job.From) > 0 {
		bounds = successorBounds(r.op)
	}
	// A window may close before the canary has passed, so that stop raises no maximum.
	if errors.Is(stop, rollout.ErrStoppedAfterCanary) {
		bounds.Max = int(*job.Size.Max)
	}
	err := r.step(ctx, r.op, func(ctx context.Context) error {
		for _, group := range job.From {
			if err := rollout.Suspend(ctx, group, clientOf(r.op), backend.Bounds{}); err != nil {
				return err
			}
		}
		return rollout.Suspend(ctx, job.To, clientOf(r.op), bounds)
	})
	return cmp.Or(unfinished(err), stop)
}

// successorBounds keeps an autoscaler from taking the nodes that a successor has taken over, since it began with no minimum.
func successorBounds(op *planner.Operation) backend.Bounds {
	return backend.Bounds{Min: int(op.Spec().Size.Min)}
}

// Suspend is for an Operation that has to wait. If a failure or a kill stopped its rollout, that has left the pools' scaling paused.
func (e *Executor) Suspend(ctx context.Context, op *planner.Operation) error {
	if !op.Resumes() {
		return nil
	}
	for _, pool := range op.LivePools() {
		var bounds backend.Bounds
		if live := op.Live(); live != nil && live.UID == pool.UID && len(op.Retire) > 0 {
			bounds = successorBounds(op)
		}
		err := e.step(ctx, op, func(ctx context.Context) error {
			return rollout.Suspend(ctx, e.nodeGroup(pool.Unchanged()), clientOf(op), bounds)
		})
		if err != nil {
			return unfinished(err)
		}
	}
	return nil
}

// checkWindow returns rollout.WindowClosed for an Operation that has to wait.
func (e *Executor) checkWindow(ctx context.Context, op *planner.Operation) error {
	closed := op.CheckWindow()
	if closed == nil || op.Interrupted() {
		return nil
	}
	return cmp.Or(e.Suspend(ctx, op), error(closed))
}
