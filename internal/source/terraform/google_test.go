package terraform_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/poolwright/poolwright/internal/cluster"
	f "github.com/poolwright/poolwright/internal/cluster/fixture"
	"github.com/poolwright/poolwright/internal/source"
)

const (
	gkeWeb        = "google_container_node_pool.web"
	gkeSmall      = "node_config.machine_type: n2-custom-2-4096"
	gkeLarge      = "node_config.machine_type: n2-custom-8-32768"
	gkeRespects   = "node_drain_config: [{respect_pdb_during_node_pool_deletion: true}]"
	gkeAutoscales = "autoscaling: [{min_node_count: 1, max_node_count: 2}]"
	gkeNewVersion = "version: 1.34.2-gke.1"
)

// gkeUpdate makes edits to a pool that has had others.
func gkeUpdate(had []string, edits ...string) []planEntry {
	before := withEdits(gkeWebPool, had...)
	return []planEntry{{address: gkeWeb, actions: "update", before: before, after: withEdits(before, edits...)}}
}

// gkeReplacement leaves unknown what a configuration commonly leaves out.
func gkeReplacement(actions string, had []string, edits ...string) []planEntry {
	leftOut := []string{
		"initial_node_count: ?", "version: ?", "max_pods_per_node: ?", "upgrade_settings: ?", "instance_group_urls: ?",
		"node_config.spot: true", "node_config.image_type: ?", "node_config.disk_size_gb: ?",
		"node_config.guest_accelerator: ?", "node_config.effective_taints: ?",
	}
	entries := gkeUpdate(had, slices.Concat(leftOut, edits)...)
	entries[0].actions = actions
	return entries
}

// gkeSuccession is the safe replacement: under a new name, created first, and deleted within budgets.
func gkeSuccession(had []string, edits ...string) []planEntry {
	return gkeReplacement("create delete", append(had, gkeRespects), append([]string{"name: ?"}, edits...)...)
}

func gkeDeletion(had ...string) planEntry {
	return planEntry{address: gkeWeb, actions: "delete", before: withEdits(gkeWebPool, had...)}
}

func gkeCreation(edits ...string) planEntry {
	pool := withEdits(gkeWebPool, append([]string{"name: next", "initial_node_count: ?"}, edits...)...)
	return planEntry{address: "google_container_node_pool.next", actions: "create", after: pool}
}

