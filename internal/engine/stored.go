package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/executor"
	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/planner"
	"github.com/poolwright/poolwright/internal/progress"
	"github.com/poolwright/poolwright/internal/retry"
	"github.com/poolwright/poolwright/internal/rollout"
)

// A run that is killed before its first checkpoint, or whose rollout is given up, leaves its record
// and approvals in the cluster. They do no harm but may hold a secret, so the next command deletes them.

// forgetStale deletes what is stored for those of the request's pools that have no unfinished rollout.
// It fails as forget does, and if the pools cannot be read again.
func (e *Engine) forgetStale(ctx context.Context, p *planner.Planner, ops []*planner.Operation) error {
	stored := readStored(ctx, ops)
	isStale := func(op *planner.Operation) bool { return !op.Unfinished() && hasStored(stored, op) }
	if !slices.ContainsFunc(ops, isStale) {
		return ctx.Err()
	}
	leased := false
	err := e.withLeases(ctx, p, ops, func(ctx context.Context) error {
		leased = true
		return retry.Outage{Limit: e.timeout(), MaxPause: e.poll()}.Do(progress.With(ctx, e.Progress), func() error {
			ops, err := p.Operations(ctx)
			return errors.Join(err, e.forget(ctx, slices.DeleteFunc(ops, (*planner.Operation).Unfinished)))
		})
	})
	if !leased {
		return ctx.Err() // A run that holds the Lease may be about to need them, and deletes them itself.
	}
	return err
}

// forget deletes what is stored for the Operations. The caller holds the Leases. What the cluster will not delete gets
// a warning. Only an interrupt is an error, since running the command again then deletes the rest.
func (e *Engine) forget(ctx context.Context, ops []*planner.Operation) error {
	stored := readStored(ctx, ops)
	if err := ctx.Err(); err != nil {
		return err
	}
	outage := retry.Outage{Limit: time.Minute, MaxPause: e.poll()}
	for _, op := range ops {
		if op.Unreachable != nil || !hasStored(stored, op) {
			continue
		}
		err := outage.Do(ctx, func() error { return forgetPool(ctx, op) })
		if err != nil && ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			e.Progress.Send(progress.Event{Pool: op.Label(), Stage: "its rollout's record stays", Detail: err.Error(), Status: progress.Warning})
		}
	}
	if len(stored) > 0 && outage.Do(ctx, func() error { return deleteApprovals(ctx, ops) }) != nil {
		return ctx.Err()
	}
	return nil
}

func forgetPool(ctx context.Context, op *planner.Operation) error {
	record := rollout.NewRecord(op.Cluster.Client, op.Doc.Identity())
	// One that cannot be decoded is deleted all the same. If the read failed, only a later one can tell whether there is a Secret.
	if _, err := record.Load(ctx); retry.IsTransient(err) {
		return err
	}
	// The next roll needs the backup of one that was put off.
	if needed := record.Postponed && op.Desired != nil && op.Desired.OldSettings != backend.Kept; !needed {
		if err := record.Delete(ctx); err != nil {
			return err
		}
	}
	return op.Cluster.Client.Unstore(ctx, executor.NeverJoinedKey(op))
}

func hasStored(stored map[string][]string, op *planner.Operation) bool {
	keys := []string{rollout.RecordKey(op.Doc.Identity()), approvalKey(op), imageKey(op), executor.NeverJoinedKey(op)}
	return slices.ContainsFunc(keys, func(key string) bool { return stored[key] != nil })
}

// checkJoined fails for an unchanged pool that an earlier run left with no usable node, and that still has none.
func checkJoined(ctx context.Context, op *planner.Operation) error {
	if op.Action != plan.None || op.NoDrain || op.Cluster.Err != nil || len(op.Instances) == 0 || op.Cluster.CountReady(op.Instances) > 0 {
		return nil
	}
	stored, _ := op.Cluster.Client.Stored(ctx)
	if why, failed := stored[executor.NeverJoinedKey(op)]; failed {
		return fmt.Errorf("it still has no usable node (%s); check its image, bootstrap, role and network, and that this is its cluster", why)
	}
	return nil
}

// readStored returns each key's values in the clusters that can be read.
func readStored(ctx context.Context, ops []*planner.Operation) map[string][]string {
	stored := map[string][]string{}
	for _, client := range clients(ops) {
		values, _ := client.Stored(ctx)
		for key, value := range values {
			stored[key] = append(stored[key], string(value))
		}
	}
	return stored
}
