package executor

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/health"
	"github.com/poolwright/poolwright/internal/kube"
	"github.com/poolwright/poolwright/internal/lists"
	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/planner"
	"github.com/poolwright/poolwright/internal/progress"
	"github.com/poolwright/poolwright/internal/rollout"
)

// This file saves, before a rollout's first write, all that its gates and its way back will need.

// checkAccess makes sure that each cluster in which nodes go would let the rollouts be made, and be taken back.
func (e *Executor) checkAccess(ctx context.Context, ops []*planner.Operation) error {
	needsSecret := map[*kube.Client]bool{}
	for _, op := range ops {
		if !op.RunsRollout() || op.NoDrain || clientOf(op) == nil {
			continue
		}
		var backup backend.Backup
		err := e.retryTransient(ctx, func() (err error) {
			backup, err = e.backup(ctx, op)
			return err
		})
		if err != nil {
			return planner.About(op.Doc, err)
		}
		needsSecret[clientOf(op)] = needsSecret[clientOf(op)] || backup.Secret
	}
	for client, withSecret := range needsSecret {
		if err := e.retryTransient(ctx, func() error { return client.CheckRolloutAccess(ctx, withSecret) }); err != nil {
			return err
		}
	}
	return nil
}

// backup returns the settings of a pool that is to be changed in place by a rollout of ours.
func (e *Executor) backup(ctx context.Context, op *planner.Operation) (backend.Backup, error) {
	if op.Live() == nil || op.NativeRoll || op.IsSuccessor(*op.Live()) || op.Live().Checkpoint != nil {
		return backend.Backup{}, nil
	}
	reverter, ok := e.nodeGroup(*op.Desired).(backend.Reverter)
	if !ok {
		return backend.Backup{}, nil
	}
	return reverter.Backup(ctx)
}

// errOtherRollout keeps roll --node from ending a rollout that has more to do, and with it the way back.
var errOtherRollout = errors.New("another rollout of the pool is unfinished; finish it with apply, or take it back, before you roll single nodes")

// openRecord sets r.record to that of the unfinished rollout, or to a new one.
func (r *poolRun) openRecord(ctx context.Context, replacing bool) error {
	return r.step(ctx, r.op, func(ctx context.Context) error {
		op := r.op
		r.record = r.emptyRecord()
		found, err := r.record.Load(ctx)
		if err != nil {
			return err
		}
		resumes := op.Resumes() || op.HasSuccessor()
		// With no record, as under --no-drain, any rollout but the command's own may be one of the whole pool.
		wholePool := !found || (r.record.Replacing && !r.record.OnlyNamed)
		if op.Replace.OnlyNamed && resumes && wholePool && !op.Replace.Rerun {
			return errOtherRollout
		}
		// A cloud roll's record is reused only for the same goal. After a new goal, the nodes that it launched are old too.
		sameCloudRoll := op.NativeRoll && r.record.CloudRoll != nil && r.record.Goal == op.Goal
		if found && (resumes || sameCloudRoll) {
			if op.Strategy != plan.Rollback {
				r.record.Resume(op.Goal, replacing)
				r.record.OnlyNamed = op.Replace.OnlyNamed
			}
			return r.record.Save(ctx)
		}
		// What is stored is from a rollout that was given up, or never began.
		postponed := r.postponedBackup(r.record)
		if found && postponed == nil {
			if err := r.record.Delete(ctx); err != nil {
				return err
			}
		}
		r.record = r.emptyRecord()
		r.record.Goal, r.record.Replacing, r.record.OnlyNamed = op.Goal, replacing, op.Replace.OnlyNamed
		if err := r.describeStart(ctx, resumes); err != nil {
			return err
		}
		r.usePostponed(postponed)
		return r.record.Create(ctx)
	})
}

func (r *poolRun) emptyRecord() *rollout.Record {
	if r.watch == nil {
		return rollout.NewRecord(nil, r.op.Doc.Identity())
	}
	return rollout.NewRecord(r.watch.Client, r.op.Doc.Identity())
}

