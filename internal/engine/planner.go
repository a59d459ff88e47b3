package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/kube"
	"github.com/poolwright/poolwright/internal/plan"
)

// planner works out what is to be done. It holds only the reading half of
// each backend, so it cannot write.
type planner struct {
	Request
	selected []v1.Object
	readers  map[v1.Place]backend.Reader
	// cloudRolls holds the places whose clouds replace outdated nodes themselves.
	cloudRolls map[v1.Place]bool
	connect    func(kubeContext string) (*kube.Cluster, error)
	sites      map[string]*site
	// surveyed says that the sites have been read, and are shared with other planners.
	surveyed bool
}

// Plan returns what Apply would do. It writes nothing.
func (e *Engine) Plan(ctx context.Context, request Request) (*plan.Plan, error) {
	s, err := e.begin(ctx, request)
	if err != nil {
		return nil, err
	}
	_, p, err := s.plan(ctx)
	return p, err
}

func (p *planner) plan(ctx context.Context) ([]*step, *plan.Plan, error) {
	steps, err := p.steps(ctx)
	if err != nil {
		return nil, nil, err
	}
	if err := forEach(steps, false, func(_ int, s *step) error { return About(s.doc, s.checkDeletable()) }); err != nil {
		return nil, nil, err
	}
	if err := p.check(ctx, ofKind(steps, v1.KindWorkerPool)); err != nil {
		return nil, nil, err
	}
	var resources []plan.Resource
	var resolved []v1.Object
	for _, s := range steps {
		resources = append(resources, s.resource(p.Request))
		if s.want != nil && s.action() != plan.None {
			resolved = append(resolved, s.want.Object)
		}
	}
	made, err := plan.New(resources, resolved)
	return steps, made, err
}

// concerned returns the selected documents, and stand-ins for the other
// resources that they refer to.
func (p *planner) concerned() []v1.Object {
	objects, seen := slices.Clone(p.selected), map[v1.Identity]bool{}
	for _, doc := range p.selected {
		seen[doc.Identity()] = true
	}
	for _, doc := range p.selected {
		standIn, _ := needs(doc)
		if standIn == nil || p.Destroy {
			standIn = movesFrom(doc)
		}
		if standIn != nil && !seen[standIn.Identity()] {
			objects, seen[standIn.Identity()] = append(objects, standIn), true
		}
	}
	return objects
}

func (p *planner) steps(ctx context.Context) ([]*step, error) {
	live, err := p.list(ctx, p.concerned())
	if err != nil {
		return nil, err
	}
	named := map[v1.Identity]bool{}
	for _, object := range p.Objects {
		named[object.Identity()] = true
	}
	steps, err := p.inTiers(func(s *step, planned map[v1.Identity]*step) error { return p.fill(ctx, s, live, named, planned) })
	if err != nil {
		return nil, err
	}
	if p.Prune {
		steps = append(steps, prune(steps, live, named)...)
	}
	if err := p.survey(ctx, steps); err != nil || !p.Roll {
		return steps, err
	}
	return steps, p.markForRoll(ofKind(steps, v1.KindWorkerPool))
}

// inTiers returns a step for each selected document. It fills them kind by
// kind, so that planned holds the steps of a document's supports.
func (p *planner) inTiers(fill func(s *step, planned map[v1.Identity]*step) error) ([]*step, error) {
	var steps []*step
	planned := map[v1.Identity]*step{}
	for _, kind := range v1.ResourceKinds() {
		var tier []*step
		for _, doc := range p.selected {
			if id := doc.Identity(); id.Kind == kind {
				tier = append(tier, &step{doc: doc, bound: doc, cloudRolls: p.cloudRolls[id.Place]})
			}
		}
		if err := forEach(tier, false, func(_ int, s *step) error { return About(s.doc, fill(s, planned)) }); err != nil {
			return nil, err
		}
		for _, s := range tier {
			planned[s.doc.Identity()] = s
		}
		steps = append(steps, tier...)
	}
	return steps, nil
}

// fill works out the step of one document.
func (p *planner) fill(ctx context.Context, s *step, live inventory, named map[v1.Identity]bool, planned map[v1.Identity]*step) error {
	doc, id := s.doc, s.doc.Identity()
	own := live.pools[id]
	older, olderLeftovers := live.predecessors(doc, named)
	s.leftovers, s.retire = slices.Concat(live.leftovers[id], olderLeftovers), slices.Concat(own, older)
	slices.SortFunc(s.retire, func(a, b backend.State) int { return cmp.Compare(a.CloudName, b.CloudName) })
	for _, state := range s.retire {
		if err := p.checkClaim(doc, state); err != nil {
			return err
		}
	}
	if p.Destroy {
		return nil
	}
	if err := s.bind(planned, live); err != nil {
		return err
	}
	if err := p.keep(ctx, s, own, older); err != nil {
		return err
	}
	if other, taken := live.byName[id.InCloud(s.want.CloudName)]; taken && s.live == nil {
		fault := v1.Fault{
			Path:  v1.Path{"spec", "cloudName"},
			Cause: fmt.Sprintf("%s is already the name of %s", s.want.CloudName, other.Object.Identity()),
			Fix:   "choose another",
		}
		if isPool(doc) {
			fault.Fix += ", or name that pool in spec.replaces to take over from it"
		}
		return fault
	}
	return nil
}

// checkClaim refuses to touch what is not the document's own.
func (p *planner) checkClaim(doc v1.Object, live backend.State) error {
	switch theirs := owner(live.Object); {
	case p.Adopt || slices.Contains(p.AdoptOnly, doc.Identity()):
		return nil
	case live.Standing == backend.Unmarked:
		return notOurs("%s exists but is not managed by Poolwright; pass --adopt to take it over with its nodes, or set another spec.cloudName", live.CloudName)
	case theirs != "" && theirs != owner(doc):
		return notOurs("%s is owned by %s; set that spec.owner, or pass --adopt to take it over", live.CloudName, theirs)
	default:
		return nil
	}
}

// keep chooses the live pool that is to become the document's, or plans a new
// one. Every other one is left in the step to be retired.
func (p *planner) keep(ctx context.Context, s *step, own, older []backend.State) error {
	reader := p.readers[s.doc.Identity().Place]
	if len(s.retire) == 0 {
		want, err := reader.Resolve(ctx, s.bound, nil)
		s.want = &want
		for _, change := range append(plan.Diff(nil, want), want.Unseen...) {
			change.Effect = backend.Live
			s.changes = append(s.changes, change)
		}
		return err
	}
	capacity := 0
	for _, state := range s.retire {
		capacity = max(capacity, state.Count)
	}
	candidates := own
	if len(own) == 0 {
		candidates = slices.DeleteFunc(older, func(state backend.State) bool { return state.Object.Identity().Place != s.doc.Identity().Place })
	}
	if err := s.chooseAmong(ctx, reader, candidates); err != nil {
		return err
	}
	if isPool(s.doc) && (len(s.retire) > 0 || (s.live.Hold != nil && s.live.Hold.Purpose == backend.Retiring)) {
		s.want.Floor, s.want.Count = capacity, s.want.Pool().Spec.Size.Target(capacity)
	}
	return nil
}
