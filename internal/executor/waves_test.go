package executor_test

import (
	"context"
	"errors"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/poolwright/poolwright/api/v1"
	fake "github.com/poolwright/poolwright/internal/backend/backendtest"
	"github.com/poolwright/poolwright/internal/engine"
	kubesim "github.com/poolwright/poolwright/internal/sandbox/kube"
)

func inWave(wave int32) func(*v1.PoolSpec) { return func(s *v1.PoolSpec) { s.Rollout.Wave = wave } }

func neverNow(s *v1.PoolSpec) {
	s.Rollout.Window = &v1.Window{Schedule: "0 12 15 6 *", Duration: &metav1.Duration{Duration: time.Hour}}
}

func TestPoolsGoInRisingWaves(t *testing.T) {
	fake.Test(t, func(t *testing.T, cloud *fake.Cloud) {
		cloud.Create(fake.Pool("abandoned", 1), fake.Pool("prod", 1), fake.Pool("staging", 1))
		c := apply(fake.Pool("added", 1, inWave(10)), fake.Pool("prod", 1, newType, inWave(10)), fake.Pool("staging", 1, newType, inWave(2)))
		c.Prune = true
		c.mustRun(t, cloud)
		expectWrites(t, cloud, changes,
			"Apply staging", "Terminate staging", "Apply added", "Apply prod", "Terminate prod", "Terminate abandoned", "Delete abandoned")
	})
}

func TestARollOnRequestTakesEachWaveOnce(t *testing.T) {
	fake.Test(t, func(t *testing.T, cloud *fake.Cloud) {
		cloud.Create(fake.Pool("prod", 1), fake.Pool("staging", 1))
		c := apply(fake.Pool("prod", 1, inWave(1)), fake.Pool("staging", 1))
		c.Roll = true
		c.mustRun(t, cloud)
		expectWrites(t, cloud, []string{"Terminate"}, "Terminate staging", "Terminate prod")

		c.Nodes = []string{cloud.Get("prod").Instances[0].ID, cloud.Get("staging").Instances[0].ID}
		c.mustRun(t, cloud)
		expectWrites(t, cloud, []string{"Terminate"}, "Terminate staging", "Terminate prod", "Terminate staging", "Terminate prod")
	})
}

func TestAFailureOrAStopLeavesLaterWavesUntouched(t *testing.T) {
	for name, test := range map[string]struct {
		staging *v1.WorkerPool
		canary  bool
		want    string
	}{
		"a bad image":     {fake.Pool("staging", 2, fake.Type(fake.BrokenType)), false, "nothing was changed in wave 1 or later"},
		"a closed window": {fake.Pool("staging", 2, newType, neverNow), false, "window is closed"},
		"--stop-after":    {fake.Pool("staging", 2, newType), true, "stopped after the canary"},
	} {
		t.Run(name, func(t *testing.T) {
			fake.Test(t, func(t *testing.T, cloud *fake.Cloud) {
				cloud.Create(fake.Pool("prod", 1), fake.Pool("staging", 2))
				cloud.SetHook(func(call fake.Call) error {
					if call.Writes && call.CloudName != "staging" {
						t.Errorf("%s is of the second wave", call)
					}
					return nil
				})
				c := apply(test.staging, fake.Pool("prod", 2, fake.Label("a", "b"), inWave(1)), fake.Pool("added", 1, fake.OnHosts("hosts"), inWave(1)),
					fake.HostGroup("hosts", "kind", 1), fake.HostTemplate("kind", "small"))
				c.StopAfterCanary = test.canary
				expectError(t, c.run(t.Context(), cloud), test.want)
			})
		})
	}
}

func TestAReplacedDependencyStaysUntilTheLastWaveHasLeftIt(t *testing.T) {
	docs := func(nodeType string) command {
		return apply(fake.Pool("a", 1, fake.OnHosts("hosts"), inWave(1)), fake.Pool("b", 1, fake.OnHosts("hosts"), inWave(2)),
			fake.HostGroup("hosts", "kind", 2), fake.HostTemplate("kind", nodeType))
	}
	fake.Test(t, func(t *testing.T, cloud *fake.Cloud) {
		docs("small").mustRun(t, cloud)
		expectWrites(t, cloud, nil, "Apply kind", "Apply hosts", "Apply a", "Apply b")
		cloud.Deploy()
		docs("large").mustRun(t, cloud)
		expectWrites(t, cloud, []string{"Terminate", "Delete"}, "Terminate a", "Delete a", "Terminate b", "Delete b", "Delete hosts", "Delete kind")
	})
}

