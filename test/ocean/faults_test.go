package ocean_test

import (
	"fmt"
	"testing"

	"github.com/poolwright/poolwright/internal/sandbox"
	"github.com/poolwright/poolwright/test/harness"
)

func TestTwoLaunchSpecsWithOneNameAreAnError(t *testing.T) {
	t.Parallel()
	w := running(t, pool())
	ours := fmt.Sprint(w.spec()["id"])
	twin, err := w.AddSpec(`{"name": "web"}`)
	must(t, err)
	wantError(t, w.try(pool(three)), ours, twin)
	w.wantNoWrites()
}

func TestALostReplyRepeatsNothing(t *testing.T) {
	for _, action := range []string{"launchSpec.create", "roll.start"} {
		t.Run(action, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.SetHook(sandbox.FailFirst(1, action, sandbox.ErrDropReply))
			for _, file := range []string{pool(oldImage), pool(newImage)} {
				_ = w.try(file) // It may give up, so long as the next run finds what was done.
				w.apply(file)
			}
			if sent := len(w.sent(action)); sent != 1 || len(w.Specs()) != 1 || len(w.Instances()) != 2 {
				t.Errorf("sent %d requests, and left %d launch specs and %d instances", sent, len(w.Specs()), len(w.Instances()))
			}
		})
	}
}

func TestALostReplyToADetachIsNotActedOnTwice(t *testing.T) {
	t.Parallel()
	w := running(t, pool(three), api(3, 2))
	w.SetHook(sandbox.FailFirst(1, "cluster.detachInstances", sandbox.ErrDropReply))
	w.apply(pool("size: {min: 2, max: 2}"))
	if sent := len(w.sent("cluster.detachInstances")); sent != 1 || len(w.Instances()) != 2 {
		t.Errorf("sent %d requests, and left %d instances", sent, len(w.Instances()))
	}
	w.wantNoHarm()
}

func TestThrottlingIsWaitedOut(t *testing.T) {
	for _, action := range []string{"launchSpec.list", "launchSpec.create", "launchSpec.update", "roll.start"} {
		t.Run(action, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.SetHook(sandbox.FailFirst(1, action, sandbox.ErrThrottled))
			w.apply(pool(oldImage))
			w.apply(pool(newImage))
			if len(w.sent(action)) < 2 || len(w.Specs()) != 1 || len(w.Rolls()) != 1 {
				t.Errorf("left %d launch specs and %d rolls after %v", len(w.Specs()), len(w.Rolls()), w.Calls())
			}
		})
	}
}

func TestAFailedLookupIsNotAnAbsence(t *testing.T) {
	for _, action := range []string{"cluster.list", "launchSpec.list", "cluster.nodes"} {
		t.Run(action, func(t *testing.T) {
			t.Parallel()
			w := running(t, pool(oldImage))
			w.SetHook(sandbox.FailFirst(1000, action, &sandbox.Error{Code: "GENERAL_ERROR", Message: "Try again later."}))
			wantError(t, w.try(pool(newImage)), "Try again later")
			w.wantNoWrites()
		})
	}
}

func TestTheLastLaunchSpecOfATemplateOnlyClusterIsDeleted(t *testing.T) {
	t.Parallel()
	w := running(t, pool())
	must(t, w.EditCluster(`{"compute": {"launchSpecification": {"useAsTemplateOnly": true}}}`))
	request := w.request(pool())
	request.Destroy = true
	harness.Apply(t, w.engine, request)
	if len(w.Specs())+len(w.Instances()) > 0 {
		t.Errorf("left %v and %v", w.Specs(), w.machines())
	}
}

func TestAClusterThatSetsTheSpotShareIsNamedBeforeAnyWrite(t *testing.T) {
	t.Parallel()
	w := running(t, pool())
	must(t, w.EditCluster(`{"strategy": {"spotPercentage": 80}}`))
	wantError(t, w.try(pool("capacityType: onDemand")), "capacityType", "Ocean cluster")
	w.wantNoWrites()
	w.apply(pool(three))
}
