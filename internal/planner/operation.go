package planner

import (
	"cmp"
	"path"
	"slices"
	"strings"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/impact"
	"github.com/poolwright/poolwright/internal/kube"
	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/rollout"
)

// Operation is the work for one document, decided once. The plan prints it, the
// workload check judges it, and the executor runs it. None of them decides again.
type Operation struct {
	Doc v1.Object
	// name is what Name returns.
	name string
	// Action is the plan's word for the Operation, and Strategy how it is carried out.
	Action   plan.Action
	Strategy plan.Strategy
	// Deferred marks work that is left for later, whole, as a replacement is by --no-roll.
	Deferred bool
	// Wave is the pool's, or the first that needs a dependency.
	Wave int32
	// WindowClosed is what CheckWindow said when the Operation was decided.
	WindowClosed *rollout.WindowClosed
	// Goal identifies what the Operation leads to. It stays the same from the first plan to the last.
	Goal string

	// Approval ties it to the plan that the request expects, or else to the nodes that it names.
	Approval string

	// Desired is the resource to end with. It is nil for a deletion.
	Desired *backend.Desired
	// Retire are the resources to empty and delete.
	Retire []backend.Observed
	// Restore are the pools that going back leaves as they were before their rollout.
	Restore []backend.Observed
	// Orphans are unused parts, and resources that are already being deleted.
	Orphans []backend.Observed
	// Changes are Desired's, and whatever else keeps the plan from being empty.
	Changes []backend.Change
	Notes   []string

	// WriteSettings says that Desired must be applied.
	WriteSettings bool
	// NativeBackend says that the pool's cloud has a roll of its own, and
	// NativeRoll that this Operation uses it.
	NativeBackend, NativeRoll bool
	// OnlyAwait narrows NativeRoll to the wait for a roll that the cloud has begun already.
	OnlyAwait bool
	// BudgetsExcused says that an exhausted budget is no blocker, since the cloud is rolling a pool of the cluster already.
	// No further roll may then begin before Planner.BudgetInTheWay has found none.
	BudgetsExcused bool
	// Rollout says that Poolwright's own rollout runs on the pool that stays.
	Rollout bool
	// Replace says which of that pool's instances are replaced.
	Replace Replacement
	// Shrink says that a resource which stays is to have fewer machines.
	Shrink bool
	// EditsNodes says that running nodes get other labels or taints.
	EditsNodes bool

	// Instances are the running ones of the pool that stays, and Outdated are some of those.
	Instances, Outdated []backend.Instance
	// Retiring are the running instances of the pools in Retire.
	Retiring []backend.Instance
	// Spared names the nodes that a shrink takes last, since the check found blockers for their pods.
	Spared []string
	// Preemption is how far the check counted on that.
	Preemption impact.Preemption
	// Remove is how many running nodes go. Growth is how many more there will be, and may be negative.
	Remove, Growth int

	// Cluster is where the pool's nodes are. Unreachable, if set, says why they cannot be seen there.
	Cluster     *Cluster
	Unreachable error
	// NoDrain ends nodes without the cluster.
	NoDrain bool
	// Gates has the request's allowances and the document's.
	Gates rollout.Gates

	// Impact is what the workload check found. Refusal, if set, is why the
	// Operation must not run though no finding blocks it. Planner.Plan sets both.
	Impact  plan.Impact
	Refusal error

	// bound and successorRoll are as in match.
	bound         v1.Object
	successorRoll bool
	// nodesAskedFor are the request's Nodes, sorted. They stay the same in a rerun, when some have gone.
	nodesAskedFor []string
	// sharesName says that another of the run's Operations has its Name.
	sharesName bool
	// noRoom says why the cloud has no room for the first surge node.
	noRoom string
	// gatesPending says that the cloud finished its own roll while no run was watching, or after a gate had failed.
	gatesPending bool
	// correctsNodes says that nodes of a pool which is ours already lack its labels or taints.
	correctsNodes bool
	// postponed says that its drains would stall unless the other pools had their turns first.
	postponed bool
	// avoidable says that with --no-roll, no node would go.
	avoidable bool
	// pods are those of its cluster, if the workload check read them for it.
	pods []*cluster.Pod
	// checked is the change as that check judged it, with what it read of the cluster. It is nil if there was no check.
	checked *checkedChange
	// owners goes with pods, and is from Snapshot.Owners.
	owners map[string]string
	// plugins is what the workload check learnt of its nodes. The rollout's template nodes go by it too.
	plugins cluster.Plugins
	// addressesChecked says that the workload check has covered its subnets.
	addressesChecked bool
}

