package schedule

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/poolwright/poolwright/internal/cluster"
)

// rules are a pod's compiled constraints. Pods with the same constraints share them.
type rules struct {
	spec                   *corev1.PodSpec
	affinity, antiAffinity []topologyTerm
	spread                 []spread
	prefers                preferences
	// holds lists the groups that the pod is in because it has these affinity and anti-affinity terms.
	holds   []*podGroup
	invalid bool

	// The rest is left until a pod is first checked, since most never move.
	prepared            bool
	selector            *corev1.NodeSelector
	selected, tolerated *filter
	ignoresCordon       bool
}

// topologyTerm is a group of pods, counted by the domains of one topology key.
type topologyTerm struct {
	group   *podGroup
	key     string
	counter *domainCounter
}

type spread struct {
	topologyTerm
	maxSkew, minDomains            int
	honoursSelector, honoursTaints bool
}

func (c *Cluster) rulesOf(pod *cluster.Pod) *rules {
	spec := pod.Spec
	// Most pods have no constraint but the default tolerations, so this saves building a key for them.
	plain := len(spec.NodeSelector)+len(spec.TopologySpreadConstraints) == 0 && spec.Affinity == nil
	if plain && c.lastPlainRules != nil && slices.EqualFunc(spec.Tolerations, c.lastPlainRules.spec.Tolerations, sameToleration) {
		return c.lastPlainRules
	}
	key := pod.Namespace + " " + fingerprint(&corev1.PodSpec{
		NodeSelector:              spec.NodeSelector,
		Affinity:                  spec.Affinity,
		Tolerations:               spec.Tolerations,
		TopologySpreadConstraints: spec.TopologySpreadConstraints,
	})
	for _, constraint := range spec.TopologySpreadConstraints {
		for _, label := range constraint.MatchLabelKeys {
			if value, ok := pod.Labels[label]; ok {
				key += " " + label + "=" + value
			}
		}
	}
	r := c.rules[key]
	if r == nil {
		r = &rules{spec: spec}
		r.readAffinity(&c.groups, pod)
		r.readPodPreferences(&c.groups, pod)
		r.readSpread(&c.groups, pod)
		c.rules[key] = r
	}
	if plain {
		c.lastPlainRules = r
	}
	return r
}

func sameToleration(a, b corev1.Toleration) bool { return a.MatchToleration(&b) }

// readAffinity ignores matchLabelKeys, which the API server has merged into the selectors.
func (r *rules) readAffinity(gs *podGroups, pod *cluster.Pod) {
	affinity := pod.Spec.Affinity
	if affinity == nil {
		return
	}
	if affinity.PodAffinity != nil {
		required := affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution
		var terms []podTerm
		for _, term := range required {
			terms = append(terms, r.podTerm(pod, term))
		}
		// The scheduler counts only the pods that match all the terms at once.
		for _, term := range required {
			r.affinity = append(r.affinity, topologyTerm{group: gs.matching(terms...), key: term.TopologyKey})
		}
	}
	if affinity.PodAntiAffinity != nil {
		for _, term := range affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution {
			g := gs.matching(r.podTerm(pod, term))
			r.antiAffinity = append(r.antiAffinity, topologyTerm{group: g, key: term.TopologyKey})
			holders := gs.antiAffinityGroup(g, term.TopologyKey)
			if !slices.Contains(r.holds, holders) {
				r.holds = append(r.holds, holders)
			}
		}
	}
}

func (r *rules) podTerm(pod *cluster.Pod, term corev1.PodAffinityTerm) podTerm {
	namespaces := term.Namespaces
	if len(namespaces) == 0 && term.NamespaceSelector == nil {
		namespaces = []string{pod.Namespace}
	}
	return podTerm{r.parse(term.LabelSelector), namespaces, r.parse(term.NamespaceSelector)}
}

func (r *rules) readSpread(gs *podGroups, pod *cluster.Pod) {
	for _, constraint := range pod.Spec.TopologySpreadConstraints {
		selector := r.parse(constraint.LabelSelector)
		for _, label := range constraint.MatchLabelKeys {
			if value, ok := pod.Labels[label]; ok {
				if same, err := labels.NewRequirement(label, selection.Equals, []string{value}); err == nil {
					selector = selector.Add(*same)
				}
			}
		}
		if selector.Empty() {
			// The scheduler counts no pod for an empty selector.
			selector = labels.Nothing()
		}
		group := gs.matching(podTerm{selector, []string{pod.Namespace}, labels.Nothing()})
		s := spread{
			topologyTerm:    topologyTerm{group: group, key: constraint.TopologyKey},
			maxSkew:         int(constraint.MaxSkew),
			honoursSelector: constraint.NodeAffinityPolicy == nil || *constraint.NodeAffinityPolicy == corev1.NodeInclusionPolicyHonor,
			honoursTaints:   constraint.NodeTaintsPolicy != nil && *constraint.NodeTaintsPolicy == corev1.NodeInclusionPolicyHonor,
		}
		if constraint.MinDomains != nil {
			s.minDomains = int(*constraint.MinDomains)
		}
		if constraint.WhenUnsatisfiable == corev1.DoNotSchedule {
			r.spread = append(r.spread, s)
		} else {
			r.prefers.spread = append(r.prefers.spread, s)
		}
	}
}

func (r *rules) parse(selector *metav1.LabelSelector) labels.Selector {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		r.invalid = true
		return labels.Nothing()
	}
	return parsed
}

func (c *Cluster) prepare(r *rules) {
	if r.prepared {
		return
	}
	r.prepared, c.prepared = true, append(c.prepared, r)
	r.selector = nodeSelector(r.spec)
	r.selected, r.tolerated = c.selectorFilter(r.selector), c.taintFilter(r.spec.Tolerations)
	_, stopped := untolerated([]corev1.Taint{cordonTaint}, r.spec.Tolerations)
	r.ignoresCordon = !stopped

	for _, terms := range [][]topologyTerm{r.affinity, r.antiAffinity} {
		for i, term := range terms {
			terms[i].counter = term.group.counter(c.topology(term.key), nil)
		}
	}
	c.prepareSpread(r, r.spread)
}

// prepareSpread takes either a pod's hard constraints or its soft ones.
func (c *Cluster) prepareSpread(r *rules, constraints []spread) {
	var keys []string
	var required []*topology
	for _, s := range constraints {
		keys, required = append(keys, s.key), append(required, c.topology(s.key))
	}
	for i, s := range constraints {
		key := spreadScopeKey{topology: required[i], keys: strings.Join(keys, " ")}
		if s.honoursSelector {
			key.selected = r.selected
		}
		if s.honoursTaints {
			key.tolerated = r.tolerated
		}
		constraints[i].counter = s.group.counter(required[i], c.scope(key, required))
	}
}
