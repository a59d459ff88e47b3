package impact

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolwright/poolwright/internal/impact/schedule"
	"github.com/poolwright/poolwright/internal/lists"
)

// wellKnownLabels are the labels that other labels are commonly derived from.
var wellKnownLabels = []string{
	corev1.LabelTopologyZone, corev1.LabelTopologyRegion, corev1.LabelArchStable, corev1.LabelOSStable, corev1.LabelInstanceTypeStable,
}

// externalLabels returns the keys that every sample node has, but that the templates say nothing about.
// Something else sets them, such as the cloud, a DaemonSet or a person, and may or may not do so on new nodes.
func (g *nodeGroup) externalLabels(samples []*corev1.Node) []string {
	if len(samples) == 0 {
		return nil
	}
	return lists.Filter(slices.Sorted(maps.Keys(samples[0].Labels)), func(key string) bool {
		knownAbsent := slices.Contains(g.RemovedLabels, key) || slices.Contains(g.CloudLabels.Predicted, key)
		inTemplate := slices.ContainsFunc(g.Templates, func(template corev1.Node) bool { return hasLabel(&template, key) })
		if key == corev1.LabelHostname || knownAbsent || inTemplate {
			return false
		}
		return all(samples, func(node *corev1.Node) bool { return hasLabel(node, key) })
	})
}

// inferLabel returns the value that an external label will have on a template, if the sample nodes show a rule.
func (g *nodeGroup) inferLabel(key string, template *corev1.Node, samples []*corev1.Node) (value string, ok bool) {
	repeatsName := func(node *corev1.Node) bool {
		return node.Labels[key] == node.Name || node.Labels[key] == node.Labels[corev1.LabelHostname]
	}
	if all(samples, repeatsName) {
		return schedule.OwnName, true
	}
	if slices.Contains(g.CloudLabels.ClusterWide, key) {
		value = samples[0].Labels[key]
		return value, all(samples, func(node *corev1.Node) bool { return node.Labels[key] == value })
	}
	for _, source := range wellKnownLabels {
		repeatsSource := func(node *corev1.Node) bool { return hasLabel(node, source) && node.Labels[key] == node.Labels[source] }
		if all(samples, repeatsSource) {
			value, ok = template.Labels[source]
			return value, ok
		}
	}
	for _, source := range wellKnownLabels {
		value, ok = valuesBySource(key, source, samples)[template.Labels[source]]
		if ok {
			return value, true
		}
	}
	return "", false
}

// valuesBySource returns a label's value for each value of a source label, or nil if the nodes do not show
// that the source decides it.
func valuesBySource(key, source string, nodes []*corev1.Node) map[string]string {
	table, values := map[string]string{}, map[string]bool{}
	for _, node := range nodes {
		value := node.Labels[key]
		if known, ok := table[node.Labels[source]]; ok && known != value {
			return nil
		}
		table[node.Labels[source]], values[value] = value, true
	}
	// The table proves nothing if the label is constant, or if no value of the source repeats.
	// A zone ID needs no proof.
	proven := len(values) > 1 && len(table) < len(nodes)
	isZoneID := source == corev1.LabelTopologyZone && strings.HasSuffix(key, "/zone-id")
	if proven || isZoneID {
		return table
	}
	return nil
}

func hasLabel(node *corev1.Node, key string) bool {
	_, ok := node.Labels[key]
	return ok
}
