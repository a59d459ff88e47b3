package executor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/hint"
	"github.com/poolwright/poolwright/internal/poll"
	"github.com/poolwright/poolwright/internal/progress"
	"github.com/poolwright/poolwright/internal/retry"
	"github.com/poolwright/poolwright/internal/rollout"
)

var (
	errRollPending   = errors.New("the roll is unfinished: apply goes on with it once the cause is mended")
	errRollCancelled = errors.New("the cloud's roll is cancelled, and the nodes that it has replaced stay; to go back, revert the file and apply")
	errRollGoesOn    = errors.New("the cloud cannot stop its roll, or has finished it; to go back, revert the file and apply")
)

// cloudRoll has the cloud replace the outdated nodes, under our gates.
func (r *poolRun) cloudRoll(ctx context.Context) error {
	op, group := r.op, r.nodeGroup(*r.op.Desired)
	templates, err := r.templates(ctx)
	if err != nil {
		return err
	}
	if err := r.openRecord(ctx, true); err != nil {
		return err
	}
	if err := r.noteCloudRoll(ctx); err != nil {
		return err
	}
	roll := func(ctx context.Context) error {
		return r.writer(op.Doc).(backend.NativeRoller).Roll(ctx, *op.Desired, func() error { return r.mayBeginCloudRoll(ctx) })
	}
	if op.OnlyAwait {
		roll = group.(backend.IdleWaiter).WaitIdle
	} else if err := r.writeSettings(ctx, op); err != nil {
		return err
	}

	job := r.job(group, op.Desired)
	job.Templates = templates
	err = rollout.WatchCloudRoll(ctx, job, func(ctx context.Context) error { return r.step(ctx, op, roll) })
	if _, failed := errors.AsType[*rollout.Failure](err); failed {
		r.anyFailed.Store(true)
		return errors.Join(err, r.cancelCloudRoll(ctx))
	} else if Stopped(err) {
		return err
	} else if err != nil {
		return errors.Join(err, errRollPending)
	}
	if op.OnlyAwait {
		if err := r.writeSettings(ctx, op); err != nil {
			return err
		}
	}
	return r.deleteRecord(ctx)
}

// mayBeginCloudRoll comes before each roll that the cloud is asked for.
func (r *poolRun) mayBeginCloudRoll(ctx context.Context) error {
	if r.op.BudgetsExcused {
		if err := r.awaitBudgets(ctx); err != nil {
			return err
		}
	}
	if closed := rollout.CheckWindow(r.op.Gates.Window); closed != nil && r.op.Remove > 0 {
		return closed
	}
	return nil
}

// awaitBudgets gives the pods that the last roll moved as long to become Ready as a drain of ours would.
func (r *poolRun) awaitBudgets(ctx context.Context) error {
	deadline := time.Now().Add(r.op.Spec().OwnRollout().DrainTimeout.Duration)
	return poll.Until(ctx, r.Poll, func() (bool, error) {
		obstacle, err := r.Planner.BudgetInTheWay(ctx, r.op)
		if err != nil || obstacle == "" {
			return true, err
		}
		if time.Now().After(deadline) {
			return false, fmt.Errorf("the cloud's earlier roll has ended, and no further one was begun, for %s %s", v1.BypassesBudget, obstacle)
		}
		progress.From(ctx).Send(progress.Event{Stage: "waiting", Detail: "to begin the cloud's next roll: " + obstacle})
		return false, nil
	})
}

// noteCloudRoll lets other runs in the cluster know of the roll, which goes on if this run dies.
func (r *poolRun) noteCloudRoll(ctx context.Context) error {
	if r.record.CloudRoll == nil {
		r.record.CloudRoll = &rollout.CloudRoll{Nodes: map[string]types.UID{}}
		r.record.CloudRoll.Kubelets = map[string]string{}
		for _, instance := range r.op.Instances {
			for _, node := range r.nodesOf([]backend.Instance{instance}) {
				r.record.CloudRoll.Nodes[instance.ID] = node.UID
				r.record.CloudRoll.Kubelets[instance.ID] = node.Status.NodeInfo.KubeletVersion
			}
		}
	}
	r.record.CloudRoll.Pool, r.record.CloudRoll.Since = r.op.Doc.(*v1.WorkerPool).Stub(), time.Now()
	return r.step(ctx, r.op, r.record.Save)
}

