package integration

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolwright/poolwright/internal/engine"
	"github.com/poolwright/poolwright/internal/history"
	"github.com/poolwright/poolwright/internal/kube"
	"github.com/poolwright/poolwright/internal/progress"
	"github.com/poolwright/poolwright/internal/rollout"
	"github.com/poolwright/poolwright/internal/sandbox"
	kubesim "github.com/poolwright/poolwright/internal/sandbox/kube"
	"github.com/poolwright/poolwright/test/harness"
)

const largerDisk = "disk: {sizeGiB: 200}"

// wantHistory checks each entry's command and outcome, and returns the entries.
func wantHistory(t *testing.T, w *harness.World, file string, want ...string) []history.Listed {
	t.Helper()
	report, err := w.Engine.History(t.Context(), w.Request(file))
	must(t, err)
	var got []string
	for _, e := range report.Entries {
		text := fmt.Sprint(e.Command, " ", e.Outcome)
		if e.Follows != nil {
			text += fmt.Sprint(" after ", slices.IndexFunc(report.Entries, func(first history.Listed) bool { return first.Run == e.Follows.Run }))
		}
		got = append(got, text)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("-want, +got:\n%s\n%+v", diff, report.Entries)
	}
	return report.Entries
}

// nodeEvents returns Poolwright's events by node, oldest first.
func nodeEvents(t *testing.T, w *harness.World) map[string][]corev1.Event {
	t.Helper()
	list, err := w.Cluster.Client().CoreV1().Events(metav1.NamespaceDefault).List(t.Context(), metav1.ListOptions{})
	must(t, err)
	slices.SortFunc(list.Items, func(a, b corev1.Event) int {
		return strings.Compare(fmt.Sprintf("%020s", a.ResourceVersion), fmt.Sprintf("%020s", b.ResourceVersion))
	})
	byNode := map[string][]corev1.Event{}
	for _, event := range list.Items {
		if event.Source.Component == "poolwright" && event.InvolvedObject.Kind == "Node" {
			byNode[event.InvolvedObject.Name] = append(byNode[event.InvolvedObject.Name], event)
		}
	}
	return byNode
}

func reasonsOf(events []corev1.Event) string {
	var reasons []string
	for _, event := range events {
		reasons = append(reasons, event.Reason)
	}
	return strings.Join(reasons, " ")
}

// wantNoSecretStored checks all that the history and the events hold.
func wantNoSecretStored(t *testing.T, w *harness.World) {
	t.Helper()
	stored, err := kube.New("sim", w.Cluster.Client()).History(t.Context())
	must(t, err)
	wantNoSecret(t, fmt.Sprint(stored, nodeEvents(t, w)))
}

func TestHistoryOfAPoolsLife(t *testing.T) {
	onEveryBackend(t, func(t *testing.T, w *harness.World, pool func(...string) string) {
		old, began := w.Cluster.Nodes(), time.Now()
		applied := w.Apply(pool(largerDisk))
		ended := time.Now()
		w.Apply(pool(largerDisk)) // It has nothing to do.
		w.Apply(pool(largerDisk, "labels: {team: shop}"))

		entries := wantHistory(t, w, pool(), "apply done", "apply done", "apply done")
		roll := entries[1]
		if roll.User != kubesim.User || roll.Digest != applied.Digest || roll.Nodes != (history.Nodes{Planned: 3, Removed: 3}) ||
			roll.Started.Before(began.Truncate(time.Second)) || roll.Updated.After(ended) || roll.Updated.Sub(roll.Started) < time.Minute {
			t.Errorf("the roll from %s to %s is %+v", began, ended, roll)
		}
		for i, want := range map[int]string{1: "disk.sizeGiB 200", 2: "labels.team shop"} {
			if !slices.ContainsFunc(entries[i].Changes, func(c history.Change) bool { return fmt.Sprint(c.Path, " ", c.To) == want }) {
				t.Errorf("want %s in %+v", want, entries[i].Changes)
			}
		}

		events := nodeEvents(t, w)
		for _, node := range old {
			got := events[node.Name]
			if reasonsOf(got) != "DrainStarted Drained Terminating" {
				t.Fatalf("%s has the events %s", node.Name, reasonsOf(got))
			}
			if first := got[0]; first.InvolvedObject.UID != node.UID || first.Type != corev1.EventTypeNormal ||
				!strings.Contains(first.Message, "disk.sizeGiB") || !strings.HasSuffix(first.Message, "by "+kubesim.User) {
				t.Errorf("%s has the event %+v", node.Name, first)
			}
			delete(events, node.Name)
		}
		for name, got := range events {
			if reasonsOf(got) != "CanaryPassed" || !slices.Contains(nodeNames(w), name) {
				t.Errorf("%s has the events %s", name, reasonsOf(got))
			}
		}
		if len(events) != 1 {
			t.Errorf("%d new nodes have events; want the canary alone", len(events))
		}

		w.Apply(pool(largerDisk, "labels: {team: shop}"), layeredPool("other", backendBlocks["asg"], three))
		request := w.Request(pool())
		request.Destroy = true
		harness.Apply(t, w.Engine, request)
		if last := wantHistory(t, w, pool(), "apply done", "apply done", "apply done", "destroy done")[3]; last.Nodes.Removed != 3 {
			t.Errorf("the deletion is %+v", last)
		}
	})
}

