package gcpsim_test

import (
	"strings"
	"testing"

	"github.com/poolwright/poolwright/internal/sandbox"
	gcpsim "github.com/poolwright/poolwright/internal/sandbox/google"
)

func TestWhatIsNotModelledOrAllowedIsRefused(t *testing.T) {
	w := newWorld(t, gcpsim.Options{})
	w.send("DELETE "+cluster, "").refused(400, "does not model the call")
	w.send("GET "+pools+"?fields=nodePools", "").refused(400, "does not model the parameter")
	w.send("GET /v1/projects/other/locations/us-central1/clusters/prod", "").refused(403, "other")
	w.send("GET "+zonal+"/clusters/dev", "").refused(404, "clusters/dev")
	r, err := w.try(w.url, "GET "+pools, "", "")
	w.must(err)
	r.refused(401, "credential")
}

func TestOneOperationAtATimeForAPool(t *testing.T) {
	w := newWorld(t, gcpsim.Options{})
	w.create(`"initialNodeCount":1`)
	release := w.HoldOperations()
	op := w.ok("PUT "+web, bigger)
	w.send("DELETE "+web, "").refused(400, "Cluster is running incompatible operation "+op.at("name")+".").
		has("error.status", "FAILED_PRECONDITION", "error.errors.0.reason", "failedPrecondition")
	w.ok("POST "+pools, `{"nodePool":{"name":"db"}}`)
	release()
	w.follow(op).has("status", "DONE")

	release, err := w.KeepBusy(gcpsim.Zone)
	w.must(err)
	w.send("POST "+pools, `{"nodePool":{"name":"batch"}}`).refused(400, "incompatible operation")
	w.change("POST "+regional, `{"nodePool":{"name":"batch"}}`)
	release()
	w.change("DELETE "+web, "")
}

func TestOperationsThatAreDoneButFailed(t *testing.T) {
	w := newWorld(t, gcpsim.Options{})
	body := poolBody(`"initialNodeCount":1`)
	w.FailNext("nodePools.create", gcpsim.Failure{Code: "RESOURCE_EXHAUSTED", Message: "stockout"})
	w.FailNext("nodePools.create", gcpsim.Failure{Message: "quota", StatusMessageOnly: true, LeavePool: true})
	w.follow(w.ok("POST "+pools, body)).has("status", "DONE", "error", `{"code":8,"message":"stockout"}`)
	w.follow(w.ok("POST "+pools, body)).has("status", "DONE", "error", "", "statusMessage", "quota")
	w.get(web).has("status", "ERROR", "conditions.0.message", "quota")

	w.IgnoreNextUpdate()
	w.change("PUT "+web, bigger)
	w.get(web).has("config.machineType", "e2-medium")
	w.change("DELETE "+web, "")

	w.BreakServiceAccount("bad@acme.example")
	w.follow(w.ok("POST "+pools, poolBody(`"initialNodeCount":1,"config":{"serviceAccount":"bad@acme.example"}`))).has("error.code", "13")
	w.want("broken", w.Machines()[0].Broken, true)
}

func TestHooksThrottleAndDropReplies(t *testing.T) {
	w := newWorld(t, gcpsim.Options{})
	body := poolBody(`"initialNodeCount":1`)
	w.SetHook(sandbox.FailFirst(1, "nodePools.create", sandbox.ErrThrottled))
	w.send("POST "+pools, body).refused(429, "Too many")
	w.SetHook(sandbox.FailFirst(1, "nodePools.create", sandbox.ErrDropReply))
	if _, err := w.try(w.url, "POST "+pools, body, "sandbox"); err == nil {
		t.Error("the reply arrived")
	}
	w.get(web).has("status", "RUNNING")
	w.want("calls, writes", []int{len(w.Calls()), len(w.Writes())}, []int{3, 2})
	e := w.Exchanges()
	w.want("exchanges", []any{e[0].Status, e[1].Status, string(e[1].Request), e[2].URL}, []any{429, 0, body, web})
}

func TestComputeThrottlesWithA403(t *testing.T) {
	w := newWorld(t, gcpsim.Options{})
	w.SetHook(sandbox.FailFirst(1, "instances.list", sandbox.ErrThrottled))
	w.send("GET "+zone+"/instances", "").refused(403, "Rate Limit").has("error.errors.0.reason", "rateLimitExceeded")
}

func TestSkippingExcusesOnlyAnInstanceThatIsNoMember(t *testing.T) {
	w := newWorld(t, gcpsim.Options{})
	w.create(`"initialNodeCount":1`)
	remove := func(links string) reply {
		return w.send("POST "+w.manager(web)+"/deleteInstances", `{"skipInstancesOnValidationError":true,"instances":[`+links+`]}`)
	}
	const gone = `"zones/us-central1-a/instances/gone"`
	remove(gone).has("status", "RUNNING")
	remove(`"zones/us-central1-b/instances/gone"`).refused(400, "not in the zone")
	remove(strings.Repeat(gone+",", 1000)+gone).refused(400, "1000")
	w.want("machines", len(w.names()), 1)
}
