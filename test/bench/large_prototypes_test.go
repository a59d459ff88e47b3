//go:build peer

package bench

import (
	"fmt"
	"os"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/yaml"
)

var longAgo = metav1.NewTime(time.Now().Add(-24 * time.Hour))

// prototypes have been through the API server, which has given them their defaults and managed fields.
type prototypes struct {
	node       *corev1.Node
	deployment *appsv1.Deployment
	pod        *corev1.Pod
}

func newPrototypes(b *testing.B, client kubernetes.Interface) (like prototypes) {
	var file struct {
		Node        corev1.Node
		Template    corev1.PodTemplateSpec
		TokenVolume corev1.Volume
		Status      corev1.PodStatus
	}
	text, err := os.ReadFile("testdata/large.yaml")
	check(b, err)
	check(b, yaml.UnmarshalStrict(text, &file))
	for i := range 40 {
		container := &file.Template.Spec.Containers[i/30]
		container.Env = append(container.Env, corev1.EnvVar{Name: fmt.Sprint("UPSTREAM_SERVICE_URL_", i), Value: "https://example.com/api/v2"})
	}
	for i := range 30 {
		name := fmt.Sprint("registry.example.com/service-", i)
		file.Node.Status.Images = append(file.Node.Status.Images, corev1.ContainerImage{Names: []string{name + "@sha256:" + rand.String(64), name + ":2.14.3"}})
	}
	for i := range file.Status.Conditions {
		file.Status.Conditions[i].LastTransitionTime = longAgo
	}
	file.Status.StartTime = &longAgo

	ctx, dryRun := b.Context(), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}
	like.node, err = client.CoreV1().Nodes().Create(ctx, &file.Node, dryRun)
	check(b, err)
	like.node.UID = ""
	like.deployment, err = client.AppsV1().Deployments(metav1.NamespaceDefault).Create(ctx, &appsv1.Deployment{
		ObjectMeta: file.Template.ObjectMeta,
		Spec:       appsv1.DeploymentSpec{Selector: &metav1.LabelSelector{MatchLabels: file.Template.Labels}, Template: file.Template},
	}, dryRun)
	check(b, err)

	pod := &corev1.Pod{ObjectMeta: file.Template.ObjectMeta, Spec: file.Template.Spec}
	pod.Spec.Volumes = append(pod.Spec.Volumes, file.TokenVolume)
	for i := range pod.Spec.Containers {
		mounts := &pod.Spec.Containers[i].VolumeMounts
		*mounts = append(*mounts, corev1.VolumeMount{Name: file.TokenVolume.Name, MountPath: "/var/run/secrets/kubernetes.io/serviceaccount"})
	}
	pods := client.CoreV1().Pods(metav1.NamespaceDefault)
	pod, err = pods.Create(ctx, pod, metav1.CreateOptions{FieldManager: "kube-controller-manager"})
	check(b, err)
	pod.Status = file.Status
	like.pod, err = pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{FieldManager: "kubelet"})
	check(b, err)
	check(b, pods.Delete(ctx, pod.Name, *metav1.NewDeleteOptions(0)))
	return like
}
