package kube

import (
	"context"
	"maps"
	"slices"
	"sync"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/poolwright/poolwright/internal/chanlock"
	"github.com/poolwright/poolwright/internal/cluster"
)

// Watch is an informer cache of a cluster, which rollouts wait on in place of polling.
type Watch struct {
	*Client
	nodes       store[*corev1.Node]
	pods        store[*cluster.Pod]
	budgets     store[*policyv1.PodDisruptionBudget]
	daemonSets  store[*appsv1.DaemonSet]
	claims      store[*corev1.PersistentVolumeClaim]
	volumes     store[*corev1.PersistentVolume]
	namespaces  store[*corev1.Namespace]
	csiNodes    store[*storagev1.CSINode]
	attachments store[*storagev1.VolumeAttachment]
	controllers
	admission
	unread unreadResources

	anyChanges signal

	// evicting lets one drain at a time decide on a pod that has no budget.
	evicting chanlock.Mutex
	// queues holds a mutex for each budget, by its UID.
	queues sync.Map
	// replicated holds the workloads that were seen with several pods.
	replicated map[string]bool
	// preempted holds the workloads that have lost a pod to one of higher priority.
	preempted sync.Map
	// evicted holds the UIDs of pods that the cache may still show as running.
	evicted sync.Map
}

const (
	byInstance  = "instance"
	byNode      = "node"
	byWorkload  = "workload"
	byOwnerKind = "ownerKind"
)

// Watch follows the cluster until the context ends. It returns once the cache has synced.
func (c *Client) Watch(ctx context.Context) (_ *Watch, err error) {
	ctx, stop := context.WithCancel(ctx)
	defer func() {
		if err != nil {
			stop()
		}
	}()
	// client-go would log each failed watch over the progress display.
	ctx = klog.NewContext(ctx, klog.Logger{})
	w := &Watch{Client: c, replicated: map[string]bool{}}
	from, s := c.sources(), &cacheSync{kube: c, refused: make(chan error, 1)}
	w.nodes = startInformer(ctx, s, from.nodes, map[string]func(*corev1.Node) string{byInstance: InstanceID}, &w.anyChanges)
	w.pods = startInformer(ctx, s, from.pods, map[string]func(*cluster.Pod) string{
		byNode: func(pod *cluster.Pod) string { return pod.NodeName }, byWorkload: w.indexWorkload, byOwnerKind: cluster.OwnerKind,
	}, &w.anyChanges)
	w.budgets = startInformer(ctx, s, from.budgets, nil, &w.anyChanges)
	w.attachments = startInformer(ctx, s, from.attachments, map[string]func(*storagev1.VolumeAttachment) string{
		byNode: func(attachment *storagev1.VolumeAttachment) string { return attachment.Spec.NodeName },
	}, &w.anyChanges)
	w.daemonSets, w.namespaces = startInformer(ctx, s, from.daemonSets, nil), startInformer(ctx, s, from.namespaces, nil)
	w.claims, w.volumes = startInformer(ctx, s, from.claims, nil), startInformer(ctx, s, from.volumes, nil)
	w.csiNodes = startInformer(ctx, s, from.csiNodes, nil)
	w.deployments = startInformer(ctx, s, from.deployments, nil, &w.anyChanges)
	w.statefulSets = startInformer(ctx, s, from.statefulSets, nil, &w.anyChanges)
	w.replicaSets = startInformer(ctx, s, from.replicaSets, nil, &w.anyChanges)
	w.revisions = startOptionalInformer(ctx, s, from.revisions, &w.unread)
	w.jobs = startOptionalInformer(ctx, s, from.jobs, &w.unread)
	w.limitRanges = startOptionalInformer(ctx, s, from.limitRanges, &w.unread)
	w.priorityClasses = startOptionalInformer(ctx, s, from.priorityClasses, &w.unread)
	w.runtimeClasses = startOptionalInformer(ctx, s, from.runtimeClasses, &w.unread)
	w.mutating = startOptionalInformer(ctx, s, from.mutating, &w.unread)
	// A roll asks only where a pod would fit, which none of these decides.
	w.unread.add(cluster.CronJobs, cluster.Quotas, cluster.ServiceAccounts, cluster.ValidatingWebhooks, cluster.Services)
	return w, s.wait(ctx)
}

