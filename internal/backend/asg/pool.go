package asg

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"

	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/backend/launch"
	"github.com/poolwright/poolwright/internal/backend/scaling"
)

// pool is one group, as a rollout sees it. It keeps its note in its own tags.
type pool struct {
	b *Backend
	scaling.Pool
	name string
	// want is nil if no member is to be judged.
	want *wanted
	// last is the group as it was last read.
	last *group
}

// Pool implements backend.Writer.
func (b *Backend) Pool(state backend.State) backend.Pool {
	want, _ := state.Native.(*wanted)
	p := &pool{b: b, name: state.CloudName, want: want}
	p.Clients, p.Keeper = b.Clients, p
	return p
}

func (p *pool) Group(ctx context.Context) (_ *scaling.Group, err error) {
	if p.last, err = p.b.reread(ctx, p.name); err != nil {
		return nil, err
	}
	return p.last.Group, nil
}

func (p *pool) Launching() launch.Words { return p.last.fleet().words() }

func (p *pool) WriteNote(ctx context.Context, n *scaling.Note) error {
	return n.Edit(p.last.TagMap).AtOnce(ctx, p.last.Tag)
}

func (p *pool) Observe(ctx context.Context) (backend.Snapshot, error) {
	g, err := p.b.reread(ctx, p.name)
	if err != nil {
		return backend.Snapshot{}, err
	}
	snapshot := p.Snapshot(g.Group)
	if snapshot.Members = g.members(); p.want != nil {
		snapshot.Members, err = p.b.judge(ctx, g, p.want)
	}
	return snapshot, err
}

func (p *pool) Revert(ctx context.Context, good backend.Member) error {
	g, err := p.Held(ctx)
	if err != nil {
		return err
	}
	back := readFleet(g.Note.Before)
	if ref := launch.ParseRef(good.Revision); ref.Number > 0 && ref != back.template && back.configuration == "" {
		before, err := p.b.Templates.Version(ctx, back.template.TemplateID, "", back.template.Version())
		if err != nil {
			return err
		}
		// After --no-roll, what the group launched before the hold was never tried.
		if before == nil || !p.last.stamped(before).Covers(ref) {
			back.template = ref
			if !slices.Contains(back.overrides, good.MachineType) && (len(back.overrides) > 0 || back.distribution != nil) {
				back.overrides = []string{good.MachineType}
			}
		}
	}
	input := &autoscaling.UpdateAutoScalingGroupInput{AutoScalingGroupName: &p.name}
	back.writeTo(input)
	_, err = p.b.Clients.AutoScaling.UpdateAutoScalingGroup(ctx, input)
	return err
}
