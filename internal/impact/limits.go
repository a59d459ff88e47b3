package impact

import (
	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/cluster"
)

// evictionLimit is how many of some pods may be down at once, under their disruption budget or the one that is implied.
type evictionLimit struct {
	// budget is the PodDisruptionBudget's name, or "" for an implied one.
	budget string
	pods   int
	// expected is how many pods a PodDisruptionBudget expects.
	expected int
}

// evictionLimits finds each pod's limit. The pods that share one get the same pointer.
type evictionLimits struct {
	allow      v1.Allowances
	owners     map[string]string
	index      budgetIndex
	byBudget   map[*budget]*evictionLimit
	byWorkload map[string]*evictionLimit
	byPod      cluster.ReplicaCache[*evictionLimit]
	// noneImplied is for other tools' drains.
	noneImplied bool
}

func newEvictionLimits(s *cluster.Snapshot, allow v1.Allowances) *evictionLimits {
	limits := &evictionLimits{
		allow: allow, owners: s.Owners(), index: indexBudgets(s),
		byBudget: map[*budget]*evictionLimit{}, byWorkload: map[string]*evictionLimit{},
		byPod: cluster.ReplicaCache[*evictionLimit]{},
	}
	for workload, controller := range s.Controllers() {
		// A workload's last Ready pod is spared, whatever its own update would do.
		limits.byWorkload[workload] = &evictionLimit{pods: min(controller.MaxUnavailable, max(controller.Replicas-1, 1))}
	}
	jobPods := map[string]int{}
	for _, pod := range s.Pods {
		if cluster.RunsToCompletion(pod) && cluster.PodReady(pod) {
			jobPods[cluster.Workload(pod)]++
		}
	}
	// A Job has no implied budget, but the last of its pods is spared too.
	for workload, pods := range jobPods {
		if pods > 1 {
			limits.byWorkload[workload] = &evictionLimit{pods: pods - 1}
		}
	}
	return limits
}

// of returns nil for a pod that nothing holds back, or whose drain the user has asked to be tried in any case.
func (l *evictionLimits) of(pod *cluster.Pod) *evictionLimit { return l.byPod.Get(pod, l.find) }

func (l *evictionLimits) find(pod *cluster.Pod) *evictionLimit {
	workload := cluster.Workload(pod)
	allow := l.allowances(workload)
	if allow.Cover(v1.DrainStalls, workload) {
		return nil
	}
	if covering := l.index.covering(pod); len(covering) > 0 {
		return l.ofBudget(covering[0])
	}
	if l.noneImplied || cluster.Expendable(pod) || allow.Cover(v1.Unhealthy, workload) {
		return nil
	}
	if l.byWorkload[workload] == nil && !cluster.RunsToCompletion(pod) {
		l.byWorkload[workload] = &evictionLimit{pods: 1} // An operator's pods may form a quorum.
	}
	return l.byWorkload[workload]
}

// allowances returns them with those that a workload has by its owner.
func (l *evictionLimits) allowances(workload string) v1.Allowances {
	return cluster.Inherit(l.allow, workload, l.owners[workload])
}

// ofBudget takes the pods that are unhealthy on their nodes to recover. A budget
// that never allows an eviction has a finding of its own, or an operator that lifts it.
func (l *evictionLimits) ofBudget(b *budget) *evictionLimit {
	if l.byBudget[b] == nil {
		needed := int(b.Status.DesiredHealthy)
		if b.Spec.MinAvailable != nil || b.Spec.MaxUnavailable != nil {
			needed, _ = b.desiredHealthy()
		}
		l.byBudget[b] = &evictionLimit{budget: b.Name, pods: max(b.expected-needed, 1), expected: b.expected}
	}
	return l.byBudget[b]
}

func (l *evictionLimit) String() string {
	if l.budget == "" {
		return "the budget that is implied for it"
	}
	return "the budget " + l.budget
}
