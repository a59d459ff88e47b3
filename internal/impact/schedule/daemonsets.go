package schedule

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolwright/poolwright/internal/cluster"
)

type daemon struct {
	set *appsv1.DaemonSet
	// pod is never placed. Each new node gets a copy.
	pod *Pod
}

// startDaemons gives a new node its DaemonSet pods. It skips pod affinity and spread, since a pod that
// waits for those may start at any time.
func (c *Cluster) startDaemons(n *Node) {
	for _, d := range c.daemons {
		q := c.query(d.pod)
		if v := q.checkNode(n); v.rule != fits {
			if n.daemonSetRefusals == nil {
				n.daemonSetRefusals = map[*appsv1.DaemonSet]*Reason{}
			}
			n.daemonSetRefusals[d.set] = c.reason(d.pod, n, v)
			continue
		}
		p := *d.pod
		p.mounts, p.resettable = replacementMounts(p.mounts), true // It goes with its node.
		p.joinGroups()
		c.Place(&p, n)
	}
}

// isNewDaemon reports a pod that startDaemons made.
func (c *Cluster) isNewDaemon(p *Pod) bool {
	return p.endsWithNode && slices.ContainsFunc(c.daemons, func(d daemon) bool { return d.pod.Object == p.Object })
}

// DaemonPod returns the pod that a DaemonSet would make, or nil if it makes none for new nodes. It must not be placed.
func (c *Cluster) DaemonPod(set *appsv1.DaemonSet) *Pod {
	for _, d := range c.daemons {
		if d.set == set {
			return d.pod
		}
	}
	return nil
}

// DaemonSetRefusals returns, by DaemonSet, why a node's labels or taints rule out its pods.
func (c *Cluster) DaemonSetRefusals(n *Node) map[*appsv1.DaemonSet]*Reason {
	refusals := map[*appsv1.DaemonSet]*Reason{}
	for _, d := range c.daemons {
		c.preparePod(d.pod)
		v := d.pod.checkStatic(n)
		if v.rule == NodeSelector || v.rule == Taint {
			refusals[d.set] = c.reason(d.pod, n, v)
		}
	}
	return refusals
}

// daemonPod returns a DaemonSet's pod with what its controller and the API server add to the template.
func daemonPod(set *appsv1.DaemonSet) *cluster.Pod {
	pod := &cluster.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:       set.Namespace,
			Name:            set.Name,
			Labels:          set.Spec.Template.Labels,
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(set, appsv1.SchemeGroupVersion.WithKind("DaemonSet"))},
		},
		Spec: set.Spec.Template.Spec.DeepCopy(),
	}
	spec := pod.Spec
	tolerate := func(effect corev1.TaintEffect, keys ...string) {
		for _, key := range keys {
			spec.Tolerations = append(spec.Tolerations, corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists, Effect: effect})
		}
	}
	tolerate(corev1.TaintEffectNoExecute, corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable)
	tolerate(corev1.TaintEffectNoSchedule,
		corev1.TaintNodeDiskPressure, corev1.TaintNodeMemoryPressure, corev1.TaintNodePIDPressure, corev1.TaintNodeUnschedulable)
	if spec.HostNetwork {
		tolerate(corev1.TaintEffectNoSchedule, corev1.TaintNodeNetworkUnavailable)
	}
	cluster.SetPodDefaults(pod)
	return pod
}

// endsWithNode reports whether a pod is a DaemonSet's or a mirror pod.
func endsWithNode(pod *cluster.Pod) bool {
	return cluster.MirrorPod(pod) || cluster.ControlledBy(pod, "DaemonSet")
}
