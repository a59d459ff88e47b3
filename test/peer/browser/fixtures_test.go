//go:build peer

package browser

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/capacity"
	"github.com/poolwright/poolwright/internal/cli/output"
	"github.com/poolwright/poolwright/internal/impact"
	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/status"
	"github.com/poolwright/poolwright/test/harness"
)

// nodes returns so many over three zones, filled by a fixed sequence.
func nodes(count int, machineType string) []plan.Node {
	random := rand.New(rand.NewPCG(uint64(count), uint64(len(machineType))))
	all := make([]plan.Node, count)
	for i := range all {
		all[i] = plan.Node{
			Name: fmt.Sprintf("ip-10-0-%d-%d.ec2.internal", i/250, i%250), Zone: "us-east-1" + string(rune('a'+i%3)),
			MachineType: machineType, Spot: i%4 == 3, Allocatable: plan.Amounts{MilliCPU: 4000, Memory: 16 << 30},
			Requested: &plan.Amounts{MilliCPU: 600 + random.Int64N(3400), Memory: (3 + random.Int64N(11)) << 30},
		}
	}
	return all
}

// pool replaces the first of its nodes, as many as go.
func pool(name string, count, going int) plan.Resource {
	r := plan.Resource{
		Kind: v1.KindWorkerPool, Cluster: "prod", Name: name, Backend: v1.BackendASG, Location: "us-east-1", Action: plan.None,
		Nodes:    plan.Nodes{Current: count, Target: count, Outdated: going, AtOnce: min(going, 2)},
		Machines: &plan.Machines{Before: nodes(count, "m5.xlarge"), After: nodes(count, "m5.xlarge"), AfterKnown: true},
		Cost:     &plan.Cost{Currency: "USD", Before: 140.16 * float64(count), After: 140.16*float64(count) - 21.02*float64(going)},
	}
	for i, launched := range nodes(going, "m7g.xlarge") {
		launched.Name = ""
		r.Machines.Before[i].Removed, r.Machines.After[i] = true, launched
	}
	if going > 0 {
		r.Action, r.Strategy, r.Order = plan.Roll, plan.InPlace, 1
		r.Changes = []backend.Change{change("machineTypes", []any{"m5.xlarge"}, []any{"m7g.xlarge"}, backend.Roll, "")}
		r.Impact = plan.Impact{Checked: true, Nodes: going, Pods: 9 * going}
	}
	return r
}

func change(path string, from, to any, effect backend.Effect, note string) backend.Change {
	return backend.Change{Path: path, From: from, To: to, Disruption: backend.Disruption{Effect: effect}, Note: note}
}

func planOf(t testing.TB, resources ...plan.Resource) *plan.Plan {
	t.Helper()
	total := &plan.Cost{Currency: "USD"}
	for i, r := range resources {
		resources[i].Order *= i + 1
		resources[i].Capacity = capacity.Of(r.Machines)
		if r.Cost != nil {
			total.Before, total.After = total.Before+r.Cost.Before, total.After+r.Cost.After
		}
	}
	p, err := plan.New(resources)
	harness.Must(t, err)
	p.Capacity, p.Cost = capacity.Total(p), total
	return p
}

func pageOf(t testing.TB, p *plan.Plan) string {
	t.Helper()
	var page strings.Builder
	harness.Must(t, output.Stream{Writer: &page}.Plan(output.HTML, p))
	return page.String()
}

