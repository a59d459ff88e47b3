package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/backend/awsapi"
	"github.com/poolwright/poolwright/internal/bootstrap"
	"github.com/poolwright/poolwright/internal/controller"
	"github.com/poolwright/poolwright/internal/kube"
)

func (a *app) controller() *cobra.Command {
	var kubeconfig string
	options := controller.Options{NodeName: os.Getenv("NODE_NAME"), Version: releaseVersion()}
	cmd := &cobra.Command{
		Use:   "controller",
		Short: "Run as a controller that applies a namespace's WorkerPool resources",
		Long: `Controller plans and applies the Poolwright resources of one namespace, whenever they change
and on a timer. Outside a cluster it uses the kubeconfig.`,
		Example:           "  poolwright controller --namespace pools",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if options.DriftInterval < time.Second {
				return fmt.Errorf("--drift-interval %s leaves no pause between passes; give a duration such as 5m", options.DriftInterval)
			}
			config, namespace, err := kube.LoadConfig(kubeconfig)
			if err != nil {
				return err
			}
			options.Namespace = cmp.Or(options.Namespace, namespace)
			options.Open = controllerOpener(options.Namespace)
			ctx, stop := untilSignal(cmd.Context(), func() { a.err.Message("Stopping at a safe point.\n") })
			defer stop()
			return controller.Run(ctx, config, options, a.err)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&options.Namespace, "namespace", "", "`name` of the namespace to serve (default: the controller's own)")
	flags.BoolVar(&options.LeaderElect, "leader-elect", false, "work only while this replica is the leader")
	flags.StringVar(&options.MetricsAddress, "metrics-bind-address", "0", "`address` for /metrics, as in :8080; 0 serves none")
	flags.StringVar(&options.ProbeAddress, "health-probe-bind-address", "0", "`address` for /healthz and /readyz, as in :8081; 0 serves none")
	flags.DurationVar(&options.DriftInterval, "drift-interval", 5*time.Minute, "pause between two checks for drift")
	flags.StringVar(&kubeconfig, "kubeconfig", "", "`path` of the kubeconfig (default: as for kubectl, else the pod's service account)")
	return cmd
}

// controllerOpener uses the default cloud credentials, but only the bootstrap sources that the controller allows.
// The external ID lets a role tell this namespace from others whose controllers have the same credentials.
func controllerOpener(namespace string) controller.Opener {
	return func(ctx context.Context, place v1.Place, sources bootstrap.Sources) (backend.Backend, error) {
		connect := defaultConnectors(&clusters{})
		connect.aws, connect.sources = (&awsapi.Connector{ExternalID: "poolwright:" + namespace}).Connect, sources
		return connect.open(ctx, place)
	}
}
