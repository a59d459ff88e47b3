package scaling

import (
	"context"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/backend/awsapi"
	"github.com/poolwright/poolwright/internal/backend/launch"
	"github.com/poolwright/poolwright/internal/bootstrap"
	"github.com/poolwright/poolwright/internal/lists"
)

// Region holds the clients and caches through which one backend reaches one region.
type Region struct {
	Clients       *awsapi.Clients
	Catalog       *launch.Catalog
	Templates     *launch.Templates
	TemplateIndex *TemplateIndex

	backend v1.Backend
}

// NewRegion returns the clients' region, with nothing read yet.
func NewRegion(name v1.Backend, clients *awsapi.Clients, sources bootstrap.Sources) Region {
	templates := launch.NewTemplates(clients)
	return Region{
		Clients: clients, Catalog: launch.NewCatalog(clients, sources), backend: name,
		Templates: templates, TemplateIndex: &TemplateIndex{clients: clients, templates: templates},
	}
}

// NewPool returns a pool of the region's backend, with only what a mark says about it.
func (r Region) NewPool(mark launch.Mark) *v1.WorkerPool {
	spec := v1.PoolSpec{Cluster: mark.Cluster, Owner: mark.Owner}
	spec.SetBlock(v1.NewBlock(v1.Locator{Place: v1.Place{Backend: r.backend, Location: r.Clients.Region, Credentials: r.Clients.Credentials}}))
	return v1.NewWorkerPool(mark.Pool, spec)
}

// Account implements backend.AccountReader.
func (r Region) Account(ctx context.Context) (string, error) { return r.Catalog.Account(ctx) }

// ClusterElsewhere implements backend.AccountReader.
func (r Region) ClusterElsewhere(ctx context.Context, pool *v1.WorkerPool, server string, nodes []*corev1.Node) (string, error) {
	return r.Catalog.ClusterElsewhere(ctx, pool, server, nodes)
}

// Orphans returns the templates that are marked for the region's backend, and that nothing uses.
func (r Region) Orphans(templates []launch.Template, used func(launch.Template) bool) []backend.Observed {
	var orphans []backend.Observed
	for _, template := range templates {
		if template.Mark.Backend == r.backend && !used(template) {
			orphans = append(orphans, backend.Observed{
				Object: r.NewPool(template.Mark), CloudName: "launch template " + template.Name,
				UID: template.ID, Ownership: backend.Orphan,
			})
		}
	}
	return orphans
}

// Inventory is what a region holds for some pools. G is the backend's type of group.
type Inventory[G any] struct {
	Pools     []*v1.WorkerPool
	Groups    []G
	Templates []launch.Template
}

// ListFunc returns a backend's groups for some pools, which are in these clusters.
type ListFunc[G any] func(ctx context.Context, pools []*v1.WorkerPool, clusters []string) ([]G, error)

// Read checks the AWS account, and then takes the inventory for the documents.
// In parallel, it prefetches what the pools refer to.
func Read[G any](ctx context.Context, r Region, docs []v1.Object, list ListFunc[G]) (Inventory[G], error) {
	var found Inventory[G]
	var clusters []string
	for _, doc := range docs {
		pool := doc.(*v1.WorkerPool)
		found.Pools, clusters = append(found.Pools, pool), append(clusters, pool.Spec.Cluster)
	}
	clusters = lists.SortedSet(clusters)
	if err := r.Catalog.CheckAccount(ctx, found.Pools); err != nil {
		return found, err
	}

	tasks, ctx := errgroup.WithContext(ctx)
	tasks.Go(func() error { return r.Catalog.Prefetch(ctx, found.Pools) })
	tasks.Go(func() (err error) {
		found.Groups, err = list(ctx, found.Pools, clusters)
		return err
	})
	tasks.Go(func() (err error) {
		found.Templates, err = r.TemplateIndex.Read(ctx, found.Pools, clusters)
		return err
	})
	err := tasks.Wait()
	return found, err
}
