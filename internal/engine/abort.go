package engine

import (
	"context"
	"slices"

	"github.com/poolwright/poolwright/internal/hint"
	"github.com/poolwright/poolwright/internal/parallel"
	"github.com/poolwright/poolwright/internal/planner"
)

// Aborted tells of a rollout that was given up.
type Aborted struct {
	Pool, CloudName string
	// Extra counts nodes that the rollout added. They stay, since they may run pods.
	Extra int
}

// Abort gives up the unfinished rollouts of the request's pools, and puts back
// their bounds, processes, taints and cordons. It ends no node, and works
// whether or not the files could still be applied.
func (e *Engine) Abort(ctx context.Context, request Request) (aborted []Aborted, err error) {
	request.Destroy = true // Finds each document's live pools without resolving it.
	p, run, err := e.open(ctx, request)
	if err != nil {
		return nil, err
	}
	ops, err := p.Operations(ctx)
	if err != nil {
		return nil, err
	}
	if err := e.forgetStale(ctx, p, ops); err != nil {
		return nil, err
	}
	ops = slices.DeleteFunc(ops, func(op *planner.Operation) bool { return !op.Resumes() && !op.HasSuccessor() })
	if err := parallel.Each(ops, checkUncordonable); err != nil {
		return nil, err
	}
	if err := p.CheckClaims(ctx, ops); err != nil {
		return nil, err
	}
	run.History = e.newRecorder("abort", "")
	defer run.History.Close(e.Progress)
	err = e.withLeases(ctx, p, ops, func(ctx context.Context) error {
		for _, op := range ops {
			for _, live := range op.Retire {
				surge, found, err := run.Abort(ctx, op, live)
				if err != nil {
					return planner.About(op.Doc, err)
				}
				if found {
					name := op.Name()
					if id := live.Object.Identity(); id != op.Doc.Identity() {
						name = id.String()
					}
					aborted = append(aborted, Aborted{Pool: name, CloudName: live.CloudName, Extra: surge})
				}
			}
		}
		return e.forget(ctx, ops)
	})
	return aborted, err
}

func checkUncordonable(op *planner.Operation) error {
	if op.Unreachable == nil || op.NoDrain {
		return nil
	}
	return planner.About(op.Doc, hint.ChooseClusterToUncordon.Errorf("its nodes cannot be uncordoned, because %w", op.Unreachable))
}
