package output

import (
	"fmt"
	"strings"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/impact"
)

// Of more than foldAbove findings of one kind, text shows the first shownOfFolded.
const foldAbove, shownOfFolded = 5, 3

// findingKind stands for findings that are alike. Those with one fix have one cause.
type findingKind struct {
	code    v1.FindingCode
	fix     string
	allowed bool
}

func kindOf(f impact.Finding) findingKind { return findingKind{f.Code, f.Fix, f.Allowed} }

func (s Stream) findingLines(findings []impact.Finding) []string {
	findings = impact.ToShow(findings)
	column, byKind := 0, map[findingKind][]impact.Finding{}
	for _, finding := range findings {
		column = max(column, len(changeIndent)+2+len(finding.Code)+gap)
		byKind[kindOf(finding)] = append(byKind[kindOf(finding)], finding)
	}
	var lines []string
	addDetail := func(text string) { lines = append(lines, strings.Repeat(" ", column)+s.Paint(Faint, text)) }
	for _, finding := range findings {
		alike := byKind[kindOf(finding)]
		switch {
		case alike == nil:
			continue
		case len(alike) > foldAbove:
			for _, shown := range alike[:shownOfFolded] {
				lines = append(lines, s.findingLine(shown, column))
			}
			addDetail(fmt.Sprintf("and %d more like these; -o json lists them all", len(alike)-shownOfFolded))
			delete(byKind, kindOf(finding))
		default:
			lines = append(lines, s.findingLine(finding, column))
		}
		if finding.Fix != "" {
			addDetail("fix: " + finding.Fix)
		}
	}
	return lines
}

func (s Stream) findingLine(finding impact.Finding, column int) string {
	look, text := severityOf(finding), objectOf(finding)+": "+finding.Message
	if look == severityAllowed {
		text += " (allowed)"
	}
	return pad(changeIndent+s.Paint(look.style, look.sign+" "+string(finding.Code)), column, gap) + Sanitize(text)
}

// objectOf writes Kind/namespace/name as "Kind namespace/name", which reads better.
func objectOf(f impact.Finding) string { return strings.Replace(f.Object, "/", " ", 1) }

// severity is how much a finding that is shown matters, in every format that people read.
type severity struct {
	name, sign string
	style      Style
}

var (
	severityBlocker = severity{"blocker", "✗", Red}
	severityAllowed = severity{"allowed", "✓", Faint}
	severityWarning = severity{"warning", "!", Yellow}
)

func severityOf(f impact.Finding) severity {
	switch {
	case f.Blocks():
		return severityBlocker
	case f.Allowed:
		return severityAllowed
	default:
		return severityWarning
	}
}
