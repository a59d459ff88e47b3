package terraform_test

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolwright/poolwright/internal/cluster"
	f "github.com/poolwright/poolwright/internal/cluster/fixture"
	"github.com/poolwright/poolwright/internal/source"
	"github.com/poolwright/poolwright/internal/source/terraform"
)

const nodeGroupAddress = "aws_eks_node_group.web"

var (
	webNodeGroup = attrs{
		"arn": "arn:aws:eks:us-east-1:1:nodegroup/prod/web-1/1", "cluster_name": "prod", "node_group_name": "web-1", "version": "1.33",
		"release_version": "1.33.0-1", "ami_type": "AL2023_x86_64_STANDARD", "capacity_type": "ON_DEMAND", "disk_size": 20,
		"instance_types": listOf("m5.large"), "subnet_ids": listOf("subnet-a", "subnet-b"), "labels": attrs{"role": "web"},
		"resources": listOf(attrs{"autoscaling_groups": listOf(attrs{"name": "eks-1"})}),
	}.with(desired(4))
	// recomputed is what turns unknown in a new node group.
	recomputed = attrs{
		"arn": afterApply, "node_group_name": afterApply, "version": afterApply, "release_version": afterApply, "ami_type": afterApply,
		"capacity_type": afterApply, "disk_size": afterApply, "resources": afterApply, "update_config": afterApply,
	}
	newRelease  = attrs{"release_version": "1.33.0-2"}
	webTemplate = attrs{
		"id": "lt-1", "name": "web", "latest_version": 3, "default_version": 3, "instance_type": "m5.large", "image_id": "ami-1",
		"user_data": kubeletFlags("--node-labels=role=web"),
	}
	toArm = attrs{"instance_type": "m6g.large", "image_id": "ami-2"}
)

func desired(size any) attrs {
	return attrs{"scaling_config": listOf(attrs{"desired_size": size, "min_size": 0, "max_size": 9})}
}

func nodeGroupUpdate(edits ...attrs) []attrs {
	return []attrs{planned(nodeGroupAddress, "update", webNodeGroup, webNodeGroup.with(edits...))}
}

func nodeGroupReplacement(edits ...attrs) []attrs {
	return []attrs{planned(nodeGroupAddress, "create,delete", webNodeGroup, webNodeGroup.with(recomputed).with(edits...))}
}

func templateUpdate(edits ...attrs) attrs {
	return planned("aws_launch_template.web", "update", webTemplate, webTemplate.with(attrs{"latest_version": afterApply}).with(edits...))
}

func onVersion(version any) attrs {
	return attrs{"launch_template": listOf(attrs{"id": "lt-1", "name": "web", "version": version})}
}

// withoutPods leaves the nodes empty, so that only what a case adds decides its verdict.
func withoutPods(s *cluster.Snapshot) { s.Pods, s.Budgets = nil, nil }

func lonePod(edits ...f.Edit) *cluster.Snapshot {
	return webCluster(withoutPods, running("picky", 1, edits...))
}

func allowingNone(s *cluster.Snapshot) {
	s.Budgets[0].Spec.MaxUnavailable.IntVal, s.Budgets[0].Status.DesiredHealthy, s.Budgets[0].Status.DisruptionsAllowed = 0, 4, 0
}

// budgeted has small pods of shop, under a budget that lets one go.
func budgeted(pods int32) *cluster.Snapshot {
	return webCluster(func(s *cluster.Snapshot) {
		s.Pods = nil
		running("shop", int(pods))(s)
		status := &s.Budgets[0].Status
		status.ExpectedPods, status.CurrentHealthy, status.DesiredHealthy = pods, pods, pods-1
	})
}

