package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/poolwright/poolwright/internal/sandbox"
	awssim "github.com/poolwright/poolwright/internal/sandbox/aws"
	gcpsim "github.com/poolwright/poolwright/internal/sandbox/google"
	spotsim "github.com/poolwright/poolwright/internal/sandbox/spot"
)

// clouds are the simulations that the sandbox serves.
type clouds struct {
	aws    *awssim.Cloud
	google *gcpsim.Cloud
	spot   *spotsim.Cloud
	// organization has aws, which any key leads to, and secondAWS, whose role that account may assume.
	organization *awssim.Organization
	secondAWS    *awssim.Cloud
}

const secondAccountID = "210987654321"

func newClouds() clouds {
	aws := awssim.New(awssim.Options{})
	c := clouds{aws: aws, google: gcpsim.New(gcpsim.Options{}), spot: spotsim.New(aws, spotsim.Options{})}
	c.organization, c.secondAWS = awssim.NewOrganization(), awssim.New(awssim.Options{AccountID: secondAccountID})
	c.organization.AcceptAnyKey(aws)
	c.organization.AddRole(c.secondAWS, "poolwright", "arn:aws:iam::"+awssim.AccountID+":root")
	return c
}

func (c clouds) serve(port int) (*sandbox.Server, error) {
	return sandbox.Start(port, c.organization, c.google, c.spot)
}

func (a *app) sandbox() *cobra.Command {
	var port int
	cmd := &cobra.Command{
		Use:   "sandbox",
		Short: "Serve a simulated cloud on loopback",
		Long: `Sandbox serves a simulated AWS, Google Cloud and Spot Ocean with everything the examples refer to,
until Ctrl-C. It prints the shell commands that point Poolwright at it, and keeps nothing. It has
no cluster, so those commands also hide your kubeconfig, and a roll needs --no-drain.
A pool reaches a second AWS account with roleARN: arn:aws:iam::` + secondAccountID + `:role/poolwright.`,
		Example: `  poolwright sandbox --port 4566 > sandbox.env
  . ./sandbox.env && poolwright apply -f examples/asg.yaml   # in another shell`,
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			ctx, stop := untilSignal(cmd.Context(), func() {})
			defer stop()
			server, err := newClouds().serve(port)
			if err != nil {
				return err
			}
			defer func() { err = errors.Join(err, server.Close()) }()
			if err := a.out.Print(server.Exports()); err != nil {
				return err
			}
			a.err.Message("The sandbox is at " + server.URL + ". Press Ctrl-C to end it.\n")
			<-ctx.Done()
			return nil
		},
	}
	cmd.Flags().IntVar(&port, "port", 0, "port on 127.0.0.1 (default: any free one)")
	return cmd
}
