package health

import (
	"maps"
	"path"
	"slices"
	"time"

	"github.com/poolwright/poolwright/internal/cluster"
)

// followOwners deals with the custom resources that are deleted or replaced while their pods move.
// A rollout may not read those resources, so it goes by their pods.
func (m *Monitor) followOwners() {
	for _, name := range slices.Sorted(maps.Keys(m.baseline.Workloads)) {
		w := m.baseline.Workloads[name]
		if len(w.From) == 0 || w.Began.IsZero() || slices.ContainsFunc(m.cluster.PodsOf(name), m.active) {
			continue
		}
		if !m.ownerDeleted(name, w) {
			successor := m.successorOf(name, w)
			if successor == "" {
				continue
			}
			m.baseline.Workloads[successor] = w
		}
		delete(m.baseline.Workloads, name)
		delete(m.moves, name)
		m.unsaved = true
	}
}

// ownerDeleted is for a workload with no pod left. Its owner has gone if pods went that no drain took,
// or if such an owner always ends with its pod and no successor has come. A lone pod of any
// other owner is still waited for, since its replacement may have been refused.
func (m *Monitor) ownerDeleted(name string, w Workload) bool {
	mv := m.moveOf(name)
	for _, node := range mv.ready {
		if !slices.Contains(w.From, node) {
			return true
		}
	}
	return w.OwnerPerPod && time.Since(mv.lastProgress) >= min(settleTime, m.options.ReadyTimeout/2)
}

// successorOf returns a workload that has taken the place of one with no pod left, or "". It is of the
// same kind and revision, all its pods are newer than the move, and it stands in for no other.
func (m *Monitor) successorOf(name string, w Workload) string {
	older := func(pod *cluster.Pod) bool { return pod.CreationTimestamp.Time.Before(w.Began) }
	var candidates []string
	for _, pod := range m.cluster.PodsOfKind(path.Dir(name)) {
		if older(pod) || !m.active(pod) || !slices.Contains(w.Revisions, cluster.Revision(pod)) {
			continue
		}
		other := cluster.Workload(pod)
		if _, taken := m.baseline.Workloads[other]; !taken && !slices.ContainsFunc(m.cluster.PodsOf(other), older) {
			candidates = append(candidates, other)
		}
	}
	if len(candidates) == 0 {
		return ""
	}
	return slices.Min(candidates)
}
