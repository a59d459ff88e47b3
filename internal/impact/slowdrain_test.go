package impact_test

import (
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolwright/poolwright/internal/cluster"
	f "github.com/poolwright/poolwright/internal/cluster/fixture"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func TestSlowDrains(t *testing.T) {
	api := func(timeout time.Duration, edits ...f.Edit) func(*world) {
		return func(w *world) {
			w.Time, w.change.Removal.DrainTimeout = noon, timeout
			w.run("api", "n0 n1")
			w.run("api", "n0", edits...)
		}
	}
	finalizer := func(name string) f.Edit { return func(pod *cluster.Pod) { pod.Finalizers = []string{name} } }
	due := func(in time.Duration) f.Edit {
		return func(pod *cluster.Pod) { pod.DeletionTimestamp = &metav1.Time{Time: noon.Add(in)} }
	}
	const usual = 15 * time.Minute
	slow := func(part string) findings { return findings{"slow-drain api": part} }
	runCases(t, []checkCase{
		{"a long grace period", api(usual, f.StopsWithin(3600)), slow("may take 3600s to stop, and a drain is given up after 900s")},
		{"a shorter one", api(usual, f.StopsWithin(600)), nil},
		{"the default one", api(10*time.Second, f.StopsWithin(30)), nil},
		{"no limit", api(0, f.StopsWithin(3600)), nil},
		{"an unknown finalizer", api(usual, finalizer("example.com/cleanup")), slow("the finalizer example.com/cleanup")},
		{"a Job's", api(usual, finalizer(batchv1.JobTrackingFinalizer)), nil},
		{"Kueue's", api(usual, finalizer("kueue.x-k8s.io/managed")), nil},
		{"its own operator's", func(w *world) { w.run("db", "n0 n1", f.Operated("Store.db.example.com"), finalizer("example.com/a")) }, nil},
		{"deleted, with a finalizer", api(usual, due(0), finalizer("example.com/cleanup")), slow("is deleted but has the finalizer")},
		{"past its deletion time", api(usual, due(-time.Hour)), slow("api-2 is past its deletion time")},
		{"only just", api(usual, due(-5*time.Second)), nil},
		{"stopping", api(usual, due(20*time.Second)), nil},
		{"stopping for hours", api(usual, due(3*time.Hour)), slow("is stopping")},
		{"finished", api(usual, due(-time.Hour), func(pod *cluster.Pod) { pod.Status.Phase = corev1.PodFailed }), nil},
		{"on a node that is down", func(w *world) { api(usual, due(-time.Hour))(w); w.Nodes[0].Status.Conditions = nil }, nil},
		{"on a node that stays", func(w *world) {
			w.Nodes = append(w.Nodes, newNode("other", "a"))
			api(usual, due(-time.Hour), func(pod *cluster.Pod) { pod.NodeName = "other" })(w)
		}, nil},
	})
}

func TestJobsThatRetry(t *testing.T) {
	job := func(nodes string, age time.Duration, spec batchv1.JobSpec, failed int32) func(*world) {
		return func(w *world) {
			w.Time = noon
			w.run("job", nodes, f.OwnedBy("Job"), func(pod *cluster.Pod) { pod.Status.StartTime = &metav1.Time{Time: noon.Add(-age)} })
			meta := metav1.ObjectMeta{Namespace: f.Namespace, Name: "job"}
			w.Jobs = append(w.Jobs, &batchv1.Job{ObjectMeta: meta, Spec: spec, Status: batchv1.JobStatus{Failed: failed}})
		}
	}
	limit := func(n int32) batchv1.JobSpec { return batchv1.JobSpec{BackoffLimit: &n} }
	policy := func(n int32, rule batchv1.PodFailurePolicyRule) batchv1.JobSpec {
		return batchv1.JobSpec{BackoffLimit: &n, PodFailurePolicy: &batchv1.PodFailurePolicy{Rules: []batchv1.PodFailurePolicyRule{rule}}}
	}
	ignore := batchv1.PodFailurePolicyRule{
		Action:          batchv1.PodFailurePolicyActionIgnore,
		OnPodConditions: []batchv1.PodFailurePolicyOnPodConditionsPattern{{Type: corev1.DisruptionTarget}},
	}
	failOn := func(operator batchv1.PodFailurePolicyOnExitCodesOperator) batchv1.PodFailurePolicyRule {
		codes := &batchv1.PodFailurePolicyOnExitCodesRequirement{Operator: operator, Values: []int32{42}}
		return batchv1.PodFailurePolicyRule{Action: batchv1.PodFailurePolicyActionFailJob, OnExitCodes: codes}
	}
	fails := findings{"not-simulated job": "may fail for good"}
	runCases(t, []checkCase{
		{"by default", job("n0", time.Minute, batchv1.JobSpec{}, 0), nil},
		{"never", job("n0", time.Minute, limit(0), 0), fails},
		{"no more", job("n0", time.Minute, limit(2), 2), fails},
		{"not for so many pods", job("n0 n1", time.Minute, limit(1), 0), fails},
		{"whenever evicted", job("n0", time.Minute, policy(0, ignore), 0), nil},
		{"but for one exit code", job("n0", time.Minute, policy(6, failOn(batchv1.PodFailurePolicyOnExitCodesOpIn)), 0), nil},
		{"only for one exit code", job("n0", time.Minute, policy(6, failOn(batchv1.PodFailurePolicyOnExitCodesOpNotIn)), 0), fails},
		{"after hours of work", job("n0", 5*time.Hour, batchv1.JobSpec{}, 0), findings{"not-simulated job": "more than an hour"}},
	})
}
