package health

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"github.com/poolwright/poolwright/internal/cluster"
)

// Usable is the gate for one new node. It passes once the node is Ready, is rid of its
// start-up taints, and has a Ready pod of each DaemonSet that is healthy on the old nodes.
func (m *Monitor) Usable(node *corev1.Node) Result {
	wait := func(reason string) Result {
		return Result{Wait, Problem{Node: node.Name, Reason: reason, NewNodesAtFault: true}}
	}
	if !cluster.NodeReady(node) {
		return wait("is not Ready")
	}
	// A DaemonSet comes first, since it is often what should have lifted the taint.
	if result := m.daemonsReady(node); !result.Passed() {
		return result
	}
	for _, taint := range node.Spec.Taints {
		if m.isStartupTaint(taint) {
			return wait("still has the taint " + taintID(taint) + ", which is neither in the pool's taints nor on the old nodes")
		}
	}
	return Result{}
}

func (m *Monitor) isStartupTaint(taint corev1.Taint) bool {
	if taint.Effect == corev1.TaintEffectPreferNoSchedule || taint.Key == corev1.TaintNodeUnschedulable {
		return false
	}
	intended := slices.ContainsFunc(m.options.PoolTaints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) })
	return !intended && !slices.Contains(m.baseline.Taints, taintID(taint))
}

func (m *Monitor) daemonsReady(node *corev1.Node) Result {
	if len(m.baseline.DaemonSets) == 0 {
		return Result{}
	}
	pods := map[string]*cluster.Pod{}
	for _, pod := range m.cluster.PodsOn(node.Name) {
		if workload := cluster.Workload(pod); pods[workload] == nil || cluster.PodReady(pod) {
			pods[workload] = pod
		}
	}
	var result Result
	for _, set := range m.cluster.DaemonSets() {
		workload := "DaemonSet/" + set.Namespace + "/" + set.Name
		goodRevisions, healthy := m.baseline.DaemonSets[workload]
		pod := pods[workload]
		switch {
		case !healthy || m.exempt(workload) || (pod != nil && cluster.PodReady(pod)):
		case pod != nil:
			problem := podProblem(pod, "is not Ready"+inParentheses(whyNotReady(pod)))
			// A revision that no old node has run is someone's deploy.
			problem.NewNodesAtFault = slices.Contains(goodRevisions, cluster.Revision(pod)) || m.readyOnOldNode(pod)
			result = first(result, Result{Wait, problem})
		case schedulesTo(set, node) && !m.daemonCannotFit(workload, node):
			result = first(result, Result{Wait, Problem{Workload: workload, Node: node.Name, Reason: "has no pod on " + node.Name, NewNodesAtFault: true}})
		}
	}
	return result
}

// schedulesTo reports whether a DaemonSet's controller will make a pod for the node as it is now.
func schedulesTo(set *appsv1.DaemonSet, node *corev1.Node) bool {
	spec := &set.Spec.Template.Spec
	matches, err := nodeaffinity.NewRequiredNodeAffinity(spec.NodeSelector, spec.Affinity).Match(node)
	if err != nil || !matches || set.DeletionTimestamp != nil {
		return false
	}
	return !slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
		hard := taint.Effect != corev1.TaintEffectPreferNoSchedule && taint.Key != corev1.TaintNodeUnschedulable
		return hard && !corev1helpers.TolerationsTolerateTaint(klog.Logger{}, spec.Tolerations, &taint, false)
	})
}

// daemonCannotFit reports a DaemonSet pod that the scheduler has refused for the node. The plan warns of that.
func (m *Monitor) daemonCannotFit(workload string, node *corev1.Node) bool {
	// While the node has a start-up taint, the refusal may be for that.
	if slices.ContainsFunc(node.Spec.Taints, m.isStartupTaint) {
		return false
	}
	return slices.ContainsFunc(m.cluster.PodsOf(workload), func(pod *cluster.Pod) bool {
		return pod.NodeName == "" && cluster.PodUnschedulable(pod) && cluster.OnlyNode(pod) == node.Name
	})
}
