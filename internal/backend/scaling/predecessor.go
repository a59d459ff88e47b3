package scaling

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/backend/awsapi"
	"github.com/poolwright/poolwright/internal/backend/launch"
	"github.com/poolwright/poolwright/internal/lists"
)

// This file reads what others have attached to the group of a pool that is being replaced.

// The tags by which EKS ties an Auto Scaling group to its node group.
const (
	eksClusterTag   = "eks:cluster-name"
	eksNodegroupTag = "eks:nodegroup-name"
)

// eksHooks are the lifecycle hooks that EKS gives each of its groups.
var eksHooks = []string{"Launch-LC-Hook", "Terminate-LC-Hook"}

// SetByEKS reports a tag that EKS gives the Auto Scaling groups of a cluster.
func SetByEKS(key, cluster string) bool {
	discovery := []string{AutoscalerPrefix + "enabled", AutoscalerPrefix + cluster, launch.ClusterOwnershipTag(cluster)}
	return strings.HasPrefix(key, "eks:") || slices.Contains(discovery, key)
}

// Pool is the Native of a pool whose instances are in an Auto Scaling group.
type Pool interface {
	// ScalingGroupName is empty if the group does not exist.
	ScalingGroupName() string
}

// PredecessorName names the group that a successor of these pools takes over from, or returns "".
// If one of them is an unfinished successor itself, it may not have been given the attachments yet.
func PredecessorName(old []backend.Observed) string {
	for _, live := range old {
		pool, inGroup := live.Native.(Pool)
		isSuccessor := slices.ContainsFunc(old, func(other backend.Observed) bool { return slices.Contains(live.Replaces, other.UID) })
		if inGroup && !isSuccessor {
			return pool.ScalingGroupName()
		}
	}
	return ""
}

// Successor is what a successor's file says of the things that it could take over.
type Successor struct {
	Tags    map[string]string
	Ignored v1.Patterns
	// Complete says that its group may have only the file's TargetGroups, and only the tags that the file sets or ignores.
	Complete     bool
	TargetGroups []string
}

// predecessor is the Auto Scaling group of a pool that is being replaced.
type predecessor struct {
	*Group
	// poolTags are those of the pool: EKS's node group, or else the group itself.
	poolTags map[string]string
}

// readPredecessor returns nil if the group is gone.
func readPredecessor(ctx context.Context, clients *awsapi.Clients, name string) (*predecessor, error) {
	groups, err := Named(ctx, clients, name)
	if len(groups) == 0 || groups[0].Deleting() {
		return nil, err
	}
	p := &predecessor{Group: groups[0], poolTags: groups[0].TagMap}
	if p.ofEKS() {
		nodegroup, err := p.nodegroup(ctx)
		if err != nil {
			return nil, err
		}
		p.poolTags = nodegroup.Tags
	}
	p.Checkpoint, err = ReadCheckpoint(p.poolTags)
	return p, err
}

// ofEKS reports the group behind a node group. One of ours has the mark, whatever other tags it was given.
func (g *Group) ofEKS() bool {
	return g.TagMap[eksNodegroupTag] != "" && launch.ReadMark(g.TagMap) == launch.Mark{}
}

// nodegroup describes the node group that a group of EKS's belongs to.
func (g *Group) nodegroup(ctx context.Context) (*ekstypes.Nodegroup, error) {
	input := &eks.DescribeNodegroupInput{ClusterName: new(g.TagMap[eksClusterTag]), NodegroupName: new(g.TagMap[eksNodegroupTag])}
	reply, err := g.clients.EKS.DescribeNodegroup(ctx, input)
	if err != nil {
		return nil, err
	}
	return reply.Nodegroup, nil
}

