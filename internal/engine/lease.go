package engine

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/poolwright/poolwright/internal/history"
	"github.com/poolwright/poolwright/internal/kube"
	"github.com/poolwright/poolwright/internal/planner"
	"github.com/poolwright/poolwright/internal/progress"
	"github.com/poolwright/poolwright/internal/retry"
)

// withLeases runs work while holding the Lease of each cluster that the
// Operations can reach, and keeps the planner to those clusters. The work's context ends if one is lost.
func (e *Engine) withLeases(ctx context.Context, p *planner.Planner, ops []*planner.Operation, work func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	claim := kube.Claim{
		Holder: holder(), Duration: cmp.Or(e.LeaseDuration, kube.LeaseDuration), MaxOutage: e.timeout(), Lost: cancel,
		Waiting: func(holder string) {
			e.Progress.Send(progress.Event{Stage: "waiting", Detail: "to see whether " + holder + ", which holds the Lease, is still running"})
		},
	}
	var leased []string
	for _, op := range onePerCluster(ops) {
		leased = append(leased, op.Cluster.ID)
		lock := op.Cluster.Client.Lock
		if e.ShareLease {
			lock = op.Cluster.Client.LockShared
		}
		var unlock func()
		outage := retry.Outage{Limit: e.timeout(), MaxPause: e.poll()}
		if op.NoDrain {
			outage.Limit = 0
		}
		err := outage.Do(progress.With(ctx, e.Progress), func() (err error) {
			unlock, err = lock(ctx, claim)
			return err
		})
		_, held := errors.AsType[*kube.HeldError](err)
		switch {
		case err == nil:
			defer unlock()
		case held || !op.NoDrain: // --no-drain works without the cluster, but not against another run.
			return err
		}
	}
	p.HoldsLeases(leased)
	err := work(ctx)
	if cause := context.Cause(ctx); err != nil && errors.Is(cause, kube.ErrLeaseLost) {
		return cause
	}
	return err
}

// onePerCluster returns an Operation for each reachable cluster, in an order that every run shares.
func onePerCluster(ops []*planner.Operation) []*planner.Operation {
	ops = slices.DeleteFunc(slices.Clone(ops), func(op *planner.Operation) bool { return op.Unreachable != nil })
	slices.SortStableFunc(ops, func(a, b *planner.Operation) int { return cmp.Compare(a.Cluster.ID, b.Cluster.ID) })
	return slices.CompactFunc(ops, func(a, b *planner.Operation) bool { return a.Cluster.ID == b.Cluster.ID })
}

// holder names this run so that a person can find it.
func holder() string {
	return fmt.Sprintf("%s (process %d, run %s)", history.Login(), os.Getpid(), strings.ToLower(rand.Text()[:6]))
}
