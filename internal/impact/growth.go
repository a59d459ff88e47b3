package impact

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/impact/schedule"
	"github.com/poolwright/poolwright/internal/lists"
)

// This file lets a roll count on the nodes that an autoscaler will launch for the pods that it evicts.

// growingGroup is one to which an autoscaler adds nodes.
type growingGroup struct {
	// templates has every machine type, the smallest first. That the autoscaler may get a worse one only warns in the plan.
	templates []*corev1.Node
	headroom  int
}

// growingGroups predicts the groups' new nodes as Check does, for the pods of some nodes and for some that have none.
func growingGroups(s *cluster.Snapshot, growth []NodeGroupChange, drained []string, pending []*cluster.Pod) []*growingGroup {
	if len(growth) == 0 {
		return nil
	}
	c, claimed := &check{snapshot: s, clusterToday: &clusterToday{sim: simulate(s)}}, map[string]bool{}
	for _, change := range append([]NodeGroupChange{{Removal: Removal{Nodes: drained}}}, growth...) {
		c.addGroup(change, claimed)
	}
	used := c.usedKeys()
	for _, pod := range pending {
		used.addPod(pod.Spec)
	}
	var groups []*growingGroup
	for _, g := range c.groups[1:] {
		g.prediction = c.predict(g, used)
		group := &growingGroup{headroom: g.Scaling.Max - len(g.kept)}
		for _, template := range slices.Concat(g.templatesByType...) {
			group.templates = append(group.templates, g.withUncertain(template, g.sampleNode(0)))
		}
		groups = append(groups, group)
	}
	return groups
}

// scaleUpFor adds a node that an autoscaler would launch for a pod, or returns nil.
func (a *drainAttempt) scaleUpFor(pod *schedule.Pod) *schedule.Node {
	for _, g := range a.growth {
		if a.scaledUp[g] >= g.headroom || pod.Priority() < lowestPriorityForScaleUp {
			continue
		}
		if node := addNodeFor(a.sim, pod, g.templates); node != nil {
			a.scaledUp[g]++
			return node
		}
	}
	return nil
}

// scaleUp adds the first of the nodes that would let a drain finish, from the groups that only an autoscaler grows.
// The drain's pods may need several of those groups.
func (r *rolloutSimulation) scaleUp(nodes []*schedule.Node, options drainOptions) bool {
	pools := lists.Filter(r.pools, func(p *simulatedPool) bool { return p.Scaling.OnlyForPending && p.canGrow() })
	if len(pools) == 0 {
		return false
	}
	for _, p := range pools {
		options.growth = append(options.growth, &growingGroup{templates: p.templates, headroom: p.Scaling.Max - p.target})
	}
	attempt := r.rehearse(nodes, options)
	needed := slices.IndexFunc(options.growth, func(g *growingGroup) bool { return attempt.scaledUp[g] > 0 })
	if attempt.stall != nil || needed < 0 {
		return false
	}
	pools[needed].target++
	r.launchUpTo(pools[needed], pools[needed].target)
	return true
}

// provision launches nodes for the pods that a drain has left waiting, and reports whether any got one.
func (a *drainAttempt) provision() bool {
	if a.provisioners == nil || len(a.provisioners.byWeight) == 0 {
		return false
	}
	if a.preemption == NoPreemption {
		for _, pod := range a.waiting {
			_, victims := a.sim.FindVictims(pod, nil) // The scheduler does not wait for an autoscaler.
			a.harmed = append(a.harmed, lists.Filter(victims, isLostIfPreempted)...)
		}
	}
	launched, left := a.provisioners.placeAll(a.waiting)
	placed := len(left) < len(a.waiting)
	a.provisioned, a.waiting = append(a.provisioned, launched...), left
	return placed
}
