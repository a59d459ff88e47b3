package harness

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

// RegisterNode adds a Ready, cordoned node of no simulated cloud, with 4 CPUs and 16 GiB. Each label is KEY=VALUE.
func RegisterNode(ctx context.Context, client kubernetes.Interface, name, kubelet string, labels ...string) error {
	size := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("4"), corev1.ResourceMemory: resource.MustParse("16Gi")}
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{}},
		Spec:       corev1.NodeSpec{ProviderID: "other:///" + name, Unschedulable: true},
		Status: corev1.NodeStatus{
			Capacity: size, Allocatable: size, NodeInfo: corev1.NodeSystemInfo{KubeletVersion: kubelet, OSImage: "Ubuntu 24.04.3 LTS"},
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	}
	for _, label := range labels {
		key, value, _ := strings.Cut(label, "=")
		node.Labels[key] = value
	}
	_, err := client.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{})
	return err
}
