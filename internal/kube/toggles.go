package kube

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/cluster"
)

// toggle is a change that a rollout makes to a node for a while. The node's
// cluster.RolloutAnnotation lists those that we made, so that we undo no one else's.
type toggle struct {
	// name is stored in that annotation.
	name  string
	isSet func(*corev1.Node) bool
	set   func(node *corev1.Node, on bool)
}

var (
	softTaint   = softTaintToggle("taint", cluster.LeavingTaint)
	canaryTaint = softTaintToggle("canary", v1.Group+"/prefer-canary")
	cordon      = toggle{
		name:  "cordon",
		isSet: func(n *corev1.Node) bool { return n.Spec.Unschedulable },
		set:   func(n *corev1.Node, on bool) { n.Spec.Unschedulable = on },
	}
	excludeFromBalancers = keyToggle("exclude", corev1.LabelNodeExcludeBalancers, (*corev1.Node).GetLabels)
	scaleDownDisabled    = keyToggle("shield", cluster.ScaleDownDisabled, (*corev1.Node).GetAnnotations)
)

func softTaintToggle(name, key string) toggle {
	hasKey := func(taint corev1.Taint) bool { return taint.Key == key }
	return toggle{
		name:  name,
		isSet: func(n *corev1.Node) bool { return slices.ContainsFunc(n.Spec.Taints, hasKey) },
		set: func(n *corev1.Node, on bool) {
			n.Spec.Taints = slices.DeleteFunc(n.Spec.Taints, hasKey)
			if on {
				n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: key, Effect: corev1.TaintEffectPreferNoSchedule})
			}
		},
	}
}

func keyToggle(name, key string, of func(*corev1.Node) map[string]string) toggle {
	return toggle{
		name: name,
		isSet: func(n *corev1.Node) bool {
			_, ok := of(n)[key]
			return ok
		},
		set: func(n *corev1.Node, on bool) {
			if on {
				of(n)[key] = "true"
			} else {
				delete(of(n), key)
			}
		},
	}
}

// on sets the toggle. If someone else already has, it stays theirs.
func (t toggle) on(node *corev1.Node) {
	if !t.isSet(node) {
		t.set(node, true)
		writeList(node, cluster.RolloutAnnotation, append(readList(node, cluster.RolloutAnnotation), t.name))
	}
}

func (t toggle) off(node *corev1.Node) {
	if t.isOurs(node) {
		t.set(node, false)
		others := slices.DeleteFunc(readList(node, cluster.RolloutAnnotation), func(name string) bool { return name == t.name })
		writeList(node, cluster.RolloutAnnotation, others)
	}
}

func (t toggle) isOurs(node *corev1.Node) bool {
	return cluster.SetByRollout(node, t.name)
}

// SoftTaint is the Edit that makes the scheduler prefer other nodes, so that each pod moves once.
func SoftTaint(node *corev1.Node) { softTaint.on(node) }

// PreferCanary returns the Edit that makes the scheduler prefer the canary to a node that stays, or stop doing so.
func PreferCanary(on bool) Edit {
	if on {
		return canaryTaint.on
	}
	return canaryTaint.off
}

// Cordon is the Edit that keeps new pods off a node.
func Cordon(node *corev1.Node) { cordon.on(node) }

// terminatingAnnotation holds the time at which the cloud accepted a request to terminate a node's instance.
const terminatingAnnotation = v1.Group + "/terminating"

// terminationTime is how long that may take to show in the cloud's lists. A node that is still listed then has stayed after all.
const terminationTime = 10 * time.Minute

// KeepCordoned is the Edit after which no run uncordons a node for terminationTime.
func KeepCordoned(node *corev1.Node) {
	node.Annotations[terminatingAnnotation] = time.Now().UTC().Format(time.RFC3339)
}

// DisableScaleDown is the Edit that keeps the cluster autoscaler from removing a node.
func DisableScaleDown(node *corev1.Node) { scaleDownDisabled.on(node) }

// Reopen is the Edit that undoes our soft taint and cordon.
func Reopen(node *corev1.Node) {
	softTaint.off(node)
	uncordon(node)
}

func uncordon(node *corev1.Node) {
	accepted, err := time.Parse(time.RFC3339, node.Annotations[terminatingAnnotation])
	if err == nil && time.Since(accepted) < terminationTime {
		return
	}
	delete(node.Annotations, terminatingAnnotation)
	cordon.off(node)
	excludeFromBalancers.off(node)
}

// UndoRollout is the Edit that undoes all that a rollout did to a node.
func UndoRollout(node *corev1.Node) {
	Reopen(node)
	canaryTaint.off(node)
	scaleDownDisabled.off(node)
}

// SoftTainted reports whether a node has our soft taint.
func SoftTainted(node *corev1.Node) bool { return softTaint.isOurs(node) }

// Cordoned reports whether we have cordoned a node.
func Cordoned(node *corev1.Node) bool { return cordon.isOurs(node) }

func readList(node *corev1.Node, annotation string) []string {
	return strings.FieldsFunc(node.Annotations[annotation], func(r rune) bool { return r == ',' })
}

func writeList(node *corev1.Node, annotation string, items []string) {
	if len(items) == 0 {
		delete(node.Annotations, annotation)
		return
	}
	node.Annotations[annotation] = strings.Join(slices.Compact(slices.Sorted(slices.Values(items))), ",")
}
