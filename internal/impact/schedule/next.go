package schedule

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// addNext compiles a pod's replacement, since nodes and groups must know every resource and selector from the start.
func (c *Cluster) addNext(p *Pod, next func(*corev1.Pod) *corev1.Pod) {
	if next == nil || p.endsWithNode || p.Object.Spec.NodeName == "" {
		return
	}
	if replacement := next(p.Object); replacement != p.Object {
		p.next = c.newPod(replacement)
		p.next.Original = p.Object
	}
}

// Next returns what Object will be once the pod is evicted.
func (p *Pod) Next() *corev1.Pod { return p.restarted().Object }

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
	before, replicas := p.groups, p.replicas
	*p = *p.next
	p.replicas = replicas
	p.groups = c.groups.of(p)
	for _, g := range before {
		if !slices.Contains(p.groups, g) {
			g.pods = slices.DeleteFunc(g.pods, func(other *Pod) bool { return other == p })
		}
	}
	for _, g := range p.groups {
		if !slices.Contains(before, g) {
			g.pods = append(g.pods, p)
		}
	}
}
