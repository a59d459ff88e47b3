package awssim

import (
	"slices"
	"strconv"
	"strings"

	"github.com/poolwright/poolwright/internal/sandbox"
	"github.com/poolwright/poolwright/internal/sandbox/sim"
)

func (n *nodegroup) groupName() string { return "eks-" + n.NodegroupName + "-" + n.id }

// groupSettings is how EKS sets up the Auto Scaling group for a version of its template.
func (n *nodegroup) groupSettings(number int) groupSettings {
	spec := &templateSpec{templateRef{LaunchTemplateID: n.template.id}, strconv.Itoa(number)}
	s := groupSettings{
		MinSize: n.ScalingConfig.Min, MaxSize: n.ScalingConfig.Max, DesiredCapacity: n.ScalingConfig.Desired,
		VPCZoneIdentifier: new(strings.Join(n.Subnets, ",")), HealthCheckGracePeriod: new(15), CapacityRebalance: new(true),
		TerminationPolicies: []string{"AllocationStrategy", "OldestLaunchTemplate", "OldestInstance"},
	}
	if n.CapacityType == "CAPACITY_BLOCK" {
		s.LaunchTemplate = spec
		return s
	}
	p := &mixedPolicy{}
	p.LaunchTemplate.LaunchTemplateSpecification = spec
	p.LaunchTemplate.Overrides = sim.Map(n.InstanceTypes, func(name string) override { return override{InstanceType: name} })
	if n.CapacityType == "SPOT" {
		p.InstancesDistribution = distribution{
			OnDemandPercentageAboveBaseCapacity: new(0), SpotAllocationStrategy: "price-capacity-optimized",
		}
	}
	s.MixedInstancesPolicy = p
	return s
}

func (r *region) createMachines(n *nodegroup) step {
	return func() (bool, *issue) {
		path, ours := strings.CutPrefix(n.NodeRole, r.iamARN("role/"))
		if !ours || !r.roles[path[strings.LastIndex(path, "/")+1:]] {
			return false, &issue{"IamNodeRoleNotFound", "The node role could not be found.", []string{n.NodeRole}}
		}
		tags := sim.Merged(n.managedTags(), map[string]string{
			"k8s.io/cluster-autoscaler/enabled":          "true",
			"k8s.io/cluster-autoscaler/" + n.ClusterName: "owned",
			"kubernetes.io/cluster/" + n.ClusterName:     "owned",
		})
		if _, err := r.createGroup(createGroupInput{
			groupRef: groupRef{n.groupName()}, groupSettings: n.groupSettings(n.current),
			Tags: sim.Map(tagList(tags), func(t tag) groupTag { return groupTag{tag: t} }),
			LifecycleHookSpecificationList: []lifecycleHook{{
				LifecycleHookName: "Launch-LC-Hook", LifecycleTransition: "autoscaling:EC2_INSTANCE_LAUNCHING",
				DefaultResult: "CONTINUE", HeartbeatTimeout: 1800,
			}, {
				LifecycleHookName: "Terminate-LC-Hook", LifecycleTransition: "autoscaling:EC2_INSTANCE_TERMINATING",
				DefaultResult: "CONTINUE", HeartbeatTimeout: 1800,
			}},
		}); err != nil {
			return false, n.groupIssue("AutoScalingGroupInvalidConfiguration", err.Error())
		}
		n.Resources = &resources{[]resourceName{{n.groupName()}}}
		return true, nil
	}
}

func (r *region) deleteMachines(n *nodegroup) step {
	return func() (bool, *issue) {
		g := r.groups[n.groupName()]
		if g == nil {
			return true, nil
		}
		if _, err := r.deleteGroup(deleteGroupInput{groupRef{g.name}, true}); err != nil {
			return false, n.groupIssue("AutoScalingGroupInvalidConfiguration", err.Error())
		}
		r.advanceGroup(g)
		return r.groups[g.name] == nil, nil
	}
}

func (n *nodegroup) groupIssue(code, message string) *issue {
	return &issue{code, message, []string{n.groupName()}}
}

// onGroup returns a step that fails if the node group's Auto Scaling group is gone.
func (r *region) onGroup(n *nodegroup, work func(*group) (bool, *issue)) step {
	return func() (bool, *issue) {
		g := r.groups[n.groupName()]
		if g == nil || g.deleting {
			return false, n.groupIssue("AutoScalingGroupNotFound", "The Auto Scaling group could not be found.")
		}
		return work(g)
	}
}

// launchIssue reports why a group is short of machines, if it is.
func (n *nodegroup) launchIssue(g *group) *issue {
	if capacity(g.counted()) < *g.DesiredCapacity {
		for _, a := range slices.Backward(g.activities) {
			if a.StatusCode == "Failed" {
				return n.groupIssue("AsgInstanceLaunchFailures", a.StatusMessage)
			}
		}
	}
	return nil
}

// checkHealth is EKS's periodic health check of a node group that has no job.
func (r *region) checkHealth(n *nodegroup) {
	n.Health.Issues = slices.Clone(n.issues)
	if !n.idle() {
		return
	}
	_, problem := r.onGroup(n, func(g *group) (bool, *issue) {
		r.syncSizes(n, g)
		spec := sim.Deref(g.template())
		if spec.LaunchTemplateID != n.template.id || spec.Version != strconv.Itoa(n.current) {
			return false, n.groupIssue("Ec2LaunchTemplateVersionMismatch",
				"The Auto Scaling group does not use the launch template version that EKS made.")
		}
		return true, n.launchIssue(g)
	})()
	if problem != nil {
		n.Health.Issues = append(n.Health.Issues, *problem)
	}
	n.Status = "ACTIVE"
	if len(n.Health.Issues) > 0 {
		n.Status = "DEGRADED"
	}
}

// syncSizes lets scalingConfig follow a change made on the Auto Scaling group.
// EKS does so periodically, and never puts its own sizes back.
func (r *region) syncSizes(n *nodegroup, g *group) {
	s := n.ScalingConfig
	if *s.Min != *g.MinSize || *s.Max != *g.MaxSize || *s.Desired != *g.DesiredCapacity {
		if n.staleSince == nil {
			n.staleSince = new(r.now)
		}
		if r.now.Sub(*n.staleSince) < r.options.SizeSyncDelay {
			return
		}
	}
	n.ScalingConfig, n.staleSince = &scalingConfig{g.MinSize, g.MaxSize, g.DesiredCapacity}, nil
}

// addLabelsAndTaints adds the labels and taints that EKS puts on a machine's node.
func (n *nodegroup) addLabelsAndTaints(m *sandbox.Machine, i *instance) {
	const prefix = "eks.amazonaws.com/"
	m.Labels = sim.Merged(n.Labels, map[string]string{
		prefix + "nodegroup": n.NodegroupName, prefix + "capacityType": n.CapacityType, prefix + "nodegroup-image": i.Image,
	})
	if source := sim.Deref(n.launches[i.TemplateVersion]).LaunchTemplate; source != nil {
		m.Labels[prefix+"sourceLaunchTemplateId"], m.Labels[prefix+"sourceLaunchTemplateVersion"] = source.ID, source.Version
	}
	m.Taints = sim.Map(n.Taints, func(t nodeTaint) sandbox.Taint {
		return sandbox.Taint{Key: t.Key, Value: t.Value, Effect: taintEffects[t.Effect]}
	})
}
