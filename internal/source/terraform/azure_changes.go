package terraform

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/impact"
	"github.com/poolwright/poolwright/internal/lists"
	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/source"
)

// The attributes of a pool by their effect, with the names that some had before version 4 of the provider.
var (
	aksLive = []string{
		"node_labels", "node_taints", "mode", "node_count", "min_count", "max_count", "auto_scaling_enabled", "enable_auto_scaling",
	}
	aksUpgrading = []string{"orchestrator_version", "os_sku"}
	// aksRotating are shown as an update, though the provider makes the pool again. Only a default pool can update the first two.
	aksRotating = []string{
		"name", "only_critical_addons_enabled",
		"vm_size", "zones", "availability_zones", "max_pods", "os_disk_size_gb", "os_disk_type", "vnet_subnet_id", "pod_subnet_id",
		"kubelet_config", "kubelet_disk_type", "linux_os_config", "snapshot_id", "fips_enabled", "ultra_ssd_enabled",
		"host_encryption_enabled", "enable_host_encryption", "node_public_ip_enabled", "enable_node_public_ip",
	}
	aksReplacing = []string{"priority", "eviction_policy", "spot_max_price", "os_type", "gpu_instance", "gpu_driver"}
)

const aksTemporaryName = "temporary_name_for_rotation"

// aksMostNodes is the largest pool that AKS allows.
const aksMostNodes = 1000

// changes returns one change, or two for a pool that is upgraded and scaled in.
func (p aksPool) changes() []source.Change {
	change := p.newChange(cmp.Or(p.Before.Get("name").text(), p.After.Get("name").text()))
	change.Fields = p.changedFields()
	size := p.sizeInState()
	var going []*corev1.Node
	switch {
	case p.Action == Forget:
	case !p.isDefault && p.owner.Action.Deletes() && !p.owner.Deferred:
		change.Summary = "goes with " + p.owner.Address
	case len(p.nodes) == 0 && size > 0 && p.reachesNodes():
		change.Summary = "its nodes are not in this cluster"
		change.Unchecked = missingNodes(p.Resource, size, "has the label "+source.AKSLabel+"="+change.CloudName+p.ofItsCluster())
	case p.elsewhere && p.Action != NoOp:
		change.Summary = "no running node changes"
	case p.elsewhere:
	case p.isDefault && p.Action.Deletes():
		p.deleteCluster(&change)
	case p.Action == Delete || p.movesAway():
		p.delete(&change)
	case p.Action.Replaces():
		p.replace(&change)
	case p.Action.Creates():
		p.create(&change)
	case p.rotates():
		p.rotate(&change)
	default:
		going = p.update(&change)
	}
	changes := []source.Change{change}
	if len(going) > 0 {
		removal := aksRemoval(&change, going, 0)
		changes = withShrink(change, removal, "AKS drains and deletes "+source.Count(len(going)))
	}
	if first := &changes[0]; touchesNodes(*first) {
		p.checkMatch(first)
		p.reportReimaging(first)
	}
	return changes
}

func (p aksPool) sizeInState() int {
	size := max(p.Before.Get("node_count").number(), p.Before.Get("min_count").number())
	if p.isDefault {
		return max(size, 1) // A system pool cannot be empty.
	}
	return size
}

func (p aksPool) ofItsCluster() string {
	if p.owner.Before.Get("node_resource_group").Empty() {
		return ""
	}
	return " and the node resource group of " + p.owner.Address
}

func (p aksPool) changedFields() []backend.Change {
	upgrading, live := backend.Roll, backend.Live
	if p.Action.Replaces() || p.rotates() {
		upgrading, live = backend.Replace, backend.Replace
	}
	fields := slices.Concat(
		p.fields(backend.Replace, aksRotating...), p.fields(backend.Replace, aksReplacing...),
		p.fields(upgrading, aksUpgrading...), p.fields(live, aksLive...),
	)
	if p.isDefault {
		for i := range fields {
			fields[i].Path = "default_node_pool." + fields[i].Path
		}
	}
	return fields
}

