package ocean

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend/awsapi"
	"github.com/poolwright/poolwright/internal/backend/launch"
	"github.com/poolwright/poolwright/internal/backend/ocean/spotapi"
	"github.com/poolwright/poolwright/internal/bootstrap"
	"github.com/poolwright/poolwright/internal/lists"
)

// A launch spec tells only when it was last updated. Nodes from between our last write and that
// update may have settings that someone else wrote, and has since changed again. Only EC2 knows which.

// span holds the times of creation from one node's, up to just after another's.
type span struct{ from, until time.Time }

// editedSpans returns when the nodes were created that count as current in next, but were launched from other settings.
func (b *Backend) editedSpans(ctx context.Context, g, next *group) ([]span, error) {
	var spans []span
	extends := false
	for _, node := range g.suspects(next) {
		differs, err := b.launchedOtherwise(ctx, node.InstanceID, g, next)
		switch {
		case awsapi.HasCode(err, "InvalidInstanceID.NotFound"):
			continue
		case err != nil:
			return spans, fmt.Errorf("reading what %s was launched from: %w", node.InstanceID, err)
		case differs && extends:
			spans[len(spans)-1].from = node.CreatedAt
		case differs:
			spans = append(spans, span{node.CreatedAt, node.CreatedAt.Add(time.Millisecond)})
		case g.metadata.checked.IsZero():
			return spans, nil // An older one may have been adopted, and then counts as current whatever it has.
		}
		extends = differs
	}
	return spans, nil
}

// suspects returns, newest first, the nodes that count as current in next only if nobody has edited the launch spec under them.
func (g *group) suspects(next *group) []spotapi.Node {
	history, checked := &g.metadata.history, g.metadata.checked
	if !g.marked() || (checked.IsZero() && !history.editedElsewhere) {
		return nil
	}
	lastOfOurs := -1
	if history.editedElsewhere {
		lastOfOurs = len(history.past) - 1
	}
	nodes := slices.DeleteFunc(slices.Clone(g.nodes), func(node spotapi.Node) bool {
		inputs, _ := next.metadata.history.at(node.CreatedAt)
		between := !node.CreatedAt.Before(checked) && node.CreatedAt.Before(g.spec.UpdatedAt)
		return !between || history.indexAt(node.CreatedAt) != lastOfOurs || inputs != next.metadata.history.current.inputs
	})
	slices.SortFunc(nodes, func(a, b spotapi.Node) int { return b.CreatedAt.Compare(a.CreatedAt) })
	return nodes
}

// launchedOtherwise reports whether EC2 shows an instance with other settings than next's. It skips those that next inherits.
func (b *Backend) launchedOtherwise(ctx context.Context, id string, g, next *group) (bool, error) {
	described, err := b.aws.EC2.DescribeInstances(ctx, &ec2.DescribeInstancesInput{InstanceIds: []string{id}})
	if err != nil || len(described.Reservations) == 0 || len(described.Reservations[0].Instances) == 0 {
		return false, err
	}
	instance := described.Reservations[0].Instances[0]
	if next.hasOtherNetwork(instance) || next.hasOtherMachine(instance) {
		return true, nil
	}
	if differs, err := b.hasOtherDisks(ctx, instance, next); differs || err != nil || next.spec.UserData == "" {
		return differs, err
	}
	input := &ec2.DescribeInstanceAttributeInput{InstanceId: &id, Attribute: ec2types.InstanceAttributeNameUserData}
	attribute, err := b.aws.EC2.DescribeInstanceAttribute(ctx, input)
	if err != nil {
		return false, err
	}
	var launched group
	if attribute.UserData != nil {
		launched.spec.UserData = aws.ToString(attribute.UserData.Value)
	}
	// Next's may have labels that the instance got only once it ran, so what we wrote last counts too.
	ours := launched.userDataChecksum() == g.metadata.userDataChecksum
	return !ours && !bootstrap.Equivalent(launched.userData(), next.userData()), nil
}

// contradicts reports a value that is not the wanted one, if there is a wanted one.
func contradicts[T comparable](wanted, actual T) bool { return wanted != *new(T) && wanted != actual }

