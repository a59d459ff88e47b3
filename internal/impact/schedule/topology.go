package schedule

import (
	"math"
	"slices"
)

// topology divides the nodes by their value for one label.
type topology struct {
	key     string
	byValue map[string]*domain
	// bySlot holds nil for a node without the label.
	bySlot []*domain
	// idBySlot holds the IDs of the same, or noDomain, so that a search need not fetch each.
	idBySlot []int32
	// unused holds the domains that have lost their last node, so that IDs stay small while trials add and remove hosts.
	unused []*domain
	// counted holds the group of each counter that uses it.
	counted []*podGroup
}

// noDomain is the ID of none.
const noDomain = -1

// domain is the nodes that share a label's value.
type domain struct {
	id    int
	value string
	nodes nodeSet
	size  int
}

func (c *Cluster) topology(key string) *topology {
	t := c.topologies[key]
	if t == nil {
		t = &topology{key: key, byValue: map[string]*domain{}}
		for _, n := range c.Nodes() {
			t.add(n)
		}
		c.topologies[key] = t
	}
	return t
}

func (t *topology) add(n *Node) {
	for len(t.bySlot) <= n.slot {
		t.bySlot, t.idBySlot = append(t.bySlot, nil), append(t.idBySlot, noDomain)
	}
	value, ok := n.Object.Labels[t.key]
	if !ok {
		return
	}
	d := t.byValue[value]
	if d == nil {
		if last := len(t.unused) - 1; last >= 0 {
			d, t.unused = t.unused[last], t.unused[:last]
		} else {
			d = &domain{id: len(t.byValue)}
		}
		d.value, t.byValue[value] = value, d
	}
	t.bySlot[n.slot], t.idBySlot[n.slot] = d, int32(d.id)
	d.nodes.put(n.slot, true)
	d.size++
}

func (t *topology) remove(n *Node) {
	if d := t.bySlot[n.slot]; d != nil {
		d.nodes.put(n.slot, false)
		t.bySlot[n.slot], t.idBySlot[n.slot] = nil, noDomain
		if d.size--; d.size == 0 {
			delete(t.byValue, d.value)
			t.unused = append(t.unused, d)
		}
	}
}

// spreadScope is the nodes that a spread constraint takes into account.
type spreadScope struct {
	spreadScopeKey
	// required holds the topology of each of the pod's constraints. A node must be in them all.
	required []*topology
	nodes    nodeSet
	// domains counts the nodes of each domain that has any.
	domains domainCounts
}

type spreadScopeKey struct {
	topology *topology
	keys     string
	// Either filter is nil where the constraint's policy ignores it.
	selected, tolerated *filter
}

func (c *Cluster) scope(key spreadScopeKey, required []*topology) *spreadScope {
	s := c.scopes[key]
	if s == nil {
		s = &spreadScope{spreadScopeKey: key, required: required}
		for _, n := range c.Nodes() {
			s.add(n)
		}
		c.scopes[key] = s
	}
	return s
}

func (s *spreadScope) add(n *Node) {
	unlabelled := func(t *topology) bool { return t.bySlot[n.slot] == nil }
	if s.selected.passes(n) && s.tolerated.passes(n) && !slices.ContainsFunc(s.required, unlabelled) {
		s.nodes.put(n.slot, true)
		s.domains.add(s.topology.bySlot[n.slot], 1)
	}
}

func (s *spreadScope) remove(n *Node) {
	if s.nodes.has(n.slot) {
		s.nodes.put(n.slot, false)
		s.domains.add(s.topology.bySlot[n.slot], -1)
	}
}

// domainCounter counts a group's placed pods in each domain of a topology.
type domainCounter struct {
	group    *podGroup
	topology *topology
	// scope is set for a spread constraint, which skips other nodes and terminating pods.
	scope *spreadScope
	pods  domainCounts
	// levels counts the domains that hold each number of pods, to find the least of many without a scan. It is nil until
	// that is first asked for.
	levels map[int]int
}

func (g *podGroup) counter(topology *topology, scope *spreadScope) *domainCounter {
	for _, t := range g.counters {
		if t.topology == topology && t.scope == scope {
			return t
		}
	}
	t := &domainCounter{group: g, topology: topology, scope: scope}
	for _, p := range g.pods {
		if p.node != nil {
			t.count(p, 1)
		}
	}
	g.counters, topology.counted = append(g.counters, t), append(topology.counted, g)
	return t
}

// podsNear returns the count of a node's domain, or 0 if it is in none.
func (t *domainCounter) podsNear(n *Node) int {
	id := t.topology.idBySlot[n.slot]
	if id == noDomain {
		return 0
	}
	return t.pods.byID(int(id))
}

func (t *domainCounter) count(p *Pod, sign int) {
	d := t.topology.bySlot[p.node.slot]
	outOfScope := t.scope != nil && (p.terminating || !t.scope.nodes.has(p.node.slot))
	if d == nil || outOfScope {
		return
	}
	before := t.pods.add(d, sign)
	if t.levels == nil {
		return
	}
	if before > 0 {
		addCount(t.levels, before, -1)
	}
	if after := before + sign; after > 0 {
		addCount(t.levels, after, 1)
	}
}

// minCount returns the count of the emptiest domain in scope, or 0 if there are too few domains.
func (t *domainCounter) minCount(minDomains int) int {
	domains := t.scope.domains.size
	if domains < max(minDomains, 1) || t.pods.size < domains {
		return 0
	}
	if domains <= fewDomains {
		least := math.MaxInt
		for pods := range t.pods.all() {
			least = min(least, pods)
		}
		return least
	}
	if t.levels == nil {
		t.levels = map[int]int{}
		for pods := range t.pods.all() {
			t.levels[pods]++
		}
	}
	least := 0
	for level := range t.levels {
		if least == 0 || level < least {
			least = level
		}
	}
	return least
}

// addCount changes a count and drops it at zero, so that the map's length is the number in use.
func addCount[K comparable](counts map[K]int, key K, by int) (before int) {
	before = counts[key]
	if before+by == 0 {
		delete(counts, key)
	} else {
		counts[key] = before + by
	}
	return before
}