func TestNoWaveCountsOnRoomThatALaterOneAdds(t *testing.T) {
	for name, later := range map[string]*v1.WorkerPool{
		"a later wave":    fake.Pool("other", 1, inWave(1), fake.Label("runs", "api")),
		"a closed window": fake.Pool("other", 1, neverNow, newType, fake.Label("runs", "api")),
	} {
		t.Run(name, func(t *testing.T) {
			fake.Test(t, func(t *testing.T, cloud *fake.Cloud) {
				cloud.Create(fake.Pool("web", 1, fake.Label("runs", "api")), fake.Pool("other", 1))
				cloud.Deploy(kubesim.Workload{Name: "api", NodeSelector: map[string]string{"runs": "api"}})
				if err := apply(fake.Pool("web", 0, fake.Label("runs", "api")), later).run(t.Context(), cloud); !errors.Is(err, engine.ErrBlocked) {
					t.Errorf("got %v; want a blocker", err)
				}
				expectWrites(t, cloud, nil)
			})
		})
	}
}

func TestAPoolOutsideItsWindowHoldsUpNoOtherOfItsWave(t *testing.T) {
	fake.Test(t, func(t *testing.T, cloud *fake.Cloud) {
		cloud.Create(fake.Pool("a", 1), fake.Pool("b", 1))
		if err := apply(fake.Pool("a", 1, newType, neverNow), fake.Pool("b", 1, newType)).run(t.Context(), cloud); !engine.Stopped(err) {
			t.Errorf("got %v; want a stop", err)
		}
		expectWrites(t, cloud, changes, "Apply b", "Terminate b")
	})
}

func TestALaterWaveIsCheckedAgainBeforeItBegins(t *testing.T) {
	fake.Test(t, func(t *testing.T, cloud *fake.Cloud) {
		cloud.Create(fake.Pool("prod", 1, fake.Label("env", "prod")), fake.Pool("staging", 1))
		c := apply(fake.Pool("prod", 1, fake.Label("env", "prod"), newType, inWave(1)), fake.Pool("staging", 1, newType))
		c.afterPlan = func() {
			if err := cloud.Cluster.Add(kubesim.Workload{Name: "db", MinAvailable: 1, NodeSelector: map[string]string{"env": "prod"}}); err != nil {
				t.Error(err)
			}
		}
		expectError(t, c.run(t.Context(), cloud), "it has a blocker that the plan did not: budget-blocks")
		expectWrites(t, cloud, changes, "Apply staging", "Terminate staging")
	})
}

func TestACanaryThatIsAllOfItsPoolStillStopsTheLaterWaves(t *testing.T) {
	fake.Test(t, func(t *testing.T, cloud *fake.Cloud) {
		cloud.Create(fake.Pool("prod", 2), fake.Pool("staging", 1))
		c := apply(fake.Pool("prod", 2, newType, inWave(1)), fake.Pool("staging", 1, newType))
		c.StopAfterCanary = true
		if err := c.run(t.Context(), cloud); !engine.Stopped(err) {
			t.Errorf("got %v; want a stop", err)
		}
		expectWrites(t, cloud, changes, "Apply staging", "Terminate staging")
	})
}

func TestARolloutThatWasCutOffScalesAgainWhileAnEarlierWaveWaits(t *testing.T) {
	fake.Test(t, func(t *testing.T, cloud *fake.Cloud) {
		cloud.Create(fake.Pool("prod", 3), fake.Pool("staging", 1))
		prod := fake.Pool("prod", 3, newType, inWave(1))
		ctx, cancel := context.WithTimeout(t.Context(), fake.LaunchDelay/2)
		defer cancel()
		if err := apply(prod).run(ctx, cloud); err == nil || cloud.Get("prod").Paused == "" {
			t.Fatalf("got %v; want the roll cut off", err)
		}
		cloud.Deploy()
		expectError(t, apply(prod, fake.Pool("staging", 1, newType, neverNow)).run(t.Context(), cloud), "staging: its maintenance window is closed")
		expectWrites(t, cloud, changes)
		if left := cloud.Get("prod"); left.Paused != "" || left.Checkpoint == nil {
			t.Errorf("prod is left as %+v; want it scaling, and its rollout unfinished", left)
		}
		for _, node := range cloud.Cluster.Nodes() {
			if len(node.Spec.Taints) > 0 {
				t.Errorf("%s is left with %v", node.Name, node.Spec.Taints)
			}
		}
	})
}
