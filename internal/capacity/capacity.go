// Package capacity works out how large node groups are and how full, before and after a change. It does no I/O.
package capacity

import (
	"math"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/poolwright/poolwright/internal/catalog"
	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/plan"
)

// Requests holds what the pods of each node request, by its name. It is nil if the pods were not read.
type Requests map[string]plan.Amounts

// RequestsOf counts the pods as the scheduler does: all that are bound to a node and have not finished.
func RequestsOf(pods []*cluster.Pod) Requests {
	requests, sizes := Requests{}, podSizes{}
	var like *cluster.Pod
	for _, pod := range pods {
		if pod.NodeName == "" || cluster.PodFinished(pod) {
			continue
		}
		if like == nil || !cluster.SizedAlike(pod.Spec, like.Spec) {
			like = pod
		}
		requests[pod.NodeName] = requests[pod.NodeName].Plus(sizes.sum(like))
	}
	return requests
}

// podSizes adds up the containers of each spec once, however many replicas share it.
type podSizes map[*corev1.PodSpec]plan.Amounts

func (sizes podSizes) sum(pods ...*cluster.Pod) (sum plan.Amounts) {
	for _, pod := range pods {
		size, known := sizes[pod.Spec]
		if !known {
			size = amountsOf(resourcehelper.PodRequests(pod.ToV1(), resourcehelper.PodResourcesOptions{}))
			sizes[pod.Spec] = size
		}
		sum = sum.Plus(size)
	}
	return sum
}

func amountsOf(list corev1.ResourceList) plan.Amounts {
	return plan.Amounts{MilliCPU: list.Cpu().MilliValue(), Memory: list.Memory().Value()}
}

var cloudsByScheme = map[string]catalog.Cloud{"aws": catalog.AWS, "gce": catalog.Google, "azure": catalog.Azure}

// Describe returns a node as a plan shows it.
func Describe(node *corev1.Node, requests Requests) plan.Node {
	scheme, _, _ := strings.Cut(node.Spec.ProviderID, ":")
	described := plan.Node{
		Name: node.Name, Cloud: cloudsByScheme[scheme], Allocatable: amountsOf(node.Status.Allocatable),
		Region: node.Labels[corev1.LabelTopologyRegion], Zone: node.Labels[corev1.LabelTopologyZone],
		MachineType: node.Labels[corev1.LabelInstanceTypeStable],
	}
	described.Spot, _ = isSpot(node.Labels)
	describeBilling(&described, node)
	if requests != nil {
		described.Requested = new(requests[node.Name])
	}
	return described
}

// DescribeNamed describes those of the nodes that have these names.
func DescribeNamed(nodes []*corev1.Node, names []string, requests Requests) []plan.Node {
	var described []plan.Node
	wanted := sets.New(names...)
	for _, node := range nodes {
		if wanted.Has(node.Name) {
			described = append(described, Describe(node, requests))
		}
	}
	return described
}

// CloudOf returns the cloud of the first of some nodes that has one, or "".
func CloudOf(nodes []*corev1.Node) catalog.Cloud {
	for _, node := range nodes {
		if cloud := Describe(node, nil).Cloud; cloud != "" {
			return cloud
		}
	}
	return ""
}

// SizeOf sums up some nodes.
func SizeOf(nodes []plan.Node) plan.Size { return sizeWith(nodes, plan.Amounts{}) }

// sizeWith also counts the requests of pods that are on no node.
func sizeWith(nodes []plan.Node, requested plan.Amounts) plan.Size {
	var allocatable plan.Amounts
	read := true
	for _, node := range nodes {
		allocatable = allocatable.Plus(node.Allocatable)
		if node.Requested == nil {
			read = false
			continue
		}
		requested = requested.Plus(*node.Requested)
	}
	size := plan.Size{Nodes: len(nodes), CPU: float64(allocatable.MilliCPU) / 1000, Memory: allocatable.Memory}
	if read {
		size.CPURequested, size.MemoryRequested = share(requested.MilliCPU, allocatable.MilliCPU), share(requested.Memory, allocatable.Memory)
	}
	return size
}

// share is to a tenth of a percent, and nil if there is no whole.
func share(part, whole int64) *float64 {
	if whole == 0 {
		return nil
	}
	return new(math.Round(1000*float64(part)/float64(whole)) / 1000)
}
