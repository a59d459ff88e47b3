package integration

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolwright/poolwright/internal/executor"
	"github.com/poolwright/poolwright/internal/progress"
	"github.com/poolwright/poolwright/internal/sandbox"
	gcpsim "github.com/poolwright/poolwright/internal/sandbox/google"
	kubesim "github.com/poolwright/poolwright/internal/sandbox/kube"
	"github.com/poolwright/poolwright/test/harness"
)

func (w *gkeWorld) crashOnUbuntu() {
	w.Cluster.SetFaults(func(_ *corev1.Pod, on sandbox.Machine) kubesim.Fault {
		if on.Image == "UBUNTU_CONTAINERD" {
			return kubesim.Fault{RestartEvery: 10 * time.Second}
		}
		return kubesim.Fault{}
	})
}

// The pods crash once the old pool has lost a node, so going back has to grow it again and turn its autoscaler back on.
func TestGKE_GoingBackIsKilledAtEveryWriteToTheCloud(t *testing.T) {
	t.Parallel()
	const layer = "size: {min: 3, max: 5}, rollout: {soak: 10s}, gke: {locationPolicy: ANY}"
	good, bad := gkePool(regional, layer), gkePool(regional, layer, gkeUbuntu)
	n := 0
	for killed := true; killed && !t.Failed(); n++ {
		t.Run(fmt.Sprint(n), func(t *testing.T) {
			harness.SerialBubble(t, func(t *testing.T) {
				w := runningGKE(t, good, api(6, 4))
				want, before := w.endState(), w.machines()
				ctx, kill := context.WithCancel(t.Context())
				defer kill()
				var goingBack atomic.Bool
				var writes atomic.Int64
				w.Engine.Progress = func(event progress.Event) {
					goingBack.CompareAndSwap(false, event.Stage == progress.GoingBack)
					if event.Stage == "terminated" {
						w.crashOnUbuntu()
					}
				}
				w.SetHook(func(call sandbox.Call) error {
					if call.Writes && goingBack.Load() && writes.Add(1) > int64(n) {
						kill()
						return sandbox.ErrDenied
					}
					return nil
				})
				_, err := w.Engine.Apply(ctx, w.request(bad), nil)
				w.SetHook(nil)
				if killed = ctx.Err() != nil; killed {
					err = w.Try(bad)
				}
				if !errors.Is(err, executor.ErrRolledBack) {
					t.Fatalf("got %v", err)
				}
				must(t, w.Cluster.Settle(t.Context()))
				if got := w.endState(); got != want || w.pool().Name != "web" || w.survivors(before) == len(before) {
					t.Errorf("with %d old machines, %s is:\n%s\nwant:\n%s", w.survivors(before), w.pool().Name, got, want)
				}
				w.wantNothingToDo(good)
				w.WantPodsRunning()
			})
		})
	}
	if n < 8 && !t.Failed() {
		t.Errorf("only %d writes were seen", n)
	}
}

// GKE chooses the patch version and the GPU's driver only when it creates the successor.
func TestGKE_AnExpectedPlanIsKilledAtEveryWriteToTheCloud(t *testing.T) {
	t.Parallel()
	const size = "size: {min: 1, max: 3}, rollout: {soak: 0s}"
	from, to := gkePool(size, `kubernetesVersion: "1.33", gke: {locationPolicy: ANY}`), gkePool(size, `kubernetesVersion: "1.34"`, withGPU)
	harness.StopBeforeEveryWrite(t, 10, func(t *testing.T) harness.Crash {
		w := runningGKE(t, from)
		request := w.request(to)
		request.Expect = w.Plan(to).Digest
		return harness.Crash{
			Engine: w.Engine, Request: request, Cloud: &w.Traffic, Cluster: w.Cluster, Counts: func(string) bool { return true },
			EndState: func() string {
				w.wantNothingToDo(to)
				w.wantStored("autoscaling.locationPolicy", "ANY")
				return w.endState()
			},
		}
	})
}

