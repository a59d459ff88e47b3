package admission

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	"k8s.io/utils/ptr"

	"github.com/poolwright/poolwright/internal/cluster"
)

// withPriority gives a pod the value that its class has today. A class can be deleted and made again with another.
func (c *Chain) withPriority(pod *cluster.Pod, template *corev1.PodSpec) *cluster.Pod {
	if !c.snapshot.Has(cluster.PriorityClasses) {
		return pod
	}
	name := pod.Spec.PriorityClassName
	class := c.priorityClasses[name]
	// A class that the template does not name was the default when the pod was made, unless a webhook chose it.
	given := name != "" && template != nil && template.PriorityClassName == ""
	wasDefault := given && (class == nil || (class != c.defaultPriority && !c.MayMutate(pod)))
	if name == "" || wasDefault {
		class = c.defaultPriority
	}
	switch {
	case class == nil && wasDefault:
		pod = pod.Copy()
		pod.Spec.PriorityClassName, pod.Spec.Priority, pod.Spec.PreemptionPolicy = "", nil, nil
	case class != nil && (class.Name != name || class.Value != ptr.Deref(pod.Spec.Priority, 0)):
		pod = pod.Copy()
		pod.Spec.PriorityClassName, pod.Spec.Priority, pod.Spec.PreemptionPolicy = class.Name, &class.Value, class.PreemptionPolicy
	}
	return pod
}

// withRuntimeClass gives a pod its class's overhead, node selector and tolerations.
func (c *Chain) withRuntimeClass(pod *cluster.Pod, template *corev1.PodSpec) *cluster.Pod {
	class := c.runtimeClasses[ptr.Deref(pod.Spec.RuntimeClassName, "")]
	if class == nil {
		return pod
	}
	overhead := ptr.Deref(class.Overhead, nodev1.Overhead{}).PodFixed
	scheduling := ptr.Deref(class.Scheduling, nodev1.Scheduling{})

	selector, tolerations := map[string]string{}, pod.Spec.Tolerations
	if template == nil || c.MayMutate(pod) {
		maps.Copy(selector, pod.Spec.NodeSelector) // Otherwise all that the template lacks came from the class as it was.
	}
	maps.Copy(selector, scheduling.NodeSelector)
	if template != nil {
		// A value that conflicts with the class's must stay, for Refusals to find.
		for key, value := range template.NodeSelector {
			if _, ofClass := scheduling.NodeSelector[key]; ofClass || selector[key] == "" {
				selector[key] = value
			}
		}
	}
	for _, toleration := range scheduling.Tolerations {
		if !slices.ContainsFunc(tolerations, func(t corev1.Toleration) bool { return t.MatchToleration(&toleration) }) {
			tolerations = append(slices.Clip(tolerations), toleration)
		}
	}

	sameScheduling := maps.Equal(selector, pod.Spec.NodeSelector) && len(tolerations) == len(pod.Spec.Tolerations)
	if sameScheduling && sameQuantities(overhead, pod.Spec.Overhead) {
		return pod
	}
	pod = pod.Copy()
	pod.Spec.Overhead, pod.Spec.NodeSelector, pod.Spec.Tolerations = overhead, selector, tolerations
	return pod
}

// conflictingSelector returns a label of which the class selects another value, or "".
func conflictingSelector(class *nodev1.RuntimeClass, selector map[string]string) string {
	if class.Scheduling == nil {
		return ""
	}
	for _, key := range slices.Sorted(maps.Keys(class.Scheduling.NodeSelector)) {
		if value, selects := selector[key]; selects && value != class.Scheduling.NodeSelector[key] {
			return key
		}
	}
	return ""
}
