package eks

import (
	"cmp"
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	"golang.org/x/sync/errgroup"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend/awsapi"
	"github.com/poolwright/poolwright/internal/backend/launch"
	"github.com/poolwright/poolwright/internal/backend/scaling"
	"github.com/poolwright/poolwright/internal/hint"
)

const (
	codeNotFound = "ResourceNotFoundException"
	codeInUse    = "ResourceInUseException"
)

// describe returns a node group as EKS describes it, or nil if there is none. See loadParts for the rest.
func (b *Backend) describe(ctx context.Context, at address) (*group, error) {
	reply, err := b.Clients.EKS.DescribeNodegroup(ctx, &eks.DescribeNodegroupInput{ClusterName: &at.cluster, NodegroupName: &at.name})
	if awsapi.HasCode(err, codeNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return newGroup(reply.Nodegroup, at)
}

// existing is describe for a group that must exist.
func (b *Backend) existing(ctx context.Context, at address) (*group, error) {
	g, err := b.describe(ctx, at)
	if err == nil && (g == nil || g.Status == ekstypes.NodegroupStatusDeleting) {
		return nil, hint.Retry.Errorf("the node group %s was deleted while it was being changed", at.name)
	}
	return g, err
}

// fetch is existing, followed by loadParts. The document may be nil.
func (b *Backend) fetch(ctx context.Context, at address, doc *v1.WorkerPool) (*group, error) {
	g, err := b.existing(ctx, at)
	if err != nil {
		return nil, err
	}
	g.doc = doc
	return g, b.loadParts(ctx, g)
}

// loadParts reads the groups' Auto Scaling groups and template versions. It skips
// the template of a group that has no document, since that group can only be deleted.
func (b *Backend) loadParts(ctx context.Context, groups ...*group) error {
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.SetLimit(launch.Parallel)
	tasks.Go(func() error { return b.loadASGs(ctx, groups) })
	for _, g := range groups {
		if g.doc != nil && !g.noTemplate() {
			tasks.Go(func() error { return b.loadVersion(ctx, g) })
		}
	}
	return tasks.Wait()
}

func (b *Backend) loadASGs(ctx context.Context, groups []*group) error {
	var names []string
	for _, g := range groups {
		if name := g.ScalingGroupName(); name != "" {
			names = append(names, name)
		}
	}
	found, err := scaling.Named(ctx, b.Clients, names...)
	if err != nil {
		return err
	}
	for _, g := range groups {
		if i := slices.IndexFunc(found, func(asg *scaling.Group) bool { return asg.Name == g.ScalingGroupName() }); i >= 0 {
			g.asg = found[i]
			g.asg.Checkpoint = g.checkpoint
		} else if err := b.checkNoInstances(ctx, g); err != nil {
			return err
		}
	}
	return nil
}

// checkNoInstances confirms that a group whose Auto Scaling group cannot be found
// has no instance. Taking it for empty by mistake would let nodes go undrained.
func (b *Backend) checkNoInstances(ctx context.Context, g *group) error {
	if g.Status == ekstypes.NodegroupStatusCreating || g.Status == ekstypes.NodegroupStatusDeleting {
		return nil // Nothing is done to it until it has been read again.
	}
	instances, err := launch.Instances(ctx, b.Clients,
		launch.Filter("tag:eks:cluster-name", g.cluster), launch.Filter("tag:eks:nodegroup-name", g.name),
		launch.Filter("instance-state-name", "pending", "running"))
	if len(instances) > 0 {
		return hint.Retry.Errorf("the node group %s has machines, such as %s, but its Auto Scaling group cannot be found; "+
			"if it is gone for good, drain and end them by hand",
			g.name, aws.ToString(instances[0].InstanceId))
	}
	return err
}

// loadVersion reads the group's template version, and works out that version's metadata.
func (b *Backend) loadVersion(ctx context.Context, g *group) error {
	named := g.LaunchTemplate
	found, err := b.Templates.Version(ctx, aws.ToString(named.Id), aws.ToString(named.Name), aws.ToString(named.Version))
	if found == nil {
		return err
	}
	cluster, err := b.Catalog.EKSCluster(ctx, g.doc)
	if err != nil {
		return err
	}
	version := *found
	switch {
	case g.metadata.override.version == version.Ref:
		g.metadata.override.applyTo(&version.Metadata)
	case !version.Ours && !g.usesExternalTemplate():
		history, err := b.Templates.History(ctx, found)
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(history, func(v *launch.Version) bool { return v.Ref == version.Ref }); i >= 0 {
			version = *history[i]
		}
	}
	boot := cmp.Or(g.doc.Spec.EKS.Bootstrap, &v1.Bootstrap{})
	if version.Metadata.DiskDevice == "" && (systemOf(g.AmiType) == v1.BottlerocketOS || g.customAMI() && boot.Bottlerocket != nil) {
		version.Metadata.DiskDevice = launch.BottlerocketDisk
	}
	g.version, g.clusterSecurityGroup = &version, cluster.SecurityGroup
	return nil
}
