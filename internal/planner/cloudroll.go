package planner

import (
	"cmp"
	"context"
	"errors"
	"slices"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/impact"
	"github.com/poolwright/poolwright/internal/lists"
)

// This file is about a roll that an earlier run began, and that the cloud is still making.

// MayNeedSuccessor reports a wait for the cloud's roll that may leave changes to make, since GKE takes them in several
// updates. Which ones is known only afterwards, as a cloud may show the old settings until its roll has ended.
func (op *Operation) MayNeedSuccessor() bool {
	return op.OnlyAwait && op.Live().CloudRolling && rollsIntoSuccessor(op.Doc) && op.Desired.NoSuccessor == "" &&
		backend.HasEffect(op.Desired.Changes, backend.Roll)
}

// Completes is Within for what follows a wait for the cloud's roll. It also takes the successor that MayNeedSuccessor
// allowed for, whose goal differs by its name alone.
func (op *Operation) Completes(earlier *Operation) bool {
	if !earlier.MayNeedSuccessor() || !op.successorRoll {
		return op.Within(earlier)
	}
	asked := func(want *backend.Desired) *v1.WorkerPool {
		return cmp.Or(want.Requested, want.Object).(*v1.WorkerPool)
	}
	pool := asked(op.Desired).DeepCopy()
	pool.Spec.CloudName = asked(earlier.Desired).Spec.CloudName
	renamed := *op
	renamed.Goal = goalOf(op.Doc, &backend.Desired{Object: pool, Fingerprint: op.Desired.Fingerprint})
	return renamed.Within(earlier)
}

// excuseBudgets sets BudgetsExcused if the cloud's own drain, of any pool of the cluster, may be what has used up
// a budget. A blocker would not stop that roll, and would only keep the gates from watching it.
func (op *Operation) excuseBudgets(inCluster []*Operation, found []impact.Finding) {
	rolling := func(other *Operation) bool { return other.Live() != nil && other.Live().CloudRolling }
	if !op.mayOverruleBudgets() || !slices.ContainsFunc(inCluster, rolling) {
		return
	}
	for i := range found {
		if found[i].Code == v1.BudgetExhausted {
			op.BudgetsExcused = true
			found[i].Fix = "the roll that the cloud is making may be the cause; no further roll begins while this lasts"
		}
	}
}

func (op *Operation) mayOverruleBudgets() bool {
	return op.NativeRoll && op.Desired.EvictionDeadline != "" && len(op.Outdated) > 0
}

// BudgetInTheWay checks an Operation's pool afresh, and says why the cloud must not begin a roll of it now, or returns "".
// It may be called while other pools are being changed.
func (p *Planner) BudgetInTheWay(ctx context.Context, op *Operation) (string, error) {
	alone := *p
	alone.request.Prune = false
	alone.selected = lists.Filter(p.selected, func(doc v1.Object) bool { return !isPool(doc) || doc == op.Doc })
	alone.clusters = &Clusters{leased: p.clusters.leased, latest: map[string]*Cluster{op.Spec().KubeContext: op.Cluster}}
	ops, err := alone.Operations(ctx)
	if err != nil {
		return "", err
	}
	pools := OfKind(ops, v1.KindWorkerPool)
	if err := alone.check(ctx, pools); err != nil {
		return "", err
	}
	now := pools[0]
	now.markAllowed()
	blocks := func(f impact.Finding) bool { return f.Code == v1.BypassesBudget && f.Blocks() }
	switch i := slices.IndexFunc(now.Impact.Findings, blocks); {
	case !now.Impact.Checked:
		return "", errors.New("the budgets could not be checked again: " + cmp.Or(now.Impact.Reason, "the cluster cannot be read"))
	case i >= 0:
		return now.Impact.Findings[i].Object + ": " + now.Impact.Findings[i].Message, nil
	case now.BudgetsExcused:
		return "a budget allows no eviction, and the cloud still shows its earlier roll", nil
	default:
		return "", nil
	}
}
