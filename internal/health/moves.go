package health

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/poolwright/poolwright/internal/cluster"
)

// move is a workload that is being moved. It holds what a rerun can do without; the rest is in the baseline.
type move struct {
	// ready holds the node of each pod that was Ready when the move began, and unready the other pods.
	ready   map[types.UID]string
	unready map[types.UID]bool
	// readyNames are those of the Ready ones.
	readyNames map[string]bool
	// alreadyDown is how many Ready pods an earlier run had taken by then.
	alreadyDown int

	// remaining is how many pods are still on the drained nodes, and mostReady the
	// most that have been Ready since that changed. Either changing is progress.
	remaining, mostReady int
	lastProgress         time.Time
}

// wasDown reports a pod that replaces none of the Ready ones. A StatefulSet's
// is known by its name, even if it was yet to be made when the move began.
func (mv *move) wasDown(pod *cluster.Pod) bool {
	return mv.unready[pod.UID] || (cluster.ControlledBy(pod, "StatefulSet") && !mv.readyNames[pod.Name])
}

// BeginDrain notes how the workloads on a node stand, before its first eviction.
func (m *Monitor) BeginDrain(node string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, pod := range m.cluster.PodsOn(node) {
		m.track(pod)
	}
}

// BeforeEviction is BeginDrain for one pod, which may have come to its node since.
func (m *Monitor) BeforeEviction(pod *cluster.Pod) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.track(pod)
}

func (m *Monitor) track(pod *cluster.Pod) {
	if !ComesBack(pod, m.allowances(cluster.Workload(pod))) || !m.active(pod) || pod.NodeName == "" {
		return
	}
	name := cluster.Workload(pod)
	w := m.baseline.Workloads[name]
	if slices.Contains(w.From, pod.NodeName) {
		return
	}
	if len(w.From) == 0 {
		w = m.recount(name, m.beforeDrain(name))
		delete(m.moves, name)
		if cluster.OwnerKind(pod) != "" {
			// The API server's times are whole seconds.
			w.Began, w.OwnerPerPod = time.Now().Truncate(time.Second), cluster.OperatorOf(pod).OwnerPerPod
		}
	}
	for _, other := range m.cluster.PodsOf(name) {
		if m.provesRevision(other) && !m.newNodes[other.NodeName] {
			w.Revisions = withItem(w.Revisions, cluster.Revision(other))
		}
	}
	w.From, w.Scheduled = withItem(w.From, pod.NodeName), max(w.Scheduled, m.scheduled(name))
	m.baseline.Workloads[name], m.unsaved = w, true
	delete(m.baseline.Undrained, name)
	m.moveOf(name)
}

// recount returns how a workload stands as a move begins.
func (m *Monitor) recount(name string, before Workload) Workload {
	w := Workload{Revisions: before.Revisions}
	_, w.BuiltIn = m.cluster.Controller(name)
	for _, pod := range m.cluster.PodsOf(name) {
		// One that has crashed lately is an excuse for another that does, but it serves, and so must be made up for.
		if m.healthy(pod) || (m.ready(pod) && readyFor(pod) >= settleTime) {
			w.Ready++
		}
		// One that is failing on a new node is no excuse for the next.
		if m.active(pod) && !m.healthy(pod) && !(m.newNodes[pod.NodeName] && m.blamesNode(pod)) {
			w.Unready++
		}
	}
	if w.Ready < before.ReadyBeforeEdit {
		w.ReadyBeforeEdit, w.StartingAgain, w.Unready = before.ReadyBeforeEdit, before.StartingAgain, min(w.Unready, before.Unready)
	}
	if had := max(before.Ready, before.ReadyBeforeEdit); m.options.GoingBack && had > w.Ready {
		w.Ready, w.Unready = had, before.Unready
	}
	return w
}

func (m *Monitor) moveOf(name string) *move {
	if m.moves[name] == nil {
		mv := &move{ready: map[types.UID]string{}, unready: map[types.UID]bool{}, readyNames: map[string]bool{}, lastProgress: time.Now()}
		for _, pod := range m.cluster.PodsOf(name) {
			if m.ready(pod) {
				mv.ready[pod.UID], mv.readyNames[pod.Name] = pod.NodeName, true
			} else if m.active(pod) {
				mv.unready[pod.UID] = true
			}
		}
		mv.alreadyDown = max(m.baseline.Workloads[name].Ready-len(mv.ready), 0)
		m.moves[name] = mv
	}
	return m.moves[name]
}

