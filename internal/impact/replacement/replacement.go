// Package replacement works out the pod that a controller would make next.
//
// That is not always a copy of the one that runs. The controller's template may have changed, and so may what
// admission adds. But the template alone will not do either, since only the running pod shows what mutating
// webhooks add. So a replacement is the running pod, with the changes to its template merged in (merge.go).
package replacement

import (
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/impact/admission"
)

// Controllers are those of one cluster. They modify nothing that they are given, and are not safe for concurrent use.
type Controllers struct {
	snapshot *cluster.Snapshot
	chain    *admission.Chain
	// templates leaves out those of StatefulSets, which depend on the pod.
	templates    map[controllerKey]template
	statefulSets map[types.NamespacedName]*appsv1.StatefulSet
	revisions    map[types.NamespacedName]*revision
}

type controllerKey struct{ kind, namespace, name string }

// template is what a pod's replacement is made from.
type template struct {
	current *corev1.PodTemplateSpec
	// edited says that the pod may have been made from another template. That is original, if it is known.
	edited   bool
	original *corev1.PodTemplateSpec
	// revision is set for a StatefulSet.
	revision string
}

// revision is decoded on first use, since most are never needed.
type revision struct {
	object   *appsv1.ControllerRevision
	template *corev1.PodTemplateSpec
}

// New reads a cluster's controllers.
func New(s *cluster.Snapshot, chain *admission.Chain) *Controllers {
	c := &Controllers{
		snapshot: s, chain: chain, templates: map[controllerKey]template{},
		statefulSets: map[types.NamespacedName]*appsv1.StatefulSet{}, revisions: map[types.NamespacedName]*revision{},
	}
	add := func(kind string, o metav1.Object, current *corev1.PodTemplateSpec, edited bool) {
		if len(current.Spec.Containers) > 0 {
			c.templates[controllerKey{kind, o.GetNamespace(), o.GetName()}] = template{current: current, edited: edited}
		}
	}
	for _, set := range s.ReplicaSets {
		// A Deployment never edits a ReplicaSet's template. Paused or in mid-update, each of its ReplicaSets replaces its own pods.
		add("ReplicaSet", set, &set.Spec.Template, metav1.GetControllerOfNoCopy(set) == nil && set.Generation != 1)
	}
	for _, job := range s.Jobs {
		add("Job", job, &job.Spec.Template, false)
	}
	for _, set := range s.DaemonSets {
		add("DaemonSet", set, &set.Spec.Template, set.Status.UpdatedNumberScheduled < set.Status.CurrentNumberScheduled)
	}
	for _, set := range s.StatefulSets {
		c.statefulSets[types.NamespacedName{Namespace: set.Namespace, Name: set.Name}] = set
	}
	for _, object := range s.Revisions {
		c.revisions[types.NamespacedName{Namespace: object.Namespace, Name: object.Name}] = &revision{object: object}
	}
	return c
}

// Next returns a pod's replacement, which keeps its name, UID, node and status. It returns the same pod if nothing would differ.
func (c *Controllers) Next(pod *cluster.Pod) *cluster.Pod {
	t := c.templateOf(pod)
	if t.current == nil {
		return c.chain.Mutate(pod, nil)
	}
	return c.chain.Mutate(c.withTemplate(pod, t), &t.current.Spec)
}

// TemplateMovedOn reports whether a pod's template now differs from it in more than its images and labels.
func (c *Controllers) TemplateMovedOn(pod *cluster.Pod) bool {
	t := c.templateOf(pod)
	return t.edited && !sameButForImages(c.chain.Mutate(pod, &t.current.Spec).Spec, c.Next(pod).Spec)
}

func (c *Controllers) withTemplate(pod *cluster.Pod, t template) *cluster.Pod {
	// A pod's generation counts the changes to its spec, such as a resize in place.
	if !t.edited && pod.Generation <= 1 {
		return pod
	}
	var original *cluster.Pod
	switch {
	case t.original != nil:
		original = fromTemplate(t.original, pod, pod.Labels[appsv1.ControllerRevisionHashLabelKey])
	case !c.chain.MayMutate(pod):
		original = withoutAdditions(pod)
	case t.edited:
		original = &cluster.Pod{Spec: &corev1.PodSpec{}} // Whatever the template lacks may be a webhook's, and so it stays.
	default:
		return pod
	}
	return merge(original, pod, fromTemplate(t.current, pod, t.revision))
}

// templateOf returns the zero template if the pod's controller is not known.
func (c *Controllers) templateOf(pod *cluster.Pod) template {
	if set := c.StatefulSet(pod); set != nil {
		return c.statefulTemplate(set, pod)
	}
	if owner := builtInController(pod); owner != nil {
		return c.templates[controllerKey{owner.Kind, pod.Namespace, owner.Name}]
	}
	return template{}
}

// builtInController tells Kubernetes' own controllers from those of the same kind in other API groups, such as OpenKruise's.
func builtInController(pod *cluster.Pod) *metav1.OwnerReference {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil || strings.Contains(owner.APIVersion, ".") {
		return nil
	}
	return owner
}

// StatefulSet returns the one that controls a pod, or nil.
func (c *Controllers) StatefulSet(pod *cluster.Pod) *appsv1.StatefulSet {
	owner := builtInController(pod)
	if owner == nil || owner.Kind != "StatefulSet" {
		return nil
	}
	return c.statefulSets[types.NamespacedName{Namespace: pod.Namespace, Name: owner.Name}]
}

func (c *Controllers) statefulTemplate(set *appsv1.StatefulSet, pod *cluster.Pod) template {
	had := pod.Labels[appsv1.ControllerRevisionHashLabelKey]
	t := template{current: &set.Spec.Template, revision: set.Status.UpdateRevision}
	// Until its controller has seen an edit, the status names the revision before it.
	unseen := set.Status.ObservedGeneration < set.Generation
	if belowPartition(set, pod) && (unseen || set.Status.CurrentRevision != t.revision) {
		t, unseen = template{revision: set.Status.CurrentRevision}, false
		t.current = c.revisionTemplate(set.Namespace, t.revision)
	}
	if t.current == nil || len(t.current.Spec.Containers) == 0 {
		return template{}
	}
	t.edited = unseen || had != t.revision
	if t.edited {
		t.original = c.revisionTemplate(set.Namespace, had)
	}
	return t
}

// belowPartition reports a pod that a rolling update makes again from the revision before the update.
func belowPartition(set *appsv1.StatefulSet, pod *cluster.Pod) bool {
	strategy := set.Spec.UpdateStrategy
	switch {
	case strategy.RollingUpdate != nil:
		return strategy.RollingUpdate.Partition != nil && cluster.StatefulIndex(set, pod) < int(*strategy.RollingUpdate.Partition)
	case strategy.Type == appsv1.RollingUpdateStatefulSetStrategyType:
		return cluster.StatefulIndex(set, pod) < int(set.Status.CurrentReplicas)
	default:
		return false
	}
}

func (c *Controllers) revisionTemplate(namespace, name string) *corev1.PodTemplateSpec {
	r := c.revisions[types.NamespacedName{Namespace: namespace, Name: name}]
	if r == nil {
		return nil
	}
	if r.template == nil {
		r.template = cluster.RevisionTemplate(r.object)
	}
	return r.template
}
