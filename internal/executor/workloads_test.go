package executor_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/poolwright/poolwright/api/v1"
	fake "github.com/poolwright/poolwright/internal/backend/backendtest"
	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/executor"
	"github.com/poolwright/poolwright/internal/hint"
	"github.com/poolwright/poolwright/internal/kube"
	"github.com/poolwright/poolwright/internal/progress"
	"github.com/poolwright/poolwright/internal/sandbox"
	kubesim "github.com/poolwright/poolwright/internal/sandbox/kube"
)

// These tests try the gates on the untidy workloads of real clusters.

var (
	lone = kubesim.Workload{Name: "lone"}
	// quorum has one member on each node.
	quorum = kubesim.Workload{Name: "etcd", Kind: kubesim.StatefulSet, Replicas: 4, CPU: "1500m"}
)

func stopOnFailure(s *v1.PoolSpec) { s.Rollout.OnFailure = v1.OnFailureStop }

func (r *roll) expectFewestReady(app string, want int) {
	r.Helper()
	if fewest := r.cloud.Cluster.Report().FewestReady["default/"+app]; fewest < want {
		r.Errorf("%s fell to %d Ready pods; want at least %d", app, fewest, want)
	}
}

func TestAMemberThatWasBrokenBeforehandIsNotBlamedWhileAnotherStarts(t *testing.T) {
	for name, fault := range map[string]kubesim.Fault{"crashing": crashing, "unready": unready} {
		t.Run(name, func(t *testing.T) {
			eachStrategy(t, []kubesim.Workload{quorum}, func(r *roll) {
				r.cloud.Cluster.SetFaults(func(pod *corev1.Pod, _ sandbox.Machine) kubesim.Fault {
					if pod.Name == "etcd-0" {
						return fault
					}
					return kubesim.Fault{StartDelay: 5 * time.Minute}
				})
				r.mustRoll(r.command())
				r.expectFewestReady("etcd", 2)
			})
		})
	}
}

func TestAMemberThatWasBrokenBeforehandExcusesNoOther(t *testing.T) {
	eachStrategy(t, []kubesim.Workload{quorum}, func(r *roll) {
		r.cloud.Cluster.SetFaults(func(pod *corev1.Pod, on sandbox.Machine) kubesim.Fault {
			if pod.Name == "etcd-0" || on.Type == fake.NewType {
				return crashing
			}
			return kubesim.Fault{}
		})
		r.ready["etcd"] = 3
		r.expectRolledBack(r.run(r.command()), "StatefulSet/default/etcd")
	})
}

func TestADaemonSetThatOnlyEverWorkedInAnotherPoolIsNotBlamed(t *testing.T) {
	eachStrategy(t, []kubesim.Workload{shop, {Name: "gpu-plugin", Kind: kubesim.DaemonSet}}, func(r *roll) {
		r.cloud.Create(fake.Pool("gpu", 1, fake.Type("gpu")))
		r.cloud.Cluster.SetFaults(func(pod *corev1.Pod, on sandbox.Machine) kubesim.Fault {
			if pod.Labels["app"] == "gpu-plugin" && on.Type != "gpu" {
				return crashing
			}
			return kubesim.Fault{}
		})
		if err := r.run(r.command()); err != nil {
			r.Fatal(err)
		}
	})
}

func TestPodsThatCrashOnlyWhileTheirDatabaseMovesAreNotBlamed(t *testing.T) {
	eachStrategy(t, []kubesim.Workload{shop, {Name: "db", Kind: kubesim.StatefulSet}}, func(r *roll) {
		databaseUp := true
		r.cloud.Cluster.SetFaults(func(pod *corev1.Pod, on sandbox.Machine) kubesim.Fault {
			if pod.Labels["app"] == "db" {
				databaseUp = cluster.PodReady(cluster.NewPod(pod))
				return kubesim.Fault{StartDelay: 90 * time.Second}
			}
			if on.Type == fake.NewType && !databaseUp {
				return crashing
			}
			return kubesim.Fault{}
		})
		r.mustRoll(r.command())
		r.expectWhole()
	})
}

func TestGoingBackMovesACrashedPodThatToleratesTheCordon(t *testing.T) {
	addon := kubesim.Workload{Name: "addon", Replicas: 4, Tolerations: []corev1.Toleration{
		{Key: corev1.TaintNodeUnschedulable, Operator: corev1.TolerationOpExists},
	}}
	eachStrategy(t, []kubesim.Workload{shop, addon}, func(r *roll) {
		r.failOnNew("addon", crashing, nil)
		r.expectRolledBack(r.run(r.command()), "Deployment/default/addon")
	})
}

