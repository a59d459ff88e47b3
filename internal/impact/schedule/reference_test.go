package schedule_test

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/impact/schedule"
)

// reference states the rules plainly, for what the generator makes, and scans everything each time.
type reference struct {
	objects schedule.Objects
	nodes   map[string]*corev1.Node
	closed  map[string]bool
	on      map[*cluster.Pod]string
	evicted map[*cluster.Pod]bool
}

func newReference(objects schedule.Objects) *reference {
	r := &reference{objects, map[string]*corev1.Node{}, map[string]bool{}, map[*cluster.Pod]string{}, map[*cluster.Pod]bool{}}
	for _, node := range objects.Nodes {
		r.nodes[node.Name] = node.DeepCopy()
	}
	for _, pod := range objects.Pods {
		if pod.NodeName != "" {
			r.on[pod] = pod.NodeName
		}
	}
	return r
}

func (r *reference) evict(pod *cluster.Pod) {
	delete(r.on, pod)
	r.evicted[pod] = true
}

func (r *reference) fits(pod *cluster.Pod, name string) bool {
	if on, ok := r.on[pod]; ok {
		delete(r.on, pod)
		defer func() { r.on[pod] = on }()
	}
	node := r.nodes[name]
	var here pods
	for other, on := range r.on {
		if on == name {
			here = append(here, other)
		}
	}
	cordoned := node.Spec.Unschedulable && !tolerates(pod, corev1.Taint{Key: corev1.TaintNodeUnschedulable})
	return !r.closed[name] && !cordoned && selects(pod, node) && tolerates(pod, node.Spec.Taints...) &&
		hasRoom(pod, node, here) && portsFree(pod, here) && r.mounts(pod, node, here) &&
		r.near(pod, node) && r.apart(pod, node) && r.spreads(pod, node)
}

func selects(pod *cluster.Pod, node *corev1.Node) bool {
	matches, _ := nodeaffinity.GetRequiredNodeAffinity(pod.ToV1()).Match(node)
	return matches
}

func tolerates(pod *cluster.Pod, taints ...corev1.Taint) bool {
	return !slices.ContainsFunc(taints, func(taint corev1.Taint) bool {
		return taint.Effect != corev1.TaintEffectPreferNoSchedule &&
			!slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool { return t.Key == "" || t.Key == taint.Key })
	})
}

func hasRoom(pod *cluster.Pod, node *corev1.Node, here pods) bool {
	for name, request := range pod.Spec.Containers[0].Resources.Requests {
		total := request.DeepCopy()
		for _, other := range here {
			total.Add(other.Spec.Containers[0].Resources.Requests[name])
		}
		if total.Cmp(node.Status.Allocatable[name]) > 0 {
			return false
		}
	}
	return int64(len(here)) < node.Status.Allocatable.Pods().Value()
}

func portsFree(pod *cluster.Pod, here pods) bool {
	for _, other := range here {
		for _, a := range other.Spec.Containers[0].Ports {
			for _, b := range pod.Spec.Containers[0].Ports {
				if a.HostIP == b.HostIP || a.HostIP == "" || b.HostIP == "" {
					return false
				}
			}
		}
	}
	return true
}

func (r *reference) mounts(pod *cluster.Pod, node *corev1.Node, here pods) bool {
	attached := map[string]bool{}
	for _, other := range here {
		for _, v := range other.Spec.Volumes {
			attached[v.Name] = true
		}
	}
	before := len(attached)
	for _, v := range pod.Spec.Volumes {
		attached[v.Name] = true
		if needs := map[string]string{"v0": "a", "v1": "b"}[v.Name]; needs != "" && node.Labels[zone] != needs {
			return false
		}
	}
	return len(attached) == before || len(attached) <= 1
}

func matches(selector *metav1.LabelSelector, set labels.Set) bool {
	parsed, _ := metav1.LabelSelectorAsSelector(selector)
	return parsed.Matches(set)
}

