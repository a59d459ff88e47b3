package replacement

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/poolwright/poolwright/internal/cluster"
)

// Idle returns a pod for each template that may have none now, and will be used: that of a CronJob, of a workload
// at zero, and of a Deployment whose update is yet to finish. cluster.Workload of such a pod names the template's holder.
func (c *Controllers) Idle() []*cluster.Pod {
	var pods []*cluster.Pod
	add := func(kind string, holder metav1.Object, template *corev1.PodTemplateSpec, name string, volumes []corev1.Volume) {
		if holder.GetDeletionTimestamp() != nil || len(template.Spec.Containers) == 0 {
			return
		}
		owner := metav1.OwnerReference{Kind: kind, Name: holder.GetName(), Controller: new(true)}
		like := metav1.ObjectMeta{Namespace: holder.GetNamespace(), Name: name, OwnerReferences: []metav1.OwnerReference{owner}}
		pod := fromTemplate(template, &cluster.Pod{ObjectMeta: like}, "")
		pod.Spec.Volumes = append(pod.Spec.Volumes, volumes...)
		pods = append(pods, c.chain.Mutate(pod, &template.Spec))
	}
	for _, job := range c.snapshot.CronJobs {
		if !ptr.Deref(job.Spec.Suspend, false) {
			add("CronJob", job, &job.Spec.JobTemplate.Spec.Template, job.Name, nil)
		}
	}
	for _, d := range c.snapshot.Deployments {
		if atZero(d.Spec.Replicas) || d.Status.UpdatedReplicas < d.Status.Replicas {
			add("Deployment", d, &d.Spec.Template, d.Name, nil)
		}
	}
	for _, set := range c.snapshot.ReplicaSets {
		if atZero(set.Spec.Replicas) && metav1.GetControllerOfNoCopy(set) == nil {
			add("ReplicaSet", set, &set.Spec.Template, set.Name, nil)
		}
	}
	claims := map[types.NamespacedName]bool{}
	for _, claim := range c.snapshot.Claims {
		claims[types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name}] = true
	}
	for _, set := range c.snapshot.StatefulSets {
		// The claims that its pods have left tie each of them to a zone.
		for index := 0; atZero(set.Spec.Replicas); index++ {
			name := cluster.StatefulPodName(set, index)
			volumes := retainedVolumes(set, name, claims)
			if index > 0 && len(volumes) == 0 {
				break
			}
			add("StatefulSet", set, &set.Spec.Template, name, volumes)
		}
	}
	return pods
}

func atZero(replicas *int32) bool { return ptr.Deref(replicas, 1) == 0 }

func retainedVolumes(set *appsv1.StatefulSet, pod string, claims map[types.NamespacedName]bool) (volumes []corev1.Volume) {
	for _, template := range set.Spec.VolumeClaimTemplates {
		if name := template.Name + "-" + pod; claims[types.NamespacedName{Namespace: set.Namespace, Name: name}] {
			source := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}}
			volumes = append(volumes, corev1.Volume{Name: template.Name, VolumeSource: source})
		}
	}
	return volumes
}
