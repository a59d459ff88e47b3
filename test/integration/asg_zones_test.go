package integration

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolwright/poolwright/internal/engine"
	"github.com/poolwright/poolwright/internal/progress"
	"github.com/poolwright/poolwright/internal/sandbox"
	awssim "github.com/poolwright/poolwright/internal/sandbox/aws"
	kubesim "github.com/poolwright/poolwright/internal/sandbox/kube"
	"github.com/poolwright/poolwright/test/harness"
)

// withVolumesInBothZones returns a cluster of two nodes, and the ID of the one
// whose replacement AWS will launch in the other zone.
func withVolumesInBothZones(t *testing.T, file string) (*asgCluster, string) {
	c := runningASG(t, file, kubesim.Workload{Kind: "StatefulSet", Namespace: "shop", Name: "db", Replicas: 2, CPU: "100m", Volume: true})
	return c, c.Instances()[1].ID
}

func TestASG_AVolumesZoneIsNoReasonToGrow(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		file := asgPool("size: {min: 2, max: 4}", "")
		c, id := withVolumesInBothZones(t, file)
		must(t, c.try(file, rollNodes(id)))
		c.wantNoHarm()
		if count := c.group().Desired; count != 2 {
			t.Errorf("the roll left %d nodes, want 2", count)
		}
	})
}

func TestASG_ARollOfOneNodeEndsItsExtraNodeAndNoOther(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		file := asgPool("size: {min: 2, max: 2}", "")
		c, id := withVolumesInBothZones(t, file)
		other := c.Instances()[0].ID
		// The new nodes get these pods, which makes each dearer to drain than the other node.
		otherNode := c.Cluster.Nodes()[0].Spec.ProviderID
		c.Cluster.Cordon(otherNode, true)
		must(t, c.Cluster.Add(kubesim.Workload{Namespace: "shop", Name: "api", Replicas: 12, CPU: "10m"}))
		c.Cluster.Cordon(otherNode, false)
		must(t, c.try(file, rollNodes(id)))
		c.wantNoHarm()
		if ids := c.instanceIDs(); len(ids) != 2 || !slices.Contains(ids, other) {
			t.Errorf("the roll left %v, want %s and one new instance", ids, other)
		}
	})
}

func TestASG_ARollOfOneNodeEvensOutZonesWithItsOwnNewNode(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		file := asgPool(four, "")
		c := runningASG(t, file)
		// Only the named node has pods. Its replacement comes in the other zone, and gets them.
		named := c.Instances()[1].ID
		others := slices.DeleteFunc(c.Cluster.Nodes(), func(node corev1.Node) bool { return strings.HasSuffix(node.Spec.ProviderID, named) })
		for _, node := range others {
			c.Cluster.Cordon(node.Spec.ProviderID, true)
		}
		must(t, c.Cluster.Add(kubesim.Workload{Namespace: "shop", Name: "api", CPU: "10m"}))
		for _, node := range others {
			c.Cluster.Cordon(node.Spec.ProviderID, false)
		}
		want := slices.DeleteFunc(c.instanceIDs(), func(id string) bool { return id == named })
		must(t, c.try(file, rollNodes(named)))
		if ids := c.instanceIDs(); len(ids) != 4 || slices.ContainsFunc(want, func(id string) bool { return !slices.Contains(ids, id) }) {
			t.Errorf("the roll left %v, want %v and one new instance", ids, want)
		}
	})
}

func TestASG_AShrinkAfterAnUnfinishedRollKeepsANodeInEachZone(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		file := asgPool("size: {desired: 3}", "")
		c := runningASG(t, file, api(6, 4))
		alone := c.Instances()[1]
		ctx, cancel := context.WithCancel(t.Context())
		c.Engine.Progress = func(event progress.Event) {
			if event.Stage == "terminated" {
				cancel()
			}
		}
		_, err := c.Engine.Apply(ctx, c.request(file, rollNodes(alone.ID)), nil)
		wantError(t, err, "poolwright abort")
		must(t, c.try(asgPool("size: {desired: 2}", "")))
		c.wantNoHarm()
		if left := c.Instances(); len(left) != 2 || left[0].Zone == left[1].Zone {
			t.Errorf("the shrink left %v, want one in each zone", c.instanceIDs())
		}
	})
}

