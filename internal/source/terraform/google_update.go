package terraform

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/impact"
	"github.com/poolwright/poolwright/internal/lists"
	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/source"
)

// This file reads an update of a GKE node pool in place.

var (
	// gkeLiveSettings are the parts of node_config that change on running nodes. An update of any other rolls them.
	gkeLiveSettings = []string{"labels", "taint", "effective_taints", "tags", "resource_manager_tags"}
	// gkePlainSettings are the parts whose values are shown.
	gkePlainSettings = []string{"machine_type", "image_type", "disk_size_gb", "disk_type", "spot", "preemptible", "labels", "taint"}

	gkePoolRolls = []string{"version", "network_config.enable_private_nodes", "network_config.network_performance_config"}
	gkeSizes     = []string{
		"node_count", "autoscaling.min_node_count", "autoscaling.max_node_count",
		"autoscaling.total_min_node_count", "autoscaling.total_max_node_count",
	}
	// gkeBlueGreenRolls follow a pool's blue-green strategy. Other updates surge regardless.
	gkeBlueGreenRolls = []string{
		"version", "node_config.image_type", "node_config.machine_type", "node_config.disk_size_gb", "node_config.disk_type",
		"node_config.boot_disk",
	}
)

// poolFields lists what differs. In a replacement, what the configuration leaves out is unknown, and is not listed.
func (p gkePool) poolFields() []backend.Change {
	var fields []backend.Change
	add := func(effect backend.Effect, plain bool, paths ...string) {
		if p.Action.Replaces() {
			effect, paths = backend.Replace, lists.Filter(paths, func(path string) bool { return p.After.Get(path).Known() })
		}
		for _, changed := range p.fields(effect, paths...) {
			if !plain {
				changed = undisclosed(changed.Path, effect)
			}
			fields = append(fields, changed)
		}
	}
	add(backend.Replace, true, "name", "name_prefix", "cluster", "initial_node_count", "max_pods_per_node")
	add(backend.Roll, true, gkePoolRolls...)
	for _, name := range p.settingNames() {
		switch path := "node_config." + name; {
		case !slices.Contains(gkeLiveSettings, name):
			add(backend.Roll, slices.Contains(gkePlainSettings, name), path)
		case slices.Contains(gkePlainSettings, name):
			add(backend.Live, true, path)
		}
	}
	add(backend.Live, true, "node_locations")
	add(backend.Live, true, gkeSizes...)
	return fields
}

