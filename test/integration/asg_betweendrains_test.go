package integration

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolwright/poolwright/internal/engine"
	"github.com/poolwright/poolwright/internal/progress"
	"github.com/poolwright/poolwright/internal/sandbox"
	awssim "github.com/poolwright/poolwright/internal/sandbox/aws"
	kubesim "github.com/poolwright/poolwright/internal/sandbox/kube"
	"github.com/poolwright/poolwright/test/harness"
)

// These tests are about a workload of several pods, one of which breaks or starts again between drains.

func (c *asgCluster) deletePod(name string) {
	if err := c.Cluster.Client().CoreV1().Pods("shop").Delete(c.t.Context(), name, metav1.DeleteOptions{}); err != nil {
		c.t.Errorf("%v", err)
	}
}

// podOnOldNode returns the name of an app's last pod on a node with the old image.
func (c *asgCluster) podOnOldNode(app string) (name string) {
	for _, node := range c.Cluster.Nodes() {
		isOld := slices.ContainsFunc(c.Instances(), func(i awssim.Instance) bool {
			return strings.HasSuffix(node.Spec.ProviderID, i.ID) && i.Image == awssim.OldAL2023Image
		})
		for _, pod := range c.Cluster.Pods() {
			if isOld && pod.Labels["app"] == app && pod.Spec.NodeName == node.Name {
				name = pod.Name
			}
		}
	}
	return name
}

func TestASG_NewNodesAreNotBlamedForAReplicaThatBrokeOnAnOldOne(t *testing.T) {
	for name, tc := range map[string]struct{ deleted, volumes, anotherWasStarting, interrupted bool }{
		"left as it is":                           {},
		"restarted on a new node":                 {deleted: true},
		"and the roll is run again":               {deleted: true, interrupted: true},
		"restarted on an old node":                {deleted: true, volumes: true},
		"another was starting at the first drain": {anotherWasStarting: true},
	} {
		harness.RunBubble(t, name, func(t *testing.T) {
			const spec = "size: {min: 3, max: 3}, rollout: {soak: 8m, readyTimeout: 10m}"
			db := kubesim.Workload{Kind: "StatefulSet", Namespace: "shop", Name: "db", Replicas: 3, CPU: "100m", Volume: tc.volumes}
			c, began := attachCluster(newASGWith(t, harness.Realistic), asgPool(spec, asgOldImage), api(6, 4), db), time.Now()
			breakPod := func(broken string) {
				c.Cluster.SetFaults(func(pod *corev1.Pod, on sandbox.Machine) kubesim.Fault {
					if pod.Name != broken && pod.Name == "db-2" && pod.CreationTimestamp.After(began) && on.Image == awssim.OldAL2023Image {
						return kubesim.Fault{StartDelay: 90 * time.Second}
					}
					return kubesim.Fault{Unready: pod.Name == broken}
				})
			}
			breakPod("")
			if tc.anotherWasStarting {
				c.onFirst("UpdateAutoScalingGroup", func() {
					time.Sleep(2 * time.Second)
					c.deletePod("db-2")
				})
			}
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			c.onceAtStage(t, progress.Soaking, func() {
				time.Sleep(2 * time.Minute)
				broken := c.podOnOldNode("db")
				if tc.volumes {
					broken = "db-0" // Its zone has no new node yet.
				}
				breakPod(broken)
				if time.Sleep(3 * time.Minute); tc.deleted {
					c.deletePod(broken)
				}
				if time.Sleep(time.Minute); tc.interrupted {
					cancel()
				}
			})
			_, err := c.Engine.Apply(ctx, c.request(asgPool(spec, "")), nil)
			if tc.interrupted {
				wantError(t, err, "unfinished")
				err = c.try(asgPool(spec, ""))
			}
			must(t, err)
		})
	}
}

