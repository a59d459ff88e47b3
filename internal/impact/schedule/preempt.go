package schedule

import (
	"cmp"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolwright/poolwright/internal/cluster"
)

// maxPreemptionCandidates is how many nodes are compared before a pod preempts on one.
const maxPreemptionCandidates = 32

// notStarted is the start time of a pod that is yet to be made, and so is younger than any other.
const notStarted = math.MaxInt64

// priorityLevel is where the pods of one priority are. It leaves out DaemonSet and mirror pods, which are never victims.
type priorityLevel struct {
	priority int32
	nodes    nodeSet
	// pods counts them by slot.
	pods []int32
}

// levelOf returns the level of a priority, and adds it if it is new.
func (c *Cluster) levelOf(priority int32) *priorityLevel {
	i, found := slices.BinarySearchFunc(c.levels, priority, func(l *priorityLevel, p int32) int { return cmp.Compare(l.priority, p) })
	if !found {
		c.levels = slices.Insert(c.levels, i, &priorityLevel{priority: priority})
	}
	return c.levels[i]
}

func (l *priorityLevel) count(n *Node, sign int) {
	for len(l.pods) <= n.slot {
		l.pods = append(l.pods, 0)
	}
	l.pods[n.slot] += int32(sign)
	l.nodes.put(n.slot, l.pods[n.slot] > 0)
}

// Priority returns the pod's priority.
func (p *Pod) Priority() int32 { return p.Object.Priority() }

func startTime(pod *cluster.Pod) int64 {
	if pod.Status.StartTime == nil {
		return notStarted
	}
	return pod.Status.StartTime.Unix()
}

// FindVictims is for a pod that fits nowhere. It returns the node on which the scheduler would make room for it, and the pods
// that it would remove, the highest first, or nil. Victims have a lower priority, and pass mayGo if that is given. DaemonSet and
// mirror pods are never among them. It leaves every pod where it is.
//
// Like the scheduler, it compares a sample of the nodes. Unlike it, it does not try to spare pods that have a disruption budget.
func (c *Cluster) FindVictims(p *Pod, mayGo func(*Pod) bool) (node *Node, victims []*Pod) {
	policy := p.Object.Spec.PreemptionPolicy
	if len(c.levels) == 0 || p.Priority() <= c.levels[0].priority || (policy != nil && *policy == corev1.PreemptNever) {
		return nil, nil
	}
	c.preparePod(p)
	left, compared := c.candidatesFor(p), 0
	// The nodes with the lowest pods come first, so that the sample has the cheapest victims.
	for _, level := range c.levels {
		if level.priority >= p.Priority() {
			break
		}
		nodes := slices.Clone(left)
		nodes.keep(level.nodes)
		left.drop(nodes)
		for slot := range nodes.all() {
			found := c.victimsOn(p, c.slots[slot], mayGo)
			if len(found) == 0 {
				continue
			}
			if node == nil || compareVictims(found, victims) < 0 {
				node, victims = c.slots[slot], found
			}
			compared++
			if compared == maxPreemptionCandidates {
				return node, victims
			}
		}
	}
	return node, victims
}

// victimsOn takes every lower pod off the node and then, from the highest and oldest down, gives back those that leave room.
// It returns the others, or nil if the pod does not fit even so.
func (c *Cluster) victimsOn(p *Pod, n *Node, mayGo func(*Pod) bool) (victims []*Pod) {
	lower := slices.DeleteFunc(n.Pods(), func(other *Pod) bool {
		return other.level == nil || other.level.priority >= p.Priority() || (mayGo != nil && !mayGo(other))
	})
	free := slices.Clone(n.free)
	for _, other := range lower {
		other.allocated().addTo(free, 1)
	}
	if len(lower) == 0 || !p.requested.within(free) {
		return nil
	}
	slices.SortStableFunc(lower, func(a, b *Pod) int {
		return cmp.Or(cmp.Compare(b.level.priority, a.level.priority), cmp.Compare(a.started, b.started))
	})

	// Only the pods that a rule other than requests can count need to move. The rest is arithmetic.
	counted := func(other *Pod) bool { return len(other.groups)+len(other.ports)+len(other.mounts) > 0 }
	podFits := func() bool {
		q := c.query(p)
		return q.checkExclusions(n).rule == fits && q.checkTopology(n).rule == fits
	}
	move := func(other *Pod, sign int) {
		if counted(other) {
			c.account(other, sign)
		}
	}
	for _, other := range lower {
		move(other, -1)
	}
	possible := p.checkStatic(n).rule == fits && podFits()
	for _, other := range lower {
		move(other, 1)
		other.allocated().addTo(free, -1)
		if possible && (!p.requested.within(free) || (counted(other) && !podFits())) {
			move(other, -1)
			other.allocated().addTo(free, 1)
			victims = append(victims, other)
		}
	}
	for _, victim := range victims {
		move(victim, 1)
	}
	return victims
}

// compareVictims prefers, as the scheduler does, the lowest top priority, then the lowest sum of priorities, then the
// youngest pods. The offset makes every priority positive, so that each further victim adds to the sum.
func compareVictims(a, b []*Pod) int {
	sum := func(pods []*Pod) (total int64) {
		for _, p := range pods {
			total += int64(p.Priority()) - math.MinInt32
		}
		return total
	}
	return cmp.Or(
		cmp.Compare(a[0].Priority(), b[0].Priority()), cmp.Compare(sum(a), sum(b)), cmp.Compare(len(a), len(b)),
		cmp.Compare(b[0].started, a[0].started),
	)
}
