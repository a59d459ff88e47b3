package ocean

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/backend/ocean/spotapi"
	"github.com/poolwright/poolwright/internal/poll"
	"github.com/poolwright/poolwright/internal/progress"
	"github.com/poolwright/poolwright/internal/retry"
)

const (
	// maxRolls allows a second roll, for a node that was launched just before the change, and listed late.
	maxRolls = 2
	// lingerPolls bounds, in poll intervals, the wait for Ocean to stop listing a node that it has replaced.
	lingerPolls = 60
)

// Roll implements backend.NativeRoller.
func (b *Backend) Roll(ctx context.Context, want backend.Desired, mayBegin func() error) error {
	w, g := wantedOf(want), backend.NativeOf[group](want.Live)
	started := 0
	for {
		var err error
		if g, err = b.reread(ctx, g); err != nil {
			return err
		}
		if err := w.checkWritten(g); err != nil {
			return err
		}
		ids := backend.IDs(backend.Outdated(g.markOutdated()))
		if err := b.setRollLimit(ctx, g, w, len(ids)); err != nil {
			return err
		}
		if len(ids) == 0 {
			return nil
		}
		roll, busy, err := b.rollInProgress(ctx, g)
		switch {
		case err != nil:
		case busy:
			_, err = b.waitRoll(ctx, g, roll)
		case started == maxRolls:
			err = fmt.Errorf("after %d rolls, these nodes still differ from the launch spec: %s", started, strings.Join(ids, ", "))
		default:
			if err = mayBegin(); err == nil {
				started++
				err = b.rollOnce(ctx, g, ids, w.batchPercentage(len(g.nodes), len(ids)))
			}
		}
		if err != nil {
			if !retry.IsTransient(err) {
				err = retry.Permanent(err) // Whatever is joined to it, a roll that failed is not started again.
			}
			return errors.Join(err, b.restoreLimit(ctx, g, w))
		}
	}
}

// setRollLimit raises the upper limit by one batch while nodes are outdated, and restores
// it when none is. Ocean launches before it terminates, and Spot does not say that a roll may
// pass the limit. After a crash the raised limit shows as drift, which the next apply corrects.
func (b *Backend) setRollLimit(ctx context.Context, g *group, w *wanted, outdated int) error {
	if g.checkpoint != nil {
		return nil // The limits belong to the unfinished rollout.
	}
	bounds := w.limits()
	if outdated > 0 {
		batch := (outdated*w.batchPercentage(len(g.nodes), outdated) + 99) / 100
		bounds.Max = max(bounds.Max, len(g.nodes)+batch)
	}
	next := new(*g)
	next.setLimits(bounds)
	if next.limits() == g.limits() {
		return nil
	}
	return b.save(ctx, next)
}

// restoreLimit restores the upper limit, unless a roll of the group is still running.
func (b *Backend) restoreLimit(ctx context.Context, g *group, w *wanted) (err error) {
	if ctx.Err() != nil {
		return nil
	}
	if g, err = b.reread(ctx, g); err != nil {
		return err
	}
	roll, busy, err := b.rollInProgress(ctx, g)
	if err != nil || (busy && g.affectedBy(roll)) {
		return err
	}
	return b.setRollLimit(ctx, g, w, 0)
}

// batchPercentage turns maxSurge and maxUnavailable into a percentage of the outdated nodes.
func (w *wanted) batchPercentage(nodes, outdated int) int {
	surge, unavailable := w.doc.Spec.Rollout.Limits(nodes)
	return min(max((surge+unavailable)*100/outdated, 1), 100)
}

// rollInProgress returns the cluster's unfinished roll, if any. One of the group's own comes first.
func (b *Backend) rollInProgress(ctx context.Context, g *group) (roll spotapi.Roll, found bool, err error) {
	rolls, err := b.spot.Rolls(ctx, g.cluster.ID)
	for _, r := range rolls {
		if r.InProgress() && (!found || g.affectedBy(r)) {
			roll, found = r, true
		}
	}
	return roll, found, err
}

func (g *group) affectedBy(roll spotapi.Roll) bool {
	return len(roll.InstanceIDs)+len(roll.LaunchSpecIDs) == 0 || slices.Contains(roll.LaunchSpecIDs, g.spec.ID) ||
		slices.ContainsFunc(g.nodes, func(node spotapi.Node) bool { return slices.Contains(roll.InstanceIDs, node.InstanceID) })
}

