package executor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/planner"
	"github.com/poolwright/poolwright/internal/poll"
	"github.com/poolwright/poolwright/internal/progress"
	"github.com/poolwright/poolwright/internal/redact"
)

// awaitCapacity waits until the pools that were created or grown have their
// machines. One listing serves them all.
func (e *Executor) awaitCapacity(ctx context.Context, ops []*planner.Operation) error {
	growing := slices.DeleteFunc(slices.Clone(ops), func(op *planner.Operation) bool { return !grows(op) })
	started, announced := time.Now(), map[*planner.Operation]bool{}
	return poll.Until(ctx, e.Poll, func() (bool, error) {
		if len(growing) == 0 {
			return true, nil
		}
		var docs []v1.Object
		for _, op := range growing {
			docs = append(docs, op.Doc)
		}
		inventory, err := e.list(progress.With(ctx, e.Progress), docs...)
		if err != nil {
			e.failUnread(ctx, growing, err)
			return false, err
		}
		var errs []error
		growing = slices.DeleteFunc(growing, func(op *planner.Operation) bool {
			live, listed := inventory.Named(op.Doc.Identity(), op.Desired.CloudName)
			running := len(backend.InService(live.Instances))
			event := progress.Event{Pool: op.Label(), Stage: "launching", Detail: fmt.Sprintf("%d of %d machines running", running, op.Desired.Count)}
			// An autoscaler may have lowered the count already.
			done := listed && running >= min(op.Desired.Count, live.Count)
			if done && !awaitsFirstNode(op) {
				e.endGrowth(op)
			}
			switch {
			case done && !announced[op]:
				return true
			case done:
				event.Stage, event.Status = "launched", progress.Done
			case time.Since(started) > min(e.Timeout, op.Spec().Rollout.ReadyTimeout.Duration):
				event.Status = progress.Failed
				errs = append(errs, planner.About(op.Doc, e.launchFailure(ctx, op, event.Detail, started)))
			}
			announced[op] = true
			e.Progress.Send(event)
			return done
		})
		return len(growing) == 0, errors.Join(errs...)
	})
}

func grows(op *planner.Operation) bool {
	return op.Desired != nil && op.Desired.Count > 0 && (op.Live() == nil || op.Desired.Count > op.Live().Count)
}

func (e *Executor) launchFailure(ctx context.Context, op *planner.Operation, detail string, since time.Time) error {
	reason, err := e.nodeGroup(*op.Desired).LaunchFailure(ctx, since)
	if err != nil {
		reason = "its reason cannot be read: " + err.Error()
	}
	err = fmt.Errorf("only %s after %s: %s; the settings are applied, and the cloud keeps trying",
		detail, time.Since(since).Round(time.Second), cmp.Or(reason, "the cloud reports no failure"))
	return redact.WithSummary(err, "only "+detail)
}
