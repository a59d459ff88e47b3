package rollout

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/impact"
	"github.com/poolwright/poolwright/internal/kube"
	"github.com/poolwright/poolwright/internal/lists"
)

// partition tells the instances to remove from those to keep. A shrink's are all
// chosen at the start, so that no pod moves to a node that is drained later.
func (r *run) partition(v view) (remove, keep []backend.Instance) {
	remove, keep = slices.Concat(r.notDraining(v.outdated), r.drains.instances()), r.notDraining(v.current)
	if len(v.outdated) > 0 && v.target > 0 {
		return remove, keep
	}
	surplus, keep := Surplus(keep, v.nodes, v.target)
	return append(remove, surplus...), keep
}

// failedFitsPerPass bounds the failed fit checks in one pass, since each takes a
// while in a large cluster. The next pass goes on with the other instances.
const failedFitsPerPass = 8

// startDrains starts as many drains as may run. If every node that might be
// drained has pods with nowhere to go, it returns the first of those.
func (r *run) startDrains(ctx context.Context, v view) (stuck *backend.Instance, err error) {
	for failed := 0; r.drains.count() < r.maxDrains(v); {
		candidates := r.drainable(v)
		untried := lists.Filter(candidates, func(i backend.Instance) bool { return r.noFit[i.ID] == "" })
		if len(untried) == 0 {
			r.blockedBy = ""
			if len(candidates) > 0 {
				stuck = new(slices.MinFunc(candidates, r.drainOrder(v)))
				r.blockedBy = fmt.Sprintf("the pods of %s have nowhere to go: %s", v.nodes[stuck.ID].Name, r.noFit[stuck.ID])
			}
			break
		}
		next := slices.MinFunc(untried, r.drainOrder(v))
		if r.drains.count() > 0 && slices.ContainsFunc(append(r.drains.instances(), next), v.isSelf) {
			break // No other drain may be cut short when this process is evicted.
		}
		fit := r.checkFit(v, next)
		if len(fit.First) > 0 && r.drains.running() {
			break // The other drains' pods would not keep to the order.
		}
		r.noFit[next.ID] = fit.Problem
		if fit.Problem == "" {
			if err := r.startDrain(ctx, v, next, fit.First); err != nil {
				clear(r.noFit) // The next pass may come after a long outage.
				return nil, err
			}
			continue
		}
		failed++
		if failed == failedFitsPerPass {
			return nil, nil
		}
	}
	clear(r.noFit)
	return stuck, nil
}

// startDrain first stores how the node's workloads stand, which no later run could find out.
func (r *run) startDrain(ctx context.Context, v view, instance backend.Instance, first []*cluster.Pod) error {
	if err := r.pauseOldPool(ctx, v.from[instance.ID]); err != nil {
		return err
	}
	r.monitor.BeginDrain(v.nodes[instance.ID].Name)
	if _, err := r.saveRecord(ctx, v); err != nil {
		return err
	}
	if CheckWindow(r.Gates.Window) != nil {
		return nil // It has closed while the cloud was being called.
	}
	options := r.drainOptions(v, instance)
	options.First, options.BeforeEviction = first, r.monitor.BeforeEviction
	surplus := !backend.Contains(v.outdated, instance.ID) && v.target > 0
	r.notify(NodeEvent{Reason: DrainStarted, Node: v.nodes[instance.ID], Surplus: surplus})
	r.drains.start(instance, options)
	r.requeue.done, r.growth = false, otherGrowth{}
	r.minTotal, r.blockedBy, r.preemption = 0, "", impact.NoPreemption
	// If the drain of an extra node earned more of them, it could go on for ever.
	if backend.Contains(v.outdated, instance.ID) {
		r.extraSurge = 0
	}
	return nil
}

func (r *run) drainOptions(v view, instance backend.Instance) kube.DrainOptions {
	outdated := backend.Contains(v.outdated, instance.ID) || v.target == 0
	return kube.DrainOptions{
		Allow: r.Gates.Allow, ImpliedBudget: r.monitor.ImpliedBudget, Timeout: r.Settings.DrainTimeout.Duration,
		DeleteUnready: (r.Gates.DeleteUnready && outdated) || r.newNodes.failed(instance),
	}
}

// maxDrains returns how many nodes may be draining, or drained and kept, at once.
func (r *run) maxDrains(v view) int {
	switch {
	case r.canary.soaking || (r.stopRequested(v) && r.canary.drained), v.windowClosed != nil, CheckWindow(r.Gates.Window) != nil:
		return 0
	case v.canaryPassed && !r.stopRequested(v):
		return r.maxSurge + r.maxUnavailable
	case len(v.ready(v.new)) > 0:
		return 1
	case r.maxSurge == 0 && !v.launching():
		return 1 // With no surge, one node must go to make way for the canary.
	default:
		return 0
	}
}

