package impact

import (
	"math/rand/v2"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/impact/schedule"
	"github.com/poolwright/poolwright/internal/lists"
)

// drainer simulates drains step by step: it evicts the pods that their budgets let go, schedules their replacements, and goes
// on until the nodes are empty or nothing more can move. The plan and the roll both ask it, and so cannot disagree.
type drainer struct {
	sim    *schedule.Cluster
	limits *evictionLimits
	random *rand.Rand
	// needsNoPlace picks the workloads whose pods are evicted and forgotten.
	needsNoPlace func(workload string) bool
	// backlog holds the pods that were Pending beforehand, and that use up a budget for as long as they are.
	backlog []*schedule.Pod
}

// drainOptions are what may happen in one simulated drain.
type drainOptions struct {
	// Up to spare nodes like the templates are added as pods need them. With afterDrain, they come only once the drained have gone.
	templates  []*corev1.Node
	spare      int
	afterDrain bool
	// growth is where autoscalers add nodes for the pods that have no other place.
	growth []*growingGroup
	// provisioners, if set, do the same for the groups whose nodes are sized to the pods.
	provisioners *provisioners
	preemption   Preemption
	// shuffle takes the pods in any order, where the best one has the hardest first.
	shuffle bool
	// mayStayPending lets the drain finish though a pod has no place, unless a budget then holds another.
	mayStayPending bool
	// first are evicted one at a time, each with its replacement scheduled before the next.
	first []*schedule.Pod
}

// Preemption says how far a drain may count on ordinary pods of lower priority to give way. Expendable pods do so in any case.
type Preemption int

// The scheduler preempts whenever it must, so a drain that may not count on that is one that does not set it off.
const (
	NoPreemption Preemption = iota
	// VictimsMove counts on it if each victim finds another place.
	VictimsMove
	// VictimsWait lets the victims stay Pending.
	VictimsWait
)

// drainAttempt is one simulated drain, with what it takes to undo it.
type drainAttempt struct {
	*drainer
	drainOptions
	// stall is nil if the drain finished.
	stall *stall
	// cordoned holds the drained nodes that have yet to go, and held their pods that have yet to be evicted.
	cordoned []*schedule.Node
	held     []*schedule.Pod
	// waiting holds the pods with no node. The drain needs no place for those in mayWait.
	waiting []*schedule.Pod
	mayWait map[*schedule.Pod]bool
	// harmed holds the ordinary pods that the scheduler would preempt, unless the drain counts on moving them.
	harmed []*schedule.Pod

	triedNewNode bool
	// added holds the new nodes, of which scaledUp counts the autoscalers' by group.
	added    []*schedule.Node
	scaledUp map[*growingGroup]int
	// provisioned holds those of the provisioners.
	provisioned []*schedule.Node
	drained     []nodeBefore
	moved       []podBefore
}

type nodeBefore struct {
	node   *schedule.Node
	object *corev1.Node
	open   bool
}

type podBefore struct {
	pod  *schedule.Pod
	node *schedule.Node
}

// drain empties and removes some nodes, as far as it can.
func (d *drainer) drain(nodes []*schedule.Node, options drainOptions) *drainAttempt {
	a := &drainAttempt{drainer: d, drainOptions: options, mayWait: map[*schedule.Pod]bool{}, scaledUp: map[*growingGroup]int{}}
	for _, pod := range d.backlog {
		if pod.Node() == nil && !d.needsNoPlace(pod.Workload()) {
			a.waiting, a.moved = append(a.waiting, pod), append(a.moved, podBefore{pod, nil})
			a.mayWait[pod] = true
		}
	}
	for _, node := range nodes {
		a.cordon(node)
	}
	for _, pod := range a.first {
		a.evict(func(held *schedule.Pod) bool { return held == pod })
		a.schedule()
	}
	anyPod := func(*schedule.Pod) bool { return true }
	for progress := true; progress; {
		progress = a.evict(anyPod) || a.schedule() || a.removeEmptied() || a.addNode() || a.provision()
	}
	a.provisioners.endBatch()
	a.stall = a.findStall()
	return a
}

func (a *drainAttempt) cordon(node *schedule.Node) {
	a.cordoned, a.drained = append(a.cordoned, node), append(a.drained, nodeBefore{node, node.Object, a.sim.IsOpen(node)})
	a.sim.Cordon(node)
	a.sim.Close(node)
	for _, pod := range node.Pods() {
		a.moved = append(a.moved, podBefore{pod, node})
		switch {
		case a.needsPlace(pod):
			a.held = append(a.held, pod)
		case cluster.MustEvict(pod.Object):
			a.sim.Evict(pod)
		}
	}
}

func (d *drainer) needsPlace(pod *schedule.Pod) bool {
	return cluster.MustEvict(pod.Object) && awaitsReplacement(pod.Object) && !d.needsNoPlace(pod.Workload())
}

// evict takes every chosen pod that its budget lets go now, and reports whether there was any.
func (a *drainAttempt) evict(chosen func(*schedule.Pod) bool) bool {
	down := map[*evictionLimit]int{}
	for _, pod := range a.waiting {
		down[a.limits.of(pod.Original)]++
	}
	before := len(a.held)
	a.held = slices.DeleteFunc(a.held, func(pod *schedule.Pod) bool {
		limit := a.limits.of(pod.Original)
		if !chosen(pod) || (limit != nil && down[limit] >= limit.pods && cluster.PodReady(pod.Original)) {
			return false
		}
		down[limit]++
		a.sim.Evict(pod)
		a.waiting = append(a.waiting, pod)
		return true
	})
	return len(a.held) < before
}

