package eks

import (
	"context"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/backend/awsapi"
	"github.com/poolwright/poolwright/internal/backend/launch"
	"github.com/poolwright/poolwright/internal/backend/scaling"
	"github.com/poolwright/poolwright/internal/lists"
	"github.com/poolwright/poolwright/internal/progress"
)

// evictionDeadline is about the last phase of EKS's roll. In the others, a budget that allows no eviction fails the update.
const evictionDeadline = "EKS ends its roll by scaling in new nodes, which go after 15 minutes whatever budgets say"

// surges reports whether EKS's roll launches extra nodes, which it must take away again.
func (g *group) surges() bool {
	return g.UpdateConfig == nil || g.UpdateConfig.UpdateStrategy != ekstypes.NodegroupUpdateStrategiesMinimal
}

// Roll implements backend.NativeRoller.
func (b *Backend) Roll(ctx context.Context, want backend.Desired, mayBegin func() error) error {
	w := want.Native.(*wanted)
	due := func(g *group) bool { return w.needsVersionUpdate(g) || g.hasPendingRoll() }
	// Only a roll that the plan showed is started, whatever has changed since.
	if !due(w.live) {
		return nil
	}
	g, err := b.waitIdleAsPlanned(ctx, *want.Live, w.doc)
	if err != nil {
		return err
	}
	if due(g) {
		if w.live.empty() && !g.empty() {
			return backend.ErrNewNode
		}
		if err := mayBegin(); err != nil {
			return err
		}
		if err := b.savePendingRoll(ctx, g, w); err != nil {
			return err
		}
		if err := b.updateVersion(ctx, g.address, w, due); err != nil {
			return err
		}
		if g, err = b.fetch(ctx, g.address, w.doc); err != nil {
			return err
		}
	}
	if kept := lists.Filter(g.instances(), g.awaitsRoll); len(kept) > 0 {
		progress.From(ctx).Send(progress.Event{
			Status: progress.Warning, Stage: "old nodes kept",
			Detail: fmt.Sprintf("EKS finished the update and kept %d of the machines; poolwright roll replaces them", len(kept)),
		})
	}
	m := w.groupMetadata(g)
	m.rollFrom = launch.Ref{}
	return b.writeMetadata(ctx, g, w, m)
}

// savePendingRoll must come before the update, so that a failure cannot hide the old instances.
func (b *Backend) savePendingRoll(ctx context.Context, g *group, w *wanted) error {
	if g.asg == nil {
		return nil
	}
	m := w.groupMetadata(g)
	if w.needsVersionUpdate(g) {
		m.rollFrom = scaling.RefOf(g.asg.TemplateSpec())
	}
	if err := b.writeMetadata(ctx, g, w, m); err != nil {
		return err
	}
	// A group that was retiring, and now stays, still has its launches suspended.
	return g.asg.AllowLaunches(ctx)
}

// updateVersion moves the group to the wanted image and template, if that is still
// due once EKS is idle. It never forces an eviction past a budget.
func (b *Backend) updateVersion(ctx context.Context, at address, w *wanted, due func(*group) bool) error {
	var version *launch.Version
	send := func(g *group) (_ *ekstypes.Update, err error) {
		if !due(g) {
			return nil, nil
		}
		input := &eks.UpdateNodegroupVersionInput{ClusterName: &at.cluster, NodegroupName: &at.name}
		if !w.image.custom() {
			// If they were left out, EKS would use the cluster's version and the newest release.
			input.Version, input.ReleaseVersion = &w.image.version, &w.image.release
		}
		if !g.noTemplate() {
			if version == nil {
				if version, err = b.ensureVersion(ctx, w, g); err != nil {
					return nil, err
				}
			}
			input.LaunchTemplate = templateSpec(version)
		}
		reply, err := b.Clients.EKS.UpdateNodegroupVersion(ctx, input)
		if err != nil {
			return nil, err
		}
		return reply.Update, nil
	}
	return awsapi.RetryUntilVisible(ctx, launch.IsTemplateNotVisible, func() error { return b.update(ctx, at, w.doc, send) })
}

// awaitsRoll reports an instance that a pending roll has yet to replace.
//
// EKS launches from a template of its own, and each update adds a version to it. If the update
// fails, EKS goes back to the old version. Then it is the new instances that differ from the group.
func (g *group) awaitsRoll(instance backend.Instance) bool {
	if !g.metadata.rollPending() || instance.State == backend.Terminating {
		return false
	}
	ref, from := launch.ParseRef(instance.Revision), g.metadata.rollFrom
	old := ref.TemplateID != from.TemplateID || ref.Number <= from.Number
	rolledBack := scaling.RefOf(g.asg.TemplateSpec()) == from
	if rolledBack {
		return !old
	}
	return old
}

// hasPendingRoll reports whether a pending roll has any instance left to replace.
func (g *group) hasPendingRoll() bool { return slices.ContainsFunc(g.instances(), g.awaitsRoll) }
