package suite

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/poolwright/poolwright/internal/engine"
	"github.com/poolwright/poolwright/internal/progress"
	"github.com/poolwright/poolwright/internal/rollout"
	"github.com/poolwright/poolwright/internal/sandbox"
	awssim "github.com/poolwright/poolwright/internal/sandbox/aws"
	kubesim "github.com/poolwright/poolwright/internal/sandbox/kube"
	"github.com/poolwright/poolwright/test/harness"
)

// gateTarget is a backend as the cases about health gates need it. They run on the sandbox alone, with a cluster.
type gateTarget struct {
	pool  string
	image Edit
	cloud func(*testing.T, *harness.World) Cloud
	// reclaim ends a machine as the cloud would.
	reclaim func(w *harness.World, providerID string) error
}

func reclaimOnAWS(w *harness.World, providerID string) error {
	return w.AWSCloud.EndInstance(providerID[strings.LastIndex(providerID, "/")+1:])
}

func pin(block, from, to string) Edit {
	return Edit{Before: block + `: {image: {pinned: ` + from + `}}`, Patch: block + `: {image: {pinned: ` + to + `}}`}
}

var gateTargets = map[string]gateTarget{
	"asg": {
		asgPool, pin("asg", awssim.OldAL2023Image, awssim.AL2023Image),
		func(t *testing.T, w *harness.World) Cloud { return ASGCloud(t, w.AWS) }, reclaimOnAWS,
	},
	"eks": {
		eksPool, pin("eks", awssim.OldAL2023Release, awssim.AL2023Release),
		func(t *testing.T, w *harness.World) Cloud { return EKSCloud(t, w.AWS) }, reclaimOnAWS,
	},
	"gke": {
		gkePool, Edit{Patch: `gke: {config: {imageType: UBUNTU_CONTAINERD}}`},
		func(t *testing.T, w *harness.World) Cloud { return &gkeCloud{t, w} },
		func(w *harness.World, providerID string) error { return w.GoogleCloud.EndInstance(providerID) },
	},
	"ocean": {
		oceanPool, pin("ocean", awssim.OldAL2023Image, awssim.AL2023Image),
		func(t *testing.T, w *harness.World) Cloud { return &oceanCloud{t, w} },
		func(w *harness.World, providerID string) error { return w.SpotCloud.EndInstance(providerID) },
	},
}

var (
	crashing = kubesim.Fault{RestartEvery: 10 * time.Second}
	unready  = kubesim.Fault{Unready: true}
)

// badImages are the ways in which new nodes fail. Each arranges that, and returns what the error must say.
var badImages = map[string]func(*gateCase) []string{
	"pods crash at once": func(t *gateCase) []string {
		t.failOnNewImage(crashing, "api", "db", "mailer")
		return []string{"/shop/", "the pod shop/", "CrashLoopBackOff", "Back-off restarting"}
	},
	"pods crash late": func(t *gateCase) []string {
		t.afterEnding(3, func() { t.failOnNewImage(crashing, "api") })
		return []string{"Deployment/shop/api", "CrashLoopBackOff"}
	},
	"a DaemonSet never starts": func(t *gateCase) []string {
		t.failOnNewImage(unready, "cni")
		return []string{"DaemonSet/shop/cni", "Readiness probe failed"}
	},
	"nodes fail after the canary": func(t *gateCase) []string {
		t.afterEnding(2, func() {
			for _, machine := range t.newMachines() {
				t.world.Cluster.SetReady(machine.Name, false)
			}
		})
		return []string{"is not Ready"}
	},
}