// reachesNodes is false for what can touch no pod, and so can pass without the pool's nodes.
func (p aksPool) reachesNodes() bool {
	if p.Action != Update {
		return p.Action.Deletes() || (p.Action == NoOp && p.upgrades())
	}
	count, known := p.count(p.Before.Get("node_count").number())
	shrinks := !known || count < p.Before.Get("node_count").number()
	return shrinks || p.rotates() || p.upgrades() || p.Changed("node_labels", "node_taints", "mode")
}

func (p aksPool) upgrades() bool { return p.Changed(aksUpgrading...) || len(p.reimagedBy()) > 0 }

// movesAway reports a pool that is made again in another cluster.
func (p aksPool) movesAway() bool {
	id, known := p.After.Get("kubernetes_cluster_id").Reveal()
	return p.Action.Replaces() && known && !strings.EqualFold(id, p.clusterID())
}

func (p aksPool) rotates() bool {
	migrates := func(values Value) bool {
		sku, _ := values.Get("os_sku").Reveal()
		return strings.HasPrefix(sku, "Ubuntu") || strings.HasPrefix(sku, "AzureLinux")
	}
	return p.Action == Update && (p.Changed(aksRotating...) || (p.Changed("os_sku") && !(migrates(p.Before) && migrates(p.After))))
}

func (p aksPool) autoscales() bool {
	return p.After.Get("auto_scaling_enabled").True() || p.After.Get("enable_auto_scaling").True()
}

// count returns the pool's size afterwards, given its size now.
func (p aksPool) count(now int) (count int, known bool) {
	count, known = p.After.Get("node_count").Int()
	switch before := p.Before.Get("node_count").number(); {
	case p.Action.Creates():
	case !p.Changed("node_count") || (p.autoscales() && (!known || count == 0)):
		count = now
	case count > before:
		count = max(count, now)
	}
	if !p.autoscales() {
		return count, known
	}
	least, leastKnown := p.After.Get("min_count").Int()
	most, mostKnown := p.After.Get("max_count").Int()
	return min(max(count, least), most), leastKnown && mostKnown
}

// resize fills in the group's nodes and its size afterwards. AKS runs the autoscaler itself, so a pool that has it on can grow.
func (p aksPool) resize(change *source.Change) {
	count, known := p.count(len(p.nodes))
	if !known {
		change.Unchecked = unknownValue("node_count, min_count or max_count")
	}
	change.Group.Nodes, change.Group.Scaling = source.Names(p.nodes), fixedSize(min(count, aksMostNodes), 0)
	if p.autoscales() {
		change.Group.Scaling.Max = min(p.After.Get("max_count").number(), aksMostNodes)
	}
}

// aksRemoval is how AKS empties a pool that it deletes, or the nodes that it scales in. It does not say how many it drains together.
func aksRemoval(change *source.Change, nodes []*corev1.Node, surge int) impact.Removal {
	if len(nodes) > 1 {
		change.Notes = append(change.Notes, "AKS drains within budgets, and is taken to drain all the nodes that it deletes at once")
	}
	return impact.Removal{Nodes: source.Names(nodes), MaxSurge: surge, Successor: true, Tool: &impact.Tool{Name: "AKS", CordonsAll: true}}
}

func (p aksPool) delete(change *source.Change) {
	change.Summary, change.Group.Nodes = "AKS drains and deletes "+source.Count(len(p.nodes)), source.Names(p.nodes)
	if p.movesAway() {
		change.Notes = append(change.Notes, "its replacement is in another cluster")
	}
	change.Group.Removal = aksRemoval(change, p.nodes, 0)
}

func (p aksPool) create(change *source.Change) {
	p.resize(change)
	p.launch(change, p.After.Get("name"))
	change.Summary = "AKS adds " + source.Count(change.Group.Scaling.Count)
}

