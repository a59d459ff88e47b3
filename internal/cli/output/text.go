package output

import (
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/plan"
)

const (
	// A longer path or value is shown whole, but does not widen its column.
	widestPath  = 36
	widestValue = 52
	gap         = 3
)

// columns are where a plan's values and effects start.
type columns struct{ value, effect int }

func (s Stream) textPlan(p *plan.Plan, verdict string) string {
	var lines []string
	for _, left := range p.LeftOut {
		lines = append(lines, s.Paint(Red, "? ")+s.Paint(Bold, Sanitize(leftOutTitle(left)))+": "+Sanitize(oneLine(left.Error)), "")
	}
	headings := waveHeadings(p)
	for _, r := range p.InOrder() {
		if heading := headings[r.Order]; heading != "" {
			lines = append(lines, s.Paint(Bold, heading), "")
		}
		if hasDetails(r) {
			lines = append(append(lines, s.resourceLines(r, p.Cost != nil)...), "")
		}
	}
	for _, allowance := range p.UnmatchedAllowances {
		lines = append(lines, s.Paint(Yellow, "Warning:")+" the allowance "+Sanitize(allowance)+" matches nothing in this plan")
	}
	lines = append(append(lines, s.figureLines(totalsOf(p), "")...), s.Paint(Bold, verdict))
	if p.Pending() && p.Digest != "" {
		lines = append(lines, s.Paint(Faint, "To apply only this plan: --expect "+p.Digest))
	}
	return strings.Join(lines, "\n") + "\n"
}

func (s Stream) resourceLines(r plan.Resource, priced bool) []string {
	look := styleOf(r.Action)
	title := pad(s.Paint(look.style, look.sign), 2, 1) + s.Paint(Bold, Sanitize(titleOf(r)))
	if place := placeOf(r); place != "" {
		title += " " + s.Paint(Faint, place)
	}
	at := s.columnsFor(title, r.Changes)
	action := s.Paint(look.style, Sanitize(headline(r)))
	if isUnchanged(r) {
		action = s.Paint(Faint, headline(r))
	}
	lines := []string{pad(title, at.effect, gap) + action}
	for _, change := range r.Changes {
		lines = append(lines, s.changeLines(change, at, hasEffects(r))...)
	}
	if notes := notesOf(r); len(notes) > 0 {
		if len(r.Changes) > 0 {
			lines = append(lines, "")
		}
		for _, note := range notes {
			lines = append(lines, "  "+s.Paint(Cyan, "Note:")+" "+Sanitize(note))
		}
	}
	if figures := s.figureLines(figuresOf(r, priced), "  "); len(figures) > 0 {
		if len(lines) > 1 {
			lines = append(lines, "")
		}
		lines = append(lines, figures...)
	}
	return append(lines, s.impactLines(r.Impact)...)
}

func (s Stream) columnsFor(title string, changes []backend.Change) columns {
	var paths, values int
	for _, change := range changes {
		if width := ansi.StringWidth(Sanitize(change.Path)); width <= widestPath {
			paths = max(paths, width)
		}
		if width := ansi.StringWidth(s.valueLines(change)[0]); width <= widestValue {
			values = max(values, width)
		}
	}
	value := len(changeIndent) + paths + gap
	return columns{value: value, effect: max(value+values, ansi.StringWidth(title)) + gap}
}

const changeIndent = "    "

func (s Stream) changeLines(change backend.Change, at columns, withEffect bool) []string {
	values := s.valueLines(change)
	first := pad(changeIndent+Sanitize(change.Path), at.value, gap) + values[0]
	if withEffect && change.Effect != "" {
		first = pad(first, at.effect, gap) + s.Paint(effectStyle(change.Effect), string(change.Effect))
	}
	lines := []string{first}
	for _, rest := range values[1:] {
		lines = append(lines, strings.Repeat(" ", at.value)+rest)
	}
	return lines
}

// valueLines returns at least one line. A secret has only its note to show.
func (s Stream) valueLines(change backend.Change) []string {
	var lines []string
	switch {
	case change.From == nil && change.To == nil:
		if change.Note == "" {
			return []string{"changed"}
		}
		return []string{Sanitize(change.Note)}
	case change.From == nil:
		lines = []string{s.Paint(Green, "+ "+formatValue(change.To))}
	case change.To == nil:
		lines = []string{s.Paint(Red, "- "+formatValue(change.From))}
	default:
		lines = []string{s.Paint(Red, formatValue(change.From)), "→ " + s.Paint(Green, formatValue(change.To))}
		if joined := strings.Join(lines, " "); ansi.StringWidth(joined) <= widestValue {
			lines = []string{joined}
		}
	}
	if change.Note != "" {
		lines = append(lines, s.Paint(Faint, "("+change.Note+")"))
	}
	return lines
}

func effectStyle(effect backend.Effect) Style {
	switch effect {
	case backend.Roll:
		return Yellow
	case backend.Replace:
		return Magenta
	default:
		return Faint
	}
}

func (s Stream) impactLines(impact plan.Impact) []string {
	heading := workloadsHeading(impact)
	if heading == "" {
		return nil
	}
	style := Bold
	if !impact.Checked {
		style = Yellow
	}
	return append([]string{"", "  " + s.Paint(style, heading)}, s.findingLines(impact.Findings)...)
}

// pad fills a line up to a column, with at least the given number of spaces.
func pad(line string, column, least int) string {
	return line + strings.Repeat(" ", max(column-ansi.StringWidth(line), least))
}
