package integration

import (
	"context"
	"fmt"
	"testing"
	"time"

	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolwright/poolwright/internal/engine"
	"github.com/poolwright/poolwright/internal/progress"
	"github.com/poolwright/poolwright/internal/sandbox"
	awssim "github.com/poolwright/poolwright/internal/sandbox/aws"
	kubesim "github.com/poolwright/poolwright/internal/sandbox/kube"
	"github.com/poolwright/poolwright/test/harness"
)

func rollBack(r *engine.Request) { r.Rollback = true }

// wholeState adds to settings what going back must restore too: the metadata, and what the machines and nodes carry.
func (c *asgCluster) wholeState() string {
	state := c.settings() + fmt.Sprintln(c.group().Tags, c.group().TemplateVersion, c.group().Desired)
	for _, instance := range c.Instances() {
		delete(instance.Tags, "aws:ec2launchtemplate:version")
		state += fmt.Sprintln(instance.Image, instance.Type, instance.Tags)
	}
	for _, node := range c.Cluster.Nodes() {
		state += fmt.Sprintln(node.Labels["kept"], node.Labels["gone"], node.Labels["new"], taintKeys(node.Spec.Taints))
	}
	return state
}

// A file, and one that changes each kind of setting beside the image.
var (
	asgBefore = asgPool(
		"labels: {kept: a, gone: a}, tags: {kept: a, gone: a}, taints: [{key: gone, effect: PreferNoSchedule}]",
		asgOldImage+", targetGroups: ['"+awssim.TargetGroupARN("web")+"']")
	asgAfter = asgPool(
		"owner: platform, size: {min: 3, max: 12}, machineTypes: [m5.large, c6i.large], labels: {kept: b, new: b}, tags: {kept: b, new: b}",
		"launchTemplate: {name: renamed}, capacityRebalance: true, defaultCooldown: 1m, healthCheckGracePeriod: 2m")
)

func TestASG_GoingBackRestoresEverySetting(t *testing.T) {
	t.Parallel()
	harness.StopBeforeEveryWrite(t, 10, func(t *testing.T) harness.Crash {
		c := runningASG(t, asgBefore, api(2, 1))
		before := c.wholeState()
		c.interruptAt(2, asgAfter, adopt) // A pool cannot otherwise get its first owner in a roll.
		if c.wholeState() == before {
			t.Fatal("the rollout changed nothing")
		}
		return harness.Crash{
			Engine: c.Engine, Request: c.request(asgAfter, rollBack), Cloud: &c.Traffic, Cluster: c.Cluster,
			Counts: func(string) bool { return true },
			EndState: func() string {
				c.wantNoHarm()
				c.wantEmptyPlan(asgBefore)
				if diff := cmp.Diff(before, c.wholeState()); diff != "" {
					t.Errorf("-before, +after going back:\n%s", diff)
				}
				return c.endState()
			},
		}
	})
}

func TestASG_GoingBackLeavesOthersTags(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		const ignore = "ignore: {tags: ['backup/*']}"
		c := runningASG(t, asgPool(ignore, asgOldImage))
		changed := asgPool(ignore, "")
		c.interruptAt(1, changed)
		must(t, c.TagGroup("prod-web", "backup/theirs", "b"))
		must(t, c.try(changed, rollBack))
		if tags := c.group().Tags; tags["backup/theirs"] != "b" {
			t.Errorf("tags = %v", tags)
		}
	})
}

func TestASG_GoingBackAfterNoRollLaunchesWhatTheNodesRun(t *testing.T) {
	t.Parallel()
	const quick = "rollout: {readyTimeout: 1m}, "
	for name, files := range map[string][2]string{
		"from one type to several":  {asgPool("", asgOldImage), asgPool(quick+"machineTypes: [m5.large, c6i.large]", asgBrokenImage)},
		"from several types to one": {asgPool("machineTypes: [m5.large, c6i.large]", asgOldImage), asgPool(quick, asgBrokenImage)},
		"only a type":               {asgPool("capacityType: spot", asgOldImage), asgPool(quick+"capacityType: spot, machineTypes: [c6i.large]", asgOldImage)},
		"another zone":              {asgPool("zones: [us-east-1a]", asgOldImage), asgPool(quick+"zones: [us-east-1b]", asgBrokenImage)},
	} {
		harness.RunBubble(t, name, func(t *testing.T) {
			c := runningASG(t, files[0])
			must(t, c.try(files[1], noRoll))
			c.SetSoldOut("c6i.large", true)
			c.keepingNodes(func() { wantError(t, c.try(files[1]), "taken back") })

			good := c.Instances()[0]
			must(t, c.EndInstance(good.ID))
			if next := c.Instances()[1]; next.Image != good.Image || next.Type != good.Type || next.Zone != good.Zone {
				t.Errorf("the group launches %s on %s in %s", next.Image, next.Type, next.Zone)
			}
		})
	}
}

