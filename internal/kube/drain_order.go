package kube

import (
	"cmp"
	"context"
	"slices"
	"time"

	policyv1 "k8s.io/api/policy/v1"

	"github.com/poolwright/poolwright/internal/cluster"
)

// defaultTurnLimit bounds one pod's turn in a drain that has no time limit.
const defaultTurnLimit = 5 * time.Minute

// replacementDelay is how long a replacement that may never come is waited for. It covers a Job's first back-offs.
const replacementDelay = 30 * time.Second

// turn is that of the first pod left in DrainOptions.First. It is zero until it begins.
type turn struct {
	// waitingSince is when it began or, if later, when its pod was last seen stopping. Only Timeout bounds a grace period.
	waitingSince time.Time
	// decided is how many pods of its workload the scheduler had placed or refused at the start.
	decided int
}

// evictFirst evicts the pods of First one at a time, each once the scheduler has taken the replacement of
// the one before. It returns what it must wait for, or nothing once the other pods may go.
func (d *drain) evictFirst(ctx context.Context, remaining []*cluster.Pod) ([]wait, error) {
	for len(d.First) > 0 {
		waits, err := d.takeTurn(ctx, d.First[0], remaining)
		switch {
		case err != nil:
			return nil, err
		case len(waits) == 0:
			d.First = d.First[1:]
		case time.Since(d.turn.waitingSince) > cmp.Or(d.Timeout/2, defaultTurnLimit):
			d.First = nil // What it waits for may need one of the other pods to go.
		default:
			return waits, nil
		}
		// Pods that stop one after another take longer than the limit was meant for.
		d.turn, d.started = turn{}, time.Now()
	}
	return nil, nil
}

// takeTurn returns nothing once the next pod may go.
func (d *drain) takeTurn(ctx context.Context, first *cluster.Pod, remaining []*cluster.Pod) ([]wait, error) {
	var pod *cluster.Pod // It is first as it is now, and nil once that has gone.
	if i := slices.IndexFunc(remaining, func(p *cluster.Pod) bool { return p.UID == first.UID }); i >= 0 {
		pod = remaining[i]
	}
	workload := cluster.Workload(first)
	replicas := toEvict(d.PodsOf(workload))
	decided, lacksPlace := d.countDecided(replicas), slices.ContainsFunc(replicas, cluster.PodUnschedulable)
	if d.turn.waitingSince.IsZero() {
		d.turn = turn{waitingSince: time.Now(), decided: decided}
		if pod != nil && d.Terminating(pod) {
			d.turn.decided++ // An earlier run evicted it.
		}
	}
	if pod != nil && (!d.Terminating(pod) || decided < d.turn.decided) {
		waits, err := d.evictEach(ctx, d.withUnreadyInItsWay(pod, remaining))
		if d.Terminating(pod) {
			d.turn.waitingSince = time.Now()
		} else if lacksPlace {
			return nil, err // A replica that has no place keeps this one here until more of the drain is done.
		}
		return waits, err
	}
	// A Job may end, an operator may give the next pod another owner, and a workload may be scaled down or deleted.
	controller, _ := d.Controller(workload)
	mayNotCome := decided >= controller.Replicas || lacksPlace
	if decided >= d.turn.decided || (mayNotCome && time.Since(d.turn.waitingSince) >= replacementDelay) {
		return nil, nil
	}
	reason := "room is tight, so the replacement of " + podName(first) + " is scheduled before the other pods go"
	return []wait{{reason: reason, untimed: true}}, nil
}

// countDecided counts the pods that the scheduler has placed or refused, and that are not stopping.
func (d *drain) countDecided(pods []*cluster.Pod) int {
	count := 0
	for _, pod := range pods {
		if !d.Terminating(pod) && (pod.NodeName != "" || cluster.PodUnschedulable(pod)) {
			count++
		}
	}
	return count
}

// withUnreadyInItsWay returns a pod, and those on its node that may hold it back for as long as they stay there and are not Ready.
func (d *drain) withUnreadyInItsWay(pod *cluster.Pod, remaining []*cluster.Pod) []*cluster.Pod {
	budgets := cluster.Covering(d.budgets.all(), pod)
	exhausted := slices.DeleteFunc(budgets, func(budget *policyv1.PodDisruptionBudget) bool { return !isExhausted(budget) })
	pods := []*cluster.Pod{pod}
	for _, other := range remaining {
		if other == pod || cluster.PodReady(other) || d.Terminating(pod) {
			continue
		}
		if cluster.Workload(other) == cluster.Workload(pod) || len(cluster.Covering(exhausted, other)) > 0 {
			pods = append(pods, other)
		}
	}
	return pods
}
