package cli

import (
	"context"
	"errors"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/poolwright/poolwright/internal/cli/output"
	"github.com/poolwright/poolwright/internal/format/terraform"
)

func (a *app) renderTerraform() *cobra.Command {
	var (
		opts options
		dir  string
	)
	cmd := &cobra.Command{
		Use:     "terraform -f PATH --dir DIR",
		Aliases: []string{"tofu", "opentofu"},
		Short:   "Write pools as Terraform, with import blocks for those that exist",
		Long: `Write a root module for Terraform or OpenTofu. This changes nothing in the cloud. User data
and metadata go in private files beside it, which Git ignores. A file that render did not write, or that
was edited since, is never replaced. To hand the pools over, release them, and read Terraform's plan
before you apply it.`,
		Example: "  poolwright render terraform -f pools/ --dir terraform",
		RunE: func(cmd *cobra.Command, _ []string) error {
			switch {
			case !cmd.Flags().Changed("dir"):
				return &usageError{"Terraform is several files, so it needs a folder", a.commandLine("--dir", "terraform")}
			case dir == "":
				return errors.New("--dir is empty; give a folder, or . for this one")
			}
			return a.run(cmd.Context(), &opts, func(ctx context.Context, r *runner) error { return a.writeTerraform(ctx, r, dir) })
		},
	}
	opts.addFlags(cmd)
	cmd.Flags().StringVar(&dir, "dir", "", "`folder` to write the files in")
	return cmd
}

func (a *app) writeTerraform(ctx context.Context, r *runner, dir string) error {
	exports, err := r.engine.Export(ctx, r.request)
	if err != nil {
		return err
	}
	renderers := terraform.Renderers{}
	for name, entry := range backends() {
		renderers[name] = entry.terraform
	}
	files, warnings, err := terraform.Render(exports, renderers)
	if err != nil {
		return err
	}
	if err := terraform.Write(dir, files); err != nil {
		return err
	}
	for _, warning := range warnings {
		a.err.Message("warning: " + output.Sanitize(warning) + "\n")
	}
	var text strings.Builder
	for _, file := range files {
		text.WriteString(output.Sanitize(filepath.Join(dir, file.Name)))
		if file.Private {
			if err := ignoreInGit(filepath.Join(dir, file.Name)); err != nil {
				return err
			}
			text.WriteString(" (may hold secrets)")
		}
		text.WriteString("\n")
	}
	return a.out.Print(text.String())
}
