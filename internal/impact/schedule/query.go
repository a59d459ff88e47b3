package schedule

import "slices"

// query is one pod's rules against the cluster as it stands. Any change makes it stale.
type query struct {
	pod  *Pod
	open nodeSet
	// firstOfItsKind says that the pod matches its own affinity terms, and that no placed pod does. The
	// scheduler then lets it into any domain, or the first replica could never start.
	firstOfItsKind bool
	// existingAntiAffinity counts the placed pods whose anti-affinity matches this one.
	existingAntiAffinity []*domainCounter
	// maxPerDomain is how many pods a domain may already hold, for each spread constraint.
	maxPerDomain []int
}

// violation is the first rule that a node breaks, without the cost of a Reason.
type violation struct {
	rule Rule
	// index is that of the mount, port or constraint at fault.
	index   int
	counter *domainCounter
}

// query needs a pod that is not placed, or it would count against itself.
func (c *Cluster) query(p *Pod) query {
	c.preparePod(p)
	r := p.rules
	q := query{pod: p, open: c.open}
	q.firstOfItsKind = len(r.affinity) > 0 && slices.Contains(p.groups, r.affinity[0].group) &&
		!slices.ContainsFunc(r.affinity, func(term topologyTerm) bool { return term.counter.pods.size > 0 })
	for _, g := range p.groups {
		for _, s := range g.avoidedBy {
			q.existingAntiAffinity = append(q.existingAntiAffinity, s.group.counter(c.topology(s.key), nil))
		}
	}
	for _, s := range r.spread {
		most := s.counter.minCount(s.minDomains) + s.maxSkew
		if slices.Contains(p.groups, s.group) {
			most-- // The pod itself will count.
		}
		q.maxPerDomain = append(q.maxPerDomain, most)
	}
	return q
}

func (c *Cluster) preparePod(p *Pod) {
	c.prepare(p.rules)
	for _, m := range p.mounts {
		c.prepareMount(m)
	}
}

func (q *query) check(n *Node) violation {
	if v := q.checkNode(n); v.rule != fits {
		return v
	}
	return q.checkTopology(n)
}

// checkCandidate is check for one of candidatesFor, which spares most pods all but the test for room.
func (q *query) checkCandidate(n *Node) violation {
	if p := q.pod; n.cordoned || len(p.mounts)+len(p.ports) > 0 || !p.requested.within(n.free) {
		return q.check(n)
	}
	return q.checkTopology(n)
}

// checkStatic applies the rules that do not depend on other pods.
func (p *Pod) checkStatic(n *Node) violation {
	r := p.rules
	switch {
	case n.cordoned && !r.ignoresCordon:
		return violation{rule: Cordoned}
	case !r.selected.passes(n):
		return violation{rule: NodeSelector}
	case !r.tolerated.passes(n):
		return violation{rule: Taint}
	}
	for i, m := range p.mounts {
		switch {
		case m.missing:
			return violation{rule: VolumeMissing, index: i}
		case !m.affinity.passes(n) || !m.zoneLabels.passes(n):
			return violation{rule: VolumeTopology, index: i}
		}
	}
	return violation{}
}

// checkNode applies the rules that look no further than the node and the pod's volumes.
func (q *query) checkNode(n *Node) violation {
	p := q.pod
	if !q.open.has(n.slot) {
		return violation{rule: Closed}
	}
	if v := p.checkStatic(n); v.rule != fits {
		return v
	}
	if !p.requested.within(n.free) && !slices.ContainsFunc(p.mounts, (*mount).inUse) {
		return violation{rule: NoRoom}
	}
	return q.checkExclusions(n)
}

func (m *mount) inUse() bool { return m.exclusive && m.disk.users > 0 }

// checkExclusions applies the rules for what another pod may hold: a volume, a host port or a disk attachment.
func (q *query) checkExclusions(n *Node) violation {
	p := q.pod
	if i := slices.IndexFunc(p.mounts, (*mount).inUse); i >= 0 {
		return violation{rule: VolumeInUse, index: i}
	}
	if i := slices.IndexFunc(p.ports, n.portTaken); i >= 0 {
		return violation{rule: HostPort, index: i}
	}
	for i, m := range p.mounts {
		if n.overLimit(m.disk.driver, p.mounts) {
			return violation{rule: AttachLimit, index: i}
		}
	}
	return violation{}
}

// checkTopology applies the rules that count pods. Each holds for a whole domain.
func (q *query) checkTopology(n *Node) violation {
	r := q.pod.rules
	for _, term := range r.affinity {
		if term.counter.domain(n) == nil || (term.counter.podsNear(n) == 0 && !q.firstOfItsKind) {
			return violation{rule: PodAffinity, counter: term.counter}
		}
	}
	for _, term := range r.antiAffinity {
		if term.counter.podsNear(n) > 0 {
			return violation{rule: PodAntiAffinity, counter: term.counter}
		}
	}
	for _, t := range q.existingAntiAffinity {
		if t.podsNear(n) > 0 {
			return violation{rule: ExistingAntiAffinity, counter: t}
		}
	}
	for i, s := range r.spread {
		switch {
		case s.counter.domain(n) == nil:
			return violation{rule: SpreadLabel, index: i, counter: s.counter}
		case s.counter.podsNear(n) > q.maxPerDomain[i]:
			return violation{rule: Spread, index: i, counter: s.counter}
		}
	}
	return violation{}
}

func (t *domainCounter) domain(n *Node) *domain { return t.topology.bySlot[n.slot] }

// unplaceTemporarily takes a pod off its node, if it is on one, until the result is called.
func (c *Cluster) unplaceTemporarily(p *Pod) (restore func()) {
	if p.node == nil {
		return func() {}
	}
	n := p.node
	c.Unplace(p)
	return func() { c.Place(p, n) }
}
