package impact

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/lists"
)

const (
	// gpu is the one extended resource that templates are trusted on: a template without it has none.
	gpu  corev1.ResourceName = "nvidia.com/gpu"
	disk                     = corev1.ResourceEphemeralStorage
)

// unlimitedDisk stands in for a disk of unknown size, in the scenarios that assume the best.
var unlimitedDisk = resource.MustParse("1Ti")

// correctAllocatable corrects a template's estimated resources by what the sample nodes have. A resource
// that it leaves out is uncertain; one that is known to be absent is zero.
func (g *nodeGroup) correctAllocatable(template *corev1.Node, samples []*corev1.Node) corev1.ResourceList {
	estimate := template.Status.Allocatable
	ofSameType := lists.Filter(samples, func(node *corev1.Node) bool { return machineType(node) == machineType(template) })
	observed := observedAllocatable(ofSameType)

	allocatable := corev1.ResourceList{}
	maps.Copy(allocatable, estimate)
	switch {
	// No node has this machine type yet, so the estimate stands. Setting gpu makes its absence certain.
	case len(ofSameType) == 0:
		allocatable[gpu] = estimate[gpu]
	// New nodes will have just what the present ones of their type have.
	case g.SameKubelet:
		for name := range observedAllocatable(samples) {
			allocatable[name] = resource.Quantity{}
		}
		for name := range estimate {
			allocatable[name] = resource.Quantity{}
		}
		maps.Copy(allocatable, observed)
		// Devices that the template is known to lack may owe their driver to the old image.
		for name, actual := range observed {
			expected, known := estimate[name]
			lacks := (known || name == gpu) && expected.IsZero() && !isCoreResource(name)
			if g.NewTemplate && lacks && !actual.IsZero() {
				delete(allocatable, name)
			}
		}
	// The kubelet changes, so the lower of the estimate and the observation counts.
	default:
		for name, estimated := range estimate {
			// A device that present nodes lack is uncertain, since the new configuration may expose it.
			if actual := observed[name]; actual.IsZero() {
				delete(allocatable, name)
			} else if actual.Cmp(estimated) < 0 {
				allocatable[name] = actual
			}
		}
	}

	if _, setByCloud := cluster.MaxPods.Of(template); setByCloud {
		allocatable[corev1.ResourcePods] = estimate[corev1.ResourcePods]
	}

	// The disk does not depend on the machine type, so nodes of other types can be samples for it.
	if len(ofSameType) == 0 {
		observed = observedAllocatable(samples)
	}
	estimated, isEstimated := estimate[disk]
	actual, isObserved := observed[disk]
	switch {
	case g.SameDisk && isObserved && (g.SameKubelet || !isEstimated || actual.Cmp(estimated) < 0):
		allocatable[disk] = actual
	case isEstimated:
		allocatable[disk] = estimated
	default:
		delete(allocatable, disk)
	}
	return allocatable
}

// observedAllocatable returns the least that any of the nodes has of each core resource, and the most of
// any other: a node reports no devices until its device plugin has started.
func observedAllocatable(nodes []*corev1.Node) corev1.ResourceList {
	observed := corev1.ResourceList{}
	for _, node := range nodes {
		for name, quantity := range node.Status.Allocatable {
			known, ok := observed[name]
			smaller, wantSmallest := quantity.Cmp(known) < 0, isCoreResource(name)
			if !ok || smaller == wantSmallest {
				observed[name] = quantity
			}
		}
	}
	return observed
}

func isCoreResource(name corev1.ResourceName) bool {
	return name == corev1.ResourceCPU || name == corev1.ResourceMemory || name == corev1.ResourcePods || name == disk
}

// uncertainResourcesOf returns the resources that pods ask for and that some template may or may not have,
// each with the most that it is likely to have.
func (g *nodeGroup) uncertainResourcesOf(templates, samples []*corev1.Node, used usedKeys) corev1.ResourceList {
	best := corev1.ResourceList{disk: unlimitedDisk}
	for _, nodes := range [][]*corev1.Node{smallestFirst(g.Templates), samples} {
		for name, quantity := range observedAllocatable(nodes) {
			if name != disk && quantity.Cmp(best[name]) > 0 {
				best[name] = quantity
			}
		}
	}
	maps.DeleteFunc(best, func(name corev1.ResourceName, _ resource.Quantity) bool {
		return !used[string(name)] || !slices.ContainsFunc(templates, func(template *corev1.Node) bool {
			_, known := template.Status.Allocatable[name]
			return !known
		})
	})
	return best
}

// staticPods returns the mirror pods and operators' agents of the node that has the fewest. New nodes will start them too.
func (c *check) staticPods(nodes []*corev1.Node) []*cluster.Pod {
	var fewest []*cluster.Pod
	for i, node := range nodes {
		var static []*cluster.Pod
		for _, pod := range c.sim.Node(node.Name).Pods() {
			if cluster.MirrorPod(pod.Object) || (cluster.NodeAgent(pod.Object) && cluster.MustEvict(pod.Object)) {
				static = append(static, pod.Object)
			}
		}
		if i == 0 || len(static) < len(fewest) {
			fewest = static
		}
	}
	return fewest
}

// reserve subtracts a pod's requests and its pod slot.
func reserve(allocatable corev1.ResourceList, pod *cluster.Pod) {
	requests := resourcehelper.PodRequests(pod.ToV1(), resourcehelper.PodResourcesOptions{})
	requests[corev1.ResourcePods] = *resource.NewQuantity(1, resource.DecimalSI)
	for name, request := range requests {
		if quantity, ok := allocatable[name]; ok {
			left := quantity.DeepCopy()
			left.Sub(request)
			allocatable[name] = left
		}
	}
}
