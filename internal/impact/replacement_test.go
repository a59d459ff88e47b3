package impact_test

import (
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolwright/poolwright/internal/cluster"
	f "github.com/poolwright/poolwright/internal/cluster/fixture"
	"github.com/poolwright/poolwright/internal/impact"
)

func partition(set *appsv1.StatefulSet, at int32) {
	set.Spec.UpdateStrategy = appsv1.StatefulSetUpdateStrategy{
		Type: appsv1.RollingUpdateStatefulSetStrategyType, RollingUpdate: &appsv1.RollingUpdateStatefulSetStrategy{Partition: &at},
	}
}

func TestTheNextPodFollowsItsTemplate(t *testing.T) {
	fast := f.Selects("disk=fast")
	runCases(t, []checkCase{
		{"an OnDelete template selects a missing label", func(w *world) {
			w.revise(w.runStatefulSet("n0 n1"), "db-v2", fast)
		}, findings{"unschedulable db": "needs disk=fast; no node will have it (2 pods)"}},
		{"the change brings that label", func(w *world) {
			w.revise(w.runStatefulSet("n0 n1"), "db-v2", fast)
			w.editTemplates(f.Label("disk", "fast"))
		}, nil},
		{"the template has dropped the label that goes", func(w *world) {
			w.revise(w.runStatefulSet("n0 n1", f.Selects("tier=web")), "db-v2")
			w.editTemplates(withoutTier)
			w.change.RemovedLabels = []string{"tier"}
			w.addMutatingWebhook()
		}, nil},
		{"the controller has yet to see the edit", func(w *world) {
			set := w.runStatefulSet("n0 n1")
			set.Generation, set.Spec.Template = 2, podTemplate("db", fast)
		}, findings{"unschedulable db": "disk=fast"}},
		{"only the pods at or above a partition follow it", func(w *world) {
			set := w.runStatefulSet("n0 n1 n1")
			w.revise(set, "db-v2", fast)
			partition(set, 2)
		}, findings{"unschedulable db": "(1 pod)"}},
		{"a partition holds every pod back", func(w *world) {
			set := w.runStatefulSet("n0 n1")
			w.revise(set, "db-v2", fast)
			partition(set, 2)
		}, nil},
		{"a webhook's sidecar is added to the new requests", func(w *world) {
			w.revise(w.runStatefulSet("n0 n1", f.Wants("cpu=1")), "db-v2", f.Wants("cpu=3"))
			w.editPods(withSidecar("cpu=2"))
		}, findings{"unschedulable db": "5 CPU"}},
		{"a webhook's toleration outlives the edit", func(w *world) {
			w.revise(w.runStatefulSet("n0 n1"), "db-v2", f.Tolerates("other"))
			w.editPods(f.Tolerates("team"))
			w.editTemplates(f.Tainted("team", corev1.TaintEffectNoSchedule))
		}, nil},
		{"a limit in the template stands for the request", func(w *world) {
			w.revise(w.runStatefulSet("n0 n1"), "db-v2", limits("cpu=5"))
		}, findings{"unschedulable db": "5 CPU"}},
		{"a new anti-affinity needs a node for each pod", func(w *world) {
			w.revise(w.runStatefulSet("n0 n1 n1"), "db-v2", f.Apart(hostLabel, "app=db"))
		}, findings{"no-capacity db": ""}},
		{"a bare ReplicaSet was edited", func(w *world) {
			w.run("web", "n0 n1")
			w.addReplicaSet("web", fast).Generation = 2
		}, findings{"unschedulable web": "disk=fast"}},
		{"it has dropped a toleration, which no webhook can have given", func(w *world) {
			w.run("web", "n0 n1", f.Tolerates("team"))
			w.addReplicaSet("web").Generation = 2
			w.editTemplates(f.Tainted("team", corev1.TaintEffectNoSchedule))
		}, findings{"unschedulable web": "taint team"}},
		{"a webhook may have given it", func(w *world) {
			w.run("web", "n0 n1", f.Tolerates("team"))
			w.addReplicaSet("web").Generation = 2
			w.editTemplates(f.Tainted("team", corev1.TaintEffectNoSchedule))
			w.addMutatingWebhook()
		}, nil},
		{"a paused Deployment's pods come from their own ReplicaSet", func(w *world) {
			w.run("web", "n0 n1")
			w.addReplicaSet("web").OwnerReferences = controlledBy("Deployment", "web")
			d := w.addDeployment("web", 2, fast)
			d.Spec.Paused, d.Status.Replicas = true, 2
		}, nil},
		{"a pod was shrunk in place", func(w *world) {
			w.run("web", "n0 n1", f.Wants("cpu=1"), func(pod *cluster.Pod) { pod.Generation = 2 })
			w.addReplicaSet("web", f.Wants("cpu=5")).OwnerReferences = controlledBy("Deployment", "web")
		}, findings{"unschedulable web": "5 CPU"}},
		{"a live change takes the label that only the template selects", func(w *world) {
			w.revise(w.runStatefulSet("n0 n1"), "db-v2", f.Selects("tier=web"))
			w.relabel(withoutTier)
			w.change.RemovedLabels = []string{"tier"}
		}, findings{"unschedulable db": "on its next restart"}},
		{"nodes that stay for now set off no template that is wrong already", func(w *world) {
			w.revise(w.runStatefulSet("n0 n1"), "db-v2", fast)
			w.change.Removal.Later = true
		}, nil},
	})
}

