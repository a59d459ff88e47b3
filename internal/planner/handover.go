package planner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/parallel"
)

// This file plans handing resources over to another tool.

// Export describes the request's resources as the documents want them, managed or not.
func (p *Planner) Export(ctx context.Context) ([]backend.Export, error) {
	live, err := p.List(ctx, p.toList())
	if err != nil {
		return nil, err
	}
	if err := p.checkAccounts(ctx); err != nil {
		return nil, err
	}
	matches, err := p.matchByKind(func(m *match, earlier map[v1.Identity]*match) error {
		if err := m.bindDependency(earlier, live); err != nil {
			return err
		}
		id := m.doc.Identity()
		// Always an update, since the other tool makes no successors.
		in := backend.PlanInput{Doc: m.bound}
		if own := live.resources[id]; len(own) > 0 {
			if err := checkSettled(own); err != nil {
				return err
			}
			in.Live = &own[0]
		}
		desired, err := p.readers[id.Place].Plan(ctx, in)
		m.desired = &desired
		return err
	})
	if err != nil {
		return nil, err
	}
	exports, err := parallel.Map(matches, func(m *match) (backend.Export, error) {
		exporter, ok := p.readers[m.doc.Identity().Place].(backend.Exporter)
		if !ok {
			return backend.Export{}, About(m.doc, errors.New("its backend cannot describe it for other tools"))
		}
		export, err := exporter.Export(ctx, *m.desired)
		export.Object, export.CloudName = m.desired.Object, m.desired.CloudName
		export.Warnings = append(m.exportWarnings(live), export.Warnings...)
		return export, About(m.doc, err)
	})
	if err != nil {
		return nil, err
	}
	return exports, nil
}

// exportWarnings says where the other tool would do more than take the resource over.
func (m *match) exportWarnings(live Inventory) []string {
	var warnings, paths []string
	for _, change := range m.desired.Changes {
		if m.desired.Live != nil && !change.Cleanup && !onlyMetadata(change) {
			paths = append(paths, change.Path)
		}
	}
	if len(paths) > 0 {
		warnings = append(warnings, "the file differs from the cloud in "+strings.Join(paths, ", ")+
			"; apply it first, or the other tool will make the change with no drain")
	}
	predecessors, _ := live.predecessors(m.doc, nil)
	for _, old := range predecessors {
		warnings = append(warnings, "it has yet to take over from "+old.CloudName+", which is left out; apply it first")
	}
	return warnings
}

// onlyMetadata reports a change to what Poolwright alone keeps on a resource.
func onlyMetadata(change backend.Change) bool {
	return change.OnlyMetadata || change.Path == "owner" || change.Path == "record" ||
		(change.Path == "kubernetesVersion" && change.From == nil)
}

// Managed returns an Operation for each selected document whose resource has
// Poolwright's mark, with that one resource in Retire. It resolves no document.
func (p *Planner) Managed(ctx context.Context) ([]*Operation, error) {
	live, err := p.List(ctx, p.selected)
	if err != nil {
		return nil, err
	}
	if err := p.checkAccounts(ctx); err != nil {
		return nil, err
	}
	var matches []*match
	var errs []error
	for _, doc := range p.selected {
		own := slices.DeleteFunc(live.resources[doc.Identity()], func(o backend.Observed) bool { return o.Ownership == backend.Unmarked })
		if len(own) > 0 {
			matches = append(matches, &match{doc: doc, retire: own})
			errs = append(errs, About(doc, checkReleasable(doc, own)))
		}
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	return p.decideAll(ctx, matches)
}

func checkReleasable(doc v1.Object, own []backend.Observed) error {
	if theirs := owner(own[0].Object); theirs != "" && theirs != owner(doc) {
		return notOursError{fmt.Errorf("%s is owned by %s; set that spec.owner", own[0].CloudName, theirs)}
	}
	return checkSettled(own)
}

// checkSettled refuses to hand over a resource that is halfway through a change:
// its settings are not its own, and only Poolwright's metadata says what is left to do.
func checkSettled(own []backend.Observed) error {
	switch {
	case len(own) > 1:
		return fmt.Errorf("%s and %s are %w; finish it with apply first", own[0].CloudName, own[1].CloudName, ErrMidReplacement)
	case own[0].Checkpoint != nil:
		return fmt.Errorf("the rollout of %s is unfinished; apply or abort first", own[0].CloudName)
	default:
		return nil
	}
}
