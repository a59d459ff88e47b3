package karpenter

import (
	"regexp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/lists"
)

// This file looks for Karpenter itself. Its objects outlast it, and go on saying that they are Ready.

const controllerName = "karpenter"

// controllerImage matches the providers' images and their mirrors, and not those of exporters and other tools that are named after it.
var controllerImage = regexp.MustCompile(`(^|/)karpenter(-provider-[a-z0-9-]+)?([/_-]controller)?(:[^/@]+)?(@.+)?$`)

func isController(labels map[string]string, spec *corev1.PodSpec) bool {
	return labels["app.kubernetes.io/name"] == controllerName || labels["app"] == controllerName ||
		slices.ContainsFunc(spec.Containers, func(c corev1.Container) bool {
			return strings.Contains(c.Image, controllerName) && controllerImage.MatchString(c.Image) // The first spares most pods the second.
		})
}

// ControllerPods returns those that run Karpenter, or are to.
func ControllerPods(s *cluster.Snapshot) []*cluster.Pod {
	return lists.Filter(s.Pods, func(pod *cluster.Pod) bool {
		lasts := !cluster.PodFinished(pod) && !cluster.RunsToCompletion(pod) && pod.DeletionTimestamp == nil
		return lasts && isController(pod.Labels, pod.Spec)
	})
}

// controller is what the cluster shows of a Karpenter that runs in it.
type controller struct{ installed, ready bool }

func findController(s *cluster.Snapshot) controller {
	pods := ControllerPods(s)
	deployments := lists.Filter(s.Deployments, func(d *appsv1.Deployment) bool {
		return d.Name == controllerName || isController(d.Labels, &d.Spec.Template.Spec)
	})
	runs := func(d *appsv1.Deployment) bool {
		return ptr.Deref(d.Spec.Replicas, 1) > 0 && d.Status.ReadyReplicas > 0
	}
	return controller{
		installed: len(pods)+len(deployments) > 0,
		ready:     slices.ContainsFunc(pods, cluster.PodReady) || slices.ContainsFunc(deployments, runs),
	}
}

// whyStopped says why no Karpenter is taken to look after a pool, and what to do about it. Both are "" if one is.
func (l *liveCluster) whyStopped(pool *cluster.NodePool) (why, fix string) {
	const (
		noPod = "Karpenter is not seen to run: no pod or Deployment has its name, its image or the label app.kubernetes.io/name=karpenter, and "
		lease = "Lease " + cluster.KarpenterLeaseName
	)
	group, found, fault := classRef(pool).Group, l.controller(), l.snapshot.KarpenterLeaseFault
	switch {
	case group == autoModeGroup || found.ready:
		return "", ""
	case found.installed:
		return "Karpenter has no Ready pod", "start Karpenter"
	case fault == cluster.LeaseLapsed:
		if group == azureGroup {
			return noPod + "its " + lease + " has lapsed", "start Karpenter, or delete that Lease if AKS now runs it"
		}
		return noPod + "its " + lease + " has lapsed", "start Karpenter, or delete its NodePools if it is gone for good"
	case group == azureGroup: // AKS runs it out of sight. One that was installed by hand has left its Lease.
		return "", ""
	case !l.snapshot.Has(cluster.KarpenterLease):
		return noPod + "its " + lease + " was not read", "label its pods so, or read the cluster with this release's deploy/rbac/plan.yaml"
	}
	// An uninstall leaves the Lease behind, so with none at all Karpenter holds its own elsewhere, as in a hosted control plane.
	return "", ""
}

// outOfSight reports a Karpenter that is taken to run, though the cluster has no trace of it.
func (l *liveCluster) outOfSight(pool *cluster.NodePool) bool {
	group := classRef(pool).Group
	return group != autoModeGroup && group != azureGroup && !l.controller().installed && l.snapshot.KarpenterLeaseFault == cluster.LeaseMissing
}
