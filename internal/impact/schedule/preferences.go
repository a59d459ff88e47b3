package schedule

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"

	"github.com/poolwright/poolwright/internal/cluster"
)

// hardPodAffinityWeight is how much a placed pod's required affinity draws the pods that it selects.
const hardPodAffinityWeight = 1

// The scheduler spreads the replicas of a pod that has no constraint of its own with these skews.
const (
	defaultHostSkew = 3
	defaultZoneSkew = 5
)

// preferences are the part of a pod's rules that only score nodes.
type preferences struct {
	// pods holds its preferred affinity and, with negative weights, anti-affinity.
	pods   []weightedTerm
	spread []spread

	// The rest is left until a pod is first scored.
	prepared bool
	nodes    []weightedFilter
	// untainted is the nodes with no PreferNoSchedule taint that it does not tolerate.
	untainted *filter
}

// weightedTerm adds its weight to a domain's score for each pod of its group there.
type weightedTerm struct {
	group  *podGroup
	key    string
	weight int64
}

type weightedFilter struct {
	*filter
	weight int64
}

// readPodPreferences notes each term on the group that it selects too, since the scheduler applies it both ways.
func (r *rules) readPodPreferences(gs *podGroups, pod *cluster.Pod) {
	attract := func(term corev1.PodAffinityTerm, weight int32) weightedTerm {
		selected := weightedTerm{gs.matching(r.podTerm(pod, term)), term.TopologyKey, int64(weight)}
		if holders := gs.holdersOf(selected); !slices.Contains(r.holds, holders) {
			r.holds = append(r.holds, holders)
		}
		return selected
	}
	affinity := pod.Spec.Affinity
	if affinity != nil && affinity.PodAffinity != nil {
		for _, term := range affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution {
			attract(term, hardPodAffinityWeight)
		}
		for _, term := range affinity.PodAffinity.PreferredDuringSchedulingIgnoredDuringExecution {
			r.prefers.pods = append(r.prefers.pods, attract(term.PodAffinityTerm, term.Weight))
		}
	}
	if affinity != nil && affinity.PodAntiAffinity != nil {
		for _, term := range affinity.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution {
			r.prefers.pods = append(r.prefers.pods, attract(term.PodAffinityTerm, -term.Weight))
		}
	}
}

// holdersOf returns the group of the pods that have a term.
func (gs *podGroups) holdersOf(term weightedTerm) *podGroup {
	for _, known := range term.group.drawnTo {
		if known.key == term.key && known.weight == term.weight {
			return known.group
		}
	}
	holders := gs.newGroup(nil)
	term.group.drawnTo = append(term.group.drawnTo, weightedTerm{holders, term.key, term.weight})
	return holders
}

// replicasOf returns the group that the scheduler spreads a pod among by default, or nil.
func (gs *podGroups) replicasOf(pod *cluster.Pod) *podGroup {
	owner := controller(pod)
	if owner.Kind != "ReplicaSet" && owner.Kind != "StatefulSet" && owner.Kind != "ReplicationController" {
		return nil
	}
	key := ownerKey{pod.Namespace, owner.Name}
	if gs.byOwner[key] == nil {
		gs.byOwner[key] = gs.newGroup(nil)
	}
	return gs.byOwner[key]
}

func (c *Cluster) preparePreferences(r *rules) {
	prefers := &r.prefers
	if prefers.prepared {
		return
	}
	prefers.prepared = true
	c.prepareSpread(r, prefers.spread)

	key := "soft tolerations " + fingerprint(&corev1.PodSpec{Tolerations: r.spec.Tolerations})
	prefers.untainted = c.filters[key]
	if prefers.untainted == nil {
		prefers.untainted = c.newFilter(key, c.Nodes(), func(node *corev1.Node) bool { return softTaints(node, r.spec.Tolerations) == 0 })
	}

	if r.spec.Affinity == nil || r.spec.Affinity.NodeAffinity == nil {
		return
	}
	for _, term := range r.spec.Affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution {
		selector := &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term.Preference}}
		prefers.nodes = append(prefers.nodes, weightedFilter{c.selectorFilter(selector), int64(term.Weight)})
	}
}

// softTaints counts a node's PreferNoSchedule taints that are not tolerated.
func softTaints(node *corev1.Node, tolerations []corev1.Toleration) (count int64) {
	for i := range node.Spec.Taints {
		taint := &node.Spec.Taints[i]
		soft := taint.Effect == corev1.TaintEffectPreferNoSchedule
		if soft && !corev1helpers.TolerationsTolerateTaint(klog.Logger{}, tolerations, taint, true) {
			count++
		}
	}
	return count
}

// softSpread returns the constraints that a pod is scored by: its own, or else the scheduler's defaults.
func (c *Cluster) softSpread(p *Pod) (constraints []spread, own bool) {
	if p.replicas == nil || len(p.rules.spread)+len(p.rules.prefers.spread) > 0 {
		return p.rules.prefers.spread, true
	}
	if p.replicas.defaultSpread != nil && p.replicas.defaultSpread[1].counter.scope.selected == p.rules.selected {
		return p.replicas.defaultSpread, false
	}
	hosts, zones := c.topology(corev1.LabelHostname), c.topology(corev1.LabelTopologyZone)
	selected := c.scope(spreadScopeKey{topology: zones, keys: zones.key, selected: p.rules.selected}, []*topology{zones})
	p.replicas.defaultSpread = []spread{
		{topologyTerm: topologyTerm{key: hosts.key, counter: p.replicas.counter(hosts, nil)}, maxSkew: defaultHostSkew},
		{topologyTerm: topologyTerm{key: zones.key, counter: p.replicas.counter(zones, selected)}, maxSkew: defaultZoneSkew},
	}
	return p.replicas.defaultSpread, false
}
