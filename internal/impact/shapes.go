package impact

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// byMachineType returns, for each machine type, one shape in each zone. A zone
// that lacks the type gets its smallest. With no shapes there is one empty list.
func byMachineType(shapes []corev1.Node) [][]*corev1.Node {
	var types, smallest []*corev1.Node
	for _, shape := range smallestFirst(shapes) {
		if !slices.ContainsFunc(types, func(other *corev1.Node) bool { return sameType(shape, other) }) {
			types = append(types, shape)
		}
		if !slices.ContainsFunc(smallest, func(other *corev1.Node) bool { return zone(shape) == zone(other) }) {
			smallest = append(smallest, shape)
		}
	}
	if len(types) == 0 {
		return [][]*corev1.Node{nil}
	}
	var lists [][]*corev1.Node
	for _, machine := range types {
		list := slices.Clone(smallest)
		for i := range list {
			for j := range shapes {
				if shape := &shapes[j]; zone(shape) == zone(list[i]) && sameType(shape, machine) {
					list[i] = shape
				}
			}
		}
		lists = append(lists, list)
	}
	return lists
}

func smallestFirst(shapes []corev1.Node) []*corev1.Node {
	sorted := make([]*corev1.Node, len(shapes))
	for i := range shapes {
		sorted[i] = &shapes[i]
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
