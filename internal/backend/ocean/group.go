package ocean

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/backend/launch"
	"github.com/poolwright/poolwright/internal/backend/ocean/spotapi"
	"github.com/poolwright/poolwright/internal/hint"
)

// unlimited stands for the upper limit of a launch spec that has none.
const unlimited = math.MaxInt32

// group is a launch spec with its nodes, and with Poolwright's tags decoded. It is the Native of an Observed.
type group struct {
	// spec includes any headroom that a rollout has paused. Its tags are as they were read.
	spec    spotapi.LaunchSpec
	cluster *spotapi.Cluster
	nodes   []spotapi.Node
	// tags are those that nodes get, without our own.
	tags       map[string]string
	mark       launch.Mark
	metadata   metadata
	checkpoint *storedCheckpoint
	// adopter is the document that wants the name of an unmarked group.
	adopter *v1.WorkerPool
}

func readGroup(spec spotapi.LaunchSpec, cluster *spotapi.Cluster) (g *group, err error) {
	tags := tagMap(spec.Tags)
	g = &group{spec: spec, cluster: cluster, mark: launch.ReadMark(tags), tags: maps.Clone(tags)}
	maps.DeleteFunc(g.tags, func(key, _ string) bool { return launch.OwnTag(key) })
	if len(tags) == 0 {
		g.tags = clusterTags(cluster)
	}
	// Even an unmarked group has a checkpoint while it is emptied with --adopt.
	g.checkpoint, err = readCheckpoint(tags)
	if err == nil && g.marked() {
		g.metadata, err = readMetadata(tags)
	}
	if err != nil {
		return nil, fmt.Errorf("the launch spec %s (%s): %w", spec.Name, spec.ID, err)
	}
	if g.checkpoint != nil && g.checkpoint.pausesHeadroom && len(spec.AutoScale.Headrooms) == 0 {
		g.spec.AutoScale.Headrooms = g.checkpoint.headroom
	}
	g.metadata.history.catchUp(g.inputs().digest(), spec.UpdatedAt)
	return g, nil
}

// encode returns the launch spec to send.
func (g *group) encode() spotapi.LaunchSpec {
	spec, tags := g.spec, maps.Clone(g.tags)
	if g.marked() {
		maps.Copy(tags, g.mark.Tags())
		maps.Copy(tags, g.metadata.tags())
	}
	if g.checkpoint != nil {
		stored := *g.checkpoint
		stored.headroom = nil
		if stored.pausesHeadroom {
			stored.headroom, spec.AutoScale.Headrooms = spec.AutoScale.Headrooms, nil
		}
		maps.Copy(tags, stored.tags())
	}
	if !maps.Equal(tags, tagMap(spec.Tags)) {
		spec.Tags = nil
		for _, key := range slices.Sorted(maps.Keys(tags)) {
			spec.Tags = append(spec.Tags, spotapi.Tag{Key: key, Value: tags[key]})
		}
	}
	return spec
}

func (g *group) marked() bool { return g.mark != launch.Mark{} }

func (g *group) hasNode(instanceID string) bool {
	return slices.ContainsFunc(g.nodes, func(node spotapi.Node) bool { return node.InstanceID == instanceID })
}

func tagMap(tags []spotapi.Tag) map[string]string {
	byKey := map[string]string{}
	for _, tag := range tags {
		byKey[tag.Key] = tag.Value
	}
	return byKey
}

// clusterTags returns the Ocean cluster's tags. Nodes inherit them only if their launch spec has no tag at all.
func clusterTags(cluster *spotapi.Cluster) map[string]string {
	tags := tagMap(cluster.Compute.LaunchSpecification.Tags)
	maps.DeleteFunc(tags, func(key, _ string) bool { return launch.OwnTag(key) })
	return tags
}

// desiredCount is the number of instances that Ocean is keeping.
func (g *group) desiredCount() int { return max(len(g.nodes), g.spec.Limits.Min) }

