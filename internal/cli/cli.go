// Package cli is the poolwright command: flags in, results and an exit status out.
//
// Results go to standard output; progress, questions and errors go to standard
// error. A command is a method of app, listed in root. One that talks to a
// cloud takes the flags in options, and does its work inside app.run.
package cli

import (
	"context"
	"errors"
	"io"
	"os"
	"strconv"
	"sync"

	"github.com/spf13/cobra"

	"github.com/poolwright/poolwright/internal/cli/output"
	"github.com/poolwright/poolwright/internal/engine"
)

// The exit statuses.
const (
	exitDone    = 0
	exitError   = 1
	exitPending = 2
	exitBlocked = 3
)

// exitStatus is the error of a command that has already printed its result, and only sets the exit status.
type exitStatus int

func (s exitStatus) Error() string { return "exit status " + strconv.Itoa(int(s)) }

// app is one run of the program.
type app struct {
	args     []string
	stdin    io.Reader
	out, err output.Stream
	// outputClosed is closed once a write has found no reader on either of those.
	outputClosed chan struct{}
}

// Main runs a command line, and returns the exit status. The program is the name or path that it was started by.
func Main(program string, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	a := &app{
		args:  append([]string{}, args...), // Given nil, cobra would read os.Args.
		stdin: stdin,
		out:   output.Detect(stdout, os.Getenv),
		err:   output.Detect(stderr, os.Getenv),

		outputClosed: make(chan struct{}),
	}
	a.out.OnClosed = sync.OnceFunc(func() { close(a.outputClosed) })
	a.err.OnClosed = a.out.OnClosed
	root := a.root()
	a.adaptToProgram(root, program)
	return a.finish(root.ExecuteContext(context.Background()))
}

// finish reports a command's error, and returns its exit status.
func (a *app) finish(err error) int {
	if err == nil {
		return exitDone
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	a.report(err)
	if errors.Is(err, engine.ErrBlocked) {
		return exitBlocked
	}
	return exitError
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "poolwright",
		Short: "Change Kubernetes worker nodes without an outage",
		Long: `Poolwright checks what a change of Kubernetes worker nodes will do to your pods, whichever
tool makes it. It can also make the change itself, with the workloads up.

Exit status: 0 done; 1 error; 2 changes pending (with --detailed-exitcode, or outside a
maintenance window); 3 blocked by findings, with nothing written.`,
		Example: `  poolwright check                       # could each node group be replaced today? Only reads
  poolwright check terraform plan.json   # what would this plan do to the pods?
  poolwright demo                        # see it work, with no account or cluster`,
		SilenceErrors: true,
		SilenceUsage:  true,
		// A mistyped command should be reported, not the flags that follow it.
		Args:                       cobra.ArbitraryArgs,
		FParseErrWhitelist:         cobra.FParseErrWhitelist{UnknownFlags: true},
		SuggestionsMinimumDistance: 2,
		RunE:                       a.noCommand,
	}
	root.SetArgs(a.args)
	root.SetIn(a.stdin)
	root.SetOut(a.out)
	root.SetErr(a.err)
	root.SetFlagErrorFunc(a.flagError)
	// Cobra's own flag needs a template to change its wording, and running any
	// template makes the linker keep every method of every SDK.
	root.Flags().BoolP(versionFlag, "v", false, "print the version")

	addGroup(root, "Check any tool's change of nodes:", a.check(), a.snapshot())
	addGroup(root, "Manage node pools from files:",
		a.validate(), a.plan(), a.apply(), a.roll(), a.rollback(), a.abort(), a.destroy(), a.status(), a.history(),
		a.pin(), a.upgrade(), a.controller())
	addGroup(root, "Migrate from and to other tools:", a.importCommand(), a.convert(), a.release(), a.render())
	addGroup(root, "Learn and try:", a.demo(), a.sandbox(), a.explain(), a.schema())
	root.AddCommand(a.version(), a.completion())
	return root
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, command := range commands {
		command.GroupID = title
	}
	root.AddCommand(commands...)
}
