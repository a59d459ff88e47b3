package health

import (
	"slices"
	"time"

	"github.com/poolwright/poolwright/internal/cluster"
)

// This file is about pods that leave the old nodes without a drain of ours, as when a Spot instance is reclaimed.
// If all of a workload's do, no old node is left to show that it works.

// WorkloadsOnlyOn returns how the workloads stand whose healthy pods are all on these nodes, for Baseline.Undrained.
func WorkloadsOnlyOn(c Cluster, oldNodes []string, options Options) map[string]Workload {
	m, old := NewMonitor(c, Baseline{}, options), map[string]bool{}
	for _, node := range oldNodes {
		old[node] = true
	}
	found, seen := map[string]Workload{}, map[string]bool{}
	for _, node := range oldNodes {
		for _, pod := range c.PodsOn(node) {
			name := cluster.Workload(pod)
			if seen[name] || !m.healthy(pod) || !ComesBack(pod, m.allowances(name)) {
				continue
			}
			seen[name] = true
			healthy := slices.DeleteFunc(slices.Clone(c.PodsOf(name)), func(p *cluster.Pod) bool { return !m.healthy(p) })
			if slices.ContainsFunc(healthy, func(p *cluster.Pod) bool { return !old[p.NodeName] }) {
				continue
			}
			w := m.recount(name, Workload{})
			for _, p := range healthy {
				w.Revisions = withItem(w.Revisions, cluster.Revision(p))
			}
			found[name] = w
		}
	}
	return found
}

// followUndrained notes the pods that fail, or recover, while they are still on old nodes. A rollout may
// last for days, and a workload that breaks meanwhile is likely to be restarted, and so to come to a new node.
func (m *Monitor) followUndrained() {
	for name, w := range m.baseline.Undrained {
		active, healthy, failing := 0, 0, 0
		for _, pod := range m.cluster.PodsOf(name) {
			if m.active(pod) {
				active++
			}
			switch {
			case !m.onOldNode(pod):
			case m.healthy(pod):
				healthy++
			case m.failsByItself(pod):
				failing++
			}
		}
		failed, recovered := max(failing-w.Unready, 0), max(min(w.Unready-failing, healthy-w.Ready), 0)
		ready, unready := w.Ready+recovered, w.Unready+failed-recovered
		if failed > 0 {
			// A pod that fails beside the healthy ones, as in a scale-up or a bad deploy, takes the place of none of them.
			had := m.stillWanted(name, w.Ready)
			ready = had - min(failed, max(had-healthy, 0))
		} else if w.BuiltIn && healthy > ready {
			ready = max(ready, m.stillWanted(name, min(healthy, m.steady(name)))) // It has been scaled up.
		}
		if ready > 0 && healthy >= ready {
			unready = min(unready, active-healthy) // Nor is it an excuse once it has gone.
		}
		if ready != w.Ready || unready != w.Unready {
			w.Ready, w.Unready = ready, unready
			m.baseline.Undrained[name], m.unsaved = w, true
		}
	}
}

func (m *Monitor) onOldNode(pod *cluster.Pod) bool {
	node := m.cluster.Node(pod.NodeName)
	return m.active(pod) && !m.newNodes[pod.NodeName] && node != nil && cluster.NodeReady(node)
}

// failsByItself is for a pod that is not healthy, on a node that is Ready.
func (m *Monitor) failsByItself(pod *cluster.Pod) bool {
	down := m.crashLooping(pod) || unreadyFor(pod) >= settleTime
	return down && !m.starting(pod) && !cluster.Reclaimed(m.cluster.Node(pod.NodeName))
}

// starting reports a pod that still has time to become Ready, and does not seem to have been so.
func (m *Monitor) starting(pod *cluster.Pod) bool {
	age := time.Since(pod.CreationTimestamp.Time)
	return !m.servesOrFails(pod) && age < m.options.ReadyTimeout && age-unreadyFor(pod) < settleTime
}

// adoptStranded is for the last gate. No pod of a workload comes to a new node if they are all Pending, or refused.
func (m *Monitor) adoptStranded() {
	for name := range m.baseline.Undrained {
		m.adoptUndrained(name)
	}
}

// adoptUndrained takes a workload for one that has moved, once no old node runs any of its pods.
func (m *Monitor) adoptUndrained(name string) {
	w, undrained := m.baseline.Undrained[name]
	if undrained && !slices.ContainsFunc(m.cluster.PodsOf(name), m.onOldNode) {
		delete(m.baseline.Undrained, name)
		m.baseline.Workloads[name], m.unsaved = w, true
	}
}

// startingAnew reports whether a workload has no Ready pod only because its pods have just been made again.
func (m *Monitor) startingAnew() bool {
	isNew := func(pod *cluster.Pod) bool {
		return m.active(pod) && time.Since(pod.CreationTimestamp.Time) < m.options.ReadyTimeout
	}
	for _, workloads := range []map[string]Workload{m.baseline.Undrained, m.baseline.Workloads} {
		for name, w := range workloads {
			pods := m.cluster.PodsOf(name)
			if w.Ready > 0 && slices.ContainsFunc(pods, isNew) && !slices.ContainsFunc(pods, m.servesOrFails) && !m.exempt(name) {
				return true
			}
		}
	}
	return false
}
