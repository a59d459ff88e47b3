package integration

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/engine"
	"github.com/poolwright/poolwright/internal/rollout"
	"github.com/poolwright/poolwright/internal/sandbox"
	gcpsim "github.com/poolwright/poolwright/internal/sandbox/google"
	kubesim "github.com/poolwright/poolwright/internal/sandbox/kube"
	"github.com/poolwright/poolwright/test/harness"
)

// watchCordons returns the times at which the cluster's nodes have been cordoned. A drain's next call comes right after its cordon.
func watchCordons(w *harness.World) func() []time.Time {
	var mu sync.Mutex
	var times []time.Time
	cordoned := map[string]bool{}
	w.Cluster.SetHook(func(kubesim.Call) error {
		nodes := w.Cluster.Nodes()
		mu.Lock()
		defer mu.Unlock()
		for _, node := range nodes {
			if node.Spec.Unschedulable && !cordoned[node.Name] {
				times = append(times, time.Now())
			}
			cordoned[node.Name] = node.Spec.Unschedulable
		}
		return nil
	})
	return func() []time.Time {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(times)
	}
}

// applyInWindows runs a request whenever its window opens, until it is done. It returns how often a window stopped it.
func applyInWindows(t *testing.T, w *harness.World, request engine.Request) (stops int) {
	t.Helper()
	for ; stops < 12; stops++ {
		_, err := w.Engine.Apply(t.Context(), request, nil)
		closed, stopped := errors.AsType[*rollout.WindowClosed](err)
		if !stopped {
			must(t, err)
			return stops
		}
		wantAtRest(t, w)
		time.Sleep(time.Until(closed.Opens))
	}
	t.Fatalf("not done after %d windows", stops)
	return stops
}

// wantAtRest checks a rollout that may now wait for days.
func wantAtRest(t *testing.T, w *harness.World) {
	t.Helper()
	must(t, w.Cluster.Settle(t.Context()))
	w.WantPodsRunning()
	for _, node := range w.Cluster.Nodes() {
		if node.Spec.Unschedulable || len(node.Spec.Taints) > 0 || node.Annotations["cluster-autoscaler.kubernetes.io/scale-down-disabled"] != "" {
			t.Errorf("%s is left with cordon %t, %v and %v", node.Name, node.Spec.Unschedulable, node.Spec.Taints, node.Annotations)
		}
	}
	for _, group := range w.AWSCloud.Groups() {
		if paused := slices.DeleteFunc(slices.Clone(group.Suspended), func(p string) bool { return p == "AZRebalance" }); len(paused) > 0 {
			t.Errorf("%s is left with %v suspended", group.Name, paused)
		}
	}
}

func hourly(minutes int) string {
	return fmt.Sprintf("rollout: {window: {schedule: '0 * * * *', duration: %dm}}", minutes)
}

func TestARollThatItsWindowStopsFinishesInTheNext(t *testing.T) {
	// The window closes while the canary boots, while it soaks, and among the later drains.
	for _, test := range []struct {
		rollout string
		minutes int
	}{{"maxSurge: 1", 2}, {"maxSurge: 1", 3}, {"maxSurge: 2", 4}, {"maxSurge: 0", 2}, {"maxSurge: 1, strategy: successor", 3}} {
		t.Run(fmt.Sprint(test), func(t *testing.T) {
			onEveryBackend(t, func(t *testing.T, w *harness.World, pool func(...string) string) {
				time.Sleep(10 * time.Minute)
				before, cordons := nodeNames(w), watchCordons(w)
				stops := applyInWindows(t, w, w.Request(pool("disk: {sizeGiB: 200}, rollout: {"+test.rollout+"}", hourly(test.minutes))))
				w.WantNoHarm()
				if after := nodeNames(w); len(after) != 3 || countKept(before, after) > 0 || stops < 2 {
					t.Errorf("the nodes went from %v to %v, with %d stops; want one before the roll, and one in it", before, after, stops)
				}
				if len(cordons()) < 3 || slices.ContainsFunc(cordons(), func(at time.Time) bool { return at.Minute() >= test.minutes }) {
					t.Errorf("drains began at %v", cordons())
				}
			})
		})
	}
}

