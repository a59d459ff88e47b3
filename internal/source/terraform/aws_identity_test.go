package terraform_test

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/source"
	"github.com/poolwright/poolwright/internal/source/terraform"
)

const (
	templateLabel = "eks.amazonaws.com/sourceLaunchTemplateId"
	assumedNodes  = "are taken to be its own"
)

// rollOf is a roll of webNodeGroup, once that has had some edits.
func rollOf(had ...attrs) attrs {
	group := webNodeGroup.with(had...)
	return planned(nodeGroupAddress, "update", group, group.with(newRelease))
}

func eksEndpoint(digit string) string {
	return "https://" + strings.Repeat(digit, 32) + ".gr7.us-east-1.eks.amazonaws.com"
}

func eksCluster(name, endpoint string) attrs {
	values := attrs{"name": name, "arn": "arn:aws:eks:us-east-1:1:cluster/" + name, "endpoint": endpoint}
	return planned("aws_eks_cluster."+name, "no-op", values, values)
}

func scalingGroupOf(digit string) string {
	return "eks-web-1-" + strings.Repeat(digit, 8) + "-7f2e-11ee-b962-0242ac120002"
}

func autoscaling(age time.Duration, groups ...string) *cluster.Snapshot {
	return webCluster(func(s *cluster.Snapshot) {
		s.Time = time.Unix(1e9, 0)
		for _, name := range groups {
			s.AutoscalerGroups = append(s.AutoscalerGroups, cluster.AutoscalerGroup{Name: name, Target: 4, Max: 4, Reported: s.Time.Add(-age)})
		}
	})
}

// withAPIGroup moves one node to the group api, which has the template lt-9.
func withAPIGroup(s *cluster.Snapshot) {
	s.Nodes[3].Labels[source.EKSLabel], s.Nodes[3].Labels[templateLabel] = "api", "lt-9"
}

func apiGroup(clusterName, template string) attrs {
	group := webNodeGroup.with(desired(1), attrs{
		"cluster_name": clusterName, "node_group_name": "api", "launch_template": listOf(attrs{"id": template, "version": "1"}),
	})
	return planned("aws_eks_node_group.api", "no-op", group, group)
}

var (
	inScalingGroup = attrs{"resources": listOf(attrs{"autoscaling_groups": listOf(attrs{"name": scalingGroupOf("a")})})}
	otherTypes     = attrs{"instance_types": listOf("m6i.large")}
	prodKubeconfig = terraform.Kubeconfig{Cluster: "arn:aws:eks:us-east-1:1:cluster/prod"}
)

func TestNamesakeInAnotherCluster(t *testing.T) {
	roll := []attrs{rollOf()}
	named := func(name string) terraform.Kubeconfig { return terraform.Kubeconfig{Cluster: name} }
	server := terraform.Kubeconfig{Server: eksEndpoint("A")}
	subnet := attrs{"id": "subnet-c", "availability_zone": "us-east-1c"}
	untyped := webTemplate.with(attrs{"instance_type": ""})
	cases := map[string]planCase{
		"cluster/staging":     {resources: roll, kubeconfig: named("arn:aws:eks:us-east-1:1:cluster/staging")},
		"us-east-1:2:cluster": {resources: roll, kubeconfig: named("arn:aws:eks:us-east-1:2:cluster/prod")},
		"staging.us-east-1":   {resources: roll, kubeconfig: named("staging.us-east-1.eksctl.io")},
		"not the endpoint of its cluster": {
			resources: []attrs{rollOf(), eksCluster("prod", eksEndpoint("B"))}, kubeconfig: server,
		},
		"endpoint of aws_eks_cluster.staging": {
			resources: []attrs{rollOf(), eksCluster("staging", eksEndpoint("A"))}, kubeconfig: server,
		},
		"region=us-east-1":     {resources: []attrs{rollOf(attrs{"arn": "arn:aws:eks:eu-west-1:1:nodegroup/prod/web-1/1"})}},
		"cluster-name=staging": {resources: roll, cluster: webCluster(labelled("alpha.eksctl.io/cluster-name", "staging"))},
		scalingGroupOf("b"):    {resources: []attrs{rollOf(inScalingGroup)}, cluster: autoscaling(0, scalingGroupOf("b"))},
		"TemplateId=lt-2":      {resources: []attrs{rollOf(onVersion("3"))}, cluster: webCluster(labelled(templateLabel, "lt-2"))},
		"has no launch_template": {
			resources: []attrs{rollOf(attrs{"launch_template": []any{}})}, cluster: webCluster(labelled(templateLabel, "lt-2")),
		},
		"in one cluster with aws_eks_node_group.api": {resources: []attrs{rollOf(), apiGroup("prod", "lt-8")}, cluster: webCluster(withAPIGroup)},
		"aws_eks_node_group.api has nodes here": {
			resources: []attrs{rollOf(), apiGroup("staging", "lt-9")}, cluster: webCluster(withAPIGroup),
		},
		"instance-type=m5.large": {resources: []attrs{rollOf(otherTypes)}},
		"match its instance_types": {
			resources: []attrs{rollOf(otherTypes, onVersion("3")), planned("aws_launch_template.web", "no-op", untyped, untyped)},
		},
		"capacityType=SPOT": {resources: roll, cluster: webCluster(labelled("eks.amazonaws.com/capacityType", "SPOT"))},
		"zones of its subnets": {
			resources: []attrs{rollOf(attrs{"subnet_ids": listOf("subnet-c")}), planned("aws_subnet.c", "no-op", subnet, subnet)},
		},
		"AWS says": {resources: roll, aws: account{instances: []string{"i-9"}}},
	}
	for evidence, c := range cases {
		c.want, c.says = "unchecked", []string{evidence, "another cluster", "--nodes"}
		cases[evidence] = c
	}
	runPlans(t, cases)
}

