package health

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/cluster"
)

// maxRestarts is how often a pod may restart without staying Ready.
const maxRestarts = 3

// stayReady is how long a pod must be Ready for its restarts to be forgotten. The kubelet takes ten minutes.
func (m *Monitor) stayReady() time.Duration { return min(m.options.ReadyTimeout, 10*time.Minute) }

// settleTime is how long a pod must be Ready for that to mean something. One with no readiness probe is Ready until its first crash.
const settleTime = 30 * time.Second

// longestDoubt bounds a wait for pods that are never all Ready, though none is down for long enough to fail.
func (m *Monitor) longestDoubt() time.Duration { return 3 * m.options.ReadyTimeout }

// readyFor returns zero for a pod that is not Ready.
func readyFor(pod *cluster.Pod) time.Duration {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady && cluster.PodReady(pod) {
			return max(time.Since(condition.LastTransitionTime.Time), time.Nanosecond)
		}
	}
	return 0
}

// unreadyFor is for a pod that is not Ready.
func unreadyFor(pod *cluster.Pod) time.Duration {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady {
			return time.Since(condition.LastTransitionTime.Time)
		}
	}
	return time.Since(pod.CreationTimestamp.Time)
}

func (m *Monitor) ready(pod *cluster.Pod) bool {
	return cluster.PodReady(pod) && !m.cluster.Terminating(pod)
}

// healthy reports a Ready pod that is not crash-looping. A pod with no readiness probe is Ready between its crashes.
func (m *Monitor) healthy(pod *cluster.Pod) bool { return m.ready(pod) && !m.crashLooping(pod) }

// provesRevision reports a pod which shows that its template works. One that was deployed
// during the rollout must first have stayed Ready, since it may have yet to crash.
func (m *Monitor) provesRevision(pod *cluster.Pod) bool {
	return m.healthy(pod) && (!pod.CreationTimestamp.After(m.started) || readyFor(pod) >= settleTime)
}

// crashLooping goes by the last restart too, since a pod that has run for months may have restarted many times.
func (m *Monitor) crashLooping(pod *cluster.Pod) bool {
	last := cluster.LastRestart(pod)
	longAgo := !last.IsZero() && time.Since(last) >= m.stayReady()
	return cluster.Restarts(pod) >= maxRestarts && readyFor(pod) < m.stayReady() && !longAgo
}

// servesOrFails reports a pod that is not merely starting or stopping.
func (m *Monitor) servesOrFails(pod *cluster.Pod) bool {
	return m.ready(pod) || (m.active(pod) && (cluster.Restarts(pod) > 0 || cluster.PodUnschedulable(pod)))
}

// active reports a pod that runs, or is meant to.
func (m *Monitor) active(pod *cluster.Pod) bool {
	return !cluster.PodFinished(pod) && !m.cluster.Terminating(pod)
}

// count returns how many of a workload's pods pass a test.
func (m *Monitor) count(workload string, test func(*cluster.Pod) bool) int {
	count := 0
	for _, pod := range m.cluster.PodsOf(workload) {
		if test(pod) {
			count++
		}
	}
	return count
}

// allowances returns those of the rollout, as they hold for one workload.
func (m *Monitor) allowances(workload string) v1.Allowances {
	return cluster.Inherit(m.options.Allow, workload, m.cluster.Owner(workload))
}

func (m *Monitor) exempt(workload string) bool {
	return m.allowances(workload).Cover(v1.Unhealthy, workload)
}

// ComesBack reports whether a pod that is drained is expected to run again on another node.
func ComesBack(pod *cluster.Pod, allow v1.Allowances) bool {
	workload := cluster.Workload(pod)
	return cluster.MustEvict(pod) && !cluster.Unmanaged(pod) && !cluster.RunsToCompletion(pod) && cluster.OnlyNode(pod) == "" &&
		!cluster.MayStayPending(allow, workload)
}

func podProblem(pod *cluster.Pod, reason string) Problem {
	return Problem{Workload: cluster.Workload(pod), Pod: pod.Namespace + "/" + pod.Name, Node: pod.NodeName, Reason: reason}
}

// whyNotReady returns what the pod's status says is wrong, or "".
func whyNotReady(pod *cluster.Pod) string {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
			return cmp.Or(condition.Message, condition.Reason)
		}
	}
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		var parts []string
		if waiting := status.State.Waiting; waiting != nil && waiting.Reason != "" && waiting.Reason != "PodInitializing" {
			parts = append(parts, waiting.Reason)
		}
		if last := status.LastTerminationState.Terminated; last != nil {
			parts = append(parts, fmt.Sprintf("last ended with %s, exit code %d", cmp.Or(last.Reason, "Error"), last.ExitCode))
		}
		if len(parts) > 0 {
			return "container " + status.Name + ": " + strings.Join(parts, ", ")
		}
	}
	return ""
}

func inParentheses(text string) string {
	if text == "" {
		return ""
	}
	return " (" + text + ")"
}

// first returns the worse result or, of two alike, the first by name, so that progress does not flicker.
func first(a, b Result) Result {
	if a.State == b.State && cmp.Or(cmp.Compare(b.Workload, a.Workload), cmp.Compare(b.Pod, a.Pod)) < 0 {
		return b
	}
	return Worse(a, b)
}
