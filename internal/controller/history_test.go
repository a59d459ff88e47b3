package controller

import (
	"fmt"
	"slices"
	"testing"

	"github.com/poolwright/poolwright/internal/history"
	"github.com/poolwright/poolwright/internal/kube"
	awssim "github.com/poolwright/poolwright/internal/sandbox/aws"
	"github.com/poolwright/poolwright/test/harness"
)

func TestTheControllerKeepsAHistory(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		w := serving(t)
		w.put("web", "extends: base, size: {desired: 3}, rollout: {readyTimeout: 2m}, "+
			"asg: {image: {id: "+awssim.BrokenImage+"}, bootstrap: {nodeadm: {}}}")
		w.rest()
		w.apply("web", three)
		w.restWithoutWrites()

		report, err := history.Read(t.Context(), kube.New("sim", w.sim.Client()))
		w.must(err)
		var got []string
		for _, e := range report.Entries {
			got = append(got, fmt.Sprintf("%s %s %s", e.Command, e.Action, e.Outcome))
		}
		if want := []string{"controller create done", "controller roll rolled-back", "controller roll done"}; !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
