//go:build peer

package peer

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/poolwright/poolwright/internal/cli/output"
	"github.com/poolwright/poolwright/test/harness"
)

func TestActionKeepsOneCommentForEachCheck(t *testing.T) {
	w := onGKE(t)
	w.create(gkePool{nodes: 2})
	w.deploy(app{name: "shop", replicas: 2, least: 1})
	p := newPullRequest(t)
	p.env = append(p.env, "KUBECONFIG="+w.planner)
	p.defaults["program"] = harness.Binary(t)
	drain := "drain --selector " + worldLabel + "=" + w.name

	p.run(3, inputs{"key": "drain", "args": drain})
	p.run(0, nil)
	p.wantComments("| **blocker** | `unschedulable` |", "### Check: no blocker")
	wantText(t, p.summary(), "### Check: no blocker")

	p.run(0, inputs{"key": "drain", "args": drain + "\n--allow 'unschedulable:Deployment " + w.name + "/shop' --allow drain-stalls"})
	p.wantComments("| allowed | `unschedulable` |", "### Check: no blocker")

	// A pass must not outlive a check that could not run.
	wantText(t, p.run(1, inputs{"key": "drain", "args": "drain nowhere"}), `no node "nowhere"`)
	p.wantComments("nothing was checked", "### Check: no blocker")
	p.run(1, inputs{"key": "drain", "args": "--help"})
	p.run(1, inputs{"program": "not-installed"})
	p.wantComments("nothing was checked", "nothing was checked")
}

func TestActionEditsOnlyItsOwnComment(t *testing.T) {
	t.Parallel()
	p := newPullRequest(t)
	p.giveResult(0, "first", "first")
	p.run(0, nil)
	ours := p.comments[0]
	copied, quoting := ours, ours
	copied.User.Login, quoting.Body = "someone", "As before:\n"+ours.Body
	others := slices.Repeat([]comment{copied, quoting}, 120)
	p.comments = slices.Concat(others, []comment{ours})

	p.giveResult(0, "second", "second")
	p.run(0, nil)
	p.wantComments(append(slices.Repeat([]string{"first"}, len(others)), "second")...)
}

func TestActionSaysWhenItsTokenIsSomeoneElses(t *testing.T) {
	t.Parallel()
	p := newPullRequest(t)
	p.login = "deployer[bot]"
	p.giveResult(0, "first", "first")
	wantText(t, p.run(0, nil), "::warning::The token belongs to deployer[bot]")
	p.giveResult(0, "second", "second")
	p.run(0, inputs{"author": p.login})
	p.wantComments("second")
}

func TestActionEndsAsTheCheckDoesWithNoComment(t *testing.T) {
	t.Parallel()
	p := newPullRequest(t)
	p.readOnly = true
	for _, status := range []int{0, 1, 3} {
		p.giveResult(status, "the verdict", "the verdict")
		wantText(t, p.run(status, nil), "::warning::The comment was not written")
		wantText(t, p.summary(), "the verdict")
	}
	if log := p.run(3, inputs{"pull-request": ""}); strings.Contains(log, "::warning::") {
		t.Errorf("with no pull request, the action warned:\n%s", log)
	}
	p.wantComments()
}

func TestActionFitsGitHubsLimits(t *testing.T) {
	t.Parallel()
	p := newPullRequest(t)
	short, longKey := strings.Repeat("s", output.CommentBytes), inputs{"key": strings.Repeat("k", 10_000)}
	p.giveResult(3, strings.Repeat("w", 100_000)+" the end", short)
	p.run(3, longKey)
	p.wantComments("[the job's summary](")
	wantText(t, p.summary(), "the end")

	p.giveResult(3, strings.Repeat("w", 1<<20)+" the end", short)
	wantText(t, p.run(3, longKey), "the end")
	p.wantComments("[the job's log](")
	if summary := p.summary(); len(summary) > 1<<20 || !strings.HasPrefix(summary, short) {
		t.Errorf("the summary has %d bytes, want the short result", len(summary))
	}
}

func TestActionKeepsInputsAsText(t *testing.T) {
	t.Parallel()
	p := newPullRequest(t)
	p.giveResult(0, "the verdict", "the verdict")
	log := p.run(0, inputs{"args": `terraform "my plan.json" $(date) * ;`, "key": "a --> `@team`\nb"})
	wantText(t, log, "[check][terraform][my plan.json][$(date)][*][;][-o][markdown]")
	p.wantComments("`a --? ??team??b`")
	if strings.Contains(log, actionToken) {
		t.Errorf("the check saw the token:\n%s", log)
	}
	p.run(1, inputs{"args": "terraform 'unclosed"})

	for _, step := range readAction(t).Runs.Steps {
		if script, _ := step["run"].(string); strings.Contains(script, "${{") {
			t.Errorf("this script has an expression in it:\n%s", script)
		}
	}
}