// Replacement says which instances of a pool are replaced. The zero value is none.
type Replacement struct {
	// Outdated replaces those that differ from the pool, or are marked for replacement.
	Outdated bool
	// OnRequest says that the command is poolwright roll, which changes no setting.
	OnRequest bool
	// MarkAll first marks every instance, as poolwright roll asks.
	MarkAll bool
	// OnlyNamed narrows that to the instances with these IDs.
	OnlyNamed bool
	IDs       []string
	// Rerun says that the pool's unfinished rollout was begun for the same nodes.
	Rerun bool
}

// Includes reports whether an instance is replaced.
func (r Replacement) Includes(instance backend.Instance) bool {
	if r.OnlyNamed {
		return slices.Contains(r.IDs, instance.ID)
	}
	return r.Outdated && instance.Outdated
}

// Name returns the document's name in messages, such as "prod/web", or "prod/web@staging" if two accounts have one.
func (op *Operation) Name() string { return cmp.Or(op.name, op.Doc.Identity().String()) }

// Label is Name, with the place if that is needed to tell its progress from another's.
func (op *Operation) Label() string {
	if !op.sharesName {
		return op.Name()
	}
	id := op.Doc.Identity()
	return op.Name() + " (" + path.Join(string(id.Backend), id.Account, id.Location) + ")"
}

func markSharedNames(ops []*Operation) {
	counts := map[string]int{}
	for _, op := range ops {
		counts[op.Name()]++
	}
	for _, op := range ops {
		op.sharesName = counts[op.Name()] > 1
	}
}

// Spec returns the spec of a document that is a pool.
func (op *Operation) Spec() *v1.PoolSpec { return &op.Doc.(*v1.WorkerPool).Spec }

// Image returns the AMI ID or the EKS release that the pool's new nodes get, or "".
func (op *Operation) Image() string {
	if op.Desired == nil || op.Desired.Pool() == nil {
		return ""
	}
	if block := op.Desired.Pool().Spec.AWS(); block != nil && block.Image != nil {
		return block.Image.String()
	}
	return ""
}

// Live returns the resource that stays, or nil if it is new or there is none.
func (op *Operation) Live() *backend.Observed {
	if op.Desired == nil {
		return nil
	}
	return op.Desired.Live
}

// LivePools returns the resources that stay, if any exist, and those to retire.
func (op *Operation) LivePools() []backend.Observed {
	if op.Live() == nil {
		return slices.Concat(op.Restore, op.Retire)
	}
	return append([]backend.Observed{*op.Live()}, op.Retire...)
}

// AllInstances returns the running instances of all those pools.
func (op *Operation) AllInstances() []backend.Instance {
	return slices.Concat(op.Instances, op.Retiring)
}

// Resumes reports whether one of those pools has an unfinished rollout.
func (op *Operation) Resumes() bool {
	return slices.ContainsFunc(op.LivePools(), func(pool backend.Observed) bool { return pool.Checkpoint != nil })
}

// HasSuccessor reports whether one of those pools was made to replace another.
func (op *Operation) HasSuccessor() bool { return slices.ContainsFunc(op.LivePools(), op.IsSuccessor) }

// Unfinished reports whether an earlier run has begun a change of nodes, of any kind, that is not over.
func (op *Operation) Unfinished() bool {
	return op.Resumes() || op.HasSuccessor() || slices.ContainsFunc(op.LivePools(), func(pool backend.Observed) bool { return pool.CloudRolling })
}

// IsSuccessor reports whether a pool was made to replace another of the Operation's.
func (op *Operation) IsSuccessor(pool backend.Observed) bool {
	return isSuccessor(pool, op.LivePools())
}

// ReplacesNodes reports whether new nodes take the place of running ones.
func (op *Operation) ReplacesNodes() bool {
	return op.Desired != nil && !op.Deferred && (len(op.Retiring) > 0 || (op.Replace.Outdated && len(op.Outdated) > 0))
}

// Settings returns those of a pool's rollout, as whoever rolls it reads them.
func (op *Operation) Settings() v1.Rollout {
	if op.Strategy == plan.Native {
		return op.Spec().Rollout
	}
	return op.Spec().OwnRollout()
}

// ChangesLabelsOrTaints reports whether the pool's own labels or taints change.
func (op *Operation) ChangesLabelsOrTaints() bool {
	return op.Desired != nil && slices.ContainsFunc(op.Desired.Changes, func(c backend.Change) bool {
		return c.Path == "taints" || strings.HasPrefix(c.Path, "labels.")
	})
}

// NodeEdits returns what brings an instance's node in line with its pool.
func (op *Operation) NodeEdits(instance backend.Instance) []kube.Edit {
	return []kube.Edit{rollout.SyncWithPool(*op.Desired, instance), kube.UndoRollout}
}

// OfKind returns the Operations on one kind of document.
func OfKind(ops []*Operation, kind string) []*Operation {
	return slices.DeleteFunc(slices.Clone(ops), func(op *Operation) bool { return op.Doc.Identity().Kind != kind })
}
