package kube

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/rest"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/progress"
)

// served returns a cluster whose real client talks to the handler.
func served(t *testing.T, config rest.Config, handler http.HandlerFunc) *Client {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		handler(w, r)
	}))
	t.Cleanup(server.Close)
	config.Host = server.URL
	cluster, err := ForConfig("test", &config)
	if err != nil {
		t.Fatal(err)
	}
	return cluster
}

func reply(w http.ResponseWriter, code int, body string) {
	w.WriteHeader(code)
	_, _ = io.WriteString(w, body)
}

func TestAListStartsAgainWhenItsTokenExpires(t *testing.T) {
	const page = `{"kind": "NodeList", "apiVersion": "v1", "metadata": {"continue": %q}, "items": [{"metadata": {"name": %q}}]}`
	var expired atomic.Bool
	cluster := served(t, rest.Config{}, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case !r.URL.Query().Has("continue"):
			reply(w, http.StatusOK, fmt.Sprintf(page, "more", "a"))
		case !expired.Swap(true):
			reply(w, http.StatusGone, `{"kind": "Status", "apiVersion": "v1", "status": "Failure", "reason": "Expired", "code": 410}`)
		default:
			reply(w, http.StatusOK, fmt.Sprintf(page, "", "b"))
		}
	})
	nodes, err := cluster.Nodes(t.Context())
	if err != nil || len(nodes) != 2 || nodes[0].Name != "a" || nodes[1].Name != "b" {
		t.Errorf("got %v, %v; want a and b", nodes, err)
	}
}

func TestTheLeaseDoesNotQueueBehindOtherRequests(t *testing.T) {
	cluster := served(t, rest.Config{RateLimiter: flowcontrol.NewFakeNeverRateLimiter()}, func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusOK, `{"kind": "Lease", "apiVersion": "coordination.k8s.io/v1", "metadata": {"name": "poolwright"}}`)
	})
	if _, err := cluster.Nodes(t.Context()); err == nil || !strings.Contains(err.Error(), "rate limiter") {
		t.Fatalf("other requests are not held up: %v", err)
	}
	unlock, err := cluster.Lock(t.Context(), Claim{Holder: "test", Duration: time.Hour})
	if err != nil {
		t.Fatal(err)
	}
	unlock()
}

const instanceID = "i-1"

func nodeOfMachine(name string, ready corev1.ConditionStatus, age time.Duration) *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, CreationTimestamp: metav1.NewTime(time.Now().Add(-age))},
		Spec:       corev1.NodeSpec{ProviderID: "aws:///us-east-1a/" + instanceID},
		Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready}}},
	}
}

func TestAMachineThatJoinedTwiceHasItsLiveNode(t *testing.T) {
	dead := nodeOfMachine("dead", corev1.ConditionUnknown, time.Hour)
	for _, live := range []*corev1.Node{nodeOfMachine("ready", corev1.ConditionTrue, 2*time.Hour), nodeOfMachine("newer", corev1.ConditionFalse, 0)} {
		for _, nodes := range [][]*corev1.Node{{dead, live}, {live, dead}} {
			if got := ByInstance(nodes)[instanceID]; got != live {
				t.Errorf("got %s, want %s", got.Name, live.Name)
			}
		}
	}
}

// readyPod is a ReplicaSet's, on the node a.
func readyPod(name string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "shop", Name: name, UID: types.UID(name),
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "api", Controller: new(true)}},
		},
		Spec:   corev1.PodSpec{NodeName: "a"},
		Status: corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}},
	}
}

func TestAnImpliedBudgetStopsTheDrainsClockOnlyUntilPodsComeBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := fake.NewSimpleClientset(nodeOfMachine("a", corev1.ConditionTrue, 0), readyPod("api-1"))
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
		defer cancel()
		watch, err := New("test", client).Watch(ctx)
		if err != nil {
			t.Fatal(err)
		}
		const comesBackAfter = 3 * time.Minute
		time.AfterFunc(comesBackAfter, func() {
			pod := readyPod("api-2")
			pod.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
			if err := client.Tracker().Add(pod); err != nil {
				t.Error(err)
			}
		})
		began := time.Now()
		err = watch.Drain(ctx, "a", DrainOptions{Timeout: time.Minute, ImpliedBudget: func(*cluster.Pod) string { return "waits" }})
		if took := time.Since(began); !errors.Is(err, ErrDrainTimeout) || took < comesBackAfter {
			t.Errorf("got %v after %s; want a timeout once the pod has come back", err, took)
		}
	})
}

// firstWait drains a node whose one pod is Ready and a ReplicaSet's, until the drain first waits.
func firstWait(t *testing.T, verb, resource string, failure error, more ...runtime.Object) (wait string, evicted bool) {
	pod := readyPod("api-1")
	client := fake.NewSimpleClientset(append(more, nodeOfMachine("a", corev1.ConditionTrue, 0), pod)...)
	client.PrependReactor(verb, resource, func(clienttesting.Action) (bool, runtime.Object, error) { return true, nil, failure })
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	watch, err := New("test", client).Watch(ctx)
	if err != nil {
		t.Fatal(err)
	}
	err = watch.Drain(ctx, "a", DrainOptions{Progress: func(event progress.Event) {
		if wait = event.Detail; wait != "" {
			cancel()
		}
	}})
	if wait == "" {
		t.Fatalf("the drain ended with %v, and never waited", err)
	}
	return wait, slices.ContainsFunc(client.Actions(), func(a clienttesting.Action) bool { return a.GetSubresource() == "eviction" })
}

