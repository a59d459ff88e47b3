package awssim

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/poolwright/poolwright/internal/sandbox/sim"
)

// groupSettings is what create and update both take, and describe returns. An
// update replaces fields and never writes through their pointers.
type groupSettings struct {
	MinSize, MaxSize, DesiredCapacity *int
	LaunchConfigurationName           string
	LaunchTemplate                    *templateSpec
	MixedInstancesPolicy              *mixedPolicy
	VPCZoneIdentifier, PlacementGroup *string
	TerminationPolicies               []string

	DefaultCooldown, HealthCheckGracePeriod             *int
	MaxInstanceLifetime, DefaultInstanceWarmup          *int
	CapacityRebalance, NewInstancesProtectedFromScaleIn *bool
	HealthCheckType, DeletionProtection                 string
	ServiceLinkedRoleARN, DesiredCapacityType, Context  string

	InstanceMaintenancePolicy    *struct{ MinHealthyPercentage, MaxHealthyPercentage *int }
	AvailabilityZoneDistribution *zoneDistribution
}

type zoneDistribution struct{ CapacityDistributionStrategy string }

type templateSpec struct {
	templateRef
	Version string
}

type mixedPolicy struct {
	LaunchTemplate struct {
		LaunchTemplateSpecification *templateSpec
		Overrides                   []override
	}
	InstancesDistribution distribution
}

type override struct {
	InstanceType, WeightedCapacity, ImageID string
	LaunchTemplateSpecification             *templateSpec
}

type distribution struct {
	OnDemandAllocationStrategy, SpotAllocationStrategy        string
	OnDemandBaseCapacity, OnDemandPercentageAboveBaseCapacity *int
	SpotInstancePools                                         *int
	SpotMaxPrice                                              *string
	DistributionSegments                                      []struct{ TargetCapacityTypes []string } // stored, but never acted on
}

func (a *account) defaultSettings() groupSettings {
	return groupSettings{
		DefaultCooldown: new(300), HealthCheckGracePeriod: new(0), HealthCheckType: "EC2",
		TerminationPolicies: []string{"Default"}, NewInstancesProtectedFromScaleIn: new(false),
		AvailabilityZoneDistribution: &zoneDistribution{"balanced-best-effort"},
		ServiceLinkedRoleARN:         a.iamARN("role/aws-service-role/autoscaling.amazonaws.com/AWSServiceRoleForAutoScaling"),
	}
}

func (s groupSettings) template() *templateSpec {
	return cmp.Or(s.LaunchTemplate, sim.Deref(s.MixedInstancesPolicy).LaunchTemplate.LaunchTemplateSpecification)
}

// choices returns what the group can launch, in order of priority.
func (s groupSettings) choices() []override {
	if overrides := sim.Deref(s.MixedInstancesPolicy).LaunchTemplate.Overrides; len(overrides) > 0 {
		return slices.Clone(overrides)
	}
	return []override{{}}
}

func (s groupSettings) subnetIDs() []string {
	return sim.Map(strings.Split(sim.Deref(s.VPCZoneIdentifier), ","), strings.TrimSpace)
}

// onDemandTarget returns how much of a mixed group's capacity is not Spot.
func (s groupSettings) onDemandTarget(capacity int) int {
	d := s.MixedInstancesPolicy.InstancesDistribution
	base := min(capacity, *d.OnDemandBaseCapacity)
	return base + ((capacity-base)**d.OnDemandPercentageAboveBaseCapacity+99)/100
}

// changeSettings returns the settings after a request. Omitted fields keep their values.
func (r *region) changeSettings(old, in groupSettings) (s groupSettings, err error) {
	s = overlay(old, in)
	switch {
	case in.LaunchTemplate != nil && in.MixedInstancesPolicy != nil,
		in.LaunchConfigurationName != "" && (in.LaunchTemplate != nil || in.MixedInstancesPolicy != nil),
		s.LaunchTemplate == nil && s.MixedInstancesPolicy == nil && s.LaunchConfigurationName == "":
		return s, invalid(
			"Valid requests must contain either LaunchTemplate, LaunchConfigurationName, InstanceId or MixedInstancesPolicy parameter.")
	case in.LaunchConfigurationName != "":
		s.LaunchTemplate, s.MixedInstancesPolicy = nil, nil
		if r.configurations[in.LaunchConfigurationName] == nil {
			err = invalid("Launch configuration name not found - Launch configuration %s not found", in.LaunchConfigurationName)
		}
	case in.LaunchTemplate != nil:
		s.MixedInstancesPolicy, s.LaunchConfigurationName = nil, ""
		s.LaunchTemplate, err = r.completeSpec(in.LaunchTemplate)
	case in.MixedInstancesPolicy != nil:
		s.LaunchTemplate, s.LaunchConfigurationName = nil, ""
		s.MixedInstancesPolicy, err = r.changePolicy(old.MixedInstancesPolicy, *in.MixedInstancesPolicy)
	}
	if err != nil {
		return s, err
	}
	if in.DesiredCapacity == nil {
		s.DesiredCapacity = new(min(max(sim.Deref(s.DesiredCapacity), *s.MinSize), *s.MaxSize))
	}
	s.dropCleared()
	if err := cmp.Or(s.check(), r.checkPlacement(s)); err != nil {
		return s, err
	}
	if in.template() != nil || in.MixedInstancesPolicy != nil {
		return s, r.dryRun(s)
	}
	return s, nil
}

