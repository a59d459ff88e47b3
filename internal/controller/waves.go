package controller

import (
	"fmt"
	"math"
	"slices"
	"time"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/rollout"
)

// This file holds sets back for earlier waves, and for their maintenance windows.

// firstPending returns the set's pool of the lowest wave that may not match its spec, and that wave, or nil.
// An invalid pool keeps the wave that it last had.
func (set *resourceSet) firstPending() (first *resource, wave int32) {
	for _, r := range set.resources {
		pool, isPool := r.object().(*v1.WorkerPool)
		planned := set.planOf(r)
		done := planned != nil && planned.Action == plan.None && set.blockedBy == nil
		if isPool && !done && (first == nil || pool.Spec.Rollout.Wave < wave) {
			first, wave = r, pool.Spec.Rollout.Wave
		}
	}
	return first, wave
}

// holdsLaterWaves is false for a resource that changes nothing, or that is itself waiting for another.
func (set *resourceSet) holdsLaterWaves() bool {
	waitsForOther := set.blockedBy != nil && (set.blockedBy.reason == reasonClaimed || set.blockedBy.reason == reasonOwnedElsewhere)
	return set.intent != intentRelease && set.intent != intentRemoveFinalizer && !waitsForOther
}

// orderWaves tells each set what it has to wait for. A set that has a job has no plan, and so is pending.
func orderWaves(sets []*resourceSet) {
	var first *resource
	firstWave, lowest := int32(0), int32(math.MaxInt32)
	for _, set := range sets {
		if r, wave := set.firstPending(); r != nil && set.holdsLaterWaves() && (first == nil || wave < firstWave) {
			first, firstWave = r, wave
		}
		for _, r := range set.resources {
			if pool, isPool := r.object().(*v1.WorkerPool); isPool {
				lowest = min(lowest, pool.Spec.Rollout.Wave)
			}
		}
	}
	for _, set := range sets {
		r, wave := set.firstPending()
		if r == nil || (set.intent != intentApply && set.intent != intentDestroy) {
			continue
		}
		set.inLaterWave = wave > lowest
		if first != nil && wave > firstWave {
			message := fmt.Sprintf("it is in wave %d, and %s of wave %d does not match its spec yet", wave, first, firstWave)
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
	return &rollout.WindowClosed{Opens: slices.MinFunc(sameWave, func(a, b plan.Resource) int { return a.WindowOpens.Compare(b.WindowOpens) }).WindowOpens}
}

// stillWaitsForWindow reports whether the plan has more of what a window stopped.
func (set *resourceSet) stillWaitsForWindow() bool {
	return set.intent != intentGoBack && set.plan != nil &&
		(set.plan.Resumes() || slices.ContainsFunc(set.plan.Resources, func(p plan.Resource) bool { return !p.WindowOpens.IsZero() }))
}

func waitingForWindow(closed *rollout.WindowClosed) retryState {
	return retryState{state: progressing(reasonWaitingForWindow, advice.Explain(closed)), retryAt: closed.Opens}
}

// settling is how a later wave begins. One kubectl apply edits resources one by one, and the edit of an earlier wave may be yet to come.
func (c *controller) settling() retryState {
	now := progressing(reasonWaitingForWave, "waiting a moment, in case an earlier wave is being edited too")
	return retryState{state: now, retryAt: time.Now().Add(c.retryDelay)}
}