// schedule offers each waiting pod to the scheduler once, and reports whether any was placed.
func (a *drainAttempt) schedule() bool {
	queue := a.sim.HardestFirst(a.waiting)
	if a.shuffle {
		a.random.Shuffle(len(queue), func(i, j int) { queue[i], queue[j] = queue[j], queue[i] })
	}
	a.waiting = nil
	placed := false
	for _, pod := range queue {
		node := a.sim.Pick(pod, a.random)
		if node == nil {
			node = a.makeRoomFor(pod)
		}
		if node == nil {
			a.waiting = append(a.waiting, pod)
			continue
		}
		a.sim.Place(pod, node)
		placed = true
	}
	return placed
}

// makeRoomFor preempts pods of lower priority, and returns their node, or nil.
func (a *drainAttempt) makeRoomFor(pod *schedule.Pod) *schedule.Node {
	node, victims := a.sim.FindVictims(pod, func(victim *schedule.Pod) bool {
		return a.preemption != NoPreemption || cluster.Expendable(victim.Object)
	})
	if a.preemption == VictimsMove && slices.ContainsFunc(victims, isLostIfPreempted) {
		node, victims = nil, nil
	}
	a.noteHarmed(pod, victims)
	for _, victim := range victims {
		a.moved = append(a.moved, podBefore{victim, node})
		a.sim.Evict(victim)
		if awaitsReplacement(victim.Object) && !a.needsNoPlace(victim.Workload()) {
			a.waiting, a.mayWait[victim] = append(a.waiting, victim), a.preemption == VictimsWait
		}
	}
	return node
}

// noteHarmed takes the victims that the drain counts on. With none, the pod is to wait for a node, but the scheduler would not let it.
func (a *drainAttempt) noteHarmed(pod *schedule.Pod, victims []*schedule.Pod) {
	a.harmed = append(a.harmed, lists.Filter(victims, isLostIfPreempted)...)
	if len(victims) == 0 && a.afterDrain && !a.mayWait[pod] {
		_, victims = a.sim.FindVictims(pod, nil)
		a.harmed = append(a.harmed, lists.Filter(victims, isHarmedIfPreempted)...)
	}
}

func isHarmedIfPreempted(pod *schedule.Pod) bool {
	return !cluster.Expendable(pod.Object) && pod.Object.DeletionTimestamp == nil
}

func isLostIfPreempted(pod *schedule.Pod) bool {
	return cluster.Unmanaged(pod.Object) && isHarmedIfPreempted(pod)
}

// removeEmptied ends the nodes whose drains have finished. Until then each is still a domain for topology spread.
func (a *drainAttempt) removeEmptied() bool {
	before := len(a.cordoned)
	a.cordoned = slices.DeleteFunc(a.cordoned, func(node *schedule.Node) bool {
		empty := !slices.ContainsFunc(a.held, func(pod *schedule.Pod) bool { return pod.Node() == node })
		if empty {
			a.sim.Remove(node)
		}
		return empty
	})
	return len(a.cordoned) < before
}

// addNode adds a spare node that a waiting pod fits, or else an autoscaler's, if there is one.
func (a *drainAttempt) addNode() bool {
	if !a.mayAddNode() && len(a.growth) == 0 {
		return false
	}
	for _, pod := range lists.Filter(a.sim.HardestFirst(a.waiting), a.holdsUpDrain) {
		var node *schedule.Node
		if a.mayAddNode() {
			a.triedNewNode, node = true, addNodeFor(a.sim, pod, a.templates)
		}
		if node == nil {
			node = a.scaleUpFor(pod)
		}
		if node != nil {
			a.added = append(a.added, node)
			a.sim.Place(pod, node)
			a.waiting = slices.DeleteFunc(a.waiting, func(other *schedule.Pod) bool { return other == pod })
			return true
		}
	}
	return false
}

func (a *drainAttempt) mayAddNode() bool {
	spent := len(a.added)
	for _, nodes := range a.scaledUp {
		spent -= nodes
	}
	return spent < a.spare && (!a.afterDrain || len(a.cordoned) == 0)
}

// addNodeFor adds a node like the first of the templates that a pod fits, or returns nil.
func addNodeFor(sim *schedule.Cluster, pod *schedule.Pod, templates []*corev1.Node) *schedule.Node {
	for _, template := range templates {
		node := sim.Add(template)
		if sim.Check(pod, node) == nil {
			return node
		}
		sim.Remove(node)
	}
	return nil
}

// undo leaves the cluster as it was, but that the pods which were evicted stay their own replacements.
func (a *drainAttempt) undo() {
	for _, before := range a.moved {
		a.sim.Unplace(before.pod)
	}
	for _, node := range slices.Concat(a.added, a.provisioned, a.cordoned) {
		a.sim.Remove(node)
	}
	for _, before := range a.drained {
		a.sim.Restore(before.node, before.object)
		if !before.open {
			a.sim.Close(before.node)
		}
	}
	// A pod that moved twice ends where it was first.
	for _, before := range slices.Backward(a.moved) {
		if before.node == nil || slices.Contains(a.added, before.node) || slices.Contains(a.provisioned, before.node) {
			a.sim.Unplace(before.pod)
		} else {
			a.sim.Place(before.pod, before.node)
		}
	}
}
