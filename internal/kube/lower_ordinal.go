package kube

import (
	"cmp"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/cluster"
)

// awaitedOrdinal names the pod that a Ready pod of an OrderedReady StatefulSet must wait for, or returns "".
// Evicted now, it would not be made again until that one is Ready.
func (d *drain) awaitedOrdinal(pod *cluster.Pod) string {
	workload := cluster.Workload(pod)
	set, found := d.workloadObject(workload).(*appsv1.StatefulSet)
	if !found || !cluster.OrderedReady(set) || !cluster.PodReady(pod) {
		return ""
	}
	allow, index := d.allowances(workload), cluster.StatefulIndex(set, pod)
	scaledAway := index >= int(ptr.Deref(set.Spec.Replicas, 1))
	if scaledAway || allow.Cover(v1.NotRecreated, workload) || allow.Cover(v1.Unhealthy, workload) {
		return ""
	}
	awaited := ""
	for i := range index {
		name := cluster.StatefulPodName(set, i)
		lower := d.pods.get(set.Namespace + "/" + name)
		switch {
		case lower == nil:
			awaited = cmp.Or(awaited, name)
		case cluster.PodUnschedulable(lower):
			// It may have no place until this node has gone, as with no surge or under topology spread.
			return ""
		case cluster.PodReady(lower) && !d.Terminating(lower), d.wasUpUntilDrained(lower):
		default:
			awaited = cmp.Or(awaited, name)
		}
	}
	return awaited
}

// wasUpUntilDrained reports a pod that is stopping on a drained node, and was Ready when it began to. Its replacement
// can be counted on. That of a pod which was down already may stay down, and then no later pod would be made again.
func (d *drain) wasUpUntilDrained(pod *cluster.Pod) bool {
	node := d.Node(pod.NodeName)
	draining := node != nil && (node.Name == d.node || (SoftTainted(node) && node.Spec.Unschedulable))
	if !draining || pod.DeletionTimestamp == nil {
		return draining && cluster.PodReady(pod)
	}
	deleted := pod.DeletionTimestamp.Add(-time.Duration(ptr.Deref(pod.DeletionGracePeriodSeconds, 0)) * time.Second)
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && (c.Status == corev1.ConditionTrue || !c.LastTransitionTime.Time.Before(deleted))
	})
}
