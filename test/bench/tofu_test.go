//go:build peer

package bench

import (
	"testing"

	"github.com/poolwright/poolwright/test/harness"
)

const pools = 100

// BenchmarkPlan plans 100 unchanged pools on moto. Each side plans what it made.
func BenchmarkPlan(b *testing.B) {
	var theirs float64
	b.Run("opentofu", func(b *testing.B) {
		moto, u := onMoto(b)
		tofu := tofuFor(b, moto, u)
		tofu.Run(b, 0, "apply", "-auto-approve", "-parallelism=100")
		wantGroups(b, moto.AWS, pools)
		plan := func(b *testing.B) harness.Cost { return tofu.Measure(b, "plan", "-detailed-exitcode") }
		theirs = repeat(b, 3, func() sample { return counted(b, moto.AWS, plan) })
	})
	b.Run("poolwright", func(b *testing.B) {
		moto, u := onMoto(b)
		u.apply(b)
		wantGroups(b, moto.AWS, pools)
		ours := repeat(b, 15, func() sample { return counted(b, moto.AWS, u.plan) })
		reportRatio(b, theirs, ours, "x-faster")
	})
}

// BenchmarkCreate creates 100 pools on moto.
func BenchmarkCreate(b *testing.B) {
	var theirs float64
	b.Run("opentofu", func(b *testing.B) {
		moto, u := onMoto(b)
		tofu := tofuFor(b, moto, u)
		tofu.Run(b, 0, "plan") // This brings the provider into the page cache.
		apply := func(b *testing.B) harness.Cost { return tofu.Measure(b, "apply", "-auto-approve") }
		theirs = repeat(b, 1, func() sample { return counted(b, moto.AWS, apply) })
		wantGroups(b, moto.AWS, pools)
		tofu.Run(b, 0, "plan", "-detailed-exitcode")
	})
	b.Run("poolwright", func(b *testing.B) {
		moto, u := onMoto(b)
		ours := repeat(b, 5, func() sample {
			moto.Reset(b)
			s := counted(b, moto.AWS, u.apply)
			wantGroups(b, moto.AWS, pools)
			u.plan(b)
			return s
		})
		reportRatio(b, theirs, ours, "x-faster")
	})
}

// onMoto gives one side a moto of its own. It has moto load its services, which
// it does on first use, so that neither side pays for that.
func onMoto(b *testing.B) (*harness.Moto, *user) {
	moto := harness.StartMoto(b)
	newUser(b, moto.AWS, manyPools(1)).apply(b)
	moto.Reset(b)
	moto.SetLatency(b, latency)
	return moto, newUser(b, moto.AWS, manyPools(pools))
}

// tofuFor gives OpenTofu the user's pools as "render terraform" writes them: a
// launch template and a group each. Their images, subnets and user data are
// already worked out, which spares OpenTofu the lookups that Poolwright makes.
func tofuFor(b *testing.B, moto *harness.Moto, u *user) *harness.Tofu {
	tofu := harness.NewTofu(b, "aws", moto.Env())
	u.run(b, "render", "terraform", "--dir", tofu.Dir)
	return tofu
}
