package impact_test

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/poolwright/poolwright/internal/impact"
)

func TestACheckDoesNotDependOnThoseBeforeIt(t *testing.T) {
	w := largeWorld(15)
	edited := func(edit func(*impact.NodeGroupChange)) []impact.NodeGroupChange {
		changes := slices.Clone(w.changes)
		edit(&changes[0])
		return changes
	}
	checker, found := impact.Checker{Snapshot: &w.Snapshot}, 0
	for i, changes := range [][]impact.NodeGroupChange{
		edited(func(c *impact.NodeGroupChange) { c.Scaling = impact.Scaling{Count: 1, Max: 2} }),
		w.changes,
		edited(func(c *impact.NodeGroupChange) { c.Removal.Turn, c.Removal.Tool = 0, &impact.Tool{Name: "EKS"} }),
		edited(func(c *impact.NodeGroupChange) {
			c.Removal.Turn, c.Removal.Tool = 0, &impact.Tool{Name: "GKE", AtOnce: 1}
		}),
	} {
		want := impact.Check(&w.Snapshot, changes)
		if diff := cmp.Diff(want, checker.Check(t.Context(), changes)); diff != "" {
			t.Errorf("check %d (-alone +after the others):\n%s", i, diff)
		}
		found += len(want[0].Findings)
	}
	if found == 0 {
		t.Error("no check had a finding, so they prove nothing")
	}
}
