package executor

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/hint"
	"github.com/poolwright/poolwright/internal/kube"
	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/planner"
	"github.com/poolwright/poolwright/internal/rollout"
	"github.com/poolwright/poolwright/internal/rollout/checkpoint"
)

// errUnfinished follows an error that leaves a checkpoint.
var errUnfinished = hint.ResumeOrGoBack.Errorf("the rollout is unfinished")

// unfinished adds errUnfinished to a failure, and returns anything else as it is.
func unfinished(err error) error {
	if err == nil || Stopped(err) {
		return err
	}
	return errors.Join(backend.TrimSDKPrefix(err), errUnfinished)
}

// poolRun runs the rollouts of one Operation.
type poolRun struct {
	*clusterRun
	op *planner.Operation
	// watch is nil if the rollouts have no cluster.
	watch  *kube.Watch
	record *rollout.Record
}

func (c *clusterRun) newPoolRun(ctx context.Context, op *planner.Operation) (*poolRun, error) {
	r := &poolRun{clusterRun: c, op: op}
	client := clientOf(op)
	if op.NoDrain || client == nil {
		return r, nil
	}
	err := c.retryTransient(ctx, func() error {
		if c.watches[client] != nil {
			return nil
		}
		// One that failed to start has an empty cache, in which every node would look drained.
		watch, err := client.Watch(ctx)
		if err == nil {
			c.watches[client] = watch
		}
		return err
	})
	r.watch = c.watches[client]
	return r, err
}

// runRollout runs an Operation by which running nodes go.
func (c *clusterRun) runRollout(ctx context.Context, op *planner.Operation) error {
	if err := c.checkWindow(ctx, op); err != nil {
		return err
	}
	if err := c.awaitDeletions(ctx, op); err != nil {
		return err
	}
	r, err := c.newPoolRun(ctx, op)
	if err != nil {
		return err
	}
	if err := r.awaitCloudRolls(ctx); err != nil {
		return err
	}
	if err := c.checkWindow(ctx, op); err != nil { // Those waits may have been long.
		return err
	}
	c.beginEntry(op)
	if op.Strategy == plan.DrainAndDelete {
		if err := r.openRecord(ctx, false); err != nil {
			return err
		}
		return unfinished(r.retire(ctx))
	}
	// The cloud's roll comes before any shrink, since the plan fitted the pods on new nodes.
	if op.NativeRoll {
		if err := r.cloudRoll(ctx); err != nil {
			return err
		}
	}
	if !op.Rollout {
		c.applied[op] = true
		return nil
	}
	return r.rollOut(ctx)
}

// rollOut runs Poolwright's own rollout on the pool that stays, and drains into it the pools that it replaces.
func (r *poolRun) rollOut(ctx context.Context) error {
	op := r.op
	templates, err := r.templates(ctx)
	if err != nil {
		return err
	}
	if err := r.openRecord(ctx, len(op.Retiring) > 0 || (op.ReplacesNodes() && !op.NativeRoll)); err != nil {
		return err
	}
	group := r.nodeGroup(*op.Desired)
	if err := r.begin(ctx, group); err != nil {
		return err
	}
	job := r.job(group, op.Desired)
	job.Size, job.MinCount, job.Templates = op.Spec().Size, op.Desired.MinCount, templates
	for _, old := range op.Retire {
		job.From = append(job.From, r.nodeGroup(old.Unchanged()))
	}
	if op.Replace.Outdated {
		job.Replace = op.Replace.Includes
	}
	if err := rollout.Run(ctx, job); Stopped(err) {
		return r.suspend(ctx, job, err)
	} else if err != nil {
		return r.failed(ctx, job, err)
	}

	r.applied[op] = true
	if err := r.retire(ctx); err != nil {
		return unfinished(err)
	}
	// Once its checkpoint has gone, a roll on request would be begun anew by a rerun, so no write may follow that.
	if op.Replace.OnRequest {
		r.dropRecord(ctx)
	}
	if err := r.finish(ctx, group, backend.BoundsOf(op.Spec().Size)); err != nil {
		return unfinished(err)
	}
	r.dropRecord(ctx)
	return nil
}

// begin saves the checkpoint and writes the settings, in the order that the pool needs.
func (r *poolRun) begin(ctx context.Context, group backend.NodeGroup) error {
	op := r.op
	// A managed pool takes settings without moving nodes, and may refuse them later. Elsewhere
	// scaling is paused first, since some settings would set the cloud moving nodes by itself.
	settingsFirst := op.Live() == nil || op.NativeRoll || (op.Spec().Traits().RollsIntoSuccessor && len(op.Retire) == 0)
	if settingsFirst && !op.NativeRoll {
		if err := r.writeSettings(ctx, op); err != nil {
			return r.settingsRefused(ctx, group, err)
		}
	}
	if err := r.step(ctx, op, func(ctx context.Context) error {
		return rollout.Begin(ctx, group, checkpoint.Rolling, r.checkpointFields())
	}); err != nil {
		return unfinished(err)
	}
	if !settingsFirst {
		if err := r.writeSettings(ctx, op); err != nil {
			return r.settingsRefused(ctx, group, err)
		}
	}
	if !op.Replace.MarkAll {
		return nil
	}
	return unfinished(r.step(ctx, op, func(ctx context.Context) error { return rollout.MarkForReplacement(ctx, group, op.Instances) }))
}

