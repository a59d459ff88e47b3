package schedule

import (
	"slices"

	"github.com/poolwright/poolwright/internal/cluster"
)

// Check returns nil if a pod fits a node, or else the first rule that it
// breaks. A pod that is placed is judged as if it were not.
func (c *Cluster) Check(p *Pod, n *Node) *Reason {
	defer c.unplaceTemporarily(p)()
	q := c.query(p)
	return c.reason(p, n, q.check(n))
}

// Explain returns nil if a pod fits some node, or else what stops it on the
// nodes that come closest. It looks at every node, so ask once for a workload.
func (c *Cluster) Explain(p *Pod) *Reason {
	defer c.unplaceTemporarily(p)()
	q := c.query(p)
	return c.closest(p, c.Nodes(), q.check)
}

// closest returns nil if a node passes the check, or else the reason of the nodes that get furthest through
// the rules.
func (c *Cluster) closest(p *Pod, nodes []*Node, check func(*Node) violation) *Reason {
	furthest, narrowed := violation{rule: Closed}, false
	var closest []*Node
	for _, n := range nodes {
		v := check(n)
		narrowed = narrowed || v.rule == NodeSelector || v.rule == Taint
		switch {
		case v.rule == fits:
			return nil
		case v.rule > furthest.rule || closest == nil:
			furthest, closest = v, append(closest[:0], n)
		case v.rule == furthest.rule:
			closest = append(closest, n)
		}
	}
	if closest == nil {
		return &Reason{Rule: Closed}
	}

	reason := c.reason(p, closest[0], furthest)
	if furthest.rule == NoRoom {
		reason = c.shortage(p, closest)
	}
	reason.Narrowed = narrowed && reason.Rule > NodeSelector
	if reason.Rule > VolumeTopology {
		for _, m := range p.mounts {
			reason.ConfinedTo = m.topology()
			if reason.ConfinedTo != nil {
				break
			}
		}
	}
	return reason
}

func (c *Cluster) reason(p *Pod, n *Node, v violation) *Reason {
	reason := &Reason{Rule: v.rule}
	switch v.rule {
	case fits:
		return nil
	case NodeSelector:
		reason.Unmet = unmet(p.rules.selector, n.Object)
	case Taint:
		reason.Taint, _ = untolerated(n.Object.Spec.Taints, p.rules.spec.Tolerations)
	case VolumeMissing, VolumeInUse:
		reason.Claim = p.mounts[v.index].claim
	case VolumeTopology:
		m := p.mounts[v.index]
		reason.Claim, reason.Unmet = m.claim, unmetTopology(topologyFromLabels(m.volume), n.Object)
		if !m.affinity.passes(n) {
			reason.Unmet = unmet(volumeAffinity(m.volume), n.Object)
		}
	case NoRoom:
		return c.shortage(p, []*Node{n})
	case HostPort:
		reason.Port = p.ports[v.index]
	case AttachLimit:
		reason.Claim, reason.Driver = p.mounts[v.index].claim, p.mounts[v.index].disk.driver
	case PodAffinity, PodAntiAffinity:
		reason.TopologyKey, reason.Selector = v.counter.topology.key, v.counter.group.String()
	case ExistingAntiAffinity:
		reason.TopologyKey, reason.Other = v.counter.topology.key, v.counter.podInDomainOf(n)
	case SpreadLabel, Spread:
		reason.TopologyKey, reason.Selector = v.counter.topology.key, v.counter.group.String()
		reason.MaxSkew = p.rules.spread[v.index].maxSkew
	}
	return reason
}

// shortage explains nodes that all lack room. It names the resources that each
// of them lacks, or failing that, those that none has together.
func (c *Cluster) shortage(p *Pod, nodes []*Node) *Reason {
	rule, free := NoRoom, func(n *Node) []int64 { return n.free }
	if !slices.ContainsFunc(nodes, func(n *Node) bool { return p.requested.within(n.freeWhenDrained) }) {
		rule, free = TooLarge, func(n *Node) []int64 { return n.freeWhenDrained }
	}
	most := slices.Clone(free(nodes[0]))
	least := slices.Clone(most)
	for _, n := range nodes[1:] {
		for number, value := range free(n) {
			most[number], least[number] = max(most[number], value), min(least[number], value)
		}
	}
	if p.requested.within(most) {
		most = least
	}
	return &Reason{Rule: rule, Short: c.resources.short(p.requested, most)}
}

// podInDomainOf returns a counted pod in the same domain as a node.
func (t *domainCounter) podInDomainOf(n *Node) *cluster.Pod {
	for _, p := range t.group.pods {
		if p.node != nil && t.domain(p.node) == t.domain(n) {
			return p.Object
		}
	}
	return nil
}
