package schedule

import (
	"cmp"
	"math/bits"
	"slices"
)

// sample is how many more nodes Find looks at once it has one that fits.
const sample = 32

// search is what Find remembers between calls.
type search struct {
	// next is the block to start from. It goes round, so that pods spread out.
	next int
	// most holds the most that any node of a block has free of each resource. It is empty when stale.
	most [][]int64
	// stuck is a pod that fitted nowhere, with no change since.
	stuck      *Pod
	candidates nodeSet
}

func (s *search) changed(n *Node) {
	block := n.slot / blockSize
	for len(s.most) <= block {
		s.most = append(s.most, nil)
	}
	s.most[block], s.stuck = s.most[block][:0], nil
}

// Find returns a node that a pod fits, or nil if there is none. Like the
// scheduler, it takes the emptiest of a sample.
func (c *Cluster) Find(p *Pod) *Node { return c.FindBy(p, (*Node).Emptiness) }

// FindBy is like Find, but takes the node of the sample that scores highest.
func (c *Cluster) FindBy(p *Pod, score func(*Node) float64) *Node {
	if p.node != nil {
		defer c.lift(p)()
	}
	if c.search.stuck != nil && alike(p, c.search.stuck) {
		return nil
	}
	q := c.query(p)
	left := c.candidatesFor(p)
	var best *Node
	looked, highest := 0, 0.0
	for range left {
		block := c.search.next % len(left)
		c.search.next = block + 1
		if most := c.search.most[block]; left[block] == 0 || len(most) > 0 && !p.wants.within(most) {
			continue
		}
		for left[block] != 0 {
			n := c.slots[block*blockSize+bits.TrailingZeros64(left[block])]
			left.put(n.slot, false)
			switch v := q.check(n); {
			case v.rule == fits:
				if points := score(n); best == nil || points > highest {
					best, highest = n, points
				}
			case v.tally != nil && v.tally.domain(n) != nil:
				left.drop(v.tally.domain(n).nodes)
			}
			if best != nil {
				looked++
			}
		}
		if best == nil {
			c.noteMostFree(block)
		}
		if looked >= sample {
			break
		}
	}
	if best == nil {
		c.search.stuck = p
	}
	return best
}

// candidatesFor returns the open nodes that pass a pod's filters. The next call overwrites them.
func (c *Cluster) candidatesFor(p *Pod) nodeSet {
	c.search.candidates = append(c.search.candidates[:0], c.open...)
	nodes := c.search.candidates
	keep := func(filters ...*filter) {
		for _, f := range filters {
			if f != nil {
				nodes.keep(f.nodes)
			}
		}
	}
	keep(p.rules.selected, p.rules.tolerated)
	for _, m := range p.mounts {
		keep(m.affinity, m.labelled)
	}
	return nodes
}

// noteMostFree lets later searches pass over a block that is too full.
func (c *Cluster) noteMostFree(block int) {
	most := c.search.most[block]
	if len(most) > 0 {
		return
	}
	most = append(most, make([]int64, len(c.resources.names))...)
	for _, n := range c.slots[block*blockSize : min((block+1)*blockSize, len(c.slots))] {
		if n != nil && c.open.has(n.slot) {
			for number, free := range n.free {
				most[number] = max(most[number], free)
			}
		}
	}
	c.search.most[block] = most
}

// Emptiness adds up the shares of CPU and memory that are free. Pod slots count a
// little, since the scheduler spreads even pods that ask for nothing.
func (n *Node) Emptiness() float64 {
	share := func(number int) float64 { return float64(n.free[number]) / float64(max(n.allocatable[number], 1)) }
	return share(cpu) + share(memory) + share(podSlots)/10
}

// Share adds up the shares of a node's CPU and memory that a pod would take.
func (p *Pod) Share(n *Node) (share float64) {
	for _, want := range p.wants {
		if want.resource == cpu || want.resource == memory {
			share += float64(want.value) / float64(max(n.allocatable[want.resource], 1))
		}
	}
	return share
}

func alike(a, b *Pod) bool {
	return a.rules == b.rules && len(a.mounts)+len(b.mounts) == 0 &&
		slices.Equal(a.wants, b.wants) && slices.Equal(a.ports, b.ports) && slices.Equal(a.groups, b.groups)
}

// HardestFirst returns the pods with the pickiest first, and among equals the largest.
func (c *Cluster) HardestFirst(pods []*Pod) []*Pod {
	sorted := slices.Clone(pods)
	for _, p := range sorted {
		c.prepare(p.rules)
	}
	slices.SortStableFunc(sorted, func(a, b *Pod) int {
		return cmp.Or(b.pickiness()-a.pickiness(), cmp.Compare(b.wants.get(cpu), a.wants.get(cpu)), cmp.Compare(b.wants.get(memory), a.wants.get(memory)))
	})
	return sorted
}

// PlaceAll places the pods that it can, the hardest first, and returns the
// others in that order.
func (c *Cluster) PlaceAll(pods []*Pod) []*Pod {
	left := c.HardestFirst(pods)
	// Placing one pod can satisfy the affinity or the spread of one that was passed over.
	for round, before := 0, -1; len(left) != before; round++ {
		before = len(left)
		left = slices.DeleteFunc(left, func(p *Pod) bool {
			if round > 0 && len(p.rules.affinity)+len(p.rules.spread) == 0 {
				return false
			}
			n := c.Find(p)
			if n != nil {
				c.Place(p, n)
			}
			return n != nil
		})
	}
	return left
}

// pickiness ranks a pod by how few nodes it is likely to accept.
func (p *Pod) pickiness() int {
	r := p.rules
	switch {
	case slices.ContainsFunc(p.mounts, func(m *mount) bool { return m.volume != nil }):
		return 3
	case r.selector != nil || p.wants[len(p.wants)-1].resource > memory:
		return 2
	case len(p.ports)+len(r.affinity)+len(r.antiAffinity)+len(r.spread) > 0:
		return 1
	default:
		return 0
	}
}