func (p gkePool) settingNames() []string {
	var names []string
	for _, side := range []Value{p.Before, p.After} {
		block, _ := side.Get("node_config").index(0).data.(map[string]any)
		names = slices.AppendSeq(names, maps.Keys(block))
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// update takes the nodes of removed zones apart from the rest, since nothing drains them.
func (p gkePool) update() []source.Change {
	zones, zonesKnown := p.After.Get("node_locations").Texts()
	if len(zones) == 0 {
		zones = p.zonesNow()
	}
	inZones := func(node *corev1.Node) bool {
		return !p.Changed("node_locations") || slices.Contains(zones, zoneOf(node))
	}
	staying, lost := lists.Filter(p.nodes, inZones), lists.Filter(p.nodes, func(node *corev1.Node) bool { return !inZones(node) })

	change, going := p.updateOf(staying, zones)
	if !zonesKnown {
		change.Unchecked = unknownValue("node_locations")
	}
	dropsZone := slices.ContainsFunc(p.zonesNow(), func(zone string) bool { return !slices.Contains(zones, zone) })
	if dropsZone {
		p.checkMatch(&change)
	}
	changes := gkeShrink(change, going)
	if len(lost) == 0 || change.Unchecked != "" {
		return changes
	}
	names := source.Names(lost)
	summary := fmt.Sprintf("delete %s in %s at once", source.Count(len(lost)), joinZones(labelValues(lost, corev1.LabelTopologyZone)))
	removal := impact.Removal{Nodes: names, Tool: &impact.Tool{Name: "GKE", Method: impact.Terminates, Fix: "drain those nodes first"}}
	if len(changes[0].Group.Removal.Nodes) == 0 {
		change.Summary, change.Group.Nodes, change.Group.Removal = summary, source.Names(p.nodes), removal
		return []source.Change{change}
	}
	return append(changes, source.Change{
		Kind: p.Type, Name: p.Address + ":node_locations", CloudName: p.name(), Action: plan.Delete, Summary: summary,
		Group: impact.NodeGroupChange{Nodes: names, Removal: removal},
	})
}

// updateOf says what an update does to the nodes in the zones that the pool keeps, apart from taking those that are going.
func (p gkePool) updateOf(nodes []*corev1.Node, zones []string) (change source.Change, going []*corev1.Node) {
	change = p.newChange(p.name())
	change.Fields = p.poolFields()
	rolls := backend.HasEffect(change.Fields, backend.Roll)
	relabels := p.Changed("node_config.labels", "node_config.taint")
	count, going := p.resize(nodes, zones)
	shrinks := p.After.Get("node_count").number() < p.Before.Get("node_count").number()
	if !rolls && !relabels && !shrinks && len(going) == 0 && !p.Changed("node_locations") {
		grown := p
		grown.Before = p.After
		change.Summary, change.Group = "no node goes", grown.unchanged("").Group
		change.Group.Nodes = source.Names(nodes)
		if len(change.Group.Templates) > 0 {
			change.Group.Scaling = p.scaling(count, zones)
		}
		change.Machines.Unknown = change.Group.Scaling.Count < count
		return change, nil
	}

	change.Group = impact.NodeGroupChange{Nodes: source.Names(nodes), Scaling: p.scaling(count, zones), NewTemplate: rolls || relabels}
	change.Unchecked = p.describeNodes(&change, zones)
	if !p.After.Get("node_count").Known() {
		change.Unchecked = unknownValue("node_count")
	}
	before, after := p.registrations(&source.Change{})
	switch {
	case rolls:
		p.addRoll(&change, rolledByGKE(change.Fields, nodes, going))
	case relabels:
		change.Summary = "change the labels and taints of " + source.Count(len(nodes)) + " as they run"
	default:
		change.Summary = "no node goes"
	}
	if !rolls {
		change.Group.Relabelled = relabelled(nodes, before, after)
	}
	p.in.reportNoExecute(&change, p.nodes, before, after)
	if rolls || relabels || shrinks {
		p.checkMatch(&change)
	}
	return change, going
}

// rolledByGKE returns the nodes that a roll takes. The provider updates node_config, then the size, and then the version and the network.
func rolledByGKE(fields []backend.Change, nodes, going []*corev1.Node) []*corev1.Node {
	beforeResize := func(f backend.Change) bool { return f.Effect == backend.Roll && !slices.Contains(gkePoolRolls, f.Path) }
	if slices.ContainsFunc(fields, beforeResize) {
		return nodes
	}
	return lists.Filter(nodes, func(node *corev1.Node) bool { return !slices.Contains(going, node) })
}

// resize returns the pool's size after an update, and the nodes that a lower node_count takes. That count is for each zone.
func (p gkePool) resize(nodes []*corev1.Node, zones []string) (count int, going []*corev1.Node) {
	perZone, known := p.After.Get("node_count").Int()
	if !known || !p.Changed("node_count") {
		added := lists.Filter(zones, func(zone string) bool { return !slices.Contains(p.zonesNow(), zone) })
		return len(nodes) + perZone*len(added), nil
	}
	for _, zone := range zones {
		inZone := source.WithLabel(nodes, corev1.LabelTopologyZone, zone)
		going = append(going, p.in.mayGo(inZone, len(inZone)-perZone)...)
	}
	return perZone * len(zones), going
}

// gkeShrink adds to a change that a lower node_count takes some nodes, if it does.
func gkeShrink(change source.Change, going []*corev1.Node) []source.Change {
	if len(going) == 0 {
		return []source.Change{change}
	}
	assume(&change, "GKE is taken to drain the nodes that a lower node_count removes, which its API does not promise",
		"to be sure, drain the nodes that are to go, and delete them from their instance groups")
	removal := impact.Removal{Nodes: source.Names(going), Tool: &impact.Tool{Name: "GKE", CordonsAll: true, BudgetLimit: gkeBudgetLimit}}
	return withShrink(change, removal, "GKE removes "+source.Count(len(going))+" at once")
}

// addRoll reads the upgrade settings from before the change, since the provider writes new ones after the roll.
func (p gkePool) addRoll(change *source.Change, nodes []*corev1.Node) {
	settings := p.Before.Get("upgrade_settings")
	removal := impact.Removal{Nodes: source.Names(nodes), Tool: &impact.Tool{Name: "GKE", BudgetLimit: gkeBudgetLimit}}
	manner := ""
	if settings.Get("strategy").Is("BLUE_GREEN") && p.Changed(gkeBlueGreenRolls...) {
		removal.MaxSurge, removal.Tool.CordonsAll, removal.Tool.AtOnce = len(nodes), true, blueGreenBatch(settings, len(nodes))
		manner = " blue-green"
	} else {
		removal.MaxSurge, removal.Tool.AtOnce = surgeBatch(settings, nodes)
		if p.After.Get("node_config.spot").True() && removal.MaxSurge > 0 {
			removal.CloudDrain.AheadOfSurge = removal.Tool.AtOnce
		}
	}
	change.Action, change.Group.Removal = plan.Roll, removal
	change.Summary = fmt.Sprintf("GKE rolls %s%s, %d at a time", source.Count(len(nodes)), manner, removal.Tool.AtOnce)
	if p.Changed("upgrade_settings") {
		change.Notes = append(change.Notes, "the new upgrade_settings are written after this roll, and do not apply to it")
	}
}

// surgeBatch returns how many nodes a surge upgrade adds, and how many it drains together. It takes one zone at a time.
func surgeBatch(settings Value, nodes []*corev1.Node) (surge, atOnce int) {
	const mostAtOnce = 20
	surge, unavailable := settings.Get("max_surge").number(), settings.Get("max_unavailable").number()
	if surge+unavailable == 0 {
		surge = 1
	}
	inZone, largestZone := map[string]int{}, 1
	for _, node := range nodes {
		inZone[zoneOf(node)]++
		largestZone = max(largestZone, inZone[zoneOf(node)])
	}
	atOnce = min(surge+unavailable, largestZone, mostAtOnce)
	return min(surge, atOnce), atOnce
}

func blueGreenBatch(settings Value, nodes int) int {
	policy := settings.Get("blue_green_settings.standard_rollout_policy")
	share, _ := strconv.ParseFloat(policy.Get("batch_percentage").text(), 64)
	return max(min(cmp.Or(policy.Get("batch_node_count").number(), percentOf(nodes, int(share*100))), nodes), 1)
}
