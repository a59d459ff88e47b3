package frozen

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/txtar"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/engine"
	"github.com/poolwright/poolwright/internal/history"
	"github.com/poolwright/poolwright/internal/kube"
	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/rollout"
	"github.com/poolwright/poolwright/internal/sandbox"
	kubesim "github.com/poolwright/poolwright/internal/sandbox/kube"
	spotsim "github.com/poolwright/poolwright/internal/sandbox/spot"
	"github.com/poolwright/poolwright/test/harness"
)

// api is the workload of every frozen rollout.
var api = kubesim.Workload{Namespace: "shop", Name: "api", Replicas: 4, CPU: "100m", MinAvailable: 3}

// unfinished is a rollout of one pool, from the file before to the file after, with its clouds and its cluster.
type unfinished struct {
	*harness.World
	t             *testing.T
	tape          *recorder
	before, after string
	// expect is the plan's digest, if the run was given one.
	expect string
}

// stalled is a cluster in which no drain by a cloud ever ends. It leaves the clouds' state to their calls alone.
type stalled struct{ *kubesim.Cluster }

func (stalled) Ready(string) bool { return true }

func (stalled) Evict(string, bool) int { return 1 }

func newUnfinished(t *testing.T, before, after string) *unfinished {
	u := &unfinished{t: t, tape: &recorder{clock: bubbleClock{}}, before: before, after: after}
	u.World = harness.NewWorld(t, harness.Options{
		Cluster: kubesim.Options{PodStartDelay: 10 * time.Second, PodStopDelay: 5 * time.Second},
		Intercept: func(clouds ...sandbox.Cloud) sandbox.Cloud {
			u.tape.clouds = clouds
			return u.tape
		},
	})
	u.AttachCluster()
	u.join(stalled{u.Cluster})
	return u
}

func (u *unfinished) join(nodes spotsim.Nodes) {
	u.AWSCloud.Join(nodes)
	u.GoogleCloud.Join(nodes)
	u.SpotCloud.Join(nodes)
}

// storedObject is a line of cluster.jsonl.
type storedObject struct {
	Resource string
	Object   json.RawMessage
}

// reopen brings the clouds and the cluster to the moment at which a fixture was recorded.
func reopen(t *testing.T, path string) (u *unfinished, files map[string][]byte) {
	files = map[string][]byte{}
	for _, file := range txtar.Parse(readFile(t, path)).Files {
		files[file.Name] = file.Data
	}
	var first call
	must(t, json.NewDecoder(bytes.NewReader(files["calls.jsonl"])).Decode(&first))
	time.Sleep(time.Until(first.Time)) // It costs nothing while no simulation runs.
	u = newUnfinished(t, string(files["before.yaml"]), string(files["after.yaml"]))
	u.expect, u.Workloads = strings.TrimSpace(string(files["expect"])), []kubesim.Workload{api}
	u.tape.replay(t, files["calls.jsonl"])
	ended, err := time.Parse(time.RFC3339, strings.TrimSpace(string(files["time"])))
	must(t, err)
	time.Sleep(time.Until(ended))

	backup := map[string][]runtime.Object{}
	for line := range bytes.Lines(files["cluster.jsonl"]) {
		var stored storedObject
		must(t, json.Unmarshal(line, &stored))
		object, _, err := scheme.Codecs.UniversalDeserializer().Decode(stored.Object, nil, nil)
		must(t, err)
		backup[stored.Resource] = append(backup[stored.Resource], object)
	}
	must(t, u.Cluster.Settle(t.Context()))
	machines := u.machines("")
	u.Cluster.Restore(backup)
	if nodes := u.machines(""); !slices.Equal(nodes, machines) {
		t.Fatalf("the sandbox now makes the machines %v for the nodes %v", machines, nodes)
	}
	u.Cluster.ResetReport()
	u.join(u.Cluster)
	return u, files
}

func TestEarlierRollouts(t *testing.T) {
	paths, err := filepath.Glob("testdata/*/rollouts/*.txtar")
	if len(paths) == 0 {
		t.Fatalf("testdata has no rollout (%v)", err)
	}
	type checks map[string]func(*unfinished)
	finished := checks{"is finished": (*unfinished).finish}
	either := checks{"is finished": (*unfinished).finish, "is taken back": (*unfinished).takeBack}
	byState := map[string]checks{
		"killed": either, "canary": either, "window": either,
		"draining": finished, "no-roll": finished,
		"native":       {"is finished": (*unfinished).finishCloudRoll},
		"one-node":     {"is finished": (*unfinished).finishOneNode},
		"going-back":   {"goes on back": (*unfinished).goOnBack},
		"never-joined": {"is still a failure": (*unfinished).stillFails},
	}
	for _, path := range paths {
		name := strings.TrimSuffix(filepath.Base(path), ".txtar")
		_, state, _ := strings.Cut(name, "-")
		if byState[state] == nil {
			t.Errorf("%s has no check", path)
		}
		for what, check := range byState[state] {
			harness.RunBubble(t, filepath.Base(filepath.Dir(filepath.Dir(path)))+"/"+name+" "+what, func(t *testing.T) {
				u, files := reopen(t, path)
				if then, now := string(files["checkpoints"]), u.checkpoints(); then != now {
					t.Errorf("the checkpoints were\n%sand are read as\n%s", then, now)
				}
				u.checkRecord()
				u.checkHistory()
				check(u)
			})
		}
	}
}

