package impact

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/lists"
	"github.com/poolwright/poolwright/internal/plural"
)

// shortBudgetLimit is too little time to count on replacements that start one after another, on nodes that have no images yet.
const shortBudgetLimit = 5 * time.Minute

// checkToolBudgets reports where another tool goes past budgets. It comes last, since it
// takes the place of the findings which say that a drain would wait.
func (c *check) checkToolBudgets() {
	for _, g := range c.groups {
		tool := g.Removal.Tool
		switch {
		case tool == nil || g.Removal.Later:
		case tool.Method == Loses:
			g.findings.drop(v1.BudgetBlocks, v1.BudgetExhausted, v1.DrainStalls, v1.SlowDrain, v1.DoNotEvict, v1.ProtectedNode)
		case tool.Method == Terminates:
			g.findings.drop(v1.BudgetBlocks, v1.BudgetExhausted, v1.DrainStalls, v1.SlowDrain)
			c.reportUndrained(g)
		case tool.BudgetLimit > 0:
			c.reportOverruled(g)
		}
	}
}

func (c *check) movingFrom(g *nodeGroup) []*affectedPod {
	return lists.Filter(c.moving, func(p *affectedPod) bool { return p.group == g && !cluster.NodeAgent(p.Object) })
}

func (c *check) reportUndrained(g *nodeGroup) {
	pods, budgets := c.movingFrom(g), map[string]bool{}
	if len(pods) == 0 {
		return
	}
	for _, p := range pods {
		for _, b := range c.limits.index.covering(p.Original) {
			budgets[b.Namespace+"/"+b.Name] = true
		}
	}
	const mostNamed = 3
	message, names := g.Removal.Tool.Name+" ends its nodes with no drain", slices.Sorted(maps.Keys(budgets))
	if len(names) > 0 {
		message += ", whatever the budgets say: " + strings.Join(names[:min(len(names), mostNamed)], ", ")
	}
	if len(names) > mostNamed {
		message += fmt.Sprintf(" and %d more", len(names)-mostNamed)
	}
	g.findings.add(v1.BypassesBudget, g.Name, len(pods), message, g.Removal.Tool.Fix)
}

// reportOverruled is for a tool that waits for a budget only so long.
func (c *check) reportOverruled(g *nodeGroup) {
	tool := g.Removal.Tool
	overrules := fmt.Sprintf("%s goes past it after %.0f minutes", tool.Name, tool.BudgetLimit.Minutes())
	for key, causes := range maps.Clone(g.findings) {
		if slices.Contains([]v1.FindingCode{v1.BudgetBlocks, v1.BudgetExhausted, v1.DrainStalls}, key.code) {
			delete(g.findings, key)
			for _, cause := range causes {
				g.findings.add(v1.BypassesBudget, key.object, cause.pods, cause.message+", and "+overrules, cause.fix)
			}
		}
	}
	ready := map[*budget]map[*corev1.Node]int{}
	for _, p := range lists.Filter(c.movingFrom(g), func(p *affectedPod) bool { return cluster.PodReady(p.Original) }) {
		for _, b := range c.limits.index.covering(p.Original) {
			if ready[b] == nil {
				ready[b] = map[*corev1.Node]int{}
			}
			ready[b][p.from]++
		}
	}
	for b, byNode := range ready {
		pods, allowed := mostAtOnce(byNode, tool), c.limits.ofBudget(b).pods
		message := fmt.Sprintf("lets %s go at a time, but %d are on nodes that are drained together, and %s",
			plural.Count(allowed, "pod"), pods, overrules)
		sure, most := replacementsWithin(tool.BudgetLimit)
		switch {
		case g.findings.has(v1.BypassesBudget, b.object()):
		case pods > allowed*most:
			g.findings.add(v1.BypassesBudget, b.object(), 0, message, tool.Fix)
		case pods > allowed*sure:
			g.findings.add(v1.SlowDrain, b.object(), 0, message, tool.Fix)
		}
	}
}

// replacementsWithin returns how many pods, started one after another, are sure to be Ready within a limit, and how many may be.
func replacementsWithin(limit time.Duration) (sure, most int) {
	if limit <= shortBudgetLimit {
		return 1, 1
	}
	return int(limit / shortBudgetLimit), int(limit / time.Minute)
}

// mostAtOnce adds up the pods of the fullest nodes that a tool may take together.
func mostAtOnce(podsByNode map[*corev1.Node]int, tool *Tool) int {
	counts := slices.SortedFunc(maps.Values(podsByNode), func(a, b int) int { return b - a })
	total := 0
	for _, count := range counts[:min(cmp.Or(tool.AtOnce, len(counts)), len(counts))] {
		total += count
	}
	return total
}
