package launch

import (
	"context"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/bootstrap"
	"github.com/poolwright/poolwright/internal/lists"
)

// Launch is a pool with every reference looked up: all that a template
// version is made from.
type Launch struct {
	// Pool has IDs in place of its selectors and image.
	Pool  *v1.WorkerPool
	Zones []string
	Notes []string
	// Metadata identifies the inputs that a template's data does not show. It is
	// zero, like UserData, for a pool that uses someone else's template.
	Metadata VersionMetadata
	UserData bootstrap.Redacted
	// NewNodesFault is backend.Desired's.
	NewNodesFault error

	types   []*ec2types.InstanceTypeInfo
	subnets []network
	image   *ec2types.Image
	limits  bootstrap.Limits
	// unregistered is as in bootstrap.UserData.
	unregistered bootstrap.Unregistered
	// managedImage says that EKS chooses the image.
	managedImage bool
}

// Resolve looks up all that a pool refers to. It leaves the request's pool as it is.
func (c *Catalog) Resolve(ctx context.Context, r Request) (*Launch, error) {
	l := &Launch{Pool: r.Pool.DeepCopy()}
	var err error
	if l.types, err = c.instanceTypesOf(ctx, r.Pool); err != nil {
		return nil, err
	}
	if l.subnets, err = c.resolveNetwork(ctx, l.Pool); err != nil {
		return nil, err
	}
	l.Zones = distinct(l.subnets, func(n network) string { return n.zone })
	spec := &l.Pool.Spec
	if spec.HasManagedImage() {
		l.image, l.managedImage = eksImagePlaceholder(spec.AWS().Image.OS), true
	}
	if spec.AWS().LaunchTemplate.External() {
		spec.KubernetesVersion = "" // The template decides it.
		return l, nil
	}
	var q imageQuery
	if !spec.HasManagedImage() {
		if q, err = c.query(ctx, r); err != nil {
			return nil, err
		}
		if l.image, l.Notes, err = c.chooseImage(ctx, r, q); err != nil {
			return nil, err
		}
		if err := l.checkImageVersion(r); err != nil {
			return nil, err
		}
	}
	spec.KubernetesVersion = q.version
	userData, err := c.render(ctx, l.Pool, aws.ToString(l.image.Name))
	if err != nil {
		return nil, err
	}
	spec.AWS().Image = &v1.Image{ID: aws.ToString(l.image.ImageId)}
	if profile := spec.TemplateProfile(); profile != nil {
		*profile = ProfileName(*profile)
	}
	l.UserData, l.limits, l.Notes = userData.Content, userData.Limits, append(l.Notes, userData.Warnings...)
	l.Metadata, l.NewNodesFault, l.unregistered = newVersionMetadata(userData.Digests), userData.NewNodesFault, userData.Unregistered
	l.Metadata.ImageQueryDigest, l.Metadata.KubernetesVersion = q.digest(), q.version
	l.Metadata.DiskDevice = diskDevice(l.image, spec.AWS().Bootstrap)
	l.Metadata.PlacementDigest = l.placement(IDs(spec.AWS().Subnets))
	return l, l.checkLaunchable()
}

// CheckMachines adds to a planned pool what EC2 will not let its new machines do. It makes no call for a pool that does not change.
func (c *Catalog) CheckMachines(ctx context.Context, in backend.PlanInput, l *Launch, want *backend.Desired) error {
	if err := c.checkOfferings(ctx, in, l, want); err != nil {
		return err
	}
	return c.checkHopLimit(ctx, in, want)
}

// Fingerprint stands for the bootstrap's contents, as backend.Desired's does.
func (l *Launch) Fingerprint() string {
	return backend.Digest(l.Metadata.BootDigest, l.Metadata.LiveDigest)
}

func (l *Launch) placement(subnets []string) string {
	return backend.Digest(append(lists.Sorted(subnets), string(l.Pool.Spec.CapacityType))...)
}

// InSubnets returns the launch with the PlacementDigest of other subnets.
func (l *Launch) InSubnets(subnets []string) *Launch {
	other := *l
	other.Metadata.PlacementDigest = l.placement(subnets)
	return &other
}

func (c *Catalog) render(ctx context.Context, pool *v1.WorkerPool, imageName string) (data bootstrap.UserData, err error) {
	if pool.Spec.Traits().InheritsSettings && pool.Spec.AWS().Bootstrap == nil {
		return data, nil // The nodes get the cluster's user data.
	}
	input := bootstrap.Input{Pool: pool, ImageName: imageName, Sources: c.sources}
	if bootstrap.NeedsCluster(pool) {
		if input.Cluster, err = c.ClusterAccess(ctx, pool); err != nil {
			return data, err
		}
	}
	return bootstrap.Render(ctx, input)
}

// ProfileName reduces a profile's ARN to its name, so that swapping one for the other rolls nothing.
func ProfileName(nameOrARN string) string {
	return nameOrARN[strings.LastIndex(nameOrARN, "/")+1:]
}

// checkLaunchable finds now what EC2 would report only as failed launches.
func (l *Launch) checkLaunchable() error {
	spec := &l.Pool.Spec
	for _, volume := range spec.AWS().Volumes {
		if volume.DeviceName == l.Metadata.DiskDevice {
			return v1.Fault{
				Path:  field(l.Pool, "volumes"),
				Cause: volume.DeviceName + " is the image's own disk",
				Fix:   "describe it in spec.disk",
			}
		}
	}
	least := l.imageDiskGiB()
	if spec.Disk.SizeGiB != 0 && spec.Disk.SizeGiB < least {
		return v1.Fault{
			Path:  v1.Path{"spec", "disk", "sizeGiB"},
			Cause: fmt.Sprintf("%d is smaller than the image", spec.Disk.SizeGiB),
			Fix:   fmt.Sprintf("use %d or more", least),
		}
	}
	if l.efaInterfaces() > 1 && aws.ToBool(spec.AWS().PublicIP) {
		return v1.Fault{
			Path:  field(l.Pool, "publicIP"),
			Cause: "EC2 gives no public address to an instance with several network interfaces, which efa brings",
			Fix:   "remove one of them",
		}
	}
	return nil
}
