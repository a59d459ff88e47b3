package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/poolwright/poolwright/internal/cli/output"
)

func (a *app) release() *cobra.Command {
	opts := options{writes: true}
	cmd := &cobra.Command{
		Use:   "release -f PATH",
		Short: "Stop managing pools, and leave them running",
		Long: "Release removes the tags or labels that mark the pools as Poolwright's. No node or setting changes.\n" +
			"To manage them again, apply the files with --adopt.",
		Example:    "  poolwright release -f pools/ --pool web",
		SuggestFor: []string{"forget", "orphan", "abandon", "unmanage"},
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.run(cmd.Context(), &opts, a.runRelease)
		},
	}
	opts.addFlags(cmd)
	cmd.Flags().BoolP("yes", "y", false, "accepted for scripts; release never asks")
	return cmd
}

func (a *app) runRelease(ctx context.Context, r *runner) error {
	released, err := r.engine.Release(ctx, r.request)
	r.progress.Clear()
	var text strings.Builder
	for _, one := range released {
		fmt.Fprintf(&text, "%s: released %s\n", one.Resource, output.Sanitize(one.CloudName))
		for _, note := range one.Notes {
			fmt.Fprintf(&text, "  %s\n", output.Sanitize(note))
		}
	}
	if len(released) == 0 && err == nil {
		text.WriteString("Nothing that the files name has Poolwright's mark.\n")
	}
	return errors.Join(err, a.out.Print(text.String()))
}
