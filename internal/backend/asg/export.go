package asg

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/backend/launch"
	"github.com/poolwright/poolwright/internal/lists"
)

// Export implements backend.Exporter. If the template is the pool's own, the group's reference to it has no ID.
func (b *Backend) Export(_ context.Context, want backend.Desired) (export backend.Export, err error) {
	w, spec := want.Native.(*wanted), &want.Pool().Spec
	var group astypes.AutoScalingGroup
	request := b.TemplateIndex.Request(w.Launch, w.templateName())
	if w.live != nil {
		group, request.Base = *w.live.AutoScalingGroup, w.live.version
	}
	if !mixed(spec) && w.external == nil {
		request.InstanceType = spec.MachineTypes[0]
	}
	keep := w.live != nil && w.keepsLaunch(w.live)
	switch {
	case keep && w.live.version.IsConfiguration():
		export.Warnings = []string{"it stays on its launch configuration, which is only named"}
	case w.external != nil:
		w.exportLaunchSettings(&group, keep, &w.external.TemplateID, w.external.Version())
	default:
		var version string
		if export, version, err = request.Export(keep); err != nil {
			return export, err
		}
		w.exportLaunchSettings(&group, keep, nil, version)
	}
	export.ID = aws.ToString(group.AutoScalingGroupName)

	group.AutoScalingGroupName, group.MinSize, group.MaxSize = &want.CloudName, &spec.Size.Min, spec.Size.Max
	group.CapacityRebalance, group.TargetGroupARNs = &spec.ASG.CapacityRebalance, lists.Sorted(spec.ASG.TargetGroups)
	group.DefaultCooldown, group.HealthCheckGracePeriod = seconds(spec.ASG.DefaultCooldown), seconds(spec.ASG.HealthCheckGracePeriod)
	group.VPCZoneIdentifier, group.Tags = new(strings.Join(launch.IDs(spec.ASG.Subnets), ",")), exportedTags(group.Tags, spec)
	export.Settings, err = backend.SettingsOf(group)
	return export, err
}

// exportLaunchSettings points a copy of the live group at a template. With keep, the rest of its policy stays.
func (w *wanted) exportLaunchSettings(group *astypes.AutoScalingGroup, keep bool, id *string, version string) {
	if !keep {
		_, group.MixedInstancesPolicy, _ = launchSettingsOf(&w.Pool.Spec, launch.Ref{}, w.live).request()
		if group.MixedInstancesPolicy != nil {
			w.keepWeights(group.MixedInstancesPolicy.LaunchTemplate.Overrides)
		}
	}
	template := &astypes.LaunchTemplateSpecification{LaunchTemplateId: id, Version: &version}
	group.LaunchConfigurationName, group.LaunchTemplate = nil, template
	if policy := group.MixedInstancesPolicy; policy != nil {
		group.LaunchTemplate, group.MixedInstancesPolicy = nil, &astypes.MixedInstancesPolicy{
			InstancesDistribution: policy.InstancesDistribution,
			LaunchTemplate: &astypes.LaunchTemplate{
				LaunchTemplateSpecification: template, Overrides: policy.LaunchTemplate.Overrides,
			},
		}
	}
}

// keepWeights copies the weights of 1 that a group may spell out. All types have one, or none.
func (w *wanted) keepWeights(overrides []astypes.LaunchTemplateOverrides) {
	if w.live == nil || len(w.live.Overrides()) == 0 {
		return
	}
	for i := range overrides {
		overrides[i].WeightedCapacity = w.live.Overrides()[0].WeightedCapacity
	}
}

// exportedTags returns the pool's tags, and the live ones that another system owns.
func exportedTags(live []astypes.TagDescription, spec *v1.PoolSpec) []astypes.TagDescription {
	tags := map[string]astypes.TagDescription{}
	for key, value := range spec.Tags {
		tags[key] = astypes.TagDescription{Key: &key, Value: &value, PropagateAtLaunch: new(true)}
	}
	for _, tag := range live {
		key := aws.ToString(tag.Key)
		value, wanted := spec.Tags[key]
		if (wanted && value == aws.ToString(tag.Value)) || (!wanted && !launch.ReservedTag(key) && spec.Ignore.Tags.Match(key)) {
			tags[key] = astypes.TagDescription{Key: tag.Key, Value: tag.Value, PropagateAtLaunch: tag.PropagateAtLaunch}
		}
	}
	var list []astypes.TagDescription
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		list = append(list, tags[key])
	}
	return list
}
