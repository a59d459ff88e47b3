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
	krew   = "sigs.k8s.io/krew/cmd/krew@v0.4.3"
)

func TestTheArchiveRunsOutsideTheCheckout(t *testing.T) {
	clone, unpacked := taggedClone(t), t.TempDir()
	run(t, clone, nil, "make", "dist", "TARGETS="+runtime.GOOS+"/"+runtime.GOARCH)
	commit := run(t, clone, nil, "git", "rev-parse", "--short=12", "HEAD")

	name := fmt.Sprintf("poolwright_%s_%s_%s", tag, runtime.GOOS, runtime.GOARCH)
	archive := filepath.Join(clone, "dist", name+".tar.gz")
	want := fmt.Sprintf("%x  %s.tar.gz\n", sha256.Sum256(read(t, archive)), name)
	if got := string(read(t, filepath.Join(clone, "dist", "SHA256SUMS"))); !strings.HasPrefix(got, want) {
		t.Errorf("SHA256SUMS holds %q, want it to start with %q", got, want)
	}
	wantKrewInstalls(t, filepath.Join(clone, "dist", "poolwright.yaml"), archive)
	run(t, unpacked, nil, "tar", "-xzf", archive)
	if err := os.RemoveAll(clone); err != nil {
		t.Fatal(err)
	}

	program := filepath.Join(unpacked, name, "poolwright")
	wantWorking(t, program, tag+", commit "+commit)
	run(t, filepath.Dir(program), nil, program, "validate", "-f", "examples/asg.yaml")
}

// wantKrewInstalls has krew itself validate the manifest and verify the archive's checksum.
func wantKrewInstalls(t *testing.T, manifest, archive string) {
	t.Helper()
	root, bin := t.TempDir(), t.TempDir()
	run(t, bin, []string{"GOBIN=" + bin}, "go", "install", krew)
	env := []string{"KREW_ROOT=" + root, "KREW_NO_UPGRADE_CHECK=1", "PATH=" + filepath.Join(root, "bin")}
	run(t, bin, env, filepath.Join(bin, "krew"), "install", "--manifest", manifest, "--archive", archive)
	help := run(t, bin, env, filepath.Join(harness.PeersBin(t), "kubectl"), "poolwright", "check", "--help")
	if !strings.Contains(help, "Usage:\n  kubectl poolwright check") {
		t.Errorf("the plugin's help does not name it as a plugin:\n%s", help)
	}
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
	snapshot := harness.RepoPath(t, "test/frozen/testdata/snapshot-1/cluster.json.gz")
	const blocked = 3
	if shown := harness.RunProgram(t, program, env, blocked, "check", "--snapshot", snapshot); !strings.Contains(shown, "blocker") {
		t.Errorf("check did not show a blocker:\n%s", shown)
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
