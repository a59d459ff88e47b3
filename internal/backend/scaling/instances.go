package scaling

import (
	"context"
	"errors"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/backend/awsapi"
	"github.com/poolwright/poolwright/internal/backend/launch"
	"github.com/poolwright/poolwright/internal/hint"
)

// errStaleRead means that EC2 does not show an instance yet, or a tag that was just given to one.
var errStaleRead = hint.Retry.Errorf("EC2 does not yet show the pool's machines as they are")

// isStaleRead reports a failure that a retry may fix: EC2 lags behind the group,
// or an instance has just gone. One such ID fails a whole call.
func isStaleRead(err error) bool {
	return errors.Is(err, errStaleRead) || awsapi.HasCode(err, "InvalidInstanceID.NotFound", "InvalidVolume.NotFound")
}

// describeInstances returns EC2's descriptions of the active targets that pass the filters.
func (g *Group) describeInstances(
	ctx context.Context, targets []backend.Instance, filters ...ec2types.Filter,
) ([]ec2types.Instance, error) {
	var instances []ec2types.Instance
	for batch := range slices.Chunk(backend.IDs(backend.Active(targets)), launch.MaxFilterValues-len(filters)) {
		// A filter, because one vanished instance in a list of IDs fails the whole call.
		found, err := launch.Instances(ctx, g.clients, append([]ec2types.Filter{launch.Filter("instance-id", batch...)}, filters...)...)
		if err != nil {
			return nil, err
		}
		instances = append(instances, found...)
	}
	return instances, nil
}

// SubnetsOf returns the subnets of those of the instances that are active, by ID.
func (g *Group) SubnetsOf(ctx context.Context, instances []backend.Instance) (map[string]string, error) {
	described, err := g.describeInstances(ctx, instances)
	subnets := map[string]string{}
	for _, instance := range described {
		if instance.SubnetId != nil {
			subnets[aws.ToString(instance.InstanceId)] = *instance.SubnetId
		}
	}
	return subnets, err
}

func instanceIDs(instances []ec2types.Instance) []string {
	var ids []string
	for _, instance := range instances {
		ids = append(ids, aws.ToString(instance.InstanceId))
	}
	return ids
}
