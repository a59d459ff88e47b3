package scaling

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/backend/launch"
	"github.com/poolwright/poolwright/internal/lists"
	"github.com/poolwright/poolwright/internal/poll"
)

// RebalancingPaused reports whether we keep zone rebalancing suspended outside any rollout.
func (g *Group) RebalancingPaused() bool { return g.TagMap[pausedTag] != "" }

// wouldRebalance reports whether AWS would terminate an instance if the group had
// these subnets and zones: one that is outside them, or one in a zone with too many.
func (g *Group) wouldRebalance(ctx context.Context, subnets, zones []string) (bool, error) {
	// An instance in standby is outside the count that AWS evens out.
	active := lists.Filter(g.ActiveInstances(), func(i backend.Instance) bool { return i.State != backend.Standby })
	if len(active) == 0 {
		return false, nil
	}
	counts := map[string]int{}
	for _, zone := range zones {
		counts[zone] = 0
	}
	for _, instance := range active {
		counts[instance.Zone]++
	}
	sizes := slices.Collect(maps.Values(counts))
	if len(counts) > len(zones) || slices.Max(sizes)-slices.Min(sizes) > 1 {
		return true, nil
	}
	used, err := g.SubnetsOf(ctx, active)
	return !lists.Subset(slices.Collect(maps.Values(used)), subnets), err
}

// GuardRebalancing suspends zone rebalancing if it would terminate an instance, and otherwise lifts our suspension.
// The group must have these subnets and zones already.
func (g *Group) GuardRebalancing(ctx context.Context, subnets, zones []string) error {
	suspended, err := g.SuspendRebalancingFor(ctx, subnets, zones)
	if suspended || err != nil {
		return err
	}
	if err := g.resume(ctx, rebalanceProcess); err != nil {
		return err
	}
	return g.Tag(ctx, launch.EditTags(g.TagMap, nil, isPausedTag))
}

// SuspendRebalancingFor suspends zone rebalancing if it would terminate an instance once the group has these
// subnets and zones. It lifts no suspension, since until then AWS would even out the zones that the group has now.
func (g *Group) SuspendRebalancingFor(ctx context.Context, subnets, zones []string) (suspended bool, err error) {
	if slices.Contains(g.SuspendedByOthers(), rebalanceProcess) {
		return true, nil
	}
	wouldTerminate, err := g.wouldRebalance(ctx, subnets, zones)
	if !wouldTerminate || err != nil {
		return false, err
	}
	// The tag is set before the suspension and removed after it. Without it, the suspension would look like someone else's.
	if err := g.Tag(ctx, launch.EditTags(g.TagMap, map[string]string{pausedTag: rebalanceProcess}, isPausedTag)); err != nil {
		return false, err
	}
	return true, g.Suspend(ctx, rebalanceProcess)
}

func isPausedTag(key string) bool { return key == pausedTag }

// maxLaunchWait is how long Auto Scaling may take to begin replacing an instance.
const maxLaunchWait = time.Minute

// awaitEvenZones waits a while if the zones are uneven and a launch is due, which AWS makes in the
// emptiest. Otherwise an instance that was lost just now would keep rebalancing suspended.
func (n *NodeGroup) awaitEvenZones(ctx context.Context, g *Group) (*Group, error) {
	deadline := time.Now().Add(maxLaunchWait)
	err := poll.Until(ctx, poll.Longest, func() (bool, error) {
		if len(g.ActiveInstances()) >= g.Desired() || time.Now().After(deadline) {
			return true, nil
		}
		uneven, err := g.wouldRebalance(ctx, g.Subnets(), g.AvailabilityZones)
		if err != nil || !uneven {
			return true, err
		}
		g, err = n.ReadInRollout(ctx)
		return false, err
	})
	return g, err
}

// PlanRebalancing adds our suspension to a plan: as a note while it must stay, and as a change once it can end.
func (g *Group) PlanRebalancing(ctx context.Context, subnets, zones []string, want *backend.Desired) error {
	if !g.RebalancingPaused() || g.Checkpoint != nil {
		return nil
	}
	wouldTerminate, err := g.wouldRebalance(ctx, subnets, zones)
	if wouldTerminate {
		want.Notes = append(want.Notes, "zone rebalancing stays suspended, since AWS would end a node with no drain; "+
			"poolwright roll evens the zones out")
	} else {
		want.Changes = append(want.Changes, backend.Change{
			Path: "rebalancing", Note: "resumed, now that the zones are even",
			Disruption: backend.Disruption{Effect: backend.Live}, Cleanup: true,
		})
	}
	return err
}

// PlanNewSubnets adds a note to a plan whose subnets would make us suspend zone rebalancing.
func (g *Group) PlanNewSubnets(ctx context.Context, subnets, zones []string, want *backend.Desired) error {
	if slices.Contains(g.suspended(), rebalanceProcess) {
		return nil
	}
	wouldTerminate, err := g.wouldRebalance(ctx, subnets, zones)
	if wouldTerminate {
		want.Notes = append(want.Notes, "zone rebalancing is suspended until growth or a roll has evened out the new zones, "+
			"since AWS would end a node with no drain")
	}
	return err
}