func TestShrinksAndDeletionsKeepToTheWindow(t *testing.T) {
	for name, left := range map[string]int{"a shrink": 1, "a deletion": 0} {
		t.Run(name, func(t *testing.T) {
			onEveryBackend(t, func(t *testing.T, w *harness.World, pool func(...string) string) {
				slow := "rollout: {maxSurge: 1}, size: {min: 1, max: 1}"
				w.Apply(pool(), layeredPool("other", backendBlocks["asg"]))
				w.Deploy(kubesim.Workload{Namespace: "shop", Name: "slow", Replicas: 10, CPU: "10m", MinAvailable: 9})
				w.Cluster.SetFaults(func(*corev1.Pod, sandbox.Machine) kubesim.Fault { return kubesim.Fault{StartDelay: time.Minute} })
				w.Deploy()
				cordons, request := watchCordons(w), w.Request(pool(slow, hourly(1)))
				request.Destroy = left == 0
				stops := applyInWindows(t, w, request)
				w.WantNoHarm()
				if len(nodeNames(w)) != left+2 || stops < 2 || slices.ContainsFunc(cordons(), func(at time.Time) bool { return at.Minute() > 0 }) {
					t.Errorf("%v are left after %d stops, and drains began at %v", nodeNames(w), stops, cordons())
				}
			})
		})
	}
}

func TestAWindowFollowsItsTimeZoneAcrossAChangeOfTheClocks(t *testing.T) {
	// Each roll begins on the eve of a change, and ends on the evening after it.
	for eve, wantUTC := range map[string][]string{"2027-03-27T20:00:00Z": {"27 21", "28 20"}, "2027-10-30T19:00:00Z": {"30 20", "31 21"}} {
		harness.RunBubble(t, eve, func(t *testing.T) {
			start, err := time.Parse(time.RFC3339, eve)
			must(t, err)
			time.Sleep(time.Until(start))
			w := harness.NewWorld(t, harness.Realistic)
			w.AttachCluster()
			w.Apply(layeredPool("web", backendBlocks["asg"], three))
			w.Deploy(api(4, 3))
			cordons := watchCordons(w)
			applyInWindows(t, w, w.Request(layeredPool("web", backendBlocks["asg"], three,
				"disk: {sizeGiB: 200}, rollout: {window: {schedule: '0 22 * * *', duration: 4m, timeZone: Europe/Berlin}}")))
			w.WantNoHarm()
			var hours []string
			for _, at := range cordons() {
				if hours = append(hours, at.UTC().Format("02 15")); at.Minute() >= 4 {
					t.Errorf("a drain began at %s", at)
				}
			}
			if hours = slices.Compact(hours); !slices.Equal(hours, wantUTC) {
				t.Errorf("drains began on the days and hours %v; want %v", hours, wantUTC)
			}
		})
	}
}

func TestOutsideItsWindow(t *testing.T) {
	onEveryBackend(t, func(t *testing.T, w *harness.World, pool func(...string) string) {
		const weekly = "rollout: {window: {schedule: '0 2 * * sat', duration: 4h}}"
		before := nodeNames(w)
		w.Apply(pool("labels: {team: shop}", weekly)) // This takes no node.

		request := w.Request(pool("labels: {team: shop}, disk: {sizeGiB: 200}", weekly))
		if planned := harness.Plan(t, w.Engine, request).Resources[0]; planned.WindowOpens.Format(time.RFC3339) != "2027-01-02T02:00:00Z" || !planned.Impact.Checked {
			t.Errorf("the plan is %+v; want it checked, with the time that the window opens", planned)
		}
		w.AWSCloud.ResetCalls()
		w.GoogleCloud.ResetCalls()
		w.SpotCloud.ResetCalls()
		_, err := w.Engine.Apply(t.Context(), request, nil)
		wantError(t, err, "prod/web: its maintenance window is closed until Sat 2027-01-02 02:00 UTC", "--ignore-window")
		if writes := slices.Concat(w.AWSCloud.Writes(), w.GoogleCloud.Writes(), w.SpotCloud.Writes()); len(writes) > 0 {
			t.Errorf("wrote %v", writes)
		}

		request.IgnoreWindow = true
		harness.Apply(t, w.Engine, request)
		if countKept(before, nodeNames(w)) > 0 {
			t.Error("--ignore-window left old nodes")
		}
	})
}