// drainable returns the candidates that can be drained now.
func (r *run) drainable(v view) []backend.Instance {
	candidates := r.candidates(v)
	// The node that this process runs on goes last. In a shrink, cheapestFirst sees to that.
	if len(candidates) > 1 && (len(v.outdated) > 0 || v.target == 0) {
		candidates = slices.DeleteFunc(candidates, v.isSelf)
	}
	return lists.Filter(candidates, func(i backend.Instance) bool {
		// Ending a node that has failed and runs no Ready workload puts nothing more at stake, and makes room for a good one.
		atStake := v.nodes[i.ID].Workloads > 0 || !(r.goingBack || r.newNodes.failed(i))
		mendsWorkload := r.goingBack && v.nodes[i.ID].DownPodStays // The gate may be waiting for this very drain.
		return (v.drainGate.Passed() || !atStake || mendsWorkload) && r.canSpare(v, i) && !r.booting(v, i)
	})
}

// candidates returns the outdated instances or else, while there are too many, all.
func (r *run) candidates(v view) []backend.Instance {
	// While an outdated instance fills its zone, a misplaced one's replacement would be misplaced too.
	outdated := slices.DeleteFunc(r.notDraining(v.outdated), r.zones.isMisplaced)
	if len(outdated) > 0 && r.maxSurge > 0 {
		return outdated
	}
	if len(v.outdated) > 0 {
		return r.notDraining(v.outdated)
	}
	current := r.notDraining(v.current)
	surplus := len(current) - v.target
	if surplus <= 0 {
		return nil
	}
	// A node that is to be kept must not go merely because another's pods do not fit yet.
	if free := lists.Filter(current, func(i backend.Instance) bool { return !v.nodes[i.ID].spared() }); len(free) >= surplus {
		return free
	}
	return current
}

func (r *run) notDraining(instances []backend.Instance) []backend.Instance {
	return lists.Filter(instances, func(i backend.Instance) bool { return !r.drains.has(i) })
}

// canSpare reports whether enough Ready nodes would be left.
func (r *run) canSpare(v view, instance backend.Instance) bool {
	minReady := v.target
	if !v.canaryPassed || r.stopRequested(v) {
		minReady = r.initialSize(v)
	}
	if len(v.outdated) > 0 {
		minReady -= r.maxUnavailable
	}
	return !v.nodes[instance.ID].Ready || len(v.ready(r.notDraining(v.active))) > minReady
}

// booting reports an instance that is about to join. With no node to cordon, it
// could take pods just as it is ended. One that never joins is not awaited for ever.
func (r *run) booting(v view, instance backend.Instance) bool {
	if r.newNodes.failed(instance) || (r.goingBack && !r.outdatedHaveJoined(v)) {
		return false // Nothing shows that its kind can join. ConfirmEmpty still runs before it is terminated.
	}
	node, patience := v.nodes[instance.ID], r.Settings.ReadyTimeout.Duration/2
	if node.Name == "" {
		return time.Since(r.firstSeen[instance.ID]) < patience
	}
	// The pods of a zone that has lost its only other node may be waiting for this one.
	return !node.Ready && len(v.outdated) == 0 && countByZone(v.active)[instance.Zone] == 1 && time.Since(node.Joined) < patience
}

// outdatedHaveJoined reports whether an outdated instance has a node, or had one when it was terminated.
func (r *run) outdatedHaveJoined(v view) bool {
	return slices.ContainsFunc(v.outdated, func(i backend.Instance) bool { return v.nodes[i.ID].Name != "" }) ||
		slices.ContainsFunc(r.terminatedNodes, func(name string) bool { return name != "" })
}

// checkFit says whether an instance's pods would have somewhere to go.
func (r *run) checkFit(v view, instance backend.Instance) impact.Fit {
	remove := append(r.drains.instances(), instance)
	room := Room{Growth: r.growth.offered(), Preemption: r.preemption}
	fit := r.Cluster.CheckFit(remove, room)
	// A pool that may not surge has chosen to let pods wait for the node that replaces theirs.
	if fit.Problem != "" && r.launchesAfterDrain(v) && len(remove) == 1 && !v.launching() {
		room.Templates, room.Spare, room.AfterDrain = r.Templates, 1, true
		return r.Cluster.CheckFit(remove, room)
	}
	return fit
}
