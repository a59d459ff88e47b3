package kube

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"

	"github.com/poolwright/poolwright/internal/cluster"
)

// trackLatePods notes the pods that were not there when the drain began.
func (d *drain) trackLatePods(pods []*cluster.Pod) {
	late := d.late != nil
	if !late {
		d.late = map[types.UID]bool{}
	}
	for _, pod := range pods {
		if _, seen := d.late[pod.UID]; seen {
			continue
		}
		d.late[pod.UID] = late
		// A pod that does not tolerate the cordon was bound just before it, and is only seen late.
		if late && ToleratesCordon(pod) {
			d.returns[cluster.Workload(pod)]++
		}
	}
}

// deleteNodeIfPodsReturn deals with pods that tolerate the cordon, and that the
// scheduler keeps sending back to what is now the emptiest node. Once only those
// are left and each may go, it deletes the Node, to which nothing can then be bound.
func (d *drain) deleteNodeIfPodsReturn(ctx context.Context, pods []*cluster.Pod) error {
	const minReturns = 2
	running := slices.DeleteFunc(slices.Clone(pods), d.Terminating)
	othersLeft := slices.ContainsFunc(pods, func(pod *cluster.Pod) bool { return d.returns[cluster.Workload(pod)] < minReturns })
	if len(running) == 0 || othersLeft || d.nodeIsDown() || !d.canSpareAtOnce(running) {
		return nil
	}
	for _, pod := range running {
		if held, err := d.evict(ctx, pod, metav1.DryRunAll); held.reason != "" || err != nil {
			return err
		}
	}
	return d.write(ctx, "delete nodes", func(ctx context.Context) error {
		return unlessNotFound(d.client.CoreV1().Nodes().Delete(ctx, d.node, metav1.DeleteOptions{}))
	})
}

// ToleratesCordon reports whether a pod can be scheduled to a cordoned node.
func ToleratesCordon(pod *cluster.Pod) bool {
	taint := &corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}
	return corev1helpers.TolerationsTolerateTaint(klog.Logger{}, pod.Spec.Tolerations, taint, false)
}

// canSpareAtOnce reports whether this node's pods may all be lost together,
// as they are to their Services when the Node is deleted.
func (d *drain) canSpareAtOnce(pods []*cluster.Pod) bool {
	byBudget, unbudgeted := map[*policyv1.PodDisruptionBudget]int32{}, map[string]int{}
	budgets := d.budgets.all()
	for _, pod := range pods {
		// A pod that is starting beside a Ready one may already be counted on to stand in for it.
		if !slices.ContainsFunc(pods, func(other *cluster.Pod) bool {
			return cluster.PodReady(other) && cluster.Workload(other) == cluster.Workload(pod)
		}) {
			continue
		}
		covering := cluster.Covering(budgets, pod)
		for _, budget := range covering {
			byBudget[budget]++
			if byBudget[budget] > budget.Status.DisruptionsAllowed {
				return false
			}
		}
		if len(covering) == 0 {
			unbudgeted[cluster.Workload(pod)]++
		}
	}
	elsewhere := func(pod *cluster.Pod) bool {
		return pod.NodeName != d.node && cluster.PodReady(pod) && !d.Terminating(pod)
	}
	for workload, count := range unbudgeted {
		if count > 1 && !slices.ContainsFunc(d.PodsOf(workload), elsewhere) {
			return false
		}
	}
	return true
}