func TestGroupOfThisCluster(t *testing.T) {
	drifted := []attrs{rollOf(otherTypes)}
	cases := map[string]planCase{
		"the kubeconfig": {resources: drifted, kubeconfig: prodKubeconfig},
		"the endpoint": {
			resources:  append(drifted, eksCluster("staging", eksEndpoint("B")), eksCluster("prod", eksEndpoint("A"))),
			kubeconfig: terraform.Kubeconfig{Server: eksEndpoint("a") + ":443"},
		},
		"the autoscaler": {resources: []attrs{rollOf(otherTypes, inScalingGroup)}, cluster: autoscaling(0, scalingGroupOf("a"))},
		"the template":   {resources: []attrs{rollOf(onVersion("3"))}, cluster: webCluster(labelled(templateLabel, "lt-1"))},
		"another group":  {resources: append(drifted, apiGroup("prod", "lt-9")), cluster: webCluster(withAPIGroup)},
		"AWS":            {resources: drifted, aws: account{instances: []string{"i-1"}}},
		"--nodes": {
			resources: drifted, nodes: []string{nodeGroupAddress + "=role=web"}, kubeconfig: terraform.Kubeconfig{Cluster: "a.b.eksctl.io"},
		},
	}
	for name, c := range cases {
		c.says, c.hides = []string{"EKS rolls"}, []string{assumedNodes}
		cases[name] = c
	}
	runPlans(t, cases)
}

func TestGroupWithNoEvidence(t *testing.T) {
	roll := []attrs{rollOf()}
	midRoll := webCluster(labelled("eks.amazonaws.com/capacityType", "ON_DEMAND"), func(s *cluster.Snapshot) {
		s.Nodes[0].Status.NodeInfo.KubeletVersion = "v1.32.0-eks-1"
		s.Nodes[1].Labels["eks.amazonaws.com/nodegroup-image"], s.Nodes[1].Labels["eks.amazonaws.com/capacityType"] = "ami-0", "SPOT"
		s.Nodes[2].Labels[corev1.LabelInstanceTypeStable] = "m6i.large"
	})
	cases := map[string]planCase{
		"nothing":                  {resources: roll, quiet: true},
		"nodes that are not alike": {resources: roll, cluster: midRoll},
		"eksctl names no account":  {resources: roll, kubeconfig: terraform.Kubeconfig{Cluster: "prod.us-east-1.eksctl.io"}},
		"a template sets the type": {resources: []attrs{rollOf(otherTypes, onVersion("3"))}},
		"a status that is too old": {resources: []attrs{rollOf(inScalingGroup)}, cluster: autoscaling(time.Hour, scalingGroupOf("b"))},
		"a status of many clusters": {
			resources: []attrs{rollOf(inScalingGroup)}, cluster: autoscaling(0, scalingGroupOf("b"), scalingGroupOf("a")),
		},
		"a group that is missing": {resources: append(roll, apiGroup("prod", "lt-9")), says: []string{"aws_eks_node_group.api, which is in"}},
		"a tunnel": {
			resources: append(roll, eksCluster("prod", eksEndpoint("A"))), quiet: true,
			kubeconfig: terraform.Kubeconfig{Cluster: "staging", Server: "https://127.0.0.1:8443"},
		},
	}
	for name, c := range cases {
		c.says = append(c.says, "EKS rolls", assumedNodes, "the cluster prod")
		cases[name] = c
	}
	runPlans(t, cases)
}

func TestKubeconfigTellsClustersApart(t *testing.T) {
	inAccount2 := attrs{"arn": "arn:aws:eks:us-east-1:2:nodegroup/prod/web-1/1"}
	namesake, empty := webNodeGroup.with(inAccount2), webNodeGroup.with(inAccount2, desired(0), attrs{"node_group_name": "next"})
	deleted := func(account string) attrs {
		return planned("aws_eks_cluster.c", "delete", attrs{"name": "prod", "arn": "arn:aws:eks:us-east-1:" + account + ":cluster/prod"}, nil)
	}
	runPlans(t, map[string]planCase{
		"a plan that holds both": {
			resources:  []attrs{rollOf(), planned("module.b."+nodeGroupAddress, "no-op", namesake, namesake)},
			kubeconfig: prodKubeconfig, quiet: true, says: []string{"EKS rolls 4"},
		},
		"the other's group is no room": {
			resources: []attrs{
				planned(nodeGroupAddress, "delete", webNodeGroup, nil), planned("aws_eks_node_group.next", "update", empty, empty.with(desired(4))),
			},
			kubeconfig: prodKubeconfig, cluster: lonePod(), want: "unschedulable:picky",
		},
		"this cluster goes": {resources: []attrs{deleted("1")}, kubeconfig: prodKubeconfig, want: "workload-down"},
		"the other goes":    {resources: []attrs{rollOf(), deleted("2")}, kubeconfig: prodKubeconfig, want: "unchecked"},
	})
}
