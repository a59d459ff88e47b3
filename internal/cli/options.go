package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/poolwright/poolwright/internal/backend/awsapi"
	"github.com/poolwright/poolwright/internal/backend/gcpapi"
	"github.com/poolwright/poolwright/internal/backend/ocean/spotapi"
	"github.com/poolwright/poolwright/internal/bootstrap"
	"github.com/poolwright/poolwright/internal/cli/output"
	"github.com/poolwright/poolwright/internal/engine"
	"github.com/poolwright/poolwright/internal/kube"
	"github.com/poolwright/poolwright/internal/load"
	"github.com/poolwright/poolwright/internal/registry"
)

// options are the flags of every command that reads files and calls a cloud.
type options struct {
	files    files
	clusters clusters
	request  engine.Request
	timeout  time.Duration
	// checkImages lets the plan ask registries.
	checkImages bool
	// writes applies the timeout to each cloud operation. Without it, the timeout bounds the whole command.
	writes bool
	// noCloud says that only clusters are asked.
	noCloud bool
}

func (opts *options) addFlags(cmd *cobra.Command) {
	opts.files.addFlags(cmd)
	opts.clusters.addFlags(cmd)
	addSelectionFlags(cmd, &opts.files, &opts.request)
	usage := "time limit for the whole command"
	if opts.writes {
		usage = "longest wait for each cloud operation"
	}
	cmd.Flags().DurationVar(&opts.timeout, "timeout", 30*time.Minute, usage)
}

func (opts *options) check() error {
	return cmp.Or(checkTimeout(opts.timeout), opts.clusters.check())
}

// connectWithoutFiles serves a command that reads one cluster if it has no -f. It refuses the flags that need files.
func (opts *options) connectWithoutFiles(cmd *cobra.Command, needFiles ...string) (*kube.Client, error) {
	withFiles := append(parsedCommand(cmd), "-f", "pools.yaml")
	for _, flag := range needFiles {
		if cmd.Flags().Changed(flag) {
			problem := "--" + flag + " chooses among the files' pools, so it needs -f; without files, --context chooses the cluster"
			return nil, &usageError{problem, withFiles}
		}
	}
	if err := opts.check(); err != nil {
		return nil, err
	}
	client, err := opts.clusters.connectChosen()
	if kube.NoCluster(err) {
		return nil, &usageError{cmd.Name() + " needs a cluster or -f, and " + err.Error(), withFiles}
	}
	return client, err
}

func checkTimeout(timeout time.Duration) error {
	if timeout <= 0 {
		return fmt.Errorf("--timeout %s leaves no time; give a duration such as 10m", timeout)
	}
	return nil
}

// runner is what a command works with once its files are loaded.
type runner struct {
	engine   *engine.Engine
	request  engine.Request
	set      *load.Set
	connect  connectors
	progress *output.Progress
}

// run loads the files and, if they have no fault, does the work. Work
// must clear the progress display before it writes.
func (a *app) run(ctx context.Context, opts *options, work func(context.Context, *runner) error) error {
	if err := opts.check(); err != nil {
		return err
	}
	set, err := a.load(opts.files)
	if err != nil {
		return err
	}
	r := a.newRunner(set, opts.request, defaultConnectors(&opts.clusters))
	r.engine.Timeout = opts.timeout
	if opts.checkImages {
		r.request.ReadImages = registry.New(http.DefaultTransport).Read
	}
	defer r.progress.Clear()

	ctx, stop := untilSignal(ctx, func() {
		r.progress.Message("Stopping at a safe point. Press Ctrl-C again to end at once.")
	})
	defer stop()
	if opts.writes {
		ctx, stop = a.untilOutputCloses(ctx)
		defer stop()
	} else {
		withTimeout := withReadTimeout
		if opts.noCloud {
			withTimeout = withAnswerTimeout
		}
		var cancel context.CancelFunc
		ctx, cancel = withTimeout(ctx, opts.timeout)
		defer cancel()
	}
	return withPositions(set, withCause(ctx, work(ctx, r)))
}

// withReadTimeout bounds a command that only reads.
func withReadTimeout(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, timeout, fmt.Errorf("the cloud did not answer within %s; try again, or raise --timeout", timeout))
}

// withAnswerTimeout is withReadTimeout for a command that may be waiting for the cluster instead.
func withAnswerTimeout(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, timeout, fmt.Errorf("no answer came within %s; try again, or raise --timeout", timeout))
}

func (a *app) newRunner(set *load.Set, request engine.Request, connect connectors) *runner {
	request.Objects, request.Capacity = set.Objects(), true
	display := output.NewProgress(a.err)
	return &runner{
		engine: &engine.Engine{
			Open: connect.open, Connect: connect.cluster, Resources: kube.Resources, Progress: output.WithAdvice(display.Show),
			Version: releaseVersion(),
		},
		request:  request,
		set:      set,
		connect:  connect,
		progress: display,
	}
}

// defaultConnectors follow the user's environment and each cloud's own conventions.
func defaultConnectors(c *clusters) connectors {
	aws := &awsapi.Connector{}
	return connectors{
		aws: aws.Connect, google: gcpapi.Connect, spot: spotapi.Connect, cluster: c.connect,
		sources: bootstrap.Sources{LookupEnv: os.LookupEnv, Secret: c.secret},
		prices:  priceAccess{aws: aws.Config, google: gcpapi.SignIn},
	}
}

// withCause replaces each "context canceled" in err with the context's cause.
// Other errors stay, since they may report unfinished work.
func withCause(ctx context.Context, err error) error {
	if err == nil || ctx.Err() == nil {
		return err
	}
	cause := context.Cause(ctx)
	others := slices.DeleteFunc(split(err), func(err error) bool {
		return errors.Is(err, ctx.Err()) || errors.Is(err, cause)
	})
	return errors.Join(append([]error{cause}, others...)...)
}
