package impact

import (
	"fmt"
	"maps"
	"slices"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/impact/schedule"
	"github.com/poolwright/poolwright/internal/lists"
	"github.com/poolwright/poolwright/internal/plural"
)

// shortage is the lack of room that remains in the most favourable scenario of a set.
type shortage struct {
	// total is how many pods have no room.
	total int
	// byWorkload counts those of them that are from the same workload in every trial.
	byWorkload map[string]int
	// mostByWorkload counts those that the worst trial left without room.
	mostByWorkload map[string]int
	// competing holds the workloads that any trial left short. The rest of total may be from any of them.
	competing map[string]bool
	// probable says that the last of total could fit, but that most of the scheduler's orders leave one such pod unplaced.
	probable bool
	// reasons says what kept some of the workloads out.
	reasons map[string]*schedule.Reason
}

// blockingFailureRate is the share of failed trials from which a tight fit blocks, rather than warns. A blocker is false
// whenever the pods happen to fit, so it is high.
const blockingFailureRate = 0.8

// shortageOf takes the outcomes of one set of scenarios.
func shortageOf(outcomes []*outcome) shortage {
	s := shortage{total: len(outcomes[0].unplaced), competing: map[string]bool{}, reasons: map[string]*schedule.Reason{}}
	s.mostByWorkload = map[string]int{}
	for i, o := range outcomes {
		for _, short := range o.shortByTrial {
			for workload, pods := range short {
				s.mostByWorkload[workload] = max(s.mostByWorkload[workload], pods)
			}
		}
		s.total, s.byWorkload = min(s.total, len(o.unplaced)), minCounts(s.byWorkload, o.minUnplaced, i == 0)
		for p := range o.atRisk {
			s.competing[p.workload] = true
		}
		for p, reason := range o.unplaced {
			if s.reasons[p.workload] == nil {
				s.reasons[p.workload] = reason
			}
		}
	}
	attributed := 0
	for _, pods := range s.byWorkload {
		attributed += pods
	}
	if s.total == attributed && !slices.ContainsFunc(outcomes, s.restMayFit) {
		s.total, s.probable = s.total+1, true
		maps.DeleteFunc(s.competing, func(workload string, _ bool) bool { return s.byWorkload[workload] > 0 })
	}
	return s
}

// restMayFit judges the workloads that are not short in every trial. They may fit if they do as they are packed today,
// or a full group could never be rolled. That is no help to pods that must be near others, since the scores take those
// others elsewhere however much room there is.
func (s shortage) restMayFit(o *outcome) bool {
	restIsShort := func(short map[string]int) bool {
		return slices.ContainsFunc(slices.Collect(maps.Keys(short)), func(workload string) bool { return s.byWorkload[workload] == 0 })
	}
	failures := len(lists.Filter(o.shortByTrial, restIsShort))
	if failures == 0 || o.overshot || float64(failures) < blockingFailureRate*float64(len(o.shortByTrial)) {
		return true
	}
	atRisk := lists.Filter(slices.Collect(maps.Keys(o.atRisk)), func(p *affectedPod) bool { return s.byWorkload[p.workload] == 0 })
	return !restIsShort(o.shortAsToday) && !all(atRisk, (*affectedPod).HasPodAffinity)
}

// merge returns the worse of two sets' shortages, with each workload's higher count, since either set may
// come true.
func (s shortage) merge(other shortage) shortage {
	if other.total > s.total || (other.total == s.total && s.probable) {
		s, other = other, s
	}
	for workload, pods := range other.byWorkload {
		if pods > s.byWorkload[workload] {
			s.byWorkload[workload], s.reasons[workload] = pods, other.reasons[workload]
		}
	}
	for workload, pods := range other.mostByWorkload {
		s.mostByWorkload[workload] = max(s.mostByWorkload[workload], pods)
	}
	return s
}

// report adds the findings for the pods' part of the shortage, and returns the workloads that it named.
func (s shortage) report(pods []*affectedPod, alreadyShort int, prefix string) map[string]bool {
	named, left, shared := map[string]bool{}, maps.Clone(s.byWorkload), s.total-alreadyShort
	for _, p := range pods {
		if left[p.workload] > 0 {
			message, fix := describeShortage(s.reasons[p.workload])
			message, fix = p.blameLimits(message, fix, s.reasons[p.workload])
			p.report(v1.NoCapacity, prefix+message, fix)
			named[p.workload] = true
			left[p.workload]--
			shared--
		}
	}
	if shared <= 0 {
		s.warnOfMore(pods, named)
		return named
	}
	competing := lists.Filter(pods, func(p *affectedPod) bool { return s.competing[p.workload] })
	unplaced := plural.Count(shared, "pod")
	if len(named) > 0 {
		unplaced = plural.Count(shared, "more pod")
	}
	message := fmt.Sprintf("%sshares too little room with other workloads: between them, at least %s will find none", prefix, unplaced)
	if s.probable {
		message = prefix + "the fit is too tight: in most of the orders that the scheduler may take, " +
			"at least 1 pod of the workloads that share the room finds none"
	}
	for _, p := range competing {
		p.group.findings.add(v1.NoCapacity, p.workload, 0, message, tightFitFix(p))
		named[p.workload] = true
	}
	return named
}

// warnOfMore follows blockers that count only the pods which are short in every trial. To raise a limit by just those may not be enough.
func (s shortage) warnOfMore(pods []*affectedPod, named map[string]bool) {
	for _, p := range pods {
		if more := s.mostByWorkload[p.workload] - s.byWorkload[p.workload]; named[p.workload] && more > 0 && len(p.limitedBy()) > 0 {
			message := fmt.Sprintf("up to %s may find no node, if those that are launched for other pods use up the limit",
				plural.Count(more, "more pod"))
			p.group.findings.add(v1.NotSimulated, p.workload, 0, message, tightFitFix(p))
		}
	}
}

func countByWorkload(pods []*affectedPod) map[string]int {
	counts := map[string]int{}
	for _, p := range pods {
		counts[p.workload]++
	}
	return counts
}

// minCounts returns the smaller of two counts for each key, or next if there is none yet.
func minCounts(soFar, next map[string]int, first bool) map[string]int {
	least := map[string]int{}
	for key, n := range next {
		if !first {
			n = min(n, soFar[key])
		}
		if n > 0 {
			least[key] = n
		}
	}
	return least
}

const roomFix = "raise the pool's size or size.max, or choose larger machine types"

// tightFitFix is for a pod that has a place or not by where others land.
func tightFitFix(p *affectedPod) string {
	_, fix := p.blameLimits("", roomFix, nil)
	if p.HasPodAffinity() {
		return "keep the pods that it must be near on nodes that suit it too, or " + fix
	}
	return fix
}

// describeShortage relies on the order of the rules: node selection, resources, ports and attach limits,
// and then topology.
func describeShortage(r *schedule.Reason) (message, fix string) {
	switch {
	case r == nil || r.Rule < schedule.TooLarge:
		return "is left over once the other pods have their places", roomFix
	case r.Rule <= schedule.NoRoom:
		return r.String(), roomFix
	case r.Rule == schedule.AttachLimit:
		return r.String(), "choose machine types that attach more disks, or raise the pool's size or size.max"
	case r.Rule < schedule.AttachLimit:
		return r.String(), "raise the pool's size or size.max"
	default:
		return r.String(), "keep more nodes or zones, or relax the rule"
	}
}
