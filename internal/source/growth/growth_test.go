package growth_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolwright/poolwright/internal/checker"
	"github.com/poolwright/poolwright/internal/cluster"
	f "github.com/poolwright/poolwright/internal/cluster/fixture"
	"github.com/poolwright/poolwright/internal/impact"
	"github.com/poolwright/poolwright/internal/source"
	"github.com/poolwright/poolwright/internal/source/drain"
	"github.com/poolwright/poolwright/internal/source/growth"
)

const uuid = "-2ec5a1b4-7f2e-11ee-b962-0242ac120002"

var now = time.Date(2026, time.March, 1, 12, 0, 0, 0, time.UTC)

func TestGroupsAreJoinedToTheirNodes(t *testing.T) {
	const gke = "https://www.googleapis.com/compute/v1/projects/p/zones/a/instanceGroups/gke-prod-web-1a2b3c4d-grp"
	const azure = "azure:///subscriptions/s/providers/Microsoft.Compute/virtualMachineScaleSets/aks-web-123-vmss/virtualMachines/0"
	const eksctl = "alpha.eksctl.io/cluster-name=prod,alpha.eksctl.io/nodegroup-name=web"
	for _, tc := range []struct {
		groups, node, labels, providerID string
		joined                           bool
	}{
		{groups: "eks-web" + uuid, labels: source.EKSLabel + "=web", joined: true},
		{groups: "eks-web-20260301120000" + uuid, labels: source.EKSLabel + "=web-20260301120000", joined: true},
		{groups: "eks-web-20260301" + uuid, labels: source.EKSLabel + "=web-20260301", joined: true},
		{groups: "eks-web-2" + uuid, labels: source.EKSLabel + "=web"},
		{groups: "eks-web" + uuid + " eks-web-0a1b2c3d-7f2e-11ee-b962-0242ac120002", labels: source.EKSLabel + "=web"},
		{groups: "eks" + uuid, labels: source.EKSLabel + "=web"},
		{groups: "web", labels: source.EKSLabel + "=web"},
		{groups: "eksctl-prod-nodegroup-web-NodeGroup-1AB2cd3", labels: eksctl, joined: true},
		{groups: "eksctl-prod-nodegroup-web-2-NodeGroup-1AB2cd3", labels: eksctl},
		{groups: "nodes-a.prod.example.com", labels: "kops.k8s.io/instancegroup=nodes-a", joined: true},
		{groups: "nodes-a.prod.example.com", labels: "kops.k8s.io/instancegroup=nodes-a," + cluster.NodePoolLabel + "=nodes-a"},
		{groups: gke, node: "gke-prod-web-1a2b3c4d-x7k2", joined: true},
		{groups: gke, node: "gke-prod-web-99999999-x7k2"},
		{groups: gke, node: "gke-prod-web-1a2b3c4d-x7k2", labels: corev1.LabelTopologyZone + "=b"},
		{groups: "AKS-web-123-vmss", providerID: azure, joined: true},
		{groups: "aks-web-12", providerID: azure},
	} {
		node := f.Node("n0", "a")
		for key, value := range f.Labels(tc.labels) {
			node.Labels[key] = value
		}
		node.Name, node.Spec.ProviderID = cmp.Or(tc.node, node.Name), tc.providerID
		s := &cluster.Snapshot{Time: now, Nodes: []*corev1.Node{node}}
		for name := range strings.FieldsSeq(tc.groups) {
			s.AutoscalerGroups = append(s.AutoscalerGroups, cluster.AutoscalerGroup{Name: name, Target: 1, Max: 3, Reported: now})
		}
		if got := growth.Add(s, nil); (len(got) > 0) != tc.joined {
			t.Errorf("%+v: got %+v", tc, got)
		}
	}
}

// fullGroup has nodes in zones a and b by turns, each filled by one pod, and an autoscaler that may add as many again.
func fullGroup(nodes int) *cluster.Snapshot {
	s := &cluster.Snapshot{Time: now}
	s.AutoscalerGroups = []cluster.AutoscalerGroup{{Name: "eks-web" + uuid, Target: nodes, Max: 2 * nodes, Reported: now.Add(-time.Minute)}}
	for i := range nodes {
		node := f.Node(fmt.Sprint("n", i), []string{"a", "b"}[i%2], f.Label(source.EKSLabel, "web"))
		s.Nodes, s.Pods = append(s.Nodes, node), append(s.Pods, f.Pod(fmt.Sprint("api-", i), node.Name, f.Wants("cpu=3")))
	}
	return s
}

type describer = func(*cluster.Snapshot) ([]source.Change, error)

func drains(names ...string) describer {
	return func(s *cluster.Snapshot) ([]source.Change, error) { return drain.Named(s, names) }
}

