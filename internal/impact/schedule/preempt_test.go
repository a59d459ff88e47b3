package schedule_test

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolwright/poolwright/internal/cluster"
	f "github.com/poolwright/poolwright/internal/cluster/fixture"
	"github.com/poolwright/poolwright/internal/impact/schedule"
)

func TestFindVictims(t *testing.T) {
	pod := func(name, node, cpu string, priority int32, edits ...f.Edit) *cluster.Pod {
		return f.Pod(name, node, append(edits, f.Wants("cpu="+cpu), f.Priority(priority))...)
	}
	started := func(at int64) f.Edit {
		return func(pod *cluster.Pod) { pod.Status.StartTime = new(metav1.Unix(at, 0)) }
	}
	never := func(pod *cluster.Pod) { pod.Spec.PreemptionPolicy = new(corev1.PreemptNever) }
	port, full := f.Listens("", 80, "TCP"), pod("full", "n2", "4", 100)
	for _, tc := range []struct {
		name string
		// The first pod is the one that preempts. Each node has 4 CPUs.
		pods           pods
		onlyExpendable bool
		want           string
	}{
		{name: "equal priority", pods: pods{pod("p", "", "1", 5), pod("a", "n1", "4", 5), full}},
		{name: "its policy forbids it", pods: pods{pod("p", "", "1", 5, never), pod("a", "n1", "4", 0), full}},
		{name: "a DaemonSet's pod", pods: pods{pod("p", "", "1", 5), pod("a", "n1", "4", 0, f.OwnedBy("DaemonSet")), full}},
		{name: "too little even so", pods: pods{pod("p", "", "2", 5), pod("a", "n1", "1", 0), pod("b", "n1", "3", 5), full}},
		{name: "a node that it does not match", pods: pods{pod("p", "", "1", 5, f.Selects("gpu=yes")), pod("a", "n1", "4", 0), full}},
		{name: "it needs the victim", pods: pods{pod("p", "", "1", 5, f.Near(host, "app=a")), pod("a", "n1", "4", 0), full}},
		{name: "the caller forbids it", pods: pods{pod("p", "", "1", 5), pod("a", "n1", "4", 0), full}, onlyExpendable: true},
		{name: "the caller allows it", pods: pods{pod("p", "", "1", 0), pod("a", "n1", "4", -1), full}, onlyExpendable: true, want: "n1 a"},
		{name: "no more than it takes", want: "n1 b a",
			pods: pods{pod("p", "", "2", 5), pod("a", "n1", "1", 1), pod("b", "n1", "1", 2), pod("c", "n1", "2", 3), full}},
		{name: "a small pod is spared", want: "n1 b", pods: pods{pod("p", "", "2", 5), pod("a", "n1", "1", 1), pod("b", "n1", "3", 2), full}},
		{name: "the younger pod", want: "n1 a",
			pods: pods{pod("p", "", "2", 5), pod("a", "n1", "2", 0, started(2)), pod("b", "n1", "2", 0, started(1)), full}},
		{name: "for a port", want: "n1 a", pods: pods{pod("p", "", "1", 5, port), pod("a", "n1", "1", 1, port), pod("b", "n1", "1", 0), full}},
		{name: "for anti-affinity", want: "n1 a",
			pods: pods{pod("p", "", "1", 5), pod("a", "n1", "1", 1, f.Apart(host, "app=p")), pod("b", "n1", "1", 0), full}},
		{name: "the node with the lowest victims", want: "n2 b c",
			pods: pods{pod("p", "", "4", 5), pod("a", "n1", "4", 1), pod("b", "n2", "2", 0), pod("c", "n2", "2", 0)}},
		{name: "the node with the fewest", want: "n2 c",
			pods: pods{pod("p", "", "4", 5), pod("a", "n1", "2", -5), pod("b", "n1", "2", -5), pod("c", "n2", "4", -5)}},
		{name: "the node with the youngest", want: "n2 b",
			pods: pods{pod("p", "", "4", 5), pod("a", "n1", "4", 0, started(1)), pod("b", "n2", "4", 0, started(2))}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			c := schedule.New(schedule.Objects{Nodes: nodes{f.Node("n1", "a"), f.Node("n2", "a")}, Pods: tc.pods})
			p := c.Pods()[0]
			before := c.Explain(p).String()
			node, victims := c.FindVictims(p, func(v *schedule.Pod) bool { return !tc.onlyExpendable || cluster.Expendable(v.Object) })
			if after := c.Explain(p); after == nil || after.String() != before {
				t.Errorf("the search changed the cluster: first %q, then %v", before, after)
			}
			var got []string
			if node != nil {
				got = append(got, node.Object.Name)
			}
			for _, victim := range victims {
				got = append(got, victim.Object.Name)
				c.Unplace(victim)
			}
			if strings.Join(got, " ") != tc.want || c.Find(p) != node {
				t.Errorf("got %q, want %q; it then fits %v", got, tc.want, c.Find(p))
			}
		})
	}
}
