package backend

import (
	"slices"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/lists"
)

// Instance is one machine of a pool.
type Instance struct {
	// ID is the last segment of its node's provider ID. The segments before it
	// vary with what set the provider ID, and an instance that matched no node
	// would be ended undrained.
	ID          string
	Zone        string
	MachineType string
	// CapacityType is empty unless the cloud lists it with the instance.
	CapacityType v1.CapacityType
	State        InstanceState
	// Revision is the backend's name for what it was launched from.
	Revision string
	// Earlier says that it was launched before the pool's last change.
	Earlier bool
	// Outdated says that it differs from the pool in a way that only replacing it can mend.
	Outdated bool
}

// InstanceState is where an instance is in its life.
type InstanceState int

// The states. An instance in Standby runs, but is outside the pool's count.
const (
	Pending InstanceState = iota
	Running
	Standby
	Terminating
)

// Active returns the instances that are not terminating.
func Active(instances []Instance) []Instance {
	return lists.Filter(instances, func(i Instance) bool { return i.State != Terminating })
}

// InService returns the instances that are Running.
func InService(instances []Instance) []Instance {
	return lists.Filter(instances, func(i Instance) bool { return i.State == Running })
}

// Outdated returns the instances that are still to be replaced.
func Outdated(instances []Instance) []Instance {
	return lists.Filter(Active(instances), func(i Instance) bool { return i.Outdated })
}

// IDs returns the instances' IDs.
func IDs(instances []Instance) []string {
	var ids []string
	for _, instance := range instances {
		ids = append(ids, instance.ID)
	}
	return ids
}

// Contains reports whether one of the instances has this ID.
func Contains(instances []Instance, id string) bool {
	return slices.ContainsFunc(instances, func(i Instance) bool { return i.ID == id })
}
