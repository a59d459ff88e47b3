package terraform_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/poolwright/poolwright/internal/checker"
	"github.com/poolwright/poolwright/internal/cluster"
	f "github.com/poolwright/poolwright/internal/cluster/fixture"
	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/source/terraform"
)

// No Azure provider can run without an account, so these plans are written from its schema.

type aksValues = map[string]any

const (
	aksUnknown = "?"
	aksID      = "/subscriptions/s/resourceGroups/g/providers/Microsoft.ContainerService/managedClusters/prod"
	aksSpot    = "kubernetes.azure.com/scalesetpriority"
)

func aksWith(base aksValues, edits ...aksValues) aksValues {
	values := maps.Clone(base)
	for _, edit := range edits {
		maps.Copy(values, edit)
	}
	return values
}

// aksMarks takes the unknown values out, and returns their marks.
func aksMarks(values aksValues) (known, marks aksValues) {
	known, marks = aksValues{}, aksValues{}
	for key, value := range values {
		if blocks, isBlock := value.([]aksValues); isBlock {
			inner, innerMarks := aksMarks(blocks[0])
			known[key], marks[key] = []aksValues{inner}, []aksValues{innerMarks}
		} else if value == aksUnknown {
			marks[key] = true
		} else {
			known[key] = value
		}
	}
	return known, marks
}

func aksResource(resourceType, name, actions string, before, after aksValues) aksValues {
	known, marks := aksMarks(after)
	change := aksValues{"actions": strings.Split(actions, ","), "before": before, "after": known, "after_unknown": marks}
	switch actions {
	case "create":
		change["before"] = nil
	case "delete", "forget":
		change["after"], change["after_unknown"] = nil, aksValues{}
	}
	return aksValues{"address": resourceType + "." + name, "mode": "managed", "type": resourceType, "name": name, "change": change}
}

// aksWeb is the pool web. The last edit is the change, and the others hold before it too.
func aksWeb(actions string, edits ...aksValues) aksValues {
	pool := aksValues{
		"name": "web", "kubernetes_cluster_id": strings.ToLower(aksID), "vm_size": "Standard_D4s_v5", "zones": []string{"1", "2"},
		"node_count": 2, "max_pods": 30, "os_disk_size_gb": 128, "mode": "User", "priority": "Regular", "os_type": "Linux", "os_sku": "Ubuntu",
		"orchestrator_version": "1.32", "node_labels": aksValues{"tier": "web"}, "temporary_name_for_rotation": "webtmp",
	}
	before := aksWith(pool, edits[:max(len(edits)-1, 0)]...)
	return aksResource("azurerm_kubernetes_cluster_node_pool", "web", actions, before, aksWith(pool, edits...))
}

func aksNew(edit aksValues) aksValues {
	pool := aksWeb("create", aksWith(aksValues{"name": "next", "max_pods": aksUnknown, "orchestrator_version": aksUnknown}, edit))
	pool["address"] = "azurerm_kubernetes_cluster_node_pool.next"
	return pool
}

func aksProd(actions string, edit, poolEdit aksValues) aksValues {
	pool := aksValues{
		"name": "system", "vm_size": "Standard_D4s_v5", "zones": []string{"1"}, "node_count": 1, "max_pods": 30, "orchestrator_version": "1.32",
		"temporary_name_for_rotation": "systemtmp",
	}
	before := aksValues{
		"id": aksID, "node_resource_group": "MC_g_prod_eastus", "kubernetes_version": "1.32", "default_node_pool": []aksValues{pool},
		"kube_admin_config_raw": "hunter2", "network_profile": []aksValues{{"network_plugin": "azure", "network_plugin_mode": "overlay"}},
	}
	after := aksWith(before, edit, aksValues{"default_node_pool": []aksValues{aksWith(pool, poolEdit)}})
	return aksResource("azurerm_kubernetes_cluster", "prod", actions, before, after)
}

