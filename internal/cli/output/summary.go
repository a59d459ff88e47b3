package output

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/impact"
	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/plural"
)

// actionStyle is how an action is shown, in every format that people read.
type actionStyle struct {
	action plan.Action
	sign   string
	done   string
	style  Style
}

var actionStyles = []actionStyle{
	{plan.Create, "+", "created", Green},
	{plan.Update, "~", "updated", Cyan},
	{plan.Roll, "~", "rolled", Yellow},
	{plan.Replace, "±", "replaced", Magenta},
	{plan.Delete, "-", "deleted", Red},
}

func styleOf(action plan.Action) actionStyle {
	for _, l := range actionStyles {
		if l.action == action {
			return l
		}
	}
	return actionStyle{action: action}
}

func nameOf(r plan.Resource) string {
	return v1.Identity{Cluster: r.Cluster, Name: r.Name}.String()
}

// namesItsKind reports a name that says the kind already, as a Terraform address does.
func namesItsKind(r plan.Resource) bool {
	return strings.Contains(r.Name, r.Kind+".")
}

func titleOf(r plan.Resource) string {
	if namesItsKind(r) {
		return r.Name
	}
	return r.Kind + " " + nameOf(r)
}

func placeOf(r plan.Resource) string {
	if r.Backend == "" {
		return ""
	}
	account := r.Account
	if credentials := r.Identity().Credentials; account == "" && credentials != (v1.Credentials{}) {
		account = Sanitize(credentials.Label())
	}
	if account != "" {
		return fmt.Sprintf("(%s, %s, %s)", r.Backend, account, r.Location)
	}
	return fmt.Sprintf("(%s, %s)", r.Backend, r.Location)
}

// isUnchanged is false for a check's resource that has a summary, whatever its action.
func isUnchanged(r plan.Resource) bool { return r.Action == plan.None && r.Summary == "" }

// headline sums up what happens to a resource and its nodes.
func headline(r plan.Resource) string {
	if r.Summary != "" {
		return r.Summary
	}
	if isUnchanged(r) {
		return "unchanged"
	}
	nodes := r.Nodes
	text := string(r.Action)
	if r.Kind != v1.KindWorkerPool {
		return text // It has no nodes.
	}
	if r.Strategy == plan.Rollback {
		return "go back"
	}
	switch r.Action {
	case plan.Create:
		return text + " with " + plural.Count(nodes.Target, "node")
	case plan.Update:
		text += " in place"
	case plan.Roll:
		text += " " + plural.Count(nodes.Outdated, "node")
		if nodes.Outdated == 0 {
			text = "roll, with no node to replace"
		}
		if r.Strategy == plan.Native {
			text = "the cloud rolls " + plural.Count(nodes.Outdated, "node")
		}
		if r.Strategy == plan.Successor && nodes.Outdated > 0 {
			text += " into a new pool"
		}
	case plan.Replace, plan.Delete:
		text += " the pool and its " + plural.Count(nodes.Current, "node")
		if nodes.Current == 0 {
			text = string(r.Action) + " the empty pool"
		}
	case plan.None:
	}
	if nodes.AtOnce > 0 && r.Action != plan.Update && nodes.Current > 1 {
		text += fmt.Sprintf(", %d at a time", nodes.AtOnce)
	}
	if nodes.Target != nodes.Current && r.Action != plan.Delete {
		text += fmt.Sprintf(", %d → %s", nodes.Current, plural.Count(nodes.Target, "node"))
	}
	return text
}

// hasEffects is false for a creation or a deletion, where a change's effect on running nodes means nothing.
func hasEffects(r plan.Resource) bool {
	return r.Action != plan.Create && r.Action != plan.Delete
}

// hasDetails is false for an unchanged resource with no notes, findings or pods to take in, which the summary only counts.
func hasDetails(r plan.Resource) bool {
	return r.Action != plan.None || len(r.Notes) > 0 || r.Summary != "" || len(impact.ToShow(r.Impact.Findings)) > 0 || fillsUp(r)
}

func notesOf(r plan.Resource) []string {
	if len(r.Replaces) == 0 {
		return r.Notes
	}
	return append([]string{fmt.Sprintf("%s takes over from %s", r.CloudName, strings.Join(r.Replaces, ", "))}, r.Notes...)
}

// workloadsHeading is the line above a resource's findings. It is empty if there is nothing to say.
func workloadsHeading(impact plan.Impact) string {
	switch {
	case impact.Reason != "":
		return "Workloads not checked: " + impact.Reason
	case len(impact.Findings) == 0 && impact.Nodes+impact.Pods == 0:
		return ""
	case !impact.Checked:
		return "Workloads not checked"
	case impact.Pods == 1:
		return "Workloads: 1 pod moves"
	default:
		return fmt.Sprintf("Workloads: %d pods move", impact.Pods)
	}
}

