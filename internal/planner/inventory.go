package planner

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/hint"
	"github.com/poolwright/poolwright/internal/parallel"
	"github.com/poolwright/poolwright/internal/retry"
)

// Inventory is what is live, in all the places that some documents name.
type Inventory struct {
	// resources may hold several for an identity, while one replaces another.
	resources map[v1.Identity][]backend.Observed
	orphans   map[v1.Identity][]backend.Observed
	byUID     map[listedUID]backend.Observed
	// byName is keyed by Identity.InCloud.
	byName map[v1.Identity]backend.Observed
}

// listedUID is a resource as some credentials see it. Others may list the same one.
type listedUID struct {
	credentials v1.Credentials
	uid         string
}

// List reads the documents' places afresh.
func (p *Planner) List(ctx context.Context, docs []v1.Object) (Inventory, error) {
	byPlace := map[v1.Place][]v1.Object{}
	for _, doc := range docs {
		place := doc.Identity().Place
		byPlace[place] = append(byPlace[place], doc)
	}
	// A cloud that never answers must leave time to plan the others.
	limited := ctx
	if deadline, has := ctx.Deadline(); has && len(byPlace) > 1 {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeout(ctx, time.Until(deadline)/2)
		defer cancel()
	}
	listings, _ := parallel.Map(slices.Collect(maps.Keys(byPlace)), func(place v1.Place) (placeListing, error) {
		listing := p.listPlace(limited, place, byPlace[place])
		if listing.failed != nil && limited.Err() != nil && ctx.Err() == nil && errors.Is(listing.failed, limited.Err()) {
			listing.failed = listError{{hint.RetryWithLongerTimeout.Errorf("its cloud did not answer in time"), byPlace[place]}}
		}
		return listing, nil
	})
	var all placeListing
	for _, listing := range listings {
		all.found, all.failed = append(all.found, listing.found...), append(all.failed, listing.failed...)
	}
	if all.failed == nil {
		return newInventory(all.found), nil
	}
	slices.SortFunc(all.failed, func(a, b listFailure) int { return cmp.Compare(a.err.Error(), b.err.Error()) })
	return Inventory{}, all.failed
}

type placeListing struct {
	found  []backend.Observed
	failed listError
}

// listPlace makes one listing. If that fails, it finds out which of the place's clusters it fails for.
func (p *Planner) listPlace(ctx context.Context, place v1.Place, docs []v1.Object) placeListing {
	found, err := p.list(ctx, place, docs)
	if err == nil {
		return placeListing{found: found}
	}
	byCluster := map[string][]v1.Object{}
	for _, doc := range docs {
		byCluster[doc.Identity().Cluster] = append(byCluster[doc.Identity().Cluster], doc)
	}
	var failed listError
	if len(byCluster) > 1 && ctx.Err() == nil && !retry.IsTransient(err) {
		for _, together := range byCluster {
			if _, err := p.list(ctx, place, together); err != nil {
				failed = append(failed, listFailure{backend.TrimSDKPrefix(err), together})
			}
		}
	}
	if failed == nil {
		failed = listError{{backend.TrimSDKPrefix(err), docs}}
	}
	return placeListing{failed: failed}
}

func (p *Planner) listAlone(ctx context.Context, place v1.Place, docs []v1.Object) ([]backend.Observed, error) {
	if err := p.unopened[place]; err != nil {
		return nil, inAccountOf(docs, err)
	}
	found, err := p.readers[place].List(ctx, docs)
	if _, fromCloud := errors.AsType[backend.Explained](err); fromCloud {
		err = inAccountOf(docs, err)
	}
	return found, err
}

func newInventory(found []backend.Observed) Inventory {
	live := Inventory{
		resources: map[v1.Identity][]backend.Observed{}, orphans: map[v1.Identity][]backend.Observed{},
		byUID: map[listedUID]backend.Observed{}, byName: map[v1.Identity]backend.Observed{},
	}
	for _, resource := range found {
		id := resource.Object.Identity()
		if resource.Ownership == backend.Orphan || resource.Ownership == backend.Deleting {
			live.orphans[id] = append(live.orphans[id], resource)
			continue
		}
		live.resources[id] = append(live.resources[id], resource)
		live.byUID[listedUID{id.Credentials, resource.UID}], live.byName[id.InCloud(resource.CloudName)] = resource, resource
	}
	return live
}

// Finder returns a function that reads the live pool of one that the request need not name, or nil if there is none.
func (p *Planner) Finder(pool *v1.WorkerPool) func(context.Context) (*backend.Observed, error) {
	id := pool.Identity()
	reader := p.readers[id.Place]
	return func(ctx context.Context) (_ *backend.Observed, err error) {
		if reader == nil {
			if reader, err = p.open(id.Place); err != nil {
				reader = nil
				return nil, err
			}
		}
		found, err := reader.List(ctx, []v1.Object{pool})
		if own := newInventory(found).resources[id]; err == nil && len(own) > 0 {
			return new(backend.Newest(own)), nil
		}
		return nil, backend.TrimSDKPrefix(err)
	}
}

// Named returns the resource that has this name in the place of an identity.
func (live Inventory) Named(id v1.Identity, cloudName string) (backend.Observed, bool) {
	resource, found := live.byName[id.InCloud(cloudName)]
	return resource, found
}

// Orphans returns an identity's unused parts, and its resources that are being deleted.
func (live Inventory) Orphans(id v1.Identity) []backend.Observed { return live.orphans[id] }

// predecessors returns the pools of other names that a document's pool takes
// over from: the one that it names, and any that it was made to replace and
// that the files do not have.
func (live Inventory) predecessors(doc v1.Object, inFiles namesakes) (pools, orphans []backend.Observed) {
	if pool, ok := doc.(*v1.WorkerPool); ok && pool.Spec.Replaces != nil {
		id := pool.Replaced().Identity()
		pools, orphans = slices.Clone(live.resources[id]), live.orphans[id]
	}
	for _, own := range live.resources[doc.Identity()] {
		for _, uid := range own.Replaces {
			old, exists := live.byUID[listedUID{doc.Identity().Credentials, uid}]
			listed := slices.ContainsFunc(pools, func(pool backend.Observed) bool { return pool.UID == uid })
			if exists && !listed && len(inFiles.of(old.Object.Identity())) == 0 {
				pools = append(pools, old)
			}
		}
	}
	return pools, orphans
}
