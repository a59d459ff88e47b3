package health

import (
	"fmt"
	"slices"
	"time"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/cluster"
)

// ImpliedBudget is the budget implied for a workload that has none. It returns why a pod
// may not be evicted yet, or "". Only pods that this rollout took count against it.
func (m *Monitor) ImpliedBudget(pod *cluster.Pod) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	name := cluster.Workload(pod)
	if !m.ready(pod) || !ComesBack(pod, m.allowances(name)) || m.exempt(name) || m.allowances(name).Cover(v1.DrainStalls, name) {
		return ""
	}
	limit := 1
	if controller, found := m.cluster.Controller(name); found {
		limit = controller.MaxUnavailable
	}
	if min(m.disrupted(name), m.missing(name))+m.notYetAvailable(name) < limit {
		return ""
	}
	return fmt.Sprintf("waits for another pod of %s to be Ready, since it has no budget and %d may be down at once", name, limit)
}

// notYetAvailable counts the pods that have become Ready since a move began, and for less than their controller's
// minReadySeconds. Pods that never stay Ready for that long stop counting, so that they cannot hold a drain for ever.
func (m *Monitor) notYetAvailable(name string) int {
	controller, _ := m.cluster.Controller(name)
	mv := m.moveOf(name)
	if controller.MinReady == 0 || time.Since(mv.lastProgress) > controller.MinReady+m.options.ReadyTimeout {
		return 0
	}
	count := 0
	for _, pod := range m.cluster.PodsOf(name) {
		if _, original := mv.ready[pod.UID]; !original && m.ready(pod) && readyFor(pod) < controller.MinReady {
			count++
		}
	}
	return count
}

// disrupted returns how many Ready pods the rollout has taken from a workload, less those that have replaced them.
func (m *Monitor) disrupted(name string) int {
	mv, from := m.moveOf(name), m.baseline.Workloads[name].From
	disrupted := mv.alreadyDown
	for _, node := range mv.ready {
		if slices.Contains(from, node) {
			disrupted++
		}
	}
	for _, pod := range m.cluster.PodsOf(name) {
		node, original := mv.ready[pod.UID]
		if m.ready(pod) && (!original || slices.Contains(from, node)) {
			disrupted--
		}
	}
	return disrupted
}
