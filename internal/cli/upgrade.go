package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/cli/output"
	"github.com/poolwright/poolwright/internal/load"
	"github.com/poolwright/poolwright/internal/planner"
	"github.com/poolwright/poolwright/internal/plural"
)

func (a *app) upgrade() *cobra.Command {
	var opts options
	var to string
	cmd := &cobra.Command{
		Use:   "upgrade -f PATH --to VERSION",
		Short: "Write a new Kubernetes version into the pools' files",
		Long: `Upgrade sets each pool's kubernetesVersion, and pins the newest image of that version. It keeps
the files' comments and layout, and says which pools it left alone and why. It changes nothing in
the cloud: upgrade the control planes first, and review and apply the files afterwards.`,
		Example: "  poolwright upgrade -f pools/ --to 1.35 && poolwright plan -f pools/",
		RunE: func(cmd *cobra.Command, _ []string) error {
			switch {
			case opts.files.useStdin():
				return errors.New("upgrade edits files, so it cannot take standard input; pass the file itself with -f")
			case to == "":
				return errors.New("--to is needed; give the Kubernetes version, as in --to 1.35")
			case !v1.ValidVersion(to):
				return fmt.Errorf("--to %q is not a Kubernetes version; write it as 1.35 or 1.35.2", to)
			}
			return a.run(cmd.Context(), &opts, func(ctx context.Context, r *runner) error {
				return a.upgradeFiles(ctx, r, strings.TrimPrefix(to, "v"))
			})
		},
	}
	opts.addFlags(cmd)
	cmd.Flags().StringVar(&to, "to", "", "the Kubernetes `version`, as in 1.35 or 1.35.2")
	return cmd
}

func (a *app) upgradeFiles(ctx context.Context, r *runner, to string) error {
	upgrades, err := r.engine.Upgrades(ctx, r.request, to)
	r.progress.Clear()
	if err != nil {
		return err
	}
	documents := map[v1.Object]*load.Document{}
	for _, d := range r.set.Documents {
		documents[d.Object] = d
	}
	updates, current := map[*load.Document]load.Update{}, 0
	var edited, leftAlone []string
	for _, u := range upgrades {
		d, update := documents[u.Pool], load.Update{KubernetesVersion: u.To, Pinned: u.Pinned}
		pool := d.Position.File + ": " + u.Pool.Identity().String()
		if u.Current {
			edited, current = append(edited, pool+" has "+u.From+" already"), current+1
		} else if why := cmp.Or(u.LeftAlone, d.CheckUpdate(update)); why != nil {
			leftAlone = append(leftAlone, pool+" is left alone: "+why.Error())
		} else {
			edited, updates[d] = append(edited, pool+" "+describeUpgrade(u)), update
		}
	}
	if err := load.Write(updates); err != nil {
		return err
	}
	var text strings.Builder
	for _, line := range edited {
		text.WriteString(output.Sanitize(line) + "\n")
	}
	for _, line := range leftAlone {
		text.WriteString(a.out.Paint(output.Yellow, output.Sanitize(line)) + "\n")
	}
	summary := fmt.Sprintf("%s edited, %d up to date, %d left alone.", plural.Count(len(updates), "pool"), current, len(leftAlone))
	if len(updates) > 0 {
		summary += " No node changes until you apply the files."
	}
	if err := a.out.Print(text.String() + a.out.Paint(output.Bold, summary) + "\n"); err != nil {
		return err
	}
	if len(edited) == 0 {
		return fmt.Errorf("no pool can be upgraded to %s, so no file was changed", to)
	}
	return nil
}

func describeUpgrade(u planner.Upgrade) string {
	text := "set to " + u.To
	if u.From != "" && u.From != u.To {
		text = u.From + " → " + u.To
	}
	if u.Pinned != "" {
		text += ", pinned to " + u.Pinned
	}
	if u.Unchecked {
		text += "; its control plane's version could not be read"
	}
	return text
}
