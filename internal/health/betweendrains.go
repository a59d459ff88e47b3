package health

import (
	"slices"
	"time"

	"github.com/poolwright/poolwright/internal/cluster"
)

// This file is about how a workload stands between drains. A drain sees one moment, in which
// a pod that is just starting again looks like one that has broken, and the other way round.

// followWorkloads keeps what is known of the workloads up to date.
func (m *Monitor) followWorkloads() {
	if time.Since(m.lastFollowed) < settleTime/3 {
		return // It reads most of the pool's pods.
	}
	m.lastFollowed = time.Now()
	m.followUndrained()
	for name, w := range m.baseline.Workloads {
		m.followMoved(name, w)
	}
}

// followMoved notes the pods that fail on old nodes, until their workload is whole again.
func (m *Monitor) followMoved(name string, w Workload) {
	before, had := w, max(w.Ready, w.ReadyBeforeEdit)
	switch {
	case m.steady(name) >= m.stillWanted(name, had):
		w.FailedOnOld = Failed{}
		if w.StartingAgain && len(w.From) == 0 {
			w.Ready, w.ReadyBeforeEdit, w.StartingAgain = had, 0, false
		}
	case (w.ReadyBeforeEdit > 0 && !w.StartingAgain) || m.options.GoingBack:
		// The nodes that are old now may be the very ones that broke it.
	default:
		w.FailedOnOld = m.failedOnOld(name, w)
	}
	if w.FailedOnOld != before.FailedOnOld || w.StartingAgain != before.StartingAgain {
		m.baseline.Workloads[name], m.unsaved = w, true
	}
}

// failedOnOld goes on counting a failed pod that is deleted, until the workload has one more that is healthy.
func (m *Monitor) failedOnOld(name string, w Workload) Failed {
	healthy := m.count(name, m.healthy)
	failed := w.FailedOnOld.Pods - max(healthy-w.FailedOnOld.Healthy, 0)
	failed = max(failed, m.count(name, func(pod *cluster.Pod) bool { return m.onOldNode(pod) && !m.healthy(pod) && m.failsByItself(pod) }))
	if failed <= w.Unready {
		return Failed{}
	}
	return Failed{Pods: failed, Healthy: healthy}
}

// beforeDrain returns what is known of a workload as a move begins, with the Ready pods that it is short of only because they are
// just starting again. Those would otherwise count as down beforehand, and so excuse as many failures on the new nodes.
func (m *Monitor) beforeDrain(name string) Workload {
	before, moved := m.baseline.Workloads[name]
	known := before
	if !moved {
		known = m.baseline.Undrained[name]
	}
	failed := before.FailedOnOld.Pods > 0
	if failed && before.StartingAgain {
		before.ReadyBeforeEdit, before.StartingAgain = 0, false
	}
	if failed || !m.onlyStartingAgain(name, known) {
		return before
	}
	before.Revisions, before.Unready = known.Revisions, known.Unready
	before.StartingAgain = before.StartingAgain || before.ReadyBeforeEdit == 0
	before.ReadyBeforeEdit = max(before.ReadyBeforeEdit, m.stillWanted(name, known.Ready))
	return before
}

// onlyStartingAgain reports a workload that has pods starting, and no more down for other reasons than it is known to have had.
func (m *Monitor) onlyStartingAgain(name string, known Workload) bool {
	// An unproven revision that starts beside Ready pods is a deploy, which may be bad wherever it runs.
	serves := slices.ContainsFunc(m.cluster.PodsOf(name), m.ready)
	starting := m.count(name, func(pod *cluster.Pod) bool {
		return m.active(pod) && m.starting(pod) && (!serves || slices.Contains(known.Revisions, cluster.Revision(pod)) || m.readyOnOldNode(pod))
	})
	down := m.count(name, m.active) - m.count(name, m.healthy) - starting
	return starting > 0 && down <= known.Unready
}

// stillWanted caps a number of pods at what a workload wants now. An operator does not say, so the pods that it has made stand for that.
func (m *Monitor) stillWanted(name string, pods int) int {
	if controller, builtIn := m.cluster.Controller(name); builtIn {
		return min(pods, controller.Replicas)
	}
	return min(pods, max(m.count(name, m.active), 1))
}

// steady returns how many of a workload's pods have stayed Ready for long enough to mean something.
func (m *Monitor) steady(name string) int {
	return m.count(name, func(pod *cluster.Pod) bool { return m.healthy(pod) && readyFor(pod) >= settleTime })
}
