package executor_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/poolwright/poolwright/api/v1"
	fake "github.com/poolwright/poolwright/internal/backend/backendtest"
	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/executor"
	"github.com/poolwright/poolwright/internal/progress"
	"github.com/poolwright/poolwright/internal/retry"
	"github.com/poolwright/poolwright/internal/rollout"
	"github.com/poolwright/poolwright/internal/sandbox"
	kubesim "github.com/poolwright/poolwright/internal/sandbox/kube"
)

var (
	crashing = kubesim.Fault{RestartEvery: 10 * time.Second}
	unready  = kubesim.Fault{Unready: true}
	shop     = kubesim.Workload{Name: "shop", Replicas: 8, CPU: "200m", MinAvailable: 6}
	cni      = kubesim.Workload{Name: "cni", Kind: kubesim.DaemonSet}
)

// roll is a pool of four nodes with workloads on it, and the ways to change it.
type roll struct {
	*testing.T
	cloud   *fake.Cloud
	options []fake.Option
	before  fake.Resource
	// ready is how many Ready pods each app had.
	ready map[string]int
}

var strategies = map[string]fake.Option{"in place": func(*v1.PoolSpec) {}, "into a successor": fake.Managed}

func newRoll(t *testing.T, cloud *fake.Cloud, workloads []kubesim.Workload, options ...fake.Option) *roll {
	r := &roll{T: t, cloud: cloud, options: options}
	cloud.Create(r.doc())
	cloud.Deploy(workloads...)
	r.before, r.ready = cloud.Get("web"), r.countReady()
	return r
}

// eachStrategy runs a test on a roll in place, and on one into a successor.
func eachStrategy(t *testing.T, workloads []kubesim.Workload, test func(*roll), options ...fake.Option) {
	t.Parallel()
	for name, strategy := range strategies {
		t.Run(name, func(t *testing.T) {
			fake.Test(t, func(t *testing.T, cloud *fake.Cloud) {
				test(newRoll(t, cloud, workloads, append([]fake.Option{strategy}, options...)...))
			})
		})
	}
}

func (r *roll) doc(more ...fake.Option) *v1.WorkerPool {
	return fake.Pool("web", 4, slices.Concat(r.options, more)...)
}

func (r *roll) command() command { return apply(r.doc(newType)) }

func (r *roll) run(c command) error { return c.run(r.Context(), r.cloud) }

// failOnNew gives the pods of an app, or of all, a fault on the new machines while when says so. When may be nil.
func (r *roll) failOnNew(app string, fault kubesim.Fault, when *atomic.Bool) {
	r.cloud.Cluster.SetFaults(func(pod *corev1.Pod, on sandbox.Machine) kubesim.Fault {
		if on.Type == fake.NewType && (app == "" || pod.Labels["app"] == app) && (when == nil || when.Load()) {
			return fault
		}
		return kubesim.Fault{}
	})
}

// after runs do once, when so many instances have been ended.
func (r *roll) after(ended int, do func()) {
	once := sync.OnceFunc(do)
	r.cloud.SetHook(func(fake.Call) error {
		if len(r.cloud.Writes("Terminate")) >= ended {
			once()
		}
		return nil
	})
}

func (r *roll) countReady() map[string]int {
	ready := map[string]int{}
	for _, pod := range r.cloud.Cluster.Pods() {
		if cluster.PodReady(cluster.NewPod(&pod)) && pod.DeletionTimestamp == nil {
			ready[pod.Labels["app"]]++
		}
	}
	return ready
}

func (r *roll) expectWhole() {
	r.Helper()
	now := r.countReady()
	for app, had := range r.ready {
		if now[app] < had {
			r.Errorf("%s has %d Ready pods, and had %d", app, now[app], had)
		}
	}
}

// expectOnly wants one pool, of four nodes of this type, and nothing else left behind.
func (r *roll) expectOnly(machineType string) {
	r.Helper()
	r.cloud.ExpectClean()
	pools := r.cloud.Resources()
	if len(pools) != 1 || pools[0].MachineType != machineType || pools[0].Bounds != r.before.Bounds {
		r.Fatalf("the cloud has %+v; want one pool that launches %s, with the bounds %v", pools, machineType, r.before.Bounds)
	}
	r.cloud.ExpectInstances(pools[0].CloudName, 4, machineType)
}

