package cli

import (
	"bufio"
	"context"
	"errors"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/poolwright/poolwright/internal/cli/output"
	"github.com/poolwright/poolwright/internal/plan"
)

// applyJob is a job that makes a plan and carries it out.
type applyJob struct {
	planJob
	yes bool
}

func (a *app) apply() *cobra.Command {
	return a.applying(&applyJob{}, &cobra.Command{
		Use:   "apply -f PATH",
		Short: "Make the cloud match the files",
		Long:  "Apply shows the plan, asks, makes the changes and reads them back. If it is cut short,\nrunning it again finishes the work.",
		Example: `  poolwright apply -f pools/
  poolwright apply -f pools/ --yes --expect "$REVIEWED_DIGEST"`,
		SuggestFor: []string{"create", "update", "up", "deploy"},
	})
}

func (a *app) destroy() *cobra.Command {
	var j applyJob
	j.request.Destroy = true
	return a.applying(&j, &cobra.Command{
		Use:        "destroy -f PATH",
		Short:      "Delete the pools that the files name",
		Long:       "Destroy shows the plan, asks, and deletes the pools with their nodes. To see the plan\nalone, use plan --destroy.",
		Example:    "  poolwright destroy -f pools/ --pool batch",
		SuggestFor: []string{"delete", "remove", "rm", "down"},
	})
}

// applying makes cmd a command that carries out the job's plan.
func (a *app) applying(j *applyJob, cmd *cobra.Command) *cobra.Command {
	j.writes = true
	j.addFlags(cmd)
	cmd.Flags().BoolVarP(&j.yes, "yes", "y", false, "do not ask")
	cmd.Flags().StringVar(&j.request.Expect, "expect", "", "refuse any plan but the one with this `digest`")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		// An unset variable in a pipeline must not turn the check off.
		if cmd.Flags().Changed("expect") && j.request.Expect == "" {
			return errors.New("--expect is empty; give the digest that plan printed")
		}
		if err := j.check(cmd); err != nil {
			return err
		}
		return a.run(cmd.Context(), &j.job, func(ctx context.Context, r *runner) error {
			return a.carryOut(ctx, r, j)
		})
	}
	return cmd
}

func (a *app) carryOut(ctx context.Context, r *runner, j *applyJob) error {
	applied, err := r.engine.Apply(ctx, r.request, func(p *plan.Plan, proceed bool) error {
		r.progress.Clear()
		if err := a.out.Plan(j.format.value, p); err != nil {
			return err
		}
		if !proceed {
			return nil
		}
		if !j.yes {
			if err := a.confirm(ctx, j, p); err != nil {
				return err
			}
		}
		a.err.Tell("\n")
		return nil
	})
	r.progress.Clear()
	if err != nil || !applied.Pending() {
		return err
	}
	outcome, pending := output.Outcome(applied, r.request.NoRoll)
	a.err.Tell(a.err.Paint(output.Bold, outcome) + "\n")
	if pending && j.detailed {
		return exitStatus(exitPending)
	}
	return nil
}

var errDeclined = errors.New("the answer was not yes, so nothing was changed")

// confirm asks whether to go on. It returns nil only if a person said yes.
func (a *app) confirm(ctx context.Context, j *applyJob, p *plan.Plan) error {
	const refusal = "nothing was changed, because there is no way to ask: standard input "
	file, isFile := a.stdin.(*os.File)
	switch {
	case j.files.useStdin():
		return &mistake{refusal + "holds the files; pass --yes", a.typedCommand("--yes")}
	case !isFile || !term.IsTerminal(int(file.Fd())):
		return &mistake{refusal + "is not a terminal; pass --yes", a.typedCommand("--yes")}
	}
	// Nobody should be asked about a plan that went into a file.
	if !a.out.IsTerminal() {
		if err := a.err.Plan(output.Text, p); err != nil {
			return err
		}
	}
	question := "Apply this plan?"
	if j.request.Destroy {
		question = "Delete these pools?"
	}
	a.err.Tell("\n" + a.err.Paint(output.Bold, question) + " [y/N] ")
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
