package terraform

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/impact"
	"github.com/poolwright/poolwright/internal/lists"
	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/source"
)

// This file reads spotinst_ocean_aws_launch_spec.

// oceanUnlimited stands for the maximum of a launch spec that has none.
const oceanUnlimited = 1000

// oceanSettings are those that decide what its nodes are like, besides nodeSettings.
var oceanSettings = []string{"instance_types", "instance_types_filters", "labels", "taints", "subnet_ids", "root_volume_size"}

func (a *awsReader) launchSpec(ctx context.Context, r Resource) source.Change {
	id := r.Before.Get("id").text()
	change, nodes := r.newChange(id), a.nodesOf(r, source.OceanLabel, id)
	stay := r.Action == Forget || r.Action == CreateAndForget || (r.Action.Deletes() && !r.Before.Get("delete_options.delete_nodes").True())
	rolls := r.Action == Update && r.After.Get("update_policy.should_roll").True() && changesOceanSettings(r)
	relaunches := r.Action == Update && (r.Changed(nodeSettings...) || r.Changed(oceanSettings...))
	var effect backend.Effect
	if rolls {
		effect = backend.Roll
	}
	before, after := launchSpecSide(r.Before), launchSpecSide(r.After)
	if r.Action == Update {
		change.Fields = append(r.fields(effect, oceanSettings...), launchFields("", before.launch(0), after.launch(0), effect)...)
	}
	if stay && r.Action.Deletes() {
		change.Notes = append(change.Notes, "its nodes stay, since delete_options.delete_nodes is not set, but none is launched like them")
	}
	if stay {
		nodes = nil
	}
	disrupts := rolls || relaunches || (r.Action.Deletes() && !stay)
	if disrupts && len(nodes) == 0 {
		least := r.Before.Get("resource_limits.min_instance_count").number()
		if least > 0 || len(labelValues(a.snapshot.Nodes, source.OceanLabel)) == 0 {
			return lacks(change, fmt.Sprintf("no node of this cluster has the label %s=%s; check that --context is the right cluster, or %s",
				source.OceanLabel, id, nodesAdvice(r)))[0]
		}
		assume(&change, "no node of this cluster is its, so it is taken to be empty", "check that --context is the right cluster")
	}
	change.Group.Nodes = source.Names(nodes)
	if r.Action != Delete && r.Action != Forget {
		lacking := a.launchSpecRoom(ctx, &change, r, nodes, before, after, disrupts)
		if !disrupts || len(nodes) == 0 {
			return asRoom(change, lacking)
		}
		if lacking != "" {
			return lacks(change, lacking)[0]
		}
	}
	switch {
	case len(nodes) == 0:
	case r.Action.Deletes():
		limit := time.Duration(max(r.Before.Get("strategy.draining_timeout").number(), 300)) * time.Second
		replaceAll(&change, r, &impact.Tool{Name: "Ocean", CordonsAll: true, BudgetLimit: limit, Fix: "drain the nodes first"})
	case rolls:
		rollLaunchSpec(&change, r)
	default:
		replaceLater(&change)
	}
	return change
}

// changesOceanSettings is false for an update of only what the provider keeps to itself.
func changesOceanSettings(r Resource) bool {
	before, _ := r.Before.data.(map[string]any)
	after, _ := r.After.data.(map[string]any)
	names := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	return r.Changed(lists.Filter(names, func(name string) bool {
		return !slices.Contains([]string{"update_policy", "create_options", "delete_options"}, name)
	})...)
}

func launchSpecSide(spec Value) ec2Group {
	launch := ec2Launch{settings: spec}
	launch.types, _ = spec.Get("instance_types").Texts()
	side := ec2Group{launches: []ec2Launch{launch}, subnets: spec.Get("subnet_ids"), listed: registration{labels: map[string]string{}}}
	side.diskGiB, _ = spec.Get("root_volume_size").Int()
	side.listed.taints = taintBlocks(spec.Get("taints"))
	labels, _ := spec.Get("labels").List()
	for _, label := range lists.Filter(labels, Value.Known) {
		side.listed.labels[label.Get("key").text()] = label.Get("value").text()
	}
	return side
}

