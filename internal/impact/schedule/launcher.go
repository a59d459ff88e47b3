package schedule

import (
	"maps"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Launcher adds nodes that are sized to their pods, as Karpenter does: the cheapest that holds a pod, and then
// a larger one in its place for each further pod that can join it.
type Launcher struct {
	cluster *Cluster
	options NodeOptions
	limits  *Limits
	index   optionIndex

	// These are left until a pod is first found to suit it, since most launchers are never used.
	machines []machine
	daemons  []selectedDaemon
}

type machine struct{ allocatable, capacity []int64 }

type selectedDaemon struct {
	pod     *Pod
	subsets []subset
}

// NewLauncher returns one whose nodes count against some limits.
func (c *Cluster) NewLauncher(options NodeOptions, limits *Limits) *Launcher {
	return &Launcher{cluster: c, options: options, limits: limits, index: newOptionIndex(options, &c.storage.csiDrivers)}
}

func (l *Launcher) prepare() {
	if l.machines != nil {
		return
	}
	for _, node := range l.options.MachineTypes {
		l.machines = append(l.machines, machine{l.cluster.resources.allocatable(node), l.limits.capacityOf(node)})
	}
	for _, d := range l.cluster.daemons {
		l.daemons = append(l.daemons, selectedDaemon{d.pod, l.demandOf(d.pod).subsets})
	}
}

// Matches reports whether it could launch a node that a pod matches, and that has some labels, if it had no limits.
func (l *Launcher) Matches(p *Pod, labels map[string]string) bool {
	d := l.demandOfOne(p.restarted())
	for key, value := range labels {
		d.subsets = l.index.narrowAll(d.subsets, labelIn(key, value))
	}
	return slices.ContainsFunc(d.subsets, func(s subset) bool { return l.cheapest(d, s, nil) != nil })
}

// GivesUpOn reports whether a pod has terms of node affinity that it does not try in full, and it has no node for those that it does.
func (l *Launcher) GivesUpOn(p *Pod) bool {
	tried := l.triedSelector(p)
	if tried == p.rules.selector {
		return false
	}
	d := l.demandOfOne(p)
	subsets := intersect(d.subsets, l.index.selectedBy(l.cluster.selectorFilter(tried), func() *corev1.NodeSelector { return tried }))
	return !slices.ContainsFunc(subsets, func(s subset) bool { return l.cheapest(d, s, nil) != nil })
}

// Affords reports whether what is left of its limits would pay for a node that suits a pod.
func (l *Launcher) Affords(p *Pod) bool {
	d, left := l.demandOfOne(p), l.limits.left(nil)
	return slices.ContainsFunc(d.subsets, func(s subset) bool { return l.cheapest(d, s, left) != nil })
}

// Launch adds a node that an unplaced pod fits. If there is none, it gives a reason unless that is the limits, or that the pod does
// not match. All are the launchers whose domains a topology spread must reckon with.
func (l *Launcher) Launch(p *Pod, all []*Launcher) (*Node, *Reason) {
	d := l.demandOfOne(p)
	if len(d.subsets) == 0 {
		return nil, nil
	}
	for _, key := range p.topologyKeys(nil) {
		d.subsets = l.index.split(d.subsets, key)
	}
	var refusal *Reason
	left := l.limits.left(nil)
	for _, s := range d.subsets {
		o := l.cheapest(d, s, left)
		if o == nil {
			continue
		}
		n := l.cluster.Add(l.template(o))
		refusal = l.cluster.CheckNew(p, n, all)
		if refusal == nil {
			l.limits.record(n)
			return n, nil
		}
		l.cluster.Remove(n)
	}
	return nil, refusal
}

// Enlarge makes a node that it has launched into one that an unplaced pod fits too, and reports whether it could.
func (l *Launcher) Enlarge(n *Node, p *Pod, all []*Launcher) bool {
	c := l.cluster
	q := c.query(p)
	if !l.isToleratedBy(p) || q.checkExclusions(n).rule != fits || q.checkTopology(n).rule != fits || c.checkSkew(p, n, all).rule != fits {
		return false
	}
	pods := append([]*Pod{p}, slices.DeleteFunc(n.Pods(), c.isNewDaemon)...)
	d := l.demandOf(pods...)
	if len(d.subsets) == 0 {
		return false
	}
	// The node stays in the domains that its pods were placed by.
	var keys []string
	for _, pod := range pods {
		keys = pod.topologyKeys(keys)
	}
	for _, key := range keys {
		d.subsets = l.index.narrowAll(d.subsets, labelAsOn(n.Object, key))
	}
	left := l.limits.left(n)
	for _, s := range d.subsets {
		if o := l.cheapest(d, s, left); o != nil {
			c.remake(n, l.template(o))
			l.limits.record(n)
			return true
		}
	}
	return false
}

// LaunchLike adds a node of a model's machine type, and with as many of its other labels as can be had. It returns nil if it cannot.
func (l *Launcher) LaunchLike(model *corev1.Node) *Node {
	s := l.index.narrow(l.index.everything, labelAsOn(model, corev1.LabelInstanceTypeStable))
	if s.isEmpty() {
		return nil
	}
	for _, key := range slices.Sorted(maps.Keys(l.index.dimensionOf)) {
		s = l.prefer(s, labelAsOn(model, key))
	}
	l.prepare()
	o := s.choose(0)
	o[typeDimension] = slices.Collect(s[typeDimension].all())[0]
	if !atMost(l.machines[o[typeDimension]].capacity, l.limits.left(nil)) {
		return nil
	}
	n := l.cluster.Add(l.template(o))
	l.limits.record(n)
	return n
}

// Closest returns the template that comes nearest to matching a pod, to explain why none does. It is nil if there are no options.
func (l *Launcher) Closest(p *Pod) *corev1.Node {
	p, s := p.restarted(), l.index.everything
	if s.isEmpty() {
		return nil
	}
	l.cluster.preparePod(p)
	var wanted []corev1.NodeSelectorRequirement
	if selector := p.rules.selector; selector != nil && len(selector.NodeSelectorTerms) > 0 {
		wanted = selector.NodeSelectorTerms[0].MatchExpressions
	}
	if selected := l.demandOf(&Pod{compiled: &compiled{rules: p.rules}}).subsets; len(selected) > 0 {
		s, wanted = selected[0], nil
	}
	for _, m := range p.mounts {
		wanted = slices.Concat(wanted, m.topology())
	}
	for _, requirement := range wanted {
		s = l.prefer(s, requirement)
	}
	l.prepare()
	o, fewest := s.choose(0), math.MaxInt
	for i := range s[typeDimension].all() {
		if short := len(l.cluster.resources.short(p.requested, l.machines[i].allocatable)); short <= fewest {
			o[typeDimension], fewest = i, short
		}
	}
	return l.template(o)
}

// prefer narrows a subset, unless nothing would be left.
func (l *Launcher) prefer(s subset, requirement corev1.NodeSelectorRequirement) subset {
	if narrowed := l.index.narrow(s, requirement); !narrowed.isEmpty() {
		return narrowed
	}
	return s
}

func (l *Launcher) template(o option) *corev1.Node {
	node := *l.options.MachineTypes[o[typeDimension]]
	node.Labels, node.Spec.Taints = l.index.labelsOf(o), l.options.Taints
	return &node
}

// CheckNew is Check for a node that is launched for an unplaced pod. The autoscaler is stricter than the scheduler about
// topology spread: it counts each domain in which any of its launchers could put a node, though none is there.
func (c *Cluster) CheckNew(p *Pod, n *Node, all []*Launcher) *Reason {
	q := c.query(p)
	v := q.check(n)
	if v.rule == fits {
		v = c.checkSkew(p, n, all)
	}
	return c.reason(p, n, v)
}

func (c *Cluster) checkSkew(p *Pod, n *Node, all []*Launcher) violation {
	for i, s := range p.rules.spread {
		pods := s.counter.podsNear(n)
		if slices.Contains(p.groups, s.group) {
			pods++
		}
		if s.key == corev1.LabelHostname || pods <= s.maxSkew {
			continue
		}
		tooEmpty := func(value string) bool {
			return pods-s.counter.pods.in(s.counter.topology.byValue[value]) > s.maxSkew && p.rules.selects(s.key, value)
		}
		for _, l := range all {
			if (!s.honoursTaints || l.isToleratedBy(p)) && slices.ContainsFunc(l.index.valuesOf(s.key), tooEmpty) {
				return violation{rule: Spread, index: i, counter: s.counter}
			}
		}
	}
	return violation{}
}

// selects reports whether a pod's node selector lets a label have a value, whatever it asks of the others.
func (r *rules) selects(key, value string) bool {
	if r.selector == nil {
		return true
	}
	node := &corev1.Node{}
	node.Labels = map[string]string{key: value}
	return slices.ContainsFunc(r.selector.NodeSelectorTerms, func(term corev1.NodeSelectorTerm) bool {
		onKey := slices.DeleteFunc(slices.Clone(term.MatchExpressions), func(e corev1.NodeSelectorRequirement) bool { return e.Key != key })
		return len(unmet(allOf(onKey...), node)) == 0
	})
}
