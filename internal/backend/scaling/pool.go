package scaling

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/backend/awsapi"
	"github.com/poolwright/poolwright/internal/backend/launch"
)

// Keeper is the backend's side of a Pool: it finds the group, and stores its note.
type Keeper interface {
	// Group reads the group afresh, with its note. One that is gone is an error.
	Group(ctx context.Context) (*Group, error)
	// Launching describes, for a new note, what the group last read launches.
	Launching() launch.Words
	// WriteNote replaces the note of the group last read. Nil deletes it.
	WriteNote(ctx context.Context, n *Note) error
}

// Pool is a backend.Pool but for Observe and Revert, which need the backend's judgement.
type Pool struct {
	Clients *awsapi.Clients
	Keeper  Keeper
	// observed is the desired count that Snapshot last returned.
	observed int
}

// Snapshot is what Observe returns for a group, with no member judged.
func (p *Pool) Snapshot(g *Group) backend.Snapshot {
	p.observed = g.Desired()
	return backend.Snapshot{Members: g.Members(), Desired: g.Desired(), Hold: g.Note.Held()}
}

// Hold implements backend.Pool.
func (p *Pool) Hold(ctx context.Context, purpose backend.Purpose, cluster string) error {
	g, err := p.Keeper.Group(ctx)
	if err != nil {
		return err
	}
	n := Note{Hold: backend.Hold{Since: time.Now(), Bounds: g.Bounds(), Count: g.Desired()}, Before: p.Keeper.Launching()}
	if g.Note != nil {
		n = *g.Note
	} else {
		n.Suspended = Common(heldProcesses, g.SuspendedByOthers())
	}
	if n.Purpose != purpose {
		n.Purpose, n.Count, n.Surge = purpose, g.Note.Held().OwnCount(g.Desired()), 0
	}
	n.Cluster = cmp.Or(cluster, n.Cluster)
	if err := p.Keeper.WriteNote(ctx, &n); err != nil {
		return err
	}
	g.Note = &n
	if purpose == backend.Rolling {
		return cmp.Or(g.Suspend(ctx, movingProcesses...), g.AllowLaunches(ctx))
	}
	if err := g.Suspend(ctx, heldProcesses...); err != nil {
		return err
	}
	// With Launch suspended, only a max that equals the count tells an autoscaler to look elsewhere.
	if g, err = p.Keeper.Group(ctx); err != nil {
		return err
	}
	return p.setBounds(ctx, g, backend.Bounds{})
}

// resize writes the sizes that choose gives for the group, unless it gives nil.
// A size chosen for an earlier count would let AWS pick nodes to end, so a
// retry chooses again.
func (p *Pool) resize(ctx context.Context, g *Group, choose func(*Group) *autoscaling.UpdateAutoScalingGroupInput) error {
	return awsapi.Afresh(ctx, g, p.Keeper.Group, func(g *Group) (err error) {
		if input := choose(g); input != nil {
			input.AutoScalingGroupName = &g.Name
			_, err = p.Clients.AutoScaling.UpdateAutoScalingGroup(ctx, input, awsapi.Once)
		}
		return err
	})
}

// setBounds never sets max below the count.
func (p *Pool) setBounds(ctx context.Context, g *Group, bounds backend.Bounds) error {
	return p.resize(ctx, g, func(g *Group) *autoscaling.UpdateAutoScalingGroupInput {
		safe := backend.Bounds{Min: bounds.Min, Max: max(bounds.Max, g.Desired())}
		if safe == g.Bounds() {
			return nil
		}
		return &autoscaling.UpdateAutoScalingGroupInput{MinSize: new(int32(safe.Min)), MaxSize: new(int32(safe.Max))}
	})
}

// Held returns the group, which must still have its note.
func (p *Pool) Held(ctx context.Context) (*Group, error) {
	g, err := p.Keeper.Group(ctx)
	if err == nil && g.Note == nil {
		err = backend.ErrNotHeld
	}
	return g, err
}

// Resize implements backend.Pool.
func (p *Pool) Resize(ctx context.Context, count, surge int) error {
	g, err := p.Held(ctx)
	if err != nil || g.Desired() != p.observed {
		return err
	}
	desired, n := count+surge, *g.Note
	if desired < g.Desired() {
		if err := p.giveUpLaunches(ctx, g, desired); err != nil {
			return err
		}
	}
	// The note always allows for at least the surge that is out, so it is
	// written before the count rises and after it falls.
	if n.Purpose == backend.Rolling {
		n.Count, n.Surge = count, surge
		if err := p.Keeper.WriteNote(ctx, &n); err != nil {
			return err
		}
	}
	if desired <= g.Desired() {
		return nil
	}
	// Writing the note may have taken a while.
	if g, err = p.Held(ctx); err != nil {
		return err
	}
	return p.resize(ctx, g, func(g *Group) *autoscaling.UpdateAutoScalingGroupInput {
		if g.Desired() != p.observed {
			return nil
		}
		return &autoscaling.UpdateAutoScalingGroupInput{DesiredCapacity: new(int32(desired)), MaxSize: new(int32(max(desired, g.Bounds().Max)))}
	})
}

