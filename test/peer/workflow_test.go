//go:build peer

package peer

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"go.yaml.in/yaml/v3"

	awssim "github.com/poolwright/poolwright/internal/sandbox/aws"
	"github.com/poolwright/poolwright/test/harness"
)

const actionsBot = "github-actions[bot]"

func TestWorkflowAppliesOnlyTheReviewedPlan(t *testing.T) {
	r := newRepository(t)

	r.write(examplePool(t, "42"))
	r.want(1, "apply", "No reviewed plan")

	r.want(0, "plan", "")
	r.want(0, "comment", "")
	if posted := r.lastComment(); !strings.Contains(posted, "1 to create") {
		t.Fatalf("the comment is not the plan:\n%s", posted)
	}

	r.write(examplePool(t, "43"))
	r.want(1, "apply", "not the expected")

	// The right digest counts for nothing in someone else's comment.
	r.want(0, "plan", "")
	r.want(0, "comment", "")
	r.reassignLastComment("someone")
	r.want(1, "apply", "not the expected")
	if writes := r.cloud.TakeCalls(t).Writes(); len(writes) > 0 {
		t.Fatalf("plans that were not reviewed made the calls %v", writes)
	}

	r.want(0, "comment", "")
	r.want(0, "apply", "1 created")

	r.want(0, "plan", "")
	r.want(0, "comment", "")
	r.want(0, "apply", "")
}

func TestWorkflowVoidsAPlanWhenALaterOneFails(t *testing.T) {
	r := newRepository(t)
	r.write(examplePool(t, "42"))
	r.want(0, "plan", "")
	r.want(0, "comment", "")

	r.write("kind: Nonsense")
	r.want(1, "plan", "")
	r.want(0, "comment", "")
	if posted := r.lastComment(); !strings.Contains(posted, "Planning failed") {
		t.Fatalf("the comment does not say that planning failed:\n%s", posted)
	}

	r.write(examplePool(t, "42"))
	r.want(1, "apply", "No reviewed plan")
}

func TestWorkflowKeepsTheDigestOfAPlanTooLongToPost(t *testing.T) {
	r := newRepository(t)
	r.write(examplePool(t, "42"))
	r.want(0, "plan", "")
	path := filepath.Join(r.dir, "plan.md")
	heading, rest, _ := strings.Cut(readText(t, path), "\n")
	writeText(t, path, heading+strings.Repeat("\n| a | row |", 10_000)+rest)

	r.want(0, "comment", "")
	if posted := r.lastComment(); !strings.Contains(posted, "too long") {
		t.Fatalf("the comment does not say that it was cut:\n%.500s", posted)
	}
	r.want(0, "apply", "1 created")
}

// repository runs the example workflow's own scripts, with the real gh, against
// the sandbox and a stand-in for one merged pull request.
type repository struct {
	t       *testing.T
	dir     string
	cloud   *harness.Sandbox
	scripts map[string]string
	env     []string

	mu       sync.Mutex
	comments []comment
}

type comment struct {
	Body string `json:"body"`
	User struct {
		Login string `json:"login"`
	} `json:"user"`
}

func newRepository(t *testing.T) *repository {
	t.Parallel()
	var workflow struct {
		Env  map[string]string
		Jobs map[string]struct{ Steps []struct{ ID, Run string } }
	}
	if err := yaml.Unmarshal([]byte(readText(t, harness.RepoPath(t, "deploy/github/pools.yml"))), &workflow); err != nil {
		t.Fatal(err)
	}
	r := &repository{t: t, dir: t.TempDir(), cloud: harness.StartSandbox(t, awssim.Options{}), scripts: map[string]string{}}
	for _, job := range workflow.Jobs {
		for _, step := range job.Steps {
			r.scripts[step.ID] = step.Run
		}
	}
	github := httptest.NewServer(r.routes())
	t.Cleanup(github.Close)
	r.env = append(r.cloud.Env(),
		"PATH="+filepath.Dir(harness.Binary(t))+":"+harness.PeersBin(t)+":"+os.Getenv("PATH"),
		"HOME="+r.dir, "KUBECONFIG="+os.DevNull, "HEADER="+workflow.Env["HEADER"], "NUMBER=7",
		"RUNNER_TEMP="+r.dir, "GITHUB_STEP_SUMMARY="+filepath.Join(r.dir, "summary.md"),
		"GITHUB_API_URL="+github.URL, "GITHUB_SERVER_URL="+github.URL, "GITHUB_REPOSITORY=shop/pools", "GITHUB_SHA=abc", "GITHUB_RUN_ID=1",
		"GH_TOKEN=test", "GH_TELEMETRY=false", "GH_NO_UPDATE_NOTIFIER=1", "HTTPS_PROXY="+github.URL,
	)
	return r
}

func (r *repository) routes() http.Handler {
	const longestComment = 65536
	mux := http.NewServeMux()
	mux.HandleFunc("GET /repos/shop/pools/commits/abc/pulls", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `[{"number": 8, "merged_at": null}, {"number": 7, "merged_at": "2026-01-01T00:00:00Z"}]`)
	})
	mux.HandleFunc("GET /repos/shop/pools/issues/7/comments", func(w http.ResponseWriter, _ *http.Request) {
		r.mu.Lock()
		defer r.mu.Unlock()
		_ = json.NewEncoder(w).Encode(append([]comment{}, r.comments...))
	})
	mux.HandleFunc("POST /repos/shop/pools/issues/7/comments", func(w http.ResponseWriter, request *http.Request) {
		var posted comment
		if err := json.NewDecoder(request.Body).Decode(&posted); err != nil || len(posted.Body) > longestComment {
			w.WriteHeader(http.StatusUnprocessableEntity)
			return
		}
		posted.User.Login = actionsBot
		r.mu.Lock()
		defer r.mu.Unlock()
		r.comments = append(r.comments, posted)
		w.WriteHeader(http.StatusCreated)
	})
	return mux
}

func (r *repository) lastComment() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.comments[len(r.comments)-1].Body
}

func (r *repository) reassignLastComment(login string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.comments[len(r.comments)-1].User.Login = login
}

func (r *repository) write(pools string) {
	writeText(r.t, filepath.Join(r.dir, "pools", "pools.yaml"), pools)
}

// want runs a step as a runner does, and checks its exit status and output.
func (r *repository) want(status int, step, says string) {
	r.t.Helper()
	script, found := r.scripts[step]
	if !found {
		r.t.Fatalf("the workflow has no step with the id %s", step)
	}
	cmd := exec.CommandContext(r.t.Context(), "bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", script)
	cmd.Dir, cmd.Env = r.dir, r.env
	output, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != status || !strings.Contains(string(output), says) {
		r.t.Fatalf("the step %s ended with %v; want status %d and %q:\n%s", step, err, status, says, output)
	}
}

func examplePool(t *testing.T, costCenter string) string {
	return strings.Replace(readText(t, harness.RepoPath(t, "examples/asg.yaml")), `"42"`, `"`+costCenter+`"`, 1)
}

func readText(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func writeText(t *testing.T, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
}
