package terraform

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolwright/poolwright/internal/impact"
	"github.com/poolwright/poolwright/internal/lists"
	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/source"
)

// The types of resource that this and the other aws files read.
const (
	awsNodeGroup           = "aws_eks_node_group"
	awsCluster             = "aws_eks_cluster"
	awsScalingGroup        = "aws_autoscaling_group"
	awsLifecycleHook       = "aws_autoscaling_lifecycle_hook"
	awsLaunchTemplate      = "aws_launch_template"
	awsLaunchConfiguration = "aws_launch_configuration"
	awsSubnet              = "aws_subnet"
	oceanLaunchSpec        = "spotinst_ocean_aws_launch_spec"
)

// AWS answers what a plan does not say. Each call should give up soon, since most only sharpen the check.
type AWS interface {
	// Instances returns the IDs of those in an Auto Scaling group.
	Instances(ctx context.Context, region, group string) ([]string, error)
	// TerminationHooks returns, by name, how long each of a group's lifecycle hooks holds an instance that is to end.
	TerminationHooks(ctx context.Context, region, group string) (map[string]time.Duration, error)
	// Zones returns those of some subnets.
	Zones(ctx context.Context, region string, subnets []string) ([]string, error)
	// Image returns an AMI's name, and its architecture as Kubernetes spells it.
	Image(ctx context.Context, region, id string) (name, architecture string, err error)
	// LaunchTemplate returns a version of the template with this ID, or else with this name.
	LaunchTemplate(ctx context.Context, region, id, name, version string) (LaunchTemplate, error)
}

// LaunchTemplate is what the check reads of a version of a launch template.
type LaunchTemplate struct {
	InstanceType, ImageID string
	// UserData is in base64.
	UserData string
	// DiskGiB holds the size of each EBS volume, by its device's name.
	DiskGiB map[string]int
	Spot    bool
}

var errNoAWS = errors.New("there are no AWS credentials")

// awsReader reads all of a plan's AWS resources together, since they refer to each other.
type awsReader struct {
	*input
	// members holds each EKS node group's present nodes.
	members map[resourceID]membership
	// here holds the clusters of the groups that have nodes in this one.
	here []eksClusterID
	// launched holds the addresses of the launch templates that some group refers to.
	launched map[string]bool
}

type resourceID struct{ address, deposed string }

func (r Resource) id() resourceID { return resourceID{r.Address, r.Deposed} }

// membership is a group's nodes, or else why they are not known.
type membership struct {
	nodes   []*corev1.Node
	lacking string
	// evidence is of whether the group is in this cluster.
	evidence
}

func readAWS(ctx context.Context, in *input, resources []Resource) []source.Change {
	a := &awsReader{input: in, members: map[resourceID]membership{}, launched: map[string]bool{}}
	a.findMembers(ctx, resources)
	var changes []source.Change
	for _, r := range resources {
		switch r.Type {
		case awsNodeGroup:
			changes = append(changes, a.nodeGroup(ctx, r)...)
		case awsScalingGroup:
			changes = append(changes, a.scalingGroup(ctx, r)...)
		case oceanLaunchSpec:
			changes = append(changes, a.launchSpec(ctx, r))
		}
	}
	// These depend on what the groups have shown.
	for _, r := range resources {
		switch r.Type {
		case awsCluster:
			changes = append(changes, a.controlPlane(r)...)
		case awsLaunchTemplate:
			changes = append(changes, a.templateAlone(ctx, r)...)
		}
	}
	return changes
}

// region returns a resource's, or else the cluster's, or with no cluster its provider's.
func (a *awsReader) region(r Resource) string {
	const regionField = 3
	if arn := strings.Split(r.Before.Get("arn").text(), ":"); len(arn) > regionField {
		return arn[regionField]
	}
	stated, _ := r.After.Get("region").Text()
	if stated == "" && len(a.snapshot.Nodes) == 0 {
		if region := a.plan.providerRegion(r); region != "" {
			return region
		}
		return a.plan.regionBeside(r)
	}
	return cmp.Or(append([]string{stated}, labelValues(a.snapshot.Nodes, corev1.LabelTopologyRegion)...)...)
}

