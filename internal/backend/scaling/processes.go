package scaling

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/lists"
)

const (
	// LaunchProcess is the process that starts instances.
	LaunchProcess    = "Launch"
	rebalanceProcess = "AZRebalance"
	scheduleProcess  = "ScheduledActions"
	// pausedTag says that we keep rebalancing suspended outside any rollout,
	// because AWS would at once terminate a node with no drain.
	pausedTag = v1.Group + "/paused"
)

// terminatingProcesses let AWS choose nodes to terminate, so a rollout suspends them.
// A surge lowers a group's average load, which would trip a scaling policy.
var terminatingProcesses = []string{rebalanceProcess, "AlarmNotification", scheduleProcess}

// pausedProcesses are all those that a rollout may suspend.
var pausedProcesses = append([]string{LaunchProcess}, terminatingProcesses...)

func (g *Group) suspended() []string {
	var names []string
	for _, process := range g.SuspendedProcesses {
		names = append(names, aws.ToString(process.ProcessName))
	}
	return names
}

// SuspendedByOthers returns the suspensions that are not ours to lift.
func (g *Group) SuspendedByOthers() []string {
	return slices.DeleteFunc(g.suspended(), func(process string) bool {
		byRollout := g.Checkpoint != nil && slices.Contains(pausedProcesses, process) && !slices.Contains(g.Checkpoint.Suspended, process)
		return byRollout || (process == rebalanceProcess && g.RebalancingPaused())
	})
}

// Suspend stops those of the processes that still run.
func (g *Group) Suspend(ctx context.Context, processes ...string) error {
	processes = lists.Without(processes, g.suspended())
	// An empty list would suspend everything.
	if len(processes) == 0 {
		return nil
	}
	input := &autoscaling.SuspendProcessesInput{AutoScalingGroupName: &g.Name, ScalingProcesses: processes}
	_, err := g.clients.AutoScaling.SuspendProcesses(ctx, input)
	return err
}

// resume lifts those of the suspensions that are ours.
func (g *Group) resume(ctx context.Context, processes ...string) error {
	ours := lists.Without(g.suspended(), g.SuspendedByOthers())
	processes = lists.Common(processes, ours)
	if len(processes) == 0 {
		return nil
	}
	input := &autoscaling.ResumeProcessesInput{AutoScalingGroupName: &g.Name, ScalingProcesses: processes}
	_, err := g.clients.AutoScaling.ResumeProcesses(ctx, input)
	return err
}

// AllowLaunches lifts our own suspension of launches, if there is one.
func (g *Group) AllowLaunches(ctx context.Context) error { return g.resume(ctx, LaunchProcess) }

// Warnings names the settings that Poolwright leaves alone, and that a user may have forgotten.
func (g *Group) Warnings() []string {
	var notes []string
	if slices.Contains(g.SuspendedByOthers(), LaunchProcess) {
		notes = append(notes, "the group's Launch process is suspended, so it starts no nodes")
	}
	if g.MaxInstanceLifetime != nil && *g.MaxInstanceLifetime > 0 {
		notes = append(notes, "the group has a maximum instance lifetime, at which AWS ends nodes with no drain")
	}
	return notes
}
