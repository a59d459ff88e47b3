package eks

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/eks"

	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/backend/launch"
	"github.com/poolwright/poolwright/internal/backend/scaling"
)

// pool is one node group, as a rollout sees it. It works the backing group as
// an autoscaler does, and keeps its note in the node group's tags. A change of
// settings is EKS's to roll, so only condemned members are outdated here.
type pool struct {
	b *Backend
	scaling.Pool
	at     address
	judged bool
	// last is the group as it was last read.
	last *group
	// vacant is the hold of a group that has no backing, and so nothing to empty.
	vacant *backend.Hold
	// earlier are the members that Observe first returned.
	earlier []backend.Member
}

// Pool implements backend.Writer.
func (b *Backend) Pool(state backend.State) backend.Pool {
	_, judged := state.Native.(*wanted)
	p := &pool{b: b, at: addressOf(state), judged: judged}
	p.Clients, p.Keeper = b.Clients, p
	return p
}

func (p *pool) Group(ctx context.Context) (_ *scaling.Group, err error) {
	if p.last, err = p.b.fetch(ctx, p.at, nil); err != nil {
		return nil, err
	}
	if p.last.backing == nil {
		return nil, p.last.explain(fmt.Errorf("the Auto Scaling group of the node group %s cannot be found", p.at.name))
	}
	return p.last.backing, nil
}

// Launching has nothing to tell: a hold never changes what the group launches.
func (p *pool) Launching() launch.Words { return nil }

// Revert has nothing to undo, for the same reason.
func (p *pool) Revert(context.Context, backend.Member) error { return nil }

func (p *pool) WriteNote(ctx context.Context, n *scaling.Note) error {
	return n.Edit(p.last.Tags).AtOnce(ctx, p.b.tagger(p.last))
}

func (p *pool) Observe(ctx context.Context) (backend.Snapshot, error) {
	if p.vacant != nil {
		return backend.Snapshot{Hold: p.vacant}, nil
	}
	g, err := p.Group(ctx)
	if err != nil {
		return backend.Snapshot{}, err
	}
	snapshot := p.Snapshot(g)
	if p.earlier == nil {
		p.earlier = append([]backend.Member{}, snapshot.Members...)
	}
	var condemned []string
	if p.judged {
		condemned, err = g.Condemned(ctx)
	}
	for i := range snapshot.Members {
		m := &snapshot.Members[i]
		m.Outdated = slices.Contains(condemned, m.ID)
		// In a roll on request, only the condemned are from before it.
		found := slices.ContainsFunc(p.earlier, func(first backend.Member) bool { return first.ID == m.ID })
		m.Earlier = found && (m.Outdated || g.Note == nil || !g.Note.Condemned)
	}
	return snapshot, err
}

// Hold waits out an update first, in which EKS moves nodes and bounds by itself.
func (p *pool) Hold(ctx context.Context, purpose backend.Purpose, cluster string) error {
	g, err := p.b.idle(ctx, p.at)
	if err != nil {
		return err
	}
	if err := p.b.loadParts(ctx, g); err != nil {
		return err
	}
	if g.backing == nil && purpose == backend.Retiring {
		p.vacant = &backend.Hold{Purpose: purpose}
		return nil
	}
	return p.Pool.Hold(ctx, purpose, cluster)
}

func (p *pool) LaunchFailure(ctx context.Context, since time.Time) (string, error) {
	reason, err := p.Pool.LaunchFailure(ctx, since)
	if reason == "" && err == nil {
		reason = strings.Join(p.last.issues(), "; ")
	}
	return reason, err
}

// Release tells EKS the bounds, since those of the hold were set behind its back.
func (p *pool) Release(ctx context.Context, bounds backend.Bounds) error {
	err := p.b.configure(ctx, p.at, nil, func(g *group) *eks.UpdateNodegroupConfigInput {
		if config := g.scalingConfig(bounds, 0); config != nil && g.note != nil && !g.broken() {
			return &eks.UpdateNodegroupConfigInput{ScalingConfig: config}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return p.Pool.Release(ctx, bounds)
}
