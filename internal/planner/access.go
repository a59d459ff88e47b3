package planner

import (
	"context"
	"fmt"
	"slices"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/impact"
	"github.com/poolwright/poolwright/internal/plan"
)

// This file finds the deletions that would shut other nodes out of their cluster.

// checkRevocations adds a finding for each such deletion.
func (p *Planner) checkRevocations(ctx context.Context, ops []*Operation) error {
	ops = slices.DeleteFunc(inOrder(ops), func(op *Operation) bool { return op.Deferred || op.Strategy == plan.Rollback })
	var gone []backend.Observed
	for _, op := range ops {
		for _, pool := range slices.Concat(op.Orphans, op.Retire) {
			deletion := backend.Deletion{Pool: pool, Gone: gone, Emptied: op.Retire, Staying: p.desiredBeside(ctx, op, ops)}
			revoked, err := p.revokedAccess(ctx, deletion)
			if err != nil {
				return About(op.Doc, err)
			}
			gone = append(gone, pool)
			if revoked != nil {
				finding := impact.NewFinding(v1.RevokesAccess, op.findingObject(), revoked.Message, revoked.Fix)
				op.Impact.Findings = slices.Insert(op.Impact.Findings, 0, finding)
			}
		}
	}
	return nil
}

// desiredBeside returns the pools that an Operation's cluster is to have.
func (p *Planner) desiredBeside(ctx context.Context, own *Operation, ops []*Operation) []*v1.WorkerPool {
	var pools []*v1.WorkerPool
	for _, op := range ops {
		if op.Desired != nil && op.Doc.Identity().Cluster == own.Doc.Identity().Cluster && !p.knownApart(ctx, op.Doc, own.Doc) {
			pools = append(pools, op.Desired.Pool())
		}
	}
	return pools
}

// ConfirmDeletion asks again, right before one of an Operation's resources is deleted. Nodes may have
// joined since the plan, and no plan shows the deletion of a successor that is taken back.
func (p *Planner) ConfirmDeletion(ctx context.Context, op *Operation, resource backend.Observed) error {
	if op.Gates.Allow.Cover(v1.RevokesAccess, op.findingObject()) {
		return nil
	}
	deletion := backend.Deletion{Pool: resource}
	for _, pool := range op.Restore {
		deletion.Staying = append(deletion.Staying, pool.Pool())
	}
	revoked, err := p.revokedAccess(ctx, deletion)
	if revoked == nil {
		return err
	}
	return fmt.Errorf("%s is not deleted: %s; %s", resource.CloudName, revoked.Message, revoked.Fix)
}

func (p *Planner) revokedAccess(ctx context.Context, deletion backend.Deletion) (*backend.Revocation, error) {
	revoker, ok := p.readers[deletion.Pool.Object.Identity().Place].(backend.AccessRevoker)
	if !ok {
		return nil, nil
	}
	return revoker.RevokedAccess(ctx, deletion)
}
