package impact

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/lists"
	"github.com/poolwright/poolwright/internal/plural"
)

// operatorBudgets judges the budgets that an operator works around. Its maps spare it a search for each pod.
type operatorBudgets struct {
	*check
	appReady     map[string]bool
	singleCopies map[cluster.VolumeAttribute]int
	// unshared holds the claims, as namespace/name, that only one node can write to. It is filled when first needed.
	unshared map[string]bool
}

func newOperatorBudgets(c *check) *operatorBudgets {
	return &operatorBudgets{check: c, appReady: map[string]bool{}, singleCopies: map[cluster.VolumeAttribute]int{}}
}

// handles reports whether a pod's operator gets the drain past a budget, and warns of what may delay that.
func (o *operatorBudgets) handles(operator cluster.Operator, b *budget, p *affectedPod) bool {
	if !strings.HasPrefix(b.Name, operator.BudgetPrefix) {
		return false
	}
	switch operator.Budget {
	case cluster.SwitchesOver:
		return o.switchesOver(operator, b, p)
	case cluster.LiftsOnCordon:
		if count := o.countSingleCopies(operator.SingleCopy); count > 0 {
			message := fmt.Sprintf("%s keeps %s in one copy, and by default holds the drain of a node that has one",
				operator.Name, plural.Count(count, "volume"))
			p.group.findings.add(v1.NotSimulated, p.group.Name, 0, message, operator.BudgetFix)
		}
		return true
	case cluster.HoldsWhileHealing:
		message := "allows no eviction until " + operator.Name + " has recovered from an earlier disruption"
		p.group.findings.add(v1.BudgetExhausted, b.object(), 1, message, operator.BudgetFix)
		return true
	case cluster.MovesOnEviction:
		helped := o.isReady(operator.Helper)
		if helped && b.healthy < b.expected {
			message := fmt.Sprintf("has %d of %d pods healthy, so %s may not move another", b.healthy, b.expected, operator.Name)
			p.group.findings.add(v1.BudgetExhausted, b.object(), 1, message,
				"mend the unhealthy pods first, or the drain will wait for them")
		}
		return helped
	case cluster.Migrates:
		return o.sharesAllClaims(p.Object)
	default:
		return false
	}
}

// switchesOver holds for a budget that selects the primary by its role, if there is another instance to take that role.
func (o *operatorBudgets) switchesOver(operator cluster.Operator, b *budget, p *affectedPod) bool {
	if !slices.ContainsFunc(operator.RoleLabels, func(key string) bool { return b.Spec.Selector.MatchLabels[key] == "primary" }) {
		return false
	}
	others := lists.Filter(o.running[p.workload], func(pod *cluster.Pod) bool { return pod != p.Object })
	if slices.ContainsFunc(others, cluster.PodReady) {
		return true
	}
	if len(others) == 0 && !slices.ContainsFunc(o.pending, func(other *affectedPod) bool { return other.workload == p.workload }) {
		return false
	}
	message := "holds the primary until " + operator.Name + " has a Ready replica to switch over to"
	p.group.findings.add(v1.BudgetExhausted, b.object(), 1, message, "mend a replica first, or the drain will wait for one")
	return true
}

func (o *operatorBudgets) isReady(app string) bool {
	ready, known := o.appReady[app]
	if !known {
		ready = slices.ContainsFunc(o.snapshot.Pods, func(pod *cluster.Pod) bool {
			return cluster.BelongsToApp(pod, app) && cluster.PodReady(pod)
		})
		o.appReady[app] = ready
	}
	return ready
}

func (o *operatorBudgets) countSingleCopies(mark cluster.VolumeAttribute) int {
	count, known := o.singleCopies[mark]
	if !known {
		count = len(lists.Filter(o.snapshot.Volumes, mark.Matches))
		o.singleCopies[mark] = count
	}
	return count
}

func (o *operatorBudgets) sharesAllClaims(pod *cluster.Pod) bool {
	if o.unshared == nil {
		o.unshared = map[string]bool{}
		for _, claim := range o.snapshot.Claims {
			o.unshared[claim.Namespace+"/"+claim.Name] = !slices.Contains(claim.Spec.AccessModes, corev1.ReadWriteMany)
		}
	}
	return !slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
		return v.PersistentVolumeClaim != nil && o.unshared[pod.Namespace+"/"+v.PersistentVolumeClaim.ClaimName]
	})
}