func TestHistoryCountsTheNodesOfEachStrategy(t *testing.T) {
	for _, strategy := range []string{"native", "successor"} {
		t.Run(strategy, func(t *testing.T) {
			onEveryBackend(t, func(t *testing.T, w *harness.World, pool func(...string) string) {
				w.Apply(pool(largerDisk, "rollout: {strategy: "+strategy+"}"))
				if e := wantHistory(t, w, pool(), "apply done", "apply done")[1]; e.Nodes != (history.Nodes{Planned: 3, Removed: 3}) || e.Resumed {
					t.Errorf("got %+v", e)
				}
			})
		})
	}
}

func TestHistoryOfARunThatLostItsLease(t *testing.T) {
	onEveryBackend(t, func(t *testing.T, w *harness.World, pool func(...string) string) {
		time.AfterFunc(time.Minute, func() {
			leases := w.Cluster.Client().CoordinationV1().Leases(metav1.NamespaceSystem)
			if err := leases.Delete(t.Context(), "poolwright", metav1.DeleteOptions{}); err != nil {
				t.Error(err)
			}
		})
		wantError(t, w.Try(pool(largerDisk)), "Lease was lost")
		if e := wantHistory(t, w, pool(), "apply done", "apply failed")[1]; !strings.Contains(e.Cause, "Lease was lost") {
			t.Errorf("the cause is %q", e.Cause)
		}
	})
}

func TestHistoryOfARolloutThatWentBack(t *testing.T) {
	onEveryBackend(t, func(t *testing.T, w *harness.World, pool func(...string) string) {
		request := w.Request(pool(largerDisk))
		request.Verify = func(context.Context, string, rollout.Stage, []string) error {
			return errors.New("--verify failed\nAuthorization: hunter2")
		}
		if _, err := w.Engine.Apply(t.Context(), request, nil); !errors.Is(err, engine.ErrRolledBack) {
			t.Fatalf("got %v", err)
		}
		if e := wantHistory(t, w, pool(), "apply done", "apply rolled-back")[1]; e.Cause != "--verify failed" || e.Nodes.TakenBack != 1 {
			t.Errorf("got %+v", e)
		}
		var all []string
		for _, events := range nodeEvents(t, w) {
			all = append(all, reasonsOf(events))
		}
		if want := "CanaryFailed GoingBack DrainStarted Drained Terminating"; !slices.Contains(all, want) {
			t.Errorf("the nodes have the events %q; want one with %s", all, want)
		}
		wantNoSecretStored(t, w)
	})
}

func TestHistoryOfABlockedDrain(t *testing.T) {
	onEveryBackend(t, func(t *testing.T, w *harness.World, pool func(...string) string) {
		w.Cluster.SetHook(func(call kubesim.Call) error {
			if call.Subresource == "eviction" && call.Writes {
				return apierrors.NewInternalError(errors.New("the webhook at https://me:hunter2@policy failed"))
			}
			return nil
		})
		wantError(t, w.Try(pool(largerDisk, "rollout: {drainTimeout: 3m}")), "hunter2")
		if e := wantHistory(t, w, pool(), "apply done", "apply failed")[1]; !strings.HasPrefix(e.Cause, "draining ") {
			t.Errorf("the cause is %q", e.Cause)
		}
		var all []string
		for _, events := range nodeEvents(t, w) {
			all = append(all, reasonsOf(events))
		}
		if want := []string{"DrainStarted DrainFailed Uncordoned"}; !slices.Equal(all, want) {
			t.Errorf("the nodes have the events %q; want %q", all, want)
		}
		wantNoSecretStored(t, w)

		_, err := w.Engine.Abort(t.Context(), w.Request(pool()))
		must(t, err)
		wantHistory(t, w, pool(), "apply done", "apply failed", "abort aborted after 1")
	})
}

