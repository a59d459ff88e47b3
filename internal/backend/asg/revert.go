package asg

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/backend/launch"
	"github.com/poolwright/poolwright/internal/lists"
)

// backup is what Apply changes on a group, but for the bounds and the launch settings, which the checkpoint
// holds. User data stays in the template's versions. It is stored in users' clusters, so its keys never change.
type backup struct {
	Tags map[string]string `json:"tags"`
	// Ignored matches the tags that other systems own, and that Tags leaves out.
	Ignored v1.Patterns `json:"ignored,omitempty"`
	Owner   string      `json:"owner,omitempty"`
	// Metadata holds the tags that store it.
	Metadata map[string]string `json:"metadata"`

	TargetGroups           []string `json:"targetGroups,omitempty"`
	CapacityRebalance      bool     `json:"capacityRebalance"`
	DefaultCooldown        int32    `json:"defaultCooldown"`
	HealthCheckGracePeriod int32    `json:"healthCheckGracePeriod"`
}

// Backup implements backend.Reverter.
func (n *nodeGroup) Backup(ctx context.Context) (backend.Backup, error) {
	g, err := n.b.reread(ctx, n.name)
	// An adoption is not taken back, since the rollout is found by the group's mark.
	if err != nil || g.adopting() {
		return backend.Backup{}, err
	}
	saved := backup{
		Tags: maps.Clone(g.TagMap), Owner: g.mark.Owner, Metadata: maps.Clone(g.TagMap),
		TargetGroups: g.TargetGroupARNs, CapacityRebalance: aws.ToBool(g.CapacityRebalance),
		DefaultCooldown: aws.ToInt32(g.DefaultCooldown), HealthCheckGracePeriod: aws.ToInt32(g.HealthCheckGracePeriod),
	}
	maps.DeleteFunc(saved.Metadata, func(key, _ string) bool { return !strings.HasPrefix(key, launch.MetadataTag) })
	if n.want != nil {
		saved.Ignored = n.want.doc.Spec.Ignore.Tags
	}
	maps.DeleteFunc(saved.Tags, func(key, _ string) bool { return !saved.covers(key) })
	data, err := json.Marshal(saved)
	return backend.Backup{Data: data}, err
}

// covers reports whether a tag is the backup's to restore or remove.
func (s *backup) covers(key string) bool {
	return !launch.ReservedTag(key) && !s.Ignored.Match(key)
}

// Revert implements backend.Reverter. The abandoned template version stays, unused.
func (n *nodeGroup) Revert(ctx context.Context, data []byte, good backend.Instance) error {
	if _, err := n.ReadInRollout(ctx); err != nil {
		return err
	}
	// Before is the group with its earlier metadata, which says how to read its earlier template version.
	g, before := n.last, *n.last
	input := &autoscaling.UpdateAutoScalingGroupInput{AutoScalingGroupName: &n.name}
	var saved backup
	if data != nil {
		err := json.Unmarshal(data, &saved)
		if err == nil {
			before.metadata, err = readMetadata(saved.Metadata)
		}
		if err != nil {
			return fmt.Errorf("%w: the backup of %s cannot be read: %w", backend.ErrCannotRevert, g.Name, err)
		}
		input.CapacityRebalance, input.DefaultCooldown = &saved.CapacityRebalance, &saved.DefaultCooldown
		input.HealthCheckGracePeriod = &saved.HealthCheckGracePeriod
	}
	launching, err := n.b.earlierLaunch(ctx, &before, good)
	if err != nil {
		return err
	}
	launching.writeTo(input)
	if _, err := n.b.Clients.AutoScaling.UpdateAutoScalingGroup(ctx, input); err != nil || data == nil {
		return err
	}
	return n.b.restore(ctx, g, saved)
}

