package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/poll"
)

// parallel is how many pools are planned, or changed without losing nodes, at a time.
const parallel = 16

// session is one command's dealings with the clouds and clusters.
type session struct {
	Engine
	planner
	writers map[v1.Place]backend.Writer
	// underWay are the steps being carried out.
	underWay []*step
}

func (e *Engine) begin(ctx context.Context, request Request) (*session, error) {
	selected, err := request.Selected()
	if err != nil {
		return nil, err
	}
	s := &session{
		Engine: *e,
		planner: planner{
			Request: request, selected: selected, connect: e.Connect,
			readers: map[v1.Place]backend.Reader{}, cloudRolls: map[v1.Place]bool{}, sites: map[string]*site{},
		},
		writers: map[v1.Place]backend.Writer{},
	}
	s.Timeout, s.Poll = cmp.Or(e.Timeout, 30*time.Minute), cmp.Or(e.Poll, poll.Longest)
	for _, object := range s.concerned() {
		if place := object.Identity().Place; s.readers[place] == nil {
			opened, err := e.Open(ctx, place)
			if err != nil {
				return nil, err
			}
			s.readers[place], s.writers[place] = opened, opened
			_, s.cloudRolls[place] = opened.(backend.Roller)
		}
	}
	return s, nil
}

// Selected returns the objects that the request is about.
func (r Request) Selected() ([]v1.Object, error) {
	if err := r.checkPrune(); err != nil || len(r.Only) == 0 {
		return r.Objects, err
	}
	is := func(object v1.Object, name string) bool {
		return object.Identity().Name == name || object.Identity().String() == name
	}
	for _, name := range r.Only {
		if !slices.ContainsFunc(r.Objects, func(o v1.Object) bool { return is(o, name) }) {
			return nil, fmt.Errorf("--pool %s: the files have no such pool; they have %s", name, some(r.Objects))
		}
	}
	return slices.DeleteFunc(slices.Clone(r.Objects), func(o v1.Object) bool {
		return !slices.ContainsFunc(r.Only, func(name string) bool { return is(o, name) })
	}), nil
}

func some(objects []v1.Object) string {
	const most = 8
	var names []string
	for _, object := range objects[:min(most, len(objects))] {
		names = append(names, object.Identity().String())
	}
	if len(objects) > most {
		names = append(names, fmt.Sprintf("and %d more", len(objects)-most))
	}
	return strings.Join(names, ", ")
}

func owner(object v1.Object) string { return object.Claim().Owner }

// bounded runs one cloud operation within the timeout.
func (s *session) bounded(ctx context.Context, operation func(context.Context) error) error {
	limited, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	err := operation(limited)
	if errors.Is(err, context.DeadlineExceeded) && limited.Err() != nil && ctx.Err() == nil {
		return fmt.Errorf("the cloud did not finish within %s; run the command again, perhaps with a longer --timeout", s.Timeout)
	}
	return err
}

// forEach calls do for each item, several at a time, and returns the errors in
// order. With stopEarly, none starts after the first failure.
func forEach[T any](items []T, stopEarly bool, do func(i int, item T) error) error {
	errs := make([]error, len(items))
	var stopped atomic.Bool
	var tasks errgroup.Group
	tasks.SetLimit(parallel)
	for i, item := range items {
		tasks.Go(func() error {
			if !stopped.Load() {
				if errs[i] = do(i, item); errs[i] != nil && stopEarly {
					stopped.Store(true)
				}
			}
			return nil
		})
	}
	_ = tasks.Wait() // The tasks keep their errors in errs.
	return joinDistinct(errs)
}
