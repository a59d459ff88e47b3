package impact

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/lists"
)

// budget is a disruption budget with its selector parsed and its pods counted.
type budget struct {
	*policyv1.PodDisruptionBudget
	selector          labels.Selector
	expected, healthy int
}

func (b *budget) object() string { return "PodDisruptionBudget/" + b.Namespace + "/" + b.Name }

// budgetIndex finds a pod's budgets without trying every selector. It files each budget under one label
// that it requires, or under its namespace alone.
type budgetIndex map[budgetKey][]*budget

type budgetKey struct{ namespace, label, value string }

// checkBudgets reports the disruption budgets that would stop or delay a drain.
func (c *check) checkBudgets() {
	budgetsOf, operatorOf := cluster.ReplicaCache[[]*budget]{}, cluster.ReplicaCache[cluster.Operator]{}
	lastReady, operators := c.lastReadyPods(), newOperatorBudgets(c)
	for _, p := range c.moving {
		// The Eviction API asks no budget about a pod that has not started.
		if p.Object.Status.Phase == corev1.PodPending {
			continue
		}
		covering := budgetsOf.Get(p.Object, c.limits.index.covering)
		var names []string
		for _, b := range covering {
			operator := operatorOf.Get(p.Object, cluster.OperatorOf)
			handled := operators.handles(operator, b, p)
			if !handled {
				b.checkEviction(p)
			}
			// One that is there only while a cluster heals is no lasting second budget.
			if !handled || operator.Budget != cluster.HoldsWhileHealing {
				names = append(names, b.Name)
			}
		}
		switch {
		case len(covering) == 0:
			if pods := lastReady[p.Object]; pods > 0 && !cluster.NodeAgent(p.Object) && p.group.Removal.Tool == nil {
				p.group.findings.add(v1.BudgetExhausted, p.workload, 0,
					fmt.Sprintf("only 1 of its %d pods is Ready, and a drain spares that one", pods),
					"mend the other pods first, or the drain will wait for them")
			}
		case len(names) <= 1:
		default:
			slices.Sort(names)
			p.report(v1.BudgetBlocks,
				"is covered by the budgets "+strings.Join(names, " and ")+", and a pod with several can never be evicted",
				"narrow their selectors, so that one budget covers each pod")
		}
	}
}

// lastReadyPods returns each pod that is the only Ready one of several in its workload, with how many there
// are. A drain does not evict such a pod, even without a budget.
func (c *check) lastReadyPods() map[*cluster.Pod]int {
	pending := map[string]int{}
	for _, p := range c.pending {
		pending[p.workload]++
	}
	last := map[*cluster.Pod]int{}
	for workload, pods := range c.running {
		ready, total := lists.Filter(pods, cluster.PodReady), len(pods)+pending[workload]
		if len(ready) == 1 && total > 1 && !cluster.RunsToCompletion(ready[0]) {
			last[ready[0]] = total
		}
	}
	return last
}

// indexBudgets takes the counts of pods from each budget's status. For a budget that the disruption
// controller has not seen yet, it counts them itself.
func indexBudgets(s *cluster.Snapshot) budgetIndex {
	all, unseen := budgetIndex{}, budgetIndex{}
	for _, given := range s.Budgets {
		selector, err := metav1.LabelSelectorAsSelector(given.Spec.Selector)
		if err != nil || given.Spec.Selector == nil {
			continue
		}
		b := &budget{given, selector, int(given.Status.ExpectedPods), int(given.Status.CurrentHealthy)}
		all.add(b)
		if b.expected == 0 && given.Status.ObservedGeneration == 0 {
			unseen.add(b)
		}
	}
	all.discountFinished(s.Pods)
	if len(unseen) == 0 {
		return all
	}
	for _, pod := range s.Pods {
		if pod.DeletionTimestamp != nil || cluster.PodFinished(pod) {
			continue
		}
		for _, b := range unseen.covering(pod) {
			b.expected++
			if cluster.PodReady(pod) {
				b.healthy++
			}
		}
	}
	return all
}

// discountFinished corrects the budgets whose minAvailable is an integer. For these the disruption
// controller expects every pod that matches, even one that has finished.
func (index budgetIndex) discountFinished(pods []*cluster.Pod) {
	for _, pod := range lists.Filter(pods, cluster.PodFinished) {
		for _, b := range index.covering(pod) {
			least := b.Spec.MinAvailable
			if least != nil && least.Type == intstr.Int && b.expected > max(b.healthy, 1) {
				b.expected--
			}
		}
	}
}

