package impact_test

import (
	"encoding/json"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolwright/poolwright/internal/cluster"
	f "github.com/poolwright/poolwright/internal/cluster/fixture"
)

// This file adds controllers, with their templates, to a world.

func named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: f.Namespace, Name: name}
}

func controlledBy(kind, name string) []metav1.OwnerReference {
	return []metav1.OwnerReference{{Kind: kind, Name: name, Controller: new(true)}}
}

func podTemplate(app string, edits ...f.Edit) corev1.PodTemplateSpec {
	pod := f.Pod(app, "", edits...)
	return corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels}, Spec: *pod.Spec}
}

func limits(list string) f.Edit {
	return func(pod *cluster.Pod) { pod.Spec.Containers[0].Resources.Limits = f.Resources(list) }
}

// withSidecar adds a container, as a mutating webhook would.
func withSidecar(requests string) f.Edit {
	return func(pod *cluster.Pod) {
		proxy := corev1.Container{Name: "proxy", Resources: corev1.ResourceRequirements{Requests: f.Resources(requests)}}
		pod.Spec.Containers = append(pod.Spec.Containers, proxy)
	}
}

// runStatefulSet starts db-0 on the first of the nodes, db-1 on the next, and so on. Their revision is db-v1.
func (w *world) runStatefulSet(nodes string, edits ...f.Edit) *appsv1.StatefulSet {
	set := &appsv1.StatefulSet{ObjectMeta: named("db")}
	set.Spec.Replicas, set.Spec.UpdateStrategy.Type = new(int32(len(strings.Fields(nodes)))), appsv1.OnDeleteStatefulSetStrategyType
	w.StatefulSets = append(w.StatefulSets, set)
	w.revise(set, "db-v1", edits...)
	set.Status.CurrentRevision = "db-v1"
	for i, node := range strings.Fields(nodes) {
		pod := f.Pod(fmt.Sprint("db-", i), node, append([]f.Edit{healthy, f.OwnedBy("StatefulSet")}, edits...)...)
		pod.Labels[appsv1.ControllerRevisionHashLabelKey] = "db-v1"
		w.Pods = append(w.Pods, cluster.Slim(pod))
	}
	return set
}

// revise gives a StatefulSet another template, and leaves its pods.
func (w *world) revise(set *appsv1.StatefulSet, name string, edits ...f.Edit) {
	set.Spec.Template, set.Status.UpdateRevision = podTemplate(set.Name, edits...), name
	revision := &appsv1.ControllerRevision{ObjectMeta: named(name)}
	revision.Data.Raw, _ = json.Marshal(set)
	w.Revisions = append(w.Revisions, revision)
}

func (w *world) editPods(edits ...f.Edit) {
	for _, pod := range w.Pods {
		for _, edit := range edits {
			edit(pod)
		}
	}
}

func (w *world) addReplicaSet(name string, edits ...f.Edit) *appsv1.ReplicaSet {
	set := &appsv1.ReplicaSet{ObjectMeta: named(name), Spec: appsv1.ReplicaSetSpec{Template: podTemplate(name, edits...)}}
	w.ReplicaSets = append(w.ReplicaSets, set)
	return set
}

func (w *world) addDeployment(name string, replicas int32, edits ...f.Edit) *appsv1.Deployment {
	d := &appsv1.Deployment{ObjectMeta: named(name), Spec: appsv1.DeploymentSpec{Replicas: &replicas, Template: podTemplate(name, edits...)}}
	w.Deployments = append(w.Deployments, d)
	return d
}

// addCronJob adds one called backup.
func (w *world) addCronJob(edits ...f.Edit) *batchv1.CronJob {
	const name = "backup"
	job := &batchv1.CronJob{ObjectMeta: named(name)}
	job.Spec.JobTemplate.Spec.Template = podTemplate(name, edits...)
	w.CronJobs = append(w.CronJobs, job)
	return job
}

func (w *world) addLimitRange(item corev1.LimitRangeItem) *corev1.LimitRange {
	if item.Type == "" {
		item.Type = corev1.LimitTypeContainer
	}
	added := &corev1.LimitRange{ObjectMeta: named("sizes"), Spec: corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{item}}}
	w.LimitRanges = append(w.LimitRanges, added)
	return added
}

func (w *world) labelNamespace(list string) *corev1.Namespace {
	w.Namespaces = []*corev1.Namespace{{ObjectMeta: metav1.ObjectMeta{Name: f.Namespace, Labels: f.Labels(list)}}}
	return w.Namespaces[0]
}
