package schedule

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"github.com/poolwright/poolwright/internal/cluster"
)

// filter is the nodes that pass a test of their own name, labels or taints.
// A nil filter passes every node.
type filter struct {
	test  func(*corev1.Node) bool
	nodes nodeSet
}

func (f *filter) passes(n *Node) bool { return f == nil || f.nodes.has(n.slot) }

func (f *filter) evaluate(n *Node) { f.nodes.put(n.slot, f.test(n.Object)) }

func (c *Cluster) newFilter(key string, candidates []*Node, test func(*corev1.Node) bool) *filter {
	f := &filter{test: test}
	for _, n := range candidates {
		f.evaluate(n)
	}
	c.filters[key] = f
	return f
}

func (c *Cluster) selectorFilter(selector *corev1.NodeSelector) *filter {
	if selector == nil {
		return nil
	}
	key := "selector " + fingerprint(selector)
	if f := c.filters[key]; f != nil {
		return f
	}
	compiled := nodeaffinity.NewLazyErrorNodeSelector(selector)
	return c.newFilter(key, c.candidates(selector), func(node *corev1.Node) bool {
		// As in the scheduler, a term that cannot be parsed matches nothing.
		matches, _ := compiled.Match(node)
		return matches
	})
}

// candidates returns every node that may match a selector. Local volumes have
// a selector each, so testing all nodes against each would be quadratic.
func (c *Cluster) candidates(selector *corev1.NodeSelector) []*Node {
	isIn := func(r corev1.NodeSelectorRequirement) bool { return r.Operator == corev1.NodeSelectorOpIn }
	var nodes []*Node
	for _, term := range selector.NodeSelectorTerms {
		if i := slices.IndexFunc(term.MatchFields, isIn); i >= 0 {
			for _, name := range term.MatchFields[i].Values {
				if n := c.byName[name]; n != nil {
					nodes = append(nodes, n)
				}
			}
			continue
		}
		i := slices.IndexFunc(term.MatchExpressions, isIn)
		if i < 0 {
			return c.Nodes()
		}
		for _, value := range term.MatchExpressions[i].Values {
			if d := c.topology(term.MatchExpressions[i].Key).byValue[value]; d != nil {
				for slot := range d.nodes.all() {
					nodes = append(nodes, c.slots[slot])
				}
			}
		}
	}
	return nodes
}

func (c *Cluster) taintFilter(tolerations []corev1.Toleration) *filter {
	key := "tolerations " + fingerprint(&corev1.PodSpec{Tolerations: tolerations})
	if f := c.filters[key]; f != nil {
		return f
	}
	return c.newFilter(key, c.Nodes(), func(node *corev1.Node) bool {
		_, found := untolerated(node.Spec.Taints, tolerations)
		return !found
	})
}

func untolerated(taints []corev1.Taint, tolerations []corev1.Toleration) (corev1.Taint, bool) {
	for _, taint := range taints {
		// The Lt and Gt operators can be on a pod only where the cluster honours them.
		if taint.Effect != corev1.TaintEffectPreferNoSchedule &&
			!corev1helpers.TolerationsTolerateTaint(klog.Logger{}, tolerations, &taint, true) {
			return taint, true
		}
	}
	return corev1.Taint{}, false
}

// nodeSelector joins a pod's node selector and required node affinity. It is nil if there is neither.
func nodeSelector(spec *corev1.PodSpec) *corev1.NodeSelector {
	var required *corev1.NodeSelector
	if spec.Affinity != nil && spec.Affinity.NodeAffinity != nil {
		required = spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	if len(spec.NodeSelector) == 0 {
		return required
	}
	var always []corev1.NodeSelectorRequirement
	for _, key := range slices.Sorted(maps.Keys(spec.NodeSelector)) {
		always = append(always, labelIn(key, spec.NodeSelector[key]))
	}
	if required == nil {
		return allOf(always...)
	}
	joined := &corev1.NodeSelector{}
	for _, term := range required.NodeSelectorTerms {
		// An empty term matches no node, and must not start to.
		if len(term.MatchExpressions)+len(term.MatchFields) > 0 {
			term.MatchExpressions = slices.Concat(always, term.MatchExpressions)
			joined.NodeSelectorTerms = append(joined.NodeSelectorTerms, term)
		}
	}
	return joined
}

func labelIn(key string, values ...string) corev1.NodeSelectorRequirement {
	return corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: values}
}

func allOf(requirements ...corev1.NodeSelectorRequirement) *corev1.NodeSelector {
	return &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: requirements}}}
}

// unmet returns what a node lacks to match the selector's closest term.
func unmet(selector *corev1.NodeSelector, node *corev1.Node) []corev1.NodeSelectorRequirement {
	var fewest []corev1.NodeSelectorRequirement
	for _, term := range selector.NodeSelectorTerms {
		var lacking []corev1.NodeSelectorRequirement
		for i, requirement := range slices.Concat(term.MatchExpressions, term.MatchFields) {
			alone := allOf(requirement)
			if i >= len(term.MatchExpressions) {
				alone.NodeSelectorTerms[0] = corev1.NodeSelectorTerm{MatchFields: []corev1.NodeSelectorRequirement{requirement}}
			}
			if matches, _ := corev1helpers.MatchNodeSelectorTerms(node, alone); !matches {
				lacking = append(lacking, requirement)
			}
		}
		if len(lacking) > 0 && (fewest == nil || len(lacking) < len(fewest)) {
			fewest = lacking
		}
	}
	return fewest
}

// fingerprint returns a map key for an API value. Its generated encoder sorts
// maps, and has no way to fail.
func fingerprint(value interface{ Marshal() ([]byte, error) }) string {
	encoded, _ := value.Marshal()
	return string(encoded)
}

func controller(pod *cluster.Pod) metav1.OwnerReference {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		return *owner
	}
	return metav1.OwnerReference{}
}
