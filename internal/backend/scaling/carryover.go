package scaling

import (
	"context"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/poolwright/poolwright/internal/backend/awsapi"
	"github.com/poolwright/poolwright/internal/lists"
)

// nodegroupLabelTag tells the autoscaler which node group the nodes of an empty group would belong to.
const nodegroupLabelTag = AutoscalerPrefix + "node-template/label/eks.amazonaws.com/nodegroup"

// CarryOver gives a successor's group what others have attached to its predecessor's, unless that has been done.
// It can be cut off and repeated.
func (n *NodeGroup) CarryOver(ctx context.Context) error {
	if _, err := n.Read(ctx); err != nil {
		return err
	}
	from, successor := n.Store.PendingCarryOver()
	if from == "" {
		return nil
	}
	if err := n.copyAttachments(ctx, from, successor); err != nil {
		return err
	}
	return n.Store.FinishCarryOver(ctx)
}

func (n *NodeGroup) copyAttachments(ctx context.Context, from string, successor Successor) error {
	p, err := readPredecessor(ctx, n.Clients, from)
	if p == nil {
		return err
	}
	to, err := n.Read(ctx)
	if err != nil {
		return err
	}
	// Suspensions come first, since they may be what keeps a policy or a schedule from acting.
	if err := n.copySuspensions(ctx, p, to); err != nil {
		return err
	}
	if err := p.copyTags(ctx, to, successor); err != nil {
		return err
	}
	for _, copyTo := range []func(context.Context, *Group) error{
		p.copySettings, p.copyLoadBalancers, p.copyHooks, p.copyNotifications, p.copyMetrics, p.copyPolicies, p.copySchedules,
	} {
		if err := copyTo(ctx, to); err != nil {
			return err
		}
	}
	return nil
}

func (n *NodeGroup) copySuspensions(ctx context.Context, p *predecessor, to *Group) error {
	processes := lists.Without(p.SuspendedByOthers(), []string{LaunchProcess})
	if to.Checkpoint != nil {
		// Otherwise the end of the rollout would take them for its own, and lift them.
		stored := *to.Checkpoint
		stored.Suspended = lists.Common(pausedProcesses, slices.Concat(stored.Suspended, processes))
		if err := n.Store.WriteCheckpoint(ctx, &stored); err != nil {
			return err
		}
	}
	return to.Suspend(ctx, processes...)
}

func (p *predecessor) copyTags(ctx context.Context, to *Group, successor Successor) error {
	var tags []astypes.Tag
	kept, _ := p.othersTags(successor)
	for _, tag := range kept {
		key, value := aws.ToString(tag.Key), aws.ToString(tag.Value)
		if key == nodegroupLabelTag && to.ofEKS() {
			value = to.TagMap[eksNodegroupTag]
		}
		if _, has := to.TagMap[key]; !has {
			tags = append(tags, groupTag(to.Name, key, value, aws.ToBool(tag.PropagateAtLaunch)))
		}
	}
	return to.putTags(ctx, tags)
}

// copySettings is for the groups of EKS, which has no field for any of these.
func (p *predecessor) copySettings(ctx context.Context, to *Group) error {
	if !p.ofEKS() || !to.ofEKS() {
		return nil
	}
	_, err := p.clients.AutoScaling.UpdateAutoScalingGroup(ctx, &autoscaling.UpdateAutoScalingGroupInput{
		AutoScalingGroupName: &to.Name, DefaultCooldown: p.DefaultCooldown, DefaultInstanceWarmup: p.DefaultInstanceWarmup,
		HealthCheckType: p.HealthCheckType, HealthCheckGracePeriod: p.HealthCheckGracePeriod,
		InstanceMaintenancePolicy: p.InstanceMaintenancePolicy, MaxInstanceLifetime: p.MaxInstanceLifetime,
		NewInstancesProtectedFromScaleIn: p.NewInstancesProtectedFromScaleIn, TerminationPolicies: p.TerminationPolicies,
	})
	return err
}

func (p *predecessor) copyLoadBalancers(ctx context.Context, to *Group) error {
	// An asg pool's target groups are those in its file.
	if to.ofEKS() {
		if err := to.AttachTargetGroups(ctx, lists.Without(p.TargetGroupARNs, to.TargetGroupARNs)); err != nil {
			return err
		}
	}
	return InBatches(ctx, lists.Without(p.LoadBalancerNames, to.LoadBalancerNames), func(batch []string) error {
		input := &autoscaling.AttachLoadBalancersInput{AutoScalingGroupName: &to.Name, LoadBalancerNames: batch}
		_, err := p.clients.AutoScaling.AttachLoadBalancers(ctx, input)
		return err
	})
}

