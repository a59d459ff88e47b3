package schedule

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// savedState is what Reset goes back to.
type savedState struct {
	// nodes is indexed by slot.
	nodes []savedNode
	// pods holds only those that have been touched since.
	pods []savedPod
}

type savedNode struct {
	*Node
	object *corev1.Node
	open   bool
	pods   []*Pod
}

type savedPod struct {
	*Pod
	before Pod
}

// Save notes the cluster as it is, for Reset. It may be called once, before any node is added or removed.
func (c *Cluster) Save() {
	c.saved = &savedState{}
	for _, n := range c.slots {
		c.saved.nodes = append(c.saved.nodes, savedNode{n, n.Object, c.IsOpen(n), n.Pods()})
	}
}

// keep is called before any change to a pod.
func (s *savedState) keep(p *Pod) {
	if s != nil && !p.resettable {
		s.pods, p.resettable = append(s.pods, savedPod{p, *p}), true
	}
}

// Reset puts every node and pod back as it was at Save. That costs only as much as has changed, and so far less than New.
func (c *Cluster) Reset() {
	for _, n := range c.Nodes() {
		if !c.saved.has(n) {
			c.Remove(n)
		}
	}
	for _, p := range c.saved.pods {
		c.Unplace(p.Pod)
	}
	for _, d := range c.daemons {
		for _, g := range d.pod.groups {
			g.pods = slices.DeleteFunc(g.pods, c.isNewDaemon)
		}
	}
	c.resetNodes()
	for _, p := range c.saved.pods {
		groups := p.groups
		*p.Pod = p.before
		p.node, p.resettable = nil, true
		p.changeGroups(groups)
		if p.before.node != nil {
			c.Place(p.Pod, p.before.node)
		}
		p.resettable = false
	}
	c.saved.pods = c.saved.pods[:0]
	// These decide ties, so with them a simulation comes out as it would on a new cluster.
	for _, n := range c.saved.nodes {
		copy(n.Node.pods, n.pods)
	}
	c.search.searches = 0
	clear(c.search.start)
}

// ForgetCounters drops those that were made for the pods checked so far, which Reset keeps. They matter only to a Launcher:
// it holds a new node to the domains in which the node's pods are counted.
func (c *Cluster) ForgetCounters() {
	for _, r := range c.prepared {
		r.prepared, r.prefers.prepared, r.prefers.nodes = false, false, nil
	}
	c.prepared = nil
	for _, t := range c.topologies {
		for _, g := range t.counted {
			g.counters, g.defaultSpread = nil, nil
		}
		t.counted = nil
	}
}

// has reports a node that is as it was saved, in the same slot.
func (s *savedState) has(n *Node) bool {
	return n.slot < len(s.nodes) && s.nodes[n.slot].Node == n && s.nodes[n.slot].object == n.Object
}

// resetNodes fills the slots of those that were removed.
func (c *Cluster) resetNodes() {
	for slot, n := range c.saved.nodes {
		if c.slots[slot] == nil {
			c.freeSlots = []int{slot}
			c.Restore(n.Node, n.object)
		}
		c.open.put(slot, n.open)
		c.search.changed(n.Node)
	}
	c.freeSlots, c.added = nil, 0
	for slot := len(c.slots) - 1; slot >= len(c.saved.nodes); slot-- {
		c.freeSlots = append(c.freeSlots, slot)
	}
}
