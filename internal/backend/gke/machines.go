package gke

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
)

// Machines implements backend.MachineReader, with no call. A NodePool names a type of image, and so no date.
func (b *Backend) Machines(_ context.Context, pools []backend.Observed, _ []*corev1.Node) (backend.Machines, error) {
	machines := backend.NewMachines()
	for _, pool := range pools {
		p, spec := backend.NativeOf[nodePool](&pool), &pool.Pool().Spec
		image := backend.Image{ID: spec.GKE.Config.ImageType}
		machines.Launches[pool.UID] = image
		machine := backend.Machine{Spot: new(spec.CapacityType == v1.SpotCapacity || spec.CapacityType == v1.Preemptible)}
		// In the midst of an update, only a node can say which type it has.
		if p.Status != statusReconciling && p.metadata.pendingRoll.update == "" {
			machine.Image = image
		}
		for _, instance := range pool.Instances {
			machines.ByInstance[instance.ID] = machine
		}
	}
	return machines, nil
}
