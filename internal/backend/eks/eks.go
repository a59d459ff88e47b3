// Package eks runs pools as EKS managed node groups.
//
// A pool is one node group and one launch template. The group's tags hold its
// mark, its metadata and its checkpoint. A change of settings is rolled into a
// successor, unless the file asks for EKS's own roll. Poolwright terminates the
// nodes that it has drained through the Auto Scaling group behind the node group.
package eks

import (
	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/backend/awsapi"
	"github.com/poolwright/poolwright/internal/backend/scaling"
	"github.com/poolwright/poolwright/internal/bootstrap"
)

// Backend serves one region.
type Backend struct{ scaling.Region }

var _ interface {
	backend.PoolReader
	backend.PoolWriter
	backend.Importer
	backend.Exporter
	backend.ImageFinder
	backend.NetworkReader
	backend.MachineReader
	backend.AccountReader
	backend.NativeRoller
	backend.AccessRevoker
} = (*Backend)(nil)

// New returns the backend for the clients' region.
func New(clients *awsapi.Clients, sources bootstrap.Sources) *Backend {
	return &Backend{scaling.NewRegion(v1.BackendEKS, clients, sources)}
}
