// Package ocean_test drives the ocean backend through the engine, against the
// sandbox and a simulated cluster.
package ocean_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/poolwright/poolwright/internal/engine"
	"github.com/poolwright/poolwright/internal/kube"
	"github.com/poolwright/poolwright/internal/plan"
	awssim "github.com/poolwright/poolwright/internal/sandbox/aws"
	kubesim "github.com/poolwright/poolwright/internal/sandbox/kube"
	spotsim "github.com/poolwright/poolwright/internal/sandbox/spot"
	"github.com/poolwright/poolwright/test/harness"
)

// world is a sandbox whose instances join a simulated cluster, with an engine.
type world struct {
	*spotsim.Cloud
	t         *testing.T
	engine    *engine.Engine
	cluster   *kubesim.Cluster
	workloads []kubesim.Workload
}

func newWorld(t *testing.T) *world {
	box := harness.StartOcean(t, spotsim.Options{})
	w := &world{Cloud: box.Cloud, t: t, engine: box.Engine, cluster: kubesim.New(box.Cloud, kubesim.Options{})}
	t.Cleanup(w.cluster.Close)
	t.Cleanup(w.wantOnlyCarefulRolls)
	w.Join(w.cluster)
	w.engine.Connect = func(string) (*kube.Cluster, error) { return kube.New("sim", w.cluster.Client()), nil }
	return w
}

// wantOnlyCarefulRolls ends every test. It looks at refused requests too.
func (w *world) wantOnlyCarefulRolls() {
	for _, body := range w.sent("roll.start") {
		if ids, _ := at(body, "roll.instanceIds").([]any); len(ids) == 0 || at(body, "roll.respectPdb") != true {
			w.t.Errorf("a roll names no instances, or ignores budgets: %v", body)
		}
	}
}

// running applies a file in a new world, and starts workloads on its nodes.
func running(t *testing.T, file string, workloads ...kubesim.Workload) *world {
	t.Helper()
	w := newWorld(t)
	w.apply(file)
	w.start(workloads...)
	return w
}

func (w *world) start(workloads ...kubesim.Workload) {
	w.t.Helper()
	w.workloads = append(w.workloads, workloads...)
	must(w.t, w.cluster.Settle(w.t.Context()))
	must(w.t, w.cluster.Add(workloads...))
	must(w.t, w.cluster.Settle(w.t.Context()))
	w.cluster.ResetReport()
	w.ResetCalls()
}

// addOthers adds a launch spec that is not Poolwright's, and returns its instances.
func (w *world) addOthers() []string {
	w.t.Helper()
	before := len(w.machines())
	_, err := w.AddSpec(`{"name": "others", "resourceLimits": {"minInstanceCount": 2}}`)
	must(w.t, err)
	return w.machines()[before:]
}

func api(replicas, minAvailable int) kubesim.Workload {
	return kubesim.Workload{Namespace: "shop", Name: "api", Replicas: replicas, CPU: "100m", MinAvailable: minAvailable}
}

// named returns a pool of the cluster prod. Each layer holds fields in flow
// style, and is merged over those before it.
func named(name string, layers ...string) string {
	document := func(kind, name, spec string) string {
		return fmt.Sprintf("---\n{apiVersion: poolwright.dev/v1, kind: %s, metadata: {name: %s}, spec: {%s}}\n", kind, name, spec)
	}
	file := document("PoolDefaults", name+"0", "cluster: prod, size: {min: 2, max: 6}, ocean: {account: act-12345678, region: us-east-1}")
	for i, layer := range layers {
		file += document("PoolDefaults", fmt.Sprint(name, i+1), fmt.Sprintf("extends: %s%d, %s", name, i, layer))
	}
	return file + document("WorkerPool", name, fmt.Sprint("extends: ", name, len(layers)))
}

func pool(layers ...string) string { return named("web", layers...) }

// Layers that many tests use.
const (
	three    = "size: {min: 3, max: 3}"
	oldImage = "ocean: {bootstrap: {nodeadm: {}}, image: {id: " + awssim.OldAL2023Image + "}}"
	newImage = "ocean: {bootstrap: {nodeadm: {}}, image: {id: " + awssim.AL2023Image + "}}"
)

func (w *world) request(file string) engine.Request {
	w.t.Helper()
	return engine.Request{Objects: harness.Load(w.t, file)}
}

// apply returns the first pool's plan, and also checks that the next one is empty.
func (w *world) apply(file string) plan.Resource {
	w.t.Helper()
	return harness.Apply(w.t, w.engine, w.request(file)).Resources[0]
}

func (w *world) try(file string) error {
	w.t.Helper()
	_, err := w.engine.Apply(w.t.Context(), w.request(file), nil)
	return err
}

func (w *world) plan(file string) plan.Resource {
	w.t.Helper()
	return harness.Plan(w.t, w.engine, w.request(file)).Resources[0]
}

// wantOwed checks that a file's plan is to roll some nodes, with no field to change.
func (w *world) wantOwed(file string, nodes int) {
	w.t.Helper()
	if planned := w.plan(file); planned.Action != plan.Roll || planned.Nodes.Outdated != nodes {
		w.t.Fatalf("the plan is to %s with %+v, want a roll of %d", planned.Action, planned.Nodes, nodes)
	}
}

func (w *world) wantNoWrites() {
	w.t.Helper()
	if writes := w.Writes(); len(writes) > 0 {
		w.t.Errorf("wrote %v", writes)
	}
}

func (w *world) spec() map[string]any {
	w.t.Helper()
	specs := w.Specs()
	if len(specs) != 1 {
		w.t.Fatalf("%d launch specs, want 1", len(specs))
	}
	return specs[0]
}

// at follows a dotted path into decoded JSON.
func at(tree any, path string) any {
	for key := range strings.SplitSeq(path, ".") {
		object, _ := tree.(map[string]any)
		tree = object[key]
	}
	return tree
}

// wantStored compares a field of the only launch spec with some YAML.
func (w *world) wantStored(path, text string) {
	w.t.Helper()
	var want any
	must(w.t, yaml.Unmarshal([]byte(text), &want))
	if diff := cmp.Diff(want, at(w.spec(), path)); diff != "" {
		w.t.Errorf("%s (-want +stored):\n%s", path, diff)
	}
}

// sent returns the decoded bodies of an action's requests.
func (w *world) sent(action string) (bodies []any) {
	for _, exchange := range w.Exchanges() {
		if exchange.Action == action {
			var body any
			must(w.t, yaml.Unmarshal(exchange.Request, &body))
			bodies = append(bodies, body)
		}
	}
	return bodies
}

func (w *world) machines() (ids []string) {
	for _, instance := range w.Instances() {
		ids = append(ids, instance.ID)
	}
	return ids
}

// survivors counts the machines that still run.
func (w *world) survivors(before []string) int {
	return len(slices.DeleteFunc(w.machines(), func(id string) bool { return !slices.Contains(before, id) }))
}

func (w *world) wantSurvivors(before []string, want int) {
	w.t.Helper()
	if got := w.survivors(before); got != want {
		w.t.Errorf("%d of %v still run, want %d", got, before, want)
	}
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

func wantError(t *testing.T, err error, fragments ...string) {
	t.Helper()
	for _, fragment := range fragments {
		if err == nil || !strings.Contains(err.Error(), fragment) {
			t.Fatalf("error = %v, want one with %q", err, fragment)
		}
	}
}
