// Package health holds the gates of a rollout: it judges new nodes, and the
// workloads that move, from a cache of the cluster. It does no I/O.
//
// Each gate passes, waits or fails. A failure says whether the new nodes are at
// fault, which is the only kind that a rollout goes back for.
package health

import (
	"cmp"
	"fmt"
	"strings"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/cluster"
)

// Cluster is a cache of a cluster. What it returns must not be modified.
type Cluster interface {
	// Node returns nil if there is none of that name.
	Node(name string) *corev1.Node
	PodsOn(node string) []*cluster.Pod
	// PodsOf takes a name from cluster.Workload.
	PodsOf(workload string) []*cluster.Pod
	// PodsOfKind takes a name from cluster.OwnerKind.
	PodsOfKind(ownerKind string) []*cluster.Pod
	DaemonSets() []*appsv1.DaemonSet
	// Controller reports false if no Deployment, StatefulSet or ReplicaSet has that name.
	Controller(workload string) (cluster.Controller, bool)
	// Owner names the controller of a workload, or is "".
	Owner(workload string) string
	// Terminating reports a pod that is deleted, or so recently evicted that the cache does not show it.
	Terminating(pod *cluster.Pod) bool
	// Preempted reports a workload that has lost a pod to one of higher priority.
	Preempted(workload string) bool
}

// Result is what a gate says now. The zero Result passes.
type Result struct {
	State State
	Problem
}

// State is a gate's answer.
type State int

// The answers, from best to worst.
const (
	Pass State = iota
	Wait
	Fail
)

// Passed reports whether the gate is open.
func (r Result) Passed() bool { return r.State == Pass }

// Worse returns the worse of two results, or the first if they are alike.
func Worse(a, b Result) Result {
	if b.State > a.State {
		return b
	}
	return a
}

// Problem is what holds a gate. Workload, Pod and Node are set where they apply.
type Problem struct {
	// Workload is as in "Deployment/shop/api", and Pod as in "shop/api-5d4f-x7k2p".
	Workload, Pod, Node string
	// Reason completes a sentence about the pod, or else the workload, or else the node.
	Reason string
	// NewNodesAtFault says that a failure would not have happened on the old nodes.
	NewNodesAtFault bool
}

// String returns the problem as a sentence.
func (p Problem) String() string {
	switch {
	case p.Pod != "" && p.Node != "":
		return fmt.Sprintf("%s: the pod %s on %s %s", p.Workload, p.Pod, p.Node, p.Reason)
	case p.Pod != "":
		return fmt.Sprintf("%s: the pod %s %s", p.Workload, p.Pod, p.Reason)
	default:
		return strings.TrimSpace(cmp.Or(p.Workload, p.Node) + " " + p.Reason)
	}
}

// Options are the limits and exemptions of one rollout.
type Options struct {
	ReadyTimeout, Soak time.Duration
	Allow              v1.Allowances
	// PoolTaints are those that the pool's nodes are meant to keep.
	PoolTaints []corev1.Taint
	// GoingBack expects of each workload the Ready pods that it had before the new nodes failed it.
	GoingBack bool
}

// Monitor follows one rollout. It is safe for concurrent use.
type Monitor struct {
	cluster Cluster
	options Options
	started time.Time

	mu       sync.Mutex
	baseline Baseline
	// unsaved is set while the baseline has changes that TakeBaseline has not returned.
	unsaved bool
	// newNodes holds the names of the nodes that are being judged.
	newNodes map[string]bool
	pods     map[types.UID]*newPod
	moves    map[string]*move
	soak     soak
	// rejections is by workload.
	rejections map[string]*rejections
	// unstableSince is zero unless some pod on a new node, not always the same one, has been down ever since.
	unstableSince time.Time
	// lastFollowed is when followWorkloads last looked.
	lastFollowed time.Time
}

// NewMonitor returns a monitor that goes on from a baseline.
func NewMonitor(c Cluster, baseline Baseline, options Options) *Monitor {
	return &Monitor{
		cluster: c, options: options, started: time.Now(), baseline: baseline.clone(),
		pods: map[types.UID]*newPod{}, moves: map[string]*move{}, rejections: map[string]*rejections{},
	}
}

// Observe reads the cache, and must come before the gates are asked. The new
// nodes are those that this rollout launched, and means to keep.
func (m *Monitor) Observe(newNodes []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.newNodes = map[string]bool{}
	for _, name := range newNodes {
		m.newNodes[name] = true
	}
	m.followWorkloads()
	m.observeNewPods()
	m.followOwners()
	m.observeMoves()
	m.forgiveRestarts()
}

// ExtendDeadlines takes a time in which the cluster was not observed off every
// clock, so that nothing passes or fails for what was not seen.
func (m *Monitor) ExtendDeadlines(outage time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, p := range m.pods {
		Postpone(&p.unreadySince, outage)
		Postpone(&p.readySince, outage)
		Postpone(&p.firstReady, outage)
	}
	Postpone(&m.unstableSince, outage)
	for _, mv := range m.moves {
		Postpone(&mv.lastProgress, outage)
	}
	Postpone(&m.soak.start, outage)
	Postpone(&m.soak.firstStart, outage)
}

// Postpone moves the start of a clock that is running, but not into the future.
func Postpone(start *time.Time, by time.Duration) {
	if !start.IsZero() {
		*start = start.Add(min(by, time.Since(*start)))
	}
}

// NodeAdded gives the workloads that were waiting for a node the full time to start on it.
func (m *Monitor) NodeAdded() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, mv := range m.moves {
		mv.lastProgress = time.Now()
	}
}

// NoCluster is the Cluster of a rollout that has none. Every gate passes on it.
type NoCluster struct{}

// Node implements Cluster.
func (NoCluster) Node(string) *corev1.Node { return nil }

// PodsOn implements Cluster.
func (NoCluster) PodsOn(string) []*cluster.Pod { return nil }

// PodsOf implements Cluster.
func (NoCluster) PodsOf(string) []*cluster.Pod { return nil }

// PodsOfKind implements Cluster.
func (NoCluster) PodsOfKind(string) []*cluster.Pod { return nil }

// DaemonSets implements Cluster.
func (NoCluster) DaemonSets() []*appsv1.DaemonSet { return nil }

// Controller implements Cluster.
func (NoCluster) Controller(string) (cluster.Controller, bool) { return cluster.Controller{}, false }

// Owner implements Cluster.
func (NoCluster) Owner(string) string { return "" }

// Terminating implements Cluster.
func (NoCluster) Terminating(*cluster.Pod) bool { return false }

// Preempted implements Cluster.
func (NoCluster) Preempted(string) bool { return false }