// actionlint reads only an action's inputs and outputs, so it is given the steps as a workflow's.
func TestActionPassesActionlint(t *testing.T) {
	t.Parallel()
	dir, action := t.TempDir(), readAction(t)
	declared := map[string]any{}
	for name := range action.Inputs {
		declared[name] = map[string]string{"type": "string"}
	}
	steps := must(yaml.Marshal(map[string]any{
		"on":   map[string]any{"workflow_call": map[string]any{"inputs": declared}},
		"jobs": map[string]any{"action": map[string]any{"runs-on": "ubuntu-latest", "steps": action.Runs.Steps}},
	}))(t)
	example := readText(t, harness.RepoPath(t, "deploy/github/check.yml"))
	wantText(t, example, "poolwright/poolwright@main")
	writeText(t, filepath.Join(dir, ".git/HEAD"), "")
	writeText(t, filepath.Join(dir, "action.yml"), readText(t, harness.RepoPath(t, "action.yml")))
	writeText(t, filepath.Join(dir, ".github/workflows/steps.yml"), string(steps))
	writeText(t, filepath.Join(dir, ".github/workflows/example.yml"), strings.Replace(example, "poolwright/poolwright@main", "./", 1))

	bin := harness.PeersBin(t)
	cmd := exec.CommandContext(t.Context(), filepath.Join(bin, "actionlint"), "-shellcheck", filepath.Join(bin, "shellcheck"))
	cmd.Dir = dir
	if printed, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v:\n%s", err, printed)
	}
}

type actionFile struct {
	Inputs map[string]struct{ Default string }
	Runs   struct{ Steps []map[string]any }
}

func readAction(t *testing.T) actionFile {
	var action actionFile
	check(t, yaml.Unmarshal([]byte(readText(t, harness.RepoPath(t, "action.yml"))), &action))
	return action
}

type inputs map[string]string

const actionToken = "the-token"

// pullRequest runs the action's last step, with the real gh, against a stand-in for GitHub's API.
type pullRequest struct {
	t        *testing.T
	dir      string
	env      []string
	step     map[string]any
	defaults inputs

	mu sync.Mutex
	// login owns the token, which may only read if readOnly is set.
	login    string
	readOnly bool
	// comments are in the order of their IDs, from firstCommentID.
	comments []comment
}

func newPullRequest(t *testing.T) *pullRequest {
	action := readAction(t)
	p := &pullRequest{t: t, dir: t.TempDir(), step: action.Runs.Steps[len(action.Runs.Steps)-1], defaults: inputs{}, login: actionsBot}
	for name, input := range action.Inputs {
		p.defaults[name] = input.Default
	}
	maps.Copy(p.defaults, inputs{"pull-request": "7", "token": actionToken})
	github := httptest.NewServer(p)
	t.Cleanup(github.Close)
	p.env = []string{
		"PATH=" + harness.PeersBin(t) + ":" + os.Getenv("PATH"), "HOME=" + p.dir, "RUNNER_TEMP=" + p.dir,
		"GITHUB_ACTION_PATH=" + harness.RepoPath(t, "."), "GITHUB_WORKFLOW=Nodes", "GITHUB_JOB=check", "GITHUB_RUN_ID=1",
		"GITHUB_STEP_SUMMARY=" + filepath.Join(p.dir, "summary.md"), "GITHUB_OUTPUT=" + filepath.Join(p.dir, "output"),
		"GITHUB_API_URL=" + github.URL, "GITHUB_SERVER_URL=" + github.URL, "GITHUB_REPOSITORY=shop/infra",
		"GH_TELEMETRY=false", "GH_NO_UPDATE_NOTIFIER=1", "HTTPS_PROXY=" + github.URL, harness.NoPriceService,
	}
	return p
}

