package impact

import (
	"fmt"
	"slices"

	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/impact/schedule"
	"github.com/poolwright/poolwright/internal/lists"
	"github.com/poolwright/poolwright/internal/plural"
)

// stall is why a drain cannot finish.
type stall struct {
	// pod is a replacement that has no node. reason is nil if only several new nodes at once would give it one.
	pod    *schedule.Pod
	reason *schedule.Reason
	// limit is the budget that then holds back other pods. It is nil if the drain ends, and the pod has no place even so.
	limit *evictionLimit
	// inBacklog says that the pod was Pending before the drain.
	inBacklog bool
	// canPreempt says that pods of lower priority hold room that it could have.
	canPreempt bool
	// victims are the ordinary ones among them.
	victims []*schedule.Pod
}

func (s *stall) String() string {
	return s.pod.Object.Namespace + "/" + s.pod.Object.Name + " " + s.describe()
}

// describe follows the pod's name.
func (s *stall) describe() string {
	why := "needs new nodes in several zones at once"
	if s.reason != nil {
		why = s.reason.String()
	}
	switch {
	case s.limit == nil:
		return why
	case s.inBacklog:
		return fmt.Sprintf("is Pending and uses up %s, and %s", s.limit, why)
	default:
		return fmt.Sprintf("%s until its node has gone, and %s lets only %s wait for that", why, s.limit, plural.Count(s.limit.pods, "pod"))
	}
}

// holdsUpDrain reports a waiting pod that the drain needs a place for, or that uses up the budget of one that is held.
func (a *drainAttempt) holdsUpDrain(pod *schedule.Pod) bool {
	return a.holdsBack(pod) || (!a.mayStayPending && !a.mayWait[pod] && !cluster.Expendable(pod.Object))
}

func (a *drainAttempt) holdsBack(pod *schedule.Pod) bool {
	limit := a.limits.of(pod.Original)
	return slices.ContainsFunc(a.held, func(held *schedule.Pod) bool { return a.limits.of(held.Original) == limit })
}

func (a *drainAttempt) findStall() *stall {
	stuck := lists.Filter(a.sim.HardestFirst(a.waiting), a.holdsUpDrain)
	if len(a.held) > 0 {
		stuck = lists.Filter(stuck, a.holdsBack)
	}
	if len(stuck) == 0 {
		return nil
	}
	// With a new node in each zone, the reason covers those too.
	if a.mayAddNode() {
		for _, template := range a.templates {
			a.added = append(a.added, a.sim.Add(template))
		}
	}
	found := &stall{pod: stuck[0], reason: a.sim.Explain(stuck[0]), inBacklog: slices.Contains(a.backlog, stuck[0])}
	_, victims := a.sim.FindVictims(found.pod, nil)
	found.canPreempt, found.victims = len(victims) > 0, lists.Filter(victims, isHarmedIfPreempted)
	if len(a.held) > 0 {
		found.limit = a.limits.of(found.pod.Original)
	}
	return found
}
