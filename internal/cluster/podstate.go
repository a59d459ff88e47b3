package cluster

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// MirrorPod reports whether a pod is the API server's copy of a kubelet's static pod.
func MirrorPod(pod *Pod) bool {
	_, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]
	return mirror
}

// PodFinished reports whether a pod has succeeded or failed.
func PodFinished(pod *Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// Workload names what a pod belongs to, as in "Deployment/shop/api". A pod
// with no controller is its own workload.
func Workload(pod *Pod) string {
	kind, name := "Pod", pod.Name
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		kind, name = owner.Kind, owner.Name
	}
	hash := pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]
	if kind == "ReplicaSet" && hash != "" {
		if deployment, ok := strings.CutSuffix(name, "-"+hash); ok {
			kind, name = "Deployment", deployment
		}
	}
	return kind + "/" + pod.Namespace + "/" + name
}

// Unmanaged reports whether a pod has no controller to bring it back.
func Unmanaged(pod *Pod) bool {
	return metav1.GetControllerOfNoCopy(pod) == nil
}

// PodReady reports whether a pod is Ready and not terminating, which is what a
// disruption budget counts as healthy.
func PodReady(pod *Pod) bool {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady {
			return condition.Status == corev1.ConditionTrue && pod.DeletionTimestamp == nil
		}
	}
	return false
}

// PodUnschedulable reports whether the scheduler has tried a pod and found no node for it.
func PodUnschedulable(pod *Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse && c.Reason == corev1.PodReasonUnschedulable
	})
}

// Covering returns the budgets that the Eviction API applies to a pod. An empty
// selector covers its whole namespace; a missing or invalid one covers nothing.
func Covering(budgets []*policyv1.PodDisruptionBudget, pod *Pod) []*policyv1.PodDisruptionBudget {
	var covering []*policyv1.PodDisruptionBudget
	for _, budget := range budgets {
		if budget.Namespace != pod.Namespace {
			continue
		}
		selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
		if err == nil && selector.Matches(labels.Set(pod.Labels)) {
			covering = append(covering, budget)
		}
	}
	return covering
}

// ControlledBy reports whether a pod's controller is of a kind.
func ControlledBy(pod *Pod, kind string) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return owner != nil && owner.Kind == kind
}

// ContainerResizing reports whether the container that has a status holds something other than its requests.
func ContainerResizing(containers []corev1.Container, status corev1.ContainerStatus) bool {
	for i := range containers {
		differs := func(held corev1.ResourceList) bool {
			return held != nil && !maps.Equal(held, containers[i].Resources.Requests)
		}
		if containers[i].Name == status.Name {
			return differs(status.AllocatedResources) || status.Resources != nil && differs(status.Resources.Requests)
		}
	}
	return false
}

// RunsToCompletion reports whether a pod is a task that ends, rather than a service.
func RunsToCompletion(pod *Pod) bool {
	return pod.Spec.RestartPolicy == corev1.RestartPolicyNever || pod.Spec.RestartPolicy == corev1.RestartPolicyOnFailure ||
		ControlledBy(pod, "Job")
}

// OnlyNode returns the one node that a pod can run on, as for an operator's agent of that node, or "".
func OnlyNode(pod *Pod) string {
	if name := pod.Spec.NodeSelector[corev1.LabelHostname]; name != "" {
		return name
	}
	if name := cmp.Or(requiredValue(pod, metav1.ObjectNameField), requiredValue(pod, corev1.LabelHostname)); name != "" {
		return name
	}
	if NodeAgent(pod) {
		return pod.NodeName
	}
	return ""
}

// requiredValue returns the one value that a pod's node affinity allows for a label or a field, or "".
func requiredValue(pod *Pod, key string) string {
	affinity := pod.Spec.Affinity
	if affinity == nil || affinity.NodeAffinity == nil || affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return ""
	}
	terms := affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
	if len(terms) != 1 {
		return ""
	}
	for _, r := range slices.Concat(terms[0].MatchFields, terms[0].MatchExpressions) {
		if r.Key == key && r.Operator == corev1.NodeSelectorOpIn && len(r.Values) == 1 {
			return r.Values[0]
		}
	}
	return ""
}

// Preempted reports whether the scheduler is removing a pod to make room for one of higher priority.
func Preempted(pod *Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.DisruptionTarget && c.Status == corev1.ConditionTrue && c.Reason == corev1.PodReasonPreemptionByScheduler
	})
}

// Revision tells apart the pods of a workload that were made from different templates.
// Where the controller gives no hash, their images stand in for it.
func Revision(pod *Pod) string {
	hash := cmp.Or(pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey], pod.Labels[appsv1.ControllerRevisionHashLabelKey])
	if hash != "" {
		return hash
	}
	var images []string
	for _, container := range pod.Spec.Containers {
		images = append(images, container.Image)
	}
	return strings.Join(images, ",")
}

// Restarts returns how often a pod's most restarted container has restarted.
func Restarts(pod *Pod) int {
	most := int32(0)
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		most = max(most, status.RestartCount)
	}
	return int(most)
}

// LastRestart returns when a container of the pod last ended and was restarted, or zero if that is not known.
func LastRestart(pod *Pod) time.Time {
	var last time.Time
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if ended := status.LastTerminationState.Terminated; ended != nil && ended.FinishedAt.After(last) {
			last = ended.FinishedAt.Time
		}
	}
	return last
}

// Expendable reports a pod whose priority is below the default, as an overprovisioning placeholder's is.
// Its owner has chosen that it gives way to every ordinary pod, and so it needs no place.
func Expendable(pod *Pod) bool { return pod.Priority() < 0 }
