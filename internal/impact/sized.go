package impact

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/impact/schedule"
)

// This file matches pods to the groups whose nodes are sized to them. Such a group has too many kinds
// of node for an empty one of each, so its provisioner answers in their place.

func (c *check) addProvisioners(changes []NodeGroupChange) {
	c.provisioners = newProvisioners(c.sim, changes)
	for _, g := range c.groups {
		g.former = newProvisioner(c.sim, g.NodeGroupChange, g.Scaling.Former)
		isOwn := func(p *provisioner) bool { return p.Provisioner == g.Scaling.SizedToPods }
		if i := slices.IndexFunc(c.provisioners.byWeight, isOwn); i >= 0 {
			g.provisioner = c.provisioners.byWeight[i]
		}
	}
}

// matchProvisioner tests a pod against a group's provisioner, and records one that suits it.
func (p *affectedPod) matchProvisioner(provisioner *provisioner) groupMatch {
	fit := provisioner.match(p.Pod, nil)
	if fit != never && provisioner.ignores(p.Pod) {
		fit = never
	}
	if fit != never && !slices.Contains(p.provisioners, provisioner) {
		p.provisioners = append(p.provisioners, provisioner)
	}
	return groupMatch{certainty: fit}
}

func (p *affectedPod) reportUnconfirmed(by *provisioner) {
	p.report(v1.NotSimulated, "its fit on "+by.name+" depends on "+by.Unknown+", which the check does not know",
		"check by hand that "+by.name+" can launch a node that suits it")
}

// addClosestNode adds a closed node that shows why a provisioner has none for a pod, or returns nil. The caller removes it.
func (c *check) addClosestNode(p *provisioner, pod *schedule.Pod) *schedule.Node {
	if p == nil {
		return nil
	}
	// The unconfirmed options are the widest, so what even they lack is what certainly stands in the way.
	for _, launcher := range append(slices.Clip(p.unconfirmed), p.confirmed) {
		if template := launcher.Closest(pod); template != nil {
			node := c.sim.Add(template)
			c.sim.Close(node)
			return node
		}
	}
	return nil
}

// explainNoLaunch is for a pod that matches one of a provisioner's nodes, and still gets none.
func explainNoLaunch(p *provisioner, pod *schedule.Pod) *cause {
	if p.ignores(pod) {
		what := p.IgnoredFor(pod.Object.Spec)
		return &cause{
			message: "selects nodes by " + what + ", and " + p.name + " launches no node for such a pod",
			fix:     "take " + what + " out of its node selector and affinity, or add a node for it beforehand",
		}
	}
	if len(p.Options.MinValues) == 0 {
		return &cause{
			message: "fits no machine type of " + p.name + " together with its DaemonSets",
			fix:     "allow larger machine types, or lower its requests",
		}
	}
	return &cause{message: "suits too few machine types for the minValues of " + p.name, fix: "lower minValues, or allow more machine types"}
}

// checkSizedDaemonSet reports a DaemonSet that suits none of the new nodes. One that suited none before either runs by a
// label that something else sets, and may go on doing so.
func (c *check) checkSizedDaemonSet(g *nodeGroup, set *appsv1.DaemonSet, pods int) {
	pod := c.sim.DaemonPod(set)
	if g.former.match(pod, nil) == never || g.provisioner.match(pod, nil) != never {
		return
	}
	node := c.addClosestNode(g.provisioner, pod)
	if node == nil {
		return
	}
	defer c.sim.Remove(node)
	if refusal := node.DaemonSetRefusal(set); refusal != nil {
		message, fix := g.describeMismatch(refusal)
		g.findings.add(v1.DaemonMissing, daemonSetName(set), pods, "will not run on the new nodes: it "+message, fix)
		g.reportMissingPlugin(set)
	}
}

// platforms returns those of its machine types.
func (p *provisioner) platforms() map[platform]bool {
	if p.offered == nil {
		p.offered = map[platform]bool{}
		for _, options := range append([]schedule.NodeOptions{p.Options}, p.Unconfirmed...) {
			for _, machine := range options.MachineTypes {
				p.offered[platformOf(machine)] = true
			}
		}
	}
	return p.offered
}

// launchesOn reports whether it may launch a node of a platform for a pod.
func (p *provisioner) launchesOn(on platform, pod *schedule.Pod) bool {
	return p.match(pod, map[string]string{corev1.LabelOSStable: on.os, corev1.LabelArchStable: on.arch}) != never
}