func TestASG_GoingBackWithNoBackup(t *testing.T) {
	t.Parallel()
	for name, files := range map[string][2]string{
		"an image":    {asgPool(three, asgOldImage), asgPool(three, "")},
		"only a type": {asgPool(three+", capacityType: spot", asgOldImage), asgPool(three+", capacityType: spot, machineTypes: [m5.large]", asgOldImage)},
	} {
		harness.RunBubble(t, name, func(t *testing.T) {
			c := runningASG(t, files[0], api(4, 3))
			c.interruptAt(2, files[1])
			must(t, c.Cluster.Client().CoreV1().ConfigMaps("kube-system").Delete(t.Context(), "poolwright-rollouts", metav1.DeleteOptions{}))
			must(t, c.try(files[1], rollBack))
			c.wantNoHarm()
			c.wantEmptyPlan(files[0])
			c.wantImage(awssim.OldAL2023Image, 3)
		})
	}
}

func TestASG_GoingBackToSomeoneElsesTemplateVersion(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		file := func(version string) string {
			return asgPool("machineTypes: null", "image: null, securityGroups: null, instanceProfile: null, "+
				"launchTemplate: {name: prod-web, version: "+version+"}")
		}
		w := newASG(t)
		w.handMadeGroup()
		w.addVersion(&ec2types.RequestLaunchTemplateData{EbsOptimized: new(true)})
		w.apply(file("2"), adopt)
		w.addVersion(&ec2types.RequestLaunchTemplateData{ImageId: new(awssim.BrokenImage)})
		c := attachCluster(w, file("2"))
		c.keepingNodes(func() { wantError(t, c.try(file("3")), "taken back") })
		c.wantEmptyPlan(file("2"))
	})
}

func TestASG_ApplyRaisesNoBoundDuringARollout(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		c := runningASG(t, asgPool("size: {min: 2, max: 2}", asgOldImage), api(2, 1))
		wantError(t, c.try(asgPool("size: {min: 6, max: 9}, rollout: {readyTimeout: 1m}", asgBrokenImage)), "taken back")
		if most := c.wantNoHarm().MostInstances; most != 3 {
			t.Errorf("%d machines ran at once, want the 2 and a canary", most)
		}
	})
}

func TestASG_GoingBackLaunchesAnOldNodeForADrainThatFailedPodsHoldUp(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		const size = "size: {min: 2, max: 2}, rollout: {maxSurge: 0, maxUnavailable: 1}"
		c := runningASG(t, asgPool(size, asgOldImage))
		file := asgPool(size, "")
		c.interruptAt(2, file)
		must(t, c.EndInstance(c.Instances()[0].ID))
		time.Sleep(5 * time.Minute)
		// Both nodes are new by now. Each gets pods of both workloads, and some fail on the one that is drained last.
		must(t, c.Cluster.Add(api(4, 3), kubesim.Workload{Namespace: "shop", Name: "worker", Replicas: 4, CPU: "100m"}))
		time.Sleep(time.Minute)
		sick := c.Cluster.Nodes()[1].Name
		c.Cluster.SetFaults(func(pod *corev1.Pod, on sandbox.Machine) kubesim.Fault {
			return kubesim.Fault{Unready: on.Name == sick && pod.Labels["app"] == "api"}
		})
		must(t, c.try(file, rollBack))
		c.wantImage(awssim.OldAL2023Image, 2)
		if ready := harness.ReadyPods(c.Cluster); ready["api"] != 4 {
			t.Errorf("the Ready pods are %v", ready)
		}
	})
}

func TestASG_GoingBackEndsNoMachineThatIsAboutToJoin(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		const size = "size: {min: 2, max: 2}, rollout: {maxSurge: 0, maxUnavailable: 1}"
		db := kubesim.Workload{Kind: "StatefulSet", Namespace: "shop", Name: "db", Replicas: 2, CPU: "100m", Volume: true}
		c := attachCluster(newASGWith(t, harness.Realistic), asgPool(size, asgOldImage), db)
		file := asgPool(size, "")
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		starting := map[string]bool{}
		c.Engine.Progress = func(event progress.Event) {
			if event.Stage == "starting" && ctx.Err() == nil {
				if starting[event.Node] = true; len(starting) == 2 {
					cancel()
				}
			}
		}
		_, err := c.Engine.Apply(ctx, c.request(file), nil)
		wantError(t, err, "unfinished")
		// The second new machine would join, and take the Pending pod, while the call to end it was on its way.
		c.onFirst("TerminateInstanceInAutoScalingGroup", func() { time.Sleep(65 * time.Second) })
		must(t, c.try(file, rollBack))
		if lost := c.Cluster.Report().Lost; len(lost) > 0 {
			t.Errorf("lost %v", lost)
		}
	})
}
