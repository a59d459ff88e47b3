package controller

import (
	"context"
	"testing"
	"time"

	awssim "github.com/poolwright/poolwright/internal/sandbox/aws"
	"github.com/poolwright/poolwright/test/harness"
)

// runByItself has the controller make its own passes for a while.
func (w *world) runByItself(limit time.Duration, meanwhile func()) {
	w.retryDelay = firstRetry
	ctx, cancel := context.WithTimeout(w.t.Context(), limit)
	defer cancel()
	done := make(chan error)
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
