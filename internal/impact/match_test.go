package impact_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolwright/poolwright/internal/cluster"
	f "github.com/poolwright/poolwright/internal/cluster/fixture"
	"github.com/poolwright/poolwright/internal/impact"
)

func TestUnschedulable(t *testing.T) {
	dropTier := func(w *world) {
		w.run("api", "n0 n1", f.Selects("tier=web"))
		w.run("any", "n0 n1")
		w.change.RemovedLabels = []string{"tier"}
	}
	withOther := func(edits ...nodeEdit) func(*world) {
		return func(w *world) {
			dropTier(w)
			w.editTemplates(withoutTier)
			w.Nodes = append(w.Nodes, newNode("other", "a", edits...))
		}
	}
	ourCordon := func(node *corev1.Node) {
		node.Annotations = map[string]string{"poolwright.dev/rollout": "cordon,taint"}
	}
	cordonTaint := f.Tainted(corev1.TaintNodeUnschedulable, corev1.TaintEffectNoSchedule)
	taint := f.Tainted("dedicated", corev1.TaintEffectNoSchedule)
	twoTypes := func(w *world) {
		w.run("api", "n0 n1", f.Wants("cpu=3"))
		w.change.Templates = append(w.change.Templates, templates([]string{"a", "b"}, ofType("small", "cpu=2"))...)
	}
	noTier := findings{"unschedulable api": "needs tier=web; no node will have it (2 pods)"}

	runCases(t, []checkCase{
		{"label dropped", func(w *world) { dropTier(w); w.editTemplates(withoutTier) }, noTier},
		{"label on another node", withOther(), nil},
		{"which is not Ready", withOther(func(node *corev1.Node) { node.Status.Conditions = nil }), noTier},
		{"which is cordoned", withOther(f.Cordoned, cordonTaint), noTier},
		{"which a rollout cordoned", func(w *world) {
			withOther(f.Cordoned, cordonTaint, ourCordon)(w)
			w.changes = append(w.changes, impact.NodeGroupChange{Nodes: []string{"other"}, Scaling: impact.Scaling{Count: 1, Max: 1}})
		}, nil},
		{"which a rollout has ended", withOther(f.Cordoned, cordonTaint, ourCordon), noTier},
		{"which is tainted", withOther(taint), findings{"unschedulable api": "needs tier=web; no other node will take it"}},
		{"label on a pool that can grow", func(w *world) {
			dropTier(w)
			w.editTemplates(withoutTier)
			w.changes = append(w.changes, impact.NodeGroupChange{Templates: templates([]string{"a"}), Scaling: impact.Scaling{Max: 1}})
		}, nil},
		{
			"label dropped live", func(w *world) { dropTier(w); w.relabel(withoutTier) },
			findings{"unschedulable api": "on its next restart, needs tier=web"},
		},
		{"taint added live", func(w *world) {
			w.run("api", "n0")
			w.run("tolerant", "n0", f.Tolerates("dedicated"))
			w.run("stranded", "n0", f.Selects("long=gone"))
			w.relabel(taint)
		}, findings{"unschedulable api": "does not tolerate the taint dedicated:NoSchedule"}},
		{
			"stranded already, and its node goes", func(w *world) { w.run("api", "n0 n1", f.Selects("long=gone")) },
			findings{"unschedulable api": "long=gone"},
		},
		{"taint added", func(w *world) {
			w.run("api", "n0 n1")
			w.run("tolerant", "n0 n1", f.Tolerates("dedicated"))
			w.editTemplates(taint)
		}, findings{"unschedulable api": "taint dedicated"}},
		{"too large beside the daemons", func(w *world) {
			w.run("api", "n0 n1", f.Wants("cpu=2"))
			w.runDaemonSet("log", "n0 n1", f.Wants("cpu=100m"))
			w.editTemplates(ofType("small", "cpu=2"))
		}, findings{"unschedulable api": "needs 2 CPU, more than an empty node has free"}},
		{"too large beside a static pod", func(w *world) {
			w.run("api", "n0 n1", f.Wants("cpu=2"))
			w.run("proxy", "n0 n1", f.Wants("cpu=100m"), f.Annotated(corev1.MirrorPodAnnotationKey+"=x"))
			w.editTemplates(ofType("small", "cpu=2"))
		}, findings{"unschedulable api": "needs 2 CPU"}},
		{"a daemon takes its port", func(w *world) {
			w.run("api", "n0 n1", f.Listens("", 80, "TCP"))
			w.runDaemonSet("edge", "", f.Listens("", 80, "TCP"), f.Selects("edge=yes"))
			w.editTemplates(f.Label("edge", "yes"))
		}, findings{"unschedulable api": "host port 80/TCP"}},
		{"volume's zone dropped", func(w *world) {
			w.runWithVolume("n0", "a")
			w.runWithVolume("n1", "b")
			w.change.Templates = w.change.Templates[:1]
		}, findings{"unschedulable db": "needs its volume's zone, b; no other node will take it (1 pod)"}},
		{"spread label dropped", func(w *world) {
			w.run("api", "n0 n1", f.Spreads("tier"))
			w.change.RemovedLabels = []string{"tier"}
			w.editTemplates(withoutTier)
		}, findings{"unschedulable api": "needs the label tier"}},
		{
			"no pod to be near", func(w *world) { w.run("api", "n0 n1", f.Near(zoneLabel, "app=gone")) },
			findings{"unschedulable api": "app=gone"},
		},
		{"last pool deleted", func(w *world) {
			w.run("api", "n0 n1")
			w.size(0, 0)
			w.change.Templates = nil
		}, findings{"unschedulable api": "no Ready, uncordoned node"}},
		{"fits one type only", twoTypes, findings{"unschedulable api": "if the pool launches small"}},
		{"as it did before", func(w *world) { twoTypes(w); w.change.SameTypes = true }, findings{"not-simulated api": "machine types"}},
		{"each of two pools has a type that refuses it", func(w *world) {
			twoTypes(w)
			w.changes = append(w.changes, impact.NodeGroupChange{
				Templates: append(templates([]string{"a"}, ofType("tiny", "cpu=1")), templates([]string{"a"})...),
				Scaling:   impact.Scaling{Max: 9},
			})
		}, findings{"unschedulable api": "small"}},
		{"terminating and finished pods", func(w *world) {
			w.run("api", "n0", f.Terminating)
			w.run("job", "n0", func(pod *cluster.Pod) { pod.Status.Phase = corev1.PodSucceeded })
			w.editTemplates(taint)
		}, nil},
		{"another scheduler", func(w *world) {
			w.run("api", "n0 n1", func(pod *cluster.Pod) { pod.Spec.SchedulerName = "volcano" })
		}, findings{"not-simulated api": "another scheduler, volcano"}},
	})
}

