// Package parallel works through a list several items at a time, and keeps every error.
package parallel

import (
	"cmp"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/poolwright/poolwright/internal/backend"
)

// limit is how many items are worked on at a time.
const limit = 16

// Each calls do for every item, and returns the errors in the items' order.
func Each[T any](items []T, do func(item T) error) error {
	return run(len(items), false, func(i int) error { return do(items[i]) })
}

// UntilError is Each, but starts no item after the first failure.
func UntilError[T any](items []T, do func(item T) error) error {
	return run(len(items), true, func(i int) error { return do(items[i]) })
}

// Map is Each for work that has a result. The results are in the items' order.
func Map[T, R any](items []T, do func(item T) (R, error)) ([]R, error) {
	results := make([]R, len(items))
	err := run(len(items), false, func(i int) (err error) {
		results[i], err = do(items[i])
		return err
	})
	return results, err
}

func run(count int, stopEarly bool, do func(i int) error) error {
	errs := make([]error, count)
	var failed atomic.Bool
	var tasks errgroup.Group
	tasks.SetLimit(limit)
	for i := range count {
		tasks.Go(func() error {
			if stopEarly && failed.Load() {
				return nil
			}
			errs[i] = do(i)
			if errs[i] != nil {
				failed.Store(true)
			}
			return nil
		})
	}
	_ = tasks.Wait() // The tasks keep their errors in errs.
	return JoinDistinct(errs)
}

// JoinDistinct reports once what many items ran into, such as expired credentials.
func JoinDistinct(errs []error) error {
	seen := map[string]bool{}
	var distinct []error
	for _, err := range errs {
		if err == nil {
			continue
		}
		text := err.Error()
		if cloud, ok := errors.AsType[backend.Explained](err); ok {
			text = cloud.Explanation()
		}
		if !seen[text] {
			seen[text], distinct = true, append(distinct, err)
		}
	}
	return errors.Join(distinct...)
}

// Errors collects errors from several goroutines.
type Errors struct {
	mu   sync.Mutex
	errs []error
}

// Add keeps an error.
func (e *Errors) Add(err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.errs = append(e.errs, err)
}

// Join returns them all, sorted by their texts, or nil.
func (e *Errors) Join() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	slices.SortFunc(e.errs, func(a, b error) int { return cmp.Compare(a.Error(), b.Error()) })
	return errors.Join(e.errs...)
}