func (p aksPool) replace(change *source.Change) {
	p.resize(change)
	p.launch(change, p.After.Get("name"))
	count, surge := change.Group.Scaling.Count, 0
	change.Summary = fmt.Sprintf("AKS drains and deletes %s, and only then adds %d", source.Count(len(p.nodes)), count)
	if p.Action == CreateThenDelete {
		change.Summary, surge = fmt.Sprintf("AKS adds %s, and then drains and deletes %d", source.Count(count), len(p.nodes)), count
		if !p.Changed("name") {
			change.Unchecked = "the apply will fail: create_before_destroy makes the new pool while the old one has its name; give it another name"
		}
	}
	if count < len(p.nodes) {
		change.Notes = append(change.Notes, "a replacement starts at the size in the code, whatever ignore_changes says")
	}
	if unchecked := p.in.mayChangeCluster(p.Resource, "kubernetes_cluster_id", aksClusterType); unchecked != "" {
		change.Unchecked = unchecked
	} else if !p.After.Get("kubernetes_cluster_id").Known() {
		change.Notes = append(change.Notes, "kubernetes_cluster_id is known only after apply, and is taken to stay the same")
	}
	change.Group.Removal = aksRemoval(change, p.nodes, surge)
}

// rotate is judged on its first half, in which the pool's name is on no node. The second half moves the same pods between like nodes.
func (p aksPool) rotate(change *source.Change) {
	name, temporary := p.After.Get("name"), p.After.Get(aksTemporaryName)
	change.Action = plan.Replace
	change.Summary = "AKS replaces " + source.Count(len(p.nodes)) + " twice, through a temporary pool"
	switch {
	case temporary.Empty():
		change.Unchecked = "the apply will fail: this change makes the pool again, and so needs " + aksTemporaryName + "; set it, and plan again"
		return
	case temporary.Equal(name):
		change.Unchecked = aksTemporaryName + " is the pool's own name, and the provider deletes the pool of that name; give it another"
		return
	case temporary.Equal(p.Before.Get("name")):
		change.Summary = "AKS replaces " + source.Count(len(p.nodes)) + " of the temporary pool, to finish an earlier rotation"
	default:
		name = temporary
		change.Notes = append(change.Notes, fmt.Sprintf("the plan shows an update, but the provider makes the pool %s, deletes this one, "+
			"makes it again and deletes %[1]s: pods move twice, and in between no node has this pool's name", temporary))
	}
	p.resize(change)
	p.launch(change, name)
	change.Group.KeepNameFix = "add the new pool as a resource of its own, and move the workload to it first"
	leftOver := lists.Filter(p.nodesNamed(temporary.text()), func(node *corev1.Node) bool { return !slices.Contains(p.nodes, node) })
	if len(leftOver) > 0 {
		change.Group.Nodes = append(change.Group.Nodes, source.Names(leftOver)...)
		change.Notes = append(change.Notes, fmt.Sprintf("a pool named %s exists, and the provider will use it and then delete it", temporary))
	}
	change.Group.Removal = aksRemoval(change, slices.Concat(p.nodes, leftOver), change.Group.Scaling.Count)
}

// update is for a pool that stays, changed or not. It returns the nodes that a lower count takes.
// The provider sends an upgrade and a count in one request, and AKS does not say which comes first, so the upgrade is sized for all nodes.
func (p aksPool) update(change *source.Change) (going []*corev1.Node) {
	p.resize(change)
	group := &change.Group
	if len(p.nodes) == 0 {
		p.launch(change, p.After.Get("name"))
		group.NewTemplate = false
	}
	before, after := p.registration(p.Before), p.registration(p.After)
	if len(p.nodes) > 0 {
		keepMachines(group, p.nodes, before, after)
		group.Relabelled = relabelled(p.nodes, before, after)
		p.requireKnown(change, "node_labels", "node_taints", "mode")
		p.in.reportNoExecute(change, p.nodes, before, after)
	}
	if !p.reachesNodes() || len(p.nodes) == 0 {
		p.leaveNodes(change)
		return nil
	}
	going = p.in.mayGo(p.nodes, len(p.nodes)-group.Scaling.Count)
	switch {
	case p.upgrades():
		p.upgrade(change)
		clear(group.Relabelled)
	case len(going) > 0:
	case len(group.Relabelled) > 0:
		change.Summary = "AKS changes the labels or taints of " + source.Count(len(p.nodes))
	default:
		p.leaveNodes(change)
	}
	return going
}

