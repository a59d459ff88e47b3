package integration

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolwright/poolwright/internal/sandbox"
	"github.com/poolwright/poolwright/test/harness"
)

// These tests are about a request to terminate whose outcome is unknown. Its node must get no more pods.

const terminateAction = "TerminateInstanceInAutoScalingGroup"

// interruptTermination interrupts a run at its first request to terminate, which is carried out after a delay. It returns the instance.
func (c *asgCluster) interruptTermination(delay time.Duration, file string, options ...option) string {
	ctx, cancel := context.WithCancel(c.t.Context())
	defer cancel()
	requested := make(chan string, 1)
	c.SetHook(func(call sandbox.Call) error {
		if call.Action == terminateAction {
			requested <- call.Params.Get("InstanceId")
			cancel()
			time.Sleep(delay)
		}
		return nil
	})
	_, err := c.Engine.Apply(ctx, c.request(file, options...), nil)
	wantError(c.t, err, "unfinished")
	c.SetHook(nil)
	return <-requested
}

// takesPods reports whether an instance has a node that is not cordoned.
func (c *asgCluster) takesPods(id string) bool {
	return slices.ContainsFunc(c.Cluster.Nodes(), func(n corev1.Node) bool {
		return strings.HasSuffix(n.Spec.ProviderID, "/"+id) && !n.Spec.Unschedulable
	})
}

func TestASG_InterruptLeavesANodeCordonedThatMayBeTerminating(t *testing.T) {
	for name, options := range map[string][]option{"rolling": nil, "going back": {rollBack}} {
		harness.RunBubble(t, name, func(t *testing.T) {
			c := attachCluster(newASGWith(t, harness.Realistic), asgPool(four, asgOldImage), api(8, 6))
			file := asgPool(four, "")
			if options != nil {
				c.interruptAt(3, file)
			}
			if ending := c.interruptTermination(40*time.Second, file, options...); c.takesPods(ending) {
				t.Errorf("the node of %s is not cordoned", ending)
			}
			time.Sleep(time.Minute)
			must(t, c.try(file, options...))
		})
	}
}

func TestASG_TheCommandAfterAnInterruptUncordonsNoTerminatingNode(t *testing.T) {
	for name, next := range map[string]func(c *asgCluster, file string) error{
		"rollback":          func(c *asgCluster, file string) error { return c.try(file, rollBack) },
		"the file reverted": func(c *asgCluster, _ string) error { return c.try(asgPool(four, asgOldImage)) },
		"abort": func(c *asgCluster, file string) error {
			_, err := c.Engine.Abort(c.t.Context(), c.request(file))
			return err
		},
	} {
		harness.RunBubble(t, name, func(t *testing.T) {
			c := attachCluster(newASGWith(t, harness.Realistic), asgPool(four, asgOldImage), api(8, 6))
			file := asgPool(four, "")
			ending := c.interruptTermination(10*time.Second, file)
			done := make(chan error)
			go func() { done <- next(c, file) }()
			for range 300 {
				if time.Sleep(100 * time.Millisecond); c.takesPods(ending) {
					t.Errorf("the node of %s was uncordoned", ending)
					break
				}
			}
			must(t, <-done)
		})
	}
}