// rollComment is how later runs know the group's rolls, so it never changes.
func (g *group) rollComment() string {
	return fmt.Sprintf("Poolwright: %s/%s", g.mark.Cluster, g.mark.Pool)
}

// askedFor reports a roll of the group that Poolwright started.
func (g *group) askedFor(roll spotapi.Roll) bool {
	return roll.Comment == g.rollComment() && g.affectedBy(roll)
}

// WaitIdle waits only for a roll that Poolwright started. Someone else's may take hours.
func (n *nodeGroup) WaitIdle(ctx context.Context) error {
	g, err := n.read(ctx)
	if err != nil {
		return err
	}
	roll, busy, err := n.rollInProgress(ctx, g)
	if err != nil || !busy || !g.affectedBy(roll) {
		return err
	}
	if !g.askedFor(roll) {
		return fmt.Errorf("the Ocean roll %s is replacing nodes of %s; wait for it, or stop it in Spot", roll.ID, g.spec.Name)
	}
	_, err = n.waitRoll(ctx, g, roll)
	return err
}

// rollOnce has Ocean replace some instances, and fails unless they have all gone.
func (b *Backend) rollOnce(ctx context.Context, g *group, ids []string, batchPercentage int) error {
	options := spotapi.RollOptions{BatchPercentage: batchPercentage, Comment: g.rollComment()}
	roll, refusal := b.spot.StartRoll(ctx, g.cluster.ID, options, ids[0], ids[1:]...)
	if refusal != nil && !spotapi.HasCode(refusal, spotapi.CodeNoInstances) {
		return fmt.Errorf("starting the roll: %w", refusal)
	}
	var err error
	if refusal == nil {
		if roll, err = b.waitRoll(ctx, g, roll); err != nil {
			return err
		}
	}
	if g, err = b.reread(ctx, g); err != nil {
		return err
	}
	var left []string
	budget := false
	for _, node := range g.nodes {
		if slices.Contains(ids, node.InstanceID) {
			left = append(left, strings.TrimSpace(node.InstanceID+" "+roll.Outcome(node.InstanceID)))
			budget = budget || roll.Outcome(node.InstanceID) == spotapi.KeptByBudget
		}
	}
	switch {
	case len(left) == 0:
		return nil
	case refusal != nil:
		return fmt.Errorf("starting the roll: %w", refusal)
	}
	advice := "see the roll's log in Spot, and check that the new nodes join and that Ocean's controller runs"
	if budget {
		advice = "a disruption budget allowed no eviction, so let its pods become Ready, or relax it"
	}
	return fmt.Errorf("the Ocean roll %s ended %s, and left %d of %d nodes (%s); %s",
		roll.ID, roll.Status, len(left), len(ids), strings.Join(left, ", "), advice)
}

// waitRoll waits until a roll has ended, and the group no longer lists the nodes that it replaced.
func (b *Backend) waitRoll(ctx context.Context, g *group, roll spotapi.Roll) (spotapi.Roll, error) {
	id, ours := roll.ID, g.affectedBy(roll)
	err := poll.Until(ctx, b.spot.Poll, func() (done bool, err error) {
		roll, err = b.spot.Roll(ctx, g.cluster.ID, id)
		if err != nil || !roll.InProgress() {
			return true, err
		}
		stage, detail := "queued", fmt.Sprintf("behind the Ocean roll %s, of other nodes", id)
		if ours {
			stage, detail = "rolling", fmt.Sprintf("the Ocean roll %s is at batch %d of %d", id, roll.CurrentBatch, roll.NumOfBatches)
		}
		progress.From(ctx).Send(progress.Event{Stage: stage, Detail: detail})
		return false, nil
	})
	if err != nil {
		return roll, fmt.Errorf("waiting for the Ocean roll %s, which goes on: %w", id, err)
	}
	replaced := func(node spotapi.Node) bool { return roll.Outcome(node.InstanceID) == spotapi.Replaced }
	deadline := time.Now().Add(lingerPolls * b.spot.Poll)
	return roll, poll.Until(ctx, b.spot.Poll, func() (bool, error) {
		nodes, err := b.spot.Nodes(ctx, g.cluster.ID, g.spec.ID)
		return !slices.ContainsFunc(nodes, replaced) || time.Now().After(deadline), err
	})
}
