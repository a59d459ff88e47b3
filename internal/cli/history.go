package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/cli/output"
	"github.com/poolwright/poolwright/internal/history"
	"github.com/poolwright/poolwright/internal/planner"
)

func (a *app) history() *cobra.Command {
	var (
		opts   options
		format formatFlag
	)
	cmd := &cobra.Command{
		Use:   "history [-f PATH]",
		Short: "Show who changed each pool, when, and how that ended",
		Long: `History shows the past changes and rollouts of the files' pools, oldest first, as their clusters keep them.
With no -f, it shows those of every pool of one cluster, deleted ones too. It needs no cloud credentials.`,
		Example: `  poolwright history -f pools/ --cluster prod
  poolwright history --context prod --pool web -o json`,
		SuggestFor: []string{"log", "logs", "events", "audit"},
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := format.check(cmd); err != nil {
				return err
			}
			if len(opts.files) == 0 {
				return a.clusterHistory(cmd, &opts, format.value)
			}
			return a.run(cmd.Context(), &opts, func(ctx context.Context, r *runner) error {
				found, incomplete := r.engine.History(ctx, r.request)
				if found == nil {
					return incomplete
				}
				return cmp.Or(a.out.History(format.value, found), incomplete)
			})
		},
	}
	opts.addFlags(cmd)
	opts.noCloud, cmd.Flag("timeout").Usage = true, "longest wait for the clusters"
	format.addFlags(cmd, output.Text, output.JSON)
	cmd.Args = optionalFiles
	return cmd
}

// clusterHistory is history with no files.
func (a *app) clusterHistory(cmd *cobra.Command, opts *options, format output.Format) error {
	client, err := opts.connectWithoutFiles(cmd, "cluster")
	if err != nil {
		return err
	}
	ctx, cancel := withAnswerTimeout(cmd.Context(), opts.timeout)
	defer cancel()
	found, err := history.Read(ctx, client)
	if err != nil {
		return withCause(ctx, err)
	}
	var pools []v1.Identity
	for _, entry := range found.Entries {
		pools = append(pools, entry.Pool())
	}
	if pools, err = planner.SelectPools(pools, opts.request.Only, "the history's entries"); err != nil {
		return err
	}
	found.Keep(pools)
	return a.out.History(format, found)
}