// dropCleared removes the settings that were sent with the value for "none".
func (s *groupSettings) dropCleared() {
	if sim.Deref(s.MaxInstanceLifetime) == 0 {
		s.MaxInstanceLifetime = nil
	}
	if sim.Deref(s.DefaultInstanceWarmup) == -1 {
		s.DefaultInstanceWarmup = nil
	}
	if sim.Deref(s.PlacementGroup) == "" {
		s.PlacementGroup = nil
	}
	p := sim.Deref(s.InstanceMaintenancePolicy)
	if sim.Deref(p.MinHealthyPercentage) == -1 && sim.Deref(p.MaxHealthyPercentage) == -1 {
		s.InstanceMaintenancePolicy = nil
	}
	if len(s.TerminationPolicies) == 0 {
		s.TerminationPolicies = []string{"Default"}
	}
}

// maxCapacity stands in for an account's instance quota, and keeps a mistyped
// size from filling the memory.
const maxCapacity = 10_000

func (s groupSettings) check() error {
	least, most, desired := *s.MinSize, *s.MaxSize, *s.DesiredCapacity
	switch {
	case min(least, *s.DefaultCooldown, *s.HealthCheckGracePeriod, sim.Deref(s.DefaultInstanceWarmup)) < 0:
		return invalid("Sizes and durations cannot be negative.")
	case most < least:
		return invalid("Max bound, %d, must be greater than or equal to min bound, %d", most, least)
	case desired < least || desired > most:
		return invalid("Desired capacity:%d must be between the specified min size:%d and max size:%d", desired, least, most)
	case desired > maxCapacity:
		return notModelled("a desired capacity above " + strconv.Itoa(maxCapacity))
	case s.MaxInstanceLifetime != nil && *s.MaxInstanceLifetime < 86400:
		return invalid("MaxInstanceLifetime must be 0 or at least 86400 seconds.")
	case cmp.Or(s.DesiredCapacityType, "units") != "units":
		return notModelled("the desired capacity type " + s.DesiredCapacityType)
	}
	if p := s.InstanceMaintenancePolicy; p != nil {
		low, high := *cmp.Or(p.MinHealthyPercentage, new(-1)), sim.Deref(p.MaxHealthyPercentage)
		if low < 0 || low > 100 || high < 100 || high > low+100 {
			return invalid("MinHealthyPercentage must be 0 to 100 and MaxHealthyPercentage 100 to 200, at most 100 apart.")
		}
	}
	for _, policy := range s.TerminationPolicies {
		if terminationOrders[policy] == nil {
			return notModelled("the termination policy " + policy)
		}
	}
	return cmp.Or(
		oneOf("HealthCheckType", strings.Split(s.HealthCheckType, ","), "EC2", "ELB", "EBS", "VPC_LATTICE"),
		oneOf("DeletionProtection", []string{cmp.Or(s.DeletionProtection, "none")}, "none", "prevent-force-deletion",
			"prevent-all-deletion"),
	)
}

func oneOf(parameter string, values []string, allowed ...string) error {
	for _, v := range values {
		if !slices.Contains(allowed, v) {
			return invalid("'%s' is not a valid %s. Valid values are %v.", v, parameter, allowed)
		}
	}
	return nil
}

func (r *region) checkPlacement(s groupSettings) error {
	if sim.Deref(s.VPCZoneIdentifier) == "" {
		return invalid("At least one Availability Zone or VPC Subnet is required.")
	}
	for _, id := range s.subnetIDs() {
		if _, ok := r.subnets[id]; !ok {
			return invalid("The subnet ID '%s' does not exist", id)
		}
	}
	if s.PlacementGroup != nil && !r.placementGroups[*s.PlacementGroup] {
		return invalid("The placement group '%s' is unknown.", *s.PlacementGroup)
	}
	return nil
}

// dryRun tries only the first instance type. A fault in another shows when it
// is launched.
func (r *region) dryRun(s groupSettings) error {
	b, err := r.resolveLaunch(s, s.choices()[0])
	if err != nil {
		return unusableTemplate(err)
	}
	if s.LaunchConfigurationName == "" && !r.mayLaunch(b.version.data) {
		return fail("AccessDenied", "You are not authorized to use launch template: %s", b.template.id)
	}
	if s.MixedInstancesPolicy != nil && b.version.data.market() == "spot" {
		return fail("InvalidQueryParameter", "Incompatible launch template: You cannot use a launch template that is set to request "+
			"Spot Instances (InstanceMarketOptions) when you configure an Auto Scaling group with a mixed instances policy.")
	}
	return nil
}

// completeSpec returns a reference as Auto Scaling echoes it: with both ID and
// name, and with an alias left unresolved.
func (r *region) completeSpec(in *templateSpec) (*templateSpec, error) {
	if in == nil || (in.LaunchTemplateID == "") == (in.LaunchTemplateName == "") {
		return nil, invalid("Valid requests must contain either launchTemplateId or LaunchTemplateName")
	}
	spec := templateSpec{in.templateRef, cmp.Or(in.Version, defaultAlias)}
	t, _, err := r.resolve(spec)
	if err != nil {
		return nil, unusableTemplate(err)
	}
	spec.templateRef = templateRef{t.id, t.name}
	return &spec, nil
}