func (g *group) hasOtherMachine(instance ec2types.Instance) bool {
	profile := cmp.Or(instance.IamInstanceProfile, &ec2types.IamInstanceProfile{})
	wanted := cmp.Or(g.spec.MetadataOptions, &spotapi.MetadataOptions{})
	metadata := cmp.Or(instance.MetadataOptions, &ec2types.InstanceMetadataOptionsResponse{})
	// Ocean falls back on on-demand instances, so only the reverse tells of an edit.
	unwantedSpot := g.capacityType() == v1.OnDemand && instance.InstanceLifecycle == ec2types.InstanceLifecycleTypeSpot
	return unwantedSpot || contradicts(g.spec.ImageID, aws.ToString(instance.ImageId)) ||
		contradicts(g.profile(), launch.ProfileName(aws.ToString(profile.Arn))) ||
		contradicts(wanted.HTTPTokens, string(metadata.HttpTokens)) ||
		contradicts(wanted.HopLimit, aws.ToInt32(metadata.HttpPutResponseHopLimit))
}

func (g *group) hasOtherNetwork(instance ec2types.Instance) bool {
	var groups []string
	for _, group := range instance.SecurityGroups {
		groups = append(groups, aws.ToString(group.GroupId))
	}
	// An Elastic IP address comes after the launch.
	elastic := slices.ContainsFunc(instance.NetworkInterfaces, func(nic ec2types.InstanceNetworkInterface) bool {
		return nic.Association != nil && aws.ToString(nic.Association.IpOwnerId) != "amazon"
	})
	spec := &g.spec
	otherSubnet := len(spec.SubnetIDs) > 0 && !slices.Contains(spec.SubnetIDs, aws.ToString(instance.SubnetId))
	otherGroups := len(spec.SecurityGroupIDs) > 0 && !slices.Equal(lists.Sorted(groups), lists.Sorted(spec.SecurityGroupIDs))
	otherAddress := spec.PublicIP != nil && !elastic && *spec.PublicIP != (aws.ToString(instance.PublicIpAddress) != "")
	return otherSubnet || otherGroups || otherAddress
}

func (b *Backend) hasOtherDisks(ctx context.Context, instance ec2types.Instance, g *group) (bool, error) {
	disk, wanted := g.disks()
	if g.spec.RootVolumeSize != 0 {
		wanted = append(wanted, v1.Volume{DeviceName: aws.ToString(instance.RootDeviceName), Disk: disk})
	} else if disk != (v1.Disk{}) {
		wanted = append(wanted, v1.Volume{DeviceName: g.diskDevice(), Disk: disk})
	}
	if len(wanted) == 0 || len(instance.BlockDeviceMappings) == 0 {
		return false, nil // EC2 lists none until they are attached.
	}
	byVolumeID := map[string]v1.Disk{}
	for _, mapping := range instance.BlockDeviceMappings {
		i := slices.IndexFunc(wanted, func(v v1.Volume) bool { return v.DeviceName == aws.ToString(mapping.DeviceName) })
		if i >= 0 && mapping.Ebs != nil {
			byVolumeID[aws.ToString(mapping.Ebs.VolumeId)] = wanted[i].Disk
		}
	}
	if len(byVolumeID) < len(wanted) {
		return true, nil
	}
	volumes, err := launch.Volumes(ctx, b.aws.EC2, slices.Sorted(maps.Keys(byVolumeID)))
	return slices.ContainsFunc(volumes, func(volume ec2types.Volume) bool {
		disk := byVolumeID[aws.ToString(volume.VolumeId)]
		// A disk that names no type reads as gp2, and has the image's. An account may encrypt every disk.
		otherType := disk.Type != "gp2" && contradicts(disk.Type, string(volume.VolumeType))
		return otherType || contradicts(aws.ToBool(disk.Encrypted), aws.ToBool(volume.Encrypted)) ||
			contradicts(disk.SizeGiB, aws.ToInt32(volume.Size)) || contradicts(disk.IOPS, aws.ToInt32(volume.Iops)) ||
			contradicts(disk.Throughput, aws.ToInt32(volume.Throughput))
	}), err
}
