package scaling

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend/awsapi"
	"github.com/poolwright/poolwright/internal/backend/launch"
	"github.com/poolwright/poolwright/internal/bootstrap"
)

// Region is all that a backend reads and writes one region through.
type Region struct {
	Clients   *awsapi.Clients
	Catalog   *launch.Catalog
	Templates *launch.Templates
	Claims    *Claims
}

// NewRegion returns the clients' region, with nothing read yet.
func NewRegion(clients *awsapi.Clients, sources bootstrap.Sources) Region {
	templates := launch.NewTemplates(clients)
	return Region{
		Clients: clients, Catalog: launch.NewCatalog(clients, sources),
		Templates: templates, Claims: &Claims{clients: clients, templates: templates},
	}
}

// Survey is what a region holds for some pools. G is the backend's kind of group.
type Survey[G any] struct {
	Pools     []*v1.WorkerPool
	Groups    []G
	Templates []launch.Template
}

// Read surveys a region for the documents, once it is known to be in their
// account. While list finds the groups, it looks up what the pools refer to.
func Read[G any](ctx context.Context, r Region, docs []v1.Object, list func(ctx context.Context, pools []*v1.WorkerPool, clusters []string) ([]G, error)) (Survey[G], error) {
	var s Survey[G]
	var clusters []string
	for _, doc := range docs {
		pool := doc.(*v1.WorkerPool)
		s.Pools, clusters = append(s.Pools, pool), append(clusters, pool.Spec.Cluster)
	}
	clusters = slices.Compact(slices.Sorted(slices.Values(clusters)))
	if err := r.Catalog.CheckAccount(ctx, s.Pools); err != nil {
		return s, err
	}
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.Go(func() error { return r.Catalog.Warm(ctx, s.Pools) })
	tasks.Go(func() (err error) {
		s.Groups, err = list(ctx, s.Pools, clusters)
		return err
	})
	tasks.Go(func() (err error) {
		s.Templates, err = r.Claims.Read(ctx, s.Pools, clusters)
		return err
	})
	err := tasks.Wait()
	return s, err
}
