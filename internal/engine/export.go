package engine

import (
	"context"
	"fmt"
	"strings"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
)

// Export describes the request's resources for another tool, as the documents
// want them. It takes them marked or not, and writes nothing.
func (e *Engine) Export(ctx context.Context, request Request) ([]backend.Export, error) {
	s, err := e.begin(ctx, request)
	if err != nil {
		return nil, err
	}
	live, err := s.list(ctx, s.concerned())
	if err != nil {
		return nil, err
	}
	var all []backend.Export
	planned := map[v1.Identity]*step{}
	for _, kind := range v1.ResourceKinds() {
		var tier []*step
		for _, doc := range s.selected {
			if doc.Identity().Kind == kind {
				tier = append(tier, &step{doc: doc, bound: doc})
			}
		}
		exports := make([]backend.Export, len(tier))
		err := forEach(tier, false, func(i int, step *step) (err error) {
			exports[i], err = s.export(ctx, step, live, planned)
			return About(step.doc, err)
		})
		if err != nil {
			return nil, err
		}
		for _, step := range tier {
			planned[step.doc.Identity()] = step
		}
		all = append(all, exports...)
	}
	return all, nil
}

func (p *planner) export(ctx context.Context, s *step, live inventory, planned map[v1.Identity]*step) (backend.Export, error) {
	id := s.doc.Identity()
	reader := p.readers[id.Place]
	if err := s.bind(planned, live); err != nil {
		return backend.Export{}, err
	}
	if err := s.resolveInPlace(ctx, reader, live.pools[id]); err != nil {
		return backend.Export{}, err
	}
	export, err := reader.Export(ctx, *s.want, s.live)
	export.Object, export.CloudName = s.want.Object, s.want.CloudName
	export.Warnings = append(s.cautions(live), export.Warnings...)
	return export, err
}

// resolveInPlace is keep for a tool that makes no successors.
func (s *step) resolveInPlace(ctx context.Context, reader backend.Reader, own []backend.State) error {
	switch {
	case len(own) == 0:
		want, err := reader.Resolve(ctx, s.bound, nil)
		s.want = &want
		return err
	case len(own) > 1:
		return fmt.Errorf("%s and %s are in the middle of a replacement; finish it with apply first", own[0].CloudName, own[1].CloudName)
	case own[0].Hold != nil:
		return fmt.Errorf("the rollout of %s is unfinished, so its settings are not its own; apply or abort first", own[0].CloudName)
	}
	compared, err := compare(ctx, reader, s.bound, own[0])
	s.want, s.live, s.changes = &compared.want, &compared.live, compared.changes
	return err
}

// cautions says where handing a resource over would do more than hand it over.
func (s *step) cautions(live inventory) []string {
	var cautions, paths []string
	for _, change := range s.changes {
		if !change.Chore && !onlyRecorded(change) {
			paths = append(paths, change.Path)
		}
	}
	if len(paths) > 0 {
		cautions = append(cautions, "the file differs from the cloud in "+strings.Join(paths, ", ")+"; apply it first, or the other tool will make the change with no drain")
	}
	older, _ := live.predecessors(s.doc, nil)
	for _, old := range older {
		cautions = append(cautions, "it has yet to take over from "+old.CloudName+", which is left out; apply it first")
	}
	return cautions
}

// onlyRecorded reports a change to what Poolwright alone keeps on a resource.
func onlyRecorded(change backend.Change) bool {
	return change.Path == "owner" || change.Path == "record" || (change.Path == "kubernetesVersion" && change.From == nil)
}