// aksSnapshot has a tainted system node, and the pool web with one pod of api on each of its two nodes. A budget keeps one of them.
func aksSnapshot(edits ...f.Edit) *cluster.Snapshot {
	s := &cluster.Snapshot{ServerVersion: "v1.32.4"}
	for _, name := range []string{"system-1", "web-1", "web-2"} {
		pool, zone, _ := strings.Cut(name, "-")
		node := f.Node(name, "eastus-"+zone, f.Has("cpu=3860m,memory=15Gi,pods=30"))
		maps.Copy(node.Labels, f.Labels("kubernetes.io/os=linux,kubernetes.io/arch=amd64,topology.kubernetes.io/region=eastus,"+
			"node.kubernetes.io/instance-type=Standard_D4s_v5,kubernetes.azure.com/cluster=MC_g_prod_eastus,"+
			"kubernetes.azure.com/os-sku=Ubuntu,agentpool="+pool+",kubernetes.azure.com/agentpool="+pool))
		node.Status.Capacity, node.Status.NodeInfo.KubeletVersion = f.Resources("cpu=4,memory=16000Mi"), "v1.32.4"
		s.Nodes = append(s.Nodes, node)
		if pool == "system" {
			node.Spec.Taints = []corev1.Taint{{Key: "CriticalAddonsOnly", Value: "true", Effect: corev1.TaintEffectNoSchedule}}
			continue
		}
		node.Labels["tier"] = "web"
		pod := f.Pod("api-"+zone, name, edits...)
		pod.Status.Phase, pod.Status.Conditions = corev1.PodRunning, []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
		s.Pods = append(s.Pods, pod)
	}
	return aksKeeping(1, s)
}

func aksKeeping(pods int32, s *cluster.Snapshot) *cluster.Snapshot {
	budget := f.Budget("app=api", 2, pods)
	budget.Spec.MinAvailable, budget.Status.CurrentHealthy, budget.Status.DisruptionsAllowed = new(intstr.FromInt32(pods)), 2, 2-pods
	s.Budgets = []*policyv1.PodDisruptionBudget{budget}
	return s
}

