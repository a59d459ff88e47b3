package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/cli/output"
	"github.com/poolwright/poolwright/internal/engine"
	"github.com/poolwright/poolwright/internal/plan"
)

// planOptions are the flags that shape a plan. The plan command takes them all,
// so that it can show exactly what apply would do.
type planOptions struct {
	options
	format   formatFlag
	detailed bool
	prices   pricesFlag
	// snapshot is a flag of the plan command alone.
	snapshot snapshotFlag
}

func (opts *planOptions) addFlags(cmd *cobra.Command) {
	opts.options.addFlags(cmd)
	formats := []output.Format{output.Text, output.JSON, output.Markdown}
	if !opts.writes { // A page that a failed apply left behind would still show its plan's verdict.
		formats = append(formats, output.HTML)
	}
	opts.format.addFlags(cmd, formats...)
	flags := cmd.Flags()
	if !opts.request.Roll {
		flags.BoolVar(&opts.request.Prune, "prune", false, "also delete this owner's pools that the files no longer name")
		flags.BoolVar(&opts.request.Adopt, "adopt", false, "take over pools that Poolwright does not manage yet, or another owner's")
		flags.BoolVar(&opts.request.NoRoll, "no-roll", false, "leave outdated nodes running")
	}
	addDrainFlags(cmd, &opts.request)
	flags.BoolVar(&opts.request.DeleteUnready, "delete-unready", false,
		"on outdated nodes, delete unready pods whose budget refuses their eviction")
	flags.BoolVar(&opts.request.IgnoreWindow, "ignore-window", false, "drain nodes outside their pools' maintenance windows too")
	addCheckImagesFlag(cmd, &opts.checkImages)
	opts.prices.addFlags(cmd)
	flags.BoolVar(&opts.detailed, "detailed-exitcode", false, "exit with 2 if changes are pending, and 3 if they are blocked")
}

func addCheckImagesFlag(cmd *cobra.Command, value *bool) {
	cmd.Flags().BoolVar(value, "check-images", false, "ask registries whether container images are built for the new nodes' platform")
}

func addDrainFlags(cmd *cobra.Command, request *engine.Request) {
	cmd.Flags().BoolVar(&request.NoDrain, "no-drain", false, "work without the cluster, terminating nodes with their pods on them")
	cmd.Flags().StringSliceVar((*[]string)(&request.Allow), "allow", nil,
		"accept a blocker or silence a warning, as `CODE[:OBJECT]`; unhealthy:OBJECT skips a workload's health gates; repeatable")
}

func (opts *planOptions) check(cmd *cobra.Command) error {
	return errors.Join(opts.format.check(cmd), checkAllowances(opts.request.Allow), opts.prices.load(cmd))
}

func checkAllowances(allowances v1.Allowances) error {
	var errs []error
	for _, allowance := range allowances {
		if fault := v1.CheckAllowance(allowance); fault != nil {
			errs = append(errs, fmt.Errorf("--allow: %s; %s", fault.Cause, fault.Fix))
		}
	}
	return errors.Join(errs...)
}

func (a *app) plan() *cobra.Command {
	var opts planOptions
	cmd := &cobra.Command{
		Use:   "plan -f PATH",
		Short: "Show what apply would change",
		Long: "Plan compares the files with the cloud, and shows each difference and what it does to the nodes\n" +
			"and their pods. It writes nothing. Without --detailed-exitcode, even a blocked plan exits with 0.",
		Example: `  poolwright plan -f pools/
  poolwright plan -f pools/ -o markdown --detailed-exitcode > comment.md
  poolwright plan -f pools/ -o html > plan.html`,
		SuggestFor: []string{"diff", "preview"},
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := opts.check(cmd); err != nil {
				return err
			}
			if err := a.loadSnapshot(cmd, &opts.snapshot); err != nil {
				return err
			}
			opts.clusters.offline = opts.snapshot.loaded != nil
			return a.run(cmd.Context(), &opts.options, func(ctx context.Context, r *runner) error {
				return a.runPlan(ctx, r, &opts)
			})
		},
	}
	opts.addFlags(cmd)
	opts.snapshot.addFlags(cmd)
	cmd.Flags().BoolVar(&opts.request.Destroy, "destroy", false, "show what destroy would do")
	return cmd
}

func (opts *planOptions) plan(ctx context.Context, r *runner) (*plan.Plan, error) {
	if opts.snapshot.loaded != nil {
		return r.engine.PlanFromSnapshot(ctx, r.request, opts.snapshot.loaded)
	}
	return r.engine.Plan(ctx, r.request)
}

func (a *app) runPlan(ctx context.Context, r *runner, opts *planOptions) error {
	costs := opts.prices.start(ctx, r.connect.prices)
	defer costs.Close()
	costs.prefetchPools(r.request)
	p, incomplete := opts.plan(ctx, r)
	r.progress.Clear()
	if p == nil {
		return incomplete
	}
	p.SnapshotAge = opts.snapshot.age
	unpriced := costs.add(p)
	if err := a.out.Plan(opts.format.value, p); err != nil {
		return err
	}
	a.err.Message(unpriced)
	if opts.format.value == output.Text {
		a.printAllowances(p)
	}
	switch {
	case incomplete != nil:
		return incomplete
	case opts.detailed && p.Blockers() > 0:
		return exitStatus(exitBlocked)
	case opts.detailed && p.Pending():
		return exitStatus(exitPending)
	}
	return nil
}

// printAllowances gives the flags that accept a plan's blockers, on a line that can be pasted.
func (a *app) printAllowances(p *plan.Plan) {
	var flags []string
	for _, allowance := range p.Allowances() {
		flags = append(flags, "--allow "+shellQuote(output.Sanitize(allowance)))
	}
	if len(flags) > 0 {
		a.err.Message("To go on regardless, add:\n  " + strings.Join(flags, " ") + "\n")
	}
}
