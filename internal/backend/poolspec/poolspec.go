// Package poolspec holds the rules for labels, taints and tags that all backends share.
package poolspec

import (
	"maps"
	"slices"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/lists"
)

// AddsNoExecute reports whether going from one list of taints to the other would evict running pods.
func AddsNoExecute(from, to []v1.Taint) bool {
	return slices.ContainsFunc(lists.Without(to, from), func(t v1.Taint) bool { return t.Effect == v1.NoExecute })
}

// HasStartupTaint reports whether some of a pool's taints would keep pods off a running node for good,
// since the agent that removes them may do so only as it starts.
func HasStartupTaint(spec *v1.PoolSpec, taints []v1.Taint) bool {
	return slices.ContainsFunc(taints, func(t v1.Taint) bool { return t.Effect != v1.PreferNoSchedule && cluster.SetAtBoot(spec, t.Key) })
}

// HasTaint reports whether the list has a taint with the same key and effect,
// which is what identifies a taint on a node. The value may differ.
func HasTaint(taints []v1.Taint, taint v1.Taint) bool {
	return slices.ContainsFunc(taints, func(t v1.Taint) bool { return t.Key == taint.Key && t.Effect == taint.Effect })
}

// KeepIgnored returns the file's labels or tags, plus the live ones that it ignores. The result is never nil.
func KeepIgnored(wanted, live map[string]string, ignored v1.Patterns) map[string]string {
	all := map[string]string{}
	for key, value := range live {
		if ignored.Match(key) {
			all[key] = value
		}
	}
	maps.Copy(all, wanted)
	return all
}

// Removed returns the labels and taints that a pool's instances may carry, and its spec no longer has.
// Current are the live pool's. Earlier changes removed the others, which only Earlier instances can still have.
func Removed(spec *v1.PoolSpec, instances []backend.Instance, current, removedEarlier backend.LabelsAndTaints) backend.LabelsAndTaints {
	active := backend.Active(instances)
	if len(active) == 0 {
		return backend.LabelsAndTaints{}
	}
	labels, taints := current.Labels, current.Taints
	if slices.ContainsFunc(active, func(i backend.Instance) bool { return i.Earlier }) {
		labels, taints = slices.Concat(labels, removedEarlier.Labels), slices.Concat(taints, removedEarlier.Taints)
	}
	return backend.RemovedFrom(spec, labels, taints)
}
