package rollout

import (
	"context"
	"slices"

	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/health"
	"github.com/poolwright/poolwright/internal/lists"
	"github.com/poolwright/poolwright/internal/progress"
	"github.com/poolwright/poolwright/internal/rollout/checkpoint"
)

// canary is the first stage of a roll: one new node, one drained old one, and a
// soak. Until workloads have landed on a new node, drains go one at a time.
type canary struct {
	// node names the first new node that is usable.
	node string
	// drained is set once a drain has ended in this run.
	drained bool
	// soaking is set from the time that workloads have landed until the canary passes.
	soaking bool
	passed  bool
	// opened is set once a successor has been let grow.
	opened bool
}

func (r *run) canaryPassed(v view) bool {
	enoughWithoutNew := len(v.current)-len(v.new) >= v.target
	passedBefore := backend.Contains(v.new, r.Record.Canary)
	if passedBefore && !r.canary.passed {
		r.canary.drained = true
	}
	r.canary.passed = r.canary.passed || passedBefore || enoughWithoutNew || !r.Record.Replacing || r.goingBack
	return r.canary.passed
}

// avoidForCanary returns the old instances that stay, while pods are being moved for the canary to run.
// The pods could otherwise all land on those, and the canary would prove nothing.
func (r *run) avoidForCanary(v view) []backend.Instance {
	if v.canaryPassed || r.canary.soaking || len(v.outdated) == 0 || len(v.ready(v.new)) == 0 {
		return nil
	}
	return lists.Filter(v.current, func(i backend.Instance) bool { return !backend.Contains(v.new, i.ID) })
}

// advanceCanary reports whether the canary has just passed.
func (r *run) advanceCanary(ctx context.Context, v view) (bool, error) {
	if v.canaryPassed {
		return false, r.openSuccessor(ctx, v)
	}
	usable := v.ready(v.new)
	if len(usable) == 0 {
		r.canary.soaking = false
		r.monitor.CancelSoak()
		return false, nil
	}
	r.canary.node = v.nodes[usable[0].ID].Name
	if r.drains.running() || !r.monitor.Recovered(anyNode).Passed() {
		return false, nil
	}
	landed := r.canary.soaking || r.monitor.HasWorkloads()
	moreToMove := slices.ContainsFunc(r.notDraining(v.outdated), func(i backend.Instance) bool { return v.nodes[i.ID].Workloads > 0 })
	if moreToMove && (!landed || !r.canary.drained) {
		return false, nil
	}
	if landed {
		r.canary.soaking = true
		switch gate := r.monitor.Soak(); gate.State {
		case health.Fail:
			return false, r.failure(ctx, gate.Problem)
		case health.Wait:
			r.Progress.Send(progress.Event{Stage: progress.Soaking, Detail: gate.String(), Workload: gate.Workload})
			return false, nil
		}
	}
	if err := r.verify(ctx, v, AfterCanary); err != nil {
		return false, err
	}
	r.canary.passed, r.canary.soaking = true, false
	r.Record.Canary, r.Record.unsaved = usable[0].ID, true
	r.notify(NodeEvent{Reason: CanaryPassed, Node: v.nodes[usable[0].ID]})
	return true, nil
}

// openSuccessor hands growth over from the old pools to the new one.
func (r *run) openSuccessor(ctx context.Context, v view) error {
	if len(r.From) == 0 || r.canary.opened || (r.Gates.StopAfterCanary && len(v.outdated) > 0) {
		return nil
	}
	if *r.Size.Autoscaling && !r.goingBack {
		if err := r.To.AllowGrowth(ctx, int(*r.Size.Max)); err != nil {
			return err
		}
	}
	for _, group := range r.From {
		if err := r.pauseOldPool(ctx, group); err != nil {
			return err
		}
	}
	r.canary.opened = true
	return nil
}

// pauseOldPool stops a pool of From from scaling. That is put off until its first drain,
// so that a canary which never joins leaves the pool untouched.
func (r *run) pauseOldPool(ctx context.Context, group backend.NodeGroup) error {
	if group == nil || r.retiring[group] {
		return nil
	}
	err := Begin(ctx, group, checkpoint.Retiring, r.Checkpoint)
	r.retiring[group] = err == nil
	return err
}

// readyToStop reports a rollout that was asked to stop after its canary, and has got that far.
func (r *run) readyToStop(v view) bool {
	return r.stopRequested(v) && r.canary.drained && !v.launching()
}

func (r *run) stopRequested(v view) bool {
	return r.Gates.StopAfterCanary && r.Record.Replacing && v.canaryPassed && len(v.outdated) > 0
}
