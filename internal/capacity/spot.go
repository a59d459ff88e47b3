package capacity

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/impact"
	"github.com/poolwright/poolwright/internal/plan"
)

const karpenterCapacityType = "karpenter.sh/capacity-type"

// spotLabels are the labels by which each tool marks a machine that the cloud may take back, with their values in lower case.
var spotLabels = map[string]string{
	"eks.amazonaws.com/capacityType":        "spot",
	karpenterCapacityType:                   "spot",
	"node.kubernetes.io/lifecycle":          "spot",
	"node-lifecycle":                        "spot", // eksctl
	"spotinst.io/node-lifecycle":            "spot",
	"node-role.kubernetes.io/spot-worker":   "true", // kOps
	"cloud.google.com/gke-spot":             "true",
	"cloud.google.com/gke-preemptible":      "true",
	"kubernetes.azure.com/scalesetpriority": "spot",
}

// isSpot also reports whether the labels tell at all.
func isSpot(labels map[string]string) (spot, labelled bool) {
	for key, value := range spotLabels {
		spot, labelled = spot || strings.EqualFold(labels[key], value), labelled || labels[key] != ""
	}
	return spot, labelled
}

// SpotShare is how many of a group's machines are Spot: Percentage of those above OnDemandBase. The zero value is none.
type SpotShare struct{ OnDemandBase, Percentage int }

// SpotShareOf returns a pool's, or nil if it leaves that to its cluster.
func SpotShareOf(spec *v1.PoolSpec) *SpotShare {
	switch {
	case spec.CapacityType == "":
		return nil
	case spec.CapacityType != v1.SpotCapacity && spec.CapacityType != v1.Preemptible:
		return &SpotShare{}
	case spec.Spot == nil || spec.Spot.Percentage == nil:
		return &SpotShare{Percentage: 100}
	}
	return &SpotShare{OnDemandBase: int(spec.Spot.OnDemandBase), Percentage: int(*spec.Spot.Percentage)}
}

// Of returns how many of some machines are Spot. Auto Scaling rounds in favour of on-demand ones.
func (s SpotShare) Of(machines int) int { return max(machines-s.OnDemandBase, 0) * s.Percentage / 100 }

// Mark sets Spot on as many of a group's machines as the share asks for. It leaves alone those that are known to be one or the other.
func (s SpotShare) Mark(machines []plan.Node, known func(i int) bool) {
	due := s.Of(len(machines))
	for i, machine := range machines {
		if known(i) && machine.Spot {
			due--
		}
	}
	for i := range machines {
		if !known(i) {
			machines[i].Spot = due > 0
			due--
		}
	}
}

// SaysIfSpot reports whether a node's labels tell how its machine is bought.
func SaysIfSpot(labels map[string]string) bool {
	_, labelled := isSpot(labels)
	return labelled
}

func countSpot(machines []plan.Node) int {
	return len(slices.DeleteFunc(slices.Clone(machines), func(machine plan.Node) bool { return !machine.Spot }))
}

// preferringSpot returns a provisioner that launches Spot wherever it may, as Karpenter does. It takes nil.
func preferringSpot(p *impact.Provisioner) *impact.Provisioner {
	if p == nil {
		return nil
	}
	preferring := *p
	preferring.Options.Preferred = []corev1.NodeSelectorRequirement{
		{Key: karpenterCapacityType, Operator: corev1.NodeSelectorOpIn, Values: []string{"spot"}},
	}
	return &preferring
}
