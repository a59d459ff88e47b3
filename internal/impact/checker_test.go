package impact_test

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	f "github.com/poolwright/poolwright/internal/cluster/fixture"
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

// The limits pay for one node, which api and db can share only if its zone is still open when db comes.
func TestAPodThatAnEarlierCheckMovedTiesNoNewNodeToAZone(t *testing.T) {
	for _, zone := range []string{"a", "b"} {
		w := newWorld("a", "a")
		w.removeBeside(sized("auto", "cpu=4", 0))
		w.by(allAtOnce, 0)
		w.editNodes(f.Cordoned)
		w.run("cache", "n0", f.Near(zoneLabel, "app=api"))
		w.run("api", "n1", f.Wants("cpu=3"), f.Selects("group=auto"))
		w.run("db", "n1", f.Wants("cpu=1"), f.Selects(zoneLabel+"="+zone))
		checker := impact.Checker{Snapshot: &w.Snapshot}
		for _, node := range []string{"n0", "n1"} {
			w.change.Nodes, w.change.Removal.Nodes = []string{node}, []string{node}
			if diff := cmp.Diff(impact.Check(&w.Snapshot, w.changes), checker.Check(t.Context(), w.changes)); diff != "" {
				t.Errorf("%s, with db in zone %s (-alone +after the other):\n%s", node, zone, diff)
			}
		}
	}
}
