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

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/poolwright/poolwright/internal/engine"
	"github.com/poolwright/poolwright/internal/kube"
	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/progress"
	"github.com/poolwright/poolwright/internal/sandbox"
	awssim "github.com/poolwright/poolwright/internal/sandbox/aws"
	kubesim "github.com/poolwright/poolwright/internal/sandbox/kube"
	"github.com/poolwright/poolwright/test/harness"
)

const (
	asgOldImage    = "image: {id: " + awssim.OldAL2023Image + "}, bootstrap: {nodeadm: {}}"
	asgBrokenImage = "image: {id: " + awssim.BrokenImage + "}, bootstrap: {nodeadm: {}}"
	four           = "size: {min: 4, max: 4}"
)

// terraform-aws-eks#1085
func TestASG_LabelsAndTaintsReachRunningNodes(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		const startup = "{key: startup, effect: NoSchedule}"
		c := runningASG(t, asgPool("labels: {a: '1', b: '1'}, taints: [{key: x, effect: PreferNoSchedule}, "+startup+"], ignore: {taints: [startup]}", ""))
		for _, node := range c.Cluster.Nodes() {
			c.editNode(node.Name, func(n *corev1.Node) {
				n.Labels["theirs"] = "kept"
				n.Spec.Taints = slices.DeleteFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.Key == "startup" })
				n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: "theirs", Effect: "PreferNoSchedule"})
			})
		}
		changed := asgPool("labels: {a: '2', c: '3'}, taints: [{key: y, effect: PreferNoSchedule}, "+startup+"], ignore: {taints: [startup]}", "")
		check := func() {
			t.Helper()
			for _, node := range c.Cluster.Nodes() {
				got := fmt.Sprintf("%s|%s|%s|%s|%v", node.Labels["a"], node.Labels["b"], node.Labels["c"], node.Labels["theirs"], taintKeys(node.Spec.Taints))
				if want := "2||3|kept|[theirs y]"; got != want {
					t.Errorf("%s has %s, want %s", node.Name, got, want)
				}
			}
		}
		c.keepingNodes(func() { c.apply(changed) })
		check()

		c.editNode(c.Cluster.Nodes()[0].Name, func(n *corev1.Node) { n.Labels["a"] = "drifted" })
		wantChanges(t, c.plan(changed), "nodes:live")
		c.apply(changed)
		check()
	})
}

func TestASG_LabelRemovedWithoutTheClusterIsOwedToItsNodes(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		c := runningASG(t, asgPool("labels: {a: b}", ""))
		connect := c.Engine.Connect
		c.Engine.Connect = nil
		if notes := c.plan(asgPool("", "")).Notes; !strings.Contains(strings.Join(notes, ""), "running nodes keep their labels") {
			t.Errorf("notes = %q", notes)
		}
		c.apply(asgPool("", ""))
		c.Engine.Connect = connect
		wantChanges(t, c.plan(asgPool("", "")), "nodes:live")
		c.apply(asgPool("", ""))
		if _, has := c.Cluster.Nodes()[0].Labels["a"]; has {
			t.Error("the node still has the label")
		}
	})
}

// kops#7902
func TestASG_OnlyNodesInFlightLeaveTheLoadBalancer(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		size := "size: {min: 8, max: 8}"
		c := runningASGWith(t, kubesim.Options{PodStopDelay: 20 * time.Second}, asgPool(size, asgOldImage), api(16, 12))
		c.apply(asgPool(size, ""))
		report := c.wantNoHarm()
		if report.MostCordoned != 2 || report.MostInstances != 10 {
			t.Errorf("%+v, want 2 nodes in flight and a surge of 2", report)
		}
		if report.Evictions != 16 {
			t.Errorf("%d evictions for 16 pods", report.Evictions)
		}
		c.wantImage(awssim.AL2023Image, 8)
	})
}

