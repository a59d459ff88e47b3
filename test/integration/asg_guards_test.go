package integration

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/poolwright/poolwright/internal/engine"
	"github.com/poolwright/poolwright/internal/sandbox"
	awssim "github.com/poolwright/poolwright/internal/sandbox/aws"
	kubesim "github.com/poolwright/poolwright/internal/sandbox/kube"
	"github.com/poolwright/poolwright/test/harness"
)

// These tests are about harm that AWS would do because of what we did.

func (w *asgWorld) wantPaused(file string) {
	w.t.Helper()
	w.Advance()
	if g := w.group(); !slices.Equal(g.Suspended, []string{"AZRebalance"}) {
		w.t.Errorf("suspended: %v", g.Suspended)
	}
	if notes := strings.Join(w.plan(file).Notes, " "); !strings.Contains(notes, "rebalancing stays suspended") {
		w.t.Errorf("notes: %s", notes)
	}
}

func TestASG_UnevenShrinkLeavesRebalancingOff(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		c, file := runningASG(t, asgPool(four, ""), api(8, 6)), asgPool("size: {desired: 2}", "")
		for _, node := range c.Cluster.Nodes() {
			if node.Labels[corev1.LabelTopologyZone] == "us-east-1a" {
				must(t, c.Cluster.Add(kubesim.Workload{
					Name: "pinned-" + strings.Split(node.Name, ".")[0], NodeSelector: map[string]string{corev1.LabelHostname: node.Labels[corev1.LabelHostname]},
					Annotations: map[string]string{"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"},
				}))
			}
		}
		c.apply(file)
		c.wantPaused(file)
		if lost := c.Cluster.Report().Lost; len(lost) > 0 || c.unasked.Load() > 0 {
			t.Errorf("lost %v", lost)
		}
		// Growing evens the zones out, and the same apply ends the pause.
		c.apply(asgPool(four, ""))
		c.wantNoHarm()
	})
}

func TestASG_AbortAfterAZoneWasRemoved(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		c, file := runningASG(t, asgPool(four, ""), api(8, 6)), asgPool(four+", zones: [us-east-1a]", "")
		c.interruptAt(1, file)
		c.keepingNodes(func() {
			_, err := c.Engine.Abort(t.Context(), c.request(file))
			must(t, err)
			c.wantPaused(file)
		})
		c.apply(file)
		c.wantNoHarm()
	})
}

func TestASG_NewSubnetsWithoutARoll(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		w, narrowed := newASG(t), asgPool("zones: [us-east-1a]", "")
		w.handMadeGroup()
		w.keepingNodes(func() { w.apply(narrowed, adopt) })
		w.wantPaused(narrowed)

		w, widened := newASG(t), asgPool(four, "subnets: [{tags: {tier: '*'}}]")
		w.apply(asgPool(four, ""))
		wantChanges(t, w.plan(widened), "subnets:live")
		w.keepingNodes(func() { w.apply(widened) })
		w.wantPaused(widened)
		must(t, w.try(widened, rollNodes(), noDrain))
		if g := w.group(); len(g.Suspended) > 0 {
			t.Errorf("after a roll, %v is still suspended", g.Suspended)
		}
	})
}

// interruptAt cancels an apply as it is about to end its nth instance.
func (c *asgCluster) interruptAt(n int64, file string, options ...option) {
	ctx, cancel := context.WithCancel(c.t.Context())
	defer cancel()
	var ended atomic.Int64
	c.SetHook(func(call sandbox.Call) error {
		if call.Action == "TerminateInstanceInAutoScalingGroup" && ended.Add(1) == n {
			cancel()
			return sandbox.ErrDenied
		}
		return nil
	})
	_, err := c.Engine.Apply(ctx, c.request(file, options...), nil)
	wantError(c.t, err, "poolwright abort")
	c.SetHook(nil)
}

func renamedPool(name, file string) string {
	return strings.Replace(file, "metadata: {name: web}", "metadata: {name: "+name+"}", 1)
}

func TestASG_FailedCanaryDrainsASuccessorThatIsServing(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		c := runningASG(t, asgPool(four, ""), api(8, 6))
		front := func(image string) string {
			return renamedPool("front", asgPool(four+", replaces: {name: web}, rollout: {readyTimeout: 5m}", image))
		}
		c.interruptAt(4, front(""))
		wantError(t, c.try(front(asgBrokenImage)), "never joined the cluster", "taken back")
		c.wantNoHarm()
		c.wantImage(awssim.AL2023Image, 4)
		c.wantEmptyPlan(asgPool(four, ""))
		c.apply(front(""))
		c.wantNoHarm()
	})
}

