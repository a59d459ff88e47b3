package impact_test

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"github.com/poolwright/poolwright/internal/cluster"
	f "github.com/poolwright/poolwright/internal/cluster/fixture"
	"github.com/poolwright/poolwright/internal/impact"
)

// protect adds a budget under another name and selector.
func (w *world) protect(name, selector string, b *policyv1.PodDisruptionBudget) {
	b.Name, b.Spec.Selector = name, f.Selector(selector)
	w.Budgets = append(w.Budgets, b)
}

func notReady(pod *cluster.Pod) { pod.Status.Conditions = nil }

func TestCloudNativePGSwitchesOver(t *testing.T) {
	postgres := func(replicas string, edits ...f.Edit) func(*world) {
		return func(w *world) {
			w.change.Removal.DrainTimeout = 15 * time.Minute
			instance := []f.Edit{f.Operated("Cluster.postgresql.cnpg.io"), f.StopsWithin(1800), f.EmptyDirs("scratch-data=/controller")}
			w.run("pg", "n0", append(instance, f.Labelled("cnpg.io/instanceRole=primary"))...)
			w.run("pg", replicas, append(instance, edits...)...)
			w.protect("pg-primary", "cnpg.io/instanceRole=primary", atLeast("1", 1, 1))
		}
	}
	runCases(t, []checkCase{
		{"to a replica", postgres("n1"), nil},
		{"not with one instance", postgres(""), findings{"budget-blocks pg-primary": "never allows", "single-replica pg": ""}},
		{"once a replica is Ready", postgres("n1", notReady), findings{"budget-exhausted pg-primary": "a Ready replica"}},
		{"not past a budget for every instance", func(w *world) {
			postgres("n1")(w)
			w.Budgets = nil
			w.protect("own", "app=pg", atLeast("2", 2, 2))
		}, findings{"budget-blocks own": "never allows"}},
	})
}

func TestNodeAgentsNeedNoPlace(t *testing.T) {
	agents := func(resource string, edits ...f.Edit) func(*world) {
		return func(w *world) {
			for _, node := range []string{"n0", "n1"} {
				w.run("im"+node, node, append(edits, f.Operated(resource), func(pod *cluster.Pod) {
					term := corev1.NodeSelectorTerm{MatchFields: f.Term("metadata.name", corev1.NodeSelectorOpIn, node).MatchExpressions}
					f.Requires(term)(pod)
				})...)
			}
		}
	}
	budgeted := func(resource string, edits ...f.Edit) func(*world) {
		return func(w *world) {
			agents(resource, edits...)(w)
			w.protect("instance-manager-0", "app=imn0", atLeast("1", 1, 1))
		}
	}
	longhorn := budgeted("InstanceManager.longhorn.io", f.HostPaths("host=/"))
	runCases(t, []checkCase{
		{"Longhorn's", longhorn, nil},
		{"with a volume of one replica", func(w *world) {
			longhorn(w)
			volume := f.Volume("pv", "", "")
			volume.Spec.CSI.Driver, volume.Spec.CSI.VolumeAttributes = "driver.longhorn.io", f.Labels("numberOfReplicas=1")
			w.Volumes = append(w.Volumes, volume)
		}, findings{"not-simulated web": "1 volume in one copy"}},
		{"an unknown operator's", agents("Agent.example.com"), nil},
		{"whose budget nothing is known to lift", budgeted("Agent.example.com"), findings{"budget-blocks instance-manager-0": "never"}},
		{"and whose files may be data", agents("Agent.example.com", f.HostPaths("disk=/mnt")),
			findings{"local-data imn0": "hostPath", "local-data imn1": "hostPath"}},
	})

	// They take their share of each new node.
	w := newWorld("a")
	w.run("agent", "n0", f.Operated("InstanceManager.longhorn.io"), f.Wants("cpu=1"))
	w.run("api", "n0 n0", f.Wants("cpu=1"))
	w.editTemplates(ofType("small", "cpu=2500m"))
	if got := impact.Check(&w.Snapshot, w.changes)[0].Findings; len(got) == 0 || got[0].Code != "no-capacity" {
		t.Errorf("got %+v, though the agent leaves room for one pod of two", got)
	}

	w = newWorld("a", "b")
	longhorn(w)
	if problem := impact.CheckFit(&w.Snapshot, impact.Drain{Nodes: []string{"n0"}}).Problem; problem != "" {
		t.Errorf("the drain waits: %s", problem)
	}
}

