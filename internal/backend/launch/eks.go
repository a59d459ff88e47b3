package launch

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend/awsapi"
)

const (
	// BottlerocketDisk is where Bottlerocket keeps pods and images.
	BottlerocketDisk = "/dev/xvdb"
	// EKSDiskGiB is the size that EKS's own images give that disk, on any system.
	EKSDiskGiB = 20
)

// eksImagePlaceholder stands in for the AMI that EKS will choose. It has no ID, and only
// enough of a name to tell the catalog what kind of image it is. The eks backend gives
// the template nodes their real version.
func eksImagePlaceholder(os v1.OS) *ec2types.Image {
	name, device := "amazon-eks-node-"+string(os)+"-1.0-", "/dev/xvda"
	if os == v1.BottlerocketOS {
		name, device = "bottlerocket-aws-k8s-1.0-", BottlerocketDisk
	}
	disk := ec2types.BlockDeviceMapping{DeviceName: &device, Ebs: &ec2types.EbsBlockDevice{VolumeSize: aws.Int32(EKSDiskGiB)}}
	return &ec2types.Image{Name: &name, BlockDeviceMappings: []ec2types.BlockDeviceMapping{disk}}
}

// EKSCluster is what a managed node group takes from its cluster.
type EKSCluster struct {
	Version, SecurityGroup string
	// Authentication is empty for a cluster from before access entries, which has only aws-auth.
	Authentication ekstypes.AuthenticationMode
}

// EKSCluster looks up a pool's cluster, which must exist.
func (c *Catalog) EKSCluster(ctx context.Context, pool *v1.WorkerPool) (EKSCluster, error) {
	found, err := c.clusters.One(ctx, pool.Spec.Cluster)
	if found == nil && err == nil {
		err = v1.Fault{
			Path:  v1.Path{"spec", "cluster"},
			Cause: fmt.Sprintf("%s has no EKS cluster %s", c.clients.Region+c.inAccount(), pool.Spec.Cluster),
			Fix:   "check the name, the region and the account",
		}
	}
	return orZero(found).EKSCluster, err
}

// ClusterOwnershipTag is the key by which Kubernetes' AWS controllers know a cluster's resources.
func ClusterOwnershipTag(cluster string) string { return "kubernetes.io/cluster/" + cluster }

// ClusterSecurityGroups returns the IDs of those of a pool's security groups that have its cluster's ownership tag.
func (c *Catalog) ClusterSecurityGroups(ctx context.Context, pool *v1.WorkerPool) ([]string, error) {
	matches, err := c.securityGroups.All(ctx, pool.Spec.AWS().SecurityGroups...)
	var ids []string
	for _, group := range slices.Concat(matches...) {
		if _, tagged := group.tags[ClusterOwnershipTag(pool.Spec.Cluster)]; tagged {
			ids = append(ids, group.id)
		}
	}
	return ids, err
}

// NewestRelease returns the newest release of one of EKS's own images, or "" if none is published.
func (c *Catalog) NewestRelease(ctx context.Context, os v1.OS, version, architecture string) (string, error) {
	field := "release_version"
	if os == v1.BottlerocketOS {
		field = "image_version"
	}
	q := imageQuery{block: v1.Image{OS: os}, version: version, architecture: architecture}
	release, err := c.parameters.One(ctx, strings.TrimSuffix(q.parameter(), "image_id")+field)
	return aws.ToString(release), err
}

type controlPlane struct {
	EKSCluster
	access v1.ClusterAccess
	// otherSecurityGroups are on the control plane too. With privateEndpoint, nodes reach it only through its groups.
	otherSecurityGroups []string
	privateEndpoint     bool
}

func (c *Catalog) fetchCluster(ctx context.Context, name string) (*controlPlane, error) {
	reply, err := c.clients.EKS.DescribeCluster(ctx, &eks.DescribeClusterInput{Name: &name})
	if awsapi.HasCode(err, "ResourceNotFoundException") {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	found := &controlPlane{}
	found.Version, found.Authentication = aws.ToString(reply.Cluster.Version), orZero(reply.Cluster.AccessConfig).AuthenticationMode
	found.access.Endpoint = aws.ToString(reply.Cluster.Endpoint)
	if ca := reply.Cluster.CertificateAuthority; ca != nil {
		found.access.CertificateAuthority = aws.ToString(ca.Data)
	}
	vpc := orZero(reply.Cluster.ResourcesVpcConfig)
	found.SecurityGroup, found.otherSecurityGroups = aws.ToString(vpc.ClusterSecurityGroupId), vpc.SecurityGroupIds
	found.privateEndpoint = vpc.EndpointPrivateAccess
	if network := reply.Cluster.KubernetesNetworkConfig; network != nil {
		found.access.ServiceCIDR = cmp.Or(aws.ToString(network.ServiceIpv6Cidr), aws.ToString(network.ServiceIpv4Cidr))
	}
	return found, nil
}

// ClusterAccess asks EKS how a node reaches the pool's cluster.
func (c *Catalog) ClusterAccess(ctx context.Context, pool *v1.WorkerPool) (v1.ClusterAccess, error) {
	if err := c.CheckAccount(ctx, []*v1.WorkerPool{pool}); err != nil {
		return v1.ClusterAccess{}, err
	}
	found, err := c.clusters.One(ctx, pool.Spec.Cluster)
	if found == nil && err == nil {
		err = v1.Fault{
			Path: v1.Path{"spec", "cluster"},
			Cause: fmt.Sprintf("%s has no EKS cluster %s, so the nodes would not know where to join",
				c.clients.Region+c.inAccount(), pool.Spec.Cluster),
			Fix: "check the name and the account, or give endpoint, certificateAuthority and serviceCIDR in the bootstrap's cluster block",
		}
	}
	return orZero(found).access, err
}
