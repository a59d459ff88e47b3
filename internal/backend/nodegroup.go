package backend

import (
	"context"
	"errors"
	"slices"
	"time"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/hint"
	"github.com/poolwright/poolwright/internal/rollout/checkpoint"
)

// NodeGroup is a pool's instances, as primitives with no policy. Its methods
// are not called concurrently, and each can be cut off and called again. It must be comparable, as a pointer is.
type NodeGroup interface {
	// Observe reads the group afresh.
	Observe(ctx context.Context) (GroupStatus, error)

	// Scale changes the desired count, if it is still from, and raises the upper
	// bound if it must. It may cancel launches, but never ends an instance.
	Scale(ctx context.Context, from, to int) error

	// Terminate ends that very instance. With replace the cloud launches
	// another; without, the desired count falls by one. Already gone is success.
	// It calls confirm right before the request, stops at its error, and sends the
	// request once, since a pod may land on the node before a second try.
	Terminate(ctx context.Context, instance Instance, replace bool, confirm func(context.Context) error) error

	// PauseScaling stops the cloud from ending instances by itself. A Retiring
	// group also stops launching them. The group has a checkpoint.
	PauseScaling(ctx context.Context, phase checkpoint.Phase) error

	// AllowGrowth lets an autoscaler grow a group that was created empty, up to a
	// bound. Its scaling is otherwise still paused.
	AllowGrowth(ctx context.Context, upTo int) error

	// ResumeScaling undoes PauseScaling and sets the bounds, but the upper one
	// never below the desired count. It leaves paused whatever would end an
	// instance at once. The checkpoint stays, and PauseScaling may follow again.
	ResumeScaling(ctx context.Context, bounds Bounds) error

	// SaveCheckpoint stores the checkpoint, or deletes it if it is nil. Beside a
	// group's first checkpoint it stores the cloud's own settings that
	// ResumeScaling and Revert put back.
	SaveCheckpoint(ctx context.Context, c *checkpoint.Checkpoint) error

	// MarkForReplacement returns a mark for these instances. While the
	// checkpoint holds that mark, they are reported as outdated.
	MarkForReplacement(ctx context.Context, instances []Instance) (mark string, err error)

	// LaunchFailure returns the cloud's reason for the latest launch that
	// failed since the given time, or "".
	LaunchFailure(ctx context.Context, since time.Time) (string, error)
}

// IdleWaiter is a NodeGroup on which the cloud runs operations of its own.
type IdleWaiter interface {
	// WaitIdle returns once none is in flight. It fails for one that cannot be waited out.
	WaitIdle(ctx context.Context) error
}

// ScheduledScaler is a NodeGroup whose cloud scales it by a schedule, which PauseScaling pauses too.
type ScheduledScaler interface {
	// ScheduledCount returns the count that the schedule would have set last since then, or 0 if nothing fell due.
	ScheduledCount(ctx context.Context, since time.Time) (int, error)
}

// Reverter is a NodeGroup whose launch settings change while it has a checkpoint.
type Reverter interface {
	// Backup returns all that Apply is about to change, as it is now. It writes nothing.
	Backup(ctx context.Context) (Backup, error)

	// Revert puts back the settings of a backup, so that the file from before plans as
	// unchanged, but for bounds and outdated instances. With no backup it does what it can.
	// If good is not zero, the group must then launch what it did when it launched that
	// instance. Afterwards, the instances launched from the abandoned settings are Earlier.
	Revert(ctx context.Context, backup []byte, good Instance) error
}

// Backup is a group's settings. It is stored, so later releases must be able to read it.
type Backup struct {
	Data []byte
	// Secret says that it may hold a secret, such as user data.
	Secret bool
}

// ErrCannotRevert means that Revert has no way to make the group launch what it did.
var ErrCannotRevert = errors.New("what the pool launched before is not known")

// GroupStatus is a node group at one moment.
type GroupStatus struct {
	Instances []Instance
	// Desired is the number of instances that the cloud is keeping.
	Desired int
	Bounds  Bounds
	// Checkpoint is nil unless a rollout is unfinished.
	Checkpoint *checkpoint.Checkpoint
	// Rebalances says that once scaling resumes, the cloud ends instances to even out the zones.
	Rebalances bool
}

// Bounds are the fewest and the most nodes that a pool may have.
type Bounds = checkpoint.Bounds

// BoundsOf returns the bounds of a size that has its defaults.
func BoundsOf(size v1.Size) Bounds { return Bounds{Min: int(size.Min), Max: int(*size.Max)} }

// ErrNoCheckpoint means that a rollout's checkpoint was deleted while it ran.
var ErrNoCheckpoint = hint.Retry.Errorf("someone else ended the rollout")

// ErrTerminating means that Terminate was interrupted after the cloud had accepted the request.
var ErrTerminating = errors.New("stopped waiting for an instance to be terminated")

// ErrNewNode means that a pool which was empty when it was planned now has a node to drain.
var ErrNewNode = hint.Retry.Errorf("a node has appeared since the plan was made")

// FirstSeen tells which instances are Earlier, for a cloud that does not say
// what labels an instance was launched with. The zero value is ready.
type FirstSeen struct{ ids []string }

// SetEarlier marks the instances that were there at its first call. When some
// are marked for replacement, the others were launched by this rollout.
func (f *FirstSeen) SetEarlier(status *GroupStatus) {
	if f.ids == nil {
		f.ids = append([]string{}, IDs(status.Instances)...)
	}
	for i, instance := range status.Instances {
		status.Instances[i].Earlier = slices.Contains(f.ids, instance.ID) && (instance.Outdated || !status.Checkpoint.Marked())
	}
}
