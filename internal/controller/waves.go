package controller

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/rollout"
)

// This file holds sets back for earlier waves, and for their maintenance windows.

// firstPool returns the set's pool of the lowest wave among those that match, and that wave, or nil.
// An invalid pool keeps the wave that it last had.
func (set *resourceSet) firstPool(matches func(*resource) bool) (first *resource, wave int32) {
	for _, r := range set.resources {
		if pool, isPool := r.object().(*v1.WorkerPool); isPool && matches(r) && (first == nil || pool.Spec.Rollout.Wave < wave) {
			first, wave = r, pool.Spec.Rollout.Wave
		}
	}
	return first, wave
}

// isPending reports a resource that may not match its spec. A set that has a job has no plan, and so all of it is pending.
func (set *resourceSet) isPending(r *resource) bool {
	planned := set.planOf(r)
	return planned == nil || planned.Action != plan.None || set.blockedBy != nil
}

// isUnproven also reports a pool whose nodes have not joined, which may be for a bad image though its plan is empty.
func (set *resourceSet) isUnproven(r *resource) bool {
	return set.isPending(r) || !set.readiness(r).ready
}

// holdsLaterWaves is false for a resource that changes nothing, or that is itself waiting for another.
func (set *resourceSet) holdsLaterWaves() bool {
	waitsForOther := set.blockedBy != nil && (set.blockedBy.reason == reasonClaimed || set.blockedBy.reason == reasonOwnedElsewhere)
	return set.intent != intentRelease && set.intent != intentRemoveFinalizer && !waitsForOther
}

// orderWaves tells each set what it has to wait for, and how far it may go if its pools are in several waves.
func orderWaves(sets []*resourceSet) {
	type hold struct {
		set  *resourceSet
		pool *resource
		wave int32
	}
	var holds []hold
	lowest := int32(math.MaxInt32)
	for _, set := range sets {
		if r, wave := set.firstPool(set.isUnproven); r != nil && set.holdsLaterWaves() {
			holds = append(holds, hold{set, r, wave})
		}
		if r, wave := set.firstPool(func(*resource) bool { return true }); r != nil {
			lowest = min(lowest, wave)
		}
	}
	slices.SortStableFunc(holds, func(a, b hold) int { return cmp.Compare(a.wave, b.wave) })
	for _, set := range sets {
		r, wave := set.firstPool(set.isPending)
		if r == nil || (set.intent != intentApply && set.intent != intentDestroy) {
			continue
		}
		set.inLaterWave = wave > lowest
		i := slices.IndexFunc(holds, func(h hold) bool { return h.set != set })
		if i < 0 {
			continue
		}
		first := holds[i]
		set.request.LastWave = &first.wave
		if wave > first.wave {
			message := fmt.Sprintf("it is in wave %d, and %s of wave %d is not Ready yet", wave, first.pool, first.wave)
			set.earlierWave = new(progressing(reasonWaitingForWave, message))
		}
	}
}

// closedWindow returns why a set can do nothing for now, or nil. One with an unfinished rollout gets a job, which stops that cleanly.
func (set *resourceSet) closedWindow() *rollout.WindowClosed {
	if set.plan == nil || set.plan.Resumes() {
		return nil
	}
	pending := slices.DeleteFunc(set.plan.InOrder(), func(p plan.Resource) bool { return p.Action == plan.None })
	if len(pending) == 0 || pending[0].WindowOpens.IsZero() {
		return nil
	}
	sameWave := slices.DeleteFunc(slices.Clone(pending), func(p plan.Resource) bool { return p.Wave != pending[0].Wave || p.WindowOpens.IsZero() })
	soonest := slices.MinFunc(sameWave, func(a, b plan.Resource) int { return a.WindowOpens.Compare(b.WindowOpens) })
	return &rollout.WindowClosed{Opens: soonest.WindowOpens}
}

// stillWaitsForWindow reports whether the plan has more of what a window stopped.
func (set *resourceSet) stillWaitsForWindow() bool {
	return set.intent != intentGoBack && set.plan != nil &&
		(set.plan.Resumes() || slices.ContainsFunc(set.plan.Resources, func(p plan.Resource) bool { return !p.WindowOpens.IsZero() }))
}

func waitingForWindow(closed *rollout.WindowClosed) retryState {
	return retryState{state: progressing(reasonWaitingForWindow, advice.Explain(closed)), retryAt: closed.Opens, suspended: true}
}

// firstToOpen returns the window that opens first, of those that have stopped a job, or nil.
func firstToOpen(err error) (first *rollout.WindowClosed) {
	joined, several := err.(interface{ Unwrap() []error })
	if !several {
		first, _ = errors.AsType[*rollout.WindowClosed](err)
		return first
	}
	for _, part := range joined.Unwrap() {
		if closed := firstToOpen(part); closed != nil && (first == nil || closed.Opens.Before(first.Opens)) {
			first = closed
		}
	}
	return first
}

// settling is how a later wave begins. One kubectl apply edits resources one by one, and the edit of an earlier wave may be yet to come.
func (c *controller) settling() retryState {
	now := progressing(reasonWaitingForWave, "waiting a moment, in case an earlier wave is being edited too")
	return retryState{state: now, retryAt: time.Now().Add(c.retryDelay)}
}
