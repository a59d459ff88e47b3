package impact

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolwright/poolwright/internal/lists"
)

// Tool is how another tool than Poolwright takes nodes away. It implies no budget for a workload that has none,
// chooses no better order, and adds no node beyond its surge.
type Tool struct {
	// Name starts a sentence, as in "EKS" or "the instance refresh".
	Name   string
	Method Method
	// AtOnce is how many nodes go together. With 0, all do.
	AtOnce int
	// InOrder says that the nodes go in the order of Removal.Nodes. Otherwise the tool chooses.
	InOrder bool
	// CordonsAll says that every node that is to go takes no pods once the first drain begins.
	CordonsAll bool
	// BudgetLimit is how long a budget can hold up a drain before its pods go regardless. With 0, they never do.
	BudgetLimit time.Duration
	// WaitsOutRequests says that it keeps a node for as long as a pod asks, where that is a limited time.
	WaitsOutRequests bool
	// LaunchesAhead says that it is the provisioners' own autoscaler. It finds nodes for all of a node's pods before it evicts any,
	// and for one node after another unless all go together.
	LaunchesAhead bool
	// Fix says how to make the same change with a drain that honours budgets.
	Fix string
}

// Method is what becomes of the pods on a node that a Tool takes away.
type Method int

// The methods.
const (
	// Evicts drains the node with the Eviction API.
	Evicts Method = iota
	// Terminates ends the machine, or deletes its pods, with no regard to budgets.
	Terminates
	// Loses is an outage. Nobody chose it, and the Node objects outlast their machines.
	Loses
)

// drainsInSteps reports whether the way to the end state can be simulated.
func (r Removal) drainsInSteps() bool {
	return r.Turn > 0 || (r.Tool != nil && r.Tool.Method == Evicts && !r.Later && len(r.Nodes) > 0)
}

func (r Removal) isOutage() bool { return r.Tool != nil && r.Tool.Method == Loses }

// withoutLostZones keeps every group from launching nodes where an outage has taken them.
func withoutLostZones(nodes []*corev1.Node, changes []NodeGroupChange) []NodeGroupChange {
	lost := map[string]bool{}
	for _, change := range lists.Filter(changes, func(change NodeGroupChange) bool { return change.Removal.isOutage() }) {
		for _, node := range lists.Filter(nodes, func(node *corev1.Node) bool { return slices.Contains(change.Removal.Nodes, node.Name) }) {
			lost[zone(node)] = true
		}
	}
	if len(lost) == 0 {
		return changes
	}
	changes = slices.Clone(changes)
	for i := range changes {
		changes[i].Templates = lists.Filter(changes[i].Templates, func(template corev1.Node) bool { return !lost[zone(&template)] })
		changes[i].Scaling.SizedToPods = changes[i].Scaling.SizedToPods.withoutZones(lost)
	}
	return changes
}

// toolWording takes the names of a pool file's fields out of the fixes for another tool's group.
var toolWording = strings.NewReplacer(
	"the pool's size or size.max", "the group's size",
	"raise size.max", "add a node",
	"set rollout.maxSurge: 1", "add the new nodes before the old ones go",
	"lower rollout.maxSurge", "replace fewer nodes at once",
	"raise rollout.drainTimeout", "give the drain more time",
	"out of machineTypes", "out of its machine types",
	"name the machineTypes", "name its machine types",
	ownRollFix, "drain the nodes into a new group instead",
	"set kubernetesVersion, or check", "check",
	"set kubernetesVersion", "set its version",
	"; if these nodes are what ails them, --delete-unready deletes the pods that are not Ready on outdated nodes", "",
)