func TestGKEUpdates(t *testing.T) {
	blueGreen := []string{
		"upgrade_settings.strategy: BLUE_GREEN",
		"upgrade_settings.blue_green_settings: [{standard_rollout_policy: [{batch_percentage: 1}]}]",
	}
	noSurge := []string{"upgrade_settings.max_surge: 0", "upgrade_settings.max_unavailable: 1"}
	noBudget := func(s *cluster.Snapshot) { s.Budgets = nil }
	taint := func(effect string) string { return "node_config.taint: [{key: db, value: '', effect: " + effect + "}]" }
	for name, test := range map[string]editCase{
		"a tag":               {plan: gkeUpdate(nil, "node_config.tags: [a]"), cluster: tightenBudget, says: []string{"no node goes"}},
		"growth":              {plan: gkeUpdate(nil, "node_count: 3"), cluster: tightenBudget, says: []string{`"target":6`}},
		"a larger machine":    {plan: gkeUpdate(nil, gkeLarge), says: []string{"GKE rolls 4 nodes, 1 at a time"}},
		"too small a machine": {plan: gkeUpdate(nil, gkeSmall), want: "unschedulable"},
		"a mistyped machine":  {plan: gkeUpdate(nil, "node_config.machine_type: n2-standrad-4"), want: "unchecked"},
		"an unknown machine": {
			plan: gkeUpdate(nil, "node_config.machine_type: ?"), want: "unchecked", says: []string{"only after apply"},
		},
		"a budget that blocks": {
			plan: gkeUpdate(nil, gkeNewVersion), cluster: tightenBudget, want: "bypasses-budget", says: []string{"60 minutes"},
		},
		"a setting that is new to us": {
			plan: gkeUpdate(nil, "node_config.novelty: [{key: hunter2}]"),
			says: []string{"GKE rolls 4", "node_config.novelty"}, hides: []string{"hunter2"},
		},
		"a surge takes one zone at a time": {
			plan: gkeUpdate([]string{"upgrade_settings.max_surge: 9"}, gkeNewVersion), cluster: noBudget, says: []string{"2 at a time"},
		},
		"no surge, and no room": {plan: gkeUpdate(noSurge, gkeNewVersion), says: []string{"1 at a time"}},
		"new upgrade settings come too late": {
			plan: gkeUpdate(nil, gkeNewVersion, "upgrade_settings.max_surge: 2"), says: []string{"1 at a time", "do not apply to it"},
		},
		"Spot nodes do not wait for the surge": {
			plan: gkeUpdate([]string{"node_config.spot: true"}, gkeNewVersion), want: "not-simulated", hides: []string{"rollout.strategy"},
		},
		"blue-green in one batch":           {plan: gkeUpdate(blueGreen, gkeNewVersion), cluster: noBudget, want: "workload-down"},
		"blue-green in one batch, a budget": {plan: gkeUpdate(blueGreen, gkeNewVersion), says: []string{"blue-green, 4 at a time"}},
		"a kubelet setting surges regardless": {
			plan: gkeUpdate(blueGreen, "node_config.kubelet_config: [{pod_pids_limit: 2048}]"), cluster: noBudget,
		},
		"a label that pods select": {
			plan: gkeUpdate(nil, "node_config.labels: {role: shop}"), want: "unschedulable", says: []string{"restart"},
		},
		"another label":              {plan: gkeUpdate(nil, "node_config.labels.team: shop"), cluster: tightenBudget},
		"a label's value is unknown": {plan: gkeUpdate(nil, "node_config.labels.role: ?"), want: "not-simulated"},
		"the labels are unknown":     {plan: gkeUpdate(nil, "node_config.labels: ?"), want: "unchecked"},
		"a taint":                    {plan: gkeUpdate(nil, taint("NO_SCHEDULE")), want: "unschedulable"},
		"a taint that evicts":        {plan: gkeUpdate(nil, taint("NO_EXECUTE")), want: "bypasses-budget unschedulable"},
		"a taint that is tolerated for a while": {plan: gkeUpdate(nil, taint("NO_EXECUTE")), want: "bypasses-budget", cluster: editPods(func(pod *cluster.Pod) {
			f.Tolerates("db")(pod)
			pod.Spec.Tolerations[len(pod.Spec.Tolerations)-1].TolerationSeconds = new(int64(60))
		})},
		"a taint that is tolerated": {plan: gkeUpdate(nil, taint("NO_EXECUTE")), cluster: editPods(f.Tolerates("db"))},
		"a lower count is for each zone": {
			plan: gkeUpdate(nil, "node_count: 1"), cluster: editPods(f.Wants("cpu=1")),
			want: "not-simulated", says: []string{"removes 2 nodes"},
		},
		"too low a count":  {plan: gkeUpdate(nil, "node_count: 1"), want: "no-capacity not-simulated"},
		"an unknown count": {plan: gkeUpdate(nil, "node_count: ?"), want: "unchecked"},
		"a new zone": {
			plan: gkeUpdate(nil, "node_locations: [us-central1-a, us-central1-b, us-central1-c]"), says: []string{`"target":6`},
		},
		"another zone": {plan: gkeUpdate(nil, "node_locations: [us-central1-a, us-central1-c]"), want: "bypasses-budget"},
		"one zone less, and a roll": {
			plan: gkeUpdate(nil, "node_locations: [us-central1-a]", gkeLarge), want: "bypasses-budget",
			says: []string{"GKE rolls 2 nodes", "delete 2 nodes in us-central1-b"},
		},
	} {
		t.Run(name, func(t *testing.T) { test.run(t, gkeSnapshot()) })
	}
}