// eksctl#3397
func TestASG_BudgetThatNeverAllowsAnEviction(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		c := runningASG(t, asgPool("size: {desired: 1}", asgOldImage), api(1, 1))
		changed := asgPool("size: {desired: 1}, rollout: {drainTimeout: 3m}", "")
		old := c.Cluster.Nodes()[0].Name
		var waits []string
		var mu sync.Mutex
		c.Engine.Progress = func(e progress.Event) {
			mu.Lock()
			defer mu.Unlock()
			waits = append(waits, e.Node+" "+e.Detail)
		}
		err := c.try(changed, allow("budget-blocks"))
		wantError(t, err, old, "shop/api-", "PodDisruptionBudget shop/api", "poolwright abort")
		if !slices.ContainsFunc(waits, func(s string) bool {
			return strings.Contains(s, old) && strings.Contains(s, "PodDisruptionBudget shop/api")
		}) {
			t.Errorf("progress never named the node and the budget: %q", waits)
		}
		if slices.ContainsFunc(c.Cluster.Nodes(), func(n corev1.Node) bool { return n.Spec.Unschedulable }) {
			t.Error("a node is still cordoned")
		}
		statuses, err := c.Engine.Status(t.Context(), c.request(changed), false)
		must(t, err)
		if s := statuses.Pools[0]; !strings.Contains(s.Rollout, "1 node to go") || s.Outdated != 1 || *s.Ready != 2 {
			t.Errorf("status = %+v", s)
		}
		aborted, err := c.Engine.Abort(t.Context(), c.request(changed))
		must(t, err)
		if len(aborted) != 1 || aborted[0].Extra != 1 || len(c.Instances()) != 2 {
			t.Errorf("aborted %+v, leaving %d instances", aborted, len(c.Instances()))
		}
		c.wantNoHarm()
	})
}

// karpenter#2409
func TestASG_FullReservationWithNoSurge(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		w := newASGWith(t, harness.Options{AWS: awssim.Options{TerminateDelay: 20 * time.Second}})
		id := w.AddCapacityReservation(awssim.CapacityReservation{InstanceType: "m6i.large", Count: 4})
		file := func(image string) string {
			return asgPool(four+", rollout: {maxSurge: 0}", "capacityReservation: {id: "+id+"}, "+image)
		}
		c := attachCluster(w, file(asgOldImage), api(6, 4))
		c.SetHook(func(sandbox.Call) error {
			if g := c.Groups()[0]; g.Desired > 4 || g.Max > 4 {
				t.Errorf("the group asks for %d of at most %d", g.Desired, g.Max)
			}
			return nil
		})
		c.apply(file(""))
		c.wantNoHarm()
		c.wantImage(awssim.AL2023Image, 4)
	})
}

func TestASG_CanaryThatFails(t *testing.T) {
	t.Parallel()
	const quick = four + ", rollout: {readyTimeout: 3m}"
	for name, test := range map[string]struct {
		file, why string
		prepare   func(*asgCluster)
	}{
		"never joins":  {asgPool(quick+", machineTypes: [m5.large, c6i.large]", asgBrokenImage), "never joined the cluster", func(*asgCluster) {}},
		"no capacity":  {asgPool(quick+", machineTypes: [m7g.large]", ""), "sufficient m7g.large capacity", func(c *asgCluster) { c.SetSoldOut("m7g.large", true) }},
		"put off":      {asgPool(quick, asgBrokenImage), "never joined", func(c *asgCluster) { must(t, c.try(asgPool(quick, asgBrokenImage), noRoll)) }},
		"as successor": {asgPool(four+", rollout: {readyTimeout: 3m, strategy: successor}", asgBrokenImage), "never joined", func(*asgCluster) {}},
	} {
		harness.RunBubble(t, name, func(t *testing.T) {
			c := runningASG(t, asgPool(four, asgOldImage), api(6, 5))
			test.prepare(c)
			c.keepingNodes(func() { wantError(t, c.try(test.file), test.why, "taken back") })
			if report := c.wantNoHarm(); report.Evictions > 0 {
				t.Errorf("%d evictions", report.Evictions)
			}
			c.wantEmptyPlan(asgPool(four, asgOldImage))
			c.wantImage(awssim.OldAL2023Image, 4)
		})
	}
}

func TestASG_MissingImageIsFoundBeforeAnyNodeIsTouched(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		c := runningASG(t, asgPool(four, asgOldImage), api(6, 5))
		c.DeregisterImage(awssim.OldAL2023Image)
		c.ResetCalls()
		wantError(t, c.try(asgPool(four+", disk: {sizeGiB: 50}", asgOldImage)), awssim.OldAL2023Image+" is not available")
		wantError(t, c.try(asgPool(four, asgOldImage), rollNodes()), awssim.OldAL2023Image+" is not available")
		c.wantNoWrites()
	})
}

func TestASG_WrongClusterEndsNothing(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		c, other := runningASG(t, asgPool(four, asgOldImage), api(6, 5)), runningASG(t, asgPool("size: {desired: 0}", ""))
		c.Engine.Connect = other.Engine.Connect
		c.ResetCalls()
		wantError(t, c.try(asgPool(four, "")), "wrong cluster", "--context", "--no-roll")
		wantError(t, c.try(asgPool("size: {desired: 2}", asgOldImage)), "wrong cluster")
		wantError(t, c.try(asgPool(four, asgOldImage), destroy), "wrong cluster")
		c.Engine.Connect = nil
		wantError(t, c.try(asgPool(four, asgOldImage), destroy), "4 nodes would go undrained", "no kubeconfig")
		c.wantNoWrites()
	})
}

