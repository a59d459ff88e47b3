package executor_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	v1 "github.com/poolwright/poolwright/api/v1"
	fake "github.com/poolwright/poolwright/internal/backend/backendtest"
	"github.com/poolwright/poolwright/internal/cluster"
	f "github.com/poolwright/poolwright/internal/cluster/fixture"
	"github.com/poolwright/poolwright/internal/impact"
	"github.com/poolwright/poolwright/internal/plan"
	kubesim "github.com/poolwright/poolwright/internal/sandbox/kube"
)

// These tests roll a pool under stand-ins for operators, with no allowance.

// operate runs an operator's loop until the test ends, and first lets it settle.
func (r *roll) operate(reconcile func()) {
	ctx, cancel := context.WithCancel(r.Context())
	var loop sync.WaitGroup
	loop.Go(func() {
		for ctx.Err() == nil {
			reconcile()
			time.Sleep(3 * time.Second)
		}
	})
	r.Cleanup(func() { cancel(); loop.Wait() })
	time.Sleep(time.Minute)
	r.ready = r.countReady()
}

// ensurePod makes a pod of a custom resource, unless there is one of that name.
func (r *roll) ensurePod(name, resource, owner, labels, node string, edits ...f.Edit) {
	pod := f.Pod(name, node, append(edits, f.In(metav1.NamespaceDefault), f.Operated(resource), f.Labelled(labels))...)
	pod.OwnerReferences[0].Name, pod.OwnerReferences[0].UID = owner, types.UID(owner)
	pod.Status.Phase = corev1.PodPending
	_, _ = r.cloud.Cluster.Client().CoreV1().Pods(pod.Namespace).Create(r.Context(), pod.ToV1(), metav1.CreateOptions{})
}

// setBudget makes or deletes a budget that needs one of the selected pods.
func (r *roll) setBudget(name, selector string, wanted bool) {
	r.setBudgetOf(1, name, selector, wanted)
}

func (r *roll) setBudgetOf(minAvailable int32, name, selector string, wanted bool) {
	budgets := r.cloud.Cluster.Client().PolicyV1().PodDisruptionBudgets(metav1.NamespaceDefault)
	if !wanted {
		_ = budgets.Delete(r.Context(), name, metav1.DeleteOptions{})
		return
	}
	spec := policyv1.PodDisruptionBudgetSpec{Selector: f.Selector(selector), MinAvailable: new(intstr.FromInt32(minAvailable))}
	budget := &policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec}
	_, _ = budgets.Create(r.Context(), budget, metav1.CreateOptions{})
}

func (r *roll) podsOf(app string) []corev1.Pod {
	return slices.DeleteFunc(r.cloud.Cluster.Pods(), func(pod corev1.Pod) bool { return pod.Labels["app"] != app })
}

func (r *roll) isCordoned(name string) bool {
	return slices.ContainsFunc(r.cloud.Cluster.Nodes(), func(n corev1.Node) bool { return n.Name == name && n.Spec.Unschedulable })
}

func (r *roll) expectNoneLost() {
	r.Helper()
	if report := r.cloud.Cluster.Report(); len(report.Lost)+len(report.Forced)+len(report.TaintEvicted) > 0 {
		r.Errorf("pods came to harm: %+v", report)
	}
}

