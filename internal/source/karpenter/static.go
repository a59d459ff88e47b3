package karpenter

import (
	"maps"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/capacity"
	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/impact"
	"github.com/poolwright/poolwright/internal/impact/schedule"
	"github.com/poolwright/poolwright/internal/lists"
	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/source"
)

// This file describes a pool with spec.replicas. Karpenter launches its nodes with no regard to pods, so it is a group like any other.

func (p *poolEdit) staticSize() int {
	size := *p.after.Spec.Replicas
	if limit, limited := p.after.Spec.Limits[schedule.NodeCount]; limited {
		size = min(size, max(int(limit.Value()), 0))
	}
	return size
}

// staticSurge returns how many replacements limits.nodes has room for. Any other pool has no such bound.
func (p *poolEdit) staticSurge() int {
	limit, limited := p.after.Spec.Limits[schedule.NodeCount]
	if p.after.Spec.Replicas == nil || !limited {
		return math.MaxInt
	}
	return int(limit.Value()) - *p.after.Spec.Replicas
}

// launchStatic turns the group's provisioner into template nodes.
func (p *poolEdit) launchStatic() {
	group := &p.change.Group
	launches := group.Scaling.SizedToPods
	group.Scaling = impact.Scaling{}
	if launches == nil || !hasOptions(launches) {
		return
	}
	group.Scaling = impact.Scaling{Count: p.staticSize(), Max: p.staticSize()}
	group.SameKubelet = sameSizes(p.classBefore, p.classAfter)
	group.SameDisk = group.SameKubelet
	if !hasNodes(launches.Options) {
		return // The check then says that nothing is known of them.
	}
	machines := p.staticTypes(launches.Options.MachineTypes)
	labels, zones := map[string]string{}, schedule.Choice{{}}
	for _, choice := range launches.Options.Choices {
		if _, isZone := choice[0][corev1.LabelTopologyZone]; isZone {
			zones = choice
		} else {
			maps.Copy(labels, choice[0])
		}
		if slices.ContainsFunc(choice, func(option map[string]string) bool { return option[capacityTypeLabel] == spot }) {
			p.change.Machines.Spot = &capacity.SpotShare{Percentage: 100} // Karpenter launches Spot wherever it may.
		}
	}
	for _, machine := range machines {
		for _, zone := range zones {
			template := *machine
			template.Labels, template.Spec.Taints = maps.Clone(labels), launches.Options.Taints
			maps.Copy(template.Labels, machine.Labels)
			maps.Copy(template.Labels, zone)
			template.Status.NodeInfo.KubeletVersion = p.kubeletVersion()
			group.Templates = append(group.Templates, template)
		}
	}
	if p.before != nil {
		was := p.before.Spec.Template
		for key := range newRequirements(was.Spec.Requirements).withLabels(was.Metadata.Labels) {
			if _, stays := group.Templates[0].Labels[key]; !stays {
				group.RemovedLabels = append(group.RemovedLabels, key)
			}
		}
	}
}

// kubeletVersion returns that of new nodes, or "" if it is not known. Unless a class names its images, they follow the control plane.
func (p *poolEdit) kubeletVersion() string {
	selectors := p.classAfter.Fields[imageSelectors]
	switch {
	case selectors == "" || p.classAfter.ImageAlias != "":
		return p.snapshot.ServerVersion
	case len(p.nodes) > 0 && p.classBefore != nil && p.classBefore.Fields[imageSelectors] == selectors:
		return p.nodes[0].Status.NodeInfo.KubeletVersion
	}
	return ""
}

// staticTypes returns the types that run, if they are what the same requirements gave, or else the cheapest.
func (p *poolEdit) staticTypes(allowed []*corev1.Node) []*corev1.Node {
	running := lists.Filter(allowed, func(machine *corev1.Node) bool {
		return slices.ContainsFunc(p.nodes, func(node *corev1.Node) bool { return typeOf(node) == typeOf(machine) })
	})
	changed := slices.ContainsFunc(p.fields, func(field backend.Change) bool { return strings.HasPrefix(field.Path, requirementsPath) })
	if len(running) > 0 && !changed {
		p.change.Group.SameTypes = true
		return running
	}
	if len(allowed) > 1 {
		p.note("A static pool gets the cheapest machine type that it allows, whatever its pods need. That is taken to be %s.", typeOf(allowed[0]))
	}
	return allowed[:1]
}

// shrinkStatic removes the nodes beyond spec.replicas. Karpenter deletes them together, and starts with those that cost least to disrupt.
func (p *poolEdit) shrinkStatic() {
	removal, replicas := &p.change.Group.Removal, *p.after.Spec.Replicas
	surplus := len(p.nodes) - replicas
	if surplus <= 0 || replicas >= *p.before.Spec.Replicas {
		return
	}
	pods := map[string]int{}
	for _, pod := range lists.Filter(p.snapshot.Pods, cluster.MustEvict) {
		pods[pod.NodeName]++
	}
	going := slices.SortedStableFunc(slices.Values(p.nodes), func(a, b *corev1.Node) int { return pods[a.Name] - pods[b.Name] })[:surplus]
	shrink := "Karpenter drains " + source.Count(surplus) + " at once"
	if removal.Tool == nil {
		p.change.Action, p.change.Summary, removal.Tool = plan.Update, shrink, p.tool(going)
	} else {
		p.change.Summary += "; " + shrink
	}
	removal.Nodes = sortedSet(append(removal.Nodes, source.Names(going)...))
	removal.Tool.AtOnce = max(removal.Tool.AtOnce, surplus)
	if replicas > 0 {
		p.note("The nodes that go are taken to be those with the fewest pods.")
	}
}
