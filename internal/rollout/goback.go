package rollout

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/lists"
	"github.com/poolwright/poolwright/internal/progress"
	"github.com/poolwright/poolwright/internal/rollout/checkpoint"
)

// BeginRevert notes on a pool that its new nodes are being taken back.
func BeginRevert(ctx context.Context, group backend.NodeGroup, phase checkpoint.Phase, fields CheckpointFields) error {
	fields.reverting = true
	return Begin(ctx, group, phase, fields)
}

// Revert makes a pool that was rolled in place launch what it did before, and
// records which of its instances are to be replaced for that.
func Revert(ctx context.Context, group backend.NodeGroup, record *Record) error {
	before, err := observeInRollout(ctx, group)
	if err != nil {
		return err
	}
	// A launch that is failing now would succeed after the revert, and be a node too many.
	active := len(backend.Active(before.Instances))
	own := min(before.Checkpoint.WithoutSurge(before.Desired), before.Desired)
	if err := setSize(ctx, group, before.Desired, own, max(active-own, 0)); err != nil {
		return err
	}
	if reverter, ok := group.(backend.Reverter); ok {
		saved := cmp.Or(record.Before, &Before{})
		good := backend.Instance{ID: saved.Good.ID, Revision: saved.Good.Revision, MachineType: saved.Good.MachineType}
		err := reverter.Revert(ctx, saved.Backup, good)
		oldLeft := lists.Filter(backend.Active(before.Instances), func(i backend.Instance) bool { return slices.Contains(record.Old, i.ID) })
		if errors.Is(err, backend.ErrCannotRevert) && saved.Backup != nil && len(oldLeft) >= record.Count {
			// No old node has to be launched, so the pool can still be as it was before this rollout.
			err = reverter.Revert(ctx, saved.Backup, backend.Instance{})
		}
		if err != nil {
			return err
		}
	}
	if record.Abandoned != nil {
		return nil
	}
	after, err := group.Observe(ctx)
	if err != nil {
		return err
	}
	isAbandoned := func(i backend.Instance) bool {
		return !slices.Contains(record.Old, i.ID) || slices.Contains(record.LaunchedEarly, i.ID)
	}
	if record.Old == nil {
		// With no record of the start, they are those that the revert has just left behind.
		wasCurrent := lists.Filter(before.Instances, func(i backend.Instance) bool { return !i.Earlier })
		isAbandoned = func(i backend.Instance) bool { return i.Earlier && backend.Contains(wasCurrent, i.ID) }
		record.Old = append([]string{}, backend.IDs(slices.DeleteFunc(slices.Clone(after.Instances), isAbandoned))...)
	}
	record.Abandoned = append([]string{}, backend.IDs(lists.Filter(after.Instances, isAbandoned))...)
	return record.Save(ctx)
}

// GoBack replaces the nodes that a rollout launched: those of From, and those that Revert has
// recorded. It is a roll with no canary, window or Verify. It deletes unready pods past their
// budgets, and terminates each node once it is drained. If it fails, the nodes that are left stay.
func GoBack(ctx context.Context, job Job) error {
	record := job.Record
	job.goingBack, job.Gates.DeleteUnready, job.Gates.StopAfterCanary, job.Gates.Verify = true, true, false, nil
	job.Settings.Soak, job.Gates.Window = &metav1.Duration{}, nil
	report := job.Progress
	job.Progress = func(event progress.Event) {
		if event.Node == "" && event.Status == progress.Working {
			event.Stage = progress.GoingBack
		}
		report.Send(event)
	}
	_, reverts := job.To.(backend.Reverter)
	job.Replace = func(i backend.Instance) bool {
		// A cloud may list an instance some time after it was launched from the abandoned settings.
		listedLate := reverts && record.Abandoned != nil && i.Earlier && !slices.Contains(record.Old, i.ID)
		return listedLate || slices.Contains(record.Abandoned, i.ID)
	}
	r := newRun(ctx, job)
	err := r.loop(progress.With(ctx, r.Progress))
	if err == nil {
		return nil
	}
	defer r.awaitTermination(ctx)
	err = errors.Join(err, r.drains.stop())
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), uncordonTimeout)
	defer cancel()
	for _, instance := range r.cordoned {
		err = errors.Join(err, r.Cluster.Uncordon(ctx, instance))
	}
	return err
}

// launchFirstOldNode gets going back started when no node of the old kind is left, and none
// of the new ones can go first. It may exceed the surge, which the new nodes may have used up.
func (r *run) launchFirstOldNode(v view) bool {
	if !r.goingBack || len(v.current) > 0 || len(v.outdated) == 0 || v.launching() || r.minTotal > v.total() {
		return false
	}
	// A long drain may be waiting for a budget that failed pods have used up, and only an old kind of node will mend those.
	mayEndSoon := func(d *drain) bool { return d.hasEnded() || time.Since(d.began) < r.Settings.ReadyTimeout.Duration/4 }
	if slices.ContainsFunc(r.drains.list, mayEndSoon) {
		return false
	}
	r.minTotal = v.total() + 1
	return true
}

// evictFailedPods takes the pods that are down off all the outdated nodes. That costs no
// availability, and a drain may need the budget that those on other nodes have used up.
func (r *run) evictFailedPods(ctx context.Context, v view) (bool, error) {
	// Evicting helps only if a Ready node with the right settings can take the pods. Only going
	// back cordons the others, so elsewhere a pod may return to one, and is tried again with each new node.
	places := len(v.ready(v.current))
	if !r.Gates.DeleteUnready || places == 0 || (!r.goingBack && places <= r.placesTried) {
		return false, nil
	}
	if v.windowClosed != nil && !r.drains.running() {
		return false, nil // No drain is left that could need their budget.
	}
	for _, instance := range slices.DeleteFunc(r.notDraining(v.outdated), r.zones.isMisplaced) {
		if r.goingBack {
			r.cordoned[instance.ID] = instance
			r.monitor.BeginDrain(v.nodes[instance.ID].Name)
			if err := r.Cluster.Cordon(ctx, instance); err != nil {
				return false, err
			}
		}
		if err := r.Cluster.EvictUnready(ctx, instance, r.drainOptions(v, instance)); err != nil {
			return false, err
		}
	}
	r.placesTried = places
	return false, nil
}
