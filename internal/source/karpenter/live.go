package karpenter

import (
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolwright/poolwright/internal/cluster"
)

// liveCluster is a snapshot, with the indexes that this package needs.
type liveCluster struct {
	snapshot *cluster.Snapshot
	// nodesOf is by NodePool, and claims by node.
	nodesOf map[string][]*corev1.Node
	claims  map[string]*cluster.NodeClaim
	objects objectSet
	// These are worked out on first use, by findController, requestedResources, machinesOf and askedValues.
	controller func() controller
	requested  func() map[corev1.ResourceName]bool
	machines   map[*cluster.NodeClass][]*corev1.Node
	asked      func() map[string][]string
}

func newLiveCluster(s *cluster.Snapshot) *liveCluster {
	l := &liveCluster{snapshot: s, nodesOf: map[string][]*corev1.Node{}, claims: map[string]*cluster.NodeClaim{}}
	l.machines, l.asked = map[*cluster.NodeClass][]*corev1.Node{}, sync.OnceValue(func() map[string][]string { return askedValues(s) })
	l.objects, l.requested = objectsOf(s), sync.OnceValue(func() map[corev1.ResourceName]bool { return requestedResources(s) })
	l.controller = sync.OnceValue(func() controller { return findController(s) })
	for _, node := range s.Nodes {
		if pool := node.Labels[cluster.NodePoolLabel]; pool != "" {
			l.nodesOf[pool] = append(l.nodesOf[pool], node)
		}
	}
	for _, claim := range s.NodeClaims {
		l.claims[claim.NodeName] = claim
	}
	return l
}

// unread says which of Karpenter's objects could not be listed, or returns "".
func (l *liveCluster) unread() string {
	var resources []string
	for _, resource := range []cluster.Resource{cluster.NodePools, cluster.NodeClaims, cluster.NodeClasses} {
		if !l.snapshot.Has(resource) {
			resources = append(resources, string(resource))
		}
	}
	if len(resources) == 0 {
		return ""
	}
	return "these credentials cannot list " + strings.Join(resources, ", ") + "; apply this release's deploy/rbac/plan.yaml"
}

// whyIdle says why Karpenter launches no node for a pool, or returns "". The class is nil if it is missing.
func (l *liveCluster) whyIdle(pool *cluster.NodePool, class *cluster.NodeClass) string {
	ref := classRef(pool)
	stopped, fix := l.whyStopped(pool)
	switch {
	case pool.Deleting:
		return "it is being deleted"
	case class == nil:
		return ref.String() + " is in neither the cluster nor the files"
	case class.Deleting:
		return ref.String() + " is deleted"
	case class.NotReady:
		return ref.String() + " is not Ready"
	case !pool.Ready:
		return "it is not Ready"
	case stopped != "":
		return stopped + " (" + fix + ")"
	case pool.RegistrationFails:
		return "its latest machines have not joined the cluster (NodeRegistrationHealthy is False)"
	}
	return ""
}

// askedValues returns, by key, label values that would meet the selectors of the cluster's pods and of those that it may make.
func askedValues(s *cluster.Snapshot) map[string][]string {
	asked := map[string][]string{}
	addSelector := func(selector *corev1.NodeSelector) {
		if selector == nil {
			return
		}
		for _, term := range selector.NodeSelectorTerms {
			for _, r := range term.MatchExpressions {
				asked[r.Key] = append(asked[r.Key], examples(r.Operator, r.Values)...)
			}
		}
	}
	for _, spec := range podSpecs(s) {
		for key, value := range spec.NodeSelector {
			asked[key] = append(asked[key], value)
		}
		if spec.Affinity != nil && spec.Affinity.NodeAffinity != nil {
			addSelector(spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution)
		}
	}
	for _, volume := range s.Volumes {
		if affinity := volume.Spec.NodeAffinity; affinity != nil {
			addSelector(affinity.Required)
		}
	}
	for key, values := range asked {
		asked[key] = sortedSet(values)
	}
	return asked
}

func requestedResources(s *cluster.Snapshot) map[corev1.ResourceName]bool {
	requested := map[corev1.ResourceName]bool{}
	for _, spec := range podSpecs(s) {
		for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
			for i := range containers {
				// In a template, a limit may stand for the request.
				for _, name := range keysOfBoth(containers[i].Resources.Requests, containers[i].Resources.Limits) {
					requested[name] = true
				}
			}
		}
	}
	return requested
}

// podSpecs returns those of the pods, and of the workloads that may have none now.
func podSpecs(s *cluster.Snapshot) []*corev1.PodSpec {
	var specs []*corev1.PodSpec
	for _, pod := range s.Pods {
		specs = append(specs, pod.Spec)
	}
	for _, deployment := range s.Deployments {
		specs = append(specs, &deployment.Spec.Template.Spec)
	}
	for _, set := range s.StatefulSets {
		specs = append(specs, &set.Spec.Template.Spec)
	}
	for _, job := range s.Jobs {
		specs = append(specs, &job.Spec.Template.Spec)
	}
	for _, job := range s.CronJobs {
		specs = append(specs, &job.Spec.JobTemplate.Spec.Template.Spec)
	}
	return specs
}