// mixedPlan has something of everything that a page can show.
func mixedPlan(t testing.TB) *plan.Plan {
	web := pool("web", 6, 4)
	web.Changes = append(web.Changes,
		change("image", "ami-0a000000000000002", "ami-0a000000000000003", backend.Roll, "the architecture changed"),
		change("labels.tier", nil, "frontend", backend.Live, ""), change("tags.team", "shop", nil, backend.Live, ""),
		change("bootstrap", nil, nil, backend.Roll, "parts[0] changed"))
	web.Notes = []string{"a newer image exists; poolwright pin writes it into the file"}
	web.Cost.Assumptions = []string{"Spot nodes cost what they do now"}
	web.Impact.Findings = []impact.Finding{
		impact.NewFinding(v1.Unschedulable, "Deployment/shop/api",
			"needs kubernetes.io/arch=amd64; no node will have it", "keep an amd64 pool"),
		impact.NewFinding(v1.Unschedulable, "Deployment/billing/ledger",
			"needs kubernetes.io/arch=amd64; no node will have it", "keep an amd64 pool"),
		impact.NewFinding(v1.UnmanagedPod, "Pod/shop/debug", "no controller will bring it back", ""),
		impact.NewFinding(v1.LocalData, "StatefulSet/shop/cache", "2 pods lose emptyDir data", ""),
	}
	web.Impact.Findings[2].Allowed = true

	batch := pool("batch", 90, 60)
	batch.Wave, batch.WindowOpens = 1, time.Date(2030, 3, 2, 2, 0, 0, 0, time.UTC)
	batch.Impact.Findings = []impact.Finding{
		impact.NewFinding(v1.LocalData, "Deployment/billing/invoices", "1 pod loses emptyDir data", "keep it on a volume"),
		impact.NewFinding(v1.LocalData, "Node/ip-10-0-0-1.ec2.internal", "its local disks are lost", "keep it on a volume"),
	}

	unread := pool("gpu", 2, 2)
	unread.Wave, unread.Cost, unread.Impact = 1, nil, plan.Impact{Reason: "the cluster does not answer", Nodes: 2}
	unread.Machines.After, unread.Machines.AfterKnown = nil, false
	for i := range unread.Machines.Before {
		unread.Machines.Before[i].Requested = nil
	}

	old := pool("old", 2, 2)
	old.Wave, old.Action, old.Changes, old.Machines.After, old.Cost.After = 1, plan.Delete, nil, nil, 0

	p := planOf(t, web, batch, unread, old, pool("system", 3, 0), pool("ingress", 30, 0))
	p.LeftOut = []plan.LeftOut{{Cluster: "staging", Error: "the credentials have expired"}}
	p.Digest, p.Cost.Assumptions = "", []string{"leaves out 1 resource with no known cost"}
	p.UnmatchedAllowances = []string{"local-data:Deployment/shop/gone"}
	p.SnapshotAge = "The cluster is as in a snapshot taken 3h ago, on 2030-03-01 at 09:12 UTC."
	return p
}

// sayingEverywhere puts a text wherever a file, a cloud or a cluster can.
func sayingEverywhere(t testing.TB, text string) *plan.Plan {
	resources := []plan.Resource{pool(text, 2, 1), pool(text, 20, 10), pool(text, 1, 1), pool(text, 1, 1), pool(text, 1, 0)}
	for i := range resources {
		r := &resources[i]
		r.Cluster, r.Location, r.Account, r.CloudName = text, text, text, text
		r.Cost.Currency, r.Cost.Assumptions = text, []string{text}
		for _, side := range [][]plan.Node{r.Machines.Before, r.Machines.After} {
			for n := range side {
				side[n].Name, side[n].Zone, side[n].MachineType = text, text, text
			}
		}
		if r.Action != plan.None {
			r.Notes, r.Replaces = []string{text}, []string{text}
			r.Changes = []backend.Change{change(text, text, map[string]any{text: text}, backend.Live, text),
				change(text, nil, nil, backend.Roll, text)}
			r.Impact.Findings = []impact.Finding{
				impact.NewFinding(v1.Unschedulable, "Pod/"+text+"/"+text, text, text),
				impact.NewFinding(v1.LocalData, "Pod/"+strings.Repeat("n", 63)+"/"+text, text, text),
			}
		}
	}
	resources[2].Kind, resources[2].Summary, resources[3].Impact.Reason = text, text, text
	p := planOf(t, resources...)
	p.LeftOut, p.UnmatchedAllowances = []plan.LeftOut{{Cluster: text, Error: text}}, []string{text}
	return p
}

// largePlan replaces 5,000 nodes in so many pools, with 5,000 findings in 100 namespaces.
func largePlan(t testing.TB, pools int) *plan.Plan {
	const size = 5000
	resources := make([]plan.Resource, pools)
	for i := range resources {
		resources[i] = pool(fmt.Sprint("pool-", i), size/pools, size/pools)
	}
	for i := range size {
		code := []v1.FindingCode{v1.Unschedulable, v1.LocalData}[i/pools%2]
		found := &resources[i%pools].Impact.Findings
		*found = append(*found, impact.NewFinding(code, fmt.Sprintf("Deployment/team-%d/service-%d", i%100, i),
			"shares too little room with other workloads: between them, at least 1 pod will find none", "raise the group's size"))
	}
	return planOf(t, resources...)
}

