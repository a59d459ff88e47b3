package planner

import (
	"context"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/chanlock"
)

// ShareReads has planners that have the same Clusters read each cluster's nodes,
// and list each place, once between them. Each may then plan once.
func ShareReads(ctx context.Context, planners []*Planner) {
	if len(planners) == 0 {
		return
	}
	var selected []v1.Object
	listings := map[listingScope]*listing{}
	for _, p := range planners {
		selected = append(selected, p.selected...)
		for _, doc := range p.toList() {
			scope := listingScopeOf(doc)
			if listings[scope] == nil {
				l, list := &listing{}, p.listAlone
				l.result = chanlock.OnceValues(func() ([]backend.Observed, error) { return list(ctx, scope.Place, l.docs) })
				listings[scope] = l
			}
			listings[scope].docs = append(listings[scope].docs, doc)
		}
		p.list = func(_ context.Context, _ v1.Place, docs []v1.Object) ([]backend.Observed, error) {
			return readListings(listings, docs)
		}
	}
	clusters := planners[0].clusters
	clusters.read(ctx, selected)
	clusters.shared = true
}

// listing is one call of List, for the documents of many requests.
type listing struct {
	docs   []v1.Object
	result func() ([]backend.Observed, error)
}

func readListings(listings map[listingScope]*listing, docs []v1.Object) ([]backend.Observed, error) {
	var found []backend.Observed
	seen := map[listingScope]bool{}
	for _, doc := range docs {
		scope := listingScopeOf(doc)
		if seen[scope] {
			continue
		}
		resources, err := listings[scope].result()
		if err != nil {
			return nil, err
		}
		found, seen[scope] = append(found, resources...), true
	}
	return found, nil
}

// listingScope holds all that a document can get wrong and so fail a listing.
// Documents share one only if they agree on it.
type listingScope struct {
	v1.Locator
	cluster string
}

func listingScopeOf(doc v1.Object) listingScope {
	scope := listingScope{Locator: v1.Locator{Place: doc.Identity().Place}, cluster: doc.Identity().Cluster}
	if pool, ok := doc.(*v1.WorkerPool); ok {
		scope.Locator = pool.Spec.Locator()
	}
	return scope
}
