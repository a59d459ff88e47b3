package eks_test

import (
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"

	"github.com/poolwright/poolwright/internal/sandbox"
	awssim "github.com/poolwright/poolwright/internal/sandbox/aws"
)

func TestMaxUnavailableAboveTheMaximumIsRefusedAtPlan(t *testing.T) {
	t.Parallel()
	w := newWorld(t, awssim.Options{})
	w.wantError(w.try(pool("rollout: {maxUnavailable: 11}")), "spec.rollout.maxUnavailable", "at most 10")
	w.apply(pool("rollout: {maxUnavailable: 10}"))
	w.ResetCalls()
	w.wantError(w.try(pool("rollout: {maxUnavailable: 10}", "size: {min: 1, max: 1}")), "spec.rollout.maxUnavailable", "at most 1,")
	if writes := w.Writes(); len(writes) > 0 {
		t.Errorf("a refused plan wrote %v", writes)
	}
}

func TestAThrottledUpdateDoesNotUndoAScaleUp(t *testing.T) {
	t.Parallel()
	w := start(t, pool())
	var seen atomic.Bool
	w.SetHook(func(call sandbox.Call) error {
		if call.Action != "UpdateNodegroupConfig" || seen.Swap(true) {
			return nil
		}
		input := &autoscaling.SetDesiredCapacityInput{AutoScalingGroupName: new(w.group().Group), DesiredCapacity: new(int32(6))}
		if _, err := w.box.Clients.AutoScaling.SetDesiredCapacity(t.Context(), input); err != nil {
			t.Error(err)
		}
		return sandbox.ErrThrottled
	})
	w.apply(pool("size: {min: 3, max: 10}"))
	if got := len(w.group().Instances); got != 6 {
		t.Errorf("%d machines run, want all 6", got)
	}
	w.wantNoHarm()
}
