package health

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/poolwright/poolwright/internal/cluster"
)

// newPod is a pod on a new node.
type newPod struct {
	pod       *cluster.Pod
	firstSeen time.Time
	// These are by our own clock. One of readySince and unreadySince is zero, and firstReady is until the pod has been Ready.
	readySince, unreadySince, firstReady time.Time
	// settled says that it has once stayed Ready for settleTime, or for the soak if that is shorter.
	settled bool
	// forgiven is how many of its restarts do not count, such as those before it last stayed Ready.
	forgiven int
}

func (p *newPod) restarts() int { return cluster.Restarts(p.pod) - p.forgiven }

// unstable reports a pod that is down after a restart, or after it was Ready.
func (p *newPod) unstable() bool {
	return !p.unreadySince.IsZero() && (!p.firstReady.IsZero() || p.restarts() > 0)
}

// observeNewPods leaves out the pods of a node that is down, since the node itself answers for those.
func (m *Monitor) observeNewPods() {
	before := m.pods
	m.pods = map[types.UID]*newPod{}
	for name := range m.newNodes {
		if node := m.cluster.Node(name); node == nil || !cluster.NodeReady(node) || cluster.Reclaimed(node) {
			continue
		}
		for _, pod := range m.cluster.PodsOn(name) {
			if cluster.RunsToCompletion(pod) || cluster.Unmanaged(pod) || m.exempt(cluster.Workload(pod)) {
				continue
			}
			m.adoptUndrained(cluster.Workload(pod))
			if pod.Status.Phase == corev1.PodFailed && pod.Status.Reason != "" && !cluster.Preempted(pod) {
				m.noteRejection(pod)
			}
			if !m.active(pod) {
				continue
			}
			p := cmp.Or(before[pod.UID], &newPod{firstSeen: time.Now()})
			p.pod, m.pods[pod.UID] = pod, p
			if cluster.PodReady(pod) {
				p.readySince, p.unreadySince = cmp.Or(p.readySince, time.Now()), time.Time{}
				p.firstReady = cmp.Or(p.firstReady, p.readySince)
				p.settled = p.settled || time.Since(p.readySince) >= min(m.options.Soak, settleTime)
			} else {
				p.readySince, p.unreadySince = time.Time{}, cmp.Or(p.unreadySince, time.Now())
			}
		}
	}
}

func (m *Monitor) forgiveRestarts() {
	// Many a pod exits if a service that it needs is away, and the kubelet restarts it three times within a minute.
	serviceAway := sync.OnceValue(func() bool { return m.downWhileMoving() || m.startingAnew() })
	for _, p := range m.pods {
		if readyFor(p.pod) >= m.stayReady() {
			p.forgiven = cluster.Restarts(p.pod)
		} else if p.restarts() > 1 && serviceAway() {
			p.forgiven = cluster.Restarts(p.pod) - 1 // With one left, it is still in doubt.
		}
	}
}

// NewPods is the gate that watches the new nodes to the end. It fails for a pod that keeps
// restarting there, or stays unready, though its revision was Ready on old nodes. It never waits.
func (m *Monitor) NewPods() Result {
	m.mu.Lock()
	defer m.mu.Unlock()
	var result Result
	for _, p := range m.pods {
		var reason string
		switch {
		case p.unreadySince.IsZero():
			continue
		case p.restarts() >= maxRestarts:
			reason = fmt.Sprintf("restarted %d times without staying Ready", p.restarts())
		case time.Since(p.unreadySince) >= m.options.ReadyTimeout:
			reason = fmt.Sprintf("was not Ready within %s", m.options.ReadyTimeout)
		default:
			continue
		}
		if m.blamesNode(p.pod) {
			result = first(result, atFault(p.pod, reason))
		}
	}
	return Worse(result, Worse(m.keepsRejecting(), m.flapping()))
}

// flapping fails once pods have taken turns at being down for so long that NewPodsStable would never pass.
func (m *Monitor) flapping() Result {
	var result Result
	for _, p := range m.pods {
		if p.unstable() && m.blamesNode(p.pod) {
			reason := fmt.Sprintf("has stopped being Ready, and for %s the new nodes have never had all their pods Ready", m.longestDoubt())
			result = first(result, Result{Fail, podProblem(p.pod, reason)})
		}
	}
	if result.Passed() {
		m.unstableSince = time.Time{}
		return result
	}
	m.unstableSince = cmp.Or(m.unstableSince, time.Now())
	if time.Since(m.unstableSince) <= m.longestDoubt() {
		return Result{}
	}
	return result
}

// NewPodsStable waits while a pod on a new node is down after a restart, or after it was
// Ready. NewPods may be about to fail for it, and until then no more should be at stake.
func (m *Monitor) NewPodsStable() Result {
	m.mu.Lock()
	defer m.mu.Unlock()
	var result Result
	for _, p := range m.pods {
		if p.unstable() && m.countsAgainstNode(p.pod) {
			result = first(result, Result{Wait, podProblem(p.pod, "has stopped being Ready"+inParentheses(whyNotReady(p.pod)))})
		}
	}
	return result
}

