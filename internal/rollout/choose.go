package rollout

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/progress"
)

// sort tells the members that are going from those that are kept. A shrink's
// are all chosen at the start, so that no pod moves to one that goes later.
func (r *run) sort(v view) (going, kept []backend.Member) {
	going, kept = slices.Concat(r.idle(v.old), r.drains.members()), r.idle(v.fresh)
	if len(v.old) > 0 && v.target > 0 {
		return going, kept
	}
	surplus, kept := Surplus(kept, v.nodes, v.target)
	return append(going, surplus...), kept
}

// Surplus chooses the members that go when only some are to be kept.
func Surplus(members []backend.Member, nodes map[string]Node, keep int) (surplus, kept []backend.Member) {
	if keep == 0 {
		return members, nil
	}
	kept = slices.Clone(members)
	for len(kept) > keep {
		next := slices.MinFunc(kept, byCost(nodes, kept))
		surplus, kept = append(surplus, next), slices.DeleteFunc(kept, func(m backend.Member) bool { return m.ID == next.ID })
	}
	return surplus, kept
}

// checksPerPass bounds the failed fit checks in one pass, since each takes a
// while in a large cluster. The next pass goes on with the other members.
const checksPerPass = 8

// startDrains fills the window. If pods with nowhere to go hold up every member
// that might be drained, it returns the first of those.
func (r *run) startDrains(ctx context.Context, v view) (stuck *backend.Member) {
	for failed := 0; r.drains.count() < r.window(v); {
		candidates := backend.Filter(ownLast(v, r.candidates(v)), func(m backend.Member) bool { return r.canSpare(v, m) && !r.booting(v, m) })
		untried := backend.Filter(candidates, func(m backend.Member) bool { return r.misfits[m.ID] == "" })
		if len(untried) == 0 {
			if r.obstacle = ""; len(candidates) > 0 {
				stuck = new(slices.MinFunc(candidates, r.byTurn(v)))
				r.obstacle = fmt.Sprintf("the pods of %s have nowhere to go: %s", v.nodes[stuck.ID].Name, r.misfits[stuck.ID])
			}
			break
		}
		member := slices.MinFunc(untried, r.byTurn(v))
		if r.drains.count() > 0 && slices.ContainsFunc(append(r.drains.members(), member), v.isOwn) {
			break // No other drain may be cut short when this process is evicted.
		}
		if r.misfits[member.ID] = r.misfit(v, member); r.misfits[member.ID] == "" {
			r.drains.start(ctx, member)
			r.extra, r.obstacle = 0, ""
		} else if failed++; failed == checksPerPass {
			return nil
		}
	}
	clear(r.misfits)
	return stuck
}

// ownLast holds back the node that this process runs on, while others must go
// too. In a shrink, its cost does that.
func ownLast(v view, candidates []backend.Member) []backend.Member {
	if len(candidates) > 1 && (len(v.old) > 0 || v.target == 0) {
		return slices.DeleteFunc(candidates, v.isOwn)
	}
	return candidates
}

// window returns how many members may be in flight.
func (r *run) window(v view) int {
	switch {
	case v.proven:
		return r.surge + r.unavailable
	case r.surge == 0 && len(v.fresh) == 0 && v.desired <= len(v.staying):
		return 1 // With no surge, one node must go to make way for the canary.
	default:
		return 0
	}
}

// candidates returns the members that may go next: the old, or else any, while there are too many.
func (r *run) candidates(v view) []backend.Member {
	// While an outdated member fills its zone, a misplaced one's replacement would be misplaced too.
	outdated := slices.DeleteFunc(r.idle(v.old), r.balance.isMisplaced)
	if len(outdated) > 0 && r.surge > 0 {
		return outdated
	}
	if len(v.old) > 0 {
		return r.idle(v.old)
	}
	if idle := r.idle(v.fresh); len(idle) > v.target {
		return idle
	}
	return nil
}

func (r *run) idle(members []backend.Member) []backend.Member {
	return backend.Filter(members, func(m backend.Member) bool { return !r.drains.has(m) })
}

// canSpare reports whether enough Ready nodes would be left.
func (r *run) canSpare(v view, member backend.Member) bool {
	least := v.target
	if len(v.old) > 0 {
		least -= r.unavailable
	}
	return !v.nodes[member.ID].Ready || len(v.ready(r.idle(v.staying))) > least
}

// booting reports a member that is about to join. With no node to cordon, it
// could take pods just as it is ended. One that never joins is not awaited for ever.
func (r *run) booting(v view, member backend.Member) bool {
	return v.nodes[member.ID].Name == "" && time.Since(r.launched[member.ID]) < r.Settings.ReadyTimeout.Duration/2
}

