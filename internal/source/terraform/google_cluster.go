package terraform

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/impact"
	"github.com/poolwright/poolwright/internal/lists"
	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/source"
)

// gkeDefaultPool is the pool that a cluster's own node_config and node_version describe.
const gkeDefaultPool = "default-pool"

// gkeCluster is a google_container_cluster.
type gkeCluster struct {
	Resource
	in *input
	id gkeClusterID
}

func (in *input) gkeCluster(r Resource) gkeCluster {
	return gkeCluster{r, in, gkeClusterIn(r.present(), "name")}
}

// plannedGKECluster returns the resource or data source of a cluster, or else one whose values are null.
func (in *input) plannedGKECluster(id gkeClusterID) gkeCluster {
	for _, r := range in.plan.ofType(gkeClusterType) {
		if c := in.gkeCluster(r); c.id.is(id) {
			return c
		}
	}
	return gkeCluster{in: in, id: id}
}

func (c gkeCluster) isDeleted() bool {
	return c.Action.Deletes() && !c.Before.Get("deletion_policy").Is("ABANDON")
}

// zones returns those that the cluster will give a pool which names none. It is empty if they are not known.
func (c gkeCluster) zones() []string {
	zones, known := c.After.Get("node_locations").Texts()
	if !known || c.After.Null() {
		return nil
	}
	if c.id.location != v1.GoogleRegion(c.id.location) { // A zonal cluster lists only its other zones.
		zones = append(zones, c.id.location)
	}
	return slices.Compact(slices.Sorted(slices.Values(zones)))
}

func (c gkeCluster) deletion() source.Change {
	change := c.newChange(c.id.name)
	for _, path := range c.replacedBy {
		change.Fields = append(change.Fields, undisclosed(path, backend.Replace))
	}
	nodes := c.nodes()
	change.Summary = "delete the cluster and its " + source.Count(len(nodes))
	if c.Action.Replaces() {
		change.Summary += ", and make an empty one"
		change.Notes = append(change.Notes, "no workload moves to the new cluster")
	}
	if c.Before.Get("deletion_protection").True() || c.Before.Get("deletion_policy").Is("PREVENT") {
		change.Notes = append(change.Notes,
			"the cluster is protected, so the apply will fail, but only after it has deleted whatever depends on the cluster")
	}
	if len(nodes) == 0 {
		change.Summary = "delete the cluster"
		change.Unchecked = "no node of this cluster is in one of its pools; check that --context is the right cluster, or " +
			nodesAdvice(c.Resource)
		return change
	}
	if _, byHand := c.in.selected(c.Resource); !byHand {
		checkInstanceGroups(&change, c.Resource, nodes, slices.Collect(maps.Values(c.inlinePools(c.Before)))...)
	}
	tool := &impact.Tool{Name: "deleting the cluster", Method: impact.Terminates,
		Fix: "keep the cluster, and declare pools as google_container_node_pool; or move the workloads to another cluster first"}
	change.Group = impact.NodeGroupChange{Nodes: source.Names(nodes), Removal: impact.Removal{Nodes: source.Names(nodes), Tool: tool}}
	return change
}

// nodes returns all GKE nodes if any is in one of the cluster's pools, since the state may not list every pool.
func (c gkeCluster) nodes() []*corev1.Node {
	if nodes, given := c.in.selected(c.Resource); given {
		return nodes
	}
	names := slices.Concat(slices.Collect(maps.Keys(c.inlinePools(c.Before))), c.separatePools())
	if !slices.ContainsFunc(names, func(name string) bool { return len(c.in.gkeNodes(c.Resource, c.id, name)) > 0 }) {
		return nil
	}
	return lists.Filter(c.in.snapshot.Nodes, func(node *corev1.Node) bool { return node.Labels[source.GKELabel] != "" })
}

// gkeLaterRolls are settings of a cluster for which GKE replaces every node, at a time of its own choosing.
var gkeLaterRolls = []string{
	"enable_shielded_nodes", "enable_intranode_visibility", "network_policy.enabled", "addons_config.dns_cache_config.enabled",
	"node_pool_defaults.node_config_defaults.gcfs_config.enabled",
}

