package impact

import (
	"iter"
	"maps"
	"slices"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/impact/schedule"
	"github.com/poolwright/poolwright/internal/lists"
)

const (
	// rolloutBudget is roughly how many pods all the simulations of a rollout may look at together, so a large cluster gets one.
	rolloutBudget    = 20_000
	maxRolloutTrials = 40
	// blockingStallRate is the share of those in which a workload must stall for that to block, rather than warn.
	blockingStallRate = 0.3
)

// checkDrains reports the workloads that fit the end state, but cannot get there.
func (c *check) checkDrains() {
	if !slices.ContainsFunc(c.moving, func(p *affectedPod) bool { return p.group.Removal.drainsInSteps() }) {
		return
	}
	placeless, tight := c.reportedForRoom()
	var runs []map[string]groupStall
	for run := range c.simulateRollouts(c.sim, placeless) {
		// Where the end state is short of room, which pod is left over is chance.
		maps.DeleteFunc(run.stalls, func(_ string, found groupStall) bool { return found.limit == nil && tight })
		runs = append(runs, run.stalls)
		for workload, cause := range run.harmed {
			c.reportHarmed(workload, cause)
		}
	}
	reportStalls(runs)
}

// simulateRollouts plays the change again and again on a cluster from simulateToday,
// leaving out the workloads that are known to have no place.
func (c *check) simulateRollouts(sim *schedule.Cluster, placeless map[string]bool) iter.Seq[*rolloutSimulation] {
	return func(yield func(*rolloutSimulation) bool) {
		random := newRandom()
		for trial := range min(max(rolloutBudget/len(c.snapshot.Pods), 1), maxRolloutTrials) {
			sim.Reset()
			d := &drainer{sim: sim, limits: c.limits, random: random, needsNoPlace: func(w string) bool { return placeless[w] }}
			if !yield(c.simulateRollout(d, trial)) {
				return
			}
		}
	}
}

// rollOvercomesTightFit reports whether pods that seldom all fit in a random order always do in the order of our own roll.
func (c *check) rollOvercomesTightFit(pods []*affectedPod) bool {
	if !all(pods, func(p *affectedPod) bool { return p.group.Removal.Turn > 0 && p.group.Relabelled[p.from.Name] == nil }) {
		return false
	}
	placeless, _ := c.reportedForRoom()
	for run := range c.simulateRollouts(c.simulateToday(nil), placeless) {
		if len(run.stalls) > 0 {
			return false
		}
	}
	return true
}

// reportHarmed warns of pods that a drain may have preempted, though the end state has room for them.
func (c *check) reportHarmed(workload string, cause *nodeGroup) {
	if slices.ContainsFunc(c.groups, func(g *nodeGroup) bool { return g.findings.has(v1.Preempted, workload) }) {
		return
	}
	if !slices.ContainsFunc(c.running[workload], cluster.Unmanaged) {
		fix := "add the nodes that the pods need before the change"
		if cause.launchesWithoutSurge() {
			fix = "set rollout.maxSurge: 1"
		}
		cause.findings.add(v1.Preempted, workload, 0,
			"may give way to pods of higher priority during a drain, whatever its budget, and wait for a new node", fix)
		return
	}
	fix := "run it from a Deployment, StatefulSet or Job, or raise its priority"
	if cause.launchesWithoutSurge() {
		fix += "; or set rollout.maxSurge: 1"
	}
	cause.findings.add(v1.Preempted, workload, 0,
		"may give way to pods of higher priority during a drain, and be lost, since it has no controller", fix)
}

func (g *nodeGroup) launchesWithoutSurge() bool { return g.launchCount > 0 && g.Removal.MaxSurge == 0 }

// reportStalls takes the stalls of each run, by workload.
func reportStalls(runs []map[string]groupStall) {
	often := func(count int) bool { return float64(count) >= blockingStallRate*float64(len(runs)) }
	byWorkload := map[string][]groupStall{}
	for _, run := range runs {
		for workload, found := range run {
			byWorkload[workload] = append(byWorkload[workload], found)
		}
	}
	// The scheduler may decide which workload stalls, and not whether one does. So those that seldom stall are also judged together.
	seldom := func(workload string) bool { return !often(len(byWorkload[workload])) }
	withSeldom := lists.Filter(runs, func(run map[string]groupStall) bool {
		return slices.ContainsFunc(slices.Collect(maps.Keys(run)), seldom)
	})
	for workload, found := range byWorkload {
		reportStall(workload, found[0], often(len(found)) || often(len(withSeldom)))
	}
}

// reportedForRoom returns the workloads that are known to have no place in the end state, or may have none.
// Tight says that some of them compete with others for room.
func (c *check) reportedForRoom() (placeless map[string]bool, tight bool) {
	placeless = map[string]bool{}
	for _, p := range c.moving {
		short := p.group.findings.has(v1.NoCapacity, p.workload)
		if short || p.unschedulable || p.maybeUnschedulable || p.notRecreated {
			placeless[p.workload] = true
		}
		tight = tight || short
	}
	return placeless, tight
}

func reportStall(workload string, found groupStall, likely bool) {
	message := "a pod " + found.describe()
	if likely {
		found.group.findings.add(v1.DrainStalls, workload, 0, "a drain cannot finish: "+message, found.fix())
	} else {
		found.group.findings.add(v1.NotSimulated, workload, 0, "a drain may stall, by where the scheduler puts the pods: "+message, found.fix())
	}
}

func (s groupStall) fix() string {
	rule := schedule.NoRoom
	if s.reason != nil {
		rule = s.reason.Rule
	}
	noSurge := s.group.launchesWithoutSurge()
	switch {
	case s.inBacklog:
		return "find a place for its Pending pods first, or " + s.limitFix()
	case rule == schedule.PodAffinity:
		return "make its affinity a preference, or scale it to one replica for the change"
	case rule == schedule.Spread && s.limit != nil:
		return "set nodeTaintsPolicy: Honor on the constraint, or raise its maxSkew; or " + s.limitFix()
	case noSurge && s.limit != nil:
		return "set rollout.maxSurge: 1; or " + s.limitFix()
	case noSurge:
		return "set rollout.maxSurge: 1"
	case rule < schedule.TooLarge:
		return "first add the nodes that it needs, in a change of its own"
	default:
		return roomFix
	}
}

func (s groupStall) limitFix() string {
	if s.limit.budget == "" {
		return "give it a PodDisruptionBudget that lets more pods be down at once"
	}
	return "let the budget allow more pods to be down at once"
}

// obstacles returns the names of the group's nodes that run a pod whose workload or budget has a blocker.
func (c *check) obstacles(g *nodeGroup) []string {
	blocked := map[string]bool{}
	for key := range g.findings {
		if key.code.Blocks() {
			blocked[key.object] = true
		}
	}
	if len(blocked) == 0 || len(g.kept) == 0 {
		return nil
	}
	index, hindered := c.limits.index, map[string]bool{}
	isBlocked := func(b *budget) bool { return blocked[b.object()] }
	for workload, pods := range c.running {
		for _, pod := range lists.Filter(pods, cluster.MustEvict) {
			if blocked[workload] || slices.ContainsFunc(index.covering(pod), isBlocked) {
				hindered[pod.NodeName] = true
			}
		}
	}
	return lists.Filter(g.Nodes, func(name string) bool { return hindered[name] })
}
