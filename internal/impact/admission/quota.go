package admission

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/poolwright/poolwright/internal/cluster"
)

// Swap is a pod that goes, and the pod that is made in its place. Old is nil if none goes.
type Swap struct{ Old, New *cluster.Pod }

// QuotaRefusals returns, for each swap, the quotas that may have no room for its new pod once all the old ones have freed their share.
// Like the API server, it takes a quota's limits and use from its status.
func (c *Chain) QuotaRefusals(swaps []Swap) [][]Refusal {
	byNamespace := map[string][]int{}
	for i, swap := range swaps {
		byNamespace[swap.New.Namespace] = append(byNamespace[swap.New.Namespace], i)
	}
	refusals := make([][]Refusal, len(swaps))
	for _, quota := range c.snapshot.Quotas {
		indexes := byNamespace[quota.Namespace]
		charges := make([]charge, len(indexes))
		after := corev1.ResourceList{}
		addTo(after, quota.Status.Used, 1)
		for j, i := range indexes {
			charges[j] = charge{usageUnder(quota, swaps[i].Old), usageUnder(quota, swaps[i].New)}
			addTo(after, charges[j].freed, -1)
			addTo(after, charges[j].taken, 1)
		}
		for j, i := range indexes {
			if charges[j].taken != nil {
				refusals[i] = slices.Concat(refusals[i], refuseUnspecified(quota, swaps[i].New), charges[j].refuse(quota, after))
			}
		}
	}
	return refusals
}

// charge is what a swap does to one quota.
type charge struct{ freed, taken corev1.ResourceList }

func (ch charge) refuse(quota *corev1.ResourceQuota, after corev1.ResourceList) (refusals []Refusal) {
	for _, name := range slices.Sorted(maps.Keys(quota.Status.Hard)) {
		hard, taken, needed := quota.Status.Hard[name], ch.taken[name], after[name]
		if taken.IsZero() || needed.Cmp(hard) <= 0 {
			continue
		}
		// In a quota that holds today, only the pods that grow are to blame.
		if hard.Cmp(quota.Status.Used[name]) < 0 || taken.Cmp(ch.freed[name]) > 0 {
			reason := fmt.Sprintf("the ResourceQuota %s allows %s of %s, and the pods need %s", quota.Name, hard.String(), name, needed.String())
			refusals = append(refusals, Refusal{reason, "raise the quota, or scale down or shrink the pods under it"})
		}
	}
	return refusals
}

// mustSpecify are the resources that every container must state, if a quota limits them.
var mustSpecify = []corev1.ResourceName{
	corev1.ResourceCPU, corev1.ResourceRequestsCPU, corev1.ResourceLimitsCPU,
	corev1.ResourceMemory, corev1.ResourceRequestsMemory, corev1.ResourceLimitsMemory,
}

func refuseUnspecified(quota *corev1.ResourceQuota, pod *cluster.Pod) []Refusal {
	if resourcehelper.IsPodLevelResourcesSet(pod.ToV1()) {
		return nil
	}
	for _, container := range allContainers(pod.Spec) {
		stated := usage(container.Resources.Requests, container.Resources.Limits)
		var lacks []string
		for _, name := range mustSpecify {
			if has(quota.Status.Hard, name) && !has(stated, name) {
				lacks = append(lacks, string(name))
			}
		}
		if len(lacks) > 0 {
			reason := "the ResourceQuota " + quota.Name + " needs the container " + container.Name + " to set " + strings.Join(lacks, " and ")
			return []Refusal{{reason, "set that in the pod template, or add a LimitRange with defaults"}}
		}
	}
	return nil
}

