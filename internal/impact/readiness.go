package impact

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolwright/poolwright/internal/cluster"
)

// This file tells the pods that are on their way to being Ready from those that are down.

const (
	// stuckAfter is how long a pod may take to get a node, to start or to go. It is a Deployment's default progress deadline.
	stuckAfter = 10 * time.Minute
	// briefly is how long a running pod may fail its readiness probe before it counts as down.
	briefly = 2 * time.Minute
	// crashLoopRestarts is how many restarts make a crash loop, if the last was within stuckAfter.
	crashLoopRestarts = 3
)

// startingReasons are those for which a container waits when nothing is wrong.
var startingReasons = []string{"", "ContainerCreating", "PodInitializing"}

// stuckSince reports false if the time is not known.
func (c *check) stuckSince(since *metav1.Time) bool {
	return !since.IsZero() && c.snapshot.Time.Sub(since.Time) > stuckAfter
}

// comingUp returns the pods with no node that the change gives one, or that the scheduler is about to try.
func (c *check) comingUp() map[*cluster.Pod]bool {
	pods := map[*cluster.Pod]bool{}
	for _, p := range c.pending {
		getsNode := slices.ContainsFunc(p.growthZones, func(z groupZone) bool { return z.group.launchCount > 0 })
		if cluster.PodUnschedulable(p.Original) {
			pods[p.Original] = getsNode
		} else {
			pods[p.Original] = !c.stuckSince(&p.Original.CreationTimestamp)
		}
	}
	return pods
}

// starting reports a pod that has a node, and has neither failed nor got stuck on its way to running.
func (c *check) starting(pod *cluster.Pod) bool {
	bound := pod.NodeName != "" && pod.DeletionTimestamp == nil
	return bound && pod.Status.Phase == corev1.PodPending && !failing(pod) && !c.stuckSince(pod.Status.StartTime)
}

// brieflyUnready reports a running pod that has only just started or stopped being Ready, and is in no crash loop.
func (c *check) brieflyUnready(pod *cluster.Pod) bool {
	now, restarted := c.snapshot.Time, cluster.LastRestart(pod)
	crashLoop := cluster.Restarts(pod) >= crashLoopRestarts && (restarted.IsZero() || now.Sub(restarted) < stuckAfter)
	if now.IsZero() || pod.Status.Phase != corev1.PodRunning || crashLoop || cannotStart(pod) {
		return false
	}
	return slices.ContainsFunc(pod.Status.Conditions, func(condition corev1.PodCondition) bool {
		unready := condition.Type == corev1.PodReady && condition.Status != corev1.ConditionTrue
		return unready && now.Sub(condition.LastTransitionTime.Time) < briefly
	})
}

// failing reports a pod with a container that has restarted, or cannot start.
func failing(pod *cluster.Pod) bool { return cluster.Restarts(pod) > 0 || cannotStart(pod) }

func cannotStart(pod *cluster.Pod) bool {
	statuses := slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
	return slices.ContainsFunc(statuses, func(s corev1.ContainerStatus) bool {
		return s.State.Waiting != nil && !slices.Contains(startingReasons, s.State.Waiting.Reason)
	})
}
