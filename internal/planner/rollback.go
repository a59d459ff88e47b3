package planner

import (
	"context"
	"slices"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/impact"
	"github.com/poolwright/poolwright/internal/plan"
)

// This file plans going back. That resolves no document, since the document is what has failed.

// GoingBack reads an Operation's pools afresh, and returns the Operation that takes its rollout back.
func (p *Planner) GoingBack(ctx context.Context, op *Operation) (*Operation, error) {
	// Another cluster's cloud may be away, and must not keep pods on nodes that have failed them.
	docs := []v1.Object{op.Doc}
	if replaced := replacedInOtherBackend(op.Doc); replaced != nil {
		docs = append(docs, replaced)
	}
	live, err := p.List(ctx, docs)
	if err != nil {
		return nil, err
	}
	m := &match{doc: op.Doc, name: op.name, cluster: op.Cluster}
	m.findResources(live, p.inFiles)
	m.planGoingBack()
	back := decide(m, p.request)
	back.sharesName = op.sharesName
	return back, nil
}

func isReverting(pool backend.Observed) bool {
	return pool.Checkpoint != nil && pool.Checkpoint.Reverting
}

// planGoingBack leaves in m.retire the successors, and keeps the other pools.
func (m *match) planGoingBack() {
	pools := m.retire
	m.goingBack, m.retire = true, nil
	if !isPool(m.doc) {
		return
	}
	for _, pool := range pools {
		if isSuccessor(pool, pools) {
			m.retire = append(m.retire, pool)
		} else {
			m.restore = append(m.restore, pool)
		}
	}
	if len(m.retire) == 0 && !slices.ContainsFunc(pools, func(pool backend.Observed) bool { return pool.Checkpoint != nil }) {
		m.restore = nil
	}
}

func isSuccessor(pool backend.Observed, among []backend.Observed) bool {
	return slices.ContainsFunc(among, func(other backend.Observed) bool { return slices.Contains(pool.Replaces, other.UID) })
}

// decideGoingBack is decide for a match that goes back.
func decideGoingBack(op *Operation, m *match, r Request) {
	op.Action, op.Restore, op.Goal, op.Gates.Window = plan.None, m.restore, "", nil
	op.Unreachable = checkCluster(op)
	// A run that was killed while it deleted a successor leaves that pool's parts, and no checkpoint.
	partsLeft := r.Rollback && isPool(m.doc) && slices.ContainsFunc(m.orphans, func(part backend.Observed) bool {
		return part.Object.Identity() == m.doc.Identity()
	})
	if len(m.restore) == 0 && !partsLeft {
		return
	}
	op.Action, op.Strategy, op.Remove = plan.Roll, plan.Rollback, len(op.Retiring)
	// No check is run, and the way back may need the room that the way there found by preemption.
	op.Preemption = impact.VictimsMove
	for _, pool := range m.restore {
		op.Instances = append(op.Instances, backend.Active(pool.Instances)...)
	}
	op.Changes = []backend.Change{{
		Path: plan.RolloutPath, Disruption: backend.Disruption{Effect: backend.Roll},
		Note: "an unfinished rollout is taken back; poolwright abort gives that up",
	}}
}

// putOffOthers leaves all other work for a later run while a pool is going back, so that none of it can stand in the way.
func putOffOthers(ops []*Operation) {
	first := slices.IndexFunc(ops, func(op *Operation) bool { return op.Strategy == plan.Rollback })
	for _, op := range ops {
		if first >= 0 && op.Strategy != plan.Rollback && op.Action != plan.None {
			op.Strategy, op.Deferred, op.Remove, op.WindowClosed = plan.Unchanged, true, 0, nil
			op.Notes = append(op.Notes, "this waits for a later run, since "+ops[first].Name()+" is going back")
		}
	}
}
