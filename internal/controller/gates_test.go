package controller

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/sandbox"
	awssim "github.com/poolwright/poolwright/internal/sandbox/aws"
	kubesim "github.com/poolwright/poolwright/internal/sandbox/kube"
	"github.com/poolwright/poolwright/test/harness"
)

var crashing = kubesim.Fault{RestartEvery: 2 * time.Second}

// failOnNewImage gives every pod on the newer image a fault, and tells how many machines have run such a pod.
func (w *world) failOnNewImage(fault kubesim.Fault) (machines func() int) {
	var mu sync.Mutex
	seen := map[string]bool{}
	w.sim.SetFaults(func(_ *corev1.Pod, on sandbox.Machine) kubesim.Fault {
		if on.Image != awssim.AL2023Image {
			return kubesim.Fault{}
		}
		mu.Lock()
		defer mu.Unlock()
		seen[on.ProviderID] = true
		return fault
	})
	return func() int {
		mu.Lock()
		defer mu.Unlock()
		return len(seen)
	}
}

func (w *world) untilReason(name, reason string) {
	w.t.Helper()
	w.until(name+" is "+reason, func() bool { return w.get(name).state().reason == reason })
}

// stallGoingBack makes a pass, and returns once the roll that it starts has failed, and waits to end its canary.
func (w *world) stallGoingBack() (resume func()) {
	w.t.Helper()
	var stalled atomic.Bool
	w.aws.AWSCloud.SetHook(func(call sandbox.Call) error {
		if strings.HasPrefix(call.Action, "Terminate") {
			stalled.Store(true)
			return sandbox.ErrThrottled
		}
		return nil
	})
	w.step()
	w.until("a node is to be ended", stalled.Load)
	return func() { w.aws.AWSCloud.SetHook(nil) }
}

// goingBack returns a serving world whose new image has failed, and whose way back has stalled.
func goingBack(t *testing.T) (w *world, resume func()) {
	w = serving(t)
	w.failOnNewImage(crashing)
	w.put("web", three)
	return w, w.stallGoingBack()
}

// wantAsBefore checks that the pool of serving is as it was, and its workload whole.
func (w *world) wantAsBefore() {
	w.t.Helper()
	w.wantRolledTo(awssim.OldAL2023Image, 3)
	if p := harness.Plan(w.t, w.aws.Engine, w.asFile("web", three+oldImage)); p.Pending() {
		w.t.Errorf("the old spec plans %+v", p.Resources)
	}
	if ready := len(slices.DeleteFunc(w.sim.Pods(), func(pod corev1.Pod) bool { return !cluster.PodReady(cluster.NewPod(&pod)) })); ready != shop.Replicas {
		w.t.Errorf("%d pods are Ready, want %d", ready, shop.Replicas)
	}
}

// wantNoRetry checks that not even a new leader tries the spec again.
func (w *world) wantNoRetry(parts ...string) {
	w.t.Helper()
	w.newLeader()
	w.restWithoutWrites()
	if status := w.want("web", "Blocked", reasonCanaryFailed, append(parts, untilInputsChange)...); status.Rollback != nil {
		w.t.Error("the status still says that it is going back")
	}
}

func (w *world) wantSamples(want map[string]float64) {
	w.t.Helper()
	got := w.samples()
	for key, value := range want {
		if got["poolwright_"+key] != value {
			w.t.Errorf("%s is not %v in %v", key, value, got)
		}
	}
}

func (w *world) wantSaidOnce(texts ...string) {
	w.t.Helper()
	for _, text := range texts {
		if n := w.timesSaid(text); n != 1 {
			w.t.Errorf("%q was said %d times", text, n)
		}
	}
}

func TestEachGateIsShown(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		w := serving(t)
		w.failOnNewImage(kubesim.Fault{StartDelay: 20 * time.Second})
		w.put("web", three)
		w.step()
		const awaited = "pool_awaited_workload WorkerPool web Deployment/shop/api"

		w.untilReason("web", reasonAwaitingWorkloads)
		w.want("web", "Progressing", reasonAwaitingWorkloads, "Deployment/shop/api")
		w.wantSamples(map[string]float64{"resource_reason WorkerPool web AwaitingWorkloads": 1, awaited: 1})

		w.untilReason("web", reasonSoaking)
		w.want("web", "Progressing", reasonSoaking, "must stay healthy for 2m0s")
		w.wantSamples(map[string]float64{
			"resource_reason WorkerPool web Soaking": 1, "resource_reason WorkerPool web AwaitingWorkloads": 0, awaited: 0,
		})

		w.rest()
		w.wantRolledTo(awssim.AL2023Image, 3)
		w.wantSaidOnce("event web Normal Soaking", "event web Normal AwaitingWorkloads for api")
	})
}

