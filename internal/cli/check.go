package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/checker"
	"github.com/poolwright/poolwright/internal/cli/output"
	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/plural"
	"github.com/poolwright/poolwright/internal/registry"
	"github.com/poolwright/poolwright/internal/source"
	"github.com/poolwright/poolwright/internal/source/drain"
)

// checkOptions are the flags of check and of each command below it.
type checkOptions struct {
	cluster     clusterReader
	snapshot    snapshotFlag
	format      formatFlag
	allow       v1.Allowances
	allowFiles  []string
	checkImages bool
	commentFile string
	prices      pricesFlag
	timeout     time.Duration
	// separately judges each change as if it were the only one.
	separately bool
	// noCluster is for changes that can touch no pod.
	noCluster bool
}

func (opts *checkOptions) addFlags(cmd *cobra.Command) {
	opts.cluster.addFlags(cmd)
	opts.snapshot.addFlags(cmd)
	opts.format.addFlags(cmd, output.Text, output.JSON, output.Markdown, output.HTML)
	flags := cmd.Flags()
	flags.Var(allowFlag{&opts.allow}, "allow", "accept a blocker or silence a warning, as `CODE[:OBJECT]`; repeatable")
	flags.StringArrayVar(&opts.allowFiles, "allow-file", nil, "read --allow values from this `path`, one on each line; repeatable")
	addCheckImagesFlag(cmd, &opts.checkImages)
	opts.prices.addFlags(cmd)
	flags.StringVar(&opts.commentFile, "comment-file", "", "also write Markdown to this `path`, cut to fit a comment on a pull request")
	flags.DurationVar(&opts.timeout, "timeout", 5*time.Minute, "longest wait for the cluster and the cloud")
}

// changeReader returns a tool's changes of nodes.
type changeReader func(context.Context, *cluster.Snapshot) ([]source.Change, error)

func (a *app) check() *cobra.Command {
	opts := checkOptions{separately: true}
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Say what a change of nodes would do to the pods, whichever tool makes it",
		Long: `Check says whether the nodes of each node group could be replaced today, and what stands in the
way. Its subcommands each check one change. None needs a pool file or changes the cluster.
The kubeconfig needs the read-only role in deploy/rbac/plan.yaml.

Exit status: 0 no blocker; 3 blockers; 1 an error, or a change of nodes that could not be checked.`,
		Example: `  poolwright check
  terraform show -json tfplan | poolwright check terraform -`,
		Args:                       a.noSubcommand,
		SuggestionsMinimumDistance: 2,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.runCheck(cmd, &opts, func(_ context.Context, s *cluster.Snapshot) ([]source.Change, error) { return drain.EachGroup(s) })
		},
	}
	opts.addFlags(cmd)
	cmd.AddCommand(
		a.checkTerraform(),
		a.checkKarpenter(),
		a.checkDrain(),
		a.checkZone(),
	)
	return cmd
}

// runCheck reads the cluster, has read describe the changes, and prints the verdict.
func (a *app) runCheck(cmd *cobra.Command, opts *checkOptions, read changeReader) error {
	fromFiles, err := readAllowances(opts.allowFiles)
	err = errors.Join(err, opts.prices.load(cmd))
	if err := errors.Join(err, opts.format.check(cmd), checkAllowances(opts.allow), checkTimeout(opts.timeout)); err != nil {
		return err
	}
	if err := a.loadSnapshot(cmd, &opts.snapshot); err != nil {
		return err
	}
	running, stop := untilSignal(cmd.Context(), func() {})
	defer stop()
	ctx, cancel := withAnswerTimeout(running, opts.timeout)
	defer cancel()

	request := checker.Request{Separately: opts.separately, Allow: append(fromFiles, opts.allow...)}
	if opts.checkImages {
		request.ReadImages = registry.New(http.DefaultTransport).Read
	}
	if request.Snapshot, err = opts.readCluster(ctx); err != nil {
		return withCause(ctx, err)
	}
	costs := opts.prices.start(ctx, ownPriceAccess())
	defer costs.Close()
	costs.prefetchNodes(request.Snapshot)
	if request.Changes, err = read(ctx, request.Snapshot); err != nil {
		return withCause(ctx, err)
	}
	// A large cluster's simulation takes a while, and Ctrl-C must not wait for it.
	judged := make(chan *plan.Plan, 1)
	go func() { judged <- checker.Check(ctx, request) }()
	var result *plan.Plan
	select {
	case result = <-judged:
	case <-running.Done():
		return context.Cause(running)
	}
	result.SnapshotAge = opts.snapshot.age
	unpriced := costs.add(result)
	if err := writeComment(opts.commentFile, result); err != nil {
		return err
	}
	return a.printCheck(opts.format.value, result, unpriced)
}

func (opts *checkOptions) readCluster(ctx context.Context) (*cluster.Snapshot, error) {
	switch {
	case opts.snapshot.loaded != nil:
		return opts.snapshot.loaded, nil
	case opts.noCluster:
		return &cluster.Snapshot{}, nil
	}
	return opts.cluster.read(ctx)
}

func (a *app) printCheck(format output.Format, result *plan.Plan, unpriced string) error {
	if err := a.out.Check(format, result); err != nil {
		return err
	}
	a.err.Message(unpriced)
	if format == output.Text {
		a.printAllowances(result)
	}
	switch {
	case result.Unchecked() > 0: // This comes first, or allowing the blockers would be taken for all that is needed.
		return fmt.Errorf("%s of nodes could not be checked; supply what the result names, or pass --allow not-checked",
			plural.Count(result.Unchecked(), "change"))
	case result.Blockers() > 0:
		return exitStatus(exitBlocked)
	}
	return nil
}
