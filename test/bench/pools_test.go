//go:build peer

package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"

	"github.com/poolwright/poolwright/test/harness"
)

// user runs the program on one pool file, with a cloud and an empty home.
type user struct {
	cloud      *harness.AWS
	home       string
	kubeconfig string
}

func newUser(b *testing.B, cloud *harness.AWS, pools string) *user {
	u := &user{cloud: cloud, home: b.TempDir(), kubeconfig: os.DevNull}
	u.write(b, pools)
	return u
}

func (u *user) write(b *testing.B, pools string) {
	check(b, os.WriteFile(filepath.Join(u.home, "pools.yaml"), []byte(pools), 0o600))
}

func (u *user) env() []string {
	return append(u.cloud.Env(), "HOME="+u.home, "KUBECONFIG="+u.kubeconfig)
}

func (u *user) run(b *testing.B, args ...string) harness.Cost {
	b.Helper()
	return harness.Measure(b, u.home, u.env(), binary, append(args, "-f", "pools.yaml")...)
}

func (u *user) apply(b *testing.B) harness.Cost {
	b.Helper()
	return u.run(b, "apply", "--yes")
}

// plan fails unless the plan is empty.
func (u *user) plan(b *testing.B) harness.Cost {
	b.Helper()
	return u.run(b, "plan", "--detailed-exitcode")
}

// counted adds the calls that the cloud serves during a run to its cost.
func counted(b *testing.B, cloud *harness.AWS, run func(*testing.B) harness.Cost) sample {
	b.Helper()
	cloud.TakeCalls(b)
	cost := run(b)
	return sample{Cost: cost, calls: cloud.TakeCalls(b).Total()}
}

// manyPools returns a file of pools that each have their own labels, and so
// their own user data.
func manyPools(count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, `---
apiVersion: poolwright.dev/v1
kind: WorkerPool
metadata: {name: pool-%04[1]d}
spec:
  cluster: prod
  size: {min: 0, max: 10}
  machineTypes: [m6i.large]
  disk: {sizeGiB: 80, type: gp3}
  labels: {team: team-%[1]d}
  taints: [{key: dedicated, value: team-%[1]d, effect: NoSchedule}]
  tags: {cost-center: "42"}
  asg:
    region: us-east-1
    subnets: [{tags: {tier: private}}]
    securityGroups: [{tags: {Name: prod-workers}}]
    instanceProfile: prod-workers
    image: {os: al2023}
`, i)
	}
	return text.String()
}

func wantGroups(b *testing.B, cloud *harness.AWS, want int) {
	b.Helper()
	got := 0
	for pages := autoscaling.NewDescribeAutoScalingGroupsPaginator(cloud.Clients.AutoScaling, nil); pages.HasMorePages(); {
		page, err := pages.NextPage(b.Context())
		check(b, err)
		got += len(page.AutoScalingGroups)
	}
	if got != want {
		b.Fatalf("there are %d groups, want %d", got, want)
	}
}
