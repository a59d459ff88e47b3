package terraform

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolwright/poolwright/internal/impact"
	"github.com/poolwright/poolwright/internal/lists"
	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/source"
)

// This file is for a group of any cloud that loses some of its nodes, whatever else the plan does to it.

// shrinkNote goes with the nodes that mayGo returns, unless those are all.
const shrinkNote = "the cloud chooses which nodes go; the check keeps the zones even, " +
	"and takes first those that a budget would hold, then the busiest"

// mayGo returns the nodes that a shrink by count is taken to remove. Clouds take from their largest zone, with no regard to pods.
func (in *input) mayGo(nodes []*corev1.Node, count int) []*corev1.Node {
	evicted := in.evictedFrom(nodes)
	pods, held := countByNode(evicted), countByNode(in.heldByBudgets(evicted))
	worstFirst := func(a, b *corev1.Node) int {
		return cmp.Or(held[b.Name]-held[a.Name], pods[b.Name]-pods[a.Name], cmp.Compare(a.Name, b.Name))
	}
	byZone := map[string][]*corev1.Node{}
	for _, node := range slices.SortedFunc(slices.Values(nodes), worstFirst) {
		byZone[zoneOf(node)] = append(byZone[zoneOf(node)], node)
	}
	var going []*corev1.Node
	for range min(count, len(nodes)) {
		zones := lists.Filter(slices.Collect(maps.Values(byZone)), func(left []*corev1.Node) bool { return len(left) > 0 })
		largest := slices.MinFunc(zones, func(a, b []*corev1.Node) int { return cmp.Or(len(b)-len(a), worstFirst(a[0], b[0])) })
		going, byZone[zoneOf(largest[0])] = append(going, largest[0]), largest[1:]
	}
	return going
}

// withShrink adds to a change that the cloud takes some nodes that mayGo has chosen. It is a result of its own beside a roll.
func withShrink(change source.Change, removal impact.Removal, summary string) []source.Change {
	if len(removal.Nodes) < len(change.Group.Nodes) {
		change.Notes = append(change.Notes, shrinkNote)
	}
	maps.DeleteFunc(change.Group.Relabelled, func(name string, _ *corev1.Node) bool { return slices.Contains(removal.Nodes, name) })
	if change.Unchecked != "" && len(change.Group.Removal.Nodes) > 0 {
		return []source.Change{change} // The shrink cannot be judged without the nodes that the roll leaves.
	}
	return alsoRemove(change, removal, summary)
}

// alsoRemove adds to a change that some of its nodes go now. If the others go now too, in another way, the two become separate changes.
func alsoRemove(change source.Change, removal impact.Removal, summary string) []source.Change {
	if change.Action == plan.None {
		change.Action = plan.Update
	}
	isLeft := func(name string) bool { return !slices.Contains(removal.Nodes, name) }
	left := lists.Filter(change.Group.Removal.Nodes, isLeft)
	if len(left) == 0 || change.Group.Removal.Later {
		removal.RestLater = len(left) > 0
		if removal.RestLater {
			summary += "; the rest change only when they are replaced"
		}
		change.Group.Removal, change.Summary = removal, summary
		return []source.Change{change}
	}
	first := source.Change{Kind: change.Kind, Name: change.Name, CloudName: change.CloudName, Action: plan.Update, Summary: summary}
	first.Group, first.Machines = change.Group, ofLeavers(change.Machines)
	first.Group.Nodes, first.Group.Removal, first.Group.Relabelled = removal.Nodes, removal, nil
	launched := min(removal.MaxSurge, change.Group.Scaling.Count)
	first.Group.Scaling, first.Group.NewTemplate = fixedSize(launched, 0), launched > 0 && change.Group.NewTemplate

	rest := &change.Group
	rest.Nodes, rest.Removal.Nodes = lists.Filter(rest.Nodes, isLeft), left
	size := &rest.Scaling
	size.Count, size.Max, size.Bound = size.Count-launched, size.Max-launched, max(size.Bound-launched, 0)
	return []source.Change{change, first}
}