func TestRenamedGroup(t *testing.T) {
	renamed := func(edit attrs) []attrs {
		return []attrs{
			planned(nodeGroupAddress, "delete", webNodeGroup, nil),
			planned("aws_eks_node_group.green", "create", nil, webNodeGroup.with(recomputed, edit)),
		}
	}
	scalingGroups := func(name string) []attrs {
		return []attrs{
			planned(scalingGroupAddress, "delete", webScalingGroup, nil), unchangedTemplate,
			planned("aws_autoscaling_group.green", "create", nil, webScalingGroup.with(attrs{"name": name})),
		}
	}
	runPlans(t, map[string]planCase{
		"the new nodes come late": {resources: renamed(nil), cluster: lonePod(), says: []string{"does not wait for aws_eks_node_group.green"}},
		"it is drained already":   {resources: renamed(nil), cluster: webCluster(withoutPods), quiet: true},
		"the name is in use": {
			resources: renamed(attrs{"node_group_name": "web-1"}), cluster: lonePod(), want: "unschedulable:picky", says: []string{"moved block"},
		},
		"an Auto Scaling group": {
			resources: scalingGroups("green"), nodes: byRole, cluster: lonePod(), want: "bypasses-budget", says: []string{"does not wait"},
		},
		"with its name in use": {
			resources: scalingGroups("web"), nodes: byRole, cluster: lonePod(), want: "bypasses-budget unschedulable:picky",
		},
	})
}

// TestEKSModule has the plans that terraform-aws-modules/eks makes from day to day.
func TestEKSModule(t *testing.T) {
	template := webTemplate.with(attrs{"instance_type": "", "image_id": "", "user_data": ""})
	group := webNodeGroup.with(onVersion("3"), attrs{"update_config": listOf(attrs{"max_unavailable_percentage": 33})})
	edited := func(edits ...attrs) attrs { return planned(nodeGroupAddress, "update", group, group.with(edits...)) }
	sameTemplate := planned("aws_launch_template.web", "no-op", template, template)
	tags := attrs{"tags": attrs{"team": "b"}}
	tagged := template.with(tags, attrs{"latest_version": afterApply, "default_version": afterApply})
	control := attrs{"name": "prod", "version": "1.33"}
	upgrade := planned("aws_eks_cluster.c", "update", control, control.with(attrs{"version": "1.34"}))
	unchanged := planned(nodeGroupAddress, "no-op", group, group)
	runPlans(t, map[string]planCase{
		"a new AMI release": {resources: []attrs{edited(newRelease), sameTemplate}, quiet: true, says: []string{"2 at a time"}},
		"a tag reaches the template, and so rolls": {
			resources: []attrs{edited(tags, onVersion(afterApply)), planned("aws_launch_template.web", "update", template, tagged)},
			quiet:     true, says: []string{"EKS rolls"},
		},
		"an upgrade": {
			resources: []attrs{upgrade, edited(attrs{"version": "1.34", "release_version": afterApply}), sameTemplate}, quiet: true,
		},
		"of the control plane alone": {resources: []attrs{upgrade, unchanged, sameTemplate}, quiet: true},
		"too far ahead of a node": {
			resources: []attrs{upgrade, unchanged, sameTemplate}, want: "version-skew", says: []string{"to 1.31 or later"},
			cluster: webCluster(func(s *cluster.Snapshot) { s.Nodes[1].Status.NodeInfo.KubeletVersion = "v1.30.4-eks-1" }),
		},
	})
}

func TestUnsimulatedResources(t *testing.T) {
	profile := []attrs{planned("aws_eks_fargate_profile.jobs", "delete", attrs{"fargate_profile_name": "jobs"}, nil)}
	onFargate := webCluster(func(s *cluster.Snapshot) { s.Pods[0].Labels["eks.amazonaws.com/fargate-profile"] = "jobs" })
	update := func(address string, both, edit attrs) []attrs {
		return []attrs{planned(address, "update", both, both.with(edit))}
	}
	const ocean, awscc = "spotinst_ocean_aws.prod", "awscc_eks_nodegroup.web"
	image, newImage := attrs{"image_id": "ami-1"}, attrs{"image_id": "ami-2"}
	rolling := image.with(attrs{"update_policy": listOf(attrs{"should_roll": true})})
	runPlans(t, map[string]planCase{
		"a Fargate profile with pods": {resources: profile, cluster: onFargate, want: "unchecked"},
		"one with none":               {resources: profile, quiet: true},
		"an Ocean cluster goes":       {resources: []attrs{planned(ocean, "delete", image, nil)}, want: "unchecked"},
		"it rolls":                    {resources: update(ocean, rolling, newImage), want: "unchecked"},
		"it is left out":              {resources: update(ocean, rolling, newImage), nodes: []string{ocean + "=none"}, quiet: true},
		"it does not roll":            {resources: update(ocean, image, newImage), quiet: true},
		"an awscc group rolls":        {resources: update(awscc, attrs{"version": "1.32"}, attrs{"version": "1.33"}), want: "unchecked"},
		"its tags change":             {resources: update(awscc, attrs{"version": "1.32"}, attrs{"tags": attrs{"a": "b"}}), quiet: true},
	})
}

