package ocean

import (
	"maps"
	"slices"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/backend/poolspec"
	"github.com/poolwright/poolwright/internal/hint"
	"github.com/poolwright/poolwright/internal/lists"
)

// This file works out what a group will be after a write. Plan and Apply share it, so they cannot disagree.

// created returns the group that a create makes.
func (w *wanted) created() *group {
	next := &group{}
	if w.live != nil {
		next.spec, next.tags, next.metadata.diskDevice = w.live.spec, w.live.tags, w.live.diskDevice()
	}
	revision := w.write(next)
	next.metadata.history, next.metadata.checked = history{current: revision}, justAfter(nil)
	next.setLimits(w.limits())
	return next
}

// write sets the group's settings, and the part of its metadata that describes them.
func (w *wanted) write(g *group) revision {
	m := &g.metadata
	m.diskDevice = g.diskDevice() // If it has to be guessed, that must be from the old settings.
	w.overlay(g)
	m.bootDigest, m.liveDigest, m.parts = w.Metadata.BootDigest, w.Metadata.LiveDigest, w.Metadata.Parts
	m.userDataChecksum = g.userDataChecksum()
	m.kubernetesVersion, m.diskDevice = w.Metadata.KubernetesVersion, w.Metadata.DiskDevice
	m.taints, m.lineage = w.Pool.Spec.Taints, w.lineage
	return revision{inputs: g.inputs().digest(), imageQuery: w.Metadata.ImageQueryDigest, image: g.spec.ImageID}
}

// updated returns the group as an update would leave it. It does not change the live one.
func (w *wanted) updated(g *group) *group {
	next := new(*g)
	revision := w.write(next)
	// A rollout uses the limits to set the count, and sets the file's when it ends.
	if g.checkpoint == nil {
		next.setLimits(w.limits())
	}
	m := &next.metadata
	m.adoptedTypes, m.removed = adoptedTypes(g, next), w.removed(g)
	if !g.marked() {
		m.history.current = revision // The nodes that run now count as current.
	} else if next.inputs().satisfiedBy(g.withBootDigestOf(next).inputs()) {
		m.history.equate(g.metadata.history.current.inputs, revision.inputs)
	}
	for _, edited := range w.edited {
		m.history.setEdited(edited)
	}
	if m.history.current != revision || !g.sameLabelsAndTaints(next) {
		m.history.advance(revision, g.nodes)
	}
	return next
}

func (g *group) sameLabelsAndTaints(other *group) bool {
	return maps.Equal(g.labels(), other.labels()) && slices.Equal(g.taints(), other.taints())
}

// checkWritten fails unless new nodes would get the wanted settings.
func (w *wanted) checkWritten(g *group) error {
	if w.updated(g).inputs().digest() != g.inputs().digest() {
		return hint.Retry.Errorf("the launch spec %s does not show the settings that were written, "+
			"so new nodes would not get them", g.spec.Name)
	}
	return nil
}

// adoptedTypes returns the machine types of adopted nodes that the file does not list.
// Those nodes count as current until a type is taken off the list.
func adoptedTypes(g, next *group) []string {
	var types []string
	for _, node := range g.nodes {
		stays := slices.Contains(g.metadata.adoptedTypes, node.InstanceType) && lists.Subset(g.spec.InstanceTypes, next.spec.InstanceTypes)
		if (stays || !g.marked()) && len(next.spec.InstanceTypes) > 0 && !slices.Contains(next.spec.InstanceTypes, node.InstanceType) {
			types = append(types, node.InstanceType)
		}
	}
	return lists.SortedSet(types)
}

// removed lists the labels and taints that instances may have from earlier versions of the pool.
func (w *wanted) removed(g *group) backend.LabelsAndTaints {
	spec := &w.Pool.Spec
	withoutIgnored := func(labels []string, taints []v1.Taint) backend.LabelsAndTaints {
		return backend.LabelsAndTaints{
			Labels: slices.DeleteFunc(slices.Clone(labels), spec.Ignore.Labels.Match),
			Taints: slices.DeleteFunc(slices.Clone(taints), func(t v1.Taint) bool { return spec.Ignore.Taints.Match(t.Key) }),
		}
	}
	current := withoutIgnored(slices.Collect(maps.Keys(g.labels())), g.taints())
	return poolspec.Removed(spec, g.instances(), current, withoutIgnored(g.metadata.removed.Labels, g.metadata.removed.Taints))
}
