package controller

import (
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/poolwright/poolwright/internal/claim"
	awssim "github.com/poolwright/poolwright/internal/sandbox/aws"
	"github.com/poolwright/poolwright/test/harness"
)

var freeze = flag.String("freeze", "", "record this build's resources in this `folder` of testdata")

// Each state is reached by this release. Its resource then gives way to the one that an earlier release left in that state.
func TestEarlierReleasesResources(t *testing.T) {
	for name, state := range map[string]struct {
		reach func(*testing.T) (w *world, resume func())
		check func(*world)
	}{
		"approved": {
			reach: func(t *testing.T) (*world, func()) {
				w := serving(t)
				w.approveNewImage()
				return w, w.stallRoll()
			},
			check: func(w *world) { w.wantRolledTo(awssim.AL2023Image, 3) },
		},
		"going-back": {
			reach: goingBack,
			check: func(w *world) {
				w.wantAsBefore()
				w.wantNoRetry("shop")
			},
		},
		"failed": {
			reach: func(t *testing.T) (*world, func()) {
				w, resume := goingBack(t)
				resume()
				w.rest()
				w.sim.SetFaults(nil) // Another try would now succeed.
				return w, func() {}
			},
			check: func(w *world) {
				w.wantAsBefore()
				w.wantNoRetry("shop")
			},
		},
	} {
		if *freeze != "" {
			harness.RunBubble(t, "freeze "+name, func(t *testing.T) {
				w, _ := state.reach(t)
				text, err := yaml.Marshal(w.get("web").Object)
				w.must(err)
				w.must(os.MkdirAll(filepath.Join("testdata", *freeze), 0o755))
				w.must(os.WriteFile(filepath.Join("testdata", *freeze, name+".yaml"), text, 0o644))
				w.newLeader()
			})
			continue
		}
		files, err := filepath.Glob("testdata/*/" + name + ".yaml")
		if len(files) == 0 {
			t.Fatalf("testdata has no %s.yaml (%v)", name, err)
		}
		for _, file := range files {
			harness.RunBubble(t, file, func(t *testing.T) {
				w, resume := state.reach(t)
				w.newLeader()
				w.restore(file)
				resume()
				w.rest()
				state.check(w)
			})
		}
	}
}

// restore makes the pool web the resource in a file, and checks that its claim and all of its status are read.
func (w *world) restore(file string) {
	w.t.Helper()
	text, err := os.ReadFile(file)
	w.must(err)
	var stored unstructured.Unstructured
	w.must(yaml.Unmarshal(text, &stored))
	w.edit("web", func(r *resource) {
		r.Object["spec"] = stored.Object["spec"]
		r.SetAnnotations(stored.GetAnnotations())
		r.SetFinalizers(stored.GetFinalizers())
	})
	r := w.get("web")
	r.Object["status"] = stored.Object["status"]
	w.must(w.api.Status().Update(w.t.Context(), r.Unstructured))

	r = w.get("web")
	read, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&r.status)
	w.must(err)
	if diff := cmp.Diff(stored.Object["status"], any(read)); diff != "" {
		w.t.Errorf("-stored, +read:\n%s", diff)
	}
	if managed := claim.Managed(r.GetKind(), r); managed == nil || managed.Claim().CloudName != "prod-web" {
		w.t.Errorf("its claim is read as %+v", managed)
	}
	if r.SetNamespace("another"); claim.Managed(r.GetKind(), r) != nil {
		w.t.Error("a copy in another namespace has the claim too")
	}
}
