package terraform

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolwright/poolwright/internal/impact"
	"github.com/poolwright/poolwright/internal/lists"
	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/source"
)

// This file reads aws_autoscaling_group.

// launchAttributes are those whose change starts an instance refresh, if the group has one.
var launchAttributes = []string{"launch_template", "launch_configuration", "mixed_instances_policy"}

// scalingGroup is an Auto Scaling group, with what the plan does to it.
type scalingGroup struct {
	*awsReader
	Resource
	change        source.Change
	before, after ec2Group
	// was and size are its desired capacity before and after the change.
	was, size int
	nodes     []*corev1.Node
}

func (a *awsReader) scalingGroup(ctx context.Context, r Resource) []source.Change {
	name, _ := r.After.Get("name").Text()
	g := &scalingGroup{awsReader: a, Resource: r, change: r.newChange(cmp.Or(r.Before.Get("name").text(), name))}
	if r.Action == Forget {
		return []source.Change{g.change}
	}
	if r.Action == CreateAndForget {
		g.Action, g.Before = Create, Value{}
	}
	lacking := cmp.Or(g.readLaunches(ctx), g.readSize())
	g.change.Fields, g.change.Machines = g.listFields(), g.machines()
	relaunches := g.Action != Create && g.Action != Delete && !g.before.launchesLike(g.after)
	moves := g.Action == Update && g.Changed("vpc_zone_identifier", "availability_zones")
	if !g.Action.Deletes() && !relaunches && !moves && !g.refreshes() && g.size >= g.was && !g.recycles() {
		return []source.Change{g.undisturbed(ctx, lacking)}
	}
	if missing := g.findNodes(ctx); missing != "" {
		return lacks(g.change, missing)
	}
	if len(g.nodes) == 0 {
		return []source.Change{g.undisturbed(ctx, lacking)}
	}
	g.setSize()
	if lacking == "" && (relaunches || moves || g.refreshes() || g.Action.Replaces()) {
		lacking = g.predict(ctx, &g.change, g.Resource, g.nodes, g.before, g.after)
	} else if g.Action != Delete {
		keepMachines(&g.change.Group, g.nodes, registration{}, registration{})
	}
	if lacking != "" {
		return lacks(g.change, lacking)
	}
	return g.takeNodes(ctx, relaunches)
}

// takeNodes says which nodes go, and how.
func (g *scalingGroup) takeNodes(ctx context.Context, relaunches bool) []source.Change {
	count := g.change.Group.Scaling.Count
	if g.Action.Deletes() {
		replaceAll(&g.change, g.Resource, g.termination(ctx, "Auto Scaling"))
		g.warnOfUnorderedCreation(&g.change, g.Resource, g.nodes)
		if g.Action.Replaces() {
			g.change.Notes = append(g.change.Notes, replacementNotes(g.Resource, "name", len(g.nodes), count)...)
		}
		return []source.Change{g.change}
	}
	refreshes := g.refreshes() && !g.keepsProtected(g.After.Get("instance_refresh.preferences.scale_in_protected_instances").Is("Refresh"))
	switch {
	case refreshes:
		g.refresh(ctx)
	case relaunches:
		replaceLater(&g.change)
		if !g.After.Get("instance_refresh").Empty() && !g.refreshes() {
			g.change.Notes = append(g.change.Notes, "no instance refresh starts, since the group's own reference to its template stays as it is")
		}
	}
	if g.recycles() {
		assume(&g.change, "Auto Scaling will replace instances over time to meet its new max_instance_lifetime or share of Spot, "+
			"and that is not simulated", "make sure that a lifecycle hook and a termination handler drain them")
	}
	if count < len(g.nodes) && g.keepsProtected(false) {
		g.change.Group.Scaling = fixedSize(len(g.nodes), g.change.Group.Scaling.Bound)
	} else if count < len(g.nodes) {
		return g.shrinkAndMove(ctx, count)
	}
	if refreshes {
		return []source.Change{g.change}
	}
	return g.rebalance(ctx)
}

