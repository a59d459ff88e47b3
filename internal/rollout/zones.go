package rollout

import (
	"cmp"
	"maps"
	"slices"

	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/lists"
)

// zoneBalance keeps a roll from ending with uneven zones, which the cloud could
// even out only by ending a node with no drain. The cloud picks each new
// instance's zone, so one that lands in a full zone is replaced in its turn.
type zoneBalance struct {
	// zones are those that the pool has shown it can launch in.
	zones map[string]bool
	// initial holds the IDs of the instances that were there at the start, before the canary.
	initial map[string]bool
	// misplaced holds the IDs of the instances to replace for their zone.
	misplaced map[string]bool
	gaveUp    bool
}

func newZoneBalance() zoneBalance {
	return zoneBalance{zones: map[string]bool{}, initial: map[string]bool{}, misplaced: map[string]bool{}}
}

// balanceZones counts as outdated the current instances that would leave the zones uneven.
func (r *run) balanceZones(v *view) {
	b := &r.zones
	if r.Replace == nil || len(v.from) > 0 || b.gaveUp || v.target == 0 {
		return
	}
	firstPass, wanted := len(b.zones) == 0, zonesOf(r.Templates)
	for _, instance := range v.active {
		if firstPass && !backend.Contains(v.new, instance.ID) {
			b.initial[instance.ID] = true
		}
		if wanted[instance.Zone] {
			b.zones[instance.Zone] = true
		}
	}
	for {
		v.outdated = append(v.outdated, lists.Filter(v.current, b.isMisplaced)...)
		v.current = slices.DeleteFunc(v.current, b.isMisplaced)
		next, found := b.nextMisplaced(*v, r.notDraining(v.current), r.Record.OnlyNamed)
		if !found {
			return
		}
		b.misplaced[next.ID] = true
	}
}

// nextMisplaced returns the emptiest instance of a zone that has too many. With newFirst, it is a new one if there is any.
func (b *zoneBalance) nextMisplaced(v view, current []backend.Instance, newFirst bool) (backend.Instance, bool) {
	crowded := b.crowdedZone(current, v.target)
	inZone := lists.Filter(current, func(i backend.Instance) bool { return i.Zone == crowded })
	if len(v.ready(inZone)) < len(inZone) {
		return backend.Instance{}, false // The one that is starting has no pods to move, and so will be the one to go.
	}
	// The plan neither counted nor checked moving the pods of a node that was current.
	movable := lists.Filter(inZone, func(i backend.Instance) bool {
		return !b.initial[i.ID] || v.nodes[i.ID].Pods == 0 || v.nodes[i.ID].SoftTainted
	})
	// Without a limit, a zone that has run out of machines would have us try for ever.
	if len(movable) == 0 || len(b.misplaced) >= 2*len(b.zones) {
		return backend.Instance{}, false
	}
	return slices.MinFunc(movable, func(x, y backend.Instance) int {
		return cmp.Or(trueFirst(newFirst && !b.initial[x.ID], newFirst && !b.initial[y.ID]), cmp.Compare(v.nodes[x.ID].Pods, v.nodes[y.ID].Pods))
	}), true
}

func (b *zoneBalance) isMisplaced(instance backend.Instance) bool { return b.misplaced[instance.ID] }

// giveUp leaves the zones uneven, for pods that need the zone they are in.
func (b *zoneBalance) giveUp() {
	b.gaveUp = true
	clear(b.misplaced)
}

// crowdedZone returns a zone that must lose an instance, because neither the launches
// nor the removals still to come can even the zones out. Otherwise it returns "".
func (b *zoneBalance) crowdedZone(current []backend.Instance, target int) string {
	if len(b.zones) < 2 {
		return ""
	}
	counts := countByZone(current)
	least, most := target/len(b.zones), (target+len(b.zones)-1)/len(b.zones)
	short, excess := 0, 0
	for zone := range b.zones {
		short += max(least-counts[zone], 0)
		excess += max(counts[zone]-most, 0)
	}
	if short <= max(target-len(current), 0) && excess <= max(len(current)-target, 0) {
		return ""
	}
	return slices.MaxFunc(slices.Sorted(maps.Keys(b.zones)), func(x, y string) int { return cmp.Compare(counts[x], counts[y]) })
}
