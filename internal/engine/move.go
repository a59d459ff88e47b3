package engine

import (
	"context"
	"maps"
	"slices"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/plan"
)

// movesFrom returns a stand-in for the pool of another backend that a document
// replaces, or nil.
func movesFrom(doc v1.Object) v1.Object {
	pool, ok := doc.(*v1.WorkerPool)
	if !ok || pool.Spec.Replaces == nil || pool.Spec.Replaces.Backend == pool.Identity().Backend {
		return nil
	}
	return pool.Replaced()
}

// planMove plans a new pool in place of those of another backend. Nothing
// carries over but their capacity, so the document is resolved as a new one.
func (s *step) planMove(ctx context.Context, reader backend.Reader) error {
	want, err := reader.Resolve(ctx, s.bound, nil)
	if err != nil {
		return err
	}
	want = reader.Successor(want, s.retire)
	old := newest(s.retire)
	from, to := old.Object.Identity(), want.Object.Identity()
	s.changes = []backend.Change{{Path: "backend", From: string(from.Backend), To: string(to.Backend)}}
	if from.Name != to.Name {
		s.changes = append(s.changes, backend.Change{Path: "name", From: from.Name, To: to.Name})
	}
	s.changes = slices.Concat(s.changes, plan.Diff(&old, want), want.Unseen)
	for i := range s.changes {
		s.changes[i].Verdict = backend.Verdict{Effect: backend.Replace}
	}
	s.want = &want
	return nil
}

// droppedLabels keeps the check from taking the old pools' labels for another
// system's, which the new nodes would get too.
func (s *step) droppedLabels() []string {
	labels := slices.Clone(s.want.Retired.Labels)
	for _, old := range s.retire {
		labels = slices.AppendSeq(labels, maps.Keys(old.Pool().Spec.Labels))
	}
	return backend.Dropped(s.spec(), labels, nil).Labels
}
