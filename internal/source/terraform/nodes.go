package terraform

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/impact"
	"github.com/poolwright/poolwright/internal/lists"
	"github.com/poolwright/poolwright/internal/source"
)

// selected returns the nodes that --nodes gives a resource, if it names it.
func (in *input) selected(r Resource) (nodes []*corev1.Node, given bool) {
	selector := in.Nodes[r.Address]
	if selector == nil || r.Deposed != "" {
		return nil, false
	}
	return source.Matching(in.snapshot.Nodes, selector), true
}

// nodesOf returns a resource's present nodes: those that --nodes gives it, or else those whose label holds its name.
func (in *input) nodesOf(r Resource, label, name string) []*corev1.Node {
	if r.Action == Create {
		return nil
	}
	if nodes, given := in.selected(r); given {
		return nodes
	}
	return source.WithLabel(in.snapshot.Nodes, label, name)
}

// missingNodes is Change.Unchecked for a group that has nodes by the plan, and none in the cluster. Sought is as in "has the label a=b".
func missingNodes(r Resource, size int, sought string) string {
	return fmt.Sprintf("the plan says that it has %s, but no node of this cluster %s; check that --context is the right cluster, or %s",
		source.Count(size), sought, nodesAdvice(r))
}

func nodesAdvice(r Resource) string {
	return fmt.Sprintf("pass --nodes '%s=SELECTOR', with %s for SELECTOR if it has no node in this cluster", r.Address, noNodes)
}

// unknownValue is Change.Unchecked for an attribute that the verdict depends on.
func unknownValue(attribute string) string {
	return attribute + " is known only after apply; apply what it depends on first, with -target, and plan again"
}

// mayChangeCluster is Change.Unchecked for a replaced pool whose cluster is unknown, in a plan that creates one. Otherwise it is "".
func (in *input) mayChangeCluster(pool Resource, attribute, clusterType string) string {
	created := lists.Filter(in.plan.ofType(clusterType), func(r Resource) bool { return r.Action.Creates() })
	if pool.After.Get(attribute).Known() || len(created) == 0 {
		return ""
	}
	return "the plan creates " + created[0].Address + ", and the new pool may be in that cluster: " + unknownValue(attribute)
}

// assume adds a not-simulated warning about the group itself.
func assume(change *source.Change, message, fix string) {
	change.Findings = append(change.Findings, impact.NewFinding(v1.NotSimulated, change.Object(), message, fix))
}

// evictedFrom returns the pods that a drain of some nodes would evict.
func (in *input) evictedFrom(nodes []*corev1.Node) []*cluster.Pod {
	names := sets.New(source.Names(nodes)...)
	return lists.Filter(in.snapshot.Pods, func(pod *cluster.Pod) bool { return names.Has(pod.NodeName) && cluster.MustEvict(pod) })
}

// heldByBudgets returns those of some pods whose budget allows no eviction now.
func (in *input) heldByBudgets(pods []*cluster.Pod) []*cluster.Pod {
	byNamespace := map[string][]labels.Selector{}
	for _, budget := range in.snapshot.Budgets {
		selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
		if err == nil && budget.Status.DisruptionsAllowed == 0 {
			byNamespace[budget.Namespace] = append(byNamespace[budget.Namespace], selector)
		}
	}
	return lists.Filter(pods, func(pod *cluster.Pod) bool {
		return slices.ContainsFunc(byNamespace[pod.Namespace], func(s labels.Selector) bool { return s.Matches(labels.Set(pod.Labels)) })
	})
}

func countByNode(pods []*cluster.Pod) map[string]int {
	counts := map[string]int{}
	for _, pod := range pods {
		counts[pod.NodeName]++
	}
	return counts
}

func zoneOf(node *corev1.Node) string { return node.Labels[corev1.LabelTopologyZone] }

// labelValues returns the values that a label has on some nodes, sorted and each once.
func labelValues(nodes []*corev1.Node, key string) []string {
	values := map[string]bool{}
	for _, node := range nodes {
		values[node.Labels[key]] = true
	}
	delete(values, "")
	return slices.Sorted(maps.Keys(values))
}

// fixedSize is the scaling of a group that only an autoscaler in the cluster would grow, up to bound.
func fixedSize(count, bound int) impact.Scaling {
	return impact.Scaling{Count: count, Max: count, Bound: bound}
}

// percentOf returns that share of some nodes, rounded up.
func percentOf(nodes, percent int) int { return (nodes*percent + 99) / 100 }

// ofAnotherCluster is Change.Unchecked for a group that only shares its name with nodes here.
func ofAnotherCluster(r Resource, evidence string) string {
	return "it seems to be of another cluster: " + evidence + "; check that --context is the right cluster, or " + nodesAdvice(r)
}