func (g *scalingGroup) shrinkAndMove(ctx context.Context, count int) []source.Change {
	tool := g.termination(ctx, "Auto Scaling")
	stranded := g.outsideZones()
	if len(stranded) == 0 || g.change.Action == plan.Roll {
		return g.shrink(g.change, g.nodes, count, tool)
	}
	others := lists.Filter(g.nodes, func(node *corev1.Node) bool { return !slices.Contains(stranded, node) })
	going := slices.Concat(stranded, g.mayGo(others, len(others)-count))
	removal := impact.Removal{Nodes: source.Names(going), Tool: tool, MaxSurge: max(count-len(others), 0)}
	return alsoRemove(g.change, removal, fmt.Sprintf("shrink from %s to %d, and leave a zone", source.Count(len(g.nodes)), count))
}

// keepsProtected reports, with a warning, that instances are taken to be protected from scale-in.
func (g *scalingGroup) keepsProtected(overridden bool) bool {
	protected := g.Before.Get("protect_from_scale_in").True() && !overridden
	if protected {
		assume(&g.change, "its instances are taken to stay, since it launches them with scale-in protection", "check that none has lost that")
		g.change.Findings = distinct(g.change.Findings)
	}
	return protected
}

func (g *scalingGroup) refreshes() bool {
	refresh := g.After.Get("instance_refresh")
	if g.Action != Update || refresh.Empty() {
		return false
	}
	triggers, _ := refresh.Get("triggers").Texts()
	if slices.Contains(triggers, "tags") {
		triggers = append(triggers, "tag")
	}
	skipsAll := refresh.Get("preferences.skip_matching").True() && slices.EqualFunc(g.before.launches, g.after.launches, sameVersion)
	return g.Changed(launchAttributes...) || (g.Changed(triggers...) && !skipsAll)
}

// recycles reports a change after which Auto Scaling replaces instances at its own pace.
func (g *scalingGroup) recycles() bool {
	const distribution = "mixed_instances_policy.instances_distribution."
	limitsAge := g.Changed("max_instance_lifetime") && !g.After.Get("max_instance_lifetime").Empty()
	newShare := g.Changed(distribution+"on_demand_base_capacity", distribution+"on_demand_percentage_above_base_capacity")
	return g.Action == Update && (limitsAge || newShare) && !g.refreshes()
}

func (g *scalingGroup) refresh(ctx context.Context) {
	limits := g.After.Get("instance_refresh.preferences")
	if limits.Empty() {
		limits = g.After.Get("instance_maintenance_policy")
	}
	least, most := 90, max(limits.Get("max_healthy_percentage").number(), 100)
	if given := limits.Get("min_healthy_percentage"); given.Known() && !given.Null() {
		least = min(given.number(), 100)
	}
	size := len(g.nodes)
	surge, tool := percentOf(size, most-100), g.termination(ctx, "the instance refresh")
	if least == 100 {
		surge = max(surge, 1)
	}
	tool.AtOnce = min(max(size-percentOf(size, least)+surge, 1), size)
	g.change.Action, g.change.Group.Removal = plan.Roll, impact.Removal{Nodes: g.change.Group.Nodes, MaxSurge: surge, Tool: tool}
	g.change.Summary = fmt.Sprintf("an instance refresh replaces %s, %d at a time", source.Count(size), tool.AtOnce)
	g.change.Notes = append(g.change.Notes, "the apply does not wait for the instance refresh")
}

// outsideZones returns the nodes in zones that the group leaves, unless it does not rebalance.
func (g *scalingGroup) outsideZones() []*corev1.Node {
	zones := g.templateZones()
	return lists.Filter(g.nodes, func(node *corev1.Node) bool { return g.rebalances() && !slices.Contains(zones, zoneOf(node)) })
}

func (g *scalingGroup) rebalances() bool {
	suspended, _ := g.After.Get("suspended_processes").Texts()
	return g.Changed("vpc_zone_identifier", "availability_zones") && !slices.Contains(suspended, "AZRebalance")
}

func (g *scalingGroup) templateZones() []string {
	var zones []string
	for i := range g.change.Group.Templates {
		zones = append(zones, zoneOf(&g.change.Group.Templates[i]))
	}
	return distinct(zones)
}

