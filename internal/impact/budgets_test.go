package impact_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolwright/poolwright/internal/cluster"
	f "github.com/poolwright/poolwright/internal/cluster/fixture"
)

func TestDrainsThatWouldWait(t *testing.T) {
	unready := func(pod *cluster.Pod) { pod.Status.Conditions = nil }
	lastReady := findings{"budget-exhausted api": "only 1 of its 2 pods is Ready"}
	runCases(t, []checkCase{
		{"a finished pod pads the budget's count", func(w *world) {
			w.run("api", "n0 n1")
			w.run("api", "n0", unready, func(pod *cluster.Pod) { pod.Status.Phase = corev1.PodSucceeded })
			w.Budgets = append(w.Budgets, atLeast("2", 3, 2))
		}, findings{"budget-blocks budget": "minAvailable 2 of 2"}},
		{"only the unhealthy pod moves", func(w *world) {
			w.Nodes = append(w.Nodes, newNode("other", "a"))
			w.run("api", "other")
			w.run("api", "n0", unready)
			w.Budgets = append(w.Budgets, atLeast("1", 2, 1))
		}, nil},
		{"no budget, and the other pod is not Ready", func(w *world) { w.run("api", "n0"); w.run("api", "n1", unready) }, lastReady},
		{"no budget, and the other pod has no node", func(w *world) {
			w.run("api", "n0")
			w.Pods = append(w.Pods, f.Pod("api-9", ""))
		}, findings{"budget-exhausted api": lastReady["budget-exhausted api"], "single-replica api": ""}},
	})
}
