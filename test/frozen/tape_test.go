package frozen

import (
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/poolwright/poolwright/internal/sandbox"
	"github.com/poolwright/poolwright/test/harness"
)

// call is one request, and the status that it got.
type call struct {
	// Time is the clouds' own. The first release's calls have none, and so its reads are kept too, to move the clock.
	Time        time.Time `json:",omitzero"`
	Method, URL string
	Header      map[string]string
	Body        string `json:",omitempty"`
	Status      int
}

var (
	// The sandbox reads only the service and the region from a signature.
	signature   = regexp.MustCompile(`, SignedHeaders=.*`)
	accessKey   = regexp.MustCompile(`Credential=\w+/\d+`)
	onlyReads   = regexp.MustCompile(`^GET |/listManagedInstances|(Action=|\w\.)(Describe|Get|List|AssumeRole)`)
	endsMachine = regexp.MustCompile(`TerminateInstanceInAutoScalingGroup|deleteInstances|detachInstances`)
)

// changesSandbox reports a write, or any call to Spot, whose simulation numbers its replies and its resources in one series.
func (c call) changesSandbox() bool {
	form, _ := url.ParseQuery(c.Body)
	summary := c.Method + " " + c.URL + " " + c.Header["X-Amz-Target"] + " Action=" + form.Get("Action")
	return strings.Contains(c.URL, "accountId=") || !onlyReads.MatchString(summary)
}

// clock is the clouds' time. A replay sets it, so that each resource gets the age, and so the UID, that it had when it was recorded.
type clock interface {
	now() time.Time
	// advance is called before each call is served. The time is zero unless it was recorded.
	advance(to time.Time)
}

// callClock moves a second with each call.
type callClock struct{ ticks atomic.Int64 }

var firstCall = time.Date(2026, time.December, 25, 0, 0, 0, 0, time.UTC)

func (c *callClock) now() time.Time {
	return firstCall.Add(time.Duration(c.ticks.Load()) * time.Second)
}

func (c *callClock) advance(to time.Time) {
	if to.IsZero() {
		c.ticks.Add(1)
	} else {
		c.ticks.Store(int64(to.Sub(firstCall) / time.Second))
	}
}

// bubbleClock is that of package time, which a replay may wait for in a harness.Bubble.
type bubbleClock struct{}

func (bubbleClock) now() time.Time { return time.Now().UTC() }

func (bubbleClock) advance(to time.Time) { time.Sleep(time.Until(to)) }

// recorder serves the clouds one call at a time, so that the calls have an order.
type recorder struct {
	clock
	clouds []sandbox.Cloud

	mu    sync.Mutex
	calls []call
	// keepMachines refuses each call that would end a machine, which leaves a rollout unfinished.
	keepMachines bool
}

func (*recorder) Serves(*http.Request) bool { return true }

func (r *recorder) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, _ := io.ReadAll(request.Body)
	c := call{Method: request.Method, URL: request.URL.RequestURI(), Header: map[string]string{}, Body: string(body)}
	for _, name := range []string{"Authorization", "Content-Type", "X-Amz-Target"} {
		if value := request.Header.Get(name); value != "" {
			// A role's session has a random key, and is of the same account.
			c.Header[name] = accessKey.ReplaceAllString(signature.ReplaceAllString(value, ""), "Credential="+harness.DefaultKey+"/20270101")
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.keepMachines && endsMachine.MatchString(c.URL+c.Body) {
		http.Error(w, "this machine stays", http.StatusForbidden)
		return
	}
	reply := r.serve(c)
	c.Time, c.Status = r.now(), reply.Code
	if c.changesSandbox() {
		r.calls = append(r.calls, c)
	}
	maps.Copy(w.Header(), reply.Header())
	w.WriteHeader(reply.Code)
	_, _ = reply.Body.WriteTo(w)
}

func (r *recorder) serve(c call) *httptest.ResponseRecorder {
	r.advance(c.Time)
	request, reply := httptest.NewRequest(c.Method, c.URL, strings.NewReader(c.Body)), httptest.NewRecorder()
	for name, value := range c.Header {
		request.Header.Set(name, value)
	}
	for _, cloud := range r.clouds {
		if cloud.Serves(request) {
			cloud.ServeHTTP(reply, request)
			return reply
		}
	}
	http.NotFound(reply, request)
	return reply
}

// take returns the calls since it was last used, one to a line.
func (r *recorder) take(t *testing.T) []byte {
	t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	text := jsonLines(t, r.calls)
	r.calls = nil
	return text
}

// replay makes recorded calls again.
func (r *recorder) replay(t *testing.T, calls []byte) {
	t.Helper()
	for line := range bytes.Lines(calls) {
		var c call
		must(t, json.Unmarshal(line, &c))
		if reply := r.serve(c); reply.Code != c.Status {
			t.Fatalf("the sandbox now answers %d to %s%s", reply.Code, line, reply.Body)
		}
	}
}

func jsonLines[T any](t *testing.T, values []T) []byte {
	t.Helper()
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	for _, value := range values {
		must(t, encoder.Encode(value))
	}
	return text.Bytes()
}

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return content
}

// writeNew refuses to change a fixture.
func writeNew(t *testing.T, path string, content []byte) {
	t.Helper()
	if _, err := os.Stat(path); err == nil {
		t.Fatalf("%s is frozen; record into a new folder", path)
	}
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, content, 0o644))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
