package planner

import (
	"cmp"
	"errors"
	"slices"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/impact"
	"github.com/poolwright/poolwright/internal/plan"
)

const (
	useSuccessor = "set rollout.strategy: successor, which drains into a new pool"
	useNative    = "set rollout.strategy: native, which lets the cloud roll the pool"
)

// setImpact records what the check found, or why it did not run.
func (op *Operation) setImpact(result impact.Result, unchecked error) {
	op.Impact = plan.Impact{
		Checked: unchecked == nil, Nodes: op.Remove, Pods: result.Pods,
		Findings: slices.Concat(op.uncheckedFindings(unchecked), op.strategyFindings(), op.bypassFindings(result.Findings), result.Findings),
	}
	if unchecked != nil && (op.affectsPods() || op.resumesDrains() || (op.hasNewTemplate() && !op.NoDrain)) {
		op.Impact.Reason = unchecked.Error()
	}
	op.Refusal = errors.Join(op.checkDrainable(), op.checkStoppable())
}

// strategyFindings returns what stands in the way of Poolwright's own roll.
func (op *Operation) strategyFindings() []impact.Finding {
	if op.Desired == nil || op.Deferred {
		return nil
	}
	var findings []impact.Finding
	if op.NativeRoll && !op.OnlyAwait && op.Spec().Rollout.Strategy != v1.StrategyNative {
		message := "only the cloud can roll it, and it may overrule disruption budgets: " + cmp.Or(op.Desired.NoSuccessor, "it is yet to be adopted")
		findings = append(findings, impact.NewFinding(v1.NeedsNativeRoll, op.findingObject(), message, useNative+"; or "+useSuccessor))
	}
	if op.noRoom != "" {
		findings = append(findings, impact.NewFinding(v1.NoCapacity, op.findingObject(), "its roll needs a surge node, and "+op.noRoom,
			"make room for one, as by raising the size of a sole-tenant group; or set rollout.maxSurge: 0"))
	}
	fix := "attach that to " + op.Desired.CloudName + " yourself, and allow this"
	if op.successorRoll {
		fix += "; or " + useNative
	}
	for _, attachment := range op.Desired.NotCarriedOver {
		findings = append(findings, impact.NewFinding(v1.NotCarriedOver, op.findingObject(), "its successor will lack "+attachment, fix))
	}
	for _, found := range op.Desired.Findings {
		findings = append(findings, impact.NewFinding(found.Code, op.findingObject(), found.Message, found.Fix))
	}
	return findings
}

func (op *Operation) checkStoppable() error {
	if op.Gates.StopAfterCanary && op.NativeRoll && len(op.Outdated) > 0 {
		return errors.New("the cloud's own roll has no canary to stop after; leave out --stop-after, or rollout.strategy")
	}
	return nil
}

// bypassFindings returns a finding for each way in which the cloud would end
// nodes by itself, and for each budget that its own roll would evict past.
func (op *Operation) bypassFindings(found []impact.Finding) []impact.Finding {
	if op.Desired == nil || op.Deferred {
		return nil
	}
	var findings []impact.Finding
	add := func(object string, aliases *impact.Aliases, message string) {
		known := slices.ContainsFunc(findings, func(f impact.Finding) bool { return f.Object == object && f.Message == message })
		if !known {
			finding := impact.NewFinding(v1.BypassesBudget, object, message, useSuccessor)
			finding.Aliases = aliases
			findings = append(findings, finding)
		}
	}
	for _, change := range op.Desired.Changes {
		if change.Bypass != "" {
			add(op.findingObject(), nil, change.Bypass)
		}
	}
	findings = append(findings, op.returningTaints()...)
	if !op.mayOverruleBudgets() {
		return findings
	}
	for _, finding := range found {
		if (finding.Code == v1.BudgetExhausted && !op.BudgetsExcused) || finding.Code == v1.BudgetBlocks {
			add(finding.Object, finding.Aliases, "it allows no eviction, and "+op.Desired.EvictionDeadline)
		}
	}
	return findings
}
