package impact

import (
	"slices"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/impact/schedule"
)

// This file is about the pods that suit a provisioner only by a term of node affinity which Karpenter drops before it has tried it alone.

// provideByDroppedTerm is for a pod that has been refused a node. One that only the dropped terms stand in the way of gets a node all
// the same, so that it is reported for those and not for a lack of room.
func (pl *placer) provideByDroppedTerm(p *affectedPod, refused provision) provision {
	provided := pl.provisioners.provideFrom(p.Pod, func(l *schedule.Launcher) bool { return l.GivesUpOn(p.Pod) })
	if provided.node == nil {
		return refused
	}
	p.givenUpBy, provided.unconfirmed = provided.by, false
	return provided
}

// givenUpByWorkload returns a provisioner that gave up on a pod of each workload. Which replica needs the new node is chance.
func givenUpByWorkload(pods []*affectedPod) map[string]*provisioner {
	by := map[string]*provisioner{}
	for _, p := range pods {
		if p.givenUpBy != nil {
			by[p.workload] = p.givenUpBy
		}
	}
	return by
}

// reportGivenUpOn blocks unless the pod could land on a node that is launched for another of the pods that move.
func (p *affectedPod) reportGivenUpOn(by *provisioner, moving []*affectedPod) {
	const fix = "make that term the last, or drop the preference, or tolerate the taint"
	message := "suits " + by.name + " only by a term of its node affinity that is not the last, " +
		"and Karpenter gives such terms up before a preference or a PreferNoSchedule taint"
	bringsNode := func(other *affectedPod) bool {
		return other.workload != p.workload && slices.Contains(other.servedBy, by)
	}
	if slices.ContainsFunc(moving, bringsNode) {
		p.report(v1.NotSimulated, message+", so it runs only if a node for other pods has room for it", fix)
		return
	}
	p.unschedulable = true
	p.report(v1.Unschedulable, message, fix)
}
