package capacity

import (
	"slices"

	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/plural"
)

// Of sums up a resource's machines. It returns nil if there is no telling how large those are that run.
func Of(machines *plan.Machines) *plan.Capacity {
	if machines == nil || slices.ContainsFunc(machines.Before, hasUnknownSize) {
		return nil
	}
	summed := &plan.Capacity{Before: SizeOf(machines.Before), Assumptions: machines.Assumptions}
	if machines.AfterKnown && !slices.ContainsFunc(machines.After, hasUnknownSize) {
		summed.After = new(sizeWith(machines.After, machines.Unplaced))
	}
	return summed
}

// hasUnknownSize is false for a node that reports no room yet, since it then has none.
func hasUnknownSize(machine plan.Node) bool {
	return machine.Name == "" && machine.Allocatable == plan.Amounts{}
}

// Total sums up the resources of a plan that have a capacity, or returns nil if none has. No two may share a machine.
// It has no After unless each of those has one, and so has each other resource whose machines change.
func Total(p *plan.Plan) *plan.Capacity {
	all, found, unknown := plan.Machines{AfterKnown: true}, false, 0
	for _, r := range p.Resources {
		switch {
		case r.Capacity != nil:
			found, all.AfterKnown = true, all.AfterKnown && r.Capacity.After != nil
			all.Before, all.After = append(all.Before, r.Machines.Before...), append(all.After, r.Machines.After...)
			all.Unplaced = all.Unplaced.Plus(r.Machines.Unplaced)
		case r.Machines != nil || r.Uncounted:
			unknown, all.AfterKnown = unknown+1, all.AfterKnown && r.Action == plan.None
		}
	}
	if !found {
		return nil
	}
	if unknown > 0 {
		all.Assumptions = append(all.Assumptions, "leaves out "+plural.Count(unknown, "resource")+" whose capacity is not known")
	}
	if len(p.LeftOut) > 0 {
		all.Assumptions = append(all.Assumptions, "leaves out "+plural.Count(len(p.LeftOut), "cluster")+" that could not be planned")
	}
	return Of(&all)
}
