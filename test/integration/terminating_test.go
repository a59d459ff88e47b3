package integration

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolwright/poolwright/internal/engine"
	"github.com/poolwright/poolwright/internal/sandbox"
	gcpsim "github.com/poolwright/poolwright/internal/sandbox/google"
	"github.com/poolwright/poolwright/test/harness"
)

// These tests are about a request to terminate that is under way when the run is interrupted. Its node must get no more pods.

const terminateAction = "TerminateInstanceInAutoScalingGroup"

// slowTermination stands before the clouds, and has a test serve the first request to terminate.
type slowTermination struct {
	clouds  []sandbox.Cloud
	serve   serveSlowly
	request atomic.Pointer[string]
	// interrupt is Ctrl-C.
	interrupt func()
	later     sync.WaitGroup
}

type serveSlowly func(s *slowTermination, cloud sandbox.Cloud, w http.ResponseWriter, r *http.Request)

var terminates = regexp.MustCompile("detachInstances|deleteInstances|" + terminateAction)

func (s *slowTermination) options(operationDelay time.Duration) harness.Options {
	options := harness.Realistic
	options.Google.OperationDelay = operationDelay
	options.Intercept = func(clouds ...sandbox.Cloud) sandbox.Cloud {
		s.clouds = clouds
		return s
	}
	return options
}

func (*slowTermination) Serves(*http.Request) bool { return true }

func (s *slowTermination) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var body []byte
	if r.Body != nil {
		body, _ = io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
	}
	cloud := s.clouds[slices.IndexFunc(s.clouds, func(c sandbox.Cloud) bool { return c.Serves(r) })]
	if request := r.URL.Path + string(body); terminates.MatchString(request) && s.request.CompareAndSwap(nil, &request) {
		s.serve(s, cloud, w, r.Clone(context.WithoutCancel(r.Context())))
		return
	}
	cloud.ServeHTTP(w, r)
}

func inFlight(s *slowTermination, cloud sandbox.Cloud, w http.ResponseWriter, r *http.Request) {
	s.interrupt()
	time.Sleep(8 * time.Second)
	cloud.ServeHTTP(w, r)
}

// stillListed is Ocean answering at once, and going on listing the instance.
func stillListed(s *slowTermination, cloud sandbox.Cloud, w http.ResponseWriter, r *http.Request) {
	time.AfterFunc(time.Second, s.interrupt)
	s.later.Go(func() {
		time.Sleep(30 * time.Second)
		cloud.ServeHTTP(httptest.NewRecorder(), r)
	})
	w.Header().Set("Content-Type", "application/json")
	_, _ = io.WriteString(w, `{"response": {"status": {"code": 200, "message": "OK"}}}`)
}

func operationRunning(s *slowTermination, cloud sandbox.Cloud, w http.ResponseWriter, r *http.Request) {
	time.AfterFunc(time.Second, s.interrupt)
	cloud.ServeHTTP(w, r)
}

func TestTheCommandAfterAnInterruptUncordonsNoTerminatingNode(t *testing.T) {
	for name, tc := range map[string]struct {
		before, after  string
		serve          serveSlowly
		operationDelay time.Duration
	}{
		"asg, in flight":         {asgPool(three, asgOldImage), asgPool(three, ""), inFlight, 0},
		"eks, in flight":         {eksPool(three), eksPool(three, eksBigger), inFlight, 0},
		"gke, in flight":         {gkePool(three), gkePool(three, gkeBigger), inFlight, 0},
		"gke, a long operation":  {gkePool(three), gkePool(three, gkeBigger), operationRunning, 30 * time.Second},
		"ocean, in flight":       {oceanPool(three, oceanOldImage), oceanPool(three, oceanNewImage), inFlight, 0},
		"ocean, listed too long": {oceanPool(three, oceanOldImage), oceanPool(three, oceanNewImage), stillListed, 0},
	} {
		for _, next := range []string{"abort", "rollback"} {
			harness.RunBubble(t, name+"/"+next, func(t *testing.T) {
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				slow := &slowTermination{serve: tc.serve, interrupt: cancel}
				defer slow.later.Wait()
				options := slow.options(tc.operationDelay)
				var w *harness.World
				if strings.HasPrefix(name, "asg") {
					w = newASGWith(t, options).World
				} else if w = harness.NewWorld(t, options); strings.HasPrefix(name, "eks") {
					w.Defaults = eksDefaults
				}
				w.AttachCluster()
				w.Apply(tc.before)
				w.Deploy(api(6, 4))
				_, err := w.Engine.Apply(ctx, w.Request(tc.after), nil)
				wantError(t, err, "unfinished")

				done := make(chan error)
				go func() { done <- undo(t.Context(), w.Engine, w.Request(tc.after), next) }()
				reopened := func(n corev1.Node) bool {
					return strings.Contains(*slow.request.Load(), path.Base(n.Spec.ProviderID)) && !n.Spec.Unschedulable
				}
				for range 400 {
					if time.Sleep(100 * time.Millisecond); slices.ContainsFunc(w.Cluster.Nodes(), reopened) {
						t.Error("the terminating node was uncordoned")
						break
					}
				}
				must(t, <-done)
				if lost := w.Cluster.Report().Lost; len(lost) > 0 {
					t.Errorf("lost %v", lost)
				}
			})
		}
	}
}

