package impact

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/utils/ptr"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/lists"
)

// checkOrderedSets reports the pods of OrderedReady StatefulSets that come after one which is down. Their
// controller makes a pod only while all those before it are Ready.
func (c *check) checkOrderedSets() {
	movingOf, podsOf := map[*appsv1.StatefulSet][]*affectedPod{}, map[*appsv1.StatefulSet]map[int]*cluster.Pod{}
	for _, p := range c.moving {
		set := c.controllers.StatefulSet(p.Original)
		if set != nil && cluster.OrderedReady(set) {
			movingOf[set], podsOf[set] = append(movingOf[set], p), map[int]*cluster.Pod{}
		}
	}
	if len(movingOf) == 0 {
		return
	}
	for _, pod := range c.snapshot.Pods {
		if set := c.controllers.StatefulSet(pod); podsOf[set] != nil {
			podsOf[set][cluster.StatefulIndex(set, pod)] = pod
		}
	}
	recovers := c.recovering()
	for set, moving := range movingOf {
		down, inDoubt := c.firstPodsDown(set, podsOf[set], recovers)
		for _, p := range moving {
			index := cluster.StatefulIndex(set, p.Original)
			switch {
			case index >= int(ptr.Deref(set.Spec.Replicas, 1)):
			case down != nil && index > down.index:
				p.reportNotRecreated(down.message, down.fix)
			case inDoubt != nil && index > inDoubt.index:
				p.report(v1.NotSimulated, inDoubt.message, inDoubt.fix)
			}
		}
	}
}

// unreadyOrdinal is a pod of a StatefulSet that holds up those after it.
type unreadyOrdinal struct {
	index        int
	message, fix string
}

// firstPodsDown returns a set's lowest pod that shows no sign of coming up, and the lowest before it that may. Either may be nil.
func (c *check) firstPodsDown(
	set *appsv1.StatefulSet, pods map[int]*cluster.Pod, recovers map[*cluster.Pod]bool,
) (down, inDoubt *unreadyOrdinal) {
	// A pod that does not exist may be waiting for its turn, or be one that a rollout has just evicted.
	mayBeMade := slices.ContainsFunc(c.groups, (*nodeGroup).resumesRollout)
	for index := range int(ptr.Deref(set.Spec.Replicas, 1)) {
		pod, name := pods[index], cluster.StatefulPodName(set, index)
		message := "its pods are made in order, and none after " + name + " while that "
		switch {
		case pod == nil && !mayBeMade:
			return &unreadyOrdinal{index, message + "does not exist", "see in its events why " + name + " is not made"}, inDoubt
		case pod == nil, cluster.PodReady(pod):
		case recovers[pod], c.starting(pod), c.beingReplaced(pod):
			mayBeMade = true
		case pod.DeletionTimestamp != nil:
			return &unreadyOrdinal{index, message + "stays Terminating", "look at the node and the finalizers of " + name}, inDoubt
		case c.brieflyUnready(pod):
			mayBeMade = true
			message += "is not Ready, which it may soon be"
			inDoubt = cmp.Or(inDoubt, &unreadyOrdinal{index, message, "wait for " + name + " to be Ready"})
		default:
			return &unreadyOrdinal{index, message + "is not Ready", "get " + name + " Ready first"}, inDoubt
		}
	}
	return nil, inDoubt
}

// beingReplaced reports a pod that has ended, or that will before long, if only with its node.
func (c *check) beingReplaced(pod *cluster.Pod) bool {
	if pod.DeletionTimestamp == nil {
		return cluster.PodFinished(pod)
	}
	return !c.stuckSince(pod.DeletionTimestamp) || c.sim.Node(pod.NodeName) == nil
}

// recovering picks the pods that are not Ready for a reason which the change removes, or that its gates watch.
func (c *check) recovering() map[*cluster.Pod]bool {
	recovers := c.comingUp()
	for _, p := range c.moving {
		recovers[p.Original] = !cluster.NodeReady(p.from) // It is down with its node, and gets another.
	}
	// An unfinished rollout has moved these. Its gates wait for them, or take it back, and a blocker would prevent both.
	for _, g := range lists.Filter(c.groups, (*nodeGroup).resumesRollout) {
		for _, node := range g.kept {
			for _, p := range c.sim.Node(node.Name).Pods() {
				recovers[p.Original] = true
			}
		}
	}
	return recovers
}