// RunGates runs, on every backend, the cases in which workloads decide how a roll ends.
func RunGates(t *testing.T) {
	for backend, target := range gateTargets {
		run := func(name string, check func(*gateCase)) {
			harness.RunBubble(t, backend+"/"+name, func(t *testing.T) { check(newGateCase(t, target)) })
		}
		for name, arrange := range badImages {
			run(name, func(t *gateCase) {
				texts := arrange(t)
				t.wantRolledBack(t.roll(t.Context(), flags{}), texts...)
			})
			for _, writes := range []int{2, 7} {
				run(fmt.Sprintf("%s, killed after %d writes back", name, writes), func(t *gateCase) {
					arrange(t)
					t.killWhileGoingBack(writes)
					t.wantRolledBack(t.roll(t.Context(), flags{}))
				})
			}
		}
		if backend != "asg" {
			run("the cloud's roll ends unwatched", unwatchedCloudRoll)
		}
		run("slow starters", slowStarters)
		run("a scale-down", scaleDown)
		run("a bad deploy", badDeploy)
		run("a Spot reclaim", spotReclaim)
		run("a workload leaves its old node undrained", undrainedWorkload)
		run("stop after the canary", stopAfterCanary)
	}
}

// gateCase is a pool of four nodes with workloads, whose file is about to get a new image.
type gateCase struct {
	*testCase
	gateTarget
	world *harness.World
	// These are from before the roll.
	oldFile, oldImage string
	remaining         []string
	ready             map[string]int

	mu      sync.Mutex
	onEvent []func(progress.Event)
}

func newGateCase(t *testing.T, target gateTarget) *gateCase {
	w := harness.NewWorld(t, harness.Realistic)
	w.AttachCluster()
	c := &gateCase{testCase: &testCase{T: t, cloud: target.cloud(t, w), file: target.pool}, gateTarget: target, world: w}
	c.edit(`size: {min: 4}, rollout: {readyTimeout: 3m, soak: 30s}`)
	c.edit(target.image.Before)
	c.apply(flags{})
	w.Deploy(
		kubesim.Workload{Namespace: "shop", Name: "cni", Kind: kubesim.DaemonSet},
		kubesim.Workload{Namespace: "shop", Name: "api", Replicas: 8, MinAvailable: 6, CPU: "100m"},
		kubesim.Workload{Namespace: "shop", Name: "db", Kind: kubesim.StatefulSet, Replicas: 3, CPU: "100m"},
		kubesim.Workload{Namespace: "shop", Name: "mailer", CPU: "100m"},
	)
	c.oldFile, c.oldImage, c.remaining, c.ready = c.file, c.machines()[0].Image, c.testCase.cloud.Remaining(), harness.ReadyPods(w.Cluster)
	c.edit(target.image.Patch)
	w.Engine.Progress = func(event progress.Event) {
		c.mu.Lock()
		defer c.mu.Unlock()
		for _, handle := range c.onEvent {
			handle(event)
		}
	}
	return c
}

func (t *gateCase) machines() []sandbox.Machine {
	return slices.Concat(t.world.AWSCloud.Machines(), t.world.GoogleCloud.Machines(), t.world.SpotCloud.Machines())
}

func (t *gateCase) newMachines() []sandbox.Machine {
	return slices.DeleteFunc(t.machines(), func(m sandbox.Machine) bool { return m.Image == t.oldImage })
}

func (t *gateCase) failOnNewImage(fault kubesim.Fault, apps ...string) {
	t.world.Cluster.SetFaults(func(pod *corev1.Pod, on sandbox.Machine) kubesim.Fault {
		if on.Image != t.oldImage && slices.Contains(apps, pod.Labels["app"]) {
			return fault
		}
		return kubesim.Fault{}
	})
}

// afterEnding runs do once the roll has ended so many nodes.
func (t *gateCase) afterEnding(nodes int, do func()) {
	t.onEvent = append(t.onEvent, func(event progress.Event) {
		if event.Stage != "terminated" {
			return
		}
		if nodes--; nodes == 0 {
			do()
		}
	})
}

func (t *gateCase) roll(ctx context.Context, f flags) error {
	_, err := t.world.Engine.Apply(ctx, t.request(f), nil)
	return err
}

