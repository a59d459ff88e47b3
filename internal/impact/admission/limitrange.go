package admission

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/poolwright/poolwright/internal/cluster"
)

// withDefaultResources gives each container the requests and limits that it lacks, from its namespace's LimitRanges.
func (c *Chain) withDefaultResources(pod *cluster.Pod, template *corev1.PodSpec) *cluster.Pod {
	ranges, stale := c.limitRanges[pod.Namespace], c.hasStaleDefaults(pod)
	if len(ranges) == 0 && !stale {
		return pod
	}
	changed := false
	update := func(containers []corev1.Container) []corev1.Container {
		updated := containers
		for i := range containers {
			had := containers[i].Resources
			next := had
			if stale {
				next = withoutDefaults(&containers[i], pod.Annotations[cluster.LimitRangerAnnotation], template)
			}
			next = withDefaults(next, ranges)
			if !sameQuantities(next.Requests, had.Requests) || !sameQuantities(next.Limits, had.Limits) {
				updated, changed = slices.Clone(updated), true
				updated[i].Resources = next
			}
		}
		return updated
	}
	initContainers, containers := update(pod.Spec.InitContainers), update(pod.Spec.Containers)
	if changed {
		pod = pod.Copy()
		pod.Spec.InitContainers, pod.Spec.Containers = initContainers, containers
	}
	return pod
}

// hasStaleDefaults reports a pod that got defaults from LimitRanges which have changed since. Other pods keep
// their values, since a webhook may have replaced the defaults, and would do so again.
func (c *Chain) hasStaleDefaults(pod *cluster.Pod) bool {
	gotDefaults := pod.Annotations[cluster.LimitRangerAnnotation] != "" && pod.Annotations[cluster.VPAAnnotation] == ""
	if !gotDefaults || !c.snapshot.Has(cluster.LimitRanges) {
		return false
	}
	ranges := c.limitRanges[pod.Namespace]
	if len(ranges) == 0 {
		return !c.MayMutate(pod)
	}
	writtenSince := func(entry metav1.ManagedFieldsEntry) bool { return !entry.Time.Before(&pod.CreationTimestamp) }
	return slices.ContainsFunc(ranges, func(r *corev1.LimitRange) bool {
		return len(r.ManagedFields) == 0 || slices.ContainsFunc(r.ManagedFields, writtenSince)
	})
}

// withoutDefaults undoes what a note records, such as "LimitRanger plugin set: cpu, memory request for container app".
func withoutDefaults(container *corev1.Container, note string, template *corev1.PodSpec) corev1.ResourceRequirements {
	noted := map[string][]string{}
	for entry := range strings.SplitSeq(strings.TrimPrefix(note, "LimitRanger plugin set: "), "; ") {
		if what, _, _ := strings.Cut(entry, " for "); strings.HasSuffix(entry, " container "+container.Name) {
			words := strings.Fields(strings.ReplaceAll(what, ",", ""))
			if last := len(words) - 1; last > 0 {
				noted[words[last]] = words[:last]
			}
		}
	}
	asked, inTemplate := templateResources(template, container.Name)
	// The plugin runs again after a webhook has added a container, and then overwrites its note.
	overwritten := inTemplate && len(noted) == 0
	without := func(list corev1.ResourceList, kind string, own ...corev1.ResourceList) corev1.ResourceList {
		list = maps.Clone(list)
		maps.DeleteFunc(list, func(name corev1.ResourceName, _ resource.Quantity) bool {
			isOwn := slices.ContainsFunc(own, func(l corev1.ResourceList) bool { return has(l, name) })
			return !isOwn && (overwritten || slices.Contains(noted[kind], string(name)))
		})
		return list
	}
	r := container.Resources
	r.Requests, r.Limits = without(r.Requests, "request", asked.Requests, asked.Limits), without(r.Limits, "limit", asked.Limits)
	return r
}

func templateResources(template *corev1.PodSpec, container string) (corev1.ResourceRequirements, bool) {
	if template != nil {
		for _, c := range allContainers(template) {
			if c.Name == container {
				return c.Resources, true
			}
		}
	}
	return corev1.ResourceRequirements{}, false
}

