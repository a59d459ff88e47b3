package impact

import (
	"path"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/impact/schedule"
	"github.com/poolwright/poolwright/internal/lists"
)

// checkDaemonSets reports the DaemonSets that run on removed nodes, and not on those that replace them.
func (c *check) checkDaemonSets() {
	for _, g := range c.groups {
		if (len(g.emptyNodes) == 0 && g.provisioner == nil) || (g.launchCount == 0 && !g.NewTemplate) {
			continue
		}
		removed := map[string]bool{}
		for _, node := range g.removed {
			removed[node.Name] = true
		}
		for _, set := range c.snapshot.DaemonSets {
			ending := lists.Filter(c.running[daemonSetName(set)], func(pod *cluster.Pod) bool { return removed[pod.NodeName] })
			switch {
			case len(ending) == 0:
			case g.provisioner != nil:
				c.checkSizedDaemonSet(g, set, len(ending))
			default:
				g.checkDaemonSet(set, len(ending))
			}
		}
	}
}

func (g *nodeGroup) checkDaemonSet(set *appsv1.DaemonSet, pods int) {
	match := g.match(func(node *schedule.Node) bool { return node.DaemonSetRefusal(set) == nil })
	switch match.certainty {
	case never, dependsOnType:
		node, where := g.emptyNodesOf(match.worstType)[0], "the new nodes"
		if match.certainty == dependsOnType {
			where = "new " + machineType(node.Object) + " nodes"
		}
		message, fix := g.describeMismatch(node.DaemonSetRefusal(set))
		g.findings.add(v1.DaemonMissing, daemonSetName(set), pods, "will not run on "+where+": it "+message, fix)
		g.reportMissingPlugin(set)
	case dependsOnUncertain:
		g.findings.add(v1.NotSimulated, daemonSetName(set), pods,
			"whether it runs depends on "+describeUncertain(&set.Spec.Template.Spec, g)+", which new nodes may or may not get",
			uncertainFix)
	}
}

// relabel changes a node that stays, and reports the DaemonSets that it no longer suits.
func (c *check) relabel(g *nodeGroup, node *schedule.Node, labels map[string]string, taints []corev1.Taint) {
	before := c.sim.DaemonSetRefusals(node)
	c.sim.Relabel(node, labels, taints)
	for set, reason := range c.sim.DaemonSetRefusals(node) {
		ofSet := func(pod *schedule.Pod) bool { return pod.Workload() == daemonSetName(set) }
		if before[set] != nil || !slices.ContainsFunc(node.Pods(), ofSet) {
			continue
		}
		// Unlike other controllers, a DaemonSet deletes a pod whose node stops matching.
		when := "is stopped at once"
		if reason.Rule == schedule.Taint {
			when = "will not start again"
		}
		message, fix := describeMismatch(reason)
		g.findings.add(v1.DaemonMissing, daemonSetName(set), 1, when+": it "+message, fix)
		g.reportMissingPlugin(set)
	}
}

// pluginDirectories tells what a DaemonSet provides by the directory that it mounts.
var pluginDirectories = map[string]string{"device-plugins": "devices", "plugins_registry": "volumes", "net.d": "a network"}

// reportMissingPlugin warns if a missing DaemonSet is a device, storage or network plugin, since the
// simulation assumes that those run.
func (g *nodeGroup) reportMissingPlugin(set *appsv1.DaemonSet) {
	for _, volume := range set.Spec.Template.Spec.Volumes {
		if volume.HostPath == nil {
			continue
		}
		if provides := pluginDirectories[path.Base(volume.HostPath.Path)]; provides != "" {
			g.findings.add(v1.NotSimulated, daemonSetName(set), 0,
				"gives pods "+provides+", and the pods that need it are checked as if it ran",
				"keep it running on the pool, unless no pod there needs it")
		}
	}
}

func daemonSetName(set *appsv1.DaemonSet) string {
	return "DaemonSet/" + set.Namespace + "/" + set.Name
}
