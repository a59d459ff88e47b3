package kube

import (
	"context"
	"reflect"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"github.com/poolwright/poolwright/internal/cluster"
)

// object is a pointer to any Kubernetes resource, as a Snapshot holds it.
type object interface {
	runtime.Object
	metav1.Object
}

// source reads all the resources of one kind.
type source[T object] struct {
	resource cluster.Resource
	// rest is nil for a cluster in memory, which is read with list.
	rest    *rest.RESTClient
	list    func(context.Context, metav1.ListOptions) (runtime.Object, error)
	newList func() runtime.Object
	watch   func(context.Context, metav1.ListOptions) (watch.Interface, error)
}

type lister[List runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (List, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

func newObject[Pointer runtime.Object]() Pointer {
	return reflect.New(reflect.TypeFor[Pointer]().Elem()).Interface().(Pointer)
}

type apiGroup interface{ RESTClient() rest.Interface }

func newSource[T object, List runtime.Object](resource cluster.Resource, group apiGroup, client lister[List]) source[T] {
	list := func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return client.List(ctx, options)
	}
	newList := func() runtime.Object { return newObject[List]() }
	overHTTP, _ := group.RESTClient().(*rest.RESTClient)
	return source[T]{resource: resource, rest: overHTTP, list: list, newList: newList, watch: client.Watch}
}

// sources are the kinds that placing and draining pods depend on.
type sources struct {
	nodes       source[*corev1.Node]
	pods        source[*cluster.Pod]
	budgets     source[*policyv1.PodDisruptionBudget]
	daemonSets  source[*appsv1.DaemonSet]
	claims      source[*corev1.PersistentVolumeClaim]
	volumes     source[*corev1.PersistentVolume]
	namespaces  source[*corev1.Namespace]
	csiNodes    source[*storagev1.CSINode]
	classes     source[*storagev1.StorageClass]
	attachments source[*storagev1.VolumeAttachment]

	deployments  source[*appsv1.Deployment]
	statefulSets source[*appsv1.StatefulSet]
	replicaSets  source[*appsv1.ReplicaSet]
	revisions    source[*appsv1.ControllerRevision]
	jobs         source[*batchv1.Job]
	cronJobs     source[*batchv1.CronJob]

	quotas          source[*corev1.ResourceQuota]
	limitRanges     source[*corev1.LimitRange]
	priorityClasses source[*schedulingv1.PriorityClass]
	runtimeClasses  source[*nodev1.RuntimeClass]
	serviceAccounts source[*corev1.ServiceAccount]
	mutating        source[*admissionv1.MutatingWebhookConfiguration]
	validating      source[*admissionv1.ValidatingWebhookConfiguration]
	services        source[*corev1.Service]
}

func (c *Client) sources() sources {
	core, apps, storage := c.client.CoreV1(), c.client.AppsV1(), c.client.StorageV1()
	batch, hooks := c.client.BatchV1(), c.client.AdmissionregistrationV1()
	policy, scheduling, node := c.client.PolicyV1(), c.client.SchedulingV1(), c.client.NodeV1()
	return sources{
		nodes:       newSource[*corev1.Node]("nodes", core, core.Nodes()),
		pods:        newSource[*cluster.Pod]("pods", core, core.Pods("")),
		budgets:     newSource[*policyv1.PodDisruptionBudget]("poddisruptionbudgets", policy, policy.PodDisruptionBudgets("")),
		daemonSets:  newSource[*appsv1.DaemonSet]("daemonsets", apps, apps.DaemonSets("")),
		claims:      newSource[*corev1.PersistentVolumeClaim]("persistentvolumeclaims", core, core.PersistentVolumeClaims("")),
		volumes:     newSource[*corev1.PersistentVolume]("persistentvolumes", core, core.PersistentVolumes()),
		namespaces:  newSource[*corev1.Namespace]("namespaces", core, core.Namespaces()),
		csiNodes:    newSource[*storagev1.CSINode]("csinodes", storage, storage.CSINodes()),
		classes:     newSource[*storagev1.StorageClass](cluster.StorageClasses, storage, storage.StorageClasses()),
		attachments: newSource[*storagev1.VolumeAttachment]("volumeattachments", storage, storage.VolumeAttachments()),

		deployments:  newSource[*appsv1.Deployment](cluster.Deployments, apps, apps.Deployments("")),
		statefulSets: newSource[*appsv1.StatefulSet](cluster.StatefulSets, apps, apps.StatefulSets("")),
		replicaSets:  newSource[*appsv1.ReplicaSet](cluster.ReplicaSets, apps, apps.ReplicaSets("")),
		revisions:    newSource[*appsv1.ControllerRevision](cluster.Revisions, apps, apps.ControllerRevisions("")),
		jobs:         newSource[*batchv1.Job](cluster.Jobs, batch, batch.Jobs("")),
		cronJobs:     newSource[*batchv1.CronJob](cluster.CronJobs, batch, batch.CronJobs("")),

		quotas:          newSource[*corev1.ResourceQuota](cluster.Quotas, core, core.ResourceQuotas("")),
		limitRanges:     newSource[*corev1.LimitRange](cluster.LimitRanges, core, core.LimitRanges("")),
		priorityClasses: newSource[*schedulingv1.PriorityClass](cluster.PriorityClasses, scheduling, scheduling.PriorityClasses()),
		runtimeClasses:  newSource[*nodev1.RuntimeClass](cluster.RuntimeClasses, node, node.RuntimeClasses()),
		serviceAccounts: newSource[*corev1.ServiceAccount](cluster.ServiceAccounts, core, core.ServiceAccounts("")),
		services:        newSource[*corev1.Service](cluster.Services, core, core.Services("")),

		mutating:   newSource[*admissionv1.MutatingWebhookConfiguration](cluster.MutatingWebhooks, hooks, hooks.MutatingWebhookConfigurations()),
		validating: newSource[*admissionv1.ValidatingWebhookConfiguration](cluster.ValidatingWebhooks, hooks, hooks.ValidatingWebhookConfigurations()),
	}
}
