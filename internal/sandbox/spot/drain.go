package spotsim

import (
	"time"

	"github.com/poolwright/poolwright/internal/sandbox/sim"
)

// drain is the emptying of one node.
type drain struct {
	force    bool // budgets do not hold it up
	left     int
	deadline time.Time
}

// blocked reports whether a drain that is over has to leave its node running.
func (d *drain) blocked() bool { return d.left > 0 && !d.force }

// drain evicts for as long as that gets anywhere. It is over when the node is
// empty, or when it has been stuck for longer than Ocean's patience.
func (w *world) drain(i *instance, d *drain) (over bool) {
	nodes := w.nodes
	if nodes == nil {
		return true
	}
	for {
		var left int
		w.Outside(func() {
			nodes.Cordon(i.ProviderID, true)
			left = nodes.Evict(i.ProviderID, d.force)
		})
		stuck := d.left > 0 && left >= d.left
		if d.left = left; left == 0 || stuck {
			return left == 0 || !w.Now.Before(d.deadline)
		}
		d.deadline = w.Now.Add(w.options.Patience)
	}
}

// retire ends the instances that are leaving, once they are drained.
func (w *world) retire() {
	for _, i := range sim.Keep(w.instances, func(i *instance) bool { return i.leaving != nil }) {
		switch d := i.leaving; {
		case !w.drain(i, d):
		case d.blocked():
			i.leaving = nil
			w.uncordon(i)
		default:
			w.end(i)
		}
	}
}

func (w *world) ready(i *instance) bool {
	ready := !i.Launching && !i.Broken
	if nodes := w.nodes; ready && nodes != nil {
		w.Outside(func() { ready = nodes.Ready(i.ProviderID) })
	}
	return ready
}

func (w *world) uncordon(i *instance) {
	if nodes := w.nodes; nodes != nil {
		w.Outside(func() { nodes.Cordon(i.ProviderID, false) })
	}
}
