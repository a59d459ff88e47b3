package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/executor"
	"github.com/poolwright/poolwright/internal/hint"
	"github.com/poolwright/poolwright/internal/parallel"
	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/planner"
	"github.com/poolwright/poolwright/internal/progress"
	"github.com/poolwright/poolwright/internal/retry"
)

// runWaves makes a plan's changes in rising waves, and stops at the first that fails or is left unfinished.
func (e *Engine) runWaves(ctx context.Context, run *executor.Executor, planned []*planner.Operation, request Request) error {
	waves := planner.Waves(planned)
	ops := planned
	for i, wave := range waves {
		// A canary that is all of its pool has no stop of its own.
		canaryRan := slices.ContainsFunc(planned, func(op *planner.Operation) bool { return op.Wave < wave && op.StopsAfterCanary() })
		if canaryRan || (request.LastWave != nil && wave > *request.LastWave) {
			return cmp.Or(suspendWaves(ctx, run, ops, waves[i:]), ErrLaterWavesLeft)
		}
		var err error
		last := i == len(waves)-1
		if i > 0 {
			ops, err = e.planWave(ctx, run, planned, wave)
		}
		if err == nil {
			err = run.Run(ctx, ops, wave, last)
		}
		if errors.Is(err, executor.ErrSuccessorsDue) {
			if ops, err = e.planSuccessors(ctx, run, ops, wave, request); err == nil {
				err = run.Run(ctx, ops, wave, last)
			}
		}
		switch {
		case err == nil:
		case last:
			return err
		case executor.Stopped(err):
			return cmp.Or(suspendWaves(ctx, run, ops, waves[i+1:]), err)
		default:
			return errors.Join(err, fmt.Errorf("nothing was changed in wave %d or later", waves[i+1]))
		}
	}
	return nil
}

// planSuccessors plans what a cloud's earlier roll has left out of a wave.
func (e *Engine) planSuccessors(
	ctx context.Context, run *executor.Executor, planned []*planner.Operation, wave int32, request Request,
) (ops []*planner.Operation, err error) {
	// A digest covers the pool's name in the cloud, so whoever approves by one has approved no successor.
	if request.Expect == "" && request.Admit == nil {
		e.Progress.Send(progress.Event{Stage: "planning", Detail: "what the cloud's roll has left out"})
		if ops, err = e.planAgain(ctx, run, planned, wave, (*planner.Operation).Completes); err == nil || ctx.Err() != nil {
			return ops, err
		}
	}
	return nil, errors.Join(err, run.LeaveSuccessors())
}

// suspendWaves lets the pools scale again whose rollouts an earlier run left unfinished, since their waves may now wait for days.
func suspendWaves(ctx context.Context, run *executor.Executor, ops []*planner.Operation, waves []int32) error {
	ops = slices.DeleteFunc(slices.Clone(ops), func(op *planner.Operation) bool { return !slices.Contains(waves, op.Wave) })
	return parallel.Each(ops, func(op *planner.Operation) error { return planner.About(op.Doc, run.Suspend(ctx, op)) })
}

// planWave plans and checks again before a later wave, since the earlier ones may have taken hours.
func (e *Engine) planWave(ctx context.Context, run *executor.Executor, planned []*planner.Operation, wave int32) ([]*planner.Operation, error) {
	e.Progress.Send(progress.Event{Stage: "planning", Detail: fmt.Sprintf("wave %d", wave)})
	ops, err := e.planAgain(ctx, run, planned, wave, (*planner.Operation).Within)
	if err != nil {
		return nil, errors.Join(err, hint.Retry.Errorf("the earlier waves are done, and nothing was changed in wave %d", wave))
	}
	return ops, nil
}

// planAgain returns what is left to do, unless a wave's part of that is blocked, or is more than was planned.
func (e *Engine) planAgain(
	ctx context.Context, run *executor.Executor, planned []*planner.Operation, wave int32, within func(op, earlier *planner.Operation) bool,
) ([]*planner.Operation, error) {
	run.Planner = run.Planner.FromWave(wave, planned)
	var ops []*planner.Operation
	err := retry.Outage{Limit: e.timeout(), MaxPause: e.poll()}.Do(progress.With(ctx, e.Progress), func() (err error) {
		ops, _, err = run.Planner.Plan(ctx)
		return err
	})
	errs := []error{err}
	reviewed := map[v1.Identity]*planner.Operation{}
	for _, op := range planned {
		reviewed[op.Doc.Identity()] = op
	}
	for _, op := range ops {
		if op.Wave == wave && op.Action != plan.None {
			errs = append(errs, planner.About(op.Doc, checkStillDue(op, reviewed[op.Doc.Identity()], within)))
		}
	}
	return ops, errors.Join(errs...)
}

// checkStillDue refuses an Operation that goes beyond the reviewed one, which may be nil, or that has come to be blocked.
func checkStillDue(op, reviewed *planner.Operation, within func(op, earlier *planner.Operation) bool) error {
	if reviewed == nil || !within(op, reviewed) || op.Strategy == plan.Rollback || op.Deferred != reviewed.Deferred {
		return errors.New("the cloud has changed since the plan was shown")
	}
	errs := []error{op.Refusal}
	for _, f := range op.Impact.Findings {
		if f.Blocks() {
			errs = append(errs, fmt.Errorf("it has a blocker that the plan did not: %s %s: %s", f.Code, f.Object, f.Message))
		}
	}
	return errors.Join(errs...)
}

// checkWindows returns why each pool has to wait, if the first wave has nothing to do until then.
func checkWindows(ops []*planner.Operation) error {
	if slices.ContainsFunc(ops, (*planner.Operation).Resumes) {
		return nil // It may have to be brought to a stop.
	}
	first := planner.Waves(ops)[0]
	due := slices.DeleteFunc(slices.Clone(ops), func(op *planner.Operation) bool { return op.Wave != first || op.Strategy == plan.Unchanged })
	var errs []error
	for _, op := range due {
		if op.WindowClosed == nil {
			return nil
		}
		errs = append(errs, planner.About(op.Doc, op.WindowClosed))
	}
	return errors.Join(errs...)
}