// giveResult puts in the program's place a script that logs its arguments and environment, and gives a chosen result.
func (p *pullRequest) giveResult(status int, whole, short string) {
	path := filepath.Join(p.dir, "poolwright-action", "poolwright")
	writeText(p.t, path+".whole", whole+"\n")
	writeText(p.t, path+".short", short+"\n")
	const script = "#!/usr/bin/env bash\nprintf '[%s]' \"$@\" >&2\nenv >&2\ncat \"$0.whole\"\ncp \"$0.short\" \"${!#}\"\nexit "
	writeText(p.t, path, script+strconv.Itoa(status))
	check(p.t, os.Chmod(path, 0o700))
}

// run does a runner's work, checks the exit status and the output, and returns the log.
func (p *pullRequest) run(status int, given inputs) string {
	p.t.Helper()
	writeText(p.t, filepath.Join(p.dir, "summary.md"), "")
	writeText(p.t, filepath.Join(p.dir, "output"), "")
	cmd := exec.CommandContext(p.t.Context(), "bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", fmt.Sprint(p.step["run"]))
	cmd.Dir, cmd.Env = p.dir, slices.Clone(p.env)
	values := maps.Clone(p.defaults)
	maps.Copy(values, given)
	variables, _ := p.step["env"].(map[string]any)
	for name, expression := range variables {
		input := strings.TrimSuffix(strings.TrimPrefix(fmt.Sprint(expression), "${{ inputs."), " }}")
		cmd.Env = append(cmd.Env, name+"="+values[input])
	}
	log, err := cmd.CombinedOutput()
	outputs := readText(p.t, filepath.Join(p.dir, "output"))
	if cmd.ProcessState.ExitCode() != status || outputs != fmt.Sprintf("status=%d\n", status) {
		p.t.Fatalf("the action ended with %v and %q, want status %d:\n%.5000s", err, outputs, status, log)
	}
	return string(log)
}

func (p *pullRequest) summary() string { return readText(p.t, filepath.Join(p.dir, "summary.md")) }

// wantComments checks that there is one comment for each text, and that it holds that text.
func (p *pullRequest) wantComments(texts ...string) {
	p.t.Helper()
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.comments) != len(texts) {
		p.t.Fatalf("there are %d comments, want %d", len(p.comments), len(texts))
	}
	for i, text := range texts {
		wantText(p.t, p.comments[i].Body, text)
	}
}

func (p *pullRequest) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case r.Header.Get("Authorization") != "token "+actionToken:
		w.WriteHeader(http.StatusUnauthorized)
	case p.readOnly && r.Method != http.MethodGet:
		w.WriteHeader(http.StatusForbidden)
	default:
		mux := http.NewServeMux()
		mux.HandleFunc("GET /repos/shop/infra/issues/7/comments", p.list)
		mux.HandleFunc("POST /repos/shop/infra/issues/7/comments", p.write)
		mux.HandleFunc("PATCH /repos/shop/infra/issues/comments/{id}", p.write)
		mux.ServeHTTP(w, r)
	}
}

func (p *pullRequest) list(w http.ResponseWriter, r *http.Request) {
	const pageSize = 100
	type numbered struct {
		comment
		ID int `json:"id"`
	}
	page, _ := strconv.Atoi(r.FormValue("page"))
	page = max(page, 1)
	listed := []numbered{}
	for i := (page - 1) * pageSize; i < min(page*pageSize, len(p.comments)); i++ {
		listed = append(listed, numbered{p.comments[i], firstCommentID + i})
	}
	if page*pageSize < len(p.comments) {
		w.Header().Set("Link", fmt.Sprintf(`<http://%s%s?page=%d>; rel="next"`, r.Host, r.URL.Path, page+1))
	}
	_ = json.NewEncoder(w).Encode(listed)
}

// firstCommentID is as large as GitHub's IDs are, which a careless script would print with an exponent.
const firstCommentID = 4_000_000_000

// write lets anyone edit any comment, as GitHub lets those who may write to the repository.
func (p *pullRequest) write(w http.ResponseWriter, r *http.Request) {
	const longestComment = 65536
	var sent comment
	if err := json.NewDecoder(r.Body).Decode(&sent); err != nil || len(sent.Body) > longestComment {
		w.WriteHeader(http.StatusUnprocessableEntity)
		return
	}
	id, _ := strconv.Atoi(r.PathValue("id"))
	switch index := id - firstCommentID; {
	case r.Method == http.MethodPost:
		sent.User.Login = p.login
		p.comments = append(p.comments, sent)
	case index >= 0 && index < len(p.comments):
		p.comments[index].Body = sent.Body
	default:
		w.WriteHeader(http.StatusNotFound)
	}
	_ = json.NewEncoder(w).Encode(sent)
}
