package output

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	g "maragu.dev/gomponents"

	"github.com/poolwright/poolwright/internal/plural"
	"github.com/poolwright/poolwright/internal/status"
)

// The verdicts on a status that has something to look into.
var (
	notAllRead     = verdict{toneDanger, "?", "Incomplete"}
	pastSkewLimit  = verdict{toneDanger, severityBlocker.sign, "Kubelets past the skew limit"}
	partlyRead     = verdict{toneCaution, "?", "Partly read"}
	nodesNotReady  = verdict{toneCaution, severityWarning.sign, "Nodes not Ready"}
	inRollout      = verdict{toneCaution, severityWarning.sign, "Rollout unfinished"}
	atSkewLimit    = verdict{toneCaution, severityWarning.sign, "Kubelets at the skew limit"}
	changesPending = verdict{toneCaution, "~", "Changes pending"}

	worstFirst = []verdict{notAllRead, pastSkewLimit, partlyRead, nodesNotReady, inRollout, atSkewLimit, changesPending}
)

// trouble is one such thing. Its tag stands on a group's card, and its detail below the verdict.
type trouble struct {
	verdict
	tag, detail string
}

// gapsOf says what could not be read of a cluster.
func gapsOf(c *status.Cluster) (gaps []trouble) {
	if c.Error != "" {
		gaps = append(gaps, trouble{verdict: notAllRead, detail: nodesNotRead + oneLine(c.Error)})
	}
	for _, warning := range c.Warnings {
		gaps = append(gaps, trouble{verdict: partlyRead, detail: oneLine(warning)})
	}
	return gaps
}

func troublesOf(group nodeGroup) (troubles []trouble) {
	for _, limit := range []struct {
		status.Skew
		verdict
		words string
	}{{status.PastLimit, pastSkewLimit, "past the skew limit"}, {status.AtLimit, atSkewLimit, "at the skew limit"}} {
		nodes := 0
		for _, kubelet := range group.Kubelets {
			if kubelet.Skew == limit.Skew {
				nodes += kubelet.Count
			}
		}
		if nodes > 0 {
			troubles = append(troubles, trouble{limit.verdict, limit.words, plural.Count(nodes, "kubelet") + " " + limit.words})
		}
	}
	if group.ready != nil && *group.ready < group.wanted {
		tag := fmt.Sprintf("%d not Ready", group.wanted-*group.ready)
		troubles = append(troubles, trouble{nodesNotReady, tag, fmt.Sprintf("%d of %s Ready", *group.ready, plural.Count(group.wanted, "node"))})
	}
	switch state := group.state(); {
	case state == "" || state == upToDate:
		return troubles
	case group.pool.Rollout != "":
		return append(troubles, trouble{inRollout, state, state + ", " + group.pool.Rollout})
	default:
		return append(troubles, trouble{changesPending, state, state})
	}
}

// subjectTrouble is a trouble, with what has it and the ID of that in the page.
type subjectTrouble struct {
	trouble
	subject, id string
}

// troubles returns the worst first.
func (p statusPage) troubles() (all []subjectTrouble) {
	for i, c := range p.status.Clusters {
		for _, gap := range gapsOf(c) {
			all = append(all, subjectTrouble{gap, clusterTitle(c), clusterID(i)})
		}
		for _, group := range p.groups[i] {
			for _, t := range troublesOf(group) {
				all = append(all, subjectTrouble{t, group.title, group.id})
			}
		}
	}
	for _, d := range p.status.Dependencies {
		if _, state := stateOf(d.Exists, "", d.Action); state != upToDate {
			all = append(all, subjectTrouble{trouble{changesPending, state, state}, d.Kind + " " + d.Name, dependenciesID})
		}
	}
	slices.SortStableFunc(all, func(a, b subjectTrouble) int {
		return cmp.Compare(slices.Index(worstFirst, a.verdict), slices.Index(worstFirst, b.verdict))
	})
	return all
}

// verdict goes by the worst that the status holds. Its alerts have all that could not be read, and the first few of each other trouble.
func (p statusPage) verdict() (verdict, []g.Node) {
	troubles, alerts := p.troubles(), p.leftOutAlerts(p.status.LeftOut)
	for _, alike := range groupBy(troubles, func(t subjectTrouble) verdict { return t.verdict }) {
		v, shown := alike[0].verdict, alike
		if v != notAllRead && v != partlyRead && len(alike) > foldAbove {
			shown = alike[:shownOfFolded]
		}
		for i, t := range shown {
			if more := len(alike) - len(shown); more > 0 && i == len(shown)-1 {
				t.detail += fmt.Sprintf(", and %d more like these", more)
			}
			alerts = append(alerts, alert(v.tone, v.sign, link(t.id, literal(t.subject)), p.prose(": "+t.detail)))
		}
	}
	switch {
	case len(p.status.LeftOut) > 0:
		return notAllRead, alerts
	case len(troubles) > 0:
		return troubles[0].verdict, alerts
	case len(p.status.Pools)+len(p.status.Dependencies) > 0:
		return verdict{toneGood, "✓", "Up to date"}, nil
	case p.nodeCount == 0:
		return verdict{toneCaution, severityWarning.sign, "No node groups"}, nil
	default:
		return verdict{toneGood, "✓", "Nodes Ready"}, nil
	}
}

// statusSummary counts what a status shows.
func statusSummary(found *status.Status) string {
	var groups, machines int
	for _, c := range found.Clusters {
		groups += len(c.Groups)
		for _, group := range c.Groups {
			machines += group.Machines
		}
	}
	for _, pool := range found.Pools {
		machines += pool.Machines
	}
	counts, groupNoun := []string{plural.Count(len(found.Clusters), "cluster")}, "node group"
	if len(found.Pools) > 0 {
		counts, groupNoun = append(counts, plural.Count(len(found.Pools), "pool")), "other node group"
	}
	if groups > 0 {
		counts = append(counts, plural.Count(groups, groupNoun))
	}
	text := strings.Join(append(counts, plural.Count(machines, "machine")), ", ") + "."
	if len(found.LeftOut) > 0 {
		return plural.Count(len(found.LeftOut), "cluster") + " left out. Of the rest: " + text
	}
	return text
}
