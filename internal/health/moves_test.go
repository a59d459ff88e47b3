package health

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/poolwright/poolwright/internal/cluster"
	f "github.com/poolwright/poolwright/internal/cluster/fixture"
)

// oneWorkload is a cluster with nothing but the pods of a StatefulSet of two.
type oneWorkload struct {
	NoCluster
	pods []*cluster.Pod
}

func (c *oneWorkload) PodsOf(string) []*cluster.Pod { return c.pods }

func (*oneWorkload) Controller(string) (cluster.Controller, bool) {
	return cluster.Controller{Replicas: 2, MaxUnavailable: 1}, true
}

func TestAPodThatWasOnlyStartingMustGetANodeAgain(t *testing.T) {
	has := func(condition corev1.PodCondition) f.Edit {
		return func(pod *cluster.Pod) { pod.Status.Conditions = []corev1.PodCondition{condition} }
	}
	ready := has(corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionTrue})
	refused := has(corev1.PodCondition{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable})
	inSet := f.OwnedBy("StatefulSet")
	for _, tc := range []struct {
		name        string
		replacement []*cluster.Pod
		want        State
	}{
		{"not yet made", nil, Wait},
		{"with no node", []*cluster.Pod{f.Pod("db-1", "", inSet, refused)}, Wait},
		{"as unready on another", []*cluster.Pod{f.Pod("db-1", "kept", inSet)}, Pass},
	} {
		t.Run(tc.name, func(t *testing.T) {
			c := &oneWorkload{pods: []*cluster.Pod{f.Pod("db-0", "kept", inSet, ready), f.Pod("db-1", "drained", inSet)}}
			c.pods[0].UID, c.pods[1].UID = "0", "1"
			m := NewMonitor(c, Baseline{Workloads: map[string]Workload{}}, Options{ReadyTimeout: settleTime})
			m.BeforeEviction(c.pods[1])
			c.pods = append(c.pods[:1], tc.replacement...)
			m.Observe(nil)
			if got := m.Recovered(func(string) bool { return true }); got.State != tc.want {
				t.Errorf("got %+v, want %v", got, tc.want)
			}
		})
	}
}

func TestAnotherUnreadyPodDoesNotExcuseOneWithNoNode(t *testing.T) {
	for _, tc := range []struct {
		name, kind string
		made       bool
		want       State
	}{
		{"yet to be scheduled", "StatefulSet", true, Wait},
		{"yet to be made", "ReplicaSet", false, Wait},
		{"unless it is made only after that one", "StatefulSet", false, Pass},
	} {
		t.Run(tc.name, func(t *testing.T) {
			owned := f.OwnedBy(tc.kind)
			c := &oneWorkload{pods: []*cluster.Pod{f.Pod("db-0", "kept", owned), f.Pod("db-1", "drained", owned)}}
			c.pods[0].UID, c.pods[1].UID = "0", "1"
			m := NewMonitor(c, Baseline{}, Options{ReadyTimeout: settleTime})
			m.BeforeEviction(c.pods[1])
			c.pods = c.pods[:1]
			if tc.made {
				c.pods = append(c.pods, f.Pod("db-1", "", owned))
			}
			m.Observe(nil)
			if got := m.Recovered(func(string) bool { return true }); got.State != tc.want {
				t.Errorf("got %+v, want %v", got, tc.want)
			}
		})
	}
}

func TestAPodThatWasYetToBeMadeDoesNotStandInForOneThatWasEvicted(t *testing.T) {
	ready := func(pod *cluster.Pod) {
		pod.UID, pod.Status.Conditions = types.UID(pod.Name+pod.NodeName), []corev1.PodCondition{{Type: corev1.PodReady, Status: "True"}}
	}
	inSet, anyNode := f.OwnedBy("StatefulSet"), func(string) bool { return true }
	c := &oneWorkload{pods: []*cluster.Pod{f.Pod("db-1", "drained", inSet, ready)}}
	m := NewMonitor(c, Baseline{}, Options{ReadyTimeout: settleTime})
	m.BeforeEviction(c.pods[0])

	c.pods = []*cluster.Pod{f.Pod("db-0", "kept", inSet, ready), f.Pod("db-1", "", inSet)}
	if m.Observe(nil); m.Recovered(anyNode).State != Wait {
		t.Errorf("got %+v with db-1 Pending, want a wait", m.Recovered(anyNode))
	}
	c.pods[1] = f.Pod("db-1", "kept", inSet, ready)
	if m.Observe(nil); !m.Recovered(anyNode).Passed() {
		t.Errorf("got %+v with both Ready", m.Recovered(anyNode))
	}
}
