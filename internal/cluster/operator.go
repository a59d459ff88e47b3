package cluster

import (
	"regexp"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/lists"
)

// Operator is one row of the table in operators.go: an operator, an agent or an add-on.
type Operator struct {
	Name string
	// Source is where its behaviour is documented.
	Source string

	// Its pods are those that match each of these four that is set. The owner is a controller, as Kind.group.
	owner            string
	namespaces, apps v1.Patterns
	labels           labels.Selector

	// Budget is what it does about a disruption budget of its pods that allows no eviction.
	Budget BudgetHandling
	// BudgetPrefix starts the names of the budgets that this holds for.
	BudgetPrefix string
	// RoleLabels are the keys by which a budget selects the primary, for SwitchesOver.
	RoleLabels []string
	// Helper is the app that must be running, for MovesOnEviction.
	Helper string
	// SingleCopy marks the volumes that keep a budget in place, for LiftsOnCordon.
	SingleCopy VolumeAttribute
	// BudgetFix says what to do where the budget does hold.
	BudgetFix string

	// perNode says that each pod serves its own node, and is not missed once that has gone.
	perNode bool
	// OwnerPerPod says that a pod's owner ends with it, and that any replacement has a new owner.
	OwnerPerPod bool
	// MayPause says that no user's request fails while its only pod moves.
	MayPause bool
	// noData says that its pods' emptyDir and hostPath volumes hold nothing that must last.
	noData bool
	// UsualGrace is a long default grace period, of which its pods use little.
	UsualGrace time.Duration
	// finalizers are those that it removes from other owners' pods.
	finalizers []string

	// startupTaints are the keys that it takes off a new node.
	startupTaints v1.Patterns
	// daemonSet is a part of the name or image of the DaemonSet that does so, if one does.
	daemonSet string
}

// BudgetHandling is how an operator gets a drain past its own budget. The zero value is that it does not.
type BudgetHandling int

// The ways past a budget.
const (
	// SwitchesOver moves the primary's role off a cordoned node, and the budget with it.
	SwitchesOver BudgetHandling = iota + 1
	// LiftsOnCordon deletes the budget once a cordoned node can be spared.
	LiftsOnCordon
	// HoldsWhileHealing adds the budget while its cluster recovers from a disruption.
	HoldsWhileHealing
	// MovesOnEviction learns of a refused eviction from a webhook, and moves the pod itself.
	MovesOnEviction
	// Migrates does so by live migration, which needs volumes that two nodes can share.
	Migrates
)

// VolumeAttribute picks the PersistentVolumes of a CSI driver by one attribute.
type VolumeAttribute struct{ Driver, Key, Value string }

// Matches reports whether it picks a volume.
func (a VolumeAttribute) Matches(volume *corev1.PersistentVolume) bool {
	csi := volume.Spec.CSI
	return csi != nil && csi.Driver == a.Driver && csi.VolumeAttributes[a.Key] == a.Value
}

// selector panics on a mistake in the table, which any test then finds.
func selector(text string) labels.Selector {
	parsed, err := labels.Parse(text)
	if err != nil {
		panic(err)
	}
	return parsed
}

// OperatorOf returns the row for a pod, or the zero Operator.
func OperatorOf(pod *Pod) Operator {
	owner, apps := customOwner(pod), appNames(pod)
	for i := range operators {
		if operators[i].picks(pod, owner, apps) {
			return operators[i]
		}
	}
	return Operator{}
}

func (o *Operator) picks(pod *Pod, owner string, apps []string) bool {
	switch {
	case o.owner != "" && o.owner != owner:
		return false
	case o.namespaces != nil && !o.namespaces.Match(pod.Namespace):
		return false
	case o.apps != nil && !slices.ContainsFunc(apps, o.apps.Match):
		return false
	case o.labels != nil:
		return o.labels.Matches(labels.Set(pod.Labels))
	default:
		return o.owner != "" || o.namespaces != nil || o.apps != nil
	}
}

