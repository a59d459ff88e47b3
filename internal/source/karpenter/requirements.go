package karpenter

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/lists"
)

// Karpenter's own operators.
const (
	atLeast corev1.NodeSelectorOperator = "Gte"
	atMost  corev1.NodeSelectorOperator = "Lte"
)

// The capacity types, and their label.
const (
	capacityTypeLabel = cluster.KarpenterGroup + "/capacity-type"

	onDemand = "on-demand"
	spot     = "spot"
	reserved = "reserved"
)

const ebsZoneLabel = "topology." + cluster.EBSDriver + "/zone"

// olderKeys holds the earlier spellings that Karpenter translates, by the present one. Nodes have both.
var olderKeys = map[string]string{
	corev1.LabelTopologyZone:       corev1.LabelFailureDomainBetaZone,
	corev1.LabelTopologyRegion:     corev1.LabelFailureDomainBetaRegion,
	corev1.LabelInstanceTypeStable: corev1.LabelInstanceType,
	corev1.LabelArchStable:         "beta.kubernetes.io/arch",
	corev1.LabelOSStable:           "beta.kubernetes.io/os",
}

func presentKey(key string) string {
	for present, older := range olderKeys {
		if key == older {
			return present
		}
	}
	if key == ebsZoneLabel {
		return corev1.LabelTopologyZone
	}
	return key
}

// requirements holds a NodePool's by key. A value must meet all those of its key.
type requirements map[string][]cluster.Requirement

func newRequirements(list []cluster.Requirement) requirements {
	byKey := requirements{}
	for _, r := range list {
		key := presentKey(r.Key)
		byKey[key] = append(byKey[key], r)
	}
	return byKey
}

// withLabels adds a template's labels, which bind new nodes as requirements do.
func (rs requirements) withLabels(labels map[string]string) requirements {
	rs = maps.Clone(rs)
	for key, value := range labels {
		key = presentKey(key)
		rs[key] = append(slices.Clip(rs[key]), cluster.Requirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}})
	}
	return rs
}

func (rs requirements) allows(key, value string) bool {
	return !slices.ContainsFunc(rs[key], func(r cluster.Requirement) bool { return !meets(value, r) })
}

// allowsAbsent reports whether a node may lack a label. Karpenter merges a key's requirements into one, and lets the label be
// absent if that is NotIn or DoesNotExist. Requirements that no value meets merge into DoesNotExist.
func (rs requirements) allowsAbsent(key string) bool {
	if values, closed := rs.named(key); closed {
		return len(values) == 0
	}
	var excluded, nearBounds []string
	bounds := requirements{}
	for _, r := range rs[key] {
		switch r.Operator {
		case corev1.NodeSelectorOpDoesNotExist:
			return true
		case corev1.NodeSelectorOpNotIn:
			excluded = append(excluded, r.Values...)
		default:
			bounds[key], nearBounds = append(bounds[key], r), append(nearBounds, examples(r.Operator, r.Values)...)
		}
	}
	withinBounds := func(value string) bool { return bounds.allows(key, value) }
	boundsCross := len(nearBounds) > 0 && !slices.ContainsFunc(nearBounds, withinBounds)
	return len(bounds) == 0 || boundsCross || slices.ContainsFunc(excluded, withinBounds)
}

// allowsLabel tests one key of a node's labels.
func (rs requirements) allowsLabel(key string, labels map[string]string) bool {
	if value, has := labels[key]; has {
		return rs.allows(key, value)
	}
	return rs.allowsAbsent(key)
}

// match reports whether a node's labels meet them all.
func (rs requirements) match(labels map[string]string) bool {
	for key := range rs {
		if !rs.allowsLabel(key, labels) {
			return false
		}
	}
	return true
}

func meets(value string, r cluster.Requirement) bool {
	switch r.Operator {
	case corev1.NodeSelectorOpIn:
		return slices.Contains(r.Values, value)
	case corev1.NodeSelectorOpNotIn:
		return !slices.Contains(r.Values, value)
	case corev1.NodeSelectorOpExists:
		return true
	case corev1.NodeSelectorOpDoesNotExist:
		return false
	}
	number, err := strconv.Atoi(value)
	bound, boundErr := strconv.Atoi(strings.Join(r.Values, " "))
	if err != nil || boundErr != nil {
		return false
	}
	switch r.Operator {
	case corev1.NodeSelectorOpGt:
		return number > bound
	case corev1.NodeSelectorOpLt:
		return number < bound
	case atLeast:
		return number >= bound
	default:
		return number <= bound
	}
}

// examples returns values that meet a requirement, if it has any in mind.
func examples(operator corev1.NodeSelectorOperator, values []string) []string {
	bound, err := strconv.Atoi(strings.Join(values, " "))
	switch {
	case operator == corev1.NodeSelectorOpIn:
		return values
	case operator == corev1.NodeSelectorOpNotIn || err != nil:
		return nil
	}
	return []string{strconv.Itoa(bound - 1), strconv.Itoa(bound), strconv.Itoa(bound + 1)}
}

// named returns the values of a key that the operator In lists, and that all its requirements allow. Closed says that there is such a list.
func (rs requirements) named(key string) (values []string, closed bool) {
	for _, r := range rs[key] {
		if r.Operator == corev1.NodeSelectorOpIn {
			return lists.Filter(sortedSet(r.Values), func(value string) bool { return rs.allows(key, value) }), true
		}
	}
	return nil, false
}

func (rs requirements) minValues(key string) int {
	most := 0
	for _, r := range rs[key] {
		most = max(most, r.MinValues)
	}
	return most
}

// describe words those of a key, in a form in which order does not count. It returns "" if there are none.
func (rs requirements) describe(key string) string {
	var parts []string
	for _, r := range rs[key] {
		parts = append(parts, strings.TrimSpace(fmt.Sprint(r.Operator, " ", strings.Join(sortedSet(r.Values), ", "))))
	}
	text := strings.Join(sortedSet(parts), " and ")
	if least := rs.minValues(key); least > 0 {
		text += fmt.Sprintf(" (minValues %d)", least)
	}
	return text
}

func sortedSet[T cmp.Ordered](values []T) []T {
	return slices.Compact(slices.Sorted(slices.Values(values)))
}

// keysOfBoth returns the keys that either map has, sorted.
func keysOfBoth[K cmp.Ordered, V any](a, b map[K]V) []K {
	return sortedSet(slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b)))
}
