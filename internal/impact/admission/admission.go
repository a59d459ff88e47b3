// Package admission works out, from reading alone, what the API server would do with a new pod: what
// its built-in plugins add, which of them refuse it, and which webhooks it calls.
//
// A resource that the snapshot lacks adds nothing and refuses nothing.
package admission

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/pod-security-admission/policy"
	"k8s.io/utils/ptr"

	"github.com/poolwright/poolwright/internal/cluster"
)

// Chain is a cluster's admission plugins and webhooks. It modifies nothing that it is given, and is not safe for concurrent use.
type Chain struct {
	snapshot        *cluster.Snapshot
	namespaces      map[string]*corev1.Namespace
	limitRanges     map[string][]*corev1.LimitRange
	priorityClasses map[string]*schedulingv1.PriorityClass
	// defaultPriority is the class of a pod that names none. It may be nil.
	defaultPriority *schedulingv1.PriorityClass
	runtimeClasses  map[string]*nodev1.RuntimeClass
	serviceAccounts map[types.NamespacedName]bool
	webhooks        []*Webhook
	// podSecurity is made on first use.
	podSecurity policy.Evaluator
}

// Refusal is one reason why a pod is not admitted.
type Refusal struct {
	// Reason is a clause, as in "the PriorityClass high does not exist".
	Reason, Fix string
}

// New reads a cluster's chain.
func New(s *cluster.Snapshot) *Chain {
	c := &Chain{
		snapshot:        s,
		namespaces:      map[string]*corev1.Namespace{},
		limitRanges:     map[string][]*corev1.LimitRange{},
		priorityClasses: map[string]*schedulingv1.PriorityClass{},
		runtimeClasses:  map[string]*nodev1.RuntimeClass{},
		serviceAccounts: map[types.NamespacedName]bool{},
		webhooks:        readWebhooks(s),
	}
	for _, namespace := range s.Namespaces {
		c.namespaces[namespace.Name] = namespace
	}
	byName := func(a, b *corev1.LimitRange) int { return strings.Compare(a.Name, b.Name) }
	for _, limits := range slices.SortedFunc(slices.Values(s.LimitRanges), byName) {
		c.limitRanges[limits.Namespace] = append(c.limitRanges[limits.Namespace], limits)
	}
	for _, class := range s.PriorityClasses {
		c.priorityClasses[class.Name] = class
		// Of several defaults, the API server takes the lowest.
		if class.GlobalDefault && (c.defaultPriority == nil || class.Value < c.defaultPriority.Value) {
			c.defaultPriority = class
		}
	}
	for _, class := range s.RuntimeClasses {
		c.runtimeClasses[class.Name] = class
	}
	for _, account := range s.ServiceAccounts {
		c.serviceAccounts[types.NamespacedName{Namespace: account.Namespace, Name: account.Name}] = true
	}
	return c
}

// Mutate returns a pod with what the built-in plugins add today, in place of what they added when it was made. It returns
// the same pod if that changes nothing. The template, which may be nil, tells what the pod asked for itself.
func (c *Chain) Mutate(pod *cluster.Pod, template *corev1.PodSpec) *cluster.Pod {
	return c.withRuntimeClass(c.withPriority(c.withDefaultResources(pod, template), template), template)
}

// Refusals returns what refuses a pod that Mutate returned. Quotas and webhooks are left out, since they depend on other pods.
func (c *Chain) Refusals(pod *cluster.Pod) []Refusal {
	return slices.Concat(
		c.refuseInNamespace(pod), c.refuseServiceAccount(pod), c.refusePriority(pod), c.refuseRuntimeClass(pod),
		c.refuseResources(pod), c.refuseSecurity(pod),
	)
}

func (c *Chain) refuseInNamespace(pod *cluster.Pod) []Refusal {
	namespace := c.namespaces[pod.Namespace]
	if namespace == nil || (namespace.DeletionTimestamp == nil && namespace.Status.Phase != corev1.NamespaceTerminating) {
		return nil
	}
	return []Refusal{{"its namespace is being deleted", "wait for the namespace's pods to go, or delete them"}}
}

func (c *Chain) refuseServiceAccount(pod *cluster.Pod) []Refusal {
	const remadeWhenDeleted = "default"
	name := cmp.Or(pod.Spec.ServiceAccountName, remadeWhenDeleted)
	exists := name == remadeWhenDeleted || c.serviceAccounts[types.NamespacedName{Namespace: pod.Namespace, Name: name}]
	if exists || !c.snapshot.Has(cluster.ServiceAccounts) {
		return nil
	}
	return missing("ServiceAccount", name)
}

func (c *Chain) refusePriority(pod *cluster.Pod) []Refusal {
	name := pod.Spec.PriorityClassName
	builtIn := strings.HasPrefix(name, "system-")
	if name == "" || builtIn || c.priorityClasses[name] != nil || !c.snapshot.Has(cluster.PriorityClasses) {
		return nil
	}
	return missing("PriorityClass", name)
}

func (c *Chain) refuseRuntimeClass(pod *cluster.Pod) []Refusal {
	name := ptr.Deref(pod.Spec.RuntimeClassName, "")
	if name == "" || !c.snapshot.Has(cluster.RuntimeClasses) {
		return nil
	}
	class := c.runtimeClasses[name]
	if class == nil {
		return missing("RuntimeClass", name)
	}
	if key := conflictingSelector(class, pod.Spec.NodeSelector); key != "" {
		return []Refusal{{"it and the RuntimeClass " + name + " select different values of " + key, "take that label out of its node selector"}}
	}
	return nil
}

func missing(kind, name string) []Refusal {
	return []Refusal{{"the " + kind + " " + name + " does not exist", "create the " + kind + " again, or take it out of the pod template"}}
}

func allContainers(spec *corev1.PodSpec) []corev1.Container {
	return slices.Concat(spec.InitContainers, spec.Containers)
}