func TestGoingBackHasNoWindow(t *testing.T) {
	onEveryBackend(t, func(t *testing.T, w *harness.World, pool func(...string) string) {
		before := nodeNames(w)
		w.Cluster.SetFaults(func(pod *corev1.Pod, _ sandbox.Machine) kubesim.Fault {
			return kubesim.Fault{Unready: !slices.Contains(before, pod.Spec.NodeName)}
		})
		time.Sleep(time.Until(time.Now().Truncate(time.Hour).Add(time.Hour)))
		if err := w.Try(pool("disk: {sizeGiB: 200}", hourly(4))); !errors.Is(err, engine.ErrRolledBack) || time.Now().Minute() < 10 {
			t.Fatalf("got %v at %s; want it taken back, once the pods have been unready for readyTimeout", err, time.Now())
		}
		must(t, w.Cluster.Settle(t.Context()))
		if after := nodeNames(w); !slices.Equal(after, before) {
			t.Errorf("the nodes went from %v to %v", before, after)
		}
	})
}

func TestARunThatWasCutOffIsBroughtToAStopOutsideTheWindow(t *testing.T) {
	for _, after := range []time.Duration{45 * time.Second, 100 * time.Second, 270 * time.Second} {
		t.Run(after.String(), func(t *testing.T) {
			onEveryBackend(t, func(t *testing.T, w *harness.World, pool func(...string) string) {
				time.Sleep(time.Until(time.Now().Truncate(time.Hour).Add(time.Hour)))
				cordons, request := watchCordons(w), w.Request(pool("disk: {sizeGiB: 200}", hourly(15)))
				ctx, cancel := context.WithTimeout(t.Context(), after)
				defer cancel()
				if _, err := w.Engine.Apply(ctx, request, nil); err == nil {
					t.Fatal("the roll ended before it was cut off")
				}
				time.Sleep(15 * time.Minute)
				if stops := applyInWindows(t, w, request); stops != 1 {
					t.Errorf("it stopped %d times", stops)
				}
				w.WantNoHarm()
				if slices.ContainsFunc(cordons(), func(at time.Time) bool { return at.Minute() >= 15 }) {
					t.Errorf("drains began at %v", cordons())
				}
			})
		})
	}
}

// boundsOf sums those of a request's one pool and its successor.
func boundsOf(t *testing.T, w *harness.World, request engine.Request) (sum backend.Bounds, pools int) {
	t.Helper()
	opened, err := w.Engine.Open(t.Context(), request.Objects[0].Identity().Place)
	must(t, err)
	live, err := opened.List(t.Context(), request.Objects)
	must(t, err)
	for _, pool := range live {
		status, err := opened.(backend.PoolWriter).NodeGroup(pool.Unchanged()).Observe(t.Context())
		must(t, err)
		sum.Min, sum.Max = sum.Min+status.Bounds.Min, sum.Max+status.Bounds.Max
	}
	return sum, len(live)
}

func TestBetweenWindowsAPoolAndItsSuccessorKeepTheMinimum(t *testing.T) {
	onEveryBackend(t, func(t *testing.T, w *harness.World, pool func(...string) string) {
		const size = "size: {desired: null, min: 3, max: 6}"
		w.Apply(pool(size))
		time.Sleep(time.Until(time.Now().Truncate(time.Hour).Add(time.Hour)))
		request := w.Request(pool(size, "disk: {sizeGiB: 200}, rollout: {maxSurge: 1, strategy: successor}", hourly(3)))
		// The second run finds the window closed.
		for range 2 {
			if _, err := w.Engine.Apply(t.Context(), request, nil); !engine.Stopped(err) {
				t.Fatalf("got %v; want a stop", err)
			}
			if bounds, pools := boundsOf(t, w, request); pools != 2 || bounds.Min < 3 || bounds.Max < 6 {
				t.Errorf("%d pools may scale within %+v together; want 2 with at least 3 nodes, and room for 6", pools, bounds)
			}
		}
		found, err := w.Engine.Status(t.Context(), request, false)
		must(t, err)
		if text := found.Pools[0].Rollout; !strings.Contains(text, "window is closed until") {
			t.Errorf("status says %q", text)
		}

		request.Rollback = true
		_, err = w.Engine.Apply(t.Context(), request, nil)
		must(t, err)
		if bounds, pools := boundsOf(t, w, request); pools != 1 || bounds != (backend.Bounds{Min: 3, Max: 6}) {
			t.Errorf("going back left %d pools, within %+v", pools, bounds)
		}
		request.Rollback = false
		applyInWindows(t, w, request)
		w.WantNoHarm()
	})
}