func TestAllocatableIsCorrectedByPresentNodes(t *testing.T) {
	wants := func(requests, today string, launch nodeEdit, edits ...func(*impact.NodeGroupChange)) func(*world) {
		return func(w *world) {
			w.run("api", "n0 n1", f.Wants(requests))
			w.editNodes(f.Has(today))
			w.editTemplates(launch)
			for _, edit := range edits {
				edit(w.change)
			}
		}
	}
	newKubelet := func(c *impact.NodeGroupChange) { c.SameKubelet = false }
	newDisk := func(c *impact.NodeGroupChange) { c.SameDisk = false }
	blocked := func(part string) findings { return findings{"unschedulable api": part} }
	uncertain := func(part string) findings { return findings{"not-simulated api": part} }
	const disk, fpga, gpu = "ephemeral-storage=50Gi", "example.com/fpga=1", "nvidia.com/gpu=1"

	runCases(t, []checkCase{
		{"a present node beats the estimate", wants("cpu=4", "", f.Has("cpu=3")), nil},
		{"but not for a new kubelet", wants("cpu=4", "", f.Has("cpu=3"), newKubelet), blocked("4 CPU")},
		{"a present node caps the estimate", wants("cpu=5", "", f.Has("cpu=8"), newKubelet), blocked("5 CPU")},
		{"same disk", wants(disk, disk, f.Has("ephemeral-storage=20Gi")), nil},
		{"same disk on a new type", wants(disk, disk, ofType("c", "")), nil},
		{"smaller disk", wants(disk, disk, f.Has("ephemeral-storage=20Gi"), newDisk), blocked("50Gi ephemeral-storage")},
		{"unknown disk", wants(disk, disk, f.Has(""), newDisk), uncertain("the resource ephemeral-storage")},
		{"device on the same type", wants(fpga, fpga, f.Has("")), nil},
		{"device on a new type", wants(fpga, fpga, ofType("c", "")), uncertain("the resource example.com/fpga")},
		{
			"hugepages with a new kubelet", wants("hugepages-2Mi=1Gi", "hugepages-2Mi=1Gi", f.Has(""), newKubelet),
			uncertain("hugepages-2Mi"),
		},
		{"an image that may hide the GPU", wants(gpu, gpu, f.Has("")), uncertain("the resource nvidia.com/gpu")},
		{"an image with no driver for a device", wants(fpga, fpga, f.Has("example.com/fpga=0")), uncertain("the resource example.com/fpga")},
		{"an image that shows it", wants(gpu, gpu, f.Has(gpu)), nil},
		{"new type with a GPU", wants(gpu, gpu, ofType("g", gpu)), nil},
		{"new type without", wants(gpu, gpu, ofType("c", "")), blocked("1 nvidia.com/gpu")},
		{"no templates", func(w *world) {
			w.run("api", "n0 n1", f.Selects("tier=web"))
			w.change.Templates = nil
		}, findings{"not-simulated web": "nothing is known of its new nodes"}},
	})
}

