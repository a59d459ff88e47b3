package impact

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolwright/poolwright/internal/lists"
)

// zoneDistribution counts a group's new nodes by zone: those that are launched in
// any case, and the most that there can be with autoscaling.
type zoneDistribution struct{ initial, limit []int }

func (d zoneDistribution) equal(other zoneDistribution) bool {
	return slices.Equal(d.initial, other.initial) && slices.Equal(d.limit, other.limit)
}

// groupZone is one zone of one group.
type groupZone struct {
	group *nodeGroup
	zone  int
}

// distribute returns the ways in which a cloud that balances zones may spread new nodes. Each node goes to
// the zone with the fewest. Any zone may win a tie, so there is one distribution for each winner. The first
// is the closest to today's.
func (g *nodeGroup) distribute(templates []*corev1.Node, initial, limit int) []zoneDistribution {
	if g.Scaling.LikeForLike {
		removed := countByZone(g.removed, templates)
		return []zoneDistribution{{removed, removed}}
	}
	kept, present := countByZone(g.kept, templates), countByZone(g.present, templates)
	order := indexes(len(templates))
	slices.SortStableFunc(order, func(a, b int) int { return present[b] - present[a] })

	var distributions []zoneDistribution
	for range order {
		fill := func(nodes int) []int {
			added := make([]int, len(templates))
			for range nodes {
				added[slices.MinFunc(order, func(a, b int) int { return kept[a] + added[a] - kept[b] - added[b] })]++
			}
			return added
		}
		d := zoneDistribution{fill(initial), fill(limit)}
		if !slices.ContainsFunc(distributions, d.equal) {
			distributions = append(distributions, d)
		}
		order = append(order[1:], order[0])
	}
	return distributions
}

func countByZone(nodes, templates []*corev1.Node) []int {
	counts := make([]int, len(templates))
	for z, template := range templates {
		counts[z] = len(lists.Filter(nodes, func(node *corev1.Node) bool { return zone(node) == zone(template) }))
	}
	return counts
}

// mayLaunchIn reports whether a zone may get a new node.
func (pr *prediction) mayLaunchIn(zone int) bool {
	return slices.ContainsFunc(pr.distributions, func(d zoneDistribution) bool { return d.limit[zone] > 0 })
}

// smallestDistribution returns the nodes that each zone gets whichever zone wins a tie.
func (pr *prediction) smallestDistribution() zoneDistribution {
	least := zoneDistribution{slices.Clone(pr.distributions[0].initial), slices.Clone(pr.distributions[0].limit)}
	for _, d := range pr.distributions {
		for z := range d.initial {
			least.initial[z], least.limit[z] = min(least.initial[z], d.initial[z]), min(least.limit[z], d.limit[z])
		}
	}
	return least
}