func TestASG_DestroyNamesEveryPoolThatItDeletes(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		w := newASG(t)
		w.apply(asgPool("", "") + "\n---\n" + renamedPool("front", asgPool("", "")))
		r := w.fullPlan(renamedPool("front", asgPool("replaces: {name: web}", "")), destroy).Resources[0]
		if len(r.Changes) != 2 || r.Changes[0].From != "prod-front" || r.Changes[1].From != "prod-web" {
			t.Errorf("%+v", r)
		}
	})
}

func TestASG_TemplateThatAnotherGroupUses(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		share := func(w *asgWorld) {
			_, err := w.Clients.AutoScaling.CreateAutoScalingGroup(t.Context(), &autoscaling.CreateAutoScalingGroupInput{
				AutoScalingGroupName: aws.String("theirs"), MinSize: aws.Int32(0), MaxSize: aws.Int32(1), VPCZoneIdentifier: aws.String(awssim.PrivateSubnetA),
				LaunchTemplate: &astypes.LaunchTemplateSpecification{LaunchTemplateName: aws.String("prod-web"), Version: aws.String("$Latest")},
			})
			must(t, err)
		}
		w := newASG(t)
		w.handMadeGroup()
		share(w)
		wantError(t, w.try(asgPool("", ""), adopt), "the group theirs uses the launch template prod-web too")

		w = newASG(t)
		w.apply(asgPool("", ""))
		share(w)
		w.apply(asgPool("", ""), destroy, noDrain)
		if templates := w.Templates(); len(templates) != 1 || len(templates[0].Tags) > 0 {
			t.Errorf("templates = %+v, want it kept and unmarked", templates)
		}
	})
}

func TestASG_PoolThatGrowsGoesBeforeOneThatShrinks(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		both := func(web, other, image string) string {
			return asgPool("size: {desired: "+web+"}", "") + "\n---\n" + renamedPool("other", asgPool("size: {desired: "+other+"}", image))
		}
		c := runningASG(t, both("3", "1", asgOldImage), kubesim.Workload{Namespace: "shop", Name: "big", Replicas: 3, CPU: "1200m"})
		c.apply(both("1", "3", ""))
		c.wantNoHarm()
	})
}

func TestASG_NoExecuteTaintReplacesAdoptedNodes(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		w := newASG(t)
		w.handMadeGroup()
		for range 3 {
			w.addVersion(&ec2types.RequestLaunchTemplateData{})
		}
		for _, id := range w.instanceIDs() {
			must(t, w.EndInstance(id)) // Their successors come from a high version number.
		}
		w.apply(asgPool("", "launchTemplate: {name: ours}"), adopt)
		before := w.instanceIDs()
		w.apply(asgPool("taints: [{key: x, effect: NoExecute}]", "launchTemplate: {name: ours}"), noDrain)
		if slices.ContainsFunc(w.instanceIDs(), func(id string) bool { return slices.Contains(before, id) }) {
			t.Error("a node without the taint was kept")
		}
	})
}

func TestASG_ScalingPoliciesRestDuringARollAndSuspensionsCarryOver(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		c := runningASG(t, asgPool(four, ""))
		_, err := c.Clients.AutoScaling.SuspendProcesses(t.Context(), &autoscaling.SuspendProcessesInput{
			AutoScalingGroupName: aws.String("prod-web"), ScalingProcesses: []string{"AZRebalance"},
		})
		must(t, err)
		c.onFirst("TerminateInstanceInAutoScalingGroup", func() {
			for _, g := range c.Groups() {
				if !slices.Contains(g.Suspended, "AlarmNotification") || !slices.Contains(g.Suspended, "ScheduledActions") {
					t.Errorf("%s has only %v suspended", g.Name, g.Suspended)
				}
			}
		})
		c.apply(asgPool(four+", cloudName: other", ""))
		if g := c.group(); !slices.Equal(g.Suspended, []string{"AZRebalance"}) {
			t.Errorf("the successor has %v suspended", g.Suspended)
		}
	})
}

func TestASG_TargetGroupUnderLoadBalancerHealthChecksIsBlocked(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		w := newASG(t)
		w.apply(asgPool("", ""))
		w.updateGroup(&autoscaling.UpdateAutoScalingGroupInput{HealthCheckType: aws.String("ELB")})
		if err := w.try(asgPool("", "targetGroups: ['"+awssim.TargetGroupARN("web")+"']")); !errors.Is(err, engine.ErrBlocked) {
			t.Errorf("error = %v", err)
		}
	})
}

