package cluster

import (
	"reflect"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// ScheduledAlike reports whether the scheduler is sure to see two pods of one workload as the same, but for their volumes and
// their status. It asks only whether they hold the very same values, as replicas do after an Interner.
func ScheduledAlike(a, b *Pod) bool {
	return a.Namespace == b.Namespace && sameSlice(a.OwnerReferences, b.OwnerReferences) && !Unmanaged(a) &&
		sameMap(a.Labels, b.Labels) && sameMap(a.Annotations, b.Annotations) && (a.Spec == b.Spec || sameButForVolumes(a.Spec, b.Spec))
}

func sameButForVolumes(x, y *corev1.PodSpec) bool {
	return SizedAlike(x, y) && x.Affinity == y.Affinity && sameMap(x.NodeSelector, y.NodeSelector) &&
		sameSlice(x.Tolerations, y.Tolerations) && sameSlice(x.TopologySpreadConstraints, y.TopologySpreadConstraints) &&
		x.HostNetwork == y.HostNetwork && ptr.Equal(x.Priority, y.Priority)
}

// SizedAlike is ScheduledAlike for what two pods request.
func SizedAlike(x, y *corev1.PodSpec) bool {
	return sameSlice(x.Containers, y.Containers) && sameSlice(x.InitContainers, y.InitContainers) &&
		sameMap(x.Overhead, y.Overhead) && x.Resources == y.Resources
}

func sameSlice[T any](a, b []T) bool { return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0]) }

func sameMap[M ~map[K]V, K comparable, V any](a, b M) bool {
	return len(a)+len(b) == 0 || reflect.ValueOf(a).UnsafePointer() == reflect.ValueOf(b).UnsafePointer()
}

// ReplicaCache holds something that is the same for pods that are ScheduledAlike. It is for one goroutine at a time.
type ReplicaCache[T any] map[*corev1.PodSpec]cachedFor[T]

type cachedFor[T any] struct {
	pod   *Pod
	value T
}

// Get calls find only if it has not just done so for a replica.
func (c ReplicaCache[T]) Get(pod *Pod, find func(*Pod) T) T {
	cached, known := c[pod.Spec]
	if !known || (cached.pod != pod && !ScheduledAlike(cached.pod, pod)) {
		cached = cachedFor[T]{pod, find(pod)}
		c[pod.Spec] = cached
	}
	return cached.value
}
