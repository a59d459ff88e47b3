package history

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/poolwright/poolwright/internal/plan"
)

var epoch = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)

// configMap is a history that one writer edits.
type configMap struct {
	data map[string]string
	runs int
}

func (m *configMap) write(entries map[string]Entry) {
	if m.data == nil {
		m.data = map[string]string{}
	}
	for key, value := range merge(m.data, entries) {
		if delete(m.data, key); value != nil {
			m.data[key] = *value
		}
	}
}

// add writes an entry a minute after the last, first as running, as a run does.
func (m *configMap) add(e Entry) {
	m.runs++
	e.Run, e.Cluster, e.Started = fmt.Sprint(m.runs), "prod", epoch.Add(time.Duration(m.runs)*time.Minute)
	e.Updated = e.Started
	running := e
	running.Outcome = Running
	m.write(map[string]Entry{e.Run: running})
	m.write(map[string]Entry{e.Run: e})
}

func (m *configMap) entries() []Listed { return list("sim", m.data, epoch.Add(24*time.Hour)).Entries }

func (m *configMap) size() (bytes int) {
	for key, value := range m.data {
		bytes += len(key) + len(value)
	}
	return bytes
}

func TestABusyPoolCrowdsOutNoOther(t *testing.T) {
	long := slices.Repeat([]Change{{Path: "tags", To: strings.Repeat("é\x01", 500)}}, 50)
	for name, busy := range map[string]Entry{
		"rolls":        {Name: "busy", Strategy: plan.InPlace, Outcome: Done},
		"large rolls":  {Name: "busy", Strategy: plan.InPlace, Outcome: Done, Changes: long, Cause: strings.Repeat("x", 1<<20)},
		"its own tags": {Name: "quiet", Strategy: plan.WriteOnly, Outcome: Done},
	} {
		var m configMap
		m.add(Entry{Name: "quiet", Strategy: plan.InPlace, Outcome: RolledBack})
		for batch := range 5 {
			entries := map[string]Entry{}
			for i := range maxEntries / 4 {
				busy.Run, busy.Cluster, busy.Started = fmt.Sprint(batch, "-", i), "prod", epoch.Add(time.Hour+time.Duration(batch*1000+i)*time.Second)
				busy.Updated = busy.Started
				entries[busy.Run] = busy
			}
			m.write(entries)
		}
		kept := m.entries()
		if len(m.data) > maxEntries || m.size() > maxBytes || len(kept) < maxBytes/maxEntryBytes-1 {
			t.Errorf("%s: %d entries take %d bytes", name, len(m.data), m.size())
		}
		last := kept[len(kept)-1]
		if kept[0].Outcome != RolledBack || last.Run != busy.Run || len(last.Changes)+last.MoreChanges != len(busy.Changes) {
			t.Errorf("%s: the entries go from %+v to %+v", name, kept[0], last)
		}
	}
}

func TestRetriesShareAnEntry(t *testing.T) {
	failure := Entry{Name: "web", Command: "apply", Release: "v1", Goal: "a", Outcome: Failed, Cause: "x", Nodes: Nodes{Removed: 1}}
	for name, test := range map[string]struct {
		edit func(*Entry)
		want int
	}{
		"the same":        {func(*Entry) {}, 1},
		"another cause":   {func(e *Entry) { e.Cause = "y" }, 2},
		"another change":  {func(e *Entry) { e.Goal = "b" }, 2},
		"another user":    {func(e *Entry) { e.User = "eve" }, 2},
		"another release": {func(e *Entry) { e.Release = "v0" }, 2},
		"a success":       {func(e *Entry) { e.Outcome = Done }, 2},
	} {
		var m configMap
		m.add(failure)
		next := failure
		test.edit(&next)
		m.add(next)
		got := m.entries()
		if len(got) != test.want {
			t.Fatalf("%s: got %+v", name, got)
		}
		// A write whose answer was lost is made again.
		next.Run, next.Cluster, next.Started, next.Updated = "2", "prod", epoch.Add(2*time.Minute), epoch.Add(2*time.Minute)
		m.write(map[string]Entry{"2": next})
		if e := m.entries()[0]; test.want == 1 && (e.Attempts != 2 || e.Nodes.Removed != 2 || !e.Started.Equal(epoch.Add(time.Minute))) {
			t.Errorf("%s: got %+v", name, e)
		}
	}
}

