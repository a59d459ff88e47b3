package health

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolwright/poolwright/internal/cluster"
)

// Baseline is how things stood on the old nodes. It cannot be worked out again
// once they have gone, so a rollout stores it: fields may be added, but not changed.
type Baseline struct {
	// Taints are those that every old node has, each as key:effect. They are no start-up taints.
	Taints []string `json:"taints,omitempty"`
	// DaemonSets holds those that are healthy on the old nodes, with the revisions of their Ready pods.
	DaemonSets map[string][]string `json:"daemonSets,omitempty"`
	// Workloads holds those that have had a pod on a drained node, or have left the old nodes by themselves.
	Workloads map[string]Workload `json:"workloads,omitempty"`
	// Undrained holds, until they are among those, the ones that ran only on the old nodes.
	Undrained map[string]Workload `json:"undrained,omitempty"`
}

// Workload is how a workload stood when a drain last began to move it.
type Workload struct {
	// Revisions are those that have been Ready on old nodes.
	Revisions []string `json:"revisions,omitempty"`
	Ready     int      `json:"ready,omitempty"`
	Unready   int      `json:"unready,omitempty"`
	// Scheduled is how many pods had a node, Ready or not.
	Scheduled int `json:"scheduled,omitempty"`
	// BuiltIn says that a Deployment, StatefulSet or ReplicaSet told how many pods it wants.
	BuiltIn bool `json:"builtIn,omitempty"`
	// From names the drained nodes, until the workload has left them and recovered.
	From []string `json:"from,omitempty"`
	// ReadyBeforeEdit is what Ready was when the file was edited in mid-rollout, or before its pods were
	// made again by no drain, until the workload has that many again. Only the last gate waits for them.
	ReadyBeforeEdit int `json:"readyBeforeEdit,omitempty"`
	// StartingAgain says that ReadyBeforeEdit stands for pods that a drain found starting, and for no edit.
	StartingAgain bool `json:"startingAgain,omitempty"`
	// FailedOnOld holds the pods that have failed on old nodes since, which are no fault of a new node that they come to.
	FailedOnOld Failed `json:"failedOnOld,omitzero"`
	// Began is when the move began, if a custom resource controls the pods. OwnerPerPod is as in cluster.Operator.
	Began       time.Time `json:"began,omitzero"`
	OwnerPerPod bool      `json:"ownerPerPod,omitempty"`
}

// Failed counts a workload's failed pods.
type Failed struct {
	Pods int `json:"pods"`
	// Healthy is how many others were last seen healthy. Each one more shows that one has recovered.
	Healthy int `json:"healthy"`
}

// ForgetDrains follows an edit of the file. The pods that are down may be on nodes that are now outdated, and only
// more drains will mend them, so no drain waits for them. The last gate still does, and they are no excuse for others.
func (b Baseline) ForgetDrains() {
	for name, w := range b.Workloads {
		w.From, w.ReadyBeforeEdit = nil, max(w.ReadyBeforeEdit, w.Ready)
		w.StartingAgain, w.FailedOnOld = false, Failed{}
		b.Workloads[name] = w
	}
}

// NewBaseline reads the old nodes of a rollout that is about to begin.
func NewBaseline(c Cluster, oldNodes []string) Baseline {
	b := Baseline{DaemonSets: map[string][]string{}}
	readyNodes, taints := 0, map[string]int{}
	// For each DaemonSet, its Ready pods less its others.
	margin := map[string]int{}
	for _, name := range oldNodes {
		node := c.Node(name)
		if node == nil || !cluster.NodeReady(node) {
			continue
		}
		readyNodes++
		for _, taint := range node.Spec.Taints {
			taints[taintID(taint)]++
		}
		for _, pod := range c.PodsOn(name) {
			if !cluster.ControlledBy(pod, "DaemonSet") {
				continue
			}
			set := cluster.Workload(pod)
			if cluster.PodReady(pod) {
				margin[set]++
				b.DaemonSets[set] = withItem(b.DaemonSets[set], cluster.Revision(pod))
			} else {
				margin[set]--
			}
		}
	}
	// One sick old node must not excuse new ones from running the CNI.
	maps.DeleteFunc(b.DaemonSets, func(set string, _ []string) bool { return margin[set] < 0 })
	for _, id := range slices.Sorted(maps.Keys(taints)) {
		if taints[id] == readyNodes {
			b.Taints = append(b.Taints, id)
		}
	}
	return b
}

// TakeBaseline returns the baseline, and whether it has changed since it was last taken.
func (m *Monitor) TakeBaseline() (Baseline, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.unsaved {
		return Baseline{}, false
	}
	m.unsaved = false
	return m.baseline.clone(), true
}

// clone is shallow below the maps, since no list is changed in place.
func (b Baseline) clone() Baseline {
	workloads := map[string]Workload{}
	maps.Copy(workloads, b.Workloads)
	b.Workloads, b.Undrained = workloads, maps.Clone(b.Undrained)
	return b
}

func taintID(taint corev1.Taint) string { return taint.Key + ":" + string(taint.Effect) }

// withItem returns a list that has the item, and leaves the given one as it is.
func withItem(list []string, item string) []string {
	if slices.Contains(list, item) {
		return list
	}
	return append(slices.Clip(list), item)
}
