package cluster

import (
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
)

// OrderedReady reports whether a StatefulSet's controller makes a pod only while all those before it are Ready.
func OrderedReady(set *appsv1.StatefulSet) bool {
	return set.Spec.PodManagementPolicy != appsv1.ParallelPodManagement
}

// StatefulIndex returns a pod's place in its StatefulSet, counted from 0 whatever the first ordinal is, or -1 if it has none.
func StatefulIndex(set *appsv1.StatefulSet, pod *Pod) int {
	ordinal, err := strconv.Atoi(strings.TrimPrefix(pod.Name, set.Name+"-"))
	if err != nil {
		return -1
	}
	return max(ordinal-firstOrdinal(set), -1)
}

// StatefulPodName is the reverse of StatefulIndex.
func StatefulPodName(set *appsv1.StatefulSet, index int) string {
	return set.Name + "-" + strconv.Itoa(firstOrdinal(set)+index)
}

func firstOrdinal(set *appsv1.StatefulSet) int {
	if set.Spec.Ordinals == nil {
		return 0
	}
	return int(set.Spec.Ordinals.Start)
}
