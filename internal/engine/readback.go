package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/poll"
	"github.com/poolwright/poolwright/internal/progress"
)

// consistency is how long a cloud's reads may trail its writes.
const consistency = time.Minute

// awaitCapacity waits until the pools that were made or grown have their
// machines. One listing serves them all.
func (s *session) awaitCapacity(ctx context.Context, steps []*step) error {
	growing := slices.DeleteFunc(slices.Clone(steps), func(step *step) bool {
		return step.want == nil || step.want.Count == 0 || (step.live != nil && step.want.Count <= step.live.Count)
	})
	started, announced := time.Now(), map[*step]bool{}
	return poll.Until(ctx, s.Poll, func() (bool, error) {
		if len(growing) == 0 {
			return true, nil
		}
		var docs []v1.Object
		for _, step := range growing {
			docs = append(docs, step.doc)
		}
		live, err := s.list(ctx, docs)
		if err != nil {
			return false, err
		}
		var errs []error
		growing = slices.DeleteFunc(growing, func(step *step) bool {
			state, listed := live.byName[step.doc.Identity().InCloud(step.want.CloudName)]
			running := len(backend.Filter(state.Members, func(m backend.Member) bool { return m.Phase == backend.Running }))
			event := progress.Event{Pool: step.name(), Stage: "launching", Detail: fmt.Sprintf("%d of %d machines running", running, step.want.Count)}
			// An autoscaler may have lowered the count already.
			done := listed && running >= min(step.want.Count, state.Count)
			switch {
			case done && !announced[step]:
				return true
			case done:
				event.Stage, event.Status = "launched", progress.Done
			case time.Since(started) > min(s.Timeout, step.spec().Rollout.ReadyTimeout.Duration):
				event.Status = progress.Failed
				errs = append(errs, About(step.doc, s.launchFailure(ctx, step, event.Detail, started)))
			}
			announced[step] = true
			s.Progress.Send(event)
			return done
		})
		return len(growing) == 0, errors.Join(errs...)
	})
}

func (s *session) launchFailure(ctx context.Context, step *step, detail string, since time.Time) error {
	reason, err := s.writerOf(*step.want).Pool(*step.want).LaunchFailure(ctx, since)
	if err != nil {
		reason = "its reason cannot be read: " + err.Error()
	} else if reason == "" {
		reason = "the cloud reports no failure"
	}
	return fmt.Errorf("only %s after %s: %s; the settings are applied, and the cloud keeps trying", detail, time.Since(since).Round(time.Second), reason)
}

// readBack plans again until the plan is empty, deleting what has become unused.
func (s *session) readBack(ctx context.Context, done []*step) error {
	relabelled := map[v1.Identity]bool{}
	for _, step := range done {
		relabelled[step.doc.Identity()] = step.relabels()
	}
	started := time.Now()
	deadline := started.Add(min(s.Timeout, consistency))
	// A request to roll is spent, and one for some nodes leaves the others as they are.
	s.Roll, s.NoRoll = false, s.NoRoll || len(s.Nodes) > 0
	return poll.Until(ctx, s.Poll, func() (bool, error) {
		steps, err := s.steps(ctx)
		if err != nil {
			return false, fmt.Errorf("reading the changes back: %w", err)
		}
		// Such a machine will join with the old labels. One that never joins is no failure of ours.
		late := slices.IndexFunc(steps, func(step *step) bool { return relabelled[step.doc.Identity()] && step.earlierBooting() })
		waiting := late >= 0 && time.Now().Before(deadline)
		if waiting {
			s.Progress.Send(progress.Event{Stage: "reading back", Detail: steps[late].name() + " has a machine that is yet to join"})
		}
		steps = slices.DeleteFunc(steps, func(step *step) bool { return step.remaining(s.Request) == "" })
		if time.Now().After(deadline) && len(steps) > 0 {
			return false, forEach(steps, false, func(_ int, step *step) error {
				return About(step.doc, fmt.Errorf("the cloud took the changes, but still shows %s; plan again to see more", step.remaining(s.Request)))
			})
		}
		if len(steps) > 0 && time.Since(started) > s.Poll {
			s.Progress.Send(progress.Event{Stage: "reading back", Detail: steps[0].name() + " still shows " + steps[0].remaining(s.Request)})
		}
		return len(steps) == 0 && !waiting, forEach(steps, true, func(_ int, step *step) error { return About(step.doc, s.sweep(ctx, step)) })
	})
}

func (s *step) relabels() bool {
	return s.live != nil && slices.ContainsFunc(s.changes, func(change backend.Change) bool {
		return strings.HasPrefix(change.Path, "labels") || strings.HasPrefix(change.Path, "taints")
	})
}

// earlierBooting reports a machine from before the pool's last change that has no node yet.
func (s *step) earlierBooting() bool {
	return s.want != nil && s.unreachable() == nil && slices.ContainsFunc(s.members(), func(m backend.Member) bool { return m.Earlier && s.site.byMachine[m.ID] == nil })
}

// remaining describes what Apply should have done and has not, or returns "".
func (s *step) remaining(r Request) string {
	var paths []string
	for _, change := range s.allChanges() {
		// A managed pool cannot take such a change without its roll.
		if !(r.NoRoll && s.cloudRolls && change.Effect == backend.Roll) {
			paths = append(paths, change.Path)
		}
	}
	switch action := s.action(); {
	case action == plan.None || s.putOff(r):
		return ""
	case action != plan.Update && action != plan.Roll:
		return fmt.Sprintf("a resource to %s", action)
	case len(paths) > 0:
		return "differences in " + strings.Join(paths, ", ")
	case r.NoRoll:
		return ""
	default:
		return nodeCount(len(s.outdated())) + " outdated"
	}
}

// sweep sees to nodes that joined meanwhile, and deletes leftovers. It waits
// until all else reads back as it should: any sooner, a stale read could make
// a template that is in use look abandoned.
func (s *session) sweep(ctx context.Context, step *step) error {
	if len(step.changes) > 0 && !step.differs() && step.live.Hold == nil {
		return s.put(ctx, step)
	}
	if len(step.retire) > 0 || (step.want != nil && step.writesSettings()) {
		return nil
	}
	if err := step.alignNodes(ctx); err != nil {
		return err
	}
	return s.deleteAll(ctx, step.leftovers)
}