func inventory(count int, kubelet status.Kubelet) status.Inventory {
	running := nodes(count, "m5.xlarge")
	kubelet.Count = count
	return status.Inventory{
		Machines: count, Nodes: running, Capacity: new(capacity.SizeOf(running)), Spot: new(count / 4), Kubelets: []status.Kubelet{kubelet},
		Images:       []status.ImageCount{{Image: status.Image{ID: "ami-0a000000000000001", AgeDays: new(61)}, Count: count}},
		MachineTypes: []status.MachineType{{Name: "m5.xlarge", Count: count}},
	}
}

var currentKubelet = status.Kubelet{Version: "v1.34.2-eks-ecaa3a6", MinorsBehind: new(0), Skew: status.WithinLimit}

func runningPool(name string, count int) *status.Pool {
	return &status.Pool{
		Name: name, Backend: v1.BackendASG, Location: "us-east-1", Exists: true, Action: plan.None,
		Min: 1, Max: 2 * count, Desired: count, Running: count, Ready: &count, Inventory: inventory(count, currentKubelet),
	}
}

// mixedStatus has something of everything that a status can show. Each of its names ends in the suffix.
func mixedStatus(suffix string) *status.Status {
	web, batch, unread := runningPool("web"+suffix, 6), runningPool("batch"+suffix, 90), runningPool("db"+suffix, 2)
	web.Action, web.Outdated, web.Ready, web.Rollout = plan.Roll, 4, new(5), "4 nodes to go, draining ip-10-0-0-1.ec2.internal"+suffix
	web.Launches = &status.Image{ID: "ami-0a000000000000002" + suffix, AgeDays: new(3)}
	batch.Taints = []string{"dedicated=batch" + suffix + ":NoSchedule"}
	unread.Ready, unread.Nodes, unread.Capacity, unread.Kubelets = nil, nil, nil, nil
	old := status.Kubelet{Version: "v1.31.9" + suffix, MinorsBehind: new(3), Skew: status.AtLimit}
	prod := &status.Cluster{
		Name: "prod" + suffix, Location: "us-east-1", Version: "v1.34.1" + suffix,
		Pools:  []*status.Pool{web, batch, {Name: "gpu", Backend: v1.BackendEKS, Location: "us-east-1"}},
		Groups: []status.Group{{Name: "default" + suffix, Manager: "Karpenter", Ready: 3, Inventory: inventory(3, old)}},
	}
	edge := &status.Cluster{Name: "edge" + suffix, Error: "the API server does not answer" + suffix, Pools: []*status.Pool{unread}}
	return &status.Status{
		Pools: append(edge.Pools, prod.Pools...), Clusters: []*status.Cluster{prod, edge},
		LeftOut: []plan.LeftOut{{Cluster: "staging" + suffix, Error: "the credentials have expired"}},
		Dependencies: []status.Dependency{{
			Kind: "SoleTenantGroup", Name: "hosts" + suffix, Exists: true, Action: plan.None, CreationTimestamp: "2030-01-02T03:04:05Z",
			SelfLink: "https://www.googleapis.com/compute/v1/projects/acme/zones/us-central1-a/nodeGroups/hosts" + suffix,
		}},
	}
}

// largeStatus has 5,000 nodes in so many pools.
func largeStatus(pools int) *status.Status {
	c := &status.Cluster{Name: "prod", Version: "v1.34.1"}
	for i := range pools {
		c.Pools = append(c.Pools, runningPool(fmt.Sprint("pool-", i), 5000/pools))
	}
	return &status.Status{Pools: c.Pools, Clusters: []*status.Cluster{c}}
}

func statusPageOf(t testing.TB, found *status.Status) string {
	t.Helper()
	var page strings.Builder
	harness.Must(t, output.Stream{Writer: &page}.Status(output.HTML, found))
	return page.String()
}
