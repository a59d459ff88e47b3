package planner

import (
	"context"
	"slices"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/rollout"
)

// Request says what a command is to act on, and how far it may go.
type Request struct {
	// Objects are all the documents, valid and with their defaults.
	Objects []v1.Object
	// Only narrows the request to the pools with these names, each as "name"
	// or "cluster/name". Clusters narrows it to these clusters. Both take shell patterns.
	Only, Clusters []string
	// Destroy deletes the objects' resources instead of keeping them.
	Destroy bool
	// Roll replaces nodes with no change to their pools: all of them, or
	// those in Nodes, each given by its name or its instance's ID.
	Roll  bool
	Nodes []string
	// Rollback takes the pools' unfinished rollouts back.
	Rollback bool
	// Prune also deletes their owners' other pools in their clusters.
	Prune bool
	// Adopt takes over resources that are unmarked, or another owner's.
	Adopt bool
	// AdoptOnly does the same for some of the objects.
	AdoptOnly []v1.Identity
	// Claims says that the objects are a controller's resources. Their claims tell whose a pool is, even if it has no owner.
	Claims bool
	// NoRoll defers replacing outdated nodes.
	NoRoll bool
	// NoDrain works without the cluster, and so ends nodes with their pods on them.
	NoDrain bool
	// IgnoreWindow lets drains start outside the pools' maintenance windows.
	IgnoreWindow bool
	// LastWave, if set, leaves the later waves for another run.
	LastWave *int32
	// Allow accepts blockers.
	Allow v1.Allowances
	// ReadImages, if set, answers for each image which platforms it is built for. It adds findings, and leaves the digest as it is.
	ReadImages func(ctx context.Context, images []string) map[string]cluster.Image
	// Capacity has the plan that is shown say how large and how full each pool is. That may take further reads.
	Capacity bool
	// DeleteUnready, StopAfterCanary and Verify are as in rollout.Gates. Verify is also given the pool's name.
	DeleteUnready, StopAfterCanary bool
	Verify                         func(ctx context.Context, pool string, stage rollout.Stage, newNodes []string) error

	// Expect, if set, is the digest of the only plan that may be applied.
	Expect string
	// ApprovedImages holds the images that an approved plan chose. They stand in for the newest, so that a retry rolls to them.
	ApprovedImages map[v1.Identity]string
	// Admit, if set, is given the plan that is about to be applied, under the
	// Lease. An error stops the run before its first write.
	Admit func(context.Context, *plan.Plan) error

	// fromWave is the first wave that the run has yet to make.
	fromWave int32
	// partial says that some of the selected clusters are left out, since they cannot be read.
	partial bool
}

// adopts reports whether a document may take over what is not its own.
func (r Request) adopts(doc v1.Object) bool {
	return r.Adopt || slices.Contains(r.AdoptOnly, doc.Identity())
}
