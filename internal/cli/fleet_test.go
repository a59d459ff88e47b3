package cli

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/poolwright/poolwright/internal/sandbox"
	kubesim "github.com/poolwright/poolwright/internal/sandbox/kube"
)

// secondKey is the access key of a user of the sandbox's second AWS account.
const secondKey = "second"

// fleetCommand gives the script three clusters, whose contexts are production, staging and google.
// The first two are in the first and the second AWS account.
//
//	start        serve them, set KUBECONFIG, and run shop/api in each, as cluster start does
//	use CONTEXT  have the commands cloud and cluster look at that one
//	nodes        print the nodes of the one in use, each with its kubelet's version
//	writes       print the writes to every cloud since the last time, by context, and forget them
func fleetCommand(ts *testscript.TestScript, _ bool, args []string) {
	w, _ := ts.Value(worldKey{}).(*world)
	switch args[0] {
	case "start":
		w.startFleet(ts)
	case "use":
		w.cluster, w.cloud = w.fleet[args[1]], w.clouds.aws
		if args[1] == "staging" {
			w.cloud = w.clouds.secondAWS
		}
	case "nodes":
		ts.Check(w.cluster.Settle(w.t.Context()))
		var lines []string
		for _, node := range w.cluster.Nodes() {
			lines = append(lines, node.Spec.ProviderID+" "+node.Status.NodeInfo.KubeletVersion)
		}
		slices.Sort(lines)
		say(ts, "%s", strings.Join(lines, "\n"))
	case "writes":
		say(ts, "")
		for name, traffic := range map[string]*sandbox.Traffic{
			"production": &w.clouds.aws.Traffic, "staging": &w.clouds.secondAWS.Traffic, "google": &w.clouds.google.Traffic,
		} {
			for _, write := range traffic.Writes() {
				say(ts, "%s %s", name, write.Action)
			}
			traffic.ResetCalls()
		}
	default:
		ts.Fatalf("fleet has no %q", args[0])
	}
}

func (w *world) startFleet(ts *testscript.TestScript) {
	w.fleet = map[string]*kubesim.Cluster{
		"production": kubesim.New(w.clouds.aws, kubesim.Options{}),
		"staging":    kubesim.New(w.clouds.secondAWS, kubesim.Options{}),
		"google":     kubesim.New(w.clouds.google, kubesim.Options{}),
	}
	w.clouds.aws.Join(w.fleet["production"])
	w.clouds.secondAWS.Join(w.fleet["staging"])
	w.clouds.google.Join(w.fleet["google"])
	var contexts, clusters string
	for name, cluster := range w.fleet {
		contexts += fmt.Sprintf("- {name: %s, context: {cluster: %[1]s}}\n", name)
		clusters += fmt.Sprintf("- {name: %s, cluster: {server: %q}}\n", name, w.serveShop(ts, cluster, ""))
	}
	ts.Check(os.WriteFile(ts.MkAbs("kubeconfig"), []byte("contexts:\n"+contexts+"clusters:\n"+clusters), 0o600))
	ts.Setenv("KUBECONFIG", ts.MkAbs("kubeconfig"))
}
