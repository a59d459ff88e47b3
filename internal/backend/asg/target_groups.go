package asg

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"

	"github.com/poolwright/poolwright/internal/backend/awsapi"
	"github.com/poolwright/poolwright/internal/backend/scaling"
	"github.com/poolwright/poolwright/internal/lists"
	"github.com/poolwright/poolwright/internal/poll"
)

const maxTargetGroups = 50

// setTargetGroups attaches before it detaches, as far as the limit allows.
func (b *Backend) setTargetGroups(ctx context.Context, g *group, arns []string) error {
	added, removed := lists.Without(arns, g.TargetGroupARNs), lists.Without(g.TargetGroupARNs, arns)
	early := min(len(added), max(maxTargetGroups-len(g.TargetGroupARNs), 0))
	if err := g.AttachTargetGroups(ctx, added[:early]); err != nil {
		return err
	}
	if len(removed) == 0 {
		return nil
	}
	if err := b.detach(ctx, g, removed); err != nil {
		return err
	}
	return g.AttachTargetGroups(ctx, added[early:])
}

// detach returns once the target groups have drained their connections, and so are no longer listed.
func (b *Backend) detach(ctx context.Context, g *group, arns []string) error {
	look := func(ctx context.Context) (_ *group, err error) {
		g, err = b.reread(ctx, g.Name)
		return g, err
	}
	err := scaling.InBatches(ctx, arns, func(batch []string) error {
		// AWS refuses to detach what is not attached, as after a lost reply.
		return awsapi.RetryWithReread(ctx, g, look, func(g *group) (err error) {
			if attached := lists.Common(batch, g.TargetGroupARNs); len(attached) > 0 {
				input := &autoscaling.DetachLoadBalancerTargetGroupsInput{AutoScalingGroupName: &g.Name, TargetGroupARNs: attached}
				_, err = b.Clients.AutoScaling.DetachLoadBalancerTargetGroups(ctx, input, awsapi.NoRetry)
			}
			return err
		})
	})
	if err != nil {
		return err
	}
	err = poll.Until(ctx, poll.Longest, func() (bool, error) {
		now, err := b.describeGroup(ctx, g.Name)
		return now == nil || len(lists.Common(arns, now.TargetGroupARNs)) == 0, err
	})
	if err != nil {
		return fmt.Errorf("waiting for target groups to detach: %w", err)
	}
	return nil
}
