package planner

import (
	"slices"
	"strings"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
)

// This file has a roll bring up to date what a pool launches, where that is backend.Desired.StaleLaunch.

// renewsInPlace reports whether the pool's settings are to be written for that alone.
func (op *Operation) renewsInPlace(r Request) bool {
	if op.Live() == nil || op.Desired.StaleLaunch == "" || r.NoRoll {
		return false
	}
	return len(op.Outdated) > 0 || (r.Roll && len(r.Nodes) == 0)
}

// staleNote returns "" if the Operation leaves nothing stale.
func (op *Operation) staleNote() string {
	if op.Live() == nil || op.Desired.StaleLaunch == "" {
		return ""
	}
	needsNewNodes := op.Spec().Traits().RollsIntoSuccessor && len(op.Instances) > 0
	note := "new nodes start with " + op.Desired.StaleLaunch
	switch {
	case !needsNewNodes && op.WriteSettings, op.NativeRoll, len(op.Retire) > 0:
		return ""
	case needsNewNodes && !mayRenewBySuccessor(*op.Desired):
		return note + " until a change has the cloud roll the pool"
	default:
		return note + " until poolwright roll is run on the whole pool"
	}
}

func mayRenewBySuccessor(update backend.Desired) bool {
	if update.StaleLaunch == "" || update.NoSuccessor != "" {
		return false
	}
	spec := &update.Pool().Spec
	return spec.Traits().RollsIntoSuccessor && spec.Rollout.Strategy != v1.StrategyNative
}

// renewsBySuccessor reports whether poolwright roll is to drain the pool into a successor, or has begun to.
func renewsBySuccessor(updates []backend.Desired, r Request) bool {
	if !r.Roll || len(r.Nodes) > 0 || !slices.ContainsFunc(updates, mayRenewBySuccessor) {
		return false
	}
	if len(updates) == 1 {
		live := updates[0].Live
		return !updates[0].Differs() && live.Count == updates[0].Count && live.Checkpoint == nil && len(backend.Active(live.Instances)) > 0
	}
	// Both pools are as the file says, but for their sizes, which are the rollout's, and for a successor that is not yet set up.
	return !slices.ContainsFunc(updates, func(update backend.Desired) bool {
		return slices.ContainsFunc(update.Changes, func(c backend.Change) bool {
			settingUp := update.StaleLaunch == "" && c.Effect == backend.Live
			return !c.Cleanup && !strings.HasPrefix(c.Path, "size.") && !settingUp
		})
	})
}
