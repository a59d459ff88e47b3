package scaling

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/backend/awsapi"
	"github.com/poolwright/poolwright/internal/backend/launch"
	"github.com/poolwright/poolwright/internal/lists"
)

// AutoscalerPrefix starts the keys that the cluster autoscaler reads.
const AutoscalerPrefix = "k8s.io/cluster-autoscaler/"

const tagsPerCall = 25

// reachesInstances reports whether a tag that we write is for instances too.
func reachesInstances(key string) bool {
	return !launch.ReservedTag(key) && !strings.HasPrefix(key, AutoscalerPrefix)
}

// TagList returns tags for the group with this name, in order of key.
func TagList(name string, tags map[string]string) []astypes.Tag {
	var list []astypes.Tag
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		list = append(list, groupTag(name, key, tags[key], reachesInstances(key)))
	}
	return list
}

func groupTag(name, key, value string, propagate bool) astypes.Tag {
	return astypes.Tag{
		ResourceId: &name, ResourceType: aws.String("auto-scaling-group"), Key: &key, Value: &value, PropagateAtLaunch: &propagate,
	}
}

// Tag edits the group's own tags. It removes first, to make room under the limit.
func (g *Group) Tag(ctx context.Context, edit launch.TagEdit) error {
	for batch := range slices.Chunk(TagList(g.Name, edit.Remove), tagsPerCall) {
		if _, err := g.clients.AutoScaling.DeleteTags(ctx, &autoscaling.DeleteTagsInput{Tags: batch}); err != nil {
			return err
		}
	}
	return g.putTags(ctx, TagList(g.Name, edit.Set))
}

func (g *Group) putTags(ctx context.Context, tags []astypes.Tag) error {
	for batch := range slices.Chunk(tags, tagsPerCall) {
		if _, err := g.clients.AutoScaling.CreateOrUpdateTags(ctx, &autoscaling.CreateOrUpdateTagsInput{Tags: batch}); err != nil {
			return err
		}
	}
	return nil
}

// Retag applies an edit to the group and its instances. Their disks get only the keys in onDisks.
// The instances go first, since the group's old tags are what tells which keys were removed.
func (g *Group) Retag(ctx context.Context, edit launch.TagEdit, onDisks map[string]string) error {
	if edit.Empty() {
		return nil
	}
	if err := g.tagWhenVisible(ctx, g.ObservedInstances(), edit, onDisks); err != nil {
		return err
	}
	if err := g.Tag(ctx, edit); err != nil {
		return err
	}
	now, err := Named(ctx, g.clients, g.Name)
	if len(now) == 0 {
		return err
	}
	before := backend.IDs(g.ObservedInstances())
	meanwhile := lists.Filter(now[0].ObservedInstances(), func(m backend.Instance) bool { return !slices.Contains(before, m.ID) })
	return g.tagWhenVisible(ctx, meanwhile, edit, onDisks)
}

// RetagInstances is Retag for the running instances and their disks alone.
func (g *Group) RetagInstances(ctx context.Context, edit launch.TagEdit, onDisks map[string]string) error {
	return g.tagWhenVisible(ctx, g.ObservedInstances(), edit, onDisks)
}

// UnappliedKeys returns the keys that RetagInstances would change on some instance or disk.
func (g *Group) UnappliedKeys(ctx context.Context, edit launch.TagEdit, onDisks map[string]string) ([]string, error) {
	edit = g.forInstances(edit)
	if edit.Empty() {
		return nil, nil
	}
	instances, err := g.describeInstances(ctx, g.ObservedInstances())
	if err != nil {
		return nil, err
	}
	volumes, err := launch.Volumes(ctx, g.clients.EC2, ownVolumeIDs(instances))
	var keys []string
	for _, instance := range instances {
		keys = append(keys, edit.Changes(launch.TagMap(instance.Tags))...)
	}
	for _, volume := range volumes {
		keys = append(keys, forDisks(edit, onDisks).Changes(launch.TagMap(volume.Tags))...)
	}
	return lists.SortedSet(keys), err
}

// forInstances narrows an edit of the group's tags to those that its instances get from it.
func (g *Group) forInstances(edit launch.TagEdit) launch.TagEdit {
	edit = edit.Only(reachesInstances)
	for _, tag := range g.Tags {
		if !aws.ToBool(tag.PropagateAtLaunch) {
			delete(edit.Remove, aws.ToString(tag.Key)) // An instance with this tag did not get it from the group.
		}
	}
	return edit
}

func forDisks(edit launch.TagEdit, onDisks map[string]string) launch.TagEdit {
	set := edit.Only(func(key string) bool { _, ok := onDisks[key]; return ok }).Set
	return launch.TagEdit{Set: set, Remove: edit.Remove}
}

// tagWhenVisible applies an edit to running instances and their disks, and waits for EC2 to show new ones.
func (g *Group) tagWhenVisible(ctx context.Context, targets []backend.Instance, edit launch.TagEdit, onDisks map[string]string) error {
	edit = g.forInstances(edit)
	if edit.Empty() {
		return nil
	}
	err := awsapi.RetryUntilVisible(ctx, isStaleRead, func() error {
		instances, err := g.describeInstances(ctx, targets)
		if err != nil {
			return err
		}
		if err := g.tagInstances(ctx, instances, edit, onDisks); err != nil {
			return err
		}
		tagged := instanceIDs(instances)
		targets = lists.Filter(backend.Active(targets), func(i backend.Instance) bool { return !slices.Contains(tagged, i.ID) })
		if len(targets) > 0 {
			return errStaleRead
		}
		return nil
	})
	if errors.Is(err, errStaleRead) {
		return ctx.Err() // With health checks suspended, a group lists instances that are long gone.
	}
	return err
}

func (g *Group) tagInstances(ctx context.Context, instances []ec2types.Instance, edit launch.TagEdit, onDisks map[string]string) error {
	removed := slices.Sorted(maps.Keys(edit.Remove))
	if err := launch.Retag(ctx, g.clients.EC2, instanceIDs(instances), edit.Set, removed); err != nil {
		return err
	}
	return launch.Retag(ctx, g.clients.EC2, ownVolumeIDs(instances), forDisks(edit, onDisks).Set, removed)
}

// ownVolumeIDs leaves out the volumes that outlive their instance, which are pods' and not the pool's.
func ownVolumeIDs(instances []ec2types.Instance) []string {
	var ids []string
	for _, instance := range instances {
		for _, mapping := range instance.BlockDeviceMappings {
			if mapping.Ebs != nil && aws.ToBool(mapping.Ebs.DeleteOnTermination) {
				ids = append(ids, aws.ToString(mapping.Ebs.VolumeId))
			}
		}
	}
	return ids
}
