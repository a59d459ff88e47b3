package cluster

import (
	"slices"
	"time"

	v1 "github.com/poolwright/poolwright/api/v1"
)

const (
	safeToEvict       = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	disposableVolumes = safeToEvict + "-local-volumes"
	// doNotEvict is Karpenter's earlier name for DoNotDisrupt.
	doNotEvict = "karpenter.sh/do-not-evict"
	// restrictScaleDown is Ocean's, and a label where the others are annotations.
	restrictScaleDown = "spotinst.io/restrict-scale-down"
)

// DrainBlocker is a reason not to evict a pod until the user allows it.
type DrainBlocker struct {
	Code v1.FindingCode
	// Reason follows the pod's name in a sentence, as in "has no controller to bring it back".
	Reason, Fix string
	// Period is set if the pod asks to stay only for so long from its start.
	Period time.Duration
}

// drainRule says how a drain treats some pods. It sets one of its fields.
type drainRule struct {
	// skip picks the pods that a drain leaves to end with their node. No later rule applies to them.
	skip func(*Pod) bool
	// block returns nil for a pod that it has nothing against.
	block func(*Pod) *DrainBlocker
}

// drainRules are applied in order. The check and the drain both read them, so
// they cannot disagree. Rules that skip come first, since a skipped pod blocks nothing.
var drainRules = []drainRule{
	{skip: MirrorPod},
	{skip: PodFinished},
	{skip: func(pod *Pod) bool { return ControlledBy(pod, "DaemonSet") }},
	{block: blockUnmanaged},
	{block: blockDoNotEvict},
}

// MustEvict reports whether a pod must leave its node before the node goes.
func MustEvict(pod *Pod) bool {
	return !slices.ContainsFunc(drainRules, func(rule drainRule) bool { return rule.skip != nil && rule.skip(pod) })
}

// DrainBlockers returns what stands against a pod's eviction, in the order of the rules.
// Disruption budgets are not among them, since the Eviction API enforces those.
func DrainBlockers(pod *Pod) []DrainBlocker {
	var blockers []DrainBlocker
	for _, rule := range drainRules {
		if rule.skip != nil {
			if rule.skip(pod) {
				break
			}
		} else if blocker := rule.block(pod); blocker != nil {
			blockers = append(blockers, *blocker)
		}
	}
	return blockers
}

func blockUnmanaged(pod *Pod) *DrainBlocker {
	if !Unmanaged(pod) {
		return nil
	}
	return &DrainBlocker{
		Code:   v1.UnmanagedPod,
		Reason: "has no controller to bring it back",
		Fix:    "run it from a Deployment, StatefulSet or Job, or delete it first",
	}
}

// blockDoNotEvict honours a pod's request to the cluster autoscaler, Karpenter or Ocean
// to leave it where it is. A request for a limited time is treated as permanent.
func blockDoNotEvict(pod *Pod) *DrainBlocker {
	period, _ := time.ParseDuration(pod.Annotations[DoNotDisrupt]) // Any other value gives 0.
	var key string
	switch {
	// The autoscaler's own pod has this so that it does not remove its own node. It loses nothing by moving.
	case pod.Annotations[safeToEvict] == "false" && !slices.ContainsFunc(appNames(pod), clusterAutoscaler.Match):
		key, period = safeToEvict, 0
	case pod.Annotations[DoNotDisrupt] == "true" || period > 0:
		key = DoNotDisrupt
	case pod.Annotations[doNotEvict] == "true":
		key = doNotEvict
	case pod.Labels[restrictScaleDown] == "true":
		return &DrainBlocker{
			Code:   v1.DoNotEvict,
			Reason: "asks not to be evicted, with " + restrictScaleDown + "=true",
			Fix:    "wait for it to finish, or remove the label",
		}
	default:
		return nil
	}
	return &DrainBlocker{
		Code:   v1.DoNotEvict,
		Reason: "asks not to be evicted, with " + key + "=" + pod.Annotations[key],
		Fix:    "wait for it to finish, or remove the annotation",
		Period: max(period, 0),
	}
}

// MayStayPending reports whether the user has accepted that a workload's pods are left with no node.
func MayStayPending(allow v1.Allowances, workload string) bool {
	return allow.Cover(v1.Unschedulable, workload) || allow.Cover(v1.NoCapacity, workload)
}
