package karpenter_test

import (
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/poolwright/poolwright/internal/cluster"
	f "github.com/poolwright/poolwright/internal/cluster/fixture"
	"github.com/poolwright/poolwright/internal/source/karpenter"
)

// serving runs the workload api with some edits, and applies some objects.
func serving(edits []f.Edit, objects ...any) func(*world) {
	return func(w *world) {
		w.run("api", "n0 n1", edits...)
		w.applies(objects...)
	}
}

func pods(edits ...f.Edit) []f.Edit { return edits }

func stranded(why string) findings { return findings{"unschedulable api": why} }

func TestWhichPodsAPoolServes(t *testing.T) {
	intel, large := pods(f.Selects(arch+"=amd64")), pods(f.Wants("cpu=1500m,memory=6Gi"))
	team := func(value string, next pool) func(*world) {
		return func(w *world) {
			w.has(pool{requires: amd64 + in("team", value)})
			w.label("team=" + value)
			serving(pods(f.Selects("team="+value)), next)(w)
		}
	}
	taint := func(field string) pool {
		return pool{requires: amd64, template: field + ": [{key: batch, effect: NoSchedule}]"}
	}
	families := func(least int) string {
		return fmt.Sprintf("{key: %sfamily, operator: In, values: [m5, m6i, c5], minValues: %d},", aws, least) + in(aws+"size", "large")
	}
	m5, c5, r5 := f.Term(aws+"family", "In", "m5"), f.Term(aws+"family", "In", "c5"), f.Term(aws+"family", "In", "r5")
	prefers := func(term corev1.NodeSelectorTerm) f.Edit {
		return func(pod *cluster.Pod) {
			pod.Spec.Affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution = []corev1.PreferredSchedulingTerm{
				{Weight: 1, Preference: term},
			}
		}
	}
	onlyC := pool{requires: amd64 + in(aws+"category", "c")}
	avoided := pool{requires: onlyC.requires, template: "taints: [{key: batch, effect: PreferNoSchedule}]"}
	runCases(t, []editCase{
		{"a first term, with a preference that cannot be met", serving(pods(f.Requires(c5, m5), prefers(r5)), onlyC), "",
			stranded("not the last")},
		{"beside pods that bring a node", func(w *world) {
			w.run("web", "n0 n1")
			serving(pods(f.Requires(c5, m5), prefers(r5)), onlyC)(w)
		}, "", findings{"not-simulated api": "a node for other pods"}},
		{"beside pods that are given up on too", func(w *world) {
			w.run("web", "n0 n1", f.Requires(c5, m5), prefers(r5))
			serving(pods(f.Requires(c5, m5), prefers(r5)), onlyC)(w)
		}, "", findings{"unschedulable api": "not the last", "unschedulable web": "not the last"}},
		{"beside pods that bring a node of another pool", func(w *world) {
			w.has(pool{name: "memory", requires: amd64 + in(aws+"category", "r")})
			w.run("web", "n0 n1", f.Requires(r5))
			serving(pods(f.Requires(c5, m5), prefers(r5)), onlyC)(w)
		}, "", stranded("not the last")},
		{"with a pool for the last term", func(w *world) {
			w.has(pool{name: "backup", requires: amd64 + in(aws+"category", "m")})
			serving(pods(f.Requires(c5, m5), prefers(r5)), onlyC)(w)
		}, "", nil},
		{"that is at its limit", func(w *world) {
			w.has(pool{name: "backup", requires: amd64 + in(aws+"category", "m"), spec: "limits: {cpu: 0}"})
			serving(pods(f.Requires(c5, m5), prefers(r5)), onlyC)(w)
		}, "", stranded("not the last")},
		{"with one that can", serving(pods(f.Requires(c5, m5), prefers(c5)), onlyC), "", nil},
		{"a last term, with one that cannot", serving(pods(f.Requires(m5, c5), prefers(r5)), onlyC), "", nil},
		{"a first term, under PreferNoSchedule", serving(pods(f.Requires(c5, m5)), avoided), "", stranded("not the last")},
		{"a last term, under it", serving(pods(f.Requires(m5, c5)), avoided), "", nil},
		{"another architecture", serving(intel, pool{requires: in(arch, "arm64")}), "", stranded("amd64")},
		{"with another pool for the old one", func(w *world) {
			serving(intel, pool{requires: in(arch, "arm64")})(w)
			w.has(pool{name: "intel", requires: amd64})
		}, "", nil},
		{"both architectures", serving(intel, pool{}), "no node drifts", nil},
		{"both, for pods that choose none", serving(nil, pool{}), "no node drifts", findings{"not-simulated api": "may land on arm64"}},
		{"an architecture that the class has no image for", func(w *world) {
			w.NodeClasses[0].Images = []cluster.NodeClassImage{
				{Requirements: []cluster.Requirement{{Key: arch, Operator: "In", Values: []string{"amd64"}}}},
			}
			serving(nil, pool{requires: in(arch, "arm64")})(w)
		}, "can launch no node", stranded("")},
		{"a well-known key that the pool leaves open", serving(pods(f.Selects(aws+"family=m5,karpenter.sh/capacity-type=on-demand")),
			relabelled), "", nil},
		{"and then closes", serving(pods(f.Selects(aws+"family=m5")), pool{requires: amd64 + in(aws+"category", "c")}), "",
			stranded("family=m5")},
		{"only Spot", serving(pods(f.Selects("karpenter.sh/capacity-type=on-demand")),
			pool{requires: amd64 + in("karpenter.sh/capacity-type", "spot")}),
			"", stranded("capacity-type")},
		{"a second term", serving(pods(f.Requires(f.Term(aws+"family", "In", "m5"), f.Term(aws+"cpu", "Gt", "8"))),
			pool{requires: amd64 + in(aws+"category", "c")}), "", nil},
		{"a custom key that goes", team("shop", pool{requires: amd64}), "no node drifts", stranded("team=shop")},
		{"that becomes a label", team("shop", relabelled), "", nil},
		{"that may have any value", team("shop", pool{requires: amd64 + require("team", "Exists")}), "", nil},
		{"any but this", team("shop", pool{requires: amd64 + require("team", "NotIn", "shop")}), "", stranded("team=shop")},
		{"values that contradict each other, and so give no label", serving(nil,
			pool{requires: amd64 + in("team", "shop") + in("team", "bank")}), "no node drifts", nil},
		{"for pods that need it", team("shop", pool{requires: amd64 + in("team", "shop") + in("team", "bank")}), "", stranded("team=shop")},
		{"bounds that cross", serving(nil, pool{requires: amd64 + require("team", "Gt", "5") + require("team", "Lt", "6")}),
			"no node drifts", nil},
		{"bounds that meet", serving(nil, pool{requires: amd64 + require("team", "Gte", "5") + require("team", "Lt", "6")}), "will drift", nil},
		{"Exists and NotIn, which merge into NotIn", serving(nil,
			pool{requires: amd64 + require("team", "Exists") + require("team", "NotIn", "shop")}), "no node drifts", nil},
		{"a number within bounds", team("5", pool{requires: amd64 + require("team", "Lte", "5")}), "", nil},
		{"and beyond them", team("5", pool{requires: amd64 + require("team", "Lt", "5")}), "", stranded("team=5")},
		{"a label set by hand, and an edit that drifts nothing", func(w *world) {
			w.Nodes[0].Labels["pet"], w.Nodes[1].Labels["pet"] = "yes", "yes"
			serving(pods(f.Selects("pet=yes")), pool{requires: amd64 + in(aws+"category", "m")})(w)
		}, "no node drifts", nil},
		{"a taint", serving(nil, taint("taints")), "", stranded("taint batch")},
		{"that they tolerate", serving(pods(f.Tolerates("batch")), taint("taints")), "", nil},
		{"a start-up taint", func(w *world) {
			w.DaemonSets = append(w.DaemonSets, f.DaemonSet("agent", f.Tolerates("batch")))
			serving(nil, taint("startupTaints"))(w)
		}, "", nil},
		{"the best type counts", serving(large, pool{requires: in(machine, "c5.large", "t3.nano", "r5.large")}), "", nil},
		{"but there must be one", serving(large, pool{requires: in(machine, "c5.large", "t3.nano")}), "", stranded("memory")},
		{"with room for the DaemonSets", func(w *world) {
			w.DaemonSets = append(w.DaemonSets, f.DaemonSet("logs", f.Wants("cpu=500m")))
			serving(large, pool{requires: in(machine, "r5.large")})(w)
		}, "", stranded("CPU")},
		{"more reserved for the kubelet", serving(large, pool{requires: in(machine, "m5.large")},
			ec2Class("kubelet: {kubeReserved: {memory: 2Gi}}")),
			"", stranded("memory")},
		{"by an expression", serving(large, ec2Class("kubelet: {kubeReserved: {memory: 'max_pods * 11'}}")), "",
			findings{"not-simulated default": "CEL"}},
		{"a smaller disk", serving(pods(f.Wants("ephemeral-storage=15Gi")),
			ec2Class("blockDeviceMappings: [{deviceName: /dev/xvda, ebs: {volumeSize: 15Gi}}]")), "", stranded("ephemeral-storage")},
		{"enough families", serving(large, pool{requires: families(2)}), "", nil},
		{"too few that are large enough", serving(large, pool{requires: families(3)}), "no node drifts", stranded("minValues")},
		{"a class that is missing", serving(nil, pool{class: strings.Replace(ec2Ref, "default", "typo", 1)}), "neither the cluster nor",
			stranded("")},
		{"a misspelt size", serving(nil, pool{requires: in(machine, "m5.larg")}), "can launch no node", stranded("")},
		{"a family that is newer than the table", serving(intel, pool{requires: in(aws+"family", "m99z")}), "",
			findings{"not-simulated api": "m99z"}},
		{"a resource that the table does not count", serving(pods(f.Wants("vpc.amazonaws.com/pod-eni=1")), relabelled), "",
			findings{"not-simulated api": "pod-eni"}},
		{"a DaemonSet that no longer runs", func(w *world) {
			w.DaemonSets = append(w.DaemonSets, f.DaemonSet("logs"), f.DaemonSet("pets", f.Selects("pet=yes"), f.Tolerates("batch")))
			w.run("logs", "n0 n1", f.OwnedBy("DaemonSet"))
			w.run("pets", "n0", f.OwnedBy("DaemonSet"))
			w.applies(taint("taints"))
		}, "", findings{"daemon-missing logs": "taint batch"}},
		{"a workload and a pool that are both at zero", func(w *world) {
			idle := &appsv1.Deployment{Spec: appsv1.DeploymentSpec{Replicas: new(int32(0))}}
			idle.Namespace, idle.Name, idle.Spec.Template.Spec = f.Namespace, "train", *f.Pod("train", "", f.Wants("nvidia.com/gpu=1")).Spec
			w.Deployments, w.Nodes, w.NodeClaims = append(w.Deployments, idle), nil, nil
			w.applies(pool{requires: amd64 + in(aws+"category", "m")})
		}, "", findings{"idle-unschedulable train": "nvidia.com/gpu"}},
	})
}

