package impact_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolwright/poolwright/internal/cluster"
	f "github.com/poolwright/poolwright/internal/cluster/fixture"
)

func TestTasksAreCutShort(t *testing.T) {
	job := func(nodes string, policy corev1.RestartPolicy) func(*world) {
		return func(w *world) {
			w.run("job", nodes, f.OwnedBy("Job"), func(pod *cluster.Pod) { pod.Spec.RestartPolicy = policy })
		}
	}
	runCases(t, []checkCase{
		{"one pod", job("n0", corev1.RestartPolicyNever), findings{"not-simulated job": "is cut short"}},
		{"several", job("n0 n1", corev1.RestartPolicyOnFailure), findings{"not-simulated job": "(2 pods)"}},
	})
}

func TestDisposableVolumes(t *testing.T) {
	api := func(annotation string, volumes ...string) func(*world) {
		return func(w *world) {
			w.run("api", "n0 n1", f.Annotated(annotation), func(pod *cluster.Pod) {
				for _, name := range volumes {
					pod.Spec.Volumes = append(pod.Spec.Volumes,
						corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}})
				}
			})
		}
	}
	const autoscaler = "cluster-autoscaler.kubernetes.io/"
	loses := findings{"local-data api": "emptyDir"}
	runCases(t, []checkCase{
		{"a mesh's", api("a=b", "workload-socket", "credential-socket", "workload-certs", "istio-data"), nil},
		{"and its own", api("a=b", "istio-data", "cache"), loses},
		{"safe to evict", api(autoscaler+"safe-to-evict=true", "cache"), nil},
		{"named", api(autoscaler+"safe-to-evict-local-volumes=cache", "cache"), nil},
		{"another is named", api(autoscaler+"safe-to-evict-local-volumes=tmp", "cache"), loses},
	})
}

func TestTemplateNamesItsNode(t *testing.T) {
	api := func(fields string) func(*world) {
		return func(w *world) {
			w.run("api", "n0 n0", func(pod *cluster.Pod) {
				pod.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: "kube-controller-manager", FieldsV1: metav1.NewFieldsV1(fields)}}
			})
		}
	}
	runCases(t, []checkCase{
		{"in its spec", api(`{"f:spec":{"f:nodeName":{}}}`), findings{"unschedulable api": "n0"}},
		{"only a label's key", api(`{"f:metadata":{"f:labels":{"f:nodeName":{}}},"f:spec":{}}`), nil},
	})
}
