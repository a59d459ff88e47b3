package rollout

import (
	"context"
	"time"

	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/impact"
	"github.com/poolwright/poolwright/internal/progress"
)

// This file moves pods to the nodes of Karpenter or the cluster autoscaler. Those launch a node only for a Pending pod, so the
// drain must come first. Its budgets bound how many pods wait, and the drained node is kept until they are back.

// growthInterval spaces out the reads of the autoscalers' objects. It is how often the cluster autoscaler writes its status.
const growthInterval = 10 * time.Second

// otherGrowth is what the cluster's autoscalers could add to other groups than the rollout's. Each drain that begins clears it.
type otherGrowth struct {
	groups []impact.NodeGroupChange
	readAt time.Time
	// countedOn says that the next drain may count on it, since the rollout can add no node that would help.
	countedOn bool
}

func (g otherGrowth) offered() []impact.NodeGroupChange {
	if !g.countedOn {
		return nil
	}
	return g.groups
}

func (r *run) readGrowth(ctx context.Context, v view) error {
	if time.Since(r.growth.readAt) < growthInterval {
		return nil
	}
	groups, err := r.Cluster.Growth(ctx, append(v.names(v.active), r.terminatedNodes...))
	if err != nil {
		return err
	}
	r.growth.groups, r.growth.readAt = groups, time.Now()
	return nil
}

// countOnAutoscaler lets the next drain leave pods to an autoscaler. It reports whether that is new.
func (r *run) countOnAutoscaler(ctx context.Context, v view, stuck backend.Instance) (bool, error) {
	if err := r.readGrowth(ctx, v); err != nil || r.growth.countedOn || len(r.growth.groups) == 0 {
		return false, err
	}
	r.growth.countedOn = true
	if r.checkFit(v, stuck).Problem == "" {
		r.Progress.Send(progress.Event{Status: progress.Warning, Stage: "counting on an autoscaler", Detail: r.blockedBy})
	}
	return true, nil // Even if it does not help this node's pods, it may help another's.
}

// makeWayForAutoscaler lets a drained node go, if no autoscaler would launch a node for some Pending pods while it is there.
func (r *run) makeWayForAutoscaler(ctx context.Context, v view, pending []*cluster.Pod) (bool, error) {
	if r.drains.count() == 0 || r.drains.running() {
		return false, nil
	}
	if err := r.readGrowth(ctx, v); err != nil || len(r.growth.groups) == 0 {
		return false, err
	}
	room := Room{Growth: r.growth.groups}
	if r.Cluster.WouldSchedule(pending, r.terminatedNodes, room) {
		return false, nil
	}
	for _, d := range r.drains.ended(v.active) {
		if !d.inTheWay && r.Cluster.WouldSchedule(pending, append([]string{d.node}, r.terminatedNodes...), room) {
			d.inTheWay = true
			return true, nil
		}
	}
	return false, nil
}
