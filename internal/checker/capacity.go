package checker

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolwright/poolwright/internal/capacity"
	"github.com/poolwright/poolwright/internal/catalog"
	"github.com/poolwright/poolwright/internal/impact"
	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/source"
	"github.com/poolwright/poolwright/internal/source/growth"
)

// machines returns those of each change. They are nil for a change that is of no node group, or whose nodes are not known.
func (r Request) machines() []*plan.Machines {
	var workloads *capacity.Workloads
	var requests capacity.Requests
	if len(r.Snapshot.Nodes) > 0 {
		workloads = capacity.WorkloadsOf(r.Snapshot.Nodes, r.Snapshot.Pods)
		requests = workloads.Requests
	}
	now, _ := impact.SplitLater(nodeGroups(r.Changes))
	groups, machines := make([]capacity.Group, len(now)), make([]*plan.Machines, len(now))
	for i, change := range r.Changes {
		groups[i] = r.capacityGroup(change, now[i], requests)
	}
	switch {
	case workloads == nil:
		machines = capacity.Estimate(nil, groups)
	case r.Separately:
		for i, g := range groups {
			machines[i] = workloads.LikeForLike(g)
		}
	default:
		machines = capacity.Simulate(r.Snapshot, groups, growth.Add)
	}
	for i, change := range r.Changes {
		if created := change.Machines.Created; created != nil {
			groups[i].Change, groups[i].Autoscaled = *created, created.Scaling.Max > created.Scaling.Count
			machines[i] = capacity.Estimate(nil, groups[i:i+1])[0]
		} else if len(groups[i].Running) == 0 && !isEmptyGroup(change) {
			machines[i] = nil
		}
	}
	dropShared(r.Changes, machines)
	return machines
}

func (r Request) capacityGroup(change source.Change, group impact.NodeGroupChange, requests capacity.Requests) capacity.Group {
	of := change.Machines
	g := capacity.Group{
		Change: group, Cloud: cmp.Or(of.Cloud, capacity.CloudOf(r.Snapshot.Nodes)), Spot: of.Spot, SpotUnknown: of.SpotUnknown,
		Autoscaled:   group.Scaling.SizedToPods != nil || group.Scaling.Max > group.Scaling.Count,
		ChoosesTypes: of.ChoosesTypes, WholeCluster: of.WholeCluster, Unknown: of.Unknown || change.Unchecked != "",
		BilledBy: of.BilledBy,
	}
	nodes := source.ByName(r.Snapshot.Nodes, change.Group.Nodes)
	g.Change.SameTypes = group.SameTypes && !of.NewTypes
	if change.Action == plan.None {
		g.Unknown, g.Change.Scaling.Count = false, min(group.Scaling.Count, len(nodes))
	}
	if of.WholeCluster {
		nodes = slices.DeleteFunc(slices.Clone(r.Snapshot.Nodes), source.IsVirtual)
	}
	removed := sets.New(group.Removal.Nodes...)
	for _, node := range nodes {
		machine := capacity.Describe(node, requests)
		machine.Cloud, machine.Removed = cmp.Or(machine.Cloud, of.Cloud), removed.Has(node.Name)
		machine.BilledBy = cmp.Or(of.BilledBy, machine.BilledBy)
		// Google and Azure label every Spot node, but on AWS a group of one's own need not.
		unlabelled := machine.Cloud == catalog.AWS && !capacity.SaysIfSpot(node.Labels)
		g.SpotUnknown = g.SpotUnknown || unlabelled && of.SpotBefore == nil
		g.Running, g.Region = append(g.Running, machine), cmp.Or(g.Region, machine.Region)
	}
	if of.SpotBefore != nil {
		of.SpotBefore.Mark(g.Running, func(i int) bool { return capacity.SaysIfSpot(nodes[i].Labels) })
	}
	return g
}

// isEmptyGroup is for a change with no nodes. It tells a group that has none from one whose nodes were not found,
// and from what is no group.
func isEmptyGroup(change source.Change) bool {
	group := change.Group
	if change.Action == plan.Create {
		return change.Machines.Unknown || change.Unchecked != "" || group.Scaling != impact.Scaling{} || len(group.Templates) > 0
	}
	return change.Unchecked == "" && !change.Machines.Unknown && (len(group.Templates) > 0 || group.Scaling.SizedToPods != nil)
}

// dropShared leaves a node to the first change that has it, those that do something before the others, so that none counts twice.
func dropShared(changes []source.Change, machines []*plan.Machines) {
	counted := sets.New[string]()
	for _, idle := range []bool{false, true} {
		for i, change := range changes {
			switch {
			case machines[i] == nil || (change.Action == plan.None) != idle:
			case counted.HasAny(change.Group.Nodes...):
				machines[i] = nil
			default:
				counted.Insert(change.Group.Nodes...)
			}
		}
	}
}
