// Package history keeps in each cluster who changed which pool and how that ended, and puts events on the nodes
// of a rollout. Nothing is decided from either, and no work waits for them or fails with them.
package history

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/plan"
)

// entryVersion changes only if an earlier release would misread an entry. Fields may be added without that.
const entryVersion = 1

// The bounds of one entry, in bytes.
const (
	maxEntryBytes = 4 << 10
	maxNameBytes  = 256
	maxValueBytes = 256
	maxCauseBytes = 600
)

// Entry is what one run did to one pool.
type Entry struct {
	// Run is the same in all the entries of one command.
	Run      string     `json:"run"`
	Cluster  string     `json:"cluster"`
	Name     string     `json:"name"`
	Backend  v1.Backend `json:"backend"`
	Location string     `json:"location"`

	// User is as the API server knows it, and is empty if that would not say. Origin is as the program sees it: user@host, or a CI job.
	User   string `json:"user,omitempty"`
	Origin string `json:"origin,omitempty"`
	// Command is such as "apply", or "controller".
	Command string `json:"command"`
	// Release is Poolwright's version.
	Release string `json:"release,omitempty"`

	// Digest, Action, Strategy and Changes are the plan's. An abort has none of them.
	Digest   string        `json:"digest,omitempty"`
	Action   plan.Action   `json:"action,omitempty"`
	Strategy plan.Strategy `json:"strategy,omitempty"`
	Changes  []Change      `json:"changes,omitempty"`
	// MoreChanges counts those for which there was no room.
	MoreChanges int `json:"moreChanges,omitempty"`
	// Image is that of the new nodes, where Poolwright chooses it.
	Image string `json:"image,omitempty"`
	// Goal is as in planner.Operation. It tells a retry from another change.
	Goal string `json:"goal,omitempty"`
	// Resumed says that an earlier run began the rollout.
	Resumed bool  `json:"resumed,omitempty"`
	Nodes   Nodes `json:"nodes"`

	Started time.Time `json:"started"`
	// Updated is when it ended, or else when its run was last known to be alive.
	Updated time.Time `json:"updated"`
	Outcome Outcome   `json:"outcome"`
	// Cause says why it failed or went back. It is an error's redact.Summary, never its text.
	Cause string `json:"cause,omitempty"`
	// Attempts is set if the entry stands for several runs that ended alike. Started is then the first one's.
	Attempts int `json:"attempts,omitempty"`
}

// Change is as in a plan.
type Change struct {
	Path string `json:"path"`
	From any    `json:"from,omitempty"`
	To   any    `json:"to,omitempty"`
	Note string `json:"note,omitempty"`
}

// Nodes counts those that went.
type Nodes struct {
	// Planned is how many were to go, and Removed how many did.
	Planned int `json:"planned"`
	Removed int `json:"removed"`
	// TakenBack counts the new nodes that going back removed.
	TakenBack int `json:"takenBack,omitempty"`
	// Undrained says that they went under --no-drain.
	Undrained bool `json:"undrained,omitempty"`
}

// Outcome is how the work ended.
type Outcome string

// The outcomes. NeverEnded is not stored: it is what Read makes of a run that has fallen silent.
const (
	Running            Outcome = "running"
	Done               Outcome = "done"
	RolledBack         Outcome = "rolled-back"
	Failed             Outcome = "failed"
	StoppedAfterCanary Outcome = "stopped-after-canary"
	StoppedByWindow    Outcome = "stopped-by-window"
	Interrupted        Outcome = "interrupted"
	Aborted            Outcome = "aborted"
	NeverEnded         Outcome = "never-ended"
)

// Controller is the Command of the controller's entries.
const Controller = "controller"

// Pool returns the pool's identity within its cluster. It leaves out the place, which a replacement may change.
func (e Entry) Pool() v1.Identity {
	return v1.Identity{Kind: v1.KindWorkerPool, Cluster: e.Cluster, Name: e.Name}
}

// isUpdate reports a creation or an update by which no node goes.
func (e Entry) isUpdate() bool { return e.Strategy == plan.WriteOnly }

// storedEntry is the value of one key.
type storedEntry struct {
	Version int `json:"version"`
	Entry
}

// encode leaves out the last changes until the entry fits.
func encode(e Entry) string {
	e.Started, e.Updated = e.Started.UTC().Truncate(time.Millisecond), e.Updated.UTC().Truncate(time.Millisecond)
	for _, text := range []*string{&e.User, &e.Origin, &e.Release, &e.Image} {
		*text = clip(*text, maxNameBytes)
	}
	e.Cause, e.Changes = clip(e.Cause, maxCauseBytes), clipChanges(e.Changes)
	for {
		text := toJSON(storedEntry{entryVersion, e})
		if len(text) <= maxEntryBytes || len(e.Changes) == 0 {
			return text
		}
		e.Changes, e.MoreChanges = e.Changes[:len(e.Changes)-1], e.MoreChanges+1
	}
}

var (
	errLaterRelease = errors.New("it is from a later release of Poolwright; upgrade to read it")
	errDamaged      = errors.New("it is damaged, or is not Poolwright's; remove it with kubectl edit")
)

func decode(text string) (Entry, error) {
	var header struct{ Version int }
	if err := json.Unmarshal([]byte(text), &header); err != nil {
		return Entry{}, errDamaged
	} else if header.Version > entryVersion {
		return Entry{}, errLaterRelease
	}
	var stored storedEntry
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&stored); err != nil {
		return Entry{}, errDamaged
	}
	e := stored.Entry
	e.Started, e.Updated, e.Changes = e.Started.UTC(), e.Updated.UTC(), clipChanges(e.Changes)
	isTime := func(t time.Time) bool { return t.Year() >= 1970 && t.Year() <= 9999 }
	if stored.Version != entryVersion || e.Name == "" || e.Outcome == "" || !isTime(e.Started) || !isTime(e.Updated) {
		return Entry{}, errDamaged
	}
	return e, nil
}

func clipChanges(changes []Change) []Change {
	changes = slices.Clone(changes)
	for i, c := range changes {
		changes[i] = Change{Path: clip(c.Path, maxNameBytes), From: clipValue(c.From), To: clipValue(c.To), Note: clip(c.Note, maxValueBytes)}
	}
	return changes
}

// clipValue turns a list or an object that is too long into the start of its JSON.
func clipValue(value any) any {
	if text, isText := value.(string); isText {
		return clip(text, maxValueBytes)
	}
	if text := toJSON(value); len(text) > maxValueBytes {
		return clip(text, maxValueBytes)
	}
	return value
}

func clip(text string, limit int) string {
	const ellipsis = "…"
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit-len(ellipsis)], "") + ellipsis
}

func toJSON(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // A plan's values are those that JSON has.
	return strings.TrimSuffix(text.String(), "\n")
}
