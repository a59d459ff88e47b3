package output

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"golang.org/x/net/html"
	"pgregory.net/rapid"

	"github.com/poolwright/poolwright/internal/capacity"
	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/status"
)

func renderStatus(t rapid.TB, found *status.Status) string {
	var page strings.Builder
	if err := (Stream{Writer: &page}).Status(HTML, found); err != nil {
		t.Fatal(err)
	}
	return page.String()
}

func statusPageOf(t rapid.TB, found *status.Status) *html.Node {
	return parsePage(t, renderStatus(t, found))
}

// calmStatus has one pool, with nothing to look into.
func calmStatus() *status.Status {
	nodes := []plan.Node{drawable("a", "a", 500), drawable("b", "b", 500)}
	pools := []*status.Pool{{
		Cluster: "prod", Name: "web", Exists: true, Action: plan.None, Desired: 2, Running: 2, Ready: new(2),
		Inventory: status.Inventory{
			Machines: 2, Nodes: nodes, Capacity: new(capacity.SizeOf(nodes)),
			Kubelets: []status.Kubelet{{Version: "v1.34.1", Count: 2, MinorsBehind: new(0), Skew: status.WithinLimit}},
		},
	}}
	return &status.Status{Pools: pools, Clusters: []*status.Cluster{{Name: "prod", Pools: pools}}}
}

func TestStatusPageGoesByTheWorst(t *testing.T) {
	// Each is worse than those before it, and is tried with them and without.
	steps := []struct {
		spoil             func(*status.Status)
		tone, want, alert string
	}{
		{func(s *status.Status) {
			s.Dependencies = []status.Dependency{{Kind: "Hosts", Name: "a", Action: plan.Create}}
		},
			"caution", "~ Changes pending", "~ Hosts a: not created"},
		{func(s *status.Status) { s.Pools[0].Action = plan.Roll }, "caution", "~ Changes pending", "~ prod/web: to roll"},
		{func(s *status.Status) { s.Pools[0].Kubelets[0].Skew = status.AtLimit },
			"caution", "! Kubelets at the skew limit", "! prod/web: 2 kubelets at the skew limit"},
		{func(s *status.Status) { s.Pools[0].Rollout = "1 node to go" },
			"caution", "! Rollout unfinished", "! prod/web: in rollout, 1 node to go"},
		{func(s *status.Status) { s.Pools[0].Desired = 3 }, "caution", "! Nodes not Ready", "! prod/web: 2 of 3 nodes Ready"},
		{func(s *status.Status) { s.Clusters[0].Warnings = []string{"no pods"} }, "caution", "? Partly read", "? Cluster prod: no pods"},
		{func(s *status.Status) { s.Pools[0].Kubelets[0].Skew = status.PastLimit },
			"danger", "✗ Kubelets past the skew limit", "✗ prod/web: 2 kubelets past the skew limit"},
		{func(s *status.Status) { s.Clusters[0].Error = "down" },
			"danger", "? Incomplete", "? Cluster prod: its nodes were not read: down"},
		{func(s *status.Status) { s.LeftOut = []plan.LeftOut{{Cluster: "eu", Error: "down"}} },
			"danger", "? Incomplete", "? The cluster eu is left out: down"},
	}
	together := calmStatus()
	wantWords(t, statusPageOf(t, together), "h1", "✓ Up to date")
	wantWords(t, statusPageOf(t, together), ".summary", "1 cluster, 1 pool, 2 machines.")
	for _, step := range steps {
		for _, found := range []*status.Status{calmStatus(), together} {
			step.spoil(found)
			page := statusPageOf(t, found)
			wantWords(t, page, "h1", step.want)
			top := elements(page, ".verdict")[0]
			if class, alerts := attribute(top, "class"), wordsIn(top, "li"); class != "verdict "+step.tone || alerts[0] != step.alert {
				t.Errorf("%s has the class %q and the alerts %q", step.want, class, alerts)
			}
		}
	}
}