func TestTheNextPodGetsWhatAdmissionAddsToday(t *testing.T) {
	defaulted := f.Annotated(cluster.LimitRangerAnnotation + "=LimitRanger plugin set: cpu request for container main")
	sandboxed := func(w *world, class nodev1.RuntimeClass) {
		class.Name = "gvisor"
		w.RuntimeClasses = append(w.RuntimeClasses, &class)
		w.run("web", "n0 n1", f.Wants("cpu=3"), func(pod *cluster.Pod) { pod.Spec.RuntimeClassName = &class.Name })
	}
	runCases(t, []checkCase{
		{"a new default request", func(w *world) {
			w.run("web", "n0 n1")
			w.addLimitRange(corev1.LimitRangeItem{DefaultRequest: f.Resources("cpu=5")})
		}, findings{"unschedulable web": "5 CPU"}},
		{"the pod's own request comes first", func(w *world) {
			w.run("web", "n0 n1", f.Wants("cpu=1"))
			w.addLimitRange(corev1.LimitRangeItem{DefaultRequest: f.Resources("cpu=5")})
		}, nil},
		{"a default that was raised", func(w *world) {
			w.run("web", "n0 n1", f.Wants("cpu=1"), defaulted)
			w.addLimitRange(corev1.LimitRangeItem{DefaultRequest: f.Resources("cpu=5")})
		}, findings{"unschedulable web": "5 CPU"}},
		{"a default older than the pod, which a webhook replaced", func(w *world) {
			w.run("web", "n0 n1", f.Wants("cpu=1"), defaulted, func(pod *cluster.Pod) { pod.CreationTimestamp = metav1.Unix(200, 0) })
			written := []metav1.ManagedFieldsEntry{{Time: new(metav1.Unix(100, 0))}}
			w.addLimitRange(corev1.LimitRangeItem{DefaultRequest: f.Resources("cpu=5")}).ManagedFields = written
		}, nil},
		{"DaemonSets get defaults too", func(w *world) {
			w.runDaemonSet("agent", "n0 n1")
			w.run("web", "n0 n1", f.Wants("cpu=3"))
			w.addLimitRange(corev1.LimitRangeItem{DefaultRequest: f.Resources("cpu=2")})
		}, findings{"unschedulable web": "3 CPU"}},
		{"a runtime class's overhead", func(w *world) {
			sandboxed(w, nodev1.RuntimeClass{Overhead: &nodev1.Overhead{PodFixed: f.Resources("cpu=2")}})
		}, findings{"unschedulable web": "5 CPU"}},
		{"its node selector", func(w *world) {
			sandboxed(w, nodev1.RuntimeClass{Scheduling: &nodev1.Scheduling{NodeSelector: f.Labels("sandbox=gvisor")}})
		}, findings{"unschedulable web": "sandbox=gvisor"}},
		{"its toleration", func(w *world) {
			tolerations := []corev1.Toleration{{Key: "sandbox", Operator: corev1.TolerationOpExists}}
			sandboxed(w, nodev1.RuntimeClass{Scheduling: &nodev1.Scheduling{Tolerations: tolerations}})
			w.editTemplates(f.Tainted("sandbox", corev1.TaintEffectNoSchedule))
		}, nil},
	})
}

func TestTheFixSaysThatTheTemplateHasMovedOn(t *testing.T) {
	newImage := func(pod *cluster.Pod) { pod.Spec.Containers[0].Image = "db:2" }
	for movedOn, edit := range map[bool]f.Edit{true: f.Selects("disk=fast"), false: newImage} {
		w := newWorld("a", "b")
		w.revise(w.runStatefulSet("n0 n1"), "db-v2", edit)
		w.editTemplates(f.Tainted("team", corev1.TaintEffectNoSchedule))
		found := impact.Check(&w.Snapshot, w.changes)[0].Findings
		if len(found) != 1 || strings.Contains(found[0].Fix, "template has moved on") != movedOn {
			t.Errorf("moved on is %v, but got %+v", movedOn, found)
		}
	}
}

func TestARollChecksTheFitOfTheNextPod(t *testing.T) {
	w := newWorld("a", "b")
	set, drain := w.runStatefulSet("n0 n1"), impact.Drain{Nodes: []string{"n0"}}
	if problem := impact.CheckFit(&w.Snapshot, drain).Problem; problem != "" {
		t.Error(problem)
	}
	w.revise(set, "db-v2", f.Selects("disk=fast"))
	if problem := impact.CheckFit(&w.Snapshot, drain).Problem; !strings.Contains(problem, "disk=fast") {
		t.Errorf("got %q", problem)
	}
}
