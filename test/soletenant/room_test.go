package soletenant_test

import (
	"slices"
	"strings"
	"testing"

	gcpsim "github.com/poolwright/poolwright/internal/sandbox/google"
	"github.com/poolwright/poolwright/test/harness"
)

func TestHostsThatCannotHoldASuccessorAreExplained(t *testing.T) {
	w := newWorld(t)
	w.apply(template(n2), group(oneHost), pool(2))
	w.startWorkload(nil)
	changed := strings.Replace(pool(2), "nodeGroup:", "serviceAccount: db@acme.iam.gserviceaccount.com, nodeGroup:", 1)
	full := w.request(template(n2), group(oneHost), changed)
	if notes := harness.Plan(t, w.Engine, full).Resources[2].Notes; !slices.ContainsFunc(notes, func(note string) bool { return strings.Contains(note, "room for both pools") }) {
		t.Errorf("got the notes %q", notes)
	}
	w.wantError(full, "raise the size of their group")
	if pools, evictions := w.Cloud.Pools(), w.cluster.Report().Evictions; len(pools) != 1 || pools[0].Name != "db" || evictions > 0 {
		t.Errorf("got %d pools, after %d evictions", len(pools), evictions)
	}
	w.apply(template(n2), group("size: 2"), changed)
	w.apply(template(n2), group(oneHost), changed)
}

func TestLaunchesThatFindNoHostAreGivenUp(t *testing.T) {
	w := newWorld(t)
	scaled := strings.Replace(pool(2), "max: 2", "max: 4", 1)
	w.apply(template(n2), group(oneHost), scaled)
	w.startWorkload(nil)
	must(t, w.Cloud.ResizePool(gcpsim.Zone, "db", 4))
	w.apply(template(n2), group(oneHost), pool(2))
	if size, evictions := w.Cloud.Pools()[0].Size, w.cluster.Report().Evictions; size != 2 || evictions > 0 {
		t.Errorf("the pool asks for %d machines, after %d evictions", size, evictions)
	}
}
