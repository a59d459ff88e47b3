package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/poolwright/poolwright/internal/cli/output"
	"github.com/poolwright/poolwright/internal/status"
)

func (a *app) status() *cobra.Command {
	var (
		opts   options
		format formatFlag
		all    bool
	)
	cmd := &cobra.Command{
		Use:   "status [-f PATH]",
		Short: "Show each pool's size, versions, image and load",
		Long: `Status shows each pool as it is now: its size and rollout, its kubelets, images and machines,
and how much of them pods request. A ? stands for what could not be read.
With no -f, it shows every node group of one cluster, and needs no cloud credentials.`,
		Example: `  poolwright status -f pools/ --all
  poolwright status --context prod -o html > status.html`,
		SuggestFor: []string{"get", "list", "ls", "show", "describe"},
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := format.check(cmd); err != nil {
				return err
			}
			if len(opts.files) == 0 {
				return a.clusterStatus(cmd, &opts, format.value)
			}
			return a.run(cmd.Context(), &opts, func(ctx context.Context, r *runner) error {
				found, incomplete := r.engine.Status(ctx, r.request, all)
				r.progress.Clear()
				if found == nil {
					return incomplete
				}
				return cmp.Or(a.out.Status(format.value, found), incomplete)
			})
		},
	}
	opts.addFlags(cmd)
	format.addFlags(cmd, output.Text, output.JSON, output.HTML)
	cmd.Flags().BoolVar(&all, "all", false, "also show the node groups that no file names")
	cmd.Args = optionalFiles
	return cmd
}

// clusterStatus is status with no files.
func (a *app) clusterStatus(cmd *cobra.Command, opts *options, format output.Format) error {
	client, err := opts.connectWithoutFiles(cmd, "cluster", "pool")
	if err != nil {
		return err
	}
	ctx, cancel := withAnswerTimeout(cmd.Context(), opts.timeout)
	defer cancel()
	found, err := status.ReadCluster(ctx, client)
	if err != nil {
		return withCause(ctx, err)
	}
	return a.out.Status(format, found)
}
