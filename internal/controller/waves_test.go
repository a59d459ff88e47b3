package controller

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	v1 "github.com/poolwright/poolwright/api/v1"
	awssim "github.com/poolwright/poolwright/internal/sandbox/aws"
	gcpsim "github.com/poolwright/poolwright/internal/sandbox/google"
	kubesim "github.com/poolwright/poolwright/internal/sandbox/kube"
	"github.com/poolwright/poolwright/test/harness"
)

// runByItself has the controller make its own passes for a while.
func (w *world) runByItself(limit time.Duration, meanwhile func()) {
	w.retryDelay = firstRetry
	ctx, cancel := context.WithTimeout(w.t.Context(), limit)
	defer cancel()
	done := make(chan error, 1)
	go func() { done <- w.Start(ctx) }()
	meanwhile()
	w.must(<-done)
}

func TestTheControllerWaitsForTheWindow(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		w := serving(t)
		opens := time.Now().Truncate(time.Hour).Add(20 * time.Minute)
		w.put("web", "extends: base, size: {desired: 3}, rollout: {maxSurge: 1, window: {schedule: '20,40 * * * *', duration: 1m}}")
		w.restWithoutWrites()
		w.want("web", "Progressing", reasonWaitingForWindow, "closed until Fri 2027-01-01 00:20 UTC")

		w.runByItself(45*time.Minute, func() {
			// The window closes while the canary soaks.
			time.Sleep(time.Until(opens.Add(10 * time.Minute)))
			w.want("web", "Progressing", reasonWaitingForWindow, "00:40 UTC")
			if old := w.nodesOn(awssim.OldAL2023Image); old != 2 {
				t.Errorf("%d old nodes are left after the first window", old)
			}
		})
		w.wantReady("web")
		w.wantRolledTo(awssim.AL2023Image, 3)
	})
}

func TestALaterWaveWaitsForTheEarlierOnes(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		const second = "extends: base, size: {desired: 1}, rollout: {wave: 2}"
		w := serving(t)
		w.put("batch", second+oldImage)
		w.runByItself(time.Minute, func() {})
		w.wantReady("web", "batch")

		// The later wave's edit arrives first.
		w.annotate("web", "poolwright.dev/require-approval", "true")
		w.put("batch", second)
		w.runByItself(time.Minute, func() {
			time.Sleep(time.Second)
			w.put("web", three)
			w.wake()
		})
		w.want("batch", "Progressing", reasonWaitingForWave, "it is in wave 2, and WorkerPool/web of wave 0")
		if old := w.nodesOn(awssim.OldAL2023Image); old != 4 {
			t.Fatalf("%d old nodes are left", old)
		}

		w.annotate("web", "poolwright.dev/require-approval", "")
		w.runByItself(20*time.Minute, func() {})
		w.wantReady("web", "batch")
		w.wantRolledTo(awssim.AL2023Image, 4)
	})
}

func TestALaterWaveWaitsForNodesThatHaveNotJoined(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		w := newWorldWith(t, harness.Options{Cluster: kubesim.Options{BootDelay: 20 * time.Minute}})
		w.put("staging", "extends: base, size: {desired: 1}, rollout: {readyTimeout: 1m}")
		w.put("web", "extends: base, size: {desired: 1}, rollout: {wave: 1, readyTimeout: 25m}")
		w.runByItself(50*time.Minute, func() {
			time.Sleep(10 * time.Minute)
			w.wantGroups("prod-staging")
			w.want("web", "Progressing", reasonWaitingForWave, "WorkerPool/staging")
		})
		w.wantReady("staging", "web")
	})
}