func TestZones(t *testing.T) {
	withVolumes := func(objects ...any) func(*world) {
		return func(w *world) {
			for i, name := range []string{"a", "b"} {
				w.Volumes = append(w.Volumes, f.Volume("data-"+name, "topology.ebs.csi.aws.com/zone", name))
				w.Nodes[i].Labels["topology.ebs.csi.aws.com/zone"] = name
				w.run("api", w.Nodes[i].Name, f.OwnedBy("StatefulSet"), f.Mounts("data-"+name))
			}
			w.Claims = f.Claims(w.Volumes)
			w.applies(objects...)
		}
	}
	onlyA := pool{requires: amd64 + in(zone, "a")}
	runCases(t, []editCase{
		{"volumes in both", withVolumes(relabelled), "", nil},
		{"the pool leaves one", withVolumes(onlyA), "1 of 2", stranded("(1 pod)")},
		{"the class leaves one", withVolumes(ec2Class("subnetSelectorTerms: [{id: subnet-a}]")), "1 of 2", stranded("(1 pod)")},
		{"a zone that the class has no subnet in", serving(nil, pool{requires: in(zone, "c")}), "", stranded("")},
		{"one pod to a zone", serving(pods(f.Apart(zone, "app=api")), relabelled), "", nil},
		{"in one zone", serving(pods(f.Apart(zone, "app=api")), onlyA), "", findings{"no-capacity api": zone}},
		{"one drifts now, and the other's pods are stranded later", func(w *world) {
			w.has(pool{requires: amd64 + in("team", "shop")})
			w.label("team=shop")
			serving(pods(f.Selects("team=shop")), onlyA)(w)
		}, "1 of 2", stranded("team=shop")},
		{"a spread counts the zone of a pool that the pods cannot use", func(w *world) {
			w.has(pool{name: "gpu", template: "taints: [{key: gpu, effect: NoSchedule}]"})
			serving(pods(f.Spreads(zone), f.Wants("cpu=1")), onlyA)(w)
		}, "", findings{"no-capacity api": "spread"}},
		{"but not a zone that no pool has", serving(pods(f.Spreads(zone), f.Wants("cpu=1")), onlyA), "", nil},
	})
}

