package source

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/cluster"
)

// The labels that name a node's group.
const (
	EKSLabel   = "eks.amazonaws.com/nodegroup"
	GKELabel   = "cloud.google.com/gke-nodepool"
	AKSLabel   = "kubernetes.azure.com/agentpool"
	OceanLabel = "spotinst.io/ocean-vng-id"
)

// Poolwright is the Manager of the nodes that have its label.
const Poolwright = "Poolwright"

// groupLabels is in order of precedence, since a node may have several: eksctl's managed groups are EKS's too.
var groupLabels = []struct{ key, manager string }{
	{v1.PoolLabel, Poolwright},
	{cluster.NodePoolLabel, "Karpenter"},
	{"karpenter.sh/provisioner-name", "Karpenter"},
	{OceanLabel, "Ocean"},
	{EKSLabel, "EKS"},
	{GKELabel, "GKE"},
	{AKSLabel, "AKS"},
	{"agentpool", "AKS"},
	{"kops.k8s.io/instancegroup", "kOps"},
	{"alpha.eksctl.io/nodegroup-name", "eksctl"},
}

// NodeGroup is the nodes that share the label of one manager.
type NodeGroup struct {
	// Manager is "EKS", "Karpenter" and so on, or "" if it is not known. Label is empty for nodes that are only alike.
	Manager, Label string
	Name           string
	Nodes          []*corev1.Node
}

// NodeGroups sorts nodes into their groups, by name. It leaves out virtual nodes.
func NodeGroups(nodes []*corev1.Node) []NodeGroup {
	groups := map[[2]string]NodeGroup{}
	for _, node := range nodes {
		if IsVirtual(node) {
			continue
		}
		group := groupOf(node)
		key := [2]string{group.Manager, group.Name}
		group.Nodes = groups[key].Nodes
		group.Nodes = append(group.Nodes, node)
		groups[key] = group
	}
	var found []NodeGroup
	for _, group := range groups {
		if group.Label == "" {
			found = append(found, groupAlike(group.Manager, group.Nodes)...)
		} else {
			found = append(found, group)
		}
	}
	return slices.SortedFunc(slices.Values(found), func(a, b NodeGroup) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Manager, b.Manager))
	})
}

func groupOf(node *corev1.Node) NodeGroup {
	for _, label := range groupLabels {
		if name := node.Labels[label.key]; name != "" {
			return NodeGroup{Manager: label.manager, Label: label.key, Name: name}
		}
	}
	if node.Labels["spotinst.io/node-lifecycle"] != "" {
		return NodeGroup{Manager: "Ocean"}
	}
	return NodeGroup{}
}

// IsVirtual reports a Fargate or virtual node, which stands for no machine of the user's.
func IsVirtual(node *corev1.Node) bool {
	return node.Labels["eks.amazonaws.com/compute-type"] == "fargate" || node.Labels["type"] == "virtual-kubelet"
}

// WithLabel returns the nodes on which a label has a value.
func WithLabel(nodes []*corev1.Node, key, value string) []*corev1.Node {
	return slices.DeleteFunc(slices.Clone(nodes), func(node *corev1.Node) bool { return value == "" || node.Labels[key] != value })
}

// Matching returns the nodes that a label selector matches.
func Matching(nodes []*corev1.Node, selector labels.Selector) []*corev1.Node {
	return slices.DeleteFunc(slices.Clone(nodes), func(node *corev1.Node) bool { return !selector.Matches(labels.Set(node.Labels)) })
}

// ByName returns the nodes that have these names.
func ByName(nodes []*corev1.Node, names []string) []*corev1.Node {
	wanted := map[string]bool{}
	for _, name := range names {
		wanted[name] = true
	}
	return slices.DeleteFunc(slices.Clone(nodes), func(node *corev1.Node) bool { return !wanted[node.Name] })
}
