package impact

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/impact/admission"
	"github.com/poolwright/poolwright/internal/impact/schedule"
)

const refusedPrefix = "its next pod would be refused: "

// checkRecreation reports the pods whose replacements would be refused, or never made.
func (c *check) checkRecreation() {
	daemons := c.daemonPods()
	pods := slices.Concat(c.recreated, daemons)
	c.checkAdmission(pods)
	c.checkSurgeQuota(daemons)
	c.checkOrderedSets()
	c.checkFailedRevisions(daemons)
	c.checkWebhooks(pods)
}

func (c *check) checkAdmission(pods []*affectedPod) {
	swaps := make([]admission.Swap, len(pods))
	for i, p := range pods {
		swaps[i] = admission.Swap{Old: p.Original, New: p.Next()}
	}
	for i, overQuota := range c.admission.QuotaRefusals(swaps) {
		p := pods[i]
		for _, refusal := range slices.Concat(c.admission.Refusals(p.Next()), overQuota) {
			p.reportNotRecreated(refusedPrefix+refusal.Reason, refusal.Fix)
		}
	}
}

// checkSurgeQuota asks for one more pod of each DaemonSet, since a surge node needs those before an old node has freed their share.
func (c *check) checkSurgeQuota(daemons []*affectedPod) {
	for _, g := range c.groups {
		if g.resumesRollout() && len(g.present) > g.Scaling.Count {
			continue // The quotas count a surge node's pods already.
		}
		var pods []*affectedPod
		var swaps []admission.Swap
		for _, p := range daemons {
			isFirst := len(pods) == 0 || pods[len(pods)-1].workload != p.workload
			if p.group == g && g.Removal.MaxSurge > 0 && !p.notRecreated && isFirst {
				pods, swaps = append(pods, p), append(swaps, admission.Swap{New: p.Next()})
			}
		}
		for i, refusals := range c.admission.QuotaRefusals(swaps) {
			for _, refusal := range refusals {
				g.findings.add(v1.NotRecreated, pods[i].workload, 0, "its pod on a surge node would be refused: "+refusal.Reason, refusal.Fix)
			}
		}
	}
}

func (p *affectedPod) reportNotRecreated(message, fix string) {
	p.notRecreated = true
	p.report(v1.NotRecreated, message, fix)
}

// daemonPods returns the Ready DaemonSet pods of the removed nodes, if the new nodes are to run them too.
// A new node is not usable until it does.
func (c *check) daemonPods() []*affectedPod {
	var pods []*affectedPod
	for _, g := range c.groups {
		if g.launchCount == 0 && g.provisioner == nil {
			continue
		}
		removed := map[string]*corev1.Node{}
		for _, node := range g.removed {
			removed[node.Name] = node
		}
		for _, set := range c.snapshot.DaemonSets {
			runs := g.match(func(node *schedule.Node) bool { return node.DaemonSetRefusal(set) == nil })
			if g.provisioner != nil && len(removed) > 0 {
				runs.certainty = g.provisioner.match(c.sim.DaemonPod(set), nil)
			}
			if runs.certainty == never || set.DeletionTimestamp != nil {
				continue
			}
			name := daemonSetName(set)
			for _, pod := range c.running[name] {
				if from := removed[pod.NodeName]; from != nil && cluster.PodReady(pod) {
					// It is never placed, so it needs no more than its objects.
					unplaced := &schedule.Pod{Original: pod, Object: c.controllers.Next(pod)}
					pods = append(pods, &affectedPod{Pod: unplaced, workload: name, group: g, from: from})
				}
			}
		}
	}
	return pods
}

// placementCodes are the findings that a changed template can cause.
var placementCodes = []v1.FindingCode{v1.Unschedulable, v1.NoCapacity, v1.NotRecreated, v1.DrainStalls}

// explainReplacements adds to the fixes of the workloads whose next pods differ from those that run, which would otherwise make no sense.
func (c *check) explainReplacements() {
	type workloadInGroup struct {
		group    *nodeGroup
		workload string
	}
	explained := map[workloadInGroup]bool{}
	for _, p := range slices.Concat(c.moving, c.relabelled) {
		key := workloadInGroup{p.group, p.workload}
		hasFinding := func(code v1.FindingCode) bool { return p.group.findings.has(code, p.workload) }
		if p.Next() == p.Original || explained[key] || !slices.ContainsFunc(placementCodes, hasFinding) {
			continue
		}
		var note string
		switch {
		case c.controllers.TemplateMovedOn(p.Original):
			note = "its template has moved on since its pods were made, so revert that if it is a mistake; or "
		case c.admission.Mutate(p.Original, nil) != p.Original && !hasFinding(v1.NotRecreated):
			note = "a LimitRange, RuntimeClass or PriorityClass has changed since its pods were made, so revert that if it is a mistake; or "
		default:
			continue
		}
		explained[key] = true
		for _, code := range placementCodes {
			for _, cause := range p.group.findings[findingKey{code, p.workload}] {
				cause.fix = note + cause.fix
			}
		}
	}
}

// findStranded marks the pods whose replacements match no node even today, though the pods themselves run.
func (c *check) findStranded() {
	for _, p := range c.moving {
		p.strandedToday = p.group.Removal.Later && p.Next() != p.Original && !c.sim.MatchesAny(p.Pod, nil)
		// It runs by a label that something else has set, or on a node that its group could no longer launch in any case.
		if former := p.group.former; former != nil && p.group.Removal.Later {
			p.strandedToday = former.match(p.Pod, nil) == never
		}
	}
}