func TestStatusPageOfAClusterAloneSaysNothingOfFiles(t *testing.T) {
	c := &status.Cluster{Name: "prod"}
	found := &status.Status{Clusters: []*status.Cluster{c}}
	wantWords(t, statusPageOf(t, found), "h1", "! No node groups")
	c.Groups = []status.Group{{Name: "a", Ready: 2, Inventory: calmStatus().Pools[0].Inventory}}
	synctest.Test(t, func(t *testing.T) {
		wantWords(t, statusPageOf(t, found), ".verdict",
			"Poolwright status ✓ Nodes Ready 1 cluster, 1 node group, 2 machines. Read on 2000-01-01 at 00:00 UTC.")
	})
	c.Groups[0].Ready = 1
	wantWords(t, statusPageOf(t, found), "h1", "! Nodes not Ready")
}

func TestStatusPageFoldsTroublesButNotWhatWasNotRead(t *testing.T) {
	found := &status.Status{}
	for i := range 10 {
		pools := []*status.Pool{{Name: "web", Exists: true, Action: plan.Roll}}
		found.Clusters = append(found.Clusters,
			&status.Cluster{Name: fmt.Sprint(i), Error: "down", Warnings: []string{"no images"}, Pools: pools})
	}
	alerts := wordsIn(elements(statusPageOf(t, found), ".verdict")[0], "li")
	if len(alerts) != 23 || alerts[22] != "~ 2/web: to roll, and 7 more like these" {
		t.Errorf("the alerts are %q", alerts)
	}
}

func TestStatusPageShowsEachGroupsInventory(t *testing.T) {
	cards := wordsIn(statusPageOf(t, sampleStatus()), "article")
	for i, want := range map[int]string{
		0: "web (asg, us-east-1) at the skew limit 1 not Ready in rollout Rollout: 2 nodes to go " +
			"Ready nodes 3 of 4 4 running, 2 outdated 4 desired, size 2-10 CPU 6 cores 42% requested Memory 24 GiB 91% requested " +
			"Spot 25% 1 of 4 machines Kubelet v1.31.9-eks-113cf36 ×2 3 minor versions behind v1.34.2-eks-ecaa3a6 ×1 no skew not known ×1 " +
			"Image ami-0a000000000000001 ×2 214 days old ami-0a000000000000002 ×2 31 days old " +
			"→ ami-0a000000000000002 for new machines; 31 days old Machines m6i.large ×3 m5.large ×1",
		1: "new (asg, us-east-1) not created",
		5: "db (asg, us-east-1) up to date Ready nodes not known 1 running, 0 outdated 1 desired, size 1-1 " +
			"CPU not known Memory not known Spot not known Kubelet not known Image not known Machines not known ×1 " +
			`Taints a=b:NoSchedule \x1bc:NoExecute dedicated=database:NoSchedule`,
	} {
		if cards[i] != want {
			t.Errorf("got\n%s\nwant\n%s", cards[i], want)
		}
	}
}

func TestStatusPageKeepsTextAsText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		count := rapid.SampledFrom([]int{1, rowsInPool + 1}).Draw(t, "nodes")
		wantOnlyText(t, func(text string) string {
			in := status.Inventory{
				Machines: count, Nodes: slices.Repeat([]plan.Node{drawable(text, text, 500)}, count),
				Kubelets: []status.Kubelet{{Version: text, Count: 1}}, MachineTypes: []status.MachineType{{Name: text, Count: 1}},
				Images: []status.ImageCount{{Image: status.Image{Name: text}, Count: 1}},
			}
			pools := []*status.Pool{{
				Name: text, Location: text, Exists: true, Rollout: text, Taints: []string{text},
				Launches: &status.Image{ID: text + "2"}, Inventory: in,
			}}
			return renderStatus(t, &status.Status{
				Pools: pools, LeftOut: []plan.LeftOut{{Cluster: text, Error: text}},
				Dependencies: []status.Dependency{{Kind: text, Name: text, Exists: true, SelfLink: text, CreationTimestamp: text}},
				Clusters: []*status.Cluster{{
					Name: text, Location: text, Context: text + "2", Version: text, Error: text, Warnings: []string{text},
					Pools: pools, Groups: slices.Repeat([]status.Group{{Name: text, Manager: text, Inventory: in}}, indexFrom),
				}},
			})
		})
	})
}
