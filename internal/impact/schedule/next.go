package schedule

import "github.com/poolwright/poolwright/internal/cluster"

// addNext compiles a pod's replacement, since nodes and groups must know every resource and selector from the start.
func (c *Cluster) addNext(p *Pod, next func(*cluster.Pod) *cluster.Pod) {
	if next == nil || p.endsWithNode || p.Object.NodeName == "" {
		return
	}
	if replacement := next(p.Object); replacement != p.Object {
		p.next = c.newPod(replacement)
		p.next.Original = p.Object
	}
}

// Next returns what Object will be once the pod is evicted.
func (p *Pod) Next() *cluster.Pod { return p.restarted().Object }

// Idle returns the pods of Objects.Idle. The slice must not be modified.
func (c *Cluster) Idle() []*Pod { return c.idle }

func (p *Pod) restarted() *Pod {
	if p.next != nil {
		return p.next
	}
	return p
}

// becomeNext takes a pod that is on no node.
func (c *Cluster) becomeNext(p *Pod) {
	if p.next == nil {
		return
	}
	before := *p
	*p = *p.next
	p.replicas, p.groups, p.resettable = before.replicas, c.groups.of(p), before.resettable
	p.changeGroups(before.groups)
}