func TestANodeWhoseTerminationFailedAfterAllIsUncordonedLater(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		slow := &slowTermination{serve: operationRunning, interrupt: cancel}
		w, file := harness.NewWorld(t, slow.options(40*time.Second)), gkePool(three, gkeBigger)
		w.AttachCluster()
		w.Apply(gkePool(three))
		w.Deploy(api(6, 4))
		w.GoogleCloud.FailNext("instanceGroupManagers.deleteInstances", gcpsim.Failure{})
		_, err := w.Engine.Apply(ctx, w.Request(file), nil)
		wantError(t, err, "unfinished")

		marked := func(n corev1.Node) bool { return n.Annotations["poolwright.dev/terminating"] != "" }
		if !slices.ContainsFunc(w.Cluster.Nodes(), marked) {
			t.Fatal("no node is marked as terminating")
		}
		time.Sleep(10 * time.Minute)
		must(t, undo(t.Context(), w.Engine, w.Request(file), "rollback"))
		if slices.ContainsFunc(w.Cluster.Nodes(), func(n corev1.Node) bool { return marked(n) || n.Spec.Unschedulable }) {
			t.Error("a node is still marked or cordoned")
		}
	})
}

func undo(ctx context.Context, e *engine.Engine, request engine.Request, command string) (err error) {
	if command == "abort" {
		_, err = e.Abort(ctx, request)
		return err
	}
	request.Rollback = true
	_, err = e.Apply(ctx, request, nil)
	return err
}

// interruptTermination interrupts a run at its first request to terminate, which is carried out after a delay. It returns the instance.
func (c *asgCluster) interruptTermination(delay time.Duration, file string, options ...option) string {
	ctx, cancel := context.WithCancel(c.t.Context())
	defer cancel()
	requested := make(chan string, 1)
	c.SetHook(func(call sandbox.Call) error {
		if call.Action == terminateAction {
			requested <- call.Params.Get("InstanceId")
			cancel()
			time.Sleep(delay)
		}
		return nil
	})
	_, err := c.Engine.Apply(ctx, c.request(file, options...), nil)
	wantError(c.t, err, "unfinished")
	c.SetHook(nil)
	return <-requested
}

// hasCordonedNode is false for an instance that has no node.
func (c *asgCluster) hasCordonedNode(id string) bool {
	return slices.ContainsFunc(c.Cluster.Nodes(), func(n corev1.Node) bool {
		return strings.HasSuffix(n.Spec.ProviderID, "/"+id) && n.Spec.Unschedulable
	})
}

func TestASG_InterruptLeavesANodeCordonedThatMayBeTerminating(t *testing.T) {
	for name, options := range map[string][]option{"rolling": nil, "going back": {rollBack}} {
		harness.RunBubble(t, name, func(t *testing.T) {
			c := attachCluster(newASGWith(t, harness.Realistic), asgPool(four, asgOldImage), api(8, 6))
			file := asgPool(four, "")
			if options != nil {
				c.interruptAt(3, file)
			}
			if ending := c.interruptTermination(20*time.Second, file, options...); !c.hasCordonedNode(ending) {
				t.Errorf("the node of %s is not cordoned", ending)
			}
			time.Sleep(time.Minute)
			must(t, c.try(file, options...))
		})
	}
}