func TestARollWaitsForASwitchover(t *testing.T) {
	const role = "cnpg.io/instanceRole"
	eachStrategy(t, []kubesim.Workload{shop}, func(r *roll) {
		setRole := func(pod corev1.Pod, value string) {
			patch := fmt.Appendf(nil, `{"metadata": {"labels": {%q: %q}}}`, role, value)
			pods := r.cloud.Cluster.Client().CoreV1().Pods(pod.Namespace)
			_, _ = pods.Patch(r.Context(), pod.Name, types.MergePatchType, patch, metav1.PatchOptions{})
		}
		r.ensurePod("pg-0", "Cluster.postgresql.cnpg.io", "pg", role+"=primary", "")
		r.setBudget("pg-primary", role+"=primary", true)
		r.operate(func() {
			for _, name := range []string{"pg-0", "pg-1"} {
				r.ensurePod(name, "Cluster.postgresql.cnpg.io", "pg", role+"=replica", "")
			}
			pods := r.podsOf("pg")
			from := slices.IndexFunc(pods, func(p corev1.Pod) bool { return p.Labels[role] == "primary" && r.isCordoned(p.Spec.NodeName) })
			to := slices.IndexFunc(pods, func(p corev1.Pod) bool { return cluster.PodReady(cluster.NewPod(&p)) && !r.isCordoned(p.Spec.NodeName) })
			if from >= 0 && to >= 0 {
				setRole(pods[to], "primary")
				setRole(pods[from], "replica")
			}
		})
		r.mustRoll(r.command())
		r.expectWhole()
		r.expectNoneLost()
	})
}

func (r *roll) deletePod(name string) {
	_ = r.cloud.Cluster.Client().CoreV1().Pods(metav1.NamespaceDefault).Delete(r.Context(), name, metav1.DeleteOptions{})
}

// interceptEvictions stands in for a webhook that denies the evictions of an app's pods, and notes their names for its operator.
func (r *roll) interceptEvictions(app string, code int32) *sync.Map {
	var asked sync.Map
	r.cloud.Cluster.SetHook(func(call kubesim.Call) error {
		if call.Subresource != "eviction" || !strings.HasPrefix(call.Name, app+"-") {
			return nil
		}
		asked.Store(call.Name, true)
		message := `admission webhook "evictions.example.com" denied the request: the operator moves this pod`
		return &apierrors.StatusError{ErrStatus: metav1.Status{Status: metav1.StatusFailure, Code: code, Message: message}}
	})
	return &asked
}

// playRook lets one OSD go at a time, and then holds the others until Ceph has healed. It is healing as the roll begins.
func playRook(r *roll) (reconcile func()) {
	const osd, healing = "rook-ceph-osd", 4 * time.Minute
	r.cloud.Deploy(kubesim.Workload{Name: osd, Replicas: 3})
	lastDown := time.Now()
	return func() {
		if r.countReady()[osd] < 3 {
			lastDown = time.Now()
		}
		healed := time.Since(lastDown) > healing
		r.setBudgetOf(2, osd, "app="+osd, healed)
		r.setBudgetOf(3, osd+"-zone-a", "app="+osd, !healed)
	}
}

// playStrimzi restarts a broker whose eviction its Drain Cleaner has denied, once all the brokers are Ready.
func playStrimzi(r *roll) (reconcile func()) {
	r.cloud.Deploy(kubesim.Workload{Name: "strimzi-drain-cleaner", Replicas: 2})
	r.setBudgetOf(3, "kafka", "app=kafka", true)
	asked := r.interceptEvictions("kafka", http.StatusInternalServerError)
	return func() {
		for _, name := range []string{"kafka-0", "kafka-1", "kafka-2"} {
			r.ensurePod(name, "StrimziPodSet.core.strimzi.io", "kafka", "strimzi.io/kind=Kafka", "")
			if _, marked := asked.Load(name); marked && r.countReady()["kafka"] == 3 {
				r.deletePod(name)
				asked.Delete(name)
			}
		}
	}
}

// playKubeVirt migrates a virtual machine whose eviction it has denied: the pod ends once another is Ready.
func playKubeVirt(r *roll) (reconcile func()) {
	r.setBudget("kubevirt-disruption-budget-x", "app=vm", true)
	asked, migrations := r.interceptEvictions("vm", http.StatusTooManyRequests), 0
	launch := func(number int) string {
		name := fmt.Sprint("vm-", number)
		r.ensurePod(name, "VirtualMachineInstance.kubevirt.io", "vm", "", "", func(pod *cluster.Pod) {
			pod.Spec.RestartPolicy = corev1.RestartPolicyNever
		})
		return name
	}
	source := launch(0)
	return func() {
		if _, marked := asked.Load(source); !marked {
			return
		}
		target := launch(migrations + 1)
		if r.countReady()["vm"] == 2 {
			r.deletePod(source)
			source, migrations = target, migrations+1
		}
	}
}