func TestASG_ARollGoesOnAfterItsSurgeLandedInAnotherZone(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		file := asgPool("size: {min: 2, max: 2}", "")
		c, id := withVolumesInBothZones(t, file)
		ctx, cancel := context.WithCancel(t.Context())
		c.Cluster.SetHook(func(kubesim.Call) error {
			if len(c.Cluster.Nodes()) == 3 {
				cancel()
			}
			return nil
		})
		_, err := c.Engine.Apply(ctx, c.request(file, rollNodes(id)), nil)
		wantError(t, err, "poolwright abort")
		if instances := c.Instances(); len(instances) != 3 || instances[2].Zone == instances[1].Zone {
			t.Fatalf("the roll was not stopped with its surge in the other zone: %v", c.instanceIDs())
		}
		must(t, c.try(file, rollNodes(id)))
		c.wantNoHarm()
		c.wantEmptyPlan(file)
	})
}

func TestASG_WithNoSurgeAPodThatNoDrainLeftPendingGetsANode(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		const spec = "size: {min: 2, max: 2}, rollout: {maxSurge: 0, strategy: successor}"
		db := kubesim.Workload{Kind: "StatefulSet", Namespace: "shop", Name: "db", Replicas: 2, MinAvailable: 1, CPU: "100m", Volume: true}
		c := runningASG(t, asgPool(spec, ""), db)
		// This is in the zone that the successor's first node does not come in.
		emptied, begun := c.Cluster.Nodes()[1].Spec.ProviderID, false
		c.Engine.Progress = func(progress.Event) {
			if !begun {
				begun = true
				c.Cluster.Cordon(emptied, true)
				c.Cluster.Evict(emptied, true)
				time.Sleep(time.Second)
			}
		}
		file := asgPool(spec+", disk: {sizeGiB: 60}", "")
		must(t, c.try(file))
		c.wantEmptyPlan(file)
		if slices.ContainsFunc(c.Cluster.Pods(), func(pod corev1.Pod) bool { return pod.Spec.NodeName == "" }) {
			t.Error("a pod is still Pending")
		}
	})
}

// Each case ends with AWS free to act on whatever is left, which it does at once in the sandbox.
func TestASG_NothingThatPoolwrightDoesHasAWSRebalance(t *testing.T) {
	t.Parallel()
	const oneZone, six = "zones: [us-east-1a]", "size: {desired: 6}"
	pool := func(fields ...string) string { return asgPool(strings.Join(fields, ", "), "") }
	type step func(c *asgCluster)
	apply := func(file string, options ...option) step {
		return func(c *asgCluster) { must(c.t, c.try(file, options...)) }
	}
	interrupt := func(file string) step { return func(c *asgCluster) { c.interruptAt(1, file) } }
	rollOne := func(c *asgCluster) { must(c.t, c.try(pool(four), rollNodes(c.Instances()[1].ID))) }
	rollBack := func(r *engine.Request) { r.Rollback = true }
	for name, c := range map[string]struct {
		from  string
		steps []step
		// uneven says that the zones are left so, and rebalancing has to stay suspended.
		uneven bool
	}{
		"adding a zone":                  {pool(four, oneZone), []step{apply(pool(four))}, true},
		"adding a zone, and a roll":      {pool(four, oneZone), []step{apply(pool(four)), apply(pool(four), rollNodes())}, false},
		"adding a zone, and one node":    {pool(four, oneZone), []step{apply(pool(four)), rollOne}, true},
		"adding a zone while growing":    {pool("size: {desired: 3}", oneZone), []step{apply(pool(six))}, false},
		"adding a zone while shrinking":  {pool(six, oneZone), []step{apply(pool(four))}, true},
		"adding a zone, and undoing it":  {pool(four, oneZone), []step{apply(pool(four)), apply(pool(four, oneZone))}, false},
		"removing a zone":                {pool(four), []step{apply(pool(four, oneZone))}, false},
		"removing a zone with --no-roll": {pool(four), []step{apply(pool(four, oneZone), noRoll)}, true},
		"undoing that":                   {pool(four), []step{apply(pool(four, oneZone), noRoll), apply(pool(four))}, false},
		"going back from that":           {pool(four), []step{interrupt(pool(four, oneZone)), apply(pool(four, oneZone), rollBack)}, false},
		"shrinking":                      {pool(six), []step{apply(pool(four))}, false},
		"growing":                        {pool(four), []step{apply(pool("size: {desired: 7}"))}, false},
		"rolling one node":               {pool(four), []step{rollOne}, false},
	} {
		harness.RunBubble(t, name, func(t *testing.T) {
			w := runningASG(t, c.from, api(8, 6))
			for _, do := range c.steps {
				do(w)
				w.Advance()
			}
			if ended, suspended := w.unasked.Load(), w.group().Suspended; ended > 0 || (len(suspended) > 0) != c.uneven {
				t.Errorf("AWS ended %d instances by itself, and %v are suspended", ended, suspended)
			}
		})
	}
}