func (u *unfinished) client() *kube.Client { return kube.New("sim", u.Cluster.Client()) }

func (u *unfinished) pool(file string) *v1.WorkerPool {
	return u.Request(file).Objects[0].(*v1.WorkerPool)
}

func (u *unfinished) machineType(file string) string { return u.pool(file).Spec.MachineTypes[0] }

// machines returns the provider IDs of the nodes of one machine type, or of all.
func (u *unfinished) machines(machineType string) (ids []string) {
	for _, node := range u.Cluster.Nodes() {
		if machineType == "" || node.Labels[corev1.LabelInstanceTypeStable] == machineType {
			ids = append(ids, node.Spec.ProviderID)
		}
	}
	return ids
}

// checkpoints describes those of the pool and its successor, as their backend reads them.
func (u *unfinished) checkpoints() string {
	docs := u.Request(u.after).Objects
	opened, err := u.Engine.Open(u.t.Context(), docs[0].Identity().Place)
	must(u.t, err)
	live, err := opened.List(u.t.Context(), docs)
	must(u.t, err)
	var lines []string
	for _, pool := range live {
		if c := pool.Checkpoint; c != nil {
			lines = append(lines, fmt.Sprintf(
				"%s: %s since=%s cluster=%s min=%d max=%d count=%d surge=%d mark=%q reverting=%t approval=%q\n",
				pool.CloudName, c.Phase, c.Since.UTC().Format(time.RFC3339), c.Cluster, c.Bounds.Min, c.Bounds.Max, c.Count, c.Surge,
				c.ReplacementMark, c.Reverting, c.Approval))
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, "")
}

func (u *unfinished) configMap(name string) corev1.ConfigMap {
	for _, object := range u.Cluster.Backup()["configmaps"] {
		if stored := object.(*corev1.ConfigMap); stored.Name == name {
			return *stored
		}
	}
	return corev1.ConfigMap{}
}

// storedRecord returns the JSON of the one record, or nil. It finds it without the code that is being tested.
func (u *unfinished) storedRecord() []byte {
	for key, value := range u.configMap("poolwright-rollouts").BinaryData {
		if strings.HasPrefix(key, "pool-") {
			plain, err := gzip.NewReader(bytes.NewReader(value))
			must(u.t, err)
			text, err := io.ReadAll(plain)
			must(u.t, err)
			return text
		}
	}
	return nil
}

// checkRecord checks that the pool's record is found, with every value and its Secret.
func (u *unfinished) checkRecord() {
	text := u.storedRecord()
	if text == nil {
		return
	}
	record := rollout.NewRecord(u.client(), u.pool(u.after).Identity())
	if found, err := record.Load(u.t.Context()); !found || err != nil {
		u.t.Fatalf("the record is not found (%v)", err)
	}
	wantEveryValue(u.t, "record", text, record)
	for _, secret := range u.Cluster.Backup()["secrets"] {
		if !bytes.Equal(record.Before.Backup, secret.(*corev1.Secret).Data["data"]) {
			u.t.Error("the backup is not read from its Secret")
		}
	}
}

func (u *unfinished) checkHistory() {
	report, err := history.Read(u.t.Context(), u.client())
	must(u.t, err)
	if stored := u.configMap("poolwright-history").Data; len(report.Entries) != len(stored) {
		u.t.Errorf("the history %v is read as %+v", stored, report)
	}
}

// apply runs a request, in its maintenance windows if it has any.
func (u *unfinished) apply(request engine.Request) (err error) {
	for range 10 {
		var applied *plan.Plan
		if applied, err = u.Engine.Apply(u.t.Context(), request, nil); err != nil {
			err = fmt.Errorf("%w\n%s", err, harness.Describe(applied))
		}
		closed, stopped := errors.AsType[*rollout.WindowClosed](err)
		if !stopped {
			break
		}
		time.Sleep(time.Until(closed.Opens))
	}
	return err
}

func (u *unfinished) finish() {
	request := u.Request(u.after)
	request.Expect = u.expect
	u.end(u.after, func() { must(u.t, u.apply(request)) })
}

// finishCloudRoll applies again only where a run says that the cloud's roll has left something to do.
func (u *unfinished) finishCloudRoll() {
	const skipped = "NOT_REPLACED_DUE_TO_PDB" // Ocean skips a node while the last one's pods are starting.
	if !u.Plan(u.after).Pending() {
		u.t.Fatal("the cloud's roll is not seen")
	}
	err := u.Try(u.after)
	for again := 0; again < 2 && err != nil && strings.Contains(err.Error(), skipped); again++ {
		must(u.t, u.Cluster.Settle(u.t.Context()))
		err = u.Try(u.after)
	}
	must(u.t, err)
	u.wantAt(u.after)
}

func (u *unfinished) takeBack() {
	request := u.Request(u.after)
	request.Rollback = true
	u.end(u.before, func() { must(u.t, u.apply(request)) })
}

// goOnBack applies the file that failed, which must not be tried again.
func (u *unfinished) goOnBack() {
	u.breakNewNodes()
	u.Workloads = nil // It is below its budget already.
	var record struct{ Failure string }
	must(u.t, json.Unmarshal(u.storedRecord(), &record))
	u.end(u.before, func() {
		if err := u.Try(u.after); !errors.Is(err, engine.ErrRolledBack) || !strings.Contains(err.Error(), record.Failure) {
			u.t.Fatalf("got %v; want it taken back for %q", err, record.Failure)
		}
	})
}

func (u *unfinished) breakNewNodes() {
	broken := u.machineType(u.after)
	u.Cluster.SetFaults(func(_ *corev1.Pod, on sandbox.Machine) kubesim.Fault {
		if on.Type == broken {
			return kubesim.Fault{RestartEvery: 2 * time.Second}
		}
		return kubesim.Fault{}
	})
}

// finishOneNode checks that apply ends the node which roll --node named, and no other.
func (u *unfinished) finishOneNode() {
	var staying []string
	for _, node := range u.Cluster.Nodes() {
		if !node.Spec.Unschedulable {
			staying = append(staying, node.Spec.ProviderID)
		}
	}
	u.Apply(u.after)
	u.wantAt(u.after)
	if nodes := u.machines(""); !slices.Equal(nodes, staying) {
		u.t.Errorf("the nodes are %v, want %v", nodes, staying)
	}
}

// stillFails is for a pool whose plan is empty, though none of its machines has joined.
func (u *unfinished) stillFails() {
	if err := u.Try(u.after); err == nil || !strings.Contains(err.Error(), "still has no usable node") {
		u.t.Errorf("got %v; want the earlier run's failure", err)
	}
}

// end checks that a run brings the pool to a file, and keeps each node that is of that file's kind already.
func (u *unfinished) end(file string, run func()) {
	good := u.machines(u.machineType(file))
	if len(good) == len(u.machines("")) {
		u.t.Fatal("the fixture has no node to replace")
	}
	run()
	u.wantAt(file)
	now := u.machines("")
	kept := slices.DeleteFunc(slices.Clone(good), func(id string) bool { return !slices.Contains(now, id) })
	if len(kept) < min(len(good), len(now)) {
		u.t.Errorf("the nodes %v needed no replacing, and the nodes are now %v", good, now)
	}
}

func (u *unfinished) wantAt(file string) {
	u.WantNoHarm()
	pool := u.pool(file)
	if all := u.machines(""); len(all) != int(*pool.Spec.Size.Desired) || !slices.Equal(all, u.machines(u.machineType(file))) {
		u.t.Errorf("the nodes are %v, of which %v are as the file says", all, u.machines(u.machineType(file)))
	}
	for _, node := range u.Cluster.Nodes() {
		for _, key := range []string{"kept", "gone", "added"} {
			if node.Labels[key] != pool.Spec.Labels[key] {
				u.t.Errorf("%s has the label %s=%q, want %q", node.Name, key, node.Labels[key], pool.Spec.Labels[key])
			}
		}
	}
	ready, deleted := harness.ReadyPods(u.Cluster)[api.Name], u.Cluster.Report().DeletedReady
	if ready != api.Replicas || len(deleted) > 0 {
		u.t.Errorf("%d pods are Ready, and %v were deleted with no eviction", ready, deleted)
	}
	// A part that is left over, such as a launch template, is in the plan too.
	if p := u.Plan(file); p.Pending() || u.checkpoints() != "" {
		u.t.Errorf("the plan is\n%sand the checkpoints are\n%s", harness.Describe(p), u.checkpoints())
	}
	for _, group := range u.AWSCloud.Groups() {
		if len(group.Suspended) > 0 {
			u.t.Errorf("%s is left with %v suspended", group.Name, group.Suspended)
		}
	}
}

// wantEveryValue checks that what was read from some JSON would be written with all of it.
func wantEveryValue(t *testing.T, name string, stored []byte, read any) {
	t.Helper()
	again, err := json.Marshal(read)
	must(t, err)
	var then, now any
	must(t, errors.Join(json.Unmarshal(stored, &then), json.Unmarshal(again, &now)))
	for _, loss := range lost(name, "", then, now) {
		t.Error(loss)
	}
}
