package planner

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/kube"
	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/rollout"
)

// decide is the one place that works out what a change will do. It does no I/O.
func decide(m *match, r Request) *Operation {
	op := &Operation{
		Doc: m.doc, name: m.name, Desired: m.desired, Retire: m.retire, Orphans: m.orphans, Retiring: m.retiring(),
		Strategy: plan.Unchanged, Goal: goalOf(m.doc, m.desired), bound: m.bound, successorRoll: m.successorRoll,
		NativeBackend: m.nativeBackend, Cluster: m.cluster, NoDrain: r.NoDrain, Deferred: m.deferred(r),
		Replace:       Replacement{Outdated: !r.NoRoll, OnRequest: r.Roll, MarkAll: m.markAll, OnlyNamed: len(r.Nodes) > 0, IDs: m.chosen},
		nodesAskedFor: slices.Sorted(slices.Values(r.Nodes)),
		// Only hosts that run nothing ever go, so only a pool needs the workload check.
		Impact: plan.Impact{Checked: !isPool(m.doc)},
	}
	if isPool(m.doc) {
		op.Gates, op.Wave = gates(op, r), op.Spec().Rollout.Wave
	}
	if m.goingBack {
		decideGoingBack(op, m, r)
		return op
	}
	live := op.Live()
	if live != nil {
		op.Desired.Named = m.chosen
		op.Instances, op.Outdated = backend.Active(m.desired.Instances), backend.Outdated(m.desired.Instances)
		op.Shrink = live.Count > m.desired.Count
	}
	if m.desired != nil {
		op.Growth = m.desired.Count - len(op.AllInstances())
		op.WriteSettings = live == nil || len(m.desired.Changes) > 0 || live.Count != m.desired.Count ||
			live.Checkpoint != nil || live.NeedsAdoption() || len(m.retire) > 0 || op.renewsInPlace(r)
	}
	op.Unreachable = checkCluster(op)
	if m.desired != nil && isPool(m.doc) {
		op.Desired.LiftedTaints = op.LiftedTaints(op.Spec())
	}
	op.gatesPending = live != nil && len(op.Outdated) == 0 && slices.Contains(m.cloudRollGoals, op.Goal) && !r.NoRoll && !r.Roll && !r.NoDrain

	outOfSync := nodesOutOfSync(op)
	op.EditsNodes = len(op.Instances) > 0 && (op.ChangesLabelsOrTaints() || outOfSync > 0)
	op.correctsNodes = outOfSync > 0 && !live.NeedsAdoption()
	op.Changes = allChanges(op, outOfSync)
	if op.renewsInPlace(r) && len(op.Changes) == 0 && len(op.Instances) == 0 {
		op.Changes = []backend.Change{{
			Path: "nodes", Note: "new ones no longer start with " + m.desired.StaleLaunch, Disruption: backend.Disruption{Effect: backend.Live},
		}}
	}
	op.Action = action(op)
	chooseStrategy(op, r)
	op.WindowClosed = op.CheckWindow()
	op.Notes = append(notes(op, outOfSync), windowNotes(op)...)
	switch {
	case r.Expect != "":
		op.Approval, op.Replace.Rerun = op.approval(r.Expect, op.removal(), m.renews), op.ApprovedBy(r.Expect, nil)
	case op.Replace.OnlyNamed:
		op.Approval, op.Replace.Rerun = approvalOfNodes(op.Goal, r.Nodes), m.isRolling(r.Nodes)
	case m.renews:
		op.Approval = approvalOfNodes(op.Goal, nil)
	}
	if !r.NoRoll && !r.Roll && op.Remove > 0 {
		// Decide again with --no-roll, to learn whether that would spare every node.
		r.NoRoll = true
		op.avoidable = decide(m, r).Remove == 0
	}
	return op
}

func gates(op *Operation, r Request) rollout.Gates {
	gates := rollout.Gates{
		Allow: slices.Concat(r.Allow, op.Spec().Rollout.Allow), DeleteUnready: r.DeleteUnready, StopAfterCanary: r.StopAfterCanary,
	}
	if !r.IgnoreWindow {
		gates.Window = op.Spec().Rollout.Window
	}
	if r.Verify != nil {
		gates.Verify = func(ctx context.Context, stage rollout.Stage, newNodes []string) error {
			return r.Verify(ctx, op.Name(), stage, newNodes)
		}
	}
	return gates
}