func (r *reference) names(owner *cluster.Pod, term corev1.PodAffinityTerm, pod *cluster.Pod) bool {
	var namespaceLabels labels.Set
	for _, namespace := range r.objects.Namespaces {
		if namespace.Name == pod.Namespace {
			namespaceLabels = namespace.Labels
		}
	}
	inScope := slices.Contains(term.Namespaces, pod.Namespace) || matches(term.NamespaceSelector, namespaceLabels) ||
		term.Namespaces == nil && term.NamespaceSelector == nil && owner.Namespace == pod.Namespace
	return inScope && matches(term.LabelSelector, pod.Labels)
}

func together(key string, a, b *corev1.Node) bool {
	return a.Labels[key] != "" && a.Labels[key] == b.Labels[key]
}

func (r *reference) near(pod *cluster.Pod, node *corev1.Node) bool {
	if pod.Spec.Affinity == nil {
		return true
	}
	terms := pod.Spec.Affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	wanted := func(other *cluster.Pod) bool {
		return !slices.ContainsFunc(terms, func(term corev1.PodAffinityTerm) bool { return !r.names(pod, term, other) })
	}
	satisfied, anywhere := true, false
	for _, term := range terms {
		if node.Labels[term.TopologyKey] == "" {
			return false
		}
		found := false
		for other, on := range r.on {
			if wanted(other) && r.nodes[on].Labels[term.TopologyKey] != "" {
				anywhere, found = true, found || together(term.TopologyKey, node, r.nodes[on])
			}
		}
		satisfied = satisfied && found
	}
	return satisfied || !anywhere && wanted(pod)
}

func (r *reference) apart(pod *cluster.Pod, node *corev1.Node) bool {
	for other, on := range r.on {
		for _, pair := range [][2]*cluster.Pod{{pod, other}, {other, pod}} {
			if pair[0].Spec.Affinity == nil {
				continue
			}
			for _, term := range pair[0].Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution {
				if together(term.TopologyKey, node, r.nodes[on]) && r.names(pair[0], term, pair[1]) {
					return false
				}
			}
		}
	}
	return true
}

func (r *reference) spreads(pod *cluster.Pod, node *corev1.Node) bool {
	constraints := pod.Spec.TopologySpreadConstraints
	unlabelled := func(n *corev1.Node) bool {
		return slices.ContainsFunc(constraints, func(c corev1.TopologySpreadConstraint) bool { return n.Labels[c.TopologyKey] == "" })
	}
	is := func(policy *corev1.NodeInclusionPolicy, value corev1.NodeInclusionPolicy) bool {
		return policy != nil && *policy == value
	}
	for _, c := range constraints {
		selected := func(other *cluster.Pod) bool {
			return matches(c.LabelSelector, other.Labels) && (c.MatchLabelKeys == nil || other.Labels["rev"] == pod.Labels["rev"])
		}
		empty := c.LabelSelector != nil && c.LabelSelector.Size() == 0 && c.MatchLabelKeys == nil
		counts, counted := map[string]int32{}, map[string]bool{}
		for name, n := range r.nodes {
			if !unlabelled(n) && (is(c.NodeAffinityPolicy, "Ignore") || selects(pod, n)) &&
				(!is(c.NodeTaintsPolicy, "Honor") || tolerates(pod, n.Spec.Taints...)) {
				counts[n.Labels[c.TopologyKey]], counted[name] = 0, true
			}
		}
		for other, on := range r.on {
			if counted[on] && !empty && other.Namespace == pod.Namespace &&
				(other.DeletionTimestamp == nil || r.evicted[other]) && selected(other) {
				counts[r.nodes[on].Labels[c.TopologyKey]]++
			}
		}
		skew := counts[node.Labels[c.TopologyKey]]
		if selected(pod) {
			skew++
		}
		if len(counts) > 0 && (c.MinDomains == nil || len(counts) >= int(*c.MinDomains)) {
			skew -= slices.Min(slices.Collect(maps.Values(counts)))
		}
		if unlabelled(node) || skew > c.MaxSkew {
			return false
		}
	}
	return true
}
