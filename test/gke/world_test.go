package gke_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/poolwright/poolwright/internal/backend/gcpapi"
	"github.com/poolwright/poolwright/internal/engine"
	"github.com/poolwright/poolwright/internal/kube"
	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/progress"
	gcpsim "github.com/poolwright/poolwright/internal/sandbox/google"
	kubesim "github.com/poolwright/poolwright/internal/sandbox/kube"
	"github.com/poolwright/poolwright/test/harness"
)

// world is a sandbox whose machines join a simulated cluster, with an engine,
// and short ways to look at its one pool.
type world struct {
	*gcpsim.Cloud
	t         *testing.T
	engine    *engine.Engine
	clients   *gcpapi.Clients
	cluster   *kubesim.Cluster
	workloads []kubesim.Workload

	mu   sync.Mutex
	told []string
}

func newWorld(t *testing.T) *world {
	box := harness.StartGoogle(t, gcpsim.Options{})
	w := &world{Cloud: box.Cloud, t: t, engine: box.Engine, clients: box.Clients, cluster: kubesim.New(box.Cloud, kubesim.Options{})}
	t.Cleanup(w.cluster.Close)
	w.Join(w.cluster)
	w.engine.Connect = func(string) (*kube.Cluster, error) { return kube.New("sim", w.cluster.Client()), nil }
	w.engine.Progress = func(event progress.Event) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.told = append(w.told, event.Stage+": "+event.Detail)
	}
	return w
}

// running applies a file in a new world, and starts workloads on its nodes.
func running(t *testing.T, file string, workloads ...kubesim.Workload) *world {
	t.Helper()
	w := newWorld(t)
	w.apply(file)
	w.workloads = workloads
	must(t, w.cluster.Settle(t.Context()))
	must(t, w.cluster.Add(workloads...))
	must(t, w.cluster.Settle(t.Context()))
	w.cluster.ResetReport()
	w.ResetCalls()
	return w
}

func api(replicas, minAvailable int) kubesim.Workload {
	return kubesim.Workload{Namespace: "shop", Name: "api", Replicas: replicas, CPU: "100m", MinAvailable: minAvailable}
}

func document(kind, name, spec string) string {
	return fmt.Sprintf("---\n{apiVersion: poolwright.dev/v1, kind: %s, metadata: {name: %s}, spec: {%s}}\n", kind, name, spec)
}

// pool returns the pool prod/web in the zonal cluster. Each layer holds fields
// in flow style, and is merged over those before it.
func pool(layers ...string) string {
	file := document("PoolDefaults", "layer0", "cluster: prod, size: {min: 2, max: 6}, gke: {project: acme, location: us-central1-a}")
	for i, layer := range layers {
		file += document("PoolDefaults", fmt.Sprint("layer", i+1), fmt.Sprintf("extends: layer%d, %s", i, layer))
	}
	return file + document("WorkerPool", "web", fmt.Sprint("extends: layer", len(layers)))
}

func config(fields string) string { return "gke: {config: {" + fields + "}}" }

// Layers that many tests use.
const (
	regional     = "gke: {location: us-central1}"
	three        = "size: {min: 3, max: 3}"
	bigger       = "machineTypes: [e2-standard-4]"
	otherAccount = "gke: {config: {serviceAccount: nodes@acme.iam.gserviceaccount.com}}"
	withGPU      = "machineTypes: [n1-standard-4], gke: {config: {accelerators: [{acceleratorType: nvidia-tesla-t4, acceleratorCount: 1}]}}"
)

func (w *world) request(file string, allow ...string) engine.Request {
	w.t.Helper()
	return engine.Request{Objects: harness.Load(w.t, file), Allow: allow}
}

// apply returns the pool's plan, and also checks that the next one is empty.
func (w *world) apply(file string, allow ...string) plan.Resource {
	w.t.Helper()
	return w.poolIn(harness.Apply(w.t, w.engine, w.request(file, allow...)))
}

func (w *world) try(file string) error {
	w.t.Helper()
	_, err := w.engine.Apply(w.t.Context(), w.request(file), nil)
	return err
}

func (w *world) plan(file string) plan.Resource {
	w.t.Helper()
	return w.poolIn(harness.Plan(w.t, w.engine, w.request(file)))
}

func (w *world) poolIn(p *plan.Plan) plan.Resource {
	w.t.Helper()
	i := slices.IndexFunc(p.Resources, func(r plan.Resource) bool { return r.Kind == "WorkerPool" })
	if i < 0 {
		w.t.Fatalf("the plan has no pool:\n%s", harness.Describe(p))
	}
	return p.Resources[i]
}

// wantNothingToDo checks that a file's plan is empty, and that applying it writes nothing.
func (w *world) wantNothingToDo(file string) {
	w.t.Helper()
	if p := harness.Plan(w.t, w.engine, w.request(file)); p.Pending() {
		w.t.Fatalf("the plan is not empty:\n%s", harness.Describe(p))
	}
	w.ResetCalls()
	must(w.t, w.try(file))
	w.wantNoWrites()
}

func (w *world) wantNoWrites() {
	w.t.Helper()
	if writes := w.Writes(); len(writes) > 0 {
		w.t.Errorf("wrote %v", writes)
	}
}

func (w *world) pool() gcpsim.Pool {
	w.t.Helper()
	pools := w.Pools()
	if len(pools) != 1 {
		w.t.Fatalf("%d pools, want 1", len(pools))
	}
	return pools[0]
}

func (w *world) machines() (names []string) {
	for _, instance := range w.Instances() {
		names = append(names, instance.Name)
	}
	return names
}

// survivors counts the machines that still run.
func (w *world) survivors(before []string) int {
	return len(slices.DeleteFunc(w.machines(), func(name string) bool { return !slices.Contains(before, name) }))
}

func (w *world) keepingMachines(do func()) {
	w.t.Helper()
	before := w.machines()
	do()
	if after := w.machines(); len(before) == 0 || !slices.Equal(before, after) {
		w.t.Errorf("the machines went from %v to %v", before, after)
	}
}

// sent returns the bodies of an action's requests that the sandbox accepted.
func (w *world) sent(action string) (bodies []string) {
	for _, exchange := range w.Exchanges() {
		if exchange.Action == action && exchange.Status == 200 {
			bodies = append(bodies, string(exchange.Request))
		}
	}
	return bodies
}

// news returns all that the user has been told while waiting.
func (w *world) news() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return strings.Join(w.told, "\n")
}

func (w *world) wantNoHarm() {
	w.t.Helper()
	harness.WantNoHarm(w.t, w.cluster, w.workloads)
	harness.WantPodsRunning(w.t, w.cluster)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, fragment string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), fragment) {
		t.Fatalf("error = %v, want one with %q", err, fragment)
	}
}
