package impact

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/poolwright/poolwright/api/v1"
)

// checkCloudNames reports the workloads that select a changing group by its name in the cloud, which a
// successor cannot keep.
func (c *check) checkCloudNames() {
	for _, g := range c.groups {
		if !g.changesNodes() || len(g.Templates) == 0 || g.Removal.Tool != nil {
			continue
		}
		for _, key := range g.CloudLabels.GroupName {
			if names := g.cloudNames(key); len(names) > 0 {
				c.checkCloudName(g, key, names)
			}
		}
	}
}

// cloudNames returns a label's values on the group's present nodes, if its new nodes will have that label too.
func (g *nodeGroup) cloudNames(key string) []string {
	var names []string
	for _, node := range g.present {
		name := node.Labels[key]
		if name != "" && hasLabel(&g.Templates[0], key) && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

func (c *check) checkCloudName(g *nodeGroup, key string, names []string) {
	for workload, pods := range c.running {
		if g.findings.has(v1.Unschedulable, workload) || g.findings.has(v1.DaemonMissing, workload) {
			continue // That finding says it already.
		}
		for _, name := range names {
			var requiring, preferring int
			for _, pod := range pods {
				if requires(pod.Spec, key, name) {
					requiring++
				} else if prefers(pod.Spec, key, name) {
					preferring++
				}
			}
			label := key + "=" + name
			if requiring > 0 {
				g.findings.add(v1.SelectsCloudName, workload, requiring,
					"selects "+label+", so any replacement of the pool would strand it or shut it out", g.poolLabelFix())
			}
			if preferring > 0 {
				g.findings.add(v1.SelectsCloudName, workload, preferring,
					"prefers "+label+", which no node would have after any replacement of the pool", g.poolLabelFix())
			}
		}
	}
}

func requires(spec *corev1.PodSpec, key, name string) bool {
	if spec.NodeSelector[key] == name {
		return true
	}
	required := nodeAffinity(spec).RequiredDuringSchedulingIgnoredDuringExecution
	return required != nil &&
		slices.ContainsFunc(required.NodeSelectorTerms, func(term corev1.NodeSelectorTerm) bool { return asksFor(term, key, name) })
}

func prefers(spec *corev1.PodSpec, key, name string) bool {
	return slices.ContainsFunc(nodeAffinity(spec).PreferredDuringSchedulingIgnoredDuringExecution,
		func(term corev1.PreferredSchedulingTerm) bool { return asksFor(term.Preference, key, name) })
}

func nodeAffinity(spec *corev1.PodSpec) corev1.NodeAffinity {
	if spec.Affinity == nil || spec.Affinity.NodeAffinity == nil {
		return corev1.NodeAffinity{}
	}
	return *spec.Affinity.NodeAffinity
}

func asksFor(term corev1.NodeSelectorTerm, key, name string) bool {
	return slices.ContainsFunc(term.MatchExpressions, func(r corev1.NodeSelectorRequirement) bool {
		return r.Key == key && r.Operator == corev1.NodeSelectorOpIn && slices.Contains(r.Values, name)
	})
}

func (g *nodeGroup) poolLabelFix() string {
	if g.Removal.Tool != nil {
		return "select a label of your own instead, which survives replacement"
	}
	return "select " + v1.PoolLabel + "=" + g.Templates[0].Labels[v1.PoolLabel] + " instead, which survives replacement"
}