func TestOtherOperatorsBudgets(t *testing.T) {
	rook := func(w *world) {
		for _, node := range []string{"n0", "n1"} {
			w.run("osd"+node, node, f.Labelled("app=rook-ceph-osd,host="+node), f.HostPaths("log=/var/lib/rook"))
		}
		w.run("crash", "n0", f.Labelled("app=rook-ceph-crashcollector"), f.Selects(hostLabel+"=n0"), f.HostPaths("log=/var/lib/rook"))
		w.protect("rook-ceph-osd", "app=rook-ceph-osd", atMost("1", 2, 2))
	}
	strimzi := func(kind, cleaners string, healthy int32) func(*world) {
		return func(w *world) {
			w.run("kafka", "n0 n1", f.Operated("StrimziPodSet.core.strimzi.io"), f.Labelled("strimzi.io/kind="+kind))
			w.run("cleaner", cleaners, f.Labelled("app=strimzi-drain-cleaner"))
			w.protect("kafka", "app=kafka", atLeast("2", 2, healthy))
		}
	}
	machine := func(mode corev1.PersistentVolumeAccessMode) func(*world) {
		return func(w *world) {
			w.Volumes = append(w.Volumes, f.Volume("disk", "", ""))
			w.Volumes[0].Spec.AccessModes = []corev1.PersistentVolumeAccessMode{mode}
			w.Claims = f.Claims(w.Volumes)
			w.run("vm", "n0", f.Operated("VirtualMachineInstance.kubevirt.io"), f.Mounts("disk"), func(pod *cluster.Pod) {
				pod.Spec.RestartPolicy = corev1.RestartPolicyNever
			})
			w.protect("kubevirt-disruption-budget-x", "app=vm", atLeast("1", 1, 1))
		}
	}
	runCases(t, []checkCase{
		{"Rook", rook, nil},
		{"Rook while Ceph heals", func(w *world) {
			rook(w)
			w.protect("rook-ceph-osd-host-n1", "host=n1", atMost("0", 1, 1))
		}, findings{"budget-exhausted rook-ceph-osd-host-n1": "until Rook has recovered"}},
		{"Strimzi with its drain cleaner", strimzi("Kafka", "n0 n1", 2), nil},
		{"and a broker down", strimzi("Kafka", "n0 n1", 1), findings{"budget-exhausted kafka": "1 of 2"}},
		{"without it", strimzi("Kafka", "", 2), findings{"budget-blocks kafka": "never"}},
		{"which leaves Kafka Connect alone", strimzi("KafkaConnect", "n0 n1", 2), findings{"budget-blocks kafka": "never"}},
		{"a virtual machine that can migrate", machine(corev1.ReadWriteMany), nil},
		{"and one that cannot", machine(corev1.ReadWriteOnce), findings{"budget-blocks kubevirt-disruption-budget-x": "never"}},
	})
}

func TestZalandosBudgetBlocksWithAFixThatLasts(t *testing.T) {
	w := newWorld("a", "b")
	w.run("pg", "n0", f.OwnedBy("StatefulSet"), f.Labelled("spilo-role=master"))
	w.run("pg", "n1", f.OwnedBy("StatefulSet"), f.Labelled("spilo-role=replica"))
	w.protect("pg", "spilo-role=master", atLeast("1", 1, 1))
	got := impact.Check(&w.Snapshot, w.changes)[0].Findings
	if len(got) != 1 || !got[0].Blocks() || !strings.Contains(got[0].Fix, "enable_pod_disruption_budget") {
		t.Errorf("got %+v", got)
	}
}
