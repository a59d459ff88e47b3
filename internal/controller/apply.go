package controller

import (
	"context"
	"errors"
	"sync"
	"time"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/engine"
	"github.com/poolwright/poolwright/internal/kube"
	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/planner"
	"github.com/poolwright/poolwright/internal/rollout"
)

// resultTimeout bounds the writing of a job's result, which goes on after the job is cancelled.
const resultTimeout = 10 * time.Second

// jobRun is a job that has started. It calls the engine, and keeps the resources' status up to date.
type jobRun struct {
	*controller
	*job
	// statusMu guards the resources' status, and the fields below.
	statusMu sync.Mutex
	// admitted is set once admit has let the engine write.
	admitted bool
	// goingBack is set from the start of a job that is to go back, or else once its new nodes have failed.
	goingBack bool
}

func (c *controller) start(ctx context.Context, e *engine.Engine, j *job) {
	ctx, j.stop = context.WithCancel(ctx)
	c.mu.Lock()
	c.jobs[j] = true
	c.mu.Unlock()
	c.jobsRunning.Go(func() {
		defer j.stop()
		r := &jobRun{controller: c, job: j, goingBack: j.intent == intentGoBack}
		err := r.apply(ctx, *e)
		c.finish(j, r.recordResult(ctx, err))
	})
}

func (r *jobRun) apply(ctx context.Context, e engine.Engine) error {
	if r.intent == intentRelease {
		return r.release(ctx, &e)
	}
	sink, stop := r.progressSink(ctx)
	defer stop()
	e.Progress, e.BeforeGoingBack = sink, r.beforeGoingBack
	request := r.request
	request.Admit = r.admit
	_, err := e.Apply(ctx, request, nil)
	if errors.Is(err, engine.ErrPlanChanged) {
		return errSuperseded
	}
	return err
}

func (r *jobRun) release(ctx context.Context, e *engine.Engine) error {
	// The engine does not release a pool in the middle of a rollout.
	var released []engine.Released
	_, err := e.Abort(ctx, r.request)
	if err == nil {
		released, err = e.Release(ctx, r.request)
	}
	res, outcome := r.resources[0], state{reason: reasonReleased, message: "it is left running, without Poolwright's marks"}
	switch {
	case errors.Is(err, planner.ErrNotOurs):
		outcome = notOwned
	case errors.Is(err, planner.ErrMidReplacement):
		outcome = midReplacement
	case err != nil:
		return err
	}
	if res.deletedWith != "" {
		outcome.message = "the " + res.deletedWith + " was deleted; " + outcome.message
	}
	for _, one := range released {
		for _, note := range one.Notes {
			outcome.message += "; " + note
		}
	}
	return r.removeFinalizer(ctx, res, outcome)
}

// midReplacement is the outcome of a release during a replacement. Finishing that would drain a pool, which a release never does.
var midReplacement = state{
	reason: reasonLeftRunning, warning: true,
	message: "it was in the middle of a replacement, so both the old and the new are left running, with their marks; " +
		"to finish, create the resource again or apply its file",
}

// admit is the last step before the first write. The engine has planned again
// under the Lease, so what the pass decided is checked against that plan.
func (r *jobRun) admit(ctx context.Context, p *plan.Plan) error {
	r.statusMu.Lock()
	defer r.statusMu.Unlock()
	if r.intent == intentGoBack {
		// It needs no approval, and does not depend on the spec. It must not record either as applied.
		r.admitted = true
		r.showState(ctx, r.goingBackState(""))
		return nil
	}
	if p.Digest != r.plan.Digest || r.unapproved(p) != nil || (r.mayDrain(p) && !r.drains) {
		return errSuperseded
	}
	// The Lease is the whole cluster's, so no other namespace is admitted between this and the claims below.
	if err := r.confirmClaims(ctx, r.resources); err != nil {
		return err
	}
	for _, res := range r.resources {
		if _, err := r.getUnchanged(ctx, res); err != nil {
			return err
		}
		if r.intent == intentApply {
			if err := r.addFinalizer(ctx, res); err != nil {
				return err
			}
		}
	}
	r.admitted = true
	return r.updateStatuses(ctx, progressing(reasonApplying, "applying the plan "+p.Digest), func(res *resource, status *v1.Status) {
		if res.needsApproval(p) {
			status.ApprovedInputs = r.inputs
			if planned := r.planOf(res); planned != nil {
				status.ApprovedImage = planned.Image
			}
		}
	})
}

// updateStatuses is updateStatus for each of the job's resources.
func (r *jobRun) updateStatuses(ctx context.Context, now state, edit func(*resource, *v1.Status)) error {
	var errs []error
	for _, res := range r.resources {
		errs = append(errs, r.updateStatus(ctx, res, r.stateOf(res, now), func(status *v1.Status) {
			if edit != nil {
				edit(res, status)
			}
		}))
	}
	return errors.Join(errs...)
}

// recordResult counts the result, and writes to status what a later leader must
// know of it. It returns an error if the next try is to wait for a backoff.
func (r *jobRun) recordResult(ctx context.Context, err error) error {
	stopped := ctx.Err() != nil
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), resultTimeout)
	defer cancel()
	_, held := errors.AsType[*kube.HeldError](err)
	switch {
	case r.goingBack && (r.admitted || err == nil):
		return r.recordRollback(ctx, err, stopped)
	// A job that was stopped may not have acted on the failure. The next one meets it again, and does.
	case !stopped && (rollout.NewNodesFailed(err) || errors.Is(err, backend.ErrCreateFailed)):
		r.metrics.countApply("canary_failed")
		r.fail(err)
		r.showState(ctx, r.resources[0].failedState())
		return nil
	case err == nil && r.intent == intentRelease:
		r.metrics.countApply("done")
	case err == nil && !r.admitted:
		return errSuperseded // The engine found nothing left to do.
	case err == nil:
		r.metrics.countApply("done")
		// Later drift that would remove nodes needs a new approval.
		clearApproval := func(_ *resource, status *v1.Status) { status.ApprovedInputs = "" }
		return ignoreSuperseded(r.updateStatuses(ctx, progressing(reasonApplying, "applied"), clearApproval))
	case stopped:
		r.metrics.countApply("stopped")
		return nil
	case engine.Stopped(err):
		r.metrics.countApply("stopped")
	case !held && !errors.Is(err, errSuperseded):
		r.metrics.countApply("failed")
	}
	return err
}
