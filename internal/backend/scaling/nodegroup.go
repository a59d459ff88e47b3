package scaling

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/backend/awsapi"
	"github.com/poolwright/poolwright/internal/backend/tagcodec"
	"github.com/poolwright/poolwright/internal/lists"
	"github.com/poolwright/poolwright/internal/rollout/checkpoint"
)

// GroupStore is the backend's side of a NodeGroup: it finds the group, and has the tags that store its checkpoint.
type GroupStore interface {
	// ReadGroup reads the group again, with its checkpoint. One that is gone is an error.
	ReadGroup(ctx context.Context) (*Group, error)
	// LaunchSettings describes what the group launched when it was last read.
	LaunchSettings() tagcodec.Fields
	// WriteCheckpoint replaces the checkpoint that was last read. Nil deletes it.
	WriteCheckpoint(ctx context.Context, s *StoredCheckpoint) error
	// PendingCarryOver names the group whose attachments this one was still to get when it was last read, or returns "".
	PendingCarryOver() (from string, successor Successor)
	// FinishCarryOver stores that it has them.
	FinishCarryOver(ctx context.Context) error
}

// NodeGroup implements backend.NodeGroup except for Observe, since only the backend knows which instances are outdated.
type NodeGroup struct {
	Clients *awsapi.Clients
	Store   GroupStore

	// inRollout says that the group's checkpoint has been read or written, and not deleted since.
	inRollout bool
	// schedule is nil until ScheduledCount has read it.
	schedule *schedule
}

// Read returns the group afresh. AWS's reads may lag behind its writes, and go back in
// time. So if a checkpoint that was there is missing, it is given a while to show again.
func (n *NodeGroup) Read(ctx context.Context) (g *Group, err error) {
	err = awsapi.RetryUntilVisible(ctx, isStaleRead, func() (err error) {
		g, err = n.Store.ReadGroup(ctx)
		if err == nil && n.inRollout && g.Checkpoint == nil {
			return errStaleRead
		}
		return err
	})
	if errors.Is(err, errStaleRead) {
		return nil, cmp.Or(ctx.Err(), backend.ErrNoCheckpoint)
	} else if err != nil {
		return nil, err
	}
	n.inRollout = g.Checkpoint != nil
	return g, nil
}

// GroupStatus returns the group as Observe does, with no instance outdated.
func (g *Group) GroupStatus() backend.GroupStatus {
	return backend.GroupStatus{
		Instances: g.ObservedInstances(), Desired: g.Desired(), Bounds: g.Bounds(), Checkpoint: g.Checkpoint.ForRollout(),
		Rebalances: g.Checkpoint != nil && !slices.Contains(g.Checkpoint.Suspended, rebalanceProcess),
	}
}

// PauseScaling implements backend.NodeGroup.
func (n *NodeGroup) PauseScaling(ctx context.Context, phase checkpoint.Phase) error {
	g, err := n.Read(ctx)
	if err != nil {
		return err
	}
	if phase == checkpoint.Rolling {
		return cmp.Or(g.Suspend(ctx, terminatingProcesses...), g.AllowLaunches(ctx))
	}
	if err := g.Suspend(ctx, pausedProcesses...); err != nil {
		return err
	}
	// With Launch suspended, only a max that equals the count tells an autoscaler to look elsewhere.
	return n.StopGrowth(ctx)
}

// StopGrowth takes away the lower bound, and brings the upper one down to the count.
func (n *NodeGroup) StopGrowth(ctx context.Context) error {
	g, err := n.Read(ctx)
	if err != nil {
		return err
	}
	return n.setBounds(ctx, g, backend.Bounds{})
}

// resize writes the sizes that choose returns, unless it returns nil. A size chosen
// for an earlier count could make AWS terminate nodes, so each retry chooses again.
func (n *NodeGroup) resize(ctx context.Context, g *Group, choose func(*Group) *autoscaling.UpdateAutoScalingGroupInput) error {
	return awsapi.RetryWithReread(ctx, g, n.Read, func(g *Group) (err error) {
		if input := choose(g); input != nil {
			input.AutoScalingGroupName = &g.Name
			_, err = n.Clients.AutoScaling.UpdateAutoScalingGroup(ctx, input, awsapi.NoRetry)
		}
		return err
	})
}

// setBounds never sets max below the count.
func (n *NodeGroup) setBounds(ctx context.Context, g *Group, bounds backend.Bounds) error {
	return n.resize(ctx, g, func(g *Group) *autoscaling.UpdateAutoScalingGroupInput {
		safe := backend.Bounds{Min: bounds.Min, Max: max(bounds.Max, g.Desired())}
		if safe == g.Bounds() {
			return nil
		}
		return &autoscaling.UpdateAutoScalingGroupInput{MinSize: new(int32(safe.Min)), MaxSize: new(int32(safe.Max))}
	})
}

// ReadInRollout returns the group, which must still have its checkpoint.
func (n *NodeGroup) ReadInRollout(ctx context.Context) (*Group, error) {
	g, err := n.Read(ctx)
	if err == nil && g.Checkpoint == nil {
		err = backend.ErrNoCheckpoint
	}
	return g, err
}