func TestNodeGroupReplacement(t *testing.T) {
	types := func(names ...any) attrs { return attrs{"instance_types": names} }
	arm := attrs{"ami_type": "AL2023_ARM_64_STANDARD"}
	deletion := planned(nodeGroupAddress, "delete", webNodeGroup, nil)
	green := func(edit attrs) attrs {
		return planned("aws_eks_node_group.green", "create", nil, webNodeGroup.with(recomputed, edit))
	}
	runPlans(t, map[string]planCase{
		"all nodes drain at once": {
			resources: nodeGroupReplacement(types("m6i.large")), want: "bypasses-budget:budget",
			says: []string{"create a group of 4 nodes, then delete 4 nodes at once"}, hides: []string{"release_version"},
		},
		"it comes back at the size in its code": {
			resources: nodeGroupReplacement(desired(1)), want: "bypasses-budget:budget no-capacity:shop", says: []string{"ignore_changes"},
		},
		"an autoscaler grows it again": {
			resources: nodeGroupReplacement(desired(1)), want: "bypasses-budget:budget",
			cluster: webCluster(func(s *cluster.Snapshot) {
				const group = "eks-web-1-2ec5a1b4-7f2e-11ee-b962-0242ac120002"
				s.Time = time.Unix(1, 0)
				s.AutoscalerGroups = []cluster.AutoscalerGroup{{Name: group, Target: 4, Max: 9, Reported: s.Time}}
			}),
		},
		"deleted first": {
			resources: []attrs{planned(nodeGroupAddress, "delete,create", webNodeGroup, webNodeGroup.with(recomputed))},
			cluster:   webCluster(withoutPods, running("api", 2)), want: "workload-down:api", says: []string{"then create"},
		},
		"a pod that fits": {resources: nodeGroupReplacement(types("m6i.large")), cluster: lonePod(f.Selects("role=web"))},
		"a generated name is new": {
			resources: nodeGroupReplacement(), cluster: lonePod(f.Selects(source.EKSLabel + "=web-1")), want: "unschedulable:picky",
		},
		"a fixed name stays": {
			resources: nodeGroupReplacement(attrs{"node_group_name": "web-1"}),
			cluster:   lonePod(f.Selects(source.EKSLabel + "=web-1")), says: []string{"the apply will fail"},
		},
		"to Arm": {
			resources: nodeGroupReplacement(types("m6g.large"), arm), cluster: lonePod(f.Selects("kubernetes.io/arch=amd64")),
			want: "unschedulable:picky",
		},
		"to Arm, for any pod":        {resources: nodeGroupReplacement(types("m6g.large"), arm), cluster: lonePod()},
		"an AMI type for other CPUs": {resources: nodeGroupReplacement(arm), cluster: lonePod(), want: "image-architecture"},
		"to Spot": {
			resources: nodeGroupReplacement(attrs{"capacity_type": "SPOT"}),
			cluster: webCluster(withoutPods, labelled("eks.amazonaws.com/capacityType", "ON_DEMAND"),
				running("picky", 1, f.Selects("eks.amazonaws.com/capacityType=ON_DEMAND"))),
			want: "unschedulable:picky",
		},
		"the smallest type counts": {
			resources: nodeGroupReplacement(types("m5.large", "t3.small")), cluster: lonePod(f.Wants("memory=4Gi")),
			want: "unschedulable:picky",
		},
		"an unknown type": {
			resources: nodeGroupReplacement(types(afterApply)), want: "unchecked",
			says: []string{"instance_types is known only after apply"},
		},
		"an unknown size":            {resources: nodeGroupReplacement(desired(afterApply)), want: "unchecked"},
		"a misspelt type":            {resources: nodeGroupReplacement(types("m5.lrage")), want: "unchecked", says: []string{"m5.lrage"}},
		"deletion":                   {resources: []attrs{deletion}, cluster: lonePod(), want: "unschedulable:picky"},
		"a new group takes the pods": {resources: []attrs{deletion, green(nil)}, cluster: lonePod(f.Selects("role=web"))},
		"not one of another cluster": {
			resources: []attrs{deletion, green(attrs{"cluster_name": "staging"})}, cluster: lonePod(), want: "unschedulable:picky",
		},
		"a new group alone": {resources: []attrs{green(attrs{"labels": afterApply})}, quiet: true},
		"forgotten": {
			resources: []attrs{planned(nodeGroupAddress, "forget", webNodeGroup, nil)}, quiet: true, says: []string{"its nodes stay"},
		},
		"made again and forgotten": {
			resources: []attrs{planned(nodeGroupAddress, "forget,create", webNodeGroup, webNodeGroup.with(recomputed))}, quiet: true,
		},
		"a deposed group": {
			resources: []attrs{deletion.with(attrs{"deposed": "abc"})}, cluster: lonePod(), want: "unschedulable:picky",
			says: []string{"left over"},
		},
	})
}

