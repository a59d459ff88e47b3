package output

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/poolwright/poolwright/internal/impact"
	"github.com/poolwright/poolwright/internal/plural"
)

// Of a list that is longer than longFrom, the browser lays out only what is in view.
const longFrom = 50

// noNamespace stands for nodes, pools and the like in the filter. No namespace can have this name.
const noNamespace = "(no namespace)"

var severities = []severity{severityBlocker, severityAllowed, severityWarning}

const allFindingsID = "findings"

func findingsID(resource int) string { return allFindingsID + "-" + strconv.Itoa(resource+1) }

// namespaceOf is not misled by a slash in a name, as in the key of a Terraform address.
func namespaceOf(f impact.Finding) string {
	if parts := strings.SplitN(f.Object, "/", 3); len(parts) == 3 && len(validation.IsDNS1123Label(parts[1])) == 0 {
		return parts[1]
	}
	return noNamespace
}

func countOf(s severity, findings []impact.Finding) (count int) {
	for _, finding := range findings {
		if severityOf(finding) == s {
			count++
		}
	}
	return count
}

func (s severity) count(n int) string {
	if s == severityAllowed {
		return plural.Count(n, "allowed blocker")
	}
	return plural.Count(n, s.name)
}

func findingTags(findings []impact.Finding) g.Node {
	var tags []g.Node
	for _, s := range severities {
		if n := countOf(s, findings); n > 0 {
			tags = append(tags, tag(toneOf(s.style), s.count(n)))
		}
	}
	return spaced(tags...)
}

func (p planPage) findingsSection() g.Node {
	var (
		all      []impact.Finding
		sections []g.Node
	)
	for i, r := range p.resources {
		if findings := impact.ToShow(r.Impact.Findings); len(findings) > 0 {
			all = append(all, findings...)
			sections = append(sections, h.Section(h.ID(findingsID(i)), h.Class("card"),
				h.H3(link(resourceID(i), literal(titleOf(r)))), g.Map(groupBy(findings, kindOf), p.alikeFindings)))
		}
	}
	if len(all) == 0 {
		return nil
	}
	return h.Section(h.ID(allFindingsID), g.If(len(all) > longFrom, h.Class("long")),
		h.H2(literal("Findings")), findingFilter(all), g.Group(sections))
}

// alikeFindings says once what findings of one kind share.
func (p planPage) alikeFindings(alike []impact.Finding) g.Node {
	first, look := alike[0], severityOf(alike[0])
	var lists g.Group
	// In pieces, so that those out of view can be skipped.
	for piece := range slices.Chunk(alike, longFrom) {
		lists = append(lists, h.Ul(g.Map(piece, func(f impact.Finding) g.Node {
			return h.Li(h.Data("namespace", namespaceOf(f)), spaced(h.B(literal(objectOf(f))), h.Span(p.prose(f.Message))))
		})))
	}
	// The fix follows what it mends, unless that would put it out of sight.
	fix, many := g.If(first.Fix != "", h.P(h.Class("fix"), h.B(literal("Fix:")), p.prose(" "+first.Fix))), len(alike) > foldAbove
	return h.Div(h.Class("alike"), h.Data("severity", look.name),
		h.H4(spaced(h.Span(toneOf(look.style).class("tag"), spaced(sign(look.sign), literal(look.name))),
			h.Code(literal(string(first.Code))))),
		g.If(many, fix), lists, g.If(!many, fix))
}

// findingFilter is hidden until the script shows it, since it can do nothing without that.
func findingFilter(all []impact.Finding) g.Node {
	var boxes g.Group
	for _, s := range severities {
		if n := countOf(s, all); n > 0 {
			boxes = append(boxes, h.Label(h.Input(h.Type("checkbox"), h.Name("severity"), h.Value(s.name), h.Checked()),
				literal(s.count(n))))
		}
	}
	counts := map[string]int{}
	for _, finding := range all {
		counts[namespaceOf(finding)]++
	}
	options := g.Map(slices.Sorted(maps.Keys(counts)), func(namespace string) g.Node {
		return h.Option(h.Value(namespace), literal(namespace+" ("+strconv.Itoa(counts[namespace])+")"))
	})
	return h.Form(h.ID("filter"), g.Attr("hidden"), h.AutoComplete("off"), h.Aria("label", "Filter the findings"),
		h.FieldSet(h.Legend(literal("Severity")), boxes),
		h.Div(h.Label(h.For("namespace"), literal("Namespace")),
			h.Select(h.ID("namespace"), h.Option(h.Value(""), literal("All")), options)),
		h.P(h.ID("showing"), h.Role("status")))
}
