package controller

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/go-logr/logr/funcr"
	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/yaml"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/bootstrap"
	"github.com/poolwright/poolwright/internal/engine"
	"github.com/poolwright/poolwright/internal/kube"
	awssim "github.com/poolwright/poolwright/internal/sandbox/aws"
	kubesim "github.com/poolwright/poolwright/internal/sandbox/kube"
	"github.com/poolwright/poolwright/test/harness"
)

func TestMain(m *testing.M) {
	debug.SetGCPercent(400) // The heap is small, and nearly all of it is short-lived.
	m.Run()
}

const (
	namespace = "pools"
	baseSpec  = `cluster: prod, machineTypes: [m6i.large], asg: {region: us-east-1, subnets: [{tags: {tier: private}}],
  securityGroups: [{tags: {Name: prod-workers}}], instanceProfile: prod-workers, image: {os: al2023}}`
	onEKS = `cluster: prod, size: {desired: 3}, machineTypes: [m6i.large], ` +
		`eks: {region: us-east-1, image: {os: al2023}, subnets: [{tags: {tier: private}}], nodeRole: ` + awssim.WorkersRole + `}`
	three    = "extends: base, size: {desired: 3}, rollout: {maxSurge: 1}"
	oldImage = ", asg: {image: {id: " + awssim.OldAL2023Image + "}, bootstrap: {nodeadm: {}}}"
)

// world is a controller with a fake API server, a simulated cloud and a
// simulated cluster. Tests make its passes themselves.
type world struct {
	*controller
	t   *testing.T
	aws *harness.World
	sim *kubesim.Cluster
	api client.WithWatch
	// created is the creation time that new resources get.
	created metav1.Time
	// apiWrites counts the controller's own.
	apiWrites atomic.Int64
	uids      atomic.Int64
	// statusHook, if set, runs before each write of a status, and may fail it.
	statusHook atomic.Pointer[func() error]

	saying sync.Mutex
	// said holds each event and line of the log.
	said []string
}

func newWorld(t *testing.T) *world { return newWorldWith(t, harness.Options{}) }

func newWorldWith(t *testing.T, options harness.Options) *world {
	aws := harness.NewWorld(t, options)
	var opening sync.Mutex
	sim := kubesim.New(aws.AWSCloud, options.Cluster)
	w := newWorldOn(t, sim, func(ctx context.Context, place v1.Place, sources bootstrap.Sources) (backend.Backend, error) {
		if place.Backend == v1.BackendGKE {
			return nil, errors.New("this controller has no backend for GKE")
		}
		opening.Lock()
		defer opening.Unlock()
		aws.Sources = sources
		return aws.Engine.Open(ctx, place)
	})
	w.aws = aws
	// The harness's engine stands for the command line.
	aws.Engine.Connect = func(string) (*kube.Client, error) { return kube.New("sim", w.sim.Client()), nil }
	w.put("PoolDefaults/base", baseSpec)
	return w
}

func newWorldOnGoogle(t *testing.T) (w *world, google *harness.World) {
	google = harness.NewWorld(t, harness.Options{})
	open := func(ctx context.Context, place v1.Place, _ bootstrap.Sources) (backend.Backend, error) {
		return google.Engine.Open(ctx, place)
	}
	return newWorldOn(t, kubesim.New(google.GoogleCloud, kubesim.Options{}), open), google
}

func newWorldOn(t *testing.T, sim *kubesim.Cluster, open Opener) *world {
	w := &world{t: t, sim: sim}
	t.Cleanup(w.sim.Close)
	scheme := runtime.NewScheme()
	w.must(corev1.AddToScheme(scheme))
	builder := fake.NewClientBuilder().WithScheme(scheme)
	for _, kind := range v1.ResourceKinds() {
		builder.WithStatusSubresource(named(kind + "/"))
	}
	api := builder.Build()
	w.api = api
	for _, kind := range v1.ResourceKinds() {
		w.must(api.Create(t.Context(), whole(crdOf(kind))))
	}
	w.serve(namespace, open)
	return w
}

