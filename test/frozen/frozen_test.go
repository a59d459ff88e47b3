package frozen

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/poolwright/poolwright/internal/cli"
	"github.com/poolwright/poolwright/internal/sandbox"
	awssim "github.com/poolwright/poolwright/internal/sandbox/aws"
	gcpsim "github.com/poolwright/poolwright/internal/sandbox/google"
	spotsim "github.com/poolwright/poolwright/internal/sandbox/spot"
)

var freeze = flag.String("freeze", "", "record what this build stores in this `folder` of testdata")

// release is one folder of testdata, on a sandbox of its own.
type release struct {
	*testing.T
	*recorder
	dir string
}

func open(t *testing.T, dir string) release {
	r := release{t, &recorder{clock: &callClock{}}, dir}
	aws := awssim.New(awssim.Options{Now: r.now})
	accounts := awssim.NewOrganization()
	accounts.AcceptAnyKey(aws)
	accounts.AddRole(aws, "poolwright", "arn:aws:iam::"+awssim.AccountID+":root")
	r.clouds = []sandbox.Cloud{accounts, gcpsim.New(gcpsim.Options{Now: r.now}), spotsim.New(aws, spotsim.Options{Now: r.now})}
	server, err := sandbox.Start(0, r.recorder)
	must(t, err)
	t.Cleanup(func() { _ = server.Close() })
	for _, pair := range append(server.Env(), "KUBECONFIG="+os.DevNull) {
		key, value, _ := strings.Cut(pair, "=")
		t.Setenv(key, value)
	}
	profiles := filepath.Join(t.TempDir(), "credentials")
	must(t, os.WriteFile(profiles, []byte("[prod]\naws_access_key_id = prod\naws_secret_access_key = sandbox\n"), 0o600))
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", profiles)
	withoutPrices(t)
	return r
}

// withoutPrices keeps the recordings free of price calls, and the tests out of the user's cache.
func withoutPrices(t *testing.T) {
	t.Setenv("POOLWRIGHT_PRICE_WAIT", "0")
	for _, name := range []string{"HOME", "XDG_CACHE_HOME", "LocalAppData"} {
		t.Setenv(name, "")
	}
}

func (r release) path(name string) string { return filepath.Join(r.dir, name) }

// run runs a command on one of the release's files, and returns its standard output.
func (r release) run(wantStatus int, file string, args ...string) string {
	r.Helper()
	var stdout, stderr strings.Builder
	if status := cli.Main("poolwright", append(args, "-f", r.path(file)), strings.NewReader(""), &stdout, &stderr); status != wantStatus {
		r.Fatalf("%s on %s: exit status %d, want %d\n%s%s", args, file, status, wantStatus, &stdout, &stderr)
	}
	return stdout.String()
}

type poolStatus struct {
	Name, Rollout     string
	Running, Outdated int
}

func (r release) status() (pools []poolStatus) {
	r.Helper()
	var reply struct{ Pools *[]poolStatus }
	reply.Pools = &pools
	must(r.T, json.Unmarshal([]byte(r.run(0, "pools.yaml", "status", "-o", "json")), &reply))
	return pools
}

func TestFreeze(t *testing.T) {
	if *freeze == "" {
		t.Skip("it only records a new release, with -freeze")
	}
	r := open(t, filepath.Join("testdata", *freeze))
	// Getting there by a change leaves successors, rolled pools and retired labels.
	r.run(0, "before.yaml", "apply", "--yes")
	plan := r.run(0, "pools.yaml", "plan", "-o", "json")
	writeNew(t, r.path("plan.json"), []byte(plan))
	writeNew(t, r.path("created.jsonl"), r.take(t))
	r.run(0, "pools.yaml", "apply", "--yes", "--no-drain")
	writeNew(t, r.path("changed.jsonl"), r.take(t))
	r.keepMachines = true
	for _, pool := range r.status() {
		r.run(1, "pools.yaml", "roll", "--yes", "--no-drain", "--pool", pool.Name)
	}
	writeNew(t, r.path("interrupted.jsonl"), r.take(t))
}

func TestEarlierReleases(t *testing.T) {
	files, err := filepath.Glob("testdata/*/pools.yaml")
	if len(files) == 0 {
		t.Fatalf("testdata has no release (%v)", err)
	}
	for _, file := range files {
		dir := filepath.Dir(file)
		// Each check has a sandbox of its own, since its calls would move the clock under a later replay.
		after := func(name string, check func(release), tapes ...string) {
			t.Run(filepath.Base(dir)+"/"+name, func(t *testing.T) {
				r := open(t, dir)
				for _, tape := range tapes {
					r.replay(t, readFile(t, r.path(tape+".jsonl")))
				}
				check(r)
			})
		}
		after("new pools are unchanged", func(r release) { r.run(0, "before.yaml", "plan", "--detailed-exitcode") }, "created")
		after("plan JSON has only grown", release.checkPlanJSON, "created")
		after("changed pools are unchanged", func(r release) { r.run(0, "pools.yaml", "plan", "--detailed-exitcode") }, "created", "changed")
		after("rollouts are finished", release.finishRollouts, "created", "changed", "interrupted")
	}
}

func (r release) finishRollouts() {
	pools := r.status()
	if len(pools) == 0 {
		r.Fatal("status lists no pool")
	}
	for _, pool := range pools {
		if pool.Rollout == "" || pool.Outdated == 0 {
			r.Errorf("the unfinished roll is not seen: %+v", pool)
		}
	}
	r.run(0, "pools.yaml", "apply", "--yes", "--no-drain")
	r.run(0, "pools.yaml", "plan", "--detailed-exitcode")
}

func (r release) checkPlanJSON() {
	text := readFile(r.T, r.path("plan.json"))
	var then, now any
	must(r.T, json.Unmarshal(text, &then))
	must(r.T, json.Unmarshal([]byte(r.run(0, "pools.yaml", "plan", "-o", "json")), &now))
	for _, loss := range lost("plan", "", then, now) {
		r.Error(loss)
	}
}

// unfixed are the fields whose text may change.
var unfixed = map[string]bool{"digest": true, "note": true, "notes": true, "reason": true, "message": true, "fix": true}

// lost names each value of a JSON document that a later one lacks. Fields may be added.
func lost(path, field string, then, now any) (losses []string) {
	switch then := then.(type) {
	case map[string]any:
		fields, _ := now.(map[string]any)
		for name, value := range then {
			if _, kept := fields[name]; !kept {
				return []string{path + "." + name + " is gone"}
			}
			losses = append(losses, lost(path+"."+name, name, value, fields[name])...)
		}
	case []any:
		items, _ := now.([]any)
		// The fixtures have no cluster, which a later release may find fault with.
		if len(items) != len(then) && !(field == "findings" && len(then) == 0) {
			return []string{fmt.Sprintf("%s was %v, and is %v", path, then, now)}
		}
		for i := range then {
			losses = append(losses, lost(fmt.Sprintf("%s[%d]", path, i), field, then[i], items[i])...)
		}
	default:
		if _, text := now.(string); then != now && !(text && unfixed[field]) {
			return []string{fmt.Sprintf("%s was %v, and is %v", path, then, now)}
		}
	}
	return losses
}
