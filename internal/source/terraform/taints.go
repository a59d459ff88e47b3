package terraform

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/lists"
	"github.com/poolwright/poolwright/internal/source"
)

// reportNoExecute is for a cloud that puts new taints on running nodes. The simulation only judges those pods' next restart.
func (in *input) reportNoExecute(change *source.Change, nodes []*corev1.Node, before, after registration) {
	names := source.Names(nodes)
	for _, taint := range after.without(before).taints {
		if taint.Effect != corev1.TaintEffectNoExecute {
			continue
		}
		evicted := lists.Filter(in.snapshot.Pods, func(pod *cluster.Pod) bool {
			return slices.Contains(names, pod.NodeName) && cluster.MustEvict(pod) && !toleratesForGood(pod, &taint)
		})
		if len(evicted) > 0 {
			message := fmt.Sprintf("the taint %s reaches the running nodes, and evicts %d of their pods at once, whatever the budgets say",
				taint.ToString(), len(evicted))
			addBlocker(change, v1.BypassesBudget, message, "give it the effect that only stops scheduling, and drain the nodes")
		}
	}
}

// toleratesForGood goes by the first toleration that matches, as the controller does. One with tolerationSeconds only puts the eviction off.
func toleratesForGood(pod *cluster.Pod, taint *corev1.Taint) bool {
	for _, toleration := range pod.Spec.Tolerations {
		if toleration.ToleratesTaint(klog.Logger{}, taint, true) {
			return toleration.TolerationSeconds == nil
		}
	}
	return false
}
