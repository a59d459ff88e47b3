package cluster

import (
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
)

// Pod is a corev1.Pod in a third of the memory, since a cluster may have 150,000.
type Pod struct {
	metav1.ObjectMeta
	// Spec is shared by replicas. So the node's name is beside it, and only a Copy may be changed.
	Spec     *corev1.PodSpec
	NodeName string
	Status   PodStatus
}

// PodStatus has the fields of corev1.PodStatus that a check or a drain reads.
type PodStatus struct {
	Phase                                    corev1.PodPhase
	Reason, Message, NominatedNodeName       string
	StartTime                                *metav1.Time
	Conditions                               []corev1.PodCondition
	InitContainerStatuses, ContainerStatuses []corev1.ContainerStatus
}

// NewPod shares the maps and slices of the pod that it is given.
func NewPod(pod *corev1.Pod) *Pod {
	spec, status := pod.Spec, &pod.Status
	spec.NodeName = ""
	return &Pod{
		ObjectMeta: pod.ObjectMeta, Spec: &spec, NodeName: pod.Spec.NodeName,
		Status: PodStatus{
			Phase: status.Phase, Reason: status.Reason, Message: status.Message, NominatedNodeName: status.NominatedNodeName,
			StartTime: status.StartTime, Conditions: status.Conditions,
			InitContainerStatuses: status.InitContainerStatuses, ContainerStatuses: status.ContainerStatuses,
		},
	}
}

// ToV1 is the reverse of NewPod, for Kubernetes' own libraries.
func (p *Pod) ToV1() *corev1.Pod {
	status := &p.Status
	pod := &corev1.Pod{
		ObjectMeta: p.ObjectMeta, Spec: *p.Spec,
		Status: corev1.PodStatus{
			Phase: status.Phase, Reason: status.Reason, Message: status.Message, NominatedNodeName: status.NominatedNodeName,
			StartTime: status.StartTime, Conditions: status.Conditions,
			InitContainerStatuses: status.InitContainerStatuses, ContainerStatuses: status.ContainerStatuses,
		},
	}
	pod.Spec.NodeName = p.NodeName
	return pod
}

// Priority is 0 for a pod that has none.
func (p *Pod) Priority() int32 { return ptr.Deref(p.Spec.Priority, 0) }

// Copy returns a pod whose fields, and whose Spec's, may be set. It shares every map and slice, so those must be replaced and not modified.
func (p *Pod) Copy() *Pod {
	copied := *p
	copied.Spec = new(*p.Spec)
	return &copied
}

// DeepCopy shares nothing with the pod.
func (p *Pod) DeepCopy() *Pod { return NewPod(p.ToV1().DeepCopy()) }

// DeepCopyObject implements runtime.Object, as an informer needs.
func (p *Pod) DeepCopyObject() runtime.Object { return p.DeepCopy() }

// GetObjectKind implements runtime.Object.
func (*Pod) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }

// MarshalJSON writes a corev1.Pod.
func (p *Pod) MarshalJSON() ([]byte, error) { return json.Marshal(p.ToV1()) }

// UnmarshalJSON reads a corev1.Pod.
func (p *Pod) UnmarshalJSON(text []byte) error {
	var pod corev1.Pod
	err := json.Unmarshal(text, &pod)
	*p = *NewPod(&pod)
	return err
}
