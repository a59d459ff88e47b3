//go:build peer

package browser

import (
	"bytes"
	"cmp"
	"flag"
	"fmt"
	"image"
	"image/color"
	"image/draw"
	"image/png"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	awssim "github.com/poolwright/poolwright/internal/sandbox/aws"
	kubesim "github.com/poolwright/poolwright/internal/sandbox/kube"
	"github.com/poolwright/poolwright/test/harness"
	"github.com/poolwright/poolwright/test/harness/kubeapi"
)

var update = flag.Bool("update", false, "make the README's picture again")

const webPool = `apiVersion: poolwright.dev/v1
kind: WorkerPool
metadata: {name: web}
spec:
  cluster: prod
  size: {min: 4, max: 8}
  machineTypes: [m5.large]
  labels: {tier: frontend}
  rollout: {soak: 0}
  asg:
    region: us-east-1
    subnets: [{tags: {tier: private}}]
    securityGroups: [{tags: {Name: prod-workers}}]
    instanceProfile: prod-workers
    image: {os: al2023}
    bootstrap: {nodeadm: {}}
`

// site is a simulated AWS and cluster on loopback, for the built program.
type site struct {
	t       *testing.T
	cluster *kubesim.Cluster
	home    string
	env     []string
}

// newSite creates some pools, and starts the workloads on them.
func newSite(t *testing.T, pools string, workloads ...kubesim.Workload) *site {
	aws := harness.StartSandbox(t, awssim.Options{})
	s := &site{t: t, cluster: kubesim.New(aws.Cloud, kubesim.Options{}), home: t.TempDir()}
	server := kubeapi.Serve(s.cluster.Client())
	t.Cleanup(server.Close)
	t.Cleanup(s.cluster.Close) // It ends the watches, for which the server would wait.
	kubeconfig := s.write("kubeconfig", fmt.Sprintf(`current-context: prod
contexts: [{name: prod, context: {cluster: prod}}]
clusters: [{name: prod, cluster: {server: %q}}]
`, server.URL))
	s.env = append(aws.Env(), "HOME="+s.home, "KUBECONFIG="+kubeconfig, "POOLWRIGHT_PRICE_WAIT=1m")
	harness.Run(t, s.env, 0, "apply", "--yes", "-f", s.write("pools.yaml", pools))
	harness.Must(t, s.cluster.Settle(t.Context()))
	for _, workload := range workloads { // One at a time, so that the pods always land alike.
		harness.Must(t, s.cluster.Add(workload))
		harness.Must(t, s.cluster.Settle(t.Context()))
	}
	return s
}

