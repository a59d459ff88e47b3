package schedule

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// podGroup is a set of pods that some rule counts: those that a selector matches,
// those that carry one affinity or anti-affinity term, or those of one controller.
type podGroup struct {
	id int
	// terms must all match.
	terms    []podTerm
	pods     []*Pod
	counters []*domainCounter
	// avoidedBy holds, for each topology key, the group of the pods whose anti-affinity selects this group.
	avoidedBy []antiAffinityHolders
	// drawnTo holds the groups of the pods whose terms draw this group's pods to them, or with a negative weight repel them.
	drawnTo []weightedTerm
	// defaultSpread is by host and then by zone, as the last of a controller's pods to be scored had it.
	defaultSpread []spread
}

type antiAffinityHolders struct {
	key   string
	group *podGroup
}

// podTerm selects pods in the listed namespaces, and in those that namespaceSelector matches.
type podTerm struct {
	selector          labels.Selector
	namespaces        []string
	namespaceSelector labels.Selector
}

// podGroups finds the groups of a pod without trying every selector.
type podGroups struct {
	namespaces map[string]labels.Set
	byTerms    map[string]*podGroup
	byOwner    map[ownerKey]*podGroup
	index      map[indexKey][]*podGroup
	count      int
}

type ownerKey struct{ namespace, controller string }

// indexKey is a namespace and a label that every pod of a group has. An empty namespace or key stands for any.
type indexKey struct{ namespace, key, value string }

func newPodGroups(namespaces []*corev1.Namespace) podGroups {
	gs := podGroups{
		namespaces: map[string]labels.Set{}, byTerms: map[string]*podGroup{}, byOwner: map[ownerKey]*podGroup{},
		index: map[indexKey][]*podGroup{},
	}
	for _, namespace := range namespaces {
		gs.namespaces[namespace.Name] = namespace.Labels
	}
	return gs
}

func (gs *podGroups) matching(terms ...podTerm) *podGroup {
	var key strings.Builder
	for _, term := range terms {
		namespaces := strings.Join(term.namespaces, ",")
		key.WriteString(describeSelector(term.selector) + ";" + namespaces + ";" + describeSelector(term.namespaceSelector) + "\n")
	}
	g := gs.byTerms[key.String()]
	if g == nil {
		g = gs.newGroup(terms)
		gs.byTerms[key.String()] = g
		for _, a := range gs.indexKeys(terms[0]) {
			gs.index[a] = append(gs.index[a], g)
		}
	}
	return g
}

// indexKeys returns the keys to file a term under: those of its required label with the fewest groups so far.
func (gs *podGroups) indexKeys(term podTerm) []indexKey {
	namespace := ""
	if len(term.namespaces) == 1 && labels.MatchesNothing(term.namespaceSelector) {
		namespace = term.namespaces[0]
	}
	best, fewest := []indexKey{{namespace: namespace}}, -1
	requirements, _ := term.selector.Requirements()
	for _, r := range requirements {
		if r.Operator() != selection.In && r.Operator() != selection.Equals {
			continue
		}
		var keys []indexKey
		filed := 0
		for value := range r.Values() {
			a := indexKey{namespace, r.Key(), value}
			keys, filed = append(keys, a), filed+len(gs.index[a])
		}
		if fewest < 0 || filed < fewest {
			best, fewest = keys, filed
		}
	}
	return best
}

// of returns a pod's groups, in an order that is the same for equivalent pods.
func (gs *podGroups) of(p *Pod) []*podGroup {
	found := slices.Clone(p.rules.holds)
	if len(gs.index) == 0 {
		return found
	}
	try := func(key, value string) {
		for _, namespace := range []string{p.Object.Namespace, ""} {
			for _, g := range gs.index[indexKey{namespace, key, value}] {
				if gs.matches(g, p) && !slices.Contains(found, g) {
					found = append(found, g)
				}
			}
		}
	}
	try("", "")
	for key, value := range p.labels() {
		try(key, value)
	}
	slices.SortFunc(found, func(a, b *podGroup) int { return a.id - b.id })
	return found
}

func (gs *podGroups) matches(g *podGroup, p *Pod) bool {
	namespace := p.Object.Namespace
	for _, term := range g.terms {
		inScope := slices.Contains(term.namespaces, namespace) || term.namespaceSelector.Matches(gs.namespaces[namespace])
		if !inScope || !term.selector.Matches(p.labels()) {
			return false
		}
	}
	return true
}

// antiAffinityGroup returns the group of the pods that have an anti-affinity to g over a topology key.
func (gs *podGroups) antiAffinityGroup(g *podGroup, key string) *podGroup {
	for _, s := range g.avoidedBy {
		if s.key == key {
			return s.group
		}
	}
	holders := gs.newGroup(nil)
	g.avoidedBy = append(g.avoidedBy, antiAffinityHolders{key, holders})
	return holders
}

func (gs *podGroups) newGroup(terms []podTerm) *podGroup {
	gs.count++
	return &podGroup{id: gs.count, terms: terms}
}

func (g *podGroup) count(p *Pod, sign int) {
	for _, t := range g.counters {
		t.count(p, sign)
	}
}

func (p *Pod) joinGroups() {
	for _, g := range p.groups {
		g.pods = append(g.pods, p)
	}
	if p.replicas != nil {
		p.replicas.pods = append(p.replicas.pods, p)
	}
}

// changeGroups takes a pod that is on no node, and was in other groups before.
func (p *Pod) changeGroups(before []*podGroup) {
	for _, g := range before {
		if !slices.Contains(p.groups, g) {
			g.pods = slices.DeleteFunc(g.pods, func(other *Pod) bool { return other == p })
		}
	}
	for _, g := range p.groups {
		if !slices.Contains(before, g) {
			g.pods = append(g.pods, p)
		}
	}
}

func (g *podGroup) String() string {
	var parts []string
	for _, term := range g.terms {
		parts = append(parts, describeSelector(term.selector))
	}
	return strings.Join(slices.Compact(parts), ",")
}

// describeSelector tells apart the two selectors that print as "".
func describeSelector(selector labels.Selector) string {
	switch {
	case labels.MatchesNothing(selector):
		return "<nothing>"
	case selector.Empty():
		return "<anything>"
	default:
		return selector.String()
	}
}
