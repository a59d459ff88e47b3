package terraform

import (
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolwright/poolwright/internal/impact"
	"github.com/poolwright/poolwright/internal/lists"
	"github.com/poolwright/poolwright/internal/source"
)

// This file finds the AKS pools of a plan, with their clusters and nodes. azure_changes.go says
// what the provider does to each, and azure_nodes.go what its new nodes are like.

const (
	aksClusterType = "azurerm_kubernetes_cluster"
	aksPoolType    = "azurerm_kubernetes_cluster_node_pool"
)

// aksClusterLabel holds the name of the node resource group.
const aksClusterLabel = "kubernetes.azure.com/cluster"

// aksPool is a pool's resource, or the default pool of a cluster's.
type aksPool struct {
	// Resource has the values of the pool alone.
	Resource
	in *input
	// owner is its cluster, or the zero value if the plan lacks that.
	owner     Resource
	isDefault bool
	nodes     []*corev1.Node
	// elsewhere says that it has no nodes here, and that the plan shows it to be of another cluster.
	elsewhere bool
}

func readAKS(_ context.Context, in *input, resources []Resource) []source.Change {
	pools := make([]aksPool, len(resources))
	for i, r := range resources {
		pools[i] = in.newAKSPool(r)
	}
	markOtherClusters(pools)
	var changes []source.Change
	var onlyAdding []int
	for _, pool := range pools {
		if pool.Action.Creates() && !pool.deletesNodes() {
			onlyAdding = append(onlyAdding, len(changes))
		}
		changes = append(changes, pool.changes()...)
	}
	// What is unknown of a new pool matters only if pods may have to move to it.
	if !slices.ContainsFunc(changes, touchesNodes) {
		for _, i := range onlyAdding {
			if changes[i].Unchecked != "" {
				changes[i].Unchecked, changes[i].Group, changes[i].Machines.Unknown = "", impact.NodeGroupChange{}, true
			}
		}
	}
	return changes
}

func (p aksPool) deletesNodes() bool { return p.Action.Deletes() && len(p.nodes)+p.sizeInState() > 0 }

func (in *input) newAKSPool(r Resource) aksPool {
	pool := aksPool{Resource: r, in: in, isDefault: r.Type == aksClusterType}
	if pool.isDefault {
		pool.owner, pool.Before, pool.After = r, r.Before.Get("default_node_pool"), r.After.Get("default_node_pool")
	} else {
		pool.owner = in.aksCluster(pool.clusterID())
	}
	if r.Action != CreateAndForget {
		pool.nodes = pool.nodesNamed(pool.Before.Get("name").text())
	}
	if nodes, given := in.selected(r); given && r.Action != Create && r.Action != CreateAndForget {
		pool.nodes = nodes
	}
	return pool
}

// clusterID is in lower case, as Azure returns IDs in any. It is empty for a new pool if it is not known.
func (p aksPool) clusterID() string {
	id := p.Before.Get("kubernetes_cluster_id")
	switch {
	case p.isDefault:
		id = p.owner.Before.Get("id")
	case p.Action == Create:
		id = p.After.Get("kubernetes_cluster_id")
	}
	text, _ := id.Reveal()
	return strings.ToLower(text)
}

// aksCluster prefers a resource to a data source, which cannot show that the cluster changes.
func (in *input) aksCluster(id string) (found Resource) {
	for _, r := range in.plan.ofType(aksClusterType) {
		own, _ := r.Before.Get("id").Reveal()
		if id != "" && strings.EqualFold(own, id) && (found.Address == "" || found.Data) {
			found = r
		}
	}
	return found
}

// nodesNamed returns the nodes of the pool of that name in this pool's cluster. Names such as "system" recur in every cluster.
func (p aksPool) nodesNamed(name string) []*corev1.Node {
	nodes := source.WithLabel(p.in.snapshot.Nodes, source.AKSLabel, name)
	if len(nodes) == 0 {
		nodes = source.WithLabel(p.in.snapshot.Nodes, "agentpool", name)
	}
	return lists.Filter(nodes, p.sharesCluster)
}

// sharesCluster compares the node resource group, which a label holds as far as it fits. It is true if either side lacks it.
func (p aksPool) sharesCluster(node *corev1.Node) bool {
	const cutAt = 60 // A label has at most 63 characters, and cannot end in punctuation.
	group, _ := p.owner.Before.Get("node_resource_group").Reveal()
	label := node.Labels[aksClusterLabel]
	if len(label) >= cutAt {
		group = group[:min(len(group), len(label))]
	}
	return group == "" || label == "" || strings.EqualFold(group, label)
}

