//go:build peer

package bench

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/poolwright/poolwright/internal/protobuf"
	awssim "github.com/poolwright/poolwright/internal/sandbox/aws"
	"github.com/poolwright/poolwright/test/harness"
)

// replacedNodes is how far apply and the controller each take a roll before they are measured and stopped.
const replacedNodes = 12

// BenchmarkLargeCluster runs whole commands with 15,000 and with 150,000 pods: on a real API server, and then on a replay of its lists.
func BenchmarkLargeCluster(b *testing.B) {
	smaller := map[string]float64{}
	for _, nodes := range []int{500, 5000} {
		b.Run(fmt.Sprint("pods=", nodes*podsPerNode), func(b *testing.B) {
			c := startLargeCluster(b, nodes)
			c.write(b, largePool(nodes, awssim.AL2023Image))
			live, replayed := c.kubeconfig, startReplay(b, c)
			c.kubeconfig = replayed
			harness.Measure(b, c.home, c.env(), binary, "check") // This records the lists, and fills the servers' caches.

			var planPeak float64
			for _, command := range [][]string{{"check"}, {"plan", "-f", "pools.yaml"}} {
				measure := func(name, kubeconfig string, runs int) {
					b.Run(name, func(b *testing.B) {
						c.kubeconfig = kubeconfig
						var ratios []float64
						took := repeat(b, runs, func() sample {
							alone, cost := c.fetch(b), harness.Measure(b, c.home, c.env(), binary, command...)
							ratios, planPeak = append(ratios, cost.Seconds/alone), cost.PeakBytes
							return sample{Cost: cost, fetchSeconds: alone}
						})
						b.ReportMetric(median(ratios), "x-fetch")
						reportRatio(b, took, smaller[name], "x-15000-pods")
						smaller[name] = took
					})
				}
				measure(command[0], live, c.runs())
				measure(command[0]+"-replayed", replayed, 3)
			}
			if c.kubeconfig = live; nodes > 1000 {
				c.kubeconfig = replayed // With the rig's etcd, the API server reads every pod to list one node's.
			}
			roll := func(b *testing.B, args ...string) {
				repeat(b, 1, func() sample {
					cost := c.roll(b, args...)
					reportRatio(b, cost.PeakBytes, planPeak, "x-plan-peak")
					return sample{Cost: cost}
				})
			}
			b.Run("apply", func(b *testing.B) { roll(b, "apply", "--yes", "-f", filepath.Join(c.home, "pools.yaml")) })
			b.Run("controller", func(b *testing.B) {
				c.submit(b)
				roll(b, "controller", "--metrics-bind-address=0", "--health-probe-bind-address=0")
			})
		})
	}
}

func (c *largeCluster) runs() int {
	if c.nodes > 1000 {
		return 1
	}
	return 3
}

// largePool is a fifth of the cluster.
func largePool(nodes int, image string) string {
	return fmt.Sprintf(`apiVersion: poolwright.dev/v1
kind: WorkerPool
metadata: {name: pool-0}
spec:
  cluster: prod
  size: {min: %[1]d, max: %[1]d}
  machineTypes: [m6i.2xlarge]
  labels: {pool: pool-0}
  rollout: {maxSurge: 10, soak: 0}
  asg:
    region: us-east-1
    subnets: [{tags: {tier: private}}]
    securityGroups: [{tags: {Name: prod-workers}}]
    instanceProfile: prod-workers
    image: {id: %[2]s}
    bootstrap: {nodeadm: {}}
`, nodes/largePools, image)
}

// lists are those that the check reads, where the cluster has any such objects.
var lists = []string{
	"/api/v1/nodes", "/api/v1/pods", "/api/v1/namespaces", "/api/v1/services", "/api/v1/serviceaccounts", "/api/v1/persistentvolumes",
	"/api/v1/persistentvolumeclaims", "/apis/apps/v1/deployments", "/apis/apps/v1/replicasets", "/apis/apps/v1/statefulsets",
	"/apis/apps/v1/daemonsets", "/apis/policy/v1/poddisruptionbudgets", "/apis/storage.k8s.io/v1/csinodes",
}

// fetch returns the seconds that it takes to read the lists side by side, in pages as large as the program's, and throw them away.
func (c *largeCluster) fetch(b *testing.B) float64 {
	config, err := clientcmd.BuildConfigFromFlags("", c.kubeconfig)
	check(b, err)
	config.QPS = -1
	client, err := kubernetes.NewForConfig(config)
	check(b, err)
	started := time.Now()
	var tasks errgroup.Group
	for _, path := range lists {
		tasks.Go(func() error {
			for token, count := "", 0; ; {
				options := &metav1.ListOptions{Limit: 500, Continue: token}
				if token != "" {
					options.Limit = 2000
				}
				body, err := client.CoreV1().RESTClient().Get().AbsPath(path).VersionedParams(options, scheme.ParameterCodec).
					SetHeader("Accept", runtime.ContentTypeProtobuf).Stream(b.Context())
				if err != nil {
					return err
				}
				list, err := protobuf.OpenList(bufio.NewReader(body))
				if err == nil {
					err = list.Each(func([]byte) error { count++; return nil })
				}
				if err := errors.Join(err, body.Close()); err != nil {
					return err
				}
				if token = list.Continue; token == "" {
					if want := c.nodes * podsPerNode; filepath.Base(path) == "pods" && count != want {
						return fmt.Errorf("the cluster has %d pods, want %d", count, want)
					}
					return nil
				}
			}
		})
	}
	check(b, tasks.Wait())
	return time.Since(started).Seconds()
}

// submit gives the pool to the controller, which finds the roll that apply left unfinished.
func (c *largeCluster) submit(b *testing.B) {
	for _, args := range [][]string{
		{"apply", "-k", harness.RepoPath(b, "deploy")},
		{"wait", "--for=condition=Established", "customresourcedefinitions", "--all"},
		{"apply", "-f", filepath.Join(c.home, "pools.yaml")},
	} {
		if output, err := c.plane.Kubectl(b, args...); err != nil {
			b.Fatalf("kubectl %v: %v\n%s", args, err, output)
		}
	}
}

var peakResident = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// roll runs the program until it has replaced some more nodes.
func (c *largeCluster) roll(b *testing.B, args ...string) harness.Cost {
	started, goal := time.Now(), c.ended.Load()+replacedNodes
	program := harness.StartPeer(b, c.env(), binary, args...)
	for ended := c.ended.Load(); ended < goal; ended = c.ended.Load() {
		program.Await(b, func() bool { return c.ended.Load() > ended })
	}
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", program.PID))
	check(b, err)
	kib, err := strconv.ParseFloat(string(peakResident.FindSubmatch(status)[1]), 64)
	check(b, err)
	return harness.Cost{Seconds: time.Since(started).Seconds(), PeakBytes: kib * 1024}
}
