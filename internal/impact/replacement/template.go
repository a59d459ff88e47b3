package replacement

import (
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/poolwright/poolwright/internal/cluster"
)

// controllerLabels are those that a controller gives each pod, besides its template's.
var controllerLabels = []string{
	appsv1.ControllerRevisionHashLabelKey, appsv1.StatefulSetPodNameLabel, appsv1.PodIndexLabel, batchv1.JobCompletionIndexAnnotation,
}

// fromTemplate returns the pod that a template gives, with the name, the owner and the controller's labels of another.
func fromTemplate(template *corev1.PodTemplateSpec, like *cluster.Pod, revision string) *cluster.Pod {
	template = template.DeepCopy()
	template.Spec.NodeName = "" // A Snapshot's template also has it as an affinity.
	pod := &cluster.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: like.Namespace, Name: like.Name, OwnerReferences: like.OwnerReferences,
			Labels: map[string]string{}, Annotations: template.Annotations,
		},
		Spec: &template.Spec,
	}
	maps.Copy(pod.Labels, template.Labels)
	for _, key := range controllerLabels {
		if value, has := like.Labels[key]; has {
			pod.Labels[key] = value
		}
	}
	if revision != "" {
		pod.Labels[appsv1.ControllerRevisionHashLabelKey] = revision
	}
	cluster.SetPodDefaults(pod)
	resolveLabelKeys(pod)
	tolerateExtendedResources(pod)
	return pod
}

// resolveLabelKeys merges matchLabelKeys and mismatchLabelKeys into the selectors of required terms, as the API server does.
func resolveLabelKeys(pod *cluster.Pod) {
	affinity := pod.Spec.Affinity
	if affinity == nil {
		return
	}
	require := func(selector *metav1.LabelSelector, keys []string, operator metav1.LabelSelectorOperator) {
		for _, key := range keys {
			if value, has := pod.Labels[key]; has && selector != nil {
				requirement := metav1.LabelSelectorRequirement{Key: key, Operator: operator, Values: []string{value}}
				selector.MatchExpressions = append(selector.MatchExpressions, requirement)
			}
		}
	}
	for _, term := range slices.Concat(requiredTerms(affinity.PodAffinity), requiredTerms((*corev1.PodAffinity)(affinity.PodAntiAffinity))) {
		require(term.LabelSelector, term.MatchLabelKeys, metav1.LabelSelectorOpIn)
		require(term.LabelSelector, term.MismatchLabelKeys, metav1.LabelSelectorOpNotIn)
	}
}

func requiredTerms(affinity *corev1.PodAffinity) []corev1.PodAffinityTerm {
	if affinity == nil {
		return nil
	}
	return affinity.RequiredDuringSchedulingIgnoredDuringExecution
}

// tolerateExtendedResources stands for the ExtendedResourceToleration plugin, which EKS and GKE run.
func tolerateExtendedResources(pod *cluster.Pod) {
	for _, name := range slices.Sorted(maps.Keys(resourcehelper.PodRequests(pod.ToV1(), resourcehelper.PodResourcesOptions{}))) {
		if strings.Contains(string(name), "/") {
			toleration := corev1.Toleration{Key: string(name), Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule}
			pod.Spec.Tolerations = append(pod.Spec.Tolerations, toleration)
		}
	}
}

// withoutAdditions guesses at what the template gave a pod that no webhook has changed. That is
// all but the API server's default tolerations, and a StatefulSet's claims.
func withoutAdditions(pod *cluster.Pod) *cluster.Pod {
	original := pod.Copy()
	original.Labels = nil // Operators label running pods, and budgets select by that.
	original.Annotations = nil
	original.Spec.Tolerations = slices.DeleteFunc(slices.Clone(pod.Spec.Tolerations), func(t corev1.Toleration) bool {
		return t.Key == corev1.TaintNodeNotReady || t.Key == corev1.TaintNodeUnreachable
	})
	original.Spec.Volumes = slices.DeleteFunc(slices.Clone(pod.Spec.Volumes), func(v corev1.Volume) bool { return isOwnClaim(pod, v) })
	return original
}

// isOwnClaim reports a volume that comes from a StatefulSet's volumeClaimTemplates.
func isOwnClaim(pod *cluster.Pod, v corev1.Volume) bool {
	return v.PersistentVolumeClaim != nil && v.PersistentVolumeClaim.ClaimName == v.Name+"-"+pod.Name
}
