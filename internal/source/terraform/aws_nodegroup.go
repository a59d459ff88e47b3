package terraform

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/impact"
	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/source"
)

// This file reads aws_eks_node_group.

const (
	// eksDrainLimit is how long EKS drains a node in a roll or a shrink.
	eksDrainLimit = 15 * time.Minute
	// eksDeletionLimit is how long it drains the nodes of a group that is deleted.
	eksDeletionLimit = 5 * time.Minute

	customAMI = "CUSTOM"
	// unknownName stands in a label for a name that is made at apply. No selector matches it.
	unknownName = "(a new name)"
)

// managedGroup is what an EKS node group adds to an ec2Group.
type managedGroup struct {
	name, capacityType string
	// amiType is empty if it is not known, and version unless the plan sets a new one.
	amiType, version string
}

var (
	eksReplacing = []string{
		"instance_types", "ami_type", "capacity_type", "disk_size", "subnet_ids", "node_role_arn",
		"node_group_name", "node_group_name_prefix", "launch_template.id",
	}
	eksRolling = []string{"version", "release_version", "launch_template.version"}
	eksSizes   = []string{"scaling_config.desired_size", "scaling_config.min_size", "scaling_config.max_size"}
)

func (a *awsReader) nodeGroup(ctx context.Context, r Resource) []source.Change {
	members := a.members[r.id()]
	name, _ := r.After.Get("node_group_name").Text()
	change := r.newChange(cmp.Or(r.Before.Get("node_group_name").text(), name))
	if r.Action == Forget {
		return []source.Change{change}
	}
	if r.Action == CreateAndForget {
		r.Action, r.Before, members = Create, Value{}, membership{}
	}
	nodes := members.nodes
	before, after, lacking := a.nodeGroupSides(ctx, &change, r)
	rolls := r.Action == Update && (r.Changed("version", "release_version") || !sameVersion(before.launch(0), after.launch(0)))
	change.Fields = nodeGroupFields(r, before, after)
	a.staysOnVersion(&change, r.Before.Get("launch_template"), before.launch(0), after.launch(0))

	was := r.Before.Get("scaling_config.desired_size").number()
	size, sizeKnown := r.After.Get("scaling_config.desired_size").Int()
	bound, _ := r.After.Get("scaling_config.max_size").Int()
	disrupts := r.Action.Deletes() || rolls || (r.Action == Update && (size < was || r.Changed("labels", "taint")))
	if !sizeKnown {
		lacking = unknownValue("scaling_config.desired_size")
	}
	if !r.Action.Creates() && r.Action != Delete {
		size = resized(len(nodes), was, size)
	}
	change.Group.Nodes, change.Group.Scaling = source.Names(nodes), fixedSize(size, bound)
	switch {
	case disrupts && members.lacking != "":
		return lacks(change, members.lacking)
	case !disrupts || len(nodes) == 0:
		return []source.Change{a.undisturbedNodeGroup(ctx, change, r, before, after, cmp.Or(members.lacking, lacking))}
	case lacking == "" && (rolls || r.Action.Replaces()):
		lacking = a.predict(ctx, &change, r, nodes, before, after)
	case r.Action == Update:
		keepMachines(&change.Group, nodes, before.listed, after.listed)
	}
	if lacking = cmp.Or(a.confirmMembers(ctx, &change, r), lacking); lacking != "" {
		return lacks(change, lacking)
	}
	if r.Action.Deletes() {
		const fix = "add the new group in one apply, and drain this one before you remove it in the next"
		replaceAll(&change, r, eksScaleIn(eksDeletionLimit, fix))
		a.warnOfUnorderedCreation(&change, r, nodes)
		if r.Action.Replaces() {
			change.Notes = append(change.Notes, replacementNotes(r, "node_group_name", len(nodes), size)...)
		}
		return []source.Change{change}
	}
	a.reportNoExecute(&change, nodes, before.listed, after.listed)
	if rolls {
		rollNodeGroup(&change, r, nodes)
	} else if change.Group.Relabelled = relabelled(nodes, before.listed, after.listed); change.Group.Relabelled != nil {
		change.Summary = "change labels or taints on " + source.Count(len(nodes))
	}
	if size >= len(nodes) {
		return []source.Change{change}
	}
	return a.shrink(change, nodes, size, eksScaleIn(eksDrainLimit, "drain the nodes first, or leave the size to an autoscaler"))
}

func sameVersion(a, b ec2Launch) bool { return a.version != "" && a.version == b.version }

func eksScaleIn(limit time.Duration, fix string) *impact.Tool {
	return &impact.Tool{Name: "EKS", CordonsAll: true, BudgetLimit: limit, Fix: fix}
}

// shrink adds to a change that the cloud takes the nodes beyond a size.
func (a *awsReader) shrink(change source.Change, nodes []*corev1.Node, size int, tool *impact.Tool) []source.Change {
	going := source.Names(a.mayGo(nodes, len(nodes)-size))
	return withShrink(change, impact.Removal{Nodes: going, Tool: tool}, fmt.Sprintf("shrink from %s to %d", source.Count(len(nodes)), size))
}

