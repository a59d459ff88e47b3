package executor

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/poolwright/poolwright/internal/kube"
	"github.com/poolwright/poolwright/internal/parallel"
	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/planner"
	"github.com/poolwright/poolwright/internal/rollout"
)

// This file runs a wave's rollouts: its clusters side by side, and each cluster's pools in turn.

// clusterRun is the part of a wave that is in one cluster. Only one goroutine uses it.
type clusterRun struct {
	*Executor
	// pools are all the cluster's, of any wave, in the order of the files.
	pools []*planner.Operation
	// applied holds those that launch what their files say, and so may grow to make room.
	applied map[*planner.Operation]bool
	watches map[*kube.Client]*kube.Watch
	// anyFailed is shared by the wave's clusters. Once it is set, a rollout that is under way goes on to its end, and none begins.
	anyFailed *atomic.Bool
}

func (e *Executor) newClusterRun() *clusterRun {
	return &clusterRun{
		Executor: e, applied: map[*planner.Operation]bool{}, watches: map[*kube.Client]*kube.Watch{}, anyFailed: &atomic.Bool{},
	}
}

// byCluster divides the pools, of which the updated ones have had their changes. Those whose
// clusters are not known stay together, since they may all be in one.
func (e *Executor) byCluster(pools, updated []*planner.Operation) []*clusterRun {
	var runs []*clusterRun
	byID, anyFailed := map[string]*clusterRun{}, &atomic.Bool{}
	for _, op := range pools {
		c := byID[op.Cluster.ID]
		if c == nil {
			c = e.newClusterRun()
			runs, byID[op.Cluster.ID], c.anyFailed = append(runs, c), c, anyFailed
		}
		c.pools = append(c.pools, op)
		c.applied[op] = op.Desired != nil && !op.Deferred && op.Strategy == plan.Unchanged
	}
	for _, op := range updated {
		byID[op.Cluster.ID].applied[op] = op.Desired != nil
	}
	return runs
}

// runRollouts begins with the pools that are to stop after their canaries. If any does stop, no other pool loses a node.
func runRollouts(ctx context.Context, clusters []*clusterRun, wave int32) error {
	for _, canaries := range []bool{true, false} {
		var stops parallel.Errors
		err := parallel.Each(clusters, func(c *clusterRun) error {
			turns := slices.DeleteFunc(planner.Rollouts(c.pools), func(op *planner.Operation) bool {
				return op.Wave != wave || op.StopsAfterCanary() != canaries
			})
			return c.runInTurn(ctx, turns, &stops)
		})
		if err := cmp.Or(err, stops.Join()); err != nil {
			return err
		}
	}
	return nil
}

// runInTurn adds to stops the rollouts that stopped where they were asked to, and returns the first failure.
func (c *clusterRun) runInTurn(ctx context.Context, ops []*planner.Operation, stops *parallel.Errors) error {
	ctx, stopWatches := context.WithCancel(ctx)
	defer stopWatches()
	defer clear(c.watches)
	overtaken := false
	for _, op := range ops {
		// The check took this pool to come after the one that is now waiting for its window.
		if c.anyFailed.Load() || (overtaken && op.CheckWindow() == nil) {
			continue
		}
		err := c.track(ctx, op, stageOf(op), c.runRollout)
		_, waits := errors.AsType[*rollout.WindowClosed](err)
		overtaken = overtaken || waits
		if Stopped(err) {
			stops.Add(err)
		} else if err != nil {
			c.anyFailed.Store(true)
			return err
		}
	}
	return nil
}

// ErrLaterWavesLeft is no failure: some waves are done, and the rest were not to be begun.
var ErrLaterWavesLeft = errors.New("stopped before the next wave")

// Stopped reports an error that is no failure: the work is unfinished because of --stop-after, a last wave or a maintenance window.
func Stopped(err error) bool {
	_, waits := errors.AsType[*rollout.WindowClosed](err)
	return waits || errors.Is(err, rollout.ErrStoppedAfterCanary) || errors.Is(err, ErrLaterWavesLeft)
}
