// Package gke runs pools as GKE node pools.
//
// Pools travel as raw JSON: the generated client cannot tell false from absent,
// and drops the fields that it does not know. A pool's node labels hold its
// mark, its metadata and its checkpoint, since a change of its resource labels
// would replace every node.
package gke

import (
	"sync"
	"time"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/backend/gcpapi"
	"github.com/poolwright/poolwright/internal/backend/memo"
	"github.com/poolwright/poolwright/internal/bootstrap"
)

const (
	maxPoolName   = 40
	parallelReads = 8
)

// Backend serves the clusters of one project and location.
type Backend struct {
	clients  *gcpapi.Clients
	place    v1.Place
	sources  bootstrap.Sources
	clusters memo.Cache[string, *cluster]

	mu            sync.Mutex
	creationTimes map[instanceKey]time.Time
}

var _ interface {
	backend.PoolReader
	backend.PoolWriter
	backend.Importer
	backend.Exporter
	backend.NativeRoller
	backend.RollCanceller
	backend.RoomChecker
	backend.NetworkReader
	backend.MachineReader
} = (*Backend)(nil)

// New returns the backend for a place.
func New(clients *gcpapi.Clients, place v1.Place, sources bootstrap.Sources) *Backend {
	return &Backend{clients: clients, place: place, sources: sources, creationTimes: map[instanceKey]time.Time{}}
}

// address names a node pool within the backend's place.
type address struct{ cluster, name string }

func addressOf(pool v1.Object, cloudName string) address {
	return address{pool.Identity().Cluster, cloudName}
}

func (b *Backend) locationPath() string {
	return "projects/" + b.place.Account + "/locations/" + b.place.Location
}

func (b *Backend) operationPath(name string) string { return b.locationPath() + "/operations/" + name }

func (b *Backend) clusterPath(name string) string { return b.locationPath() + "/clusters/" + name }

func (b *Backend) poolsPath(cluster string) string { return b.clusterPath(cluster) + "/nodePools" }

func (b *Backend) poolPath(at address) string { return b.poolsPath(at.cluster) + "/" + at.name }
