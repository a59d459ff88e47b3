package planner

import (
	"encoding/json"
	"fmt"
	"slices"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/rollout/checkpoint"
)

// This file says what the review of a plan approves.

// removal says whether running nodes go, but not how many, which an autoscaler may change.
type removal struct{ replaces, shrinks bool }

func (op *Operation) removal() removal {
	if op.Remove == 0 {
		return removal{}
	}
	smallerSuccessor := op.Desired != nil && op.Desired.Count < op.Desired.MinCount
	return removal{replaces: op.ReplacesNodes(), shrinks: op.Desired == nil || op.Shrink || smallerSuccessor}
}

// fingerprint covers what an Operation leads to, and whether and how nodes go on the way.
// It leaves out the request's allowances, so that a blocked run can be given those that it prints.
func (op *Operation) fingerprint() string {
	if op.Action == plan.None {
		return ""
	}
	facts := []string{op.Goal, fmt.Sprint(op.removal())}
	if op.Desired != nil && op.Desired.Requested != nil {
		facts = append(facts, valuesOf(op.Desired.Object)) // The goal leaves out what the cloud chooses.
	}
	if op.Remove > 0 || op.resumesDrains() {
		facts = append(facts, op.howNodesGo())
	}
	// Another role may apply what was reviewed, but not to another account's pool of the same name.
	if op.Doc.Identity().Credentials != (v1.Credentials{}) {
		for _, live := range op.LivePools() {
			facts = append(facts, live.UID)
		}
	}
	return backend.Digest(facts...)
}

// howNodesGo returns the settings that decide how a pool's nodes are removed.
func (op *Operation) howNodesGo() string {
	if !isPool(op.Doc) {
		return ""
	}
	settings, _ := json.Marshal(op.Spec().Rollout) // They were decoded from JSON.
	return fmt.Sprint(string(settings), op.Gates.DeleteUnready)
}

// approval is left by each Operation of an expected plan. A plan's digest changes as soon as some
// of it is applied, so this digest of that plan, and of what it leads to, lets the same command go on.
func (op *Operation) approval(planDigest string, approved removal, renews bool) string {
	facts := []string{planDigest, op.Goal, op.howNodesGo(), fmt.Sprint(approved, op.NoDrain, op.Replace.OnRequest, op.nodesAskedFor)}
	if isPool(op.Doc) {
		facts = append(facts, fmt.Sprint(op.Spec().Replaces))
	}
	if renews {
		facts = append(facts, "renews") // Once the old pool is deleted, nothing else tells this roll from one in place.
	}
	return backend.Digest(facts...)[:checkpoint.ApprovalLength]
}

// approvalOfNodes is left by a roll --node that expects no plan. It lets the same command know
// its own rollout from the checkpoint alone, when there is no cluster or the nodes have gone.
func approvalOfNodes(goal string, names []string) string {
	return backend.Digest(append([]string{goal}, slices.Sorted(slices.Values(names))...)...)[:checkpoint.ApprovalLength]
}

// ApprovedBy reports whether the Operation is what remains of one in the plan with this
// digest. It looks at its pools' checkpoints, and at approvals that were stored elsewhere.
func (op *Operation) ApprovedBy(planDigest string, stored []string) bool {
	return op.hasApproval(planDigest, stored, false) || op.hasApproval(planDigest, stored, true)
}

func (op *Operation) hasApproval(planDigest string, stored []string, renews bool) bool {
	for _, pool := range op.LivePools() {
		if pool.Checkpoint != nil {
			stored = append(slices.Clip(stored), pool.Checkpoint.Approval)
		}
	}
	// What remains may be less than was approved, but never more.
	now := op.removal()
	return slices.ContainsFunc([]removal{now, {true, now.shrinks}, {now.replaces, true}, {true, true}}, func(approved removal) bool {
		return slices.Contains(stored, op.approval(planDigest, approved, renews))
	})
}