// neighbour returns the controller of another namespace, in the same cluster and cloud.
func (w *world) neighbour() *world {
	other := &world{t: w.t, aws: w.aws, sim: w.sim, api: w.api, created: metav1.NewTime(time.Now().Add(time.Hour))}
	other.serve("another", w.Open)
	other.put("PoolDefaults/base", baseSpec)
	return other
}

func (w *world) serve(name string, open Opener) {
	w.must(w.api.Create(w.t.Context(), whole(namespaceNamed(name))))
	w.lead(Options{Namespace: name, DriftInterval: time.Hour, Open: open}, interceptor.NewClient(w.api, interceptor.Funcs{
		Patch: func(ctx context.Context, c client.WithWatch, o client.Object, p client.Patch, options ...client.PatchOption) error {
			w.apiWrites.Add(1)
			return c.Patch(ctx, o, p, options...)
		},
		SubResourcePatch: func(
			ctx context.Context, c client.Client, name string, o client.Object, p client.Patch, options ...client.SubResourcePatchOption,
		) error {
			if hook := w.statusHook.Load(); hook != nil {
				if err := (*hook)(); err != nil {
					return err
				}
			}
			w.apiWrites.Add(1)
			return c.SubResource(name).Patch(ctx, o, p, options...)
		},
	}))
	w.t.Cleanup(func() { w.jobsRunning.Wait() })
}

func (w *world) lead(options Options, c client.Client) {
	log := funcr.New(func(_, line string) { w.say(line) }, funcr.Options{})
	w.controller = newController(options, c, w, kube.New("sim", w.sim.Client()), log)
	w.engineDefaults, w.retryDelay = engine.Engine{Timeout: time.Minute}, time.Hour
}

// newLeader stops the jobs, and forgets all that was in memory.
func (w *world) newLeader() {
	for _, j := range w.running() {
		j.stop()
	}
	w.jobsRunning.Wait()
	w.lead(w.Options, w.client)
}

func (w *world) Eventf(about, related runtime.Object, kind, reason, _, note string, args ...any) {
	if workload, ok := related.(*corev1.ObjectReference); ok {
		reason += " for " + workload.Name
	}
	w.say(fmt.Sprintf("event %s %s %s: %s", about.(client.Object).GetName(), kind, reason, fmt.Sprintf(note, args...)))
}

func (w *world) say(line string) {
	w.saying.Lock()
	defer w.saying.Unlock()
	w.said = append(w.said, line)
}

func (w *world) timesSaid(text string) int {
	w.saying.Lock()
	defer w.saying.Unlock()
	return strings.Count(strings.Join(w.said, "\n"), text)
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

// named takes Kind/name, or the name of a WorkerPool.
func named(name string) *unstructured.Unstructured {
	kind := v1.KindWorkerPool
	if before, after, found := strings.Cut(name, "/"); found {
		kind, name = before, after
	}
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(gvkOf(kind))
	object.SetNamespace(namespace)
	object.SetName(name)
	return object
}

func (w *world) named(name string) *unstructured.Unstructured {
	object := named(name)
	object.SetNamespace(w.Namespace)
	return object
}

// whole returns a parent with a finalizer, which keeps it while it is being deleted.
func whole(p parent) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(p.GroupVersionKind())
	object.SetName(p.Name)
	object.SetFinalizers([]string{"example.com/contents"})
	return object
}

// get returns nil for a resource that is gone.
func (w *world) get(name string) *resource {
	w.t.Helper()
	r := &resource{Unstructured: w.named(name)}
	err := w.api.Get(w.t.Context(), client.ObjectKeyFromObject(r), r.Unstructured)
	if apierrors.IsNotFound(err) {
		return nil
	}
	w.must(err)
	status, _ := r.Object["status"].(map[string]any)
	w.must(runtime.DefaultUnstructuredConverter.FromUnstructured(status, &r.status))
	return r
}