// instanceNodes asks Auto Scaling for a group's instances, and returns how many it has, and those that are nodes here.
func (a *awsReader) instanceNodes(ctx context.Context, r Resource, group string) (instances int, nodes []*corev1.Node, err error) {
	if a.AWS == nil {
		return 0, nil, errNoAWS
	}
	ids, err := a.AWS.Instances(ctx, a.region(r), group)
	nodes = lists.Filter(a.snapshot.Nodes, func(node *corev1.Node) bool { return slices.Contains(ids, path.Base(node.Spec.ProviderID)) })
	return len(ids), nodes, err
}

// isElsewhere reports a cluster that is known not to be this one.
func (a *awsReader) isElsewhere(name string) bool {
	isNew := slices.ContainsFunc(a.plan.ofType(awsCluster), func(r Resource) bool {
		return r.Action == Create && r.After.Get("name").Is(name)
	})
	return isNew || (len(a.here) > 0 && !slices.ContainsFunc(a.here, eksClusterID{name: name}.mayBe))
}

// resized returns how many nodes a group has once its size has gone from before to after. The cluster may be newer than the plan.
func resized(nodes, before, after int) int {
	switch {
	case after == before:
		return nodes
	case after < before:
		return min(nodes, after)
	default:
		return after
	}
}

// replacementNotes say what a reviewer would not expect of a group's replacement.
func replacementNotes(r Resource, nameAttribute string, nodes, count int) []string {
	var notes []string
	if count < nodes {
		notes = append(notes, "it comes back with "+source.Count(count)+", and has "+source.Count(nodes)+
			" now: a replacement takes its size from the code, whatever ignore_changes says")
	}
	if r.Action == CreateThenDelete && !r.Changed(nameAttribute) {
		notes = append(notes, "the new group has the old one's name and is made first, so the apply will fail; use a name prefix")
	}
	return notes
}

// replaceAll makes a change take all of a group's nodes, in the order that the plan gives.
func replaceAll(change *source.Change, r Resource, tool *impact.Tool) {
	group := &change.Group
	group.Removal = impact.Removal{Nodes: group.Nodes, Tool: tool, Successor: true}
	old, count := source.Count(len(group.Nodes)), source.Count(group.Scaling.Count)
	switch r.Action {
	case CreateThenDelete:
		group.Removal.MaxSurge = group.Scaling.Count
		change.Summary = "create a group of " + count + ", then delete " + old + " at once"
	case DeleteThenCreate:
		change.Summary = "delete " + old + " at once, then create a group of " + count
	default:
		change.Summary = "delete " + old + " at once"
	}
}

// replaceLater makes a change leave a group's nodes running until the cloud next replaces them.
func replaceLater(change *source.Change) {
	change.Action = plan.Update
	change.Group.Removal = impact.Removal{Nodes: change.Group.Nodes, Later: true}
	change.Summary = "no running node changes; each new one does"
}

// lacks returns a change that cannot be checked.
func lacks(change source.Change, what string) []source.Change {
	change.Unchecked = what
	if change.Action == plan.None {
		change.Action = plan.Update
	}
	return []source.Change{change}
}

const noRoomNote = "its new nodes are not counted as room for pods: "

// asRoom finishes the change of a group that loses no node, and so matters only as room for other groups' pods.
func asRoom(change source.Change, lacking string) source.Change {
	if lacking == "" {
		return change
	}
	change.Machines.Unknown = change.Action == plan.Create || change.Group.Scaling.Count != len(change.Group.Nodes)
	change.Group.Templates, change.Group.NewTemplate = nil, false
	change.Group.Scaling = fixedSize(len(change.Group.Nodes), 0)
	if change.Action != plan.None {
		change.Notes = append(change.Notes, noRoomNote+lacking)
	}
	return change
}
