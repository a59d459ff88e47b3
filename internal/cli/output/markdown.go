package output

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/impact"
	"github.com/poolwright/poolwright/internal/plan"
)

// markdownPlan writes a pull-request comment, with the verdict first.
func markdownPlan(p *plan.Plan, verdict string) string {
	return markdownWithTotals(p, verdict, totalsOf(p))
}

func markdownWithTotals(p *plan.Plan, verdict string, totals []figure) string {
	blocks := append([]string{"### " + verdict}, figureBlocks(totals)...)
	if p.SnapshotAge != "" {
		blocks = append(blocks, p.SnapshotAge) // Whoever reads a comment does not see standard error.
	}
	for _, left := range p.LeftOut {
		blocks = append(blocks, "> **"+literalText(leftOutTitle(left))+"**: "+literalText(oneLine(left.Error)))
	}
	headings := waveHeadings(p)
	for _, r := range p.InOrder() {
		if heading := headings[r.Order]; heading != "" {
			blocks = append(blocks, "### "+heading)
		}
		if hasDetails(r) {
			blocks = append(blocks, resourceBlocks(r, p.Cost != nil)...)
		}
	}
	for _, allowance := range p.UnmatchedAllowances {
		blocks = append(blocks, "> Warning: the allowance "+codeSpan(allowance)+" matches nothing in this plan")
	}
	if p.Pending() && p.Digest != "" {
		blocks = append(blocks, "To apply only this plan: "+codeSpan("--expect "+p.Digest))
	}
	return strings.Join(blocks, "\n\n") + "\n"
}

func resourceBlocks(r plan.Resource, priced bool) []string {
	action := literalText(headline(r))
	title := []string{literalText(r.Kind), codeSpan(nameOf(r)), literalText(placeOf(r))}
	if namesItsKind(r) {
		title = title[1:]
	}
	blocks := []string{fmt.Sprintf("#### %s: %s", strings.TrimSpace(strings.Join(title, " ")), action)}
	if len(r.Changes) > 0 {
		blocks = append(blocks, changeTable(r))
	}
	for _, note := range notesOf(r) {
		blocks = append(blocks, "> Note: "+literalText(note))
	}
	blocks = append(blocks, figureBlocks(figuresOf(r, priced))...)
	if heading := workloadsHeading(r.Impact); heading != "" {
		label, rest, hasRest := strings.Cut(heading, ": ")
		heading = "**" + label + "**"
		if hasRest {
			heading += ": " + literalText(rest)
		}
		blocks = append(blocks, heading)
	}
	if findings := impact.ToShow(r.Impact.Findings); len(findings) > 0 {
		blocks = append(blocks, findingTable(findings))
	}
	return blocks
}

func changeTable(r plan.Resource) string {
	rows := [][]string{{"Field", "Change"}}
	if hasEffects(r) {
		rows[0] = append(rows[0], "Effect")
	}
	for _, change := range r.Changes {
		row := []string{codeSpan(change.Path), changeCell(change), literalText(string(change.Effect))}
		rows = append(rows, row[:len(rows[0])])
	}
	return markdownTable(rows)
}

func changeCell(change backend.Change) string {
	var cell string
	switch {
	case change.From == nil && change.To == nil:
		if change.Note == "" {
			return "changed"
		}
		return literalText(change.Note)
	case change.From == nil:
		cell = "+ " + codeSpan(formatValue(change.To))
	case change.To == nil:
		cell = "- " + codeSpan(formatValue(change.From))
	default:
		cell = codeSpan(formatValue(change.From)) + " → " + codeSpan(formatValue(change.To))
	}
	if change.Note != "" {
		cell += "<br>" + literalText(change.Note)
	}
	return cell
}

func findingTable(findings []impact.Finding) string {
	rows := [][]string{{"Severity", "Finding", "Object", "Why"}}
	for _, finding := range findings {
		severity := severityOf(finding).name
		if finding.Blocks() {
			severity = "**" + severity + "**"
		}
		why := literalText(finding.Message)
		if finding.Fix != "" {
			why += "<br>Fix: " + literalText(finding.Fix)
		}
		rows = append(rows, []string{severity, codeSpan(string(finding.Code)), codeSpan(finding.Object), why})
	}
	return markdownTable(rows)
}

func markdownTable(rows [][]string) string {
	var lines []string
	for i, row := range rows {
		lines = append(lines, "| "+strings.Join(row, " | ")+" |")
		if i == 0 {
			lines = append(lines, strings.Repeat("|---", len(row))+"|")
		}
	}
	return strings.Join(lines, "\n")
}

// codeSpan shows text as it is, anywhere in a line or a table's cell.
func codeSpan(text string) string {
	text = Sanitize(text)
	if text != "" && !strings.ContainsAny(text, "`|") {
		return "`" + text + "`"
	}
	// Renderers disagree on a pipe in a code span, but not on an entity.
	var escaped strings.Builder
	for _, r := range text {
		if r > unicode.MaxASCII || unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune(" ,-/=", r) {
			escaped.WriteRune(r)
		} else {
			fmt.Fprintf(&escaped, "&#%d;", r)
		}
	}
	return "<code>" + escaped.String() + "</code>"
}

// literalText shows a sentence as it is, by putting unusual words in code spans. Escapes
// are not enough: GitHub and GitLab undo them before they look for mentions, links and emoji.
func literalText(text string) string {
	words := strings.Fields(Sanitize(text))
	for i, word := range words {
		if !plainWord.MatchString(word) || strings.Contains(strings.ToLower(word), "www.") {
			words[i] = codeSpan(word)
		}
	}
	return strings.Join(words, " ")
}

var plainWord = regexp.MustCompile(`^[\pL\pN.,;'"()/%=+→-]+:?$`)
