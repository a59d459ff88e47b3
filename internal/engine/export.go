package engine

import (
	"context"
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
	steps, err := s.inTiers(func(step *step, planned map[v1.Identity]*step) error {
		if err := step.bind(planned, live); err != nil {
			return err
		}
		id := step.doc.Identity()
		return step.resolveInPlace(ctx, s.readers[id.Place], live.pools[id])
	})
	if err != nil {
		return nil, err
	}
	exports := make([]backend.Export, len(steps))
	err = forEach(steps, false, func(i int, step *step) error {
		export, err := s.readers[step.doc.Identity().Place].Export(ctx, *step.want, step.live)
		export.Object, export.CloudName = step.want.Object, step.want.CloudName
		export.Warnings = append(step.cautions(live), export.Warnings...)
		exports[i] = export
		return About(step.doc, err)
	})
	if err != nil {
		return nil, err
	}
	return exports, nil
}

// resolveInPlace is keep for a tool that makes no successors.
func (s *step) resolveInPlace(ctx context.Context, reader backend.Reader, own []backend.State) error {
	if len(own) == 0 {
		want, err := reader.Resolve(ctx, s.bound, nil)
		s.want = &want
		return err
	}
	if err := checkSettled(own); err != nil {
		return err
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