// restore puts back what an update of the group cannot.
func (b *Backend) restore(ctx context.Context, g *group, saved backup) error {
	if err := g.Retag(ctx, launch.EditTags(g.TagMap, saved.Tags, saved.covers), saved.Tags); err != nil {
		return err
	}
	if err := b.setTargetGroups(ctx, g, saved.TargetGroups); err != nil {
		return err
	}
	mark := g.mark
	mark.Owner = saved.Owner
	if err := b.Templates.SetOwner(ctx, mark); err != nil {
		return err
	}
	return launch.WriteMetadata(ctx, g.TagMap, mark, saved.Metadata, g.Tag)
}

// earlierLaunch returns the launch settings from before the rollout. After --no-roll, no node
// has run on those, so they give way wherever the good instance was launched otherwise.
func (b *Backend) earlierLaunch(ctx context.Context, g *group, good backend.Instance) (launchSettings, error) {
	s := readLaunchSettings(g.Checkpoint.Launch)
	version, err := b.versionOf(ctx, s.template, s.configuration)
	if err != nil {
		return s, err
	}
	if good.ID != "" {
		goodRef, goodConfiguration := launch.ParseRef(good.Revision), g.configurationOf(good.ID)
		goodVersion, err := b.versionOf(ctx, goodRef, goodConfiguration)
		if err != nil {
			return s, err
		}
		if goodVersion != nil && (version == nil || !g.standsFor(version, goodVersion)) {
			version, s.template, s.configuration = goodVersion, goodRef, goodConfiguration
		}
	}
	if version == nil {
		return s, fmt.Errorf("%w: the launch template version that %s had has been deleted", backend.ErrCannotRevert, g.Name)
	}
	if good.ID == "" {
		return s, nil
	}
	if !slices.Contains(g.metadata.accepted, good.MachineType) {
		s = s.launching(good.MachineType, version)
	}
	s.subnets, err = g.earlierSubnets(ctx, s.subnets, good)
	return s, err
}

// versionOf returns a template version or else a launch configuration, and nil if it is gone.
func (b *Backend) versionOf(ctx context.Context, ref launch.Ref, configuration string) (*launch.Version, error) {
	switch {
	case configuration != "":
		return b.readConfiguration(ctx, configuration)
	case ref.Number > 0:
		return b.Templates.Version(ctx, ref.TemplateID, "", ref.Version())
	default:
		return nil, nil
	}
}

// standsFor reports whether the nodes of another version counted as current while the group launched this one.
func (g *group) standsFor(version, other *launch.Version) bool {
	adopted := version.IsConfiguration() || slices.Contains(g.metadata.accepted, version.String())
	return adopted || version.SameData(other) || g.withAdoptedMetadata(version).Covers(other.Ref)
}

// launching returns settings that launch a machine type from a version. Those that already can stay as they are.
func (s launchSettings) launching(machineType string, version *launch.Version) launchSettings {
	inVersion := string(version.Data.InstanceType) == machineType
	allOnDemand := s.distribution == nil || *cmp.Or(s.distribution.OnDemandPercentageAboveBaseCapacity, aws.Int32(100)) == 100
	switch {
	case version.IsConfiguration():
		s.overrides, s.distribution = nil, nil
	case slices.Contains(s.overrides, machineType), inVersion && len(s.overrides) == 0:
	case inVersion && allOnDemand:
		s.overrides, s.distribution = nil, nil
	default:
		s.overrides = []string{machineType}
	}
	return s
}

// earlierSubnets returns the saved subnets, unless the good instance is outside them. It then returns those of the instances like it.
func (g *group) earlierSubnets(ctx context.Context, saved []string, good backend.Instance) ([]string, error) {
	alike := lists.Filter(g.instances(), func(i backend.Instance) bool { return i.Revision == good.Revision })
	i := slices.IndexFunc(alike, func(i backend.Instance) bool { return i.ID == good.ID })
	if i < 0 || g.metadata.adopted.source != "" || slices.Contains(g.metadata.accepted, alike[i].Zone) {
		return saved, nil
	}
	subnets, err := g.SubnetsOf(ctx, alike)
	if subnets[good.ID] == "" || slices.Contains(saved, subnets[good.ID]) {
		return saved, err
	}
	return slices.Compact(slices.Sorted(maps.Values(subnets))), nil
}
