package ocean_test

import (
	"context"
	"fmt"
	"os"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/engine"
	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/rollout"
	"github.com/poolwright/poolwright/internal/rollout/checkpoint"
	awssim "github.com/poolwright/poolwright/internal/sandbox/aws"
	spotsim "github.com/poolwright/poolwright/internal/sandbox/spot"
	"github.com/poolwright/poolwright/test/harness"
)

type world struct {
	*testing.T
	*harness.Ocean
}

func start(t *testing.T) world {
	t.Parallel()
	return world{t, harness.StartOcean(t, spotsim.Options{})}
}

// pool returns a pool of 2 to 6 nodes, with more fields of its spec and of its ocean block.
func (w world) pool(spec, block string) []v1.Object {
	return harness.Load(w, fmt.Sprintf(`{apiVersion: poolwright.dev/v1, kind: WorkerPool, metadata: {name: web},
spec: {cluster: prod, size: {min: 2, max: 6}, ocean: {account: act-12345678, region: us-east-1, %s}, %s}}`, block, spec))
}

func (w world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w world) apply(docs []v1.Object) {
	w.Helper()
	harness.Apply(w, w.Engine, engine.Request{Objects: docs, NoDrain: true})
}

func (w world) applyWithoutRoll(docs []v1.Object) {
	w.Helper()
	// There is no cluster to store a backup in.
	_, err := w.Engine.Apply(w.Context(), engine.Request{Objects: docs, NoRoll: true, Allow: []string{"not-checked"}}, nil)
	w.must(err)
}

func (w world) ids() (ids []string) {
	for _, instance := range w.Cloud.Instances() {
		ids = append(ids, instance.ID)
	}
	return ids
}

// applyReplacing checks that applying replaces just these instances, in a roll of our own.
func (w world) applyReplacing(docs []v1.Object, ids ...string) {
	w.Helper()
	before := w.ids()
	w.apply(docs)
	after := w.ids()
	gone := slices.DeleteFunc(slices.Clone(before), func(id string) bool { return slices.Contains(after, id) })
	if !slices.Equal(gone, ids) || len(after) != len(before) || len(w.Cloud.Rolls()) > 0 {
		w.Fatalf("%v became %v, with Ocean's rolls %+v; want %v replaced", before, after, w.Cloud.Rolls(), ids)
	}
}

// wantRolled checks that there has been one roll, of just these instances.
func (w world) wantRolled(ids ...string) {
	w.Helper()
	if rolls := w.Cloud.Rolls(); len(rolls) != 1 || !slices.Equal(rolls[0].InstanceIDs, ids) {
		w.Fatalf("got the rolls %+v, want one of %v", rolls, ids)
	}
}

// planned returns the backend, and its plan for the pool that is live.
func (w world) planned(docs []v1.Object) (backend.Backend, backend.Desired) {
	w.Helper()
	b, err := w.Engine.Open(w.Context(), docs[0].Identity().Place)
	w.must(err)
	listed, err := b.List(w.Context(), docs)
	w.must(err)
	want, err := b.Plan(w.Context(), backend.PlanInput{Doc: docs[0], Live: &listed[0]})
	w.must(err)
	return b, want
}

const bigger = `disk: {sizeGiB: 100}`

func TestTheExampleApplies(t *testing.T) {
	w := start(t)
	text, err := os.ReadFile("../../../examples/ocean.yaml")
	w.must(err)
	w.apply(harness.Load(t, string(text)))
	if specs := w.Cloud.Specs(); len(specs) != 1 || specs[0]["name"] != "elastic" {
		t.Fatalf("got %v", specs)
	}
}

func TestARevertedFileRollsOnlyTheNodesLaunchedMeanwhile(t *testing.T) {
	w := start(t)
	w.apply(w.pool("", ""))
	w.applyWithoutRoll(w.pool(bigger, ""))
	w.must(w.Cloud.Scale("web", 3))
	meanwhile := w.ids()[2]
	w.applyReplacing(w.pool("", ""), meanwhile)
}

func TestDriftRollsOnlyTheNodesLaunchedFromIt(t *testing.T) {
	w := start(t)
	w.apply(w.pool("", ""))
	w.must(w.Cloud.EditSpec("web", `{"rootVolumeSize": 30}`))
	w.must(w.Cloud.Scale("web", 3))
	drifted := w.ids()[2]
	w.applyReplacing(w.pool("", ""), drifted)
}

func TestALaterEditDoesNotMoveTheCutOff(t *testing.T) {
	w := start(t)
	w.apply(w.pool("", ""))
	old := w.ids()
	w.applyWithoutRoll(w.pool(bigger, ""))
	w.must(w.Cloud.Scale("web", 3))
	w.must(w.Cloud.EditSpec("web", `{"reservedENIs": 1}`))
	w.applyReplacing(w.pool(bigger, ""), old...)
}

func TestANodeLaunchedAfterThePlanIsRolledToo(t *testing.T) {
	w := start(t)
	w.apply(w.pool("", ""))
	b, want := w.planned(w.pool(bigger, ""))
	w.must(w.Cloud.Scale("web", 3))
	old := w.ids()
	w.must(b.Apply(t.Context(), want))
	w.must(b.(backend.NativeRoller).Roll(t.Context(), want, func() error { return nil }))
	w.wantRolled(old...)
}

func TestAChangedClusterRollsNothingAndItsTagsFollow(t *testing.T) {
	w := start(t)
	docs := w.pool("", "")
	w.apply(docs)
	w.must(w.Cloud.EditCluster(`{"compute": {"launchSpecification": {"imageId": "` + awssim.AL2023Image +
		`", "tags": [{"tagKey": "environment", "tagValue": "test"}]}}}`))
	w.applyReplacing(docs)
	if tags := w.Cloud.Instances()[0].Tags; tags["environment"] != "test" {
		t.Fatalf("got the tags %v", tags)
	}
}

