package rollout

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/health"
	"github.com/poolwright/poolwright/internal/impact"
	"github.com/poolwright/poolwright/internal/kube"
)

// Cluster is all that a rollout sees of Kubernetes. Drain is called concurrently, for different instances.
type Cluster interface {
	// Cache is what the gates read, and Changed returns a channel that is closed when that next changes.
	Cache() health.Cluster
	Changed() <-chan struct{}
	// Node returns an instance's node. It is zero if the instance has not joined.
	Node(instance backend.Instance) Node
	// LastEvents returns those of a pod, or else of a workload.
	LastEvents(ctx context.Context, workload, pod string) []string

	// CheckFit says whether the instances can be drained within the budgets, with a place
	// for each pod on the other Ready nodes or in the room that is offered.
	CheckFit(remove []backend.Instance, room Room) impact.Fit
	// WouldSchedule reports whether one of some Pending pods would have a place if these
	// nodes were gone, and there were one more in the room that is offered.
	WouldSchedule(pending []*cluster.Pod, gone []string, room Room) bool
	// Growth returns the groups that an autoscaler would grow for Pending pods, other than those of these nodes.
	Growth(ctx context.Context, own []string) ([]impact.NodeGroupChange, error)

	// WithLease runs work for as long as the cluster's Lease is known to be ours.
	WithLease(ctx context.Context, work func(context.Context) error) error
	// Prepare steers pods away from the nodes to remove, and keeps an autoscaler
	// from removing the others, which may be empty until pods move to them.
	// Avoid are those of keep that pods are to pass over for the canary.
	Prepare(ctx context.Context, remove, keep, avoid []backend.Instance) error
	// Drain empties an instance's node.
	Drain(ctx context.Context, instance backend.Instance, options kube.DrainOptions) error
	// Cordon keeps pods off an instance's node ahead of its drain.
	Cordon(ctx context.Context, instance backend.Instance) error
	// EvictUnready tries once to evict the pods on an instance's node that are not Ready.
	EvictUnready(ctx context.Context, instance backend.Instance, options kube.DrainOptions) error
	// EvictPending tries once to evict pods that have no node, so that their controllers make others.
	EvictPending(ctx context.Context, pods []*cluster.Pod) error
	// ConfirmEmpty returns kube.ErrNotEmpty unless the API server shows that a drained
	// instance runs no pods. Node is the name that it was drained under, or "".
	ConfirmEmpty(ctx context.Context, instance backend.Instance, node string) error
	// Uncordon lets a node whose drain was given up take pods again.
	Uncordon(ctx context.Context, instance backend.Instance) error
	// KeepCordoned sees to it that no run uncordons an instance's node while it is being terminated.
	KeepCordoned(ctx context.Context, instance backend.Instance) error
}

// Room is where drained pods may go, besides what is free on the Ready nodes.
type Room struct {
	// Spare is how many new nodes like the Templates there may be. With AfterDrain, they come only once the drained have gone.
	Templates  []corev1.Node
	Spare      int
	AfterDrain bool
	// Growth is from Cluster.Growth.
	Growth     []impact.NodeGroupChange
	Preemption impact.Preemption
}

// Node is an instance as the cluster knows it.
type Node struct {
	Name   string
	UID    types.UID
	Labels map[string]string
	Ready  bool
	Joined time.Time
	// DaemonsStarting says that some of its DaemonSet pods are not Ready. They may
	// yet lift a start-up taint, or offer a device.
	DaemonsStarting bool
	// SoftTainted and Cordoned are true only if a rollout did that.
	SoftTainted, Cordoned bool
	// Pods is how many a drain would evict. DrainBlocked says that one may not be evicted, or that the node is to be kept.
	Pods         int
	DrainBlocked bool
	// Workloads is how many of those are Ready, and expected to run again elsewhere.
	Workloads int
	// DownPodStays says that another of those is not Ready and tolerates a cordon, so that only a drain can move it.
	DownPodStays bool
	// Reclaimed says that the cloud or an autoscaler is taking it away.
	Reclaimed bool
	// Surge says that this roll launched it, and that the pool is not to shrink.
	// If one too many are left, that is no reason to take a node that was to stay.
	Surge bool
	// Self says that this process runs on it, and so ends with its drain.
	Self bool
}

// DescribeNode returns a node as a rollout sees it, given the pods bound to it
// and the name of the node that this process runs on.
func DescribeNode(node *corev1.Node, pods []*cluster.Pod, self string) Node {
	described := Node{
		Name: node.Name, UID: node.UID, Labels: node.Labels, Ready: cluster.NodeReady(node), Joined: node.CreationTimestamp.Time,
		Self:     node.Name == self,
		Cordoned: kube.Cordoned(node), SoftTainted: kube.SoftTainted(node), Reclaimed: cluster.Reclaimed(node),
		DrainBlocked: cluster.Protection(node) != "",
	}
	for _, pod := range pods {
		if cluster.MustEvict(pod) {
			described.Pods++
			if health.ComesBack(pod, nil) && cluster.PodReady(pod) {
				described.Workloads++
			} else if health.ComesBack(pod, nil) && pod.DeletionTimestamp == nil && kube.ToleratesCordon(pod) {
				described.DownPodStays = true
			}
			described.DrainBlocked = described.DrainBlocked || len(cluster.DrainBlockers(pod)) > 0
		} else if !cluster.PodFinished(pod) && !cluster.PodReady(pod) {
			described.DaemonsStarting = true
		}
	}
	return described
}

// SyncWithPool returns the edit that gives an instance's node its pool's labels and taints.
func SyncWithPool(want backend.Desired, instance backend.Instance) kube.Edit {
	var old backend.LabelsAndTaints
	if instance.Earlier {
		old = want.Removed
	}
	return kube.SyncWithPool(want.Pool(), old.Labels, old.Taints, want.LiftedTaints)
}
