// Package asg runs pools as self-managed AWS Auto Scaling groups.
//
// A pool is one group and one launch template. The group's tags hold its mark,
// its metadata and its checkpoint. Each template version's description says what
// that version was made from.
package asg

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/backend/awsapi"
	"github.com/poolwright/poolwright/internal/backend/launch"
	"github.com/poolwright/poolwright/internal/backend/scaling"
	"github.com/poolwright/poolwright/internal/bootstrap"
	"github.com/poolwright/poolwright/internal/cluster"
)

// Backend serves one region.
type Backend struct{ scaling.Region }

var _ interface {
	backend.PoolReader
	backend.PoolWriter
	backend.Importer
	backend.Exporter
	backend.ControlPlaneReader
	backend.ImageFinder
	backend.NetworkReader
	backend.MachineReader
	backend.AccountReader
} = (*Backend)(nil)

// New returns the backend for the clients' region.
func New(clients *awsapi.Clients, sources bootstrap.Sources) *Backend {
	return &Backend{scaling.NewRegion(v1.BackendASG, clients, sources)}
}

// TemplateNodes implements backend.PoolReader.
func (b *Backend) TemplateNodes(ctx context.Context, want backend.Desired) ([]corev1.Node, error) {
	w := want.Native.(*wanted)
	return b.Catalog.TemplateNodes(ctx, w.Launch, w.external, want.Plugins)
}

// Network implements backend.NetworkReader.
func (b *Backend) Network(ctx context.Context, want backend.Desired, leaving []backend.PoolNode) (cluster.Network, error) {
	w := want.Native.(*wanted)
	return b.Catalog.Network(ctx, w.Launch, w.external, want.Plugins, leaving)
}

// NewestImage implements backend.ImageFinder.
func (b *Backend) NewestImage(ctx context.Context, doc v1.Object, live *backend.Observed) (string, error) {
	return b.Catalog.NewestImage(ctx, launch.Request{Pool: doc.(*v1.WorkerPool), History: backend.NativeOf[group](live).imageHistory()})
}

// ControlPlaneVersion implements backend.ControlPlaneReader.
func (b *Backend) ControlPlaneVersion(ctx context.Context, cluster string) (string, error) {
	return b.Catalog.ControlPlaneVersion(ctx, cluster)
}

// Machines implements backend.MachineReader.
func (b *Backend) Machines(ctx context.Context, pools []backend.Observed, others []*corev1.Node) (backend.Machines, error) {
	return b.Catalog.Machines(ctx, pools, others, func(pool *backend.Observed) string {
		return backend.NativeOf[group](pool).version.ImageID()
	})
}