func TestLimits(t *testing.T) {
	const above = "not-simulated default"
	busy := pods(f.Wants("cpu=1500m"))
	limited := func(limits string) pool {
		return pool{requires: amd64, labels: "team: shop", spec: "limits: {" + limits + "}"}
	}
	mixed := func(limits string) func(*world) {
		return func(w *world) {
			w.run("api", "n0", busy...)
			w.run("small", "n1 n1 n1 n1", f.Wants("cpu=450m"))
			w.applies(pool{requires: in(machine, "m5.large"), labels: "team: shop", spec: "limits: {" + limits + "}"})
		}
	}
	deletedFor := func(limits string, edits ...f.Edit) func(*world) {
		return func(w *world) {
			w.has(pool{name: "next", requires: amd64, spec: "limits: {" + limits + "}"})
			w.run("api", "n0 n1", append(edits, busy...)...)
			w.guard("api", 1)
			w.delete = []string{"default"}
		}
	}
	runCases(t, []editCase{
		{"just enough", serving(busy, limited("cpu: 4")), "", nil},
		{"enough unless the scheduler spreads the small pods first", mixed("cpu: 4"), "",
			findings{"not-simulated api": "order", "not-simulated small": "order", "single-replica api": "", "workload-down small": ""}},
		{"and with a node to spare", mixed("cpu: 6"), "", findings{"single-replica api": "", "workload-down small": ""}},
		{"a small pod competes for a limit that runs out", func(w *world) {
			w.run("small", "n0 n1", f.Wants("cpu=100m"))
			serving(busy, pool{requires: in(machine, "m5.large"), spec: "limits: {cpu: 2}"})(w)
		}, "", findings{"no-capacity api": "limits", "not-simulated small": "order", above: "expires"}},
		{"lowered, with no drift", serving(busy, pool{requires: amd64, spec: "limits: {cpu: 3}"}), "no node drifts",
			findings{"no-capacity api": "the limits of NodePool/default", above: "expires"}},
		{"one node, for pods whose nodes expire in turn", serving(busy, pool{requires: amd64, spec: "limits: {nodes: 1}"}), "",
			findings{"no-capacity api": "limits", above: "expires"}},
		{"or drift in turn", serving(busy, limited("nodes: 1")), "", findings{"no-capacity api": "limits", above: "no replacement"}},
		{"as many nodes as it has", serving(busy, limited("nodes: 2")), "", nil},
		{"a deleted pool's pods share one", deletedFor("nodes: 1"), "", nil},
		{"or go past the limit together", deletedFor("nodes: 1", f.Apart(corev1.LabelHostname, "app=api")), "",
			findings{"not-simulated api": "goes past it only if"}},
		{"the pods of a pool that is just large enough are no rivals of another's", func(w *world) {
			w.has(pool{name: "memory", requires: in(machine, "r5.large"), spec: "limits: {cpu: 0}"})
			w.run("db", "n0 n1", f.Selects(aws+"category=r"))
			serving(append(busy, f.Selects(aws+"category=m")), pool{requires: in(machine, "m5.large"), labels: "team: shop",
				spec: "limits: {cpu: 4}"})(w)
		}, "", findings{"no-capacity db": "limits of NodePool/memory"}},
		{"a limit on nodes with none left", serving(busy, pool{requires: amd64, spec: "limits: {nodes: 0}"}), "",
			findings{"no-capacity api": "limits"}},
		{"types that are all above the limit", serving(busy, pool{requires: in(machine, "m5.4xlarge"), spec: "limits: {cpu: 8}"}), "",
			findings{"no-capacity api": "limits"}},
		{"another pool takes the rest", func(w *world) {
			w.has(pool{name: "spare", requires: amd64})
			serving(busy, pool{requires: amd64, spec: "limits: {cpu: 2}"})(w)
		}, "", findings{above: "expires"}},
		{"or all", func(w *world) {
			w.has(pool{name: "spare", requires: amd64})
			serving(busy, pool{requires: amd64, spec: "limits: {cpu: 0}"})(w)
		}, "", nil},
		{"a machine that is not a node yet counts", func(w *world) {
			w.NodeClaims = append(w.NodeClaims, &cluster.NodeClaim{Labels: f.Labels("karpenter.sh/nodepool=default"),
				Capacity: f.Resources("cpu=2")})
			serving(busy, limited("cpu: 4"))(w)
		}, "", findings{"no-capacity api": "limits"}},
	})
}