func TestGKE_TheGatesCancelGKEsRollWhenPodsCrash(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		const size = "size: {desired: 6}"
		world := harness.NewWorld(t, harness.Realistic)
		world.AttachCluster()
		w := &gkeWorld{World: world, Cloud: world.GoogleCloud, t: t}
		w.apply(gkePool(size))
		w.Deploy(api(12, 0))
		before := w.machines()
		w.crashOnUbuntu()
		wantError(t, w.Try(gkePool(size, gkeNative, gkeUbuntu)), "Deployment/shop/api", "CrashLoopBackOff", "the cloud's roll is cancelled")
		kept := w.survivors(before)
		time.Sleep(time.Hour)
		if p := w.pool(); kept < 3 || w.survivors(before) != kept || p.Status != "RUNNING" || p.Size != 6 {
			t.Errorf("%d old machines were left, and now %d; the pool is %s with %d", kept, w.survivors(before), p.Status, p.Size)
		}
		if outdated := w.plan(gkePool(size, gkeNative, gkeUbuntu)).Nodes.Outdated; outdated != kept {
			t.Errorf("%d nodes are outdated, want %d", outdated, kept)
		}

		w.apply(gkePool(size, gkeNative))
		w.wantStored("config.imageType", "COS_CONTAINERD")
		if ready := harness.ReadyPods(w.Cluster)["api"]; ready != 12 {
			t.Errorf("%d pods are Ready after the file was put back", ready)
		}
	})
}

// leaveRolling kills a run once GKE has taken the update that replaces nodes, and holds that operation.
func (w *gkeWorld) leaveRolling(file string) (release func()) {
	w.t.Helper()
	ctx, kill := context.WithCancel(w.t.Context())
	defer kill()
	var updates atomic.Int64
	var held atomic.Pointer[func()]
	w.SetHook(func(call sandbox.Call) error {
		if held.Load() != nil {
			kill()
		} else if call.Action == "nodePools.update" && updates.Add(1) == 2 { // The first saves the roll as pending.
			held.Store(new(w.HoldOperations()))
		}
		return nil
	})
	_, err := w.Engine.Apply(ctx, w.request(file), nil)
	w.SetHook(nil)
	if err == nil || held.Load() == nil {
		w.t.Fatalf("the run was not stopped: %v", err)
	}
	return *held.Load()
}

func TestGKE_NoOtherPoolDrainsWhileGKERolls(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		batch := func(size string) string {
			return layeredPool("batch", "gke: {project: acme, location: us-central1-a}", size)
		}
		w := runningGKE(t, gkePool()+batch(three), api(10, 8))
		release := w.leaveRolling(gkePool(gkeNative, gkeBigger))
		w.ResetCalls()
		done := make(chan error)
		go func() { done <- w.Try(batch("size: {desired: 2}")) }()
		time.Sleep(10 * time.Minute)
		if evictions := w.Cluster.Report().Evictions; evictions > 0 || !strings.Contains(w.news(), "to finish rolling prod/web") {
			t.Errorf("%d evictions, and the user was told:\n%s", evictions, w.news())
		}
		wantNoWrites(t, &w.Traffic)
		release()
		must(t, <-done)
		w.apply(gkePool(gkeNative, gkeBigger))
		w.wantNoHarm()
	})
}

func TestGKE_NoOtherPoolDrainsDuringARollThatLeftNoRecord(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		batch := func(size string) string {
			return layeredPool("batch", "gke: {project: acme, location: us-central1-a}", size)
		}
		w := runningGKE(t, gkePool()+batch(three), api(10, 8))
		release := w.leaveRolling(gkePool(gkeNative, gkeBigger))
		must(t, w.Cluster.Client().CoreV1().ConfigMaps("kube-system").Delete(t.Context(), "poolwright-rollouts", metav1.DeleteOptions{}))
		done := make(chan error)
		go func() { done <- w.Try(batch(three+", disk: {sizeGiB: 200}") + gkePool(gkeNative, gkeBigger)) }()
		time.Sleep(10 * time.Minute)
		if !strings.Contains(w.news(), "to finish rolling prod/web") {
			t.Errorf("the user was told:\n%s", w.news())
		}
		release()
		must(t, <-done)
		w.wantNoHarm()
	})
}

func TestGKE_ARollThatGKEHasBegunIsLeftToFinish(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		w := runningGKE(t, gkePool(), api(3, 2))
		before := w.machines()
		time.AfterFunc(5*time.Minute, w.leaveRolling(gkePool(gkeNative, gkeBigger)))
		w.apply(gkePool(gkeBigger))
		if name := w.pool().Name; name != "web" || w.survivors(before) > 0 {
			t.Errorf("the pool is %s, with %d old machines", name, w.survivors(before))
		}
		w.wantNoHarm()
	})
}

