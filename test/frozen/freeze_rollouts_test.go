package frozen

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rogpeppe/go-internal/txtar"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/poolwright/poolwright/internal/engine"
	"github.com/poolwright/poolwright/internal/history"
	awssim "github.com/poolwright/poolwright/internal/sandbox/aws"
	"github.com/poolwright/poolwright/test/harness"
)

// poolFiles returns a pool of three nodes on a backend, and the same with new machines and other settings.
func poolFiles(backend, rollout string, native bool) (before, after string) {
	const (
		onAWS  = "region: us-east-1, subnets: [{tags: {tier: private}}], image: {os: al2023}"
		access = ", instanceProfile: prod-workers, securityGroups: [{tags: {Name: prod-workers}}]"
		file   = `apiVersion: poolwright.dev/v1
kind: WorkerPool
metadata: {name: web}
spec:
  cluster: prod
  owner: platform
  size: {min: 2, max: %d, desired: 3}
  machineTypes: [%s]
  labels: {%s}
  tags: {%[3]s}
  taints: [{key: %s, effect: PreferNoSchedule}]
  rollout: {%s}
  %s: {%s}
`
	)
	blocks := map[string]string{
		"asg": onAWS + access, "eks": onAWS + ", nodeRole: '" + awssim.WorkersRole + "'",
		"gke": "project: acme, location: us-central1-a", "ocean": "account: act-12345678, " + onAWS + access,
	}
	from, to, block, more := "m6i.large", "m5.large", blocks[backend], ""
	switch backend {
	case "gke":
		from, to = "e2-standard-2", "n2-standard-2"
	case "asg":
		more = ", capacityRebalance: true, defaultCooldown: 1m, healthCheckGracePeriod: 2m, " +
			"targetGroups: ['" + awssim.TargetGroupARN("web") + "']"
	}
	before = fmt.Sprintf(file, 5, from, "kept: a, gone: a", "gone", rollout, backend, block+more)
	if backend == "eks" && native { // Another machine type would take a successor.
		return before, before + "  disk: {sizeGiB: 200}\n"
	}
	return before, fmt.Sprintf(file, 6, to, "kept: b, added: b", "added", rollout, backend, block)
}

func TestFreezeRollouts(t *testing.T) {
	if *freeze == "" {
		t.Skip("it only records a new release, with -freeze")
	}
	all := []string{"asg", "eks", "gke", "ocean"}
	for _, state := range []struct {
		name, about, rollout string
		backends             []string
		reach                func(u *unfinished, request engine.Request)
	}{
		{"killed", "apply --expect was killed in the first drain after its canary", "", all, func(u *unfinished, request engine.Request) {
			u.expect = u.Plan(u.after).Digest
			request.Expect = u.expect
			u.runUntil(request, func() bool {
				return bytes.Contains(u.storedRecord(), []byte(`"canary"`)) && u.drains(u.machineType(u.before))
			})
		}},
		{"canary", "apply --stop-after canary has stopped", "", all, func(u *unfinished, request engine.Request) {
			request.StopAfterCanary = true
			u.runUntilStopped(request)
		}},
		{"window", "The maintenance window closed in mid-roll",
			", window: {schedule: '*/10 * * * *', duration: 1m, timeZone: Europe/Berlin}", all,
			func(u *unfinished, request engine.Request) {
				time.Sleep(time.Until(time.Now().Truncate(10 * time.Minute).Add(10*time.Minute + 40*time.Second)))
				u.runUntilStopped(request)
			}},
		{"going-back", "The new nodes failed after two had taken over, and the run was killed in a drain on the way back", "", all,
			func(u *unfinished, request engine.Request) {
				broken := false
				u.runUntil(request, func() bool {
					if !broken && len(u.machines(u.machineType(u.before))) < 2 {
						broken = true
						u.breakNewNodes()
					}
					return bytes.Contains(u.storedRecord(), []byte(`"failure"`)) && u.drains(u.machineType(u.after))
				})
			}},
		{"native", "The run was killed while the cloud rolled the pool", ", strategy: native", all[1:],
			func(u *unfinished, request engine.Request) {
				began := time.Now()
				u.runUntil(request, func() bool { return time.Since(began) > 10*time.Second })
			}},
		{"no-roll", "apply --no-roll has left the old nodes", "", []string{"asg", "ocean"}, func(u *unfinished, _ engine.Request) {
			u.after += "  disk: {sizeGiB: 200}\n" // No node tells Ocean its old disk, so this takes a backup.
			request := u.Request(u.after)
			request.NoRoll = true
			must(u.t, u.apply(request))
		}},
		{"one-node", "roll --node was killed in its drain", "", []string{"asg", "gke"}, func(u *unfinished, _ engine.Request) {
			u.after = u.before
			request := u.Request(u.after)
			request.Roll, request.Nodes = true, []string{u.Cluster.Nodes()[0].Name}
			u.runUntil(request, func() bool { return u.drains(u.machineType(u.before)) })
		}},
		{"never-joined", "No machine of a new pool joined", "", all[:1], func(u *unfinished, _ engine.Request) {
			u.after = strings.NewReplacer("{name: web}", "{name: broken}", "image: {os: al2023}",
				"image: {id: "+awssim.BrokenImage+"}, bootstrap: {nodeadm: {}}").Replace(u.after)
			if u.Try(u.after) == nil {
				u.t.Fatal("it did not fail")
			}
		}},
	} {
		for _, backend := range state.backends {
			name := backend + "-" + state.name
			harness.RunBubble(t, name, func(t *testing.T) {
				before, after := poolFiles(backend, "soak: 20s"+state.rollout, state.name == "native")
				u := newUnfinished(t, before, after)
				u.Apply(before)
				u.Deploy(api)
				state.reach(u, u.Request(after))
				writeNew(t, filepath.Join("testdata", *freeze, "rollouts", name+".txtar"), u.archive(state.about))
			})
		}
	}
}