func (m *Monitor) observeMoves() {
	for name, w := range m.baseline.Workloads {
		if len(w.From) == 0 {
			continue
		}
		mv := m.moveOf(name)
		remaining, ready, stopping := 0, 0, false
		for _, pod := range m.cluster.PodsOf(name) {
			if m.ready(pod) {
				ready++
			}
			if slices.Contains(w.From, pod.NodeName) && !cluster.PodFinished(pod) {
				remaining++
				stopping = stopping || m.cluster.Terminating(pod)
			}
			if mv.wasDown(pod) && m.healthy(pod) && mv.alreadyDown == 0 {
				// It was only starting, and so must not stand in for a pod that has moved.
				delete(mv.unready, pod.UID)
				mv.ready[pod.UID], mv.readyNames[pod.Name] = pod.NodeName, true
				w.Ready, w.Unready, m.unsaved = w.Ready+1, min(w.Unready, len(mv.unready)), true
			}
		}
		// A StatefulSet makes no replacement until the old pod has stopped, and the drain's own limit bounds that.
		if remaining != mv.remaining || ready > mv.mostReady || stopping {
			mv.remaining, mv.mostReady, mv.lastProgress = remaining, ready, time.Now()
		}
		// The pods of a scale-up must not stand in for those that have yet to move.
		if grown := ready - w.Unready; grown > w.Ready {
			w.Ready, m.unsaved = grown, true
			delete(m.moves, name)
		}
		m.baseline.Workloads[name] = w
		m.moveOf(name)
		if remaining == 0 && m.missing(name) <= 0 && m.notYetAvailable(name) == 0 {
			w.From = nil
			m.baseline.Workloads[name], m.unsaved = w, true
			delete(m.moves, name)
		}
	}
}

// expected returns how many Ready pods a workload had, or now wants if that is fewer.
func (m *Monitor) expected(name string) int {
	w := m.baseline.Workloads[name]
	if len(w.From) == 0 {
		w.Ready = max(w.Ready, w.ReadyBeforeEdit)
	}
	if w.BuiltIn {
		controller, _ := m.cluster.Controller(name) // One that was deleted wants none.
		return min(w.Ready, controller.Replicas)
	}
	mv := m.moves[name]
	if mv == nil {
		return w.Ready
	}
	// Other controllers do not say what they want, so a pod that went with no eviction counts as a scale-down.
	present := map[types.UID]bool{}
	for _, pod := range m.cluster.PodsOf(name) {
		present[pod.UID] = m.active(pod)
	}
	expected := w.Ready
	for uid, node := range mv.ready {
		if !present[uid] && !slices.Contains(w.From, node) {
			expected--
		}
	}
	return expected
}

func (m *Monitor) scheduled(name string) int {
	return m.count(name, func(pod *cluster.Pod) bool { return m.active(pod) && pod.NodeName != "" })
}

// displaced returns how many of a workload's pods have lost their node for want of another. One that was
// only starting when it was evicted is not missed among the Ready pods, but must not be left Pending either.
func (m *Monitor) displaced(name string) int {
	controller, _ := m.cluster.Controller(name)
	pods := m.cluster.PodsOf(name)
	unready := func(pod *cluster.Pod) bool { return m.active(pod) && !m.ready(pod) }
	hasNoNode := func(pod *cluster.Pod) bool { return m.active(pod) && pod.NodeName == "" }
	if strings.HasPrefix(name, "StatefulSet/") && slices.ContainsFunc(pods, unready) && !slices.ContainsFunc(pods, hasNoNode) {
		return 0 // It makes no later pod while that one is not Ready.
	}
	return min(m.baseline.Workloads[name].Scheduled, controller.Replicas) - m.scheduled(name)
}

// missing returns how many pods a workload is short of.
func (m *Monitor) missing(name string) int {
	// While one pod of a StatefulSet has no node, the later ones are not even made.
	givesWay := func(pod *cluster.Pod) bool {
		return m.active(pod) && cluster.Expendable(pod) && cluster.PodUnschedulable(pod)
	}
	if m.cluster.Preempted(name) || slices.ContainsFunc(m.cluster.PodsOf(name), givesWay) {
		return 0
	}
	missing := m.expected(name)
	for _, pod := range m.cluster.PodsOf(name) {
		if m.ready(pod) {
			missing--
		}
	}
	return max(missing, m.displaced(name))
}

// Recovered is the gate for the workloads that have left the nodes which pass a test. It passes once each has
// as many Ready pods as it had. It fails for one that makes no progress, unless NewPods is about to decide.
//
// Pods that have since been taken from the kept nodes are not waited for here, since those nodes wait for them.
func (m *Monitor) Recovered(fromNode func(node string) bool, kept ...string) Result {
	m.mu.Lock()
	defer m.mu.Unlock()
	var result Result
	for name, w := range m.baseline.Workloads {
		if slices.ContainsFunc(w.From, fromNode) && !m.onlyMissingFrom(name, kept) {
			result = first(result, m.recovered(name, m.moveOf(name).lastProgress))
		}
	}
	return result
}

