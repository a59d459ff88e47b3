package impact

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolwright/poolwright/internal/impact/schedule"
	"github.com/poolwright/poolwright/internal/lists"
)

// This file has the provisioners launch nodes in the trials, within their limits.

// maxProvisioned is roughly how many pods the provisioners may be offered in the trials of one scenario.
const maxProvisioned = 4000

// provisionFor is scaleUpFor for the groups that are sized to the pods.
func (pl *placer) provisionFor(p *affectedPod) *schedule.Node {
	provided := pl.provisioners.provide(p.Pod)
	if provided.node == nil {
		provided = pl.provideByDroppedTerm(p, provided)
	} else if !slices.Contains(p.servedBy, provided.by) {
		p.servedBy = append(p.servedBy, provided.by)
	}
	p.refusal = provided.refusal
	if provided.isNew {
		pl.scaledUp = append(pl.scaledUp, provided.node)
	}
	if provided.unconfirmed {
		p.neededUnconfirmed = provided.by
	}
	return provided.node
}

// placeAgainOnLaunched empties the nodes that the provisioners have just launched, and has the scheduler fill them. It does not know
// which pods a node was meant for, and so may leave one needing a further node. That matters only where limits could refuse it.
func (pl *placer) placeAgainOnLaunched(pods []*affectedPod, pick func(*schedule.Pod) *schedule.Node) {
	if !slices.ContainsFunc(pl.provisioners.byWeight, (*provisioner).hasLimits) {
		return
	}
	launched := map[*schedule.Node]bool{}
	for _, open := range pl.provisioners.inFlight {
		launched[open.node] = true
	}
	pl.provisioners.endBatch()
	waiting := lists.Filter(pods, func(p *affectedPod) bool { return p.Node() == nil || launched[p.Node()] })
	for _, p := range waiting {
		pl.sim.Unplace(p.Pod)
	}
	pl.random.Shuffle(len(waiting), func(i, j int) { waiting[i], waiting[j] = waiting[j], waiting[i] })
	pl.place(waiting, pick)
}

// rivalsForLimits returns the pods that have a new node in this trial, and for which the limits would not pay for another. Once
// some pods are left over, any of these could be in their place: Karpenter settles a node for whichever pods it sees first.
func (pl *placer) rivalsForLimits() []*affectedPod {
	exhausted := map[*provisioner]bool{}
	for _, p := range lists.Filter(pl.required, func(p *affectedPod) bool { return p.Node() == nil }) {
		for _, by := range p.provisioners {
			exhausted[by] = true
		}
	}
	if len(exhausted) == 0 {
		return nil
	}
	isNew, affords := map[*schedule.Node]bool{}, map[string]bool{}
	for _, node := range pl.scaledUp {
		isNew[node] = true
	}
	return lists.Filter(pl.required, func(p *affectedPod) bool {
		if !isNew[p.Node()] || pl.atRisk[p] || !slices.ContainsFunc(p.provisioners, func(by *provisioner) bool { return exhausted[by] }) {
			return false
		}
		if _, known := affords[p.workload]; !known {
			affords[p.workload] = slices.ContainsFunc(p.provisioners, func(by *provisioner) bool {
				return len(by.Limits) == 0 || by.confirmed.Affords(p.Pod)
			})
		}
		return !affords[p.workload]
	})
}

// placeOnLikeNode puts a pod on a new node like the one that it leaves, and reports whether it could. A group that is at its limits
// may have room for its pods only as they are packed today. Like holds the nodes that have been launched so, by those that they replace.
func (pl *placer) placeOnLikeNode(p *affectedPod, like map[*corev1.Node]*schedule.Node) bool {
	own := p.group.provisioner
	if len(own.Limits) == 0 || !slices.Contains(p.provisioners, own) {
		return false
	}
	node, tried := like[p.from]
	if !tried {
		node = own.confirmed.LaunchLike(p.from)
		like[p.from] = node
		if node != nil {
			pl.scaledUp = append(pl.scaledUp, node)
		}
	}
	if node == nil || pl.sim.CheckNew(p.Pod, node, pl.provisioners.confirmed) != nil {
		return false
	}
	pl.sim.Place(p.Pod, node)
	return true
}

// blameLimits rewords a lack of room, if a provisioner would have a node for the pod but for its limits.
func (p *affectedPod) blameLimits(message, fix string, reason *schedule.Reason) (string, string) {
	limited := p.limitedBy()
	limits := "the limits of " + strings.Join(limited, " and ")
	switch {
	case len(limited) == 0:
		return message, fix
	case reason == nil || reason.Rule <= schedule.AttachLimit:
		return "needs a new node, and " + limits + " leave no room for one", "raise " + limits
	}
	return message, "raise " + limits + "; or " + fix
}

// limitedBy names those of the pod's provisioners that have limits.
func (p *affectedPod) limitedBy() (names []string) {
	for _, provisioner := range p.provisioners {
		if len(provisioner.Limits) > 0 {
			names = append(names, provisioner.name)
		}
	}
	return names
}
