package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/poolwright/poolwright/internal/cli/output"
	"github.com/poolwright/poolwright/internal/load"
)

func (a *app) pin() *cobra.Command {
	var opts options
	cmd := &cobra.Command{
		Use:   "pin -f PATH",
		Short: "Write each pool's newest machine image into its file",
		Long: `Pin sets image.pinned to the newest image that matches, and keeps the files' comments and
layout. It changes nothing in the cloud: an image update becomes a commit to review and apply.`,
		Example: "  poolwright pin -f pools/ && poolwright plan -f pools/",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if opts.files.useStdin() {
				return errors.New("pin edits files, so it cannot take standard input; pass the file itself with -f")
			}
			return a.run(cmd.Context(), &opts, a.pinImages)
		},
	}
	opts.addFlags(cmd)
	return cmd
}

func (a *app) pinImages(ctx context.Context, r *runner) error {
	images, err := r.engine.NewestImages(ctx, r.request)
	r.progress.Clear()
	if err != nil {
		return err
	}
	if len(images) == 0 {
		return a.out.Print("Nothing to pin: no pool looks up its image.\n")
	}
	pins := map[*load.Document]load.Update{}
	var result strings.Builder
	for _, d := range r.set.Documents {
		image, found := images[d.Object]
		if !found {
			continue
		}
		pins[d] = load.Update{Pinned: image}
		outcome, before := "pinned to "+image, ""
		if block := d.Image(); block != nil {
			before = block.Pinned
		}
		switch before {
		case "":
		case image:
			outcome = "already " + outcome
		default:
			outcome += ", from " + before
		}
		result.WriteString(output.Sanitize(fmt.Sprintf("%s: %s %s", d.Position.File, d.Object.Identity(), outcome)) + "\n")
	}
	if err := load.Write(pins); err != nil {
		return err
	}
	return a.out.Print(result.String())
}