// describeStart fills a new record from the pools as they are now. For a rollout
// that an earlier release began, that is as near as can be known.
func (r *poolRun) describeStart(ctx context.Context, resumes bool) error {
	op, record := r.op, r.record
	old := []backend.Instance{}
	for _, pool := range op.LivePools() {
		record.Count = max(record.Count, pool.Count)
		if op.IsSuccessor(pool) {
			continue
		}
		// Afresh, since other pools may have been rolled since the plan was made.
		status, err := r.nodeGroup(pool.Unchanged()).Observe(ctx)
		if err != nil {
			return err
		}
		old = append(old, backend.Active(status.Instances)...)
	}
	if op.Desired != nil {
		record.Count = max(record.Count, op.Desired.MinCount)
	}
	if resumes && len(op.Outdated) > 0 {
		launchedSince := lists.Filter(op.Instances, func(i backend.Instance) bool { return !i.Earlier && !i.Outdated })
		old = slices.DeleteFunc(old, func(i backend.Instance) bool { return backend.Contains(launchedSince, i.ID) })
	}
	record.Old = append([]string{}, backend.IDs(old)...)
	// Where most nodes have the new settings, those have proved themselves.
	early := lists.Filter(op.Instances, func(i backend.Instance) bool { return !i.Outdated })
	if op.Replace.Outdated && !op.Replace.OnRequest && len(early) < len(op.Outdated) {
		record.LaunchedEarly = backend.IDs(early)
	}
	if op.Strategy == plan.Rollback && len(op.Retire) == 0 {
		record.Old = nil // Revert finds out which they are.
	}

	nodes := r.nodesOf(old)
	record.Baseline = r.baseline(nodes)
	if r.watch != nil && op.ReplacesNodes() {
		record.Baseline.Undrained = health.WorkloadsOnlyOn(r.watch, namesOf(nodes), health.Options{
			ReadyTimeout: op.Spec().OwnRollout().ReadyTimeout.Duration, Allow: op.Gates.Allow,
		})
	}
	first := slices.IndexFunc(op.LivePools(), func(pool backend.Observed) bool { return !op.IsSuccessor(pool) })
	if first < 0 || op.Strategy == plan.DrainAndDelete {
		return nil
	}
	pool := op.LivePools()[first]
	spec := &pool.Pool().Spec
	backup, err := r.backup(ctx, op)
	lifted := op.LiftedTaints(spec)
	record.Before = &rollout.Before{
		CloudName: pool.CloudName, Labels: spec.Labels, Taints: spec.Taints, LiftedTaints: lifted,
		Templates:  rollout.TemplatesOf(nodes, spec, lifted),
		Autoscaled: *spec.Size.Autoscaling && (op.Desired == nil || op.Desired.Count <= record.Count),
		Good:       r.goodInstance(), Backup: backup.Data, BackupSecret: backup.Secret,
	}
	return err
}

// goodInstance returns a Ready instance of the revision that most of the outdated ones have. The pool
// may already launch another, as after --no-roll, so its own settings do not say what to go back to.
func (r *poolRun) goodInstance() rollout.GoodInstance {
	var good rollout.GoodInstance
	counts := map[string]int{}
	for _, instance := range r.op.Outdated {
		if node := r.op.Cluster.Node(instance); r.watch != nil && (node == nil || !cluster.NodeReady(node)) {
			continue
		}
		counts[instance.Revision]++
		if good.ID == "" || counts[instance.Revision] > counts[good.Revision] {
			good = rollout.GoodInstance{ID: instance.ID, Revision: instance.Revision, MachineType: instance.MachineType}
		}
	}
	return good
}

func (r *poolRun) nodesOf(instances []backend.Instance) []*corev1.Node {
	if r.watch == nil {
		return nil
	}
	var nodes []*corev1.Node
	for _, instance := range instances {
		if node := r.watch.NodeOf(instance.ID); node != nil {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

func (r *poolRun) baseline(nodes []*corev1.Node) health.Baseline {
	if r.watch == nil {
		return health.Baseline{}
	}
	return health.NewBaseline(r.watch, namesOf(nodes))
}

func namesOf(nodes []*corev1.Node) []string {
	var names []string
	for _, node := range nodes {
		names = append(names, node.Name)
	}
	return names
}

func (r *poolRun) deleteRecord(ctx context.Context) error {
	return r.step(ctx, r.op, r.record.Delete)
}

// dropRecord is deleteRecord for a rollout that is over. If it fails, the next command deletes the record.
func (r *poolRun) dropRecord(ctx context.Context) {
	if err := r.deleteRecord(ctx); err != nil && ctx.Err() == nil {
		progress.From(ctx).Send(progress.Event{Stage: "its rollout's record stays", Detail: err.Error(), Status: progress.Warning})
	}
}
