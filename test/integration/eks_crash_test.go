package integration

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/poolwright/poolwright/internal/plan"
	awssim "github.com/poolwright/poolwright/internal/sandbox/aws"
	"github.com/poolwright/poolwright/test/harness"
)

func TestEKS_StoppedBeforeEveryWrite(t *testing.T) {
	t.Parallel()
	const tagged = "tags: {a: b}"
	for name, change := range map[string]struct {
		from, to string
		writes   int
	}{
		"replacement":   {eksPool(), eksPool(eksBigger, tagged), 15},
		"move from asg": {eksPool(asgBlock), eksPool(fromASG), 15},
		"new bounds":    {eksPool(), eksPool("size: {min: 1, max: 10, desired: 2}", tagged), 4},
		"EKS's roll":    {eksPool(), eksPool(newDisk, tagged, "labels: {c: d}", eksNative), 6},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			harness.StopBeforeEveryWrite(t, change.writes, func(t *testing.T) harness.Crash {
				w := runningEKS(t, change.from, api(2, 1))
				return harness.Crash{
					Engine: w.Engine, Request: w.Request(change.to), Cloud: &w.Traffic, Cluster: w.Cluster,
					EndState: func() string {
						w.wantNoHarm()
						w.wantPlan(change.to, plan.None)
						return w.endState()
					},
				}
			})
		})
	}
}

func TestEKS_ARollThatRenewsTheTemplateIsStoppedBeforeEveryWrite(t *testing.T) {
	t.Parallel()
	t.Run("plain", func(t *testing.T) { stopRenewalBeforeEveryWrite(t, false) })
	t.Run("expected", func(t *testing.T) { stopRenewalBeforeEveryWrite(t, true) })
}

func stopRenewalBeforeEveryWrite(t *testing.T, expect bool) {
	file := eksPool("size: {min: 2, max: 2}", "tags: {a: b}")
	harness.StopBeforeEveryWrite(t, 10, func(t *testing.T) harness.Crash {
		w := runningEKS(t, eksPool("size: {min: 2, max: 2}"), api(2, 1))
		w.Apply(file) // The template keeps the earlier tags.
		old, request := w.Instances(), w.Request(file)
		request.Roll = true
		if expect {
			reviewed, err := w.Engine.Plan(t.Context(), request)
			must(t, err)
			request.Expect = reviewed.Digest
		}
		return harness.Crash{
			Engine: w.Engine, Request: request, Cloud: &w.Traffic, Cluster: w.Cluster, Counts: func(string) bool { return true },
			EndState: func() string {
				w.wantNoHarm()
				w.wantPlan(file, plan.None)
				if slices.ContainsFunc(w.Instances(), func(i awssim.Instance) bool { return i.ID == old[0].ID || i.ID == old[1].ID }) {
					t.Error("an old instance still runs")
				}
				return w.endState()
			},
		}
	})
}

// endState leaves out names and the record, which tell of the pool's past.
func (w *eksWorld) endState() string {
	g := w.group()
	rolls := slices.DeleteFunc(g.UpdateResults, func(result string) bool { return !strings.HasPrefix(result, "VersionUpdate") })
	state := fmt.Sprintln(g.Status, g.Min, g.Max, g.InstanceTypes, g.Labels, slices.Sorted(maps.Keys(g.Tags)), g.TemplateVersion, rolls)
	state += fmt.Sprintf("%d groups, %d templates", len(w.Groups()), len(w.Templates()))
	state += fmt.Sprintf(", behind it %d to %d with %d tags", w.Groups()[0].Min, w.Groups()[0].Max, len(w.Groups()[0].Tags))
	for _, instance := range w.Instances() {
		state += "\nmachine with a=" + instance.Tags["a"]
	}
	return state
}