func (s *site) write(name, text string) (path string) {
	path = filepath.Join(s.home, name)
	harness.Must(s.t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func (s *site) page(wantStatus int, args ...string) string {
	s.t.Helper()
	return harness.Run(s.t, s.env, wantStatus, append(args, "-o", "html")...)
}

func newShop(t *testing.T, pools string, mailerSelects map[string]string) *site {
	return newSite(t, pools,
		kubesim.Workload{Namespace: "shop", Name: "api", Replicas: 6, MinAvailable: 5, CPU: "500m", Memory: "1536Mi"},
		kubesim.Workload{Namespace: "shop", Name: "checkout", Replicas: 2, CPU: "400m", Memory: "1Gi",
			NodeSelector: map[string]string{"tier": "frontend"}},
		kubesim.Workload{Namespace: "billing", Name: "mailer", CPU: "250m", Memory: "512Mi", NodeSelector: mailerSelects})
}

func TestTheProgramsPagesAreReadable(t *testing.T) {
	batch := strings.NewReplacer("web", "batch", "min: 4, max: 8", "min: 14, max: 14").Replace(webPool)
	// The pools are made side by side, so chance would decide whether the lone pod is on the one that changes.
	s, b := newShop(t, webPool+"---\n"+batch, map[string]string{"poolwright.dev/pool": "batch"}), newTab(t)
	changed := s.write("changed.yaml", strings.Replace(webPool, "m5.large", "m6i.xlarge", 1)+"---\n"+batch)
	for _, c := range []struct {
		name    string
		status  int
		args    []string
		verdict string
	}{
		{"plan", 0, []string{"plan", "-f", changed}, "✓ No blocker"},
		{"check", 0, []string{"check"}, "! No blocker, with warnings"},
		{"drain", 3, []string{"check", "drain", "--selector", "poolwright.dev/pool"}, "✗ Blocked"},
		{"status", 0, []string{"status", "-f", changed, "--all"}, "~ Changes pending"},
	} {
		b.wantReadable(c.name, s.page(c.status, c.args...))
		b.wantTexts("h1", c.verdict)
		if bars := b.texts("svg"); len(bars) == 0 {
			t.Errorf("%s draws no node", c.name)
		}
	}
}

func TestMarkupInTheClusterStaysText(t *testing.T) {
	b, m := newTab(t), newMarkup(t)
	annotations := map[string]string{"example.com/note": m.text, "karpenter.sh/do-not-disrupt": "true"}
	s := newSite(t, webPool, kubesim.Workload{Namespace: "shop", Name: m.text, Annotations: annotations})
	// Unlike its labels, what a kubelet says of its machine may be any text.
	nodes, node := s.cluster.Client().CoreV1().Nodes(), s.cluster.Nodes()[0]
	node.Annotations = map[string]string{"example.com/note": m.text}
	annotated, err := nodes.Update(t.Context(), &node, metav1.UpdateOptions{})
	harness.Must(t, err)
	annotated.Status.NodeInfo.OSImage = m.text
	_, err = nodes.UpdateStatus(t.Context(), annotated, metav1.UpdateOptions{})
	harness.Must(t, err)

	b.wantOnlyText(s.page(3, "check"), m)
	b.wantOnlyText(s.page(0, "status"), m)
	b.wantOnlyText(s.page(0, "plan", "-f", s.write("changed.yaml", strings.Replace(webPool, "m5.large", "m6i.large", 1))), m)
}

func TestReadmePicture(t *testing.T) {
	s, b := newShop(t, webPool, nil), newTab(t)
	b.show(960, "light")
	changed := strings.NewReplacer("m5.large", "m6a.large", "tier: frontend", "tier: web").Replace(webPool)
	b.open(s.page(0, "plan", "-f", s.write("changed.yaml", changed)))
	b.wantTexts("h1", "✗ Blocked")
	b.wantTexts(".figures dl > :last-child dd", "280.32 → 252.29", "USD a month (-28.03)")
	b.wantTexts(findingNames, "Deployment shop/checkout", "Deployment billing/mailer")
	if *update {
		b.do(chromedp.EmulateViewport(960, 800, chromedp.EmulateScale(1.5)))
		picture := with256Colours(t, run(b, chromedp.FullScreenshot(100)))
		harness.Must(t, os.WriteFile(harness.RepoPath(t, "docs/report.png"), picture, 0o644))
	}
}

// with256Colours keeps a screenshot's commonest colours, which more than halves its size.
func with256Colours(t *testing.T, screenshot []byte) []byte {
	full, err := png.Decode(bytes.NewReader(screenshot))
	harness.Must(t, err)
	counts, bounds := map[color.Color]int{}, full.Bounds()
	for y := range bounds.Dy() {
		for x := range bounds.Dx() {
			counts[full.At(x, y)]++
		}
	}
	colours := slices.SortedFunc(maps.Keys(counts), func(a, b color.Color) int {
		return cmp.Or(counts[b]-counts[a], strings.Compare(fmt.Sprint(a), fmt.Sprint(b)))
	})
	reduced := image.NewPaletted(bounds, colours[:min(len(colours), 256)])
	draw.Draw(reduced, bounds, full, image.Point{}, draw.Src)
	var file bytes.Buffer
	harness.Must(t, (&png.Encoder{CompressionLevel: png.BestCompression}).Encode(&file, reduced))
	return file.Bytes()
}
