package executor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/history"
	"github.com/poolwright/poolwright/internal/kube"
	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/planner"
	"github.com/poolwright/poolwright/internal/redact"
	"github.com/poolwright/poolwright/internal/rollout"
)

// This file tells the history, and the nodes' events, what becomes of each Operation.

// beginEntry comes just before an Operation's first write, so that one which only waits leaves no entry.
func (e *Executor) beginEntry(op *planner.Operation) {
	if clientOf(op) == nil {
		return
	}
	entry := history.Entry{
		Action: op.Action, Strategy: op.Strategy, Goal: op.Goal, Image: op.Image(), Resumed: op.Unfinished() && op.RunsRollout(),
		Nodes: history.Nodes{Planned: op.Remove, Undrained: op.NoDrain && op.RunsRollout()},
	}
	if op.Strategy == plan.Rollback {
		entry.Nodes.Planned, entry.Resumed = 0, false
	}
	if op.Action != plan.Create { // Its changes are the whole file.
		entry.Changes = changesOf(op)
	}
	e.History.Begin(op.Cluster.Client, op.Doc.Identity(), entry)
}

// changesOf puts first those that need new nodes, since an entry may have no room for all.
func changesOf(op *planner.Operation) []history.Change {
	var forNodes, others []history.Change
	for _, c := range op.Changes {
		change := history.Change{Path: c.Path, From: c.From, To: c.To, Note: c.Note}
		if c.From != nil && c.To == nil {
			change.Note = "" // It is advice on keeping the value.
		}
		switch {
		case c.Path == plan.RolloutPath:
		case c.Effect == backend.Live:
			others = append(others, change)
		default:
			forNodes = append(forNodes, change)
		}
	}
	return append(forNodes, others...)
}

// endEntry does nothing for an Operation whose entry has not begun.
func (e *Executor) endEntry(ctx context.Context, op *planner.Operation, err error) {
	outcome, cause := history.Failed, ""
	switch back, wentBack := errors.AsType[backFailed](err); {
	case err == nil && op.Strategy == plan.Rollback, errors.Is(err, ErrRolledBack):
		outcome = history.RolledBack
	case err == nil && !op.RunsRollout() && grows(op):
		return // Its machines are yet to come.
	case err == nil && op.MayNeedSuccessor():
		return // Reading it back tells whether it is done.
	case err == nil:
		outcome = history.Done
	case errors.Is(err, rollout.ErrStoppedAfterCanary):
		outcome = history.StoppedAfterCanary
	case Stopped(err):
		outcome = history.StoppedByWindow
	case errors.Is(context.Cause(ctx), kube.ErrLeaseLost), errors.Is(err, kube.ErrLeaseLost):
		cause = kube.ErrLeaseLost.Error()
	case ctx.Err() != nil:
		outcome = history.Interrupted
	case wentBack:
		cause = strings.TrimSuffix("going back failed: "+redact.Summary(back), ": ")
	default:
		cause = redact.Summary(err)
	}
	e.History.End(op.Doc.Identity(), outcome, cause)
}

// endGrowth ends the entry of a pool that was created or grown, once it has its machines.
func (e *Executor) endGrowth(op *planner.Operation) {
	e.History.End(op.Doc.Identity(), history.Done, "")
}

// failEntries ends the entries of the pools that an error is about. Their changes
// were made, but their machines did not come, or the cloud does not show them.
func (e *Executor) failEntries(err error) {
	switch err := err.(type) { //nolint:errorlint // Each of the joined errors counts, and errors.As would stop at the first.
	case *planner.ObjectError:
		e.History.End(err.Object.Identity(), history.Failed, redact.Summary(err))
	case interface{ Unwrap() []error }:
		for _, part := range err.Unwrap() {
			e.failEntries(part)
		}
	}
}

// failUnread ends the entries of pools whose changes were written, and that could not be read afterwards.
func (e *Executor) failUnread(ctx context.Context, ops []*planner.Operation, err error) {
	if ctx.Err() != nil {
		return
	}
	cause := strings.TrimSuffix("the change was written, but could not be read back: "+redact.Summary(err), ": ")
	for _, op := range ops {
		e.History.End(op.Doc.Identity(), history.Failed, cause)
	}
}

// recordAbort makes the entry of a rollout that was given up.
func (e *Executor) recordAbort(op *planner.Operation) {
	if clientOf(op) != nil {
		e.History.Begin(op.Cluster.Client, op.Doc.Identity(), history.Entry{})
		e.History.End(op.Doc.Identity(), history.Aborted, "")
	}
}

// onNode counts the nodes that go, and puts events on those that the cluster knows.
func (r *poolRun) onNode(event rollout.NodeEvent) {
	pool := r.op.Doc.Identity()
	if event.Reason == rollout.Terminating || event.Reason == rollout.ReplacedByCloud {
		r.History.CountNodes(pool, func(nodes *history.Nodes) {
			if r.op.Strategy == plan.Rollback {
				nodes.TakenBack++
			} else {
				nodes.Removed++
			}
		})
	}
	if r.watch == nil || event.Node.Name == "" {
		return
	}
	message, warning := r.describeNodeEvent(event)
	r.History.Event(pool, history.Event{
		Signed: event.Reason == rollout.DrainStarted,
		NodeEvent: kube.NodeEvent{
			Node: event.Node.Name, UID: event.Node.UID, Reason: string(event.Reason), Warning: warning,
			Message: fmt.Sprintf("Pool %s: %s", pool, message),
		},
	})
}

// announceGoingBack tells of the new nodes that going back is to remove.
func (r *poolRun) announceGoingBack(instances []backend.Instance) {
	for _, node := range r.nodesOf(instances) {
		r.onNode(rollout.NodeEvent{Reason: rollout.GoingBack, Node: rollout.Node{Name: node.Name, UID: node.UID}, Cause: r.record.Cause})
	}
}

func (r *poolRun) describeNodeEvent(event rollout.NodeEvent) (message string, warning bool) {
	switch event.Reason {
	case rollout.DrainStarted:
		return "cordoning and draining the node " + whyDrained(r.op, event.Surplus), false
	case rollout.Drained:
		return "the node's pods have left", false
	case rollout.Terminating:
		return "the node's machine is being terminated", false
	case rollout.CanaryPassed:
		return "the node has passed as the canary, so the others may be replaced", false
	case rollout.GoingBack:
		return strings.TrimSuffix("the rollout is being taken back, so the node will go: "+event.Cause, ": "), true
	case rollout.Uncordoned:
		return "the rollout has stopped, so the node takes pods again", true
	default:
		return cmp.Or(event.Cause, "the drain failed"), true
	}
}

func whyDrained(op *planner.Operation, surplus bool) string {
	var paths []string
	for _, change := range op.Changes {
		if change.Effect != backend.Live {
			paths = append(paths, change.Path)
		}
	}
	const most = 3
	if len(paths) > most {
		paths = append(paths[:most], "more")
	}
	switch {
	case op.Strategy == plan.Rollback:
		return "to take its rollout back"
	case op.Desired == nil:
		return "to delete the pool"
	case surplus || !op.ReplacesNodes():
		return "because the pool has more than it needs"
	case op.Replace.OnRequest:
		return "to replace it on request"
	case len(paths) > 0:
		return "to replace it, for a change of " + strings.Join(paths, ", ")
	default:
		return "to replace it, because it is outdated"
	}
}