func TestAPodStaysWhileTheOtherReplicasAreYetToBeMade(t *testing.T) {
	set := &appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "api"}, Spec: appsv1.ReplicaSetSpec{Replicas: new(int32(2))}}
	if wait, evicted := firstWait(t, "create", "pods", nil, set); evicted {
		t.Errorf("the last of several was evicted: %s", wait)
	}
}

func TestNoDrainCanBeginWhileReplicasCannotBeCounted(t *testing.T) {
	client := fake.NewSimpleClientset()
	client.PrependReactor("list", "replicasets", func(clienttesting.Action) (bool, runtime.Object, error) {
		return true, nil, apierrors.NewForbidden(appsv1.Resource("replicasets"), "", errors.New("no role"))
	})
	if _, err := New("test", client).Watch(t.Context()); err == nil || !strings.Contains(err.Error(), "replicasets") {
		t.Errorf("got %v; want an error that names the resource", err)
	}
}

func TestABusyServerIsNotTakenForABudget(t *testing.T) {
	budget := &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "api"},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{}},
	}
	if wait, _ := firstWait(t, "create", "pods", apierrors.NewTooManyRequests("too many requests", 1), budget); !strings.Contains(wait, "too many requests") {
		t.Errorf("the drain says: %s", wait)
	}
}

func TestAnUnreadyPodThatHasJustChangedIsNoError(t *testing.T) {
	client := fake.NewSimpleClientset()
	client.PrependReactor("delete", "pods", func(clienttesting.Action) (bool, runtime.Object, error) {
		return true, nil, apierrors.NewConflict(corev1.Resource("pods"), "api-1", errors.New("another ResourceVersion"))
	})
	watch := &Watch{Client: New("test", client)}
	why, err := watch.newDrain("a", DrainOptions{}).deleteUnready(t.Context(), cluster.NewPod(readyPod("api-1")), nil)
	if err != nil || !strings.Contains(why, "has just changed") {
		t.Errorf("got %q, %v; want a wait in plain words", why, err)
	}
}

func TestOnlyPodsThatTolerateTheCordonCostANodeItsObject(t *testing.T) {
	for _, tolerations := range [][]corev1.Toleration{nil, {{Operator: corev1.TolerationOpExists}}} {
		client := fake.NewSimpleClientset(nodeOfMachine("a", corev1.ConditionTrue, 0))
		client.PrependReactor("create", "pods", func(clienttesting.Action) (bool, runtime.Object, error) { return true, nil, nil })
		watch, err := New("test", client).Watch(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		d := watch.newDrain("a", DrainOptions{})
		// The first look shows no pod, and each later one another.
		for _, uid := range []types.UID{"", "1", "2"} {
			pods := []*cluster.Pod{{
				ObjectMeta: metav1.ObjectMeta{UID: uid, OwnerReferences: []metav1.OwnerReference{{Kind: "ReplicaSet", Name: "api", Controller: new(true)}}},
				NodeName:   "a", Spec: &corev1.PodSpec{Tolerations: tolerations},
			}}
			d.trackLatePods(pods[:len(uid)])
			if err := d.deleteNodeIfPodsReturn(t.Context(), pods[:len(uid)]); err != nil {
				t.Fatal(err)
			}
		}
		deleted := slices.ContainsFunc(client.Actions(), func(a clienttesting.Action) bool { return a.Matches("delete", "nodes") })
		if deleted != (tolerations != nil) {
			t.Errorf("with the tolerations %v, the Node was deleted: %t", tolerations, deleted)
		}
	}
}

func TestAMomentsTroubleIsNotAClusterOutOfReach(t *testing.T) {
	var calls atomic.Int64
	cluster := served(t, rest.Config{}, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case calls.Add(1)%2 == 1 || r.URL.Path == "/version":
			reply(w, http.StatusServiceUnavailable, `{"kind": "Status", "apiVersion": "v1", "status": "Failure", "reason": "ServiceUnavailable", "code": 503}`)
		case r.URL.Path == "/api/v1/nodes":
			reply(w, http.StatusOK, `{"kind": "NodeList"}`)
		default:
			reply(w, http.StatusOK, `{}`)
		}
	})
	if _, err := cluster.ID(t.Context()); err != nil {
		t.Error(err)
	}
	if _, err := cluster.Nodes(t.Context()); err != nil {
		t.Error(err)
	}
	if _, err := cluster.Version(t.Context()); !apierrors.IsServiceUnavailable(err) {
		t.Errorf("trouble that lasts gave %v", err)
	}
}

func TestAPatchThatHasBeenSentIsSeenToItsEnd(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	cluster := served(t, rest.Config{}, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPatch {
			cancel()
			time.Sleep(50 * time.Millisecond)
		}
		reply(w, http.StatusOK, `{"kind": "Node", "apiVersion": "v1", "metadata": {"name": "a"}}`)
	})
	if err := cluster.editCurrent(ctx, "a", Cordon); err != nil || ctx.Err() == nil {
		t.Errorf("got %v, and the context has %v", err, ctx.Err())
	}
}