func losesZone(s *cluster.Snapshot) ([]source.Change, error) { return drain.Zone(s, "a") }

// replaces is another tool's replacement of the whole group by one of this size.
func replaces(cloudName string, count, bound int) describer {
	return func(s *cluster.Snapshot) ([]source.Change, error) {
		names := source.Names(s.Nodes)
		group := impact.NodeGroupChange{
			Nodes: names, Removal: impact.Removal{Nodes: names}, Scaling: impact.Scaling{Count: count, Max: count, Bound: bound},
		}
		if bound > 0 {
			group.Templates = cluster.TemplatesLike(s.Nodes)
		}
		return []source.Change{{Kind: "group", Name: "web", CloudName: cloudName, Group: group}}, nil
	}
}

func TestGrowthCountsOnlyWhereAnAutoscalerWouldAddTheNode(t *testing.T) {
	asItIs := func(*cluster.Snapshot) {}
	none := func(s *cluster.Snapshot) { s.AutoscalerGroups = nil }
	halted := func(s *cluster.Snapshot) { s.AutoscalerGroups[0].Halted = true }
	selfManaged := func(s *cluster.Snapshot) { s.AutoscalerGroups[0].Name = "workers" }
	unread := func(s *cluster.Snapshot) {
		s.AutoscalerGroups, s.Unread = nil, []cluster.Resource{cluster.AutoscalerStatus}
	}
	// runsOn puts the autoscaler's pod on n0. The other nodes have 1 CPU free.
	runsOn := func(ready corev1.ConditionStatus, edits ...f.Edit) func(*cluster.Snapshot) {
		return func(s *cluster.Snapshot) {
			pod := f.Pod("autoscaler-0", "n0", edits...)
			pod.Spec.Containers[0].Image = "example.com/cluster-autoscaler:v1"
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: ready}}
			s.Pods = append(s.Pods, pod)
		}
	}
	large := f.Wants("cpu=2")
	besideATag := func(s *cluster.Snapshot) ([]source.Change, error) {
		changes, err := drain.Named(s, []string{"n0"})
		return append(changes, source.Change{Kind: "group", Name: "web", Group: impact.NodeGroupChange{Nodes: source.Names(s.Nodes)}}), err
	}
	for name, tc := range map[string]struct {
		edit     func(*cluster.Snapshot)
		describe describer
		blocked  bool
		// warning is a part of what is said of growth that was not counted.
		warning string
	}{
		"a drain":                    {asItIs, drains("n0"), false, ""},
		"a drain of the whole group": {asItIs, drains("n0", "n1"), false, ""},
		"a drain beside a tag":       {asItIs, besideATag, false, ""},
		"a lost zone":                {asItIs, losesZone, false, ""},
		"no autoscaler":              {none, drains("n0"), true, ""},
		"at its maximum":             {func(s *cluster.Snapshot) { s.AutoscalerGroups[0].Max = 2 }, drains("n0"), true, ""},
		"one node short":             {func(s *cluster.Snapshot) { s.AutoscalerGroups[0].Max = 3 }, drains("n0", "n1"), true, ""},
		"asked for all already":      {func(s *cluster.Snapshot) { s.AutoscalerGroups[0].Target = 4 }, drains("n0"), true, ""},
		"backing off":                {halted, drains("n0"), true, "backing off"},
		"a stale status":             {func(s *cluster.Snapshot) { s.Time = now.Add(time.Hour) }, drains("n0"), true, "out of date"},
		"a group of unknown nodes":   {selfManaged, drains("n0"), true, "growth of workers was not counted, since no node"},
		"a status that is withheld":  {unread, drains("n0"), true, "cannot get the ConfigMap cluster-autoscaler-status"},
		"withheld, and not needed":   {unread, drain.EachGroup, false, ""},
		"tied to the lost zone":      {func(s *cluster.Snapshot) { f.Selects(corev1.LabelTopologyZone + "=a")(s.Pods[0]) }, losesZone, true, ""},
		"half of many nodes lost":    {func(s *cluster.Snapshot) { *s = *fullGroup(8) }, losesZone, true, "so many nodes are lost"},

		"its pod crashes":          {runsOn("False"), drains("n1"), true, "none of its pods is Ready"},
		"its pod has a place":      {runsOn("True"), drains("n0"), false, ""},
		"its pod needs a new node": {runsOn("True", large), drains("n0"), true, "its own pod"},
		"or does in a lost zone":   {runsOn("True", large), losesZone, true, "its own pod"},
		"its pod preempts":         {runsOn("True", large, f.Priority(1000)), drains("n0"), false, ""},
		"its pod stays":            {runsOn("True", large), drains("n1"), false, ""},

		"a smaller replacement":       {asItIs, replaces("", 1, 2), false, ""},
		"with a lower maximum":        {asItIs, replaces("", 1, 1), true, ""},
		"with no autoscaler":          {none, replaces("", 1, 9), true, ""},
		"with one that backs off":     {halted, replaces("", 1, 9), true, "backing off"},
		"known by its name":           {selfManaged, replaces("workers", 1, 2), false, ""},
		"a deleted group cannot grow": {asItIs, replaces("", 0, 0), true, ""},
	} {
		s := fullGroup(2)
		tc.edit(s)
		changes, err := tc.describe(s)
		if err != nil {
			t.Fatal(err)
		}
		result := checker.Check(t.Context(), checker.Request{Snapshot: s, Changes: changes})
		findings := result.Resources[0].Impact.Findings
		at := slices.IndexFunc(findings, func(found impact.Finding) bool { return strings.Contains(found.Message, "cluster autoscaler") })
		warnedAsWanted := (at < 0 && tc.warning == "") || (at >= 0 && tc.warning != "" && strings.Contains(findings[at].Message, tc.warning))
		if (result.Blockers() > 0) != tc.blocked || !warnedAsWanted || len(result.Resources) != len(changes) {
			t.Errorf("%s: got %+v", name, findings)
		}
	}
}

