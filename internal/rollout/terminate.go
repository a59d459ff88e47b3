package rollout

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/health"
	"github.com/poolwright/poolwright/internal/kube"
	"github.com/poolwright/poolwright/internal/poll"
	"github.com/poolwright/poolwright/internal/progress"
	"github.com/poolwright/poolwright/internal/retry"
)

// collectDrains acts on the drains that have ended. It reports whether it did anything.
func (r *run) collectDrains(ctx context.Context, v view) (bool, error) {
	for _, d := range r.drains.ended(v.active) {
		node := v.nodes[d.instance.ID]
		switch {
		case errors.Is(d.err, kube.ErrDrainTimeout) && r.monitor.MovedPodInDoubt():
			// A pod that fails on a new node exhausts its budget. To stop now would leave it there.
			r.drains.restart(d)
			return true, nil
		case d.err != nil:
			return false, retry.Permanent(d.err)
		case !d.hadNode && node.Name != "":
			r.drains.drop(d) // It has joined since and may have pods, so it must be chosen and drained anew.
			return true, nil
		}
		if !r.canary.drained {
			r.canary.drained = true
			return true, nil // The canary may be ready to soak.
		}
		if gate := r.mayTerminate(v, d); !gate.Passed() {
			d.progress.Send(progress.Event{Stage: "drained", Detail: "kept until " + awaited(gate)})
			continue
		}
		return true, r.terminate(ctx, v, d)
	}
	return false, nil
}

// awaited words what a drained node is kept for. The pool's progress says which pod is in the way.
func awaited(gate health.Result) string {
	if gate.Workload == "" {
		return gate.Reason
	}
	return gate.Workload + " is healthy"
}

// mayTerminate is the gate for a drained node. Until it passes, the node's pods can go back to it.
func (r *run) mayTerminate(v view, d *drain) health.Result {
	node := v.nodes[d.instance.ID]
	if d.inTheWay || r.launchesAfterDrain(v) || r.goingBack || !node.Ready {
		return health.Result{}
	}
	if gate := health.Worse(r.recovered(v, d), r.monitor.NewPodsStable()); !gate.Passed() {
		return gate
	}
	// After the gate above, so that a pod which has just become Ready there is not missed here.
	if !v.canaryPassed && (r.canary.soaking || r.monitor.HasWorkloads()) {
		return health.Result{State: health.Wait, Problem: health.Problem{Reason: "the canary passes"}} // Completes "kept until".
	}
	return health.Result{}
}

// recovered is the gate for the workloads that have left a drain's node.
func (r *run) recovered(v view, d *drain) health.Result {
	name := v.nodes[d.instance.ID].Name
	return r.monitor.Recovered(func(node string) bool { return node == name }, v.names(v.ready(r.drains.after(d)))...)
}

func (r *run) terminate(ctx context.Context, v view, d *drain) error {
	instance := d.instance
	group, sent := cmp.Or(v.from[instance.ID], r.To), false
	confirm := func(ctx context.Context) error {
		err := r.Cluster.ConfirmEmpty(ctx, instance, d.node)
		sent = err == nil
		return err
	}
	err := group.Terminate(ctx, instance, r.needsReplacement(v, instance), confirm)
	if sent {
		d.mayBeEnding = err == nil || !stillRuns(ctx, group, instance)
	}
	if d.mayBeEnding {
		delete(r.cordoned, instance.ID)
	}
	if d.mayBeEnding && sent && err != nil {
		r.unconfirmed = termination{group: group, instance: instance, requested: time.Now()}
	}
	if errors.Is(err, backend.ErrTerminating) {
		r.keepCordoned(ctx, instance)
	}
	if errors.Is(err, kube.ErrNotEmpty) {
		r.drains.restart(d)
		return nil
	} else if err != nil {
		// A cloud may take two calls to replace an instance. If the second failed, the pool has not chosen to be smaller.
		r.MinCount = max(r.MinCount, v.target)
		return err
	}
	r.terminated[instance.ID], r.lastResize, r.lastProgress = true, resizeRequest{}, time.Now()
	r.terminatedNodes, r.minTotal = append(r.terminatedNodes, d.node), 0
	r.requeue.done = false
	r.notify(NodeEvent{Reason: Terminating, Node: v.nodes[instance.ID]})
	r.drains.finish(d, "terminated")
	return nil
}

// stillRuns reports whether a failed request to terminate is known to have done nothing. After Ctrl-C it is not.
func stillRuns(ctx context.Context, group backend.NodeGroup, instance backend.Instance) bool {
	status, err := group.Observe(ctx)
	return err == nil && ctx.Err() == nil && backend.Contains(backend.Active(status.Instances), instance.ID)
}

// termination is a request that the cloud may have taken.
type termination struct {
	group     backend.NodeGroup
	instance  backend.Instance
	requested time.Time
}

// awaitTermination keeps a run that stops early from ending before the cloud shows what came of such a request, since whatever comes
// next would uncordon a node that seems to stay. It waits no longer than the Lease of a killed run keeps the next one out.
func (r *run) awaitTermination(ctx context.Context) {
	last := r.unconfirmed
	ctx, cancel := context.WithDeadline(context.WithoutCancel(ctx), last.requested.Add(kube.LeaseDuration))
	defer cancel()
	if ctx.Err() != nil {
		return
	}
	announce := sync.OnceFunc(func() {
		r.Progress.Send(progress.Event{Stage: "stopping", Detail: "waiting for the cloud to show whether it ends " + last.instance.ID})
	})
	err := poll.Until(ctx, r.Poll, func() (bool, error) {
		status, err := last.group.Observe(ctx)
		shown := err == nil && !backend.Contains(backend.Active(status.Instances), last.instance.ID)
		if !shown {
			announce()
		}
		return shown, nil
	})
	if err == nil {
		r.keepCordoned(ctx, last.instance)
		return
	}
	r.Progress.Send(progress.Event{
		Status: progress.Warning, Stage: "termination not confirmed",
		Detail: last.instance.ID + " may yet be terminated; look at it in the cloud before you roll back or abort",
	})
}

// keepCordonedTimeout is short, since it holds up the loop for a node that is about to go.
const keepCordonedTimeout = 5 * time.Second

// keepCordoned follows a termination. A cloud may go on listing the instance, and the next command would then take it for one that stays.
func (j *Job) keepCordoned(ctx context.Context, instance backend.Instance) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), keepCordonedTimeout)
	defer cancel()
	_ = j.Cluster.KeepCordoned(ctx, instance) // The node is cordoned either way, and this run will not uncordon it.
}
