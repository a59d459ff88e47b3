package impact

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolwright/poolwright/internal/cluster"
)

// usedKeys holds the label keys and resource names that pods ask of a node. It makes no difference whether
// new nodes get any other.
type usedKeys map[string]bool

func (c *check) usedKeys() usedKeys {
	used := usedKeys{}
	for _, p := range slices.Concat(c.moving, c.relabelled) {
		used.addPod(p.Next().Spec)
	}
	for _, p := range c.sim.Idle() {
		used.addPod(p.Object.Spec)
	}
	for _, set := range c.snapshot.DaemonSets {
		used.addPod(&set.Spec.Template.Spec)
	}
	for _, volume := range c.snapshot.Volumes {
		if affinity := volume.Spec.NodeAffinity; affinity != nil {
			used.addSelector(affinity.Required)
		}
	}
	return used
}

func (used usedKeys) addPod(spec *corev1.PodSpec) {
	for _, key := range cluster.RequiredNodeLabels(spec) {
		used[key] = true
	}

	used[string(corev1.ResourcePods)] = true
	used.addResources(spec.Overhead)
	if spec.Resources != nil {
		used.addResources(spec.Resources.Requests)
	}
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			// In a DaemonSet's template, a limit may stand for the request.
			used.addResources(containers[i].Resources.Requests)
			used.addResources(containers[i].Resources.Limits)
		}
	}
}

func (used usedKeys) addResources(list corev1.ResourceList) {
	for name := range list {
		used[string(name)] = true
	}
}

func (used usedKeys) addSelector(selector *corev1.NodeSelector) {
	if selector == nil {
		return
	}
	for _, term := range selector.NodeSelectorTerms {
		for _, requirement := range term.MatchExpressions {
			used[requirement.Key] = true
		}
	}
}
