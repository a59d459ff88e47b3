package capi

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"

	v1 "github.com/poolwright/poolwright/api/v1"
)

func (r *renderer) group() reference {
	asg := r.rest.ASG
	// The provider names the group after the object.
	name := objectName(take(&r.rest.CloudName))
	if name == "" {
		name = r.Name
	}
	if name != r.pool.Spec.CloudName {
		r.leave("cloudName", "it cannot name an object, so the group will be "+name)
	}
	g := group{
		bounds: r.bounds(), Subnets: r.subnets(), AdditionalTags: take(&r.rest.Tags), LaunchTemplate: r.launchTemplate(),
		DefaultCoolDown: take(&asg.DefaultCooldown), CapacityRebalance: take(&asg.CapacityRebalance),
	}
	// The provider sends this to EC2 as a name, so an ARN would be refused.
	profile := take(&asg.InstanceProfile)
	g.LaunchTemplate.InstanceProfile = profile[strings.LastIndex(profile, "/")+1:]
	if *r.pool.Spec.Size.Autoscaling {
		tags := discoveryTags(r.pool.Spec.Cluster)
		maps.Copy(tags, g.AdditionalTags)
		g.AdditionalTags = tags
		if r.pool.Spec.Size.Min == 0 {
			r.note("size.autoscaling", "only the discovery tags are written; to scale from zero, add the autoscaler's node-template tags")
		}
	}
	r.capacity(&g)
	return add(r, reference{providerVersion, kindGroup, name}, g, nil)
}

func discoveryTags(cluster string) map[string]string {
	return map[string]string{discoveryTag + "enabled": "true", discoveryTag + cluster: "owned"}
}

func (r *renderer) subnets() []resource {
	var subnets []resource
	zones, filtered, byID := take(&r.rest.Zones), false, false
	for i, selector := range take(&r.rest.ASG.Subnets) {
		subnet := resourceOf(selector)
		switch {
		case subnet.ID != "":
			byID = true
		case filtered:
			r.leave("asg.subnets["+strconv.Itoa(i)+"]", "Cluster API would take only the subnets that match every selector; list them by ID")
			continue
		default:
			filtered = true
			if len(zones) > 0 {
				subnet.Filters = append(subnet.Filters, filter{"availability-zone", zones})
			}
		}
		subnets = append(subnets, subnet)
	}
	if byID && len(zones) > 0 {
		r.leave("zones", zonesBesideIDs)
	}
	return subnets
}

const zonesBesideIDs = "Cluster API uses every subnet that is listed by ID; list only those in these zones"

func (r *renderer) capacity(g *group) {
	types, spot := take(&r.rest.MachineTypes), take(&r.rest.Spot)
	if take(&r.rest.CapacityType) == v1.CapacityBlock {
		g.LaunchTemplate.MarketType = capacityBlockMarket
	}
	// A price has a place only in the template, and then there can be no mixed policy.
	if spot != nil && spot.MaxPrice != "" {
		if len(types) == 1 && *spot.Percentage == 100 && spot.OnDemandBase == 0 {
			g.LaunchTemplate.SpotMarketOptions.MaxPrice = spot.MaxPrice
			if spot.AllocationStrategy != v1.SpotPriceCapacityOptimized {
				r.leave("spot.allocationStrategy", "Cluster API takes a strategy or a price, not both")
			}
			if spot.OnDemandAllocationStrategy != v1.OnDemandPrioritized {
				r.leave("spot.onDemandAllocationStrategy", "no node is on demand")
			}
			return
		}
		r.leave("spot.maxPrice", "Cluster API takes a price only for one machine type that is all Spot")
	}
	if spot == nil && len(types) == 1 {
		return
	}
	mixed := &mixedInstances{}
	for _, name := range types {
		mixed.Overrides = append(mixed.Overrides, override{name})
	}
	if spot != nil {
		mixed.Distribution = distribution{spot.OnDemandAllocationStrategy, spot.AllocationStrategy, spot.OnDemandBase, 100 - *spot.Percentage}
	}
	g.MixedInstancesPolicy = mixed
}

