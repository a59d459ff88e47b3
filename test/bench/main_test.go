//go:build peer

package bench

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/poolwright/poolwright/test/harness"
)

// latency is added to every call to a cloud.
const latency = 30 * time.Millisecond

// binary is the path of the program.
var binary = os.Getenv("POOLWRIGHT_BINARY")

func TestMain(m *testing.M) {
	// Each benchmark chooses its own number of runs.
	must(flag.Set("test.benchtime", "1x"))
	if flag.Parse(); binary == "" && flag.Lookup("test.bench").Value.String() != "" {
		dir, err := os.MkdirTemp("", "poolwright-bench-")
		must(err)
		defer func() { _ = os.RemoveAll(dir) }()
		binary = filepath.Join(dir, "poolwright")
		build := exec.Command("../../release/build", binary)
		build.Stderr = os.Stderr
		must(build.Run())
	}
	m.Run()
}

func must(err error) {
	if err != nil {
		panic(fmt.Errorf("prepare the benchmarks: %w", err))
	}
}

func check(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// sample is one run: its cost, and the calls that the cloud counted.
type sample struct {
	harness.Cost
	calls, throttled int
	// fetchSeconds is how long the cluster's lists alone took, just before.
	fetchSeconds float64
}

// repeat makes some runs, reports the median of each figure, and returns that
// of the seconds.
func repeat(b *testing.B, runs int, run func() sample) float64 {
	b.Helper()
	figures := map[string][]float64{}
	for range runs {
		s := run()
		for unit, value := range map[string]float64{
			"s": s.Seconds, "cpu-s": s.CPUSeconds, "peak-MB": s.PeakBytes / 1e6,
			"calls": float64(s.calls), "throttled": float64(s.throttled), "fetch-s": s.fetchSeconds,
		} {
			figures[unit] = append(figures[unit], value)
		}
	}
	b.ReportMetric(0, "ns/op") // This hides it. It would include the set-up.
	b.ReportMetric(float64(runs), "runs")
	for unit, values := range figures {
		// A figure that was always zero does not apply.
		if slices.Max(values) > 0 {
			b.ReportMetric(median(values), unit)
		}
	}
	return median(figures["s"])
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// reportRatio reports nothing if -bench left out either side.
func reportRatio(b *testing.B, over, under float64, unit string) {
	if over > 0 && under > 0 {
		b.ReportMetric(over/under, unit)
	}
}
