// Package sim holds the parts that the simulations are built from.
package sim

import (
	"slices"
	"sync"
	"time"
)

// World is the lock, clock and watchers of a cloud that calls into a cluster.
// Its fields, Outside and Next may be used only within In or Locked.
type World struct {
	// Now never goes back.
	Now time.Time
	// Changed is set while the watchers have yet to hear of a change.
	Changed bool
	// Serial is the last number that Next returned.
	Serial int

	mu       sync.Mutex
	clock    func() time.Time
	catchUp  func()
	watchers []*func()
	settling bool
}

// NewWorld returns a world in which catchUp does all that is due. A nil clock is time.Now.
func NewWorld(clock func() time.Time, catchUp func()) *World {
	if clock == nil {
		clock = time.Now
	}
	return &World{Now: clock(), clock: clock, catchUp: catchUp}
}

// In runs do on an up-to-date world, and lets the world react.
func (w *World) In(do func()) {
	now := w.clock()
	w.Locked(func() {
		if now.After(w.Now) {
			w.Now = now
		}
		w.settle()
		do()
		w.settle()
	})
}

// Locked runs do on the world as it is, and calls neither cluster nor watchers.
func (w *World) Locked(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	do()
}

// settle lets go of the lock to call the cluster, so one goroutine settles at a
// time and the others leave their work to it.
func (w *World) settle() {
	if w.settling {
		return
	}
	w.settling = true
	defer func() { w.settling = false }()
	for w.catchUp(); w.Changed; w.catchUp() {
		w.Outside(func() {})
	}
}

// Outside lets go of the lock, tells the watchers of any change, and runs do.
func (w *World) Outside(do func()) {
	var watchers []*func()
	if w.Changed {
		watchers, w.Changed = slices.Clone(w.watchers), false
	}
	w.mu.Unlock()
	defer w.mu.Lock()
	for _, notify := range watchers {
		(*notify)()
	}
	do()
}

// Watch calls notify, with no lock held, after each change.
func (w *World) Watch(notify func()) (cancel func()) {
	w.Locked(func() { w.watchers = append(w.watchers, &notify) })
	return func() {
		w.Locked(func() { w.watchers = Keep(w.watchers, func(other *func()) bool { return other != &notify }) })
	}
}

// Next returns a number that it has not returned before.
func (w *World) Next() int {
	w.Serial++
	return w.Serial
}