// ownChanges returns what is to be said of a cluster that stays, apart from its pools.
func (c gkeCluster) ownChanges() []source.Change {
	change := c.newChange(c.id.name)
	switch {
	case c.Action.Creates():
		change.Action, change.Summary = plan.Create, "create a cluster, which has no pods yet"
	case c.Action == Delete:
		change.Summary = "its nodes stay: deletion_policy is ABANDON"
	case c.Action == Forget:
		change.Summary = "its nodes stay"
	case c.Action == Update && c.Changed(gkeLaterRolls...):
		change.Summary, change.Fields = "GKE may roll every pool later", c.fields(backend.Roll, gkeLaterRolls...)
		assume(&change, "GKE may replace every node for this, in a maintenance window",
			"run poolwright check, which tries a roll of each pool")
	default:
		return nil
	}
	return []source.Change{change}
}

// separatePools names the cluster's pools that have resources of their own.
func (c gkeCluster) separatePools() (names []string) {
	for _, r := range c.in.plan.ofType(gkePoolType) {
		if !r.Data && gkeClusterIn(r.Before, "cluster").is(c.id) {
			names = append(names, r.Before.Get("name").text())
		}
	}
	return names
}

// inlinePools returns the node_pool blocks of one side of the change, by name. The provider lists every pool of the cluster there.
func (c gkeCluster) inlinePools(side Value) map[string]Value {
	pools := map[string]Value{}
	blocks, _ := side.Get("node_pool").List()
	for _, block := range blocks {
		pools[block.Get("name").text()] = block
	}
	if len(blocks) == 0 && !c.Before.Get("remove_default_node_pool").True() {
		pools[gkeDefaultPool] = Value{secrets: side.secrets}.with("name", Value{data: gkeDefaultPool}).
			with("node_config", side.Get("node_config")).with("version", side.Get("node_version"))
	}
	return pools
}

// pools returns those that no other resource owns, each as if it were a resource.
func (c gkeCluster) pools() []gkePool {
	if c.Action == Create {
		return nil
	}
	var pools []gkePool
	before, after, separate := c.inlinePools(c.Before), c.inlinePools(c.After), c.separatePools()
	for _, name := range slices.Sorted(maps.Keys(before)) {
		r := Resource{Type: c.Type, Address: fmt.Sprintf("%s.node_pool[%q]", c.Address, name), Before: before[name], After: before[name]}
		if c.Action == Update {
			if block, listed := after[name]; listed {
				r.After = block
			}
			if name == gkeDefaultPool {
				c.changeDefaultPool(&r)
			}
		}
		if r.Action == NoOp && !r.Before.Equal(r.After) {
			r.Action = Update
		}
		if r.Action != NoOp || !slices.Contains(separate, name) {
			pools = append(pools, c.in.gkePool(r, c.Resource, c.id))
		}
	}
	return pools
}

func (c gkeCluster) changeDefaultPool(r *Resource) {
	if c.Changed("remove_default_node_pool") && !c.After.Get("remove_default_node_pool").Empty() {
		r.Action, r.After = Delete, Value{}
		return
	}
	for own, pools := range map[string]string{"node_config": "node_config", "node_version": "version"} {
		if c.Changed(own) {
			r.Before, r.After = r.Before.with(pools, c.Before.Get(own)), r.After.with(pools, c.After.Get(own))
		}
	}
}

// moveToZones gives a pool the cluster's new zones, since GKE applies those to every pool.
func (c gkeCluster) moveToZones(r *Resource) {
	stays := r.Action == NoOp || (r.Action == Update && !r.Changed("node_locations"))
	if c.Action != Update || !c.Changed("node_locations") || !stays {
		return
	}
	zones := Value{unknown: true}
	if c.After.Get("node_locations").Known() {
		var list []any
		for _, zone := range c.zones() {
			list = append(list, zone)
		}
		zones = Value{data: list}
	}
	r.Action, r.After = Update, r.After.with("node_locations", zones)
}

func joinZones(zones []string) string { return strings.Join(zones, " and ") }
