package cluster

import (
	"regexp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/lists"
)

// StartupTaint reports the key of a taint that a node boots with, and that an agent removes once the
// node can take pods. Besides those in the table of operators, it takes any that is named as Cilium's is.
func StartupTaint(key string) bool {
	listed := slices.ContainsFunc(operators, func(o Operator) bool { return o.startupTaints.Match(key) })
	return listed || strings.HasSuffix(key, "agent-not-ready")
}

var startupWords = regexp.MustCompile(`(?i)not-?ready|start-?up|uninitialized|unregistered`)

// MayBeStartupTaint is StartupTaint for callers that lose little by a wrong guess.
func MayBeStartupTaint(key string) bool { return StartupTaint(key) || startupWords.MatchString(key) }

// StartupAgent returns the agent whose DaemonSet must run on a node for a start-up taint to go.
func StartupAgent(key string) (agent Operator, known bool) {
	for _, o := range operators {
		if o.daemonSet != "" && o.startupTaints.Match(key) {
			return o, true
		}
	}
	return Operator{}, false
}

// RunsAs reports whether a DaemonSet seems to be a start-up agent's.
func (o Operator) RunsAs(set *appsv1.DaemonSet) bool {
	hasItsImage := func(c corev1.Container) bool { return strings.Contains(c.Image, o.daemonSet) }
	return strings.Contains(set.Name, o.daemonSet) || slices.ContainsFunc(set.Spec.Template.Spec.Containers, hasItsImage)
}

// SetAtBoot reports whether a pool leaves a taint to an agent once a node has booted with it.
func SetAtBoot(spec *v1.PoolSpec, key string) bool {
	return spec.Ignore.Taints.Match(key) || StartupTaint(key)
}

// IgnoreStartupTaints lists a pool's start-up taints in ignore.taints, so that its file says what they are.
func IgnoreStartupTaints(spec *v1.PoolSpec) {
	for _, taint := range spec.Taints {
		if StartupTaint(taint.Key) && !spec.Ignore.Taints.Match(taint.Key) {
			spec.Ignore.Taints = append(spec.Ignore.Taints, taint.Key)
		}
	}
}

// TransientTaint reports the key of a taint that says how one node stands now, and nothing about the next.
func TransientTaint(key string) bool {
	return statusTaints.Match(key) || reclaimTaints.Match(key) || StartupTaint(key)
}

// Reclaimed reports a node that is being taken away, and so says nothing about its kind.
func Reclaimed(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return reclaimTaints.Match(taint.Key) })
}

// RegisteredTaints returns the taints that some nodes seem to have had from their start:
// those that all of them have, and that every pod on them tolerates.
func RegisteredTaints(s *Snapshot, names []string) []corev1.Taint {
	named := map[string]bool{}
	for _, name := range names {
		named[name] = true
	}
	shared := sharedTaints(lists.Filter(s.Nodes, func(node *corev1.Node) bool { return named[node.Name] }))
	return slices.DeleteFunc(shared, func(taint corev1.Taint) bool {
		return slices.ContainsFunc(s.Pods, func(pod *Pod) bool {
			return named[pod.NodeName] && MustEvict(pod) &&
				!helpers.TolerationsTolerateTaint(klog.Logger{}, pod.Spec.Tolerations, &taint, true)
		})
	})
}

// HasTaint compares the key, the effect and the value.
func HasTaint(taints []corev1.Taint, taint corev1.Taint) bool {
	return slices.ContainsFunc(taints, func(other corev1.Taint) bool { return other.MatchTaint(&taint) && other.Value == taint.Value })
}
