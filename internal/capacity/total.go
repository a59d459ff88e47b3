package capacity

import (
	"slices"

	"github.com/poolwright/poolwright/internal/plan"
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

// Total sums up the resources that have a capacity, or returns nil if none has. No two may share a machine.
// It has no After unless each of those has one, and so has each other resource whose machines change.
func Total(resources []plan.Resource) *plan.Capacity {
	all, found := plan.Machines{AfterKnown: true}, false
	for _, r := range resources {
		if r.Capacity == nil {
			all.AfterKnown = all.AfterKnown && (r.Action == plan.None || (r.Machines == nil && r.Impact.Reason == ""))
			continue
		}
		found, all.AfterKnown = true, all.AfterKnown && r.Capacity.After != nil
		all.Before, all.After = append(all.Before, r.Machines.Before...), append(all.After, r.Machines.After...)
		all.Unplaced = all.Unplaced.Plus(r.Machines.Unplaced)
	}
	if !found {
		return nil
	}
	return Of(&all)
}
