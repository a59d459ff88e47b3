package integration

import (
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/poolwright/poolwright/internal/progress"
	"github.com/poolwright/poolwright/internal/sandbox"
	awssim "github.com/poolwright/poolwright/internal/sandbox/aws"
	kubesim "github.com/poolwright/poolwright/internal/sandbox/kube"
	"github.com/poolwright/poolwright/test/harness"
)

// These tests are about a workload of one pod, which leaves its node in mid-roll by no drain.

const withLongSoak = "size: {min: 4, max: 4}, rollout: {readyTimeout: 10m, soak: 8m}"

var mailer = kubesim.Workload{Namespace: "shop", Name: "mailer", CPU: "100m"}

func withMailer(t *testing.T) *asgCluster {
	return attachCluster(newASGWith(t, harness.Realistic), asgPool(withLongSoak, asgOldImage), api(8, 6), mailer)
}

func (c *asgCluster) onceCanaryIsReady(t *testing.T, do func()) { c.onceAtStage(t, "ready", do) }

// onceAtStage runs do beside the roll.
func (c *asgCluster) onceAtStage(t *testing.T, stage string, do func()) {
	var once sync.Once
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	c.Engine.Progress = func(event progress.Event) {
		if event.Stage == stage {
			once.Do(func() { running.Go(do) })
		}
	}
}

func (c *asgCluster) deleteMailerPod() {
	for _, pod := range c.Cluster.Pods() {
		if pod.Labels["app"] == "mailer" {
			c.deletePod(pod.Name)
		}
	}
}

func (c *asgCluster) patchMailer(patch string) {
	deployments := c.Cluster.Client().AppsV1().Deployments("shop")
	if _, err := deployments.Patch(c.t.Context(), "mailer", types.StrategicMergePatchType, []byte(patch), metav1.PatchOptions{}); err != nil {
		c.t.Errorf("%v", err)
	}
}

func (c *asgCluster) setMailerFault(fault func(onOldImage bool) kubesim.Fault) {
	c.Cluster.SetFaults(func(pod *corev1.Pod, on sandbox.Machine) kubesim.Fault {
		if pod.Labels["app"] != "mailer" {
			return kubesim.Fault{}
		}
		return fault(on.Image == awssim.OldAL2023Image)
	})
}

var crashLoop = kubesim.Fault{RestartEvery: 10 * time.Second}

func TestASG_APodThatIsDrainedAsItStartsAgainIsStillJudged(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		const size = "size: {min: 1, max: 1}"
		c := attachCluster(newASGWith(t, harness.Realistic), asgPool(size, asgOldImage), api(2, 1), mailer)
		c.onFirst("UpdateAutoScalingGroup", func() {
			c.setMailerFault(func(onOldImage bool) kubesim.Fault {
				return map[bool]kubesim.Fault{true: {StartDelay: 4 * time.Minute}, false: crashLoop}[onOldImage]
			})
			// No new node has joined, so it starts again on the old one.
			c.deleteMailerPod()
		})
		c.wantRolledBack(asgPool(size, ""), "shop/mailer")
	})
}

func TestASG_NewNodesAreNotBlamedForAWorkloadThatBrokeOnAnOldOne(t *testing.T) {
	for name, fault := range map[string]kubesim.Fault{"crashing": crashLoop, "unready": {Unready: true}} {
		harness.RunBubble(t, name, func(t *testing.T) {
			c := withMailer(t)
			c.onceCanaryIsReady(t, func() {
				c.setMailerFault(func(bool) kubesim.Fault { return fault })
				time.Sleep(3 * time.Minute)
				c.deleteMailerPod() // As its owner would, to see if that helps.
			})
			must(t, c.try(asgPool(withLongSoak, "")))
		})
	}
}

func TestASG_AWorkloadThatRecoveredOnAnOldNodeIsJudgedAgain(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		c := withMailer(t)
		c.onceCanaryIsReady(t, func() {
			c.setMailerFault(func(bool) kubesim.Fault { return kubesim.Fault{Unready: true} })
			time.Sleep(3 * time.Minute)
			c.setMailerFault(func(onOldImage bool) kubesim.Fault { return map[bool]kubesim.Fault{false: crashLoop}[onOldImage] })
			time.Sleep(2 * time.Minute)
			c.deleteMailerPod()
		})
		c.wantRolledBack(asgPool(withLongSoak, ""))
	})
}