// launchSpecRoom says what Ocean may launch. It returns what it lacks, if it cannot.
func (a *awsReader) launchSpecRoom(
	ctx context.Context, change *source.Change, r Resource, nodes []*corev1.Node, before, after ec2Group, disrupts bool,
) (lacking string) {
	most := cmp.Or(r.After.Get("resource_limits.max_instance_count").number(), oceanUnlimited)
	if limit := r.After.Get("resource_limits.max_instance_count"); limit.Is("0") {
		most = 0
	}
	change.Group.Scaling = impact.Scaling{Count: len(nodes), Max: max(most, len(nodes))}
	if disrupts {
		change.Group.Scaling = impact.Scaling{Count: min(len(nodes), most), Max: most}
	}
	for _, name := range []string{"instance_types", "labels", "taints", "resource_limits"} {
		if !r.After.Get(name).Known() {
			return unknownValue(name)
		}
	}
	switch {
	case !a.plan.NeedsCluster():
		return ""
	case len(nodes) > 0 && !disrupts:
		keepMachines(&change.Group, nodes, before.listed, after.listed)
		return ""
	case len(nodes) == 0 && !a.isOceanHere(r):
		return "no launch spec of its Ocean cluster has a node here"
	}
	if len(after.launch(0).types) == 0 && r.Changed("instance_types", "instance_types_filters") {
		assume(change, "Ocean will choose its instance types, and is taken to choose the present ones", "set instance_types")
	}
	lacking = a.predict(ctx, change, r, nodes, before, after)
	withoutAssumptions(change, r)
	id, _ := r.After.Get("id").Text()
	change.Machines.ChoosesTypes = len(after.launch(0).types) != 1
	change.Machines.NewTypes = r.Changed("instance_types", "instance_types_filters")
	change.Machines.SpotUnknown = len(nodes) == 0
	change.Group.Templates = largestOfEachKind(change.Group.Templates)
	change.Group.SameTypes = true // Ocean picks a type that suits the pods, so one that does not is no blocker.
	for _, template := range change.Group.Templates {
		template.Labels[source.OceanLabel] = cmp.Or(id, unknownName)
	}
	return lacking
}

// largestOfEachKind leaves out the templates that another in their zone, with the same architecture and GPUs, makes needless.
func largestOfEachKind(templates []corev1.Node) []corev1.Node {
	return lists.Filter(templates, func(template corev1.Node) bool {
		return !slices.ContainsFunc(templates, func(other corev1.Node) bool {
			alike := zoneOf(&other) == zoneOf(&template) && other.Labels[corev1.LabelArchStable] == template.Labels[corev1.LabelArchStable]
			return alike && covers(other.Status.Allocatable, template.Status.Allocatable) &&
				!covers(template.Status.Allocatable, other.Status.Allocatable)
		})
	})
}

func covers(large, small corev1.ResourceList) bool {
	for name, quantity := range small {
		if quantity.Cmp(large[name]) > 0 {
			return false
		}
	}
	return true
}

// isOceanHere reports whether some launch spec of a resource's Ocean cluster has nodes in this one.
func (a *awsReader) isOceanHere(r Resource) bool {
	return slices.ContainsFunc(a.plan.ofType(oceanLaunchSpec), func(other Resource) bool {
		nodes := a.nodesOf(other, source.OceanLabel, other.Before.Get("id").text())
		return len(nodes) > 0 && other.Before.Get("ocean_id").Equal(r.After.Get("ocean_id"))
	})
}

// rollLaunchSpec follows Ocean's roll, which launches each batch's replacements before it drains the batch.
func rollLaunchSpec(change *source.Change, r Resource) {
	const usualBatch = 20
	config, nodes := r.After.Get("update_policy.roll_config"), change.Group.Nodes
	batch := min(percentOf(len(nodes), cmp.Or(config.Get("batch_size_percentage").number(), usualBatch)), len(nodes))
	tool := &impact.Tool{Name: "Ocean's roll", AtOnce: batch}
	if !config.Get("respect_pdb").True() {
		tool.Method, tool.Fix = impact.Terminates, "set update_policy.roll_config.respect_pdb to true"
	}
	change.Action, change.Group.Removal = plan.Roll, impact.Removal{Nodes: nodes, MaxSurge: batch, Tool: tool}
	change.Summary = fmt.Sprintf("Ocean rolls %s, %d at a time", source.Count(len(nodes)), batch)
}