// drains reports whether a node of this type is cordoned, and has a pod that is stopping.
func (u *unfinished) drains(machineType string) bool {
	return slices.ContainsFunc(u.Cluster.Nodes(), func(node corev1.Node) bool {
		stopping := func(pod corev1.Pod) bool { return pod.Spec.NodeName == node.Name && pod.DeletionTimestamp != nil }
		return node.Spec.Unschedulable && node.Labels[corev1.LabelInstanceTypeStable] == machineType &&
			slices.ContainsFunc(u.Cluster.Pods(), stopping)
	})
}

// runUntil returns with the run under way, so that what is recorded next is what kill -9 would leave.
func (u *unfinished) runUntil(request engine.Request, reached func() bool) {
	ctx, cancel := context.WithCancel(context.Background())
	u.t.Cleanup(cancel)
	ended := make(chan error, 1)
	go func() {
		_, err := u.Engine.Apply(ctx, request, nil)
		ended <- err
	}()
	for synctest.Wait(); !reached(); synctest.Wait() {
		select {
		case err := <-ended:
			u.t.Fatalf("the run ended too soon: %v", err)
		case <-time.After(time.Second):
		}
	}
}

func (u *unfinished) runUntilStopped(request engine.Request) {
	if _, err := u.Engine.Apply(u.t.Context(), request, nil); !engine.Stopped(err) {
		u.t.Fatalf("got %v; want a stop", err)
	}
}

// archive returns the fixture for this moment.
func (u *unfinished) archive(about string) []byte {
	calls, backup, now := u.tape.take(u.t), u.Cluster.Backup(), time.Now().UTC()
	delete(backup, "events")
	var objects []storedObject
	for _, resource := range slices.Sorted(maps.Keys(backup)) {
		for _, object := range backup[resource] {
			kinds, _, err := scheme.Scheme.ObjectKinds(object)
			must(u.t, err)
			object.GetObjectKind().SetGroupVersionKind(kinds[0])
			text, err := json.Marshal(object)
			must(u.t, err)
			objects = append(objects, storedObject{resource, text})
		}
	}
	anonymous := strings.NewReplacer(history.Login(), "ci@runner", fmt.Sprint("process ", os.Getpid()), "process 1")
	return txtar.Format(&txtar.Archive{Comment: []byte(about + ".\n"), Files: []txtar.File{
		{Name: "before.yaml", Data: []byte(u.before)},
		{Name: "after.yaml", Data: []byte(u.after)},
		{Name: "expect", Data: []byte(u.expect)},
		{Name: "time", Data: []byte(now.Format(time.RFC3339Nano))},
		{Name: "checkpoints", Data: []byte(u.checkpoints())},
		{Name: "calls.jsonl", Data: calls},
		{Name: "cluster.jsonl", Data: []byte(anonymous.Replace(string(jsonLines(u.t, objects))))},
	}})
}