func TestExternalLabels(t *testing.T) {
	copied := func(source string) nodeEdit {
		return func(node *corev1.Node) { node.Labels["x"] = node.Labels[source] }
	}
	team := f.Label("team", "red")
	runCases(t, []checkCase{
		{"constant", func(w *world) {
			w.editNodes(team, f.Label("unread", "yes"))
			w.run("api", "n0 n1", f.Selects("team=red"))
			w.run("any", "n0 n1")
		}, findings{"not-simulated api": "depends on the label team, which"}},
		{"needed only for room", func(w *world) {
			w.Nodes = append(w.Nodes, newNode("other", "a"))
			w.editNodes(team)
			w.run("api", "n0 n1", f.Selects("team=red"), f.Wants("cpu=3"))
		}, findings{"not-simulated api": "the label team"}},
		{"needed to be absent", func(w *world) {
			w.editNodes(team)
			w.run("api", "n0 n1", f.Requires(f.Term("team", corev1.NodeSelectorOpDoesNotExist)))
		}, findings{"not-simulated api": "the label team"}},
		{"put on one node by hand", func(w *world) {
			team(w.Nodes[0])
			w.run("api", "n0 n0", f.Selects("team=red"))
		}, findings{"unschedulable api": "team=red"}},
		{"repeats the zone", func(w *world) { w.editNodes(copied(zoneLabel)); w.run("api", "n1 n1", f.Selects("x=b")) }, nil},
		{"repeats the name", func(w *world) {
			w.editNodes(copied(hostLabel))
			w.run("api", "n0 n1", f.Apart("x", "app=api"), f.Spreads("x"))
		}, nil},
		{"repeats the type", func(w *world) {
			w.editNodes(copied(typeLabel))
			w.run("api", "n0 n1", f.Selects("x=m"))
			w.editTemplates(ofType("c", ""))
		}, findings{"unschedulable api": "x=m"}},
		{"follows the zone", func(w *world) {
			*w = *newWorld("a", "a", "b", "b")
			w.editNodes(func(node *corev1.Node) { node.Labels["x"] = "hall-" + node.Labels[zoneLabel] })
			w.run("api", "n0 n1", f.Selects("x=hall-a"))
		}, nil},
		{"differs by chance", func(w *world) {
			w.editNodes(func(node *corev1.Node) { node.Labels["x"] = "rack-" + node.Name })
			w.run("api", "n1 n1", f.Selects("x=rack-n1"))
		}, findings{"not-simulated api": "the label x"}},
	})
}

func TestArchitectureAndDaemons(t *testing.T) {
	arm := func(node *corev1.Node) { node.Labels[archLabel], node.Labels[typeLabel] = "arm64", "g" }
	amd := f.Selects(archLabel + "=amd64")
	mixed := func(w *world) {
		w.Nodes = append(w.Nodes, newNode("other", "a", arm))
		w.run("api", "n0 n1")
		w.run("both", "n0 other")
	}
	runCases(t, []checkCase{
		{"to Arm", func(w *world) {
			w.run("legacy", "n0 n1", amd)
			w.run("api", "n0 n1")
			w.runDaemonSet("log", "n0 n1")
			w.runDaemonSet("scan", "n0 n1", amd)
			w.editTemplates(arm)
		}, findings{
			"unschedulable legacy": "needs kubernetes.io/arch=amd64; no node will have it",
			"not-simulated api":    "may land on arm64", "not-simulated log": "may land on arm64",
			"daemon-missing scan": "will not run on the new nodes: it needs kubernetes.io/arch=amd64",
		}},
		{"new image in a mixed cluster", mixed, nil},
		{"only Arm is left", func(w *world) { mixed(w); w.size(0, 0) }, findings{"not-simulated api": "arm64"}},
		{"daemon does not tolerate", func(w *world) {
			w.runDaemonSet("log", "n0 n1")
			w.runDaemonSet("cni", "n0 n1", f.Tolerates("x"))
			w.runDaemonSet("elsewhere", "", f.Selects("not=here"))
			w.editTemplates(f.Tainted("x", corev1.TaintEffectNoSchedule))
		}, findings{"daemon-missing log": "taint x"}},
		{"daemon on an external label", func(w *world) {
			w.editNodes(f.Label("team", "red"))
			w.runDaemonSet("log", "n0 n1", f.Selects("team=red"))
		}, findings{"not-simulated log": "the label team"}},
		{"daemon of a deleted pool", func(w *world) { w.runDaemonSet("log", "n0 n1"); w.size(0, 0) }, nil},
	})
}
