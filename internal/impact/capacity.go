package impact

import (
	"maps"
	"slices"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/lists"
)

// placementBudget is roughly how many placements all the trials may make together, so the more
// pods there are, the fewer trials each scenario gets. With many pods, the order matters less.
// A scenario goes on past usualTrials only if they disagree, since it may then have rarer outcomes too.
const (
	placementBudget = 75_000
	minTrials       = 2
	usualTrials     = 400
	maxTrials       = 2000
)

// checkCapacity finds room for the pods that move, and then for those that a relabelled node would not take
// back. The latter keep their room in the first pass, since they run until they restart.
func (c *check) checkCapacity() {
	short := c.checkRoom(c.recreated, nil, 0, "")
	stranded := lists.Filter(c.relabelled, func(p *affectedPod) bool { return p.matchesToday && !c.sim.Matches(p.Pod, p.Node()) })
	for _, p := range stranded {
		c.sim.Evict(p.Pod)
	}
	c.checkRoom(stranded, c.recreated, short, "on its next restart, ")
}

// checkRoom reports on the judged pods, placed together with the others, and returns how many pods of both
// kinds have no room. An earlier call has reported alreadyShort of those. Each message starts with prefix.
func (c *check) checkRoom(judged, others []*affectedPod, alreadyShort int, prefix string) int {
	matched := func(p *affectedPod) bool { return !p.unschedulable }
	judged = lists.Filter(judged, matched)
	if len(judged) == 0 {
		return 0
	}
	pods := slices.Concat(judged, lists.Filter(others, matched))
	groups := lists.Filter(c.groups, func(g *nodeGroup) bool { return len(g.templatesByType) > 0 })
	scenarioSets := scenarios(groups)
	placementsPerRound := (len(pods) + len(c.pending)) * len(scenarioSets) * len(scenarioSets[0])
	trials := min(max(placementBudget/placementsPerRound, minTrials), maxTrials)
	pl := newPlacer(c.sim, groups, pods, c.pending, trials)
	pl.provisioners, pl.steps = c.provisioners, c.removalSteps(pods)

	worst := shortage{mostByWorkload: map[string]int{}}
	var preempted preemptions
	atRisk := map[*affectedPod]certainty{}
	for _, scenarioSet := range scenarioSets {
		outcomes := make([]*outcome, len(scenarioSet))
		for i, s := range scenarioSet {
			outcomes[i] = pl.outcomeOf(s)
			preempted.add(outcomes[i].preempted)
		}
		worst = worst.merge(shortageOf(outcomes))
		maps.Copy(atRisk, risks(outcomes))
	}
	c.reportPreemptions(preempted)
	if worst.probable && worst.total == 1 && len(others) == 0 && c.rollOvercomesTightFit(judged) {
		worst = shortage{}
	}
	c.reportCapacity(judged, worst, alreadyShort, atRisk, prefix)
	return worst.total
}

// risks returns the pods that some trial left unplaced, each with the unknown that decides its fit. That is
// never if no other scenario does better, so that only the order of the pods is left to decide it.
func risks(outcomes []*outcome) map[*affectedPod]certainty {
	// Replicas are interchangeable, so scenarios are compared by workload.
	risky := make([]map[string]bool, len(outcomes))
	for i, o := range outcomes {
		risky[i] = map[string]bool{}
		for p := range o.atRisk {
			risky[i][p.workload] = true
		}
	}
	atRisk := map[*affectedPod]certainty{}
	for _, bad := range outcomes {
		for p := range bad.atRisk {
			fit := atRisk[p]
			for i, good := range outcomes {
				doesBetter := !risky[i][p.workload] || (bad.neverFits() && !good.neverFits())
				if doesBetter {
					fit = max(fit, difference(bad.scenario, good.scenario))
				}
			}
			atRisk[p] = fit
		}
	}
	return atRisk
}

// difference returns the one unknown in which two scenarios differ, or never if there is not exactly one.
func difference(a, b scenario) certainty {
	sameTypes := maps.Equal(a.machineTypes, b.machineTypes)
	sameZones := maps.Equal(a.distributions, b.distributions)
	sameUncertain := a.getsUncertain == b.getsUncertain
	switch {
	case sameTypes && sameZones && !sameUncertain:
		return dependsOnUncertain
	case sameTypes && !sameZones && sameUncertain:
		return dependsOnZone
	case !sameTypes && sameZones && sameUncertain:
		return dependsOnType
	default:
		return never
	}
}

func (c *check) reportCapacity(pods []*affectedPod, short shortage, alreadyShort int, atRisk map[*affectedPod]certainty, prefix string) {
	blocked := short.report(pods, alreadyShort, prefix)
	givenUpBy := givenUpByWorkload(pods)
	for _, p := range pods {
		fit, isAtRisk := atRisk[p]
		switch {
		case blocked[p.workload] || p.maybeUnschedulable: // Reported already.
		case p.neededUnconfirmed != nil:
			p.reportUnconfirmed(p.neededUnconfirmed)
		case slices.Contains(p.provisioners, givenUpBy[p.workload]):
			p.reportGivenUpOn(givenUpBy[p.workload], pods)
		case !isAtRisk:
		case p.mayNeedOvershoot:
			p.reportOvershoot()
		case fit != never:
			c.reportUncertain(p, fit)
		default:
			p.report(v1.NotSimulated, "the fit is so tight that it depends on the order in which the scheduler takes the pods",
				tightFitFix(p))
		}
	}
}
