package kube

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/poll"
)

const pageSize = 500

// BindPlanRole is the fix for a refused list. Users try the built-in role view first, which cannot list nodes or volumes.
const BindPlanRole = "apply deploy/rbac/plan.yaml, and bind its read-only ClusterRole poolwright-plan"

// object is a pointer to any Kubernetes resource.
type object interface {
	runtime.Object
	metav1.Object
}

// source reads all the resources of one kind.
type source[T object] struct {
	resource cluster.Resource
	list     func(context.Context, metav1.ListOptions) (runtime.Object, error)
	watch    func(context.Context, metav1.ListOptions) (watch.Interface, error)
}

type lister[List runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (List, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

func newSource[T object, List runtime.Object](resource cluster.Resource, client lister[List]) source[T] {
	list := func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return client.List(ctx, options)
	}
	return source[T]{resource: resource, list: list, watch: client.Watch}
}

// sources are the kinds that placing and draining pods depend on.
type sources struct {
	nodes       source[*corev1.Node]
	pods        source[*corev1.Pod]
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
	return sources{
		nodes:       newSource[*corev1.Node]("nodes", core.Nodes()),
		pods:        newSource[*corev1.Pod]("pods", core.Pods("")),
		budgets:     newSource[*policyv1.PodDisruptionBudget]("poddisruptionbudgets", c.client.PolicyV1().PodDisruptionBudgets("")),
		daemonSets:  newSource[*appsv1.DaemonSet]("daemonsets", apps.DaemonSets("")),
		claims:      newSource[*corev1.PersistentVolumeClaim]("persistentvolumeclaims", core.PersistentVolumeClaims("")),
		volumes:     newSource[*corev1.PersistentVolume]("persistentvolumes", core.PersistentVolumes()),
		namespaces:  newSource[*corev1.Namespace]("namespaces", core.Namespaces()),
		csiNodes:    newSource[*storagev1.CSINode]("csinodes", storage.CSINodes()),
		classes:     newSource[*storagev1.StorageClass](cluster.StorageClasses, storage.StorageClasses()),
		attachments: newSource[*storagev1.VolumeAttachment]("volumeattachments", storage.VolumeAttachments()),

		deployments:  newSource[*appsv1.Deployment](cluster.Deployments, apps.Deployments("")),
		statefulSets: newSource[*appsv1.StatefulSet](cluster.StatefulSets, apps.StatefulSets("")),
		replicaSets:  newSource[*appsv1.ReplicaSet](cluster.ReplicaSets, apps.ReplicaSets("")),
		revisions:    newSource[*appsv1.ControllerRevision](cluster.Revisions, apps.ControllerRevisions("")),
		jobs:         newSource[*batchv1.Job](cluster.Jobs, batch.Jobs("")),
		cronJobs:     newSource[*batchv1.CronJob](cluster.CronJobs, batch.CronJobs("")),

		quotas:          newSource[*corev1.ResourceQuota](cluster.Quotas, core.ResourceQuotas("")),
		limitRanges:     newSource[*corev1.LimitRange](cluster.LimitRanges, core.LimitRanges("")),
		priorityClasses: newSource[*schedulingv1.PriorityClass](cluster.PriorityClasses, c.client.SchedulingV1().PriorityClasses()),
		runtimeClasses:  newSource[*nodev1.RuntimeClass](cluster.RuntimeClasses, c.client.NodeV1().RuntimeClasses()),
		serviceAccounts: newSource[*corev1.ServiceAccount](cluster.ServiceAccounts, core.ServiceAccounts("")),
		services:        newSource[*corev1.Service](cluster.Services, core.Services("")),

		mutating:   newSource[*admissionv1.MutatingWebhookConfiguration](cluster.MutatingWebhooks, hooks.MutatingWebhookConfigurations()),
		validating: newSource[*admissionv1.ValidatingWebhookConfiguration](cluster.ValidatingWebhooks, hooks.ValidatingWebhookConfigurations()),
	}
}

// read retries an API server's transient errors, which would otherwise be taken
// for an unreachable cluster. A server that does not answer gets no second try.
func read[T any](ctx context.Context, request func(context.Context) (T, error)) (reply T, err error) {
	const attempts = 4
	tried := 0
	err = poll.Until(ctx, time.Second, func() (bool, error) {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		reply, err = request(ctx)
		tried++
		if tried < attempts && isTransient(err) && errors.As(err, new(apierrors.APIStatus)) {
			return false, nil
		}
		return true, err
	})
	return reply, err
}

// listAll reads page by page, so that only slimmed objects pile up.
func listAll[T object](ctx context.Context, c *Client, s source[T], fieldSelector string) ([]T, error) {
	var items []T
	options := metav1.ListOptions{Limit: pageSize, FieldSelector: fieldSelector}
	for restarted := false; ; {
		page, err := read(ctx, func(ctx context.Context) (runtime.Object, error) { return s.list(ctx, options) })
		switch {
		case apierrors.IsResourceExpired(err) && !restarted:
			// The error offers a token to go on with, but the pages would then be of different moments.
			items, options.Continue, restarted = nil, "", true
			continue
		case apierrors.IsForbidden(err):
			return nil, fmt.Errorf("%w; %s", c.explain("list "+string(s.resource), err), BindPlanRole)
		case err != nil:
			return nil, c.explain("list "+string(s.resource), err)
		}
		err = meta.EachListItem(page, func(item runtime.Object) error {
			cluster.SlimObject(item.(T))
			items = append(items, item.(T))
			return nil
		})
		options.Continue = page.(metav1.ListInterface).GetContinue()
		if options.Continue == "" || err != nil {
			return items, err
		}
	}
}

// Nodes returns every node.
func (c *Client) Nodes(ctx context.Context) ([]*corev1.Node, error) {
	return listAll(ctx, c, c.sources().nodes, "")
}

// Pods returns every pod.
func (c *Client) Pods(ctx context.Context) ([]*corev1.Pod, error) {
	return listAll(ctx, c, c.sources().pods, "")
}

// ReadSnapshot lists all that the workload check needs, but for the nodes, which were just read.
func (c *Client) ReadSnapshot(ctx context.Context, nodes []*corev1.Node) (*cluster.Snapshot, error) {
	from, s := c.sources(), &cluster.Snapshot{Time: time.Now(), Nodes: nodes}
	tasks, ctx := errgroup.WithContext(ctx)
	var unread unreadResources
	tasks.Go(func() error {
		if err := fill(ctx, c, from.pods, &s.Pods)(); err != nil {
			return err
		}
		return c.readAutoscalerGroups(ctx, s, &unread)
	})
	tasks.Go(fill(ctx, c, from.budgets, &s.Budgets))
	tasks.Go(fill(ctx, c, from.daemonSets, &s.DaemonSets))
	tasks.Go(fill(ctx, c, from.claims, &s.Claims))
	tasks.Go(fill(ctx, c, from.volumes, &s.Volumes))
	tasks.Go(fill(ctx, c, from.namespaces, &s.Namespaces))
	tasks.Go(fill(ctx, c, from.csiNodes, &s.CSINodes))
	tasks.Go(func() (err error) {
		s.ServerVersion, err = c.Version(ctx)
		return err
	})

	tasks.Go(fillOptional(ctx, c, from.deployments, &s.Deployments, &unread))
	tasks.Go(fillOptional(ctx, c, from.statefulSets, &s.StatefulSets, &unread))
	tasks.Go(fillOptional(ctx, c, from.replicaSets, &s.ReplicaSets, &unread))
	tasks.Go(fillOptional(ctx, c, from.revisions, &s.Revisions, &unread))
	tasks.Go(fillOptional(ctx, c, from.jobs, &s.Jobs, &unread))
	tasks.Go(fillOptional(ctx, c, from.cronJobs, &s.CronJobs, &unread))
	tasks.Go(fillOptional(ctx, c, from.quotas, &s.Quotas, &unread))
	tasks.Go(fillOptional(ctx, c, from.limitRanges, &s.LimitRanges, &unread))
	tasks.Go(fillOptional(ctx, c, from.priorityClasses, &s.PriorityClasses, &unread))
	tasks.Go(fillOptional(ctx, c, from.runtimeClasses, &s.RuntimeClasses, &unread))
	tasks.Go(fillOptional(ctx, c, from.serviceAccounts, &s.ServiceAccounts, &unread))
	tasks.Go(fillOptional(ctx, c, from.mutating, &s.MutatingWebhooks, &unread))
	tasks.Go(fillOptional(ctx, c, from.validating, &s.ValidatingWebhooks, &unread))
	tasks.Go(fillOptional(ctx, c, from.services, &s.Services, &unread))
	tasks.Go(fillOptional(ctx, c, from.classes, &s.StorageClasses, &unread))
	tasks.Go(func() error { return c.ReadKarpenter(ctx, s) })
	err := tasks.Wait()
	unread.add(s.Unread...)
	s.Unread = unread.sorted()
	return s, err
}

// Version returns the API server's version.
func (c *Client) Version(ctx context.Context) (string, error) {
	version, err := read(ctx, c.client.Discovery().ServerVersionWithContext)
	if err != nil {
		return "", c.explain("get /version", err)
	}
	return version.GitVersion, nil
}

func fill[T object](ctx context.Context, c *Client, s source[T], into *[]T) func() error {
	return func() (err error) {
		*into, err = listAll(ctx, c, s, "")
		return err
	}
}
