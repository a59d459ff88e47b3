package impact

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/lists"
)

// byMachineType returns, for each machine type, one template in each zone. A zone that does not sell the type gets
// its smallest, since the cloud launches another there. With no templates there is one empty list.
func byMachineType(templates []corev1.Node) [][]*corev1.Node {
	var types, smallest []*corev1.Node
	for _, template := range smallestFirst(templates) {
		if !slices.ContainsFunc(types, func(other *corev1.Node) bool { return sameType(template, other) }) {
			types = append(types, template)
		}
		if !slices.ContainsFunc(smallest, func(other *corev1.Node) bool { return zone(template) == zone(other) }) {
			smallest = append(smallest, template)
		}
	}
	if len(types) == 0 {
		return [][]*corev1.Node{nil}
	}
	var lists [][]*corev1.Node
	for _, ofType := range types {
		list := slices.Clone(smallest)
		for i := range list {
			for j := range templates {
				template := &templates[j]
				if zone(template) == zone(list[i]) && sameType(template, ofType) {
					list[i] = template
				}
			}
		}
		lists = append(lists, list)
	}
	return lists
}

func smallestFirst(templates []corev1.Node) []*corev1.Node {
	sorted := make([]*corev1.Node, len(templates))
	for i := range templates {
		sorted[i] = &templates[i]
	}
	slices.SortStableFunc(sorted, compareSize)
	return sorted
}

func compareSize(a, b *corev1.Node) int {
	x, y := a.Status.Allocatable, b.Status.Allocatable
	return cmp.Or(x.Cpu().Cmp(*y.Cpu()), x.Memory().Cmp(*y.Memory()))
}

func sameType(a, b *corev1.Node) bool {
	return machineType(a) == machineType(b) && compareSize(a, b) == 0
}

func zone(node *corev1.Node) string { return node.Labels[corev1.LabelTopologyZone] }

func machineType(node *corev1.Node) string { return node.Labels[corev1.LabelInstanceTypeStable] }

// templatesFromNodes makes templates like some nodes, without the labels that the group no longer gives.
func (g *nodeGroup) templatesFromNodes(nodes []*corev1.Node) []corev1.Node {
	templates := cluster.TemplatesLike(nodes)
	for _, template := range templates {
		maps.DeleteFunc(template.Labels, func(key, _ string) bool { return slices.Contains(g.RemovedLabels, key) })
	}
	return templates
}

// worstTypes returns the indexes of the machine types, without those that have the same labels as another
// and at least its resources. Only the labels and resources in use are compared.
func worstTypes(types [][]*corev1.Node, used usedKeys) []int {
	noBetter := func(a, b int) bool {
		return slices.EqualFunc(types[a], types[b], func(a, b *corev1.Node) bool {
			for key := range used {
				x, y := a.Status.Allocatable[corev1.ResourceName(key)], b.Status.Allocatable[corev1.ResourceName(key)]
				if a.Labels[key] != b.Labels[key] || x.Cmp(y) > 0 {
					return false
				}
			}
			return noHigherLimits(a, b)
		})
	}
	var kept []int
	for i := range types {
		if !slices.ContainsFunc(kept, func(k int) bool { return noBetter(k, i) }) {
			kept = append(slices.DeleteFunc(kept, func(k int) bool { return noBetter(i, k) }), i)
		}
	}
	return kept
}

// noHigherLimits compares what two templates' machines can do, beyond their resources.
func noHigherLimits(a, b *corev1.Node) bool {
	limits := []cluster.Limit{cluster.PodAddresses}
	for driver := range cluster.AttachLimits(b) {
		limits = append(limits, cluster.AttachLimit(driver))
	}
	return all(limits, func(limit cluster.Limit) bool {
		x, limitsA := limit.Of(a)
		y, limitsB := limit.Of(b)
		return !limitsB || (limitsA && x <= y)
	})
}

// maxLargerTypes bounds how many types withLargestTypes adds, since each takes trials of its own.
const maxLargerTypes = 3

// withLargestTypes adds the last of all the types, which are sorted by size. A large node draws pods that would otherwise have
// spread out, and so can be the worse one for a pod that must be near them.
func withLargestTypes(chosen []int, types int) []int {
	others := lists.Filter(indexes(types), func(i int) bool { return !slices.Contains(chosen, i) })
	return append(chosen, others[max(len(others)-maxLargerTypes, 0):]...)
}

func architecture(node *corev1.Node) string { return node.Labels[corev1.LabelArchStable] }