// Scale implements backend.NodeGroup.
func (n *NodeGroup) Scale(ctx context.Context, from, to int) error {
	if to == from {
		return nil
	}
	g, err := n.ReadInRollout(ctx)
	if err != nil || g.Desired() != from {
		return err
	}
	if to < from {
		return n.cancelLaunches(ctx, g, to)
	}
	return n.resize(ctx, g, func(g *Group) *autoscaling.UpdateAutoScalingGroupInput {
		if g.Desired() != from {
			return nil
		}
		return &autoscaling.UpdateAutoScalingGroupInput{DesiredCapacity: new(int32(to)), MaxSize: new(int32(max(to, g.Bounds().Max)))}
	})
}

// cancelLaunches lowers the count as far as it can without terminating an instance. It suspends
// launches meanwhile, since one more instance would make AWS choose one to terminate.
func (n *NodeGroup) cancelLaunches(ctx context.Context, g *Group, desired int) error {
	if err := g.Suspend(ctx, LaunchProcess); err != nil {
		return err
	}
	g, err := n.ReadInRollout(ctx)
	if err != nil {
		return err
	}
	err = n.resize(ctx, g, func(g *Group) *autoscaling.UpdateAutoScalingGroupInput {
		least := max(desired, len(g.ActiveInstances()), g.Bounds().Min)
		if least < g.Desired() {
			return &autoscaling.UpdateAutoScalingGroupInput{DesiredCapacity: new(int32(least))}
		}
		return nil
	})
	if err != nil || g.Checkpoint.Phase == checkpoint.Retiring {
		return err
	}
	return g.resume(ctx, LaunchProcess)
}

// Terminate implements backend.NodeGroup.
func (n *NodeGroup) Terminate(ctx context.Context, instance backend.Instance, replace bool, confirm func(context.Context) error) error {
	if err := confirm(ctx); err != nil {
		return err
	}
	input := &autoscaling.TerminateInstanceInAutoScalingGroupInput{
		InstanceId: &instance.ID, ShouldDecrementDesiredCapacity: aws.Bool(!replace),
	}
	_, err := n.Clients.AutoScaling.TerminateInstanceInAutoScalingGroup(ctx, input, awsapi.NoRetry)
	if err == nil {
		return nil
	}
	// The reply may have been lost, and AWS has several errors for an instance that has gone. So read the group to find out.
	if g, _ := n.Read(ctx); g != nil && !backend.Contains(g.ActiveInstances(), instance.ID) {
		return nil
	}
	return err
}

// LaunchFailure implements backend.NodeGroup.
func (n *NodeGroup) LaunchFailure(ctx context.Context, since time.Time) (string, error) {
	g, err := n.Read(ctx)
	if err != nil {
		return "", err
	}
	if slices.Contains(g.SuspendedByOthers(), LaunchProcess) {
		return "the group's Launch process is suspended", nil
	}
	since = since.Add(-time.Minute) // Allow for skew between AWS's clock and ours.
	recent := astypes.Filter{Name: aws.String("StartTimeLowerBound"), Values: []string{since.UTC().Format(time.RFC3339)}}
	input := &autoscaling.DescribeScalingActivitiesInput{AutoScalingGroupName: &g.Name, Filters: []astypes.Filter{recent}}
	activities, err := awsapi.All(ctx, autoscaling.NewDescribeScalingActivitiesPaginator(n.Clients.AutoScaling, input),
		func(page *autoscaling.DescribeScalingActivitiesOutput) []astypes.Activity { return page.Activities })
	for _, activity := range activities {
		status, reason := activity.StatusCode, aws.ToString(activity.StatusMessage)
		failed := status == astypes.ScalingActivityStatusCodeFailed || status == astypes.ScalingActivityStatusCodeCancelled
		if failed && reason != "" {
			return reason, nil
		}
	}
	return "", err
}

// ResumeScaling implements backend.NodeGroup.
func (n *NodeGroup) ResumeScaling(ctx context.Context, bounds backend.Bounds) error {
	g, err := n.ReadInRollout(ctx)
	if err != nil {
		return err
	}
	if err := n.setBounds(ctx, g, bounds); err != nil {
		return err
	}
	if err := g.resume(ctx, lists.Without(pausedProcesses, []string{rebalanceProcess})...); err != nil {
		return err
	}
	if g, err = n.awaitEvenZones(ctx, g); err != nil {
		return err
	}
	return g.GuardRebalancing(ctx, g.Subnets(), g.AvailabilityZones)
}

// AllowGrowth implements backend.NodeGroup.
func (n *NodeGroup) AllowGrowth(ctx context.Context, upTo int) error {
	g, err := n.ReadInRollout(ctx)
	if err != nil || g.Bounds().Max >= upTo {
		return err
	}
	return n.setBounds(ctx, g, backend.Bounds{Min: g.Bounds().Min, Max: upTo})
}