func TestASG_ThePlanSaysThatANewZoneSuspendsRebalancing(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		for size, suspends := range map[string]bool{four: true, "size: {desired: 1}": false} {
			w := newASG(t)
			w.apply(asgPool(size+", zones: [us-east-1a]", ""))
			if notes := w.plan(asgPool(size, "")).Notes; strings.Contains(fmt.Sprint(notes), "zone rebalancing") != suspends {
				t.Errorf("with %s, the notes are %q", size, notes)
			}
		}
	})
}

func TestASG_ARollThatWasGivenUpStillBringsANodeToAVolumesZone(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		c, inOtherZone := withVolumesInBothZones(t, asgPool("size: {min: 2, max: 2}", asgOldImage))
		file, first := asgPool("size: {min: 2, max: 2}", ""), c.Instances()[0]
		c.interruptAt(1, file)
		_, err := c.Engine.Abort(t.Context(), c.request(file))
		must(t, err)
		must(t, c.EndInstance(first.ID))
		time.Sleep(5 * time.Minute)
		c.Cluster.ResetReport()
		for _, instance := range c.Instances() {
			if (instance.Zone == first.Zone) == (instance.ID == inOtherZone) || len(c.Instances()) != 3 {
				t.Fatalf("got %+v, want two new instances in one zone and an old one in the other", c.Instances())
			}
		}
		c.apply(file)
		c.wantNoHarm()
		c.wantImage(awssim.AL2023Image, 2)
	})
}

func TestASG_ThePlanKeepsANewNodeIfNoPodNeedsTheOldOnesZone(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		const size = "size: {min: 1, max: 1}"
		c := runningASG(t, asgPool(size, asgOldImage), api(2, 1))
		file, old := asgPool(size, ""), c.Instances()[0]
		c.interruptAt(1, file)
		_, err := c.Engine.Abort(t.Context(), c.request(file))
		must(t, err)
		kept := c.Instances()[1]
		if kept.ID == old.ID || kept.Zone == old.Zone {
			t.Fatalf("got %+v, want a new instance in another zone", c.Instances())
		}
		// It would block a drain of the new node, which the roll has no reason to make.
		debug := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "debug"}, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "sh"}}}}
		for _, node := range c.Cluster.Nodes() {
			if strings.HasSuffix(node.Spec.ProviderID, kept.ID) {
				debug.Spec.NodeName = node.Name
			}
		}
		_, err = c.Cluster.Client().CoreV1().Pods("shop").Create(t.Context(), debug, metav1.CreateOptions{})
		must(t, err)
		must(t, c.Cluster.Settle(t.Context()))
		c.apply(file)
		c.wantNoHarm()
		if left := c.instanceIDs(); !slices.Equal(left, []string{kept.ID}) {
			t.Errorf("the instances are %v, want only %s", left, kept.ID)
		}
	})
}

func TestASG_AnOutageIsNoReasonToGrow(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		const size = "size: {min: 2, max: 4}, rollout: {strategy: successor}"
		c, _ := withVolumesInBothZones(t, asgPool(size, asgOldImage))
		old, inCanarysZone := c.group().Name, c.Instances()[0].ID
		// One node's pod has no place yet. The other's drain fails to start, and that node is lost.
		// Its replacement has joined by the next pass, in the zone that the pod needs.
		var lost, replaced atomic.Bool
		c.SetHook(func(call sandbox.Call) error {
			switch name := call.Params.Get("AutoScalingGroupName"); {
			case replaced.Load():
			case call.Action == "UpdateAutoScalingGroup" && name == old:
				if !lost.Swap(true) {
					must(t, c.EndInstance(inCanarysZone))
				}
				return &sandbox.Error{Status: http.StatusServiceUnavailable, Code: "ServiceUnavailable"}
			case lost.Load() && call.Params.Get("DesiredCapacity") == "2" && name != old:
				replaced.Store(true)
			}
			return nil
		})
		must(t, c.try(asgPool(size, "")))
		if count := len(c.Instances()); count != 2 {
			t.Errorf("the roll left %d nodes, want 2", count)
		}
	})
}