func TestGKERollsAndShrinks(t *testing.T) {
	// The busiest node of each zone has a pod of pair, and no other does.
	pair := func(s *cluster.Snapshot) {
		withoutPods(s)
		running("pair", 2)(s)
		s.Pods[1].NodeName = s.Nodes[2].Name
	}
	const lower = "node_count: 1"
	for name, test := range map[string]editCase{
		"the roll alone is safe": {plan: gkeUpdate(nil, gkeNewVersion), cluster: pair},
		"a version comes after the shrink": {
			plan: gkeUpdate(nil, gkeNewVersion, lower), cluster: pair, want: "not-simulated workload-down",
			says: []string{"GKE rolls 2 nodes, 1 at a time", "GKE removes 2 nodes at once"},
		},
		"a machine type comes before it": {
			plan: gkeUpdate(nil, gkeLarge, lower), cluster: pair, want: "not-simulated workload-down",
			says: []string{"GKE rolls 4 nodes, 1 at a time", "GKE removes 2 nodes at once"},
		},
		"larger machines take the pods": {plan: gkeUpdate(nil, gkeLarge, lower), want: "not-simulated"},
		"the same machines do not":      {plan: gkeUpdate(nil, gkeNewVersion, lower), want: "no-capacity not-simulated"},
		"unless the pool can grow":      {plan: gkeUpdate([]string{gkeAutoscales}, gkeNewVersion, lower), want: "not-simulated"},
		"to nothing": {
			plan: gkeUpdate(nil, gkeNewVersion, "node_count: 0"), cluster: withoutPods, want: "not-simulated",
			says: []string{"GKE removes 4 nodes at once"}, hides: []string{"GKE rolls"},
		},
		"and a zone goes": {
			plan: gkeUpdate(nil, gkeNewVersion, lower, "node_locations: [us-central1-a]"), cluster: withoutPods, want: "not-simulated",
			says: []string{"GKE rolls 1 node,", "GKE removes 1 node at once", "delete 2 nodes in us-central1-b"},
		},
		"what is not checked is one result": {
			plan: gkeUpdate(nil, "node_config.machine_type: ?", lower), want: "not-simulated unchecked", hides: []string{"GKE removes"},
		},
	} {
		t.Run(name, func(t *testing.T) { test.run(t, gkeSnapshot()) })
	}
}

func TestGKEReplacementsAndDeletions(t *testing.T) {
	startsSmall := []string{"node_count: ?", "initial_node_count: 1"}
	oldShape := []string{"node_locations: null", "location: null", "region: us-central1", "node_config.effective_taints: null"}
	gpu := "node_config.guest_accelerator: [{type: nvidia-tesla-t4, count: 1}]"
	for name, test := range map[string]editCase{
		"delete first": {
			plan: gkeReplacement("delete create", nil),
			want: "bypasses-budget workload-down", says: []string{"at once, then create 4 nodes"},
		},
		"create first":                 {plan: gkeReplacement("create delete", nil, "name: ?"), want: "bypasses-budget workload-down"},
		"create first, within budgets": {plan: gkeSuccession(nil), says: []string{"create 4 nodes, then delete 4"}},
		"delete first, within budgets": {plan: gkeReplacement("delete create", []string{gkeRespects}), want: "bypasses-budget"},
		"respect comes too late": {
			plan: gkeReplacement("create delete", nil, "name: ?", gkeRespects), want: "bypasses-budget workload-down",
		},
		"the name is taken": {plan: gkeSuccession(nil, "name: web"), says: []string{"the apply will fail"}},
		"pods select the name": {
			plan: gkeSuccession(nil), cluster: editPods(f.Selects(source.GKELabel + "=web")), want: "unschedulable",
		},
		"it comes back small": {
			plan: gkeSuccession(nil, startsSmall...), want: "no-capacity", says: []string{"comes back with the 2"},
		},
		"it comes back small, and grows": {plan: gkeSuccession(nil, append(startsSmall, gkeAutoscales)...)},
		"a total maximum is not per zone": {
			plan: gkeSuccession(nil, append(startsSmall, "autoscaling: [{total_max_node_count: 2}]")...), want: "no-capacity",
		},
		"no count":    {plan: gkeSuccession(nil, "node_count: ?"), want: "unchecked"},
		"both counts": {plan: gkeSuccession(nil, "initial_node_count: 2"), want: "not-simulated"},
		"its cluster's zones": {
			plan: gkeSuccession(nil, "node_locations: ?"), says: []string{"us-central1-a and us-central1-b"},
		},
		"GPUs bring a taint":               {plan: gkeSuccession(nil, gpu), want: "unschedulable"},
		"no GPUs, as a module writes it":   {plan: gkeSuccession(nil, "node_config.guest_accelerator: [{type: '', count: 0}]")},
		"a disk size falls to the default": {plan: gkeSuccession([]string{"node_config.disk_size_gb: 500"}), want: "not-simulated"},
		"unknown taints":                   {plan: gkeSuccession(nil, "node_config.taint: ?"), want: "unchecked"},
		"a secret in the metadata": {
			plan: gkeSuccession(nil, "node_config.metadata: {token: hunter2}"), hides: []string{"hunter2"},
		},
		"it moves to another cluster": {plan: gkeSuccession(nil, "cluster: other"), want: "unschedulable"},
		"an older provider": {
			plan: gkeSuccession(oldShape, "node_config.effective_taints: null", "node_config.taint: ?", gkeLarge),
			says: []string{"create 4 nodes"},
		},

		"a deletion": {plan: []planEntry{gkeDeletion()}, want: "bypasses-budget unschedulable workload-down"},
		"ABANDON":    {plan: []planEntry{gkeDeletion("deletion_policy: ABANDON")}, says: []string{"its nodes stay"}},
		"PREVENT":    {plan: []planEntry{gkeDeletion("deletion_policy: PREVENT")}, want: "not-simulated"},
		"ABANDON, and a new pool": {
			plan: gkeReplacement("delete create", []string{"deletion_policy: ABANDON"}, "name: ?"),
			says: []string{"its nodes stay", "create with 4"},
		},
		"forgotten":                 {plan: []planEntry{{address: gkeWeb, actions: "forget", before: gkeWebPool}}},
		"a new pool takes the pods": {plan: []planEntry{gkeDeletion(gkeRespects), gkeCreation()}},
		"a new pool of another cluster": {
			plan: []planEntry{gkeDeletion(gkeRespects), gkeCreation("cluster: other")}, want: "unschedulable",
		},
		"a new pool of unknown machines": {plan: []planEntry{gkeCreation("node_config.machine_type: z9-new-4")}},
		"one whose room is needed": {
			plan: []planEntry{gkeDeletion(gkeRespects), gkeCreation("node_config.machine_type: z9-new-4")},
			want: "unchecked unschedulable",
		},
		"an empty pool grows for the pods": {plan: []planEntry{gkeDeletion(gkeRespects), {
			address: "google_container_node_pool.spare", actions: "no-op",
			before: withEdits(gkeWebPool, "name: spare", "node_count: 0", gkeAutoscales),
			after:  withEdits(gkeWebPool, "name: spare", "node_count: 0", gkeAutoscales),
		}}},
	} {
		t.Run(name, func(t *testing.T) { test.run(t, gkeSnapshot()) })
	}
}

