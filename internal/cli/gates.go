package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/poolwright/poolwright/internal/rollout"
)

// gateOptions are the flags that add to a roll's gates.
type gateOptions struct {
	verify, stopAfter string
}

const gatesHelp = `

A roll begins with one canary node, and waits for the workloads at each step. If they fail on
the new nodes, it rolls back and exits with 1. A --verify command has until --timeout, and is
given POOLWRIGHT_POOL, POOLWRIGHT_STAGE (canary or end) and POOLWRIGHT_NODES (the new ones).`

func (opts *gateOptions) addFlags(cmd *cobra.Command) {
	cmd.Long += gatesHelp
	cmd.Flags().StringVar(&opts.verify, "verify", "", "run this shell `command` after each canary and at the end, and roll back if it fails")
	cmd.Flags().StringVar(&opts.stopAfter, "stop-after", "", "stop each roll after its `canary`; rerun without this flag to continue")
}

func (opts *gateOptions) check(cmd *cobra.Command) error {
	// An unset variable in a pipeline must not turn a gate off.
	switch {
	case cmd.Flags().Changed("verify") && strings.TrimSpace(opts.verify) == "":
		return errors.New("--verify is empty; give a command, or leave the flag out")
	case cmd.Flags().Changed("stop-after") && opts.stopAfter != string(rollout.AfterCanary):
		return fmt.Errorf("--stop-after %q: a roll can only stop after its canary; pass --stop-after canary", opts.stopAfter)
	default:
		return nil
	}
}

// shownOutput is how many of a failed command's last lines go into the error.
const shownOutput = 10

// runVerify runs the user's command. What it is told goes in its environment, so that no name from the cluster is read by a shell.
func runVerify(ctx context.Context, command string, timeout time.Duration, pool string, stage rollout.Stage, newNodes []string) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	shell := shellCommand(ctx, command)
	shell.Env = append(os.Environ(),
		"POOLWRIGHT_POOL="+pool, "POOLWRIGHT_STAGE="+string(stage), "POOLWRIGHT_NODES="+strings.Join(newNodes, " "))
	shell.WaitDelay = time.Second // A child that it has left running may hold its output open.
	output, err := shell.CombinedOutput()
	if err == nil || errors.Is(err, exec.ErrWaitDelay) {
		return nil
	}
	if ctx.Err() != nil {
		err = fmt.Errorf("it did not end within the --timeout of %s", timeout)
	}
	when := map[rollout.Stage]string{rollout.AfterCanary: "after the canary", rollout.AtEnd: "at the end"}[stage]
	lines := strings.Split(strings.TrimSpace(strings.ReplaceAll(string(output), "\r\n", "\n")), "\n")
	last := strings.Join(lines[max(len(lines)-shownOutput, 0):], "\n")
	return errors.New(strings.TrimSpace(fmt.Sprintf("--verify failed %s: %v\n%s", when, err, last)))
}
