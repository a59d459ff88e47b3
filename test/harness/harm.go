package harness

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolwright/poolwright/internal/kube"
	kubesim "github.com/poolwright/poolwright/internal/sandbox/kube"
)

// WantNoHarm lets the cluster settle and checks what every change promises:
// that pods left only by eviction, and that there are no Violations.
func (w *World) WantNoHarm() {
	w.t.Helper()
	Must(w.t, w.Cluster.Settle(w.t.Context()))
	report := w.Cluster.Report()
	if len(report.Lost)+len(report.Forced)+len(report.TaintEvicted) > 0 {
		w.t.Errorf("lost the pods %v, forced out %v, and tainted out %v", report.Lost, report.Forced, report.TaintEvicted)
	}
	for _, violation := range Violations(w.Cluster, w.Workloads) {
		w.t.Errorf("%s", violation)
	}
}

// WantPodsRunning checks that every pod has found a node again.
func (w *World) WantPodsRunning() {
	w.t.Helper()
	for _, pod := range w.Cluster.Pods() {
		if pod.Status.Phase != corev1.PodRunning {
			w.t.Errorf("%s is %s", pod.Name, pod.Status.Phase)
		}
	}
}

// Violations names each workload that fell below its budget or lost every Ready
// pod, each node that a rollout has left a mark on, and each record that it has left stored.
func Violations(cluster *kubesim.Cluster, workloads []kubesim.Workload) (violations []string) {
	report := cluster.Report()
	for _, w := range workloads {
		least := max(w.MinAvailable, min(w.Replicas-1, 1))
		if got := report.FewestReady[w.Namespace+"/"+w.Name]; got < least {
			violations = append(violations, fmt.Sprintf("%s fell to %d Ready pods, below %d", w.Name, got, least))
		}
	}
	ours := func(key string) bool {
		return key != "poolwright.dev/given" && (strings.Contains(key, "poolwright.dev/") || strings.Contains(key, "cluster-autoscaler"))
	}
	for _, node := range cluster.Nodes() {
		keys := slices.Collect(maps.Keys(node.Annotations))
		for _, taint := range node.Spec.Taints {
			keys = append(keys, taint.Key)
		}
		_, excluded := node.Labels[corev1.LabelNodeExcludeBalancers]
		if node.Spec.Unschedulable || excluded || slices.ContainsFunc(keys, ours) {
			violations = append(violations, fmt.Sprintf("%s is left with cordon %t, exclusion %t, %v and %v",
				node.Name, node.Spec.Unschedulable, excluded, node.Spec.Taints, node.Annotations))
		}
	}
	core, all := cluster.Client().CoreV1(), metav1.ListOptions{}
	isLitter := func(m corev1.ConfigMap) bool {
		return m.Namespace != metav1.NamespaceSystem || m.Name != kube.HistoryName
	}
	if stored, err := core.ConfigMaps("").List(context.Background(), all); err != nil || slices.ContainsFunc(stored.Items, isLitter) {
		violations = append(violations, fmt.Sprint("a ConfigMap is left: ", err))
	}
	if stored, err := core.Secrets("").List(context.Background(), all); err != nil || len(stored.Items) > 0 {
		violations = append(violations, fmt.Sprint("a Secret is left: ", err))
	}
	return violations
}

// ReadyPods counts the Ready pods by their label app. It leaves out DaemonSets, whose count follows the nodes'.
func ReadyPods(cluster *kubesim.Cluster) map[string]int {
	ready := map[string]int{}
	for _, pod := range cluster.Pods() {
		isReady := slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
		})
		owner := metav1.GetControllerOf(&pod)
		if isReady && pod.DeletionTimestamp == nil && (owner == nil || owner.Kind != kubesim.DaemonSet) {
			ready[pod.Labels["app"]]++
		}
	}
	return ready
}

// WorseOff names each workload that has fewer Ready pods than ReadyPods counted before.
func WorseOff(cluster *kubesim.Cluster, before map[string]int) (problems []string) {
	now := ReadyPods(cluster)
	for _, app := range slices.Sorted(maps.Keys(before)) {
		if now[app] < before[app] {
			problems = append(problems, fmt.Sprintf("%s has %d Ready pods, and had %d", app, now[app], before[app]))
		}
	}
	return problems
}
