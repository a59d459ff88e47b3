package schedule

import (
	"math"
	"math/rand/v2"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// maxScore is the most that one plugin gives a node, before its weight.
const maxScore = 100

// These are the weights of the scheduler's default profile. The two scores for resources have a weight of 1.
const (
	taintWeight        = 3
	nodeAffinityWeight = 2
	podAffinityWeight  = 2
	spreadWeight       = 2
)

// Pick returns the node that the scheduler would give a pod, or nil if it fits none. It scores the nodes as the default
// profile does, apart from the images that they hold, and breaks ties at random. It does not place the pod.
func (c *Cluster) Pick(p *Pod, random *rand.Rand) *Node {
	best := c.BestNodes(p)
	if len(best) == 0 {
		return nil
	}
	return best[random.IntN(len(best))]
}

// BestNodes returns the nodes among which Pick chooses. The next search overwrites them.
func (c *Cluster) BestNodes(p *Pod) []*Node {
	if p.node != nil {
		defer c.unplaceTemporarily(p)()
	}
	nodes := c.sample(p)
	if len(nodes) <= 1 {
		return nodes
	}
	c.preparePreferences(p.rules)
	// The scheduler's sample of a large cluster is far wider than ours, and would have a node without such a taint.
	if untainted := p.rules.prefers.untainted; len(nodes) >= sampleSize && !slices.ContainsFunc(nodes, untainted.passes) {
		nodes = c.extendSample(p, untainted)
	}

	s := &c.search.scores
	s.reset(nodes)
	s.addResources(p)
	s.addTaints(p.rules)
	s.addNodeAffinity(p.rules)
	s.addPodAffinity(c, p)
	s.addSpread(c.softSpread(p))

	highest, best := slices.Max(s.total), nodes[:0]
	for i, n := range nodes {
		if s.total[i] == highest {
			best = append(best, n)
		}
	}
	return best
}

// scores adds up the plugins' scores for one pod. It keeps the scheduler's rounding, since that decides which nodes tie.
// A plugin that would give every node the same is passed over.
type scores struct {
	nodes []*Node
	// These are indexed as nodes is. raw and spread hold one plugin's scores before they are normalized.
	total, raw []int64
	spread     []float64
}

func (s *scores) reset(nodes []*Node) {
	s.nodes = nodes
	s.total, s.raw, s.spread = zeroed(s.total, len(nodes)), zeroed(s.raw, len(nodes)), zeroed(s.spread, len(nodes))
}

func zeroed[T any](buffer []T, length int) []T { return append(buffer[:0], make([]T, length)...) }

// addResources is NodeResourcesFit's LeastAllocated, and NodeResourcesBalancedAllocation.
func (s *scores) addResources(p *Pod) {
	wantCPU, wantMemory := p.requested.get(cpu), p.requested.get(memory)
	for i, n := range s.nodes {
		usedCPU, usedMemory := n.nonZero.cpu+p.nonZero.cpu, n.nonZero.memory+p.nonZero.memory
		s.total[i] += (n.unallocatedScore(cpu, usedCPU) + n.unallocatedScore(memory, usedMemory)) / 2
		if wantCPU+wantMemory > 0 {
			imbalance := math.Abs(n.usedShare(cpu, wantCPU)-n.usedShare(memory, wantMemory)) / 2
			s.total[i] += int64((1 - imbalance) * maxScore)
		}
	}
}

func (n *Node) unallocatedScore(resource int, used int64) int64 {
	return max(n.allocatable[resource]-used, 0) * maxScore / max(n.allocatable[resource], 1)
}

func (n *Node) usedShare(resource int, more int64) float64 {
	used := n.allocatable[resource] - n.free[resource] + more
	return float64(min(used, n.allocatable[resource])) / float64(max(n.allocatable[resource], 1))
}

// addTaints is TaintToleration.
func (s *scores) addTaints(r *rules) {
	clear(s.raw)
	for i, n := range s.nodes {
		if !r.prefers.untainted.passes(n) {
			s.raw[i] = softTaints(n.Object, r.spec.Tolerations)
		}
	}
	s.addShareOfHighest(-taintWeight)
}

// addNodeAffinity is NodeAffinity.
func (s *scores) addNodeAffinity(r *rules) {
	if len(r.prefers.nodes) == 0 {
		return
	}
	clear(s.raw)
	for _, term := range r.prefers.nodes {
		for i, n := range s.nodes {
			if term.passes(n) {
				s.raw[i] += term.weight
			}
		}
	}
	s.addShareOfHighest(nodeAffinityWeight)
}

func (s *scores) addShareOfHighest(weight int64) {
	highest := slices.Max(s.raw)
	if highest == 0 {
		return
	}
	for i, raw := range s.raw {
		s.total[i] += weight * (maxScore * raw / highest)
	}
}

// addPodAffinity is InterPodAffinity: the pod's own preferences, and those that placed pods have for it.
func (s *scores) addPodAffinity(c *Cluster, p *Pod) {
	terms := slices.Clip(p.rules.prefers.pods)
	for _, g := range p.groups {
		terms = append(terms, g.drawnTo...)
	}
	if len(terms) == 0 {
		return
	}
	clear(s.raw)
	for _, term := range terms {
		counter := term.group.counter(c.topology(term.key), nil)
		for i, n := range s.nodes {
			s.raw[i] += term.weight * int64(counter.podsNear(n))
		}
	}
	lowest, highest := slices.Min(s.raw), slices.Max(s.raw)
	if lowest == highest {
		return
	}
	for i, raw := range s.raw {
		s.total[i] += podAffinityWeight * int64(maxScore*(float64(raw-lowest)/float64(highest-lowest)))
	}
}

// ignored stands in raw for a node that the spread does not score.
const ignored = -1

// addSpread is PodTopologySpread. A node that lacks a label of the pod's own constraints scores nothing.
func (s *scores) addSpread(constraints []spread, own bool) {
	if len(constraints) == 0 {
		return
	}
	clear(s.raw)
	for i, n := range s.nodes {
		if own && slices.ContainsFunc(constraints, func(c spread) bool { return c.counter.domain(n) == nil }) {
			s.raw[i] = ignored
		}
	}
	for _, c := range constraints {
		s.addConstraint(c)
	}

	lowest, highest := int64(math.MaxInt64), int64(0)
	for i := range s.nodes {
		if s.raw[i] != ignored {
			s.raw[i] = int64(math.Round(s.spread[i]))
			lowest, highest = min(lowest, s.raw[i]), max(highest, s.raw[i])
		}
	}
	for i, raw := range s.raw {
		switch {
		case raw == ignored:
		case highest == 0:
			s.total[i] += spreadWeight * maxScore
		default:
			s.total[i] += spreadWeight * (maxScore * (highest + lowest - raw) / highest)
		}
	}
}

// addConstraint weighs the pods in each node's domain by how many domains the nodes are in.
func (s *scores) addConstraint(c spread) {
	seen, domains := make([]int32, 0, sampleSize), 0
	for i, n := range s.nodes {
		id := c.counter.topology.idBySlot[n.slot]
		switch {
		case s.raw[i] == ignored:
		case c.key == corev1.LabelHostname: // A host is never shared.
			domains++
		case !slices.Contains(seen, id):
			seen, domains = append(seen, id), domains+1
		}
	}
	weight := math.Log(float64(domains + 2))
	for i, n := range s.nodes {
		if s.raw[i] != ignored && c.counter.topology.idBySlot[n.slot] != noDomain {
			s.spread[i] += float64(c.counter.podsNear(n))*weight + float64(c.maxSkew-1)
		}
	}
}
