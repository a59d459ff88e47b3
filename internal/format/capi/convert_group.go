package capi

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/format/convert"
)

func (r *reader) group(spec, bootstrap *convert.Value) {
	asg, template := r.spec.ASG, spec.Get("awsLaunchTemplate")
	r.spec.CloudName = nameOf(r.provider)
	r.size(spec, new(int32(1)))
	r.autoscaling()
	r.place(spec, r.groupSubnets(spec.Get("subnets")))
	asg.CapacityRebalance = spec.Get("capacityRebalance").Bool()
	if cooldown := spec.Get("defaultCoolDown"); cooldown.IsSet() {
		if d, err := time.ParseDuration(cooldown.Text()); err != nil {
			cooldown.Refuse("must be a duration", "write it as in 5m")
		} else if d != 0 { // The provider takes zero for its default.
			asg.DefaultCooldown = &metav1.Duration{Duration: d}
		}
	}
	asg.InstanceProfile = template.Get("iamInstanceProfile").Text()
	r.template(template, bootstrap, "")
	asg.SecurityGroups = append(asg.SecurityGroups, v1.Selector{ID: r.Gap("node security groups of "+r.spec.Cluster,
		"those that Cluster API adds to every node, one {id: sg-...} for each; remove this if they are listed")})
	r.mixedInstances(spec.Get("mixedInstancesPolicy"))
}

// autoscaling lets the cluster autoscaler find a group only if it does now, which the tags' keys decide.
func (r *reader) autoscaling() {
	size, discovered := &r.spec.Size, true
	tags := discoveryTags(r.spec.Cluster)
	for key := range tags {
		_, tagged := r.spec.Tags[key]
		discovered = discovered && tagged
	}
	switch {
	case discovered && size.Desired != nil:
		r.Comment("The source has discovery tags, but Cluster API enforces its replicas. To leave the count to the autoscaler, change size.desired to initial.")
	case discovered:
		size.Autoscaling = new(true)
		maps.DeleteFunc(r.spec.Tags, func(key, value string) bool { return value != "" && tags[key] == value })
	case size.Desired == nil && size.Min < *size.Max:
		size.Autoscaling = new(false)
		r.Comment("The source has no discovery tags. To have the cluster autoscaler find the group, remove size.autoscaling.")
	}
}

func (r *reader) mixedInstances(policy *convert.Value) {
	if !policy.IsSet() {
		return
	}
	if r.spec.CapacityType != "" {
		policy.Refuse("Cluster API refuses it beside the template's Spot options or capacity block", "keep one of them")
	}
	var types []string
	for _, item := range policy.Get("overrides").Items() {
		types = append(types, item.Get("instanceType").Text())
	}
	if types != nil {
		if own := r.provider.Get("spec", "awsLaunchTemplate", "instanceType"); !slices.Contains(types, own.Peek()) {
			own.LeaveOut("the overrides replace it")
		}
		r.spec.MachineTypes = types
	}
	d := policy.Get("instancesDistribution")
	onDemand := *cmp.Or(d.Get("onDemandPercentageAboveBaseCapacity").OptionalInt(), new(int32(100)))
	if onDemand == 100 {
		for _, key := range []string{"onDemandAllocationStrategy", "spotAllocationStrategy", "onDemandBaseCapacity"} {
			d.Get(key).LeaveOut("no node is Spot, and on-demand types are tried in order")
		}
		return
	}
	r.spec.CapacityType = v1.SpotCapacity
	r.spec.Spot = &v1.Spot{
		Percentage:                 new(100 - onDemand),
		OnDemandBase:               d.Get("onDemandBaseCapacity").Int(),
		AllocationStrategy:         cmp.Or(v1.SpotStrategy(d.Get("spotAllocationStrategy").Text()), v1.SpotLowestPrice),
		OnDemandAllocationStrategy: v1.OnDemandStrategy(d.Get("onDemandAllocationStrategy").Text()),
	}
}

func (r *reader) nodegroup(spec, bootstrap *convert.Value) {
	eks := r.spec.EKS
	r.spec.CloudName = r.eksName(r.provider, "eksNodegroupName", hashedNodegroupName)
	r.size(spec.Get("scaling"), nil)
	var subnets []v1.Selector
	for _, id := range spec.Get("subnetIDs").Texts() {
		subnets = append(subnets, v1.Selector{ID: id})
	}
	r.place(spec, subnets)
	role := "node role of " + r.spec.Cluster
	if name := spec.Get("roleName").Text(); name != "" {
		role = "role " + spec.Get("rolePath").Text() + name
	}
	eks.NodeRole = r.Gap(role, "its ARN, as in arn:aws:iam::123456789012:role/nodes")
	eks.NodeRepair.Enabled = spec.Get("nodeRepairConfig", "enabled").Bool()
	maps.Copy(r.spec.Labels, spec.Get("labels").TextMap())
	r.taints(spec.Get("taints"))
	r.updateConfig(spec.Get("updateConfig"))

	os := eksOS(spec.Get("amiType"))
	if template := spec.Get("awsLaunchTemplate"); template.IsSet() {
		r.template(template, bootstrap, os)
		if os != "" && eks.Image != nil && eks.Image.OS != os {
			spec.Get("amiType").LeaveOut("the launch template names the image")
		}
	} else {
		if spec.Get("amiType").Peek() == customAMI {
			spec.Get("amiType").Refuse("a custom AMI needs awsLaunchTemplate", "name the AMI there")
		}
		eks.Image = r.imageOf(os)
		r.spec.Disk.SizeGiB = spec.Get("diskSize").Int()
		if access := spec.Get("remoteAccess"); access.IsSet() {
			if eks.SSHKeyName = access.Get("sshKeyName").Text(); eks.SSHKeyName == "" {
				eks.SSHKeyName = r.cluster.Get("sshKeyName").Text()
			}
		}
		if bootstrap.Get("dataSecretName").Peek() == "" {
			bootstrap.Get("dataSecretName").Use()
		}
		bootstrap.Get("configRef").LeaveOut("Cluster API uses it only with awsLaunchTemplate")
	}
	if r.spec.EKSImage() {
		eks.Image.Pinned = spec.Get("amiVersion").Text()
	}
	if r.spec.MachineTypes == nil {
		r.machineType(spec.Get("instanceType"))
	}
	if r.spec.MachineTypes == nil {
		r.spec.MachineTypes = []string{"t3.medium"}
		r.Comment("The source names no instance type, so this is EKS's default.")
	}
	if capacity := spec.Get("capacityType"); r.spec.CapacityType == "" {
		r.spec.CapacityType = v1.CapacityType(capacity.Text())
	} else if capacity.Peek() == string(r.spec.CapacityType) {
		capacity.Use()
	}
}

func (r *reader) updateConfig(config *convert.Value) {
	if count := config.Get("maxUnavailable").OptionalInt(); count != nil {
		r.spec.Rollout.MaxUnavailable = new(intstr.FromInt32(*count))
	}
	// The first is how v1beta1 spells it.
	for _, key := range []string{"maxUnavailablePrecentage", "maxUnavailablePercentage"} {
		if percent := config.Get(key).OptionalInt(); percent != nil {
			if r.spec.Rollout.MaxUnavailable != nil {
				config.Refuse("it sets more than one limit", "keep the count or the percentage")
			}
			r.spec.Rollout.MaxUnavailable = new(intstr.FromString(strconv.Itoa(int(*percent)) + "%"))
		}
	}
}