func TestAnEditedFileDoesNotMakeTheGatesForgetWhatTheRolloutBroke(t *testing.T) {
	for name, edit := range map[string]fake.Option{"a label": fake.Label("tier", "web"), "another bad type": fake.Type("newer")} {
		t.Run(name, func(t *testing.T) {
			fake.Test(t, func(t *testing.T, cloud *fake.Cloud) {
				r := newRoll(t, cloud, []kubesim.Workload{shop, lone})
				cloud.Cluster.SetFaults(func(pod *corev1.Pod, on sandbox.Machine) kubesim.Fault {
					if pod.Labels["app"] == "lone" && on.Type != fake.OldType {
						return crashing
					}
					return kubesim.Fault{}
				})
				expectError(t, r.run(apply(r.doc(newType, stopOnFailure))), "Deployment/default/lone")
				r.expectRolledBack(r.run(apply(r.doc(newType, edit))), "Deployment/default/lone")
			})
		})
	}
}

func TestAnEditedFileMendsWhatTheRolloutBroke(t *testing.T) {
	for _, machineType := range []string{"newer", fake.OldType} {
		t.Run(machineType, func(t *testing.T) {
			fake.Test(t, func(t *testing.T, cloud *fake.Cloud) {
				r := newRoll(t, cloud, []kubesim.Workload{{Name: "shop", Replicas: 8}, lone})
				r.after(2, func() { r.failOnNew("", crashing, nil) })
				expectError(t, r.run(apply(r.doc(newType, stopOnFailure))), "CrashLoopBackOff")
				if err := r.run(apply(r.doc(fake.Type(machineType)))); err != nil {
					t.Fatal(err)
				}
				r.expectOnly(machineType)
				r.expectWhole()
			})
		})
	}
}

func TestAWorkloadThatGrewBetweenTwoRunsKeepsItsImpliedBudget(t *testing.T) {
	eachStrategy(t, []kubesim.Workload{{Name: "etcd", Kind: kubesim.StatefulSet, Replicas: 12}}, func(r *roll) {
		r.failOnNew("", kubesim.Fault{StartDelay: time.Minute}, nil)
		ctx, interrupt := context.WithCancel(r.Context())
		defer interrupt()
		c := r.command()
		c.progress = func(event progress.Event) {
			if strings.Contains(event.Detail, "waits for another pod") {
				interrupt()
			}
		}
		if err := c.run(ctx, r.cloud); !errors.Is(err, context.Canceled) {
			r.Fatalf("got %v; want an interruption in the middle of a drain", err)
		}
		sets := r.cloud.Cluster.Client().AppsV1().StatefulSets(metav1.NamespaceDefault)
		grow := []byte(`{"spec": {"replicas": 16}}`)
		if _, err := sets.Patch(r.Context(), "etcd", types.MergePatchType, grow, metav1.PatchOptions{}); err != nil {
			r.Fatal(err)
		}
		r.cloud.Deploy()
		r.mustRoll(r.command())
		r.expectFewestReady("etcd", 15)
	})
}

func TestRestartsOfLongAgoCostAQuorumNoSecondMember(t *testing.T) {
	eachStrategy(t, []kubesim.Workload{{Name: "etcd", Kind: kubesim.StatefulSet, Replicas: 8}}, func(r *roll) {
		everywhere := func(fault kubesim.Fault, period time.Duration) {
			r.cloud.Cluster.SetFaults(func(*corev1.Pod, sandbox.Machine) kubesim.Fault { return fault })
			time.Sleep(period)
		}
		everywhere(crashing, time.Minute)
		everywhere(kubesim.Fault{}, time.Hour)
		everywhere(unready, time.Second)
		r.failOnNew("", kubesim.Fault{StartDelay: time.Minute}, nil)
		r.cloud.Deploy()
		r.mustRoll(r.command())
		r.expectFewestReady("etcd", 7)
	})
}

func TestAPodThatCrashesSoonAfterTheLastDrainIsNoSuccess(t *testing.T) {
	eachStrategy(t, []kubesim.Workload{shop}, func(r *roll) {
		// The node with the most pods is drained last, long after the soak.
		r.cloud.Deploy(lone)
		crashSoon := sync.OnceFunc(func() { time.AfterFunc(20*time.Second, func() { r.failOnNew("lone", crashing, nil) }) })
		r.cloud.Cluster.SetFaults(func(pod *corev1.Pod, on sandbox.Machine) kubesim.Fault {
			if pod.Labels["app"] == "lone" && on.Type == fake.NewType && cluster.PodReady(cluster.NewPod(pod)) {
				crashSoon()
			}
			return kubesim.Fault{}
		})
		r.expectRolledBack(r.run(r.command()), "Deployment/default/lone")
	})
}

