package gke

import (
	"context"
	"fmt"
	"slices"

	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/lists"
	"github.com/poolwright/poolwright/internal/poll"
	"github.com/poolwright/poolwright/internal/progress"
)

// setZones sends the zones in an update of their own, as GKE requires. Without
// mayDeleteInstances, it does nothing if a zone that would go has instances.
func (b *Backend) setZones(ctx context.Context, at address, zones []string, mayDeleteInstances bool) error {
	return b.mutate(ctx, at, "zones", func(p *nodePool) (*request, error) {
		if slices.Equal(p.zones(), zones) || (p.hasInstancesOutside(zones) && !mayDeleteInstances) {
			return nil, nil
		}
		return p.updateRequest(object{"locations": zones}), nil
	})
}

// moveZones gets the pool's whole count running in the zones that stay, and only then removes the others.
func (b *Backend) moveZones(ctx context.Context, p *nodePool, want backend.Desired) error {
	zones := want.Pool().Spec.Zones
	if err := b.setZones(ctx, p.address, lists.SortedSet(slices.Concat(p.zones(), zones)), false); err != nil {
		return err
	}
	if err := b.grow(ctx, p.address, want.Count, zones); err != nil {
		return err
	}
	if err := b.waitRunning(ctx, p.address, want.Count, zones); err != nil {
		return fmt.Errorf("no zone was removed, since the others did not reach %d machines: %w", want.Count, err)
	}
	if err := b.setZones(ctx, p.address, zones, true); err != nil {
		return err
	}
	if p.metadata.checkpoint != nil {
		return nil // The rollout sets the bounds when it ends.
	}
	// Per-zone bounds now add up to other totals, and the upper bound may have been raised to the count.
	return b.writeAutoscaling(ctx, p.address, want.Native.(*wanted))
}

// waitRunning waits until this many instances run in these zones.
func (b *Backend) waitRunning(ctx context.Context, at address, count int, zones []string) error {
	return poll.Until(ctx, b.clients.Poll, func() (bool, error) {
		p, err := b.fetch(ctx, at)
		if err != nil {
			return false, err
		}
		inZones := lists.Filter(p.instances(), func(i backend.Instance) bool { return slices.Contains(zones, i.Zone) })
		running := len(backend.InService(inZones))
		detail := fmt.Sprintf("%d of %d machines running in the zones that stay", running, count)
		if failure := p.launchFailure(); failure != "" {
			detail += "; " + failure
		}
		progress.From(ctx).Send(progress.Event{Stage: "launching", Detail: detail})
		return running >= count, nil
	})
}