func withDefaults(r corev1.ResourceRequirements, ranges []*corev1.LimitRange) corev1.ResourceRequirements {
	for _, limits := range ranges {
		// Within one LimitRange, the last default wins.
		for _, item := range slices.Backward(limits.Spec.Limits) {
			if item.Type == corev1.LimitTypeContainer {
				r.Requests, r.Limits = withMissing(r.Requests, item.DefaultRequest), withMissing(r.Limits, item.Default)
			}
		}
	}
	return r
}

func withMissing(list, defaults corev1.ResourceList) corev1.ResourceList {
	for name := range defaults {
		if !has(list, name) {
			filled := maps.Clone(defaults)
			maps.Copy(filled, list)
			return filled
		}
	}
	return list
}

func (c *Chain) refuseResources(pod *cluster.Pod) []Refusal {
	var refusals []Refusal
	for _, limits := range c.limitRanges[pod.Namespace] {
		for _, item := range limits.Spec.Limits {
			for _, fault := range faultsUnder(item, pod) {
				reason := "the LimitRange " + limits.Name + " " + fault
				refusals = append(refusals, Refusal{reason, "change its requests and limits, or the LimitRange"})
			}
		}
	}
	return refusals
}

func faultsUnder(item corev1.LimitRangeItem, pod *cluster.Pod) (faults []string) {
	switch item.Type {
	case corev1.LimitTypeContainer:
		for _, container := range allContainers(pod.Spec) {
			faults = append(faults, outOfRange(item, "the container "+container.Name, container.Resources)...)
		}
	case corev1.LimitTypePod:
		options := resourcehelper.PodResourcesOptions{ExcludeOverhead: true}
		total := corev1.ResourceRequirements{Requests: resourcehelper.PodRequests(pod.ToV1(), options), Limits: resourcehelper.PodLimits(pod.ToV1(), options)}
		faults = outOfRange(item, "the pod", total)
	}
	return faults
}

// outOfRange returns clauses that follow a LimitRange's name.
func outOfRange(item corev1.LimitRangeItem, subject string, r corev1.ResourceRequirements) (faults []string) {
	add := func(rule string, bound resource.Quantity, name corev1.ResourceName) {
		faults = append(faults, fmt.Sprintf("sets a %s of %s for %s, and %s has %s and %s",
			rule, bound.String(), name, subject, describe(r.Requests, name, "request"), describe(r.Limits, name, "limit")))
	}
	for _, name := range slices.Sorted(maps.Keys(item.Min)) {
		if least := item.Min[name]; !has(r.Requests, name) || least.Cmp(r.Requests[name]) > 0 {
			add("minimum", least, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(item.Max)) {
		if most := item.Max[name]; !has(r.Limits, name) || most.Cmp(r.Limits[name]) < 0 || most.Cmp(r.Requests[name]) < 0 {
			add("maximum", most, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(item.MaxLimitRequestRatio)) {
		most, request, limit := item.MaxLimitRequestRatio[name], r.Requests[name], r.Limits[name]
		if request.IsZero() || limit.IsZero() || float64(limit.MilliValue())/float64(request.MilliValue())*1000 > float64(most.MilliValue()) {
			add("maxLimitRequestRatio", most, name)
		}
	}
	// A default limit below the container's own request makes the pod invalid.
	for _, name := range slices.Sorted(maps.Keys(item.Default)) {
		limit := item.Default[name]
		if len(faults) == 0 && limit.Cmp(r.Limits[name]) == 0 && limit.Cmp(r.Requests[name]) < 0 {
			add("default limit", limit, name)
		}
	}
	return faults
}

func describe(list corev1.ResourceList, name corev1.ResourceName, kind string) string {
	if quantity, set := list[name]; set {
		return "a " + kind + " of " + quantity.String()
	}
	return "no " + kind
}

func has(list corev1.ResourceList, name corev1.ResourceName) bool {
	_, set := list[name]
	return set
}

func sameQuantities(a, b corev1.ResourceList) bool {
	return maps.EqualFunc(a, b, resource.Quantity.Equal)
}