func TestASG_NodeWithNoProviderIDIsNotEnded(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		c := runningASG(t, asgPool(four, asgOldImage), api(8, 5))
		hidden := c.Cluster.Nodes()[0]
		c.editNode(hidden.Name, func(n *corev1.Node) { n.Spec.ProviderID = "" })
		wantError(t, c.try(asgPool(four, "")), hidden.Name, "spec.providerID")
		if lost := c.Cluster.Report().Lost; len(lost) > 0 {
			t.Errorf("lost %v", lost)
		}
	})
}

func TestASG_SecondRunIsToldWhoHoldsTheLease(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		c := runningASG(t, asgPool(four, asgOldImage), api(6, 5))
		c.Engine.LeaseDuration = 2 * time.Second
		var second error
		c.onFirst("TerminateInstanceInAutoScalingGroup", func() { second = c.try(asgPool(four, "")) })
		c.apply(asgPool(four, ""))
		if held, ok := errors.AsType[*kube.HeldError](second); !ok || !strings.Contains(held.Holder, "process") {
			t.Errorf("the second run got %v", second)
		}
		c.wantNoHarm()
	})
}

func TestASG_LosingTheLeaseStopsWrites(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		c := runningASGWith(t, kubesim.Options{BootDelay: 30 * time.Second}, asgPool("size: {desired: 6}", asgOldImage), api(6, 5))
		c.Engine.LeaseDuration = time.Second
		c.onFirst("SuspendProcesses", func() {
			leases := c.Cluster.Client().CoordinationV1().Leases("kube-system")
			for {
				lease, err := leases.Get(t.Context(), "poolwright", metav1.GetOptions{})
				must(t, err)
				lease.Spec.HolderIdentity = aws.String("someone else")
				if _, err := leases.Update(t.Context(), lease, metav1.UpdateOptions{}); err == nil {
					return
				}
			}
		})
		if err := c.try(asgPool("size: {desired: 6}", "")); !errors.Is(err, kube.ErrLeaseLost) {
			t.Fatalf("error = %v", err)
		}
		// The other holder never renews, so the next run waits it out.
		c.apply(asgPool("size: {desired: 6}", ""))
		c.wantNoHarm()
	})
}

func TestASG_WhatHappensMidRoll(t *testing.T) {
	t.Parallel()
	const size = "size: {min: 4, max: 8}"
	for name, test := range map[string]struct {
		happen func(*asgCluster)
		nodes  int
	}{
		"the autoscaler adds two": {func(c *asgCluster) {
			c.updateGroup(&autoscaling.UpdateAutoScalingGroupInput{DesiredCapacity: aws.Int32(int32(c.group().Desired + 2))})
		}, 6},
		"an old instance is lost": {func(c *asgCluster) { must(t, c.EndInstance(c.Instances()[3].ID)) }, 4},
	} {
		harness.RunBubble(t, name, func(t *testing.T) {
			c := runningASG(t, asgPool(size, asgOldImage))
			c.onFirst("TerminateInstanceInAutoScalingGroup", func() { test.happen(c) })
			c.apply(asgPool(size, ""))
			c.wantNoHarm()
			c.wantImage(awssim.AL2023Image, test.nodes)
		})
	}
}

func TestASG_FileRevertedMidRoll(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		for _, strategy := range []string{"native", "successor"} {
			spec := four + ", rollout: {strategy: " + strategy + "}"
			c := runningASG(t, asgPool(spec, asgOldImage), api(8, 6))
			before := c.instanceIDs()
			ctx, cancel := context.WithCancel(t.Context())
			c.onFirst("TerminateInstanceInAutoScalingGroup", cancel)
			_, err := c.Engine.Apply(ctx, c.request(asgPool(spec, "")), nil)
			wantError(t, err, "poolwright abort")

			c.apply(asgPool(spec, asgOldImage))
			c.wantNoHarm()
			c.wantImage(awssim.OldAL2023Image, 4)
			if kept := slices.DeleteFunc(c.instanceIDs(), func(id string) bool { return !slices.Contains(before, id) }); len(kept) < 3 {
				t.Errorf("%s: only %v of the first nodes were kept", strategy, kept)
			}
		}
	})
}