func TestNodeGroupSubnets(t *testing.T) {
	onlyB := nodeGroupReplacement(attrs{"subnet_ids": listOf("subnet-b")})
	inA := lonePod(f.Selects(corev1.LabelTopologyZone + "=us-east-1a"))
	subnet := attrs{"address": "aws_subnet.b", "type": "aws_subnet", "values": attrs{"id": "subnet-b", "availability_zone": "us-east-1b"}}
	runPlans(t, map[string]planCase{
		"zones from EC2": {resources: onlyB, cluster: inA, aws: account{zones: []string{"us-east-1b"}}, want: "unschedulable:picky"},
		"zones from the state": {
			resources: onlyB, cluster: inA, want: "unschedulable:picky",
			more: attrs{"prior_state": attrs{"values": attrs{"root_module": attrs{"child_modules": listOf(attrs{"resources": listOf(subnet)})}}}},
		},
		"unknown zones that matter": {resources: onlyB, cluster: inA, want: "unchecked", says: []string{"ec2:DescribeSubnets"}},
		"unknown zones that do not": {resources: onlyB, cluster: lonePod(), says: []string{"the zones of its subnets are not known"}},
	})
}

func TestNodeGroupUpdate(t *testing.T) {
	taint := func(effect string) attrs { return attrs{"taint": listOf(attrs{"key": "batch", "effect": effect})} }
	templated := webNodeGroup.with(attrs{"instance_types": listOf(), "ami_type": "CUSTOM"})
	moved := func(from, to any) attrs {
		return planned(nodeGroupAddress, "update", templated.with(onVersion(from)), templated.with(onVersion(to)))
	}
	inThirds := webNodeGroup.with(attrs{"update_config": listOf(attrs{"max_unavailable_percentage": 33})})
	control := attrs{"name": "prod", "version": "1.33"}
	intel := selecting("kubernetes.io/arch=amd64")
	runPlans(t, map[string]planCase{
		"a tag": {
			resources: nodeGroupUpdate(attrs{"tags": attrs{"a": "b"}}), cluster: webCluster(allowingNone), quiet: true,
		},
		"growth":                {resources: nodeGroupUpdate(desired(6)), cluster: webCluster(allowingNone), quiet: true},
		"a roll":                {resources: nodeGroupUpdate(newRelease), quiet: true, says: []string{"EKS rolls 4 nodes, 1 at a time"}},
		"a roll keeps the name": {resources: nodeGroupUpdate(newRelease), cluster: selecting(source.EKSLabel + "=web-1")},
		"a budget stops a roll": {
			resources: nodeGroupUpdate(newRelease), cluster: webCluster(allowingNone), want: "budget-blocks:budget",
		},
		"a forced roll": {
			resources: nodeGroupUpdate(newRelease, attrs{"force_update_version": true}), cluster: webCluster(allowingNone),
			want: "bypasses-budget:budget",
		},
		"the old update_config": {
			resources: []attrs{planned(nodeGroupAddress, "update", inThirds, webNodeGroup.with(newRelease))},
			says:      []string{"2 at a time", "the roll comes first"},
		},
		"ahead of the cluster": {resources: nodeGroupUpdate(attrs{"version": "1.34"}), want: "version-skew"},
		"with the cluster": {
			resources: append(nodeGroupUpdate(attrs{"version": "1.34"}),
				planned("aws_eks_cluster.c", "update", control, control.with(attrs{"version": "1.34"}))),
		},
		"a label goes": {
			resources: nodeGroupUpdate(attrs{"labels": nil}), cluster: selecting("role=web"), want: "unschedulable:picky",
		},
		"a label comes": {
			resources: nodeGroupUpdate(attrs{"labels": attrs{"role": "web", "a": "b"}}), cluster: selecting("role=web"), quiet: true,
		},
		"unknown labels": {
			resources: nodeGroupUpdate(attrs{"labels": afterApply}), cluster: selecting("role=web"),
			says: []string{"not-simulated", "known only after apply"},
		},
		"a taint":                           {resources: nodeGroupUpdate(taint("NO_SCHEDULE")), want: "unschedulable:shop"},
		"a taint that evicts":               {resources: nodeGroupUpdate(taint("NO_EXECUTE")), want: "bypasses-budget unschedulable:shop"},
		"a soft taint":                      {resources: nodeGroupUpdate(taint("PREFER_NO_SCHEDULE"))},
		"an unknown taint":                  {resources: nodeGroupUpdate(attrs{"taint": afterApply}), want: "unchecked"},
		"an unknown size":                   {resources: nodeGroupUpdate(desired(afterApply)), want: "unchecked"},
		"a shrink by one":                   {resources: nodeGroupUpdate(desired(3)), says: []string{"shrink from 4 nodes to 3"}},
		"a shrink within the budget's time": {resources: nodeGroupUpdate(desired(2)), quiet: true},
		"a shrink past the budget": {
			resources: nodeGroupUpdate(desired(2)), cluster: webCluster(allowingNone), want: "bypasses-budget:budget",
			says: []string{"after 15 minutes"},
		},
		"a shrink that may outlast the budget": {
			resources: nodeGroupUpdate(desired(2)), cluster: budgeted(12), want: "slow-drain:budget", quiet: true,
		},
		"a shrink that will": {resources: nodeGroupUpdate(desired(2)), cluster: budgeted(40), want: "bypasses-budget:budget"},
		"a shrink may take the node that a budget holds": {
			resources: nodeGroupUpdate(desired(3)), want: "bypasses-budget:budget",
			cluster: webCluster(withoutPods, running("api", 6), func(s *cluster.Snapshot) {
				running("db", 1)(s)
				s.Pods[len(s.Pods)-1].NodeName = "n3"
				s.Pods = slices.DeleteFunc(s.Pods, func(pod *cluster.Pod) bool { return pod.Name == "api-3" })
				s.Budgets = append(s.Budgets, f.Budget("app=db", 1, 1))
			}),
		},
		"a roll and a shrink": {
			resources: nodeGroupUpdate(newRelease, desired(1)), want: "no-capacity:shop",
			says: []string{"EKS rolls", "shrink from 4 nodes to 1"},
		},
		"a new template version": {
			resources: []attrs{moved("3", afterApply), templateUpdate(toArm)}, cluster: intel, want: "unschedulable:picky",
		},
		"a pinned version": {
			resources: []attrs{planned(nodeGroupAddress, "no-op", templated.with(onVersion("3")), templated.with(onVersion("3"))),
				templateUpdate(toArm)},
			cluster: intel, quiet: true, says: []string{"stays on an earlier version"},
		},
		"a version that is not in the plan": {
			resources: []attrs{moved("3", "2")}, cluster: intel, says: []string{"not-simulated", "is not in the plan"},
		},
		"a version from EC2": {
			resources: []attrs{moved("3", "2")}, cluster: intel, want: "unschedulable:picky",
			aws: account{versions: map[string]terraform.LaunchTemplate{"2": {InstanceType: "m6g.large", ImageID: "ami-2"}}},
		},
		"a lower pod limit": {
			resources: []attrs{moved("3", afterApply), templateUpdate(attrs{"user_data": kubeletFlags("--node-labels=role=web --max-pods=1")})},
			cluster:   webCluster(withoutPods, running("many", 8)), want: "no-capacity:many",
		},
	})
}

