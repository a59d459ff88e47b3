//go:build peer

package peer

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// readsOnly returns a kubeconfig that reaches the API server as another does, by a proxy that counts the requests and fails
// the test on a write. The role would refuse one, but the program must not even try.
func (w *world) readsOnly(kubeconfig string, requests *atomic.Int64) string {
	config := must(clientcmd.RESTConfigFromKubeConfig(must(os.ReadFile(kubeconfig))(w.t)))(w.t)
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(config.Host))(w.t))
	proxy.Transport = must(rest.TransportFor(config))(w.t)
	server := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, request *http.Request) {
		requests.Add(1)
		if request.Method != http.MethodGet {
			w.t.Errorf("the API server got %s %s", request.Method, request.URL.Path)
		}
		proxy.ServeHTTP(reply, request)
	}))
	w.t.Cleanup(server.Close)
	path := filepath.Join(w.home, "proxied")
	const text = "{current-context: proxy, contexts: [{name: proxy, context: {cluster: proxy}}], " +
		"clusters: [{name: proxy, cluster: {server: %q}}]}"
	check(w.t, os.WriteFile(path, fmt.Appendf(nil, text, server.URL), 0o600))
	return path
}

func TestCheckAndSnapshotUnderTheReadOnlyRole(t *testing.T) {
	w := onSandbox(t)
	w.create(threeNodes)
	w.deploy(app{name: "big", replicas: 3, least: 2, edit: func(s *corev1.PodSpec) {
		s.Containers[0].Resources.Requests[corev1.ResourceCPU] = resource.MustParse("1200m")
		s.Containers[0].Env = []corev1.EnvVar{{Name: "PASSWORD", Value: "not-for-snapshots"}}
	}})
	budgets := w.Client.PolicyV1().PodDisruptionBudgets(w.name)
	await(t, "the budget's status", func() bool {
		return must(budgets.Get(t.Context(), "big", metav1.GetOptions{}))(t).Status.DisruptionsAllowed == 1
	})
	must(w.Kubectl(t, "annotate", "nodes", "--all", "example.com/token=not-for-snapshots"))(t)
	must(w.Kubectl(t, "label", "nodes", "--all", "kops.k8s.io/instancegroup=web"))(t)

	var requests atomic.Int64
	reader, file, node := w.readsOnly(w.planner, &requests), filepath.Join(w.home, "cluster.json.gz"), w.nodes()[0]
	wantSameFromSnapshot := func(status int, args ...string) {
		t.Helper()
		args = append(args, "-o", "json")
		live := w.launch(reader, args...).finish(status)
		before := requests.Load()
		age, stored, _ := strings.Cut(w.launch(reader, append(args, "--snapshot", file)...).finish(status), "\n")
		if stored != live || !strings.Contains(age, "snapshot taken") || requests.Load() != before {
			t.Errorf("%s: after %d requests, the snapshot gives\n%s\n%s\nand the cluster\n%s", args, requests.Load()-before, age, stored, live)
		}
	}
	if saved := w.launch(reader, "snapshot", "-o", file).finish(0); strings.Contains(saved, "warning") || requests.Load() == 0 {
		t.Errorf("after %d requests: %s", requests.Load(), saved)
	}
	wantSameFromSnapshot(0, "check")
	wantSameFromSnapshot(3, "check", "drain", node.Name)
	wantSameFromSnapshot(3, "check", "zone", node.Labels[corev1.LabelTopologyZone])
	w.write(threeNodes.upgraded())
	wantSameFromSnapshot(0, "plan", "-f", w.file())

	content := must(os.Open(file))(t)
	defer content.Close()
	if text := must(io.ReadAll(must(gzip.NewReader(content))(t)))(t); strings.Contains(string(text), "not-for-snapshots") {
		t.Error("the snapshot holds a variable or an annotation")
	}

	// The role can read the cluster autoscaler's status, and its growth lifts the blocker.
	status := &corev1.ConfigMap{ObjectMeta: named("cluster-autoscaler-status"), Data: map[string]string{"status": fmt.Sprintf(
		"time: %s\nnodeGroups: [{name: web.example.com, health: {cloudProviderTarget: 3, maxSize: 4}}]", time.Now().UTC())}}
	must(w.Client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Create(t.Context(), status, create))(t)
	defer func() { must(w.Kubectl(t, "delete", "configmap", "-n", metav1.NamespaceSystem, status.Name))(t) }()
	w.launch(reader, "snapshot", "-o", file).finish(0)
	wantSameFromSnapshot(0, "check", "drain", node.Name)

	inventory := w.launch(reader, "status").finish(0)
	wantText(t, inventory, "control plane v1.", "Poolwright", "█")
	if strings.Contains(inventory, "\n? ") {
		t.Errorf("the role cannot read all that status shows:\n%s", inventory)
	}

	viewer := w.addUser(t, w.name+"-viewer", []string{"view"}, nil)
	wantText(t, w.launch(viewer, "check").finish(1), "list nodes", "deploy/rbac/plan.yaml", "poolwright-plan")
}
