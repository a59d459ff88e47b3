package output

import (
	"slices"
	"strconv"
	"strings"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/impact"
	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/plural"
)

// A page with indexFrom resources to show, or more, lists them first.
const indexFrom = 4

// planPage is a plan, or a check's result, on its way to HTML.
type planPage struct {
	Stream
	plan *plan.Plan
	// resources are in the order in which they are changed. Their places here make their IDs.
	resources []plan.Resource
	waves     map[int]string
	// nodeCount is how many nodes the page draws.
	nodeCount int
}

func resourceID(index int) string { return "resource-" + strconv.Itoa(index+1) }

func (s Stream) htmlPlan(p *plan.Plan, command, summary string) error {
	page := planPage{Stream: s, plan: p, resources: p.InOrder(), waves: waveHeadings(p)}
	for _, r := range page.resources {
		if r.Machines != nil {
			page.nodeCount += len(r.Machines.Before) + len(r.Machines.After)
		}
	}
	return s.printPage(verdictOf(p).words+" · Poolwright "+command,
		page.banner(command, summary), h.Main(page.resourceSections(), page.findingsSection()))
}

func (p planPage) resourceSections() g.Node {
	var index, shown, folded []g.Node
	for i, r := range p.resources {
		if !hasDetails(r) && !isUnchecked(r) {
			folded = append(folded, p.resource(i, r))
			continue
		}
		if heading := p.waves[r.Order]; heading != "" {
			shown = append(shown, h.H2(literal(heading)))
		} else if len(shown) == 0 {
			shown = append(shown, h.H2(literal("Resources")))
		}
		index, shown = append(index, p.indexRow(i, r)), append(shown, p.resource(i, r))
	}
	return g.Group{
		g.If(len(index) >= indexFrom, h.Nav(h.Aria("labelledby", "index"),
			h.H2(h.ID("index"), literal("Overview")), list("index card", index))),
		g.If(len(shown) > 0, h.Section(g.If(len(shown) > longFrom, h.Class("long")), g.Group(shown))),
		g.If(len(folded) > 0, h.Details(h.Class("unchanged long"),
			h.Summary(h.H2(literal(plural.Count(len(folded), "unchanged resource")))), g.Group(folded))),
	}
}

func (p planPage) indexRow(i int, r plan.Resource) g.Node {
	return h.Li(spaced(
		h.Span(spaced(link(resourceID(i), literal(nameOf(r))), g.If(len(p.waves) > 0, waveOf(r)))),
		h.Span(literal(headline(r))),
		h.Span(spaced(
			g.If(!r.WindowOpens.IsZero(), tag(toneCaution, "window closed")),
			g.If(isUnchecked(r), tag(toneDanger, "not checked")),
			findingTags(impact.ToShow(r.Impact.Findings))))))
}

func waveOf(r plan.Resource) g.Node {
	return g.If(r.Order > 0, h.Small(literal("wave "+strconv.Itoa(r.Wave))))
}

func (p planPage) resource(i int, r plan.Resource) g.Node {
	name := spaced(h.Small(literal(r.Kind)), literal(nameOf(r)))
	if namesItsKind(r) {
		name = literal(r.Name)
	}
	look := styleOf(r.Action)
	return h.Article(h.ID(resourceID(i)), h.Class("card"),
		h.Header(
			h.H3(spaced(name, g.If(placeOf(r) != "", h.Small(literal(placeOf(r)))))),
			h.P(spaced(
				h.Strong(toneOf(look.style).class("action"), spaced(g.If(look.sign != "", sign(look.sign)), literal(headline(r)))),
				g.If(r.Wave != 0 && len(p.waves) == 0, waveOf(r)), // No heading names it then.
				g.If(!r.WindowOpens.IsZero(), tag(toneCaution, "window opens "+r.WindowOpens.Format("Mon 2006-01-02 15:04 MST")))))),
		workloadsLine(i, r, p.prose(workloadsHeading(r.Impact))),
		g.If(len(r.Changes) > 0, h.Div(p.changes(r))),
		list("notes", g.Map(notesOf(r), func(note string) g.Node { return h.Li(h.B(literal("Note:")), p.prose(" "+note)) })),
		g.Iff(r.Machines != nil, func() g.Node { return g.Group{p.figures(r), p.machines(r.Machines)} }))
}

func workloadsLine(i int, r plan.Resource, heading g.Node) g.Node {
	if workloadsHeading(r.Impact) == "" {
		return nil
	}
	findings := impact.ToShow(r.Impact.Findings)
	return h.P(h.Class("workloads"), spaced(
		h.Span(g.If(isUnchecked(r), toneDanger.class("unchecked")), heading),
		g.If(len(findings) > 0, link(findingsID(i), findingTags(findings)))))
}

func (p planPage) machines(m *plan.Machines) g.Node {
	if staysAsItIs(m) {
		return nodeChart(p.nodeCount, runningSide("Now", m.After))
	}
	return nodeChart(p.nodeCount, runningSide("Before", m.Before), afterSide(m))
}

// staysAsItIs is false for a pool that only takes in the pods of another, though nothing is done to it.
func staysAsItIs(m *plan.Machines) bool {
	return m.AfterKnown && slices.Equal(runningSide("", m.Before).nodes, afterSide(m).nodes)
}

func (p planPage) changes(r plan.Resource) g.Node {
	titles := []string{"Field", "Change"}
	if hasEffects(r) {
		titles = append(titles, "Effect")
	}
	return h.Table(h.Class("changes"), tableHead(titles...), h.TBody(g.Map(r.Changes, func(change backend.Change) g.Node {
		effect := g.If(change.Effect != "", tag(toneOf(effectStyle(change.Effect)), string(change.Effect)))
		return h.Tr(h.Th(h.Scope("row"), h.Code(literal(change.Path))), h.Td(p.changeValue(change)), g.If(hasEffects(r), h.Td(effect)))
	})))
}

func (p planPage) changeValue(change backend.Change) g.Node {
	from, to := h.Del(literal(formatValue(change.From))), h.Ins(literal(formatValue(change.To)))
	note := g.If(change.Note != "", h.Small(p.prose(change.Note)))
	switch {
	case change.From == nil && change.To == nil:
		if strings.TrimSpace(change.Note) == "" {
			return literal("changed")
		}
		return p.prose(change.Note)
	case change.From == nil:
		return spaced(literal("+"), to, note)
	case change.To == nil:
		return spaced(literal("-"), from, note)
	default:
		return spaced(from, literal("→"), to, note)
	}
}