// goalOf digests a resolved document. Want is nil for a deletion.
func goalOf(doc v1.Object, want *backend.Desired) string {
	facts := []string{backend.IdentityDigest(doc.Identity())}
	if want != nil {
		facts = append(facts, valuesOf(cmp.Or(want.Requested, want.Object)), want.Fingerprint)
	}
	return backend.Digest(facts...)
}

// valuesOf returns the fields of a resolved document, for a digest.
func valuesOf(object v1.Object) string {
	values, _ := json.Marshal(backend.Values(object)) // They were decoded from JSON.
	return string(values)
}

func action(op *Operation) plan.Action {
	switch {
	case op.Desired == nil && len(op.Retire)+len(op.Orphans) == 0:
		return plan.None
	case op.Desired == nil:
		return plan.Delete
	case op.successorRoll:
		return plan.Roll
	case len(op.Retire) > 0:
		return plan.Replace
	case op.Live() == nil:
		return plan.Create
	case len(op.Outdated) > 0 || backend.HasEffect(op.Desired.Changes, backend.Roll):
		return plan.Roll
	case len(op.Changes) > 0:
		return plan.Update
	default:
		return plan.None
	}
}

// chooseStrategy sets the Strategy, who removes nodes, and how many go.
func chooseStrategy(op *Operation, r Request) {
	switch {
	case op.Action == plan.None || op.Deferred:
		return
	case op.Desired == nil:
		op.Strategy, op.Remove = plan.DrainAndDelete, len(op.Retiring)
		return
	}
	live, replaced := op.Live(), 0
	if op.Replace.Outdated {
		replaced = len(op.Outdated)
	}
	native := cloudRolls(op, r)
	resumes := live != nil && live.Checkpoint != nil
	op.Rollout = isPool(op.Doc) && (resumes || op.Shrink || len(op.Retiring) > 0 || (replaced > 0 && !native))
	if !op.Rollout && replaced == 0 && !op.gatesPending {
		op.Strategy = plan.WriteOnly
		return
	}

	op.NativeRoll = native || op.gatesPending
	op.OnlyAwait = op.gatesPending || (native && live.CloudRolling && op.Spec().Rollout.Strategy != v1.StrategyNative)
	op.Remove = max(len(op.Instances)-op.Desired.Count, replaced) + len(op.Retiring)
	switch {
	case len(op.Retire) > 0:
		op.Strategy = plan.Successor
	case (native && replaced > 0) || !op.Rollout:
		op.Strategy = plan.Native
	default:
		op.Strategy = plan.InPlace
	}
}

// cloudRolls reports whether the pool's outdated nodes are the cloud's to replace.
func cloudRolls(op *Operation, r Request) bool {
	// A roll on request is always ours, since a cloud rolls only for a change of settings.
	if !op.NativeBackend || op.Live() == nil || r.NoRoll || r.Roll {
		return false
	}
	// Without strategy: native, this is true only for a pool that can have no successor. The plan then has a blocker.
	spec := op.Spec()
	return spec.Rollout.Strategy == v1.StrategyNative || (spec.Traits().RollsIntoSuccessor && len(op.Outdated) > 0 && !onlyMarked(*op.Desired))
}

// nodesOutOfSync counts the nodes whose labels or taints are not the pool's, or that a rollout has left edited.
func nodesOutOfSync(op *Operation) int {
	count := 0
	for _, instance := range op.Instances {
		if node := op.Cluster.Node(instance); node != nil && kube.Changes(node, op.NodeEdits(instance)...) {
			count++
		}
	}
	return count
}

