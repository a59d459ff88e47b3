package launch

import (
	"cmp"
	"context"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	corev1 "k8s.io/api/core/v1"

	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/backend/awsapi"
)

// Instances returns the region's instances that pass the filters.
func Instances(ctx context.Context, clients *awsapi.Clients, filters ...ec2types.Filter) ([]ec2types.Instance, error) {
	pager := ec2.NewDescribeInstancesPaginator(clients.EC2, &ec2.DescribeInstancesInput{Filters: filters})
	return awsapi.All(ctx, pager, func(page *ec2.DescribeInstancesOutput) (instances []ec2types.Instance) {
		for _, reservation := range page.Reservations {
			instances = append(instances, reservation.Instances...)
		}
		return instances
	})
}

// Machines is backend.MachineReader's method, as far as EC2 knows. Launches returns the image in a pool's settings.
func (c *Catalog) Machines(
	ctx context.Context, pools []backend.Observed, others []*corev1.Node, launches func(*backend.Observed) string,
) (backend.Machines, error) {
	var ids []string
	launched := map[string]string{}
	for _, pool := range pools {
		ids = append(ids, backend.IDs(backend.Active(pool.Instances))...)
		// A template may name an SSM parameter instead, which EC2 resolves at each launch.
		if image := launches(&pool); strings.HasPrefix(image, "ami-") {
			launched[pool.UID] = image
		}
	}
	for _, node := range others {
		if id := path.Base(node.Spec.ProviderID); strings.HasPrefix(node.Spec.ProviderID, "aws:") && strings.HasPrefix(id, "i-") {
			ids = append(ids, id)
		}
	}
	instances, instancesErr := c.instancesByID(ctx, ids)
	imageIDs := slices.Collect(maps.Values(launched))
	for _, instance := range instances {
		if instance.ImageId != nil {
			imageIDs = append(imageIDs, *instance.ImageId)
		}
	}
	images, imagesErr := c.imagesByID(ctx, imageIDs)

	machines := backend.NewMachines()
	for uid, id := range launched {
		machines.Launches[uid] = images[id]
	}
	for _, instance := range instances {
		machines.ByInstance[aws.ToString(instance.InstanceId)] = backend.Machine{
			Image: images[aws.ToString(instance.ImageId)], Spot: new(instance.InstanceLifecycle == ec2types.InstanceLifecycleTypeSpot),
		}
	}
	return machines, cmp.Or(instancesErr, imagesErr)
}

func (c *Catalog) instancesByID(ctx context.Context, ids []string) (instances []ec2types.Instance, _ error) {
	for batch := range slices.Chunk(ids, MaxFilterValues) {
		// A filter, because one vanished instance in a list of IDs fails the whole call.
		found, err := Instances(ctx, c.clients, Filter("instance-id", batch...))
		if err != nil {
			return instances, err
		}
		instances = append(instances, found...)
	}
	return instances, nil
}

// imagesByID gives only its ID to an image that EC2 does not describe, such as one that was deregistered.
func (c *Catalog) imagesByID(ctx context.Context, ids []string) (map[string]backend.Image, error) {
	ids = slices.Compact(slices.Sorted(slices.Values(ids)))
	described, err := c.images.All(ctx, ids...)
	images := map[string]backend.Image{}
	for i, id := range ids {
		image := backend.Image{ID: id}
		if err == nil && described[i] != nil {
			image.Name = aws.ToString(described[i].Name)
			image.Created, _ = time.Parse(time.RFC3339, aws.ToString(described[i].CreationDate))
		}
		images[id] = image
	}
	return images, err
}

// ImageID returns the image that a version launches, or "". The version may be nil.
func (v *Version) ImageID() string {
	if v == nil {
		return ""
	}
	return aws.ToString(v.Data.ImageId)
}
