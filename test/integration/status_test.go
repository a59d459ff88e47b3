package integration

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/engine"
	"github.com/poolwright/poolwright/internal/kube"
	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/sandbox"
	awssim "github.com/poolwright/poolwright/internal/sandbox/aws"
	kubesim "github.com/poolwright/poolwright/internal/sandbox/kube"
	"github.com/poolwright/poolwright/internal/status"
	"github.com/poolwright/poolwright/test/harness"
)

func statusOf(t *testing.T, w *harness.World, request engine.Request) *status.Status {
	t.Helper()
	must(t, w.Cluster.Settle(t.Context()))
	found, err := w.Engine.Status(t.Context(), request, true)
	must(t, err)
	return found
}

func groupsOf(c *status.Cluster) (groups []string) {
	for _, group := range c.Groups {
		groups = append(groups, fmt.Sprintf("%s %s %d", group.Manager, group.Name, group.Machines))
	}
	return groups
}

// imagesOf has each running image with its count and date, and then the one that is launched if that is news.
func imagesOf(pool *status.Pool) (images []string) {
	date := func(image status.Image) string {
		if image.AgeDays == nil {
			return "undated"
		}
		return image.Created.Format(time.DateOnly)
	}
	for _, image := range pool.Images {
		images = append(images, fmt.Sprintf("%d %s %s", image.Count, image.Label(), date(image.Image)))
	}
	if pool.LaunchesAnother() {
		images = append(images, fmt.Sprintf("launches %s %s", pool.Launches.Label(), date(*pool.Launches)))
	}
	return images
}

func wantEqual[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func denyAction(cloud *awssim.Cloud, action string) {
	cloud.SetHook(func(call sandbox.Call) error {
		if call.Action == action {
			return sandbox.ErrDenied
		}
		return nil
	})
}

func TestStatusIsAnInventoryOnEveryBackend(t *testing.T) {
	images := map[v1.Backend]string{
		v1.BackendASG: awssim.AL2023Image + " 2026-12-01", v1.BackendOcean: awssim.AL2023Image + " 2026-12-01",
		v1.BackendEKS: awssim.AL2023Release + " 2026-12-01", v1.BackendGKE: "COS_CONTAINERD undated",
	}
	onEveryBackend(t, func(t *testing.T, w *harness.World, pool func(...string) string) {
		w.Deploy(kubesim.Workload{Namespace: "shop", Name: "big", Replicas: 3, CPU: "500m"})
		w.AWSCloud.ResetCalls()
		found := statusOf(t, w, w.Request(pool()))
		wantNoWrites(t, &w.AWSCloud.Traffic)
		web, c, nodes := found.Pools[0], found.Clusters[0], w.Cluster.Nodes()
		wantEqual(t, "cluster", *c, status.Cluster{
			Name: "prod", Location: web.Location, Context: "sim", Version: kubesim.Version, Pools: found.Pools, Groups: []status.Group{},
		})
		wantEqual(t, "images", imagesOf(web), []string{"3 " + images[web.Backend]})
		wantEqual(t, "kubelets", web.Kubelets, []status.Kubelet{
			{Version: nodes[0].Status.NodeInfo.KubeletVersion, Count: 3, MinorsBehind: new(0), Skew: status.WithinLimit},
		})
		wantEqual(t, "types", web.MachineTypes, []status.MachineType{{Name: nodes[0].Labels["node.kubernetes.io/instance-type"], Count: 3}})
		var requested, allocatable int64
		for _, pod := range w.Cluster.Pods() {
			requested += pod.Spec.Containers[0].Resources.Requests.Cpu().MilliValue()
		}
		for _, node := range nodes {
			allocatable += node.Status.Allocatable.Cpu().MilliValue()
		}
		if got, want := *web.Capacity.CPURequested, float64(requested)/float64(allocatable); want == 0 || got < want-0.001 || got > want+0.001 {
			t.Errorf("%v of the CPU is requested, want %v", got, want)
		}
		wantEqual(t, "nodes", len(web.Nodes), 3)
	})
}

func TestStatusTakesTheSpotShareFromTheCloud(t *testing.T) {
	t.Parallel()
	for name, block := range backendBlocks {
		for capacityType, want := range map[string]int{"spot": 2, "onDemand": 0} {
			harness.RunBubble(t, name+" "+capacityType, func(t *testing.T) {
				w := harness.NewWorld(t, harness.Options{})
				file := layeredPool("web", block, "capacityType: "+capacityType)
				w.Apply(file)
				spot := func() *int {
					found, err := w.Engine.Status(t.Context(), w.Request(file), false)
					must(t, err)
					wantEqual(t, "capacity with no cluster", found.Pools[0].Capacity, nil)
					return found.Pools[0].Spot
				}
				wantEqual(t, "Spot machines", spot(), &want)
				denyAction(w.AWSCloud, "DescribeInstances")
				if name == "asg" {
					wantEqual(t, "Spot machines without EC2", spot(), nil)
				} else {
					wantEqual(t, "Spot machines without EC2", spot(), &want)
				}
			})
		}
	}
}

func TestStatusCountsTheSpotMachinesOfAMixedGroup(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		w := harness.NewWorld(t, harness.Options{})
		w.AttachCluster()
		file := layeredPool("web", backendBlocks["asg"], three, "spot: {onDemandBase: 1}, capacityType: spot")
		w.Apply(file)
		web := statusOf(t, w, w.Request(file)).Pools[0]
		wantEqual(t, "Spot machines", web.Spot, new(2))
		wantEqual(t, "a Spot node", slices.ContainsFunc(web.Nodes, func(node plan.Node) bool { return node.Spot }), true)
	})
}

