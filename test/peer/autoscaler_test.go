//go:build peer

package peer

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

const karpenterCRD = `---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[3]s.%[1]s}, spec: {
  group: %[1]s, scope: Cluster, names: {kind: %[2]s, plural: %[3]s},
  versions: [{name: v1, served: true, storage: true,
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}
`

const readyNodePool = `---
{apiVersion: karpenter.k8s.aws/v1, kind: EC2NodeClass, metadata: {name: default}, spec: {amiSelectorTerms: [{alias: al2023@latest}]},
  status: {subnets: [{id: subnet-1, zone: us-east-1a}, {id: subnet-2, zone: us-east-1b}]}}
---
{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: default}, status: {conditions: [{type: Ready, status: "True"}]},
  spec: {template: {metadata: {labels: {%s: %s}}, spec: {nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default},
    requirements: [{key: node.kubernetes.io/instance-type, operator: In, values: [m6i.large]}]}}}}
---
{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: karpenter-leader-election, namespace: kube-system},
  spec: {holderIdentity: test, renewTime: "2100-01-01T00:00:00.000000Z"}}
`

// addNodePool makes Karpenter's objects and its Lease, with no Karpenter, until the test ends.
func (w *world) addNodePool() {
	crds, objects := filepath.Join(w.home, "crds.yaml"), filepath.Join(w.home, "nodepool.yaml")
	definitions := fmt.Sprintf(karpenterCRD, "karpenter.sh", "NodePool", "nodepools") +
		fmt.Sprintf(karpenterCRD, "karpenter.sh", "NodeClaim", "nodeclaims") +
		fmt.Sprintf(karpenterCRD, "karpenter.k8s.aws", "EC2NodeClass", "ec2nodeclasses")
	check(w.t, os.WriteFile(crds, []byte(definitions), 0o600))
	check(w.t, os.WriteFile(objects, fmt.Appendf(nil, readyNodePool, worldLabel, w.name), 0o600))
	must(w.Kubectl(w.t, "create", "-f", crds))(w.t)
	w.t.Cleanup(func() { must(w.Kubectl(w.t, "delete", "-f", crds))(w.t) })
	must(w.Kubectl(w.t, "wait", "--for=condition=Established", "-f", crds))(w.t)
	await(w.t, "the CRDs to be served", func() bool {
		_, err := w.Kubectl(w.t, "apply", "-f", objects)
		return err == nil
	})
	w.t.Cleanup(func() { must(w.Kubectl(w.t, "delete", "lease", "-n", "kube-system", "karpenter-leader-election"))(w.t) })
}

// The test stands in for Karpenter: for each Pending pod, it adds a machine to a group that is not in the file.
func TestAPoolIsEmptiedOntoNodesThatKarpenterLaunches(t *testing.T) {
	w := onSandbox(t)
	web := pool{size: fixed(2)}
	w.create(web, pool{name: "other", size: "min: 0, max: 2"})
	w.deploy(app{name: "big", replicas: 2, least: 1, edit: func(s *corev1.PodSpec) {
		s.Containers[0].Resources.Requests[corev1.ResourceCPU] = resource.MustParse("1200m")
	}})
	w.write(web)
	wantText(t, w.run(3, "destroy", "--yes"), "unschedulable")

	w.addNodePool()
	destroy := w.start("destroy", "--yes")
	var served []string
	for count := int32(1); count <= 2; count++ {
		destroy.await("a Pending pod", func() bool {
			pods := must(w.Client.CoreV1().Pods(w.name).List(t.Context(), everything))(t).Items
			i := slices.IndexFunc(pods, func(pod corev1.Pod) bool { return pod.Spec.NodeName == "" && !slices.Contains(served, pod.Name) })
			if i >= 0 {
				served = append(served, pods[i].Name)
			}
			return i >= 0
		})
		if nodes := w.nodes(); len(nodes) < 2 {
			t.Errorf("a pod is Pending, and only %d nodes are left", len(nodes))
		}
		input := &autoscaling.SetDesiredCapacityInput{AutoScalingGroupName: new("prod-other"), DesiredCapacity: &count}
		must(w.cloud.Clients.AutoScaling.SetDesiredCapacity(t.Context(), input))(t)
	}
	wantText(t, destroy.finish(0), "counting on an autoscaler")
	w.wantMachines(2, oldImage)
	w.wantUnharmed()
}