func TestASG_WorkloadWithNoBudgetKeepsAReadyPod(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		workloads := []kubesim.Workload{api(2, 0), {Kind: "StatefulSet", Namespace: "shop", Name: "db", Replicas: 2, CPU: "100m"}}
		c := runningASGWith(t, kubesim.Options{PodStartDelay: 30 * time.Second}, asgPool("size: {desired: 2}", asgOldImage), workloads...)
		c.apply(asgPool("size: {desired: 2}, rollout: {maxSurge: 100%, maxUnavailable: 1}", ""))
		c.wantNoHarm()
	})
}

func TestASG_VolumesDetachAndStayInTheirZone(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		db := kubesim.Workload{Kind: "StatefulSet", Namespace: "shop", Name: "db", Replicas: 1, CPU: "100m", Volume: true}
		// The one node is in one zone, so the canary lands in the other.
		c := runningASGWith(t, kubesim.Options{DetachDelay: 10 * time.Second}, asgPool("size: {desired: 1}", asgOldImage), db)
		zone := c.Instances()[0].Zone
		c.apply(asgPool("size: {desired: 1}", ""))
		c.wantNoHarm()
		c.wantImage(awssim.AL2023Image, 1)
		if got := c.Instances()[0].Zone; got != zone {
			t.Errorf("the node is in %s, and the volume in %s", got, zone)
		}
	})
}

func TestASG_PodThatToleratesTheCordon(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		everywhere := api(3, 2)
		everywhere.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
		c := runningASGWith(t, kubesim.Options{PodStopDelay: 10 * time.Second}, asgPool("size: {desired: 2}", asgOldImage), everywhere)
		c.apply(asgPool("size: {desired: 2}, rollout: {drainTimeout: 20s}", ""))
		c.wantNoHarm()
	})
}

func TestASG_AutoscaledPoolGrowsForSmallerMachines(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		big := api(6, 5)
		big.CPU = "1100m"
		for _, strategy := range []string{"native", "successor"} {
			file := func(machine string) string {
				return asgPool("size: {min: 2, max: 8}, machineTypes: ["+machine+"], rollout: {strategy: "+strategy+"}", "")
			}
			c := runningASG(t, file("m6i.xlarge"), big)
			c.apply(file("m6i.large"))
			c.wantNoHarm()
			c.wantImage(awssim.AL2023Image, 6)
		}
	})
}

func TestASG_RenameCarriesOverWhatTheFormatDoesNotModel(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		c := runningASG(t, asgPool("", ""), api(6, 5))
		name := aws.String("prod-web")
		c.updateGroup(&autoscaling.UpdateAutoScalingGroupInput{DesiredCapacity: aws.Int32(3), TerminationPolicies: []string{"OldestInstance"}})
		_, err := c.Clients.AutoScaling.PutLifecycleHook(t.Context(), &autoscaling.PutLifecycleHookInput{
			AutoScalingGroupName: name, LifecycleHookName: aws.String("bye"), LifecycleTransition: aws.String("autoscaling:EC2_INSTANCE_TERMINATING"),
		})
		must(t, err)
		_, err = c.Clients.AutoScaling.PutScheduledUpdateGroupAction(t.Context(), &autoscaling.PutScheduledUpdateGroupActionInput{
			AutoScalingGroupName: name, ScheduledActionName: aws.String("nightly"), Recurrence: aws.String("0 2 * * *"), DesiredCapacity: aws.Int32(2),
		})
		must(t, err)

		renamed := strings.Replace(asgPool("replaces: {name: web}", ""), "{name: web}", "{name: front}", 1)
		if r := c.plan(renamed); r.Action != plan.Replace || r.Nodes.Target != 3 {
			t.Errorf("%s with %d nodes, want a replacement with the live 3", r.Action, r.Nodes.Target)
		}
		c.apply(renamed)
		c.wantNoHarm()
		name = aws.String("prod-front")
		hooks, err := c.Clients.AutoScaling.DescribeLifecycleHooks(t.Context(), &autoscaling.DescribeLifecycleHooksInput{AutoScalingGroupName: name})
		must(t, err)
		schedules, err := c.Clients.AutoScaling.DescribeScheduledActions(t.Context(), &autoscaling.DescribeScheduledActionsInput{AutoScalingGroupName: name})
		must(t, err)
		if g := c.describeGroup(); *g.DesiredCapacity != 3 || g.TerminationPolicies[0] != "OldestInstance" || len(hooks.LifecycleHooks) != 1 || len(schedules.ScheduledUpdateGroupActions) != 1 {
			t.Errorf("%d hooks and %d schedules on\n%s", len(hooks.LifecycleHooks), len(schedules.ScheduledUpdateGroupActions), c.settings())
		}
	})
}

