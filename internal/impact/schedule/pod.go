package schedule

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/poolwright/poolwright/internal/cluster"
)

// Pod is a pod of the cluster, placed or not.
type Pod struct {
	// Original is the pod as it was given. So is Object, until Evict makes that the replacement. Its spec.nodeName is never updated.
	Object, Original *cluster.Pod
	*compiled
	// next is nil unless the pod's replacement differs from it, and is yet to be made.
	next *Pod

	node   *Node
	mounts []*mount
	// resizing is nil unless the original pod is being resized, and then is what it takes up meanwhile.
	resizing *requestList
	// started is in Unix seconds.
	started     int64
	terminating bool
	// resettable says that Reset has what it needs to put the pod back.
	resettable bool
}

// compiled is the part of a pod that cluster.ScheduledAlike vouches for, and so is shared by replicas.
type compiled struct {
	workload     string
	endsWithNode bool
	requested    requestList
	nonZero      nonZeroRequests
	ports        []corev1.ContainerPort
	rules        *rules
	groups       []*podGroup
	// replicas is nil unless the scheduler spreads the pods of its controller by default.
	replicas *podGroup
	// level is nil for a pod that ends with its node.
	level *priorityLevel
}

func (c *Cluster) compile(pod *cluster.Pod) *compiled {
	shared := &compiled{workload: cluster.Workload(pod), endsWithNode: endsWithNode(pod), ports: hostPorts(pod), rules: c.rulesOf(pod)}
	if !shared.endsWithNode {
		shared.level = c.levelOf(pod.Priority())
	}
	shared.requested, shared.nonZero = c.resources.requestedBy(pod)
	return shared
}

func (c *Cluster) newPod(pod *cluster.Pod) *Pod { return c.newReplica(pod, c.compile(pod)) }

func (c *Cluster) newReplica(pod *cluster.Pod, shared *compiled) *Pod {
	return &Pod{
		Object: pod, Original: pod, compiled: shared,
		mounts: c.storage.mounts(pod), resizing: c.resources.heldInResize(pod),
		started: startTime(pod), terminating: pod.DeletionTimestamp != nil,
	}
}

// Node returns the node that the pod is on, or nil.
func (p *Pod) Node() *Node { return p.node }

// Workload returns what cluster.Workload does.
func (p *Pod) Workload() string { return p.workload }

// HasPodAffinity reports whether the pod must be near others.
func (p *Pod) HasPodAffinity() bool { return len(p.rules.affinity) > 0 }

// Terminating reports a pod that is being deleted, and has not been evicted.
func (p *Pod) Terminating() bool { return p.terminating }

// allocated returns what the pod takes up now.
func (p *Pod) allocated() requestList {
	if p.resizing != nil {
		return *p.resizing
	}
	return p.requested
}

func (p *Pod) labels() labels.Set { return p.Object.Labels }
