package impact

import (
	"context"
	"slices"

	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/impact/admission"
	"github.com/poolwright/poolwright/internal/impact/replacement"
	"github.com/poolwright/poolwright/internal/impact/schedule"
)

// Checker makes one Check after another of the same snapshot, and builds its simulation only once. It is for one goroutine at a time.
type Checker struct {
	Snapshot *cluster.Snapshot
	// ReadImages is nil unless registries may be asked.
	ReadImages ImageReader

	last *clusterToday
}

// Check reads the images that the check asks for, if it may, and then checks again.
func (k *Checker) Check(ctx context.Context, changes []NodeGroupChange) Report {
	report := k.check(k.Snapshot, changes)
	var images []string
	for _, result := range report {
		images = append(images, result.UncheckedImages...)
	}
	if len(images) == 0 || k.ReadImages == nil {
		return report
	}
	withImages := *k.Snapshot
	withImages.Images = k.ReadImages(ctx, images)
	return k.check(&withImages, changes)
}

// clusterToday is what a check knows of the cluster before any change.
type clusterToday struct {
	// today is the snapshot without the cordons of an unfinished rollout.
	today *cluster.Snapshot
	sim   *schedule.Cluster
	// running holds the bound pods of each workload, and unscheduled those that the scheduler has yet to place.
	running     map[string][]*cluster.Pod
	unscheduled []*schedule.Pod

	// limits also holds the index of the disruption budgets.
	limits      *evictionLimits
	admission   *admission.Chain
	controllers *replacement.Controllers
	// owners is from Snapshot.Owners. runningUnder counts the bound pods of each top owner that is not a workload itself.
	owners       map[string]string
	runningUnder map[string]int
}

// todayFor resets the last simulation, unless these changes start from another.
func (k *Checker) todayFor(s *cluster.Snapshot, changes []NodeGroupChange) *clusterToday {
	today := withoutRolloutCordons(s, changes)
	byTool := slices.ContainsFunc(changes, func(change NodeGroupChange) bool { return change.Removal.Tool != nil })
	if k.last != nil && k.last.limits.noneImplied == byTool && slices.Equal(k.last.today.Nodes, today.Nodes) {
		k.last.sim.Reset()
		if slices.ContainsFunc(changes, func(change NodeGroupChange) bool { return change.Scaling.SizedToPods != nil }) {
			k.last.sim.ForgetCounters()
		}
		return k.last
	}
	c := &clusterToday{today: today, admission: admission.New(s), running: map[string][]*cluster.Pod{}}
	k.last, c.controllers, c.limits = c, replacement.New(s, c.admission), newEvictionLimits(s, nil)
	c.sim, c.limits.noneImplied = c.simulateToday(c.controllers.Idle()), byTool
	for _, p := range c.sim.Pods() {
		switch pod := p.Object; {
		case p.Terminating():
		case pod.NodeName != "":
			c.running[p.Workload()] = append(c.running[p.Workload()], pod)
		case cluster.MustEvict(pod) && len(pod.Spec.SchedulingGates) == 0:
			c.unscheduled = append(c.unscheduled, p)
		}
	}
	c.findOwners()
	return c
}
