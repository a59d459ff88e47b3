package impact

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/impact/schedule"
	"github.com/poolwright/poolwright/internal/lists"
)

// checkArchitectures finds the workloads that the change may send to another CPU architecture or operating
// system. Only their registry knows whether their images run there.
func (c *check) checkArchitectures() {
	offered := map[platform]bool{}
	for _, node := range c.sim.Nodes() {
		offered[platformOf(node.Object)] = true
	}
	for _, p := range c.provisioners.byWeight {
		maps.Copy(offered, p.platforms())
	}
	delete(offered, platform{})
	for _, on := range slices.SortedFunc(maps.Keys(offered), func(a, b platform) int { return strings.Compare(a.String(), b.String()) }) {
		hasOther := func(node *corev1.Node) bool { return platformOf(node) != on && platformOf(node) != platform{} }
		if slices.ContainsFunc(c.snapshot.Nodes, hasOther) {
			c.checkPlatform(on)
		}
	}
}

func (c *check) checkPlatform(on platform) {
	has := func(node *schedule.Node) bool { return platformOf(node.Object) == on }
	images := c.newImageCheck(on)

	// launched holds the new nodes of this platform, and introduced those in groups that had another.
	var launched, introduced []*schedule.Node
	var introducing []*provisioner
	for _, g := range c.groups {
		var nodes []*schedule.Node
		for typeIndex := range g.templatesByType {
			nodes = append(nodes, lists.Filter(g.emptyNodesOf(typeIndex), has)...)
		}
		launched = append(launched, nodes...)
		if !g.introduces(on) {
			continue
		}
		introduced, introducing = append(introduced, nodes...), append(introducing, g.provisioner)
		for _, set := range c.snapshot.DaemonSets {
			runs := slices.ContainsFunc(nodes, func(node *schedule.Node) bool { return node.DaemonSetRefusal(set) == nil })
			if (runs || g.provisioner.launchesOn(on, c.sim.DaemonPod(set))) && set.DeletionTimestamp == nil {
				name := daemonSetName(set)
				images.judge(g, v1.ImageArchitecture, name, 0, images.unproven(name, imagesOf(&set.Spec.Template.Spec)))
			}
		}
	}

	for i, p := range slices.Concat(c.idle, c.recreated) {
		from := platformOf(p.from)
		if from == on || from == (platform{}) {
			continue
		}
		unproven := images.unproven(p.workload, imagesOf(p.Object.Spec))
		if len(unproven) == 0 {
			continue
		}
		matches := func(node *schedule.Node) bool { return c.sim.Matches(p.Pod, node) }
		launches := func(provisioner *provisioner) bool { return provisioner.launchesOn(on, p.Pod) }
		mayLand := slices.ContainsFunc(introduced, matches) || slices.ContainsFunc(introducing, launches)
		// If its own group keeps its platform, the rest of a mixed cluster is no new risk.
		if !mayLand && !p.group.keepsPlatform(from) {
			mayLand = slices.ContainsFunc(launched, matches) || c.sim.MatchesAny(p.Pod, has) ||
				slices.ContainsFunc(c.provisioners.byWeight, launches)
		}
		switch {
		case !mayLand:
		case i >= len(c.idle):
			images.judge(p.group, v1.ImageArchitecture, p.workload, 1, unproven)
		case len(p.group.removed) > 0:
			images.judge(p.group, v1.IdleUnschedulable, p.workload, 0, unproven) // No roll waits for it.
		}
	}
}

// introduces reports whether the group launches nodes, and has none yet or some of another platform than this.
func (g *nodeGroup) introduces(on platform) bool {
	if g.provisioner != nil {
		return g.former != nil && !g.former.platforms()[on]
	}
	launches := g.NewTemplate || g.launchCount > 0
	hasOther := slices.ContainsFunc(g.present, func(node *corev1.Node) bool { return platformOf(node) != on })
	return launches && (len(g.present) == 0 || hasOther)
}

// keepsPlatform reports whether every removed node gets a replacement, and all new nodes have a platform.
func (g *nodeGroup) keepsPlatform(on platform) bool {
	if g.provisioner != nil {
		return g.provisioner.platforms()[on]
	}
	return g.launchCount >= len(g.removed) &&
		all(g.templatesByType, func(templates []*corev1.Node) bool { return platformOf(templates[0]) == on })
}
