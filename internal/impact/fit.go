package impact

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/impact/schedule"
)

// Drain is a set of nodes to be emptied, and the new nodes that may come.
type Drain struct {
	// Nodes names the nodes to be drained.
	Nodes []string
	// Templates hold one node for each machine type and zone, with no name. A new node may be in any of the
	// zones, but the pods must fit whichever type it has.
	Templates []corev1.Node
	// Group is set if the templates are of the drained nodes' own group, so that those nodes can correct them.
	// Only NewTemplate, SameKubelet, SameDisk, RemovedLabels and CloudLabels are read.
	Group *NodeGroupChange
	// Spare is how many new nodes there may be. With AfterDrain, they come only once the drained nodes have gone.
	Spare      int
	AfterDrain bool
	// Growth holds the other groups to which an autoscaler adds nodes for Pending pods, as Check takes them.
	Growth     []NodeGroupChange
	Preemption Preemption
	// Allow accepts that some workloads' pods have no place, or that their drain may stall.
	Allow v1.Allowances
}

// Fit is the answer of CheckFit.
type Fit struct {
	// Problem names a pod that would have no place, and says why. It is "" if the drain can finish.
	Problem string
	// LeftPending says that this pod is Pending already, and so uses up a budget that the drain needs.
	LeftPending bool
	// First are the pods that must be evicted one at a time, ahead of the rest, for it to do so.
	First []*cluster.Pod
}

// CheckFit says whether the nodes can be drained within the budgets, with a place for each pod on the
// other Ready, uncordoned nodes, the spare ones or those of an autoscaler.
func CheckFit(s *cluster.Snapshot, drain Drain) Fit {
	d := &drainer{sim: simulate(s), limits: newEvictionLimits(s, drain.Allow), random: newRandom()}
	d.needsNoPlace = func(workload string) bool { return cluster.MayStayPending(d.limits.allowances(workload), workload) }
	var nodes []*schedule.Node
	for _, name := range slices.Compact(slices.Sorted(slices.Values(drain.Nodes))) {
		if node := d.sim.Node(name); node != nil {
			nodes = append(nodes, node)
			d.sim.Close(node)
		}
	}
	corrected := drain.correctedTemplates(s, d.sim)
	d.placeQueued(drain.Nodes)
	var fit Fit
	growth := growingGroups(s, drain.Growth, drain.Nodes, nil)
	provisioners := newProvisioners(d.sim, drain.Growth)
	for _, templates := range byMachineType(corrected) {
		options := drainOptions{
			templates: templates, spare: drain.Spare, afterDrain: drain.AfterDrain, preemption: drain.Preemption,
			growth: growth, provisioners: provisioners,
		}
		attempt := d.rehearse(nodes, options)
		first, found := d.findOrder(nodes, options)
		switch {
		case found:
		case attempt.stall != nil:
			return Fit{Problem: attempt.stall.String(), LeftPending: attempt.stall.inBacklog}
		default:
			first = d.hardestFirst(nodes) // The scheduler's ties decide, and this order gives the best chance.
		}
		if len(first) > len(fit.First) {
			fit.First = originals(first)
		}
		// If no new node was needed, the other machine types would give the same answer.
		if !attempt.triedNewNode {
			break
		}
	}
	return fit
}

func originals(pods []*schedule.Pod) []*cluster.Pod {
	objects := make([]*cluster.Pod, len(pods))
	for i, pod := range pods {
		objects[i] = pod.Original
	}
	return objects
}

// rehearse returns how a drain would go if the pods came in the best order, and undoes it.
func (d *drainer) rehearse(nodes []*schedule.Node, options drainOptions) *drainAttempt {
	attempt := d.drain(nodes, options)
	attempt.undo()
	return attempt
}

// correctedTemplates corrects the templates as Check does, with the drained nodes as sample nodes.
// Otherwise a drain could wait for room that the plan had found.
func (d Drain) correctedTemplates(s *cluster.Snapshot, sim *schedule.Cluster) []corev1.Node {
	if d.Group == nil || len(d.Templates) == 0 {
		return d.Templates
	}
	own := *d.Group
	own.Nodes, own.Removal.Nodes, own.Relabelled, own.Templates = nil, d.Nodes, nil, d.Templates
	c := &check{snapshot: s, clusterToday: &clusterToday{sim: sim}}
	c.addGroup(own, map[string]bool{})
	return c.correctTemplates(c.groups[0], &prediction{sampleNodes: c.groups[0].removed}, c.usedKeys())
}

// awaitsReplacement reports whether a pod's replacement is yet to be made. A terminating pod has been
// replaced already, except by a StatefulSet, which waits for it to be gone.
func awaitsReplacement(pod *cluster.Pod) bool {
	return !cluster.Unmanaged(pod) && !cluster.NodeAgent(pod) && (pod.DeletionTimestamp == nil || cluster.ControlledBy(pod, "StatefulSet"))
}

// WouldSchedule reports whether any of some Pending pods would have a place if these nodes were gone, and
// there were one more node like one of the templates, or in a group of growth.
func WouldSchedule(s *cluster.Snapshot, pending []*cluster.Pod, gone []string, templates []corev1.Node, growth ...NodeGroupChange) bool {
	sim := simulate(s)
	for _, name := range gone {
		if node := sim.Node(name); node != nil {
			sim.Remove(node)
		}
	}
	mayCome, provisioners := byMachineType(templates)[0], newProvisioners(sim, growth)
	for _, g := range growingGroups(s, growth, nil, pending) {
		mayCome = append(mayCome, g.templates...)
	}
	return slices.ContainsFunc(sim.Pods(), func(pod *schedule.Pod) bool {
		wanted := slices.ContainsFunc(pending, func(p *cluster.Pod) bool { return p.UID == pod.Object.UID })
		if !wanted || pod.Object.NodeName != "" {
			return false
		}
		byPreemption, _ := sim.FindVictims(pod, nil)
		return byPreemption != nil || sim.Find(pod) != nil || addNodeFor(sim, pod, mayCome) != nil || provisioners.provide(pod).node != nil
	})
}
