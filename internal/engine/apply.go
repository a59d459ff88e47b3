package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/poolwright/poolwright/internal/executor"
	"github.com/poolwright/poolwright/internal/hint"
	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/planner"
	"github.com/poolwright/poolwright/internal/progress"
	"github.com/poolwright/poolwright/internal/retry"
)

var (
	// ErrBlocked means that findings stood in the way, and nothing was written.
	ErrBlocked = errors.New("the plan has blockers, so nothing was changed")
	// ErrPlanChanged means that the plan under the Lease was not the one that had been reviewed.
	ErrPlanChanged = hint.Retry.Errorf("the cloud has changed since the plan was shown, so nothing was done")
	// ErrRolledBack means that new nodes failed, and their rollout was taken back.
	ErrRolledBack = executor.ErrRolledBack
	// ErrLaterWavesLeft means that --stop-after, or the request's LastWave, ended the run between two waves.
	ErrLaterWavesLeft = executor.ErrLaterWavesLeft

	errLeftOut = hint.ChooseClusters.Errorf("the plan is incomplete, so nothing was changed")
)

// Stopped reports an error of Apply that is no failure: the work is unfinished because of --stop-after, LastWave or a maintenance window.
func Stopped(err error) bool { return executor.Stopped(err) }

// Review is shown the plan before Apply writes anything, whether or not there
// is something to do. Proceed is true if Apply is ready to go on, which is the
// time to ask the user. An error stops Apply and is returned as it is.
type Review func(p *plan.Plan, proceed bool) error

// Apply plans, has the plan reviewed, makes the changes and reads them back. It
// returns the plan that it worked from, if it got that far.
func (e *Engine) Apply(ctx context.Context, request Request, review Review) (*plan.Plan, error) {
	run, ops, reviewed, err := e.planToApply(ctx, request)
	if reviewed == nil {
		return nil, err
	}
	p := run.Planner
	refusal := errors.Join(err, errLeftOut)
	if err == nil {
		refusal = cmp.Or(checkPlan(ctx, request, ops, reviewed), checkWindows(ops))
	}
	proceed := refusal == nil && reviewed.Pending()
	if review != nil {
		if err := review(reviewed, proceed); err != nil {
			return reviewed, err
		}
	}
	if !proceed {
		if refusal == nil {
			refusal = e.forgetStale(ctx, p, ops)
		}
		return reviewed, refusal
	}

	applied := reviewed
	run.History = e.newRecorder(commandOf(request), reviewed.Digest)
	defer run.History.Close(e.Progress)
	pending := slices.DeleteFunc(ops, func(op *planner.Operation) bool { return op.Action == plan.None })
	err = e.withLeases(ctx, p, pending, func(ctx context.Context) error {
		// The user may have taken a long time to answer, and another run may have gone first.
		var again *plan.Plan
		err := retry.Outage{Limit: e.timeout(), MaxPause: e.poll()}.Do(progress.With(ctx, e.Progress), func() (err error) {
			ops, again, err = p.Plan(ctx)
			return err
		})
		if err != nil {
			return err
		}
		if again.Digest != reviewed.Digest {
			return ErrPlanChanged
		}
		applied = again
		if err := checkPlan(ctx, request, ops, applied); err != nil {
			return err
		}
		if request.Admit != nil {
			if err := request.Admit(ctx, applied); err != nil {
				return err
			}
		}
		if applied.GoesBack() {
			err = goBack(ctx, request, run, ops)
		} else {
			storeApprovals(ctx, request.Expect, ops)
			err = e.runWaves(ctx, run, ops, request)
			applied.SetFinalSizes(run.FinalSizes)
		}
		if errors.Is(err, ErrRolledBack) {
			_ = deleteApprovals(ctx, ops) // Or the next command does.
		} else if err == nil {
			leftForLater := func(op *planner.Operation) bool { return op.Unfinished() && (op.Deferred || request.NoRoll) }
			err = e.forget(ctx, slices.DeleteFunc(ops, leftForLater))
		}
		return err
	})
	return applied, err
}

// planToApply makes the first plan. If an earlier run began the expected plan, it keeps to that plan's images.
func (e *Engine) planToApply(ctx context.Context, request Request) (*executor.Executor, []*planner.Operation, *plan.Plan, error) {
	p, run, err := e.open(ctx, request)
	if err != nil {
		return nil, nil, nil, err
	}
	ops, made, err := planReadable(ctx, p)
	if err != nil || request.Expect == "" || made.Matches(request.Expect) || request.ApprovedImages != nil {
		return run, ops, made, err
	}
	if request.ApprovedImages = outdatedApprovedImages(ctx, request.Expect, ops); len(request.ApprovedImages) > 0 {
		return e.planToApply(ctx, request)
	}
	return run, ops, made, nil
}

// goBack takes rollouts back. Unless that is what was asked for, it succeeds only if the files now match the cloud.
func goBack(ctx context.Context, request Request, run *executor.Executor, ops []*planner.Operation) error {
	abandoned, err := run.GoBack(ctx, ops)
	if err != nil || request.Rollback {
		return err
	}
	after, err := run.Planner.AfterApply().Operations(ctx)
	if err != nil {
		return errors.Join(ErrRolledBack, err)
	}
	after = slices.DeleteFunc(after, func(op *planner.Operation) bool { return op.Action == plan.None && !request.Roll })
	var errs []error
	for _, back := range abandoned {
		stillWanted := slices.ContainsFunc(after, func(op *planner.Operation) bool {
			return op.Doc == back.Doc && (op.Goal == back.Goal || back.Goal == "")
		})
		if stillWanted {
			cause := cmp.Or(back.Failure, "an earlier run had begun to go back")
			errs = append(errs, planner.About(back.Doc, errors.Join(errors.New(cause), ErrRolledBack)))
		}
	}
	if len(errs) == 0 && len(after) > 0 {
		return hint.Retry.Errorf("an earlier rollout is now taken back, and the files' own changes are yet to be made")
	}
	return errors.Join(errs...)
}

// checkPlan returns the reason, if any, why nothing may be written.
func checkPlan(ctx context.Context, request Request, ops []*planner.Operation, p *plan.Plan) error {
	// A plan that could not be checked may differ from the expected one for that reason alone.
	if err := checkExpected(ctx, request.Expect, ops, p); err != nil && p.Blockers() > 0 {
		return errors.Join(err, ErrBlocked)
	} else if err != nil {
		return err
	}
	var errs []error
	for _, op := range ops {
		errs = append(errs, planner.About(op.Doc, cmp.Or(op.Refusal, checkJoined(ctx, op))))
	}
	if p.Blockers() > 0 {
		errs = append(errs, ErrBlocked)
	}
	return errors.Join(errs...)
}
