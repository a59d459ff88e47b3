package health

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/poolwright/poolwright/internal/cluster"
)

// soak is the canary's time under real workloads.
type soak struct {
	// firstStart is when it first began, and start when it last began anew.
	firstStart, start time.Time
	// restarts holds the restart counts of the pods that were Ready at start.
	restarts map[types.UID]int
}

// HasWorkloads reports whether a workload has landed on a new node, and is Ready there.
func (m *Monitor) HasWorkloads() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	for name := range m.newNodes {
		if slices.ContainsFunc(m.cluster.PodsOn(name), func(pod *cluster.Pod) bool { return ComesBack(pod, nil) && m.ready(pod) }) {
			return true
		}
	}
	return false
}

// Soak is the canary's gate. Its time begins with the first call, and begins anew
// whenever a pod on a new node restarts or stops being Ready.
func (m *Monitor) Soak() Result {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.options.Soak == 0 {
		return Result{}
	}
	faltered := m.falteredInSoak()
	if faltered != nil && time.Since(m.soak.firstStart) > m.options.Soak+m.options.ReadyTimeout {
		return atFault(faltered, fmt.Sprintf("never stayed Ready for the soak of %s", m.options.Soak))
	}
	if faltered != nil || m.soak.start.IsZero() {
		m.startSoak()
	}
	if left := m.options.Soak - time.Since(m.soak.start); left > 0 {
		end := m.soak.start.Add(m.options.Soak).Format("15:04:05 MST")
		return Result{Wait, Problem{Reason: fmt.Sprintf("the canary's pods must stay healthy for %s, until %s", m.options.Soak, end)}}
	}
	return m.undecided(m.soak.start)
}

// CancelSoak follows the loss of the canary. The next one gets the full time.
func (m *Monitor) CancelSoak() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.soak = soak{}
}

func (m *Monitor) startSoak() {
	m.soak.start, m.soak.restarts = time.Now(), map[types.UID]int{}
	if m.soak.firstStart.IsZero() {
		m.soak.firstStart = m.soak.start
	}
	for uid, p := range m.pods {
		if cluster.PodReady(p.pod) {
			m.soak.restarts[uid] = cluster.Restarts(p.pod)
		}
	}
}

// falteredInSoak returns a pod that has been Ready in this soak, and has since restarted or stopped being Ready.
func (m *Monitor) falteredInSoak() *cluster.Pod {
	if m.soak.start.IsZero() {
		return nil
	}
	for uid, p := range m.pods {
		restarts, wasReady := m.soak.restarts[uid]
		switch ready := cluster.PodReady(p.pod); {
		case !wasReady && ready:
			m.soak.restarts[uid] = cluster.Restarts(p.pod)
		case wasReady && (!ready || cluster.Restarts(p.pod) > restarts) && m.blamesNode(p.pod):
			return p.pod
		}
	}
	return nil
}
