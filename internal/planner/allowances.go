package planner

import (
	"slices"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/impact"
)

// drainCodes are the blockers that say only that pods would go without a proper drain. That is what --no-drain asks for.
var drainCodes = []v1.FindingCode{v1.BudgetBlocks, v1.BypassesBudget, v1.NeedsNativeRoll, v1.UnmanagedPod, v1.DoNotEvict}

// markAllowed marks the blockers that the request or the document accepts, and the warnings that it silences.
func (op *Operation) markAllowed() {
	for i, finding := range op.Impact.Findings {
		waived := op.NoDrain && slices.Contains(drainCodes, finding.Code)
		accepted := waived || finding.AcceptedBy(op.Gates.Allow)
		op.Impact.Findings[i].Allowed = accepted && !finding.Unallowable
	}
}

// unmatchedAllowances returns those that accept nothing, and so are mistyped or no longer needed. It
// takes a file's only when its pool's change affects pods, since until then they have nothing to match.
func unmatchedAllowances(requested v1.Allowances, ops []*Operation) []string {
	given := slices.Clone(requested)
	for _, op := range ops {
		if op.affectsPods() {
			given = append(given, op.Spec().Rollout.Allow...)
		}
	}
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(given))), func(allowance string) bool {
		return slices.ContainsFunc(ops, func(op *Operation) bool {
			return slices.Contains(op.Gates.Allow, allowance) && op.mayUse(allowance)
		})
	})
}

func (op *Operation) mayUse(allowance string) bool {
	alone := v1.Allowances{allowance}
	code, _, hasObject := v1.ParseAllowance(allowance)
	switch {
	case slices.ContainsFunc(op.Impact.Findings, func(f impact.Finding) bool { return f.NamedBy(alone) }):
		return true
	case code == v1.NotChecked:
		return false
	case !op.Impact.Checked && op.affectsPods():
		return true // Nothing is known of what it might match.
	case code == v1.BypassesBudget && op.BudgetsExcused:
		return true // The budgets are judged again before any further roll.
	case code == v1.DrainStalls || code == v1.Unhealthy: // These are for the gates, and need only a workload to exempt.
		exempts := func(pod *cluster.Pod) bool {
			workload := cluster.Workload(pod)
			return cluster.Inherit(alone, workload, op.owners[workload]).Cover(code, workload)
		}
		return op.RunsRollout() && (!hasObject || op.pods == nil || slices.ContainsFunc(op.pods, exempts))
	default:
		return false
	}
}