func TestHistoryQuotesNoCloud(t *testing.T) {
	onEveryBackend(t, func(t *testing.T, w *harness.World, pool func(...string) string) {
		for _, cloud := range []interface{ SetHook(sandbox.Hook) }{w.AWSCloud, w.GoogleCloud, w.SpotCloud} {
			cloud.SetHook(func(call sandbox.Call) error {
				if call.Writes {
					return &sandbox.Error{Status: 400, Code: "INVALID_ARGUMENT", Message: "bad value hunter2"}
				}
				return nil
			})
		}
		wantError(t, w.Try(pool(largerDisk)), "hunter2")
		if e := wantHistory(t, w, pool(), "apply done", "apply failed")[1]; !strings.Contains(e.Cause, " answered ") {
			t.Errorf("the cause is %q", e.Cause)
		}
		wantNoSecretStored(t, w)
	})
}

func TestHistoryHoldsNoUserDataOrMetadata(t *testing.T) {
	for name, file := range map[string]func(string) string{
		"gke": withAgentToken,
		"asg": func(secret string) string {
			return asgPool("", customUserData("#!/bin/sh\njoin "+secret+" ${node_labels}\n"))
		},
	} {
		harness.RunBubble(t, name, func(t *testing.T) {
			w := harness.NewWorld(t, harness.Options{})
			w.AttachCluster()
			w.Defaults = asgDefaults
			w.Apply(file("hunter2-a"))
			w.Apply(file("hunter2-b"))
			if e := wantHistory(t, w, file("x"), "apply done", "apply done")[1]; len(e.Changes) == 0 {
				t.Errorf("got %+v", e)
			}
			wantNoSecretStored(t, w)
		})
	}
}

func TestHistoryOfARolloutOverSeveralRuns(t *testing.T) {
	onEveryBackend(t, func(t *testing.T, w *harness.World, pool func(...string) string) {
		request := w.Request(pool(largerDisk))
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Second)
		defer cancel()
		if _, err := w.Engine.Apply(ctx, request, nil); err == nil {
			t.Fatal("the roll ended before it was interrupted")
		}
		request.StopAfterCanary = true
		if _, err := w.Engine.Apply(t.Context(), request, nil); !engine.Stopped(err) {
			t.Fatalf("got %v", err)
		}
		time.Sleep(time.Until(time.Now().Truncate(time.Hour).Add(time.Hour)))
		wantError(t, w.Try(pool(largerDisk, hourly(1))), "window")
		w.Apply(pool(largerDisk))

		removed := 0
		for _, e := range wantHistory(t, w, pool(),
			"apply done", "apply interrupted", "apply stopped-after-canary after 1", "apply stopped-by-window after 1", "apply done after 1") {
			removed += e.Nodes.Removed
		}
		if removed != 3 {
			t.Errorf("the runs removed %d nodes of 3", removed)
		}
	})
}

// killAfter runs a request, and lets none of its writes through after some time.
func killAfter(t *testing.T, w *harness.World, request engine.Request, after time.Duration) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), after)
	defer cancel()
	w.Cluster.SetHook(func(call kubesim.Call) error {
		if ctx.Err() != nil && call.Writes && call.Resource != "leases" {
			return sandbox.ErrDenied
		}
		return nil
	})
	defer w.Cluster.SetHook(nil)
	if _, err := w.Engine.Apply(ctx, request, nil); err == nil {
		t.Fatal("the run ended before it was killed")
	}
	time.Sleep(time.Second) // The fake client ignores a call's context, so one may still be on its way.
}

func TestHistoryOfAKilledRun(t *testing.T) {
	onEveryBackend(t, func(t *testing.T, w *harness.World, pool func(...string) string) {
		// It outlives the silence after which a run counts as dead.
		killAfter(t, w, w.Request(pool(largerDisk, "rollout: {soak: 30m}")), 20*time.Minute)
		wantHistory(t, w, pool(), "apply done", "apply running")
		time.Sleep(4 * time.Minute)
		wantHistory(t, w, pool(), "apply done", "apply never-ended")

		request := w.Request(pool())
		request.Rollback = true
		_, err := w.Engine.Apply(t.Context(), request, nil)
		must(t, err)
		wantHistory(t, w, pool(), "apply done", "apply never-ended", "rollback rolled-back after 1")
	})
}