func (g *group) limits() backend.Bounds {
	return backend.Bounds{Min: g.spec.Limits.Min, Max: *cmp.Or(g.spec.Limits.Max, new(unlimited))}
}

// setLimits never sets the upper one below the count, which would let Ocean choose nodes to terminate.
func (g *group) setLimits(bounds backend.Bounds) {
	g.spec.Limits = spotapi.Limits{Min: bounds.Min, Max: new(max(bounds.Max, bounds.Min, len(g.nodes)))}
	if bounds.Max == unlimited {
		g.spec.Limits.Max = nil
	}
}

// spotShare is the percentage of Spot nodes that Ocean aims for.
func (g *group) spotShare() int32 {
	return *cmp.Or(g.spec.Strategy.SpotPercentage, g.cluster.Strategy.SpotPercentage, new(int32(100)))
}

func (g *group) observed(place v1.Place) backend.Observed {
	live := backend.Observed{
		Object: g.object(place), CloudName: g.spec.Name, UID: g.spec.ID, Replaces: g.metadata.lineage.Replaces,
		Instances: g.instances(), Checkpoint: g.checkpoint.forRollout(), ImpliedTags: clusterTags(g.cluster), Native: g,
	}
	live.Count = live.Checkpoint.WithoutSurge(g.desiredCount())
	size := &live.Pool().Spec.Size
	size.Desired, size.Autoscaling = new(int32(live.Count)), new(size.Min < *size.Max)
	if !g.marked() {
		live.Ownership = backend.Unmarked
	}
	return live
}

func (g *group) instances() []backend.Instance {
	var instances []backend.Instance
	for _, node := range g.nodes {
		instance := backend.Instance{ID: node.InstanceID, Zone: node.AvailabilityZone, MachineType: node.InstanceType}
		instance.CapacityType = v1.OnDemand
		if node.LifeCycle == "Spot" {
			instance.CapacityType = v1.SpotCapacity
		}
		instance.Revision, instance.Earlier = g.metadata.history.at(node.CreatedAt)
		if node.RegistrationStatus == spotapi.Registered {
			instance.State = backend.Running
		}
		instances = append(instances, instance)
	}
	return instances
}

// nodesOf returns the group's nodes, without those that we have terminated.
func (b *Backend) nodesOf(g *group, nodes []spotapi.Node) []spotapi.Node {
	return slices.DeleteFunc(slices.Clone(nodes), func(node spotapi.Node) bool {
		_, ended := b.terminated.Load(node.InstanceID)
		return ended || node.LaunchSpecID != g.spec.ID
	})
}

// fetch reads a group again. It returns nil if the launch spec has gone.
func (b *Backend) fetch(ctx context.Context, known *group) (*group, error) {
	spec, err := b.spot.LaunchSpec(ctx, known.spec.ID)
	if spec == nil {
		return nil, err
	}
	g, err := readGroup(*spec, known.cluster)
	if err != nil {
		return nil, err
	}
	nodes, err := b.spot.Nodes(ctx, g.cluster.ID, spec.ID)
	if err != nil {
		return nil, err
	}
	g.nodes = b.nodesOf(g, nodes)
	return g, nil
}

// reread is fetch for a group that must still exist.
func (b *Backend) reread(ctx context.Context, known *group) (*group, error) {
	g, err := b.fetch(ctx, known)
	if g == nil && err == nil {
		err = hint.Retry.Errorf("someone else has deleted the launch spec %s", known.spec.Name)
	}
	return g, err
}

// save writes what was edited since the group was read. Read it again before saving again.
func (b *Backend) save(ctx context.Context, g *group) error {
	// A rollout's first writes come before the one that stores what its plan found.
	if now := justAfter(g.nodes); g.checkpoint == nil && now.After(g.metadata.checked) {
		g.metadata.checked = now
	}
	return b.spot.UpdateLaunchSpec(ctx, g.encode())
}
