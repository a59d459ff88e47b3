package cluster

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// This file is about what ties a pod to some of the nodes.

// MayNeedZone reports a pod that has a claim, or a hard rule about zones. Any other is as well off in one zone as in the next.
func MayNeedZone(pod *Pod) bool {
	// Clouds and CSI drivers have labels of their own, such as topology.k8s.aws/zone-id.
	namesZone := func(key string) bool { return strings.Contains(key, "zone") }
	return HasClaim(pod) || slices.ContainsFunc(RequiredNodeLabels(pod.Spec), namesZone)
}

// HasClaim reports a pod with a PersistentVolumeClaim among its volumes.
func HasClaim(pod *Pod) bool {
	return slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil })
}

// RequiredNodeLabels returns the keys of the node labels by which the scheduler may refuse a pod.
func RequiredNodeLabels(spec *corev1.PodSpec) []string {
	var keys []string
	for key := range spec.NodeSelector {
		keys = append(keys, key)
	}
	for _, spread := range spec.TopologySpreadConstraints {
		if spread.WhenUnsatisfiable == corev1.DoNotSchedule {
			keys = append(keys, spread.TopologyKey)
		}
	}
	if spec.Affinity == nil {
		return keys
	}
	if a := spec.Affinity.NodeAffinity; a != nil && a.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		for _, term := range a.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
			for _, requirement := range term.MatchExpressions {
				keys = append(keys, requirement.Key)
			}
		}
	}
	var terms []corev1.PodAffinityTerm
	if a := spec.Affinity.PodAffinity; a != nil {
		terms = append(terms, a.RequiredDuringSchedulingIgnoredDuringExecution...)
	}
	if a := spec.Affinity.PodAntiAffinity; a != nil {
		terms = append(terms, a.RequiredDuringSchedulingIgnoredDuringExecution...)
	}
	for _, term := range terms {
		keys = append(keys, term.TopologyKey)
	}
	return keys
}
