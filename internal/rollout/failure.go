package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/health"
	"github.com/poolwright/poolwright/internal/hint"
	"github.com/poolwright/poolwright/internal/progress"
	"github.com/poolwright/poolwright/internal/redact"
)

// Failure is a gate that failed.
type Failure struct {
	health.Problem
	// Events are the last of the pod, or of its workload.
	Events []string
}

func (f *Failure) Error() string {
	if len(f.Events) == 0 {
		return f.String()
	}
	return f.String() + "; its last events:\n" + strings.Join(f.Events, "\n")
}

// Summary implements redact.Summarizer. It leaves out the events, which may quote a probe's
// answer, and all lines but the first, which are the output of the user's command.
func (f *Failure) Summary() string {
	first, _, _ := strings.Cut(f.String(), "\n")
	return first
}

// Hint implements hint.Hinter.
func (f *Failure) Hint() hint.Hint {
	if f.Workload == "" || f.NewNodesAtFault {
		return hint.Hint{}
	}
	return hint.Hint{Kind: hint.Allow, Allowance: string(v1.Unhealthy) + ":" + f.Workload}
}

// NewNodesFailed reports whether an error is a Failure for which the rollout should go back.
func NewNodesFailed(err error) bool {
	failure, ok := errors.AsType[*Failure](err)
	return ok && failure.NewNodesAtFault
}

func (r *run) failure(ctx context.Context, problem health.Problem) error {
	// Where the new nodes are of the old kind, there is nothing to go back to.
	problem.NewNodesAtFault = problem.NewNodesAtFault && r.Record.Replacing && !r.goingBack
	failure := &Failure{Problem: problem, Events: r.Cluster.LastEvents(ctx, problem.Workload, problem.Pod)}
	r.notifyFailure(failure)
	return failure
}

// checkGates returns the failure of any gate that watches from beginning to end.
func (r *run) checkGates(ctx context.Context, v view) error {
	gate := health.Worse(r.monitor.NewPods(), r.newNodes.gate())
	if gate.State == health.Fail {
		return r.failure(ctx, gate.Problem)
	}
	// A successor is asked for a drained node's replacement only later in this pass.
	launching := v.launching() || v.total() < r.totalNeeded(v)
	if !launching {
		r.allLaunched = time.Now()
	}
	// Workloads may be waiting for a node that is on its way, so that gets its time first.
	launchOverdue := time.Since(r.allLaunched) > 2*r.Settings.ReadyTimeout.Duration
	gate = r.monitor.Recovered(anyNode)
	switch {
	case gate.State != health.Fail || r.awaitsReplacementNode(v, gate.Problem):
		return nil
	case !launching:
		return r.failure(ctx, gate.Problem)
	case launchOverdue:
		return fmt.Errorf("%s, and %w", r.whyStuck(ctx, v), r.failure(ctx, gate.Problem))
	default:
		return nil
	}
}

// awaitsReplacementNode reports a Pending pod in a roll with no surge, whose next node comes only after a drain that still has time.
func (r *run) awaitsReplacementNode(v view, problem health.Problem) bool {
	hasTime := func(d *drain) bool { return time.Since(d.began) < d.options.Timeout }
	pending := problem.Pod != "" && problem.Node == ""
	return pending && r.launchesAfterDrain(v) && slices.ContainsFunc(r.drains.list, hasTime)
}

func anyNode(string) bool { return true }

// checkProgress fails a rollout in which nothing has happened for too long.
func (r *run) checkProgress(ctx context.Context, v view) error {
	timeout, idle := r.Settings.ReadyTimeout.Duration, time.Since(r.lastProgress)
	// A later node gets its full time, unless the cloud keeps replacing it before that is up.
	if idle <= timeout || (v.canaryPassed && r.newNodes.awaited() && idle <= 2*timeout) {
		return nil
	}
	canaryNeverCame := !v.canaryPassed && len(v.ready(v.new)) == 0 && v.launching()
	if !canaryNeverCame {
		what := fmt.Sprintf("no progress for %s", timeout)
		return redact.WithSummary(fmt.Errorf("%s: %s", what, r.whyStuck(ctx, v)), what)
	}
	// Why it is stuck may quote the cloud.
	problem, summary := health.Problem{Reason: r.whyStuck(ctx, v), NewNodesAtFault: true}, "the cloud launched none"
	if len(v.new) > 0 {
		problem = v.usable[v.new[0].ID].Problem
		summary = problem.String()
	} else {
		r.canary.node = "" // It has gone, and no event is to quote the cloud.
	}
	what := fmt.Sprintf("no new node became usable within %s", timeout)
	return redact.WithSummary(fmt.Errorf("%s: %w", what, r.failure(ctx, problem)), what+": "+summary)
}

// verify is the user's own gate.
func (r *run) verify(ctx context.Context, v view, stage Stage) error {
	if r.Gates.Verify == nil {
		return nil
	}
	r.Progress.Send(progress.Event{Stage: "verifying"})
	err := r.Gates.Verify(ctx, stage, v.names(v.new))
	r.lastProgress = time.Now()
	if err == nil || ctx.Err() != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return r.failure(ctx, health.Problem{Reason: err.Error(), NewNodesAtFault: true})
}
