package cluster

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// PodDecoder gives what decoding a pod, Slim and Intern would, without that work for a replica of a pod that it has just seen.
// It is for one goroutine at a time.
//
// It sorts a pod's encoded fields in three: those that Slim drops, those that are each replica's own, and the rest.
// Pods whose rest is the same, byte for byte, are copies of one another but for their own fields.
// A field that is not named here is in the rest, which is always right.
type PodDecoder struct {
	*Interner
	recent map[string]*Pod
	// These are kept only for their memory.
	parts  podParts
	own    corev1.Pod
	buffer []byte
}

// recentPods is few, since a list has a workload's pods next to each other.
const recentPods = 64

// Decode keeps no reference to its argument.
func (d *PodDecoder) Decode(encoded []byte) (*Pod, error) {
	parts := &d.parts
	parts.split(encoded)
	if replica := d.recent[string(parts.rest)]; replica != nil && !parts.unique {
		return d.copyOf(replica, parts)
	}
	var whole corev1.Pod
	var err error
	if !parts.unique {
		d.buffer, err = unkeptOfMostPods.AppendWithout(d.buffer[:0], encoded)
		encoded = d.buffer
	}
	if err := cmp.Or(err, whole.Unmarshal(encoded)); err != nil {
		return nil, err
	}
	pod := Slim(NewPod(&whole))
	d.Intern(pod)
	if d.recent == nil || len(d.recent) == recentPods {
		d.recent = map[string]*Pod{}
	}
	if !parts.unique {
		d.recent[string(parts.rest)] = pod
	}
	return pod, nil
}

func (d *PodDecoder) copyOf(replica *Pod, parts *podParts) (*Pod, error) {
	own := &d.own
	*own = corev1.Pod{Status: corev1.PodStatus{Conditions: own.Status.Conditions[:0]}}
	err := cmp.Or(own.ObjectMeta.Unmarshal(parts.ownMeta), own.Spec.Unmarshal(parts.ownSpec), own.Status.Unmarshal(parts.ownStatus))
	if err != nil {
		return nil, err
	}
	pod := new(*replica)
	pod.Name, pod.UID, pod.ResourceVersion, pod.CreationTimestamp = own.Name, own.UID, own.ResourceVersion, own.CreationTimestamp
	pod.NodeName, pod.Status.StartTime, pod.Status.Conditions = own.Spec.NodeName, own.Status.StartTime, slimConditions(own.Status.Conditions)
	if own.Labels != nil {
		pod.Labels = maps.Clone(pod.Labels)
		for _, key := range ordinalLabels {
			if value, has := own.Labels[key]; has {
				pod.Labels[key] = value
			}
		}
	}
	if own.Spec.Affinity != nil || len(parts.claimNames) > 0 {
		pod.Spec = new(*pod.Spec)
		pod.Spec.Affinity = cmp.Or(own.Spec.Affinity, pod.Spec.Affinity)
	}
	if len(parts.claimNames) > 0 {
		pod.Spec.Volumes = withClaims(pod.Spec.Volumes, parts.claimNames)
	}
	d.internReplica(pod)
	return pod, nil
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