// rebalance follows a change of zones: Auto Scaling launches instances to even them out, and ends others.
func (g *scalingGroup) rebalance(ctx context.Context) []source.Change {
	if stranded := g.outsideZones(); len(stranded) > 0 {
		tool := g.termination(ctx, "Auto Scaling")
		tool.AtOnce = percentOf(len(g.nodes), 10)
		removal := impact.Removal{Nodes: source.Names(stranded), Tool: tool, MaxSurge: len(stranded)}
		return alsoRemove(g.change, removal, "Auto Scaling moves "+source.Count(len(stranded))+" to its other zones")
	}
	joins := slices.ContainsFunc(g.templateZones(), func(zone string) bool { return !slices.Contains(g.before.zones, zone) })
	if g.rebalances() && joins {
		assume(&g.change, "Auto Scaling will end some instances to fill its new zone, and that is not simulated",
			"add AZRebalance to suspended_processes")
	}
	leaves := slices.ContainsFunc(g.nodes, func(node *corev1.Node) bool { return !slices.Contains(g.templateZones(), zoneOf(node)) })
	if leaves && g.change.Group.NewTemplate {
		replaceLater(&g.change)
	}
	return []source.Change{g.change}
}

// findNodes returns what it lacks, if the nodes cannot be known.
func (g *scalingGroup) findNodes(ctx context.Context) (lacking string) {
	var given bool
	if g.nodes, given = g.selected(g.Resource); !given {
		instances, nodes, err := g.instanceNodes(ctx, g.Resource, g.Before.Get("name").text())
		switch {
		case err != nil && g.was > 0:
			return fmt.Sprintf("only AWS knows which nodes are its instances, and it could not be asked (%v); mend that, or %s",
				err, nodesAdvice(g.Resource))
		case len(nodes) == 0 && instances+g.was > 0:
			return missingNodes(g.Resource, cmp.Or(g.was, instances), "is one of its instances")
		}
		g.nodes = nodes
	}
	if len(g.nodes) > 0 {
		for _, name := range clusterTags(g.Before) {
			g.here = append(g.here, eksClusterID{name: name})
		}
	}
	return ""
}

// clusterTags returns the names of the clusters that a group's tags say it joins.
func clusterTags(group Value) []string {
	tags, _ := group.Get("tag").List()
	var names []string
	for _, tag := range tags {
		key, _ := tag.Get("key").Reveal()
		if name, ok := strings.CutPrefix(key, "kubernetes.io/cluster/"); ok {
			names = append(names, name)
		}
	}
	return names
}

// undisturbed is for a group that loses no node. Unless it is known to join this cluster, it may run anything, and so is no room for pods.
func (g *scalingGroup) undisturbed(ctx context.Context, lacking string) source.Change {
	if g.Action == Delete {
		g.change.Summary = "delete a group that has no node"
		return g.change
	}
	_, given := g.selected(g.Resource)
	clusters := clusterTags(g.After)
	joins := given || len(clusters) > 0 || g.readUserData(g.after.launch(0)).matches(joinsCluster)
	mayGrow := g.size > g.was || g.After.Get("max_size").number() > g.was
	switch {
	case g.Action == Create && joins && !g.plan.NeedsCluster():
		created := g.change
		created.Group.Scaling = fixedSize(g.size, 0)
		if isWeighted(g.After) {
			lacking = "its size in nodes"
		}
		g.change.Machines = g.withCreated(ctx, created, g.Resource, g.after, lacking).Machines
		return g.change
	case !mayGrow || !g.plan.NeedsCluster():
		return g.change
	case g.reportNameInUse(&g.change, g.Resource, "name"):
		return asRoom(g.change, nameInUse)
	case !joins && g.size <= g.was:
		return g.change
	case !joins && g.Action == Create:
		change := asRoom(g.change, "neither a kubernetes.io/cluster tag nor its user data shows that they join a cluster")
		change.Machines = source.Machines{} // It is taken to be no node group.
		return change
	case g.Action != Create && g.nodes == nil:
		lacking = cmp.Or(lacking, g.findNodes(ctx))
	}
	g.setSize()
	switch {
	case lacking != "":
	case len(g.nodes) > 0:
		keepMachines(&g.change.Group, g.nodes, registration{}, registration{})
	case !joins || (len(clusters) > 0 && !slices.ContainsFunc(clusters, func(name string) bool { return !g.isElsewhere(name) })):
		lacking = "it is not known to be of this cluster"
	default:
		lacking = g.predict(ctx, &g.change, g.Resource, nil, g.before, g.after)
		withoutAssumptions(&g.change, g.Resource)
	}
	return asRoom(g.change, lacking)
}
