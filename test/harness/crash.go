package harness

import (
	"context"
	"fmt"
	"math"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/poolwright/poolwright/internal/engine"
	"github.com/poolwright/poolwright/internal/sandbox"
	kubesim "github.com/poolwright/poolwright/internal/sandbox/kube"
)

// Crash is a change that is about to be made in a new world.
type Crash struct {
	Engine  *engine.Engine
	Request engine.Request
	Cloud   *sandbox.Traffic
	Cluster *kubesim.Cluster
	// Counts, if set, picks the cloud's actions that count as writes. Then none of the cluster's does.
	Counts func(action string) bool
	// EndState checks that no harm was done, and describes the cloud and the cluster
	// in a way that does not depend on how they got there.
	EndState func() string
}

// StopBeforeEveryWrite lets n writes through, to the cloud or the cluster, and
// then none at all, as after kill -9. A second run must end as an uninterrupted
// one does. It tries each n in turn until a run needs no more, and expects at
// least the given number. Each call of start is in a bubble of its own.
func StopBeforeEveryWrite(t *testing.T, atLeast int, start func(*testing.T) Crash) {
	t.Helper()
	var want string
	SerialBubble(t, func(t *testing.T) {
		whole := start(t)
		whole.StopAfter(t, math.MaxInt)
		want = whole.EndState()
	})

	n := 0
	for stopped := true; stopped && !t.Failed(); n++ {
		t.Run(fmt.Sprint(n), func(t *testing.T) {
			SerialBubble(t, func(t *testing.T) {
				c := start(t)
				stopped = c.StopAfter(t, n)
				if stopped {
					c.StopAfter(t, math.MaxInt)
				}
				if diff := cmp.Diff(want, c.EndState()); diff != "" {
					t.Errorf("-uninterrupted, +stopped and run again:\n%s", diff)
				}
			})
		})
	}
	t.Logf("stopped before each of %d writes", n-1)
	if n-1 < atLeast && !t.Failed() {
		t.Errorf("only %d writes were seen", n-1)
	}
}

// StopAfter makes the change, and reports whether it wanted more than the given number of writes.
func (c Crash) StopAfter(t *testing.T, writes int) (stopped bool) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var mu sync.Mutex
	admit := func(isWrite, counts bool) error {
		mu.Lock()
		defer mu.Unlock()
		if !isWrite || (!counts && !stopped) {
			return nil
		}
		if writes == 0 {
			stopped = true
			cancel()
			return sandbox.ErrDenied
		}
		writes--
		return nil
	}
	c.Cloud.SetHook(func(call sandbox.Call) error { return admit(call.Writes, c.Counts == nil || c.Counts(call.Action)) })
	// Lease writes go through, so that a rerun need not wait for the Lease to expire. Another test covers that.
	c.Cluster.SetHook(func(call kubesim.Call) error {
		return admit(call.Writes && call.Resource != "leases", c.Counts == nil && !call.OnlyRecords())
	})
	_, err := c.Engine.Apply(ctx, c.Request, nil)
	c.Cloud.SetHook(nil)
	c.Cluster.SetHook(nil)
	mu.Lock()
	defer mu.Unlock()
	if !stopped && err != nil {
		t.Fatalf("apply: %v", err)
	}
	return stopped
}
