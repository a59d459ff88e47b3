package terraform

import (
	"cmp"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolwright/poolwright/internal/impact"
	"github.com/poolwright/poolwright/internal/lists"
	"github.com/poolwright/poolwright/internal/source"
)

// gkeBudgetLimit is how long GKE lets budgets hold up a drain.
const gkeBudgetLimit = time.Hour

// gkePool is a google_container_node_pool, or a cluster's node_pool block.
type gkePool struct {
	Resource
	in *input
	// owner is the resource that declares it.
	owner   Resource
	cluster gkeClusterID
	nodes   []*corev1.Node
}

func (in *input) gkePool(r, owner Resource, id gkeClusterID) gkePool {
	in.plannedGKECluster(id).moveToZones(&r)
	return gkePool{r, in, owner, id, in.gkeNodes(owner, id, r.Before.Get("name").text())}
}

func (p gkePool) name() string { return p.present().Get("name").text() }

// zonesNow falls back on the nodes, since the provider had no node_locations before version 3.
func (p gkePool) zonesNow() []string {
	zones, _ := p.Before.Get("node_locations").Texts()
	if len(zones) == 0 {
		return labelValues(p.nodes, corev1.LabelTopologyZone)
	}
	return zones
}

// sizeByPlan is how many nodes the state says that it has. Its node_count is an average over the zones.
func (p gkePool) sizeByPlan() int {
	count := p.Before.Get("node_count")
	if count.Null() {
		count = p.Before.Get("initial_node_count")
	}
	return count.number() * max(len(p.zonesNow()), 1)
}

func (p gkePool) isMissing() bool { return len(p.nodes) == 0 && p.sizeByPlan() > 0 }

// changes returns one change, or two where some of the pool's nodes fare differently from others.
func (p gkePool) changes() []source.Change {
	policy := p.Before.Get("deletion_policy")
	switch {
	case p.Action == NoOp:
		return []source.Change{p.unchanged("")}
	case p.Action == Create:
		return []source.Change{p.creation()}
	case p.Action == Update:
		return p.update()
	case p.Action.Deletes() && policy.Is("PREVENT"):
		change := p.unchanged("its nodes stay: deletion_policy is PREVENT")
		assume(&change, "the apply will fail, so what it would do otherwise is not checked",
			"change deletion_policy by itself, and plan again")
		return p.besideSuccessor(change, p.Action == CreateThenDelete)
	case p.Action.Deletes() && policy.Is("ABANDON"):
		return p.besideSuccessor(p.unchanged("its nodes stay: deletion_policy is ABANDON"), p.Action.Creates())
	case p.Action.Deletes():
		return []source.Change{p.deletion()}
	default:
		return p.besideSuccessor(p.unchanged("its nodes stay"), p.Action.Creates())
	}
}

// unchanged is for a pool that stays as it is, and may have room to grow.
func (p gkePool) unchanged(summary string) source.Change {
	change := p.newChange(p.name())
	change.Summary = summary
	same := p
	same.Action, same.After = NoOp, p.Before
	change.Group = impact.NodeGroupChange{Nodes: source.Names(p.nodes), Scaling: same.scaling(len(p.nodes), p.zonesNow())}
	described := source.Change{Group: change.Group}
	if !p.isMissing() && same.describeNodes(&described, p.zonesNow()) == "" {
		change.Group = described.Group
	} else {
		change.Group.Scaling = fixedSize(len(p.nodes), 0)
	}
	return change
}

// besideSuccessor adds the pool that is made while the old one stays.
func (p gkePool) besideSuccessor(old source.Change, creates bool) []source.Change {
	switch {
	case !creates:
		return []source.Change{old}
	case !p.Changed("name"):
		old.Notes = append(old.Notes, gkeNameTaken)
		return []source.Change{old}
	}
	p.Action, p.Address, p.Before, p.nodes = Create, p.Address+":new", Value{}, nil
	return []source.Change{old, p.creation()}
}

const gkeNameTaken = "the new pool has the name of the old one, which still exists then, so the apply will fail; use name_prefix"

func (p gkePool) creation() source.Change {
	change := p.newChange(p.name())
	lacking := p.addNewPool(&change)
	change.Summary = "create with " + source.Count(change.Group.Scaling.Count)
	if lacking != "" {
		change.Summary, change.Group, change.Unchecked = "create", impact.NodeGroupChange{}, lacking
	}
	return change
}

