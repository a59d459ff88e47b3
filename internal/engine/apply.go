package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/progress"
)

// Apply plans, passes the gates, makes the changes and reads them back. It
// returns the plan that it worked from, if it got that far.
func (e *Engine) Apply(ctx context.Context, request Request, review Review) (*plan.Plan, error) {
	s, err := e.begin(ctx, request)
	if err != nil {
		return nil, err
	}
	steps, reviewed, err := s.plan(ctx)
	if err != nil {
		return nil, err
	}
	refusal := s.gate(steps, reviewed)
	proceed := refusal == nil && reviewed.Pending()
	if review != nil {
		if err := review(reviewed, proceed); err != nil {
			return reviewed, err
		}
	}
	if !proceed {
		return reviewed, refusal
	}
	current := reviewed
	pending := slices.DeleteFunc(steps, func(step *step) bool { return step.action() == plan.None })
	err = s.locked(ctx, pending, func(ctx context.Context) error {
		// The user may have taken a long time to answer, and another run may have gone first.
		steps, again, err := s.plan(ctx)
		if err != nil {
			return err
		}
		if again.Digest != reviewed.Digest {
			return errors.New("the cloud has changed since the plan was shown, so nothing was done; run the command again")
		}
		current = again
		if err := s.gate(steps, current); err != nil {
			return err
		}
		if s.Admit != nil {
			if err := s.Admit(ctx, current); err != nil {
				return err
			}
		}
		return s.execute(ctx, steps)
	})
	return current, err
}

// gate returns the reason, if any, why nothing may be written.
func (s *session) gate(steps []*step, p *plan.Plan) error {
	if s.Expect != "" && s.Expect != p.Digest {
		return fmt.Errorf("the plan's digest is %s, not the expected %s, so nothing was changed; review the new plan", p.Digest, s.Expect)
	}
	if p.Blockers() > 0 {
		return ErrBlocked
	}
	var errs []error
	for _, step := range ofKind(steps, v1.KindWorkerPool) {
		errs = append(errs, About(step.doc, step.checkDrainable(s.Request)))
	}
	return errors.Join(errs...)
}

// execute makes the changes and reads them back. The first failure stops the run.
func (s *session) execute(ctx context.Context, steps []*step) error {
	due := slices.DeleteFunc(slices.Clone(steps), func(step *step) bool { return step.action() == plan.None || step.putOff(s.Request) })
	if err := s.provide(ctx, due); err != nil {
		return err
	}
	if err := s.changePools(ctx, ofKind(steps, v1.KindWorkerPool)); err != nil {
		return err
	}
	if err := s.withdraw(ctx, due); err != nil {
		return err
	}
	return s.readBack(ctx, due)
}

// changePools brings new capacity first. Pools that lose nodes then go one at
// a time, deletions last.
func (s *session) changePools(ctx context.Context, steps []*step) error {
	s.underWay = steps
	var harmless, shrinking, deleting []*step
	for _, step := range steps {
		switch {
		case step.action() == plan.None:
			step.applied = step.want != nil
		case step.putOff(s.Request):
		case step.want == nil && len(step.retiring()) > 0:
			deleting = append(deleting, step)
		case step.needsRollout(s.Request):
			shrinking = append(shrinking, step)
		default:
			harmless = append(harmless, step)
		}
	}
	if err := forEach(harmless, true, func(_ int, step *step) error { return s.carryOut(ctx, step) }); err != nil {
		return err
	}
	if err := s.awaitCapacity(ctx, harmless); err != nil {
		return err
	}
	// The plan may count on the room that another pool's rollout brings.
	slices.SortStableFunc(shrinking, func(a, b *step) int { return cmp.Compare(b.growth(), a.growth()) })
	for _, step := range slices.Concat(shrinking, deleting) {
		if err := s.carryOut(ctx, step); err != nil {
			return err
		}
	}
	return nil
}

var stages = map[plan.Action][2]string{
	plan.Create: {"creating", "created"}, plan.Update: {"updating", "updated"}, plan.Roll: {"updating", "done"},
	plan.Replace: {"replacing", "replaced"}, plan.Delete: {"deleting", "deleted"},
}

func (s *session) carryOut(ctx context.Context, step *step) error {
	return s.track(ctx, step, step.action(), func(ctx context.Context) error { return s.change(ctx, step) })
}

// track does a step's work, and shows it beginning and ending.
func (s *session) track(ctx context.Context, step *step, action plan.Action, work func(context.Context) error) error {
	report, stage := s.Progress.For(step.name()), stages[action]
	report.Send(progress.Event{Stage: stage[0]})
	if err := work(progress.With(ctx, report)); err != nil {
		report.Send(progress.Event{Stage: "stopped", Status: progress.Failed})
		return About(step.doc, err)
	}
	report.Send(progress.Event{Stage: stage[1], Status: progress.Done})
	return nil
}

func (s *session) change(ctx context.Context, step *step) error {
	if err := s.deleteAll(ctx, step.dying()); err != nil {
		return err
	}
	if step.needsRollout(s.Request) || len(step.retiring()) > 0 {
		m, err := s.moverFor(ctx, step)
		if err != nil {
			return err
		}
		if step.want == nil {
			return unfinished(m.retire(ctx, step.retire))
		}
		return m.rollOut(ctx)
	}
	if err := s.put(ctx, step); err != nil {
		return err
	}
	step.applied = step.want != nil
	if err := step.alignNodes(ctx); err != nil {
		return err
	}
	return (&mover{session: s, step: step}).retire(ctx, step.retire)
}

func (s *session) put(ctx context.Context, step *step) error {
	if step.want == nil || !step.writesSettings() {
		return nil
	}
	return s.bounded(ctx, func(ctx context.Context) error {
		return s.writerOf(*step.want).Put(ctx, *step.want, step.live)
	})
}

func (s *session) deleteAll(ctx context.Context, states []backend.State) error {
	for _, live := range states {
		if err := s.bounded(ctx, func(ctx context.Context) error { return s.writerOf(live).Delete(ctx, live) }); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) writerOf(state backend.State) backend.Writer {
	return s.writers[state.Object.Identity().Place]
}
