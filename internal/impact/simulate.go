package impact

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/impact/admission"
	"github.com/poolwright/poolwright/internal/impact/replacement"
	"github.com/poolwright/poolwright/internal/impact/schedule"
	"github.com/poolwright/poolwright/internal/lists"
)

// simulate returns a cluster to try changes on. Pods go only to its Ready, uncordoned nodes.
func simulate(s *cluster.Snapshot) *schedule.Cluster {
	chain := admission.New(s)
	return simulateWith(s, chain, replacement.New(s, chain), nil)
}

func simulateWith(s *cluster.Snapshot, chain *admission.Chain, controllers *replacement.Controllers, idle []*cluster.Pod) *schedule.Cluster {
	sim := schedule.New(schedule.Objects{
		Nodes: s.Nodes, Pods: s.Pods, DaemonSets: s.DaemonSets,
		Claims: s.Claims, Volumes: s.Volumes, Namespaces: s.Namespaces, CSINodes: s.CSINodes,
		Idle: idle, Next: controllers.Next, Admit: func(pod *cluster.Pod) *cluster.Pod { return chain.Mutate(pod, nil) },
	})
	for _, node := range sim.Nodes() {
		if !takesPods(node.Object) {
			sim.Close(node)
		}
	}
	return sim
}

// simulateToday returns a new simulation of the cluster before the change, which is also what it is reset to.
func (c *clusterToday) simulateToday(idle []*cluster.Pod) *schedule.Cluster {
	sim := simulateWith(c.today, c.admission, c.controllers, idle)
	for _, p := range sim.Pods() {
		if p.Terminating() {
			sim.Unplace(p) // Its room will be free before long.
		}
	}
	sim.Save()
	return sim
}

func takesPods(node *corev1.Node) bool {
	return cluster.NodeReady(node) && !node.Spec.Unschedulable && node.DeletionTimestamp == nil
}

// withoutRolloutCordons lifts the cordons of an unfinished rollout, as its end will. A node that
// is in none of the groups stays cordoned: its machine is shutting down, or another run is draining it.
func withoutRolloutCordons(s *cluster.Snapshot, changes []NodeGroupChange) *cluster.Snapshot {
	lifted := *s
	lifted.Nodes = slices.Clone(s.Nodes)
	for i, node := range s.Nodes {
		cordonedByRollout := cluster.SetByRollout(node, "cordon")
		hasNode := func(change NodeGroupChange) bool { return slices.Contains(change.Nodes, node.Name) }
		if cordonedByRollout && slices.ContainsFunc(changes, hasNode) {
			uncordoned := *node
			uncordoned.Spec.Unschedulable, uncordoned.Spec.Taints = false, withoutCordon(node.Spec.Taints)
			lifted.Nodes[i] = &uncordoned
		}
	}
	return &lifted
}

func withoutCordon(taints []corev1.Taint) []corev1.Taint {
	return lists.Filter(taints, func(taint corev1.Taint) bool { return taint.Key != corev1.TaintNodeUnschedulable })
}

// applyChanges leaves the cluster with the nodes that stay, as they will be.
func (c *check) applyChanges() {
	for _, g := range c.groups {
		for _, node := range g.removed {
			if g.Removal.isOutage() {
				c.lose(c.sim.Node(node.Name))
			} else {
				c.sim.Remove(c.sim.Node(node.Name))
			}
		}
		for _, node := range g.kept {
			if after := g.Relabelled[node.Name]; after != nil {
				c.relabel(g, c.sim.Node(node.Name), after.Labels, taintsAfter(node, after))
			}
		}
	}
}

// lose leaves a node in the cluster with no pods, as an outage does. It is still a domain for topology spread.
func (c *check) lose(node *schedule.Node) {
	for _, pod := range node.Pods() {
		c.sim.Evict(pod)
	}
	unreachable := corev1.Taint{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoSchedule}
	c.sim.Relabel(node, node.Object.Labels, append(slices.Clip(node.Object.Spec.Taints), unreachable))
	c.sim.Close(node)
}

// taintsAfter allows for the caller's copy of a node, which may still have the taint of a cordon that withoutRolloutCordons lifted.
func taintsAfter(node, relabelled *corev1.Node) []corev1.Taint {
	if node.Spec.Unschedulable {
		return relabelled.Spec.Taints
	}
	return withoutCordon(relabelled.Spec.Taints)
}
