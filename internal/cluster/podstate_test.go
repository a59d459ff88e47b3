package cluster_test

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/cluster"
	f "github.com/poolwright/poolwright/internal/cluster/fixture"
)

func TestWorkload(t *testing.T) {
	hashed := func(pod *cluster.Pod) {
		pod.OwnerReferences[0].Name, pod.Labels["pod-template-hash"] = "my-api-5d4f", "5d4f"
	}
	for want, pod := range map[string]*cluster.Pod{
		"Deployment/shop/my-api": f.Pod("x", "", hashed),
		"ReplicaSet/shop/api":    f.Pod("api-1", ""),
		"StatefulSet/shop/db":    f.Pod("db-0", "", f.OwnedBy("StatefulSet")),
		"Pod/shop/x-1":           f.Pod("x-1", "", func(pod *cluster.Pod) { pod.OwnerReferences[0].Controller = nil }),
	} {
		if got := cluster.Workload(pod); got != want || cluster.Unmanaged(pod) != (want == "Pod/shop/x-1") {
			t.Errorf("got %s, unmanaged %t; want %s", got, cluster.Unmanaged(pod), want)
		}
	}
}

func TestWhatADrainAsks(t *testing.T) {
	ready := func(pod *cluster.Pod) {
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	}
	for name, tc := range map[string]struct {
		edit                     f.Edit
		moves, doNotEvict, ready bool
	}{
		"terminating": {f.Terminating, true, false, false},
		"daemon":      {f.OwnedBy("DaemonSet"), false, false, true},
		"mirror":      {f.Annotated(corev1.MirrorPodAnnotationKey + "=x"), false, false, true},
		"failed":      {func(pod *cluster.Pod) { pod.Status = cluster.PodStatus{Phase: corev1.PodFailed} }, false, false, false},
		"safe":        {f.Annotated("cluster-autoscaler.kubernetes.io/safe-to-evict=true"), true, false, true},
		"not safe":    {f.Annotated("cluster-autoscaler.kubernetes.io/safe-to-evict=false"), true, true, true},
		"karpenter":   {f.Annotated("karpenter.sh/do-not-disrupt=true"), true, true, true},
	} {
		pod := cluster.Slim(f.Pod("x", "n1", ready, tc.edit))
		doNotEvict := slices.ContainsFunc(cluster.DrainBlockers(pod), func(b cluster.DrainBlocker) bool { return b.Code == v1.DoNotEvict })
		if cluster.MustEvict(pod) != tc.moves || doNotEvict != tc.doNotEvict || cluster.PodReady(pod) != tc.ready {
			t.Errorf("%s: moves %t, do not evict %t, ready %t", name, cluster.MustEvict(pod), doNotEvict, cluster.PodReady(pod))
		}
	}
}

func TestDrainBlockersComeInTheOrderOfTheRules(t *testing.T) {
	pod := f.Pod("x", "n1", f.Annotated("karpenter.sh/do-not-evict=true"))
	pod.OwnerReferences = nil
	if got := cluster.DrainBlockers(pod); len(got) != 2 || got[0].Code != v1.UnmanagedPod || got[1].Code != v1.DoNotEvict {
		t.Errorf("got %+v", got)
	}
	pod.Annotations[corev1.MirrorPodAnnotationKey] = "x"
	if got := cluster.DrainBlockers(pod); got != nil {
		t.Errorf("a pod that is not evicted has the blockers %+v", got)
	}
}

func TestCovering(t *testing.T) {
	all := []*policyv1.PodDisruptionBudget{
		f.Budget("app=web", 0, 0), f.Budget("", 0, 0), f.Budget("app=db", 0, 0), f.Budget("", 0, 0), f.Budget("", 0, 0),
	}
	all[3].Spec.Selector, all[4].Namespace = nil, "bank"
	if got := cluster.Covering(all, f.Pod("web-0", "")); !slices.Equal(got, all[:2]) {
		t.Errorf("got %v", got)
	}
}

func TestSlim(t *testing.T) {
	want := f.Pod("web-0", "n1", f.Wants("cpu=1"), f.Listens("", 80, "TCP"), f.Mounts("data"), f.Spreads("zone"),
		f.Tolerates("gpu"), f.Annotated("karpenter.sh/do-not-disrupt=true"))
	want.UID, want.ResourceVersion, want.Spec.Containers[0].Image = "uid", "7", "web:1"
	want.Spec.InitContainers = []corev1.Container{{Name: "proxy", RestartPolicy: new(corev1.ContainerRestartPolicyAlways)}}
	want.Spec.Volumes = append(want.Spec.Volumes,
		corev1.Volume{VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}})
	want.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "main", AllocatedResources: f.Resources("cpu=2")}}

	pod := want.DeepCopy()
	pod.ManagedFields, pod.Annotations["note"] = []metav1.ManagedFieldsEntry{{}}, "long"
	main := &pod.Spec.Containers[0]
	main.Env, main.Command, main.ReadinessProbe = []corev1.EnvVar{{Name: "TOKEN"}}, []string{"serve"}, &corev1.Probe{}
	main.Ports = append(main.Ports, corev1.ContainerPort{ContainerPort: 8080})
	pod.Spec.Volumes = append(pod.Spec.Volumes,
		corev1.Volume{VolumeSource: corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{}}})
	pod.Status.ContainerStatuses[0].ImageID = "sha256:0"
	pod.Status.InitContainerStatuses = []corev1.ContainerStatus{{Name: "proxy", AllocatedResources: corev1.ResourceList{}}}
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionTrue}}

	if diff := cmp.Diff(want, cluster.Slim(pod)); diff != "" {
		t.Error(diff)
	}
}