func TestHistoryOfANewPoolEndsWithItsFirstNode(t *testing.T) {
	for name, block := range backendBlocks {
		harness.RunBubble(t, name, func(t *testing.T) {
			slow := harness.Realistic
			slow.Cluster.BootDelay = time.Hour
			w := harness.NewWorld(t, slow)
			w.AttachCluster()
			killAfter(t, w, w.Request(layeredPool("killed", block)), 3*time.Minute)
			wantError(t, w.Try(layeredPool("late", block)), "prod/late")
			wantHistory(t, w, layeredPool("killed", block), "apply never-ended")
			if e := wantHistory(t, w, layeredPool("late", block), "apply failed")[0]; e.Cause == "" {
				t.Errorf("%+v has no cause", e)
			}
		})
	}
}

func TestHistoryOfAChangeThatCannotBeReadBack(t *testing.T) {
	for name, change := range map[string]string{"an update": "labels: {team: shop}", "growth": "size: {desired: 3}", "a roll": largerDisk} {
		harness.RunBubble(t, name, func(t *testing.T) {
			w := harness.NewWorld(t, harness.Options{})
			w.AttachCluster()
			file := layeredPool("web", backendBlocks["asg"])
			w.Apply(file)
			w.Deploy(api(4, 3))
			w.Engine.Progress = func(event progress.Event) {
				if event.Status == progress.Done && (event.Stage == "updated" || event.Stage == "done") {
					w.AWSCloud.SetHook(func(sandbox.Call) error { return sandbox.ErrDenied })
				}
			}
			wantError(t, w.Try(layeredPool("web", backendBlocks["asg"], change)), "denied")
			e := wantHistory(t, w, file, "apply done", "apply failed")[1]
			if !strings.Contains(e.Cause, "could not be read back: AWS answered") {
				t.Errorf("the cause is %q", e.Cause)
			}
		})
	}
}

func TestARollIsAsQuickWithoutHistoryOrEvents(t *testing.T) {
	// roll returns how long the Lease was held, how long the command took, and its warnings.
	roll := func(t *testing.T, fault func(ended <-chan struct{}) error) (held, took time.Duration, warnings string) {
		w := harness.NewWorld(t, harness.Realistic)
		w.AttachCluster()
		w.Apply(layeredPool("web", backendBlocks["asg"], three))
		w.Deploy(api(4, 3))
		began := time.Now()
		var released atomic.Int64
		w.Cluster.SetHook(func(call kubesim.Call) error {
			if call.Resource == "leases" {
				released.Store(int64(time.Since(began)))
			} else if call.OnlyRecords() {
				return fault(t.Context().Done())
			}
			return nil
		})
		w.Engine.Progress = func(event progress.Event) {
			if event.Status == progress.Warning {
				warnings += event.Stage + ": " + event.Detail + "\n"
			}
		}
		must(t, w.Try(layeredPool("web", backendBlocks["asg"], three, largerDisk)))
		took = time.Since(began)
		w.WantNoHarm()
		return time.Duration(released.Load()), took, warnings
	}
	var usual time.Duration
	harness.SerialBubble(t, func(t *testing.T) { usual, _, _ = roll(t, func(<-chan struct{}) error { return nil }) })
	for advice, fault := range map[string]func(<-chan struct{}) error{
		"deploy/rbac/apply.yaml": func(<-chan struct{}) error {
			return apierrors.NewForbidden(corev1.Resource("configmaps"), "", errors.New("no role allows it"))
		},
		"etcd is full":   func(<-chan struct{}) error { return apierrors.NewInternalError(errors.New("etcd is full")) },
		"did not answer": func(ended <-chan struct{}) error { <-ended; return context.Canceled },
	} {
		harness.SerialBubble(t, func(t *testing.T) {
			held, took, warnings := roll(t, fault)
			// Polls have jitter. One call that was waited for would take 30 seconds.
			if held > usual+25*time.Second || took > held+5*time.Second {
				t.Errorf("%s: the roll took %s and the command %s; without the fault it takes %s", advice, held, took, usual)
			}
			if strings.Count(warnings, "the history lacks this run") != 1 || !strings.Contains(warnings, advice) {
				t.Errorf("want one warning with %q, got:\n%s", advice, warnings)
			}
		})
	}
}