// killWhileGoingBack lets so many writes through once the roll has turned back, and then no call at all.
func (t *gateCase) killWhileGoingBack(writes int) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var goingBack atomic.Bool
	var seen atomic.Int64
	t.onEvent = append(t.onEvent, func(event progress.Event) { goingBack.CompareAndSwap(false, event.Stage == progress.GoingBack) })
	admit := func(isWrite bool) error {
		if isWrite && goingBack.Load() && seen.Add(1) > int64(writes) {
			cancel()
		}
		if ctx.Err() != nil {
			return sandbox.ErrDenied
		}
		return nil
	}
	setHooks := func(onCloud sandbox.Hook, onCluster func(kubesim.Call) error) {
		t.world.AWSCloud.SetHook(onCloud)
		t.world.GoogleCloud.SetHook(onCloud)
		t.world.SpotCloud.SetHook(onCloud)
		t.world.Cluster.SetHook(onCluster)
	}
	setHooks(
		func(call sandbox.Call) error { return admit(call.Writes) },
		func(call kubesim.Call) error {
			return admit(call.Writes && call.Resource != "leases" && !call.OnlyRecords())
		})
	err := t.roll(ctx, flags{})
	setHooks(nil, nil)
	if ctx.Err() == nil {
		t.Fatalf("the run ended before it was killed: %v", err)
	}
}

// wantWhole checks the workloads as the command has left them, with no time to settle.
func (t *gateCase) wantWhole() {
	t.Helper()
	for _, problem := range harness.WorseOff(t.world.Cluster, t.ready) {
		t.Error(problem)
	}
}

func (t *gateCase) wantNothingLeft() {
	t.Helper()
	time.Sleep(2 * time.Minute) // For the machines that were ended to go.
	if report := t.world.Cluster.Report(); len(report.Lost)+len(report.Forced)+len(report.DeletedReady) > 0 {
		t.Errorf("lost %v, forced out %v, and deleted the Ready pods %v", report.Lost, report.Forced, report.DeletedReady)
	}
	for _, violation := range harness.Violations(t.world.Cluster, nil) {
		t.Error(violation)
	}
	if left := t.testCase.cloud.Remaining(); len(left) != len(t.remaining) || len(t.machines()) != 4 {
		t.Errorf("the cloud has %v and %d machines; it had %v", left, len(t.machines()), t.remaining)
	}
	if p := t.plan(flags{}); p.Pending() {
		t.Errorf("the plan is not empty:\n%s", harness.Describe(p))
	}
}

func (t *gateCase) wantRolledBack(err error, texts ...string) {
	t.Helper()
	if !errors.Is(err, engine.ErrRolledBack) {
		t.Fatalf("got %v; want a rollout that was taken back", err)
	}
	for _, text := range texts {
		if !strings.Contains(err.Error(), text) {
			t.Errorf("the error does not say %q: %v", text, err)
		}
	}
	t.wantAsBefore()
}

func (t *gateCase) wantAsBefore() {
	t.Helper()
	t.wantWhole()
	t.file = t.oldFile
	t.wantNothingLeft()
	if left := t.newMachines(); len(left) > 0 {
		t.Errorf("%d machines have the new image", len(left))
	}
}

func (t *gateCase) mustRoll() {
	t.Helper()
	harness.Must(t, t.roll(t.Context(), flags{}))
	t.wantWhole()
	t.wantNothingLeft()
	if rolled := len(t.newMachines()); rolled != 4 {
		t.Errorf("%d machines have the new image", rolled)
	}
}

func (t *gateCase) patchAPI(patch string) {
	deployments := t.world.Cluster.Client().AppsV1().Deployments("shop")
	if _, err := deployments.Patch(t.Context(), "api", types.StrategicMergePatchType, []byte(patch), metav1.PatchOptions{}); err != nil {
		t.Error(err)
	}
}

func slowStarters(t *gateCase) {
	t.failOnNewImage(kubesim.Fault{StartDelay: 150 * time.Second}, "api", "db", "mailer")
	t.mustRoll()
	if fewest := t.world.Cluster.Report().FewestReady; fewest["shop/api"] < 6 || fewest["shop/db"] < 2 {
		t.Errorf("the Ready pods fell to %v", fewest)
	}
}

