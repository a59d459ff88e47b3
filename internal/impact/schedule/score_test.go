package schedule_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolwright/poolwright/internal/cluster"
	f "github.com/poolwright/poolwright/internal/cluster/fixture"
	"github.com/poolwright/poolwright/internal/impact/schedule"
)

func TestBestNodes(t *testing.T) {
	const zone = corev1.LabelTopologyZone
	three := func(edits ...func(*corev1.Node)) nodes {
		return nodes{f.Node("n1", "a", edits...), f.Node("n2", "a"), f.Node("n3", "b")}
	}
	// A pod that asks for zero changes no score for resources.
	nothing, onlyCPU, busy := f.Wants("cpu=0,memory=0"), f.Wants("cpu=1,memory=0"), f.Wants("cpu=3")
	soft := f.Tainted("old", corev1.TaintEffectPreferNoSchedule)
	prefersZoneB := func(pod *cluster.Pod) {
		terms := []corev1.PreferredSchedulingTerm{{Weight: 1, Preference: f.Term(zone, corev1.NodeSelectorOpIn, "b")}}
		pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{PreferredDuringSchedulingIgnoredDuringExecution: terms}}
	}
	weighted := func(selector string) []corev1.WeightedPodAffinityTerm {
		term := corev1.PodAffinityTerm{TopologyKey: zone, LabelSelector: f.Selector(selector)}
		return []corev1.WeightedPodAffinityTerm{{Weight: 10, PodAffinityTerm: term}}
	}
	likesDB := func(pod *cluster.Pod) {
		near := &corev1.PodAffinity{PreferredDuringSchedulingIgnoredDuringExecution: weighted("app=db")}
		pod.Spec.Affinity = &corev1.Affinity{PodAffinity: near}
	}
	avoidsP := func(pod *cluster.Pod) {
		anti := &corev1.PodAntiAffinity{PreferredDuringSchedulingIgnoredDuringExecution: weighted("app=p")}
		pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: anti}
	}
	anyway := func(c *corev1.TopologySpreadConstraint) { c.WhenUnsatisfiable = corev1.ScheduleAnyway }
	for _, tc := range []struct {
		name  string
		nodes nodes
		// The first pod is the one to place.
		pods pods
		want string
	}{
		{"a tie", three(), pods{f.Pod("p", "")}, "n1 n2 n3"},
		{"no room", three(), pods{f.Pod("p", "", f.Wants("cpu=5"))}, ""},
		{"the larger node", three(f.Has("cpu=8")), pods{f.Pod("p", "", busy)}, "n1"},
		{"a pod with no requests takes a little", three(), pods{f.Pod("p", ""), f.Pod("db", "n1")}, "n2 n3"},
		{"balance", nodes{f.Node("n1", "a", f.Has("memory=4Gi")), f.Node("n2", "a", f.Has("memory=4Gi"))},
			pods{f.Pod("p", "", onlyCPU), f.Pod("a", "n1", onlyCPU), f.Pod("b", "n2", f.Wants("cpu=0,memory=1Gi"))}, "n2"},
		{"a soft taint outweighs room", three(soft), pods{f.Pod("p", ""), f.Pod("a", "n2", busy), f.Pod("b", "n3", busy)}, "n2 n3"},
		{"a tolerated soft taint", three(soft), pods{f.Pod("p", "", f.Tolerates("old"))}, "n1 n2 n3"},
		{"a preferred zone", three(), pods{f.Pod("p", "", prefersZoneB), f.Pod("a", "n3", busy)}, "n3"},
		{"a preferred neighbour", three(), pods{f.Pod("p", "", likesDB), f.Pod("db", "n1", busy)}, "n2"},
		{"a pod that avoids it", three(), pods{f.Pod("p", ""), f.Pod("db", "n1", nothing, avoidsP)}, "n3"},
		{"a pod that needs it", three(), pods{f.Pod("p", ""), f.Pod("db", "n1", busy, f.Near(host, "app=p"))}, "n1"},
		{"replicas spread by default", three(), pods{f.Pod("p-0", ""), f.Pod("p-1", "n1", nothing)}, "n3"},
		{"a Job's pods do not", three(),
			pods{f.Pod("p-0", "", f.OwnedBy("Job")), f.Pod("p-1", "n1", nothing, f.OwnedBy("Job"))}, "n1 n2 n3"},
		{"its own spread replaces the default", three(),
			pods{f.Pod("p-0", "", f.Spreads(host, anyway)), f.Pod("p-1", "n1", nothing)}, "n2 n3"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			c := schedule.New(schedule.Objects{Nodes: tc.nodes, Pods: tc.pods})
			random := rand.New(rand.NewPCG(1, 1))
			var picked []string
			for range 50 {
				if node := c.Pick(c.Pods()[0], random); node != nil {
					picked = append(picked, node.Object.Name)
				}
			}
			slices.Sort(picked)
			if got := strings.Join(slices.Compact(picked), " "); got != tc.want {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}

// The new nodes are a fifth of the cluster, and do not fill a whole number of blocks.
func TestPickFillsTheEmptyNodesOfALargeClusterEvenly(t *testing.T) {
	var objects schedule.Objects
	for i := range 1600 {
		node := fmt.Sprint("n", i)
		objects.Nodes = append(objects.Nodes, f.Node(node, "a"))
		objects.Pods = append(objects.Pods, f.Pod(fmt.Sprint("old-", i), node, f.Wants("cpu=3")))
	}
	for i := range 2000 {
		objects.Pods = append(objects.Pods, f.Pod(fmt.Sprint("job-", i), "", f.OwnedBy("Job"), f.Wants("cpu=250m")))
	}
	c, random := schedule.New(objects), rand.New(rand.NewPCG(1, 1))
	var added []*schedule.Node
	for range 400 {
		added = append(added, c.Add(f.Node("", "a")))
	}
	for _, p := range c.Pods()[1600:] {
		c.Place(p, c.Pick(p, random))
	}
	total, most := 0, 0
	for _, n := range added {
		total, most = total+len(n.Pods()), max(most, len(n.Pods()))
	}
	if total != 2000 || most > 8 {
		t.Errorf("the new nodes got %d of the pods, and one got %d", total, most)
	}
}

func TestPickLooksPastASampleOfTaintedNodes(t *testing.T) {
	var old nodes
	for i := range 500 {
		old = append(old, f.Node(fmt.Sprint("n", i), "a", f.Tainted("old", corev1.TaintEffectPreferNoSchedule)))
	}
	c := schedule.New(schedule.Objects{Nodes: old, Pods: pods{f.Pod("p", "")}})
	fresh := c.Add(f.Node("", "a"))
	if got := c.Pick(c.Pods()[0], rand.New(rand.NewPCG(1, 1))); got != fresh {
		t.Errorf("got %s", got.Object.Name)
	}
}