func TestStatusShowsBothImagesInTheMidstOfARoll(t *testing.T) {
	t.Parallel()
	onAWS := func(name, field, old, current string) [4]string {
		edit := func(image string) string { return fmt.Sprintf("%s: {image: {%s: %s}}", name, field, image) }
		return [4]string{edit(old), edit(current), old + " 2026-11-01", current + " 2026-12-01"}
	}
	for name, test := range map[string][4]string{
		"asg":   onAWS("asg", "pinned", awssim.OldAL2023Image, awssim.AL2023Image),
		"ocean": onAWS("ocean", "pinned", awssim.OldAL2023Image, awssim.AL2023Image),
		"eks":   onAWS("eks", "pinned", awssim.OldAL2023Release, awssim.AL2023Release),
		"gke":   {three, "gke: {config: {imageType: UBUNTU_CONTAINERD}}", "COS_CONTAINERD undated", "UBUNTU_CONTAINERD undated"},
	} {
		harness.RunBubble(t, name, func(t *testing.T) {
			w := harness.NewWorld(t, harness.Options{})
			w.AttachCluster()
			w.Apply(layeredPool("web", backendBlocks[name], three, test[0]))
			w.Deploy(api(4, 3))
			request := w.Request(layeredPool("web", backendBlocks[name], three, test[1]))
			wantEqual(t, "before any apply", imagesOf(statusOf(t, w, request).Pools[0]), []string{"3 " + test[2]})

			request.StopAfterCanary = true
			if _, err := w.Engine.Apply(t.Context(), request, nil); err != nil && !strings.Contains(err.Error(), "canary") {
				t.Fatal(err)
			}
			found := statusOf(t, w, request)
			want := []string{fmt.Sprint(found.Pools[0].Outdated, " ", test[2]), "1 " + test[3], "launches " + test[3]}
			wantEqual(t, "after the canary", imagesOf(found.Pools[0]), want)
			wantEqual(t, "other groups", groupsOf(found.Clusters[0]), nil)
		})
	}
}

func TestAnEKSReleaseIsDatedWithoutEC2UnlessItEndsInAHash(t *testing.T) {
	t.Parallel()
	releases := map[string]string{"al2023": awssim.AL2023Release + " 2026-12-01", "bottlerocket": awssim.BottlerocketRelease + " undated"}
	for os, want := range releases {
		for _, action := range []string{"DescribeImages", "DescribeInstances"} {
			harness.RunBubble(t, os+" "+action, func(t *testing.T) {
				w := harness.NewWorld(t, harness.Options{})
				w.AttachCluster()
				file := layeredPool("web", backendBlocks["eks"], "eks: {image: {os: "+os+"}}")
				w.Apply(file)
				denyAction(w.AWSCloud, action)
				found := statusOf(t, w, w.Request(file))
				wantEqual(t, "images", imagesOf(found.Pools[0]), []string{"2 " + want})
				if warnings := found.Clusters[0].Warnings; len(warnings) != 1 || !strings.Contains(warnings[0], "ec2:"+action) {
					t.Errorf("the warnings are %q", warnings)
				}
			})
		}
	}
}

