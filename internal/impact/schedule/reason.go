package schedule

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolwright/poolwright/internal/cluster"
)

// Rule is one of the scheduler's hard rules. They are applied in this order.
type Rule int

// Each rule's comment names the fields of Reason that it fills.
const (
	fits                 Rule = iota
	Closed                    // The node was closed, or there is none.
	Cordoned                  // The node is unschedulable.
	NodeSelector              // Unmet: of the node selector or the required node affinity.
	Taint                     // Taint: not tolerated.
	VolumeMissing             // Claim: it or its volume is gone or going.
	VolumeTopology            // Claim, Unmet: of the volume's node affinity or zone labels.
	VolumeInUse               // Claim: ReadWriteOncePod, and another pod has it.
	TooLarge                  // Short: even with only DaemonSet and mirror pods on the node.
	NoRoom                    // Short: because of the other pods.
	HostPort                  // Port: taken.
	AttachLimit               // Claim, Driver: the node can attach no more.
	PodAffinity               // Selector, TopologyKey: no such pod is in the domain.
	PodAntiAffinity           // Selector, TopologyKey: such a pod is in the domain.
	ExistingAntiAffinity      // Other, TopologyKey: that pod's anti-affinity matches this one.
	SpreadLabel               // TopologyKey: the node lacks it.
	Spread                    // Selector, TopologyKey, MaxSkew: the domain has too many.
)

// Reason is why a pod does not fit.
type Reason struct {
	Rule Rule

	Unmet []corev1.NodeSelectorRequirement
	Taint corev1.Taint
	// Short holds the pod's requests for the resources that are lacking.
	Short                 corev1.ResourceList
	Port                  corev1.ContainerPort
	Claim, Driver         string
	Selector, TopologyKey string
	MaxSkew               int
	Other                 *cluster.Pod

	// Only Explain and Mismatch set these. ConfinedTo is where a volume confines the pod, and
	// Narrowed says that selectors or taints ruled out some nodes.
	ConfinedTo []corev1.NodeSelectorRequirement
	Narrowed   bool
}

// Missing words what the node is short of: Unmet, or else Short.
func (r *Reason) Missing() string {
	if len(r.Short) > 0 {
		return describeAmounts(r.Short)
	}
	if r.Rule == VolumeTopology {
		return describeVolumeTopology(r.Unmet)
	}
	return describeRequirements(r.Unmet)
}

// String words a reason from Explain, to follow the pod's name.
func (r *Reason) String() string {
	node := "node"
	if r.Narrowed {
		node = "matching node"
	}
	var obstacle string
	switch r.Rule {
	case Closed, Cordoned:
		return "has no Ready, uncordoned node to go to"
	case NodeSelector:
		return "needs " + describeRequirements(r.Unmet) + ", which no available node has"
	case Taint:
		return "does not tolerate the taint " + r.Taint.ToString()
	case VolumeMissing:
		return "needs the claim " + r.Claim + ", which is missing, being deleted or without its volume"
	case VolumeInUse:
		return "needs the ReadWriteOncePod claim " + r.Claim + ", which another pod uses"
	case VolumeTopology:
		return fmt.Sprintf("needs %s, where no %s is available", describeVolumeTopology(r.Unmet), node)
	case TooLarge:
		obstacle = fmt.Sprintf("no %s has %s free, even when drained", node, describeAmounts(r.Short))
	case NoRoom:
		obstacle = fmt.Sprintf("no %s has %s free", node, describeAmounts(r.Short))
	case HostPort:
		obstacle = fmt.Sprintf("no %s with room has host port %d/%s free", node, r.Port.HostPort, r.Port.Protocol)
	case AttachLimit:
		obstacle = fmt.Sprintf("no %s with room can attach another %s volume", node, r.Driver)
	case PodAffinity:
		obstacle = fmt.Sprintf("its affinity needs a %s with room in the same %s as a pod with %s", node, r.TopologyKey, r.Selector)
	case PodAntiAffinity:
		obstacle = fmt.Sprintf("its anti-affinity needs a %s with room in a %s that has no pod with %s", node, r.TopologyKey, r.Selector)
	case ExistingAntiAffinity:
		obstacle = fmt.Sprintf("the anti-affinity of %s/%s keeps it out of a %s that has room", r.Other.Namespace, r.Other.Name,
			r.TopologyKey)
	case SpreadLabel:
		obstacle = fmt.Sprintf("its topology spread needs a %s with room and the label %s", node, r.TopologyKey)
	case Spread:
		obstacle = fmt.Sprintf("no %s with room keeps its spread over %s within a skew of %d", node, r.TopologyKey, r.MaxSkew)
	}
	if len(r.ConfinedTo) > 0 {
		return "needs " + describeVolumeTopology(r.ConfinedTo) + ", where " + obstacle
	}
	return "does not fit: " + obstacle
}

func describeVolumeTopology(place []corev1.NodeSelectorRequirement) string {
	for _, r := range place {
		if r.Operator == corev1.NodeSelectorOpIn && strings.HasSuffix(r.Key, "/zone") {
			return "its volume's zone, " + strings.Join(r.Values, " or ")
		}
	}
	return "its volume's place, " + describeRequirements(place)
}

func describeRequirements(all []corev1.NodeSelectorRequirement) string {
	if len(all) == 0 {
		return "a match for an empty node affinity"
	}
	var parts []string
	for _, r := range all {
		values := strings.Join(r.Values, " or ")
		switch r.Operator {
		case corev1.NodeSelectorOpIn:
			parts = append(parts, r.Key+"="+values)
		case corev1.NodeSelectorOpNotIn:
			parts = append(parts, r.Key+" other than "+values)
		case corev1.NodeSelectorOpExists:
			parts = append(parts, "the label "+r.Key)
		case corev1.NodeSelectorOpDoesNotExist:
			parts = append(parts, r.Key+" unset")
		case corev1.NodeSelectorOpGt:
			parts = append(parts, r.Key+" above "+values)
		case corev1.NodeSelectorOpLt:
			parts = append(parts, r.Key+" below "+values)
		}
	}
	return strings.Join(parts, " and ")
}

func describeAmounts(list corev1.ResourceList) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(list)) {
		quantity := list[name]
		switch name {
		case corev1.ResourcePods:
			parts = append(parts, "a pod slot")
		case podAddress:
			parts = append(parts, "a pod address")
		case corev1.ResourceCPU:
			parts = append(parts, quantity.String()+" CPU")
		default:
			parts = append(parts, quantity.String()+" "+string(name))
		}
	}
	return strings.Join(parts, " and ")
}