func TestASG_AReplicaThatIsDrainedAsItStartsAgainIsStillJudged(t *testing.T) {
	for name, tc := range map[string]struct {
		replicas int
		patch    string
	}{
		"with no other change": {2, `{}`},
		"after a deploy":       {2, `{"spec": {"template": {"spec": {"containers": [{"name": "mailer", "image": "next"}]}}}}`},
		"after a scale-up":     {1, `{"spec": {"replicas": 2}}`},
	} {
		harness.RunBubble(t, name, func(t *testing.T) {
			const size = "size: {min: 1, max: 1}"
			options, workload := harness.Realistic, mailer
			options.AWS.LaunchDelay, workload.Replicas = 4*time.Minute, tc.replicas
			c := attachCluster(newASGWith(t, options), asgPool(size, asgOldImage), api(2, 1), workload)
			var running sync.WaitGroup
			t.Cleanup(running.Wait)
			c.onFirst("UpdateAutoScalingGroup", func() {
				running.Go(func() {
					c.patchMailer(tc.patch)
					time.Sleep(3 * time.Minute)
					c.letOneMailerWorkOnNewNodes()
					c.deletePod(c.podOnOldNode("mailer"))
				})
			})
			c.wantRolledBack(asgPool(size, ""))
		})
	}
}

// letOneMailerWorkOnNewNodes is for a node that has too little of something for two. On old nodes they are slow to start.
func (c *asgCluster) letOneMailerWorkOnNewNodes() {
	since, first := time.Now().Add(-time.Second), ""
	c.Cluster.SetFaults(func(pod *corev1.Pod, on sandbox.Machine) kubesim.Fault {
		switch {
		case pod.Labels["app"] != "mailer" || pod.CreationTimestamp.Time.Before(since):
			return kubesim.Fault{}
		case on.Image == awssim.OldAL2023Image:
			return kubesim.Fault{StartDelay: 4 * time.Minute}
		case first == "" || first == pod.Name:
			first = pod.Name
			return kubesim.Fault{}
		default:
			return crashLoop
		}
	})
}

func (c *asgCluster) wantRolledBack(file string, says ...string) {
	c.t.Helper()
	err := c.try(file)
	if !errors.Is(err, engine.ErrRolledBack) {
		c.t.Fatalf("got %v with the Ready pods %v; want a rollout that was taken back", err, harness.ReadyPods(c.Cluster))
	}
	wantError(c.t, err, says...)
}

func TestASG_NewNodesAreNotBlamedForAReplicaThatNeverStartedOnAnOldOne(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		const spec = "size: {min: 3, max: 3}, rollout: {soak: 8m, readyTimeout: 10m}"
		db := kubesim.Workload{Kind: "StatefulSet", Namespace: "shop", Name: "db", Replicas: 3, CPU: "100m"}
		c, began := attachCluster(newASGWith(t, harness.Realistic), asgPool(spec, asgOldImage), api(6, 4), db), time.Now()
		c.Cluster.SetFaults(func(pod *corev1.Pod, _ sandbox.Machine) kubesim.Fault {
			return map[bool]kubesim.Fault{true: {RestartEvery: 70 * time.Second}}[pod.Name == "db-2" && pod.CreationTimestamp.After(began)]
		})
		c.onFirst("UpdateAutoScalingGroup", func() {
			time.Sleep(2 * time.Second)
			c.deletePod("db-2")
		})
		must(t, c.try(asgPool(spec, "")))
	})
}

func TestASG_PodsThatRecoverOnOldNodesExcuseNoneOnNewOnes(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		workload := mailer
		workload.Replicas = 4
		c := attachCluster(newASGWith(t, harness.Realistic), asgPool(withLongSoak, asgOldImage), api(8, 6), workload)
		// A service that they need is away for a minute, and only the pods on old nodes connect to it again.
		c.onceAtStage(t, progress.Soaking, func() {
			time.Sleep(time.Minute)
			c.setMailerFault(func(bool) kubesim.Fault { return kubesim.Fault{Unready: true} })
			time.Sleep(time.Minute)
			c.setMailerFault(func(onOldImage bool) kubesim.Fault { return kubesim.Fault{Unready: !onOldImage} })
		})
		c.wantRolledBack(asgPool(withLongSoak, ""))
	})
}

func TestASG_PodsThatBreakOnTheFirstNewImageDoNotExcuseTheSecond(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		const size = "size: {min: 2, max: 2}"
		workload := mailer
		workload.Replicas = 2
		c := attachCluster(newASGWith(t, harness.Realistic), asgPool(size, asgOldImage), api(2, 1), workload)
		c.interruptAt(2, asgPool(size, ""))
		time.Sleep(time.Minute)
		time.AfterFunc(20*time.Second, func() {
			c.setMailerFault(func(onOldImage bool) kubesim.Fault { return map[bool]kubesim.Fault{false: crashLoop}[onOldImage] })
		})
		wantError(t, c.try(asgPool(size+", disk: {sizeGiB: 111}", "")), "shop/mailer")
	})
}