func (r *roll) expectRolledBack(err error, texts ...string) {
	r.Helper()
	if !errors.Is(err, executor.ErrRolledBack) {
		r.Fatalf("got %v; want a rollout that was taken back", err)
	}
	for _, text := range texts {
		expectError(r.T, err, text)
	}
	r.expectOnly(fake.OldType)
	r.expectWhole()
}

func (r *roll) expectOldNodesKept() {
	r.Helper()
	if now := r.cloud.Get("web").Instances; !slices.Equal(now, r.before.Instances) {
		r.Errorf("the pool has %v; want the instances that it had, %v", now, r.before.Instances)
	}
}

func (r *roll) mustRoll(c command) {
	r.Helper()
	if err := r.run(c); err != nil {
		r.Fatal(err)
	}
	r.expectOnly(fake.NewType)
}

func (r *roll) patchShop(patch string) {
	deployments := r.cloud.Cluster.Client().AppsV1().Deployments(metav1.NamespaceDefault)
	if _, err := deployments.Patch(r.Context(), "shop", types.StrategicMergePatchType, []byte(patch), metav1.PatchOptions{}); err != nil {
		r.Error(err)
	}
}

func TestADaemonSetThatNeverStartsCostsNoPod(t *testing.T) {
	eachStrategy(t, []kubesim.Workload{cni, shop}, func(r *roll) {
		r.failOnNew("cni", unready, nil)
		r.expectRolledBack(r.run(r.command()), "DaemonSet/default/cni")
		r.expectOldNodesKept()
		if evictions := r.cloud.Cluster.Report().Evictions; evictions > 0 {
			r.Errorf("%d pods were evicted", evictions)
		}
	})
}

func TestAStartupTaintIsWaitedOut(t *testing.T) {
	agent := kubesim.Workload{Name: "agent", Kind: kubesim.DaemonSet, LiftsTaint: "agent-not-ready"}
	tainted := func(s *v1.PoolSpec) {
		s.Taints, s.Ignore.Taints = []v1.Taint{{Key: agent.LiftsTaint, Effect: v1.NoSchedule}}, []string{agent.LiftsTaint}
	}
	t.Run("until it is lifted", func(t *testing.T) {
		eachStrategy(t, []kubesim.Workload{agent, shop}, func(r *roll) {
			r.failOnNew("agent", kubesim.Fault{StartDelay: 4 * time.Minute}, nil)
			r.mustRoll(r.command())
			r.expectWhole()
		}, tainted)
	})
	t.Run("but not for ever", func(t *testing.T) {
		eachStrategy(t, []kubesim.Workload{agent, shop}, func(r *roll) {
			stays := func(s *v1.PoolSpec) { s.Taints[0].Key, s.Ignore.Taints[0] = "stays", "stays" }
			r.expectRolledBack(r.run(apply(r.doc(newType, stays))), "still has the taint stays:NoSchedule")
			r.expectOldNodesKept()
		}, tainted)
	})
}

func TestPodsThatFailOnTheCanaryCostOneNodesPodsForAWhile(t *testing.T) {
	for name, test := range map[string]struct {
		fault  kubesim.Fault
		texts  []string
		within time.Duration
	}{
		"a crash loop":     {crashing, []string{"CrashLoopBackOff", "restarted 3 times", "Back-off restarting"}, 3 * time.Minute},
		"a failing probe ": {unready, []string{"was not Ready within 10m", "Readiness probe failed"}, 13 * time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			eachStrategy(t, []kubesim.Workload{shop, {Name: "lone"}}, func(r *roll) {
				r.failOnNew("", test.fault, nil)
				started := time.Now()
				r.expectRolledBack(r.run(r.command()), append(test.texts, "Deployment/default/", "the pod default/", " on i-")...)
				r.expectOldNodesKept()
				if fewest, took := r.cloud.Cluster.Report().FewestReady["default/shop"], time.Since(started); fewest < 6 || took > test.within {
					r.Errorf("shop fell to %d Ready pods, and it all took %s", fewest, took)
				}
			}, fake.Window(2, 0))
		})
	}
}

func TestPodsThatCrashDuringTheSoakCostNoOldNode(t *testing.T) {
	eachStrategy(t, []kubesim.Workload{shop}, func(r *roll) {
		var late atomic.Bool
		r.failOnNew("", crashing, &late)
		c, crash := r.command(), sync.OnceFunc(func() {
			time.AfterFunc(100*time.Second, func() { late.Store(true); r.failOnNew("", crashing, &late) })
		})
		c.progress = func(event progress.Event) {
			if event.Stage == progress.Soaking {
				crash()
			}
		}
		r.expectRolledBack(r.run(c), "CrashLoopBackOff")
		r.expectOldNodesKept()
	})
}