func aksFile(t testing.TB, resources ...aksValues) []byte {
	t.Helper()
	file, err := json.Marshal(aksValues{"format_version": "1.2", "planned_values": aksValues{}, "resource_changes": resources})
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func aksCheck(t *testing.T, s *cluster.Snapshot, resources ...aksValues) *plan.Plan {
	t.Helper()
	read, err := terraform.Read(bytes.NewReader(aksFile(t, resources...)))
	if err != nil {
		t.Fatal(err)
	}
	changes, err := terraform.Changes(t.Context(), read, s, terraform.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return checker.Check(t.Context(), checker.Request{Snapshot: s, Changes: changes})
}

// aksCase wants the codes of all findings, with "unchecked" among them, and some words of the result.
type aksCase struct {
	cluster     *cluster.Snapshot
	plan        []aksValues
	codes, says string
}

func runAKS(t *testing.T, cases map[string]aksCase) {
	t.Helper()
	for name, c := range cases {
		result := aksCheck(t, c.cluster, c.plan...)
		var codes []string
		for _, r := range result.Resources {
			if !r.Impact.Checked {
				codes = append(codes, "unchecked")
			}
			for _, finding := range r.Impact.Findings {
				codes = append(codes, string(finding.Code))
			}
		}
		got, text := strings.Join(slices.Compact(slices.Sorted(slices.Values(codes))), " "), fmt.Sprintf("%+v", result.Resources)
		if got != c.codes || !strings.Contains(text, c.says) || strings.Contains(text, "hunter2") {
			t.Errorf("%s: got %q, want %q and %q in\n%s", name, got, c.codes, c.says, text)
		}
	}
}

func aksPlan(resources ...aksValues) []aksValues { return resources }

func aksUpdate(edits ...aksValues) []aksValues { return aksPlan(aksWeb("update", edits...)) }

func TestAKSRotation(t *testing.T) {
	larger, smaller := aksValues{"vm_size": "Standard_D8s_v5"}, aksValues{"vm_size": "Standard_D2s_v5"}
	either := f.Requires(f.Term("agentpool", corev1.NodeSelectorOpIn, "web", "webtmp"))
	onDisk := aksSnapshot()
	f.Mounts("data")(onDisk.Pods[1])
	onDisk.Volumes = []*corev1.PersistentVolume{f.Volume("data", "topology.disk.csi.azure.com/zone", "eastus-2")}
	onDisk.Claims, onDisk.Nodes[2].Labels["topology.disk.csi.azure.com/zone"] = f.Claims(onDisk.Volumes), "eastus-2"
	unguarded := aksSnapshot()
	unguarded.Budgets = nil
	open := aksSnapshot()
	open.Nodes[0].Spec.Taints, open.Pods[0].NodeName = nil, "system-1"
	open.Nodes[0].Labels["kubernetes.azure.com/mode"] = "system"
	f.Selects("kubernetes.azure.com/mode=system")(open.Pods[0])
	critical := aksValues{"only_critical_addons_enabled": true}
	runAKS(t, map[string]aksCase{
		"larger":               {aksSnapshot(f.Selects("tier=web")), aksUpdate(larger), "", "pods move twice"},
		"too small":            {aksSnapshot(f.Wants("cpu=2")), aksUpdate(smaller), "unschedulable", "needs 2 CPU"},
		"small enough":         {aksSnapshot(f.Wants("cpu=1")), aksUpdate(smaller), "", ""},
		"selects the name":     {aksSnapshot(f.Selects("kubernetes.azure.com/agentpool=web")), aksUpdate(larger), "unschedulable", "your own"},
		"selects the old key":  {aksSnapshot(f.Selects("agentpool=web")), aksUpdate(larger), "unschedulable", "agentpool=web"},
		"selects either name":  {aksSnapshot(either), aksUpdate(larger), "", ""},
		"no budget":            {unguarded, aksUpdate(larger), "workload-down", ""},
		"a budget that blocks": {aksKeeping(2, aksSnapshot()), aksUpdate(larger), "budget-blocks", ""},
		"loses a disk's zone":  {onDisk, aksUpdate(aksValues{"zones": []string{"1", "3"}}), "unschedulable", "eastus-2"},
		"loses all zones":      {onDisk, aksUpdate(aksValues{"zones": nil}), "unschedulable", "eastus-2"},
		"keeps a disk's zone":  {onDisk, aksUpdate(larger), "", ""},
		"an old name":          {aksSnapshot(), aksUpdate(aksValues{"enable_host_encryption": true}), "", "twice"},
		"an unknown subnet":    {aksSnapshot(), aksUpdate(aksValues{"vnet_subnet_id": aksUnknown}), "", "twice"},
		"another system":       {aksSnapshot(), aksUpdate(aksValues{"os_sku": "Flatcar"}), "", "twice"},

		"no temporary name": {aksSnapshot(), aksUpdate(aksValues{"temporary_name_for_rotation": nil}, larger), "unchecked", "apply will fail"},
		"its own name":      {aksSnapshot(), aksUpdate(aksValues{"temporary_name_for_rotation": "web"}, larger), "unchecked", "own name"},
		"a name in use":     {aksSnapshot(), aksUpdate(aksValues{"temporary_name_for_rotation": "system"}, larger), "", "then delete it"},
		"an unknown size":   {aksSnapshot(), aksUpdate(aksValues{"vm_size": aksUnknown}), "unchecked", "vm_size is known only after apply"},
		"an unlisted size":  {aksSnapshot(), aksUpdate(aksValues{"vm_size": "Standard_Z9"}), "unchecked", "Standard_Z9"},

		"the default pool":            {aksSnapshot(), aksPlan(aksProd("update", nil, larger)), "", "default_node_pool.vm_size"},
		"the default pool is tainted": {open, aksPlan(aksProd("update", nil, critical)), "unschedulable", "CriticalAddonsOnly"},
		"the default pool stays open": {open, aksPlan(aksProd("update", nil, larger)), "", ""},
	})
}

func TestAKSReplacementAndDeletion(t *testing.T) {
	computed := aksValues{"max_pods": aksUnknown, "os_disk_size_gb": aksUnknown, "orchestrator_version": aksUnknown, "os_sku": aksUnknown}
	spot, renamed := aksWith(computed, aksValues{"name": "spot", "priority": "Spot"}), aksWith(computed, aksValues{"name": aksUnknown})
	autoscaled := aksValues{"enable_auto_scaling": true, "min_count": 1, "max_count": 2}
	heavy, gone := f.Wants("cpu=3"), aksWeb("delete")
	runAKS(t, map[string]aksCase{
		"create first":       {aksSnapshot(), aksPlan(aksWeb("create,delete", renamed)), "", "max_pods, which is taken to be 30"},
		"delete first":       {aksSnapshot(), aksPlan(aksWeb("delete,create", renamed)), "drain-stalls", "only then"},
		"the name is taken":  {aksSnapshot(), aksPlan(aksWeb("create,delete", computed)), "unchecked", "apply will fail"},
		"a new name":         {aksSnapshot(f.Selects("agentpool=web")), aksPlan(aksWeb("create,delete", renamed)), "unschedulable", ""},
		"to Spot":            {aksSnapshot(), aksPlan(aksWeb("create,delete", spot)), "unschedulable", aksSpot},
		"to Spot, tolerated": {aksSnapshot(f.Tolerates(aksSpot)), aksPlan(aksWeb("create,delete", spot)), "", ""},
		"comes back smaller": {
			aksSnapshot(heavy), aksPlan(aksWeb("create,delete", aksWith(renamed, aksValues{"node_count": 1}))), "no-capacity", "ignore_changes",
		},
		"grows again": {
			aksSnapshot(heavy), aksPlan(aksWeb("create,delete", autoscaled, aksWith(renamed, aksValues{"node_count": aksUnknown}))), "", "",
		},
		"unknown labels": {
			aksSnapshot(), aksPlan(aksWeb("create,delete", aksWith(renamed, aksValues{"node_labels": aksUnknown}))), "unchecked", "node_labels",
		},
		"to another cluster": {
			aksSnapshot(), aksPlan(aksWeb("create,delete", aksValues{"kubernetes_cluster_id": aksID + "2"})), "unschedulable", "another cluster",
		},

		"maybe to a new cluster": {
			aksSnapshot(),
			aksPlan(aksProd("create", nil, nil), aksWeb("create,delete", aksWith(renamed, aksValues{"kubernetes_cluster_id": aksUnknown}))),
			"unchecked", "creates azurerm_kubernetes_cluster.prod",
		},

		"deleted":   {aksSnapshot(), aksPlan(gone), "unschedulable", "drains and deletes 2 nodes"},
		"forgotten": {aksSnapshot(), aksPlan(aksWeb("forget")), "", "its nodes stay"},
		"for a new pool": {
			aksSnapshot(f.Selects("tier=web")), aksPlan(aksProd("no-op", nil, nil), gone, aksNew(nil)), "", "max_pods, which is taken to be 250",
		},
		"for another cluster's": {aksSnapshot(), aksPlan(gone, aksNew(aksValues{"kubernetes_cluster_id": aksID + "2"})), "unschedulable", ""},
		"for a new cluster's": {
			aksSnapshot(), aksPlan(aksProd("create", nil, nil), gone, aksNew(aksValues{"kubernetes_cluster_id": aksUnknown})), "unschedulable", "",
		},
		"for an unlisted size":     {aksSnapshot(), aksPlan(gone, aksNew(aksValues{"vm_size": "Standard_Z9"})), "unchecked unschedulable", ""},
		"only a new, unlisted one": {aksSnapshot(), aksPlan(aksNew(aksValues{"vm_size": "Standard_Z9"})), "", "adds 2 nodes"},

		"with no cluster": {&cluster.Snapshot{}, aksPlan(aksProd("no-op", nil, nil), aksWeb("no-op"), aksNew(nil)), "", "no running node"},

		"the cluster": {
			aksSnapshot(),
			aksPlan(aksProd("delete,create", aksValues{"id": aksUnknown}, nil),
				aksWeb("delete,create", aksValues{"kubernetes_cluster_id": aksUnknown})),
			"bypasses-budget unschedulable workload-down", "deletes the cluster, and its 3 nodes",
		},
	})
}

func TestAKSUpgrade(t *testing.T) {
	newer, patch := aksValues{"orchestrator_version": "1.33"}, aksValues{"orchestrator_version": "1.32.9"}
	settings := func(values aksValues) aksValues { return aksValues{"upgrade_settings": []aksValues{values}} }
	force := func(until string) aksValues {
		return aksProd("update", aksValues{"upgrade_override": []aksValues{{"force_upgrade_enabled": true, "effective_until": until}}}, nil)
	}
	unguarded := aksSnapshot()
	unguarded.Budgets = nil
	byHand := aksSnapshot(f.Selects("disk=fast"))
	byHand.Nodes[1].Labels["disk"], byHand.Nodes[2].Labels["disk"] = "fast", "fast"
	late := aksSnapshot()
	late.Time = late.Time.AddDate(2030, 0, 0)
	runAKS(t, map[string]aksCase{
		"a patch":             {aksSnapshot(f.Selects("agentpool=web")), aksUpdate(patch), "", "upgrades 2 nodes, 1 at a time"},
		"ahead of the server": {aksSnapshot(), aksUpdate(newer), "version-skew", ""},
		"with the server": {
			aksSnapshot(), aksPlan(aksProd("update", aksValues{"kubernetes_version": "1.33"}, newer), aksWeb("update", newer)), "", "",
		},
		"past the server": {
			aksSnapshot(), aksPlan(aksProd("update", aksValues{"kubernetes_version": "1.32.9"}, nil), aksWeb("update", newer)), "version-skew", "",
		},
		"the server alone": {
			aksKeeping(2, aksSnapshot()), aksPlan(aksProd("update", aksValues{"kubernetes_version": "1.33"}, nil)), "", "control plane",
		},
		"an unknown version":   {aksSnapshot(), aksUpdate(aksValues{"orchestrator_version": aksUnknown}), "not-simulated", "version"},
		"a budget that blocks": {aksKeeping(2, aksSnapshot()), aksUpdate(patch), "budget-blocks", ""},
		"one at a time":        {unguarded, aksUpdate(settings(aksValues{"max_surge": "33%"}), patch), "", "1 at a time"},
		"all at once":          {unguarded, aksUpdate(settings(aksValues{"max_surge": "100%"}), patch), "workload-down", "2 at a time"},
		"no surge":             {aksSnapshot(), aksUpdate(settings(aksValues{"max_unavailable": "2"}), patch), "drain-stalls", ""},
		"a short drain": {
			aksSnapshot(f.StopsWithin(600)), aksUpdate(settings(aksValues{"drain_timeout_in_minutes": 5}), patch), "slow-drain", "",
		},
		"the default drain":   {aksSnapshot(f.StopsWithin(600)), aksUpdate(patch), "", ""},
		"forced":              {aksSnapshot(), aksPlan(force(""), aksWeb("update", patch)), "bypasses-budget", "force_upgrade_enabled"},
		"no longer forced":    {late, aksPlan(force("2026-01-01T00:00:00Z"), aksWeb("update", patch)), "", ""},
		"a label set by hand": {byHand, aksUpdate(patch), "not-simulated", "disk"},
		"to Azure Linux": {
			aksSnapshot(f.Selects("kubernetes.azure.com/os-sku=Ubuntu")), aksUpdate(aksValues{"os_sku": "AzureLinux"}), "unschedulable", "upgrades",
		},
	})
}

func TestAKSUpgradesAndShrinks(t *testing.T) {
	// A third node of web has no pod, so a shrink to one takes the two that have.
	three := func(edits ...f.Edit) *cluster.Snapshot {
		s := aksSnapshot(edits...)
		idle := s.Nodes[1].DeepCopy()
		idle.Name, idle.Labels[corev1.LabelHostname] = "web-3", "web-3"
		s.Nodes = append(s.Nodes, idle)
		return s
	}
	unguarded := three()
	unguarded.Budgets = nil
	had, patch := aksValues{"node_count": 3}, aksValues{"orchestrator_version": "1.32.9"}
	both := aksWith(patch, aksValues{"node_count": 1})
	autoscaled := aksWith(had, aksValues{"auto_scaling_enabled": true, "min_count": 1, "max_count": 3})
	large := f.Wants("cpu=3")
	runAKS(t, map[string]aksCase{
		"the upgrade alone is safe": {unguarded, aksUpdate(had, patch), "", "upgrades 3 nodes"},
		"the shrink is not":         {unguarded, aksUpdate(had, both), "workload-down", "drains and deletes 2 nodes"},
		"a lower max_count":         {unguarded, aksUpdate(autoscaled, aksWith(patch, aksValues{"max_count": 1})), "workload-down", "upgrades"},
		"within a budget":           {three(), aksUpdate(had, both), "", "drains and deletes 2 nodes"},
		"too little is left":        {three(large), aksUpdate(had, both), "no-capacity", ""},
		"but it can grow":           {three(large), aksUpdate(autoscaled, both), "", "drains and deletes 2 nodes"},
	})
}

func TestAKSClusterSettingsThatReimage(t *testing.T) {
	network := func(edit aksValues) []aksValues {
		profile := aksWith(aksValues{"network_plugin": "azure", "network_plugin_mode": "overlay"}, edit)
		return aksPlan(aksProd("update", aksValues{"network_profile": []aksValues{profile}}, nil), aksWeb("no-op"))
	}
	cilium := network(aksValues{"network_data_plane": "cilium"})
	runAKS(t, map[string]aksCase{
		"Cilium":               {aksSnapshot(), cilium, "", "upgrades 2 nodes"},
		"a budget that blocks": {aksKeeping(2, aksSnapshot()), cilium, "budget-blocks", "network_profile.network_data_plane"},
		"a pool of other code": {aksKeeping(2, aksSnapshot()), cilium[:1], "not-simulated", "2 nodes of pools that are not in this plan"},
		"another setting":      {aksKeeping(2, aksSnapshot()), network(aksValues{"outbound_type": "managedNATGateway"}), "", "no running node"},
	})
}

func TestAKSLiveChanges(t *testing.T) {
	heavy, taint := f.Wants("cpu=3"), aksValues{"node_taints": []string{"team=data:NoSchedule"}}
	autoscaled := aksValues{"auto_scaling_enabled": true, "min_count": 1, "max_count": 5}
	elsewhere := func() *cluster.Snapshot {
		s := aksSnapshot()
		for _, node := range s.Nodes {
			node.Labels["kubernetes.azure.com/cluster"] = "MC_g_staging_eastus"
		}
		return s
	}
	prod := aksProd("no-op", nil, nil)
	runAKS(t, map[string]aksCase{
		"a label in use":   {aksSnapshot(f.Selects("tier=web")), aksUpdate(aksValues{"node_labels": nil}), "unschedulable", "tier"},
		"a label not used": {aksSnapshot(), aksUpdate(aksValues{"node_labels": nil}), "", "labels or taints of 2 nodes"},
		"unknown labels":   {aksSnapshot(), aksUpdate(aksValues{"node_labels": aksUnknown}), "unchecked", "node_labels"},
		"a taint":          {aksSnapshot(), aksUpdate(taint), "unschedulable", "team"},
		"a taint that evicts": {
			aksSnapshot(), aksUpdate(aksValues{"node_taints": []string{"team=data:NoExecute"}}), "bypasses-budget unschedulable", "at once",
		},
		"a taint tolerated": {aksSnapshot(f.Tolerates("team")), aksUpdate(taint), "", ""},
		"a scale-in":        {aksSnapshot(), aksUpdate(aksValues{"node_count": 1}), "", "drains and deletes 1 node"},
		"too far":           {aksSnapshot(heavy), aksUpdate(aksValues{"node_count": 1}), "no-capacity", ""},
		"an unknown count":  {aksSnapshot(), aksUpdate(aksValues{"node_count": aksUnknown}), "unchecked", "node_count"},
		"a lower maximum":   {aksSnapshot(heavy), aksUpdate(autoscaled, aksValues{"max_count": 1}), "no-capacity", ""},
		"a maximum above":   {aksSnapshot(heavy), aksUpdate(autoscaled, aksValues{"max_count": 2}), "", "no running node"},
		"growth":            {aksKeeping(2, aksSnapshot()), aksUpdate(aksValues{"node_count": 5}), "", "no running node"},
		"a tag":             {aksKeeping(2, aksSnapshot()), aksUpdate(aksValues{"tags": aksValues{"a": "b"}}), "", "no running node"},

		"no such nodes":           {aksSnapshot(), aksUpdate(aksValues{"name": "other"}, taint), "unchecked", "agentpool=other"},
		"another cluster's":       {elsewhere(), aksPlan(prod, aksWeb("update", taint)), "unchecked", "node resource group"},
		"another's, by its name":  {elsewhere(), aksUpdate(aksValues{"node_count": 1}), "unchecked", "--context"},
		"another cluster's tag":   {elsewhere(), aksPlan(prod, aksWeb("update", aksValues{"tags": aksValues{"a": "b"}})), "", ""},
		"another cluster deleted": {elsewhere(), aksPlan(aksProd("delete", nil, nil), aksWeb("delete")), "unchecked", "--context"},
	})
}