func TestAdoptedNodesOfAnotherTypeStay(t *testing.T) {
	w := start(t)
	_, err := w.Cloud.AddSpec(`{"name": "web", "instanceTypes": ["m5.large"], "resourceLimits": {"minInstanceCount": 2}}`)
	w.must(err)
	old := w.ids()
	harness.Apply(t, w.Engine, engine.Request{Objects: w.pool(`machineTypes: [m6i.large]`, "image: {os: al2023}"), Adopt: true})
	if now := w.ids(); len(old) != 2 || !slices.Equal(now, old) {
		t.Fatalf("the nodes went from %v to %v", old, now)
	}
	w.applyReplacing(w.pool(`machineTypes: [m6i.xlarge]`, "image: {os: al2023}"), old...)
}

func TestAnUnmarkedPoolIsDestroyedWithAdopt(t *testing.T) {
	w := start(t)
	_, err := w.Cloud.AddSpec(`{"name": "web", "resourceLimits": {"minInstanceCount": 2}}`)
	w.must(err)
	harness.Apply(t, w.Engine, engine.Request{Objects: w.pool("", ""), Adopt: true, Destroy: true, NoDrain: true})
	if len(w.Cloud.Specs())+len(w.ids()) > 0 {
		t.Fatalf("left %v and %v", w.Cloud.Specs(), w.ids())
	}
}

func TestARetiringPoolCannotGrowUntilTheRolloutIsAborted(t *testing.T) {
	w := start(t)
	docs := w.pool("", `headroom: [{cpu: 500m, units: 2}]`)
	w.apply(docs)
	b, want := w.planned(docs)
	live := *want.Live
	group := b.(backend.PoolWriter).NodeGroup(live.Unchanged())
	w.must(rollout.Begin(t.Context(), group, checkpoint.Retiring, rollout.CheckpointFields{}))
	w.must(group.Terminate(t.Context(), live.Instances[0], false, func(context.Context) error { return nil }))
	spec, err := w.Spot.LaunchSpec(t.Context(), live.UID)
	w.must(err)
	if spec.Limits.Min != 1 || *spec.Limits.Max != 1 || len(spec.AutoScale.Headrooms) > 0 || len(w.ids()) != 1 {
		t.Fatalf("got %+v, with the nodes %v", spec, w.ids())
	}
	if err := b.Delete(t.Context(), live); err == nil {
		t.Fatal("a launch spec with a node was deleted")
	}
	_, err = w.Engine.Abort(t.Context(), engine.Request{Objects: docs, NoDrain: true})
	w.must(err)
	if p := harness.Plan(t, w.Engine, engine.Request{Objects: docs}); p.Resources[0].Action != plan.None {
		t.Fatalf("abort left:\n%s", harness.Describe(p))
	}
}

func TestAnotherOceanClusterMeansASuccessor(t *testing.T) {
	w := start(t)
	w.apply(w.pool("", ""))
	other := w.Cloud.AddCluster("second")
	w.apply(w.pool("", "oceanID: "+other))
	if specs := w.Cloud.Specs(); len(specs) != 1 || specs[0]["oceanId"] != other || len(w.ids()) != 2 {
		t.Fatalf("got %v, with the nodes %v", specs, w.ids())
	}
}

func TestTemplateNodes(t *testing.T) {
	const onlySmall = `{"compute": {"instanceTypes": {"whitelist": ["m6i.large", "m7g.large"]}}}`
	for name, c := range map[string]struct{ spec, block, cluster, want string }{
		"the file's types":        {spec: `machineTypes: [m5.large], capacityType: onDemand`, want: "m5.large 2 cpu 0 gpu od"},
		"the cluster's largest":   {want: " 4 cpu 0 gpu spot"},
		"no more than it allows":  {cluster: onlySmall, want: " 2 cpu 0 gpu spot"},
		"GPUs, if it keeps any":   {block: `image: {os: al2023-nvidia}, headroom: [{gpu: 1, units: 1}]`, want: " 4 cpu 1 gpu spot"},
		"the Neuron image":        {spec: `machineTypes: [trn1.2xlarge]`, block: `image: {os: al2023-neuron}`, want: "trn1.2xlarge 8 cpu 0 gpu spot"},
		"no promise in a mixture": {spec: `capacityType: spot, spot: {percentage: 50}`, want: " 4 cpu 0 gpu "},
	} {
		t.Run(name, func(t *testing.T) {
			w := start(t)
			if c.cluster != "" {
				w.must(w.Cloud.EditCluster(c.cluster))
			}
			templates := w.templates(t.Context(), w.pool(c.spec, c.block)[0])
			if len(templates) != 2 {
				t.Fatalf("got %d templates, want one in each of 2 zones", len(templates))
			}
			labels, allocatable := templates[0].Labels, templates[0].Status.Allocatable
			gpus := allocatable["nvidia.com/gpu"]
			got := fmt.Sprintf("%s %d cpu %d gpu %s",
				labels[corev1.LabelInstanceTypeStable], allocatable.Cpu().Value(), gpus.Value(), labels[v1.LifecycleLabel])
			if got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func (w world) templates(ctx context.Context, doc v1.Object) []corev1.Node {
	b, err := w.Engine.Open(ctx, doc.Identity().Place)
	w.must(err)
	want, err := b.Plan(ctx, backend.PlanInput{Doc: doc})
	w.must(err)
	templates, err := b.(backend.PoolReader).TemplateNodes(ctx, want)
	w.must(err)
	return templates
}
