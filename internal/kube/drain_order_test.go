package kube

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/poolwright/poolwright/internal/cluster"
)

func TestTheRestWaitForTheReplacementOfAPodThatGoesFirst(t *testing.T) {
	const timeout = 10 * time.Minute
	placed := func(pod *corev1.Pod) { pod.Spec.NodeName = "b" }
	refused := func(pod *corev1.Pod) {
		pod.Status.Conditions = []corev1.PodCondition{{
			Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable,
		}}
	}
	for _, tc := range []struct {
		name string
		// scheduled is what the scheduler has made of the replacement after a minute.
		scheduled func(*corev1.Pod)
		restGoAt  time.Duration
	}{
		{"until it is placed", placed, time.Minute},
		{"or refused", refused, time.Minute},
		{"but for no more than half of the drain's time", func(*corev1.Pod) {}, timeout / 2},
	} {
		t.Run(tc.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				large, small := readyPod("large-1"), readyPod("a-small-1")
				large.OwnerReferences[0].Name = "large"
				owner := &appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "large"}}
				client := fake.NewSimpleClientset(nodeOfMachine("a", corev1.ConditionTrue, 0), owner, large, small)
				var evicted []string
				client.PrependReactor("create", "pods", func(action clienttesting.Action) (bool, runtime.Object, error) {
					name := action.(clienttesting.CreateAction).GetObject().(*policyv1.Eviction).Name
					evicted = append(evicted, name)
					return true, nil, client.Tracker().Delete(action.GetResource(), "shop", name)
				})
				time.AfterFunc(time.Minute, func() {
					next := large.DeepCopy()
					next.Name, next.UID, next.Spec.NodeName, next.Status = "large-2", "large-2", "", corev1.PodStatus{}
					tc.scheduled(next)
					if err := client.Tracker().Add(next); err != nil {
						t.Error(err)
					}
				})
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				watch, err := New("test", client).Watch(ctx)
				if err != nil {
					t.Fatal(err)
				}
				began := time.Now()
				err = watch.Drain(ctx, "a", DrainOptions{Timeout: timeout, First: []*cluster.Pod{cluster.NewPod(large)}})
				took := time.Since(began).Round(10 * time.Second)
				if err != nil || took != tc.restGoAt || !slices.Equal(evicted, []string{"large-1", "a-small-1"}) {
					t.Errorf("evicted %v in %s, and ended with %v", evicted, took, err)
				}
			})
		})
	}
}

// tightDrain is a drain of the node a, from which db-0 must go first and other-1 after it.
type tightDrain struct {
	client *fake.Clientset
	set    *appsv1.StatefulSet
	first  *corev1.Pod
	others []runtime.Object
	// grace is how long each pod takes to stop.
	grace time.Duration
	// refuses, if set, says whether a budget refuses an eviction.
	refuses   func(name string) bool
	evictedAt map[string]time.Duration
}

func newTightDrain() *tightDrain {
	s := newOrderedSet()
	s.Spec.Replicas = new(int32(1))
	return &tightDrain{set: s.StatefulSet, first: memberOfDB(0, "a"), evictedAt: map[string]time.Duration{}}
}

func (c *tightDrain) run(t *testing.T) error {
	c.client = fake.NewSimpleClientset(append(c.others, nodeOfMachine("a", corev1.ConditionTrue, 0), c.set, c.first, readyPod("other-1"))...)
	began, pods := time.Now(), corev1.SchemeGroupVersion.WithResource("pods")
	stop := func(name string) {
		time.AfterFunc(c.grace, func() {
			if err := c.client.Tracker().Delete(pods, "shop", name); err != nil {
				t.Error(err)
			}
		})
	}
	if c.first.DeletionTimestamp != nil {
		stop(c.first.Name)
	}
	c.client.PrependReactor("create", "pods", func(action clienttesting.Action) (bool, runtime.Object, error) {
		name := action.(clienttesting.CreateAction).GetObject().(*policyv1.Eviction).Name
		if c.refuses != nil && c.refuses(name) {
			err := apierrors.NewTooManyRequests("the budget is used up", 0)
			err.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: policyv1.DisruptionBudgetCause}}
			return true, nil, err
		}
		c.evictedAt[name] = time.Since(began).Round(10 * time.Second)
		stop(name)
		return true, nil, nil
	})
	watch, err := New("test", c.client).Watch(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return watch.Drain(t.Context(), "a", DrainOptions{Timeout: 10 * time.Minute, First: []*cluster.Pod{cluster.NewPod(c.first)}})
}

// replaceAfter has the replacement of the first pod scheduled to another node.
func (c *tightDrain) replaceAfter(t *testing.T, delay time.Duration) {
	time.AfterFunc(delay, func() {
		next := c.first.DeepCopy()
		next.UID, next.Spec.NodeName, next.DeletionTimestamp = "next", "b", nil
		if err := c.client.Tracker().Add(next); err != nil {
			t.Error(err)
		}
	})
}

func TestHowLongAPodThatGoesFirstHoldsUpTheRest(t *testing.T) {
	for _, tc := range []struct {
		name     string
		edit     func(*testing.T, *tightDrain)
		restGoAt time.Duration
	}{
		{"for all of a long grace period", func(t *testing.T, c *tightDrain) {
			c.grace = 8 * time.Minute
			c.replaceAfter(t, c.grace+10*time.Second)
		}, 8*time.Minute + 10*time.Second},
		{"though an earlier run evicted it", func(t *testing.T, c *tightDrain) {
			c.grace, c.first.DeletionTimestamp = time.Minute, new(metav1.Now())
			c.replaceAfter(t, c.grace+10*time.Second)
		}, 70 * time.Second},
		{"through the back-off of its Job", func(t *testing.T, c *tightDrain) {
			c.first.OwnerReferences[0].Kind = "Job"
			c.replaceAfter(t, 10*time.Second)
		}, 10 * time.Second},
		{"with their full time left if the order is given up", func(_ *testing.T, c *tightDrain) {
			c.grace = 8 * time.Minute
			c.refuses = func(name string) bool { return name == c.first.Name && len(c.evictedAt) == 0 }
			c.others = []runtime.Object{budgetOfShop(1)}
		}, 5 * time.Minute},
		{"briefly after a scale-down", func(_ *testing.T, c *tightDrain) { c.set.Spec.Replicas = new(int32(0)) }, replacementDelay},
		{"briefly if an operator replaces it under another owner", func(_ *testing.T, c *tightDrain) {
			c.first.OwnerReferences[0].Kind = "GameServer"
		}, replacementDelay},
		{"not for a budget that one of them uses up", func(t *testing.T, c *tightDrain) {
			down := readyPod("down-1")
			down.OwnerReferences[0].Name, down.Status.Conditions = "down", nil
			c.others = []runtime.Object{down, budgetOfShop(0)}
			c.refuses = func(name string) bool { return name != down.Name && len(c.evictedAt) == 0 }
			c.replaceAfter(t, 10*time.Second)
		}, 10 * time.Second},
	} {
		t.Run(tc.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c := newTightDrain()
				tc.edit(t, c)
				if err := c.run(t); err != nil || c.evictedAt["other-1"] != tc.restGoAt {
					t.Errorf("evicted %v, and ended with %v; want other-1 at %s", c.evictedAt, err, tc.restGoAt)
				}
			})
		})
	}
}

func budgetOfShop(allowed int32) *policyv1.PodDisruptionBudget {
	return &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "all"}, Spec: policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{}},
		Status: policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: allowed},
	}
}
