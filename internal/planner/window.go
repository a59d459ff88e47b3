package planner

import (
	"slices"

	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/kube"
	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/rollout"
)

// This file says which Operations a maintenance window holds back.

// CheckWindow returns nil unless the Operation would take nodes away now, outside its pool's window.
func (op *Operation) CheckWindow() *rollout.WindowClosed {
	// The cloud goes on with its own roll whatever the time, so the gates must go on watching it.
	onlyWatches := op.NativeRoll && (op.OnlyAwait || (op.Live().CloudRolling && len(op.Desired.Changes) == 0))
	if op.Deferred || op.Strategy == plan.Rollback || ((onlyWatches || op.Remove == 0) && !op.bypassesDrains()) {
		return nil
	}
	return rollout.CheckWindow(op.Gates.Window)
}

// bypassesDrains reports settings for which the cloud would end nodes by itself.
func (op *Operation) bypassesDrains() bool {
	return op.Desired != nil && slices.ContainsFunc(op.Desired.Changes, func(c backend.Change) bool { return c.Bypass != "" })
}

// Interrupted reports a rollout of ours whose last run was cut off. It may have left a node cordoned, a new
// one unwatched or the pool a node short, so it must be brought to a stop even outside its window.
func (op *Operation) Interrupted() bool {
	return op.Resumes() && !op.NativeRoll && !op.bypassesDrains() && slices.ContainsFunc(op.AllInstances(), func(i backend.Instance) bool {
		node := op.Cluster.Node(i)
		return node != nil && kube.Changes(node, kube.UndoRollout)
	})
}

func windowNotes(op *Operation) []string {
	var notes []string
	if op.WindowClosed != nil {
		notes = append(notes, op.WindowClosed.Error()+", so no node goes before then")
	}
	if op.Gates.Window != nil && op.NativeRoll && !op.OnlyAwait {
		notes = append(notes, "the cloud's own roll begins in the maintenance window, and does not stop when that closes")
	}
	return notes
}