func TestOtherProviders(t *testing.T) {
	// The class has some spec in the cluster. The edit has it with another, and the pool with some requirements.
	on := func(apiVersion, kind, spec string, edits []f.Edit, nextSpec, requires string) func(*world) {
		group, _, _ := strings.Cut(apiVersion, "/")
		ref := fmt.Sprintf("{group: %s, kind: %s, name: default}", group, kind)
		class := fmt.Sprintf("---\napiVersion: %s\nkind: %s\nmetadata: {name: default}\nspec: ", apiVersion, kind)
		return func(w *world) {
			w.has(pool{class: ref, requires: amd64})
			w.hasClass(class + spec + "\n")
			if kind == "AKSNodeClass" {
				w.label(machine + "=Standard_D2s_v5")
			}
			serving(edits, pool{class: ref, requires: requires}, class+nextSpec+"\n")(w)
		}
	}
	auto := func(edits []f.Edit, nextSpec, requires string) func(*world) {
		return on("eks.amazonaws.com/v1", "NodeClass", "{ephemeralStorage: {size: 80Gi, iops: 3000}, snatPolicy: Random}", edits,
			nextSpec, requires)
	}
	aks := func(edits []f.Edit, nextSpec, requires string) func(*world) {
		return on("karpenter.azure.com/v1beta1", "AKSNodeClass", "{imageFamily: Ubuntu, osDiskSizeGB: 128}", edits, nextSpec, requires)
	}
	kwok := func(edits []f.Edit, requires string) func(*world) {
		return on("karpenter.kwok.sh/v1alpha1", "KWOKNodeClass", "{}", edits, "{}", requires)
	}
	intel, large := pods(f.Selects(arch+"=amd64")), pods(f.Selects(arch+"=amd64"), f.Wants("cpu=1500m"))
	runCases(t, []editCase{
		{"Auto Mode's defaults", auto(nil, "{}", amd64), "none default", nil},
		{"its labels", auto(pods(f.Selects("eks.amazonaws.com/compute-type=auto")), "{}",
			amd64+in("eks.amazonaws.com/instance-category", "c")), "2 of 2", nil},
		{"not those of the open provider", auto(pods(f.Selects(aws+"family=m5")), "{tags: {a: b}}", amd64), "", stranded("family")},
		{"its smallest types", auto(nil, "{}", in(machine, "t3.small")), "", stranded("")},
		{"Azure's defaults and tags", aks(nil, "{tags: {a: b}}", amd64), "no node drifts", nil},
		{"its families", aks(large, "{}", in("karpenter.azure.com/sku-family", "F")), "2 of 2", nil},
		{"its sizes", aks(large, "{}", require("karpenter.azure.com/sku-cpu", "Lt", "2")), "", stranded("CPU")},
		{"a label that the table lacks", aks(large, "{}", in("karpenter.azure.com/sku-storage-premium-capable", "true")), "",
			findings{"not-simulated api": "sku-storage-premium-capable"}},
		{"an unknown provider, with the types that run", kwok(large, amd64+in(zone, "a")), "1 of 2", nil},
		{"with others", kwok(large, require(machine, "NotIn", "m5.large")), "",
			findings{"not-simulated api": "machine types of KWOKNodeClass"}},
		{"that cannot suit the pods, whatever they are", kwok(intel, in(arch, "arm64")), "", stranded("amd64")},
	})
}

