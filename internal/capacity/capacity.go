// Package capacity works out how large node groups are and how full, before and after a change. It does no I/O.
package capacity

import (
	"math"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/poolwright/poolwright/internal/catalog"
	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/plan"
)

// Requests holds what the pods of each node request, by its name. It is nil if the pods were not read.
type Requests map[string]plan.Amounts

// RequestsOf counts the pods as the scheduler does: all that are bound to a node and have not finished.
func RequestsOf(pods []*corev1.Pod) Requests {
	requests := Requests{}
	for _, pod := range pods {
		if pod.Spec.NodeName == "" || cluster.PodFinished(pod) {
			continue
		}
		sum, more := requests[pod.Spec.NodeName], amountsOf(resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}))
		requests[pod.Spec.NodeName] = plan.Amounts{MilliCPU: sum.MilliCPU + more.MilliCPU, Memory: sum.Memory + more.Memory}
	}
	return requests
}

func amountsOf(list corev1.ResourceList) plan.Amounts {
	return plan.Amounts{MilliCPU: list.Cpu().MilliValue(), Memory: list.Memory().Value()}
}

// spotLabels are the labels by which each tool marks a machine that the cloud may take back, with their values in lower case.
var spotLabels = map[string]string{
	"eks.amazonaws.com/capacityType":        "spot",
	"karpenter.sh/capacity-type":            "spot",
	"node.kubernetes.io/lifecycle":          "spot",
	"node-lifecycle":                        "spot", // eksctl
	"spotinst.io/node-lifecycle":            "spot",
	"node-role.kubernetes.io/spot-worker":   "true", // kOps
	"cloud.google.com/gke-spot":             "true",
	"cloud.google.com/gke-preemptible":      "true",
	"kubernetes.azure.com/scalesetpriority": "spot",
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
	for key, value := range spotLabels {
		described.Spot = described.Spot || strings.EqualFold(node.Labels[key], value)
	}
	if requests != nil {
		described.Requested = new(requests[node.Name])
	}
	return described
}

// SizeOf sums up some nodes.
func SizeOf(nodes []plan.Node) plan.Size {
	var allocatable, requested plan.Amounts
	read := true
	for _, node := range nodes {
		allocatable.MilliCPU, allocatable.Memory = allocatable.MilliCPU+node.Allocatable.MilliCPU, allocatable.Memory+node.Allocatable.Memory
		if node.Requested == nil {
			read = false
			continue
		}
		requested.MilliCPU, requested.Memory = requested.MilliCPU+node.Requested.MilliCPU, requested.Memory+node.Requested.Memory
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
