package planner

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
)

// This file holds what an inventory needs besides the Operations.

// Nodes returns all of the cluster's. They must not be modified.
func (c *Cluster) Nodes() []*corev1.Node { return c.nodes }

// Documents returns all of the request's, selected or not.
func (p *Planner) Documents() []v1.Object { return p.request.Objects }

// Reader returns the backend of a place that the request is about, or nil.
func (p *Planner) Reader(place v1.Place) backend.Reader { return p.readers[place] }

// LiveResources returns those of some documents that need not be selected, and those that they take over from. It plans nothing.
func (p *Planner) LiveResources(ctx context.Context, docs []v1.Object) ([]backend.Observed, error) {
	other, err := New(Request{Objects: docs}, func(place v1.Place) (backend.Reader, error) {
		if reader := p.readers[place]; reader != nil {
			return reader, nil
		}
		return p.open(place)
	}, p.clusters)
	if err != nil {
		return nil, err
	}
	live, err := other.List(ctx, other.toList())
	if err != nil {
		return nil, err
	}
	var found []backend.Observed
	for _, doc := range docs {
		m := match{doc: doc}
		m.findResources(live, p.inFiles)
		found = append(append(found, m.retire...), m.orphans...)
	}
	return found, nil
}