func TestASG_OwnersMayChangeAWorkloadThatNoDrainHasReached(t *testing.T) {
	for name, change := range map[string]func(c *asgCluster){
		"scaled to zero": func(c *asgCluster) { c.patchMailer(`{"spec": {"replicas": 0}}`) },
		"redeployed": func(c *asgCluster) {
			c.patchMailer(`{"spec": {"template": {"spec": {"containers": [{"name": "mailer", "image": "next"}]}}}}`)
		},
		"deleted": func(c *asgCluster) {
			if err := c.Cluster.Client().AppsV1().Deployments("shop").Delete(c.t.Context(), "mailer", metav1.DeleteOptions{}); err != nil {
				c.t.Errorf("%v", err)
			}
		},
	} {
		harness.RunBubble(t, name, func(t *testing.T) {
			c := withMailer(t)
			c.onceCanaryIsReady(t, func() {
				c.deleteMailerPod()
				time.Sleep(time.Minute)
				change(c)
			})
			must(t, c.try(asgPool(withLongSoak, "")))
			c.wantImage(awssim.AL2023Image, 4)
		})
	}
}

// withPickyMailer returns a pool of one node, whose mailer no new node takes, and the file that rolls it.
func withPickyMailer(t *testing.T) (*asgCluster, string) {
	const size, label = "size: {min: 1, max: 1}", "feature.node.kubernetes.io/cpu-cpuid.AVX512F"
	c := attachCluster(newASGWith(t, harness.Realistic), asgPool(size, asgOldImage), api(2, 1))
	// No plan can tell whether the new nodes will get such a label.
	patch := []byte(`{"metadata": {"labels": {"` + label + `": "true"}}}`)
	_, err := c.Cluster.Client().CoreV1().Nodes().Patch(t.Context(), c.Cluster.Nodes()[0].Name, types.MergePatchType, patch, metav1.PatchOptions{})
	must(t, err)
	picky := mailer
	picky.NodeSelector = map[string]string{label: "true"}
	must(t, c.Cluster.Add(picky))
	time.Sleep(time.Minute)
	return c, asgPool(size, "")
}

func TestASG_AReclaimedPodThatNoNewNodeTakesFailsTheRoll(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		c, file := withPickyMailer(t)
		old := c.Instances()[0].ID
		c.onFirst("UpdateAutoScalingGroup", func() { must(t, c.EndInstance(old)) })
		wantError(t, c.try(file), "shop/mailer", "has no node")
	})
}

func TestASG_AnAddedPodThatFailsIsNoExcuseForTheOneThatServes(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		c, file := withPickyMailer(t)
		old, began := c.Instances()[0].ID, time.Now()
		c.Cluster.SetFaults(func(pod *corev1.Pod, _ sandbox.Machine) kubesim.Fault {
			return map[bool]kubesim.Fault{true: crashLoop}[pod.Labels["app"] == "mailer" && pod.CreationTimestamp.After(began)]
		})
		c.onceCanaryIsReady(t, func() {
			c.patchMailer(`{"spec": {"replicas": 2}}`)
			time.Sleep(4 * time.Minute)
			if err := c.EndInstance(old); err != nil {
				t.Error(err)
			}
		})
		wantError(t, c.try(file), "shop/mailer", "has no node")
	})
}

func TestASG_AnOperatorsReclaimedPodThatNoNewNodeTakesFailsTheRoll(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		const size = "size: {min: 1, max: 1}"
		c := attachCluster(newASGWith(t, harness.Realistic), asgPool(size, asgOldImage), api(2, 1))
		makePod := func(name string, nodeSelector map[string]string) {
			pod := &corev1.Pod{
				ObjectMeta: metav1.ObjectMeta{Name: name, OwnerReferences: []metav1.OwnerReference{
					{APIVersion: "core.strimzi.io/v1beta2", Kind: "StrimziPodSet", Name: "broker", UID: "broker", Controller: new(true)},
				}},
				Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "broker"}}, NodeSelector: nodeSelector},
			}
			_, err := c.Cluster.Client().CoreV1().Pods("shop").Create(t.Context(), pod, metav1.CreateOptions{})
			must(t, err)
		}
		makePod("broker-0", nil)
		time.Sleep(time.Minute)
		old := c.Instances()[0].ID
		c.onFirst("UpdateAutoScalingGroup", func() {
			must(t, c.EndInstance(old))
			makePod("broker-1", map[string]string{"disk": "nvme"})
		})
		wantError(t, c.try(asgPool(size, "")), "shop/broker", "has no node")
	})
}
