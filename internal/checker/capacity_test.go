package checker_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/poolwright/poolwright/internal/checker"
	"github.com/poolwright/poolwright/internal/cluster"
	f "github.com/poolwright/poolwright/internal/cluster/fixture"
	"github.com/poolwright/poolwright/internal/impact"
	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/source"
	"github.com/poolwright/poolwright/internal/source/drain"
)

// loaded has three nodes of 4 CPUs and 16 GiB. Each web node has a pod of 1 CPU and 2 GiB, and batch-0 one of 2 CPUs and 8 GiB.
func loaded() *cluster.Snapshot {
	s := twoGroups(source.EKSLabel)
	run(s, "shop", []string{"web-0", "web-1"}, f.Wants("cpu=1,memory=2Gi"), f.Selects("role=web"))
	run(s, "job", []string{"batch-0"}, f.Wants("cpu=2,memory=8Gi"))
	run(s, "finished", []string{"web-0"}, f.Wants("cpu=3"), func(pod *cluster.Pod) { pod.Status.Phase = corev1.PodSucceeded })
	return s
}

func sized(nodes int, cpuRequested, memoryRequested float64) *plan.Size {
	return &plan.Size{
		Nodes: nodes, CPU: float64(4 * nodes), Memory: int64(nodes) << 34, CPURequested: &cpuRequested, MemoryRequested: &memoryRequested,
	}
}

func wantCapacity(t *testing.T, got *plan.Capacity, before, after *plan.Size, assumptions ...string) {
	t.Helper()
	if diff := cmp.Diff(&plan.Capacity{Before: *before, After: after, Assumptions: assumptions}, got); diff != "" {
		t.Error(diff)
	}
}

func TestCapacityOfEachGroup(t *testing.T) {
	result := checkEachGroup(t, loaded())
	wantCapacity(t, result.Resources[0].Capacity, sized(1, 0.5, 0.5), sized(1, 0.5, 0.5))
	wantCapacity(t, result.Resources[1].Capacity, sized(2, 0.25, 0.125), sized(2, 0.25, 0.125))
	wantCapacity(t, result.Capacity, sized(3, 0.333, 0.25), sized(3, 0.333, 0.25))
}

func TestCapacityAfterADrainIsTheClusters(t *testing.T) {
	const whole = "the figures are the whole cluster's, once the nodes that go are deleted"
	drained := func(names ...string) *plan.Capacity {
		s := loaded()
		changes, err := drain.Named(s, names)
		if err != nil {
			t.Fatal(err)
		}
		return checker.Check(t.Context(), checker.Request{Snapshot: s, Changes: changes}).Resources[0].Capacity
	}
	wantCapacity(t, drained("batch-0"), sized(3, 0.333, 0.25), sized(2, 0.5, 0.375), whole)
	wantCapacity(t, drained("web-0", "web-1"), sized(3, 0.333, 0.25), sized(1, 1, 0.75),
		whole, "the shares count 2 pods that no node has a place for")
}

func TestPodsCountWhereTheyLand(t *testing.T) {
	web, batch := []string{"web-0", "web-1"}, []string{"batch-0"}
	changes := []source.Change{
		{Name: "batch", Action: plan.Delete, Group: impact.NodeGroupChange{Nodes: batch, Removal: impact.Removal{Nodes: batch}}},
		{Name: "web", Action: plan.None, Group: impact.NodeGroupChange{Nodes: web}},
	}
	result := checker.Check(t.Context(), checker.Request{Snapshot: loaded(), Changes: changes})
	wantCapacity(t, result.Resources[0].Capacity, sized(1, 0.5, 0.5), &plan.Size{})
	wantCapacity(t, result.Resources[1].Capacity, sized(2, 0.25, 0.125), sized(2, 0.5, 0.375))
	wantCapacity(t, result.Capacity, sized(3, 0.333, 0.25), sized(2, 0.5, 0.375))

	changes = append(changes, source.Change{Name: "unfound", Action: plan.Delete, Unchecked: "its nodes are not known"})
	result = checker.Check(t.Context(), checker.Request{Snapshot: loaded(), Changes: changes})
	wantCapacity(t, result.Capacity, sized(3, 0.333, 0.25), nil, "leaves out 1 resource whose capacity is not known")
}