// onlyMissingFrom reports whether a workload is short of no more pods than these nodes have room for again.
// That holds only for a Deployment whose pods all find nodes: a StatefulSet's pod cannot stand in for another.
func (m *Monitor) onlyMissingFrom(name string, nodes []string) bool {
	if len(nodes) == 0 || !strings.HasPrefix(name, "Deployment/") {
		return false
	}
	mv, missing := m.moveOf(name), m.expected(name)
	for _, node := range mv.ready {
		if slices.Contains(nodes, node) {
			missing--
		}
	}
	for _, pod := range m.cluster.PodsOf(name) {
		if m.active(pod) && cluster.PodUnschedulable(pod) {
			return false
		}
		if m.ready(pod) && !slices.Contains(nodes, mv.ready[pod.UID]) {
			missing--
		}
	}
	return missing <= 0
}

// AllRecovered is the last gate. It passes once every workload that has moved has its Ready
// pods and has settled, and no pod that was on a new node at the given time is in doubt.
func (m *Monitor) AllRecovered(asOf time.Time) Result {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.adoptStranded()
	var result Result
	for name, w := range m.baseline.Workloads {
		switch {
		case len(w.From) > 0:
			result = first(result, m.recovered(name, m.moveOf(name).lastProgress))
		case w.BuiltIn || m.onlyPending(name):
			result = first(result, m.recovered(name, asOf))
		}
	}
	return Worse(result, Worse(m.undecided(asOf), m.settled()))
}

// onlyPending reports a workload that has pods, and a node for none. An operator does not say
// how many it wants, so once its move is over, or if it had none, only that shows a loss.
func (m *Monitor) onlyPending(name string) bool {
	return m.scheduled(name) == 0 && slices.ContainsFunc(m.cluster.PodsOf(name), m.active)
}

func (m *Monitor) recovered(name string, since time.Time) Result {
	missing := m.missing(name)
	if missing <= 0 || m.exempt(name) || cluster.MayStayPending(m.allowances(name), name) {
		return Result{}
	}
	ready := m.count(name, m.ready)
	count := fmt.Sprintf("%d of %d pods Ready", ready, ready+missing)
	result := Result{Wait, Problem{Workload: name, Reason: "has " + count + ", and no replacement has been made"}}
	inDoubt := false
	for _, pod := range m.cluster.PodsOf(name) {
		if !m.active(pod) || cluster.PodReady(pod) {
			continue
		}
		inDoubt = inDoubt || (m.pods[pod.UID] != nil && m.countsAgainstNode(pod))
		state := "is not Ready"
		if pod.NodeName == "" {
			state = "has no node"
		}
		if problem := podProblem(pod, state+inParentheses(whyNotReady(pod))+", which leaves "+count); result.Pod == "" || problem.Pod < result.Pod {
			result.Problem = problem
		}
	}
	if waited := time.Since(since); waited > m.longestDoubt() || (waited > m.options.ReadyTimeout && !inDoubt) {
		result.State = Fail
	}
	return result
}

// downWhileMoving reports whether a workload has no Ready pod only because it is being moved, as a lone database has.
func (m *Monitor) downWhileMoving() bool {
	for name := range m.moves {
		if !slices.ContainsFunc(m.cluster.PodsOf(name), m.servesOrFails) && !m.exempt(name) && m.missing(name) > 0 {
			return true
		}
	}
	return false
}

// Unschedulable returns the pods that have no node, of the workloads that are short of Ready pods.
func (m *Monitor) Unschedulable() []*cluster.Pod {
	return m.unschedulable(func(name string, w Workload) bool {
		return (len(w.From) > 0 || w.BuiltIn || m.onlyPending(name)) && m.missing(name) > 0
	})
}

// StallingDrains returns the pods that have no node, of the workloads that have long been unable to leave a
// node. Such a pod has probably used up the workload's PodDisruptionBudget.
func (m *Monitor) StallingDrains() []*cluster.Pod {
	return m.unschedulable(func(name string, _ Workload) bool {
		mv := m.moves[name]
		return mv != nil && mv.remaining > 0 && time.Since(mv.lastProgress) > m.options.ReadyTimeout/10
	})
}

func (m *Monitor) unschedulable(of func(name string, w Workload) bool) []*cluster.Pod {
	m.mu.Lock()
	defer m.mu.Unlock()
	var pods []*cluster.Pod
	for name, w := range m.baseline.Workloads {
		if m.exempt(name) || !of(name, w) {
			continue
		}
		for _, pod := range m.cluster.PodsOf(name) {
			if pod.NodeName == "" && m.active(pod) && cluster.PodUnschedulable(pod) {
				pods = append(pods, pod)
			}
		}
	}
	return pods
}
