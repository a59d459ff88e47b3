// Package backend is the contract between the engine and the clouds.
//
// A backend reads a live resource into the file's own type, with IDs in place
// of selectors, so that changes and drift are found by one diff.
package backend

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/poolwright/poolwright/api/v1"
)

// Backend serves one place for the length of one command. It may remember
// what does not change in that time, and is safe for concurrent use.
type Backend interface {
	Reader
	Writer
}

// Reader is all that planning is given. None of its methods writes.
type Reader interface {
	// List returns every marked resource in the documents' clusters, and any
	// other that holds a name which they want. It reads afresh and in batches.
	// A failed lookup is an error, never an absence.
	List(ctx context.Context, docs []v1.Object) ([]State, error)
	// Resolve turns a document into the state that it asks for. Live, which is
	// nil for a new resource, supplies what must not change by surprise. An
	// error about one field is a v1.Fault.
	Resolve(ctx context.Context, doc v1.Object, live *State) (State, error)
	// Effect says what it takes to change one field. An error refuses the change.
	Effect(path string, want, live State) (Verdict, error)
	// Successor returns want as a new resource, which can stand beside those
	// that it is to replace.
	Successor(want State, old []State) State
	// Shapes returns the nodes that a pool would launch: one for each machine
	// type and zone.
	Shapes(ctx context.Context, want State) ([]corev1.Node, error)
	// Import returns the resources that a search finds, marked or not. A name
	// that finds nothing is an error.
	Import(ctx context.Context, search Search) ([]Found, error)
	// Export describes what Put would leave in the cloud. Live is nil for a
	// resource that is still to be made. It may be unmarked.
	Export(ctx context.Context, want State, live *State) (Export, error)
}

// ErrCreateFailed marks a create that the cloud accepted and could not finish,
// and that may have left part of a pool behind.
var ErrCreateFailed = errors.New("the cloud could not create the pool")

// Writer changes resources. Each method can be cut off at any call and run
// again. One that waits tells progress.From(ctx) what for.
type Writer interface {
	// Put creates the resource, or brings live's settings in line with want.
	// It never removes a node, so it leaves a bound that is in the way of one.
	Put(ctx context.Context, want State, live *State) error
	// Delete removes a resource that has no members, and waits until it is
	// gone. Already gone is success.
	Delete(ctx context.Context, live State) error
	// Release removes the marks and records, and nothing that the nodes or their
	// workloads use. The mark by which List finds the resource goes last. It
	// returns notes on what has to stay.
	Release(ctx context.Context, live State) (notes []string, err error)
	// Pool gives access to a pool's machines. Given a resolved state, it judges
	// them against that; given a live one, none is outdated. It is never asked
	// about another kind of resource.
	Pool(state State) Pool
}

// Roller is a Writer whose cloud replaces a pool's outdated members itself.
// Where writing a change is what starts that, Put leaves the change to Roll.
type Roller interface {
	// Roll follows a Put of the same states. It has the cloud replace the
	// outdated members, or rejoins a roll in flight, and returns once they are
	// gone. It does nothing if none is owed. A roll that fails stays owed.
	Roll(ctx context.Context, want, live State) error
}

// ImageFinder is a Reader whose pools have images that can be pinned.
type ImageFinder interface {
	// NewestImage returns what the document's image block finds today,
	// whatever is pinned. It is empty if there is nothing to pin.
	NewestImage(ctx context.Context, doc v1.Object, live *State) (string, error)
}
