package gke

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
)

// describeRoll says how GKE's own roll would treat the pool, and how long one that is under way may soak.
func (w *wanted) describeRoll(want *backend.Desired) {
	spec, p := &want.Pool().Spec, w.live
	if p.inBlueGreen() {
		want.CloudSoak = soak(p.raw, p.count())
	}
	if len(backend.Outdated(want.Instances)) == 0 {
		return
	}
	want.EvictionDeadline = "GKE waits an hour for a budget, and then evicts regardless"
	want.CloudDrain.Limit = time.Hour
	switch spec.GKE.UpgradeSettings.Strategy {
	case blueGreen:
		want.EvictionDeadline = "GKE deletes the pods that are left once the soak is over"
		if spec.Rollout.Strategy == v1.StrategyNative {
			want.CloudSoak = max(want.CloudSoak, soak(overlay(p, spec), p.count()))
		}
	case surge:
		if spec.CapacityType == v1.SpotCapacity && spec.Rollout.MaxSurge.IntValue() > 0 {
			want.CloudDrain.AheadOfSurge = spec.Rollout.MaxSurge.IntValue() + spec.Rollout.MaxUnavailable.IntValue()
		}
	}
}

// Roll implements backend.NativeRoller.
func (b *Backend) Roll(ctx context.Context, want backend.Desired, mayBegin func() error) error {
	at, w, zones := addressOf(want.Object, want.CloudName), want.Native.(*wanted), want.Pool().Spec.Zones
	// Only what the plan showed is sent, whatever has changed since.
	planned, leavesZones := w.dueUpdates(backend.Roll), w.live.hasInstancesOutside(zones)
	if len(planned) == 0 && !leavesZones && w.live.metadata.pendingRoll.update == "" {
		return nil
	}
	p, err := b.waitIdleAsPlanned(ctx, *want.Live)
	if err != nil {
		return err
	}
	due := slices.DeleteFunc(w.withLive(p).dueUpdates(backend.Roll), func(u update) bool { return !u.in(planned) })
	leavesZones = leavesZones && !slices.Equal(p.zones(), zones)
	if w.live.empty() && !p.empty() && (len(due) > 0 || leavesZones) {
		return backend.ErrNewNode
	}
	if leavesZones {
		if err := mayBegin(); err != nil {
			return err
		}
		if err := b.moveZones(ctx, p, want); err != nil {
			return err
		}
	}
	// Each update replaces every instance, so it also completes an earlier pending roll.
	for _, u := range due {
		if err := mayBegin(); err != nil {
			return err
		}
		if err := b.savePendingRoll(ctx, at, u); err != nil {
			return err
		}
		if err := b.sendUpdate(ctx, at, w, u, (*wanted).needs); err != nil {
			return err
		}
	}
	if len(due) == 0 {
		if err := b.resumePendingRoll(ctx, p, w, mayBegin); err != nil {
			return err
		}
	}
	return b.editMetadata(ctx, at, func(_ *nodePool, m *metadata) error {
		m.pendingRoll = pendingRoll{}
		return nil
	})
}

// CancelRoll implements backend.RollCanceller. GKE still replaces the nodes that it has begun on.
func (b *Backend) CancelRoll(ctx context.Context, want backend.Desired) error {
	at := addressOf(want.Object, want.CloudName)
	p, err := b.fetch(ctx, at)
	// With no pending roll, an upgrade is GKE's own, or someone else's.
	if err != nil || p.metadata.pendingRoll.update == "" {
		return err
	}
	running, err := b.runningOperations(ctx, at)
	if err != nil {
		return err
	}
	for _, op := range running {
		if op.OperationType != "UPGRADE_NODES" {
			continue
		}
		if err := b.cancelOperation(ctx, op); err != nil {
			return err
		}
		// An operation that was cancelled ends as one that failed.
		err := b.waitOperation(ctx, op, "cancelled, and finishing the nodes it has begun on")
		if err != nil && !errors.As(err, new(operationError)) {
			return err
		}
	}
	return nil
}

func (b *Backend) cancelOperation(ctx context.Context, op *operation) error {
	if op.Status == "ABORTING" {
		return nil
	}
	err := b.clients.Container(ctx, http.MethodPost, b.operationPath(op.Name)+":cancel", object{}, nil)
	if err == nil {
		return nil
	}
	// It may have ended just before.
	var now operation
	if b.clients.Container(ctx, http.MethodGet, b.operationPath(op.Name), nil, &now) == nil && now.Status == "DONE" {
		return nil
	}
	return err
}

// savePendingRoll must come before the update. GKE may show the new settings as
// soon as it accepts them, and goes on showing them if the roll fails.
func (b *Backend) savePendingRoll(ctx context.Context, at address, u update) error {
	return b.editMetadata(ctx, at, func(p *nodePool, m *metadata) error {
		awaiting, err := b.awaitingRoll(ctx, p)
		if err != nil {
			return err
		}
		m.pendingRoll = pendingRoll{update: u.name}
		if len(awaiting) == 0 {
			m.pendingRoll.before = u.digest(p)
		}
		m.pendingRoll.cutoff, err = b.latestCreationTime(ctx, p.managedInstances())
		return err
	})
}

// resumePendingRoll sends again the update of a roll that left old instances running.
func (b *Backend) resumePendingRoll(ctx context.Context, p *nodePool, w *wanted, mayBegin func() error) error {
	awaiting, err := b.awaitingRoll(ctx, p)
	if err != nil || len(awaiting) == 0 {
		return err
	}
	name := p.metadata.pendingRoll.update
	u, known := updateNamed(name)
	switch {
	case !known:
		return fmt.Errorf("a later Poolwright began a roll of %s on %s; upgrade to finish it", name, p.name)
	case w.doc.Spec.Rollout.Strategy == v1.StrategySuccessor:
		return errors.New("the roll that an earlier run began has left old nodes; the next plan replaces them with a successor")
	}
	if err := mayBegin(); err != nil {
		return err
	}
	always := func(*wanted, update) bool { return true }
	if err := b.sendUpdate(ctx, p.address, w, u, always); err != nil {
		return err
	}
	if p, err = b.fetch(ctx, p.address); err != nil {
		return err
	}
	awaiting, err = b.awaitingRoll(ctx, p)
	if err != nil || len(awaiting) == 0 {
		return err
	}
	return fmt.Errorf("GKE took the update of %s again, but kept %d of the machines from before it; "+
		"replace them first, with poolwright roll", u.name, len(awaiting))
}