// settingsRefused ends a rollout that this run began and that has touched no node, so that none is left unfinished.
func (r *poolRun) settingsRefused(ctx context.Context, group backend.NodeGroup, refusal error) error {
	op := r.op
	var err error
	if op.Live() == nil && errors.Is(refusal, backend.ErrCreateFailed) && ctx.Err() == nil {
		err = r.discardFailedCreate(ctx)
	}
	if err != nil || op.Resumes() || ctx.Err() != nil {
		return unfinished(errors.Join(refusal, err))
	}
	// Some of the settings may have been written, and the pool must not go on launching what no canary has tried.
	if reverter, ok := group.(backend.Reverter); ok && r.record.Before != nil && r.record.Before.Backup != nil {
		err = r.step(ctx, op, func(ctx context.Context) error {
			return reverter.Revert(ctx, r.record.Before.Backup, backend.Instance{})
		})
	}
	if err == nil && op.Live() != nil {
		err = r.finish(ctx, group, backend.BoundsOf(op.Live().Pool().Spec.Size))
	}
	if err == nil {
		r.dropRecord(ctx)
	}
	return errors.Join(refusal, unfinished(err))
}

// discardFailedCreate deletes what there is of a successor that the cloud could not create.
func (r *poolRun) discardFailedCreate(ctx context.Context) error {
	inventory, err := r.list(ctx, r.op.Doc)
	if err != nil {
		return err
	}
	if successor, listed := inventory.Named(r.op.Doc.Identity(), r.op.Desired.CloudName); listed {
		return r.discardSuccessors(ctx, []backend.Observed{successor})
	}
	// The cloud is deleting it, or would only delete it. Its parts come after.
	if err := r.deleteAll(ctx, r.op, inventory.Orphans(r.op.Doc.Identity())); err != nil {
		return err
	}
	return r.deleteOrphans(ctx)
}

func (r *poolRun) finish(ctx context.Context, group backend.NodeGroup, bounds backend.Bounds) error {
	return r.step(ctx, r.op, func(ctx context.Context) error { return rollout.Finish(ctx, group, clientOf(r.op), bounds) })
}

func (r *poolRun) templates(ctx context.Context) (templates []corev1.Node, err error) {
	err = r.retryTransient(ctx, func() (err error) {
		templates, err = r.Planner.TemplateNodes(ctx, r.op)
		return err
	})
	return templates, err
}

// job returns the parts of a rollout that every kind shares. Want is nil if the nodes' labels and taints are to stay as they are.
func (r *poolRun) job(group backend.NodeGroup, want *backend.Desired) rollout.Job {
	job := rollout.Job{
		To: group, Settings: r.op.Spec().OwnRollout(), Checkpoint: r.checkpointFields(), Record: r.record, Gates: r.op.Gates,
		Progress: r.Progress.For(r.op.Label()), Poll: r.Poll, Spared: r.op.Spared, Preemption: r.op.Preemption, OnNode: r.onNode,
	}
	switch {
	case r.watch != nil:
		job.Cluster, job.GrowOtherPool = rollout.LiveCluster{Watch: r.watch, Want: want, Allow: r.op.Gates.Allow}, r.growOtherPool
	case r.op.NoDrain:
		job.Cluster = rollout.NoCluster{}
	default:
		// The plan had no node to remove, but an autoscaler may have added one since.
		job.Cluster = rollout.NoCluster{DrainError: backend.ErrNewNode}
	}
	return job
}

func (r *poolRun) checkpointFields() rollout.CheckpointFields {
	fields := rollout.CheckpointFields{Approval: r.op.Approval}
	if r.watch != nil {
		fields.ClusterID = r.op.Cluster.ID
	}
	return fields
}

// retire empties the Operation's old pools, and deletes them.
func (r *poolRun) retire(ctx context.Context) error {
	for _, old := range r.op.Retire {
		if old.Count == 0 && len(old.Instances) == 0 {
			continue
		}
		job := r.job(r.nodeGroup(old.Unchanged()), nil)
		job.Gates.Verify = nil
		if err := rollout.Empty(ctx, job); Stopped(err) {
			return r.suspend(ctx, job, err)
		} else if err != nil {
			return fmt.Errorf("emptying %s: %w", old.CloudName, err)
		}
	}
	// Once they have gone, there is nothing to go back to.
	if r.record != nil && len(r.op.Retire) > 0 {
		if err := r.deleteRecord(ctx); err != nil {
			return err
		}
	}
	return r.deleteAll(ctx, r.op, r.op.Retire)
}
