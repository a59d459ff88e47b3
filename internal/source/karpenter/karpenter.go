// Package karpenter describes what Karpenter will do after an edit of its NodePools and node classes, and which
// nodes it would launch for pods that another change leaves without one.
//
// [Parse] reads the edit, and edit.go applies it to the snapshot's objects. For each pool that it touches, fields.go compares
// the specs, drift.go picks the nodes that drift, and budgets.go says how many go at once. provisioner.go lists the nodes that
// a pool can launch, from the machine types of machines.go. change.go puts these together.
// controller.go says whether Karpenter runs at all.
package karpenter

import (
	"maps"
	"slices"
	"strings"

	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/impact"
	"github.com/poolwright/poolwright/internal/source"
)

const nodePoolKind = "NodePool"

// Edit is a change of Karpenter's objects. Each one that is applied replaces the whole of the cluster's.
type Edit struct {
	Apply Objects
	// Delete names objects as NAME or KIND/NAME. A bare name is a NodePool's, if one has it.
	Delete []string
}

// Changes returns one for each NodePool that is in the edit or whose node class is, and one for each other node class in it.
// A NodePool's is named as its group in Growth is, and takes that one's place.
func Changes(s *cluster.Snapshot, edit Edit) ([]source.Change, error) {
	e, err := newEditor(s, edit)
	if err != nil {
		return nil, err
	}
	var changes []source.Change
	for _, name := range keysOfBoth(e.before.pools, e.after.pools) {
		if e.touches(name) {
			changes = append(changes, e.poolChange(name))
		}
	}
	return append(changes, e.unusedClasses()...), nil
}

// Growth returns an unchanged group, named NodePool/NAME, for each pool that would launch nodes for Pending pods.
func Growth(s *cluster.Snapshot) []impact.NodeGroupChange { return newLiveCluster(s).growth() }

func (l *liveCluster) growth() []impact.NodeGroupChange {
	objects := l.objects
	var groups []impact.NodeGroupChange
	for _, name := range slices.Sorted(maps.Keys(objects.pools)) {
		pool := objects.pools[name]
		if pool.Spec.Replicas != nil || l.whyIdle(pool, objects.classOf(pool)) != "" {
			continue
		}
		group := impact.NodeGroupChange{Name: nodePoolKind + "/" + name, Nodes: source.Names(l.nodesOf[name])}
		group.Scaling.SizedToPods = l.provisioner(pool, objects.classOf(pool))
		groups = append(groups, group)
	}
	return groups
}

// WhyNoGrowth returns a reason, by name, for each pool that is left out of Growth although it is neither static nor being deleted.
func WhyNoGrowth(s *cluster.Snapshot) map[string]string { return newLiveCluster(s).whyNoGrowth() }

func (l *liveCluster) whyNoGrowth() map[string]string {
	reasons := map[string]string{}
	if l.unread() != "" {
		return nil // The check says so itself.
	}
	for _, pool := range l.snapshot.NodePools {
		if why := l.whyIdle(pool, l.objects.classOf(pool)); why != "" && pool.Spec.Replicas == nil && !pool.Deleting {
			reasons[pool.Name] = why
		}
	}
	return reasons
}

// Rolls returns, by name, the drift of all the nodes of each pool in Growth, one at a time and with no edit.
// The nodes of a pool in WhyNoGrowth go with no replacement.
func Rolls(s *cluster.Snapshot) map[string]impact.NodeGroupChange {
	live, rolls := newLiveCluster(s), map[string]impact.NodeGroupChange{}
	removal := func(name string) impact.Removal {
		p := poolEdit{liveCluster: live, before: live.objects.pools[name]}
		tool := p.tool(live.nodesOf[name])
		tool.AtOnce = 1
		return impact.Removal{Nodes: source.Names(live.nodesOf[name]), Tool: tool}
	}
	for name := range live.whyNoGrowth() {
		rolls[name] = impact.NodeGroupChange{Nodes: source.Names(live.nodesOf[name]), OnlyNodes: true, Removal: removal(name)}
	}
	for _, group := range live.growth() {
		name := strings.TrimPrefix(group.Name, nodePoolKind+"/")
		group.Removal = removal(name)
		group.Removal.MaxSurge, group.NewTemplate = 1, true
		group.Scaling.Count, group.Scaling.Former = len(group.Nodes), group.Scaling.SizedToPods
		rolls[name] = group
	}
	return rolls
}
