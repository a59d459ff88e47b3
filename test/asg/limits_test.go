package asg_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/poolwright/poolwright/internal/sandbox"
	awssim "github.com/poolwright/poolwright/internal/sandbox/aws"
	kubesim "github.com/poolwright/poolwright/internal/sandbox/kube"
)

// These tests hold the calls to AWS's limits, retries and trailing reads.

func TestAThrottledResizeDoesNotUndoAScaleUp(t *testing.T) {
	for name, c := range map[string]struct {
		file    string
		options []option
	}{
		"a higher min": {pool("size: {min: 3, max: 10}", ""), nil},
		"a surge":      {pool("", ""), []option{roll()}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newCluster(t, pool("", ""))
			var seen atomic.Bool
			w.SetHook(func(call sandbox.Call) error {
				if !call.Params.Has("DesiredCapacity") || seen.Swap(true) {
					return nil
				}
				w.updateGroup(&autoscaling.UpdateAutoScalingGroupInput{DesiredCapacity: new(int32(6))})
				return sandbox.ErrThrottled
			})
			must(t, w.try(c.file, c.options...))
			if !seen.Load() {
				t.Error("the count was never written")
			}
			w.wantNoHarm()
		})
	}
}

func TestATerminationWhoseReplyIsLostIsNotRepeated(t *testing.T) {
	const terminate = "TerminateInstanceInAutoScalingGroup"
	w := newWorld(t)
	w.apply(pool("size: {desired: 2}", ""))
	w.SetHook(sandbox.FailFirst(1, terminate, sandbox.ErrDropReply))
	w.apply(pool("size: {desired: 1}", ""), noDrain)
	if got := w.count(terminate); got != 1 {
		t.Errorf("%d terminations, want 1", got)
	}
}

func TestABusyGroupIsWaitedFor(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.apply(pool("", ""))
	w.SetHook(sandbox.FailFirst(4, "UpdateAutoScalingGroup", &sandbox.Error{Status: http.StatusInternalServerError, Code: "ResourceContention"}))
	w.apply(pool("size: {min: 2, max: 5}", ""))
}

func TestTargetGroupsMoveTenAtATime(t *testing.T) {
	w := newWorldWith(t, awssim.Options{TargetGroupDelay: 100 * time.Millisecond})
	var arns []string
	for i := range 24 {
		arns = append(arns, "'"+w.AddTargetGroup(fmt.Sprint("port-", i))+"'")
	}
	w.apply(pool("", "targetGroups: ["+strings.Join(arns[:12], ", ")+"]"))
	w.apply(pool("", "targetGroups: ["+strings.Join(arns[12:], ", ")+"]"))
}

func TestADetachWhoseReplyIsLost(t *testing.T) {
	w := newWorld(t)
	w.apply(pool("", "targetGroups: ['"+awssim.TargetGroupARN("web")+"']"))
	w.SetHook(sandbox.FailFirst(1, "DetachLoadBalancerTargetGroups", sandbox.ErrDropReply))
	w.apply(pool("", ""))
}

func TestARollOnRequestOutwaitsEC2sReads(t *testing.T) {
	w := newWorld(t)
	w.SetInstanceLag(150 * time.Millisecond)
	c := join(w, kubesim.Options{}, pool("", ""))
	before := c.instanceIDs()
	must(t, c.try(pool("", ""), roll()))
	if after := c.instanceIDs(); slices.ContainsFunc(after, func(id string) bool { return slices.Contains(before, id) }) {
		t.Errorf("rolling all took %v to %v", before, after)
	}
}

func TestTagsReachMachinesThatComeAndGoMeanwhile(t *testing.T) {
	c := newCluster(t, pool("", ""))
	c.SetInstanceLag(150 * time.Millisecond)
	c.onFirst("CreateTags", func() { must(t, c.EndInstance(c.instanceIDs()[0])) })
	c.apply(pool("tags: {team: web}", ""))
	for _, instance := range c.Instances() {
		if instance.Tags["team"] != "web" {
			t.Errorf("%s has the tags %v", instance.ID, instance.Tags)
		}
	}
}

func TestAFailedLaunchIsFoundBeyondAShortPage(t *testing.T) {
	w := newWorld(t)
	w.SetSoldOut("m6i.large", true)
	w.SetSoldOut("m5.large", true)
	w.SetPageSize(1)
	wantError(t, w.try(pool("machineTypes: [m6i.large, m5.large], rollout: {readyTimeout: 200ms}", "")), "do not have sufficient")
}

func TestDistributionSegmentsAreRefused(t *testing.T) {
	w, file := newWorld(t), pool("machineTypes: [m6i.large, m5.large]", "")
	w.apply(file)
	segments := []astypes.DistributionSegment{{TargetCapacityTypes: []astypes.TargetCapacityType{"capacity-block", "on-demand"}}}
	w.updateGroup(&autoscaling.UpdateAutoScalingGroupInput{
		MixedInstancesPolicy: &astypes.MixedInstancesPolicy{InstancesDistribution: &astypes.InstancesDistribution{DistributionSegments: segments}},
	})
	wantError(t, w.try(file), "distribution segments")
}

func TestOldTemplateVersions(t *testing.T) {
	w, file := newWorld(t), pool("labels: {a: b}", "")
	w.apply(pool("", ""))
	for range 201 {
		w.addVersion(&ec2types.RequestLaunchTemplateData{})
	}
	w.keepingNodes(func() { w.apply(file) })
	w.ResetCalls()
	w.wantEmptyPlan(file)
	if got := w.count("DescribeLaunchTemplateVersions"); got != 1 {
		t.Errorf("an unchanged plan read versions %d times, want once", got)
	}

	changed := pool("labels: {a: c}", "")
	w.SetHook(sandbox.FailFirst(1, "CreateLaunchTemplateVersion", &sandbox.Error{Code: "LaunchTemplateVersionLimitExceeded"}))
	wantError(t, w.try(changed), "prod-web", "delete-launch-template-versions")
	_, err := w.clients.EC2.DeleteLaunchTemplateVersions(t.Context(), &ec2.DeleteLaunchTemplateVersionsInput{
		LaunchTemplateName: new("prod-web"), Versions: []string{"2", "3", "202"},
	})
	must(t, err)
	w.keepingNodes(func() { w.apply(changed) })
}

func (w *world) count(action string) int {
	return len(slices.DeleteFunc(w.Calls(), func(call sandbox.Call) bool { return call.Action != action }))
}
