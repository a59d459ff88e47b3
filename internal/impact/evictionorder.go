package impact

import (
	"slices"

	"github.com/poolwright/poolwright/internal/impact/schedule"
	"github.com/poolwright/poolwright/internal/lists"
)

const (
	// rehearsalsPerOrder is how many times in a row a drain must finish for its order to be relied on.
	rehearsalsPerOrder = 32
	// maxOrders bounds how many orders are tried for one drain.
	maxOrders = 6
)

// findOrder is for a tight fit, where a small pod that is scheduled early can take the only room that suits a large one.
// It returns the fewest pods that must go first, one at a time, for the drain to finish however the rest are scheduled.
func (d *drainer) findOrder(nodes []*schedule.Node, options drainOptions) (first []*schedule.Pod, found bool) {
	options.shuffle = true
	firstStall := func(first []*schedule.Pod) *stall {
		options.first = first
		for range rehearsalsPerOrder {
			if stall := d.rehearse(nodes, options).stall; stall != nil {
				return stall
			}
		}
		return nil
	}
	if firstStall(nil) == nil {
		return nil, true
	}
	order := d.hardestFirst(nodes)
	for range maxOrders {
		stall := firstStall(order)
		if stall == nil {
			n := 1
			for n < len(order) && firstStall(order[:n]) != nil {
				n *= 2
			}
			return order[:min(n, len(order))], true
		}
		// The pod that was left over gets the first choice in the next order.
		position := slices.Index(order, stall.pod)
		if position <= 0 {
			break
		}
		order = slices.Insert(slices.Delete(order, position, position+1), 0, stall.pod)
	}
	return nil, false
}

// hardestFirst returns the pods that a drain of some nodes must find places for.
func (d *drainer) hardestFirst(nodes []*schedule.Node) []*schedule.Pod {
	var pods []*schedule.Pod
	for _, node := range nodes {
		pods = append(pods, lists.Filter(node.Pods(), d.needsPlace)...)
	}
	return d.sim.HardestFirst(pods)
}

// drainByChance drains as the roll would, with the scheduler's choices left to chance.
func (d *drainer) drainByChance(nodes []*schedule.Node, options drainOptions) *drainAttempt {
	options.shuffle = true
	attempt := d.drain(nodes, options)
	attempt.undoIfStalled()
	if attempt.stall == nil {
		return attempt
	}
	// The roll would have seen this coming. Without an order that avoids it, another try would only be a second chance.
	first, _ := d.findOrder(nodes, options)
	if len(first) == 0 {
		return attempt
	}
	options.first = first
	attempt = d.drain(nodes, options)
	attempt.undoIfStalled()
	return attempt
}

func (a *drainAttempt) undoIfStalled() {
	if a.stall != nil {
		a.undo()
	}
}
