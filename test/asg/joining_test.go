package asg_test

import (
	"slices"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolwright/poolwright/internal/kube"
	"github.com/poolwright/poolwright/internal/sandbox"
	kubesim "github.com/poolwright/poolwright/internal/sandbox/kube"
)

// A machine with no node has nothing to drain, but may join before it is ended.
func TestAMachineThatJoinsLateIsStillDrained(t *testing.T) {
	for name, before := range map[string]bool{"launched before a shrink": true, "launched during one": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newClusterWith(t, kubesim.Options{BootDelay: 500 * time.Millisecond}, pool("size: {min: 2, max: 2}", ""))
			if before {
				c.apply(pool("size: {min: 3, max: 3}", ""))
			}
			var begun, joined atomic.Bool
			c.cluster.SetHook(func(call kubesim.Call) error {
				if call.Verb == "patch" && !begun.Swap(true) && !before {
					return c.EndInstance(c.Instances()[0].ID)
				}
				return nil
			})
			c.SetHook(func(call sandbox.Call) error {
				// It joins at the worst time: just after it was chosen to go.
				if before && begun.Load() && !joined.Swap(true) {
					_ = c.cluster.Settle(t.Context())
					time.Sleep(200 * time.Millisecond) // For the watch to hear of it.
				}
				id := call.Params.Get("InstanceId")
				cordoned := func(node corev1.Node) bool { return node.Spec.Unschedulable && kube.MachineID(&node) == id }
				if id != "" && !slices.ContainsFunc(c.cluster.Nodes(), cordoned) {
					t.Errorf("%s is ended with no cordon", id)
				}
				return nil
			})
			c.apply(pool("size: {min: 1, max: 1}", ""))
		})
	}
}

func TestAMachineThatIsBootingGetsALabelChange(t *testing.T) {
	t.Parallel()
	c := newClusterWith(t, kubesim.Options{BootDelay: 500 * time.Millisecond}, pool("size: {min: 2, max: 2}, labels: {team: red}", ""))
	c.apply(pool("size: {min: 3, max: 3}, labels: {team: red}", ""))
	c.apply(pool("size: {min: 3, max: 3}, labels: {team: blue}", ""))
	if err := c.cluster.Settle(t.Context()); err != nil {
		t.Fatal(err)
	}
	for _, node := range c.cluster.Nodes() {
		if team := node.Labels["team"]; team != "blue" {
			t.Errorf("%s has the team %q, want blue", node.Name, team)
		}
	}
}
