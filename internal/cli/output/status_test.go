package output

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/charmbracelet/x/ansi"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/status"
)

func sampleStatus() *status.Status {
	size := func(nodes int, cpu, memory float64) *plan.Size {
		return &plan.Size{Nodes: nodes, CPU: float64(2 * nodes), Memory: int64(nodes) << 33, CPURequested: &cpu, MemoryRequested: &memory}
	}
	old := status.Image{ID: "ami-0a000000000000001", Name: "old", Created: time.Date(2026, 6, 1, 0, 0, 0, 0, time.UTC), AgeDays: new(214)}
	current := status.Image{ID: "ami-0a000000000000002", Name: "new", Created: time.Date(2026, 12, 1, 0, 0, 0, 0, time.UTC), AgeDays: new(31)}
	web := &status.Pool{
		Name: "web", Exists: true, Min: 2, Max: 10, Desired: 4, Running: 4, Ready: new(3), Outdated: 2, Action: plan.Roll,
		Rollout: "2 nodes to go", Taints: []string{}, Launches: &current,
		Inventory: status.Inventory{
			Machines: 4, Spot: new(1), Capacity: size(3, 0.42, 0.91),
			Kubelets: []status.Kubelet{
				{Version: "v1.31.9-eks-113cf36", Count: 2, MinorsBehind: new(3), Skew: status.AtLimit},
				{Version: "v1.34.2-eks-ecaa3a6", Count: 1, MinorsBehind: new(0), Skew: status.WithinLimit},
			},
			Images:       []status.ImageCount{{Image: old, Count: 2}, {Image: current, Count: 2}},
			MachineTypes: []status.MachineType{{Name: "m6i.large", Count: 3}, {Name: "m5.large", Count: 1}},
		},
	}
	db := &status.Pool{
		Name: "db", Exists: true, Min: 1, Max: 1, Desired: 1, Running: 1, Action: plan.None, Inventory: status.Inventory{Machines: 1},
		Taints: []string{"a=b:NoSchedule", "\x1bc:NoExecute", "dedicated=database:NoSchedule"},
	}
	absent := &status.Pool{Name: "new", Taints: []string{}, Action: plan.Create}
	prod := &status.Cluster{Name: "prod", Context: "sim", Version: "v1.34.1", Pools: []*status.Pool{web, absent}}
	away := &status.Cluster{Name: "away", Error: "the cluster \x1b[2Jaway cannot be reached", Pools: []*status.Pool{db}}
	found := &status.Status{LeftOut: []plan.LeftOut{{Cluster: "far", Error: "no token\nat all"}}}
	for _, c := range []*status.Cluster{prod, away} {
		c.Location, found.Clusters, found.Pools = "us-east-1", append(found.Clusters, c), append(found.Pools, c.Pools...)
		for _, pool := range c.Pools {
			pool.Cluster, pool.Backend, pool.Location = c.Name, v1.BackendASG, c.Location
		}
	}
	varied := status.Inventory{Machines: 300, Spot: new(299), Capacity: size(300, 1.2, 0.001), Kubelets: []status.Kubelet{
		{Version: "v1.30.1-a", Count: 100, MinorsBehind: new(4), Skew: status.PastLimit},
		{Version: "v1.35.0\x1b", Count: 200, MinorsBehind: new(-1), Skew: status.PastLimit},
	}, Images: []status.ImageCount{{Image: status.Image{Name: "Bottlerocket OS 1.50.0 (aws-k8s-1.34)\x07"}, Count: 300}}}
	for i := range 6 {
		varied.MachineTypes = append(varied.MachineTypes, status.MachineType{Name: fmt.Sprintf("c%d.xlarge", i), Count: 50})
	}
	prod.Groups = []status.Group{
		{Name: "web", Manager: "Karpenter", Ready: 300, Inventory: varied},
		{Name: "machine=2cpu-8Gi+node-role.kubernetes.io/ingress+team=\x1bpayments", Ready: 1, Inventory: status.Inventory{Machines: 1}},
		{Name: "legacy", Manager: "Poolwright", Ready: 2, Inventory: status.Inventory{Machines: 2, Kubelets: []status.Kubelet{
			{Version: "v1.34.1-gke.1", Count: 1}, {Version: "v1.34.1-gke.2", Count: 1},
		}}},
	}
	return found
}

func TestStatusMatchesGoldenFiles(t *testing.T) {
	for format, name := range map[Format]string{Text: "status.txt", JSON: "status.json"} {
		var got strings.Builder
		if err := (Stream{Writer: &got}).Status(format, sampleStatus()); err != nil {
			t.Fatal(err)
		}
		golden(t, name, got.String())
	}
}

func TestColourAddsNothingToAStatusButColour(t *testing.T) {
	var plain, coloured strings.Builder
	for _, stream := range []Stream{{Writer: &plain}, {Writer: &coloured, Colour: true}} {
		if err := stream.Status(Text, sampleStatus()); err != nil {
			t.Fatal(err)
		}
	}
	if stripped := ansi.Strip(coloured.String()); stripped != plain.String() || stripped == coloured.String() {
		t.Errorf("with colour:\n%s\nwithout:\n%s", &coloured, &plain)
	}
	if width := widest(strings.Split(plain.String(), "\n")); width > statusWidth {
		t.Errorf("a line has %d columns:\n%s", width, &plain)
	}
}
