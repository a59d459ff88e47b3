package history

import (
	"slices"

	v1 "github.com/poolwright/poolwright/api/v1"
)

// This file decides what a cluster's history keeps.

const (
	// A ConfigMap holds 1 MiB, and is read and stored whole for each write.
	maxEntries = 400
	maxBytes   = 256 << 10
	// updatesShare is the part of a full history that creations and updates may take: one in so many.
	updatesShare = 4
	// keptPerPool is how many of a pool's entries stay while another pool has more.
	keptPerPool = 3
)

// merge returns the edits that add or replace some entries, given by key. A nil value removes its key.
func merge(stored map[string]string, entries map[string]Entry) map[string]*string {
	items, _ := parse(stored)
	var added []item
	for key, entry := range entries {
		added = append(added, item{entry, key, encode(entry)})
	}
	slices.SortFunc(added, byStart)
	before := slices.Clone(items)
	for _, next := range added {
		items = put(items, next)
	}

	edits := map[string]*string{}
	for _, old := range before {
		edits[old.key] = nil
	}
	for _, kept := range trim(items) {
		if edits[kept.key] = &kept.text; stored[kept.key] == kept.text {
			delete(edits, kept.key)
		}
	}
	return edits
}

// put adds an item. If that only repeats its pool's last, one item stands for both.
func put(items []item, next item) []item {
	if at := slices.IndexFunc(items, func(i item) bool { return i.key == next.key }); at >= 0 {
		if items[at].Attempts > 0 {
			return items // A write that seemed to fail has counted it already.
		}
		items = slices.Delete(items, at, at+1)
	}
	for at, last := range slices.Backward(items) {
		if last.Pool() != next.Pool() {
			continue
		}
		if next.repeats(last.Entry) {
			next.Attempts, next.Started, next.Resumed = max(last.Attempts, 1)+1, last.Started, last.Resumed
			next.Digest, next.Action, next.Strategy = last.Digest, last.Action, last.Strategy
			next.Changes, next.MoreChanges, next.Nodes.Planned = last.Changes, last.MoreChanges, last.Nodes.Planned
			next.Nodes.Removed += last.Nodes.Removed
			next.Nodes.TakenBack += last.Nodes.TakenBack
			next.text = encode(next.Entry)
			items = slices.Delete(items, at, at+1)
		}
		break
	}
	return append(items, next)
}

func (e Entry) repeats(last Entry) bool {
	// Another release may have written fields that this one would drop.
	sameCaller := e.Release == last.Release && e.Command == last.Command && e.User == last.User && e.person() == last.person()
	if !sameCaller || e.Goal != last.Goal || e.Outcome != last.Outcome || e.Nodes.Undrained != last.Nodes.Undrained {
		return false
	}
	switch e.Outcome {
	case Failed:
		// The controller retries for ever, and a cause may name another pod each time.
		return e.Command == Controller || e.Cause == last.Cause
	case StoppedAfterCanary, StoppedByWindow:
		return e.Nodes.Removed == 0
	default:
		return false
	}
}

// trim drops items until the rest are within the bounds.
func trim(items []item) []item {
	slices.SortStableFunc(items, func(a, b item) int { return a.Updated.Compare(b.Updated) })
	var rollouts, updates section
	for _, item := range items {
		if item.isUpdate() {
			updates.add(item)
		} else {
			rollouts.add(item)
		}
	}
	for len(rollouts.items)+len(updates.items) > maxEntries || rollouts.bytes+updates.bytes > maxBytes {
		if len(updates.items) > maxEntries/updatesShare || updates.bytes > maxBytes/updatesShare {
			updates.dropOne()
		} else {
			rollouts.dropOne()
		}
	}
	return append(rollouts.items, updates.items...)
}

// section holds the rollouts or the updates, oldest first.
type section struct {
	items   []item
	bytes   int
	perPool map[v1.Identity]int
}

func (s *section) add(i item) {
	if s.perPool == nil {
		s.perPool = map[v1.Identity]int{}
	}
	s.items, s.bytes = append(s.items, i), s.bytes+i.size()
	s.perPool[i.Pool()]++
}

// dropOne drops the oldest item of the busiest pool or, if none is busy, the oldest of all.
func (s *section) dropOne() {
	at, most := 0, keptPerPool
	for i := range s.items {
		if count := s.perPool[s.items[i].Pool()]; count > most {
			at, most = i, count
		}
	}
	s.bytes -= s.items[at].size()
	s.perPool[s.items[at].Pool()]--
	s.items = slices.Delete(s.items, at, at+1)
}
