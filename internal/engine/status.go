package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/poolwright/poolwright/internal/planner"
	"github.com/poolwright/poolwright/internal/status"
)

// Status writes nothing. With all, it adds the node groups that no document names.
// If only some clusters can be read, it returns their status as well as an error.
func (e *Engine) Status(ctx context.Context, request Request, all bool) (*status.Status, error) {
	p, _, err := e.open(ctx, request)
	if err != nil {
		return nil, err
	}
	var ops []*planner.Operation
	failures, err := p.DespiteFailures(ctx, func(rest *planner.Planner) (err error) {
		ops, err = rest.Operations(ctx)
		return err
	})
	if err != nil {
		return nil, err
	}
	found, err := status.Read(ctx, p, ops, all)
	if err != nil {
		return nil, err
	}
	found.LeftOut, err = leftOut(failures)
	for _, c := range found.Clusters {
		if all && c.Error != "" {
			err = errors.Join(err, fmt.Errorf("the other node groups of %s are not listed: %s", c.Name, c.Error))
		}
	}
	return found, err
}
