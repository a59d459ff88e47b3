package eks_test

import (
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/poolwright/poolwright/internal/engine"
	"github.com/poolwright/poolwright/internal/kube"
	"github.com/poolwright/poolwright/internal/plan"
	awssim "github.com/poolwright/poolwright/internal/sandbox/aws"
	kubesim "github.com/poolwright/poolwright/internal/sandbox/kube"
	"github.com/poolwright/poolwright/test/harness"
)

// world is a sandbox whose machines join a simulated cluster.
type world struct {
	*awssim.Cloud
	box       *harness.Sandbox
	t         *testing.T
	cluster   *kubesim.Cluster
	workloads []kubesim.Workload
	// unasked counts the machines that AWS chose to end, outside a version update.
	unasked atomic.Int64
}

func newWorld(t *testing.T, options awssim.Options) *world {
	box := harness.StartSandbox(t, options)
	w := &world{Cloud: box.Cloud, box: box, t: t, cluster: kubesim.New(box.Cloud, kubesim.Options{})}
	t.Cleanup(w.cluster.Close)
	w.Join(w.cluster)
	box.Engine.Connect = func(string) (*kube.Cluster, error) { return kube.New("sim", w.cluster.Client()), nil }
	w.Subscribe(func(event awssim.Event) {
		if event.Ended && event.Cause != awssim.CauseRequested && event.Cause != awssim.CauseVersionUpdate {
			w.unasked.Add(1)
		}
	})
	return w
}

// start applies a file in a new world, and runs workloads on its nodes.
func start(t *testing.T, file string, workloads ...kubesim.Workload) *world {
	t.Helper()
	return newWorld(t, awssim.Options{}).run(file, workloads...)
}

func (w *world) run(file string, workloads ...kubesim.Workload) *world {
	w.t.Helper()
	w.apply(file)
	w.workloads = workloads
	w.must(w.cluster.Settle(w.t.Context()))
	w.must(w.cluster.Add(workloads...))
	w.must(w.cluster.Settle(w.t.Context()))
	w.cluster.ResetReport()
	return w
}

func api(replicas, minAvailable int) kubesim.Workload {
	return kubesim.Workload{Namespace: "shop", Name: "api", Replicas: replicas, CPU: "100m", MinAvailable: minAvailable}
}

const defaults = `
apiVersion: poolwright.dev/v1
kind: PoolDefaults
metadata: {name: base}
spec:
  cluster: prod
  size: {min: 2, max: 10}
  machineTypes: [m6i.large]
  eks:
    region: us-east-1
    subnets: [{tags: {tier: private}}]
    nodeRole: ` + awssim.WorkersRole + `
    image: {os: al2023}
`

// pool returns the pool prod/web with more fields, in flow style.
func pool(fields ...string) string {
	return "{apiVersion: poolwright.dev/v1, kind: WorkerPool, metadata: {name: web}, spec: {" + strings.Join(append(fields, "extends: base"), ", ") + "}}"
}

const (
	bigger   = "machineTypes: [m6i.xlarge]"
	newDisk  = "disk: {sizeGiB: 100}"
	fromASG  = "replaces: {backend: asg}"
	asgBlock = "asg: {region: us-east-1, subnets: [{tags: {tier: private}}], instanceProfile: prod-workers, image: {os: al2023}}"
)

func (w *world) request(file string) engine.Request {
	w.t.Helper()
	return engine.Request{Objects: harness.Load(w.t, defaults, file)}
}

// apply also checks that the next plan is empty.
func (w *world) apply(file string) {
	w.t.Helper()
	harness.Apply(w.t, w.box.Engine, w.request(file))
}

func (w *world) try(file string) error {
	w.t.Helper()
	_, err := w.box.Engine.Apply(w.t.Context(), w.request(file), nil)
	return err
}

// wantPlan checks the action, and that the plan's text holds each fragment.
func (w *world) wantPlan(file string, action plan.Action, fragments ...string) {
	w.t.Helper()
	p := harness.Plan(w.t, w.box.Engine, w.request(file))
	text := harness.Describe(p) + strings.Join(p.Resources[0].Notes, "\n")
	if p.Resources[0].Action != action || slices.ContainsFunc(fragments, func(f string) bool { return !strings.Contains(text, f) }) {
		w.t.Fatalf("want the action %s with %q, got:\n%s", action, fragments, text)
	}
}

func (w *world) group() awssim.Nodegroup {
	w.t.Helper()
	groups := w.Nodegroups()
	if len(groups) != 1 {
		w.t.Fatalf("want 1 node group, got %+v", groups)
	}
	return groups[0]
}

func (w *world) keepingNodes(do func()) {
	w.t.Helper()
	before := w.group().Instances
	do()
	if after := w.group().Instances; len(before) == 0 || !slices.Equal(before, after) {
		w.t.Errorf("the machines went from %v to %v", before, after)
	}
}

// wantNoHarm checks what every change promises.
func (w *world) wantNoHarm() {
	w.t.Helper()
	harness.WantNoHarm(w.t, w.cluster, w.workloads)
	if ended := w.unasked.Load(); ended > 0 {
		w.t.Errorf("AWS ended %d machines by itself", ended)
	}
	for _, g := range w.Groups() {
		if len(g.Suspended) > 0 {
			w.t.Errorf("%s is left with %v suspended", g.Name, g.Suspended)
		}
	}
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) wantError(err error, fragments ...string) {
	w.t.Helper()
	for _, fragment := range fragments {
		if err == nil || !strings.Contains(err.Error(), fragment) {
			w.t.Fatalf("error = %v, want one with %q", err, fragment)
		}
	}
}
