package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/poolwright/poolwright/internal/cli/output"
)

func (a *app) roll() *cobra.Command {
	var opts applyOptions
	opts.request.Roll = true
	cmd := a.applyCommand(&opts, &cobra.Command{
		Use:   "roll -f PATH",
		Short: "Replace nodes with no change to their pools",
		Long: "Roll replaces every node of the pools, or each --node, with the same canary and drains\n" +
			"as apply. The files must match the cloud.",
		Example: `  poolwright roll -f pools/ --pool web
  poolwright roll -f pools/ --node ip-10-0-1-17.ec2.internal`,
		SuggestFor: []string{"restart", "recycle", "rotate"},
		PreRunE: func(*cobra.Command, []string) error {
			// An unset variable in a script must not turn one node into all of them.
			if slices.Contains(opts.request.Nodes, "") {
				return errors.New("--node is empty; give a node's name, or leave the flag out to replace every node")
			}
			return nil
		},
	})
	cmd.Flags().StringArrayVar(&opts.request.Nodes, "node", nil, "replace only the node with this `name` or instance ID; repeatable")
	return cmd
}

func (a *app) rollback() *cobra.Command {
	opts := options{writes: true}
	opts.request.Rollback = true
	cmd := &cobra.Command{
		Use:   "rollback -f PATH",
		Short: "Undo an unfinished rollout",
		Long: "Rollback makes each pool with an unfinished rollout launch what it did before, and drains\n" +
			"and terminates the new nodes. It does not ask, and leaves the files as they are. After a rollout\n" +
			"that has finished, revert the file and apply instead.",
		Example:    "  poolwright rollback -f pools/ --pool web",
		SuggestFor: []string{"undo", "revert"},
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := checkAllowances(opts.request.Allow); err != nil {
				return err
			}
			return a.run(cmd.Context(), &opts, a.runRollback)
		},
	}
	opts.addFlags(cmd)
	addDrainFlags(cmd, &opts.request)
	cmd.Flags().BoolP("yes", "y", false, "accepted for scripts; rollback never asks")
	return cmd
}

func (a *app) runRollback(ctx context.Context, r *runner) error {
	applied, err := r.engine.Apply(ctx, r.request, nil)
	r.progress.Clear()
	if err != nil {
		return err
	}
	if !applied.GoesBack() {
		return a.out.Print("No rollout is unfinished. To take back one that has finished, revert the file and apply.\n")
	}
	outcome, _ := output.Outcome(applied, false)
	return a.out.Print(outcome + " Revert the files too, or the next apply makes their change again.\n")
}

func (a *app) abort() *cobra.Command {
	opts := options{writes: true}
	cmd := &cobra.Command{
		Use:   "abort -f PATH",
		Short: "Stop an unfinished rollout where it is",
		Long: "Abort restores the size limits, scaling, taints and cordons that a rollout changed. It terminates\n" +
			"no node, and leaves the pool's new settings in place: to undo those, use rollback instead.",
		Example:    "  poolwright abort -f pools/ --pool web",
		SuggestFor: []string{"cancel", "stop", "unlock"},
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.run(cmd.Context(), &opts, a.runAbort)
		},
	}
	opts.addFlags(cmd)
	cmd.Flags().BoolVar(&opts.request.NoDrain, "no-drain", false,
		"work without the cluster, leaving its taints and cordons to the next apply")
	cmd.Flags().BoolP("yes", "y", false, "accepted for scripts; abort never asks")
	return cmd
}

func (a *app) runAbort(ctx context.Context, r *runner) error {
	aborted, err := r.engine.Abort(ctx, r.request)
	r.progress.Clear()
	var text strings.Builder
	for _, one := range aborted {
		fmt.Fprintf(&text, "%s: gave up the rollout of %s", one.Pool, output.Sanitize(one.CloudName))
		if one.Extra > 0 {
			fmt.Fprintf(&text, "; its surge of %d stays, since pods may run there", one.Extra)
		}
		text.WriteString("\n")
	}
	if len(aborted) == 0 && err == nil {
		text.WriteString("No rollout is unfinished.\n")
	}
	return errors.Join(err, a.out.Print(text.String()))
}
