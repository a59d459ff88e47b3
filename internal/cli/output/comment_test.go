package output

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/impact"
	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/plural"
)

// longResult has its warnings first, then its blockers, and last a change that was not checked.
func longResult(warnings, blockers int) *plan.Plan {
	group := func(name string, code v1.FindingCode, count int) plan.Resource {
		r := plan.Resource{Kind: "NodeGroup", Name: name, Action: plan.Roll, Summary: "roll 3 nodes", Impact: plan.Impact{Checked: true}}
		for i := range count {
			finding := impact.NewFinding(code, fmt.Sprintf("Deployment/%s/app%d", name, i), strings.Repeat("größe ", 30), "mend "+name)
			r.Impact.Findings = append(r.Impact.Findings, finding)
		}
		return r
	}
	warned, unchecked := group("warned", "single-replica", warnings), group("unknown", "", 0)
	warned.Notes = []string{"a note"}
	unchecked.Impact = plan.Impact{Reason: "its machine type is unknown"}
	return &plan.Plan{Resources: []plan.Resource{warned, group("blocked", "unschedulable", blockers), unchecked}}
}

func TestACommentThatFitsIsWhole(t *testing.T) {
	result := longResult(5, 5)
	if got, want := Comment(result), markdownPlan(result, checkSummary(result)); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func TestACutCommentKeepsWhatMattersMost(t *testing.T) {
	for name, test := range map[string]struct {
		warnings, blockers     int
		allNamed, allExplained bool
	}{
		"many warnings":                {warnings: 1000, blockers: 20, allNamed: true, allExplained: true},
		"too many blockers to explain": {warnings: 2, blockers: 500, allNamed: true},
		"too many blockers to name":    {warnings: 2, blockers: 5000},
	} {
		t.Run(name, func(t *testing.T) {
			result := longResult(test.warnings, test.blockers)
			comment := Comment(result)
			if len(comment) > CommentBytes || len(comment) < CommentBytes-1000 || !utf8.ValidString(comment) {
				t.Errorf("the comment has %d bytes, want valid text of nearly %d", len(comment), CommentBytes)
			}
			wantInOrder(t, comment, "### "+checkSummary(result), "its machine type is unknown", "Left out: ", "1 note.")

			named, explained := strings.Count(comment, "| **blocker** |"), strings.Count(comment, "Fix: mend blocked")
			if (named == test.blockers) != test.allNamed || (explained == test.blockers) != test.allExplained {
				t.Errorf("of %d blockers, %d are named and %d explained", test.blockers, named, explained)
			}
			_, notice, _ := strings.Cut(comment, "Left out:")
			for noun, missing := range map[string]int{
				"blocker": test.blockers - named, "blocker explanation": test.blockers - explained,
				"warning": test.warnings - strings.Count(comment, "| warning |"),
			} {
				if missing > 0 && !strings.Contains(notice, " "+plural.Count(missing, noun)+",") {
					t.Errorf("%s are missing, and the comment says:%s", plural.Count(missing, noun), notice)
				}
			}
			wantWholeTables(t, comment)
		})
	}
}

func wantWholeTables(t *testing.T, markdown string) {
	t.Helper()
	for block := range strings.SplitSeq(markdown, "\n\n") {
		if !strings.Contains(block, "|") {
			continue
		}
		rows := strings.Split(block, "\n")
		if len(rows) < 3 || rows[1] != "|---|---|---|---|" {
			t.Fatalf("this table has no header or no rows:\n%.300s", block)
		}
		for _, row := range rows {
			if strings.Count(row, "|") != 5 || strings.Count(row, "`")%2 != 0 {
				t.Fatalf("this row is broken: %s", row)
			}
		}
	}
}
