package health

import (
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/poolwright/poolwright/internal/cluster"
	f "github.com/poolwright/poolwright/internal/cluster/fixture"
)

// podAged returns a pod that has been Ready, or not, since it was made.
func podAged(name, node, revision string, age time.Duration, ready corev1.ConditionStatus) *cluster.Pod {
	since := metav1.NewTime(time.Now().Add(-age))
	pod := f.Pod(name, node)
	pod.UID, pod.CreationTimestamp, pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = types.UID(name), since, revision
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: ready, LastTransitionTime: since}}
	return pod
}

func TestPodsThatADrainFindsStartingAgainAreStillExpected(t *testing.T) {
	serving, broken := podAged("web-a", "kept", "v1", time.Hour, "True"), podAged("web-b", "kept", "v1", time.Hour, "False")
	starting := func(name, node, revision string) *cluster.Pod {
		return podAged(name, node, revision, time.Second, "False")
	}
	known := map[string]Workload{cluster.Workload(serving): {Revisions: []string{"v1"}, Ready: 2, BuiltIn: true}}
	for _, tc := range []struct {
		name, revision string
		other          *cluster.Pod
		want           State
	}{
		{"all of them", "v1", starting("web-c", "kept", "v1"), Wait},
		{"one beside a Ready one", "v1", serving, Wait},
		{"but not a deploy beside a Ready one", "v2", serving, Pass},
		{"nor one of a workload that has broken by itself", "v1", broken, Pass},
	} {
		for drain, baseline := range map[string]Baseline{"first drain": {Undrained: known}, "later drain": {Workloads: known}} {
			t.Run(tc.name+"/"+drain, func(t *testing.T) {
				c := &oneWorkload{pods: []*cluster.Pod{tc.other, starting("web-d", "drained", tc.revision)}}
				m := NewMonitor(c, baseline, Options{ReadyTimeout: time.Minute})
				m.BeforeEviction(c.pods[1])
				c.pods[1] = starting("web-e", "new", tc.revision)
				m.Observe(nil)
				if got := m.AllRecovered(time.Now()); got.State != tc.want {
					t.Errorf("got %+v, want %v", got, tc.want)
				}
				c.pods = []*cluster.Pod{serving, podAged("web-e", "new", tc.revision, time.Minute, "True")}
				if m.Observe(nil); !m.AllRecovered(time.Now()).Passed() {
					t.Errorf("got %+v with both Ready", m.AllRecovered(time.Now()))
				}
			})
		}
	}
}

// operated is a workload whose controller does not say how many pods it wants.
type operated struct{ oneWorkload }

func (*operated) Controller(string) (cluster.Controller, bool) { return cluster.Controller{}, false }

func TestGoingBackExpectsNoPodThatAnOperatorHasScaledAway(t *testing.T) {
	c := &operated{}
	c.pods = []*cluster.Pod{podAged("web-a", "kept", "v1", time.Hour, "True"), podAged("web-b", "drained", "v1", time.Second, "False")}
	known := map[string]Workload{cluster.Workload(c.pods[0]): {Revisions: []string{"v1"}, Ready: 3}}
	m := NewMonitor(c, Baseline{Undrained: known}, Options{ReadyTimeout: time.Minute})
	m.BeforeEviction(c.pods[1])
	c.pods[1] = podAged("web-c", "new", "v1", time.Minute, "True")
	m.Observe([]string{"new"})

	baseline, _ := m.TakeBaseline()
	m = NewMonitor(c, baseline, Options{ReadyTimeout: time.Minute, GoingBack: true})
	m.BeforeEviction(c.pods[1])
	c.pods[1] = podAged("web-d", "drained", "v1", time.Minute, "True")
	if m.Observe(nil); !m.AllRecovered(time.Now()).Passed() {
		t.Errorf("got %v with both pods Ready", m.AllRecovered(time.Now()))
	}
}