// put creates a resource or replaces its spec, and counts generations as an API server does.
func (w *world) put(name, spec string) {
	w.t.Helper()
	var fields map[string]any
	w.must(yaml.Unmarshal([]byte("{"+spec+"}"), &fields))
	if w.get(name) == nil {
		object := w.named(name)
		object.SetCreationTimestamp(w.created)
		object.SetUID(types.UID(fmt.Sprint(w.uids.Add(1))))
		w.must(w.api.Create(w.t.Context(), object))
	}
	w.edit(name, func(r *resource) {
		r.Object["spec"] = fields
		r.SetGeneration(r.GetGeneration() + 1)
	})
}

// apply is put, and then rest.
func (w *world) apply(name, spec string) {
	w.t.Helper()
	w.put(name, spec)
	w.rest()
}

// approveNewImage has the pool web require approval, moves it to the new image, and approves that.
func (w *world) approveNewImage() {
	w.t.Helper()
	w.annotate("web", v1.RequireApprovalAnnotation, "true")
	w.apply("web", three)
	w.annotate("web", v1.ApproveAnnotation, w.want("web", "Blocked", reasonAwaitingApproval).Digest)
}

func (w *world) edit(name string, change func(*resource)) {
	w.t.Helper()
	for {
		r := w.get(name)
		change(r)
		if err := w.api.Update(w.t.Context(), r.Unstructured); !apierrors.IsConflict(err) {
			w.must(err)
			return
		}
	}
}

// annotate removes the annotation if the value is empty.
func (w *world) annotate(name, key, value string) {
	w.t.Helper()
	w.edit(name, func(r *resource) {
		if unstructured.RemoveNestedField(r.Object, "metadata", "annotations", key); value != "" {
			w.must(unstructured.SetNestedField(r.Object, value, "metadata", "annotations", key))
		}
	})
}

func (w *world) remove(names ...string) {
	w.t.Helper()
	for _, name := range names {
		w.must(w.api.Delete(w.t.Context(), w.named(name)))
	}
}

// step makes one pass. What went wrong in it is in the statuses.
func (w *world) step() {
	if err := w.pass(w.t.Context()); err != nil {
		w.t.Log(err)
	}
}

// rest makes passes until one changes no resource, and no job asks for another.
func (w *world) rest() {
	w.t.Helper()
	for range 20 {
		before := w.apiWrites.Load()
		w.step()
		if w.jobsRunning.Wait(); len(w.wakeups) > 0 {
			<-w.wakeups
		} else if w.apiWrites.Load() == before {
			w.must(w.sim.Settle(w.t.Context()))
			if !w.joiningCheck.IsZero() {
				w.step()
			}
			return
		}
	}
	w.t.Fatal("the controller does not come to rest")
}

func (w *world) until(what string, holds func() bool) {
	w.t.Helper()
	for deadline := time.Now().Add(10 * time.Minute); !holds(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// want checks which conditions are true, their reason, and parts of their message.
func (w *world) want(name, conditions, reason string, parts ...string) v1.Status {
	w.t.Helper()
	r := w.get(name)
	if r == nil {
		w.t.Fatalf("%s is gone", name)
	}
	var holding []string
	for _, condition := range []string{v1.ConditionReady, v1.ConditionProgressing, v1.ConditionBlocked} {
		if found := meta.FindStatusCondition(r.status.Conditions, condition); found == nil || found.ObservedGeneration != r.GetGeneration() {
			w.t.Fatalf("%s at generation %d has %+v for %s", name, r.GetGeneration(), found, condition)
		} else if found.Status == "True" {
			holding = append(holding, condition)
		}
	}
	now := r.state()
	if strings.Join(holding, " ") != conditions || now.reason != reason || r.status.ObservedGeneration != r.GetGeneration() ||
		slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(now.message, part) }) {
		w.t.Fatalf("%s is %v, %s: %s\nwant %s, %s, with %q", name, holding, now.reason, now.message, conditions, reason, parts)
	}
	return r.status
}

func (w *world) wantReady(names ...string) {
	w.t.Helper()
	for _, name := range names {
		w.want(name, "Ready", reasonUpToDate)
	}
}

func (w *world) wantGone(names ...string) {
	w.t.Helper()
	for _, name := range names {
		if r := w.get(name); r != nil {
			w.t.Fatalf("%s is still there: %+v", name, r.state())
		}
	}
}

