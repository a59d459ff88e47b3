package asg

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/backend/launch"
	"github.com/poolwright/poolwright/internal/backend/scaling"
	"github.com/poolwright/poolwright/internal/lists"
)

// group is a live Auto Scaling group, with Poolwright's tags decoded. It is the Native of an Observed.
type group struct {
	*scaling.Group
	mark     launch.Mark
	metadata metadata

	// doc is the document that names or replaces the group, if any does.
	doc *v1.WorkerPool
	// version is what the group launches: nil until loaded, or if it is gone.
	version *launch.Version
	// history is loaded only where version does not account for every instance.
	history []*launch.Version
}

func newGroup(raw *scaling.Group) (*group, error) {
	g := &group{Group: raw, mark: launch.ReadMark(raw.TagMap)}
	var metadataErr, checkpointErr error
	g.metadata, metadataErr = readMetadata(g.TagMap)
	g.Checkpoint, checkpointErr = scaling.ReadCheckpoint(g.TagMap)
	if err := cmp.Or(metadataErr, checkpointErr); err != nil {
		return nil, fmt.Errorf("the Auto Scaling group %s cannot be read: %w", g.Name, err)
	}
	return g, nil
}

// ScalingGroupName implements scaling.Pool.
func (g *group) ScalingGroupName() string { return g.Name }

// HopLimit implements launch.HopLimiter.
func (g *group) HopLimit() launch.HopLimit { return g.version.HopLimit() }

func (g *group) marked() bool { return g.mark != launch.Mark{} }

func (g *group) adopting() bool { return !g.marked() || g.metadata.adopting }

func (g *group) uid() string {
	return backend.Digest(aws.ToString(g.AutoScalingGroupARN), fmt.Sprint(aws.ToTime(g.CreatedTime).Unix()))
}

// variesByType reports machine types with weights or images of their own.
func (g *group) variesByType() bool {
	for _, override := range g.Overrides() {
		weighted := override.WeightedCapacity != nil && *override.WeightedCapacity != "1"
		if weighted || override.LaunchTemplateSpecification != nil || override.ImageId != nil {
			return true
		}
	}
	return false
}

// hasSegments reports distribution segments, which writing a Spot share would remove.
func (g *group) hasSegments() bool {
	d := g.launchSettings().distribution
	return d != nil && len(d.DistributionSegments) > 0
}

// documentIn returns the document that names or replaces this group, or nil.
func (g *group) documentIn(pools []*v1.WorkerPool) *v1.WorkerPool {
	for _, pool := range pools {
		replaced := pool.Spec.Replaces != nil && pool.Spec.Replaces.Name == g.mark.Pool
		switch {
		case !g.marked() && g.Name == pool.Spec.CloudName:
			return pool
		case g.mark.Cluster == pool.Spec.Cluster && (g.mark.Pool == pool.Name || replaced):
			return pool
		}
	}
	return nil
}

// instances returns the instances, none of them marked as outdated.
func (g *group) instances() []backend.Instance {
	instances, types := g.ObservedInstances(), g.launchSettings().overrides
	for i, instance := range instances {
		// A mixed group's types are not in its template, so changing them makes no version.
		typeRemoved := len(types) > 0 && !slices.Contains(slices.Concat(types, g.metadata.accepted), instance.MachineType)
		instances[i].Earlier = g.version == nil || instance.Revision != g.version.String() || typeRemoved
	}
	return instances
}

// uncovered returns the active instances that were launched from none of the versions, nor from an equivalent one.
func (g *group) uncovered(versions ...*launch.Version) []backend.Instance {
	return lists.Filter(backend.Active(g.instances()), func(m backend.Instance) bool { return !covered(m, versions) })
}

func covered(instance backend.Instance, versions []*launch.Version) bool {
	return slices.ContainsFunc(versions, func(v *launch.Version) bool { return v.Covers(launch.ParseRef(instance.Revision)) })
}

// imageHistory lists the versions whose image may stay: the one in use, our last one if
// someone has overridden it, and those that older instances run, so that reverting a file
// goes back to their image.
func (g *group) imageHistory() launch.ImageHistory {
	if g == nil || g.version == nil || g.metadata.external {
		return launch.ImageHistory{}
	}
	past := launch.ImageHistory{Versions: []*launch.Version{g.version}, Adopting: g.adopting()}
	older, overridden := g.uncovered(g.version), !g.version.Ours
	for _, version := range slices.Backward(g.history) {
		running := slices.ContainsFunc(older, func(m backend.Instance) bool { return version.Covers(launch.ParseRef(m.Revision)) })
		if version.Ours && (running || overridden) {
			past.Versions, overridden = append(past.Versions, version), false
		}
	}
	return past
}
