//go:build peer

package peer

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	corev1 "k8s.io/api/core/v1"

	state "github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/cluster/fixture"
	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/snapshotfile"
	"github.com/poolwright/poolwright/internal/source"
	"github.com/poolwright/poolwright/test/harness"
)

// awsVerdicts holds the action and the blockers of each case in testdata/awsplan: flat, and then in the module if that differs.
var awsVerdicts = map[string][2]string{
	"retype":  {"replace no-capacity workload-down"},
	"release": {"roll"},
	"version": {"roll unschedulable"},
	"relabel": {"update unschedulable"},
	"taint":   {"update unschedulable"},
	"resize":  {"update no-capacity", "none"}, // The module ignores its desired size.
	"remove":  {"delete unschedulable workload-down"},
	"retag":   {"update"},

	"refresh":   {"roll bypasses-budget unschedulable"},
	"trigger":   {"roll bypasses-budget"},
	"latest":    {"update unschedulable"},
	"default":   {"none", "update unschedulable"}, // The module moves the template's default.
	"hooked":    {"roll"},
	"userdata":  {"update unschedulable"},
	"recreate":  {"update unschedulable"},
	"image":     {"update"},
	"tag":       {"update"},
	"shrink":    {"update bypasses-budget no-capacity"},
	"zone":      {"update bypasses-budget"},
	"rename":    {"replace bypasses-budget workload-down"},
	"delete":    {"delete bypasses-budget unschedulable workload-down"},
	"mixed":     {"update unschedulable"},
	"configure": {"update unschedulable"},
}

func TestCheckOfTofusAWSPlans(t *testing.T) {
	t.Parallel()
	moto := harness.StartMoto(t)
	tofu := harness.NewTofu(t, "aws", moto.Env())
	check(t, os.CopyFS(tofu.Dir, os.DirFS("testdata/awsplan")))
	tofu.Run(t, 0, "get")
	tofu.Run(t, 0, "apply", "-auto-approve", "-parallelism=60")
	tofu.Run(t, 0, "plan", "-var=changed=true", "-out=plan", "-parallelism=60")
	tofu.Write(t, "plan.json", tofu.Run(t, 0, "show", "-json", "plan"))
	var snapshot bytes.Buffer
	check(t, snapshotfile.Write(&snapshot, clusterOnMoto(t, moto)))
	tofu.Write(t, "cluster", snapshot.String())
	args := []string{"check", "terraform", tofu.Dir + "/plan.json", "--snapshot", tofu.Dir + "/cluster", "-o", "json"}

	moto.TakeCalls(t)
	verdicts := verdictsByGroup(t, harness.Run(t, moto.Env(), 3, append(args, "--nodes", "aws_eks_cluster.other=none")...))
	if writes := moto.TakeCalls(t).Writes(); len(writes) > 0 {
		t.Errorf("the check wrote: %v", writes)
	}
	for name, want := range awsVerdicts {
		for group, want := range map[string]string{"flat-" + name: want[0], "module-" + name: cmp.Or(want[1], want[0])} {
			if verdicts[group] != want {
				t.Errorf("%s: got %q, want %q", group, verdicts[group], want)
			}
		}
	}

	// With no credentials, node groups get the same verdicts, and an Auto Scaling group's nodes are not known.
	alone := verdictsByGroup(t, harness.Run(t, []string{"AWS_EC2_METADATA_DISABLED=true", "HOME=" + t.TempDir()}, 1, args...))
	for group, want := range map[string]string{
		"flat-retype": verdicts["flat-retype"], "module-version": verdicts["module-version"], "module-release": "roll",
		"flat-refresh": "update unchecked", "module-latest": "update unchecked", "flat-tag": "update", "other": "replace unchecked",
	} {
		if alone[group] != want {
			t.Errorf("%s with no credentials: got %q, want %q", group, alone[group], want)
		}
	}
}

// caseOf returns the "flat-tag" of a group's name in the cloud.
func caseOf(cloudName string) string {
	parts := strings.Split(cloudName, "-")
	return strings.Join(parts[:min(len(parts), 2)], "-")
}

func verdictsByGroup(t *testing.T, output string) map[string]string {
	t.Helper()
	if strings.Contains(output, "not-for-the-output") {
		t.Error("the result shows a sensitive variable")
	}
	var result plan.Plan
	check(t, json.Unmarshal([]byte(output), &result))
	verdicts := map[string]string{}
	for _, r := range result.Resources {
		var codes []string
		for _, finding := range r.Impact.Findings {
			if finding.Blocks() {
				codes = append(codes, string(finding.Code))
			}
		}
		if r.Impact.Reason != "" {
			codes = append(codes, "unchecked")
		}
		slices.Sort(codes)
		if r.Kind != "aws_launch_template" {
			verdicts[caseOf(r.CloudName)] = strings.Join(append([]string{string(r.Action)}, slices.Compact(codes)...), " ")
		}
	}
	return verdicts
}

// clusterOnMoto has a node for each instance. Each runs one pod that needs most of it, and can run only in its own group.
func clusterOnMoto(t *testing.T, moto *harness.Moto) *state.Snapshot {
	t.Helper()
	s := &state.Snapshot{Time: time.Now(), ServerVersion: "v1.34.1"}
	run := func(pod *state.Pod) {
		pod.Status = state.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: "True"}}}
		s.Pods = append(s.Pods, pod)
	}
	input := &autoscaling.DescribeAutoScalingGroupsInput{MaxRecords: new(int32(100))}
	for _, group := range must(moto.Clients.AutoScaling.DescribeAutoScalingGroups(t.Context(), input))(t).AutoScalingGroups {
		name, labels := *group.AutoScalingGroupName, map[string]string{}
		for _, tag := range group.Tags {
			if *tag.Key == "eks:nodegroup-name" {
				name, labels[source.EKSLabel] = *tag.Value, *tag.Value
			}
		}
		selector := "kubernetes.io/arch=amd64,role=web,group=" + caseOf(name)
		maps.Copy(labels, fixture.Labels(selector+",kubernetes.io/os=linux,node.kubernetes.io/instance-type=m5.large"))
		for i, instance := range group.Instances {
			node := fixture.Node(*instance.InstanceId, *instance.AvailabilityZone, fixture.Has("cpu=1930m,memory=7000Mi,pods=29"))
			maps.Copy(node.Labels, labels)
			node.Spec.ProviderID, node.Status.NodeInfo.KubeletVersion = "aws:///"+*instance.AvailabilityZone+"/"+node.Name, "v1.34.0"
			s.Nodes = append(s.Nodes, node)
			workload := strings.ReplaceAll(caseOf(name), "-", "")
			run(fixture.Pod(fmt.Sprint(workload, "-", i), node.Name, fixture.Selects(selector), fixture.Wants("cpu=1200m,memory=2Gi")))
		}
	}
	s.Nodes = append(s.Nodes, fixture.Node("system", "us-east-1a"))
	run(fixture.Pod("aws-node-termination-handler-0", "system"))
	return s
}
