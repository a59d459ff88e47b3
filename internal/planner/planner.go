// Package planner turns documents and live resources into Operations.
//
// It lists what is live, matches each document with its resources, finds their
// nodes in the cluster, and decides one Operation for each. The workload check
// then judges the Operations, and the plan prints them. It holds only the
// reading half of each backend, so it cannot write.
package planner

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/catalog"
	"github.com/poolwright/poolwright/internal/hint"
	"github.com/poolwright/poolwright/internal/parallel"
	"github.com/poolwright/poolwright/internal/plan"
)

// Planner plans one request, as often as it is asked to.
type Planner struct {
	request  Request
	selected []v1.Object
	inFiles  namesakes
	readers  map[v1.Place]backend.Reader
	// unopened holds why a place has no reader.
	unopened map[v1.Place]error
	// open is for places that the request is not about.
	open     func(v1.Place) (backend.Reader, error)
	clusters *Clusters
	// list is listAlone, unless PlanEach has planners share their listings.
	list func(ctx context.Context, place v1.Place, docs []v1.Object) ([]backend.Observed, error)
}

// New returns the planner of a request. It calls open once for each place that the request is about.
// A place that cannot be opened fails each listing of it.
func New(request Request, open func(v1.Place) (backend.Reader, error), clusters *Clusters) (*Planner, error) {
	selected, err := request.Selected()
	if err != nil {
		return nil, err
	}
	p := &Planner{
		request: request, selected: selected, readers: map[v1.Place]backend.Reader{}, unopened: map[v1.Place]error{}, open: open, clusters: clusters,
	}
	p.list, p.inFiles = p.listAlone, newNamesakes(request.Objects)
	for _, doc := range p.toList() {
		place := doc.Identity().Place
		if p.readers[place] != nil || p.unopened[place] != nil {
			continue
		}
		if reader, err := open(place); err != nil {
			p.unopened[place] = err
		} else {
			p.readers[place] = reader
		}
	}
	return p, nil
}

// Plan returns the checked Operations, and the plan that shows them.
func (p *Planner) Plan(ctx context.Context) ([]*Operation, *plan.Plan, error) {
	ops, err := p.Operations(ctx)
	if err != nil {
		return nil, nil, err
	}
	if err := parallel.Each(ops, checkDeletable); err != nil {
		return nil, nil, err
	}
	if err := p.checkRoom(ctx, ops); err != nil {
		return nil, nil, err
	}
	if err := p.check(ctx, OfKind(ops, v1.KindWorkerPool)); err != nil {
		return nil, nil, err
	}
	if err := p.checkGrowth(ctx, OfKind(ops, v1.KindWorkerPool)); err != nil {
		return nil, nil, err
	}
	if err := p.checkRevocations(ctx, OfKind(ops, v1.KindWorkerPool)); err != nil {
		return nil, nil, err
	}
	if err := p.checkClusterAccounts(ctx, ops); err != nil {
		return nil, nil, err
	}
	blockAfterUnseenWaves(OfKind(ops, v1.KindWorkerPool))
	p.refuseOwnerless(ops)
	p.refuseSharedReplacement(ops)
	p.refuseClaimed(ctx, ops)
	var resources []plan.Resource
	order := 0
	for _, op := range inOrder(ops) {
		op.markAllowed()
		resource := op.resource()
		if op.Action != plan.None {
			order++
			resource.Order = order
		}
		resources = append(resources, resource)
	}
	made, err := plan.New(resources)
	if err != nil {
		return nil, nil, err
	}
	made.UnmatchedAllowances = unmatchedAllowances(p.request.Allow, OfKind(ops, v1.KindWorkerPool))
	return ops, made, nil
}

// Operations reads the clouds and the clusters' nodes afresh, and decides what
// is to be done. It does not check the workloads.
func (p *Planner) Operations(ctx context.Context) ([]*Operation, error) {
	live, err := p.List(ctx, p.toList())
	if err != nil {
		return nil, err
	}
	if err := p.checkAccounts(ctx); err != nil {
		return nil, err
	}
	matches, err := p.matchByKind(func(m *match, earlier map[v1.Identity]*match) error {
		return p.matchDocument(ctx, m, live, earlier)
	})
	if err != nil {
		return nil, err
	}
	if err := checkDistinct(matches); err != nil {
		return nil, err
	}
	if p.request.Prune {
		deletions, err := p.withoutNamedElsewhere(ctx, prune(matches, live, p.inFiles))
		if err != nil {
			return nil, err
		}
		matches = append(matches, deletions...)
	}
	return p.decideAll(ctx, matches)
}