// addNewPool gives a change the size and the nodes of a pool that is created, or returns what it lacks.
func (p gkePool) addNewPool(change *source.Change) (lacking string) {
	zones := p.newZones(change)
	if len(zones) == 0 {
		return "its zones are not in the plan; set node_locations"
	}
	// Whichever of the two is left out is unknown, and the provider takes it for 0.
	count, initial := p.After.Get("node_count"), p.After.Get("initial_node_count")
	if !count.Known() && !initial.Known() && p.After.Get("autoscaling").Empty() {
		return "neither node_count nor initial_node_count is known; set one, since the pool may otherwise have no nodes"
	}
	if count.number() > 0 && initial.number() > 0 {
		assume(change, "the provider refuses to create a pool with both node_count and initial_node_count", "remove one of them")
	}
	change.Group.NewTemplate = true
	change.Group.Scaling = p.scaling(cmp.Or(count.number(), initial.number())*len(zones), zones)
	return p.describeNodes(change, zones)
}

// newZones returns those of a pool that is created. One that names none gets its cluster's.
func (p gkePool) newZones(change *source.Change) []string {
	if zones, known := p.After.Get("node_locations").Texts(); known && len(zones) > 0 {
		return zones
	}
	if zones := p.in.plannedGKECluster(p.cluster).zones(); len(zones) > 0 {
		return zones
	}
	zones := p.zonesNow()
	if len(zones) == 0 {
		zones = labelValues(lists.Filter(p.in.snapshot.Nodes, p.cluster.mayHave), corev1.LabelTopologyZone)
	}
	if len(zones) > 0 {
		change.Notes = append(change.Notes, "it gets its cluster's zones, which are taken to be "+joinZones(zones))
	}
	return zones
}

// scaling returns the pool's size with its autoscaler's maximum. A maximum that is unknown gives no room.
func (p gkePool) scaling(count int, zones []string) impact.Scaling {
	autoscaling := p.After.Get("autoscaling")
	most := cmp.Or(autoscaling.Get("total_max_node_count").number(), autoscaling.Get("max_node_count").number()*len(zones))
	return impact.Scaling{Count: count, Max: max(count, most)}
}

// deletion is for a replacement too.
func (p gkePool) deletion() source.Change {
	change, names := p.newChange(p.name()), source.Names(p.nodes)
	change.Fields = p.poolFields()
	change.Group = impact.NodeGroupChange{Nodes: names, Removal: impact.Removal{Nodes: names, Tool: p.deletionTool(), Successor: true}}
	deletes := "delete " + source.Count(len(names)) + " at once"
	change.Summary = deletes
	if p.Action.Replaces() {
		p.addReplacement(&change)
		creates := "create " + source.Count(change.Group.Scaling.Count)
		change.Summary = deletes + ", then " + creates
		if p.Action == CreateThenDelete {
			change.Summary = creates + ", then " + deletes
		}
	}
	p.checkMatch(&change)
	return change
}

func (p gkePool) deletionTool() *impact.Tool {
	drain := p.Before.Get("node_drain_config")
	if !drain.Get("respect_pdb_during_node_pool_deletion").True() {
		return &impact.Tool{Name: "GKE", Method: impact.Terminates,
			Fix: "first apply node_drain_config.respect_pdb_during_node_pool_deletion = true by itself, or drain the pool into a new one"}
	}
	limit, _ := time.ParseDuration(drain.Get("pdb_timeout_duration").text())
	return &impact.Tool{Name: "GKE", CordonsAll: true, BudgetLimit: cmp.Or(limit, gkeBudgetLimit),
		Fix: "raise node_drain_config.pdb_timeout_duration, or drain the pool into a new one"}
}

func (p gkePool) addReplacement(change *source.Change) {
	if to := gkeClusterIn(p.After, "cluster"); to.name != "" && !to.is(p.cluster) {
		change.Notes = append(change.Notes, "the new pool is in another cluster, so it takes none of these pods")
		return
	}
	if change.Unchecked = p.in.mayChangeCluster(p.Resource, "cluster", gkeClusterType); change.Unchecked != "" {
		return
	}
	if change.Unchecked = p.addNewPool(change); change.Unchecked != "" {
		return
	}
	if count := change.Group.Scaling.Count; count < len(p.nodes) {
		change.Notes = append(change.Notes,
			fmt.Sprintf("it has %s, and comes back with the %d that its configuration starts it with", source.Count(len(p.nodes)), count))
	}
	if p.Action == CreateThenDelete {
		change.Group.Removal.MaxSurge = change.Group.Scaling.Count
		if !p.Changed("name") {
			change.Notes = append(change.Notes, gkeNameTaken)
		}
	}
}

// checkMatch is for a change that reaches running nodes, and so must have found the right ones.
func (p gkePool) checkMatch(change *source.Change) {
	_, byHand := p.in.selected(p.owner)
	switch {
	case p.isMissing():
		sought := fmt.Sprintf("has the label %s=%s in its project and region", source.GKELabel, p.name())
		change.Unchecked = missingNodes(p.owner, p.sizeByPlan(), sought)
	case !byHand:
		checkInstanceGroups(change, p.owner, p.nodes, p.Before)
	}
}