// othersTags returns the tags that are not EKS's, Poolwright's or a file's: those that a successor can keep, and the others' keys.
func (p *predecessor) othersTags(successor Successor) (kept []astypes.TagDescription, lost []string) {
	for _, tag := range p.Tags {
		key := aws.ToString(tag.Key)
		_, inFile := successor.Tags[key]
		_, wasInFile := p.poolTags[key]
		switch {
		case launch.ReservedTag(key), inFile, p.ofEKS() && SetByEKS(key, p.TagMap[eksClusterTag]):
		case successor.Ignored.Match(key), !wasInFile && !successor.Complete:
			kept = append(kept, tag)
		case !wasInFile:
			lost = append(lost, key)
		}
	}
	return kept, lost
}

// hooks returns the group's lifecycle hooks, but for EKS's own.
func (p *predecessor) hooks(ctx context.Context) ([]astypes.LifecycleHook, error) {
	reply, err := p.clients.AutoScaling.DescribeLifecycleHooks(ctx, &autoscaling.DescribeLifecycleHooksInput{AutoScalingGroupName: &p.Name})
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(reply.LifecycleHooks, func(hook astypes.LifecycleHook) bool {
		return p.ofEKS() && slices.Contains(eksHooks, aws.ToString(hook.LifecycleHookName))
	}), nil
}

func (p *predecessor) policies(ctx context.Context) ([]astypes.ScalingPolicy, error) {
	input := &autoscaling.DescribePoliciesInput{AutoScalingGroupName: &p.Name}
	pager := autoscaling.NewDescribePoliciesPaginator(p.clients.AutoScaling, input)
	return awsapi.All(ctx, pager, func(page *autoscaling.DescribePoliciesOutput) []astypes.ScalingPolicy { return page.ScalingPolicies })
}

// NotCarriedOver names what is attached to the group with this name, and what its successor will lack.
func NotCarriedOver(ctx context.Context, clients *awsapi.Clients, name string, successor Successor) ([]string, error) {
	p, err := readPredecessor(ctx, clients, name)
	if p == nil {
		return nil, err
	}
	var lacks []string
	_, lostTags := p.othersTags(successor)
	for _, key := range lostTags {
		lacks = append(lacks, "the tag "+key+", which is in neither tags nor ignore.tags")
	}
	// Between two files that both list them, a target group that goes is a change in the plan.
	if successor.Complete && p.ofEKS() {
		for _, arn := range lists.Without(p.TargetGroupARNs, successor.TargetGroups) {
			lacks = append(lacks, "the target group "+arn+", which is not in targetGroups")
		}
	}
	for _, source := range p.TrafficSources {
		id := aws.ToString(source.Identifier)
		if !slices.Contains(p.TargetGroupARNs, id) && !slices.Contains(p.LoadBalancerNames, id) {
			lacks = append(lacks, "the traffic source "+id)
		}
	}
	policies, err := p.policies(ctx)
	for _, policy := range policies {
		lacks = append(lacks, p.inputsOf(policy)...)
	}
	return lacks, err
}

// inputsOf names what drives a scaling policy, and is tied to this very group.
func (p *predecessor) inputsOf(policy astypes.ScalingPolicy) (inputs []string) {
	name := aws.ToString(policy.PolicyName)
	if policy.TargetTrackingConfiguration == nil && policy.PredictiveScalingConfiguration == nil {
		for _, alarm := range policy.Alarms {
			inputs = append(inputs, fmt.Sprintf("the alarm %s, which drives the scaling policy %s", aws.ToString(alarm.AlarmName), name))
		}
		return inputs
	}
	// AWS makes these policies' alarms itself. A custom metric can name the group at many depths.
	metrics, _ := json.Marshal(policy.TargetTrackingConfiguration)
	forecasts, _ := json.Marshal(policy.PredictiveScalingConfiguration)
	if strings.Contains(string(metrics)+string(forecasts), `"`+p.Name+`"`) {
		return []string{fmt.Sprintf("a metric of its own for the scaling policy %s, which measures the group %s", name, p.Name)}
	}
	return nil
}
