package capacity_test

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/poolwright/poolwright/internal/capacity"
)

func TestWhatANodeSaysOfItsBill(t *testing.T) {
	const gpu, clients = "cloud.google.com/gke-accelerator", "cloud.google.com/gke-max-shared-clients-per-gpu"
	for _, c := range []struct {
		name, machineType string
		labels            map[string]string
		offered           int64
		want              string
	}{
		{"attached", "n1-standard-4", map[string]string{gpu: "t4"}, 2, "2 t4 "},
		{"shared", "n1-standard-4", map[string]string{gpu: "t4", clients: "4"}, 8, "2 t4 "},
		{"no-driver", "n1-standard-4", map[string]string{gpu: "t4"}, 0, "0 t4 "},
		{"built-in", "g2-standard-4", map[string]string{gpu: "l4"}, 1, "0  "},
		{"gk3-prod-pool-1", "e2-medium", map[string]string{}, 0, "0  Autopilot pod"},
		{"block", "p5.48xlarge", map[string]string{"eks.amazonaws.com/capacityType": "CAPACITY_BLOCK"}, 8, "0  Capacity Block"},
		{"dedicated", "m5.large", map[string]string{"karpenter.k8s.aws/instance-tenancy": "dedicated"}, 0, "0  dedicated tenancy"},
	} {
		node := &corev1.Node{Spec: corev1.NodeSpec{ProviderID: "gce://acme/us-central1-a/" + c.name}}
		node.Name, node.Labels = c.name, c.labels
		node.Labels[corev1.LabelInstanceTypeStable] = c.machineType
		node.Status.Allocatable = corev1.ResourceList{"nvidia.com/gpu": *resource.NewQuantity(c.offered, resource.DecimalSI)}
		machine := capacity.Describe(node, nil)
		if got := fmt.Sprintf("%d %s %s", machine.GPUs, machine.GPUModel, machine.BilledBy); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}
