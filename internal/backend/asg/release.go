package asg

import (
	"context"

	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/backend/launch"
)

// Release implements backend.Writer. The stamps stay, since a template version cannot be edited.
func (b *Backend) Release(ctx context.Context, live backend.State) ([]string, error) {
	mark := launch.MarkOf(live.Pool())
	templates, err := b.templates.InClusters(ctx, []string{mark.Cluster})
	if err != nil {
		return nil, err
	}
	for _, template := range templates {
		if template.Mark.SamePool(mark) {
			if err := b.templates.Unmark(ctx, template.ID); err != nil {
				return nil, err
			}
		}
	}
	if live.Standing == backend.Remnant {
		return nil, nil
	}
	g, err := b.describeGroup(ctx, live.CloudName)
	if g == nil || g.Deleting() {
		return nil, err
	}
	return g.Unmark(ctx)
}