func TestPodsThatCrashLateInTheRollTakeItAllBack(t *testing.T) {
	eachStrategy(t, []kubesim.Workload{shop}, func(r *roll) {
		r.after(3, func() { r.failOnNew("", crashing, nil) })
		r.expectRolledBack(r.run(r.command()), "Deployment/default/shop")
	})
}

func TestNodesThatFailAfterTheCanaryTakeItAllBack(t *testing.T) {
	eachStrategy(t, []kubesim.Workload{shop}, func(r *roll) {
		r.after(2, func() {
			for _, node := range r.cloud.Cluster.Nodes() {
				r.cloud.Cluster.SetReady(node.Name, node.Labels[corev1.LabelInstanceTypeStable] != fake.NewType)
			}
		})
		r.expectRolledBack(r.run(r.command()), "is not Ready", "new nodes are not usable")
	})
}

func TestGoingBackBeginsWhenNewNodesHaveUsedUpTheSurge(t *testing.T) {
	eachStrategy(t, []kubesim.Workload{shop, {Name: "other", Replicas: 8}}, func(r *roll) {
		c := r.command()
		c.Verify = func(_ context.Context, _ string, stage rollout.Stage, _ []string) error {
			if stage == rollout.AtEnd {
				r.failOnNew("shop", crashing, nil)
				return errRefused
			}
			return nil
		}
		r.expectRolledBack(r.run(c))
	}, fake.Window(0, 1))
}

func TestGoingBackUndoesLabelsAndGrowth(t *testing.T) {
	eachStrategy(t, []kubesim.Workload{shop}, func(r *roll) {
		r.after(3, func() { r.failOnNew("", crashing, nil) })
		larger := func(s *v1.PoolSpec) { s.Size = v1.Size{Min: 6, Max: new(int32(12))} }
		r.expectRolledBack(r.run(apply(r.doc(newType, larger, fake.Label("tier", "new")))))
		for _, node := range r.cloud.Cluster.Nodes() {
			if node.Labels["tier"] != "old" {
				r.Errorf("%s has the labels %v", node.Name, node.Labels)
			}
		}
		writes := len(r.cloud.Writes())
		if err := r.run(apply(r.doc())); err != nil || len(r.cloud.Writes()) > writes {
			r.Errorf("the file from before got %v, and the writes %v", err, r.cloud.Writes()[writes:])
		}
	}, fake.Autoscaled(2, 9), fake.Label("tier", "old"))
}

func TestAQuorumWithNoBudgetLosesOneMemberAtATime(t *testing.T) {
	eachStrategy(t, []kubesim.Workload{{Name: "etcd", Kind: kubesim.StatefulSet, Replicas: 4, CPU: "1500m"}}, func(r *roll) {
		r.failOnNew("", kubesim.Fault{StartDelay: time.Minute}, nil)
		r.mustRoll(r.command())
		if fewest := r.cloud.Cluster.Report().FewestReady["default/etcd"]; fewest != 3 {
			r.Errorf("the members fell to %d", fewest)
		}
	}, fake.Window(3, 0))
}

func TestADrainedNodeWaitsForItsOwnShareOfAWorkload(t *testing.T) {
	const replicas, perNode = 8, 2
	for kind, overlaps := range map[string]bool{kubesim.Deployment: true, kubesim.StatefulSet: false} {
		t.Run(kind, func(t *testing.T) {
			eachStrategy(t, []kubesim.Workload{{Name: "shop", Kind: kind, Replicas: replicas, CPU: "200m", MinAvailable: 1}}, func(r *roll) {
				delays := map[types.UID]time.Duration{} // Each pod is slower than the last.
				r.cloud.Cluster.SetFaults(func(pod *corev1.Pod, on sandbox.Machine) kubesim.Fault {
					if on.Type == fake.NewType && delays[pod.UID] == 0 {
						delays[pod.UID] = time.Duration(len(delays)+1) * 30 * time.Second
					}
					return kubesim.Fault{StartDelay: delays[pod.UID]}
				})
				var overlapped atomic.Bool
				r.cloud.SetHook(func(call fake.Call) error {
					if call.Method != "Terminate" {
						return nil
					}
					cordoned := slices.DeleteFunc(r.cloud.Cluster.Nodes(), func(node corev1.Node) bool { return !node.Spec.Unschedulable })
					missing := replicas - r.countReady()["shop"]
					if missing > perNode*(len(cordoned)-1) {
						r.Errorf("one of %d kept nodes is ended while %d pods are missing", len(cordoned), missing)
					}
					overlapped.CompareAndSwap(false, missing > 0)
					return nil
				})
				r.mustRoll(r.command())
				if overlapped.Load() != overlaps {
					r.Errorf("a node went while a later drain's pods were starting: %v; want %v", overlapped.Load(), overlaps)
				}
			}, fake.Window(3, 0))
		})
	}
}

