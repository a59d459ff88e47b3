package kube

import (
	"runtime"
	"testing"
	"testing/synctest"
	"weak"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"
)

func TestAWatchLetsGoOfAPodThatHasGone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pod := readyPod("web-1")
		api := fake.NewSimpleClientset(pod)
		watch, err := New("test", api).Watch(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		listed := weak.Make(watch.pods.all()[0])
		if err := api.CoreV1().Pods(pod.Namespace).Delete(t.Context(), pod.Name, metav1.DeleteOptions{}); err != nil {
			t.Fatal(err)
		}
		synctest.Wait()
		runtime.GC()
		if left := watch.pods.all(); len(left) > 0 || listed.Value() != nil {
			t.Errorf("the watch has %d pods, and %v is still in memory", len(left), listed.Value())
		}
	})
}