func TestNodePoolsGrowUnlessTheyAreChanged(t *testing.T) {
	ref := cluster.NodeClassRef{Group: "karpenter.k8s.aws", Kind: "EC2NodeClass", Name: "default"}
	pool := &cluster.NodePool{Name: "default", Ready: true}
	pool.Spec.Template.Spec.NodeClassRef = ref
	s := fullGroup(1)
	s.AutoscalerGroups, s.NodePools, s.NodeClasses = nil, []*cluster.NodePool{pool}, []*cluster.NodeClass{{NodeClassRef: ref}}
	s.Nodes = append(s.Nodes, f.Node("own", "a", f.Label(cluster.NodePoolLabel, "default")))
	for name, tc := range map[string]struct {
		change impact.NodeGroupChange
		grows  bool
	}{
		"a drain of its node":           {impact.NodeGroupChange{Nodes: []string{"own"}, OnlyNodes: true}, true},
		"a node group of the same name": {impact.NodeGroupChange{Nodes: []string{"n0"}, CloudName: "default"}, true},
		"a new one":                     {impact.NodeGroupChange{Templates: []corev1.Node{{}}, CloudName: "default"}, true},
		"an edit, known by its nodes":   {impact.NodeGroupChange{Nodes: []string{"own"}}, false},
		"an edit, known by its name":    {impact.NodeGroupChange{CloudName: "default"}, false},
	} {
		added := growth.Add(s, []impact.NodeGroupChange{tc.change})[1:]
		if (len(added) == 1 && added[0].Name == "NodePool/default") != tc.grows {
			t.Errorf("%s: got %+v", name, added)
		}
	}
}

func TestAddedGroupsHaveWhatTheCatalogKnows(t *testing.T) {
	added := growth.Add(fullGroup(2), nil)
	if len(added) != 1 || !slices.Contains(added[0].CloudLabels.GroupName, source.EKSLabel) || len(added[0].DiskTypes.Known) == 0 {
		t.Errorf("got %+v", added)
	}
}

func TestKarpenterCannotLaunchTheNodeThatItNeedsToRun(t *testing.T) {
	for name, tc := range map[string]struct {
		wants, drained string
		blocked        bool
	}{
		"its pod stays":            {"cpu=2", "n1", false},
		"its pod has a place":      {"cpu=1", "n0", false},
		"its pod needs a new node": {"cpu=2", "n0", true},
	} {
		s, pod := fullGroup(2), f.Pod("karpenter-0", "n0", f.Wants(tc.wants))
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
		ref := cluster.NodeClassRef{Group: "karpenter.k8s.aws", Kind: "EC2NodeClass", Name: "default"}
		pool := &cluster.NodePool{Name: "default", Ready: true}
		pool.Spec.Template.Spec.NodeClassRef = ref
		s.AutoscalerGroups, s.NodePools, s.NodeClasses = nil, []*cluster.NodePool{pool}, []*cluster.NodeClass{{NodeClassRef: ref}}
		s.Pods = append(s.Pods, pod)
		changes, err := drain.Named(s, []string{tc.drained})
		if err != nil {
			t.Fatal(err)
		}
		result := checker.Check(t.Context(), checker.Request{Snapshot: s, Changes: changes})
		findings := result.Resources[0].Impact.Findings
		explained := slices.ContainsFunc(findings, func(found impact.Finding) bool { return strings.Contains(found.Message, "own pod") })
		if (result.Blockers() > 0) != tc.blocked || explained != tc.blocked {
			t.Errorf("%s: got %+v", name, findings)
		}
	}
}
