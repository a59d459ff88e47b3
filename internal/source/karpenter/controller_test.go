package karpenter_test

import (
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/poolwright/poolwright/internal/cluster"
	f "github.com/poolwright/poolwright/internal/cluster/fixture"
	"github.com/poolwright/poolwright/internal/source/karpenter"
)

func TestPoolsGrowOnlyWhileKarpenterIsSeenToRun(t *testing.T) {
	const missing, lapsed = cluster.LeaseMissing, cluster.LeaseLapsed
	nothing := func(*world) {}
	pod := func(edits ...f.Edit) func(*world) { return func(w *world) { w.run("scaler", "n0", edits...) } }
	image := func(name string) f.Edit { return func(pod *cluster.Pod) { pod.Spec.Containers[0].Image = name } }
	labelled := f.Labelled("app.kubernetes.io/name=karpenter")
	class := func(group string) func(*world) {
		return func(w *world) {
			w.NodePools[0].Spec.Template.Spec.NodeClassRef.Group, w.NodeClasses[0].Group = group, group
		}
	}
	named := func(w *world) {
		w.Deployments = []*appsv1.Deployment{{Status: appsv1.DeploymentStatus{ReadyReplicas: 1}}}
		w.Deployments[0].Name = "karpenter"
	}
	for name, tc := range map[string]struct {
		edit  func(*world)
		lease cluster.LeaseFault
		// why is a part of the reason, or "" if the pool grows.
		why string
	}{
		"uninstalled":              {nothing, lapsed, "Lease karpenter-leader-election has lapsed"},
		"with its Lease elsewhere": {nothing, missing, ""},
		"run outside the cluster":  {nothing, "", ""},
		"a Lease that is unread":   {func(w *world) { w.AddUnread(cluster.KarpenterLease) }, "", "deploy/rbac/plan.yaml"},
		"a pod's label":            {pod(labelled), lapsed, ""},
		"a Deployment's name":      {named, lapsed, ""},
		"its image":                {pod(image("example.com/karpenter/controller:1.14.0@sha256:0a")), lapsed, ""},
		"a mirror's":               {pod(image("example.com:5000/mirror/karpenter-controller")), lapsed, ""},
		"an exporter's":            {pod(image("example.com/karpenter-exporter:1")), lapsed, "not seen to run"},
		"another in its registry":  {pod(image("karpenter:5000/web")), lapsed, "not seen to run"},
		"a Job of its chart":       {pod(labelled, f.OwnedBy("Job")), lapsed, "not seen to run"},
		"a pod that is stopping":   {pod(labelled, f.Terminating), lapsed, "not seen to run"},
		"a leader that crashes":    {func(w *world) { w.hasController(0) }, "", "no Ready pod"},
		"Auto Mode":                {class(cluster.AutoModeClassGroup), lapsed, ""},
		"run by AKS":               {class(cluster.AKSClassGroup), missing, ""},
		"uninstalled on AKS":       {class(cluster.AKSClassGroup), lapsed, "if AKS now runs it"},
	} {
		w := newWorld()
		w.KarpenterLeaseFault = tc.lease
		tc.edit(w)
		why, grows := karpenter.WhyNoGrowth(&w.Snapshot)["default"], len(karpenter.Growth(&w.Snapshot)) == 1
		if grows != (tc.why == "") || !strings.Contains(why, tc.why) {
			t.Errorf("%s: grows %v, since %q; want %q", name, grows, why, tc.why)
		}
	}
}

func TestAnEditIsNotCheckedWithoutKarpenter(t *testing.T) {
	runCases(t, []editCase{{"uninstalled", func(w *world) {
		w.KarpenterLeaseFault = cluster.LeaseLapsed
		serving(nil, relabelled)(w)
	}, "unchecked: Karpenter is not seen to run", nil}})
}
