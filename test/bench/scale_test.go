//go:build peer

package bench

import (
	"errors"
	"strconv"
	"sync"
	"testing"

	"golang.org/x/time/rate"

	"github.com/poolwright/poolwright/internal/sandbox"
	awssim "github.com/poolwright/poolwright/internal/sandbox/aws"
	"github.com/poolwright/poolwright/test/harness"
)

// BenchmarkScalePlan plans 100 and 1,000 unchanged pools under AWS's rate limits.
func BenchmarkScalePlan(b *testing.B) {
	atBothSizes(b, func(b *testing.B, box *harness.Sandbox, u *user, _ int) float64 {
		u.apply(b)
		return repeat(b, 9, func() sample { return limited(b, box, u.plan) })
	})
}

// BenchmarkScaleCreate creates 100 and 1,000 pools under AWS's rate limits. Each
// needs a CreateLaunchTemplate call, so that call's rate sets a floor.
func BenchmarkScaleCreate(b *testing.B) {
	atBothSizes(b, func(b *testing.B, box *harness.Sandbox, u *user, count int) float64 {
		took := repeat(b, 1, func() sample { return limited(b, box, u.apply) })
		u.plan(b)
		floor := float64(count-writes.burst) / float64(writes.refill)
		b.ReportMetric(floor, "floor-s")
		reportRatio(b, took, floor, "x-floor")
		return took
	})
}

// atBothSizes compares the seconds that measure returns for 100 and 1,000 pools.
func atBothSizes(b *testing.B, measure func(b *testing.B, box *harness.Sandbox, u *user, count int) float64) {
	took := map[int]float64{}
	for _, count := range []int{pools, 10 * pools} {
		b.Run(strconv.Itoa(count), func(b *testing.B) {
			box := harness.StartSandbox(b, awssim.Options{GroupQuota: count})
			box.Cloud.SetLatency(latency)
			took[count] = measure(b, box, newUser(b, box.AWS, manyPools(count)), count)
			wantGroups(b, box.AWS, count)
			if count > pools {
				reportRatio(b, took[count], took[pools], "x-100-pools")
			}
		})
	}
}

// limited makes a run that starts with every bucket full.
func limited(b *testing.B, box *harness.Sandbox, run func(*testing.B) harness.Cost) sample {
	b.Helper()
	box.Cloud.ResetCalls()
	box.Cloud.SetHook(rateLimits())
	defer box.Cloud.SetHook(nil)
	s := sample{Cost: run(b)}
	for _, call := range box.Cloud.Calls() {
		if s.calls++; errors.Is(call.Err, sandbox.ErrThrottled) {
			s.throttled++
		}
	}
	return s
}

// limit is a token bucket: its size, and the tokens that it gains each second.
type limit struct {
	burst  int
	refill rate.Limit
}

// These are from https://docs.aws.amazon.com/ec2/latest/devguide/ec2-api-throttling.html.
var (
	reads      = limit{100, 20}
	writes     = limit{50, 5}
	exceptions = map[string]limit{
		"ec2:CreateLaunchTemplateVersion": {100, 5}, "ec2:ModifyLaunchTemplate": {100, 5},
		"ec2:CreateTags": {100, 10}, "ec2:DeleteTags": {100, 10},
	}
)

// rateLimits gives each action a bucket of its own, as EC2 does. The other
// services publish no sizes, so EC2's stand in for them.
func rateLimits() sandbox.Hook {
	var buckets sync.Map
	return func(call sandbox.Call) error {
		action := call.Service + ":" + call.Action
		l, special := exceptions[action]
		if !special && call.Writes {
			l = writes
		} else if !special {
			l = reads
		}
		if bucket, _ := buckets.LoadOrStore(action, rate.NewLimiter(l.refill, l.burst)); !bucket.(*rate.Limiter).Allow() {
			return sandbox.ErrThrottled
		}
		return nil
	}
}