func (p *predecessor) copyHooks(ctx context.Context, to *Group) error {
	hooks, err := p.hooks(ctx)
	if err != nil {
		return err
	}
	for _, hook := range hooks {
		_, err := p.clients.AutoScaling.PutLifecycleHook(ctx, &autoscaling.PutLifecycleHookInput{
			AutoScalingGroupName: &to.Name, LifecycleHookName: hook.LifecycleHookName, LifecycleTransition: hook.LifecycleTransition,
			DefaultResult: hook.DefaultResult, HeartbeatTimeout: hook.HeartbeatTimeout,
			NotificationMetadata: hook.NotificationMetadata, NotificationTargetARN: hook.NotificationTargetARN, RoleARN: hook.RoleARN,
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *predecessor) copyNotifications(ctx context.Context, to *Group) error {
	client := p.clients.AutoScaling
	input := &autoscaling.DescribeNotificationConfigurationsInput{AutoScalingGroupNames: []string{p.Name}}
	notifications, err := awsapi.All(ctx, autoscaling.NewDescribeNotificationConfigurationsPaginator(client, input),
		func(page *autoscaling.DescribeNotificationConfigurationsOutput) []astypes.NotificationConfiguration {
			return page.NotificationConfigurations
		})
	if err != nil {
		return err
	}
	typesByTopic := map[string][]string{}
	for _, notification := range notifications {
		topic := aws.ToString(notification.TopicARN)
		typesByTopic[topic] = append(typesByTopic[topic], aws.ToString(notification.NotificationType))
	}
	for topic, types := range typesByTopic {
		input := &autoscaling.PutNotificationConfigurationInput{AutoScalingGroupName: &to.Name, TopicARN: &topic, NotificationTypes: types}
		if _, err := client.PutNotificationConfiguration(ctx, input); err != nil {
			return err
		}
	}
	return nil
}

func (p *predecessor) copyMetrics(ctx context.Context, to *Group) error {
	if len(p.EnabledMetrics) == 0 {
		return nil
	}
	input := &autoscaling.EnableMetricsCollectionInput{AutoScalingGroupName: &to.Name, Granularity: p.EnabledMetrics[0].Granularity}
	for _, metric := range p.EnabledMetrics {
		input.Metrics = append(input.Metrics, aws.ToString(metric.Metric))
	}
	_, err := p.clients.AutoScaling.EnableMetricsCollection(ctx, input)
	return err
}

func (p *predecessor) copyPolicies(ctx context.Context, to *Group) error {
	policies, err := p.policies(ctx)
	if err != nil {
		return err
	}
	for _, s := range policies {
		_, err := p.clients.AutoScaling.PutScalingPolicy(ctx, &autoscaling.PutScalingPolicyInput{
			AutoScalingGroupName: &to.Name, PolicyName: s.PolicyName, PolicyType: s.PolicyType, Enabled: s.Enabled,
			AdjustmentType: s.AdjustmentType, ScalingAdjustment: s.ScalingAdjustment, MinAdjustmentMagnitude: s.MinAdjustmentMagnitude,
			Cooldown: s.Cooldown, EstimatedInstanceWarmup: s.EstimatedInstanceWarmup, MetricAggregationType: s.MetricAggregationType,
			StepAdjustments: s.StepAdjustments, TargetTrackingConfiguration: s.TargetTrackingConfiguration,
			PredictiveScalingConfiguration: s.PredictiveScalingConfiguration,
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *predecessor) copySchedules(ctx context.Context, to *Group) error {
	client := p.clients.AutoScaling
	actions, err := scheduledActions(ctx, p.clients, p.Name)
	if err != nil {
		return err
	}
	for _, a := range actions {
		if a.StartTime != nil && a.StartTime.Before(time.Now()) {
			a.StartTime = nil // AWS refuses a start in the past.
		}
		if a.StartTime == nil && a.Recurrence == nil {
			continue
		}
		_, err := client.PutScheduledUpdateGroupAction(ctx, &autoscaling.PutScheduledUpdateGroupActionInput{
			AutoScalingGroupName: &to.Name, ScheduledActionName: a.ScheduledActionName,
			MinSize: a.MinSize, MaxSize: a.MaxSize, DesiredCapacity: a.DesiredCapacity,
			Recurrence: a.Recurrence, StartTime: a.StartTime, EndTime: a.EndTime, TimeZone: a.TimeZone,
		})
		if err != nil {
			return err
		}
	}
	return nil
}
