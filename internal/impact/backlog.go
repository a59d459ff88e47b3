package impact

import (
	"slices"

	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/impact/schedule"
	"github.com/poolwright/poolwright/internal/lists"
)

// placeQueued places the pods that are ahead in the scheduler's queue, and notes the backlog among those that stay Pending.
func (d *drainer) placeQueued(drained []string) {
	var queued, unschedulable []*schedule.Pod
	for _, p := range d.sim.Pods() {
		pod := p.Object
		if pod.NodeName != "" || pod.DeletionTimestamp != nil || len(pod.Spec.SchedulingGates) > 0 {
			continue
		}
		nominated := d.sim.Node(pod.Status.NominatedNodeName)
		switch {
		case nominated != nil && !slices.Contains(drained, nominated.Object.Name):
			d.sim.Place(p, nominated)
		case cluster.PodUnschedulable(pod):
			unschedulable = append(unschedulable, p)
		default:
			queued = append(queued, p)
		}
	}
	d.backlog = d.usingUpBudgets(append(d.sim.PlaceAll(queued), unschedulable...))
}

// usingUpBudgets picks the Pending pods that a budget lacks. An implied one counts only the pods that the rollout took,
// and a real one does not miss a pod beyond those that it expects, such as the surge pod of a Deployment's update.
func (d *drainer) usingUpBudgets(pending []*schedule.Pod) []*schedule.Pod {
	lacks, namespaces := map[*evictionLimit]int{}, map[string]bool{}
	for _, p := range pending {
		if limit := d.limits.of(p.Original); limit != nil && limit.budget != "" {
			lacks[limit], namespaces[p.Original.Namespace] = limit.expected, true
		}
	}
	for _, p := range d.sim.Pods() {
		if namespaces[p.Original.Namespace] && p.Node() != nil && p.Original.DeletionTimestamp == nil {
			lacks[d.limits.of(p.Original)]--
		}
	}
	return lists.Filter(pending, func(p *schedule.Pod) bool {
		limit := d.limits.of(p.Original)
		lacks[limit]--
		return lacks[limit] >= 0
	})
}
