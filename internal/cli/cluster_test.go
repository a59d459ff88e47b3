package cli

import (
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	corev1 "k8s.io/api/core/v1"

	"github.com/poolwright/poolwright/internal/kube"
	"github.com/poolwright/poolwright/internal/sandbox"
	kubesim "github.com/poolwright/poolwright/internal/sandbox/kube"
	"github.com/poolwright/poolwright/test/harness"
	"github.com/poolwright/poolwright/test/harness/kubeapi"
)

// clusterCommand gives the script's AWS machines a simulated cluster, and looks at it or changes it.
//
//	start [IMAGE]  serve it, set KUBECONFIG, and run shop/api: four pods, of which a budget keeps three
//	run CPU MEMORY also run shop/batch: two pods that each request so much
//	crash IMAGE    make pods crash on that image's machines
//	unready IMAGE  make them fail their readiness probes there
//	show           print how the nodes and pods stand, once they have settled
//	calls          print those made since the last time, and forget them
//	deny VERB KIND refuse that, and nothing else
//	history KEY FILE  store a file's text in the history
//	node NAME KUBELET [KEY=VALUE...]  register a Ready node of no simulated cloud, with those labels
func clusterCommand(ts *testscript.TestScript, _ bool, args []string) {
	w, _ := ts.Value(worldKey{}).(*world)
	switch args[0] {
	case "start":
		w.startCluster(ts, strings.Join(args[1:], ""))
	case "run":
		ts.Check(w.cluster.Add(kubesim.Workload{Namespace: "shop", Name: "batch", Replicas: 2, MinAvailable: 1, CPU: args[1], Memory: args[2]}))
		ts.Check(w.cluster.Settle(w.t.Context()))
	case "crash":
		w.failPods(args[1], kubesim.Fault{RestartEvery: 200 * time.Millisecond})
	case "unready":
		w.failPods(args[1], kubesim.Fault{Unready: true})
	case "show":
		w.showCluster(ts)
	case "calls":
		say(ts, "")
		for _, call := range w.cluster.Calls() {
			say(ts, "%s %s", call.Verb, call.Resource)
		}
		w.cluster.ResetCalls()
	case "node":
		ts.Check(harness.RegisterNode(w.t.Context(), w.cluster.Client(), args[1], args[2], args[3:]...))
	case "history":
		edits := map[string]*string{args[1]: new(ts.ReadFile(args[2]))}
		ts.Check(kube.New("sim", w.cluster.Client()).EditHistory(w.t.Context(), func(map[string]string) map[string]*string { return edits }))
	case "deny":
		w.cluster.Deny(kubesim.Permission{Verb: args[1], Resource: args[2]})
	default:
		ts.Fatalf("cluster has no %q", args[0])
	}
}

func (w *world) startCluster(ts *testscript.TestScript, image string) {
	w.cluster = kubesim.New(w.cloud, kubesim.Options{})
	kubeconfig := fmt.Sprintf(`current-context: sim
contexts: [{name: sim, context: {cluster: sim}}]
clusters: [{name: sim, cluster: {server: %q}}]
`, w.serveShop(ts, w.cluster, image))
	ts.Check(os.WriteFile(ts.MkAbs("kubeconfig"), []byte(kubeconfig), 0o600))
	ts.Setenv("KUBECONFIG", ts.MkAbs("kubeconfig"))
}

// serveShop serves a cluster that runs shop/api, and returns its address.
func (w *world) serveShop(ts *testscript.TestScript, cluster *kubesim.Cluster, image string) string {
	server := kubeapi.Serve(cluster.Client())
	ts.Defer(func() {
		cluster.Close() // It ends the watches, for which the server would wait.
		server.Close()
	})
	ts.Check(cluster.Add(kubesim.Workload{Namespace: "shop", Name: "api", Image: image, Replicas: 4, MinAvailable: 3}))
	ts.Check(cluster.Settle(w.t.Context()))
	return server.URL
}

func (w *world) failPods(image string, fault kubesim.Fault) {
	w.cluster.SetFaults(func(_ *corev1.Pod, on sandbox.Machine) kubesim.Fault {
		if on.Image != image {
			return kubesim.Fault{}
		}
		return fault
	})
}

func (w *world) showCluster(ts *testscript.TestScript) {
	ts.Check(w.cluster.Settle(w.t.Context()))
	nodes, cordoned, ready := w.cluster.Nodes(), 0, 0
	for _, node := range nodes {
		if node.Spec.Unschedulable {
			cordoned++
		}
	}
	for _, pod := range w.cluster.Pods() {
		for _, condition := range pod.Status.Conditions {
			if condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue {
				ready++
			}
		}
	}
	say(ts, "%d nodes, %d cordoned; %d pods Ready, %d lost", len(nodes), cordoned, ready, len(w.cluster.Report().Lost))
}