func TestGrowth(t *testing.T) {
	w := newWorld()
	w.has(pool{name: "static", spec: "replicas: 1"})
	w.has(pool{name: "orphan", class: strings.Replace(ec2Ref, "default", "gone", 1)})
	groups := karpenter.Growth(&w.Snapshot)
	if len(groups) != 1 || groups[0].Name != "NodePool/default" || len(groups[0].Nodes) != 2 || groups[0].Scaling.SizedToPods == nil {
		t.Errorf("got %+v, want the pool default", groups)
	}
	controller := &appsv1.Deployment{Spec: appsv1.DeploymentSpec{Replicas: new(int32(0))}}
	controller.Labels, w.Deployments = f.Labels("app.kubernetes.io/name=karpenter"), []*appsv1.Deployment{controller}
	if groups := karpenter.Growth(&w.Snapshot); len(groups) != 0 {
		t.Errorf("%d pools grow while Karpenter is stopped", len(groups))
	}
}

// BenchmarkDrift replaces every node of 5,000 pods, from 20 pools that each allow some 900 machine types.
func BenchmarkDrift(b *testing.B) {
	for _, limits := range []string{"", "cpu: 5000", "cpu: 300"} {
		w := newWorld()
		for i := range 19 {
			w.has(pool{name: fmt.Sprint("team", i), requires: amd64, labels: fmt.Sprint("team: t", i),
				template: "taints: [{key: t, effect: NoSchedule}]"})
		}
		for i := range 10 {
			w.DaemonSets = append(w.DaemonSets, f.DaemonSet(fmt.Sprint("agent", i), f.Wants("cpu=10m"), f.Selects("kubernetes.io/os=linux")))
		}
		for len(w.Nodes) < 500 {
			w.addNode([]string{"a", "b"}[len(w.Nodes)%2])
		}
		for i := range 5000 {
			app := fmt.Sprint("app", i/10)
			rule := []f.Edit{f.Spreads(zone), f.Apart(corev1.LabelHostname, "app="+app), f.Selects(aws + "category=m")}[i/10%3]
			w.run(app, w.Nodes[i%500].Name, f.Wants("cpu=150m,memory=500Mi"), rule)
		}
		w.applies(pool{requires: amd64, labels: "team: shop", spec: "limits: {" + limits + "}"})
		b.Run("limits "+limits, func(b *testing.B) {
			for b.Loop() {
				b.ReportMetric(float64(must(w.check(b)).Blockers()), "blockers")
			}
		})
	}
}
