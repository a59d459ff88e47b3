package impact_test

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/poolwright/poolwright/internal/cluster"
	f "github.com/poolwright/poolwright/internal/cluster/fixture"
	"github.com/poolwright/poolwright/internal/impact"
)

func bare(pod *cluster.Pod) { pod.Name, pod.OwnerReferences = "debug", nil }

func TestResultsFollowTheChanges(t *testing.T) {
	w := newWorld("a", "b")
	w.run("zoo", "n0 n1", f.Selects("long=gone"))
	w.run("api", "n0")
	w.run("debug", "n0", bare)
	w.run("old", "n0", f.Terminating)
	w.runDaemonSet("log", "n0 n1")
	w.editTemplates(kubelet("v1.35.0"))
	w.Budgets = append(w.Budgets, atLeast("1", 1, 1))

	results := impact.Check(&w.Snapshot, []impact.NodeGroupChange{{Name: "WorkerPool/prod/idle"}, *w.change})
	var got []string
	for i, result := range results {
		got = append(got, fmt.Sprint(i, " moves ", result.Pods))
		for _, finding := range result.Findings {
			got = append(got, fmt.Sprint(finding.Severity, " ", finding.Code, " ", finding.Object))
		}
	}
	want := []string{
		"0 moves 0",
		"1 moves 4",
		"blocker unschedulable ReplicaSet/shop/zoo",
		"blocker budget-blocks PodDisruptionBudget/shop/budget",
		"blocker unmanaged-pod Pod/shop/debug",
		"blocker version-skew WorkerPool/prod/web",
		"warning single-replica ReplicaSet/shop/api",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func atLeast(available string, expected, healthy int32) *policyv1.PodDisruptionBudget {
	b := f.Budget("app=api", expected, 0)
	b.Spec.MinAvailable, b.Status.CurrentHealthy = new(intstr.Parse(available)), healthy
	return b
}

func atMost(unavailable string, expected, healthy int32) *policyv1.PodDisruptionBudget {
	b := atLeast(unavailable, expected, healthy)
	b.Spec.MinAvailable, b.Spec.MaxUnavailable = nil, b.Spec.MinAvailable
	return b
}

func TestBudgets(t *testing.T) {
	type pdb = policyv1.PodDisruptionBudget
	with := func(b *pdb, edits ...func(*world, *pdb)) func(*world) {
		return func(w *world) {
			w.run("api", "n0 n1")
			w.Budgets = append(w.Budgets, b.DeepCopy())
			for _, edit := range edits {
				edit(w, w.Budgets[0])
			}
		}
	}
	never := func(rule string) findings { return findings{"budget-blocks budget": rule} }
	unready := func(w *world, _ *pdb) { w.Pods[0].Status.Conditions, w.Pods[1].Status.Conditions = nil, nil }
	exhausted := findings{"budget-exhausted budget": "pods are healthy"}

	runCases(t, []checkCase{
		{"one to spare", with(atLeast("1", 2, 2)), nil},
		{"none to spare", with(atLeast("2", 2, 2)), never("minAvailable 2 of 2 never allows an eviction")},
		{"half", with(atLeast("50%", 2, 2)), nil},
		{"minAvailable rounds up", with(atLeast("51%", 2, 2)), never("minAvailable 51% of 2")},
		{"the status counts the pods", with(atLeast("51%", 4, 4)), nil},
		{"maxUnavailable rounds up", with(atMost("1%", 2, 2)), nil},
		{"maxUnavailable 0", with(atMost("0", 2, 2)), never("maxUnavailable 0 of 2")},
		{"maxUnavailable 0%", with(atMost("0%", 2, 2)), never("maxUnavailable 0% of 2")},
		{"no limit", with(f.Budget("app=api", 0, 0)), never("neither")},
		{"no status, one to spare", with(atLeast("1", 0, 0)), nil},
		{"no status, none to spare", with(atLeast("100%", 0, 0)), never("100% of 2")},
		{"no scale", with(atMost("1", 2, 2), func(_ *world, b *pdb) {
			b.Status.Conditions = []metav1.Condition{{Type: policyv1.DisruptionAllowedCondition, Reason: policyv1.SyncFailedReason}}
		}), never("how many pods")},
		{"other pods", with(atMost("0", 2, 2), func(_ *world, b *pdb) { b.Spec.Selector = f.Selector("app=api,more=yes") }), nil},
		{"other namespace", with(atMost("0", 2, 2), func(_ *world, b *pdb) { b.Namespace = "bank" }), nil},
		{"no pod moves", with(atMost("0", 2, 2), func(w *world, _ *pdb) { w.relabel(f.Label("new", "yes")) }), nil},
		{"no pod has started", with(atMost("0", 2, 0), func(w *world, _ *pdb) {
			w.Pods[0].Status.Phase, w.Pods[1].Status.Phase = corev1.PodPending, corev1.PodPending
		}), nil},
		{"two budgets", with(atMost("1", 2, 2), func(w *world, b *pdb) {
			wide := b.DeepCopy()
			wide.Name, wide.Spec.Selector = "all", f.Selector("")
			w.Budgets = append(w.Budgets, wide)
		}), findings{"budget-blocks api": "the budgets all and budget"}},
		{"exhausted", with(atMost("1", 3, 2)), exhausted},
		{"no status, exhausted", with(atMost("1", 0, 0), unready), exhausted},
		{"unhealthy pods may go", with(atMost("1", 2, 0), unready, func(_ *world, b *pdb) {
			b.Spec.UnhealthyPodEvictionPolicy = new(policyv1.AlwaysAllow)
		}), nil},
	})
}

func TestDisruption(t *testing.T) {
	volume := func(source corev1.VolumeSource, readOnly bool) f.Edit {
		return func(pod *cluster.Pod) {
			pod.Spec.Volumes = []corev1.Volume{{Name: "v", VolumeSource: source}}
			pod.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "v", ReadOnly: readOnly}}
		}
	}
	scratch := func(medium corev1.StorageMedium) f.Edit {
		return volume(corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: medium}}, false)
	}
	host := func(path string, kind corev1.HostPathType, readOnly bool) f.Edit {
		return volume(corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: path, Type: &kind}}, readOnly)
	}
	api := func(nodes string, edits ...f.Edit) func(*world) {
		return func(w *world) {
			w.Nodes = append(w.Nodes, newNode("other", "a"))
			w.run("api", nodes, edits...)
		}
	}
	pinned := f.Annotated("cluster-autoscaler.kubernetes.io/safe-to-evict=false")
	runCases(t, []checkCase{
		{"unmanaged", api("n0", bare, f.Wants("cpu=99")), findings{"unmanaged-pod debug": "no controller"}},
		{"pinned", api("n0 n1", pinned), findings{"do-not-evict api": "safe-to-evict=false (2 pods)"}},
		{
			"pinned by Karpenter", api("n0 other", f.Annotated("karpenter.sh/do-not-disrupt=true")),
			findings{"do-not-evict api": "do-not-disrupt=true (1 pod)"},
		},
		{"on a node that stays", api("other", bare, pinned, scratch("")), nil},
		{"on its way out", api("n0", bare, pinned, scratch(""), f.Terminating), nil},
		{"a daemon", api("n0", f.OwnedBy("DaemonSet"), pinned, scratch("")), nil},
		{"only pod", api("n0"), findings{"single-replica api": "only pod"}},
		{"a second elsewhere", api("n0 other"), nil},
		{
			"the second is leaving", func(w *world) { w.run("api", "n0"); w.run("api", "n1", f.Terminating) },
			findings{"single-replica api": ""},
		},
		{"emptyDir", api("n0 n1 other", scratch("")), findings{"local-data api": "2 pods lose emptyDir data"}},
		{"in memory", api("n0 n1", scratch(corev1.StorageMediumMemory)), nil},
		{"hostPath", api("n0 other", host("/data", "", false)), findings{"local-data api": "1 pod loses hostPath data"}},
		{"read only", api("n0 n1", host("/data", "", true)), nil},
		{"socket", api("n0 n1", host("/run/agent", corev1.HostPathSocket, false)), nil},
		{"socket by name", api("n0 n1", host("/run/agent.sock", "", false)), nil},
	})
}

func TestVersionSkew(t *testing.T) {
	to := func(version string) func(*world) { return func(w *world) { w.editTemplates(kubelet(version)) } }
	runCases(t, []checkCase{
		{"newer patch", to("v1.34.9"), nil},
		{"newer minor", to("1.35"), findings{"version-skew web": "kubelet 1.35 would be newer than the API server, 1.34"}},
		{"three behind", to("v1.31.0-gke.1"), nil},
		{"four behind", to("v1.30.9"), findings{"version-skew web": "more than 3"}},
		{"not the plan's doing", func(w *world) { to("v1.30.9")(w); w.change.NewTemplate = false }, nil},
		{"unknown kubelet", to(""), findings{"not-simulated web": "kubelet is unknown"}},
		{"unknown server", func(w *world) { w.ServerVersion = "" }, findings{"not-simulated web": "API server is unknown"}},
		{"unknown, and no node goes", func(w *world) { to("")(w); w.change.Removal.Nodes = nil }, nil},
	})
}
