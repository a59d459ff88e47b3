package integration

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/kube"
	"github.com/poolwright/poolwright/test/harness"
)

// silent is a cloud that takes a call and never answers.
type silent struct{ backend.Backend }

func (silent) List(ctx context.Context, _ []v1.Object) ([]backend.Observed, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

func TestAClusterThatCannotBeReadHidesNoOther(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		block string
		open  func(backend.Backend) (backend.Backend, error)
		want  string
	}{
		"no credentials": {backendBlocks["gke"], func(backend.Backend) (backend.Backend, error) { return nil, errors.New("no token") }, "no token"},
		"no answer":      {backendBlocks["gke"], func(b backend.Backend) (backend.Backend, error) { return silent{b}, nil }, "did not answer"},
		// One listing serves both clusters here.
		"no such cluster": {backendBlocks["eks"], nil, "far"},
	} {
		harness.RunBubble(t, name, func(t *testing.T) {
			w := harness.NewWorld(t, harness.Options{})
			open := w.Engine.Open
			w.Engine.Open = func(ctx context.Context, place v1.Place) (backend.Backend, error) {
				opened, err := open(ctx, place)
				if place.Backend == v1.BackendGKE && err == nil {
					return test.open(opened)
				}
				return opened, err
			}
			request := w.Request(layeredPool("batch", test.block, "cluster: far"), layeredPool("web", backendBlocks["eks"]))
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			p, err := w.Engine.Plan(ctx, request)
			wantError(t, err, "the cluster far is left out", test.want)
			if p == nil || len(p.Resources) != 1 || p.Resources[0].Name != "web" || p.Digest != "" || len(p.LeftOut) != 1 || p.LeftOut[0].Cluster != "far" {
				t.Fatalf("the plan is %+v; want web's alone, with no digest", p)
			}

			_, err = w.Engine.Apply(ctx, request, nil)
			wantError(t, err, "the cluster far is left out", "nothing was changed", "--cluster")
			wantNoWrites(t, &w.AWSCloud.Traffic)
		})
	}
}

func TestAnAPIServerThatIsAwayIsNamedThoughItsPoolsAreUnchanged(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		w := harness.NewWorld(t, harness.Options{})
		web := layeredPool("web", backendBlocks["asg"], "kubeContext: far")
		w.Apply(web)
		w.Engine.Connect = func(name string) (*kube.Client, error) {
			return nil, fmt.Errorf("the cluster %s cannot be reached", name)
		}
		if notes := w.Plan(web).Resources[0].Notes; !strings.Contains(fmt.Sprint(notes), "the cluster far cannot be reached") {
			t.Errorf("the notes are %q", notes)
		}
	})
}
