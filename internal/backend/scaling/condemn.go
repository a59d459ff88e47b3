package scaling

import (
	"context"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/backend/awsapi"
	"github.com/poolwright/poolwright/internal/backend/launch"
)

// condemnedTag marks an instance that is to be replaced by request. Its value
// names the rollout, so one left behind means nothing to the next.
const condemnedTag = v1.Group + "/condemned"

// Condemn implements backend.Pool.
func (p *Pool) Condemn(ctx context.Context, members []backend.Member) error {
	g, err := p.Held(ctx)
	if err != nil {
		return err
	}
	n := *g.Note
	n.Condemned = true
	// The rollout reads these tags at once, and would take their absence for the end of its work.
	err = awsapi.Eventually(ctx, trailing, func() error {
		g, err := p.Held(ctx)
		if err != nil {
			return err
		}
		ids := Common(idsOf(members), idsOf(backend.Staying(g.Members())))
		if err := launch.Retag(ctx, p.Clients.EC2, ids, map[string]string{condemnedTag: n.id()}, nil); err != nil {
			return err
		}
		seen, err := g.condemnedBy(ctx, &n)
		if err == nil && len(Without(ids, seen)) > 0 {
			return errTrailing
		}
		return err
	})
	if err != nil {
		return err
	}
	return p.Keeper.WriteNote(ctx, &n)
}

// Condemned returns the IDs of the members that are to be replaced by request.
func (g *Group) Condemned(ctx context.Context) ([]string, error) {
	if g.Note == nil || !g.Note.Condemned {
		return nil, nil
	}
	return g.condemnedBy(ctx, g.Note)
}

func (g *Group) condemnedBy(ctx context.Context, n *Note) ([]string, error) {
	instances, err := g.describeInstances(ctx, g.Members(), launch.Filter("tag:"+condemnedTag, n.id()))
	return instanceIDs(instances), err
}