func TestWhatIsNotTheNewNodesDoingCausesNoGoingBack(t *testing.T) {
	t.Run("slow starters", func(t *testing.T) {
		eachStrategy(t, []kubesim.Workload{shop}, func(r *roll) {
			r.failOnNew("", kubesim.Fault{StartDelay: 9 * time.Minute}, nil)
			r.mustRoll(r.command())
			r.expectWhole()
		})
	})
	t.Run("a scale-down", func(t *testing.T) {
		eachStrategy(t, []kubesim.Workload{{Name: "shop", Replicas: 12}}, func(r *roll) {
			r.after(1, func() { r.patchShop(`{"spec": {"replicas": 3}}`) })
			r.mustRoll(r.command())
		})
	})
	t.Run("a workload that was down already", func(t *testing.T) {
		eachStrategy(t, []kubesim.Workload{shop, {Name: "broken", Replicas: 2}}, func(r *roll) {
			r.cloud.Cluster.SetFaults(func(pod *corev1.Pod, _ sandbox.Machine) kubesim.Fault {
				return map[string]kubesim.Fault{"broken": crashing}[pod.Labels["app"]]
			})
			r.mustRoll(r.command())
		})
	})
	t.Run("a reclaim of every new node", func(t *testing.T) {
		eachStrategy(t, []kubesim.Workload{shop}, func(r *roll) {
			r.after(2, func() {
				for _, pool := range r.cloud.Resources() {
					r.cloud.Edit(pool.CloudName, func(pool *fake.Resource) {
						pool.Instances = slices.DeleteFunc(pool.Instances, func(i fake.Instance) bool { return i.MachineType == fake.NewType })
					})
				}
				r.cloud.Cluster.ResetReport()
			})
			r.mustRoll(r.command())
			r.expectWhole()
		})
	})
	t.Run("a bad deploy", func(t *testing.T) {
		eachStrategy(t, []kubesim.Workload{{Name: "shop", Replicas: 8}}, func(r *roll) {
			r.cloud.Cluster.SetFaults(func(pod *corev1.Pod, _ sandbox.Machine) kubesim.Fault {
				return map[string]kubesim.Fault{"bad": crashing}[pod.Spec.Containers[0].Image]
			})
			r.after(1, func() {
				r.patchShop(`{"spec": {"template": {"spec": {"containers": [{"name": "shop", "image": "bad"}]}}}}`)
			})
			err := r.run(r.command())
			if rollout.NewNodesFailed(err) || errors.Is(err, executor.ErrRolledBack) {
				r.Fatalf("the new nodes were blamed: %v", err)
			}
			r.patchShop(`{"spec": {"template": {"spec": {"containers": [{"name": "shop", "image": "shop"}]}}}}`)
			r.mustRoll(r.command())
		})
	})
}

func TestAKeptNodeDoesNotWaitForEverOnALaunchThatFails(t *testing.T) {
	eachStrategy(t, []kubesim.Workload{{Name: "shop", Replicas: 8}}, func(r *roll) {
		// The cloud runs out of machines, and from then on no new pod starts anywhere.
		r.after(1, func() {
			pools := r.cloud.Resources()
			r.cloud.Edit(pools[len(pools)-1].CloudName, func(pool *fake.Resource) { pool.MachineType = fake.SoldOutType })
			r.patchShop(`{"spec": {"template": {"spec": {"containers": [{"name": "shop", "image": "bad"}]}}}}`)
		})
		r.cloud.Cluster.SetFaults(func(pod *corev1.Pod, _ sandbox.Machine) kubesim.Fault {
			return kubesim.Fault{Unready: pod.Spec.Containers[0].Image == "bad"}
		})
		ctx, cancel := context.WithTimeout(r.Context(), 2*time.Hour)
		defer cancel()
		expectError(r.T, r.command().run(ctx, r.cloud), fake.SoldOutReason)
		r.expectNodesOpen()
	}, fake.Window(2, 0))
}

