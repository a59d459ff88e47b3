//go:build unix

package harness

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

// Cost is what one run of a program took, with the children that it waited for.
type Cost struct {
	Seconds, CPUSeconds float64
	// PeakBytes is the most memory that any one of those processes held.
	PeakBytes float64
}

// Measure runs a program in dir, with env as its whole environment. The
// program must succeed.
func Measure(t T, dir string, env []string, program string, args ...string) Cost {
	t.Helper()
	file := filepath.Join(dir, "cost.json")
	script := []string{"-I", "-S", RepoPath(t, "test/rig/measure.py"), file, program}
	cmd := exec.CommandContext(t.Context(), filepath.Join(PeersBin(t), "python"), append(script, args...)...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = dir, env, &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s %s: %v\n%s", filepath.Base(program), strings.Join(args, " "), err, output[max(0, len(output)-4000):])
	}
	var cost Cost
	text, err := os.ReadFile(file)
	if err == nil {
		err = json.Unmarshal(text, &cost)
	}
	if err != nil {
		t.Fatalf("read the cost of %s: %v", program, err)
	}
	return cost
}

// Measure runs a command, which must succeed. The cost includes the provider's.
func (tofu *Tofu) Measure(t T, args ...string) Cost {
	t.Helper()
	return Measure(t, tofu.Dir, tofu.env, tofu.program, args...)
}
