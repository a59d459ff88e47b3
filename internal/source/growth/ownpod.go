package growth

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/impact"
	"github.com/poolwright/poolwright/internal/source/karpenter"
)

// This file looks at the autoscalers' own pods, since neither can launch the node that it needs to run on.

// whyDown says why the autoscaler would not be running when it is needed, or returns "". One that the cloud runs has no pods.
func whyDown(s *cluster.Snapshot, changes []impact.NodeGroupChange) string {
	pods := cluster.AutoscalerPods(s.Pods)
	if len(pods) == 0 {
		return ""
	}
	ready := slices.DeleteFunc(pods, func(pod *cluster.Pod) bool { return !cluster.PodReady(pod) })
	switch {
	case len(ready) == 0:
		return "none of its pods is Ready"
	case takesAll(changes, ready) && !slices.ContainsFunc(changes, launchesNodes) && !hasPlace(s, changes, ready[0], karpenter.Growth(s)):
		return "its own " + describeNoNode(ready[0])
	}
	return ""
}

// whyKarpenterDown says why the changes would leave Karpenter not running, or returns "". In its own drains it launches a node first.
func whyKarpenterDown(s *cluster.Snapshot, changes []impact.NodeGroupChange) string {
	ready := slices.DeleteFunc(karpenter.ControllerPods(s), func(pod *cluster.Pod) bool { return !cluster.PodReady(pod) })
	if len(ready) == 0 || !takesAll(changes, ready) || slices.ContainsFunc(changes, karpenter.Drains) {
		return ""
	}
	launchesOthers := func(group impact.NodeGroupChange) bool {
		return group.Scaling.SizedToPods == nil && launchesNodes(group)
	}
	if slices.ContainsFunc(withAutoscalerGroups(s, changes), launchesOthers) || hasPlace(s, changes, ready[0], nil) {
		return ""
	}
	return "Karpenter's own " + describeNoNode(ready[0])
}

func describeNoNode(pod *cluster.Pod) string {
	return "pod " + pod.Namespace + "/" + pod.Name + " would have no node"
}

// takesAll reports whether some pods are all down at one time. A drain is taken to leave one of several running.
func takesAll(changes []impact.NodeGroupChange, pods []*cluster.Pod) bool {
	for _, pod := range pods {
		takes := func(change impact.NodeGroupChange) bool {
			removal := change.Removal
			// A rollout that is under way names its nodes with neither a tool nor a turn. Its plan has been checked.
			evicts, ends := removal.Tool != nil || removal.Turn > 0, removal.Tool != nil && removal.Tool.Method != impact.Evicts
			return !removal.Later && (ends || (evicts && len(pods) == 1)) && slices.Contains(removal.Nodes, pod.NodeName)
		}
		if !slices.ContainsFunc(changes, takes) {
			return false
		}
	}
	return true
}

// launchesNodes reports a change that may bring new nodes with no help from the cluster autoscaler.
func launchesNodes(change impact.NodeGroupChange) bool {
	scaling, kept := change.Scaling, len(change.Nodes)-len(change.Removal.Nodes)
	return scaling.SizedToPods != nil || (len(change.Templates) > 0 && max(scaling.Count, scaling.Max) > kept)
}

// hasPlace reports whether a pod could run on a node that stays, or on one of some groups that grow.
func hasPlace(s *cluster.Snapshot, changes []impact.NodeGroupChange, pod *cluster.Pod, growth []impact.NodeGroupChange) bool {
	var gone []string
	for _, change := range changes {
		if !change.Removal.Later {
			gone = append(gone, change.Removal.Nodes...)
		}
	}
	pending, after := *pod, *s
	pending.NodeName, pending.Status = "", cluster.PodStatus{Phase: corev1.PodPending}
	after.Pods = slices.Clone(s.Pods)
	after.Pods[slices.Index(s.Pods, pod)] = &pending
	return impact.WouldSchedule(&after, []*cluster.Pod{&pending}, gone, nil, growth...)
}
