package impact_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/cluster"
	f "github.com/poolwright/poolwright/internal/cluster/fixture"
	"github.com/poolwright/poolwright/internal/impact"
)

func TestCheckFit(t *testing.T) {
	type (
		nodes = []*corev1.Node
		pods  = []*cluster.Pod
	)
	const ebsZone = "topology.ebs.csi.aws.com/zone"
	template := func(zone, machine, has string) corev1.Node {
		return *f.Node("", zone, f.Label(corev1.LabelInstanceTypeStable, machine), f.Has(has))
	}
	templates := []corev1.Node{template("b", "m", ""), template("a", "m", "")}
	three, spread := f.Wants("cpu=3"), f.Spreads(corev1.LabelHostname)
	web, db := f.Pod("web-0", "old", three), f.Pod("db-0", "old", f.Wants("cpu=2"), f.Mounts("data"))
	notReady := func(node *corev1.Node) { node.Status.Conditions = nil }
	unschedulable := func(pod *cluster.Pod) {
		pod.Status.Conditions = []corev1.PodCondition{{
			Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable,
		}}
	}
	disown := func(pod *cluster.Pod) { pod.OwnerReferences = nil }
	nominated := func(pod *cluster.Pod) { pod.Status.NominatedNodeName = "kept" }
	var spreadOut pods
	for i, node := range []string{"old", "old", "old", "kept", "kept"} {
		spreadOut = append(spreadOut, f.Pod(fmt.Sprint("web-", i), node, spread, healthy))
	}
	urgent, batch := f.Pod("web-0", "old", three, f.Priority(10)), f.Pod("batch-0", "kept", f.Wants("cpu=2"))
	const full = "shop/web-0 does not fit: no node has 3 CPU free"

	for _, tc := range []struct {
		name string
		// kept defaults to one node in zone a. The node that goes is called old.
		kept   nodes
		pods   pods
		budget *policyv1.PodDisruptionBudget
		drain  impact.Drain
		// want is a part of the answer, or "" for a fit.
		want string
	}{
		{name: "fits", pods: pods{web}},
		{name: "full", pods: pods{web, f.Pod("x", "kept", three)}, want: full},
		{name: "each fits but not both", pods: pods{f.Pod("web-1", "old", three), web}, want: full},
		{name: "not Ready", kept: nodes{f.Node("kept", "a", notReady)}, pods: pods{web}, want: "no Ready, uncordoned node"},
		{
			name: "cordoned, though tolerated", kept: nodes{f.Node("kept", "a", f.Cordoned)},
			pods: pods{f.Pod("x", "old", f.Tolerates(""))}, want: "no Ready, uncordoned node",
		},
		{name: "needs no place", kept: nodes{}, drain: impact.Drain{
			Allow: v1.Allowances{"no-capacity:ReplicaSet/shop/web"},
		}, pods: pods{
			web, f.Pod("log", "old", f.OwnedBy("DaemonSet")), f.Pod("x", "old", f.Terminating),
			f.Pod("bare", "old", disown),
		}},
		{
			name: "terminating StatefulSet pod", pods: pods{
				f.Pod("db-0", "old", three, f.Terminating, f.OwnedBy("StatefulSet")), web,
			}, want: "3 CPU free",
		},
		{name: "pod on its way", pods: pods{web, f.Pod("x", "", three)}, want: full},
		{name: "unschedulable pod", pods: pods{web, f.Pod("x", "", three, unschedulable)}},
		{name: "preempting pod", pods: pods{web, f.Pod("x", "", three, unschedulable, nominated)}, want: full},
		{name: "pod on its way that fits nowhere", pods: pods{web, f.Pod("x", "", f.Wants("cpu=99"))}},
		{
			name: "zone is full", kept: nodes{f.Node("kept", "a", f.Label(ebsZone, "a")), f.Node("far", "b")},
			pods: pods{db, f.Pod("x", "kept", three)},
			want: "shop/db-0 needs its volume's zone, a, where no node has 2 CPU free",
		},
		{name: "spare in the volume's zone", kept: nodes{}, pods: pods{db}, drain: impact.Drain{Templates: templates, Spare: 1}},
		{
			name: "no template in the zone", kept: nodes{}, pods: pods{db},
			drain: impact.Drain{Templates: templates[:1], Spare: 1}, want: "zone, a, where no node is available",
		},
		{name: "too few spares", kept: nodes{}, pods: pods{web, db}, drain: impact.Drain{Templates: templates, Spare: 1}, want: full},
		{name: "enough spares", kept: nodes{}, pods: pods{web, db}, drain: impact.Drain{Templates: templates, Spare: 2}},
		{
			name: "daemons take their share", kept: nodes{}, pods: pods{f.Pod("x", "old", f.Wants("cpu=4"))},
			drain: impact.Drain{Templates: templates, Spare: 9}, want: "even when drained",
		},
		{
			name: "least favourable type", kept: nodes{}, pods: pods{f.Pod("x", "old", f.Wants("memory=10Gi"))},
			drain: impact.Drain{Templates: []corev1.Node{templates[0], template("b", "c", "cpu=8,memory=8Gi")}, Spare: 1},
			want:  "10Gi memory",
		},
		{name: "anti-affinity to the old pod", pods: pods{f.Pod("web-0", "old", f.Apart(corev1.LabelTopologyZone, "app=web"))}},
		{name: "spread waits for the node to go", pods: spreadOut, budget: f.Budget("app=web", 5, 2)},
		{name: "budget forbids the wait", pods: spreadOut, budget: f.Budget("app=web", 5, 4), want: "until its node has gone"},
		{name: "so does the implied one", pods: spreadOut, want: "the budget that is implied"},
		{name: "unless that is allowed", pods: spreadOut, drain: impact.Drain{Allow: v1.Allowances{"drain-stalls"}}},
		{name: "a surge ends the wait", pods: spreadOut, drain: impact.Drain{Templates: templates, Spare: 2}},
		{name: "a replacement comes too late", pods: spreadOut, drain: impact.Drain{Templates: templates, Spare: 2, AfterDrain: true}, want: "until"},
		{name: "a placeholder gives way", pods: pods{web, f.Pod("x", "kept", three, f.Priority(-1))}},
		{name: "a placeholder needs no place", pods: pods{f.Pod("x", "old", three, f.Priority(-1)), f.Pod("y", "kept", three)}},
		{name: "an ordinary pod is not preempted", pods: pods{urgent, batch}, want: full},
		{name: "nor left Pending", pods: pods{urgent, batch}, drain: impact.Drain{Preemption: impact.VictimsMove}, want: "shop/batch-0"},
		{
			name: "nor lost", pods: pods{urgent, f.Pod("bare", "kept", f.Wants("cpu=2"), disown)},
			drain: impact.Drain{Preemption: impact.VictimsMove}, want: full,
		},
		{name: "unless the plan said so", pods: pods{urgent, batch}, drain: impact.Drain{Preemption: impact.VictimsWait}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			if tc.kept == nil {
				tc.kept = nodes{f.Node("kept", "a")}
			}
			s := &cluster.Snapshot{
				Nodes: append(tc.kept, f.Node("old", "a")), Pods: tc.pods,
				DaemonSets: []*appsv1.DaemonSet{f.DaemonSet("log", f.Wants("cpu=100m"))},
				Volumes:    []*corev1.PersistentVolume{f.Volume("data", ebsZone, "a")},
			}
			s.Claims = f.Claims(s.Volumes)
			if tc.budget != nil {
				s.Budgets = append(s.Budgets, tc.budget)
			}
			nodesBefore, podsBefore, setsBefore := copies(s.Nodes), copies(s.Pods), copies(s.DaemonSets)
			tc.drain.Nodes = []string{"old", "vanished", "old"}
			if got := impact.CheckFit(s, tc.drain).Problem; (got == "") != (tc.want == "") || !strings.Contains(got, tc.want) {
				t.Errorf("got %q, want %q", got, tc.want)
			}
			if !reflect.DeepEqual(nodesBefore, s.Nodes) || !reflect.DeepEqual(podsBefore, s.Pods) ||
				!reflect.DeepEqual(setsBefore, s.DaemonSets) {
				t.Error("the snapshot was modified")
			}
		})
	}
}

func copies[T interface{ DeepCopy() T }](objects []T) []T {
	var all []T
	for _, object := range objects {
		all = append(all, object.DeepCopy())
	}
	return all
}

// Check corrects the templates by the present nodes. A drain that did not would wait for room that the plan had found.
func TestCheckFitPredictsAsCheckDoes(t *testing.T) {
	const betaArch, eni = "beta.kubernetes.io/arch", "vpc.amazonaws.com/pod-eni=1"
	w := newWorld("a")
	w.editNodes(f.Label(betaArch, "amd64"), f.Has(eni))
	w.run("api", "n0", f.Selects(betaArch+"=amd64"), f.Wants(eni))
	drain := impact.Drain{Nodes: w.change.Removal.Nodes, Templates: w.change.Templates, Spare: 1}
	if impact.CheckFit(&w.Snapshot, drain).Problem == "" {
		t.Error("another pool's nodes were taken to be like this one's")
	}
	drain.Group = w.change
	if got := impact.CheckFit(&w.Snapshot, drain).Problem; got != "" {
		t.Error(got)
	}
}
