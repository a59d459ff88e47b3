package harness

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// buildDir lasts as long as Main.
var buildDir string

// Main runs the tests of a package that uses the built program. Call it from TestMain.
func Main(m *testing.M) {
	var err error
	if buildDir, err = os.MkdirTemp("", "poolwright-test-"); err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(buildDir) }()
	m.Run()
}

var build = sync.OnceValues(func() (string, error) {
	if buildDir == "" {
		return "", errors.New("the package's TestMain must call harness.Main")
	}
	path := filepath.Join(buildDir, "poolwright")
	output, err := exec.Command("go", "build", "-buildvcs=false", "-o",
		path, "github.com/poolwright/poolwright/cmd/poolwright").CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%w\n%s", err, output)
	}
	return path, nil
})

// Binary returns the path of the program, which it builds once.
func Binary(t T) string {
	t.Helper()
	path, err := build()
	if err != nil {
		t.Fatalf("build the program: %v", err)
	}
	return path
}

// NoPriceService keeps a program whose environment names no stand-in from looking for a real cloud's credentials and prices.
const NoPriceService = "POOLWRIGHT_PRICE_WAIT=0"

// Run runs the program with env as its whole environment, checks its exit
// status, and returns its standard output.
func Run(t T, env []string, wantStatus int, args ...string) string {
	t.Helper()
	return RunProgram(t, Binary(t), env, wantStatus, args...)
}

// RunProgram is Run for a copy of the program that is already at a path.
func RunProgram(t T, path string, env []string, wantStatus int, args ...string) string {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), path, args...)
	cmd.Env = append([]string{"KUBECONFIG=" + os.DevNull, NoPriceService}, env...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	if status := cmd.ProcessState.ExitCode(); status != wantStatus {
		t.Fatalf("poolwright %s: exit status %d (%v), want %d\n%s%s", strings.Join(args, " "), status, err, wantStatus, &stdout, &stderr)
	}
	return stdout.String()
}

// RepoPath returns the full path of a file in the repository.
func RepoPath(t T, path string) string {
	t.Helper()
	dir, err := os.Getwd()
	for ; err == nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, missing := os.Stat(filepath.Join(dir, "go.mod")); missing == nil {
			return filepath.Join(dir, filepath.FromSlash(path))
		}
	}
	t.Fatalf("find %s: the test is not running inside the repository (%v)", path, err)
	return ""
}
