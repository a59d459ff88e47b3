package rollout

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/kube"
	"github.com/poolwright/poolwright/internal/parallel"
	"github.com/poolwright/poolwright/internal/retry"
	"github.com/poolwright/poolwright/internal/rollout/checkpoint"
)

// This file holds every decision about the checkpoint: what it says, and in what
// order it and the group are written, so that a run may be killed between any two calls.

// CheckpointFields is what a run puts on each checkpoint that it saves. An empty field keeps what is there.
type CheckpointFields struct {
	ClusterID, Approval string
	reverting           bool
}

// Begin saves the group's checkpoint, or moves the one that it has to this phase, and then pauses the cloud's own scaling.
func Begin(ctx context.Context, group backend.NodeGroup, phase checkpoint.Phase, fields CheckpointFields) error {
	_, err := begin(ctx, group, phase, fields)
	return err
}

// begin reports false for a group that is to be emptied, and is empty already.
func begin(ctx context.Context, group backend.NodeGroup, phase checkpoint.Phase, fields CheckpointFields) (bool, error) {
	if waiter, ok := group.(backend.IdleWaiter); ok {
		if err := waiter.WaitIdle(ctx); err != nil {
			return false, err
		}
	}
	status, err := group.Observe(ctx)
	if err != nil {
		return false, err
	}
	if phase == checkpoint.Retiring && status.Desired == 0 && len(status.Instances) == 0 && !fields.reverting {
		return false, nil
	}
	next := checkpoint.Checkpoint{Since: time.Now(), Bounds: status.Bounds}
	if status.Checkpoint != nil {
		next = *status.Checkpoint
	}
	if next.Phase != phase {
		next.Phase, next.Count, next.Surge = phase, status.Checkpoint.WithoutSurge(status.Desired), 0
	}
	next.Cluster, next.Approval = cmp.Or(fields.ClusterID, next.Cluster), cmp.Or(fields.Approval, next.Approval)
	next.Reverting = next.Reverting || fields.reverting
	if err := group.SaveCheckpoint(ctx, &next); err != nil {
		return false, err
	}
	return true, group.PauseScaling(ctx, phase)
}

// Empty drains and ends every instance of job.To, which is to be deleted. Its checkpoint stays, and goes with the group.
func Empty(ctx context.Context, job Job) error {
	var begun bool
	outage := retry.Outage{Limit: job.Settings.ReadyTimeout.Duration, MaxPause: job.Poll}
	err := outage.Do(ctx, func() error {
		return job.Cluster.WithLease(ctx, func(ctx context.Context) (err error) {
			begun, err = begin(ctx, job.To, checkpoint.Retiring, job.Checkpoint)
			return err
		})
	})
	if err != nil || !begun {
		return err
	}
	job.Size = v1.Size{Desired: new(int32(0)), Autoscaling: new(false)}
	return Run(ctx, job)
}

// MarkForReplacement makes instances outdated until the rollout is finished.
func MarkForReplacement(ctx context.Context, group backend.NodeGroup, instances []backend.Instance) error {
	mark, err := group.MarkForReplacement(ctx, instances)
	if err != nil {
		return err
	}
	status, err := observeInRollout(ctx, group)
	if err != nil {
		return err
	}
	status.Checkpoint.ReplacementMark = mark
	return group.SaveCheckpoint(ctx, status.Checkpoint)
}

// setSize asks for count+surge instances, unless someone else has changed the
// desired count since it was seen. It ends no instance.
func setSize(ctx context.Context, group backend.NodeGroup, seen, count, surge int) error {
	status, err := observeInRollout(ctx, group)
	if err != nil || status.Desired != seen {
		return err
	}
	scale := func() error { return group.Scale(ctx, seen, count+surge) }
	if status.Checkpoint.Phase == checkpoint.Retiring {
		return scale()
	}
	// The checkpoint must always allow for the surge that is out, or a rerun
	// would take it for the pool's own size.
	status.Checkpoint.Count, status.Checkpoint.Surge = count, surge
	first, second := scale, func() error { return group.SaveCheckpoint(ctx, status.Checkpoint) }
	if count+surge > seen {
		first, second = second, first
	}
	if err := first(); err != nil {
		return err
	}
	return second()
}

