package ocean

import (
	"maps"
	"slices"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/backend/launch"
	"github.com/poolwright/poolwright/internal/lists"
)

func (w *wanted) initialBootstrapChange() []backend.Change {
	if w.doc.Spec.Ocean.Bootstrap == nil {
		return nil
	}
	return []backend.Change{w.NewBootstrapChange()}
}

// hiddenChanges returns the differences that no field of the file shows.
func hiddenChanges(g, next *group) (changes []backend.Change) {
	if g.cluster.ID != next.cluster.ID {
		changes = append(changes, backend.Change{Path: "oceanID", From: g.cluster.ID, To: next.cluster.ID})
	}
	was, now := &g.metadata, &next.metadata
	sameLabels, sameTaints := maps.Equal(g.labels(), next.labels()), slices.Equal(g.taints(), next.taints())
	switch {
	case !g.marked() && g.spec.UserData == next.spec.UserData:
	case g.bootDigest() != next.bootDigest():
		changes = append(changes, bootstrapChange(g, next))
	case next.bootDigest() != "" && was.liveDigest != now.liveDigest && sameLabels && sameTaints:
		changes = append(changes, launch.LiveBootstrapChange(now.liveDigest))
	}
	if !g.marked() {
		return changes
	}

	sameImage := g.spec.ImageID == next.spec.ImageID && was.kubernetesVersion == now.kubernetesVersion
	if sameImage && was.history.current.imageQuery != now.history.current.imageQuery {
		changes = append(changes, launch.ImageQueryChange(now.history.current.imageQuery))
	}
	addLive := func(path, note string) {
		changes = append(changes, backend.Change{Path: path, Note: note, Disruption: backend.Disruption{Effect: backend.Live}})
	}
	oldStartup, newStartup := g.spec.StartupTaints, next.spec.StartupTaints
	if sameTaints && (!lists.Subset(oldStartup, newStartup) || !lists.Subset(newStartup, oldStartup)) {
		addLive("taints", "which of them are start-up taints changed")
	}
	if sameLabels && !lists.Subset(next.spec.Labels, g.spec.Labels) {
		addLive("labels."+v1.PoolLabel, "is put back on the launch spec")
	}
	return changes
}

// bootstrapChange describes user data whose digest changes.
func bootstrapChange(g, next *group) backend.Change {
	live := launch.VersionMetadata{Parts: g.metadata.parts}
	if g.bootDigest() == g.metadata.bootDigest {
		live.BootDigest = g.bootDigest() // Otherwise someone else wrote the user data.
	}
	change := launch.BootstrapChange(live, launch.VersionMetadata{BootDigest: next.bootDigest(), Parts: next.metadata.parts})
	switch {
	case g.sameBootstrap(next):
		return launch.EquivalentBootstrapChange(next.bootDigest())
	case next.bootDigest() == "":
		change.Note = "the Ocean cluster's user data takes its place"
	case g.bootDigest() == "":
		change.Note = "takes the place of the Ocean cluster's user data"
	}
	return change
}