func TestPodsThatTakeTurnsAtBeingUnreadyStopTheRoll(t *testing.T) {
	eachStrategy(t, []kubesim.Workload{shop}, func(r *roll) {
		ctx, cancel := context.WithTimeout(r.Context(), 2*time.Hour)
		defer cancel()
		var turn atomic.Int32
		flap := func(pod *corev1.Pod, on sandbox.Machine) kubesim.Fault {
			return kubesim.Fault{Unready: on.Type == fake.NewType && int32(pod.Name[len(pod.Name)-1])%2 == turn.Load()%2}
		}
		r.after(3, func() {
			go func() {
				for ; ctx.Err() == nil; time.Sleep(2 * time.Minute) {
					turn.Add(1)
					r.cloud.Cluster.SetFaults(flap)
				}
			}()
		})
		err := r.command().run(ctx, r.cloud)
		if ctx.Err() != nil || errors.Is(err, executor.ErrRolledBack) {
			r.Fatalf("got %v; want a stop within the time limits", err)
		}
		expectError(r.T, err, "Deployment/default/shop")
	})
}

func TestDeleteUnreadyReachesThePodsOnEveryOutdatedNode(t *testing.T) {
	eachStrategy(t, []kubesim.Workload{{Name: "shop", Kind: kubesim.StatefulSet, Replicas: 8, MinAvailable: 6}}, func(r *roll) {
		// Each node has a crashed pod, and a Ready one that the budget holds until most of the others are mended.
		r.cloud.Cluster.SetFaults(func(pod *corev1.Pod, on sandbox.Machine) kubesim.Fault {
			if on.Type == fake.OldType && pod.Name < "shop-4" {
				return crashing
			}
			return kubesim.Fault{}
		})
		c := r.command()
		if err := r.run(c); !errors.Is(err, kube.ErrDrainTimeout) || !hint.Has(err, hint.DeleteUnready) {
			r.Errorf("got %v, with the hints %v; want a timeout that names the way out", err, hint.Of(err))
		}
		c.DeleteUnready = true
		r.mustRoll(c)
		r.expectWhole()
	})
}

func TestGoingBackAlsoReplacesANodeThatWasLaunchedAfterNoRoll(t *testing.T) {
	fake.Test(t, func(t *testing.T, cloud *fake.Cloud) {
		r := newRoll(t, cloud, []kubesim.Workload{shop})
		r.failOnNew("", crashing, nil)
		c := apply(fake.Pool("web", 5, newType))
		c.NoRoll = true
		c.mustRun(t, cloud)
		time.Sleep(5 * time.Minute)

		c.NoRoll = false
		if err := r.run(c); !errors.Is(err, executor.ErrRolledBack) {
			t.Fatalf("got %v; want a rollout that was taken back", err)
		}
		cloud.ExpectInstances("web", 5, fake.OldType)
		r.expectWhole()
	})
}

func TestPodsThatTheNewKubeletKeepsRejectingTakeTheRollBack(t *testing.T) {
	eachStrategy(t, []kubesim.Workload{shop}, func(r *roll) {
		r.failOnNew("shop", kubesim.Fault{Rejected: "SysctlForbidden", StartDelay: 5 * time.Second}, nil)
		r.expectRolledBack(r.run(r.command()), "SysctlForbidden")
	})
}

func TestAFewRejectionsOnAFreshNodeAreNoFailure(t *testing.T) {
	eachStrategy(t, []kubesim.Workload{shop}, func(r *roll) {
		rejected := map[types.UID]bool{}
		r.cloud.Cluster.SetFaults(func(pod *corev1.Pod, on sandbox.Machine) kubesim.Fault {
			if on.Type == fake.NewType && (rejected[pod.UID] || len(rejected) < 4) {
				rejected[pod.UID] = true
				return kubesim.Fault{Rejected: "OutOfcpu"}
			}
			return kubesim.Fault{}
		})
		r.mustRoll(r.command())
	})
}

func TestWithNoSurgeAPodWaitsOutASlowDrainForItsNode(t *testing.T) {
	slow := kubesim.Workload{Name: "slow", Replicas: 12, MinAvailable: 11}
	eachStrategy(t, []kubesim.Workload{quorum, slow}, func(r *roll) {
		var firstDrainOver atomic.Bool
		r.after(1, func() { firstDrainOver.Store(true) })
		r.cloud.Cluster.SetFaults(func(pod *corev1.Pod, _ sandbox.Machine) kubesim.Fault {
			if pod.Labels["app"] == "slow" && !firstDrainOver.Load() {
				return kubesim.Fault{StartDelay: 6 * time.Minute}
			}
			return kubesim.Fault{}
		})
		r.mustRoll(r.command())
	}, fake.Window(0, 1))
}