// MovedPodInDoubt reports whether a workload that is being moved has a pod on a new node for which NewPods may yet fail.
func (m *Monitor) MovedPodInDoubt() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, p := range m.pods {
		if !p.unreadySince.IsZero() && m.moves[cluster.Workload(p.pod)] != nil && m.countsAgainstNode(p.pod) {
			return true
		}
	}
	return false
}

func atFault(pod *cluster.Pod, reason string) Result {
	problem := podProblem(pod, reason+inParentheses(whyNotReady(pod)))
	problem.NewNodesAtFault = true
	return Result{Fail, problem}
}

// undecided waits for the pods on new nodes that may yet fail NewPods. Of those that
// are merely starting, it takes only the ones that were there at the given time,
// since a busy cluster always has some.
func (m *Monitor) undecided(asOf time.Time) Result {
	var result Result
	for _, p := range m.pods {
		starting := !p.unreadySince.IsZero() && !p.firstSeen.After(asOf)
		restarting := p.restarts() > 0 && !p.firstSeen.After(asOf) && readyFor(p.pod) < min(m.options.Soak, m.stayReady())
		if (starting || restarting) && m.countsAgainstNode(p.pod) {
			result = first(result, Result{Wait, podProblem(p.pod, "has yet to stay Ready"+inParentheses(whyNotReady(p.pod)))})
		}
	}
	return result
}

// settled waits until each workload that has moved to new nodes has had a pod stay Ready on one.
// The soak has tried only those that the canary took.
func (m *Monitor) settled() Result {
	settled := map[string]bool{}
	for _, p := range m.pods {
		if p.settled {
			settled[cluster.Workload(p.pod)] = true
		}
	}
	var result Result
	period := min(m.options.Soak, settleTime)
	for _, p := range m.pods {
		name := cluster.Workload(p.pod)
		_, moved := m.baseline.Workloads[name]
		switch {
		case !moved || settled[name] || p.readySince.IsZero() || !m.blamesNode(p.pod):
		case time.Since(p.firstReady) > period+m.options.ReadyTimeout:
			result = first(result, atFault(p.pod, fmt.Sprintf("never stayed Ready for %s", period)))
		default:
			result = first(result, Result{Wait, podProblem(p.pod, fmt.Sprintf("has yet to stay Ready for %s", period))})
		}
	}
	return result
}

// countsAgainstNode reports whether a pod that fails on a new node may have been well on an old one. It is a reason to wait.
func (m *Monitor) countsAgainstNode(pod *cluster.Pod) bool {
	return m.worseThanBefore(pod, func(*cluster.Pod) bool { return true })
}

// blamesNode is countsAgainstNode beyond doubt. A workload that had a broken pod beforehand
// is no worse off for another that is still starting, or that fails for a reason of its own.
func (m *Monitor) blamesNode(pod *cluster.Pod) bool {
	return m.worseThanBefore(pod, func(other *cluster.Pod) bool {
		failed := m.crashLooping(other) || unreadyFor(other) >= m.options.ReadyTimeout
		alike := m.newNodes[other.NodeName] && cluster.Revision(other) == cluster.Revision(pod)
		return failed && (alike || !other.CreationTimestamp.After(pod.CreationTimestamp.Time))
	})
}

// worseThanBefore reports whether a pod that fails on a new node is one more than its
// workload had down beforehand. Of the other pods that are not healthy, it counts those that pass a test.
func (m *Monitor) worseThanBefore(pod *cluster.Pod, counts func(other *cluster.Pod) bool) bool {
	name, revision := cluster.Workload(pod), cluster.Revision(pod)
	was, moved := m.baseline.Workloads[name]
	daemonRevisions, healthyDaemon := m.baseline.DaemonSets[name]
	// It may work only in another pool, as a GPU's plugin does.
	if cluster.ControlledBy(pod, "DaemonSet") && !healthyDaemon {
		return false
	}
	provenBefore := slices.Contains(was.Revisions, revision) || slices.Contains(daemonRevisions, revision)
	if !provenBefore && !m.readyOnOldNode(pod) {
		return false
	}
	failing, failingOnOld, healthyOnOld := 1, 0, 0
	for _, other := range m.cluster.PodsOf(name) {
		if !m.active(other) || other.UID == pod.UID {
			continue
		}
		alikeOnOld := other.NodeName != "" && !m.newNodes[other.NodeName] && cluster.Revision(other) == revision
		healthy := m.healthy(other)
		switch {
		case healthy && alikeOnOld:
			healthyOnOld++
		case alikeOnOld:
			failingOnOld++
		}
		if !healthy && counts(other) {
			failing++
		}
	}
	alreadyDown := moved && failing <= max(was.Unready, was.FailedOnOld.Pods)
	// The cause then lies elsewhere, such as in a database that it needs.
	failsEverywhere := healthyOnOld == 0 && failingOnOld > was.Unready
	return !alreadyDown && !failsEverywhere
}

// readyOnOldNode reports whether a pod of the same revision runs well on a node that is not new.
func (m *Monitor) readyOnOldNode(pod *cluster.Pod) bool {
	return slices.ContainsFunc(m.cluster.PodsOf(cluster.Workload(pod)), func(other *cluster.Pod) bool {
		steady := m.provesRevision(other) && (cluster.Restarts(other) == 0 || readyFor(other) >= m.stayReady())
		return steady && !m.newNodes[other.NodeName] && cluster.Revision(other) == cluster.Revision(pod)
	})
}
