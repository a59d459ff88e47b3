package gke_test

import (
	"cmp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/sandbox"
	gcpsim "github.com/poolwright/poolwright/internal/sandbox/google"
	kubesim "github.com/poolwright/poolwright/internal/sandbox/kube"
)

func TestGKEsGPUTaintIsNoDifferenceAndIsNotSentBack(t *testing.T) {
	const own = "taints: [{key: team, value: ml, effect: NoSchedule}]"
	w := running(t, pool(withGPU, own))
	w.wantNothingToDo(pool(withGPU, own))
	w.apply(pool(withGPU, own, otherAccount))
	w.wantStored("config.taints", "[{key: team, value: ml, effect: NO_SCHEDULE}, {key: nvidia.com/gpu, value: present, effect: NO_SCHEDULE}]")
	creates := w.sent("nodePools.create")
	if len(creates) != 2 || strings.Contains(strings.Join(creates, ""), "nvidia.com/gpu") {
		t.Errorf("the creates were %v", creates)
	}
}

func TestGKEsKubeletDefaultsAreNoDifferenceAndNoUpdate(t *testing.T) {
	w := running(t, pool())
	w.wantStored("config.kubeletConfig.maxParallelImagePulls", "2")
	w.wantNothingToDo(pool())
	w.keepingMachines(func() { w.apply(pool("labels: {a: b}")) })
	for _, call := range w.Writes() {
		if call.Err != nil {
			t.Errorf("%s failed: %v", call.Action, call.Err)
		}
	}
	if updates := w.sent("nodePools.update"); len(updates) != 1 || strings.Contains(updates[0], "kubeletConfig") {
		t.Errorf("the updates were %v", updates)
	}
}

func TestAReplacedPoolsServiceAndWebhookKeepReadyPods(t *testing.T) {
	webhook := kubesim.Workload{Namespace: "policy", Name: "webhook", Replicas: 2, CPU: "100m"}
	w := running(t, pool(three), api(3, 0), webhook)
	before := w.machines()
	if planned := w.apply(pool(three, otherAccount)); planned.Action != plan.Replace || w.survivors(before) > 0 {
		t.Errorf("the plan was to %s, and %d old machines run", planned.Action, w.survivors(before))
	}
	w.wantNoHarm()
}

func TestAPoolResizedElsewhereIsNeverReplaced(t *testing.T) {
	const size = "size: {min: 1, max: 5}"
	w := running(t, pool(size))
	must(t, w.ResizePool(gcpsim.Zone, "web", 3))
	w.wantNothingToDo(pool(size))
	w.edit("initialNodeCount: 3") // It may or may not follow a resize.
	w.wantNothingToDo(pool(size))
	w.keepingMachines(func() { w.apply(pool(size, "labels: {a: b}")) })

	// A fixed count is put back in place, and a successor starts with the live one.
	if planned := w.plan(pool("size: {min: 1, max: 5, desired: 1}")); planned.Action != plan.Update {
		t.Errorf("the plan is to %s", planned.Action)
	}
	if w.apply(pool(size, otherAccount)); w.pool().Size != 3 {
		t.Errorf("the successor has %d nodes, want 3", w.pool().Size)
	}
}

func TestTheLastLabelTaintAndTagAreRemoved(t *testing.T) {
	w := running(t, pool("labels: {a: b}, taints: [{key: c, effect: NoSchedule}], tags: {d: e}", config("tags: [f], resourceManagerTags: {tags: {acme/g: h}}")))
	w.apply(pool())
	for _, path := range []string{"labels", "taints", "tags", "resourceManagerTags", "resourceLabels.d"} {
		w.wantStored("config."+path, "null")
	}
	must(t, w.cluster.Settle(t.Context()))
	for _, node := range w.cluster.Nodes() {
		if node.Labels["a"] != "" || len(node.Spec.Taints) > 0 || node.Labels["poolwright.dev/pool"] != "web" {
			t.Errorf("%s has %v and %v", node.Name, node.Labels, node.Spec.Taints)
		}
	}
}

func TestABusyClusterIsWaitedOutAndShown(t *testing.T) {
	for name, change := range map[string]string{"update": "labels: {a: b}", "roll": bigger, "successor": otherAccount} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := running(t, pool())
			release, err := w.KeepBusy(gcpsim.Zone)
			must(t, err)
			var calls atomic.Int64
			w.SetHook(func(sandbox.Call) error {
				if len(w.Writes()) > 0 && calls.Add(1) == 3 {
					release()
				}
				return nil
			})
			w.apply(pool(change))
			if w.Writes()[0].Err == nil || !strings.Contains(w.news(), "operation-") {
				t.Errorf("the first write ended with %v, and the user was told:\n%s", w.Writes()[0].Err, w.news())
			}
		})
	}
}

func TestThrottlingIsWaitedOutAndShown(t *testing.T) {
	w := running(t, pool())
	quiet := len(w.news())
	w.SetHook(sandbox.FailFirst(3, "nodePools.update", sandbox.ErrThrottled))
	w.apply(pool("labels: {a: b}"))
	if news := w.news()[quiet:]; len(w.Writes()) != 4 || !strings.Contains(strings.ToLower(news), "too many") {
		t.Errorf("wrote %v, and the user was told:\n%s", w.Writes(), news)
	}
}

func TestOlderWordsForABusyClusterAreWaitedOut(t *testing.T) {
	for _, ending := range []string{"it is done.", "it's done."} {
		w := running(t, pool())
		message := "Operation operation-1 is currently upgrading cluster prod. Please wait and try again once " + ending
		w.SetHook(sandbox.FailFirst(1, "nodePools.update", &sandbox.Error{Code: "FAILED_PRECONDITION", Message: message}))
		w.apply(pool("labels: {a: b}"))
	}
}

func TestARepeatedResizeDoesNotUndoTheAutoscalersWork(t *testing.T) {
	w := running(t, pool(), api(3, 2))
	var refused atomic.Bool
	w.SetHook(func(call sandbox.Call) error {
		if call.Action != "instanceGroupManagers.resize" || refused.Swap(true) {
			return nil
		}
		return cmp.Or(w.ResizePool(gcpsim.Zone, "web", 5), sandbox.ErrThrottled)
	})
	w.apply(pool("size: {min: 3}"))
	if size := w.pool().Size; size != 5 {
		t.Errorf("the pool has %d nodes, want the autoscaler's 5", size)
	}
	w.wantNoHarm()
}

func TestOtherRefusalsFailAtOnce(t *testing.T) {
	for _, code := range []string{"INVALID_ARGUMENT", "FAILED_PRECONDITION"} {
		w := running(t, pool())
		w.SetHook(sandbox.FailFirst(1, "nodePools.update", &sandbox.Error{Code: code, Message: "The organization forbids this."}))
		wantError(t, w.try(pool("labels: {a: b}")), "The organization forbids this")
		if len(w.Writes()) != 1 {
			t.Errorf("%s: wrote %v", code, w.Writes())
		}
	}
}

func TestASuccessThatChangedNothingFailsOnReadBack(t *testing.T) {
	t.Parallel()
	w := running(t, pool())
	patient := w.engine.Timeout
	w.engine.Timeout = 3 * time.Second // Reading back gives a slow cloud this long.
	w.SetHook(func(call sandbox.Call) error {
		if call.Action == "nodePools.update" {
			w.IgnoreNextUpdate()
		}
		return nil
	})
	wantError(t, w.try(pool(bigger)), "machineTypes")
	w.SetHook(nil)
	w.engine.Timeout = patient
	w.apply(pool(bigger))
	w.wantStored("config.machineType", "e2-standard-4")
}
