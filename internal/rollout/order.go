package rollout

import (
	"cmp"
	"slices"

	"github.com/poolwright/poolwright/internal/backend"
)

// Surplus chooses the instances to remove when only some are to be kept. The
// plan's check uses it too, and so judges the very nodes that will go.
func Surplus(instances []backend.Instance, nodes map[string]Node, keep int) (surplus, kept []backend.Instance) {
	if keep == 0 {
		return instances, nil
	}
	kept = slices.Clone(instances)
	for len(kept) > keep {
		next := slices.MinFunc(kept, cheapestFirst(nodes, kept))
		surplus = append(surplus, next)
		kept = slices.DeleteFunc(kept, func(i backend.Instance) bool { return i.ID == next.ID })
	}
	return surplus, kept
}

// spared reports a node that a shrink takes only if it must. One that is down, or whose drain has begun, has nothing left to keep.
func (n Node) spared() bool { return n.DrainBlocked && n.Ready && !n.Cordoned }

// cheapestFirst orders instances by what it costs to remove them, and keeps zones even.
func cheapestFirst(nodes map[string]Node, remaining []backend.Instance) func(a, b backend.Instance) int {
	inZone := countByZone(remaining)
	node := func(instance backend.Instance) Node {
		node := nodes[instance.ID]
		// An earlier run's choice does not stand if the node has since become the last of its zone.
		if inZone[instance.Zone] == 1 && len(inZone) < len(remaining) {
			node.Cordoned, node.SoftTainted = false, false
		}
		return node
	}
	return func(a, b backend.Instance) int {
		x, y := node(a), node(b)
		return cmp.Or(
			trueFirst(x.Cordoned, y.Cordoned),
			trueFirst(!x.Ready, !y.Ready),
			trueFirst(!x.DrainBlocked, !y.DrainBlocked),
			trueFirst(!x.Self, !y.Self),
			trueFirst(a.Outdated, b.Outdated),
			trueFirst(x.SoftTainted, y.SoftTainted),
			trueFirst(x.Surge, y.Surge),
			cmp.Compare(inZone[b.Zone], inZone[a.Zone]),
			cmp.Compare(x.Pods, y.Pods),
			cmp.Compare(a.ID, b.ID))
	}
}

// drainOrder orders the instances that may be drained next.
func (r *run) drainOrder(v view) func(a, b backend.Instance) int {
	cheapest := cheapestFirst(v.nodes, r.notDraining(v.active))
	if len(v.outdated) == 0 {
		return cheapest
	}
	byZone := zonesInTurn(countByZone(r.notDraining(v.outdated)), countByZone(r.notDraining(v.active)))
	return func(a, b backend.Instance) int {
		x, y := v.nodes[a.ID], v.nodes[b.ID]
		return cmp.Or(
			trueFirst(x.Cordoned, y.Cordoned),
			trueFirst(!x.Ready, !y.Ready),
			trueFirst(!v.canaryPassed && x.Workloads > 0, !v.canaryPassed && y.Workloads > 0), // An empty node would prove nothing.
			trueFirst(r.goingBack && x.Workloads == 0, r.goingBack && y.Workloads == 0),       // Its place goes to a good node at no cost.
			trueFirst(!r.zones.isMisplaced(a), !r.zones.isMisplaced(b)),
			byZone(a, b),
			cheapest(a, b))
	}
}

// zonesInTurn takes outdated instances from each zone in turn, the emptiest first, since that is where the cloud will launch the next.
func zonesInTurn(outdated, all map[string]int) func(a, b backend.Instance) int {
	return func(a, b backend.Instance) int {
		return cmp.Or(cmp.Compare(outdated[b.Zone], outdated[a.Zone]), cmp.Compare(all[a.Zone], all[b.Zone]))
	}
}

// InDrainOrder returns outdated instances in the order in which a roll takes them, if each is replaced in its own zone.
func InDrainOrder(outdated, current []backend.Instance, nodes map[string]Node) []backend.Instance {
	all, left := slices.Concat(outdated, current), countByZone(outdated)
	cheapest, byZone := cheapestFirst(nodes, all), zonesInTurn(left, countByZone(all))
	queues := map[string][]backend.Instance{}
	for _, instance := range slices.SortedFunc(slices.Values(outdated), cheapest) {
		queues[instance.Zone] = append(queues[instance.Zone], instance)
	}
	var ordered []backend.Instance
	for range outdated {
		var heads []backend.Instance
		for _, queue := range queues {
			heads = append(heads, queue[:min(1, len(queue))]...)
		}
		next := slices.MinFunc(heads, func(a, b backend.Instance) int { return cmp.Or(byZone(a, b), cheapest(a, b)) })
		ordered, queues[next.Zone] = append(ordered, next), queues[next.Zone][1:]
		left[next.Zone]--
	}
	return ordered
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	default:
		return 1
	}
}

func countByZone(instances []backend.Instance) map[string]int {
	counts := map[string]int{}
	for _, instance := range instances {
		counts[instance.Zone]++
	}
	return counts
}
