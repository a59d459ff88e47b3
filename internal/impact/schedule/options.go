package schedule

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

// NodeOptions are the nodes that an autoscaler chooses among: any of the machine types, with one set of labels from each choice.
// There are too many to list. But each requirement of a selector is on one label, and so on the types alone or on one choice.
type NodeOptions struct {
	// MachineTypes are template nodes with only the labels that follow from the type, the cheapest first.
	MachineTypes []*corev1.Node
	// Choices have no key in common with each other or with the types.
	Choices []Choice
	Taints  []corev1.Taint
	// MinValues holds, for some labels, how many values they must have among the types that suit a node's pods.
	MinValues map[string]int
	// Preferred is met by each node whose pods allow it. Otherwise nodes take the choices in turn.
	Preferred []corev1.NodeSelectorRequirement
}

// Choice holds the sets of labels of which a node gets one, such as those of each zone.
type Choice []map[string]string

// A dimension is the machine types, or one choice. The types come first in every list of dimensions.
const typeDimension = 0

// subset holds, for each dimension, the indexes that are left.
type subset []nodeSet

// option is one node: an index for each dimension.
type option []int

// maxSubsets bounds how many combinations of their selectors' terms are kept for some pods.
const maxSubsets = 64

// optionIndex finds the options that selectors match.
type optionIndex struct {
	dimensions []Choice
	// dimensionOf holds the keys of the choices.
	dimensionOf map[string]int
	everything  subset
	// These are filled on first use.
	byRequirement map[string]nodeSet
	byFilter      map[*filter][]subset
	values        map[string][]string
}

func newOptionIndex(options NodeOptions, drivers *csiDrivers) optionIndex {
	x := optionIndex{
		dimensions: make([]Choice, 1), dimensionOf: map[string]int{},
		byRequirement: map[string]nodeSet{}, byFilter: map[*filter][]subset{}, values: map[string][]string{},
	}
	for _, machine := range options.MachineTypes {
		x.dimensions[typeDimension] = append(x.dimensions[typeDimension], machine.Labels)
	}
	for _, choice := range append(slices.Clip(options.Choices), Choice{{corev1.LabelHostname: OwnName}}) {
		choice = slices.Clone(choice)
		for i, labels := range choice {
			choice[i] = maps.Clone(labels)
			drivers.addDriverLabels(choice[i])
			for key := range choice[i] {
				x.dimensionOf[key] = len(x.dimensions)
			}
		}
		x.dimensions = append(x.dimensions, choice)
	}
	x.everything = make(subset, len(x.dimensions))
	for d, all := range x.dimensions {
		for i := range all {
			x.everything[d].put(i, true)
		}
	}
	return x
}

// narrow returns the part of a subset that meets a requirement.
func (x *optionIndex) narrow(s subset, requirement corev1.NodeSelectorRequirement) subset {
	d, key := x.dimensionOf[requirement.Key], fingerprint(&requirement)
	meeting, known := x.byRequirement[key]
	if !known {
		selector, node := nodeaffinity.NewLazyErrorNodeSelector(allOf(requirement)), &corev1.Node{}
		for i, labels := range x.dimensions[d] {
			node.Labels = labels
			matches, _ := selector.Match(node)
			meeting.put(i, matches)
		}
		x.byRequirement[key] = meeting
	}
	s = slices.Clone(s)
	s[d] = slices.Clone(s[d])
	s[d].keep(meeting)
	return s
}

// narrowAll narrows each of some subsets, and drops those of which nothing is left.
func (x *optionIndex) narrowAll(subsets []subset, requirement corev1.NodeSelectorRequirement) []subset {
	var narrowed []subset
	for _, s := range subsets {
		narrowed = append(narrowed, x.narrow(s, requirement))
	}
	return slices.DeleteFunc(narrowed, subset.isEmpty)
}

// selectedBy returns a subset for each term that can be met. The filter is the selector's, and stands for it in the cache.
func (x *optionIndex) selectedBy(f *filter, selector func() *corev1.NodeSelector) []subset {
	subsets, known := x.byFilter[f]
	if known {
		return subsets
	}
	namesNode := func(r corev1.NodeSelectorRequirement) bool { return r.Operator == corev1.NodeSelectorOpIn }
	for _, term := range selector().NodeSelectorTerms {
		if len(term.MatchExpressions)+len(term.MatchFields) == 0 || slices.ContainsFunc(term.MatchFields, namesNode) {
			continue
		}
		left := []subset{x.everything}
		for _, requirement := range term.MatchExpressions {
			left = x.narrowAll(left, requirement)
		}
		subsets = append(subsets, left...)
	}
	x.byFilter[f] = subsets
	return subsets
}

// valuesOf returns those that a label can have, in the order of its dimension.
func (x *optionIndex) valuesOf(key string) []string {
	values, known := x.values[key]
	if !known {
		for _, labels := range x.dimensions[x.dimensionOf[key]] {
			if value, has := labels[key]; has && !slices.Contains(values, value) {
				values = append(values, value)
			}
		}
		x.values[key] = values
	}
	return values
}

// split divides subsets into those in which a label has just one value, or none.
func (x *optionIndex) split(subsets []subset, key string) []subset {
	var parts []subset
	for _, value := range x.valuesOf(key) {
		parts = append(parts, x.narrowAll(subsets, labelIn(key, value))...)
	}
	return append(parts, x.narrowAll(subsets, labelAbsent(key))...)
}

func (x *optionIndex) labelsOf(o option) map[string]string {
	labels := map[string]string{}
	for d, i := range o {
		maps.Copy(labels, x.dimensions[d][i])
	}
	return labels
}

func labelAbsent(key string) corev1.NodeSelectorRequirement {
	return corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpDoesNotExist}
}

// labelAsOn requires a label to be as a node has it.
func labelAsOn(node *corev1.Node, key string) corev1.NodeSelectorRequirement {
	if value, has := node.Labels[key]; has {
		return labelIn(key, value)
	}
	return labelAbsent(key)
}

func (s subset) isEmpty() bool {
	return slices.ContainsFunc(s, func(left nodeSet) bool {
		return !slices.ContainsFunc(left, func(word uint64) bool { return word != 0 })
	})
}

func (s subset) has(o option) bool {
	for d, i := range o {
		if !s[d].has(i) {
			return false
		}
	}
	return true
}

// choose returns one of the options, with its machine type yet to be set. Each turn takes the next of every choice.
func (s subset) choose(turn int) option {
	o := make(option, len(s))
	for d := typeDimension + 1; d < len(s); d++ {
		left := slices.Collect(s[d].all())
		o[d] = left[turn%len(left)]
	}
	return o
}

// intersect returns the options that are in one of each list.
func intersect(as, bs []subset) []subset {
	var both []subset
	for _, a := range as {
		for _, b := range bs {
			s := make(subset, len(a))
			for d := range s {
				s[d] = slices.Clone(a[d])
				s[d].keep(b[d])
			}
			if !s.isEmpty() && len(both) < maxSubsets {
				both = append(both, s)
			}
		}
	}
	return both
}
