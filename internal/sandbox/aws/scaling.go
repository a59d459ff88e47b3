package awssim

import (
	"maps"
	"slices"
	"time"

	"github.com/poolwright/poolwright/internal/sandbox/sim"
)

// terminatedLinger is how long EC2 still lists a terminated instance.
const terminatedLinger = time.Hour

// swap is a replacement that the group began by itself. It launches first, and
// ends the old instance, undrained, once the new one is in service.
type swap struct {
	old, new *instance
	cause    Cause
}

// advance does all that Auto Scaling and EKS would have done by now.
func (r *region) advance() {
	for _, g := range sim.ByKey(r.groups) {
		r.advanceGroup(g)
	}
	r.advanceNodegroups()
	maps.DeleteFunc(r.instances, func(_ string, i *instance) bool { return i.State == Terminated && !r.now.Before(i.due) })
}

func (r *region) advanceGroup(g *group) {
	r.settle(g)
	r.finishMoves(g)
	if g.deleting {
		if len(g.members) == 0 && !r.now.Before(g.goneAt) {
			delete(r.groups, g.name)
		}
		return
	}
	// Each round swaps one instance, so this many are enough to swap them all.
	for rounds := len(g.members); rounds >= 0; rounds-- {
		r.finishSwap(g)
		r.scale(g)
		if !r.startSwap(g) {
			break
		}
	}
}

// settle moves on the instances whose delay has passed.
func (r *region) settle(g *group) {
	for _, i := range g.members {
		if i.State == InService || r.now.Before(i.due) {
			continue
		}
		i.activity.finish("Successful", i.due)
		if i.State == Pending {
			i.State = InService
			r.events = append(r.events, Event{Instance: i.snapshot()})
		} else {
			i.State, i.due = Terminated, i.due.Add(terminatedLinger)
			r.release(i)
		}
	}
	g.members = slices.DeleteFunc(g.members, func(i *instance) bool { return i.State == Terminated })
}

// end starts an instance's termination.
func (r *region) end(i *instance, cause Cause) {
	if i.State == Pending {
		i.activity.finish("Cancelled", r.now)
	}
	i.State, i.due = Terminating, r.now.Add(r.options.TerminateDelay)
	i.activity = r.begin(r.groups[i.Group], "Terminating EC2 instance: "+i.ID, "an instance was taken out of service because of "+string(cause))
	r.events = append(r.events, Event{Instance: i.snapshot(), Ended: true, Cause: cause})
}

// active returns the members that are running or about to.
func (g *group) active() []*instance { return sim.Keep(g.members, (*instance).active) }

// counted returns the members that count towards the desired capacity.
func (g *group) counted() []*instance {
	return sim.Keep(g.members, func(i *instance) bool { return i.active() && (g.swap == nil || i != g.swap.new) })
}

func capacity(instances []*instance) (total int) {
	for _, i := range instances {
		total += units(i.weight)
	}
	return total
}

func (r *region) scale(g *group) {
	const cause = "an instance was started in response to a difference between desired and actual capacity"
	for !g.suspended["Launch"] && capacity(g.counted()) < *g.DesiredCapacity {
		if r.launch(g, g.counted(), r.zones(g), cause) == nil {
			break
		}
	}
	for !g.suspended["Terminate"] && capacity(g.counted()) > *g.DesiredCapacity {
		spare := capacity(g.counted()) - *g.DesiredCapacity
		victim := r.victim(g, func(i *instance) bool { return units(i.weight) <= spare })
		if victim == nil {
			break
		}
		r.end(victim, CauseScaleIn)
	}
	r.settle(g)
}

// launch adds an instance that best complements peers, in one of the zones. It
// returns nil when no instance type can be launched.
func (r *region) launch(g *group, peers []*instance, zones []string, cause string) *instance {
	spot := g.MixedInstancesPolicy != nil && onDemandCapacity(peers) >= g.onDemandTarget(capacity(peers)+1)
	subnets := r.emptiestSubnets(g, peers, zones)
	for _, choice := range g.rankChoices(peers, spot) {
		var i *instance
		b, err := r.blueprint(g.groupSettings, choice)
		if err == nil {
			i, err = r.run(g, b, subnets, spot)
		}
		if err != nil {
			r.reportFailure(g, cause, err)
			continue
		}
		i.activity = r.begin(g, "Launching a new EC2 instance: "+i.ID, cause)
		g.members = append(g.members, i)
		return i
	}
	return nil
}

// startSwap reports whether it began a swap.
func (r *region) startSwap(g *group) bool {
	if g.swap != nil || g.suspended["Launch"] || g.suspended["Terminate"] || capacity(g.counted()) < *g.DesiredCapacity {
		return false
	}
	old, zones, cause := r.wrongMarket(g), r.zones(g), CauseSpotShare
	if old == nil && !g.suspended["AZRebalance"] {
		old, zones = r.wrongZone(g)
		cause = CauseRebalance
	}
	if old == nil {
		return false
	}
	peers := sim.Keep(g.counted(), func(i *instance) bool { return i != old })
	replacement := r.launch(g, peers, zones, "an instance was launched because of "+string(cause))
	if replacement == nil {
		return false
	}
	g.swap = &swap{old: old, new: replacement, cause: cause}
	r.settle(g)
	return true
}

func (r *region) finishSwap(g *group) {
	switch s := g.swap; {
	case s == nil:
	case !s.old.active() || !s.new.active() || s.old.protected:
		g.swap = nil
	case s.new.State == InService && !g.suspended["Terminate"]:
		r.end(s.old, s.cause)
		g.swap = nil
		r.settle(g)
	}
}
