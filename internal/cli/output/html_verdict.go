package output

import (
	"fmt"
	"slices"
	"strings"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/impact"
	"github.com/poolwright/poolwright/internal/plan"
)

// verdict is a result in a few words.
type verdict struct {
	tone        tone
	sign, words string
}

// verdictOf goes by the worst that a result holds.
func verdictOf(p *plan.Plan) verdict {
	var grave []string
	if p.Blockers() > 0 {
		grave = append(grave, "blocked")
	}
	if len(p.LeftOut) > 0 {
		grave = append(grave, "incomplete")
	}
	if p.Unchecked() > 0 {
		grave = append(grave, "not checked")
	}
	shows := func(s severity) bool {
		return slices.ContainsFunc(p.Resources, func(r plan.Resource) bool { return countOf(s, impact.ToShow(r.Impact.Findings)) > 0 })
	}
	switch {
	case p.Blockers() > 0:
		return verdict{toneDanger, severityBlocker.sign, capitalize(strings.Join(grave, ", "))}
	case len(grave) > 0:
		return verdict{toneDanger, "?", capitalize(strings.Join(grave, ", "))}
	case slices.ContainsFunc(p.Resources, isUnchecked):
		return verdict{toneCaution, "?", "Not checked"}
	case p.GoesBack(): // It has no findings because its workloads are not checked beforehand.
		return verdict{toneCaution, "?", "Going back, not checked"}
	case shows(severityAllowed):
		return verdict{toneCaution, severityWarning.sign, "Blockers allowed"}
	case shows(severityWarning) || len(p.UnmatchedAllowances) > 0:
		return verdict{toneCaution, severityWarning.sign, "No blocker, with warnings"}
	case !p.Pending():
		return verdict{toneGood, "✓", "No changes"}
	default:
		return verdict{toneGood, "✓", "No blocker"}
	}
}

// isUnchecked also holds where that has been allowed, which Plan.Unchecked does not count.
func isUnchecked(r plan.Resource) bool {
	return r.Impact.Reason != "" || !r.Impact.Checked && workloadsHeading(r.Impact) != ""
}

// banner opens a page with its verdict.
func banner(command string, v verdict, summary g.Node, rest ...g.Node) g.Node {
	return h.Header(v.tone.class("verdict"), h.Div(
		h.P(h.Class("command"), literal("Poolwright "+command)),
		h.H1(spaced(sign(v.sign), h.Span(literal(v.words)))),
		h.P(h.Class("summary"), summary),
		g.Group(rest)))
}

func (p planPage) banner(command, summary string) g.Node {
	alerts := p.leftOutAlerts(p.plan.LeftOut)
	for i, r := range p.resources {
		if isUnchecked(r) {
			why := p.prose(": " + workloadsHeading(r.Impact))
			alerts = append(alerts, alert(toneDanger, "?", link(resourceID(i), literal(titleOf(r))), why))
		}
	}
	alerts = append(alerts, p.blockerAlerts()...)
	for _, allowance := range p.plan.UnmatchedAllowances {
		alerts = append(alerts, alert(toneCaution, severityWarning.sign,
			literal("Warning: the allowance "), h.Code(literal(allowance)), literal(" matches nothing in this plan")))
	}
	hasFindings := slices.ContainsFunc(p.resources, func(r plan.Resource) bool { return len(impact.ToShow(r.Impact.Findings)) > 0 })
	line := spaced(literal(summary), g.If(hasFindings, link(allFindingsID, literal("Go to the findings"))))
	return banner(command, verdictOf(p.plan), line, list("alerts", alerts), p.totals(),
		g.If(p.plan.SnapshotAge != "", h.P(h.Class("aside"), literal(p.plan.SnapshotAge))),
		g.If(p.plan.Pending() && p.plan.Digest != "",
			h.P(h.Class("aside"), literal("To apply only this plan: "), h.Code(h.Class("digest"), literal("--expect "+p.plan.Digest)))))
}

func (s Stream) leftOutAlerts(clusters []plan.LeftOut) []g.Node {
	return g.Map(clusters, func(left plan.LeftOut) g.Node {
		return alert(toneDanger, "?", h.Strong(literal(leftOutTitle(left))), s.prose(": "+oneLine(left.Error)))
	})
}

// blockerAlerts has a line for each code that blocks, with the first objects that have it.
func (p planPage) blockerAlerts() (alerts []g.Node) {
	type blocker struct {
		impact.Finding
		resource int
	}
	var blockers []blocker
	for i, r := range p.resources {
		for _, finding := range r.Impact.Findings {
			if finding.Blocks() {
				blockers = append(blockers, blocker{finding, i})
			}
		}
	}
	for _, same := range groupBy(blockers, func(b blocker) v1.FindingCode { return b.Code }) {
		objects := groupBy(same, func(b blocker) string { return b.Object })
		var names []string
		for _, object := range objects[:min(len(objects), shownOfFolded)] {
			names = append(names, objectOf(object[0].Finding))
		}
		if more := len(objects) - len(names); more > 0 {
			names = append(names, fmt.Sprintf("and %d more", more))
		}
		code := link(findingsID(same[0].resource), h.Code(literal(string(same[0].Code))))
		alerts = append(alerts, alert(toneDanger, severityBlocker.sign, code, literal(": "+strings.Join(names, ", "))))
	}
	return alerts
}

func alert(t tone, symbol string, content ...g.Node) g.Node {
	return h.Li(t.class(), spaced(sign(symbol), h.Span(content...)))
}

// link leads to a place in the page. An ID is made of numbers, never of names.
func link(id string, content g.Node) g.Node { return h.A(h.Href("#"+id), content) }

// groupBy keeps the order of the items, and puts the groups in that of their first items.
func groupBy[T any, K comparable](items []T, key func(T) K) (groups [][]T) {
	index := map[K]int{}
	for _, item := range items {
		at, seen := index[key(item)]
		if !seen {
			at = len(groups)
			index[key(item)], groups = at, append(groups, nil)
		}
		groups[at] = append(groups[at], item)
	}
	return groups
}