// summary is a plan in one line.
func summary(p *plan.Plan) string {
	text := "Plan: " + strings.Join(countByAction(p.Resources, func(l actionStyle) string { return "to " + string(l.action) }), ", ") + "."
	if p.GoesBack() {
		text = fmt.Sprintf("Plan: %d to roll back.", countRollbacks(p))
	}
	if !p.Pending() {
		text = "No changes. " + plural.Count(len(p.Resources), "resource") + " checked."
		if len(p.Resources) == 0 {
			text = "No changes."
		}
	}
	if findings := countFindings(p); len(findings) > 0 {
		text += " " + strings.Join(findings, ", ") + "."
	}
	if len(p.LeftOut) > 0 {
		text = "Incomplete: " + plural.Count(len(p.LeftOut), "cluster") + " left out. Of the rest: " + strings.TrimPrefix(text, "Plan: ")
	}
	return text
}

func leftOutTitle(left plan.LeftOut) string {
	if left.Cluster == "" {
		return "The resources that belong to no cluster are left out"
	}
	return "The cluster " + left.Cluster + " is left out"
}

func oneLine(text string) string { return strings.ReplaceAll(text, "\n", "; ") }

// waveHeadings returns, by its Order, the heading of the resource that begins each wave. A plan of one wave has none.
func waveHeadings(p *plan.Plan) map[int]string {
	headings, latest := map[int]string{}, -1
	for _, r := range p.InOrder() {
		if r.Order > 0 && r.Wave > latest {
			headings[r.Order], latest = "Wave "+strconv.Itoa(r.Wave), r.Wave
		}
	}
	if len(headings) == 1 {
		return nil
	}
	return headings
}

// countFindings words how many findings there are of each sort.
func countFindings(p *plan.Plan) []string {
	var allowed, warnings, silenced int
	for _, r := range p.Resources {
		for _, finding := range r.Impact.Findings {
			switch {
			case finding.Silenced():
				silenced++
			case finding.Severity == impact.Warning:
				warnings++
			case finding.Allowed:
				allowed++
			}
		}
	}
	var findings []string
	for _, kind := range []struct {
		count int
		noun  string
	}{{p.Blockers(), "blocker"}, {allowed, "allowed blocker"}, {warnings, "warning"}, {silenced, "allowed warning"}} {
		if kind.count > 0 {
			findings = append(findings, plural.Count(kind.count, kind.noun))
		}
	}
	return findings
}

// Outcome sums up a plan that has been applied, and reports whether noRoll has
// left any of it to do.
func Outcome(p *plan.Plan, noRoll bool) (text string, pending bool) {
	if p.GoesBack() {
		return fmt.Sprintf("Done: %d rolled back.", countRollbacks(p)), false
	}
	done := slices.DeleteFunc(slices.Clone(p.Resources), func(r plan.Resource) bool {
		hosts := r.Action == plan.Replace && r.Kind != v1.KindWorkerPool
		return noRoll && r.Action != plan.Delete && (r.Nodes.Outdated > 0 || hosts)
	})
	parts := countByAction(done, func(l actionStyle) string { return l.done })
	deferred := len(p.Resources) - len(done)
	if deferred > 0 {
		parts = append(parts, fmt.Sprintf("%d put off by --no-roll", deferred))
	}
	text = "Done: " + strings.Join(parts, ", ") + "."
	for _, r := range done {
		if final := r.Nodes.Final; final != nil && *final != r.Nodes.Target {
			text += fmt.Sprintf(" %s has %s, where the plan had %d.", nameOf(r), plural.Count(*final, "node"), r.Nodes.Target)
		}
	}
	return text, deferred > 0
}

func countRollbacks(p *plan.Plan) int {
	return len(slices.DeleteFunc(slices.Clone(p.Resources), func(r plan.Resource) bool { return r.Strategy != plan.Rollback }))
}

func countByAction(resources []plan.Resource, verb func(actionStyle) string) []string {
	counts := map[plan.Action]int{}
	for _, r := range resources {
		counts[r.Action]++
	}
	var parts []string
	for _, l := range actionStyles {
		if n := counts[l.action]; n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", n, verb(l)))
		}
	}
	if n := counts[plan.None]; n > 0 {
		parts = append(parts, fmt.Sprintf("%d unchanged", n))
	}
	return parts
}

// formatValue writes a value on one line, much as YAML's flow style does. Text is
// quoted where it could be taken for the punctuation around it.
func formatValue(value any) string {
	var items []string
	switch value := value.(type) {
	case string:
		if value == "" || value != strings.TrimSpace(value) || value != Sanitize(value) || strings.ContainsAny(value, `",[]{}→`) {
			return strconv.Quote(value)
		}
		return value
	case []any:
		for _, item := range value {
			items = append(items, formatValue(item))
		}
		return "[" + strings.Join(items, ", ") + "]"
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			items = append(items, formatValue(key)+": "+formatValue(value[key]))
		}
		return "{" + strings.Join(items, ", ") + "}"
	default:
		return fmt.Sprint(value)
	}
}
