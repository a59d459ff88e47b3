package backendtest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolwright/poolwright/internal/cluster"
	kubesim "github.com/poolwright/poolwright/internal/sandbox/kube"
)

var errKilled = errors.New("the process was killed")

// RunAndKill kills a run just before its nth write to the cloud or the cluster. No
// later call gets through, so the run cannot clean up. It reports false if the run ended first.
func (c *Cloud) RunAndKill(n int, run func(context.Context) error) (killed bool) {
	c.t.Helper()
	ctx, cancel := context.WithCancel(c.t.Context())
	var writes atomic.Int64
	admit := func(isWrite bool) error {
		count := writes.Load()
		if isWrite {
			count = writes.Add(1)
		}
		if count < int64(n) {
			return nil
		}
		cancel()
		return errKilled
	}
	c.SetHook(func(call Call) error { return admit(call.Writes) })
	// The Lease's renewals would be as many points to kill at as the run takes seconds.
	c.Cluster.SetHook(func(call kubesim.Call) error {
		return admit(call.Writes && call.Resource != "leases" && !call.OnlyRecords())
	})
	err := run(ctx)
	killed = ctx.Err() != nil
	cancel()
	synctest.Wait()
	c.SetHook(nil)
	c.Cluster.SetHook(nil)
	if err != nil && !killed {
		c.t.Errorf("the run failed before it was killed: %v", err)
	}
	return killed
}

// ForEachWrite runs a test with n = 1, 2 and so on, each time on an empty cloud,
// until it returns false. The test passes n to RunAndKill, and returns the result.
func ForEachWrite(t *testing.T, test func(t *testing.T, cloud *Cloud, n int) (killed bool)) {
	t.Helper()
	t.Parallel()
	for n, killed := 1, true; killed; n++ {
		killed = false
		t.Run(fmt.Sprintf("killed before write %d", n), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { killed = test(t, New(t), n) })
		})
		if n == 1 && !killed && !t.Failed() {
			t.Error("the run made no write")
		}
	}
}

// ExpectInstances fails the test unless a pool asks for, and has, count instances of one machine type.
func (c *Cloud) ExpectInstances(cloudName string, count int, machineType string) {
	c.t.Helper()
	pool, matching := c.Get(cloudName), 0
	var types []string
	for _, instance := range pool.Instances {
		types = append(types, instance.MachineType)
		if instance.MachineType == machineType {
			matching++
		}
	}
	if pool.Desired != count || len(types) != count || matching != count {
		c.t.Errorf("%s asks for %d instances and has %v; want %d of type %s", cloudName, pool.Desired, types, count, machineType)
	}
}

// ExpectClean fails the test if a pod was lost, or if a rollout has left anything on a pool, on a node or in the cluster.
func (c *Cloud) ExpectClean() {
	c.t.Helper()
	if lost := c.Cluster.Report().Lost; len(lost) > 0 {
		c.t.Errorf("these pods were ended with no drain: %v", lost)
	}
	for _, r := range c.Resources() {
		if r.Checkpoint != nil || r.Paused != "" {
			c.t.Errorf("%s has the checkpoint %+v, and scaling paused for %q", r.CloudName, r.Checkpoint, r.Paused)
		}
	}
	stored, _ := c.Cluster.Client().CoreV1().ConfigMaps("").List(c.t.Context(), metav1.ListOptions{})
	for _, m := range stored.Items {
		if m.Namespace != metav1.NamespaceSystem || m.Name != "poolwright-history" {
			c.t.Errorf("the cluster still stores %v in %s", slices.Collect(maps.Keys(m.BinaryData)), m.Name)
		}
	}
	for _, node := range c.Cluster.Nodes() {
		if edits := node.Annotations[cluster.RolloutAnnotation]; edits != "" || node.Spec.Unschedulable {
			c.t.Errorf("%s has the rollout's edits %q, and unschedulable is %v", node.Name, edits, node.Spec.Unschedulable)
		}
	}
}
