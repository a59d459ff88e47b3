package impact

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/lists"
)

// findIdle collects the pods that idle workloads would make, once for each group that changes a node which they match today,
// or that could launch one before.
func (c *check) findIdle() {
	for _, g := range c.groups {
		changed := slices.Concat(g.removed, lists.Filter(g.kept, func(node *corev1.Node) bool { return g.Relabelled[node.Name] != nil }))
		for _, pod := range c.sim.Idle() {
			i := slices.IndexFunc(changed, func(node *corev1.Node) bool { return c.sim.Matches(pod, c.sim.Node(node.Name)) })
			p := &affectedPod{Pod: pod, workload: pod.Workload(), group: g, from: &corev1.Node{}}
			if i >= 0 {
				p.from = changed[i]
			}
			if i >= 0 || g.former.match(pod, nil) == always {
				c.idle = append(c.idle, p)
			}
		}
	}
}

// checkIdle reports the idle workloads that no node would take afterwards.
func (c *check) checkIdle() {
	reported := map[string]bool{}
	for _, p := range slices.Concat(c.moving, c.relabelled) {
		if p.unschedulable {
			reported[c.topOwner(p.workload)] = true
		}
	}
	for _, p := range c.idle {
		if reported[p.workload] {
			continue
		}
		groupMatches := c.matchGroups(p)
		if c.bestCertainty(groupMatches) != never || c.sim.MatchesAny(p.Pod, nil) {
			continue
		}
		when := "when it is scaled up, "
		if strings.HasPrefix(p.workload, "CronJob/") {
			when = "on its next run, "
		} else if len(c.running[p.workload]) > 0 {
			when = "as its update goes on, "
		}
		why := c.explainMismatch(p, groupMatches)
		p.group.findings.add(v1.IdleUnschedulable, p.workload, 0, when+why.message, why.fix)
	}
}
