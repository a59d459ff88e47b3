package schedule

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// demand is what some pods together ask of a new node.
type demand struct {
	// subsets hold the options that suit them all, but for size.
	subsets []subset
	// requested is indexed by resource number.
	requested []int64
	ports     []corev1.ContainerPort
	disks     []*disk
	// applied holds the selectors that subsets has been narrowed by, since replicas repeat them.
	applied []*filter
	// daemon is set if the one pod is a DaemonSet's, which then is no part of the overhead.
	daemon *Pod
}

func (l *Launcher) demandOf(pods ...*Pod) *demand {
	d := &demand{requested: make([]int64, len(l.cluster.resources.names))}
	if !l.index.everything.isEmpty() {
		d.subsets = []subset{l.index.everything}
	}
	for _, p := range pods {
		if len(d.subsets) > 0 {
			l.add(d, p)
		}
	}
	return d
}

func (l *Launcher) add(d *demand, p *Pod) {
	l.cluster.preparePod(p)
	if !l.isToleratedBy(p) || p.lacksWhatNoNodeGives() {
		d.subsets = nil
		return
	}
	narrow := func(f *filter, selector func() *corev1.NodeSelector) {
		if f != nil && !slices.Contains(d.applied, f) {
			d.subsets, d.applied = intersect(d.subsets, l.index.selectedBy(f, selector)), append(d.applied, f)
		}
	}
	narrow(p.rules.selected, func() *corev1.NodeSelector { return p.rules.selector })
	for _, m := range p.mounts {
		narrow(m.affinity, func() *corev1.NodeSelector { return volumeAffinity(m.volume) })
		narrow(m.zoneLabels, func() *corev1.NodeSelector { return allOf(topologyFromLabels(m.volume)...) })
		if m.disk.driver != "" && !slices.Contains(d.disks, m.disk) {
			d.disks = append(d.disks, m.disk)
		}
	}
	p.requested.addTo(d.requested, 1)
	d.ports = append(d.ports, p.ports...)
}

// triedSelector returns the nodes that Karpenter will try for a pod. It takes preferences for requirements at first, and gives up
// every required term but the last before it gives up any of those. So the earlier terms count only together with the pod's
// heaviest node preference, and not at all under a PreferNoSchedule taint that it does not tolerate.
func (l *Launcher) triedSelector(p *Pod) *corev1.NodeSelector {
	selector, spec := p.rules.selector, p.rules.spec
	if selector == nil || len(selector.NodeSelectorTerms) < 2 {
		return selector
	}
	last := len(selector.NodeSelectorTerms) - 1
	if softTaints(&corev1.Node{Spec: corev1.NodeSpec{Taints: l.options.Taints}}, spec.Tolerations) > 0 {
		return &corev1.NodeSelector{NodeSelectorTerms: selector.NodeSelectorTerms[last:]}
	}
	preferred := spec.Affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution
	if len(preferred) == 0 {
		return selector
	}
	heaviest := slices.MaxFunc(preferred, func(a, b corev1.PreferredSchedulingTerm) int { return int(a.Weight - b.Weight) })
	terms := slices.Clone(selector.NodeSelectorTerms)
	for i := range terms[:last] {
		terms[i].MatchExpressions = slices.Concat(terms[i].MatchExpressions, heaviest.Preference.MatchExpressions)
	}
	return &corev1.NodeSelector{NodeSelectorTerms: terms}
}

// demandOfOne is demandOf for a pod that is to have a node of its own, which must be in a domain of each of its topologies.
func (l *Launcher) demandOfOne(p *Pod) *demand {
	d := l.demandOf(p)
	require := func(key string) {
		d.subsets = l.index.narrowAll(d.subsets, corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpExists})
	}
	for _, term := range p.rules.affinity {
		require(term.key)
	}
	for _, s := range p.rules.spread {
		require(s.key)
	}
	if p.endsWithNode {
		d.daemon = p
	}
	return d
}

func (l *Launcher) isToleratedBy(p *Pod) bool {
	_, stopped := untolerated(l.options.Taints, p.rules.spec.Tolerations)
	return !stopped
}

func (p *Pod) lacksWhatNoNodeGives() bool {
	return slices.ContainsFunc(p.mounts, func(m *mount) bool { return m.missing }) ||
		slices.ContainsFunc(p.rules.affinity, func(term topologyTerm) bool { return len(term.group.pods) == 0 })
}

// cheapest returns the option with the first machine type that holds a demand, within what is left of the limits.
// It returns nil if there is none, or if there are too few for MinValues.
func (l *Launcher) cheapest(d *demand, s subset, left []int64) option {
	l.prepare()
	for _, requirement := range l.options.Preferred {
		s = l.prefer(s, requirement)
	}
	next := s.choose(l.cluster.added)
	var found option
	values := map[string][]string{}
	for i := range s[typeDimension].all() {
		next[typeDimension] = i
		if !atMost(d.requested, l.machines[i].allocatable) || !atMost(l.machines[i].capacity[:len(left)], left) || !l.holds(d, next) {
			continue
		}
		if found == nil {
			found = slices.Clone(next)
		}
		enough := true
		for key, least := range l.options.MinValues {
			if value, has := l.options.MachineTypes[i].Labels[key]; has && !slices.Contains(values[key], value) {
				values[key] = append(values[key], value)
			}
			enough = enough && len(values[key]) >= least
		}
		if enough {
			return found
		}
	}
	return nil
}

// holds reports whether an option has room for a demand beside the DaemonSets that would run there.
func (l *Launcher) holds(d *demand, o option) bool {
	needed := slices.Clone(d.requested)
	for _, daemon := range l.daemons {
		if daemon.pod == d.daemon || !slices.ContainsFunc(daemon.subsets, func(s subset) bool { return s.has(o) }) {
			continue
		}
		daemon.pod.requested.addTo(needed, 1)
		for _, port := range daemon.pod.ports {
			if slices.ContainsFunc(d.ports, func(other corev1.ContainerPort) bool { return portsConflict(port, other) }) {
				return false
			}
		}
	}
	if !atMost(needed, l.machines[o[typeDimension]].allocatable) {
		return false
	}
	if len(d.disks) == 0 {
		return true
	}
	free := l.cluster.storage.limitsFor(l.options.MachineTypes[o[typeDimension]])
	for _, disk := range d.disks {
		if limit, limited := free[disk.driver]; limited {
			if limit == 0 {
				return false
			}
			free[disk.driver]--
		}
	}
	return true
}

func atMost(amounts, bounds []int64) bool {
	for i, amount := range amounts {
		if amount > bounds[i] {
			return false
		}
	}
	return true
}

// topologyKeys adds the labels, but for the host name, by whose domains a pod counts others or is counted.
func (p *Pod) topologyKeys(keys []string) []string {
	add := func(key string) {
		if key != corev1.LabelHostname && !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	for _, terms := range [][]topologyTerm{p.rules.affinity, p.rules.antiAffinity} {
		for _, term := range terms {
			add(term.key)
		}
	}
	for _, s := range p.rules.spread {
		add(s.key)
	}
	for _, g := range p.groups {
		for _, counter := range g.counters {
			add(counter.topology.key)
		}
		for _, holders := range g.avoidedBy {
			add(holders.key)
		}
	}
	return keys
}