// leaveNodes is for an update that touches no pod. What is not known of it only keeps it from counting as room.
func (p aksPool) leaveNodes(change *source.Change) {
	if change.Unchecked != "" {
		change.Unchecked, change.Group, change.Machines.Unknown = "", impact.NodeGroupChange{}, true
	}
	if p.Action == NoOp {
		change.Notes = nil
		return
	}
	change.Summary = "no running node changes"
	if p.isDefault && p.owner.Changed("kubernetes_version") {
		change.Notes = append(change.Notes, "kubernetes_version upgrades the control plane; each pool follows its orchestrator_version")
	}
}

func (p aksPool) upgrade(change *source.Change) {
	const defaultSurge, defaultDrainMinutes = "10%", 30
	settings, group, count := p.After.Get("upgrade_settings"), &change.Group, len(p.nodes)
	surge, unavailable := settings.Get("max_surge").text(), settings.Get("max_unavailable").text()
	if surge == "" && aksShare(unavailable, count) == 0 && !p.After.Get("priority").Is("Spot") {
		surge = defaultSurge
	}
	tool := &impact.Tool{Name: "AKS", AtOnce: min(max(aksShare(surge, count)+aksShare(unavailable, count), 1), count)}
	group.Removal = impact.Removal{
		Nodes: group.Nodes, MaxSurge: min(aksShare(surge, count), count), Tool: tool,
		DrainTimeout: time.Duration(cmp.Or(settings.Get("drain_timeout_in_minutes").number(), defaultDrainMinutes)) * time.Minute,
	}
	change.Action, change.Summary = plan.Roll, fmt.Sprintf("AKS upgrades %s, %d at a time", source.Count(count), tool.AtOnce)
	p.requireKnown(change, "upgrade_settings.max_surge", "upgrade_settings.max_unavailable")
	if p.forcesUpgrade() {
		tool.Name, tool.Method, tool.Fix = "the forced upgrade", impact.Terminates, "turn off force_upgrade_enabled on "+p.owner.Address
	}
	if settings.Get("undrainable_node_behavior").Is("Cordon") {
		change.Notes = append(change.Notes, "a node that cannot be drained stays behind, cordoned, and the upgrade goes on")
	}

	// Labels that were put on the nodes through Kubernetes do not reach new ones.
	group.NewTemplate = true
	byHand, kubelet := p.in.unlisted(p.nodes, p.registration(p.Before)).labels, p.kubeletVersion(change)
	for i := range group.Templates {
		template := &group.Templates[i]
		maps.DeleteFunc(template.Labels, func(key, _ string) bool { return byHand[key] != "" })
		if p.Changed("orchestrator_version") {
			template.Status.NodeInfo.KubeletVersion = kubelet
		}
	}
}

// aksShare reads a number of nodes, or a percentage of them.
func aksShare(text string, nodes int) int {
	digits, isPercentage := strings.CutSuffix(text, "%")
	number, _ := strconv.ParseUint(digits, 10, 16) // AKS refuses anything else.
	if isPercentage {
		return percentOf(nodes, int(number))
	}
	return int(number)
}

func (p aksPool) requireKnown(change *source.Change, paths ...string) {
	for _, path := range paths {
		if !p.After.Get(path).Known() {
			change.Unchecked = cmp.Or(change.Unchecked, unknownValue(path))
		}
	}
}