func TestSettingsThatAreRefusedHalfWayArePutBack(t *testing.T) {
	fake.Test(t, func(t *testing.T, cloud *fake.Cloud) {
		r := newRoll(t, cloud, nil)
		cloud.SetHook(func(call fake.Call) error {
			if call.Method != "Apply" {
				return nil
			}
			cloud.Edit("web", func(pool *fake.Resource) { pool.MachineType = fake.NewType })
			return errRefused
		})
		expectError(t, r.run(r.command()), errRefused.Error())
		r.expectOnly(fake.OldType)
	})
}

func TestAnExemptWorkloadFailsNoGate(t *testing.T) {
	eachStrategy(t, []kubesim.Workload{shop, {Name: "flaky", Replicas: 4}}, func(r *roll) {
		r.failOnNew("flaky", crashing, nil)
		c := r.command()
		c.Allow = v1.Allowances{"unhealthy:Deployment/default/flaky"}
		r.mustRoll(c)
	})
}

func TestOnFailureStopLeavesItToTheUser(t *testing.T) {
	eachStrategy(t, []kubesim.Workload{shop}, func(r *roll) {
		r.failOnNew("", crashing, nil)
		c := r.command()
		if err := r.run(c); !rollout.NewNodesFailed(err) || errors.Is(err, executor.ErrRolledBack) {
			r.Fatalf("got %v; want the new nodes blamed, and nothing taken back", err)
		}
		r.expectNodesOpen()

		c.Rollback = true
		if err := r.run(c); err != nil {
			r.Fatal(err)
		}
		r.expectOnly(fake.OldType)
		r.expectWhole()
	}, func(s *v1.PoolSpec) { s.Rollout.OnFailure = v1.OnFailureStop })
}

func (r *roll) expectNodesOpen() {
	r.Helper()
	for _, node := range r.cloud.Cluster.Nodes() {
		if node.Spec.Unschedulable || len(node.Spec.Taints) > 0 || node.Annotations[cluster.RolloutAnnotation] != "" {
			r.Errorf("%s is left with %+v", node.Name, node.Spec)
		}
	}
}

func TestStopAfterCanary(t *testing.T) {
	stop := func(r *roll) {
		c := r.command()
		c.StopAfterCanary = true
		for range 2 {
			if err := r.run(c); !errors.Is(err, rollout.ErrStoppedAfterCanary) {
				r.Fatalf("got %v; want a stop after the canary", err)
			}
		}
		r.expectNodesOpen()
		r.expectWhole()
		var types []string
		for _, pool := range r.cloud.Resources() {
			for _, instance := range pool.Instances {
				types = append(types, instance.MachineType)
			}
			if pool.Paused != "" {
				r.Errorf("the scaling of %s is paused", pool.CloudName)
			}
		}
		if slices.Sort(types); strings.Join(types, " ") != "new old old old" {
			r.Errorf("the instances are %v", types)
		}
	}
	t.Run("and go on", func(t *testing.T) {
		eachStrategy(t, []kubesim.Workload{shop}, func(r *roll) {
			stop(r)
			r.mustRoll(r.command())
		}, fake.Window(2, 0))
	})
	t.Run("and go back", func(t *testing.T) {
		eachStrategy(t, []kubesim.Workload{shop}, func(r *roll) {
			stop(r)
			c := r.command()
			c.Rollback = true
			if err := r.run(c); err != nil {
				r.Fatal(err)
			}
			r.expectOnly(fake.OldType)
			r.expectWhole()
		}, fake.Window(2, 0))
	})
}

func TestVerifyIsAGate(t *testing.T) {
	for failing, newNodes := range map[rollout.Stage][]int{rollout.AfterCanary: {1}, rollout.AtEnd: {1, 4}} {
		t.Run(string(failing), func(t *testing.T) {
			eachStrategy(t, []kubesim.Workload{shop}, func(r *roll) {
				var seen []int
				c := r.command()
				c.Verify = func(_ context.Context, _ string, stage rollout.Stage, nodes []string) error {
					seen = append(seen, len(nodes))
					return map[rollout.Stage]error{failing: errRefused}[stage]
				}
				r.expectRolledBack(r.run(c), errRefused.Error())
				if !slices.Equal(seen, newNodes) {
					r.Errorf("it was called with %v new nodes; want %v", seen, newNodes)
				}
			})
		})
	}
}

