package checker_test

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/poolwright/poolwright/internal/cluster"
	f "github.com/poolwright/poolwright/internal/cluster/fixture"
	"github.com/poolwright/poolwright/internal/source"
)

type nodeEdit = func(*corev1.Node)

// testCluster builds a snapshot.
type testCluster struct{ *cluster.Snapshot }

// nodes adds one in each of the zones, which are single letters, and returns their names.
func (c testCluster) nodes(zones string, edits ...nodeEdit) []string {
	var names []string
	edits = append([]nodeEdit{machine("m5.xlarge", "cpu=4,memory=16Gi")}, edits...)
	for _, zone := range zones {
		node := f.Node(fmt.Sprint("n", len(c.Nodes)), string(zone), edits...)
		node.Status.NodeInfo.KubeletVersion = c.ServerVersion
		c.Nodes, names = append(c.Nodes, node), append(names, node.Name)
	}
	return names
}

// protected runs pods under a budget that lets one go.
func (c testCluster) protected(app string, nodes []string, edits ...f.Edit) {
	run(c.Snapshot, app, nodes, edits...)
	budget, one := f.Budget("app="+app, int32(len(nodes)), int32(len(nodes)-1)), intstr.FromInt32(1)
	budget.Status.CurrentHealthy, budget.Status.DisruptionsAllowed = int32(len(nodes)), 1
	budget.Name, budget.Spec.MinAvailable, budget.Spec.MaxUnavailable = app, nil, &one
	c.Budgets = append(c.Budgets, budget)
}

// giveVolumes gives each pod so far a volume in its node's zone.
func (c testCluster) giveVolumes() {
	for _, pod := range c.Pods {
		zone := source.ByName(c.Nodes, []string{pod.NodeName})[0].Labels[corev1.LabelTopologyZone]
		f.Mounts(pod.Name)(pod)
		c.Volumes = append(c.Volumes, f.Volume(pod.Name, corev1.LabelTopologyZone, zone))
	}
	c.Claims = f.Claims(c.Volumes)
}

func machine(name, resources string) nodeEdit {
	return func(node *corev1.Node) {
		f.Label(corev1.LabelInstanceTypeStable, name)(node)
		f.Has(resources)(node)
		node.Status.Capacity = node.Status.Allocatable
	}
}

func notReady(node *corev1.Node) { node.Status.Conditions = nil }

func checkCluster(t *testing.T, build func(testCluster), want ...string) {
	t.Helper()
	c := testCluster{&cluster.Snapshot{ServerVersion: "v1.34.0"}}
	build(c)
	wantFindings(t, checkEachGroup(t, c.Snapshot), want...)
}

var (
	inGroup = f.Label(source.EKSLabel, "web")
	withGPU = machine("g5.xlarge", "cpu=4,memory=16Gi,nvidia.com/gpu=1")
	larger  = machine("m5.2xlarge", "cpu=8,memory=32Gi")
)

