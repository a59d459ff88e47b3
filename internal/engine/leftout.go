package engine

import (
	"context"
	"errors"

	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/planner"
)

// planReadable plans the clusters that can be read. If it leaves some out, it returns both a plan and an error.
func planReadable(ctx context.Context, p *planner.Planner) (ops []*planner.Operation, made *plan.Plan, err error) {
	failures, err := p.DespiteFailures(ctx, func(rest *planner.Planner) (err error) {
		ops, made, err = rest.Plan(ctx)
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	if made.LeftOut, err = leftOut(failures); err != nil {
		made.Digest, made.UnmatchedAllowances = "", nil
	}
	p.AddCapacity(ctx, ops, made)
	return ops, made, err
}

// leftOut returns the failures as a result shows them, and as one error.
func leftOut(failures []*planner.ClusterError) ([]plan.LeftOut, error) {
	var shown []plan.LeftOut
	var errs []error
	for _, failure := range failures {
		shown = append(shown, plan.LeftOut{Cluster: failure.Cluster, Error: failure.Err.Error()})
		errs = append(errs, failure)
	}
	return shown, errors.Join(errs...)
}
