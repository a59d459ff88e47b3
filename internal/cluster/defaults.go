package cluster

import (
	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
)

// SetPodDefaults fills in what the API server defaults in a pod, and not in its template: requests and host ports.
func SetPodDefaults(pod *Pod) {
	spec := pod.Spec
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			requestLimits(&containers[i].Resources, nil)
			for j, port := range containers[i].Ports {
				if spec.HostNetwork {
					containers[i].Ports[j].HostPort = port.ContainerPort
				}
			}
		}
	}
	if spec.Resources != nil {
		requestLimits(spec.Resources, resourcehelper.AggregateContainerRequests(pod.ToV1(), resourcehelper.PodResourcesOptions{}))
	}
}

// requestLimits defaults each request to its limit, except for the resources in implied.
func requestLimits(r *corev1.ResourceRequirements, implied corev1.ResourceList) {
	if r.Requests == nil {
		r.Requests = corev1.ResourceList{}
	}
	for name, limit := range r.Limits {
		_, requested := r.Requests[name]
		_, isImplied := implied[name]
		if !requested && !isImplied {
			r.Requests[name] = limit
		}
	}
}
