package backend

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// MachineReader is a PoolReader that can say more of machines than a plan needs.
type MachineReader interface {
	// Machines describes, in few calls, the pools' instances and those of the other nodes that it can reach.
	// With an error it still returns what it has learnt.
	Machines(ctx context.Context, pools []Observed, others []*corev1.Node) (Machines, error)
}

// Machines is what a cloud says of some pools.
type Machines struct {
	// ByInstance is keyed by Instance.ID.
	ByInstance map[string]Machine
	// Launches holds the image that each pool launches, by its UID.
	Launches map[string]Image
}

// Machine is what an instance runs, and how it is bought. What is not known is zero.
type Machine struct {
	Image Image
	// Spot says whether the cloud may take it back.
	Spot *bool
}

// Image is a machine image. What is not known is zero.
type Image struct {
	// Release is a managed service's version for it.
	ID, Release, Name string
	Created           time.Time
}

// NewMachines returns Machines that can be added to.
func NewMachines() Machines {
	return Machines{ByInstance: map[string]Machine{}, Launches: map[string]Image{}}
}