// usageUnder returns nil for a pod that is outside the quota's scopes.
func usageUnder(quota *corev1.ResourceQuota, pod *cluster.Pod) corev1.ResourceList {
	if pod == nil {
		return nil
	}
	for _, scope := range quota.Spec.Scopes {
		if !inScope(pod, corev1.ScopedResourceSelectorRequirement{ScopeName: scope, Operator: corev1.ScopeSelectorOpExists}) {
			return nil
		}
	}
	if selector := quota.Spec.ScopeSelector; selector != nil {
		for _, requirement := range selector.MatchExpressions {
			if !inScope(pod, requirement) {
				return nil
			}
		}
	}
	var options resourcehelper.PodResourcesOptions
	return usage(resourcehelper.PodRequests(pod.ToV1(), options), resourcehelper.PodLimits(pod.ToV1(), options))
}

// usage names a pod's resources as a quota does.
func usage(requests, limits corev1.ResourceList) corev1.ResourceList {
	one := *resource.NewQuantity(1, resource.DecimalSI)
	used := corev1.ResourceList{corev1.ResourcePods: one, "count/pods": one}
	for name, quantity := range requests {
		used[corev1.DefaultResourceRequestsPrefix+name] = quantity
		if extended := strings.Contains(string(name), "/"); !extended {
			used[name] = quantity
		}
	}
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage} {
		if has(limits, name) {
			used["limits."+name] = limits[name]
		}
	}
	return used
}

func inScope(pod *cluster.Pod, r corev1.ScopedResourceSelectorRequirement) bool {
	switch r.ScopeName {
	case corev1.ResourceQuotaScopeTerminating:
		return pod.Spec.ActiveDeadlineSeconds != nil
	case corev1.ResourceQuotaScopeNotTerminating:
		return pod.Spec.ActiveDeadlineSeconds == nil
	case corev1.ResourceQuotaScopeBestEffort:
		return bestEffort(pod)
	case corev1.ResourceQuotaScopeNotBestEffort:
		return !bestEffort(pod)
	case corev1.ResourceQuotaScopeCrossNamespacePodAffinity:
		return crossesNamespaces(pod.Spec.Affinity)
	case corev1.ResourceQuotaScopePriorityClass:
		name := pod.Spec.PriorityClassName
		switch r.Operator {
		case corev1.ScopeSelectorOpIn:
			return slices.Contains(r.Values, name)
		case corev1.ScopeSelectorOpNotIn:
			return !slices.Contains(r.Values, name)
		default:
			return (name != "") == (r.Operator == corev1.ScopeSelectorOpExists)
		}
	default:
		return false
	}
}

func bestEffort(pod *cluster.Pod) bool {
	options := resourcehelper.PodResourcesOptions{ExcludeOverhead: true}
	for _, list := range []corev1.ResourceList{resourcehelper.PodRequests(pod.ToV1(), options), resourcehelper.PodLimits(pod.ToV1(), options)} {
		if !list.Cpu().IsZero() || !list.Memory().IsZero() {
			return false
		}
	}
	return true
}

func crossesNamespaces(affinity *corev1.Affinity) bool {
	if affinity == nil {
		return false
	}
	crosses := func(term corev1.PodAffinityTerm) bool {
		return len(term.Namespaces) > 0 || term.NamespaceSelector != nil
	}
	for _, rules := range []*corev1.PodAffinity{affinity.PodAffinity, (*corev1.PodAffinity)(affinity.PodAntiAffinity)} {
		if rules == nil {
			continue
		}
		preferred := slices.ContainsFunc(rules.PreferredDuringSchedulingIgnoredDuringExecution, func(w corev1.WeightedPodAffinityTerm) bool {
			return crosses(w.PodAffinityTerm)
		})
		if preferred || slices.ContainsFunc(rules.RequiredDuringSchedulingIgnoredDuringExecution, crosses) {
			return true
		}
	}
	return false
}

func addTo(total, list corev1.ResourceList, sign int) {
	for name, quantity := range list {
		sum := total[name].DeepCopy()
		if sign > 0 {
			sum.Add(quantity)
		} else {
			sum.Sub(quantity)
		}
		total[name] = sum
	}
}
