package executor

import (
	"context"
	"errors"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/hint"
	"github.com/poolwright/poolwright/internal/planner"
	"github.com/poolwright/poolwright/internal/redact"
	"github.com/poolwright/poolwright/internal/retry"
)

// step makes one change, within the timeout. While the cloud or the API server is away it tries
// again, and it pauses while the Lease of the Operation's cluster is in doubt. Op may be nil.
func (e *Executor) step(ctx context.Context, op *planner.Operation, work func(context.Context) error) error {
	limit := e.Timeout
	if op != nil && op.Desired != nil {
		limit += op.Desired.CloudSoak
	}
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	var outage error
	err := e.retryTransient(limited, func() error {
		err := withLease(limited, op, work)
		if limited.Err() == nil {
			outage = err
		}
		return err
	})
	switch {
	case !errors.Is(err, context.DeadlineExceeded) || limited.Err() == nil || ctx.Err() != nil:
		return err
	case outage != nil:
		return retry.Permanent(outage)
	default:
		late := hint.RetryWithLongerTimeout.Errorf("the cloud did not finish within %s", limit)
		return redact.WithSummary(late, late.Error())
	}
}

// retryTransient tries again for as long as errors are transient, up to the timeout.
func (e *Executor) retryTransient(ctx context.Context, try func() error) error {
	return retry.Outage{Limit: e.Timeout, MaxPause: e.Poll}.Do(ctx, func() error { return backend.TrimSDKPrefix(try()) })
}

func withLease(ctx context.Context, op *planner.Operation, work func(context.Context) error) error {
	if op == nil || clientOf(op) == nil {
		return work(ctx)
	}
	return clientOf(op).WithLease(ctx, work)
}

func (e *Executor) writeSettings(ctx context.Context, op *planner.Operation) error {
	if !op.WriteSettings {
		return nil
	}
	want, tried := *op.Desired, false
	return e.step(ctx, op, func(ctx context.Context) (err error) {
		// The try that failed may have written some of them, or created the pool.
		if tried {
			if want, err = e.Planner.Refresh(ctx, op); err != nil {
				return err
			}
		}
		tried = true
		return e.writer(op.Doc).Apply(ctx, want)
	})
}

func (e *Executor) deleteAll(ctx context.Context, op *planner.Operation, resources []backend.Observed) error {
	for _, live := range resources {
		err := e.step(ctx, op, func(ctx context.Context) error {
			if err := e.Planner.ConfirmDeletion(ctx, op, live); err != nil {
				return err
			}
			return e.writer(live.Object).Delete(ctx, live)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (e *Executor) list(ctx context.Context, docs ...v1.Object) (inventory planner.Inventory, err error) {
	err = e.retryTransient(ctx, func() (err error) {
		inventory, err = e.Planner.List(ctx, docs)
		return err
	})
	return inventory, err
}
