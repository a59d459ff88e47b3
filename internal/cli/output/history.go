package output

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/history"
	"github.com/poolwright/poolwright/internal/kube"
	"github.com/poolwright/poolwright/internal/plan"
)

// historyFormatVersion is the version of a history's JSON. Fields are added, never changed.
const historyFormatVersion = 1

// History writes a history as JSON, or else as a paragraph for each entry.
func (s Stream) History(format Format, found *history.Report) error {
	if format == JSON {
		// Programs that read the JSON get lists, never null.
		listed := *found
		listed.Entries, listed.Contexts = append([]history.Listed{}, found.Entries...), append([]string{}, found.Contexts...)
		return s.json(struct {
			FormatVersion int `json:"formatVersion"`
			history.Report
		}{historyFormatVersion, listed})
	}
	var blocks []string
	add := func(lines ...string) { blocks = append(blocks, strings.Join(lines, "\n")+"\n") }
	contextOf, ambiguous := map[v1.Identity]string{}, map[v1.Identity]bool{}
	for _, e := range found.Entries {
		ambiguous[e.Pool()] = ambiguous[e.Pool()] || cmp.Or(contextOf[e.Pool()], e.Context) != e.Context
		contextOf[e.Pool()] = e.Context
	}
	for _, e := range found.Entries {
		add(append([]string{s.entryTitle(e, ambiguous[e.Pool()])}, s.entryLines(e)...)...)
	}
	if len(found.Entries) == 0 && len(found.Contexts) > 0 {
		add(Sanitize("Nothing to show from the context " + strings.Join(found.Contexts, ", or from ") + "."))
	} else if len(found.Entries) == 0 {
		add("Nothing to show: only pools have a history.")
	}
	// These come last, where the newest entries are looked for.
	for _, text := range skippedNotes(found.Skipped) {
		add(s.statusNote(Yellow, text)...)
	}
	for _, left := range found.LeftOut {
		add(s.Paint(Red, "? ") + s.Paint(Bold, leftOutTitle(left)) + ": " + Sanitize(oneLine(left.Error)))
	}
	return s.Print(strings.Join(blocks, "\n"))
}

// outcomes lacks those that a later release adds. They are shown as they are stored.
var outcomes = map[history.Outcome]struct {
	words string
	style Style
}{
	history.Running:            {"running", Cyan},
	history.Done:               {"done", Green},
	history.RolledBack:         {"went back", Red},
	history.Failed:             {"failed", Red},
	history.StoppedAfterCanary: {"stopped after its canary", Yellow},
	history.StoppedByWindow:    {"stopped by its window", Yellow},
	history.Interrupted:        {"interrupted", Yellow},
	history.Aborted:            {"aborted", Yellow},
	history.NeverEnded:         {"no end recorded", Red},
}

func (s Stream) entryTitle(e history.Listed, withContext bool) string {
	pool := e.Pool().String()
	if withContext {
		pool += " (context " + e.Context + ")"
	}
	outcome := outcomes[e.Outcome]
	result := s.Paint(outcome.style, cmp.Or(outcome.words, string(e.Outcome)))
	took := max(e.Updated.Sub(e.Started), 0).Round(time.Second)
	switch {
	case e.Outcome == history.Running:
		result += ", last seen " + entryTime(e.Updated)
	case e.Outcome == history.NeverEnded:
		result += ": killed or cut off, last seen " + entryTime(e.Updated)
	case e.Attempts > 1:
		result += fmt.Sprintf(" %d times, until %s", e.Attempts, entryTime(e.Updated))
	case took > 0:
		result += ", after " + took.String()
	}
	return entryTime(e.Started) + "  " + s.Paint(Bold, pool) + "  " + result
}

func entryTime(t time.Time) string { return t.UTC().Format("2006-01-02 15:04 UTC") }

func (s Stream) entryLines(e history.Listed) (lines []string) {
	const labelWidth = len("  changes  ")
	add := func(label string, texts ...string) {
		for _, text := range texts {
			lines, label = append(lines, pad("  "+s.Paint(Faint, label), labelWidth, 0)+text), ""
		}
	}
	who := cmp.Or(e.User, e.Origin, unknown)
	if e.User != "" && e.Origin != "" {
		who += " (" + e.Origin + ")"
	}
	add("who", Sanitize(who))
	add("what", Sanitize(entryWork(e)))
	add("changes", s.entryChanges(e.Entry)...)
	if nodes := entryNodes(e.Nodes); nodes != "" {
		add("nodes", nodes)
	}
	if e.Cause != "" {
		add("cause", strings.Split(ansi.Wordwrap(Sanitize(e.Cause), statusWidth-labelWidth, ""), "\n")...)
	} else if e.Outcome == history.Failed {
		add("cause", "only the run's own output has it")
	}
	return lines
}

func entryWork(e history.Listed) string {
	earlier := "an unfinished rollout"
	if e.Follows != nil {
		earlier = "the rollout of " + entryTime(e.Follows.Started)
	}
	work := string(e.Action)
	switch {
	case e.Outcome == history.Aborted:
		work = "give up " + earlier
	case e.Strategy == plan.Rollback:
		work = "take back " + earlier
	case e.Strategy == plan.WriteOnly && e.Action == plan.Roll: // By --no-roll, or the pool had none.
		work = "update and replace no node"
	case e.Resumed:
		work = "go on with " + earlier
	}
	return work + ", by " + e.Command + ", run " + e.Run
}

func (s Stream) entryChanges(e history.Entry) (lines []string) {
	var rows [][]string
	for _, c := range e.Changes {
		path := Sanitize(c.Path)
		for _, line := range s.valueLines(backend.Change{From: c.From, To: c.To, Note: c.Note}) {
			rows, path = append(rows, []string{path, line}), ""
		}
	}
	if lines = align(rows, narrowGap); e.MoreChanges > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", e.MoreChanges))
	}
	return lines
}

func entryNodes(nodes history.Nodes) string {
	var parts []string
	switch {
	case nodes.Removed > nodes.Planned: // An autoscaler may have added some.
		parts = append(parts, fmt.Sprintf("%d removed", nodes.Removed))
	case nodes.Planned > 0:
		parts = append(parts, fmt.Sprintf("%d of %d removed", nodes.Removed, nodes.Planned))
	}
	if nodes.TakenBack > 0 {
		parts = append(parts, fmt.Sprintf("%d new taken back", nodes.TakenBack))
	}
	if nodes.Undrained && len(parts) > 0 {
		parts = append(parts, "with --no-drain")
	}
	return strings.Join(parts, ", ")
}

// skippedNotes has one note for the keys of a context that have the same fault.
func skippedNotes(skipped []history.Skipped) (notes []string) {
	for rest := slices.Clone(skipped); len(rest) > 0; {
		first, before := rest[0], len(rest)
		rest = slices.DeleteFunc(rest, func(s history.Skipped) bool { return s.Context == first.Context && s.Error == first.Error })
		keys := first.Key
		if others := before - len(rest) - 1; others > 0 {
			keys += fmt.Sprintf(" (and %d more)", others)
		}
		notes = append(notes, fmt.Sprintf("The key %s of the ConfigMap kube-system/%s in %s is left out: %s",
			keys, kube.HistoryName, first.Context, first.Error))
	}
	return notes
}
