package kube

import (
	"testing"
	"testing/synctest"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/cluster"
)

func TestADrainTakesAnAllowanceForAJobOrItsCronJob(t *testing.T) {
	const suggested = "do-not-evict:CronJob/shop/backup"
	for allowance, want := range map[string]string{
		suggested: "", "do-not-evict:Job/shop/backup-1": "",
		"do-not-evict:CronJob/shop/other": suggested, "unhealthy:CronJob/shop/backup": suggested,
	} {
		synctest.Test(t, func(t *testing.T) {
			pod := readyPod("backup-1-x")
			pod.Annotations = map[string]string{"karpenter.sh/do-not-disrupt": "true"}
			pod.OwnerReferences = []metav1.OwnerReference{{Kind: "Job", Name: "backup-1", Controller: new(true)}}
			client := fake.NewSimpleClientset(pod, &batchv1.Job{ObjectMeta: metav1.ObjectMeta{
				Namespace: "shop", Name: "backup-1", OwnerReferences: []metav1.OwnerReference{{Kind: "CronJob", Name: "backup", Controller: new(true)}},
			}})
			client.PrependReactor("create", "pods", func(clienttesting.Action) (bool, runtime.Object, error) { return true, nil, nil })
			watch, err := New("test", client).Watch(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			held, err := watch.newDrain("a", DrainOptions{Allow: v1.Allowances{allowance}}).evict(t.Context(), cluster.NewPod(pod))
			if err != nil || held.allowance != want || watch.Terminating(cluster.NewPod(pod)) != (want == "") {
				t.Errorf("with %s: got %+v, %v", allowance, held, err)
			}
		})
	}
}

func TestTheWatchAndItsSnapshotTellWorkloadsOfOneNameApart(t *testing.T) {
	ownedBy := func(owner string) metav1.ObjectMeta {
		owners := []metav1.OwnerReference{{Kind: "App", Name: owner, Controller: new(true)}}
		return metav1.ObjectMeta{Namespace: "shop", Name: "api", OwnerReferences: owners}
	}
	synctest.Test(t, func(t *testing.T) {
		watch, err := New("test", fake.NewSimpleClientset(
			&appsv1.Deployment{ObjectMeta: ownedBy("Deployment"), Spec: appsv1.DeploymentSpec{Replicas: new(int32(2))}},
			&appsv1.StatefulSet{ObjectMeta: ownedBy("StatefulSet"), Spec: appsv1.StatefulSetSpec{Replicas: new(int32(3))}},
			&appsv1.ReplicaSet{ObjectMeta: ownedBy("ReplicaSet"), Spec: appsv1.ReplicaSetSpec{Replicas: new(int32(4))}},
			&appsv1.DaemonSet{ObjectMeta: ownedBy("DaemonSet")}, &batchv1.Job{ObjectMeta: ownedBy("Job")},
		)).Watch(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		controllers, owners := watch.Snapshot().Controllers(), watch.Snapshot().Owners()
		for kind, replicas := range map[string]int{"Deployment": 2, "StatefulSet": 3, "ReplicaSet": 4, "DaemonSet": 0, "Job": 0} {
			workload := kind + "/shop/api"
			if got, found := watch.Controller(workload); got.Replicas != replicas || found != (replicas > 0) || got != controllers[workload] {
				t.Errorf("%s: the watch has %+v, and its snapshot %+v", workload, got, controllers[workload])
			}
			if got := watch.Owner(workload); got != "App/shop/"+kind || got != owners[workload] {
				t.Errorf("%s: the watch has the owner %q, and its snapshot %q", workload, got, owners[workload])
			}
		}
	})
}