func TestGKE_EachDeletionFollowsALookAtTheNode(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]error{"throttled": sandbox.ErrThrottled, "unavailable": googleUnavailable} {
		harness.RunBubble(t, name, func(t *testing.T) {
			w := runningGKE(t, gkePool(three), api(3, 2))
			var looked atomic.Bool
			var tries atomic.Int64
			w.Cluster.SetHook(func(call kubesim.Call) error {
				looked.CompareAndSwap(false, call.Resource == "pods" && !call.Writes)
				return nil
			})
			w.SetHook(func(call sandbox.Call) error {
				if !looked.Swap(false) && call.Action == deleteInstances {
					t.Error("a deletion was sent with no look at the node's pods since the call before")
				}
				if call.Action == deleteInstances && tries.Add(1) <= 3 {
					return fault
				}
				return nil
			})
			w.apply(gkePool("size: {desired: 2}"))
			if tries.Load() != 4 {
				t.Errorf("%d deletions were sent", tries.Load())
			}
			w.wantNoHarm()
		})
	}
}

const deleteInstances = "instanceGroupManagers.deleteInstances"

var googleUnavailable = &sandbox.Error{Code: "UNAVAILABLE", Message: "The service is currently unavailable."}

func TestGKE_AnOutageBetweenADeletionAndItsReplacementCostsNoNode(t *testing.T) {
	for name, stopsRoll := range map[string]bool{"outlasted": false, "it stops the roll": true} {
		harness.RunBubble(t, name, func(t *testing.T) {
			file := gkePool("size: {min: 1, max: 6, initial: 3}, rollout: {maxSurge: 0}")
			w := runningGKE(t, file, api(3, 2))
			before, request := w.machines(), w.request(file)
			request.Roll = true
			failures := 6
			if stopsRoll {
				failures = math.MaxInt
			}
			w.SetHook(sandbox.FailFirst(failures, "instanceGroupManagers.resize", googleUnavailable))
			_, err := w.Engine.Apply(t.Context(), request, nil)
			if stopsRoll {
				wantError(t, err, "unfinished")
				w.SetHook(nil)
				_, err = w.Engine.Apply(t.Context(), request, nil)
			}
			must(t, err)
			if size := w.pool().Size; size != 3 || w.survivors(before) > 0 {
				t.Errorf("the pool has %d nodes, %d of them old", size, w.survivors(before))
			}
			w.wantNoHarm()
		})
	}
}

func TestGKE_AnOutageIsOutlastedAtEveryKindOfCall(t *testing.T) {
	t.Parallel()
	for _, action := range []string{"nodePools.create", "nodePools.update", "nodePools.setAutoscaling", "nodePools.delete", "operations.get"} {
		harness.RunBubble(t, action, func(t *testing.T) {
			w := runningGKE(t, gkePool(`kubernetesVersion: "1.33"`), api(3, 2))
			w.SetHook(sandbox.FailFirst(6, action, googleUnavailable))
			w.apply(gkePool(`kubernetesVersion: "1.34"`))
			if size := w.pool().Size; size != 2 || !strings.Contains(w.news(), "retrying") {
				t.Errorf("the pool has %d nodes, and the user was told:\n%s", size, w.news())
			}
			w.wantNoHarm()
		})
	}
}

func TestGKE_AClusterThatIsBusyMidRollIsWaitedForWithinTheTimeLimit(t *testing.T) {
	t.Parallel()
	for busyFor, finishes := range map[time.Duration]bool{5 * time.Minute: true, time.Hour: false} {
		harness.RunBubble(t, busyFor.String(), func(t *testing.T) {
			w := runningGKE(t, gkePool(three), api(3, 2))
			var begun atomic.Bool
			w.SetHook(func(call sandbox.Call) error {
				if call.Action != deleteInstances || begun.Swap(true) {
					return nil
				}
				release, err := w.KeepBusy(gcpsim.Zone)
				time.AfterFunc(busyFor, release)
				return err
			})
			if !finishes {
				wantError(t, w.Try(gkePool(three, gkeBigger)), "incompatible operation", "unfinished")
				time.Sleep(busyFor)
			}
			w.apply(gkePool(three, gkeBigger))
			w.wantNoHarm()
		})
	}
}
