package replacement

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/utils/ptr"

	"github.com/poolwright/poolwright/internal/cluster"
)

// merge is a three-way merge. The pod was made from original, and whatever else it has was added on the way.
// It returns the pod with the changes from original to current, or the same pod if there are none.
func merge(original, pod, current *cluster.Pod) *cluster.Pod {
	merged := pod.Copy()
	merged.Labels = mergeMaps(original.Labels, pod.Labels, current.Labels)
	merged.Annotations = mergeMaps(original.Annotations, pod.Annotations, current.Annotations)

	was, spec, now := original.Spec, merged.Spec, current.Spec
	spec.NodeSelector = mergeMaps(was.NodeSelector, spec.NodeSelector, now.NodeSelector)
	spec.Affinity = mergeAffinity(was.Affinity, spec.Affinity, now.Affinity)
	spec.Tolerations = mergeLists(was.Tolerations, spec.Tolerations, now.Tolerations, tolerationKey, pick)
	spec.TopologySpreadConstraints = mergeLists(
		was.TopologySpreadConstraints, spec.TopologySpreadConstraints, now.TopologySpreadConstraints, spreadKey, pick)
	spec.InitContainers = mergeLists(was.InitContainers, spec.InitContainers, now.InitContainers, containerKey, mergeContainer)
	spec.Containers = mergeLists(was.Containers, spec.Containers, now.Containers, containerKey, mergeContainer)
	spec.Volumes = mergeLists(was.Volumes, spec.Volumes, now.Volumes, volumeKey, func(was, has, now corev1.Volume) corev1.Volume {
		if isOwnClaim(pod, has) {
			return has
		}
		return pick(was, has, now)
	})
	spec.Resources = pick(was.Resources, spec.Resources, now.Resources)
	spec.ResourceClaims = pick(was.ResourceClaims, spec.ResourceClaims, now.ResourceClaims)
	spec.SchedulerName = pick(was.SchedulerName, spec.SchedulerName, now.SchedulerName)
	spec.RuntimeClassName = pick(was.RuntimeClassName, spec.RuntimeClassName, now.RuntimeClassName)
	spec.PriorityClassName = pick(was.PriorityClassName, spec.PriorityClassName, now.PriorityClassName)
	spec.SecurityContext = pick(was.SecurityContext, spec.SecurityContext, now.SecurityContext)
	spec.HostNetwork = pick(was.HostNetwork, spec.HostNetwork, now.HostNetwork)
	spec.HostPID = pick(was.HostPID, spec.HostPID, now.HostPID)
	spec.HostIPC = pick(was.HostIPC, spec.HostIPC, now.HostIPC)
	spec.HostUsers = pick(was.HostUsers, spec.HostUsers, now.HostUsers)
	spec.OS = pick(was.OS, spec.OS, now.OS)
	if now.ServiceAccountName != "" || was.ServiceAccountName != "default" {
		spec.ServiceAccountName = pick(was.ServiceAccountName, spec.ServiceAccountName, now.ServiceAccountName)
	}

	// Admission derives these from the classes.
	if spec.PriorityClassName != pod.Spec.PriorityClassName {
		spec.Priority, spec.PreemptionPolicy = nil, nil
	}
	if !ptr.Equal(spec.RuntimeClassName, pod.Spec.RuntimeClassName) {
		spec.Overhead = nil
	}
	if maps.Equal(merged.Labels, pod.Labels) && maps.Equal(merged.Annotations, pod.Annotations) && same(spec, pod.Spec) {
		return pod
	}
	return merged
}

func same[T any](a, b T) bool { return equality.Semantic.DeepEqual(a, b) }

// pick keeps what the pod has, unless the template has changed it.
func pick[T any](was, has, now T) T {
	if same(was, now) {
		return has
	}
	return now
}

func mergeMaps[M ~map[K]V, K comparable, V any](was, has, now M) M {
	if same(was, now) {
		return has
	}
	merged := M{}
	for key, value := range has {
		_, wasSet := was[key]
		if _, isSet := now[key]; isSet || !wasSet {
			merged[key] = value
		}
	}
	for key, value := range now {
		if old, wasSet := was[key]; !wasSet || !same(old, value) {
			merged[key] = value
		}
	}
	return merged
}

// mergeLists matches items by key, and keeps the pod's order.
func mergeLists[T any](was, has, now []T, key func(T) string, mergeItem func(was, has, now T) T) []T {
	find := func(list []T, like T) (item T, found bool) {
		if i := slices.IndexFunc(list, func(other T) bool { return key(other) == key(like) }); i >= 0 {
			return list[i], true
		}
		return item, false
	}
	var merged []T
	for _, item := range has {
		old, wasThere := find(was, item)
		if current, isThere := find(now, item); isThere {
			merged = append(merged, mergeItem(old, item, current))
		} else if !wasThere {
			merged = append(merged, item)
		}
	}
	for _, item := range now {
		_, wasThere := find(was, item)
		if _, kept := find(merged, item); !kept && !wasThere {
			merged = append(merged, item)
		}
	}
	return merged
}

func containerKey(c corev1.Container) string { return c.Name }
func volumeKey(v corev1.Volume) string       { return v.Name }

func tolerationKey(t corev1.Toleration) string {
	return t.Key + " " + string(t.Operator) + " " + t.Value + " " + string(t.Effect)
}

func spreadKey(c corev1.TopologySpreadConstraint) string {
	return c.TopologyKey + " " + string(c.WhenUnsatisfiable)
}

func mergeContainer(was, has, now corev1.Container) corev1.Container {
	merged := now
	merged.Image = pick(was.Image, has.Image, now.Image)
	merged.Resources.Requests = mergeMaps(was.Resources.Requests, has.Resources.Requests, now.Resources.Requests)
	merged.Resources.Limits = mergeMaps(was.Resources.Limits, has.Resources.Limits, now.Resources.Limits)
	merged.Ports = pick(was.Ports, has.Ports, now.Ports)
	merged.VolumeMounts = pick(was.VolumeMounts, has.VolumeMounts, now.VolumeMounts)
	merged.SecurityContext = pick(was.SecurityContext, has.SecurityContext, now.SecurityContext)
	return merged
}

func mergeAffinity(was, has, now *corev1.Affinity) *corev1.Affinity {
	if same(was, now) {
		return has
	}
	old, own, current := ptr.Deref(was, corev1.Affinity{}), ptr.Deref(has, corev1.Affinity{}), ptr.Deref(now, corev1.Affinity{})
	return &corev1.Affinity{
		NodeAffinity:    pick(old.NodeAffinity, own.NodeAffinity, current.NodeAffinity),
		PodAffinity:     pick(old.PodAffinity, own.PodAffinity, current.PodAffinity),
		PodAntiAffinity: pick(old.PodAntiAffinity, own.PodAntiAffinity, current.PodAntiAffinity),
	}
}

func sameButForImages(a, b *corev1.PodSpec) bool {
	a, b = a.DeepCopy(), b.DeepCopy()
	for _, containers := range [][]corev1.Container{a.InitContainers, a.Containers, b.InitContainers, b.Containers} {
		for i := range containers {
			containers[i].Image = ""
		}
	}
	return same(a, b)
}
