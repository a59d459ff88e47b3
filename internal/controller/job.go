package controller

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/engine"
	"github.com/poolwright/poolwright/internal/kube"
	"github.com/poolwright/poolwright/internal/plan"
)

// maxNonDrainingJobs is how many jobs that remove no node run at a time.
const maxNonDrainingJobs = 16

// job is a set that is being applied. While it runs, only it writes the status of the set's resources.
type job struct {
	*resourceSet
	// drains marks the one job that may remove nodes.
	drains bool
	// retrying keeps the earlier try's error in status until this try is admitted.
	retrying bool
	stop     context.CancelFunc
}

// retryState is why some inputs are not applied for now, such as their last failure, and when to try again.
type retryState struct {
	state    state
	failures int
	retryAt  time.Time
	// suspended says that the last job left its pools scaling, so that they can wait for days.
	suspended bool
}

// mayDrain is false for a set that waits for an earlier wave, whose job only suspends its unfinished rollout.
func (set *resourceSet) mayDrain(p *plan.Plan) bool {
	return p != nil && set.earlierWave == nil && (p.RemovesNodes() || p.Resumes())
}

func (c *controller) running() []*job {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Keys(c.jobs))
}

// stopStaleJobs cancels the jobs whose resources have changed, and returns the
// sets that have no resource in a running job.
func (c *controller) stopStaleJobs(running []*job, sets []*resourceSet) []*resourceSet {
	busy := map[string]bool{}
	for _, j := range running {
		if !slices.ContainsFunc(sets, j.matches) {
			j.stop()
		}
		for _, r := range j.resources {
			busy[r.String()] = true
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.retries, func(attempt string, _ retryState) bool {
		return !slices.ContainsFunc(sets, func(set *resourceSet) bool { return set.attempt() == attempt })
	})
	return slices.DeleteFunc(slices.Clone(sets), func(set *resourceSet) bool {
		return slices.ContainsFunc(set.resources, func(r *resource) bool { return busy[r.String()] })
	})
}

// matches reports whether a set that was just read still asks for what the job does.
func (j *job) matches(set *resourceSet) bool {
	// An edit does not stop going back, which would uncordon the nodes that have failed.
	if back := set.pendingRollback(); back != nil && j.has(back) {
		return !set.hasAnnotation(v1.PausedAnnotation)
	}
	approvalAdded := set.hasAnnotation(v1.RequireApprovalAnnotation) && !j.hasAnnotation(v1.RequireApprovalAnnotation)
	mustStop := set.blockedBy != nil || set.hasAnnotation(v1.PausedAnnotation) || approvalAdded
	// The set has not been planned, so it cannot know yet that it is to go back.
	sameIntent := set.intent == j.intent || (j.intent == intentGoBack && set.intent == intentApply)
	return set.attempt() == j.attempt() && sameIntent && !mustStop
}

func (j *job) has(r *resource) bool {
	return slices.ContainsFunc(j.resources, func(own *resource) bool { return own.GetUID() == r.GetUID() })
}

// schedule returns the state of a set that is ready to apply, and a job for it unless it has to wait.
func (c *controller) schedule(set *resourceSet) (state, *job) {
	c.mu.Lock()
	defer c.mu.Unlock()
	last, waited := c.retries[set.attempt()]
	switch closed := set.closedWindow(); {
	case set.earlierWave != nil && (last.suspended || !set.plan.Resumes()):
		return *set.earlierWave, nil
	case closed != nil:
		last = waitingForWindow(closed)
		c.retries[set.attempt()] = last
		return last.state, nil
	case set.inLaterWave && !waited:
		last = c.settling()
		c.retries[set.attempt()] = last
		return last.state, nil
	case last.state.reason == reasonWaitingForWindow && !set.stillWaitsForWindow():
		// What is to be done has changed, as when the command line has finished the rollout.
	case time.Now().Before(last.retryAt):
		return last.state, nil
	}
	retrying := waited && last.state.reason != reasonWaitingForWindow && last.state.reason != reasonWaitingForWave
	j := &job{resourceSet: set, drains: set.mayDrain(set.plan), retrying: retrying}
	if j.drains && set.queuedBehind != nil {
		return progressing(reasonQueued, "no other pool loses nodes while "+set.queuedBehind.String()+" is going back"), nil
	}
	nonDraining := 0
	for other := range c.jobs {
		if other.drains && j.drains {
			pool := other.resources[len(other.resources)-1]
			return progressing(reasonQueued, "one pool loses nodes at a time, and it is the turn of "+pool.String()), nil
		}
		if !other.drains {
			nonDraining++
		}
	}
	switch {
	case !j.drains && nonDraining >= maxNonDrainingJobs:
		return progressing(reasonQueued, "waiting for other resources to be applied"), nil
	case retrying:
		return last.state, j
	case set.intent == intentGoBack:
		return set.goingBackState(""), j
	default:
		return progressing(reasonStarting, "taking the cluster's Lease"), j
	}
}

// finish records how a job ended, and asks for the pass that reports it.
func (c *controller) finish(j *job, err error) {
	defer c.wake()
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.jobs, j)
	next := c.retries[j.attempt()]
	next.suspended = false
	_, held := errors.AsType[*kube.HeldError](err)
	switch closed := firstToOpen(err); {
	case err == nil:
		delete(c.retries, j.attempt())
		return
	case closed != nil:
		next = waitingForWindow(closed)
	case errors.Is(err, engine.ErrLaterWavesLeft):
		next = c.settling()
		next.suspended = true
	case held:
		next.state, next.retryAt = progressing(reasonWaitingForLease, advice.Explain(err)), time.Now().Add(c.retryDelay)
	default:
		next.failures++
		next.state = state{reason: reasonApplyFailed, message: advice.Explain(err), warning: true}
		if errors.Is(err, errSuperseded) {
			// This is no failure, but it backs off too, or a plan that keeps changing would cause a hot loop.
			next.state = progressing(reasonQueued, "things changed before the plan could be applied, so it is planned again")
		}
		next.retryAt = time.Now().Add(c.backoff(next.failures))
	}
	c.retries[j.attempt()] = next
}