func TestTheCloudBeginsNoRollOnceTheWindowHasClosed(t *testing.T) {
	onEveryBackend(t, func(t *testing.T, w *harness.World, pool func(...string) string) {
		time.Sleep(time.Until(time.Now().Truncate(time.Hour).Add(time.Hour)))
		before, request := nodeNames(w), w.Request(pool("disk: {sizeGiB: 200}, rollout: {strategy: native}", hourly(1)))
		closes := time.Now().Add(time.Minute)
		w.Cluster.SetHook(func(call kubesim.Call) error {
			if call.Writes && call.Resource == "configmaps" { // The record, which is written before the settings.
				time.Sleep(time.Until(closes))
			}
			return nil
		})
		if _, err := w.Engine.Apply(t.Context(), request, nil); !engine.Stopped(err) || countKept(before, nodeNames(w)) != 3 {
			t.Fatalf("got %v, and the nodes went from %v to %v", err, before, nodeNames(w))
		}
		applyInWindows(t, w, request)
		if countKept(before, nodeNames(w)) > 0 {
			t.Error("old nodes are left")
		}
		w.WantNoHarm()
	})
}

func TestGKE_EachOfTheCloudsRollsBeginsInTheWindow(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		w := harness.NewWorld(t, harness.Realistic)
		w.AttachCluster()
		w.Apply(gkePool(gkeNative, gkeOlderVersion))
		w.Deploy(api(4, 3))
		time.Sleep(time.Until(time.Now().Truncate(time.Hour).Add(time.Hour)))
		// GKE takes these two in separate updates, each of which replaces every node.
		request := w.Request(gkePool(gkeNative, gkeNewVersion, gkeBigger, hourly(1)))
		if stops := applyInWindows(t, w, request); stops != 1 {
			t.Errorf("it stopped %d times", stops)
		}
		old := func(i gcpsim.Instance) bool { return i.KubeletVersion != "v"+gcpsim.Version }
		if harness.Plan(t, w.Engine, request).Pending() || slices.ContainsFunc(w.GoogleCloud.Instances(), old) {
			t.Error("the roll is unfinished")
		}
	})
}

func TestNoUnreadyPodIsEvictedOnceTheWindowHasClosed(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		w := harness.NewWorld(t, harness.Realistic)
		w.AttachCluster()
		w.Apply(layeredPool("web", backendBlocks["asg"], three))
		w.Deploy(api(4, 3))
		w.Cluster.SetFaults(func(*corev1.Pod, sandbox.Machine) kubesim.Fault { return kubesim.Fault{Unready: true} })
		must(t, w.Cluster.Add(kubesim.Workload{Namespace: "shop", Name: "recovering", Replicas: 3, CPU: "10m"}))
		time.Sleep(time.Until(time.Now().Truncate(time.Hour).Add(time.Hour + 30*time.Second))) // It closes while the canary boots.
		w.Cluster.ResetCalls()
		request := w.Request(layeredPool("web", backendBlocks["asg"], three, "disk: {sizeGiB: 200}", hourly(1)))
		request.DeleteUnready, request.Allow = true, []string{"budget-blocks"}
		if _, err := w.Engine.Apply(t.Context(), request, nil); !engine.Stopped(err) {
			t.Errorf("got %v; want a stop", err)
		}
		if slices.ContainsFunc(w.Cluster.Calls(), func(call kubesim.Call) bool { return call.Subresource == "eviction" }) {
			t.Error("a pod was evicted")
		}
	})
}
