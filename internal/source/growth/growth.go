// Package growth adds, to any change of nodes, the nodes that the cluster's own autoscalers would launch for its pods.
//
// Growth counts only where an autoscaler is seen at work. A maximum above a group's size adds no node by itself.
package growth

import (
	"path"
	"slices"

	"github.com/poolwright/poolwright/internal/catalog"
	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/impact"
	"github.com/poolwright/poolwright/internal/source/karpenter"
)

// Add returns the changes, followed by an unchanged group for each other one that an autoscaler may grow. Where the cluster autoscaler
// looks after a changed group, that may grow to its Scaling.Bound. The added groups get their cloud's labels, and all the disk types.
func Add(s *cluster.Snapshot, changes []impact.NodeGroupChange) []impact.NodeGroupChange {
	groups, nodes := append(withAutoscalerGroups(s, changes), nodePools(s, changes)...), slices.Clone(s.Nodes)
	for i := len(changes); i < len(groups); i++ {
		groups[i].CloudLabels = catalog.CloudLabels(groups[i].Templates)
	}
	for _, group := range groups {
		for i := range group.Templates {
			nodes = append(nodes, &group.Templates[i])
		}
	}
	diskTypes := catalog.DiskTypes(nodes)
	for i := range groups {
		groups[i].DiskTypes = diskTypes
	}
	return groups
}

// withAutoscalerGroups returns the changes, followed by an unchanged group for each other one that the cluster autoscaler may grow.
func withAutoscalerGroups(s *cluster.Snapshot, changes []impact.NodeGroupChange) []impact.NodeGroupChange {
	groups, all := autoscaledGroups(s, changes), slices.Clone(changes)
	for i, change := range changes {
		// On GKE, each zone of a pool is a group of its own.
		own := slices.DeleteFunc(slices.Clone(groups), func(g autoscaledGroup) bool { return !g.isChangedBy(change) })
		if len(own) > 0 && !slices.ContainsFunc(own, autoscaledGroup.isStopped) {
			all[i].Scaling.Max = max(change.Scaling.Max, change.Scaling.Bound)
		}
	}
	for _, g := range groups {
		if !g.isStopped() && len(g.nodes) > 0 && g.headroom() > 0 && !slices.ContainsFunc(changes, g.isChangedBy) {
			all = append(all, beside(changes, g.unchanged()))
		}
	}
	return all
}

// nodePools returns an unchanged group for each NodePool that may grow, and that is not among the changes.
func nodePools(s *cluster.Snapshot, changes []impact.NodeGroupChange) []impact.NodeGroupChange {
	if whyKarpenterDown(s, changes) != "" {
		return nil
	}
	var all []impact.NodeGroupChange
	for _, pool := range karpenter.Growth(s) {
		if !slices.ContainsFunc(changes, karpenter.Drains) {
			pool.Scaling.SizedToPods.IgnoredFor = karpenter.IgnoredFor
		}
		if !slices.ContainsFunc(changes, func(change impact.NodeGroupChange) bool { return editsNodePool(change, pool) }) {
			all = append(all, pool) // With all its nodes, since each counts against its limits until it has gone.
		}
	}
	return all
}

// beside returns an unchanged group without the nodes that are some change's. It can grow by as many as before.
func beside(changes []impact.NodeGroupChange, group impact.NodeGroupChange) impact.NodeGroupChange {
	left := slices.DeleteFunc(slices.Clone(group.Nodes), func(name string) bool {
		return slices.ContainsFunc(changes, func(change impact.NodeGroupChange) bool { return includes(change, name) })
	})
	taken := len(group.Nodes) - len(left)
	group.Nodes, group.Scaling.OnlyForPending = left, true
	group.Scaling.Count, group.Scaling.Max = len(left), group.Scaling.Max-taken
	return group
}

// editsNodePool goes by the name only for a change with no nodes, since a node group that is moving to Karpenter often has its pool's.
// A NodePool that may grow has no templates.
func editsNodePool(change, pool impact.NodeGroupChange) bool {
	if len(change.Nodes)+len(change.Removal.Nodes) == 0 {
		return change.CloudName == path.Base(pool.Name) && len(change.Templates) == 0
	}
	return !change.OnlyNodes && includesAny(change, pool.Nodes)
}

// redefines reports whether a change decides the size and the new nodes of a group, which it may know by name or by its nodes.
func redefines(change impact.NodeGroupChange, cloudName string, nodes []string) bool {
	isEmpty := change.Scaling == impact.Scaling{} && len(change.Templates)+len(change.Removal.Nodes)+len(change.Relabelled) == 0
	if change.OnlyNodes || isEmpty {
		return false
	}
	return (cloudName != "" && change.CloudName == cloudName) || includesAny(change, nodes)
}

func includesAny(change impact.NodeGroupChange, nodes []string) bool {
	return slices.ContainsFunc(nodes, func(name string) bool { return includes(change, name) })
}

func includes(change impact.NodeGroupChange, node string) bool {
	return slices.Contains(change.Nodes, node) || slices.Contains(change.Removal.Nodes, node)
}