func TestAFailedRollIsTakenBackAndWaitsForNewInputs(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		w, resume := goingBack(t)
		w.want("web", "Progressing", reasonGoingBack, "Deployment/shop/api")
		w.wantSamples(map[string]float64{"resource_reason WorkerPool web GoingBack": 1, "rollbacks_total done": 0})
		resume()
		w.rest()
		w.wantAsBefore()
		w.wantSamples(map[string]float64{"applies_total canary_failed": 1, "applies_total failed": 0, "rollbacks_total done": 1})
		w.wantSaidOnce("event web Warning GoingBack: ", "event web Normal RolledBack", "event web Warning CanaryFailed")

		// The cause outlasts another reason.
		w.annotate("web", v1.PausedAnnotation, "true")
		w.rest()
		w.annotate("web", v1.PausedAnnotation, "")
		w.wantNoRetry("Deployment/shop/api", "Back-off restarting", "the pool is as it was")

		w.sim.SetFaults(nil)
		w.apply("web", "extends: base, size: {desired: 3}, rollout: {soak: 0}")
		w.wantRolledTo(awssim.AL2023Image, 3)
		if status := w.want("web", "Ready", reasonUpToDate); status.FailedInputs+status.Failure != "" {
			t.Errorf("got %+v", status)
		}
	})
}

// killAt makes a pass, and kills the leader at the nth write from the time that armed holds: nothing that it
// writes from then on arrives. It counts the writes to the cloud, the status and the rollout's record.
func (w *world) killAt(n int64, armed func() bool) (killed bool) {
	ctx, cancel := context.WithCancel(w.t.Context())
	defer cancel()
	var writes atomic.Int64
	hook := func(counts bool) error {
		if counts && armed() && writes.Add(1) == n {
			cancel()
		}
		if writes.Load() >= n {
			return sandbox.ErrDenied
		}
		return nil
	}
	w.aws.AWSCloud.SetHook(func(call sandbox.Call) error { return hook(call.Writes) })
	w.sim.SetHook(func(call kubesim.Call) error {
		return hook(call.Writes && call.Resource == "configmaps" && !call.OnlyRecords())
	})
	w.statusHook.Store(new(func() error { return hook(true) }))
	w.must(w.pass(ctx))
	w.jobsRunning.Wait()

	w.aws.AWSCloud.SetHook(nil)
	w.sim.SetHook(nil)
	w.statusHook.Store(nil)
	w.newLeader()
	return writes.Load() >= n
}

func TestALeaderKilledWhileGoingBackCausesNoRetry(t *testing.T) {
	t.Parallel()
	for name, bad := range map[string]string{"in place": three, "into a successor": onEKS + ", replaces: {backend: asg}"} {
		for n, killed := int64(1), true; killed && !t.Failed(); n++ {
			killed = false
			t.Run(fmt.Sprint(name, " ", n), func(t *testing.T) {
				harness.SerialBubble(t, func(t *testing.T) {
					w := serving(t)
					machines := w.failOnNewImage(crashing)
					w.put("web", bad)
					killed = w.killAt(n, func() bool { return machines() > 0 })
					w.rest()
					w.wantAsBefore()
					w.wantNoRetry("Deployment/shop/api")
					if machines() != 1 {
						t.Errorf("pods ran on %d machines of the bad image, want only the first canary", machines())
					}
					if templates := w.aws.AWSCloud.Templates(); len(templates) != 1 {
						t.Errorf("want only the group's own template, got %d", len(templates))
					}
				})
			})
		}
	}
}

