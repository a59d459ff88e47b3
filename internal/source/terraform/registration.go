package terraform

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/impact"
	"github.com/poolwright/poolwright/internal/lists"
	"github.com/poolwright/poolwright/internal/source"
)

// registration is the labels and taints that a resource gives its nodes.
type registration struct {
	labels map[string]string
	taints []corev1.Taint
}

// taintEffects takes the spelling of EKS and GKE to that of Kubernetes.
var taintEffects = map[string]corev1.TaintEffect{
	"NO_SCHEDULE": corev1.TaintEffectNoSchedule, "PREFER_NO_SCHEDULE": corev1.TaintEffectPreferNoSchedule,
	"NO_EXECUTE": corev1.TaintEffectNoExecute,
}

// taintBlocks reads blocks with a key, a value and an effect in either spelling. It leaves out those that are not known.
func taintBlocks(v Value) []corev1.Taint {
	var taints []corev1.Taint
	blocks, _ := v.List()
	for _, block := range lists.Filter(blocks, Value.Known) {
		effect := block.Get("effect").text()
		taint := corev1.Taint{Key: block.Get("key").text(), Value: block.Get("value").text(), Effect: corev1.TaintEffect(effect)}
		if spelled, ok := taintEffects[effect]; ok {
			taint.Effect = spelled
		}
		taints = append(taints, taint)
	}
	return taints
}

// addTo gives a template node the labels, and the taints that last. It does not write to the node's maps and lists, which may be shared.
func (g registration) addTo(node *corev1.Node) {
	labels := map[string]string{}
	maps.Copy(labels, node.Labels)
	maps.Copy(labels, g.labels)
	node.Labels = labels
	for _, taint := range g.taints {
		if !cluster.StartupTaint(taint.Key) {
			others := lists.Filter(node.Spec.Taints, func(other corev1.Taint) bool { return !other.MatchTaint(&taint) })
			node.Spec.Taints = append(others, taint) //nolint:gocritic // It takes the place of the one with its key and effect.
		}
	}
}

// without returns what g has and other does not have just so.
func (g registration) without(other registration) registration {
	rest := registration{labels: maps.Clone(g.labels)}
	maps.DeleteFunc(rest.labels, func(key, value string) bool {
		otherValue, has := other.labels[key]
		return has && otherValue == value
	})
	rest.taints = lists.Filter(g.taints, func(taint corev1.Taint) bool { return !cluster.HasTaint(other.taints, taint) })
	return rest
}

func (g registration) isEmpty() bool { return len(g.labels)+len(g.taints) == 0 }

// edit returns a copy of a node, or of a template made from nodes, once a resource's labels and taints have changed.
func edit(node *corev1.Node, before, after registration) *corev1.Node {
	edited, dropped := *node, before.without(after)
	edited.Labels = maps.Clone(node.Labels)
	maps.DeleteFunc(edited.Labels, func(key, _ string) bool {
		_, isDropped := dropped.labels[key]
		return isDropped
	})
	edited.Spec.Taints = lists.Filter(node.Spec.Taints, func(taint corev1.Taint) bool { return !cluster.HasTaint(dropped.taints, taint) })
	after.without(before).addTo(&edited)
	return &edited
}

// relabelled is NodeGroupChange.Relabelled for a cloud that changes labels and taints on running nodes. It is nil if none changes.
func relabelled(nodes []*corev1.Node, before, after registration) map[string]*corev1.Node {
	if len(nodes) == 0 || (before.without(after).isEmpty() && after.without(before).isEmpty()) {
		return nil
	}
	edited := map[string]*corev1.Node{}
	for _, node := range nodes {
		edited[node.Name] = edit(node, before, after)
	}
	return edited
}

// removedLabels is NodeGroupChange.RemovedLabels.
func removedLabels(before, after registration) []string {
	return lists.Filter(slices.Sorted(maps.Keys(before.labels)), func(key string) bool {
		_, stays := after.labels[key]
		return !stays
	})
}

// templatesLike returns the templates of a group whose machines stay as they are, and whose labels and taints may not.
func templatesLike(nodes []*corev1.Node, before, after registration) []corev1.Node {
	templates := cluster.TemplatesLike(nodes)
	for i := range templates {
		templates[i] = *edit(&templates[i], before, after)
	}
	return templates
}

// keepMachines gives a group whose machines stay as they are its templates.
func keepMachines(group *impact.NodeGroupChange, nodes []*corev1.Node, before, after registration) {
	group.Templates, group.RemovedLabels = templatesLike(nodes, before, after), removedLabels(before, after)
	group.SameKubelet, group.SameDisk, group.SameTypes = true, true, true
}

// unlisted returns the labels and taints that all of a group's nodes show, but that the plan does not give them today.
// It leaves out the labels of Kubernetes and the clouds, which describe a machine or a group, and so may not hold for the next.
//
// Add its taints to new nodes, since a pod that does not tolerate them cannot be counted on to move there. Add its labels only where
// the plan cannot show them all, as with a script: the check itself warns of a pod that needs a label which no template has.
func (in *input) unlisted(nodes []*corev1.Node, listed registration) registration {
	found := registration{labels: map[string]string{}}
	if len(nodes) == 0 {
		return found
	}
	for key, value := range nodes[0].Labels {
		_, isListed := listed.labels[key]
		differs := slices.ContainsFunc(nodes, func(node *corev1.Node) bool {
			other, has := node.Labels[key]
			return !has || other != value
		})
		if !isListed && !differs && !isSystemLabel(key) {
			found.labels[key] = value
		}
	}
	found.taints = lists.Filter(cluster.RegisteredTaints(in.snapshot, source.Names(nodes)), func(taint corev1.Taint) bool {
		isListed := slices.ContainsFunc(listed.taints, func(other corev1.Taint) bool { return other.MatchTaint(&taint) })
		return !isListed && !cluster.TransientTaint(taint.Key)
	})
	return found
}

// systemDomains are those of the labels that Kubernetes, the clouds and the agents that detect hardware set.
var systemDomains = []string{
	"kubernetes.io", "k8s.io", "amazonaws.com", "aws.com", "k8s.aws", "google.com", "gke.io", "azure.com", "spotinst.io", "nvidia.com",
}

func isSystemLabel(key string) bool {
	domain, _, qualified := strings.Cut(key, "/")
	if !qualified || domain == "node-role.kubernetes.io" || key == "node.kubernetes.io/lifecycle" {
		return false
	}
	return slices.ContainsFunc(systemDomains, func(system string) bool { return domain == system || strings.HasSuffix(domain, "."+system) })
}

// carryOver adds to templates what unlisted returned, under what they have, and returns a note that says so.
func carryOver(templates []corev1.Node, unlisted registration) (notes []string) {
	if unlisted.isEmpty() || len(templates) == 0 {
		return nil
	}
	for i := range templates {
		own := registration{labels: templates[i].Labels, taints: templates[i].Spec.Taints}
		unlisted.addTo(&templates[i])
		own.addTo(&templates[i])
	}
	var names []string
	for _, key := range slices.Sorted(maps.Keys(unlisted.labels)) {
		names = append(names, "label "+key)
	}
	for _, taint := range unlisted.taints {
		names = append(names, "taint "+taint.Key)
	}
	return []string{"new nodes are taken to get what the present ones have and the plan does not show: " + strings.Join(names, ", ")}
}
