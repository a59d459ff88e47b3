package planner

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/hint"
	"github.com/poolwright/poolwright/internal/parallel"
)

// match is a document, and the live resources that it is about.
type match struct {
	doc v1.Object
	// name is as in Operation.
	name string
	// bound is doc, with its dependency's name in the cloud filled in.
	bound v1.Object
	// dependency is the match of that dependency, if the request has its document.
	dependency *match

	// These are as in Operation.
	desired         *backend.Desired
	retire, orphans []backend.Observed
	nativeBackend   bool
	cluster         *Cluster

	// successorRoll says that the successor is only how a roll is made on this cloud.
	successorRoll bool
	// renews says that poolwright roll needs the successor, since the pool's launch is stale.
	renews bool
	// goingBack is set if an unfinished rollout is to be taken back. Restore is then as in Operation.
	goingBack bool
	restore   []backend.Observed

	// cloudRollGoals are the goals of the rolls in its cluster that a cloud was asked for, and that have not passed their gates.
	cloudRollGoals []string

	// markAll and chosen are as in Replacement.
	markAll bool
	chosen  []string
}

func (m *match) retiring() []backend.Instance {
	var instances []backend.Instance
	for _, old := range m.retire {
		instances = append(instances, backend.Active(old.Instances)...)
	}
	return instances
}

// deferred reports a replacement that --no-roll leaves for later. Unlike a
// roll, it has no first half that can be done alone.
func (m *match) deferred(r Request) bool {
	switch {
	case !r.NoRoll || m.desired == nil:
		return false
	case m.dependency != nil && m.dependency.deferred(r):
		return true
	case isPool(m.doc):
		return len(m.retiring()) > 0
	default:
		return len(m.retire) > 0
	}
}

// matchByKind returns a match for each selected document. It fills them kind by
// kind, so that earlier holds those of a document's dependencies.
func (p *Planner) matchByKind(fill func(m *match, earlier map[v1.Identity]*match) error) ([]*match, error) {
	var all []*match
	earlier := map[v1.Identity]*match{}
	for _, kind := range v1.ResourceKinds() {
		var matches []*match
		for _, doc := range p.selected {
			if id := doc.Identity(); id.Kind == kind {
				_, native := p.readers[id.Place].(backend.NativeRoller)
				matches = append(matches, &match{doc: doc, bound: doc, nativeBackend: native})
			}
		}
		if err := parallel.Each(matches, func(m *match) error { return About(m.doc, fill(m, earlier)) }); err != nil {
			return nil, err
		}
		for _, m := range matches {
			earlier[m.doc.Identity()] = m
		}
		all = append(all, matches...)
	}
	return all, nil
}

// matchDocument finds a document's resources, and plans the one that is to stay.
func (p *Planner) matchDocument(ctx context.Context, m *match, live Inventory, earlier map[v1.Identity]*match) error {
	id := m.doc.Identity()
	own, predecessors := m.findResources(live, p.inFiles)
	for _, resource := range m.retire {
		if err := p.checkOwnership(m.doc, resource); err != nil {
			return err
		}
	}
	// Another owner's parts may be those of a pool that it is creating right now.
	if len(m.retire) == 0 {
		m.orphans = slices.DeleteFunc(m.orphans, func(part backend.Observed) bool { return p.checkOwnership(m.doc, part) != nil })
	}
	if p.request.Destroy {
		return nil
	}
	if p.request.Rollback || slices.ContainsFunc(m.retire, isReverting) {
		m.planGoingBack()
		return nil
	}
	if err := m.bindDependency(earlier, live); err != nil {
		return err
	}
	candidates := own
	if len(own) == 0 {
		candidates = slices.DeleteFunc(predecessors, func(old backend.Observed) bool { return old.Object.Identity().Place != id.Place })
	}
	if err := m.planDesired(ctx, p.readers[id.Place], p.request, candidates); err != nil {
		return err
	}
	return m.checkNameIsFree(live)
}

// findResources puts all of a document's resources in m.retire, from which planDesired then takes the one that stays.
// It returns those of its own name, and those that it takes over from.
func (m *match) findResources(live Inventory, inFiles namesakes) (own, predecessors []backend.Observed) {
	id := m.doc.Identity()
	own = live.resources[id]
	predecessors, theirOrphans := live.predecessors(m.doc, inFiles)
	m.orphans, m.retire = slices.Concat(live.Orphans(id), theirOrphans), slices.Concat(own, predecessors)
	slices.SortFunc(m.retire, func(a, b backend.Observed) int { return cmp.Compare(a.CloudName, b.CloudName) })
	return own, predecessors
}

// checkOwnership refuses to touch what is not the document's own.
func (p *Planner) checkOwnership(doc v1.Object, live backend.Observed) error {
	theirs := owner(live.Object)
	switch {
	case p.request.adopts(doc):
		return nil
	case live.Ownership == backend.Unmarked:
		return notOursError{hint.Adopt.Errorf("%s exists but is not managed by Poolwright", live.CloudName)}
	case theirs != "" && theirs != owner(doc):
		return notOursError{hint.TakeOver.Errorf("%s is owned by %s", live.CloudName, theirs)}
	default:
		return nil
	}
}

func (m *match) checkNameIsFree(live Inventory) error {
	other, taken := live.Named(m.doc.Identity(), m.desired.CloudName)
	if !taken || m.desired.Live != nil {
		return nil
	}
	fault := v1.Fault{
		Path:  v1.Path{"spec", "cloudName"},
		Cause: fmt.Sprintf("%s is already the name of %s", m.desired.CloudName, other.Object.Identity()),
		Fix:   "choose another",
	}
	if isPool(m.doc) {
		fault.Fix += ", or name that pool in spec.replaces to take over from it"
	}
	return fault
}
