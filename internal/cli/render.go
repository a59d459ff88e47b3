package cli

import (
	"context"
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/bootstrap"
	"github.com/poolwright/poolwright/internal/planner"
)

func (a *app) render() *cobra.Command {
	var opts options
	userData := &cobra.Command{
		Use:   "userdata -f PATH",
		Short: "Print the user data that a pool's nodes get",
		Long: `Print one pool's user data, byte for byte and with any secrets in it. It calls
the cloud only if the bootstrap leaves the cluster's address to be looked up.`,
		Example: `  poolwright render userdata -f ingress.yaml | jq .
  poolwright render userdata -f pools/ --pool web > user-data`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.run(cmd.Context(), &opts, a.printUserData)
		},
	}
	opts.addFlags(userData)
	cmd := &cobra.Command{
		Use:   "render",
		Short: "Write pools as Terraform or Cluster API, or print their user data",
		Args:  cobra.ArbitraryArgs,
		// If the subcommand is missing, say so, and not that its flags are unknown.
		FParseErrWhitelist: cobra.FParseErrWhitelist{UnknownFlags: true},
		RunE: func(cmd *cobra.Command, _ []string) error {
			var forms []string
			for _, form := range cmd.Commands() {
				forms = append(forms, form.Name())
			}
			return &usageError{"render needs to be told which form, out of " + strings.Join(forms, ", "),
				[]string{"render", "userdata", "-f", "PATH"}}
		},
	}
	cmd.AddCommand(a.renderTerraform(), a.renderCAPI(), userData)
	return cmd
}

func (a *app) printUserData(ctx context.Context, r *runner) error {
	objects, err := r.request.Selected()
	if err != nil {
		return err
	}
	if len(objects) != 1 {
		return &usageError{"user data is printed for one pool at a time", a.commandLine("--pool", planner.PoolNames(objects)[0])}
	}
	pool, isPool := objects[0].(*v1.WorkerPool)
	if !isPool {
		return errors.New(objects[0].Identity().String() + " is not a pool, so it has no user data")
	}
	input := bootstrap.Input{Pool: pool, Sources: r.connect.sources}
	switch {
	case pool.Spec.AWS() == nil:
		return errors.New(pool.Identity().String() + " has no user data of its own: GKE sets up its nodes")
	case pool.Spec.AWS().LaunchTemplate.External():
		return errors.New(pool.Identity().String() + " uses an existing launch template as it is, so it has no user data of its own")
	case bootstrap.NeedsCluster(pool):
		if input.Cluster, err = r.connect.clusterAccess(ctx, pool); err != nil {
			return planner.About(pool, err)
		}
	}
	data, err := bootstrap.Render(ctx, input)
	if err != nil {
		return planner.About(pool, err)
	}
	content := data.Content.Reveal()
	if a.out.IsTerminal() && !utf8.Valid(content) {
		return errors.New("the user data is compressed or binary; send it to a file, or through gunzip")
	}
	return a.printPrivately(content)
}
