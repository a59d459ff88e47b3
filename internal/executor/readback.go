package executor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/hint"
	"github.com/poolwright/poolwright/internal/history"
	"github.com/poolwright/poolwright/internal/parallel"
	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/planner"
	"github.com/poolwright/poolwright/internal/poll"
	"github.com/poolwright/poolwright/internal/progress"
	"github.com/poolwright/poolwright/internal/redact"
)

// maxReadLag is how long a cloud's reads may lag behind its writes.
const maxReadLag = time.Minute

const moreThanCloudRoll = "the cloud's earlier roll has ended, and the changes that it did not cover are yet to be made"

// ErrSuccessorsDue says that all which is left of a wave is the successors that its plan allowed for. They need a new plan.
var ErrSuccessorsDue = errors.New(moreThanCloudRoll)

// LeaveSuccessors follows ErrSuccessorsDue if the run is not to make them. It records and returns the failure of each pool.
func (e *Executor) LeaveSuccessors() error {
	err := parallel.Each(e.successorsDue, successorLeft)
	e.failEntries(err)
	return err
}

func successorLeft(op *planner.Operation) error {
	return planner.About(op.Doc, redact.WithSummary(hint.Retry.Errorf("%s", moreThanCloudRoll), moreThanCloudRoll))
}

// readBack plans again until the plan is empty, and deletes what has become unused.
func (e *Executor) readBack(ctx context.Context, done []*planner.Operation) error {
	planned := map[v1.Identity]*planner.Operation{}
	for _, op := range done {
		planned[op.Doc.Identity()] = op
	}
	after, started := e.Planner.AfterApply(), time.Now()
	var deadline time.Time
	return poll.Until(ctx, e.Poll, func() (bool, error) {
		var ops []*planner.Operation
		err := e.retryTransient(progress.With(ctx, e.Progress), func() (err error) {
			ops, err = after.Operations(ctx)
			return err
		})
		if err != nil {
			e.failUnread(ctx, done, err)
			return false, fmt.Errorf("reading the changes back: %w", err)
		}
		if deadline.IsZero() {
			deadline = time.Now().Add(min(e.Timeout, maxReadLag))
		}
		ops = slices.DeleteFunc(ops, func(op *planner.Operation) bool { return planned[op.Doc.Identity()] == nil })
		e.noteSizes(ops)
		booting := slices.IndexFunc(ops, func(op *planner.Operation) bool { return awaitsOldLabels(planned[op.Doc.Identity()], op, started) })
		waiting := booting >= 0
		if waiting {
			deadline = time.Now().Add(min(e.Timeout, maxReadLag)) // For its node to be put right, once it has joined.
			e.Progress.Send(progress.Event{Stage: "reading back", Detail: ops[booting].Name() + " has a machine that is yet to join"})
		}

		for _, op := range ops {
			if planned[op.Doc.Identity()].MayNeedSuccessor() && remaining(op) == "" {
				e.History.End(op.Doc.Identity(), history.Done, "")
			}
		}
		ops = slices.DeleteFunc(ops, func(op *planner.Operation) bool { return remaining(op) == "" })
		if len(ops) == 0 {
			return !waiting, nil
		}
		// Any sooner, a stale read could make a roll that covered everything look like one that did not.
		if time.Now().After(deadline) {
			unforeseen := func(op *planner.Operation) bool {
				return op.Strategy != plan.Successor || !planned[op.Doc.Identity()].MayNeedSuccessor()
			}
			if !slices.ContainsFunc(ops, unforeseen) {
				e.successorsDue = ops
				return false, ErrSuccessorsDue
			}
			return false, parallel.Each(ops, func(op *planner.Operation) error {
				if planned[op.Doc.Identity()].OnlyAwait && op.Strategy == plan.Successor {
					return successorLeft(op)
				}
				what := "the cloud took the changes, but still shows " + remaining(op)
				return planner.About(op.Doc, redact.WithSummary(fmt.Errorf("%s; plan again to see more", what), what))
			})
		}
		if time.Since(started) > e.Poll {
			e.Progress.Send(progress.Event{Stage: "reading back", Detail: ops[0].Name() + " still shows " + remaining(ops[0])})
		}
		return false, parallel.UntilError(ops, func(op *planner.Operation) error { return planner.About(op.Doc, e.cleanUp(ctx, op)) })
	})
}

func (e *Executor) noteSizes(ops []*planner.Operation) {
	if e.FinalSizes == nil {
		e.FinalSizes = map[v1.Identity]int{}
	}
	for _, op := range planner.OfKind(ops, v1.KindWorkerPool) {
		if op.Live() != nil {
			e.FinalSizes[op.Doc.Identity()] = op.Live().Count
		}
	}
}

// awaitsOldLabels reports an instance that was launched before its pool's labels or taints changed, and so will
// join with the old ones. One that has not joined within the time that any new node gets is taken never to.
func awaitsOldLabels(applied, now *planner.Operation, since time.Time) bool {
	if !applied.EditsNodes || now.Unreachable != nil {
		return false
	}
	booting := func(i backend.Instance) bool { return i.Earlier && now.Cluster.Node(i) == nil }
	return time.Since(since) < now.Spec().Rollout.ReadyTimeout.Duration && slices.ContainsFunc(now.Instances, booting)
}

// remaining describes what Run should have done and has not, or returns "".
func remaining(op *planner.Operation) string {
	var paths []string
	for _, change := range op.Changes {
		// A managed pool cannot take such a change without its roll.
		skipped := !op.Replace.Outdated && op.NativeBackend && change.Effect == backend.Roll
		if !skipped {
			paths = append(paths, change.Path)
		}
	}
	switch {
	case op.Strategy == plan.Unchanged:
		return ""
	case op.Action != plan.Update && op.Action != plan.Roll:
		return fmt.Sprintf("a resource to %s", op.Action)
	case len(paths) > 0:
		return "differences in " + strings.Join(paths, ", ")
	case !op.Replace.Outdated:
		return ""
	default:
		return planner.NodeCount(len(op.Outdated)) + " outdated"
	}
}

// cleanUp sees to nodes that joined meanwhile, and deletes orphans. It waits until
// all else reads back as it should: any sooner, a stale read could make a launch
// template that is in use look like an orphan.
func (e *Executor) cleanUp(ctx context.Context, op *planner.Operation) error {
	live := op.Live()
	onlyCleanups := live != nil && len(op.Desired.Changes) > 0 && !op.Desired.Differs()
	if onlyCleanups && live.Checkpoint == nil {
		return e.writeSettings(ctx, op)
	}
	if len(op.Retire) > 0 || op.WriteSettings {
		return nil
	}
	if err := e.syncNodes(ctx, op); err != nil {
		return err
	}
	return e.deleteAll(ctx, op, op.Orphans)
}