func TestStatusDescribesManyPoolsInOneCall(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		w := harness.NewWorld(t, harness.Options{})
		w.AttachCluster()
		var files []string
		for i := range 8 {
			files = append(files, layeredPool(fmt.Sprintf("p%dx", i), backendBlocks["asg"]))
		}
		w.Apply(files...)
		w.AWSCloud.ResetCalls()
		wantEqual(t, "other groups", len(statusOf(t, w, w.Request(files[:6]...)).Clusters[0].Groups), 2)
		calls := map[string]int{}
		for _, call := range w.AWSCloud.Calls() {
			calls[call.Action]++
		}
		wantEqual(t, "calls for instances and images", []int{calls["DescribeInstances"], calls["DescribeImages"]}, []int{1, 1})
	})
}

func TestAPoolThatIsNotSelectedIsNoOtherGroup(t *testing.T) {
	t.Parallel()
	for name, block := range backendBlocks {
		harness.RunBubble(t, name, func(t *testing.T) {
			w := harness.NewWorld(t, harness.Options{})
			w.AttachCluster()
			web, batch := layeredPool("web", block), layeredPool("batch", block)
			w.Apply(web, batch, layeredPool("stray", block))
			must(t, w.Cluster.Settle(t.Context()))
			for _, node := range w.Cluster.Nodes() {
				if node.Labels[v1.PoolLabel] == "batch" {
					delete(node.Labels, v1.PoolLabel)
					_, err := w.Cluster.Client().CoreV1().Nodes().Update(t.Context(), &node, metav1.UpdateOptions{})
					must(t, err)
				}
			}
			request := w.Request(web, batch)
			request.Only = []string{"web"}
			wantEqual(t, "other groups", groupsOf(statusOf(t, w, request).Clusters[0]), []string{"Poolwright stray 2"})
		})
	}
}

func TestStatusNamesEachClusterThatCannotBeRead(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		w := harness.NewWorld(t, harness.Options{})
		w.AttachCluster()
		in := func(name, backendName, layer string) string {
			return layeredPool(name, backendBlocks[backendName], layer)
		}
		const script = ", asg: {bootstrap: {custom: {userData: {inline: '#!/bin/sh'}}}}, kubernetesVersion: '1.34'"
		web := in("web", "asg", three)
		w.Apply(web)
		must(t, harness.RegisterNode(t.Context(), w.Cluster.Client(), "k1", "v1.33.0", "karpenter.sh/nodepool=default"))
		open, connect := w.Engine.Open, w.Engine.Connect
		w.Engine.Open = func(ctx context.Context, place v1.Place) (backend.Backend, error) {
			if place.Backend == v1.BackendGKE {
				return nil, errors.New("no token")
			}
			return open(ctx, place)
		}
		w.Engine.Connect = func(name string) (*kube.Client, error) {
			if name == "away" {
				return nil, errors.New("no route")
			}
			return connect(name)
		}
		// The current context is prod's, and says nothing of staging.
		request := w.Request(in("a", "asg", "cluster: staging"+script), web, in("b", "gke", "cluster: far"),
			in("c", "asg", "cluster: away, kubeContext: away"+script), in("d", "asg", "kubeContext: alias"))
		must(t, w.Cluster.Settle(t.Context()))
		found, err := w.Engine.Status(t.Context(), request, true)
		wantError(t, err, "the cluster far is left out: no token", "the other node groups of away are not listed: no route")
		var got []string
		for _, c := range found.Clusters {
			got = append(got, fmt.Sprintf("%s: %d %q %q %v", c.Name, len(c.Pools), c.Version, c.Error, groupsOf(c)))
		}
		slices.Sort(got)
		wantEqual(t, "clusters", got, []string{
			`away: 1 "" "no route" []`,
			`prod: 2 "v1.34.1" "" [Karpenter default 1]`,
			`staging: 1 "" "the context sim leads to prod in us-east-1; name this cluster's in spec.kubeContext" []`,
		})
		wantEqual(t, "left out", found.LeftOut, []plan.LeftOut{{Cluster: "far", Error: "no token"}})
	})
}
