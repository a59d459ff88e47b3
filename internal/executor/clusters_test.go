package executor_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	fake "github.com/poolwright/poolwright/internal/backend/backendtest"
	"github.com/poolwright/poolwright/internal/engine"
	"github.com/poolwright/poolwright/internal/kube"
	"github.com/poolwright/poolwright/internal/progress"
	"github.com/poolwright/poolwright/internal/rollout"
)

const farAway = "far"

// far puts a pool in another region, and in another cluster of the same name.
func far(s *v1.PoolSpec) { s.ASG.Region, s.KubeContext = farAway, farAway }

// withTwoClusters runs a test with a cloud and a cluster for the pools that are far, and others for the rest.
func withTwoClusters(t *testing.T, test func(t *testing.T, e *engine.Engine, here, there *fake.Cloud)) {
	fake.Test(t, func(t *testing.T, here *fake.Cloud) {
		there := fake.New(t)
		cloudOf := func(name string) *fake.Cloud {
			if name == farAway {
				return there
			}
			return here
		}
		test(t, &engine.Engine{
			Open: func(_ context.Context, place v1.Place) (backend.Backend, error) {
				return cloudOf(place.Location).Backend(), nil
			},
			Connect: func(name string) (*kube.Client, error) { return kube.New(name, cloudOf(name).Cluster.Client()), nil },
			Timeout: timeout, LeaseDuration: 10 * time.Minute,
		}, here, there)
	})
}

// failing is a --verify that fails for one pool.
func failing(name string) func(context.Context, string, rollout.Stage, []string) error {
	return func(_ context.Context, pool string, _ rollout.Stage, _ []string) error {
		if pool == name {
			return errRefused
		}
		return nil
	}
}

func TestNoRolloutBeginsWhileAnotherClusterGoesBack(t *testing.T) {
	withTwoClusters(t, func(t *testing.T, e *engine.Engine, here, there *fake.Cloud) {
		here.Create(fake.Pool("bad", 2))
		there.Create(fake.Pool("first", 3, far), fake.Pool("second", 1, far))
		e.BeforeGoingBack = func(context.Context, v1.Object, error) { time.Sleep(20 * time.Minute) }
		c := apply(fake.Pool("bad", 2, newType), fake.Pool("first", 3, far, newType), fake.Pool("second", 1, far, newType))
		c.Verify = failing("prod/bad")
		if _, err := e.Apply(t.Context(), c.Request, nil); !errors.Is(err, engine.ErrRolledBack) {
			t.Fatalf("got %v; want it taken back", err)
		}
		there.ExpectInstances("first", 3, fake.NewType)
		there.ExpectInstances("second", 1, fake.OldType)
	})
}

func TestGoingBackNeedsNoOtherClustersCloud(t *testing.T) {
	withTwoClusters(t, func(t *testing.T, e *engine.Engine, here, there *fake.Cloud) {
		here.Create(fake.Pool("bad", 2))
		there.Create(fake.Pool("other", 1, far))
		e.BeforeGoingBack = func(context.Context, v1.Object, error) { there.Fail("List", errors.New("the token has expired")) }
		c := apply(fake.Pool("bad", 2, newType), fake.Pool("other", 1, far))
		c.Verify = failing("prod/bad")
		if _, err := e.Apply(t.Context(), c.Request, nil); !errors.Is(err, engine.ErrRolledBack) {
			t.Fatalf("got %v; want it taken back", err)
		}
		here.ExpectInstances("bad", 2, fake.OldType)
	})
}

func TestProgressTellsNamesakesApart(t *testing.T) {
	withTwoClusters(t, func(t *testing.T, e *engine.Engine, here, there *fake.Cloud) {
		here.Create(fake.Pool("web", 1))
		there.Create(fake.Pool("web", 1, far))
		var mu sync.Mutex
		var subjects []string
		e.Progress = func(event progress.Event) {
			mu.Lock()
			defer mu.Unlock()
			if event.Pool != "" && !slices.Contains(subjects, event.Pool) {
				subjects = append(subjects, event.Pool)
			}
		}
		_, err := e.Apply(t.Context(), apply(fake.Pool("web", 1, newType), fake.Pool("web", 1, far, newType), fake.Pool("added", 1)).Request, nil)
		if err != nil || len(subjects) != 3 || !slices.Contains(subjects, "prod/added") || !slices.Contains(subjects, "prod/web (asg/far)") {
			t.Errorf("got %v, and progress about %q", err, subjects)
		}
	})
}

func TestAnEarlierWaveThatCannotBeSeenBlocksTheLaterOnes(t *testing.T) {
	for name, staging := range map[string]*v1.WorkerPool{"a pool that looks done": fake.Pool("staging", 1, far), "a new pool": fake.Pool("added", 1, far)} {
		t.Run(name, func(t *testing.T) {
			withTwoClusters(t, func(t *testing.T, e *engine.Engine, here, there *fake.Cloud) {
				here.Create(fake.Pool("web", 1))
				there.Create(fake.Pool("staging", 1, far))
				c := apply(fake.Pool("web", 1, newType, inWave(1)), staging)
				connect := e.Connect
				e.Connect = func(name string) (*kube.Client, error) {
					if name == farAway {
						return nil, errors.New("no route to host")
					}
					return connect(name)
				}
				if _, err := e.Apply(t.Context(), c.Request, nil); !errors.Is(err, engine.ErrBlocked) {
					t.Errorf("got %v; want a blocker", err)
				}
				expectWrites(t, here, nil)

				c.Allow = v1.Allowances{string(v1.NotChecked)}
				if _, err := e.Apply(t.Context(), c.Request, nil); err != nil {
					t.Error(err)
				}
				here.ExpectInstances("web", 1, fake.NewType)
			})
		})
	}
}

func TestAnEarlierWaveWithNothingToDoBlocksNoOther(t *testing.T) {
	withTwoClusters(t, func(t *testing.T, e *engine.Engine, here, there *fake.Cloud) {
		here.Create(fake.Pool("web", 1))
		there.Create(fake.Pool("staging", 1, far))
		if _, err := e.Apply(t.Context(), apply(fake.Pool("web", 1, newType, inWave(1)), fake.Pool("staging", 1, far)).Request, nil); err != nil {
			t.Error(err)
		}
		here.ExpectInstances("web", 1, fake.NewType)
	})
}