func TestGKEFindsTheRightNodes(t *testing.T) {
	for name, test := range map[string]editCase{
		"another pool":          {plan: gkeUpdate([]string{"name: batch"}, gkeLarge), want: "unchecked", says: []string{"--context"}},
		"another project":       {plan: gkeUpdate([]string{"project: other"}, gkeLarge), want: "unchecked"},
		"another region":        {plan: gkeUpdate([]string{"location: europe-west1"}, gkeLarge), want: "unchecked"},
		"other instance groups": {plan: gkeUpdate([]string{"instance_group_urls: [gke-test-web-a-grp]"}, gkeLarge), want: "unchecked"},
		"a cluster by its path": {
			plan: gkeUpdate([]string{"cluster: projects/acme/locations/us-central1/clusters/prod"}, gkeSmall), want: "unschedulable",
		},
		"an empty pool":        {plan: gkeUpdate([]string{"name: batch", "node_count: 0"}, gkeSmall)},
		"a tag needs no nodes": {plan: gkeUpdate([]string{"name: batch"}, "node_config.tags: [a]")},
		"by hand": {
			plan: gkeUpdate([]string{"name: batch"}, gkeSmall), nodes: []string{gkeWeb + "=role=web"}, want: "unschedulable",
		},
	} {
		t.Run(name, func(t *testing.T) { test.run(t, gkeSnapshot()) })
	}
}

