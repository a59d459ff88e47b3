package cli

import (
	"bufio"
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/poolwright/poolwright/internal/cli/output"
	"github.com/poolwright/poolwright/internal/engine"
	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/rollout"
)

// applyOptions are the flags of a command that makes a plan and applies it.
type applyOptions struct {
	planOptions
	gates gateOptions
	yes   bool
}

func (a *app) apply() *cobra.Command {
	return a.applyCommand(&applyOptions{}, &cobra.Command{
		Use:   "apply -f PATH",
		Short: "Make the cloud match the files",
		Long: "Apply shows the plan, asks, makes the changes and reads them back. If it is interrupted,\n" +
			"running it again finishes the work.",
		Example: `  poolwright apply -f pools/
  poolwright apply -f pools/ --yes --expect "$REVIEWED_DIGEST"
  poolwright apply -f pools/ --verify ./smoke-test.sh --stop-after canary`,
		SuggestFor: []string{"create", "update", "up", "deploy"},
	})
}

func (a *app) destroy() *cobra.Command {
	var opts applyOptions
	opts.request.Destroy = true
	return a.applyCommand(&opts, &cobra.Command{
		Use:        "destroy -f PATH",
		Short:      "Delete the pools that the files name",
		Long:       "Destroy shows the plan, asks, drains the pools' nodes and deletes the pools. To see the plan\nalone, use plan --destroy.",
		Example:    "  poolwright destroy -f pools/ --pool batch",
		SuggestFor: []string{"delete", "remove", "rm", "down"},
	})
}

// applyCommand gives cmd the flags and the behaviour that apply, destroy and roll share.
func (a *app) applyCommand(opts *applyOptions, cmd *cobra.Command) *cobra.Command {
	opts.writes = true
	opts.addFlags(cmd)
	cmd.Flags().BoolVarP(&opts.yes, "yes", "y", false, "do not ask")
	cmd.Flags().StringVar(&opts.request.Expect, "expect", "", "refuse any plan but the one with this `digest`")
	if opts.request.Destroy {
		cmd.Flags().Lookup("no-roll").Hidden = true // It does nothing here, but scripts may pass it.
	} else {
		opts.gates.addFlags(cmd)
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		// An unset variable in a pipeline must not turn the check off.
		if cmd.Flags().Changed("expect") && opts.request.Expect == "" {
			return errors.New("--expect is empty; give the digest that plan printed")
		}
		if err := errors.Join(opts.check(cmd), opts.gates.check(cmd)); err != nil {
			return err
		}
		opts.request.StopAfterCanary = opts.gates.stopAfter != ""
		if opts.gates.verify != "" {
			opts.request.Verify = func(ctx context.Context, pool string, stage rollout.Stage, newNodes []string) error {
				return runVerify(ctx, opts.gates.verify, opts.timeout, pool, stage, newNodes)
			}
		}
		return a.run(cmd.Context(), &opts.options, func(ctx context.Context, r *runner) error {
			return a.runApply(ctx, r, opts)
		})
	}
	return cmd
}

func (a *app) runApply(ctx context.Context, r *runner, opts *applyOptions) error {
	costs := opts.prices.start(ctx, r.connect.prices)
	defer costs.Close()
	costs.prefetchPools(r.request)
	applied, err := r.engine.Apply(ctx, r.request, func(p *plan.Plan, proceed bool) error {
		unpriced := costs.add(p)
		r.progress.Clear()
		if err := a.out.Plan(opts.format.value, p); err != nil {
			return err
		}
		a.err.Message(unpriced)
		if !proceed {
			return nil
		}
		if !opts.yes {
			if err := a.confirm(ctx, opts, p); err != nil {
				return err
			}
		}
		a.err.Message("\n")
		return nil
	})
	r.progress.Clear()
	if errors.Is(err, engine.ErrBlocked) {
		a.report(err)
		a.printAllowances(applied)
		return exitStatus(exitBlocked)
	}
	stopped := engine.Stopped(err)
	if _, waits := errors.AsType[*rollout.WindowClosed](err); waits {
		a.reportWindows(err, r.request.Roll && len(slices.DeleteFunc(applied.InOrder(), unchanged)) > 1)
		return exitStatus(exitPending)
	}
	if !stopped && (err != nil || !applied.Pending()) {
		return err
	}
	outcome, pending := output.Outcome(applied, r.request.NoRoll)
	if errors.Is(err, engine.ErrLaterWavesLeft) {
		outcome, pending = stoppedBetweenWaves, true
	} else if stopped {
		outcome, pending = stoppedAfterCanary, true
	}
	a.err.Message(a.err.Paint(output.Bold, outcome) + "\n")
	if pending && opts.detailed {
		return exitStatus(exitPending)
	}
	return nil
}

func unchanged(r plan.Resource) bool { return r.Action == plan.None }

// reportWindows says when each pool that has stopped can go on.
func (a *app) reportWindows(stops error, rollsSeveral bool) {
	for _, stop := range split(stops) {
		a.err.Message(output.Sanitize(stop.Error()) + "\n")
	}
	advice := "Stopped, with changes pending. Run the same command then, or pass --ignore-window."
	if rollsSeveral { // Nothing shows that a pool has had its roll.
		advice = "Stopped, with pools left to roll. Name only those then, with --pool or --cluster, or the finished ones are rolled again."
	}
	a.err.Message(a.err.Paint(output.Bold, advice) + "\n")
}

const stoppedBetweenWaves = "Stopped before the next wave. This one is done, since its canaries were all of its nodes. " +
	"Run the same command without --stop-after to go on."

const stoppedAfterCanary = "Stopped after the canary. Run the same command without --stop-after to go on, " +
	"or poolwright rollback to go back."

var errDeclined = errors.New("the answer was not yes, so nothing was changed")

// confirm asks whether to go on. It returns nil only if a person said yes.
func (a *app) confirm(ctx context.Context, opts *applyOptions, p *plan.Plan) error {
	const refusal = "nothing was changed, because there is no way to ask: standard input "
	file, isFile := a.stdin.(*os.File)
	switch {
	case opts.files.useStdin():
		return &usageError{refusal + "holds the files; pass --yes", a.commandLine("--yes")}
	case !isFile || !term.IsTerminal(int(file.Fd())):
		return &usageError{refusal + "is not a terminal; pass --yes", a.commandLine("--yes")}
	}
	// With standard output redirected, the user has not seen the plan yet.
	if !a.out.IsTerminal() {
		if err := a.err.Plan(output.Text, p); err != nil {
			return err
		}
	}
	question := "Apply this plan?"
	if opts.request.Destroy {
		question = "Delete these pools?"
	}
	a.err.Message("\n" + a.err.Paint(output.Bold, question) + " [y/N] ")
	answers := make(chan string, 1)
	go func() {
		lines := bufio.NewScanner(file)
		lines.Scan()
		answers <- strings.ToLower(strings.TrimSpace(lines.Text()))
	}()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case answer := <-answers:
		if answer != "y" && answer != "yes" {
			return errDeclined
		}
		return nil
	}
}
