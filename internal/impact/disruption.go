package impact

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/lists"
	"github.com/poolwright/poolwright/internal/plural"
)

// checkDisruption reports what an eviction costs, even if the pod finds a new node.
func (c *check) checkDisruption() {
	type loss struct {
		group          *nodeGroup
		workload, kind string
	}
	losses, budgets, jobs := map[loss]int{}, c.limits.index, c.jobsByName()
	exposed := lists.Filter(c.snapshot.Services, isExposed)
	for _, p := range c.moving {
		for _, blocker := range cluster.DrainBlockers(p.Object) {
			if p.isWaitedFor(blocker, c.snapshot.Time) {
				continue
			}
			pods := 1
			if blocker.Code == v1.UnmanagedPod {
				pods = 0 // The finding's object is the pod itself.
			}
			p.group.findings.add(blocker.Code, p.workload, pods, blocker.Reason, blocker.Fix)
		}
		switch {
		case cluster.Unmanaged(p.Object): // It does not come back at all, which its blocker says.
		case cluster.NodeAgent(p.Object): // It is not missed once its node has gone.
		case cluster.RunsToCompletion(p.Object):
			migrates := cluster.OperatorOf(p.Object).Budget == cluster.Migrates && len(budgets.covering(p.Object)) > 0
			if !migrates {
				c.checkTask(p, jobs[p.Workload()])
			}
		case len(c.running[p.workload]) == 1 && !mayPause(p.Object, exposed) && !hasPeers(budgets.covering(p.Object)):
			fix := "run a second replica, or choose a quiet time"
			if p.group.Removal.isOutage() {
				fix = "run a second replica, in another zone"
			}
			p.group.findings.add(v1.SingleReplica, p.workload, 0, "its only pod moves, and is down until it starts again", fix)
		}
		if kind := cluster.LocalData(p.Object); kind != "" {
			losses[loss{p.group, p.workload, kind}]++
		}
	}
	for l, pods := range losses {
		verb := "lose"
		if pods == 1 {
			verb = "loses"
		}
		l.group.findings.add(v1.LocalData, l.workload, 0, fmt.Sprintf("%s %s %s data", plural.Count(pods, "pod"), verb, l.kind),
			"keep what must last on a PersistentVolume")
	}
}

// isWaitedFor reports a pod that asks to stay for a limited time, which its tool will let pass.
func (p *affectedPod) isWaitedFor(blocker cluster.DrainBlocker, now time.Time) bool {
	tool := p.group.Removal.Tool
	if tool == nil || !tool.WaitsOutRequests || blocker.Period == 0 {
		return false
	}
	left := blocker.Period
	if started := p.Object.Status.StartTime; started != nil {
		left -= now.Sub(started.Time)
	}
	return tool.BudgetLimit == 0 || left <= tool.BudgetLimit
}

// mayPause reports a pod that no user's request depends on. Electing a leader
// does not show that alone: an ingress controller elects one to write statuses.
func mayPause(pod *cluster.Pod, exposed []*corev1.Service) bool {
	if cluster.OperatorOf(pod).MayPause {
		return true
	}
	selects := func(service *corev1.Service) bool {
		return service.Namespace == pod.Namespace && labels.SelectorFromValidatedSet(service.Spec.Selector).Matches(labels.Set(pod.Labels))
	}
	return cluster.LeaderElected(pod) && !cluster.NamedAsIngress(pod) && !slices.ContainsFunc(exposed, selects)
}

// isExposed reports a Service that takes requests from outside the cluster to pods.
func isExposed(service *corev1.Service) bool {
	spec := &service.Spec
	return len(spec.Selector) > 0 && (spec.Type == corev1.ServiceTypeLoadBalancer || spec.Type == corev1.ServiceTypeNodePort)
}

// hasPeers reports whether a pod's budget names it as one of several, and keeps another up while it moves.
// Operators such as Rook give each replica a Deployment of its own.
func hasPeers(covering []*budget) bool {
	return slices.ContainsFunc(covering, func(b *budget) bool {
		selects := !b.selector.Empty() && (b.Spec.MinAvailable != nil || b.Spec.MaxUnavailable != nil)
		if !selects || b.expected < 2 {
			return false
		}
		needed, _ := b.desiredHealthy()
		return needed > 0
	})
}