func TestASG_SuccessorChangesTheSpotShareWithDrains(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		c := runningASG(t, asgPool(four, ""), api(6, 5))
		c.apply(asgPool(four+", capacityType: spot, rollout: {strategy: successor}", ""))
		c.wantNoHarm()
	})
}

func TestASG_RollOnRequest(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		c, file := runningASG(t, asgPool(four, ""), api(6, 5)), asgPool(four, "")
		before, named := c.instanceIDs(), c.Instances()[1]
		must(t, c.try(file, rollNodes(named.PrivateDNSName)))
		if after := c.instanceIDs(); len(after) != 4 || slices.Contains(after, named.ID) || after[0] != before[0] || after[2] != before[3] {
			t.Errorf("rolling %s took %v to %v", named.ID, before, after)
		}
		before = c.instanceIDs()
		must(t, c.try(file, rollNodes()))
		if after := c.instanceIDs(); slices.ContainsFunc(after, func(id string) bool { return slices.Contains(before, id) }) {
			t.Errorf("rolling all took %v to %v", before, after)
		}
		c.wantNoHarm()
		c.wantEmptyPlan(file)
		wantError(t, c.try(file, rollNodes("nobody")), "--node nobody")
		wantError(t, c.try(asgPool(four+", tags: {a: b}", ""), rollNodes()), "apply it first")
	})
}

func TestASG_OthersCordonsAndSuspensionsStay(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		c := runningASG(t, asgPool(four, ""), api(4, 3))
		theirs := c.Cluster.Nodes()[0].Name
		c.editNode(theirs, func(n *corev1.Node) {
			n.Spec.Unschedulable = true
			n.Annotations = map[string]string{"cluster-autoscaler.kubernetes.io/scale-down-disabled": "true"}
		})
		_, err := c.Clients.AutoScaling.SuspendProcesses(t.Context(), &autoscaling.SuspendProcessesInput{AutoScalingGroupName: aws.String("prod-web"), ScalingProcesses: []string{"AZRebalance"}})
		must(t, err)
		must(t, c.try(asgPool(four, ""), rollNodes(c.Cluster.Nodes()[1].Name)))
		node, err := c.Cluster.Client().CoreV1().Nodes().Get(t.Context(), theirs, metav1.GetOptions{})
		must(t, err)
		if !node.Spec.Unschedulable || len(node.Annotations) != 1 || !slices.Equal(c.group().Suspended, []string{"AZRebalance"}) {
			t.Errorf("cordoned %t, annotations %v, suspended %v", node.Spec.Unschedulable, node.Annotations, c.group().Suspended)
		}
	})
}

func rollNodes(nodes ...string) option {
	return func(r *engine.Request) { r.Roll, r.Nodes = true, nodes }
}

func taintKeys(taints []corev1.Taint) []string {
	var keys []string
	for _, taint := range taints {
		keys = append(keys, taint.Key)
	}
	return slices.Sorted(slices.Values(keys))
}

// AWS would even out the zones with no drain as soon as the rollout let go.
func TestASG_AnyRollEndsWithEvenZonesAndFewMoves(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(rt *rapid.T) {
		rapid.SyncTest(rt, func(rt *rapid.T) {
			harness.StartClock(rt)
			from, to := rapid.IntRange(0, 9).Draw(rt, "from"), rapid.IntRange(0, 9).Draw(rt, "to")
			if rapid.Bool().Draw(rt, "same size") {
				to = from
			}
			subnets := rapid.SampledFrom([]string{"", "subnets: [{tags: {tier: '*'}}]"}).Draw(rt, "subnets")
			settings := rapid.SampledFrom([]string{"", "maxSurge: 1", "maxSurge: 0", "maxSurge: 3, maxUnavailable: 1", "maxSurge: 100%"}).Draw(rt, "rollout")
			var workloads []kubesim.Workload
			if min(from, to) > 1 {
				workloads = append(workloads, api(2*from, from))
			}
			c := runningASG(rt, asgPool(fmt.Sprintf("size: {desired: %d}", from), asgOldImage+", "+subnets), workloads...)
			c.apply(asgPool(fmt.Sprintf("size: {desired: %d}, rollout: {%s}", to, settings), subnets))
			if moves := c.wantNoHarm().Evictions; settings == "" && from == to && moves > 2*from*5/4 {
				rt.Errorf("%d moves for %d pods", moves, 2*from)
			}
			c.wantImage(awssim.AL2023Image, to)
		})
	})
}
