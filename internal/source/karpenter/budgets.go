package karpenter

import (
	"cmp"
	"slices"
	"time"

	"github.com/robfig/cron/v3"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/lists"
)

const (
	driftedReason = "Drifted"
	defaultBudget = "10%"
	// maxWindows bounds how many times of one scheduled budget are looked at.
	maxWindows = 400
)

func parseSchedule(text string) (cron.Schedule, error) { return cron.ParseStandard("TZ=UTC " + text) }

// driftBudget is a budget that applies to drift.
type driftBudget struct {
	nodes int
	// schedule is nil for one that is always active.
	schedule cron.Schedule
	duration time.Duration
}

// budgetsOf returns a pool's budgets with their defaults.
func budgetsOf(pool *cluster.NodePool) []cluster.NodePoolBudget {
	budgets := slices.Clone(pool.Spec.Disruption.Budgets)
	if budgets == nil {
		budgets = []cluster.NodePoolBudget{{}}
	}
	for i := range budgets {
		budgets[i].Nodes = cmp.Or(budgets[i].Nodes, defaultBudget)
	}
	return budgets
}

// driftAtOnce returns how many of a pool's nodes may be replaced together: now, and at the time when that is most.
func driftAtOnce(pool *cluster.NodePool, nodes int, at time.Time) (now, most int) {
	var budgets []driftBudget
	for _, budget := range budgetsOf(pool) {
		if len(budget.Reasons) > 0 && !slices.Contains(budget.Reasons, driftedReason) {
			continue
		}
		// Karpenter takes a budget that it cannot read for one of 0, and so does this.
		count, _ := intstr.GetScaledValueFromIntOrPercent(new(intstr.Parse(budget.Nodes)), nodes, true)
		next := driftBudget{nodes: count}
		if budget.Schedule != "" {
			next.schedule, _ = parseSchedule(budget.Schedule)
			next.duration, _ = time.ParseDuration(budget.Duration)
		}
		budgets = append(budgets, next)
	}
	allowedAt := func(t time.Time) int {
		allowed := nodes
		for _, budget := range budgets {
			if budget.schedule == nil || !budget.schedule.Next(t.Add(-budget.duration)).After(t) {
				allowed = min(allowed, budget.nodes)
			}
		}
		return allowed
	}
	now = allowedAt(at)
	most = now
	// More is allowed only as some budget's window ends.
	for _, budget := range lists.Filter(budgets, func(budget driftBudget) bool { return budget.schedule != nil }) {
		start := at.Add(-budget.duration)
		for range maxWindows {
			start = budget.schedule.Next(start)
			if start.IsZero() {
				break
			}
			most = max(most, allowedAt(start.Add(budget.duration)))
		}
	}
	return now, most
}
