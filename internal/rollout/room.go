package rollout

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/impact"
	"github.com/poolwright/poolwright/internal/progress"
)

// roomIsComing reports whether pods that fit nowhere now may soon fit with no help.
func (r *run) roomIsComing(v view) bool {
	daemonsStarting := slices.ContainsFunc(v.current, func(i backend.Instance) bool { return v.nodes[i.ID].DaemonsStarting })
	// A DaemonSet that never starts must not keep room from being made.
	return v.launching() || (daemonsStarting && time.Since(r.lastProgress) < r.Settings.ReadyTimeout.Duration/2)
}

// makeRoom adds one node that would take the pods of an instance which cannot be drained.
func (r *run) makeRoom(ctx context.Context, v view, stuck backend.Instance) (bool, error) {
	if r.zones.isMisplaced(stuck) {
		r.zones.giveUp()
		r.Progress.Send(progress.Event{Status: progress.Warning, Stage: "zones stay uneven", Detail: r.blockedBy})
		return true, nil
	}
	helps := func(templates []corev1.Node) bool {
		room := Room{Templates: templates, Spare: impact.MaxNodesPerNode}
		return len(templates) > 0 && r.Cluster.CheckFit([]backend.Instance{stuck}, room).Problem == ""
	}
	onlyLacksZone := func() bool {
		// It is mostly the stuck node's own, but a pod from a lost node in another may hold up the drain.
		for zone := range zonesOf(r.Templates) {
			inZone := func(node corev1.Node) bool { return node.Labels[corev1.LabelTopologyZone] == zone }
			if countByZone(v.current)[zone] == 0 && !helps(slices.DeleteFunc(slices.Clone(r.Templates), inZone)) {
				return true
			}
		}
		return false
	}
	// The gates do not miss a pod that lost its node by no drain, but it holds up the roll all the same.
	leftPending := func() bool { return r.Cluster.CheckFit([]backend.Instance{stuck}, Room{}).LeftPending }
	// With a maxSurge of 0, the plan blocks unless a new node is likely to come in this zone. None has.
	maySurge := len(v.outdated) > 0 && (r.maxSurge > 0 || (len(v.new) > 0 && onlyLacksZone()) || leftPending())
	need := needForRoom{why: r.blockedBy, helps: helps, maySurge: maySurge, preferSurge: onlyLacksZone}
	if added, err := r.addNode(ctx, v, need); added || err != nil {
		return added, err
	}
	if counted, err := r.countOnAutoscaler(ctx, v, stuck); counted || err != nil || r.preemption == r.Preemption {
		return counted, err
	}
	// The last resort is that pods of lower priority give way.
	r.preemption = r.Preemption
	return true, nil
}

// pendingCheckInterval spaces out the simulations for pods that have no node, since each takes a while in a large cluster.
const pendingCheckInterval = time.Second

// placePending helps the replacements of drained pods that the scheduler has found no node for.
func (r *run) placePending(ctx context.Context, v view) (bool, error) {
	stalling := r.monitor.StallingDrains()
	pending := append(r.monitor.Unschedulable(), stalling...)
	if len(pending) == 0 {
		r.requeue.placeableSince = time.Time{}
	}
	if len(pending) == 0 || r.roomIsComing(v) || time.Since(r.pendingChecked) < pendingCheckInterval {
		return false, nil
	}
	r.pendingChecked = time.Now()
	if r.Cluster.WouldSchedule(pending, nil, Room{}) {
		return false, r.requeueIfForgotten(ctx, pending)
	}
	r.requeue.placeableSince = time.Time{}
	// An empty node still counts for topology spread, though it is cordoned.
	for _, d := range r.drains.ended(v.active) {
		if !d.inTheWay && r.Cluster.WouldSchedule(pending, []string{d.node}, Room{}) {
			d.inTheWay = true
			return true, nil
		}
	}
	// They may also be waiting for a node that is still being drained, or whose Node has yet to be deleted.
	if r.Cluster.WouldSchedule(pending, append(v.names(r.drains.instances()), r.terminatedNodes...), Room{}) {
		if !r.drains.running() {
			for _, d := range r.drains.list {
				d.inTheWay = true
			}
			return r.drains.count() > 0, nil
		}
		if len(stalling) == 0 {
			return false, nil
		}
	}
	// The plan has offered a surge as the fix for a drain that stalls, and the user has chosen to try without.
	unforeseen := slices.ContainsFunc(stalling, func(pod *cluster.Pod) bool {
		workload := cluster.Workload(pod)
		return !cluster.Inherit(r.Gates.Allow, workload, r.Cluster.Cache().Owner(workload)).Cover(v1.DrainStalls, workload)
	})
	if r.maxSurge == 0 && r.drains.count() > 0 && len(v.outdated) > 0 && !unforeseen {
		return false, nil // The pool has chosen to let them wait for the node that replaces theirs.
	}
	added, err := r.addNode(ctx, v, needForRoom{
		why: "the pod " + pending[0].Namespace + "/" + pending[0].Name + " has no node",
		helps: func(templates []corev1.Node) bool {
			return len(templates) > 0 && r.Cluster.WouldSchedule(pending, nil, Room{Templates: templates})
		},
		// Even with a maxSurge of 0: the node that was to take it has come in another zone, and the pod is down until one does.
		maySurge: r.Record.Replacing, preferSurge: func() bool { return true },
	})
	if added || err != nil {
		return added, err
	}
	return r.makeWayForAutoscaler(ctx, v, pending)
}

// needForRoom is pods that have nowhere to go.
type needForRoom struct {
	why string
	// helps reports whether a node like the templates would take them.
	helps    func(templates []corev1.Node) bool
	maySurge bool
	// preferSurge prefers a surge where the pool could also grow for good.
	preferSurge func() bool
}

// addNode has the next pass ask for one more node in this pool, or else grows another.
func (r *run) addNode(ctx context.Context, v view, need needForRoom) (bool, error) {
	if v.target > 0 && need.helps(r.Templates) && r.askForOneMore(v, need) {
		r.minTotal = v.total() + 1
		r.Progress.Send(progress.Event{Status: progress.Warning, Stage: "adding a node", Detail: need.why})
		return true, nil
	}
	if r.GrowOtherPool == nil {
		return false, nil
	}
	return r.GrowOtherPool(ctx, need.helps)
}

func (r *run) askForOneMore(v view, need needForRoom) bool {
	canSurge := need.maySurge && r.extraSurge < impact.MaxExtraSurge(len(zonesOf(r.Templates)))
	canGrow := r.Size.Desired == nil && *r.Size.Autoscaling && v.target < int(*r.Size.Max)
	switch {
	case v.total() < v.target, need.maySurge && r.goingBack && len(v.current) < v.target:
		// The pool is to have this node in any case.
	case canSurge && (!canGrow || need.preferSurge()):
		r.extraSurge++
	case canGrow:
		// The autoscaler would add it, but only once the pods were down.
		r.MinCount = v.target + 1
	default:
		return false
	}
	return true
}

func zonesOf(templates []corev1.Node) map[string]bool {
	zones := map[string]bool{}
	for _, node := range templates {
		zones[node.Labels[corev1.LabelTopologyZone]] = true
	}
	return zones
}
