package gke

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"google.golang.org/api/compute/v1"

	"github.com/poolwright/poolwright/internal/backend"
)

// spread returns the sizes that bring the groups in these zones, or in all if none is given, up to a total.
// Each new instance goes where fewest are to stay, and among those zones to where most nodes are still to move here.
// Leaving holds the IDs of the instances that do not stay.
func (p *nodePool) spread(total int, zones []string, toMove map[string]int, leaving []string) (map[*zoneGroup]int, error) {
	if p.inBlueGreen() {
		return nil, p.errBlueGreen()
	}
	going := map[*zoneGroup]int{}
	for _, m := range p.managedInstances() {
		if slices.Contains(leaving, m.id()) && m.state() != backend.Terminating {
			going[m.group]++
		}
	}
	sizes := map[*zoneGroup]int{}
	for i, g := range p.groups {
		if zones == nil || slices.Contains(zones, g.zone) {
			sizes[&p.groups[i]], total = g.size, total-g.size
		}
	}
	if len(sizes) == 0 && total > 0 {
		return nil, fmt.Errorf("%s has no instance group to grow; see its status in GKE", p.name)
	}
	groups := slices.Collect(maps.Keys(sizes))
	first := func(a, b *zoneGroup) int {
		return cmp.Or(
			cmp.Compare(sizes[a]-going[a], sizes[b]-going[b]),
			cmp.Compare(toMove[b.zone]+going[b], toMove[a.zone]+going[a]),
			cmp.Compare(a.zone, b.zone),
		)
	}
	for ; total > 0; total-- {
		sizes[slices.MinFunc(groups, first)]++
	}
	return sizes, nil
}

// grow raises the count to a total, and lowers no zone's size. GKE's setSize gives
// every zone the same size, so it is used only if that is the wanted result and no
// autoscaler can race with it. Otherwise the groups are resized, as the autoscaler does.
func (b *Backend) grow(ctx context.Context, at address, total int, zones []string) error {
	return b.mutate(ctx, at, "size", func(p *nodePool) (*request, error) {
		sizes, err := p.spread(total, zones, nil, nil)
		if err != nil {
			return nil, err
		}
		distinct := slices.Compact(slices.Sorted(maps.Values(sizes)))
		sameInAllZones := len(distinct) == 1 && len(sizes) == len(p.groups) && len(sizes) == len(p.zones())
		if sameInAllZones && !p.Autoscaling.Enabled && total > p.desiredCount() {
			return &request{method: http.MethodPost, verb: ":setSize", body: object{"nodeCount": distinct[0]}}, nil
		}
		return nil, b.raiseGroups(ctx, sizes)
	})
}

func (b *Backend) raiseGroups(ctx context.Context, sizes map[*zoneGroup]int) error {
	for g, size := range sizes {
		if size > g.size {
			if err := b.raiseGroup(ctx, g, size); err != nil {
				return err
			}
		}
	}
	return nil
}

// raiseGroup sends no request ID, and reads the size again before each attempt. An autoscaler may
// have passed the wanted size meanwhile, and going back to it would delete instances that nobody drained.
func (b *Backend) raiseGroup(ctx context.Context, g *zoneGroup, size int) error {
	managers := b.clients.Compute.InstanceGroupManagers
	return b.clients.Retry(ctx, func() error {
		manager, err := managers.Get(g.project, g.zone, g.name).Context(ctx).Do()
		if err != nil || manager.TargetSize >= int64(size) {
			return err
		}
		op, err := managers.Resize(g.project, g.zone, g.name, int64(size)).Context(ctx).Do()
		if err != nil {
			return err
		}
		return b.clients.AwaitCompute(ctx, g.project, op)
	})
}

// deleteInstance deletes one instance by name, and lowers its group's size by one. It sends
// no request ID, with which the transport would repeat it after a pod may have landed there.
func (b *Backend) deleteInstance(ctx context.Context, m managedInstance) error {
	g := m.group
	link := cmp.Or(m.Instance, "zones/"+g.zone+"/instances/"+m.id())
	// With the skip, an instance that has just gone is no error.
	body := &compute.InstanceGroupManagersDeleteInstancesRequest{Instances: []string{link}, SkipInstancesOnValidationError: true}
	op, err := b.clients.Compute.InstanceGroupManagers.DeleteInstances(g.project, g.zone, g.name, body).Context(ctx).Do()
	if err != nil {
		return err
	}
	err = b.clients.AwaitCompute(ctx, g.project, op)
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("%w: %w", backend.ErrTerminating, err)
	}
	return err
}
