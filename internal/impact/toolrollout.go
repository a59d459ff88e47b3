package impact

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolwright/poolwright/internal/impact/schedule"
	"github.com/poolwright/poolwright/internal/lists"
)

// rollByTool plays another tool's drains. It does not wait for pods that have no place, so only a budget can stall it.
func (r *rolloutSimulation) rollByTool(p *simulatedPool) {
	tool := p.Removal.Tool
	if !tool.InOrder {
		r.random.Shuffle(len(p.leaving), func(i, j int) { p.leaving[i], p.leaving[j] = p.leaving[j], p.leaving[i] })
	}
	if tool.CordonsAll {
		for _, node := range p.leaving {
			r.sim.Cordon(node)
			r.sim.Close(node)
		}
	}
	order := slices.Clone(p.leaving)
	for len(p.leaving) > 0 && len(r.stalls) < maxStalls {
		launched := p.Removal.MaxSurge + len(p.removed) - len(p.leaving)
		if p.Scaling.LikeForLike {
			r.launchLike(p, order[:min(launched, len(order))])
		}
		r.launchUpTo(p, len(p.leaving)+min(len(p.kept)+launched, p.target))
		batch := p.leaving[:min(cmp.Or(tool.AtOnce, len(p.leaving)), len(p.leaving))]
		attempt := r.drain(batch, drainOptions{preemption: VictimsWait, shuffle: true, mayStayPending: true, provisioners: r.provisioners})
		attempt.undoIfStalled()
		switch {
		case attempt.stall == nil:
			p.leaving = p.leaving[len(batch):]
			r.backlog = append(r.backlog, lists.Filter(attempt.waiting, func(pod *schedule.Pod) bool { return !slices.Contains(r.backlog, pod) })...)
		case !r.growOnePool(p, batch):
			attempt.stall.inBacklog = attempt.stall.pod.Original.NodeName == "" // The backlog has what earlier drains left, too.
			r.stalls[attempt.stall.pod.Workload()] = groupStall{attempt.stall, p.nodeGroup}
		}
	}
	r.launchUpTo(p, p.target)
	p.done = true
}

// launchLike adds a node like each of the replaced ones that has none yet.
func (r *rolloutSimulation) launchLike(p *simulatedPool, replaced []*schedule.Node) {
	for _, old := range replaced[min(len(p.staying)-len(p.kept), len(replaced)):] {
		z := slices.IndexFunc(p.templates, func(template *corev1.Node) bool { return zone(template) == zone(old.Object) })
		if z < 0 {
			r.launchUpTo(p, p.size()+1)
			continue
		}
		template := p.templatesByType[p.typeOf(old.Object, z)][z]
		p.staying = append(p.staying, r.sim.Add(p.withUncertain(template, old.Object)))
	}
}

// growOnePool adds a node, as an autoscaler would, to a pool whose nodes would let a drain finish.
func (r *rolloutSimulation) growOnePool(draining *simulatedPool, nodes []*schedule.Node) bool {
	for _, p := range r.pools {
		// A group that is deleted before it is made again cannot grow in between.
		exists := p.done || (p == draining && (p.Removal.MaxSurge > 0 || p.Removal.Tool.AtOnce > 0))
		options := drainOptions{templates: p.templates, spare: MaxNodesPerNode * len(nodes), preemption: VictimsWait, mayStayPending: true}
		options.provisioners = r.provisioners
		if exists && p.canGrow() && len(p.templates) > 0 && r.rehearse(nodes, options).stall == nil {
			p.target++
			r.launchUpTo(p, p.size()+1)
			return true
		}
	}
	return r.scaleUp(nodes, drainOptions{provisioners: r.provisioners, preemption: VictimsWait, mayStayPending: true})
}