func TestASG_RefusedSettingsLeaveNoRollout(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		c := runningASG(t, asgPool(four, ""))
		err := c.try(asgPool(four, "sshKeyName: typo"))
		if wantError(t, err, "typo"); strings.Contains(harness.Explain(err), "abort") {
			t.Errorf("error = %v", err)
		}
		c.wantNoHarm()
		c.wantEmptyPlan(asgPool(four, ""))
	})
}

func TestASG_AnAbortThatIsInterruptedAsItTidiesUpSaysSo(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		file := asgPool("size: {min: 3, max: 3}", "")
		c := runningASG(t, file, api(3, 2))
		c.interruptAt(1, file, rollNodes())
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		c.Cluster.SetHook(func(call kubesim.Call) error {
			if call.Verb == "delete" && call.Resource == "configmaps" {
				cancel()
				return apierrors.NewServiceUnavailable("the server is shutting down")
			}
			return nil
		})
		if _, err := c.Engine.Abort(ctx, c.request(file)); !errors.Is(err, context.Canceled) {
			t.Fatalf("got the error %v, though the rollout's record is left", err)
		}
		c.Cluster.SetHook(nil)
		_, err := c.Engine.Abort(t.Context(), c.request(file))
		must(t, err)
		c.wantTidy()
	})
}

func TestASG_AbortRemovesTheTagsOfARollThatHadYetToNoteThem(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		file := asgPool("", "")
		c := runningASG(t, file)
		var tagged atomic.Bool
		c.SetHook(func(call sandbox.Call) error {
			if call.Action == "CreateOrUpdateTags" && tagged.Load() {
				return sandbox.ErrDenied
			}
			tagged.CompareAndSwap(false, call.Action == "CreateTags")
			return nil
		})
		wantError(t, c.try(file, rollNodes()), "unfinished")
		c.SetHook(nil)
		_, err := c.Engine.Abort(t.Context(), c.request(file))
		must(t, err)
		for _, instance := range c.Instances() {
			if _, left := instance.Tags["poolwright.dev/condemned"]; left {
				t.Errorf("%s is left with the tags %v", instance.ID, instance.Tags)
			}
		}
	})
}

// leaveStaleRecord ends a run after its record is stored, and before its checkpoint is.
func (c *asgCluster) leaveStaleRecord(file string) {
	ctx, cancel := context.WithCancel(c.t.Context())
	defer cancel()
	c.SetHook(func(call sandbox.Call) error {
		if !call.Writes {
			return nil
		}
		cancel()
		return sandbox.ErrDenied
	})
	_, err := c.Engine.Apply(ctx, c.request(file), nil)
	wantError(c.t, err, "unfinished")
}

func TestASG_AnAbortThatCannotTellWhetherARecordIsStaleSaysSo(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		c := runningASG(t, asgPool(four, asgOldImage), api(3, 2))
		file := asgPool(four, "")
		c.leaveStaleRecord(file)
		var leased atomic.Bool
		c.Cluster.SetHook(func(call kubesim.Call) error {
			leased.CompareAndSwap(false, call.Resource == "leases" && call.Verb != "get")
			return nil
		})
		c.SetHook(func(sandbox.Call) error {
			if leased.Load() {
				return sandbox.ErrExpiredToken
			}
			return nil
		})
		if _, err := c.Engine.Abort(t.Context(), c.request(file)); err == nil {
			t.Fatal("abort succeeded, though the rollout's record is left")
		}
		c.SetHook(nil)
		_, err := c.Engine.Abort(t.Context(), c.request(file))
		must(t, err)
		c.wantTidy()
	})
}

func TestASG_DeletingAStaleRecordOutlastsAnOutage(t *testing.T) {
	for name, run := range map[string]func(c *asgCluster, file string) error{
		"apply": func(c *asgCluster, file string) error { return c.try(file) },
		"abort": func(c *asgCluster, file string) error {
			_, err := c.Engine.Abort(c.t.Context(), c.request(file))
			return err
		},
	} {
		harness.RunBubble(t, name, func(t *testing.T) {
			file := asgPool(four, asgOldImage)
			c := runningASG(t, file, api(3, 2))
			c.leaveStaleRecord(asgPool(four, ""))
			var leased atomic.Pointer[time.Time]
			c.Cluster.SetHook(func(call kubesim.Call) error {
				if call.Resource == "leases" && call.Verb != "get" {
					leased.CompareAndSwap(nil, new(time.Now()))
				}
				return nil
			})
			c.SetHook(func(sandbox.Call) error {
				if since := leased.Load(); since != nil && time.Since(*since) < 3*time.Minute {
					return sandbox.ErrThrottled
				}
				return nil
			})
			must(t, run(c, file))
			if leased.Load() == nil {
				t.Error("no record was taken for stale")
			}
			c.wantTidy()
		})
	}
}
