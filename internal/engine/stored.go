package engine

import (
	"context"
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
func (e *Engine) forgetStale(ctx context.Context, p *planner.Planner, ops []*planner.Operation) {
	stored := readStored(ctx, ops)
	isStale := func(op *planner.Operation) bool {
		keys := []string{rollout.RecordKey(op.Doc.Identity()), approvalKey(op), executor.NeverJoinedKey(op)}
		return !op.Unfinished() && slices.ContainsFunc(keys, func(key string) bool { return stored[key] != nil })
	}
	if !slices.ContainsFunc(ops, isStale) {
		return
	}
	// A run that holds the Lease may be about to need them, and deletes them itself.
	_ = e.withLeases(ctx, p, ops, func(ctx context.Context) error {
		ops, err := p.Operations(ctx)
		e.forget(ctx, slices.DeleteFunc(ops, (*planner.Operation).Unfinished))
		return err
	})
}

// forget deletes what is stored for the Operations. The caller holds the Leases.
func (e *Engine) forget(ctx context.Context, ops []*planner.Operation) {
	stored := readStored(ctx, ops)
	if len(stored) == 0 {
		return
	}
	for _, op := range ops {
		if op.Unreachable != nil || stored[rollout.RecordKey(op.Doc.Identity())] == nil {
			continue
		}
		record := rollout.NewRecord(op.Cluster.Client, op.Doc.Identity())
		_, _ = record.Load(ctx) // One that cannot be read is deleted all the same.
		if record.Postponed && op.Desired != nil && op.Desired.OldSettings != backend.Kept {
			continue // The pool's next roll needs its backup.
		}
		outage := retry.Outage{Limit: time.Minute, MaxPause: e.poll()}
		if err := outage.Do(ctx, func() error { return record.Delete(ctx) }); err != nil {
			e.Progress.Send(progress.Event{Pool: op.Label(), Stage: "its rollout's record stays", Detail: err.Error(), Status: progress.Warning})
		}
	}
	deleteApprovals(ctx, ops)
	for _, op := range ops {
		if key := executor.NeverJoinedKey(op); stored[key] != nil && op.Unreachable == nil {
			_ = op.Cluster.Client.Unstore(ctx, key)
		}
	}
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