func TestNothingButAPauseHoldsUpGoingBack(t *testing.T) {
	t.Parallel()
	const otherType = three + oldImage + ", machineTypes: [m5.large]"
	for name, test := range map[string]struct {
		meanwhile func(w *world)
		then      string
	}{
		"an approval":            {func(*world) {}, reasonCanaryFailed},
		"a new spec":             {func(w *world) { w.put("web", otherType) }, reasonAwaitingApproval},
		"an invalid spec":        {func(w *world) { w.put("web", "extends: gone") }, reasonInvalid},
		"a spec of another pool": {func(w *world) { w.put("web", three+", cluster: staging") }, reasonIdentityChanged},
		"a spec with no plan": {
			func(w *world) { w.put("web", three+", asg: {subnets: [{tags: {tier: gone}}]}") }, reasonInvalid,
		},
		"a spec that replaces the pool": {func(w *world) { w.put("web", onEKS+", replaces: {backend: asg}") }, reasonAwaitingApproval},
		"a deletion with a blocker":     {func(w *world) { w.remove("web") }, reasonBlockers},
	} {
		harness.RunBubble(t, name, func(t *testing.T) {
			w := serving(t)
			w.failOnNewImage(crashing)
			w.approveNewImage()
			resume := w.stallGoingBack()

			w.annotate("web", v1.PausedAnnotation, "true")
			w.rest()
			resume()
			w.annotate("web", v1.ApproveAnnotation, "")
			test.meanwhile(w)
			w.newLeader()
			w.restWithoutWrites()
			w.want("web", "Blocked", reasonPaused)

			w.annotate("web", v1.PausedAnnotation, "")
			w.rest()
			w.wantAsBefore()
			w.want("web", "Blocked", test.then)
		})
	}
}

func TestAnEditWaitsForGoingBack(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		w, resume := goingBack(t)
		// It leads to the same nodes as the spec that failed, and is tried all the same.
		w.put("web", "extends: base, size: {desired: 3}, rollout: {soak: 0}")
		w.step()
		w.sim.SetFaults(nil)
		resume()
		w.jobsRunning.Wait()
		w.wantAsBefore()
		w.wantSamples(map[string]float64{"rollbacks_total done": 1, "rollbacks_total stopped": 0})
		w.rest()
		w.wantRolledTo(awssim.AL2023Image, 3)
	})
}

func TestGoingBackThatFailsBacksOffAndKeepsItsTurn(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		w := serving(t)
		w.DriftInterval = 24 * time.Hour
		w.failOnNewImage(crashing)
		w.aws.AWSCloud.SetHook(func(call sandbox.Call) error {
			if strings.HasPrefix(call.Action, "Terminate") {
				return sandbox.ErrDenied
			}
			return nil
		})
		w.put("web", three)
		for _, pause := range []time.Duration{time.Hour, 2 * time.Hour} {
			w.skipPauses()
			w.rest()
			w.restWithoutWrites()
			w.want("web", "", reasonApplyFailed, "going back is unfinished")
			if got := w.untilNextPass(time.Now()).Round(time.Hour); got != pause {
				t.Errorf("the next try is in %s, want %s", got, pause)
			}
		}
		w.aws.AWSCloud.SetHook(nil)

		w.apply("batch", "extends: base, size: {desired: 1}, taints: [{key: batch, effect: NoSchedule}]"+oldImage)
		w.wantReady("batch")
		w.remove("batch")
		w.restWithoutWrites()
		w.want("batch", "Progressing", reasonQueued, "WorkerPool/web is going back")

		w.skipPauses()
		w.rest()
		w.wantGone("batch")
		w.wantAsBefore()
		w.wantSamples(map[string]float64{"applies_total canary_failed": 1, "rollbacks_total failed": 2, "rollbacks_total done": 1})
		w.wantNoRetry()
	})
}

func TestGoingBackCanBeGivenUp(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		w, resume := goingBack(t)
		w.annotate("web", v1.PausedAnnotation, "true")
		w.rest()
		resume()
		_, err := w.aws.Engine.Abort(t.Context(), w.asFile("web", three))
		w.must(err)
		w.annotate("web", v1.PausedAnnotation, "")
		w.rest()
		w.wantNoRetry("Deployment/shop/api")
		if left, claims := w.nodesOn(awssim.AL2023Image), w.timesSaid("as it was"); left != 1 || claims > 0 {
			t.Errorf("%d new nodes are left, want the canary; it said %d times that the pool is as it was", left, claims)
		}
	})
}

