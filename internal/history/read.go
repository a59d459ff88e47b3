package history

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/kube"
	"github.com/poolwright/poolwright/internal/plan"
)

// maxSilence is how long after its last heartbeat a run still counts as running.
const maxSilence = 3 * heartbeat

// Report is the history of one cluster, or of several.
type Report struct {
	// Entries are oldest first.
	Entries []Listed       `json:"entries"`
	Skipped []Skipped      `json:"skipped,omitempty"`
	LeftOut []plan.LeftOut `json:"leftOut,omitempty"`
	// Contexts names those that were read.
	Contexts []string `json:"contexts"`
}

// Listed is an entry, with what only its reader can know.
type Listed struct {
	Entry
	// Context is the kubeconfig's.
	Context string `json:"context"`
	// Follows is set if the run resumed, took back or gave up a rollout whose earlier entries are still kept.
	Follows *Beginning `json:"follows,omitempty"`
}

// Beginning names the run that began a rollout.
type Beginning struct {
	Run     string    `json:"run"`
	Started time.Time `json:"started"`
}

// Skipped is a stored value that this release cannot read. Writers leave it as it is.
type Skipped struct {
	Context string `json:"context"`
	Key     string `json:"key"`
	Error   string `json:"error"`
}

// Read returns one cluster's history.
func Read(ctx context.Context, client *kube.Client) (*Report, error) {
	stored, err := client.History(ctx)
	if err != nil {
		return nil, err
	}
	return list(client.Name, stored, time.Now()), nil
}

func list(kubeContext string, stored map[string]string, now time.Time) *Report {
	items, skipped := parse(stored)
	report := &Report{Entries: make([]Listed, len(items)), Skipped: skipped, Contexts: []string{kubeContext}}
	for i := range skipped {
		skipped[i].Context = kubeContext
	}
	hasLater := map[v1.Identity]bool{}
	for i, item := range slices.Backward(items) {
		// The Lease lets one run at a time change a pool. A time in the future is from a wrong clock, and proves no life.
		if item.Outcome == Running && (hasLater[item.Pool()] || now.Sub(item.Updated).Abs() > maxSilence) {
			item.Outcome = NeverEnded
		}
		report.Entries[i], hasLater[item.Pool()] = Listed{Entry: item.Entry, Context: kubeContext}, true
	}
	link(report.Entries)
	return report
}

// link sets Follows.
func link(entries []Listed) {
	unfinished := map[v1.Identity]*Beginning{}
	for i := range entries {
		e := &entries[i]
		if e.isUpdate() {
			continue
		}
		if e.Resumed || e.Strategy == plan.Rollback || e.Outcome == Aborted {
			e.Follows = unfinished[e.Pool()]
		} else {
			unfinished[e.Pool()] = &Beginning{e.Run, e.Started}
		}
		if e.Outcome == Done || e.Outcome == RolledBack || e.Outcome == Aborted {
			delete(unfinished, e.Pool())
		}
	}
}

// Keep drops the entries of other pools.
func (r *Report) Keep(pools []v1.Identity) {
	wanted := map[v1.Identity]bool{}
	for _, pool := range pools {
		wanted[Entry{Cluster: pool.Cluster, Name: pool.Name}.Pool()] = true
	}
	r.Entries = slices.DeleteFunc(r.Entries, func(e Listed) bool { return !wanted[e.Pool()] })
}

// Add adds another cluster's history.
func (r *Report) Add(other *Report) {
	r.Entries = append(r.Entries, other.Entries...)
	slices.SortStableFunc(r.Entries, func(a, b Listed) int { return a.Started.Compare(b.Started) })
	r.Skipped, r.Contexts = append(r.Skipped, other.Skipped...), append(r.Contexts, other.Contexts...)
}

// item is an entry as it is stored.
type item struct {
	Entry
	key, text string
}

func (i item) size() int { return len(i.key) + len(i.text) }

// parse returns the items oldest first.
func parse(stored map[string]string) (items []item, skipped []Skipped) {
	for _, key := range slices.Sorted(maps.Keys(stored)) {
		if entry, err := decode(stored[key]); err != nil {
			skipped = append(skipped, Skipped{Key: key, Error: err.Error()})
		} else {
			items = append(items, item{entry, key, stored[key]})
		}
	}
	slices.SortFunc(items, byStart)
	return items, skipped
}

func byStart(a, b item) int { return cmp.Or(a.Started.Compare(b.Started), cmp.Compare(a.key, b.key)) }