func TestPeopleWhoShareAUserShareNoEntry(t *testing.T) {
	for _, test := range []struct {
		command, first, second string
		want                   int
	}{
		{"apply", "ann@desk", "bob@desk", 2},
		{"apply", "ann in https://ci.example/1", "bob in https://ci.example/2", 2},
		{"apply", "https://ci.example/1", "bob@desk", 2},
		{"apply", "ann in https://ci.example/1", "ann in https://ci.example/2", 1},
		{"apply", "https://ci.example/1", "https://ci.example/2", 1},
		{Controller, "poolwright@pod-1", "poolwright@pod-2", 1},
	} {
		var m configMap
		for _, origin := range []string{test.first, test.second} {
			m.add(Entry{Name: "web", Command: test.command, User: "admin", Origin: origin, Outcome: Failed})
		}
		if got := m.entries(); len(got) != test.want {
			t.Errorf("%+v: got %+v", test, got)
		}
	}
}

func TestWhenARunCountsAsRunning(t *testing.T) {
	var m configMap
	m.add(Entry{Name: "web", Outcome: Running})
	m.add(Entry{Name: "other", Outcome: Done})
	for since, want := range map[time.Duration]Outcome{
		-time.Minute: Running, 2 * heartbeat: Running, maxSilence + time.Second: NeverEnded, -24 * time.Hour: NeverEnded,
	} {
		if got := list("sim", m.data, epoch.Add(time.Minute+since)).Entries[0].Outcome; got != want {
			t.Errorf("%s after its heartbeat it is %s; want %s", since, got, want)
		}
	}
	m.add(Entry{Name: "web", Outcome: Running})
	if got := list("sim", m.data, epoch.Add(3*time.Minute)).Entries; got[0].Outcome != NeverEnded || got[2].Outcome != Running {
		t.Errorf("with a later run, got %+v", got)
	}
}

func TestARunFollowsOnlyItsOwnRollout(t *testing.T) {
	var m configMap
	for _, e := range []Entry{
		{Name: "web", Outcome: Failed},
		{Name: "web", Outcome: Interrupted},
		{Name: "other", Outcome: Interrupted},
		{Name: "web", Outcome: Done, Strategy: plan.WriteOnly},
		{Name: "web", Outcome: Done, Resumed: true},
		{Name: "web", Outcome: Done, Resumed: true}, // A run that left no entry began it.
	} {
		m.add(e)
	}
	if got := m.entries(); got[4].Follows == nil || got[4].Follows.Run != "2" || got[5].Follows != nil {
		t.Errorf("they follow %v and %v", got[4].Follows, got[5].Follows)
	}
}

// FuzzStored takes any text for a stored value. Reading it and writing beside it must lose neither.
func FuzzStored(f *testing.F) {
	whole := encode(Entry{
		Name: "web", Outcome: Failed, Started: epoch, Updated: epoch,
		Changes: []Change{{Path: "a", From: 1, To: map[string]any{"b": []any{"c"}}}},
	})
	for _, seed := range []string{
		whole, whole[:len(whole)/2], whole + "{}", "", "null", "[]", `{"version":2,"name":7}`, `{"version":1}`,
		strings.Replace(whole, `"version":1`, `"version":2`, 1), strings.Replace(whole, `"version":1`, `"version":1,"later":true`, 1),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		m := configMap{data: map[string]string{"theirs": text}}
		before := list("sim", m.data, epoch)
		if len(before.Entries)+len(before.Skipped) != 1 {
			t.Fatalf("got %+v", before)
		}
		m.add(Entry{Name: "ours", Outcome: Done})
		if _, err := decode(m.data["1"]); err != nil && len(text) < maxBytes/2 {
			t.Errorf("the new entry: %v; the keys are %v", err, slices.Collect(maps.Keys(m.data)))
		}
		if m.data["theirs"] != text && (len(before.Skipped) > 0 || len(text) < maxBytes/2) {
			t.Errorf("it has become %q", m.data["theirs"])
		}
		for _, e := range before.Entries {
			if _, err := decode(encode(e.Entry)); err != nil {
				t.Errorf("written again: %v", err)
			}
		}
	})
}

func TestAFullHistoryKeepsWhatItCannotRead(t *testing.T) {
	foreign := map[string]string{"later": `{"version":2,"name":"web","outcome":"done"}`, "torn": `{"version":1,"na`}
	m, entries := configMap{data: maps.Clone(foreign)}, map[string]Entry{}
	for i := range 2 * maxEntries {
		entries[fmt.Sprint(i)] = Entry{Name: "web", Outcome: Done, Started: epoch, Updated: epoch}
	}
	m.write(entries)
	if m.data["later"] != foreign["later"] || m.data["torn"] != foreign["torn"] || len(m.data) != maxEntries+2 {
		t.Errorf("%d keys are left, with %q and %q", len(m.data), m.data["later"], m.data["torn"])
	}
}
