package impact

import (
	"maps"
	"slices"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/impact/schedule"
)

// victim is a running pod that the change does not move, and that a trial has preempted.
type victim struct {
	*affectedPod
	node *schedule.Node
}

// makeRoom is for a pod that fits nowhere. It returns a node that now has room for it and the pods that it has preempted
// there, or nil. Expendable pods give way at once, but a rollout grows a pool before it lets others be preempted.
func (pl *placer) makeRoom(p *affectedPod) (*schedule.Node, []*affectedPod) {
	node, victims := pl.findVictims(p)
	if node == nil || !cluster.Expendable(victims[0].Object) {
		if added := pl.scaleUpFor(p); added != nil {
			return added, nil
		}
	}
	var recreated []*affectedPod
	for _, pod := range victims {
		v := pl.asVictim(pod)
		pl.sim.Unplace(pod)
		pl.preemptedFor[v] = pl.causeOf(p)
		if !cluster.Unmanaged(pod.Object) {
			recreated = append(recreated, v)
		}
	}
	return node, recreated
}

func (pl *placer) findVictims(p *affectedPod) (*schedule.Node, []*schedule.Pod) {
	// What a pod that is Pending already does to others is not the change's doing.
	if p.from == nil {
		return nil, nil
	}
	// A search that fails looks at every node, so a workload's replicas share one.
	if failed := pl.noVictims[p.workload]; failed != nil && schedule.Equivalent(p.Pod, failed) {
		return nil, nil
	}
	node, victims := pl.sim.FindVictims(p.Pod, nil)
	if node == nil {
		pl.noVictims[p.workload] = p.Pod
	}
	return node, victims
}

// asVictim returns a pod that is about to be preempted. If the change does not move it, it notes where to put it back.
func (pl *placer) asVictim(pod *schedule.Pod) *affectedPod {
	if known := pl.affected[pod]; known != nil {
		return known
	}
	p := &affectedPod{Pod: pod, workload: pod.Workload(), from: pod.Node().Object}
	for _, g := range pl.groups {
		for z := range g.templatesByType[0] {
			p.growthZones = append(p.growthZones, groupZone{g, z})
		}
	}
	pl.affected[pod], pl.victims = p, append(pl.victims, victim{p, pod.Node()})
	return p
}

// causeOf returns the group whose change makes a pod look for a node.
func (pl *placer) causeOf(p *affectedPod) *nodeGroup {
	if p.group != nil {
		return p.group
	}
	return pl.preemptedFor[p]
}

func (pl *placer) restoreVictims() {
	for _, v := range pl.victims {
		pl.sim.Place(v.Pod, v.node)
		delete(pl.affected, v.Pod)
	}
	pl.victims = nil
}

// preemptions is what trials showed of the pods that may stay Pending without holding up the change: victims, and the
// expendable pods that move.
type preemptions struct {
	trials int
	// sparedAll says that in some trial every one of them had a place.
	sparedAll  bool
	byWorkload map[string]preemptedWorkload
}

type preemptedWorkload struct {
	sample *affectedPod
	cause  *nodeGroup
	// trials is how many left it short, and fewest the least that it was short by in those.
	trials, fewest int
}

// trialPreemptions returns the preemptions of the trial that has just placed its pods.
func (pl *placer) trialPreemptions() preemptions {
	short := map[string]preemptedWorkload{}
	count := func(p *affectedPod) {
		if p.Node() == nil {
			short[p.workload] = preemptedWorkload{sample: p, cause: pl.causeOf(p), trials: 1, fewest: short[p.workload].fewest + 1}
		}
	}
	for _, p := range pl.expendable {
		count(p)
	}
	for _, v := range pl.victims {
		count(v.affectedPod)
	}
	return preemptions{trials: 1, sparedAll: len(short) == 0, byWorkload: short}
}

func (s *preemptions) add(other preemptions) {
	s.trials, s.sparedAll = s.trials+other.trials, s.sparedAll || other.sparedAll
	if s.byWorkload == nil {
		s.byWorkload = map[string]preemptedWorkload{}
	}
	for workload, next := range other.byWorkload {
		if known, ok := s.byWorkload[workload]; ok {
			known.trials, known.fewest = known.trials+next.trials, min(known.fewest, next.fewest)
			next = known
		}
		s.byWorkload[workload] = next
	}
}

const preemptedFix = "if it must keep running, " + roomFix

func (c *check) reportPreemptions(s preemptions) {
	for _, workload := range slices.Sorted(maps.Keys(s.byWorkload)) {
		w := s.byWorkload[workload]
		reported := slices.ContainsFunc(c.groups, func(g *nodeGroup) bool { return g.findings.has(v1.Preempted, workload) })
		// An expendable pod is there to give way. That is news only if the cluster no longer has room for it at all.
		if reported || (s.sparedAll && cluster.Expendable(w.sample.Object)) {
			continue
		}
		// Ordinary pods stay Pending for a group's drains only if the plan says so.
		if !all(c.running[workload], cluster.Expendable) {
			w.cause.preemption = VictimsWait
		}
		fate := "stay Pending"
		if cluster.Unmanaged(w.sample.Object) {
			fate = "be lost, since it has no controller"
		}
		if w.trials == s.trials {
			w.cause.findings.add(v1.Preempted, workload, w.fewest, "will give way to pods of higher priority, and "+fate, preemptedFix)
		} else {
			w.cause.findings.add(v1.Preempted, workload, 0, "may give way to pods of higher priority, and "+fate, preemptedFix)
		}
	}
}
