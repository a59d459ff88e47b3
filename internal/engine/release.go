package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
)

// Released tells of a resource that is no longer Poolwright's.
type Released struct {
	Resource, CloudName string
	Notes               []string
}

// Release removes the marks from the request's resources, and leaves them
// running. It works whether or not the files could still be applied.
func (e *Engine) Release(ctx context.Context, request Request) (released []Released, err error) {
	request.Destroy = true // Needs no support that a document names.
	s, err := e.begin(ctx, request)
	if err != nil {
		return nil, err
	}
	steps, err := s.marked(ctx)
	if err != nil || len(steps) == 0 {
		return nil, err
	}
	err = s.locked(ctx, steps, func(ctx context.Context) error {
		// Another run may have begun a rollout before the Lease was ours.
		steps, err := s.marked(ctx)
		if err != nil {
			return err
		}
		// Supports come first, since a group may hold the record of its template.
		for _, kind := range v1.ResourceKinds() {
			for _, step := range ofKind(steps, kind) {
				one, err := s.unmark(ctx, step)
				if err != nil {
					return About(step.doc, err)
				}
				released = append(released, one)
			}
		}
		return nil
	})
	return released, err
}

// marked returns a step, with its one resource to retire, for each selected
// document whose resource has our mark.
func (s *session) marked(ctx context.Context) ([]*step, error) {
	live, err := s.list(ctx, s.selected)
	if err != nil {
		return nil, err
	}
	var steps []*step
	var errs []error
	for _, doc := range s.selected {
		own := slices.DeleteFunc(live.pools[doc.Identity()], func(state backend.State) bool { return state.Standing == backend.Unmarked })
		if len(own) > 0 {
			steps, errs = append(steps, &step{doc: doc, retire: own}), append(errs, About(doc, checkReleasable(doc, own)))
		}
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	return steps, s.survey(ctx, steps)
}

func checkReleasable(doc v1.Object, own []backend.State) error {
	if theirs := owner(own[0].Object); theirs != "" && theirs != owner(doc) {
		return notOurs("%s is owned by %s; set that spec.owner", own[0].CloudName, theirs)
	}
	return checkSettled(own)
}

// checkSettled refuses to hand over a resource that is halfway through a
// change: its settings are not its own, and only the marks say what is owed.
func checkSettled(own []backend.State) error {
	switch {
	case len(own) > 1:
		return fmt.Errorf("%s and %s are %w; finish it with apply first", own[0].CloudName, own[1].CloudName, ErrMidReplacement)
	case own[0].Hold != nil:
		return fmt.Errorf("the rollout of %s is unfinished; apply or abort first", own[0].CloudName)
	default:
		return nil
	}
}

func (s *session) unmark(ctx context.Context, step *step) (Released, error) {
	live := step.retire[0]
	result := Released{Resource: step.name(), CloudName: live.CloudName}
	err := s.bounded(ctx, func(ctx context.Context) (err error) {
		result.Notes, err = s.writerOf(live).Release(ctx, live)
		return err
	})
	return result, err
}
