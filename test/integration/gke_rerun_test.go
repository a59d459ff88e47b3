package integration

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolwright/poolwright/internal/history"
	"github.com/poolwright/poolwright/internal/kube"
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

func TestGKE_OneRunMakesInASuccessorWhatGKEsRollLeftOut(t *testing.T) {
	t.Parallel()
	file := gkePool(three, gkeBigger, gkeUbuntu)
	lastOutcome := func(w *gkeWorld) history.Outcome {
		report, err := history.Read(w.t.Context(), kube.New("sim", w.Cluster.Client()))
		must(w.t, err)
		return slices.MaxFunc(report.Entries, func(a, b history.Listed) int { return a.Started.Compare(b.Started) }).Outcome
	}
	begin := func(t *testing.T) *gkeWorld {
		w, release := inFirstOfTwoUpdates(t)
		time.Sleep(time.Minute)
		time.AfterFunc(time.Minute, release)
		return w
	}
	harness.RunBubble(t, "as its plan says", func(t *testing.T) {
		w := begin(t)
		if notes := strings.Join(w.plan(file).Notes, "; "); !strings.Contains(notes, "then made in a successor") {
			t.Errorf("the notes are %q", notes)
		}
		must(t, w.Try(file))
		if outcome := lastOutcome(w); outcome != history.Done {
			t.Errorf("the history says %s", outcome)
		}
		w.wantNothingToDo(file)
		w.wantNoHarm()
	})
	harness.RunBubble(t, "unless a digest was expected, which covers no successor", func(t *testing.T) {
		w := begin(t)
		request := w.request(file)
		request.Expect = w.Plan(file).Digest
		_, err := w.Engine.Apply(t.Context(), request, nil)
		wantError(t, err, "are yet to be made")
		if pools, outcome := len(w.Pools()), lastOutcome(w); pools != 2 || outcome != history.Failed {
			t.Errorf("there are %d pools, and the history says %s", pools, outcome)
		}
	})
	harness.RunBubble(t, "unless that has come to be blocked", func(t *testing.T) {
		w := begin(t)
		time.AfterFunc(time.Second, func() {
			must(t, w.Cluster.Add(kubesim.Workload{
				Namespace: "shop", Name: "strict", Replicas: 1, MinAvailable: 1,
				NodeSelector: map[string]string{corev1.LabelInstanceTypeStable: "e2-standard-4"},
			}))
		})
		wantError(t, w.Try(file), "are yet to be made", "budget-blocks", "shop/strict")
		if pools, outcome := len(w.Pools()), lastOutcome(w); pools != 2 || outcome != history.Failed {
			t.Errorf("there are %d pools, and the history says %s", pools, outcome)
		}
	})
}
