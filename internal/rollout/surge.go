package rollout

import (
	"context"
	"time"

	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/lists"
	"github.com/poolwright/poolwright/internal/rollout/checkpoint"
)

// resizeRequest is the desired count that was seen, and the count and surge that were asked for.
type resizeRequest struct{ seen, count, surge int }

// resize asks for the instances that the rollout needs now. It reports whether that was a new request.
func (r *run) resize(ctx context.Context, v view) (bool, error) {
	// The count falls only as instances are terminated, or for launches that have not happened.
	total := max(r.totalNeeded(v), r.minTotal, min(v.total(), len(v.active)))
	desired := total - len(v.from)
	count := min(max(v.withoutSurge, v.target), desired)
	if !v.canaryPassed || r.stopRequested(v) {
		// The canary is left out, or going back would keep it. A replacement that failed to launch is counted, or a rerun would shrink the pool.
		count = min(max(v.withoutSurge, min(v.checkpoint.Count, v.target)), desired)
	}
	request := resizeRequest{seen: v.desired, count: count, surge: desired - count}

	// A retiring pool's checkpoint stores no surge.
	checkpointCurrent := v.checkpoint.Phase == checkpoint.Retiring || (v.checkpoint.Count == count && v.checkpoint.Surge == request.surge)
	if desired == v.desired && checkpointCurrent {
		return false, nil
	}
	if err := setSize(ctx, r.To, request.seen, request.count, request.surge); err != nil {
		return false, err
	}
	// A request that changed nothing last time must not keep the loop from its timeouts.
	repeated := request == r.lastResize
	r.lastResize = request
	return !repeated, nil
}

// followSchedule makes the scale-ups that the pool's own schedule would have, were it not paused.
func (r *run) followSchedule(ctx context.Context, since time.Time) error {
	scaler, ok := r.To.(backend.ScheduledScaler)
	if !ok || r.Size.Desired != nil {
		return nil
	}
	count, err := scaler.ScheduledCount(ctx, since)
	r.MinCount = max(r.MinCount, count)
	return err
}

// totalNeeded is how many instances all the pools together are to have now.
func (r *run) totalNeeded(v view) int {
	needed := r.totalFor(v, len(v.outdated))
	switch {
	case v.canaryPassed && !r.stopRequested(v), len(v.outdated) == 0, v.windowClosed != nil:
		return needed
	case !v.canaryPassed && r.maxSurge > 0 && len(v.new) == 0 && v.unlaunched() == 0:
		return max(needed, v.total()+1)
	default:
		return max(needed, v.total()) // What has been asked for is on its way.
	}
}

// totalFor is the size of the rollout, surge included, while so many instances are outdated.
func (r *run) totalFor(v view, outdated int) int {
	switch {
	case outdated == 0 || v.target == 0:
		return v.target
	case r.stopRequested(v), v.windowClosed != nil && !v.canaryPassed:
		return r.initialSize(v)
	case v.windowClosed != nil:
		return v.target // No drain would follow a surge.
	case v.canaryPassed:
		return v.target + min(r.maxSurge, outdated)
	default:
		// A pool that is also to grow does so only once its new kind of node is proven.
		return min(r.initialSize(v)+1, v.target+r.maxSurge)
	}
}

// initialSize is how many nodes the rollout began with, or is to end with if that is fewer.
func (r *run) initialSize(v view) int { return min(r.Record.Count, len(r.Record.Old), v.target) }

// launchesAfterDrain reports a roll with no surge, in which a node's replacement cannot be launched until it has gone.
func (r *run) launchesAfterDrain(v view) bool {
	return r.maxSurge == 0 && len(v.outdated) > 0 && v.target > 0 && v.total() <= v.target
}

// needsReplacement reports whether the cloud is to launch another instance in place of a drained one.
func (r *run) needsReplacement(v view, drained backend.Instance) bool {
	stillOutdated := lists.Filter(v.outdated, func(i backend.Instance) bool { return i.ID != drained.ID })
	return v.from[drained.ID] == nil && v.total() <= r.totalFor(v, len(stillOutdated))
}
