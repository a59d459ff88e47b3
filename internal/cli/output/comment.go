package output

import (
	"cmp"
	"slices"
	"sort"
	"strings"

	"github.com/poolwright/poolwright/internal/impact"
	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/plural"
)

// CommentBytes is the most that Comment returns. GitHub takes 65,536 characters, which leaves room for a header and a link.
const CommentBytes = 60_000

// Comment returns a check's result as Markdown that fits a comment on a pull request. If the whole does not, it leaves out
// what matters least, and says so.
func Comment(result *plan.Plan) string {
	verdict := checkSummary(result)
	if whole := markdownPlan(result, verdict); len(whole) <= CommentBytes {
		return whole
	}
	parts, totals := partsOf(result), totalsOf(result)
	showing := func(count int) string {
		return markdownWithTotals(reduced(result, parts[:count]), verdict, totals) + "\n" + leftOut(parts[count:]) + "\n"
	}
	return showing(sort.Search(len(parts)-1, func(count int) bool { return len(showing(count+1)) > CommentBytes }))
}

// partKind is a kind of thing that a comment may leave out. The first are kept longest.
type partKind int

const (
	uncheckedPart partKind = iota
	blockerPart
	explanationPart
	headingPart
	warningPart
	allowedPart
	notePart
	figuresPart
	fieldPart
	allowancePart
	partKinds
)

var partNouns = [partKinds]string{
	"unchecked change", "blocker", "blocker explanation", "other change", "warning", "allowed blocker", "note", "capacity line",
	"changed field", "unmatched allowance",
}

// part is one such thing, by the index of its resource and its own index there.
type part struct {
	kind            partKind
	resource, index int
}

// partsOf lists everything that a result shows, with what matters most first.
func partsOf(result *plan.Plan) []part {
	var parts []part
	add := func(kind partKind, resource, count int) {
		for index := range count {
			parts = append(parts, part{kind, resource, index})
		}
	}
	for i, r := range result.Resources {
		switch {
		case r.Impact.Reason != "":
			add(uncheckedPart, i, 1)
		case hasDetails(r) && !slices.ContainsFunc(r.Impact.Findings, impact.Finding.Blocks):
			add(headingPart, i, 1)
		}
		for index, finding := range r.Impact.Findings {
			switch {
			case finding.Blocks():
				parts = append(parts, part{blockerPart, i, index}, part{explanationPart, i, index})
			case finding.Severity == impact.Blocker:
				parts = append(parts, part{allowedPart, i, index})
			case !finding.Silenced():
				parts = append(parts, part{warningPart, i, index})
			}
		}
		add(notePart, i, len(r.Notes))
		add(figuresPart, i, min(len(figuresOf(r, false)), 1))
		add(fieldPart, i, len(r.Changes))
	}
	add(allowancePart, 0, len(result.UnmatchedAllowances))
	slices.SortStableFunc(parts, func(a, b part) int { return cmp.Compare(a.kind, b.kind) })
	return parts
}

// reduced returns a result with only some of its parts.
func reduced(result *plan.Plan, parts []part) *plan.Plan {
	kept, shown := map[part]bool{}, map[int]bool{}
	for _, p := range parts {
		kept[p], shown[p.resource] = true, true
	}
	less := &plan.Plan{SnapshotAge: result.SnapshotAge, UnmatchedAllowances: keptOf(result.UnmatchedAllowances, kept, allowancePart, 0)}
	less.Cost = result.Cost
	for i, r := range result.Resources {
		if !shown[i] {
			continue
		}
		findings := slices.Clone(r.Impact.Findings)
		for index, finding := range findings {
			if finding.Blocks() && !kept[part{explanationPart, i, index}] {
				findings[index].Message, findings[index].Fix = "", ""
			}
		}
		r.Impact.Findings = slices.Concat(
			keptOf(findings, kept, blockerPart, i), keptOf(findings, kept, allowedPart, i), keptOf(findings, kept, warningPart, i))
		r.Notes, r.Changes = keptOf(r.Notes, kept, notePart, i), keptOf(r.Changes, kept, fieldPart, i)
		if !kept[part{figuresPart, i, 0}] {
			r.Machines = nil
		}
		less.Resources = append(less.Resources, r)
	}
	return less
}

func keptOf[T any](items []T, kept map[part]bool, kind partKind, resource int) []T {
	var some []T
	for index, item := range items {
		if kept[part{kind, resource, index}] {
			some = append(some, item)
		}
	}
	return some
}

func leftOut(parts []part) string {
	var counts [partKinds]int
	for _, p := range parts {
		counts[p.kind]++
	}
	var words []string
	for kind, count := range counts {
		if count > 0 {
			words = append(words, plural.Count(count, partNouns[kind]))
		}
	}
	return "**Too long for a comment.** Left out: " + strings.Join(words, ", ") + "."
}