func (w *world) wantGroups(want ...string) {
	w.t.Helper()
	var got []string
	for _, group := range w.aws.AWSCloud.Groups() {
		got = append(got, group.Name)
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		w.t.Fatalf("the groups are %v, want %v", got, want)
	}
}

// restWithoutWrites checks that neither the cloud nor the cluster's nodes and Lease are written.
func (w *world) restWithoutWrites() {
	w.t.Helper()
	w.aws.AWSCloud.ResetCalls()
	w.sim.ResetCalls()
	w.rest()
	inCluster := slices.DeleteFunc(w.sim.Calls(), func(call kubesim.Call) bool { return !call.Writes })
	if inCloud := w.aws.AWSCloud.Writes(); len(inCloud)+len(inCluster) > 0 {
		w.t.Fatalf("wrote %v and %v", inCloud, inCluster)
	}
}

var shop = kubesim.Workload{Namespace: "shop", Name: "api", Replicas: 6, CPU: "100m", MinAvailable: 4}

// idle returns a world whose pool web has three nodes on the old image, and no workload to block its deletion.
func idle(t *testing.T) *world {
	w := newWorld(t)
	w.apply("web", three+oldImage)
	w.wantReady("web")
	return w
}

// serving returns a world whose pool web is as for idle, and runs a workload.
func serving(t *testing.T, more ...kubesim.Workload) *world {
	w := idle(t)
	w.must(w.sim.Add(append(more, shop)...))
	w.must(w.sim.Settle(t.Context()))
	w.sim.ResetReport()
	return w
}

func (w *world) nodesOn(image string) int {
	return len(slices.DeleteFunc(w.aws.AWSCloud.Instances(), func(i awssim.Instance) bool {
		return i.Image != image || i.State == awssim.Terminating
	}))
}

func (w *world) wantRolledTo(image string, nodes int) {
	w.t.Helper()
	if got, all := w.nodesOn(image), len(w.sim.Nodes()); got != nodes || all != nodes {
		w.t.Errorf("%d of %d nodes run %s, want %d", got, all, image, nodes)
	}
	if faults := append(harness.Violations(w.sim, []kubesim.Workload{shop}), w.sim.Report().Lost...); len(faults) > 0 {
		w.t.Errorf("harm was done: %v", faults)
	}
}

// refuseEvictions stalls every drain, and tells whether one has begun.
func (w *world) refuseEvictions() (begun func() bool) {
	var asked atomic.Bool
	w.sim.SetHook(func(call kubesim.Call) error {
		if call.Subresource != "eviction" {
			return nil
		}
		asked.Store(true)
		return apierrors.NewTooManyRequests("not now", 0)
	})
	return asked.Load
}

// stallRoll makes a pass, and returns once the roll that it starts has begun a drain.
func (w *world) stallRoll() (resume func()) {
	w.t.Helper()
	begun := w.refuseEvictions()
	w.step()
	w.until("a drain begins", begun)
	return func() { w.sim.SetHook(nil) }
}

// samples returns each metric's value, by its name and the values of its labels.
func (w *world) samples() map[string]float64 {
	registry := prometheus.NewRegistry()
	registry.MustRegister(w.metrics.collectors()...)
	families, err := registry.Gather()
	w.must(err)
	found := map[string]float64{}
	for _, family := range families {
		for _, metric := range family.Metric {
			key := []string{family.GetName()}
			for _, label := range metric.Label {
				key = append(key, label.GetValue())
			}
			found[strings.Join(key, " ")] = metric.GetGauge().GetValue() + metric.GetCounter().GetValue()
		}
	}
	return found
}

// scaleTo does what an autoscaler would to the pool web.
func (w *world) scaleTo(count int32) {
	input := &autoscaling.UpdateAutoScalingGroupInput{AutoScalingGroupName: new("prod-web"), DesiredCapacity: &count}
	if _, err := w.aws.Clients.AutoScaling.UpdateAutoScalingGroup(w.t.Context(), input); err != nil {
		w.t.Error(err)
	}
}
