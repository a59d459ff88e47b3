package executor

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/hint"
	"github.com/poolwright/poolwright/internal/lists"
	"github.com/poolwright/poolwright/internal/progress"
	"github.com/poolwright/poolwright/internal/rollout"
	"github.com/poolwright/poolwright/internal/rollout/checkpoint"
)

// growOtherPool adds one node to the first autoscaled pool whose nodes would help.
// The plan counted on that growth, but an autoscaler would not begin it until
// the pods were already down.
func (r *poolRun) growOtherPool(ctx context.Context, helps func([]corev1.Node) bool) (bool, error) {
	for _, other := range r.pools {
		if !r.applied[other] || other.Unreachable != nil || !*other.Spec().Size.Autoscaling {
			continue
		}
		templates, err := r.Planner.TemplateNodes(ctx, other)
		if err != nil {
			return false, err
		}
		if !helps(templates) {
			continue
		}
		grower := &poolRun{clusterRun: r.clusterRun, op: other, watch: r.watch}
		if grew, err := grower.growByOne(ctx, templates); grew || err != nil {
			return grew, err
		}
	}
	return false, nil
}

// growByOne reports false if the pool is at its upper bound.
func (r *poolRun) growByOne(ctx context.Context, templates []corev1.Node) (bool, error) {
	group := r.nodeGroup(*r.op.Desired)
	before, err := group.Observe(ctx)
	if err != nil {
		return false, err
	}
	job := r.job(group, r.op.Desired)
	job.Size, job.MinCount, job.GrowOtherPool = r.op.Spec().Size, before.Desired, nil
	job.Templates, job.Gates = templates, rollout.Gates{Allow: r.op.Gates.Allow}
	job.Record = &rollout.Record{Baseline: r.baseline(r.nodesOf(before.Instances))}
	// Nodes that are still starting may be all the room that is needed.
	ready := lists.Filter(backend.Active(before.Instances), func(i backend.Instance) bool { return job.Cluster.Node(i).Ready })
	if len(ready) >= before.Desired {
		job.MinCount++
	}
	if job.MinCount > int(*job.Size.Max) {
		return false, nil
	}
	if err := rollout.Begin(ctx, group, checkpoint.Rolling, r.checkpointFields()); err != nil {
		return false, err
	}
	if err := rollout.Run(ctx, job); err != nil {
		// Not wrapped: this pool's failure must not be taken for that of the pool which asked.
		failure := fmt.Errorf("growing %s to make room: %s", r.op.Name(), err.Error())
		for _, advice := range hint.Of(err) {
			failure = hint.With(failure, advice)
		}
		return false, failure
	}
	job.Progress.Send(progress.Event{Stage: "grown", Detail: "to make room for moving pods", Status: progress.Done})
	if before.Checkpoint != nil {
		return true, nil // Its own rollout is under way, and will finish it.
	}
	return true, r.finish(ctx, group, backend.BoundsOf(job.Size))
}
