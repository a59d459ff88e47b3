package planner

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
)

func (r Request) checkPrune(selected []v1.Object) error {
	switch {
	case !r.Prune:
		return nil
	case len(r.Only) > 0:
		return errors.New("--prune cannot be used with --pool, since it needs to see every pool that is to stay; " +
			"drop one of them, or narrow with --cluster")
	case len(selected) == 0:
		return errors.New("--prune needs at least one pool, to tell whose pools to look at; use destroy to delete the last one")
	}
	var errs []error
	for _, object := range selected {
		if isPool(object) && owner(object) == "" {
			errs = append(errs, About(object, v1.Fault{
				Path:  v1.Path{"spec", "owner"},
				Cause: "is required by --prune, which deletes only that owner's pools",
				Fix:   "name the team or repository",
			}))
		}
	}
	return errors.Join(errs...)
}

// prune returns a deletion for each pool that the files' owners have, and the files do
// not. It leaves dependencies, which belong to no cluster and may serve other files.
func prune(kept []*match, live Inventory, inFiles namesakes) []*match {
	type scope struct {
		place          v1.Place
		cluster, owner string
	}
	scopeOf := func(o v1.Object) scope { return scope{o.Identity().Place, o.Identity().Cluster, owner(o)} }
	siblings, matched := map[scope][]*v1.WorkerPool{}, map[string]bool{}
	for _, m := range kept {
		if pool, ok := m.doc.(*v1.WorkerPool); ok {
			siblings[scopeOf(pool)] = append(siblings[scopeOf(pool)], pool)
			for _, resource := range slices.Concat(m.resources(), m.orphans) {
				matched[resource.UID] = true
			}
		}
	}

	// Several credentials may list one resource. The pools of all of those are its siblings.
	siblingsOf := map[string][]*v1.WorkerPool{}
	for _, list := range slices.Concat(inCredentialsOrder(live.resources), inCredentialsOrder(live.orphans)) {
		for _, resource := range list {
			siblingsOf[resource.UID] = append(siblingsOf[resource.UID], siblings[scopeOf(resource.Object)]...)
		}
	}

	byID := map[v1.Identity]*match{}
	collect := func(resources map[v1.Identity][]backend.Observed, add func(*match, backend.Observed)) {
		for _, list := range inCredentialsOrder(resources) {
			for _, resource := range list {
				id := resource.Object.Identity()
				if siblings[scopeOf(resource.Object)] == nil || inFiles.has(id) || matched[resource.UID] {
					continue
				}
				matched[resource.UID] = true
				if byID[id] == nil {
					byID[id] = &match{doc: documentFor(resource, siblingsOf[resource.UID])}
				}
				add(byID[id], resource)
			}
		}
	}
	collect(live.resources, func(m *match, resource backend.Observed) { m.retire = append(m.retire, resource) })
	collect(live.orphans, func(m *match, resource backend.Observed) { m.orphans = append(m.orphans, resource) })
	return slices.SortedFunc(maps.Values(byID), func(a, b *match) int {
		x, y := a.doc.Identity(), b.doc.Identity()
		return cmp.Or(cmp.Compare(x.String(), y.String()), cmp.Compare(x.Credentials.String(), y.Credentials.String()))
	})
}

// inCredentialsOrder fixes which credentials delete a pool that several list.
func inCredentialsOrder(resources map[v1.Identity][]backend.Observed) [][]backend.Observed {
	return slices.SortedFunc(maps.Values(resources), func(a, b []backend.Observed) int {
		return cmp.Compare(a[0].Object.Identity().Credentials.String(), b[0].Object.Identity().Credentials.String())
	})
}

// documentFor stands in for the document of a pool that the files no longer have. It reaches its cluster and its account
// as its siblings do, goes in the last of their waves, and keeps to the window of the first that has one.
func documentFor(live backend.Observed, siblings []*v1.WorkerPool) v1.Object {
	pool := live.Pool().DeepCopy()
	rollout := &pool.Spec.Rollout
	for _, sibling := range siblings {
		pool.Spec.KubeContext = sibling.Spec.KubeContext
		if aws := pool.Spec.AWS(); aws != nil {
			aws.AccountID = cmp.Or(aws.AccountID, sibling.Spec.Locator().AWSAccountID)
		}
		rollout.Wave, rollout.Window = max(rollout.Wave, sibling.Spec.Rollout.Wave), cmp.Or(rollout.Window, sibling.Spec.Rollout.Window)
	}
	pool.Default()
	return pool
}
