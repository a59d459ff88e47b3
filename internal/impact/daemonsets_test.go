package impact_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolwright/poolwright/internal/cluster"
	f "github.com/poolwright/poolwright/internal/cluster/fixture"
)

func TestDaemonsOnRelabelledNodes(t *testing.T) {
	taint := f.Tainted("x", corev1.TaintEffectNoSchedule)
	runCases(t, []checkCase{
		{"label dropped", func(w *world) {
			w.runDaemonSet("log", "n0 n1", f.Selects("tier=web"))
			w.runDaemonSet("cni", "n0 n1")
			w.relabel(withoutTier)
		}, findings{"daemon-missing log": "is stopped at once: it needs tier=web (2 pods)"}},
		{"taint added", func(w *world) {
			w.runDaemonSet("log", "n0 n1")
			w.runDaemonSet("cni", "n0 n1", f.Tolerates("x"))
			w.relabel(taint)
		}, findings{"daemon-missing log": "will not start again: it does not tolerate the taint x"}},
		{"tainted before the plan", func(w *world) {
			w.runDaemonSet("log", "n0 n1")
			w.editNodes(taint)
			w.relabel(withoutTier)
		}, nil},
	})
}

func TestMissingPlugin(t *testing.T) {
	plugin := func(path string) func(*world) {
		return func(w *world) {
			w.runDaemonSet("plugin", "n0 n1", func(pod *cluster.Pod) {
				pod.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: path}}}}
			})
			w.editTemplates(f.Tainted("x", corev1.TaintEffectNoSchedule))
		}
	}
	provides := func(what string) findings {
		return findings{"daemon-missing plugin": "taint x", "not-simulated plugin": what}
	}
	runCases(t, []checkCase{
		{"of devices", plugin("/var/lib/kubelet/device-plugins"), provides("devices")},
		{"of volumes", plugin("/var/lib/kubelet/plugins_registry/"), provides("volumes")},
		{"of the network", plugin("/etc/cni/net.d"), provides("network")},
		{"of nothing", plugin("/var/log"), findings{"daemon-missing plugin": "taint x"}},
	})
}
