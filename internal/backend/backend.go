// Package backend is the contract between Poolwright's core and the clouds.
//
// A backend reads a live resource into the file's own type, with IDs in place
// of selectors, so that one diff finds both changes and drift. It holds no
// rollout policy: which node goes, and when, is decided in package rollout.
package backend

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/redact"
)

// Backend serves one place for the length of one command. It may cache what
// does not change in that time, and is safe for concurrent use.
type Backend interface {
	Reader
	Writer
}

// Reader is all that the planner is given. None of its methods writes.
type Reader interface {
	// List returns every managed resource in the documents' clusters, and any
	// other that has a name which they want. It reads afresh and in batches.
	// A failed lookup is an error, never an absence.
	List(ctx context.Context, docs []v1.Object) ([]Observed, error)

	// Plan resolves a document, and compares it with what is live. It refuses a
	// change that the cloud cannot make. An error about one field is a v1.Fault.
	Plan(ctx context.Context, in PlanInput) (Desired, error)
}

// PlanInput is a document, and what it is to be compared with.
type PlanInput struct {
	Doc v1.Object
	// Live is nil for a new resource. It supplies the settings that the format
	// does not model, and those that must not change by surprise, such as the image.
	Live *Observed
	// Replaces, if set, asks for a successor: a new resource that can run beside
	// these until they are deleted. They may be another backend's.
	Replaces []Observed
	// ApprovedImage, if set, stands in for the newest image that the document finds.
	ApprovedImage string
}

// Writer changes resources. Each method can be cut off at any call and run
// again. One that waits tells progress.From(ctx) what for.
type Writer interface {
	// Apply creates the resource, or writes its settings. It never removes a
	// node, so it leaves in place a bound that would. While a pool has a checkpoint,
	// its count is the rollout's, so Apply raises neither that nor the lower bound.
	Apply(ctx context.Context, want Desired) error

	// Delete removes a resource that has no instances, and waits until it is
	// gone. Already gone is success.
	Delete(ctx context.Context, live Observed) error

	// Disown removes Poolwright's mark and metadata, and nothing that the nodes
	// or their workloads use. The mark goes last, since List finds the resource
	// by it. It returns notes on what has to stay.
	Disown(ctx context.Context, live Observed) (notes []string, err error)
}

// ErrCreateFailed marks a create that the cloud accepted and could not finish,
// and that may have left part of a pool behind.
var ErrCreateFailed = redact.WithSummary(errors.New(createFailed), createFailed)

const createFailed = "the cloud could not create the pool"

// PoolReader is the Reader of a backend that has worker pools.
type PoolReader interface {
	Reader
	// TemplateNodes returns the nodes that a pool would launch: one for each
	// machine type in each zone that sells it.
	TemplateNodes(ctx context.Context, want Desired) ([]corev1.Node, error)
}

// PoolWriter is the Writer of a backend that has worker pools.
type PoolWriter interface {
	Writer
	// NodeGroup gives access to the instances of a pool that exists. Those that
	// differ from want are reported as outdated.
	NodeGroup(want Desired) NodeGroup
}

// NativeRoller is a Writer whose cloud can replace outdated instances itself.
// Where writing a setting is what starts that, Apply leaves the setting to Roll.
type NativeRoller interface {
	// Roll follows an Apply. It has the cloud replace the outdated instances, or
	// waits for a roll in flight, and returns once they are gone. It does nothing
	// if no roll is pending. A roll that fails stays pending. It may take several of the
	// cloud's rolls, so it asks mayBegin before each, and returns any error of that.
	Roll(ctx context.Context, want Desired, mayBegin func() error) error
}

// RollCanceller is a NativeRoller whose cloud can stop a roll half-way.
type RollCanceller interface {
	// CancelRoll stops the pool's roll, if one is in flight, and returns once no more nodes will go. The roll stays pending.
	CancelRoll(ctx context.Context, want Desired) error
}

// RoomChecker is a Reader whose pools may be confined to some hosts, or to a reservation.
type RoomChecker interface {
	// NoRoom says why the pool is certain to get no further instance, or returns "".
	NoRoom(ctx context.Context, want Desired) (reason string, err error)
}

// NetworkReader is a PoolReader that knows how many addresses are left for a pool.
type NetworkReader interface {
	// Network describes that of the pool's new nodes. Leaving are the nodes that may go, from any pool of its cluster.
	Network(ctx context.Context, want Desired, leaving []PoolNode) (cluster.Network, error)
}

// PoolNode is a node, and the live pool that it belongs to.
type PoolNode struct {
	Node *corev1.Node
	Pool *v1.WorkerPool
}

// Importer is a Reader that can write documents for existing resources.
type Importer interface {
	// Import returns the resources that a search finds, managed or not. A name
	// that finds nothing is an error.
	Import(ctx context.Context, search Search) ([]Found, error)
}

// Exporter is a Reader that can describe its resources for other tools.
type Exporter interface {
	// Export describes what Apply would leave in the cloud.
	Export(ctx context.Context, want Desired) (Export, error)
}

// ControlPlaneReader is a Reader whose cloud may run the control plane that a pool joins, but would launch nodes that are newer than it.
type ControlPlaneReader interface {
	// ControlPlaneVersion is empty if the cloud has no such cluster.
	ControlPlaneVersion(ctx context.Context, cluster string) (string, error)
}

// ImageFinder is a Reader whose pools have images that can be pinned.
type ImageFinder interface {
	// NewestImage returns what the document's image block finds today,
	// whatever is pinned. It is empty if there is nothing to pin.
	NewestImage(ctx context.Context, doc v1.Object, live *Observed) (string, error)
}