func TestARollWaitsForAnOperatorToGetPastItsBudget(t *testing.T) {
	for _, tc := range []struct {
		name, app   string
		play        func(*roll) (reconcile func())
		fewestReady int
	}{
		{"Rook", "rook-ceph-osd", playRook, 2},
		{"Strimzi", "kafka", playStrimzi, 2},
		{"KubeVirt", "vm", playKubeVirt, 1},
	} {
		t.Run(tc.name, func(t *testing.T) {
			eachStrategy(t, []kubesim.Workload{shop}, func(r *roll) {
				r.operate(tc.play(r))
				r.cloud.Cluster.ResetReport()
				r.mustRoll(r.command())
				r.expectWhole()
				r.expectNoneLost()
				r.expectFewestReady(tc.app, tc.fewestReady)
				if !slices.ContainsFunc(r.cloud.Cluster.Calls(), func(call kubesim.Call) bool {
					return call.Subresource == "eviction" && call.Err != nil && strings.HasPrefix(call.Name, tc.app)
				}) {
					r.Error("no eviction was refused, so the roll had nothing to wait for")
				}
			})
		})
	}
}

func TestARollOutlastsAgentsThatReturnToTheirNode(t *testing.T) {
	eachStrategy(t, []kubesim.Workload{shop}, func(r *roll) {
		r.operate(func() {
			for _, node := range r.cloud.Cluster.Nodes() {
				name := "instance-manager-" + node.Name
				inUse := slices.ContainsFunc(r.podsOf("shop"), func(pod corev1.Pod) bool { return pod.Spec.NodeName == node.Name })
				r.setBudget(name, "node="+node.Name, inUse || !node.Spec.Unschedulable)
				r.ensurePod(name, "InstanceManager.longhorn.io", name, "node="+node.Name, node.Name)
			}
		})
		if err := r.run(r.command()); err != nil {
			r.Fatal(err)
		}
		r.cloud.ExpectInstances(r.cloud.Resources()[0].CloudName, 4, fake.NewType)
		r.expectFewestReady("shop", 6)
		lost := r.cloud.Cluster.Report().Lost
		if len(lost) == 0 || slices.ContainsFunc(lost, func(pod string) bool { return !strings.Contains(pod, "instance-manager") }) {
			r.Errorf("%v ended with their nodes; want only agents that had returned", lost)
		}
	})
}

func TestAPodMayComeBackUnderAnotherOwner(t *testing.T) {
	// fleet keeps four pods, each with an owner of its own, until it has made so many in all.
	fleet := func(r *roll, resource string, most int) {
		made := 0
		r.operate(func() {
			for have := len(r.podsOf("game")); have < 4 && made < most; have++ {
				name := fmt.Sprint("game-", made)
				r.ensurePod(name, resource, name, "", "")
				made++
			}
		})
	}
	const unknown, agones = "Server.example.com", "GameServer.agones.dev"
	t.Run("and is then waited for", func(t *testing.T) {
		eachStrategy(t, []kubesim.Workload{shop}, func(r *roll) {
			fleet(r, unknown, 100)
			r.failOnNew("game", kubesim.Fault{StartDelay: 3 * time.Minute}, nil)
			r.mustRoll(r.command())
			r.expectWhole()
		})
	})
	t.Run("and counts against the new nodes", func(t *testing.T) {
		eachStrategy(t, []kubesim.Workload{shop}, func(r *roll) {
			fleet(r, unknown, 100)
			r.failOnNew("game", crashing, nil)
			r.expectRolledBack(r.run(r.command()), "Server/default/game-")
		})
	})
	t.Run("but no older one stands in for it", func(t *testing.T) {
		eachStrategy(t, []kubesim.Workload{shop}, func(r *roll) {
			fleet(r, unknown, 4)
			expectError(r.T, r.run(r.command()), "no replacement has been made")
		})
	})
	t.Run("or its owner is known to end with it", func(t *testing.T) {
		eachStrategy(t, []kubesim.Workload{shop}, func(r *roll) {
			fleet(r, agones, 4)
			r.mustRoll(r.command())
		})
	})
}