// admission caches what adds to a new pod.
type admission struct {
	limitRanges     store[*corev1.LimitRange]
	priorityClasses store[*schedulingv1.PriorityClass]
	runtimeClasses  store[*nodev1.RuntimeClass]
	mutating        store[*admissionv1.MutatingWebhookConfiguration]
}

// PodsOn returns the pods bound to a node. They must not be modified.
func (w *Watch) PodsOn(node string) []*cluster.Pod { return w.pods.with(byNode, node) }

// PodsOf returns a workload's pods. They must not be modified.
func (w *Watch) PodsOf(workload string) []*cluster.Pod { return w.pods.with(byWorkload, workload) }

// PodsOfKind takes a name from cluster.OwnerKind. The pods must not be modified.
func (w *Watch) PodsOfKind(ownerKind string) []*cluster.Pod {
	return w.pods.with(byOwnerKind, ownerKind)
}

// Node returns nil if there is none of that name. It must not be modified.
func (w *Watch) Node(name string) *corev1.Node { return w.nodes.get(name) }

// DaemonSets returns them all. They must not be modified.
func (w *Watch) DaemonSets() []*appsv1.DaemonSet { return w.daemonSets.all() }

// indexWorkload also notes a preemption, since it sees every version of a pod and a preempted one is soon gone.
func (w *Watch) indexWorkload(pod *cluster.Pod) string {
	workload := cluster.Workload(pod)
	if cluster.Preempted(pod) {
		w.preempted.Store(workload, true)
	}
	return workload
}

// Preempted reports a workload that has lost a pod to one of higher priority, and has a pod with no node.
func (w *Watch) Preempted(workload string) bool {
	_, preempted := w.preempted.Load(workload)
	return preempted && slices.ContainsFunc(w.PodsOf(workload), func(pod *cluster.Pod) bool { return pod.NodeName == "" })
}

// Changed returns a channel that is closed when a node, a pod or a workload next changes.
func (w *Watch) Changed() <-chan struct{} { return w.anyChanges.next() }

// Snapshot returns the cache as it is now.
func (w *Watch) Snapshot() *cluster.Snapshot {
	return &cluster.Snapshot{
		Nodes: w.nodes.all(), Pods: groupByController(w.pods.all()), Budgets: w.budgets.all(), DaemonSets: w.daemonSets.all(),
		Claims: w.claims.all(), Volumes: w.volumes.all(), Namespaces: w.namespaces.all(), CSINodes: w.csiNodes.all(),
		Deployments: w.deployments.all(), StatefulSets: w.statefulSets.all(), ReplicaSets: w.replicaSets.all(),
		Revisions: w.revisions.all(), Jobs: w.jobs.all(), LimitRanges: w.limitRanges.all(),
		PriorityClasses: w.priorityClasses.all(), RuntimeClasses: w.runtimeClasses.all(), MutatingWebhooks: w.mutating.all(),
		Unread: w.unread.sorted(),
	}
}

// groupByController puts replicas next to each other, as a list does, since a simulation is then built much sooner.
func groupByController(pods []*cluster.Pod) []*cluster.Pod {
	groups := map[types.UID][]*cluster.Pod{}
	for _, pod := range pods {
		var uid types.UID
		if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
			uid = owner.UID
		}
		groups[uid] = append(groups[uid], pod)
	}
	return slices.Concat(slices.Collect(maps.Values(groups))...)
}

// Terminating reports a pod that has been evicted or deleted.
func (w *Watch) Terminating(pod *cluster.Pod) bool {
	_, evicted := w.evicted.Load(pod.UID)
	return evicted || pod.DeletionTimestamp != nil
}

func (w *Watch) noteEvicted(uid types.UID) { w.evicted.Store(uid, true) }

// signal wakes everyone who waits for the next change.
type signal struct {
	mu      sync.Mutex
	changed chan struct{}
}

// next must be called before looking, or a change in between would be missed.
func (s *signal) next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.changed == nil {
		s.changed = make(chan struct{})
	}
	return s.changed
}

func (s *signal) raise() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.changed != nil {
		close(s.changed)
		s.changed = nil
	}
}
