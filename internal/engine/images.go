package engine

import (
	"context"
	"sync"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
)

// NewestImages returns the image that each pool's image block finds today.
// Pools with nothing to pin are left out.
func (e *Engine) NewestImages(ctx context.Context, request Request) (map[v1.Object]string, error) {
	s, err := e.begin(ctx, request)
	if err != nil {
		return nil, err
	}
	live, err := s.list(ctx, s.selected)
	if err != nil {
		return nil, err
	}
	var mu sync.Mutex
	images := map[v1.Object]string{}
	return images, forEach(s.selected, false, func(_ int, doc v1.Object) error {
		finder, ok := s.readers[doc.Identity().Place].(backend.ImageFinder)
		if !ok {
			return nil
		}
		// A live pool that omits its Kubernetes version keeps the one it has.
		var state *backend.State
		if states := live.pools[doc.Identity()]; len(states) > 0 {
			state = &states[0]
		}
		image, err := finder.NewestImage(ctx, doc, state)
		if image != "" {
			mu.Lock()
			defer mu.Unlock()
			images[doc] = image
		}
		return About(doc, err)
	})
}
