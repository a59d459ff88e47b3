// Package launch holds what the AWS backends share: looking up images,
// networks and instance types, and keeping versioned launch templates.
package launch

import (
	"context"

	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"golang.org/x/sync/errgroup"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend/awsapi"
	"github.com/poolwright/poolwright/internal/backend/memo"
	"github.com/poolwright/poolwright/internal/bootstrap"
)

// MaxFilterValues is how many filter values EC2 takes in one call.
const MaxFilterValues = 200

// Parallel is how many calls of one kind are made at a time.
const Parallel = 16

// Catalog looks up what pools refer to, and caches it. A nil result means that AWS has no such thing.
type Catalog struct {
	clients *awsapi.Clients
	sources bootstrap.Sources

	account        memo.Value[string]
	clusters       memo.Batch[string, *controlPlane]
	instanceTypes  memo.Batch[string, *ec2types.InstanceTypeInfo]
	offerings      memo.Batch[string, offering]
	cniSubnets     memo.Value[[]network]
	defaultHops    memo.Value[accountHops]
	subnets        memo.Batch[v1.Selector, []network]
	securityGroups memo.Batch[v1.Selector, []network]
	parameters     memo.Batch[string, *string]
	searches       memo.Batch[imageSearch, *ec2types.Image]
	images         memo.Batch[string, *ec2types.Image]
}

// NewCatalog returns an empty catalog.
func NewCatalog(clients *awsapi.Clients, sources bootstrap.Sources) *Catalog {
	c := &Catalog{clients: clients, sources: sources}
	c.clusters.Fetch = each(c.fetchCluster)
	c.instanceTypes.Fetch = c.fetchInstanceTypes
	c.offerings.Fetch = c.fetchOfferings
	c.subnets.Fetch = selectAmong("subnet-id", c.fetchSubnets)
	c.securityGroups.Fetch = selectAmong("group-id", c.fetchSecurityGroups)
	c.parameters.Fetch = c.fetchParameters
	c.searches.Fetch = each(c.searchImages)
	c.images.Fetch = c.fetchImages
	return c
}

// Prefetch looks up, in parallel batches, all that the pools name directly.
func (c *Catalog) Prefetch(ctx context.Context, pools []*v1.WorkerPool) error {
	var subnets, securityGroups []v1.Selector
	var instanceTypes, clusters []string
	for _, pool := range pools {
		subnets = append(subnets, pool.Spec.AWS().Subnets...)
		securityGroups = append(securityGroups, pool.Spec.AWS().SecurityGroups...)
		instanceTypes = append(instanceTypes, pool.Spec.MachineTypes...)
		if pool.Spec.Traits().Managed || bootstrap.NeedsCluster(pool) {
			clusters = append(clusters, pool.Spec.Cluster)
		}
	}
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.Go(func() error { return c.subnets.Prefetch(ctx, subnets...) })
	tasks.Go(func() error { return c.securityGroups.Prefetch(ctx, securityGroups...) })
	tasks.Go(func() error { return c.instanceTypes.Prefetch(ctx, instanceTypes...) })
	tasks.Go(func() error { return c.clusters.Prefetch(ctx, clusters...) })
	return tasks.Wait()
}

// Filter returns an EC2 filter that matches any of the values.
func Filter(name string, values ...string) ec2types.Filter {
	return ec2types.Filter{Name: &name, Values: values}
}

func inOrder[T any](keys []string, found map[string]T) []T {
	ordered := make([]T, len(keys))
	for i, key := range keys {
		ordered[i] = found[key]
	}
	return ordered
}

// each turns a lookup of one key into a batch, whose calls run in parallel.
func each[K, V any](fetch func(context.Context, K) (V, error)) memo.FetchFunc[K, V] {
	return func(ctx context.Context, keys []K) ([]V, error) {
		values := make([]V, len(keys))
		tasks, ctx := errgroup.WithContext(ctx)
		tasks.SetLimit(Parallel)
		for i, key := range keys {
			tasks.Go(func() (err error) {
				values[i], err = fetch(ctx, key)
				return err
			})
		}
		return values, tasks.Wait()
	}
}

// field returns the path of a field in the pool's backend block.
func field(pool *v1.WorkerPool, names ...string) v1.Path {
	return v1.Path{"spec", string(pool.Identity().Backend)}.Child(names...)
}
