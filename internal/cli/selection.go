package cli

import (
	"github.com/spf13/cobra"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/engine"
	"github.com/poolwright/poolwright/internal/load"
	"github.com/poolwright/poolwright/internal/planner"
)

// addSelectionFlags adds the flags that narrow a command to some of the files' pools.
func addSelectionFlags(cmd *cobra.Command, paths *files, request *engine.Request) {
	cmd.Flags().StringArrayVar(&request.Clusters, "cluster", nil, "act only on the clusters with this `name` or pattern; repeatable")
	cmd.Flags().StringArrayVar(&request.Only, "pool", nil, "act only on the pools with this `name`, cluster/name or pattern; repeatable")
	_ = cmd.RegisterFlagCompletionFunc("cluster", paths.complete(planner.ClusterNames))
	_ = cmd.RegisterFlagCompletionFunc("pool", paths.complete(planner.PoolNames))
}

// complete offers names from the files that the command line has given so far.
func (f *files) complete(names func([]v1.Object) []string) cobra.CompletionFunc {
	return func(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
		if f.useStdin() {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		set, err := load.Files(*f, load.Options{})
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return names(set.Objects()), cobra.ShellCompDirectiveNoFileComp
	}
}
