package impact_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/cluster"
	f "github.com/poolwright/poolwright/internal/cluster/fixture"
	"github.com/poolwright/poolwright/internal/impact"
)

func TestPreemption(t *testing.T) {
	one, two, three := f.Wants("cpu=1"), f.Wants("cpu=2"), f.Wants("cpu=3")
	spare, high := f.Priority(-10), f.Priority(1000)
	// shrink takes n1 away, and with it one of api's pods. The other pod stays on n0.
	shrink := func(most int, api []f.Edit, other string, nodes string, edits ...f.Edit) func(*world) {
		return func(w *world) {
			w.run("api", "n0 n1", append(api, one)...)
			w.run(other, nodes, edits...)
			w.change.Removal.Nodes, w.change.NewTemplate = []string{"n1"}, false
			w.size(1, most)
		}
	}
	never := func(pod *cluster.Pod) { pod.Spec.PreemptionPolicy = new(corev1.PreemptNever) }
	bare := func(pod *cluster.Pod) { pod.OwnerReferences = nil }
	urgent := []f.Edit{high}
	runCases(t, []checkCase{
		{"placeholders give way", shrink(1, nil, "spare", "n0 n1", three, spare),
			findings{"preempted spare": "will give way to pods of higher priority, and stay Pending (2 pods)"}},
		{"a placeholder that moves finds no room", shrink(1, nil, "spare", "n0 n1", two, spare), findings{"preempted spare": "(1 pod)"}},
		{"placeholders that fit", shrink(1, nil, "spare", "n0 n1", one, spare), nil},
		{"the pool grows for placeholders", shrink(3, nil, "spare", "n0 n1", three, spare), nil},
		{"but not below the autoscaler's cutoff", shrink(3, nil, "spare", "n0 n1", three, f.Priority(-11)), findings{"preempted spare": ""}},
		{"equal priorities", shrink(1, nil, "batch", "n0", three), findings{"no-capacity api": ""}},
		{"a pod that never preempts", shrink(1, []f.Edit{never}, "spare", "n0", three, spare), findings{"no-capacity api": ""}},
		{"an ordinary pod that stays", shrink(1, urgent, "batch", "n0", three), findings{"preempted batch": "will give way"}},
		{"an ordinary pod that moves", shrink(1, urgent, "batch", "n0 n1", f.Wants("cpu=1500m")), findings{"no-capacity batch": "(1 pod)"}},
		{"a victim with no controller", shrink(1, urgent, "lone", "n0", three, bare), findings{"preempted lone-2": "be lost"}},
		{"the pool grows first", shrink(2, urgent, "lone", "n0", three, bare), nil},
		{"a Pending placeholder takes no room", func(w *world) {
			shrink(1, nil, "batch", "n0", one)(w)
			w.Pods = append(w.Pods, f.Pod("spare", "", two, spare))
		}, nil},
		{"a victim finds another node", func(w *world) {
			shrink(1, []f.Edit{high, f.Selects("tier=web")}, "batch", "n0", three)(w)
			w.Nodes = append(w.Nodes, newNode("other", "a", withoutTier))
		}, nil},
		{"a victim preempts in turn", func(w *world) {
			shrink(1, []f.Edit{high, f.Selects("tier=web")}, "batch", "n0", three)(w)
			w.Nodes = append(w.Nodes, newNode("other", "a", withoutTier))
			w.run("spare", "other", three, spare)
		}, findings{"preempted spare": "(1 pod)"}},
		{"a new image leaves room for placeholders", func(w *world) {
			w.run("api", "n0 n0 n0 n0", one)
			w.run("spare", "n1", f.Wants("cpu=4"), spare)
		}, findings{"single-replica spare": ""}},
	})
}

func TestPreemptedIsReportedOnTheGroupThatCausesIt(t *testing.T) {
	w := newWorld("a")
	w.Nodes = append(w.Nodes, newNode("other", "a"))
	w.run("api", "n0 n0", f.Wants("cpu=1"), f.Priority(1000))
	w.run("batch", "other", f.Wants("cpu=4"))
	w.size(0, 0)
	report := impact.Check(&w.Snapshot, []impact.NodeGroupChange{{Nodes: []string{"other"}}, *w.change})
	if got := report[1].Findings; len(report[0].Findings) > 0 || len(got) != 1 || got[0].Code != v1.Preempted || got[0].Blocks() {
		t.Errorf("got %+v", report)
	}
}