func TestGroupsOfOtherClusters(t *testing.T) {
	other := func(edit attrs) attrs {
		group := webNodeGroup.with(attrs{"cluster_name": "staging"}, edit)
		return planned("module.staging."+nodeGroupAddress, "update", group, group.with(newRelease))
	}
	absent := other(attrs{"node_group_name": "api"})
	unchanged := planned(nodeGroupAddress, "no-op", webNodeGroup, webNodeGroup)
	replaced := func(name string) attrs {
		return planned("aws_eks_cluster.c", "delete,create", attrs{"name": name}, attrs{"name": name})
	}
	autoMode := func(pools ...any) attrs {
		return attrs{"name": "prod", "compute_config": listOf(attrs{"enabled": true, "node_pools": pools})}
	}
	runPlans(t, map[string]planCase{
		"no node here": {
			resources: []attrs{absent}, want: "unchecked", says: []string{"the plan says that it has 4 nodes", "--nodes"},
		},
		"left out by hand": {
			resources: []attrs{absent}, nodes: []string{"module.staging=none"}, quiet: true, says: []string{"left out"},
		},
		"given nodes by hand": {
			resources: []attrs{absent}, nodes: []string{"module.staging." + nodeGroupAddress + "=role=web"},
			says: []string{"EKS rolls 4"},
		},
		"an empty group":       {resources: []attrs{other(desired(0).with(attrs{"node_group_name": "api"}))}, quiet: true},
		"the same name twice":  {resources: []attrs{unchanged, other(nil)}, want: "unchecked", says: []string{"both match"}},
		"with these instances": {resources: nodeGroupUpdate(newRelease), aws: account{instances: []string{"i-1"}}, quiet: true},
		"this cluster goes":    {resources: []attrs{unchanged, replaced("prod")}, want: "workload-down"},
		"some cluster goes":    {resources: []attrs{unchanged, replaced("staging")}, want: "unchecked"},
		"an Auto Mode pool goes": {
			resources: []attrs{planned("aws_eks_cluster.c", "update", autoMode("system", "general-purpose"), autoMode("system"))},
			want:      "unchecked", says: []string{"--delete general-purpose,"},
		},
		"deferred": {
			resources: []attrs{}, more: attrs{"deferred_changes": listOf(attrs{"resource_change": nodeGroupUpdate(newRelease)[0]})},
			want: "unchecked", says: []string{"deferred"},
		},
		"an action of the future": {resources: []attrs{planned(nodeGroupAddress, "teleport", webNodeGroup, nil)}, want: "unchecked"},
	})
}

