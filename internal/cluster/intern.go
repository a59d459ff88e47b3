package cluster

import (
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"slices"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Interner leaves one copy of each value that objects have in common, such as the containers of a workload's pods.
// Its zero value is ready for use, by any number of goroutines.
type Interner struct {
	mu    sync.Mutex
	texts table[string, string]
	// nodeNames are apart from the texts, since each comes up all through a list of pods.
	nodeNames    table[string, string]
	stringMaps   table[digest, map[string]string]
	resources    table[digest, corev1.ResourceList]
	owners       table[digest, []metav1.OwnerReference]
	podSpecs     table[digest, *corev1.PodSpec]
	containers   table[digest, []corev1.Container]
	volumes      table[digest, []corev1.Volume]
	tolerations  table[digest, []corev1.Toleration]
	spreads      table[digest, []corev1.TopologySpreadConstraint]
	affinities   table[digest, *corev1.Affinity]
	podSecurity  table[digest, *corev1.PodSecurityContext]
	volumePlaces table[digest, *corev1.VolumeNodeAffinity]
	key          []byte
}

// table holds values by a key that tells them apart.
type table[Key comparable, T any] map[Key]T

// digest stands for a value's encoding, which may take more memory than the value.
type digest = [sha256.Size]byte

// tableSize bounds a table, since a watch meets new values for ever. Similar objects come together, so little is lost by forgetting.
const tableSize = 16384

// intern returns the value that the key already has, or else the one that first returns.
func (t *table[Key, T]) intern(key Key, first func() T) T {
	value, known := (*t)[key]
	if !known {
		if *t == nil || len(*t) == tableSize {
			*t = table[Key, T]{}
		}
		value = first()
		(*t)[key] = value
	}
	return value
}

// Intern takes an object that has been through SlimObject. It changes none of its values, and none may be modified afterwards.
func (in *Interner) Intern(object metav1.Object) {
	in.mu.Lock()
	defer in.mu.Unlock()
	object.SetNamespace(in.text(object.GetNamespace()))
	object.SetLabels(in.stringMap(object.GetLabels()))
	object.SetAnnotations(in.stringMap(object.GetAnnotations()))
	object.SetOwnerReferences(internList(in, &in.owners, object.GetOwnerReferences()))
	switch o := object.(type) {
	case *Pod:
		o.GenerateName = in.text(o.GenerateName)
		in.podSpec(o.Spec)
		o.Spec = internMessage(in, &in.podSpecs, o.Spec)
		in.ownFields(o)
	case *corev1.Node:
		o.Status.Capacity, o.Status.Allocatable = in.resourceList(o.Status.Capacity), in.resourceList(o.Status.Allocatable)
	case *corev1.PersistentVolume:
		o.Spec.NodeAffinity = internMessage(in, &in.volumePlaces, o.Spec.NodeAffinity)
	case *appsv1.Deployment:
		in.template(&o.Spec.Template)
	case *appsv1.ReplicaSet:
		in.template(&o.Spec.Template)
	case *appsv1.StatefulSet:
		in.template(&o.Spec.Template)
	case *batchv1.Job:
		in.template(&o.Spec.Template)
	}
}

func (in *Interner) template(template *corev1.PodTemplateSpec) {
	template.Labels = in.stringMap(template.Labels)
	in.podSpec(&template.Spec)
}

func (in *Interner) podSpec(spec *corev1.PodSpec) {
	for _, containers := range []*[]corev1.Container{&spec.InitContainers, &spec.Containers} {
		for i := range *containers {
			resources := &(*containers)[i].Resources
			resources.Requests, resources.Limits = in.resourceList(resources.Requests), in.resourceList(resources.Limits)
		}
		*containers = internList(in, &in.containers, *containers)
	}
	spec.Volumes = internList(in, &in.volumes, spec.Volumes)
	spec.Tolerations = internList(in, &in.tolerations, spec.Tolerations)
	spec.TopologySpreadConstraints = internList(in, &in.spreads, spec.TopologySpreadConstraints)
	spec.Affinity = internMessage(in, &in.affinities, spec.Affinity)
	spec.SecurityContext = internMessage(in, &in.podSecurity, spec.SecurityContext)
	spec.NodeSelector = in.stringMap(spec.NodeSelector)
}

// internReplica is Intern for a pod that shares all but its own fields with another already.
func (in *Interner) internReplica(pod *Pod) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.ownFields(pod)
}

func (in *Interner) ownFields(pod *Pod) {
	pod.NodeName = internText(&in.nodeNames, pod.NodeName)
	for i := range pod.Status.Conditions {
		c := &pod.Status.Conditions[i]
		c.Type, c.Status = corev1.PodConditionType(in.text(string(c.Type))), corev1.ConditionStatus(in.text(string(c.Status)))
	}
}

func (in *Interner) text(text string) string { return internText(&in.texts, text) }

func internText(t *table[string, string], text string) string {
	return t.intern(text, func() string { return text })
}

func (in *Interner) stringMap(m map[string]string) map[string]string {
	if len(m) == 0 {
		return m
	}
	in.key = in.key[:0]
	for _, key := range slices.Sorted(maps.Keys(m)) {
		in.key = appendSized(appendSized(in.key, key), m[key])
	}
	return in.stringMaps.intern(sha256.Sum256(in.key), func() map[string]string {
		shared := make(map[string]string, len(m))
		for key, value := range m {
			shared[in.text(key)] = in.text(value)
		}
		return shared
	})
}

func (in *Interner) resourceList(list corev1.ResourceList) corev1.ResourceList {
	if len(list) == 0 {
		return list
	}
	in.key = in.key[:0]
	for _, name := range slices.Sorted(maps.Keys(list)) {
		amount := list[name]
		in.key = appendSized(appendSized(in.key, name), amount.String())
	}
	return in.resources.intern(sha256.Sum256(in.key), func() corev1.ResourceList { return list })
}

// message is a pointer to a generated type, whose encoding is the same for equal values.
type message[T any] interface {
	*T
	Size() int
	MarshalToSizedBuffer([]byte) (int, error)
}

func internMessage[T any, M message[T]](in *Interner, t *table[digest, M], value M) M {
	if value == nil {
		return nil
	}
	in.key = appendMessage(in.key[:0], value)
	return t.intern(sha256.Sum256(in.key), func() M { return value })
}

func internList[T any, M message[T]](in *Interner, t *table[digest, []T], list []T) []T {
	if len(list) == 0 {
		return list
	}
	in.key = in.key[:0]
	for i := range list {
		in.key = appendMessage(in.key, M(&list[i]))
	}
	// With room to spare, those who append to their copies would overwrite each other's items.
	return t.intern(sha256.Sum256(in.key), func() []T { return slices.Clip(list) })
}

func appendMessage[T any, M message[T]](key []byte, value M) []byte {
	size := value.Size()
	key = append(binary.AppendUvarint(key, uint64(size)), make([]byte, size)...)
	_, _ = value.MarshalToSizedBuffer(key[len(key)-size:]) // It fails only for want of room.
	return key
}

func appendSized[Text ~string | ~[]byte](key []byte, text Text) []byte {
	return append(binary.AppendUvarint(key, uint64(len(text))), text...)
}