func (a *awsReader) undisturbedNodeGroup(
	ctx context.Context, change source.Change, r Resource, before, after ec2Group, lacking string,
) source.Change {
	nodes := source.ByName(a.snapshot.Nodes, change.Group.Nodes)
	clusterName, known := r.After.Get("cluster_name").Text()
	switch {
	case r.Action == Delete:
		change.Summary = "delete a group that has no node"
	case !a.plan.NeedsCluster():
		return a.withCreated(ctx, change, r, after, lacking)
	case a.reportNameInUse(&change, r, "cluster_name", "node_group_name"):
		lacking = nameInUse
	case lacking != "":
	case len(nodes) > 0:
		keepMachines(&change.Group, nodes, before.listed, after.listed)
	case !known:
		lacking = unknownValue("cluster_name")
	case a.members[r.id()].against != "" || a.isElsewhere(clusterName):
		lacking = "it is of another cluster"
	default:
		lacking = a.predict(ctx, &change, r, nil, before, after)
		withoutAssumptions(&change, r)
	}
	return asRoom(change, lacking)
}

// withoutAssumptions keeps an empty group that was only looked at for its room from getting findings of its own.
func withoutAssumptions(change *source.Change, r Resource) {
	if r.Action == NoOp {
		change.Findings, change.Notes, change.Group.NewTemplate = nil, nil, false
	}
}

// nodeGroupSides returns the group before and after the change, and what is lacking of the latter.
func (a *awsReader) nodeGroupSides(ctx context.Context, change *source.Change, r Resource) (before, after ec2Group, lacking string) {
	const noTemplate = "none"
	side := func(v Value, template func(block Value) ec2Launch) ec2Group {
		launch := ec2Launch{version: noTemplate}
		if block := v.Get("launch_template"); !block.Empty() {
			launch = template(block)
		}
		if launch.settings.Get("instance_type").Empty() {
			launch.types, _ = v.Get("instance_types").Texts()
		}
		g := ec2Group{launches: []ec2Launch{launch}, subnets: v.Get("subnet_ids"), managed: &managedGroup{}}
		g.listed.labels, _ = v.Get("labels").TextMap()
		g.listed.taints = taintBlocks(v.Get("taint"))
		g.diskGiB, _ = v.Get("disk_size").Int()
		g.managed.amiType, _ = v.Get("ami_type").Text()
		capacityType, _ := v.Get("capacity_type").Text()
		name, _ := v.Get("node_group_name").Text()
		g.managed.capacityType, g.managed.name = cmp.Or(capacityType, "ON_DEMAND"), cmp.Or(name, unknownName)
		return g
	}
	if r.Action != Create {
		before = side(r.Before, func(block Value) ec2Launch { return a.templateBefore(ctx, r, block) })
	}
	if r.Action == Delete {
		return before, ec2Group{}, ""
	}
	after = side(r.After, func(block Value) ec2Launch { return a.templateAfter(ctx, r, block, r.Before.Get("launch_template")) })
	if r.Changed("version") {
		after.managed.version, _ = r.After.Get("version").Text()
	}
	if !r.After.Get("labels").Known() {
		after.listed.labels = merged(before.listed, after.listed).labels
		assume(change, "some of its labels are known only after apply, so they are taken to stay as they are",
			"apply what they depend on first")
	}
	if !r.After.Get("capacity_type").Known() && r.Before.Get("capacity_type").Is("SPOT") {
		change.Notes = append(change.Notes, "capacity_type is known only after apply, and is taken to be the default, ON_DEMAND")
	}
	launch := &after.launches[0]
	switch {
	case !r.After.Get("taint").Known():
		lacking = unknownValue("taint")
	case r.After.Get("instance_types").Known() || !launch.settings.Get("instance_type").Empty():
	case !a.plan.isUnset(r, "instance_types"):
		lacking = unknownValue("instance_types")
	case !launch.unseen:
		launch.types = []string{"t3.medium"} // EKS's default.
	}
	return before, after, lacking
}

func nodeGroupFields(r Resource, before, after ec2Group) []backend.Change {
	if r.Action != Update && !r.Action.Replaces() {
		return nil
	}
	rolling, live := backend.Roll, backend.Live
	if r.Action.Replaces() {
		rolling, live = "", ""
	}
	fields := slices.Concat(r.fields(backend.Replace, eksReplacing...), r.fields(rolling, eksRolling...),
		launchFields("launch_template.", before.launch(0), after.launch(0), rolling),
		r.fields(live, eksSizes...), r.fields(live, "labels", "taint"))
	return r.withCauses(fields)
}

// rollNodeGroup follows the update settings from before the change, since the provider rolls first.
func rollNodeGroup(change *source.Change, r Resource, nodes []*corev1.Node) {
	const mostAtOnce = 100
	config := r.Before.Get("update_config")
	atOnce := cmp.Or(config.Get("max_unavailable").number(), percentOf(len(nodes), config.Get("max_unavailable_percentage").number()))
	tool := &impact.Tool{Name: "EKS", AtOnce: min(max(atOnce, 1), mostAtOnce)}
	removal := impact.Removal{Nodes: source.Names(nodes), Tool: tool, DrainTimeout: eksDrainLimit}
	if !config.Get("update_strategy").Is("MINIMAL") {
		tool.CordonsAll, removal.MaxSurge = true, max(tool.AtOnce, 2*len(labelValues(nodes, corev1.LabelTopologyZone)))
	}
	if r.After.Get("force_update_version").True() {
		tool.BudgetLimit, tool.Fix = eksDrainLimit, "unset force_update_version"
	}
	change.Action, change.Group.Removal = plan.Roll, removal
	change.Summary = fmt.Sprintf("EKS rolls %s, %d at a time", source.Count(len(nodes)), min(tool.AtOnce, len(nodes)))
	if r.Changed(eksSizes...) || r.Changed("labels", "taint", "update_config") {
		change.Notes = append(change.Notes, "the roll comes first, so new sizes, labels, taints and update_config apply only once it is done")
	}
}
