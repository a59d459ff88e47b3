package integration

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolwright/poolwright/internal/sandbox"
	kubesim "github.com/poolwright/poolwright/internal/sandbox/kube"
	"github.com/poolwright/poolwright/test/harness"
)

const gkeBatchType = "n2-standard-2"

func gkeBatch(layers ...string) string {
	return layeredPool("batch", "gke: {project: acme, location: us-central1-a}", append(layers, "machineTypes: ["+gkeBatchType+"]")...)
}

// inFirstOfTwoUpdates leaves GKE replacing the machines of web for their type, with the change of image yet to be sent.
func inFirstOfTwoUpdates(t *testing.T) (w *gkeWorld, release func()) {
	w = runningGKE(t, gkePool(three)+gkeBatch(), api(5, 4))
	w.Engine.Timeout = 6 * time.Hour
	return w, w.leaveRolling(gkePool(three, gkeNative, gkeBigger, gkeUbuntu))
}

// useUpBudget keeps one pod from being Ready, on a node of batch.
func (w *gkeWorld) useUpBudget() {
	nodes, pods := w.Cluster.Nodes(), w.Cluster.Pods()
	node := nodes[slices.IndexFunc(nodes, func(n corev1.Node) bool { return n.Labels[corev1.LabelInstanceTypeStable] == gkeBatchType })]
	ailing := pods[slices.IndexFunc(pods, func(p corev1.Pod) bool { return p.Spec.NodeName == node.Name && p.Labels["app"] == "api" })]
	w.Cluster.SetFaults(func(pod *corev1.Pod, _ sandbox.Machine) kubesim.Fault {
		return kubesim.Fault{Unready: pod.UID == ailing.UID}
	})
	must(w.t, w.Cluster.Settle(w.t.Context()))
}

func TestGKE_ABudgetThatIsUsedUpInMidRollHoldsBackOnlyTheNextUpdate(t *testing.T) {
	t.Parallel()
	file := gkePool(three, gkeNative, gkeBigger, gkeUbuntu)
	harness.RunBubble(t, "it recovers", func(t *testing.T) {
		w, release := inFirstOfTwoUpdates(t)
		w.useUpBudget()
		p := w.Plan(file + gkeBatch(gkeNative, gkeUbuntu))
		wantFinding(t, p, "budget-exhausted", "allows no eviction now")
		if p.Blockers() > 0 {
			t.Fatalf("the plan is\n%s", harness.Describe(p))
		}
		time.AfterFunc(time.Minute, func() {
			w.Cluster.SetFaults(nil)
			release()
		})
		w.apply(file)
	})
	harness.RunBubble(t, "it lasts", func(t *testing.T) {
		w, release := inFirstOfTwoUpdates(t)
		w.useUpBudget()
		time.AfterFunc(time.Minute, release)
		wantError(t, w.Try(file), "no further one was begun", bypass, "shop/api")
		left := w.plan(file)
		if len(left.Changes) != 1 || left.Changes[0].To != "UBUNTU_CONTAINERD" || !anyFindingSays(left.Impact.Findings, "evicts regardless") {
			t.Errorf("the changes left are %+v, and the findings %+v", left.Changes, left.Impact.Findings)
		}
	})
	harness.RunBubble(t, "it is allowed", func(t *testing.T) {
		w, release := inFirstOfTwoUpdates(t)
		w.useUpBudget()
		time.AfterFunc(time.Minute, release)
		if p := harness.Apply(t, w.Engine, w.request(file, bypass, "unhealthy")); len(p.UnmatchedAllowances) > 0 {
			t.Errorf("%v is said to match nothing", p.UnmatchedAllowances)
		}
	})
}