func TestARolloutThatWasCutOffScalesAgainWhileItWaitsForAnEarlierWave(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		const staging, second = "extends: base, size: {desired: 1}", "extends: base, size: {desired: 3}, rollout: {maxSurge: 1, wave: 1}"
		w := serving(t)
		w.apply("staging", staging+oldImage)
		w.put("web", second)
		w.runByItself(time.Minute, func() {})
		old := w.nodesOn(awssim.OldAL2023Image)

		w.annotate("staging", v1.RequireApprovalAnnotation, "true")
		w.put("staging", staging)
		w.newLeader()
		w.runByItself(time.Minute, func() {})
		w.want("web", "Progressing", reasonWaitingForWave)
		for _, group := range w.aws.AWSCloud.Groups() {
			if slices.ContainsFunc(group.Suspended, func(process string) bool { return process != "AZRebalance" }) {
				t.Errorf("%s waits with %v suspended", group.Name, group.Suspended)
			}
		}
		for _, node := range w.sim.Nodes() {
			if node.Spec.Unschedulable || len(node.Spec.Taints) > 0 {
				t.Errorf("%s waits with %+v", node.Name, node.Spec)
			}
		}
		if now := w.nodesOn(awssim.OldAL2023Image); now != old || old < 3 {
			t.Errorf("the old nodes went from %d to %d", old, now)
		}
		time.Sleep(time.Minute)
		w.restWithoutWrites()

		w.annotate("staging", v1.RequireApprovalAnnotation, "")
		w.runByItself(20*time.Minute, func() {})
		w.wantReady("staging", "web")
		w.wantRolledTo(awssim.AL2023Image, 4)
	})
}

func TestPoolsThatShareHostsKeepToTheirOwnWavesAndWindows(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		w, google := newWorldOnGoogle(t)
		const gke = "cluster: prod, size: {desired: 1}, machineTypes: [n2-standard-8], gke: {project: acme, location: us-central1-a"
		const onHosts = gke + ", config: {nodeGroup: hosts}}, "
		pools := func() (names []string) {
			for _, node := range w.sim.Nodes() {
				names = append(names, node.Labels[v1.PoolLabel])
			}
			return slices.Sorted(slices.Values(names))
		}
		w.put("SoleTenantTemplate/hosts", "project: acme, region: us-central1, nodeType: n2-node-80-640")
		w.put("SoleTenantGroup/hosts", "project: acme, zone: us-central1-a, template: hosts, size: 1")
		w.put("first", onHosts+"rollout: {wave: 1}")
		w.put("second", gke+"}, rollout: {wave: 2}")
		w.put("third", onHosts+"rollout: {wave: 3}")
		w.annotate("second", v1.PausedAnnotation, "true")
		w.runByItself(time.Minute, func() {})
		if got := pools(); !slices.Equal(got, []string{"first"}) {
			t.Fatalf("the nodes are of %v", got)
		}
		w.want("third", "Progressing", reasonWaitingForWave, "WorkerPool/second of wave 2")

		w.annotate("second", v1.PausedAnnotation, "")
		w.runByItself(time.Minute, func() {})
		w.wantReady("first", "second", "third")

		// New hosts need no window, so a job starts, and then stops for both pools.
		const bigger = onHosts + "disk: {sizeGiB: 200}, rollout: {window: {duration: 10m, schedule: "
		w.put("first", bigger+"'50 * * * *'}}")
		w.put("third", bigger+"'10 * * * *'}}")
		w.put("SoleTenantTemplate/hosts", "project: acme, region: us-central1, nodeType: n2-node-80-640, nodeAffinityLabels: {licence: a}")
		before := google.GoogleCloud.Instances()
		w.runByItself(25*time.Minute, func() {})
		kept := slices.DeleteFunc(google.GoogleCloud.Instances(), func(now gcpsim.Instance) bool {
			return !slices.ContainsFunc(before, func(old gcpsim.Instance) bool { return old.Name == now.Name })
		})
		if len(kept) != 2 || slices.ContainsFunc(kept, func(i gcpsim.Instance) bool { return strings.Contains(i.Name, "third") }) {
			t.Errorf("the old machines are %+v; want third's replaced", kept)
		}
	})
}
