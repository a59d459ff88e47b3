package terraform_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/plan"
)

// billed words what the price of some machines depends on, as in "2 aws us-east-1 Spot m5.large".
func billed(nodes []plan.Node) string {
	counts := map[string]int{}
	for _, node := range nodes {
		kind := fmt.Sprint(node.Cloud, " ", cmp.Or(node.Region, "nowhere"), map[bool]string{true: " Spot"}[node.Spot], " ", node.MachineType)
		if node.GPUModel != "" {
			kind += fmt.Sprint(" with ", node.GPUs, " ", node.GPUModel)
		}
		if node.BilledBy != "" {
			kind += " by " + node.BilledBy
		}
		counts[kind]++
	}
	var kinds []string
	for _, kind := range slices.Sorted(maps.Keys(counts)) {
		kinds = append(kinds, fmt.Sprint(counts[kind], " ", kind))
	}
	usualPlaces := strings.NewReplacer("aws us-east-1 ", "", "google us-central1 ", "", "azure eastus ", "")
	return cmp.Or(usualPlaces.Replace(strings.Join(kinds, " + ")), "0")
}

func machinesOf(result *plan.Plan) string {
	var all []string
	for _, r := range result.Resources {
		switch m := r.Machines; {
		case m == nil:
		case !m.AfterKnown:
			all = append(all, billed(m.Before)+" → ?")
		default:
			all = append(all, billed(m.Before)+" → "+billed(m.After))
		}
	}
	return strings.Join(all, "; ")
}