func TestGKEClusters(t *testing.T) {
	withPool := func(pool string) string {
		const block = "{name: prod, project: acme, location: us-central1, node_locations: [us-central1-a, us-central1-b]}"
		return withEdits(block, "node_version: 1.34.1-gke.1",
			"node_pool: ["+withEdits(pool)+"]", "node_config: [{machine_type: n2-standard-4, labels: {role: web}}]")
	}
	change := func(actions, before string, edits ...string) planEntry {
		return planEntry{address: "google_container_cluster.prod", actions: actions, before: before, after: withEdits(before, edits...)}
	}
	inline, byDefault := withPool(gkeWebPool), withPool(withEdits(gkeWebPool, "name: default-pool"))
	unchanged := planEntry{address: gkeWeb, actions: "no-op", before: gkeWebPool, after: gkeWebPool}
	inDefaultPool := func(s *cluster.Snapshot) {
		for _, node := range s.Nodes {
			node.Labels[source.GKELabel] = "default-pool"
		}
	}
	const link = "https://container.googleapis.com/v1/projects/acme/locations/us-central1/clusters/prod"
	const lost = "bypasses-budget unschedulable workload-down"
	for name, test := range map[string]editCase{
		"the control plane": {
			plan: []planEntry{change("update", inline, "min_master_version: '1.35'")}, cluster: tightenBudget,
		},
		"nodes that would be ahead of it": {
			plan: append(gkeUpdate(nil, "version: 1.35.1-gke.1"), change("no-op", inline)), want: "version-skew",
		},
		"nodes that follow it": {
			plan: append(gkeUpdate(nil, "version: 1.35.1-gke.1"), change("update", inline, "min_master_version: '1.35'")),
		},
		"an inline pool": {
			plan: []planEntry{change("update", inline, "node_pool."+gkeSmall)}, want: "unschedulable", says: []string{"node_pool["},
		},
		"a mirror": {
			plan: append(gkeUpdate(nil, gkeLarge), change("no-op", inline)), says: []string{"GKE rolls 4"}, hides: []string{"node_pool["},
		},
		"a mirror that becomes unknown": {plan: append(gkeUpdate(nil, gkeLarge), change("update", inline, "node_pool: ?"))},
		"the default pool's machine": {
			plan: []planEntry{change("update", byDefault, gkeSmall)}, cluster: inDefaultPool, want: "unschedulable",
		},
		"the default pool's version": {
			plan: []planEntry{change("update", byDefault, "node_version: 1.34.2-gke.1")}, cluster: inDefaultPool,
			says: []string{"GKE rolls 4"},
		},
		"the default pool is removed": {
			plan: []planEntry{change("update", byDefault, "remove_default_node_pool: true")}, cluster: inDefaultPool, want: lost,
		},
		"there is no default pool": {plan: []planEntry{change("update", inline, gkeSmall, "remove_default_node_pool: true")}},
		"its zones are every pool's": {
			plan: []planEntry{change("update", inline, "node_locations: [us-central1-a, us-central1-c]"), unchanged},
			want: "bypasses-budget",
		},
		"a mirror of a pool that has its cluster's link": {
			plan: append(gkeUpdate([]string{"cluster: " + link}, gkeLarge), change("no-op", inline)), says: []string{"GKE rolls 4"},
		},
		"a pool that may move to a new cluster": {
			plan: append(gkeSuccession(nil, "cluster: ?"),
				planEntry{address: "google_container_cluster.next", actions: "create", after: "{name: next}"}),
			want: "unchecked", says: []string{"google_container_cluster.next"},
		},
		"image streaming": {
			plan: []planEntry{change("update", inline, "node_pool_defaults: [{node_config_defaults: [{gcfs_config: [{enabled: true}]}]}]")},
			want: "not-simulated",
		},
		"a setting that rolls later": {plan: []planEntry{change("update", inline, "enable_shielded_nodes: true")}, want: "not-simulated"},
		"replaced": {
			plan: []planEntry{change("delete create", inline), unchanged}, want: lost, says: []string{"make an empty one"},
		},
		"replaced with its pool": {plan: append(gkeSuccession(nil), change("delete create", inline)), want: lost},
		"protected": {
			plan: []planEntry{change("delete create", withEdits(inline, "deletion_protection: true"))},
			want: lost, says: []string{"will fail"},
		},
		"another's pool has the same name": {
			plan: []planEntry{change("delete", withPool(withEdits(gkeWebPool, "instance_group_urls: [gke-test-web-a-grp]")))},
			want: "unchecked", says: []string{"--context"},
		},
		"abandoned":       {plan: []planEntry{change("delete", withEdits(inline, "deletion_policy: ABANDON"))}},
		"another cluster": {plan: []planEntry{change("delete", byDefault)}, want: "unchecked"},
	} {
		t.Run(name, func(t *testing.T) { test.run(t, gkeSnapshot()) })
	}
}

// Each of these plans only creates, so it needs nothing and finds nothing.
func TestGKEPlansOfTheCorpus(t *testing.T) {
	paths, _ := filepath.Glob("../../../../shared/corpus/tfplan/*gke*.json")
	if len(paths) == 0 {
		t.Skip("there is no corpus of plans in ../shared/corpus, beside the repository")
	}
	for _, path := range paths {
		document, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		var whole attrs
		if err := json.Unmarshal(document, &whole); err != nil {
			t.Fatal(err)
		}
		for _, s := range []*cluster.Snapshot{gkeSnapshot(), {}} {
			result := planCase{more: whole, cluster: s}.check(t)
			if len(result.Resources) == 0 {
				t.Errorf("%s has no result", path)
			}
			for _, r := range result.Resources {
				if !strings.HasPrefix(r.Summary, "create") || r.Impact.Reason != "" || len(r.Impact.Findings) > 0 {
					t.Errorf("%s: %+v", path, r)
				}
			}
		}
	}
}
