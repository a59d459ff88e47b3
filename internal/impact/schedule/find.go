package schedule

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
)

const (
	// Like the scheduler, a search compares every node of a small cluster, and a sample of a large one.
	maxNodesSearchedInFull = 100
	sampleSize             = 16
	// startStride has no factor in common with blockSize, so that the search of a block starts at each node in turn.
	startStride = 37
)

// search is what Find remembers between calls.
type search struct {
	// searches counts them, and start holds the node of each block to start from, so that one sample differs from the last.
	searches int
	start    []int
	// mostFree holds, for each block, the most that any of its nodes has free of each resource. It is empty
	// when stale.
	mostFree [][]int64
	// lastUnplaceable is a pod that fitted nowhere, with no change since. Equivalent pods need no search.
	lastUnplaceable *Pod
	// These are reused from one search to the next.
	candidates nodeSet
	blocks     []int
	sample     []*Node
	scores     scores
}

func (s *search) changed(n *Node) {
	block := n.slot / blockSize
	for len(s.mostFree) <= block {
		s.mostFree, s.start = append(s.mostFree, nil), append(s.start, 0)
	}
	s.mostFree[block], s.lastUnplaceable = s.mostFree[block][:0], nil
}

// Find returns a node that a pod fits, or nil if there is none. It takes the emptiest
// of a sample, which is cheaper than Pick and needs no random numbers.
func (c *Cluster) Find(p *Pod) *Node { return c.FindBy(p, (*Node).FreeShare) }

// FindBy is like Find, but takes the node of the sample that scores highest.
func (c *Cluster) FindBy(p *Pod, score func(*Node) float64) *Node {
	if p.node != nil {
		defer c.unplaceTemporarily(p)()
	}
	var best *Node
	highest := 0.0
	for _, n := range c.sample(p) {
		points := score(n)
		if best == nil || points > highest {
			best, highest = n, points
		}
	}
	return best
}

// sample returns nodes that an unplaced pod fits, or none if there are none. The next call overwrites them.
func (c *Cluster) sample(p *Pod) []*Node {
	c.search.sample = c.search.sample[:0]
	if c.search.lastUnplaceable != nil && Equivalent(p, c.search.lastUnplaceable) {
		return nil
	}
	if len(c.extendSample(p, nil)) == 0 {
		c.search.lastUnplaceable = p
	}
	return c.search.sample
}

// extendSample adds nodes that pass a filter and that a pod fits, and returns the whole sample. Neighbouring slots hold
// nodes that are alike, such as one group's new ones, so it first takes a few nodes from blocks all over the cluster.
func (c *Cluster) extendSample(p *Pod, only *filter) []*Node {
	s, q, left := &c.search, c.query(p), c.candidatesFor(p)
	if only != nil {
		left.keep(only.nodes)
	}
	s.blocks = s.blocks[:0]
	for block, word := range left {
		if word != 0 {
			s.blocks = append(s.blocks, block)
		}
	}
	if len(s.blocks) == 0 {
		return s.sample
	}
	wanted := len(s.sample) + sampleSize
	if len(c.byName) <= maxNodesSearchedInFull {
		wanted = math.MaxInt
	}
	s.searches++
	step := ceilDiv(len(s.blocks), sampleSize)
	for _, perBlock := range []int{ceilDiv(sampleSize, len(s.blocks)), blockSize} {
		for sweep := range step {
			for i := (s.searches + sweep) % step; i < len(s.blocks) && len(s.sample) < wanted; i += step {
				c.sampleBlock(&q, left, s.blocks[i], min(wanted, len(s.sample)+perBlock))
			}
		}
	}
	return s.sample
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }

// sampleBlock tests a block's nodes, and takes them out of left, until the sample has the wanted size.
func (c *Cluster) sampleBlock(q *query, left nodeSet, block, wanted int) {
	s := &c.search
	most := s.mostFree[block]
	tooFull := len(most) > 0 && !q.pod.requested.within(most)
	if left[block] == 0 || tooFull {
		return
	}
	before := len(s.sample)
	s.start[block] = (s.start[block] + startStride) % blockSize
	for start := s.start[block]; left[block] != 0 && len(s.sample) < wanted; {
		offset := (start + bits.TrailingZeros64(bits.RotateLeft64(left[block], -start))) % blockSize
		n := c.slots[block*blockSize+offset]
		left[block] &^= 1 << offset
		v := q.checkCandidate(n)
		switch {
		case v.rule == fits:
			s.sample = append(s.sample, n)
		case v.counter != nil && v.counter.domain(n) != nil:
			// The rest of the domain would break the same rule.
			left.drop(v.counter.domain(n).nodes)
		}
	}
	if len(s.sample) == before {
		c.recordMostFree(block)
	}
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
		keep(m.affinity, m.zoneLabels)
	}
	return nodes
}

// recordMostFree lets later searches pass over a block that is too full.
func (c *Cluster) recordMostFree(block int) {
	most := c.search.mostFree[block]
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
	c.search.mostFree[block] = most
}

// FreeShare adds up the shares of CPU and memory that are free, like the scheduler's LeastAllocated score.
// Pod slots count a little, since the scheduler spreads even pods that ask for nothing.
func (n *Node) FreeShare() float64 {
	share := func(number int) float64 { return float64(n.free[number]) / float64(max(n.allocatable[number], 1)) }
	return share(cpu) + share(memory) + share(podSlots)/10
}

// Equivalent reports whether two pods are sure to fit the same nodes.
func Equivalent(a, b *Pod) bool {
	return a.rules == b.rules && len(a.mounts)+len(b.mounts) == 0 &&
		slices.Equal(a.requested, b.requested) && slices.Equal(a.ports, b.ports) && slices.Equal(a.groups, b.groups)
}

// HardestFirst returns the pods with the most constrained first, and among equals the largest.
func (c *Cluster) HardestFirst(pods []*Pod) []*Pod {
	type ranked struct {
		*Pod
		rank, position int
		cpu, memory    int64
	}
	all := make([]ranked, len(pods))
	for i, p := range pods {
		c.prepare(p.rules)
		all[i] = ranked{p, p.constraintRank(), i, p.requested.get(cpu), p.requested.get(memory)}
	}
	slices.SortFunc(all, func(a, b ranked) int {
		return cmp.Or(b.rank-a.rank, cmp.Compare(b.cpu, a.cpu), cmp.Compare(b.memory, a.memory), a.position-b.position)
	})
	sorted := make([]*Pod, len(pods))
	for i, p := range all {
		sorted[i] = p.Pod
	}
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

// constraintRank is higher the fewer nodes a pod is likely to accept.
func (p *Pod) constraintRank() int {
	r := p.rules
	switch {
	case slices.ContainsFunc(p.mounts, func(m *mount) bool { return m.volume != nil }):
		return 3
	case r.selector != nil || p.requested[len(p.requested)-1].resource > memory: // It asks for more than CPU and memory.
		return 2
	case len(p.ports)+len(r.affinity)+len(r.antiAffinity)+len(r.spread) > 0:
		return 1
	default:
		return 0
	}
}
