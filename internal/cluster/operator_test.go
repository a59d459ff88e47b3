package cluster_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolwright/poolwright/internal/cluster"
	f "github.com/poolwright/poolwright/internal/cluster/fixture"
)

func TestNoOperatorPicksAnOrdinaryPod(t *testing.T) {
	for _, pod := range []*cluster.Pod{f.Pod("api-1", "n0"), f.Pod("webhook-1", "n0"), f.Pod("coredns-1", "n0", f.In("kube-system"))} {
		if got := cluster.OperatorOf(pod).Name; got != "" {
			t.Errorf("%s is taken for %s", pod.Name, got)
		}
	}
}

func TestStartupTaints(t *testing.T) {
	for key, want := range map[string]bool{
		"node.cilium.io/agent-not-ready": true, "ebs.csi.aws.com/agent-not-ready": true, "s3.csi.aws.com/agent-not-ready": true,
		"cni.istio.io/not-ready": true, "karpenter.sh/unregistered": true, "skyhook.nvidia.com": true,
		"readiness.k8s.io/gke-node-custom-script": true, "ignore-taint.cluster-autoscaler.kubernetes.io/cilium": true,
		"nvidia.com/gpu": false, "dedicated": false, "example.com/startups": false, "CriticalAddonsOnly": false,
	} {
		if cluster.StartupTaint(key) != want || cluster.TransientTaint(key) != want {
			t.Errorf("%s: a start-up taint %t and transient %t; want %t", key, cluster.StartupTaint(key), cluster.TransientTaint(key), want)
		}
	}
}

func TestNodeAgents(t *testing.T) {
	bound := func(manager, subresource string) f.Edit {
		return func(pod *cluster.Pod) {
			fields := metav1.NewFieldsV1(`{"f:spec":{"f:nodeName":{}}}`)
			pod.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: manager, Subresource: subresource, FieldsV1: fields}}
		}
	}
	custom, onHost := f.Operated("Agent.example.com"), f.Selects(corev1.LabelHostname+"=n0")
	for name, tc := range map[string]struct {
		pod         *cluster.Pod
		agent, tied bool
	}{
		"bound by its operator":     {f.Pod("a-1", "n0", custom, bound("operator", "")), true, true},
		"but with a claim":          {f.Pod("a-1", "n0", custom, bound("operator", ""), f.Mounts("data")), false, true},
		"bound by a scheduler":      {f.Pod("a-1", "n0", custom, bound("scheduler", "binding")), false, false},
		"a replica of a CloneSet":   {f.Pod("a-1", "n0", f.Operated("CloneSet.apps.kruise.io"), bound("operator", "")), false, true},
		"pinned by its user":        {f.Pod("a-1", "n0", custom, onHost), false, true},
		"a Deployment's":            {f.Pod("a-1", "n0", bound("kube-controller-manager", "")), false, true},
		"Longhorn's":                {f.Pod("a-1", "n0", f.Operated("InstanceManager.longhorn.io")), true, true},
		"Rook's crash collector":    {f.Pod("a-1", "n0", onHost, f.Labelled("app=rook-ceph-crashcollector")), true, true},
		"Rook's OSD on a host disk": {f.Pod("a-1", "n0", onHost, f.Labelled("app=rook-ceph-osd")), false, true},
	} {
		pod := cluster.Slim(tc.pod)
		if cluster.NodeAgent(pod) != tc.agent || (cluster.OnlyNode(pod) == "n0") != tc.tied {
			t.Errorf("%s: an agent %t, and its only node is %q", name, cluster.NodeAgent(pod), cluster.OnlyNode(pod))
		}
	}
}

func TestLeaderElectionOutlivesSlim(t *testing.T) {
	for arg, want := range map[string]bool{
		"--leader-elect": true, "--leader-elect=true": true, "--enable-leader-election": true, "--leader-election-namespace=a": true,
		"--leader-elect=false": false, "--election-id=ingress-nginx-leader": false,
	} {
		pod := cluster.Slim(cluster.Slim(f.Pod("a-1", "n0", f.Runs(arg))))
		if cluster.LeaderElected(pod) != want || pod.Spec.Containers[0].Args != nil {
			t.Errorf("%s: elected %t, with the arguments %q", arg, cluster.LeaderElected(pod), pod.Spec.Containers[0].Args)
		}
	}
}

func TestScratchSpaceIsNoData(t *testing.T) {
	filledAtStart := func(pod *cluster.Pod) {
		main := &pod.Spec.Containers[0]
		pod.Spec.InitContainers = []corev1.Container{*main.DeepCopy()}
		main.VolumeMounts[0].ReadOnly = true
	}
	for volume, isData := range map[string]bool{
		"tmp-dir=/work": false, "scratch-data=/controller": false, "empty-dir=/opt/app/conf": false, "nginx=/var/cache/nginx": false,
		"a=/tmp": false, "a=/var/run/app/": false, "a=/home/app/.cache": false, "a=/usr/share/app/logs": false,
		"data=/tmp/kafka": true, "a=/tmp/data": true, "config-db=/srv": true, "kafka-logs=/var/lib/kafka-logs": true,
		"a=/var/lib/mysql": true, "a=/tmpfiles": true, "a=/tmp,a=/srv/files": true,
	} {
		if got := cluster.LocalData(cluster.Slim(f.Pod("a-1", "n0", f.EmptyDirs(volume)))); (got != "") != isData {
			t.Errorf("%s: got %q, want data to be %t", volume, got, isData)
		}
	}
	if got := cluster.LocalData(cluster.Slim(f.Pod("a-1", "n0", f.EmptyDirs("data=/srv"), filledAtStart))); got != "" {
		t.Errorf("what only an init container writes is %s data", got)
	}
}
