package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/source"
	"github.com/poolwright/poolwright/internal/source/drain"
)

func (a *app) checkDrain() *cobra.Command {
	var (
		opts     checkOptions
		selector string
	)
	cmd := &cobra.Command{
		Use:   "drain NODE...",
		Short: "Check a drain of some nodes, with no new ones in their place",
		Long:  "Check what kubectl drain would do to these nodes' pods, one node after another.",
		Example: `  poolwright check drain ip-10-0-1-17.ec2.internal
  poolwright check drain --selector eks.amazonaws.com/nodegroup=old`,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, names []string) error {
			if (len(names) == 0) == (selector == "") {
				return &usageError{"check drain needs either the names of nodes or --selector", []string{"check", "drain", "--help"}}
			}
			parsed, err := labels.Parse(selector)
			if err != nil {
				return fmt.Errorf("--selector: %w; write it as for kubectl, such as role=web", err)
			}
			return a.runCheck(cmd, &opts, func(_ context.Context, s *cluster.Snapshot) ([]source.Change, error) {
				if len(names) == 0 {
					return drain.Selected(s, parsed)
				}
				return drain.Named(s, names)
			})
		},
	}
	opts.addFlags(cmd)
	cmd.Flags().StringVarP(&selector, "selector", "l", "", "drain the nodes that match this label `selector`")
	return cmd
}

func (a *app) checkZone() *cobra.Command {
	var opts checkOptions
	cmd := &cobra.Command{
		Use:               "zone ZONE",
		Short:             "Check the loss of a zone",
		Long:              "Check what would become of the pods if every node in a zone were lost at once.",
		Example:           "  poolwright check zone us-east-1a",
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, zones []string) error {
			if len(zones) != 1 {
				return &usageError{"check zone needs one zone", []string{"check", "zone", "us-east-1a"}}
			}
			return a.runCheck(cmd, &opts, func(_ context.Context, s *cluster.Snapshot) ([]source.Change, error) { return drain.Zone(s, zones[0]) })
		},
	}
	opts.addFlags(cmd)
	return cmd
}
