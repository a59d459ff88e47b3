package cluster

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// PodDecoder gives what decoding a pod, Slim and Intern would, without that work for a replica of a pod that it has just seen.
// It is for one goroutine at a time.
//
// It sorts a pod's encoded fields in three: those that Slim drops, those that are each replica's own, and the rest.
// Pods whose rest is the same, byte for byte, are copies of one another but for their own fields.
// A field that is not named here is in the rest, which is always right.
type PodDecoder struct {
	*Interner
	recent map[string]*corev1.Pod
	// These are kept only for their memory.
	parts      podParts
	conditions []corev1.PodCondition
}

// recentPods is few, since a list has a workload's pods next to each other.
const recentPods = 64

// Decode keeps no reference to its argument.
func (d *PodDecoder) Decode(encoded []byte) (*corev1.Pod, error) {
	parts := &d.parts
	parts.split(encoded)
	if replica := d.recent[string(parts.rest)]; replica != nil && !parts.unique {
		return d.copyOf(replica, parts)
	}
	pod := &corev1.Pod{}
	if err := pod.Unmarshal(encoded); err != nil {
		return nil, err
	}
	d.Intern(Slim(pod))
	if d.recent == nil || len(d.recent) == recentPods {
		d.recent = map[string]*corev1.Pod{}
	}
	if !parts.unique {
		d.recent[string(parts.rest)] = pod
	}
	return pod, nil
}

func (d *PodDecoder) copyOf(replica *corev1.Pod, parts *podParts) (*corev1.Pod, error) {
	pod := new(*replica)
	pod.Name, pod.UID, pod.ResourceVersion, pod.CreationTimestamp = "", "", "", metav1.Time{}
	pod.Spec.NodeName, pod.Spec.Hostname = "", ""
	pod.Status.StartTime, pod.Status.Conditions = nil, d.conditions[:0]
	if parts.ownAffinity {
		pod.Spec.Affinity = nil
	}
	if parts.ownLabels {
		pod.Labels = maps.Clone(pod.Labels)
	}
	if len(parts.claimNames) > 0 {
		pod.Spec.Volumes = withClaims(pod.Spec.Volumes, parts.claimNames)
	}
	// Unmarshal leaves alone the fields that it is not given.
	err := cmp.Or(pod.ObjectMeta.Unmarshal(parts.ownMeta), pod.Spec.Unmarshal(parts.ownSpec), pod.Status.Unmarshal(parts.ownStatus))
	d.conditions, pod.Status.Conditions = pod.Status.Conditions, slimConditions(pod.Status.Conditions)
	d.internReplica(pod)
	return pod, err
}

// withClaims returns a copy of the volumes in which the claims have these names, in order.
func withClaims(volumes []corev1.Volume, names [][]byte) []corev1.Volume {
	volumes = slices.Clone(volumes)
	for i, volume := range volumes {
		if claim := volume.PersistentVolumeClaim; claim != nil {
			volumes[i].PersistentVolumeClaim = &corev1.PersistentVolumeClaimVolumeSource{ClaimName: string(names[0]), ReadOnly: claim.ReadOnly}
			names = names[1:]
		}
	}
	return volumes
}