func TestGoingBackStopsIfTheOldKindOfNodeFailsToo(t *testing.T) {
	eachStrategy(t, []kubesim.Workload{cni, shop}, func(r *roll) {
		c := r.command()
		c.Verify = func(_ context.Context, _ string, stage rollout.Stage, _ []string) error {
			if stage == rollout.AtEnd {
				r.cloud.Cluster.SetFaults(func(_ *corev1.Pod, on sandbox.Machine) kubesim.Fault {
					return kubesim.Fault{Unready: on.Type == fake.OldType}
				})
				return errRefused
			}
			return nil
		}
		for range 2 {
			if err := r.run(c); err == nil || errors.Is(err, executor.ErrRolledBack) {
				r.Fatalf("got %v; want going back to stop", err)
			}
			r.expectWhole()
		}
		r.cloud.Cluster.SetFaults(nil)
		r.expectRolledBack(r.run(c))
	})
}

func TestDeleteUnreadyGetsARevertedFilePastCrashedPods(t *testing.T) {
	eachStrategy(t, []kubesim.Workload{shop}, func(r *roll) {
		r.mustRoll(r.command())
		r.failOnNew("", crashing, nil)
		c := apply(r.doc())
		c.DeleteUnready = true
		if err := r.run(c); err != nil {
			r.Fatal(err)
		}
		r.expectOnly(fake.OldType)
		r.expectWhole()
	})
}

func TestNothingIsWrittenWithoutThePermissionsToGoBack(t *testing.T) {
	eachStrategy(t, []kubesim.Workload{shop}, func(r *roll) {
		r.cloud.Cluster.Deny(kubesim.Permission{Verb: "delete", Resource: "pods"})
		expectError(r.T, r.run(r.command()), "does not let these credentials delete pods")
		expectWrites(r.T, r.cloud, nil)
	})
}

func TestAnOutageIsOutlasted(t *testing.T) {
	// away fails calls for three minutes from each 40th on.
	away := func(failure error) func() error {
		var mu sync.Mutex
		var calls int
		var until time.Time
		return func() error {
			mu.Lock()
			defer mu.Unlock()
			if time.Now().Before(until) {
				return failure
			}
			if calls++; calls%40 == 0 {
				until = time.Now().Add(3 * time.Minute)
			}
			return nil
		}
	}
	for name, fail := range map[string]func(*fake.Cloud){
		"of the cloud": func(cloud *fake.Cloud) {
			down := away(retry.Transient(errRefused))
			cloud.SetHook(func(fake.Call) error { return down() })
		},
		"of the API server": func(cloud *fake.Cloud) {
			down := away(apierrors.NewServiceUnavailable("away"))
			cloud.Cluster.SetHook(func(kubesim.Call) error { return down() })
		},
	} {
		t.Run(name, func(t *testing.T) {
			eachStrategy(t, []kubesim.Workload{shop}, func(r *roll) {
				var said atomic.Bool
				c := r.command()
				c.afterPlan = func() { fail(r.cloud) }
				c.progress = func(event progress.Event) { said.CompareAndSwap(false, event.Stage == "retrying") }
				err := r.run(c)
				r.cloud.Cluster.SetHook(nil)
				if err != nil || !said.Load() {
					r.Fatalf("got %v; progress said so: %v", err, said.Load())
				}
				r.expectOnly(fake.NewType)
			})
		})
	}
}

func TestTheSameCommandFinishesGoingBackAfterAKill(t *testing.T) {
	for name, strategy := range strategies {
		t.Run(name, func(t *testing.T) {
			fake.ForEachWrite(t, func(t *testing.T, cloud *fake.Cloud, n int) bool {
				r := newRoll(t, cloud, []kubesim.Workload{{Name: "shop", Replicas: 4, MinAvailable: 3}}, strategy, fake.Autoscaled(2, 9))
				c := r.command()
				c.StopAfterCanary = true
				if err := r.run(c); !errors.Is(err, rollout.ErrStoppedAfterCanary) {
					t.Fatal(err)
				}
				r.failOnNew("", crashing, nil)
				var err error
				killed := cloud.RunAndKill(n, func(ctx context.Context) error {
					err = r.command().run(ctx, cloud)
					return nil
				})
				if killed {
					err = r.run(r.command())
				}
				r.expectRolledBack(err)
				return killed
			})
		})
	}
}
