package scaling

import (
	"context"
	"strconv"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/backend/awsapi"
	"github.com/poolwright/poolwright/internal/backend/launch"
	"github.com/poolwright/poolwright/internal/lists"
)

// replacementTag is on each instance that is marked for replacement. Its value is the
// time at which the rollout began, so a later rollout ignores a tag that was left behind.
const replacementTag = v1.Group + "/condemned"

// MarkForReplacement implements backend.NodeGroup. The instances' tags say
// which they are, so the mark only says that there are some.
func (n *NodeGroup) MarkForReplacement(ctx context.Context, instances []backend.Instance) (string, error) {
	// Wait until the tags are visible: the rollout reads them next, and would finish if it saw none.
	err := awsapi.RetryUntilVisible(ctx, isStaleRead, func() error {
		g, err := n.ReadInRollout(ctx)
		if err != nil {
			return err
		}
		ids := lists.Common(backend.IDs(instances), backend.IDs(g.ActiveInstances()))
		if err := launch.Retag(ctx, n.Clients.EC2, ids, map[string]string{replacementTag: g.rolloutID()}, nil); err != nil {
			return err
		}
		tagged, err := g.withReplacementTag(ctx)
		if err == nil && !lists.Subset(ids, tagged) {
			return errStaleRead
		}
		return err
	})
	return "true", err
}

// MarkedForReplacement returns the IDs of the instances that are marked for replacement.
func (g *Group) MarkedForReplacement(ctx context.Context) ([]string, error) {
	if !g.Checkpoint.ForRollout().Marked() {
		return nil, nil
	}
	return g.withReplacementTag(ctx)
}

// removeReplacementTags does not go by the checkpoint's mark, since a run may have stopped between writing the tags and that.
func (g *Group) removeReplacementTags(ctx context.Context) error {
	if g.Checkpoint == nil {
		return nil
	}
	ids, err := g.withReplacementTag(ctx)
	if err != nil {
		return err
	}
	return launch.Retag(ctx, g.clients.EC2, ids, nil, []string{replacementTag})
}

func (g *Group) withReplacementTag(ctx context.Context) ([]string, error) {
	instances, err := g.describeInstances(ctx, g.ObservedInstances(), launch.Filter("tag:"+replacementTag, g.rolloutID()))
	return instanceIDs(instances), err
}

func (g *Group) rolloutID() string { return strconv.FormatInt(g.Checkpoint.Since.Unix(), 10) }
