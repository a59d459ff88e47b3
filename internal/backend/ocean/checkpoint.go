package ocean

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/backend/launch"
	"github.com/poolwright/poolwright/internal/backend/ocean/spotapi"
	"github.com/poolwright/poolwright/internal/backend/tagcodec"
	"github.com/poolwright/poolwright/internal/lists"
	"github.com/poolwright/poolwright/internal/rollout/checkpoint"
)

// storedCheckpoint is a rollout's checkpoint, and what this backend keeps beside it.
type storedCheckpoint struct {
	checkpoint.Checkpoint
	// pausesHeadroom moves the headroom from the launch spec to here, since Ocean would refill the pool to meet it.
	pausesHeadroom bool
	headroom       []spotapi.Headroom
	// growthLimit is how far Ocean may grow a launch spec that was created empty.
	growthLimit int
	// launchedUpTo is the count that nodes were launched for, until the lower limit holds it.
	// Ocean may list them late, and they must not be launched again.
	launchedUpTo int
	// origin is what the launch spec launched before the rollout. It is zero if an earlier release saved the checkpoint.
	origin origin
}

// origin is as much of a launch spec's settings as a tag can hold. It serves a Revert that has no backup.
type origin struct {
	revision
	// machineTypes is a digest of their list.
	machineTypes string
}

func (g *group) origin() origin {
	return origin{g.metadata.history.current, backend.Digest(lists.Sorted(g.spec.InstanceTypes)...)}
}

// setCheckpoint takes nil to delete it.
func (g *group) setCheckpoint(c *checkpoint.Checkpoint) {
	if c == nil {
		g.checkpoint = nil
		return
	}
	stored := cmp.Or(g.checkpoint, &storedCheckpoint{})
	if stored.origin == (origin{}) {
		stored.origin = g.origin()
		// An earlier release has written its settings by now. It replaced nodes in place only if it had marked them.
		if stored.Marked() {
			stored.origin.revision = g.metadata.history.revisionAt(parseTime(stored.ReplacementMark).Add(-time.Millisecond))
		}
	}
	stored.Checkpoint, g.checkpoint = *c, stored
}

const headroomFormat = "%d/%d/%d/%d"

func (s *storedCheckpoint) forRollout() *checkpoint.Checkpoint {
	if s == nil {
		return nil
	}
	return new(s.Checkpoint)
}

func (s *storedCheckpoint) tags() map[string]string {
	f := launch.EncodeCheckpoint(s.Checkpoint, time.Millisecond)
	f.AddFlag("paused", s.pausesHeadroom)
	for _, h := range s.headroom {
		f.Add("headroom", fmt.Sprintf(headroomFormat, h.Millicores, h.MemoryMiB, h.GPUs, h.Units))
	}
	if s.growthLimit > 0 {
		f.Add("grow", strconv.Itoa(s.growthLimit))
	}
	if s.launchedUpTo > 0 {
		f.Add("launched", strconv.Itoa(s.launchedUpTo))
	}
	f.Add("inputs", s.origin.inputs)
	f.Add("query", s.origin.imageQuery)
	f.Add("image", s.origin.image)
	f.Add("types", s.origin.machineTypes)
	return f.Encode(launch.CheckpointTag)
}

// readCheckpoint returns nil if no rollout is unfinished.
func readCheckpoint(tags map[string]string) (*storedCheckpoint, error) {
	f, err := tagcodec.Decode(tags, launch.CheckpointTag)
	if f == nil {
		return nil, err
	}
	c, f := launch.DecodeCheckpoint(f, time.Millisecond)
	s := &storedCheckpoint{
		Checkpoint: c, pausesHeadroom: f.Flag("paused"), growthLimit: f.Int("grow"), launchedUpTo: f.Int("launched"),
		origin: origin{revision{f.Get("inputs"), f.Get("query"), f.Get("image")}, f.Get("types")},
	}
	for _, text := range f.All("headroom") {
		var h spotapi.Headroom
		if _, err := fmt.Sscanf(text, headroomFormat, &h.Millicores, &h.MemoryMiB, &h.GPUs, &h.Units); err != nil {
			return nil, fmt.Errorf("its tag %s was edited; restore the tag", launch.CheckpointTag)
		}
		s.headroom = append(s.headroom, h)
	}
	return s, nil
}
