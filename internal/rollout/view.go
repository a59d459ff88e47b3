package rollout

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/progress"
)

// view is the pool at the start of one pass.
type view struct {
	hold    backend.Hold
	desired int
	// own is the desired count without our surge, and target what it is to be.
	own, target int
	// staying are the members not yet removed: the old, to be replaced, and the fresh.
	staying, old, fresh []backend.Member
	nodes               map[string]Node
	// proven is false while the canary is awaited.
	proven bool
}

func (r *run) look(ctx context.Context) (view, error) {
	snapshot, err := r.Pool.Observe(ctx)
	if err != nil {
		return view{}, err
	}
	if snapshot.Hold == nil {
		return view{}, backend.ErrNotHeld
	}
	v := view{hold: *snapshot.Hold, desired: snapshot.Desired, own: snapshot.Hold.OwnCount(snapshot.Desired), nodes: map[string]Node{}}
	v.target = r.Size.Target(max(v.own, r.Floor))
	for _, member := range backend.Staying(snapshot.Members) {
		if r.ended[member.ID] {
			continue
		}
		if member.Phase == backend.Parked {
			return view{}, fmt.Errorf("%s is in standby, outside the pool's count; return it to service or detach it, and run the command again", member.ID)
		}
		node := r.Cluster.Node(member)
		node.Ready = node.Ready && member.Phase == backend.Running
		v.nodes[member.ID], v.staying = node, append(v.staying, member)
		if r.Replace != nil && r.Replace(member) {
			v.old = append(v.old, member)
		} else {
			v.fresh = append(v.fresh, member)
		}
	}
	r.remember(v)
	r.rebalance(&v)
	v.proven = !r.replacing || v.target == 0 || len(r.seenReady) > 0
	return v, nil
}

func (r *run) remember(v view) {
	first := r.surge+r.unavailable == 0
	if first {
		r.surge, r.unavailable = r.Settings.Window(max(v.target, v.own))
	}
	for _, member := range v.staying {
		if _, seen := r.launched[member.ID]; !seen {
			if r.launched[member.ID] = time.Now(); first && member.Phase != backend.Starting {
				r.launched[member.ID] = time.Time{}
			}
		}
	}
	for _, member := range v.old {
		r.replacing = true
		if v.nodes[member.ID].Ready && r.good.ID == "" {
			r.good = member
		}
	}
	for _, member := range v.fresh {
		switch node := v.nodes[member.ID]; {
		case r.seenReady[member.ID] || r.drains.has(member):
		case !node.Ready:
			r.Progress.Send(progress.Event{Node: member.ID, Stage: "starting", Detail: "waiting for its node to be Ready"})
		default:
			r.seenReady[member.ID], r.progressed = true, time.Now()
			if !first {
				r.Progress.Send(progress.Event{Node: member.ID, Stage: "ready", Detail: node.Name, Status: progress.Done})
			}
		}
	}
}

func (v view) ready(members []backend.Member) []backend.Member {
	return backend.Filter(members, func(m backend.Member) bool { return v.nodes[m.ID].Ready })
}

func (v view) isOwn(member backend.Member) bool { return v.nodes[member.ID].Own }

// launching reports whether more Ready nodes are on their way.
func (v view) launching() bool {
	return v.desired > len(v.staying) || len(v.ready(v.fresh)) < len(v.fresh)
}

func (v view) settling() bool {
	return slices.ContainsFunc(v.fresh, func(m backend.Member) bool { return v.nodes[m.ID].Settling })
}

func (v view) settled() bool {
	return len(v.old) == 0 && v.desired == v.target && len(v.fresh) == v.target && !v.launching()
}

// size returns the count and surge to ask for now, and whether that is news.
func (r *run) size(v view) (count, surge int, differs bool) {
	needed := v.target
	switch {
	case len(v.old) == 0 || r.surge == 0 || v.target == 0:
	case v.proven:
		needed += min(r.surge, len(v.old)) + r.extra
	case len(v.fresh) > 0 || v.desired > len(v.staying):
		needed = max(v.desired, v.target) // The canary is on its way.
	default:
		needed = max(v.target, len(v.old)) + 1
	}
	// The count falls only as members are removed, or for launches that have not happened.
	desired := max(needed, min(v.desired, len(v.staying)))
	count = min(max(v.own, v.target), desired)
	surge = desired - count
	noted := v.hold.Purpose == backend.Retiring || (v.hold.Count == count && v.hold.Surge == surge)
	return count, surge, desired != v.desired || !noted
}