func TestMachinesBeforeAndAfter(t *testing.T) {
	const poolAddress = "google_container_node_pool.web"
	one := func(resource attrs) []attrs { return []attrs{resource} }
	market := func(kind string) attrs { return attrs{"instance_market_options": listOf(attrs{"market_type": kind})} }
	gkeNodes := gkeSnapshot()
	labelled(corev1.LabelTopologyRegion, "us-central1")(gkeNodes)
	gke := func(actions string, edits ...string) planCase {
		entry := planEntry{address: poolAddress, actions: actions, before: gkeWebPool, after: withEdits(gkeWebPool, edits...)}
		if actions == "create" {
			entry.before = ""
			return planCase{resources: one(entry.planned()), cluster: &cluster.Snapshot{}}
		}
		return planCase{resources: one(entry.planned()), cluster: gkeNodes}
	}
	onHosts := withEdits(gkeWebPool, "node_config.node_group: hosts")
	hosted := planEntry{address: poolAddress, actions: "update", before: onHosts, after: withEdits(onHosts, "node_count: 3")}
	newGroup := func(edits ...attrs) planCase {
		after := attrs{"cluster_name": "prod", "instance_types": listOf("m5.large"), "subnet_ids": listOf("subnet-a")}
		after = after.with(desired(2), recomputed)
		return planCase{resources: one(planned(nodeGroupAddress, "create", nil, after.with(edits...))), cluster: &cluster.Snapshot{}}
	}
	// beside has a subnet for each provider and region, as "aws eu-west-1", and leaves the providers' regions to the environment.
	beside := func(subnets ...string) planCase {
		c, code := newGroup(), []any{attrs{"address": nodeGroupAddress, "provider_config_key": "aws"}}
		for i, subnet := range subnets {
			provider, region, _ := strings.Cut(subnet, " ")
			address, values := fmt.Sprint("aws_subnet.s", i), attrs{"arn": "arn:aws:ec2:" + region + ":1:subnet/s"}
			c.resources = append(c.resources, planned(address, "no-op", values, values))
			code = append(code, attrs{"address": address, "provider_config_key": provider})
		}
		c.more = attrs{"configuration": attrs{"root_module": attrs{"resources": code}}}
		return c
	}
	inProvider := func(region attrs) planCase {
		c := newGroup()
		c.more = attrs{
			"variables": attrs{"region": attrs{"value": "eu-west-2"}, "hidden": attrs{"value": "eu-west-3"}, "stage": attrs{"value": "prod"}},
			"configuration": attrs{
				"provider_config": attrs{"aws": attrs{"name": "aws", "expressions": attrs{"region": region}}},
				"root_module": attrs{
					"resources": listOf(attrs{"address": nodeGroupAddress, "provider_config_key": "aws"}),
					"variables": attrs{"region": attrs{}, "hidden": attrs{"sensitive": true}, "stage": attrs{}},
				},
			},
		}
		return c
	}
	spotTemplate := planned("aws_launch_template.web", "update", webTemplate.with(market("spot")),
		webTemplate.with(market("spot"), attrs{"latest_version": afterApply, "image_id": "ami-2"}))
	scaling := func(resources ...attrs) planCase { return planCase{resources: resources, nodes: byRole} }
	toSeven := attrs{"desired_capacity": 7, "max_size": 7}
	halfSpot := mixed("m5.large")
	halfSpot["mixed_instances_policy"].([]any)[0].(attrs)["instances_distribution"] = listOf(
		attrs{"on_demand_base_capacity": 1, "on_demand_percentage_above_base_capacity": 50})
	requirements := attrs{"vcpu_count": listOf(attrs{"min": 2}), "memory_mib": listOf(attrs{"min": 8192})}
	aks := func(resource aksValues) planCase { return planCase{resources: one(resource), cluster: aksSnapshot()} }

	for _, c := range []struct {
		name string
		planCase
		want string
	}{
		{"EKS grows", planCase{resources: nodeGroupUpdate(desired(6))}, "4 m5.large → 6 m5.large"},
		{"EKS shrinks", planCase{resources: nodeGroupUpdate(desired(3))}, "4 m5.large → 3 m5.large"},
		{"EKS rolls", planCase{resources: nodeGroupUpdate(newRelease)}, "4 m5.large → 4 m5.large"},
		{"EKS rolls and shrinks", planCase{resources: nodeGroupUpdate(newRelease, desired(3))}, "3 m5.large → 3 m5.large; 1 m5.large → 0"},
		{"EKS is deleted", planCase{resources: one(planned(nodeGroupAddress, "delete", webNodeGroup, nil))}, "4 m5.large → 0"},
		{
			"EKS moves to Spot", planCase{resources: nodeGroupReplacement(attrs{"capacity_type": "SPOT", "instance_types": listOf("m6i.xlarge")})},
			"4 m5.large → 4 Spot m6i.xlarge",
		},
		{"EKS of an unknown size", planCase{resources: nodeGroupReplacement(desired(afterApply))}, "4 m5.large → ?"},
		{"a new EKS group", newGroup(attrs{"region": "eu-west-1"}), "0 → 2 aws eu-west-1 m5.large"},
		{"the provider's region", inProvider(attrs{"constant_value": "eu-west-1"}), "0 → 2 aws eu-west-1 m5.large"},
		{"a region from a variable", inProvider(attrs{"references": listOf("var.region")}), "0 → 2 aws eu-west-2 m5.large"},
		{"the region of its provider's resources", beside("aws.dr us-west-2", "aws eu-west-1"), "0 → 2 aws eu-west-1 m5.large"},
		{"only another provider's resources", beside("aws.dr us-west-2"), "0 → 2 aws nowhere m5.large"},
		{"resources in two regions", beside("aws us-west-2", "aws eu-west-1"), "0 → 2 aws nowhere m5.large"},
		{"a sensitive region", inProvider(attrs{"references": listOf("var.hidden")}), "0 → 2 aws nowhere m5.large"},
		{"a region from a lookup", inProvider(attrs{"references": listOf("var.stage")}), "0 → 2 aws nowhere m5.large"},
		{
			"a new Capacity Block", newGroup(attrs{"region": "us-east-1", "capacity_type": "CAPACITY_BLOCK"}),
			"0 → 2 m5.large by Capacity Block",
		},

		{"a group grows", scaling(scalingGroupUpdate(nil, toSeven), unchangedTemplate), "4 m5.large → 7 m5.large"},
		{"a refresh", scaling(refreshed(), templateUpdate(attrs{"instance_type": "m5.xlarge"})), "4 m5.large → 4 m5.xlarge"},
		{"a refresh to Spot", scaling(refreshed(), templateUpdate(market("spot"))), "4 m5.large → 4 Spot m5.large"},
		{
			"a refresh to a block", scaling(refreshed(), templateUpdate(market("capacity-block"))),
			"4 m5.large by Capacity Block → 4 m5.large by Capacity Block",
		},
		{
			"a refresh to hosts", scaling(refreshed(), templateUpdate(attrs{"placement": listOf(attrs{"tenancy": "host"})})),
			"4 m5.large by dedicated tenancy → 4 m5.large by dedicated tenancy",
		},
		{
			"no refresh", scaling(scalingGroupUpdate(nil, onVersion(afterApply)), templateUpdate(attrs{"instance_type": "m5.xlarge"})),
			"4 m5.large → 4 m5.large",
		},
		{
			"a share of Spot", scaling(planned(scalingGroupAddress, "update", halfSpot, halfSpot.with(toSeven)), unchangedTemplate),
			"1 Spot m5.large + 3 m5.large → 3 Spot m5.large + 4 m5.large",
		},
		{
			"Spot shrinks in a refresh", scaling(scalingGroupUpdate(withRefresh, onVersion(afterApply), attrs{"desired_capacity": 3}), spotTemplate),
			"3 Spot m5.large → 3 Spot m5.large; 1 Spot m5.large → 0",
		},
		{
			"requirements", scaling(refreshed(), templateUpdate(attrs{"instance_type": "", "instance_requirements": listOf(requirements)})),
			"4 m5.large → ?",
		},

		{"GKE grows", gke("update", "node_count: 3"), "4 n2-standard-4 → 6 n2-standard-4"},
		{"GKE shrinks", gke("update", "node_count: 1"), "4 n2-standard-4 → 2 n2-standard-4"},
		{"GKE rolls", gke("update", "node_config.machine_type: n2-standard-8"), "4 n2-standard-4 → 4 n2-standard-8"},
		{"GKE drops a zone", gke("update", "node_locations: [us-central1-a]"), "4 n2-standard-4 → 2 n2-standard-4"},
		{
			"GKE drops a zone and rolls", gke("update", "node_locations: [us-central1-a]", "node_config.machine_type: n2-standard-8"),
			"2 n2-standard-4 → 2 n2-standard-8; 2 n2-standard-4 → 0",
		},
		{"GKE moves to Spot", gke("delete create", "node_config.spot: true"), "4 n2-standard-4 → 4 Spot n2-standard-4"},
		{
			"a new GKE pool with GPUs",
			gke("create", "node_config.machine_type: n1-standard-4", "node_config.guest_accelerator: [{type: nvidia-tesla-t4, count: 2}]"),
			"0 → 4 n1-standard-4 with 2 nvidia-tesla-t4",
		},
		{
			"GKE on sole-tenant hosts", planCase{resources: one(hosted.planned()), cluster: gkeNodes},
			"4 n2-standard-4 by sole-tenant host → 6 n2-standard-4 by sole-tenant host",
		},

		{"AKS grows", aks(aksWeb("update", aksValues{"node_count": 3})), "2 Standard_D4s_v5 → 3 Standard_D4s_v5"},
		{"AKS rotates", aks(aksWeb("update", aksValues{"vm_size": "Standard_D8s_v5"})), "2 Standard_D4s_v5 → 2 Standard_D8s_v5"},
		{"a new AKS pool", aks(aksNew(aksValues{"priority": "Spot"})), "0 → 2 Spot Standard_D4s_v5"},
	} {
		if got := machinesOf(c.check(t)); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}