// appNames returns the values of the labels by which charts name an application.
func appNames(pod *Pod) []string {
	var names []string
	for _, key := range []string{"app.kubernetes.io/name", "app.kubernetes.io/part-of", "app", "k8s-app"} {
		if name := pod.Labels[key]; name != "" {
			names = append(names, name)
		}
	}
	return names
}

// NamedAsIngress reports whether a pod's labels call it an ingress controller.
func NamedAsIngress(pod *Pod) bool {
	return slices.ContainsFunc(appNames(pod), func(name string) bool { return hasWord(name, []string{"ingress"}) })
}

// BelongsToApp reports whether a pod's labels name an application.
func BelongsToApp(pod *Pod, app string) bool { return slices.Contains(appNames(pod), app) }

// ownerGroup returns the API group of a pod's controller if that is a custom resource, and otherwise "".
func ownerGroup(pod *Pod) string {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil {
		return ""
	}
	group, _, _ := strings.Cut(owner.APIVersion, "/")
	if !strings.Contains(group, ".") { // A custom resource's group has a dot, and those of the built-in controllers have none.
		return ""
	}
	return group
}

// customOwner returns the Kind.group of a pod's controller if that is a custom resource, and otherwise "".
func customOwner(pod *Pod) string {
	if group := ownerGroup(pod); group != "" {
		return metav1.GetControllerOfNoCopy(pod).Kind + "." + group
	}
	return ""
}

// OwnerKind groups the pods that one kind of custom resource controls in a namespace. It is "" for any other pod.
func OwnerKind(pod *Pod) string {
	if ownerGroup(pod) == "" {
		return ""
	}
	return metav1.GetControllerOfNoCopy(pod).Kind + "/" + pod.Namespace
}

// NodeAgent reports a pod that an operator runs for the sake of its node, as a DaemonSet would. It is
// evicted, but needs no place elsewhere. Any operator's pod counts if it is bound to its node by
// name, unless it has a claim, and so serves that data, or is a replica that its user has pinned.
func NodeAgent(pod *Pod) bool {
	owner := customOwner(pod)
	if owner != "" && requiredValue(pod, metav1.ObjectNameField) != "" && !HasClaim(pod) {
		return !slices.Contains(replicaControllers, owner)
	}
	if owner == "" && pod.Spec.NodeSelector[corev1.LabelHostname] == "" {
		return false // This spares nearly every pod the table.
	}
	return OperatorOf(pod).perNode
}

// leaderElectedAnnotation is set by Slim, in place of the arguments that it drops.
const leaderElectedAnnotation = v1.Group + "/leader-elected"

// leaderElectionFlag matches the flags by which controllers ask for leader election, or configure it.
var leaderElectionFlag = regexp.MustCompile(`^--?(enable-)?leader-elect(ion)?(=true|-[a-z-]+=.*)?$`)

// LeaderElected reports a controller that elects a leader. Unless it also carries requests, its work only waits while it has no pod.
func LeaderElected(pod *Pod) bool {
	elects := func(arg string) bool {
		return strings.Contains(arg, "leader-elect") && leaderElectionFlag.MatchString(arg)
	}
	return pod.Annotations[leaderElectedAnnotation] != "" || slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool {
		return slices.ContainsFunc(c.Command, elects) || slices.ContainsFunc(c.Args, elects)
	})
}

// builtInFinalizers are those that Kubernetes removes from a pod by itself.
var builtInFinalizers = []string{batchv1.JobTrackingFinalizer, metav1.FinalizerDeleteDependents, metav1.FinalizerOrphanDependents}

// UnknownFinalizers returns those of a pod's finalizers that nothing is known to remove.
// One in the API group of the pod's controller is that controller's.
func UnknownFinalizers(pod *Pod) []string {
	return lists.Filter(pod.Finalizers, func(finalizer string) bool {
		domain, _, _ := strings.Cut(finalizer, "/")
		group := ownerGroup(pod)
		ofOwner := group != "" && (strings.HasSuffix("."+domain, "."+group) || strings.HasSuffix(group, "."+domain))
		listed := slices.ContainsFunc(operators, func(o Operator) bool { return slices.Contains(o.finalizers, finalizer) })
		return !ofOwner && !listed && !slices.Contains(builtInFinalizers, finalizer)
	})
}