func TestGoingBackDoesNotWaitForTheStatus(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		w := serving(t)
		machines := w.failOnNewImage(crashing)
		w.statusHook.Store(new(func() error {
			if machines() > 0 {
				return errors.New("the webhook is down")
			}
			return nil
		}))
		w.aws.AWSCloud.SetHook(sandbox.FailFirst(1, "TerminateInstanceInAutoScalingGroup", sandbox.ErrDenied))
		w.apply("web", three)
		w.skipPauses()
		w.rest()
		w.wantAsBefore()
		w.wantSamples(map[string]float64{"rollbacks_total failed": 1, "rollbacks_total done": 1})
		w.statusHook.Store(nil)
		w.restWithoutWrites()
		w.wantNoRetry("Deployment/shop/api")
	})
}

func TestGoingBackThatACommandBeganIsFinished(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		w := serving(t)
		w.annotate("web", v1.RequireApprovalAnnotation, "true")
		w.failOnNewImage(crashing)
		w.aws.AWSCloud.SetHook(sandbox.FailFirst(1, "TerminateInstanceInAutoScalingGroup", sandbox.ErrDenied))
		_, err := w.aws.Engine.Apply(t.Context(), w.asFile("web", three), nil)
		if !strings.Contains(fmt.Sprint(err), "going back is unfinished") {
			t.Fatalf("got %v", err)
		}
		w.rest()
		w.wantAsBefore()
		w.wantReady("web")
	})
}

func TestAFailedMoveToAnotherPoolIsTakenBackAfterItsSpecIsGone(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		w := serving(t)
		w.failOnNewImage(crashing)
		w.remove("web")
		w.put("next", three+", replaces: {name: web}")
		resume := w.stallGoingBack()
		w.newLeader()
		resume()
		w.apply("next", "extends: gone, replaces: {name: web}")
		w.wantGroups("prod-web")
		w.wantAsBefore()
	})
}

func TestGoingBackFromTheOwnNode(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		w := serving(t)
		old := w.sim.Nodes()
		w.failOnNewImage(crashing)
		w.put("web", three)
		resume := w.stallGoingBack()
		w.newLeader()
		resume()
		for _, node := range w.sim.Nodes() {
			if !slices.ContainsFunc(old, func(was corev1.Node) bool { return was.Name == node.Name }) {
				w.cluster.OwnNode = node.Name
			}
		}
		if w.cluster.OwnNode == "" {
			t.Fatal("the canary is gone")
		}
		w.rest()
		w.wantAsBefore()
		w.wantNoRetry()
	})
}

func TestOnFailureStopWaitsForNewInputs(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		w := serving(t)
		w.failOnNewImage(crashing)
		w.apply("web", "extends: base, size: {desired: 3}, rollout: {maxSurge: 1, onFailure: stop}")
		w.wantNoRetry("Deployment/shop/api", "unfinished")
		if got := w.nodesOn(awssim.AL2023Image); got != 1 {
			t.Errorf("%d new nodes are left, want the canary", got)
		}

		// This is how a resource asks to go back.
		w.apply("web", three)
		w.wantAsBefore()
		w.wantNoRetry("the pool is as it was")
	})
}

func TestAStopThatIsNotTheNewNodesDoingIsRetried(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		w := serving(t)
		w.refuseEvictions()
		w.apply("web", "extends: base, size: {desired: 3}, rollout: {drainTimeout: 10s, soak: 0}")
		if status := w.want("web", "", reasonApplyFailed); status.FailedInputs != "" {
			t.Errorf("got %+v", status)
		}
		w.sim.SetHook(nil)
		w.skipPauses()
		w.rest()
		w.wantRolledTo(awssim.AL2023Image, 3)
	})
}

func TestAnUpgradeDoesNotRetryWhatTheFirstReleaseGaveUp(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		w := idle(t)
		text, err := os.ReadFile("testdata/release1.yaml")
		w.must(err)
		var stored unstructured.Unstructured
		w.must(yaml.Unmarshal(text, &stored))
		w.edit("web", func(r *resource) {
			r.Object["spec"] = stored.Object["spec"]
			r.SetAnnotations(stored.GetAnnotations())
		})
		r := w.get("web")
		r.Object["status"] = stored.Object["status"]
		w.must(w.api.Status().Update(t.Context(), r.Unstructured))
		for range 2 { // The first rewrites the status.
			w.wantNoRetry("never joined the cluster")
		}

		// Its annotation still finds the pool.
		w.remove("web")
		w.rest()
		w.wantGone("web")
		w.wantGroups()
	})
}
