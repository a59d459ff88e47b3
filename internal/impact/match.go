package impact

import (
	"slices"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/impact/schedule"
)

// checkMatches reports the pods that no node would take afterwards, even if it were empty.
func (c *check) checkMatches() {
	for _, p := range c.pending {
		c.matchGroups(p) // Only to learn where the groups could grow for it.
	}
	// Explaining looks at every node, so the pods of a workload in one zone share an explanation.
	type explanationKey struct {
		group          *nodeGroup
		workload, zone string
	}
	explained := map[explanationKey]*cause{}
	for _, p := range slices.Concat(c.recreated, c.relabelled) {
		moves := p.Node() == nil
		groupMatches := c.matchGroups(p)
		fit := c.bestCertainty(groupMatches)
		if fit != always && !c.sim.MatchesAny(p.Pod, nil) {
			p.unschedulable, p.maybeUnschedulable = fit == never, fit != never
			if p.maybeUnschedulable {
				c.reportUncertain(p, fit)
			}
		}
		if p.unschedulable {
			key := explanationKey{p.group, p.workload, zone(p.from)}
			if explained[key] == nil {
				explained[key] = c.explainMismatch(p, groupMatches)
			}
			if moves && p.group.Removal.Later && (explained[key].tiedToNode || p.strandedToday) {
				continue // It would be lost with its node whatever replaced that, so the change is not to blame.
			}
			message := explained[key].message
			if !moves {
				message = "on its next restart, " + message
			}
			p.report(v1.Unschedulable, message, explained[key].fix)
		} else if moves {
			reportUnknowns(p)
		}
	}
}

// matchGroups tests a pod against each group's new nodes, and records its growthZones.
func (c *check) matchGroups(p *affectedPod) []groupMatch {
	groupMatches := make([]groupMatch, len(c.groups))
	for i, g := range c.groups {
		if g.provisioner != nil {
			groupMatches[i] = p.matchProvisioner(g.provisioner)
			continue
		}
		groupMatches[i] = g.match(func(node *schedule.Node) bool { return c.sim.Matches(p.Pod, node) })
		for _, z := range groupMatches[i].zones {
			p.growthZones = append(p.growthZones, groupZone{g, z})
		}
	}
	return groupMatches
}

// bestCertainty returns the best that any group offers. A match that depends on the machine type does not
// count if the change alters the types, since the change then brings the risk.
func (c *check) bestCertainty(groupMatches []groupMatch) certainty {
	best := never
	for i, match := range groupMatches {
		if match.certainty != dependsOnType || c.groups[i].typesUnchanged {
			best = max(best, match.certainty)
		}
	}
	return best
}

// reportUnknowns reports the constraints of a pod that the simulation does not cover.
func reportUnknowns(p *affectedPod) {
	for _, unknown := range p.Unknowns() {
		what := string(unknown.Kind)
		// A claim's name differs from pod to pod, and would split one cause into many.
		if unknown.Name != "" && unknown.Kind != schedule.UnboundClaim {
			what += ", " + unknown.Name
		}
		p.report(v1.NotSimulated, "the check cannot judge that it has "+what, "check by hand that the new nodes suit it")
	}
}