func TestAHealthyClusterGetsNoFinding(t *testing.T) {
	for name, build := range map[string]func(testCluster){
		"uneven zones with volumes": func(c testCluster) {
			c.protected("db", c.nodes("aaaab", inGroup), f.Wants("cpu=3"), f.OwnedBy("StatefulSet"))
			c.giveVolumes()
		},
		"even zones with volumes": func(c testCluster) {
			c.protected("db", c.nodes("abcabc", inGroup), f.Wants("cpu=3"), f.OwnedBy("StatefulSet"))
			c.giveVolumes()
		},
		"Spot types of several sizes": func(c testCluster) {
			small, large := c.nodes("ab", inGroup), c.nodes("abc", inGroup, larger)
			c.protected("shop", append(append(small, large...), large...), f.Wants("cpu=3"))
		},
		"a GPU node that is still starting": func(c testCluster) {
			c.nodes("a", inGroup, machine("g5.xlarge", "cpu=4,memory=16Gi"), notReady)
			nodes := c.nodes("aa", inGroup, withGPU, f.Label("nvidia.com/gpu.present", "true"))
			c.protected("model", nodes, f.Wants("nvidia.com/gpu=1"), f.Selects("nvidia.com/gpu.present=true"))
		},
		"a node that has not reported its status": func(c testCluster) {
			c.nodes("c", inGroup, notReady)
			c.Nodes[0].Status = corev1.NodeStatus{}
			c.protected("shop", c.nodes("ab", inGroup), f.Wants("cpu=3"))
		},
		"a new Spot type that is still starting": func(c testCluster) {
			c.nodes("a", inGroup, larger, notReady)
			const zone = "topology.ebs.csi.aws.com/zone"
			c.protected("db", c.nodes("aa", inGroup, f.Label(zone, "a")), f.Selects(zone+"=a"))
		},
		"cordoned nodes": func(c testCluster) {
			c.protected("shop", c.nodes("ab", inGroup, f.Cordoned, f.Tainted(corev1.TaintNodeUnschedulable, corev1.TaintEffectNoSchedule)))
		},
		"Windows and Arm with no group label": func(c testCluster) {
			labels := map[string][]string{corev1.LabelOSStable: {"linux", "windows"}, corev1.LabelArchStable: {"amd64", "arm64"}}
			for key, values := range labels {
				for _, value := range values {
					c.protected(value, c.nodes("ab", f.Label(key, value)), f.Selects(key+"="+value))
				}
			}
		},
		"GPUs and several sizes with no group label": func(c testCluster) {
			c.nodes("ab")
			c.protected("model", c.nodes("ab", withGPU), f.Wants("nvidia.com/gpu=1"))
			c.protected("search", c.nodes("ab", larger), f.Wants("cpu=6"))
		},
		"roles in a label that a kubelet may set": func(c testCluster) {
			for _, role := range []string{"web", "batch"} {
				c.protected(role, c.nodes("ab", f.Label("node.kubernetes.io/role", role)), f.Selects("node.kubernetes.io/role="+role))
			}
		},
		"one node for each role": func(c testCluster) {
			for _, role := range []string{"web", "batch", "db"} {
				node := c.nodes("a", f.Label("role", role))[0]
				c.protected(role, []string{node, node}, f.Selects("role="+role))
			}
		},
		"kOps' control plane": func(c testCluster) {
			const role = "node-role.kubernetes.io/control-plane"
			node := c.nodes("a", f.Label("kops.k8s.io/instancegroup", "control-plane-a"), f.Label(role, ""),
				f.Tainted(role, corev1.TaintEffectNoSchedule))
			run(c.Snapshot, "etcd", node, f.OwnedBy("Node"), f.Annotated(corev1.MirrorPodAnnotationKey+"=a"))
			run(c.Snapshot, "dns", node, f.In("kube-system"), f.Labelled("k8s-app=dns-controller"), f.Tolerates(role), f.Selects(role+"="))
		},
		"AKS' add-ons": func(c testCluster) {
			nodes := c.nodes("ab", f.Label(source.AKSLabel, "system"))
			run(c.Snapshot, "logs", nodes[:1], f.In("kube-system"), f.Labelled("kubernetes.azure.com/managedby=aks"),
				f.HostPaths("log=/var/log"))
		},
		"the cluster autoscaler as AWS installs it": func(c testCluster) {
			run(c.Snapshot, "scaler", c.nodes("a", inGroup), f.Labelled("app=cluster-autoscaler"), notSafeToEvict)
		},
	} {
		t.Run(name, func(t *testing.T) { checkCluster(t, build) })
	}
}

var notSafeToEvict = f.Annotated("cluster-autoscaler.kubernetes.io/safe-to-evict=false")

func TestWhatStandsInTheWayOfARoll(t *testing.T) {
	for want, build := range map[string]func(testCluster){
		"web: do-not-evict ReplicaSet/shop/shop": func(c testCluster) { c.protected("shop", c.nodes("ab", inGroup), notSafeToEvict) },
		"web: not-simulated ReplicaSet/shop/large": func(c testCluster) {
			c.nodes("ab", inGroup)
			c.protected("large", c.nodes("ab", inGroup, larger), f.Wants("cpu=6"))
		},
		"web: unschedulable ReplicaSet/shop/db": func(c testCluster) {
			c.nodes("ab", inGroup)
			node := c.nodes("a", inGroup, larger, f.Label("disk", "fast"))[0]
			c.protected("db", []string{node, node}, f.Selects("disk=fast"))
		},
	} {
		t.Run(want, func(t *testing.T) { checkCluster(t, build, want) })
	}
}
