//go:build peer

package release

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/poolwright/poolwright/test/harness"
)

const (
	module = "github.com/poolwright/poolwright"
	tag    = "v0.987.0"
)

func TestTheArchiveRunsOutsideTheCheckout(t *testing.T) {
	clone, unpacked := taggedClone(t), t.TempDir()
	run(t, clone, nil, "make", "dist", "TARGETS="+runtime.GOOS+"/"+runtime.GOARCH)
	commit := run(t, clone, nil, "git", "rev-parse", "--short=12", "HEAD")

	name := fmt.Sprintf("poolwright_%s_%s_%s", tag, runtime.GOOS, runtime.GOARCH)
	archive := filepath.Join(clone, "dist", name+".tar.gz")
	want := fmt.Sprintf("%x  %s.tar.gz\n", sha256.Sum256(read(t, archive)), name)
	if got := string(read(t, filepath.Join(clone, "dist", "SHA256SUMS"))); got != want {
		t.Errorf("SHA256SUMS holds %q, want %q", got, want)
	}
	run(t, unpacked, nil, "tar", "-xzf", archive)
	if err := os.RemoveAll(clone); err != nil {
		t.Fatal(err)
	}

	program := filepath.Join(unpacked, name, "poolwright")
	wantWorking(t, program, tag+", commit "+commit)
	run(t, filepath.Dir(program), nil, program, "validate", "-f", "examples/asg.yaml")
}

func TestGoInstallFromAGitURL(t *testing.T) {
	clone, bin := taggedClone(t), t.TempDir()
	downloaded := filepath.Join(run(t, clone, nil, "go", "env", "GOMODCACHE"), "cache", "download")
	run(t, bin, []string{
		// The module comes from the clone, and all else from what is already downloaded.
		"GONOPROXY=" + module, "GOPROXY=file://" + downloaded, "GOSUMDB=off", "GIT_ALLOW_PROTOCOL=file",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://" + clone + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
		// A cache of its own keeps the made-up tag out of the real one. The flags let it share compiled packages.
		"GOMODCACHE=" + t.TempDir(), "GOFLAGS=-modcacherw -trimpath", "CGO_ENABLED=0", "GOBIN=" + bin,
	}, "go", "install", "-tags", "grpcnotrace", module+"/cmd/poolwright@latest")

	wantWorking(t, filepath.Join(bin, "poolwright"), tag)
}

func wantWorking(t *testing.T, program, version string) {
	t.Helper()
	home := t.TempDir()
	env := []string{"HOME=" + home, "AWS_EC2_METADATA_DISABLED=true"}
	want := fmt.Sprintf("poolwright %s, %s %s/%s", version, runtime.Version(), runtime.GOOS, runtime.GOARCH)
	if got := run(t, home, env, program, "version"); got != want {
		t.Errorf("version printed %q, want %q", got, want)
	}
	if shown := run(t, home, env, program, "demo"); !strings.Contains(shown, "0 lost pods") {
		t.Errorf("the demo did not finish its roll:\n%s", shown)
	}
}

func taggedClone(t *testing.T) string {
	clone := t.TempDir()
	run(t, clone, nil, "git", "clone", "--quiet", "--no-tags", harness.RepoPath(t, "."), ".")
	run(t, clone, nil, "git", "tag", tag)
	return clone
}

func run(t *testing.T, dir string, env []string, name string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), name, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), env...), &stderr
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, output, &stderr)
	}
	return strings.TrimSpace(string(output))
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}
