package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/source"
	"github.com/poolwright/poolwright/internal/source/terraform"
)

func (a *app) checkTerraform() *cobra.Command {
	var (
		opts  checkOptions
		nodes []string
	)
	cmd := &cobra.Command{
		Use:     "terraform PLAN.json",
		Aliases: []string{"tofu"},
		Short:   "Check a Terraform or OpenTofu plan",
		Long: `Check what a Terraform or OpenTofu plan would do to the nodes and their pods. PLAN.json is the
output of "terraform show -json PLANFILE", or - for standard input.`,
		Example: `  terraform plan -out=tfplan
  terraform show -json tfplan | poolwright check terraform -
  poolwright check terraform plan.json --nodes aws_autoscaling_group.web=role=web`,
		RunE: func(cmd *cobra.Command, paths []string) error {
			if len(paths) != 1 {
				return &usageError{"check terraform needs one plan, or - for standard input", []string{"check", "terraform", "plan.json"}}
			}
			plan, err := a.readTerraformPlan(paths[0])
			if err != nil {
				return err
			}
			selectors, err := plan.ParseNodes(nodes)
			if err != nil {
				return err
			}
			opts.noCluster = !plan.NeedsCluster() && len(selectors) == 0
			options := terraform.Options{Nodes: selectors, AWS: newAWSLookup()}
			return a.runCheck(cmd, &opts, func(ctx context.Context, s *cluster.Snapshot) ([]source.Change, error) {
				if !opts.noCluster && opts.snapshot.loaded == nil {
					client, err := opts.cluster.clusters.connect("")
					if err != nil {
						return nil, err
					}
					options.Kubeconfig = terraform.Kubeconfig{Cluster: client.Cluster, Server: client.Server}
				}
				return terraform.Changes(ctx, plan, s, options)
			})
		},
	}
	opts.addFlags(cmd)
	cmd.Flags().StringArrayVar(&nodes, "nodes", nil,
		"say which nodes are a resource's, as `ADDRESS=SELECTOR`, or ADDRESS=none if it has none here; repeatable")
	return cmd
}

func (a *app) readTerraformPlan(path string) (*terraform.Plan, error) {
	name, input := "standard input", a.stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		name, input = path, file
	}
	plan, err := terraform.Read(input)
	if _, namesFile := errors.AsType[*fs.PathError](err); err != nil && !namesFile {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return plan, err
}