func (r *poolRun) cancelCloudRoll(ctx context.Context) error {
	canceller, ok := r.writer(r.op.Doc).(backend.RollCanceller)
	if !ok {
		return errRollGoesOn
	}
	if err := r.step(ctx, r.op, func(ctx context.Context) error { return canceller.CancelRoll(ctx, *r.op.Desired) }); err != nil {
		return fmt.Errorf("cancelling the cloud's roll: %w", err)
	}
	return errRollCancelled
}

// longestCloudRoll is when the record of a cloud's roll no longer holds up drains, if the pool itself cannot be read.
const longestCloudRoll = 24 * time.Hour

// awaitCloudRolls waits for the rolls that earlier runs have left a cloud making
// in the cluster. Together with our drains, they could take down a workload.
func (r *poolRun) awaitCloudRolls(ctx context.Context) error {
	if r.watch == nil {
		return nil
	}
	var records []rollout.Record
	err := r.retryTransient(ctx, func() (err error) {
		records, err = rollout.CloudRolls(ctx, r.watch.Client)
		return err
	})
	if err != nil {
		return err
	}
	var rolling []*v1.WorkerPool
	for _, record := range records {
		roll := record.CloudRoll
		if time.Since(roll.Since) > longestCloudRoll {
			if _, err := r.finder(roll.Pool)(ctx); err != nil {
				continue
			}
		}
		rolling = append(rolling, roll.Pool)
	}
	// A roll that began under --no-drain, or with an earlier release, has no record.
	for _, other := range r.pools {
		if other.Live() != nil && other.Live().CloudRolling {
			rolling = append(rolling, other.Doc.(*v1.WorkerPool))
		}
	}
	for _, pool := range rolling {
		if pool.Identity().WithoutCredentials() == r.op.Doc.Identity().WithoutCredentials() {
			continue
		}
		if err := r.awaitCloudRoll(ctx, pool); err != nil {
			return err
		}
	}
	return nil
}

// finder reads another pool of the cluster. Its record has the credentials of whoever began the roll, which this
// run may lack, or which may have changed since. So this pool's own are tried first.
func (r *poolRun) finder(pool *v1.WorkerPool) func(context.Context) (*backend.Observed, error) {
	asRecorded, own := r.Planner.Finder(pool), r.op.Spec().AWS()
	if own == nil || pool.Spec.AWS() == nil || own.Credentials() == pool.Identity().Credentials {
		return asRecorded
	}
	pool = pool.DeepCopy()
	pool.Spec.AWS().SetCredentials(own.Credentials())
	withOwn := r.Planner.Finder(pool)
	return func(ctx context.Context) (*backend.Observed, error) {
		live, ownErr := withOwn(ctx)
		if live != nil {
			return live, nil
		}
		live, err := asRecorded(ctx)
		if live == nil && err == nil && retry.IsTransient(ownErr) {
			err = ownErr
		}
		return live, err
	}
}

func (r *poolRun) awaitCloudRoll(ctx context.Context, pool *v1.WorkerPool) error {
	name, find := pool.Identity().String(), r.finder(pool)
	err := r.step(ctx, nil, func(ctx context.Context) error {
		return poll.Until(ctx, r.Poll, func() (bool, error) {
			live, err := find(ctx)
			rolling := live != nil && live.CloudRolling
			if rolling {
				progress.From(ctx).Send(progress.Event{Stage: "waiting", Detail: "for the cloud to finish rolling " + name})
			}
			return !rolling, err
		})
	})
	if err != nil && ctx.Err() == nil {
		return hint.Retry.Errorf("no node may be drained until the cloud's roll of %s has ended, which apply of that pool sees to: %w", name, err)
	}
	return err
}
