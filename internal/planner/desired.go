package planner

import (
	"context"
	"slices"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/rollout/checkpoint"
)

// This file finds the resource to end with: a live one that is changed, or a successor.

// planDesired keeps the candidate that is nearest the file, and takes it out of
// m.retire. If none can be kept, it plans a new resource in place of them all.
func (m *match) planDesired(ctx context.Context, reader backend.Reader, r Request, candidates []backend.Observed) error {
	capacity := capacityOf(m.retire)
	image := r.ApprovedImages[m.doc.Identity()]
	var updates []backend.Desired
	for _, candidate := range candidates {
		update, err := reader.Plan(ctx, backend.PlanInput{Doc: m.bound, Live: &candidate, ApprovedImage: image})
		if err != nil {
			return err
		}
		updates = append(updates, update)
	}
	onlyRoll := rollsIntoSuccessor(m.doc) && len(updates) == len(m.retire) && !slices.ContainsFunc(updates, needsNewResource)

	in := backend.PlanInput{Doc: m.bound, Replaces: m.retire, ApprovedImage: image}
	m.renews = len(updates) == len(m.retire) && renewsBySuccessor(updates, r)
	if len(updates) > 0 {
		nearest := slices.MinFunc(updates, func(a, b backend.Desired) int { return m.distance(a, r) - m.distance(b, r) })
		in.Live = nearest.Live
		if !needsSuccessor(nearest, r) && !(m.renews && len(updates) == 1) {
			m.desired = &nearest
			m.retire = slices.DeleteFunc(m.retire, func(old backend.Observed) bool { return old.UID == nearest.Live.UID })
		}
	}
	if m.desired == nil {
		created, err := reader.Plan(ctx, in)
		if err != nil {
			return err
		}
		m.desired = &created
	}
	if !isPool(m.doc) {
		return nil
	}

	m.successorRoll = onlyRoll && len(m.retire) > 0
	for i, change := range m.desired.Changes {
		if m.successorRoll && change.Effect == backend.Replace {
			m.desired.Changes[i].Effect = backend.Roll
		}
	}
	// A pool that was being emptied and now stays, as after a reverted file, gets its capacity back.
	wasRetiring := m.desired.Live != nil && m.desired.Live.Checkpoint.In(checkpoint.Retiring)
	if len(m.retire) > 0 || wasRetiring {
		m.desired.MinCount, m.desired.Count = capacity, m.desired.Pool().Spec.Size.Target(capacity)
	}
	m.desired.StartEmpty = len(m.retiring()) > 0 && m.desired.Live == nil
	return nil
}

// capacityOf returns the size of the largest of some pools that take over from each other.
func capacityOf(pools []backend.Observed) int {
	capacity := 0
	for _, pool := range pools {
		capacity = max(capacity, pool.Count)
		if pool.Checkpoint == nil {
			capacity = max(capacity, len(backend.Active(pool.Instances)))
		}
	}
	return capacity
}

// distance ranks updates by how disruptive they are.
func (m *match) distance(update backend.Desired, r Request) int {
	distance := len(update.Changes)
	if needsSuccessor(update, r) {
		distance += 1 << 20
	}
	if backend.HasEffect(update.Changes, backend.Roll) {
		distance += 1 << 16
	}
	if update.Live.Checkpoint.In(checkpoint.Retiring) {
		distance += 1 << 12
	}
	// Until its first drain, nothing else tells the pool that roll is to replace from its successor.
	if m.renews && update.StaleLaunch != "" {
		distance += 1 << 8
	}
	return distance
}

// needsSuccessor reports an update that is to be made in a new resource.
func needsSuccessor(update backend.Desired, r Request) bool {
	if needsNewResource(update) {
		return true
	}
	pool := update.Pool()
	if pool == nil || update.Live.NeedsAdoption() {
		return false
	}
	bypasses := slices.ContainsFunc(update.Changes, func(c backend.Change) bool { return c.Bypass != "" })
	if pool.Spec.Rollout.Strategy == v1.StrategySuccessor {
		return bypasses || (backend.HasEffect(update.Changes, backend.Roll) && len(backend.Outdated(update.Instances)) > 0)
	}
	// A roll that the cloud has begun is left to finish, or every node would be replaced twice.
	if !rollsIntoSuccessor(pool) || r.NoRoll || r.Roll || update.NoSuccessor != "" || update.Live.CloudRolling {
		return false
	}
	return bypasses || (len(backend.Outdated(update.Instances)) > 0 && !onlyMarked(update))
}

// needsNewResource reports an update that the live resource cannot take.
func needsNewResource(update backend.Desired) bool {
	return update.Object.Identity() != update.Live.Object.Identity() || backend.HasEffect(update.Changes, backend.Replace)
}

// rollsIntoSuccessor reports a pool that leaves its strategy to Poolwright, on a cloud that allows no roll of ours in place.
func rollsIntoSuccessor(doc v1.Object) bool {
	pool, ok := doc.(*v1.WorkerPool)
	return ok && pool.Spec.Rollout.Strategy == "" && pool.Spec.Traits().RollsIntoSuccessor
}

// onlyMarked reports instances that are outdated only because poolwright roll has marked them. Any pool can replace those itself.
func onlyMarked(update backend.Desired) bool {
	return update.Live.Checkpoint.Marked() && !backend.HasEffect(update.Changes, backend.Roll)
}
