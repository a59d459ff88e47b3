package planner

import (
	"cmp"
	"slices"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/plan"
)

// This file holds the order of a run, which the plan shows and the executor follows.

// RunsRollout reports an Operation on a pool by which running nodes may go.
func (op *Operation) RunsRollout() bool {
	switch op.Strategy {
	case plan.Unchanged, plan.WriteOnly:
		return false
	case plan.DrainAndDelete:
		return op.Remove > 0
	default:
		return isPool(op.Doc)
	}
}

// Rollouts returns the Operations that run a rollout, in the order of their turns. In each wave, those
// whose windows are closed wait for the rest. Those that add the most nodes go first, since the check may count on that room, and deletions go last.
func Rollouts(ops []*Operation) []*Operation {
	rollouts := slices.DeleteFunc(slices.Clone(ops), func(op *Operation) bool { return !op.RunsRollout() })
	slices.SortStableFunc(rollouts, func(a, b *Operation) int {
		return cmp.Or(byStage(a, b), falseFirst(!a.StopsAfterCanary(), !b.StopsAfterCanary()),
			falseFirst(a.Desired == nil, b.Desired == nil), falseFirst(a.postponed, b.postponed), cmp.Compare(b.Growth, a.Growth))
	})
	return rollouts
}

// StopsAfterCanary reports a roll that is to stop early. No other pool may lose a node before it has.
func (op *Operation) StopsAfterCanary() bool { return op.Gates.StopAfterCanary && op.ReplacesNodes() }

// inOrder returns, wave by wave, what needs no turn and then the rollouts. Last come the dependencies that the pools have left.
func inOrder(ops []*Operation) []*Operation {
	var first, last []*Operation
	for _, op := range ops {
		if !isPool(op.Doc) && (op.Shrink || op.Action == plan.Delete) {
			last = append(last, op)
		} else if !op.RunsRollout() {
			first = append(first, op)
		}
	}
	kinds := v1.ResourceKinds()
	byKind := func(a, b *Operation) int {
		return cmp.Compare(slices.Index(kinds, a.Doc.Identity().Kind), slices.Index(kinds, b.Doc.Identity().Kind))
	}
	slices.SortStableFunc(first, func(a, b *Operation) int { return cmp.Or(byKind(a, b), byName(a, b)) })
	slices.SortStableFunc(last, func(a, b *Operation) int { return cmp.Or(byKind(b, a), byName(a, b)) })
	waves := slices.Concat(first, Rollouts(ops))
	slices.SortStableFunc(waves, byStage)
	return append(waves, last...)
}

func byName(a, b *Operation) int {
	x, y := a.Doc.Identity(), b.Doc.Identity()
	return cmp.Or(cmp.Compare(x.Cluster, y.Cluster), cmp.Compare(x.Name, y.Name),
		cmp.Compare(x.Backend, y.Backend), cmp.Compare(x.Location, y.Location), cmp.Compare(x.Account, y.Account), cmp.Compare(a.Name(), b.Name()))
}

func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	default:
		return 1
	}
}