// add files a budget under the one of its labels that has the fewest budgets so far.
func (index budgetIndex) add(b *budget) {
	best := budgetKey{namespace: b.Namespace}
	required := b.Spec.Selector.MatchLabels
	for i, label := range slices.Sorted(maps.Keys(required)) {
		key := budgetKey{b.Namespace, label, required[label]}
		if i == 0 || len(index[key]) < len(index[best]) {
			best = key
		}
	}
	index[best] = append(index[best], b)
}

func (index budgetIndex) covering(pod *cluster.Pod) []*budget {
	candidates := slices.Clone(index[budgetKey{namespace: pod.Namespace}])
	for label, value := range pod.Labels {
		candidates = append(candidates, index[budgetKey{pod.Namespace, label, value}]...)
	}
	return slices.DeleteFunc(candidates, func(b *budget) bool { return !b.selector.Matches(labels.Set(pod.Labels)) })
}

// checkEviction reports the budget if it stands in the way of a pod's eviction.
func (b *budget) checkEviction(p *affectedPod) {
	add := func(code v1.FindingCode, message, fix string) {
		if code == v1.BudgetBlocks {
			fix = cmp.Or(cluster.OperatorOf(p.Object).BudgetFix, fix) // An operator would undo an edit of its budget.
		}
		p.group.findings.add(code, b.object(), 1, message, fix)
	}
	needed, rule := b.desiredHealthy()
	condition := meta.FindStatusCondition(b.Status.Conditions, policyv1.DisruptionAllowedCondition)
	syncFailed := condition != nil && condition.Reason == policyv1.SyncFailedReason
	switch {
	case b.Spec.MinAvailable == nil && b.Spec.MaxUnavailable == nil:
		add(v1.BudgetBlocks, "sets neither minAvailable nor maxUnavailable, and so never allows an eviction", "set maxUnavailable: 1")
	case b.expected == 0 || syncFailed:
		add(v1.BudgetBlocks, "cannot tell how many pods to expect, and so never allows an eviction",
			"use a whole number for minAvailable, which needs no controller with a replica count")
	case needed >= b.expected:
		fix := "add a replica, or lower minAvailable"
		if b.Spec.MaxUnavailable != nil {
			fix = "raise maxUnavailable to 1 or more"
		} else if b.Spec.MinAvailable.Type == intstr.String {
			fix = "lower minAvailable, which is rounded up, or use maxUnavailable: 1"
		}
		add(v1.BudgetBlocks, fmt.Sprintf("%s of %d never allows an eviction", rule, b.expected), fix)
	case b.healthy <= needed && b.Status.DisruptionsAllowed < 1 && !b.allowsUnhealthy(p.Object, needed):
		fix := "mend the unhealthy pods first, or the drain will wait for them; " +
			"if these nodes are what ails them, --delete-unready deletes the pods that are not Ready on outdated nodes"
		if p.group.Removal.DeleteUnready {
			fix = "this run deletes the unhealthy pods on outdated nodes; mend any others first, or the drain will wait for them"
		}
		message := fmt.Sprintf("allows no eviction now: %d of %d pods are healthy, and it needs %d", b.healthy, b.expected, needed)
		add(v1.BudgetExhausted, message, fix)
	}
}

// desiredHealthy returns how many pods must stay healthy, and the field that says so.
// The disruption controller rounds both kinds of percentage up.
func (b *budget) desiredHealthy() (pods int, rule string) {
	// The API server has refused any value that cannot be scaled.
	if most := b.Spec.MaxUnavailable; most != nil {
		down, _ := intstr.GetScaledValueFromIntOrPercent(most, b.expected, true)
		return max(b.expected-down, 0), "maxUnavailable " + most.String()
	}
	pods, _ = intstr.GetScaledValueFromIntOrPercent(b.Spec.MinAvailable, b.expected, true)
	return pods, "minAvailable " + b.Spec.MinAvailable.String()
}

// allowsUnhealthy reports whether the Eviction API lets a pod go, although the budget is used up, because
// it is not Ready.
func (b *budget) allowsUnhealthy(pod *cluster.Pod, needed int) bool {
	policy := b.Spec.UnhealthyPodEvictionPolicy
	alwaysAllow := policy != nil && *policy == policyv1.AlwaysAllow
	budgetHealthy := needed > 0 && b.healthy >= needed
	return !cluster.PodReady(pod) && (alwaysAllow || budgetHealthy)
}