// byCost puts first the members that cost least to lose, and keeps zones even.
func byCost(nodes map[string]Node, remaining []backend.Member) func(a, b backend.Member) int {
	inZone := countByZone(remaining)
	node := func(member backend.Member) Node {
		node := nodes[member.ID]
		// An earlier choice does not hold if the node has since become the last of its zone.
		if inZone[member.Zone] == 1 && len(inZone) < len(remaining) {
			node.Draining, node.Shunned = false, false
		}
		return node
	}
	return func(a, b backend.Member) int {
		x, y := node(a), node(b)
		return cmp.Or(
			trueFirst(x.Draining, y.Draining), trueFirst(!x.Ready, !y.Ready), trueFirst(!x.Pinned, !y.Pinned), trueFirst(!x.Own, !y.Own),
			trueFirst(a.Outdated, b.Outdated), trueFirst(x.Shunned, y.Shunned),
			cmp.Compare(inZone[b.Zone], inZone[a.Zone]), cmp.Compare(x.Pods, y.Pods), cmp.Compare(a.ID, b.ID))
	}
}

// byTurn orders the members that may go next. Old ones go zone by zone in turn,
// the emptiest zone first, since that is where the cloud will launch the next.
func (r *run) byTurn(v view) func(a, b backend.Member) int {
	cost := byCost(v.nodes, r.idle(v.staying))
	if len(v.old) == 0 {
		return cost
	}
	old, all := countByZone(r.idle(v.old)), countByZone(r.idle(v.staying))
	return func(a, b backend.Member) int {
		x, y := v.nodes[a.ID], v.nodes[b.ID]
		return cmp.Or(
			trueFirst(x.Draining, y.Draining), trueFirst(!x.Ready, !y.Ready), trueFirst(!r.balance.isMisplaced(a), !r.balance.isMisplaced(b)),
			cmp.Compare(old[b.Zone], old[a.Zone]), cmp.Compare(all[a.Zone], all[b.Zone]), cost(a, b))
	}
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	default:
		return 1
	}
}

func (r *run) misfit(v view, member backend.Member) string {
	going := append(r.drains.members(), member)
	misfit := r.Cluster.Misfit(going, nil, 0)
	// A pool that may not surge has chosen to let pods wait for the node that comes after.
	if misfit != "" && r.surge == 0 && len(v.old) > 0 && v.desired <= v.target && len(going) == 1 && !v.launching() {
		return r.Cluster.Misfit(going, r.Shapes, 1)
	}
	return misfit
}

// makeRoom adds one node that would take the pods which hold up a member.
func (r *run) makeRoom(ctx context.Context, v view, stuck backend.Member) (bool, error) {
	if r.balance.isMisplaced(stuck) {
		r.balance.abandon()
		r.Progress.Send(progress.Event{Status: progress.Warning, Stage: "zones stay uneven", Detail: r.obstacle})
		return true, nil
	}
	helps := func(shapes []corev1.Node) bool {
		return len(shapes) > 0 && r.Cluster.Misfit([]backend.Member{stuck}, shapes, roomAhead) == ""
	}
	if v.target > 0 && helps(r.Shapes) {
		// The cloud chooses the zone, and reaches each within two rounds.
		canSurge := len(v.old) > 0 && r.surge > 0 && r.extra < 2*zones(r.Shapes)
		canGrow := r.Size.Desired == nil && *r.Size.Autoscaling && v.target < int(*r.Size.Max)
		elsewhere := slices.DeleteFunc(slices.Clone(r.Shapes), func(shape corev1.Node) bool { return shape.Labels[corev1.LabelTopologyZone] == stuck.Zone })
		switch {
		case canSurge && (!canGrow || countByZone(v.fresh)[stuck.Zone] == 0 && !helps(elsewhere)):
			// Pods that only lack a node in their zone are no reason for the pool to stay larger.
			r.extra++
		case canGrow:
			// The autoscaler would add it, but only once the pods were down.
			r.Floor = v.target + 1
		default:
			return r.askOthers(ctx, helps)
		}
		r.Progress.Send(progress.Event{Status: progress.Warning, Stage: "adding a node", Detail: r.obstacle})
		return true, nil
	}
	return r.askOthers(ctx, helps)
}

// roomAhead is how many new nodes one old node's pods may need, as when machines get smaller.
const roomAhead = 16

func (r *run) askOthers(ctx context.Context, helps func([]corev1.Node) bool) (bool, error) {
	if r.MakeRoom == nil {
		return false, nil
	}
	return r.MakeRoom(ctx, helps)
}

func zones(shapes []corev1.Node) int {
	seen := map[string]bool{}
	for _, shape := range shapes {
		seen[shape.Labels[corev1.LabelTopologyZone]] = true
	}
	return len(seen)
}