// markOtherClusters keeps another cluster's new or empty pool from counting as room in this one.
func markOtherClusters(pools []aksPool) {
	var here []string
	newCluster := false
	for _, pool := range pools {
		if len(pool.nodes) > 0 && pool.clusterID() != "" {
			here = append(here, pool.clusterID())
		}
		newCluster = newCluster || (pool.isDefault && pool.Action.Creates())
	}
	for i, pool := range pools {
		switch id := pool.clusterID(); {
		case len(pool.nodes) > 0:
		case pool.isDefault || (id == "" && newCluster):
			pools[i].elsewhere = true
		case id != "" && len(here) > 0:
			pools[i].elsewhere = !slices.Contains(here, id)
		default:
			pools[i].elsewhere = !slices.ContainsFunc(pool.in.snapshot.Nodes, pool.sharesCluster)
		}
	}
}

// checkMatch is for a pool whose cluster is not in the plan. Only the default name of a node resource group can then tell the cluster.
func (p aksPool) checkMatch(change *source.Change) {
	_, byHand := p.in.selected(p.Resource)
	id := strings.Split(p.clusterID(), "/") // /subscriptions/S/resourceGroups/GROUP/providers/P/managedClusters/CLUSTER
	if byHand || p.owner.Address != "" || len(id) != 9 {
		return
	}
	expected := "mc_" + id[4] + "_" + id[8] + "_"
	for _, label := range labelValues(p.nodes, aksClusterLabel) {
		group := strings.ToLower(label)
		if strings.HasPrefix(group, "mc_") && !strings.HasPrefix(group, expected) && !strings.HasPrefix(expected, group) {
			change.Unchecked = ofAnotherCluster(p.Resource, "the nodes here are in the resource group "+label)
			return
		}
	}
}

// aksReimaging are the settings of a cluster for which AKS reimages every pool, as it does in an upgrade.
var aksReimaging = []string{
	"network_profile.network_plugin_mode", "network_profile.network_policy",
	"network_profile.network_data_plane", "network_profile.ebpf_data_plane", // The second is its name before version 4.
}

// reimagedBy returns those of aksReimaging that the plan changes.
func (p aksPool) reimagedBy() []string {
	return lists.Filter(aksReimaging, func(path string) bool { return p.owner.Action == Update && p.owner.Changed(path) })
}

// reportReimaging says why a pool rolls, and warns, once for the cluster, of the pools that the plan does not have.
func (p aksPool) reportReimaging(change *source.Change) {
	settings := strings.Join(p.reimagedBy(), " and ")
	if settings == "" {
		return
	}
	change.Notes = append(change.Notes, "AKS reimages every pool for the change of "+settings+" in "+p.owner.Address)
	if !p.isDefault {
		return
	}
	planned := map[string]bool{p.Before.Get("name").text(): true}
	for _, r := range p.in.plan.ofType(aksPoolType) {
		if !r.Data {
			planned[r.Before.Get("name").text()] = true
		}
	}
	others := lists.Filter(p.in.snapshot.Nodes, func(node *corev1.Node) bool {
		name := node.Labels[source.AKSLabel]
		return name != "" && !planned[name]
	})
	if len(others) > 0 {
		assume(change, "AKS also reimages "+source.Count(len(others))+" of pools that are not in this plan",
			"run poolwright check, which tries a roll of each pool")
	}
}

// deleteCluster takes every node, whichever resource its pool has.
func (p aksPool) deleteCluster(change *source.Change) {
	names := source.Names(p.in.snapshot.Nodes)
	change.Summary = "AKS deletes the cluster, and its " + source.Count(len(names))
	change.Notes = append(change.Notes, "every object in the cluster goes with it, and a new cluster starts empty")
	tool := &impact.Tool{
		Name: "deleting the cluster", Method: impact.Terminates,
		Fix: "move the workloads to another cluster first, or undo the change that deletes this one",
	}
	change.Group = impact.NodeGroupChange{Nodes: names, Removal: impact.Removal{Nodes: names, Tool: tool}}
}

// forcesUpgrade reports a cluster whose upgrades go past budgets.
func (p aksPool) forcesUpgrade() bool {
	override := p.owner.After.Get("upgrade_override")
	text, _ := override.Get("effective_until").Reveal()
	until, err := time.Parse(time.RFC3339, text)
	return override.Get("force_upgrade_enabled").True() && (err != nil || until.After(p.in.snapshot.Time))
}

// followsControlPlane reports a version that the same plan takes the control plane to, or may. That upgrade comes first.
func (p aksPool) followsControlPlane(kubelet string) bool {
	planned, _ := p.owner.After.Get("kubernetes_version").Reveal()
	return p.owner.Changed("kubernetes_version") && isNewerMinor(kubelet, p.in.snapshot.ServerVersion) && !isNewerMinor(kubelet, planned)
}