// allChanges adds to the fields' changes whatever else keeps the plan from being empty.
func allChanges(op *Operation, nodesOutOfSync int) []backend.Change {
	if op.Desired == nil {
		return deletions(op)
	}
	changes := slices.Clone(op.Desired.Changes)
	for i, change := range changes {
		if key, isTag := strings.CutPrefix(change.Path, "tags."); isTag && change.To == nil {
			changes[i].Note = fmt.Sprintf("if another system sets it, add %s to ignore.tags", key)
		}
	}
	live := op.Live()
	if live == nil {
		return changes
	}
	add := func(effect backend.Effect, change backend.Change) {
		change.Effect = effect
		changes = append(changes, change)
	}
	switch {
	case live.NeedsAdoption() && isPool(op.Doc):
		add(backend.Live, backend.Change{Path: "mark", Note: "adopted; the nodes that run now count as current"})
	case live.NeedsAdoption():
		add(backend.Live, backend.Change{Path: "mark", Note: "adopted"})
	}
	if isPool(op.Doc) && live.Count != op.Desired.Count && op.Spec().Size.Desired == nil && len(op.Retire) == 0 {
		add(backend.Live, backend.Change{Path: plan.CountPath, From: live.Count, To: op.Desired.Count})
	}
	if live.Checkpoint != nil {
		add(backend.Live, backend.Change{Path: plan.RolloutPath, Note: "an unfinished rollout goes on; poolwright abort gives it up"})
	}
	if op.gatesPending {
		add(backend.Live, backend.Change{Path: plan.RolloutPath, Note: "the cloud has replaced the nodes, and their workloads are yet to pass the gates"})
	}
	if ids := strings.Join(op.Replace.IDs, ", "); ids != "" {
		add(backend.Roll, backend.Change{Path: "nodes", Note: ids + " replaced on request", Fingerprint: ids})
	} else if op.Replace.MarkAll {
		add(backend.Roll, backend.Change{Path: "nodes", Note: "all are replaced on request"})
	}
	if len(changes) > 0 {
		return changes // The rest is seen to in any case, and would only repeat these.
	}
	if nodesOutOfSync > 0 {
		add(backend.Live, backend.Change{Path: "nodes", Note: "the labels or taints of " + NodeCount(nodesOutOfSync) + " are put right"})
	}
	for _, orphan := range op.Orphans {
		add(backend.Live, backend.Change{Path: "leftover", From: orphan.CloudName})
	}
	return changes
}

// deletions names each resource that is deleted, unless the plan's heading names the only one.
func deletions(op *Operation) []backend.Change {
	if len(op.Retire) == 1 && op.Retire[0].Object.Identity() == op.Doc.Identity() {
		return nil
	}
	var changes []backend.Change
	for _, old := range op.Retire {
		changes = append(changes, backend.Change{Path: "cloudName", From: old.CloudName, Disruption: backend.Disruption{Effect: backend.Replace}})
	}
	return changes
}

func notes(op *Operation, nodesOutOfSync int) []string {
	if op.Desired == nil {
		return nil
	}
	notes := slices.Clone(op.Desired.Notes)
	if op.Deferred {
		notes = append(notes, "--no-roll puts off the whole replacement")
	}
	if !isPool(op.Doc) {
		return notes
	}
	notes = slices.Concat(notes, adoptionNotes(op, nodesOutOfSync), liftedTaintNotes(op))
	if note := op.staleNote(); note != "" {
		notes = append(notes, note)
	}
	if op.MayNeedSuccessor() {
		notes = append(notes, "the cloud's earlier roll ends first; any change that it leaves out is then made in a successor")
	}
	surge, _ := op.Settings().Limits(op.Desired.Count)
	switch {
	case op.Deferred || len(op.Outdated) == 0:
	case !op.Replace.Outdated:
		notes = append(notes, "--no-roll leaves "+NodeCount(len(op.Outdated))+" outdated")
	case surge == 0 && op.Desired.Count > 0:
		notes = append(notes, "with maxSurge 0, one node is drained before any new one has been tried")
	}
	if op.Unreachable != nil && op.ChangesLabelsOrTaints() && len(op.Instances) > 0 {
		notes = append(notes, fmt.Sprintf("running nodes keep their labels and taints until an apply reaches their cluster: %v", op.Unreachable))
	}
	if op.Action == plan.None && op.Unreachable != nil && !op.NoDrain && !kube.NoCluster(op.Unreachable) {
		notes = append(notes, op.Unreachable.Error())
	}
	if ref := op.Spec().Replaces; ref != nil && op.Action == plan.Create {
		notes = append(notes, fmt.Sprintf("there is no pool %s to replace", ref.Name))
	}
	if live := op.Live(); live != nil && len(op.Instances) < live.Count {
		notes = append(notes, fmt.Sprintf("only %d of the %d nodes asked for are running", len(op.Instances), live.Count))
	}
	return notes
}

// NodeCount returns "1 node", "2 nodes" and so on.
func NodeCount(n int) string {
	if n == 1 {
		return "1 node"
	}
	return fmt.Sprintf("%d nodes", n)
}
