package kube

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/poolwright/poolwright/internal/cluster"
)

func TestAWatchLeavesAnObjectOfAnotherKindToItsInformer(t *testing.T) {
	from, stray := watch.NewFakeWithOptions(watch.FakeOptions{ChannelSize: 2}), &metav1.Status{}
	from.Add(stray)
	from.Add(&corev1.Pod{Spec: corev1.PodSpec{NodeName: "n0"}})
	events := slimEvents(from, newDecoder[*cluster.Pod](&Client{}))
	defer events.Stop()
	if got := (<-events.ResultChan()).Object; got != stray {
		t.Errorf("got %v, want the object as it came", got)
	}
	if pod, _ := (<-events.ResultChan()).Object.(*cluster.Pod); pod == nil || pod.NodeName != "n0" {
		t.Errorf("got %v, want the pod on n0", pod)
	}
}
