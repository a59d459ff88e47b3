//go:build peer

package bench

import (
	"os"
	"testing"

	"github.com/poolwright/poolwright/test/harness"
)

// BenchmarkValidate checks one file, from the program's start to its exit, and
// reports the program's size.
func BenchmarkValidate(b *testing.B) {
	home, file := b.TempDir(), harness.RepoPath(b, "examples/asg.yaml")
	repeat(b, 31, func() sample {
		return sample{Cost: harness.Measure(b, home, []string{"HOME=" + home}, binary, "validate", "-f", file)}
	})
	info, err := os.Stat(binary)
	check(b, err)
	b.ReportMetric(float64(info.Size())/1e6, "binary-MB")
}
