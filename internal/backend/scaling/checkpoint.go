package scaling

import (
	"context"
	"strings"
	"time"

	"github.com/poolwright/poolwright/internal/backend/launch"
	"github.com/poolwright/poolwright/internal/backend/tagcodec"
	"github.com/poolwright/poolwright/internal/lists"
	"github.com/poolwright/poolwright/internal/rollout/checkpoint"
)

// StoredCheckpoint is a rollout's checkpoint, and the group's settings from before it.
type StoredCheckpoint struct {
	checkpoint.Checkpoint
	// Suspended lists those of the pausedProcesses that someone else had already suspended.
	Suspended []string
	// Launch is what the group launched, in the backend's own fields.
	Launch tagcodec.Fields
}

// ForRollout returns the part that package rollout owns, and nil for nil.
func (s *StoredCheckpoint) ForRollout() *checkpoint.Checkpoint {
	if s == nil {
		return nil
	}
	return new(s.Checkpoint)
}

// Tags returns the tags that store it, and nil for nil.
func (s *StoredCheckpoint) Tags() map[string]string {
	if s == nil {
		return nil
	}
	f := launch.EncodeCheckpoint(s.Checkpoint, time.Second)
	f.Add("suspended", s.Suspended...)
	return append(f, s.Launch...).Encode(launch.CheckpointTag)
}

// Edit returns the edit that stores the checkpoint among the live tags. For nil, it removes the checkpoint.
func (s *StoredCheckpoint) Edit(live map[string]string) launch.TagEdit {
	return launch.EditTags(live, s.Tags(), func(key string) bool { return strings.HasPrefix(key, launch.CheckpointTag) })
}

// ReadCheckpoint returns nil if no rollout is unfinished.
func ReadCheckpoint(tags map[string]string) (*StoredCheckpoint, error) {
	f, err := tagcodec.Decode(tags, launch.CheckpointTag)
	if f == nil {
		return nil, err
	}
	c, rest := launch.DecodeCheckpoint(f, time.Second)
	return &StoredCheckpoint{Checkpoint: c, Suspended: rest.All("suspended"), Launch: rest.Except("suspended")}, nil
}

// SaveCheckpoint implements backend.NodeGroup.
func (n *NodeGroup) SaveCheckpoint(ctx context.Context, c *checkpoint.Checkpoint) error {
	g, err := n.Read(ctx)
	if err != nil {
		return err
	}
	if c == nil {
		if err := g.removeReplacementTags(ctx); err != nil {
			return err
		}
		n.inRollout = false // Also if the write fails, since only its reply may have been lost.
		return n.Store.WriteCheckpoint(ctx, nil)
	}
	stored := StoredCheckpoint{Suspended: lists.Common(pausedProcesses, g.SuspendedByOthers()), Launch: n.Store.LaunchSettings()}
	if g.Checkpoint != nil {
		stored = *g.Checkpoint
	}
	stored.Checkpoint = *c
	if err := n.Store.WriteCheckpoint(ctx, &stored); err != nil {
		return err
	}
	n.inRollout = true
	return nil
}