func TestNoSecretIsShown(t *testing.T) {
	const secret = "hunter2-do-not-show"
	hides := []string{secret, encoded(secret)[:16]}
	script := kubeletFlags("--token=" + secret + " --node-labels=role=web")
	runPlans(t, map[string]planCase{
		"a short value": {
			resources: nodeGroupUpdate(attrs{"taint": listOf(attrs{"key": "k", "value": marked{"zq"}, "effect": "NO_SCHEDULE"})}),
			want:      "unschedulable:shop", hides: []string{"zq"}, says: []string{"k=(redacted)"},
		},
		"a taint": {
			resources: nodeGroupUpdate(attrs{"taint": listOf(attrs{"key": "k", "value": marked{secret}, "effect": "NO_SCHEDULE"})}),
			want:      "unschedulable:shop", hides: hides,
		},
		"labels": {
			resources: nodeGroupUpdate(attrs{"labels": marked{attrs{"role": secret, secret: "x"}}}), cluster: selecting("role=web"),
			want: "unschedulable:picky", hides: hides,
		},
		"a machine type": {
			resources: nodeGroupReplacement(attrs{"instance_types": listOf(marked{secret})}), want: "unchecked", hides: hides,
		},
		"a name": {
			resources: []attrs{planned(nodeGroupAddress, "delete", webNodeGroup.with(attrs{"node_group_name": marked{secret}}), nil)},
			want:      "unchecked", hides: hides,
		},
		"marked one side": {
			resources: []attrs{planned(nodeGroupAddress, "update", webNodeGroup.with(attrs{"release_version": secret}),
				webNodeGroup.with(attrs{"release_version": marked{"x"}}))},
			hides: hides,
		},
		"user data": {
			resources: []attrs{refreshed(), templateUpdate(attrs{"user_data": script})}, nodes: byRole, want: "bypasses-budget",
			hides: append(hides, script[:20]), says: []string{"launch_template.user_data"},
		},
		"a taint in sensitive user data": {
			resources: []attrs{refreshed(),
				templateUpdate(attrs{"user_data": marked{kubeletFlags("--register-with-taints=k=" + secret + ":NoSchedule")}})},
			nodes: byRole, want: "bypasses-budget unschedulable:shop", hides: hides,
		},
		"an override": {
			resources: []attrs{planned(scalingGroupAddress, "update", mixed("m5.large"), mixed(marked{secret}))}, nodes: byRole,
			want: "unchecked", hides: hides,
		},
	})
}