func (p *Planner) decideAll(ctx context.Context, matches []*match) ([]*Operation, error) {
	if err := p.clusters.attach(ctx, matches, p.request.NoDrain); err != nil {
		return nil, err
	}
	if err := checkNamesakesApart(matches); err != nil {
		return nil, err
	}
	if p.request.Roll {
		var err error
		if matches, err = selectForRoll(matches, p.request); err != nil {
			return nil, err
		}
	}
	ops := make([]*Operation, len(matches))
	for i, m := range matches {
		m.name = p.inFiles.name(m.doc.Identity())
		ops[i] = decide(m, p.request)
	}
	ops = slices.DeleteFunc(ops, (*Operation).pendingElsewhere)
	putOffOthers(ops)
	setDependencyWaves(ops)
	markSharedNames(ops)
	return ops, nil
}

// AfterApply returns a planner whose plan is empty once this one's has been applied.
func (p *Planner) AfterApply() *Planner {
	after := *p
	// A request to roll is spent, and one for some nodes leaves the other outdated ones as they are.
	after.request.Roll, after.request.Nodes = false, nil
	after.request.NoRoll = p.request.NoRoll || len(p.request.Nodes) > 0
	return &after
}

// HoldsLeases tells the planner the IDs of the clusters whose Leases the run has. From then on it keeps to those,
// and a failure to read one of them is an error.
func (p *Planner) HoldsLeases(clusterIDs []string) {
	p.clusters.leased = append([]string{}, clusterIDs...)
}

// Refresh plans an Operation's document against its resource as it is now, for another try at an Apply that was cut off.
func (p *Planner) Refresh(ctx context.Context, op *Operation) (backend.Desired, error) {
	id, want := op.Doc.Identity(), *op.Desired
	inventory, err := p.List(ctx, []v1.Object{op.Doc})
	if err != nil {
		return want, err
	}
	live, exists := inventory.Named(id, want.CloudName)
	if !exists {
		return want, nil
	}
	if err := p.checkOwnership(op.Doc, live); err != nil {
		return want, err
	}
	fresh, err := p.readers[id.Place].Plan(ctx, backend.PlanInput{Doc: op.bound, Live: &live, ApprovedImage: op.Image()})
	if err == nil && goalOf(op.Doc, &fresh) != op.Goal {
		err = hint.Retry.Errorf("what the file refers to has changed since the plan was made")
	}
	if want.MinCount > 0 {
		fresh.MinCount, fresh.Count = want.MinCount, want.Count
	}
	fresh.StartEmpty = want.StartEmpty
	return fresh, err
}

// TemplateNodes returns the nodes that an Operation's pool will launch.
func (p *Planner) TemplateNodes(ctx context.Context, op *Operation) ([]corev1.Node, error) {
	templates, err := p.readers[op.Doc.Identity().Place].(backend.PoolReader).TemplateNodes(ctx, op.desiredInCluster())
	return catalog.WithoutTaints(templates, op.Desired.LiftedTaints), err
}

// toList returns the selected documents, and placeholders for the other resources that they refer to.
func (p *Planner) toList() []v1.Object {
	objects, seen := slices.Clone(p.selected), map[v1.Identity]bool{}
	for _, doc := range p.selected {
		seen[doc.Identity()] = true
	}
	for _, doc := range p.selected {
		other, _ := dependencyOf(doc)
		if other == nil || p.request.Destroy {
			other = replacedInOtherBackend(doc)
		}
		if other != nil && !seen[other.Identity()] {
			objects, seen[other.Identity()] = append(objects, other), true
		}
	}
	return objects
}

// replacedInOtherBackend returns a placeholder for the pool of another backend that a document replaces, or nil.
func replacedInOtherBackend(doc v1.Object) v1.Object {
	pool, ok := doc.(*v1.WorkerPool)
	if !ok || pool.Spec.Replaces == nil || pool.Spec.Replaces.Backend == pool.Identity().Backend {
		return nil
	}
	return pool.Replaced()
}

func checkDeletable(op *Operation) error {
	if op.Strategy == plan.Rollback {
		return nil // Its pods can be taken off a successor even if that cannot be deleted.
	}
	for _, old := range op.Retire {
		if old.DeletionProtection != "" {
			return About(op.Doc, fmt.Errorf("%s is to be deleted, but %s; remove that first", old.CloudName, old.DeletionProtection))
		}
	}
	return nil
}

func isPool(object v1.Object) bool { return object.Identity().Kind == v1.KindWorkerPool }

func owner(object v1.Object) string { return object.Claim().Owner }