func TestAnOwnerThatIsDeletedInMidRollIsNotWaitedFor(t *testing.T) {
	eachStrategy(t, []kubesim.Workload{shop}, func(r *roll) {
		for i := range 4 {
			r.ensurePod(fmt.Sprint("db-", i), "Store.example.com", "db", "", r.cloud.Cluster.Nodes()[i].Name)
		}
		r.operate(func() {
			if pods := r.podsOf("db"); len(pods) < 4 {
				for _, pod := range pods {
					r.deletePod(pod.Name)
				}
			}
		})
		r.mustRoll(r.command())
	})
}

func TestTheImpliedBudgetHonoursMinReadySeconds(t *testing.T) {
	const minReady = 5 * time.Minute
	eachStrategy(t, []kubesim.Workload{{Name: "shop", Replicas: 6, CPU: "200m"}}, func(r *roll) {
		r.patchShop(fmt.Sprintf(`{"spec": {"minReadySeconds": %.0f}}`, minReady.Seconds()))
		time.Sleep(minReady)
		var mu sync.Mutex
		fewest := 6
		r.operate(func() {
			available := slices.DeleteFunc(r.podsOf("shop"), func(pod corev1.Pod) bool {
				return !cluster.PodReady(cluster.NewPod(&pod)) || slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
					return c.Type == corev1.PodReady && time.Since(c.LastTransitionTime.Time) < minReady
				})
			})
			mu.Lock()
			defer mu.Unlock()
			fewest = min(fewest, len(available))
		})
		r.mustRoll(r.command())
		mu.Lock()
		defer mu.Unlock()
		if fewest != 5 {
			r.Errorf("%d pods were available at the least; want 5 of 6", fewest)
		}
	})
}

func TestAStartupTaintNeedNotBeListed(t *testing.T) {
	for _, taint := range []v1.Taint{
		{Key: "node.cilium.io/agent-not-ready", Effect: v1.NoSchedule},
		{Key: "example.com/warming", Effect: v1.NoSchedule},
		{Key: "example.com/warming", Effect: v1.NoExecute},
	} {
		agent := kubesim.Workload{Name: "agent", Kind: kubesim.DaemonSet, LiftsTaint: taint.Key}
		tainted := func(s *v1.PoolSpec) { s.Taints = []v1.Taint{taint} }
		t.Run(taint.String(), func(t *testing.T) {
			eachStrategy(t, []kubesim.Workload{agent, shop}, func(r *roll) {
				r.failOnNew("agent", kubesim.Fault{StartDelay: 4 * time.Minute}, nil)
				r.mustRoll(r.command())
				r.expectWhole()
				r.expectNoneLost()
			}, tainted)
		})
		t.Run("going back with "+taint.String(), func(t *testing.T) {
			eachStrategy(t, []kubesim.Workload{agent, shop}, func(r *roll) {
				r.failOnNew("shop", crashing, nil)
				r.expectRolledBack(r.run(r.command()), "Deployment/default/shop")
			}, tainted)
		})
	}
}

func TestAnAllowanceSilencesAWarning(t *testing.T) {
	fake.Test(t, func(t *testing.T, cloud *fake.Cloud) {
		allow := func(s *v1.PoolSpec) { s.Rollout.Allow = v1.Allowances{"single-replica:Deployment/default/lone"} }
		r := newRoll(t, cloud, []kubesim.Workload{lone, {Name: "other"}}, allow)
		var findings []impact.Finding
		c := r.command()
		c.reviewed = func(p *plan.Plan) { findings = p.Resources[0].Impact.Findings }
		r.mustRoll(c)
		if len(findings) < 2 || !findings[0].Silenced() || findings[1].Silenced() {
			t.Errorf("got %+v; want only the first silenced", findings)
		}
	})
}
