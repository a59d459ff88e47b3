package ocean

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolwright/poolwright/internal/backend"
)

// ControlPlaneVersion implements backend.ControlPlaneReader.
func (b *Backend) ControlPlaneVersion(ctx context.Context, cluster string) (string, error) {
	return b.catalog.ControlPlaneVersion(ctx, cluster)
}

// Machines implements backend.MachineReader.
func (b *Backend) Machines(ctx context.Context, pools []backend.Observed, others []*corev1.Node) (backend.Machines, error) {
	return b.catalog.Machines(ctx, pools, others, func(pool *backend.Observed) string {
		g := backend.NativeOf[group](pool)
		if len(g.spec.Images) > 0 {
			return g.spec.ImageID // With one for each architecture, it launches no one image.
		}
		return cmp.Or(g.spec.ImageID, g.cluster.Compute.LaunchSpecification.ImageID)
	})
}