func scaleDown(t *gateCase) {
	t.afterEnding(1, func() { t.patchAPI(`{"spec": {"replicas": 7}}`) })
	t.ready["api"] = 7
	t.mustRoll()
}

func badDeploy(t *gateCase) {
	image := `{"spec": {"template": {"spec": {"containers": [{"name": "api", "image": %q}]}}}}`
	t.world.Cluster.SetFaults(func(pod *corev1.Pod, _ sandbox.Machine) kubesim.Fault {
		return map[string]kubesim.Fault{"bad": crashing}[pod.Spec.Containers[0].Image]
	})
	t.afterEnding(1, func() { t.patchAPI(fmt.Sprintf(image, "bad")) })
	err := t.roll(t.Context(), flags{})
	if err == nil || rollout.NewNodesFailed(err) || len(t.newMachines()) == 0 {
		t.Fatalf("got %v; want the roll stopped, and nothing undone", err)
	}
	t.patchAPI(fmt.Sprintf(image, "api"))
	harness.Must(t, t.world.Cluster.Settle(t.Context()))
	t.mustRoll()
}

func spotReclaim(t *gateCase) {
	t.afterEnding(2, func() {
		for _, machine := range t.newMachines() {
			if err := t.reclaim(t.world, machine.ProviderID); err != nil {
				t.Error(err)
			}
		}
		t.world.Cluster.ResetReport()
	})
	t.mustRoll()
}

// undrainedWorkload has the only pod of a workload come to a bad node by no drain, so that no old node can vouch for it.
func undrainedWorkload(t *gateCase) {
	t.failOnNewImage(crashing, "mailer")
	pods, deleted := t.world.Cluster.Client().CoreV1().Pods("shop"), false
	t.onEvent = append(t.onEvent, func(event progress.Event) {
		if event.Stage != "ready" || deleted {
			return
		}
		deleted = true
		for _, pod := range t.world.Cluster.Pods() {
			if pod.Labels["app"] == "mailer" {
				harness.Must(t, pods.Delete(t.Context(), pod.Name, metav1.DeleteOptions{}))
			}
		}
	})
	err := t.roll(t.Context(), flags{})
	t.world.Cluster.ResetReport()
	t.wantRolledBack(err, "shop/mailer")
}

func unwatchedCloudRoll(t *gateCase) {
	t.edit(`rollout: {strategy: native}`)
	ctx, cancel := context.WithTimeout(t.Context(), 45*time.Second)
	defer cancel()
	if err := t.roll(ctx, flags{}); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("got %v; want the run cut short", err)
	}
	time.Sleep(30 * time.Minute)
	if rolled := len(t.newMachines()); rolled != 4 {
		t.Fatalf("the cloud has replaced %d machines by itself", rolled)
	}
	t.failOnNewImage(crashing, "api")
	if err := t.roll(t.Context(), flags{}); !rollout.NewNodesFailed(err) {
		t.Fatalf("got %v; want the new nodes blamed", err)
	}
	t.world.Cluster.SetFaults(nil)
	t.world.Cluster.ResetReport()
	t.mustRoll()
}

func stopAfterCanary(t *gateCase) {
	if err := t.roll(t.Context(), flags{StopAfterCanary: true}); !errors.Is(err, rollout.ErrStoppedAfterCanary) {
		t.Fatalf("got %v; want a stop after the canary", err)
	}
	t.wantWhole()
	time.Sleep(time.Hour)
	cordoned := slices.ContainsFunc(t.world.Cluster.Nodes(), func(node corev1.Node) bool { return node.Spec.Unschedulable })
	if all, canaries := len(t.machines()), len(t.newMachines()); all != 4 || canaries != 1 || cordoned {
		t.Errorf("there are %d machines, of which %d are new; a node is cordoned: %v", all, canaries, cordoned)
	}
	harness.Must(t, t.roll(t.Context(), flags{Rollback: true}))
	t.wantAsBefore()
}
