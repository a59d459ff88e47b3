package impact

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/lists"
)

// checkWorkloadsDown reports the replicated workloads that another tool leaves with no Ready pod. Our own roll spares the last.
func (c *check) checkWorkloadsDown() {
	taken, keptByBudget := map[string][]*affectedPod{}, cluster.ReplicaCache[bool]{}
	for _, p := range c.recreated {
		serves := cluster.PodReady(p.Object) && !cluster.RunsToCompletion(p.Object) && !cluster.Expendable(p.Object)
		removal := p.group.Removal
		if removal.Tool != nil && !removal.Later && serves && !(removal.Tool.Method == Evicts && keptByBudget.Get(p.Object, c.budgetKeepsOne)) {
			taken[p.workload] = append(taken[p.workload], p)
		}
	}
	exposed := lists.Filter(c.snapshot.Services, isExposed)
	for workload, pods := range taken {
		running := c.running[workload]
		if len(running) > 1 && len(pods) == len(lists.Filter(running, cluster.PodReady)) && !mayPause(pods[0].Object, exposed) {
			reportWorkloadDown(pods)
		}
	}
}

// budgetKeepsOne reports a pod whose eviction would be refused if it were the last one Ready.
func (c *check) budgetKeepsOne(pod *cluster.Pod) bool {
	return slices.ContainsFunc(c.limits.index.covering(pod), func(b *budget) bool {
		if b.Spec.MinAvailable == nil && b.Spec.MaxUnavailable == nil {
			return true
		}
		needed, _ := b.desiredHealthy()
		return needed > b.healthy-len(lists.Filter(c.running[cluster.Workload(pod)], cluster.PodReady))
	})
}

// reportWorkloadDown takes all the Ready pods of a workload.
func reportWorkloadDown(pods []*affectedPod) {
	nodes := map[*nodeGroup][]*corev1.Node{}
	for _, p := range pods {
		if !slices.Contains(nodes[p.group], p.from) {
			nodes[p.group] = append(nodes[p.group], p.from)
		}
	}
	first := pods[0]
	tool, oneNode := first.group.Removal.Tool, len(nodes) == 1 && len(nodes[first.group]) == 1
	certain := all(pods, (*affectedPod).goesWithAllOthers)
	possible := all(pods, func(p *affectedPod) bool {
		// Nothing in a sequence of kubectl drains waits for the replacements.
		return p.goesWithAllOthers() || len(nodes[p.group]) <= p.group.Removal.Tool.AtOnce || p.group.Removal.Tool.InOrder
	})
	fix := "give it a PodDisruptionBudget that keeps a pod Ready"
	switch tool.Method {
	case Loses:
		fix = "spread it over the zones, with a topology spread constraint"
	case Terminates:
		fix = tool.Fix
	case Evicts:
	}
	its := fmt.Sprintf("all %d of its Ready pods are", len(pods))
	if len(pods) == 1 {
		its = "its only Ready pod is"
	}
	switch {
	case oneNode:
		first.group.findings.add(v1.WorkloadDown, first.workload, 0, its+" on "+first.from.Name+", which "+tool.Name+" takes", fix)
	case certain:
		first.group.findings.add(v1.WorkloadDown, first.workload, 0, its+" on nodes that "+tool.Name+" takes at once", fix)
	case possible:
		first.group.findings.add(v1.NotSimulated, first.workload, 0, its+" on nodes that "+tool.Name+" may take before another is Ready", fix)
	}
}

// goesWithAllOthers reports a pod whose group loses all its removed nodes at once.
func (p *affectedPod) goesWithAllOthers() bool {
	removal := p.group.Removal
	return removal.Tool != nil && !removal.Later && (removal.Tool.AtOnce == 0 || removal.Tool.AtOnce >= len(p.group.removed))
}