const noTemplate = "it needs a launch template, with which Cluster API can have neither EKS's Bottlerocket nor a pinned release"

// withoutTemplate reports a node group whose image only amiType and amiVersion can name.
func (r *renderer) withoutTemplate() bool {
	s := &r.pool.Spec
	return s.EKSImage() && (lookupTypes[s.EKS.Image.OS] == "" || s.EKS.Image.Pinned != "")
}

func (r *renderer) nodegroup() reference {
	eks := r.rest.EKS
	take(&r.rest.Labels)
	g := nodegroup{
		Name: take(&r.rest.CloudName), Scaling: r.bounds(), Labels: r.pool.NodeLabels(),
		AdditionalTags: take(&r.rest.Tags), NodeRepairConfig: take(&eks.NodeRepair),
	}
	for _, t := range take(&r.rest.Taints) {
		g.Taints = append(g.Taints, taint{t.Key, t.Value, taintEffects[t.Effect]})
	}
	_, role, _ := strings.Cut(take(&eks.NodeRole), ":role")
	cut := strings.LastIndex(role, "/") + 1
	if g.RoleName = role[cut:]; cut > 1 {
		g.RolePath = role[:cut]
	}
	if r.rest.CapacityType != v1.CapacityBlock {
		g.CapacityType = take(&r.rest.CapacityType)
	}
	if most := take(&r.rest.Rollout.MaxUnavailable); most.Type == intstr.Int {
		g.UpdateConfig.MaxUnavailable = most.IntValue()
	} else {
		// Validation has refused what is not a percentage.
		g.UpdateConfig.MaxUnavailablePercentage, _ = intstr.GetScaledValueFromIntOrPercent(most, 100, true)
	}
	r.subnetIDs(&g)
	if r.withoutTemplate() {
		r.eksImage(&g)
	} else {
		g.AMIType, g.LaunchTemplate = customAMI, r.launchTemplate()
	}
	if types := take(&r.rest.MachineTypes); len(types) > 1 {
		r.leave("machineTypes", "an "+kindNodegroup+" has one type, so it lacks "+strings.Join(types[1:], ", "))
	}
	return add(r, reference{providerVersion, kindNodegroup, r.Name}, g, nil)
}

func (r *renderer) subnetIDs(g *nodegroup) {
	subnets := take(&r.rest.EKS.Subnets)
	for _, subnet := range subnets {
		if subnet.ID != "" {
			g.SubnetIDs = append(g.SubnetIDs, subnet.ID)
		}
	}
	if slices.ContainsFunc(subnets, func(s v1.Selector) bool { return s.ID == "" }) {
		r.leave("eks.subnets", "those selected by tags have no place; list them in subnetIDs, which if empty means the Cluster's subnets")
	}
	if zones := take(&r.rest.Zones); g.SubnetIDs == nil {
		g.AvailabilityZones = zones
	} else if len(zones) > 0 {
		r.leave("zones", zonesBesideIDs)
	}
}

// armType tells an Arm instance type by its name, since there is no EC2 to ask.
var armType = regexp.MustCompile(`^(a1|[a-z]+\d+g[a-z]*(-flex)?|p\d+e?-gb\d+)\.`)

func (r *renderer) eksImage(g *nodegroup) {
	image := take(&r.rest.EKS.Image)
	g.InstanceType = r.pool.Spec.MachineTypes[0]
	g.AMIType, g.AMIVersion = amiTypes[image.OS].x86, image.Pinned
	if armType.MatchString(g.InstanceType) {
		g.AMIType = amiTypes[image.OS].arm
	}
	g.DiskSize = take(&r.rest.Disk).SizeGiB
	r.leave("disk", "all but its size, encryption included: "+noTemplate)
	take(&r.rest.EKS.MetadataOptions)
	r.leave("eks.metadataOptions", noTemplate)
}
