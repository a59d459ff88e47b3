package rollout

import (
	"context"
	"time"

	"github.com/poolwright/poolwright/internal/cluster"
)

// requeueAfter is longer than the scheduler's longest backoff.
const requeueAfter = 12 * time.Second

// requeue is for Pending pods that have a place since a drained node, or a pod on it, went. The scheduler does not try every pod
// again on such a deletion: not one that it refused for room before it came to its spread, nor one with an affinity to its own
// kind. It would wait five minutes, so such a pod is evicted to be made anew.
type requeue struct {
	// placeableSince is zero unless some Pending pod has a place.
	placeableSince time.Time
	// done is set until the next drain begins or a node is ended. If the scheduler refuses the new pod too, it has its reasons.
	done bool
}

func (r *run) requeueIfForgotten(ctx context.Context, pending []*cluster.Pod) error {
	q := &r.requeue
	if q.placeableSince.IsZero() {
		q.placeableSince = time.Now()
	}
	if q.done || time.Since(q.placeableSince) < requeueAfter {
		return nil
	}
	*q = requeue{done: true}
	return r.Cluster.EvictPending(ctx, pending)
}