// Finish is Suspend, and then deletes the checkpoint. That goes last, since it is what says that there is something to undo.
func Finish(ctx context.Context, group backend.NodeGroup, client *kube.Client, bounds backend.Bounds) error {
	found, err := suspend(ctx, group, client, func(backend.GroupStatus) backend.Bounds { return bounds })
	if err != nil || !found {
		return err
	}
	return group.SaveCheckpoint(ctx, nil)
}

// Suspend undoes what the rollout did to the nodes, and lets the group scale again. The rollout stays unfinished.
// Client is nil if the cluster cannot be reached. The group gets its earlier bounds, or its present maximum if that
// is higher, but for those in wanted that are not 0.
func Suspend(ctx context.Context, group backend.NodeGroup, client *kube.Client, wanted backend.Bounds) error {
	_, err := suspend(ctx, group, client, func(status backend.GroupStatus) backend.Bounds {
		before := status.Checkpoint.Bounds
		return backend.Bounds{
			// A pool that has handed nodes over to its successor must not launch them again, nor the successor those that it has yet to take.
			Min: min(cmp.Or(wanted.Min, before.Min), status.Desired),
			Max: cmp.Or(wanted.Max, max(before.Max, status.Bounds.Max)),
		}
	})
	return err
}

// suspend reports whether the group has a checkpoint.
func suspend(ctx context.Context, group backend.NodeGroup, client *kube.Client, bounds func(backend.GroupStatus) backend.Bounds) (bool, error) {
	status, err := group.Observe(ctx)
	if err != nil {
		return false, err
	}
	if client != nil {
		if err := UndoNodeEdits(ctx, client, status.Instances); err != nil {
			return false, err
		}
	}
	if status.Checkpoint == nil {
		return false, nil
	}
	return true, group.ResumeScaling(ctx, bounds(status))
}

// UndoNodeEdits takes a rollout's cordons, taints and annotations off the nodes of the instances that stay.
func UndoNodeEdits(ctx context.Context, client *kube.Client, instances []backend.Instance) error {
	instances = backend.Active(instances)
	// Not from a cache, which may not show the last edits yet.
	nodes, err := client.Nodes(ctx)
	if err != nil {
		return err
	}
	nodes = slices.DeleteFunc(nodes, func(node *corev1.Node) bool { return !backend.Contains(instances, kube.InstanceID(node)) })
	return parallel.UntilError(nodes, func(node *corev1.Node) error { return client.EditNode(ctx, node, kube.UndoRollout) })
}

// Abort gives up a rollout, and puts back the bounds from before it. It ends no
// instance, and so returns how many of the surge are left. Found is false if
// the group has no unfinished rollout.
func Abort(ctx context.Context, group backend.NodeGroup, client *kube.Client) (surge int, found bool, err error) {
	status, err := group.Observe(ctx)
	if err != nil {
		return 0, false, err
	}
	if status.Checkpoint == nil {
		// A successor's predecessor has soft taints before it has a checkpoint.
		return 0, false, Finish(ctx, group, client, status.Bounds)
	}
	if status.Checkpoint.Phase == checkpoint.Rolling {
		count := status.Checkpoint.WithoutSurge(status.Desired)
		surge = max(len(backend.Active(status.Instances))-count, 0)
		if err := setSize(ctx, group, status.Desired, count, surge); err != nil {
			return 0, false, err
		}
	}
	return surge, true, Finish(ctx, group, client, status.Checkpoint.Bounds)
}

func observeInRollout(ctx context.Context, group backend.NodeGroup) (backend.GroupStatus, error) {
	status, err := group.Observe(ctx)
	if err == nil && status.Checkpoint == nil {
		err = backend.ErrNoCheckpoint
	}
	return status, err
}
