package cli

import (
	"context"
	_ "embed"
	"errors"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/checker"
	"github.com/poolwright/poolwright/internal/cli/output"
	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/kube"
	awssim "github.com/poolwright/poolwright/internal/sandbox/aws"
	"github.com/poolwright/poolwright/internal/source/terraform"
)

// demoPlan is the part of Terraform's plan for demoEdit that the check reads.
//
//go:embed demo_plan.json
var demoPlan string

const demoEdit = `    resource "aws_eks_node_group" "web" {
  -   instance_types = ["m5.large"]
  +   instance_types = ["m6i.large"]
      scaling_config {
        desired_size = 1   # ignored; the group has since grown to 4
`

// checkTerraformPlan has a sandbox of its own, so that the later sections start with an empty cluster.
func (d *demo) checkTerraformPlan(ctx context.Context) (err error) {
	for line := range strings.Lines(demoEdit) {
		style := map[byte]output.Style{'-': output.Red, '+': output.Green}[line[2]]
		if err := d.out.Print(d.out.Paint(style, strings.TrimSuffix(line, "\n")) + "\n"); err != nil {
			return err
		}
	}
	d.out.Message("\n" + d.out.Paint(output.Cyan, "$ terraform show -json tfplan | poolwright check terraform -") + "\n")
	simulated, err := startDemoSandbox()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, simulated.close()) }()
	snapshot, err := simulated.runNodeGroup(ctx)
	if err != nil {
		return err
	}
	plan, err := terraform.Read(strings.NewReader(demoPlan))
	if err != nil {
		return err
	}
	kubeconfig := terraform.Kubeconfig{Cluster: "arn:aws:eks:" + awssim.Region + ":" + awssim.AccountID + ":cluster/prod"}
	changes, err := terraform.Changes(ctx, plan, snapshot, terraform.Options{Kubeconfig: kubeconfig})
	if err != nil {
		return err
	}
	result := checker.Check(ctx, checker.Request{Snapshot: snapshot, Changes: changes})
	costs := demoPrices().start(ctx, simulated.connectors().prices)
	defer costs.Close()
	costs.add(result)
	return d.out.Check(output.Text, result)
}

// runNodeGroup makes the node group as demoPlan has it before the change, starts the workloads, and reads the cluster.
func (s *demoSandbox) runNodeGroup(ctx context.Context) (*cluster.Snapshot, error) {
	clients, err := s.connectors().aws(ctx, awssim.Region, v1.Credentials{})
	if err != nil {
		return nil, err
	}
	_, err = clients.EKS.CreateNodegroup(ctx, &eks.CreateNodegroupInput{
		ClusterName: new("prod"), NodegroupName: new("web-1"), NodeRole: new(awssim.WorkersRole),
		Subnets: []string{awssim.PrivateSubnetA, awssim.PrivateSubnetB}, InstanceTypes: []string{"m5.large"},
		Labels:        map[string]string{"tier": "frontend"},
		ScalingConfig: &ekstypes.NodegroupScalingConfig{MinSize: new(int32(1)), DesiredSize: new(int32(4)), MaxSize: new(int32(8))},
	})
	if err != nil {
		return nil, err
	}
	if err := s.startWorkloads(ctx); err != nil {
		return nil, err
	}
	return kube.New("demo", s.cluster.Client()).TakeSnapshot(ctx)
}