// giveUpLaunches lowers the count as far as it can without ending a member.
// Launches are stopped meanwhile, or one more would let AWS choose whom to end.
func (p *Pool) giveUpLaunches(ctx context.Context, g *Group, desired int) error {
	if err := g.Suspend(ctx, LaunchProcess); err != nil {
		return err
	}
	g, err := p.Held(ctx)
	if err != nil {
		return err
	}
	err = p.resize(ctx, g, func(g *Group) *autoscaling.UpdateAutoScalingGroupInput {
		if least := max(desired, len(backend.Staying(g.Members())), g.Bounds().Min); least < g.Desired() {
			return &autoscaling.UpdateAutoScalingGroupInput{DesiredCapacity: new(int32(least))}
		}
		return nil
	})
	if err != nil || g.Note.Purpose == backend.Retiring {
		return err
	}
	return g.resume(ctx, LaunchProcess)
}

// Remove implements backend.Pool.
func (p *Pool) Remove(ctx context.Context, member backend.Member, replace bool) error {
	stays := func(ctx context.Context) (bool, error) {
		g, err := p.Keeper.Group(ctx)
		return err != nil || slices.Contains(idsOf(backend.Staying(g.Members())), member.ID), err
	}
	// The call takes no token, and AWS does not promise that a repeat leaves the count alone.
	err := awsapi.Afresh(ctx, true, stays, func(stays bool) (err error) {
		if stays {
			input := &autoscaling.TerminateInstanceInAutoScalingGroupInput{InstanceId: &member.ID, ShouldDecrementDesiredCapacity: aws.Bool(!replace)}
			_, err = p.Clients.AutoScaling.TerminateInstanceInAutoScalingGroup(ctx, input, awsapi.Once)
		}
		return err
	})
	if err == nil {
		return nil
	}
	// AWS has several ways to say that an instance has gone, so look.
	if there, _ := stays(ctx); !there {
		return nil
	}
	return err
}

// LaunchFailure implements backend.Pool.
func (p *Pool) LaunchFailure(ctx context.Context, since time.Time) (string, error) {
	g, err := p.Keeper.Group(ctx)
	if err != nil {
		return "", err
	}
	if slices.Contains(g.SuspendedByOthers(), LaunchProcess) {
		return "the group's Launch process is suspended", nil
	}
	since = since.Add(-time.Minute) // That is AWS's clock, and this is ours.
	pager := autoscaling.NewDescribeScalingActivitiesPaginator(p.Clients.AutoScaling, &autoscaling.DescribeScalingActivitiesInput{
		AutoScalingGroupName: &g.Name,
		Filters:              []astypes.Filter{{Name: aws.String("StartTimeLowerBound"), Values: []string{since.UTC().Format(time.RFC3339)}}},
	})
	activities, err := awsapi.All(ctx, pager, func(page *autoscaling.DescribeScalingActivitiesOutput) []astypes.Activity { return page.Activities })
	for _, activity := range activities {
		failed := activity.StatusCode == astypes.ScalingActivityStatusCodeFailed || activity.StatusCode == astypes.ScalingActivityStatusCodeCancelled
		if reason := aws.ToString(activity.StatusMessage); failed && reason != "" {
			return reason, nil
		}
	}
	return "", err
}

// Release implements backend.Pool.
func (p *Pool) Release(ctx context.Context, bounds backend.Bounds) error {
	g, err := p.Keeper.Group(ctx)
	if err != nil || g.Note == nil {
		return err
	}
	if err := p.setBounds(ctx, g, bounds); err != nil {
		return err
	}
	spared, err := g.Condemned(ctx)
	if err != nil {
		return err
	}
	if err := launch.Retag(ctx, p.Clients.EC2, spared, nil, []string{condemnedTag}); err != nil {
		return err
	}
	if err := g.resume(ctx, Without(heldProcesses, []string{rebalanceProcess})...); err != nil {
		return err
	}
	if err := g.GuardRebalancing(ctx, g.Subnets(), g.AvailabilityZones); err != nil {
		return err
	}
	return p.Keeper.WriteNote(ctx, nil)
}
