package executor

import (
	"cmp"
	"context"
	"errors"

	"github.com/poolwright/poolwright/internal/planner"
	"github.com/poolwright/poolwright/internal/rollout"
)

// This file leaves an unfinished rollout so that it can wait for days: its pools scale by themselves, and no node is cordoned.

// suspend follows a job that has stopped where it was asked to. It returns the stop, unless it fails.
func (r *poolRun) suspend(ctx context.Context, job rollout.Job, stop error) error {
	// A successor whose window closed before its canary had passed must not grow yet.
	maxSize := 0
	if errors.Is(stop, rollout.ErrStoppedAfterCanary) {
		maxSize = int(*job.Size.Max)
	}
	err := r.step(ctx, r.op, func(ctx context.Context) error {
		for _, group := range job.From {
			if err := rollout.Suspend(ctx, group, clientOf(r.op), 0); err != nil {
				return err
			}
		}
		return rollout.Suspend(ctx, job.To, clientOf(r.op), maxSize)
	})
	return cmp.Or(unfinished(err), stop)
}

// checkWindow returns rollout.WindowClosed for an Operation that has to wait.
// If a failure stopped its rollout, that has left the pools' scaling paused.
func (e *Executor) checkWindow(ctx context.Context, op *planner.Operation) error {
	closed := op.CheckWindow()
	if closed == nil || op.Interrupted() {
		return nil
	}
	for _, pool := range op.LivePools() {
		if pool.Checkpoint == nil {
			continue
		}
		err := e.step(ctx, op, func(ctx context.Context) error {
			return rollout.Suspend(ctx, e.nodeGroup(pool.Unchanged()), clientOf(op), 0)
		})
		if err != nil {
			return unfinished(err)
		}
	}
	return closed
}
