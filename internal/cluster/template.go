package cluster

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolwright/poolwright/internal/lists"
)

// TemplatesLike returns the template nodes of a group whose new nodes will be like these: one for each machine type and zone.
// What only some of the nodes have was put there by hand or by chance, and is left out. Ready nodes are the models wherever
// there are any, since one that is still starting lacks its devices and some of its labels.
func TemplatesLike(nodes []*corev1.Node) []corev1.Node {
	type kind struct{ machineType, zone string }
	var kinds []kind
	ofKind, ofType := map[kind][]*corev1.Node{}, map[string][]*corev1.Node{}
	for _, node := range preferring(nodes, func(node *corev1.Node) bool { return len(node.Status.Allocatable) > 0 }) {
		k := kind{node.Labels[corev1.LabelInstanceTypeStable], node.Labels[corev1.LabelTopologyZone]}
		if ofKind[k] == nil {
			kinds = append(kinds, k)
		}
		ofKind[k], ofType[k.machineType] = append(ofKind[k], node), append(ofType[k.machineType], node)
	}
	varying := map[string]bool{}
	for _, alike := range ofKind {
		for _, node := range alike {
			for key, value := range node.Labels {
				other, has := alike[0].Labels[key]
				varying[key] = varying[key] || (has && other != value) || value == node.Name || value == node.Labels[corev1.LabelHostname]
			}
		}
	}
	ready, templates := preferring(nodes, NodeReady), make([]corev1.Node, len(kinds))
	for i, k := range kinds {
		model, peers, template := preferring(ofKind[k], NodeReady)[0], preferring(ofType[k.machineType], NodeReady), &templates[i]
		template.Labels = maps.Clone(model.Labels)
		maps.DeleteFunc(template.Labels, func(key, _ string) bool {
			// Only an agent or a cloud labels nodes by their machine type, and its keys have a prefix.
			return varying[key] || !allHave(peers, key) || (!strings.Contains(key, "/") && !allHave(ready, key))
		})
		if !NodeReady(model) {
			addLateLabels(template, ready, varying)
			model = peers[0]
		}
		lasts := func(taint corev1.Taint) bool { return !TransientTaint(taint.Key) }
		template.Spec.Taints = lists.Filter(sharedTaints(ofType[k.machineType]), lasts)
		template.Status.Allocatable, template.Status.Capacity = model.Status.Allocatable, model.Status.Capacity
		template.Status.NodeInfo.KubeletVersion = model.Status.NodeInfo.KubeletVersion
	}
	return templates
}

// addLateLabels gives the template of a node that is still starting the labels that all Ready nodes have, as one in its zone has them.
func addLateLabels(template *corev1.Node, ready []*corev1.Node, varying map[string]bool) {
	inZone := lists.Filter(ready, func(node *corev1.Node) bool {
		return node.Labels[corev1.LabelTopologyZone] == template.Labels[corev1.LabelTopologyZone]
	})
	if len(inZone) == 0 || template.Labels == nil {
		return
	}
	for key, value := range inZone[0].Labels {
		_, has := template.Labels[key]
		if !has && !varying[key] && allHave(ready, key) {
			template.Labels[key] = value
		}
	}
}

// preferring returns the nodes that pass a test, or all of them if none does.
func preferring(nodes []*corev1.Node, passes func(*corev1.Node) bool) []*corev1.Node {
	if passed := lists.Filter(nodes, passes); len(passed) > 0 {
		return passed
	}
	return nodes
}

func allHave(nodes []*corev1.Node, label string) bool {
	return !slices.ContainsFunc(nodes, func(node *corev1.Node) bool {
		_, has := node.Labels[label]
		return !has
	})
}

// sharedTaints returns the taints that all the nodes have.
func sharedTaints(nodes []*corev1.Node) []corev1.Taint {
	if len(nodes) == 0 {
		return nil
	}
	return lists.Filter(nodes[0].Spec.Taints, func(taint corev1.Taint) bool {
		return !slices.ContainsFunc(nodes, func(node *corev1.Node) bool { return !HasTaint(node.Spec.Taints, taint) })
	})
}
