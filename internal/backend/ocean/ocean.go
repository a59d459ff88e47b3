// Package ocean runs a pool as a Spot Ocean launch spec.
//
// A launch spec has limits and no desired size, keeps no versions, and inherits
// what it omits from its Ocean cluster. So the count is that of its nodes, a
// node's age tells what it was launched from, and a rollout scales it by moving the limits.
package ocean

import (
	"context"
	"fmt"
	"strings"
	"sync"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/backend/awsapi"
	"github.com/poolwright/poolwright/internal/backend/launch"
	"github.com/poolwright/poolwright/internal/backend/memo"
	"github.com/poolwright/poolwright/internal/backend/ocean/spotapi"
	"github.com/poolwright/poolwright/internal/bootstrap"
)

// Backend serves one Spot account in one AWS region.
type Backend struct {
	spot    *spotapi.Client
	aws     *awsapi.Clients
	catalog *launch.Catalog

	clusters      memo.Value[[]spotapi.Cluster]
	instanceTypes memo.Value[launch.InstanceTypes]
	// terminated holds the IDs of the instances that we terminated, which Ocean may go on listing.
	terminated sync.Map
}

var _ interface {
	backend.PoolReader
	backend.PoolWriter
	backend.Importer
	backend.Exporter
	backend.ControlPlaneReader
	backend.ImageFinder
	backend.NetworkReader
	backend.MachineReader
	backend.NativeRoller
	backend.RollCanceller
} = (*Backend)(nil)

// New returns a backend that has read nothing.
func New(spot *spotapi.Client, aws *awsapi.Clients, sources bootstrap.Sources) *Backend {
	return &Backend{spot: spot, aws: aws, catalog: launch.NewCatalog(aws, sources)}
}

func (b *Backend) place() v1.Place {
	return v1.Place{Backend: v1.BackendOcean, Location: b.aws.Region, Account: b.spot.Account(), Credentials: b.aws.Credentials}
}

// clusterOf returns the Ocean cluster that a document names.
func (b *Backend) clusterOf(ctx context.Context, doc *v1.WorkerPool) (*spotapi.Cluster, error) {
	all, err := b.clusters.Get(ctx, b.spot.Clusters)
	if err != nil {
		return nil, err
	}
	id, name := doc.Spec.Ocean.OceanID, doc.Spec.Cluster
	var found *spotapi.Cluster
	var ids []string
	for i, cluster := range all {
		if cluster.ID == id || (id == "" && cluster.Name == name) {
			found, ids = &all[i], append(ids, cluster.ID)
		}
	}
	fault := v1.Fault{Path: v1.Path{"spec", "ocean", "oceanID"}}
	switch {
	case found == nil && id != "":
		fault.Cause, fault.Fix = fmt.Sprintf("%s has no Ocean cluster %s", b.spot.Account(), id), "check the ID and the account"
	case found == nil:
		fault.Cause = fmt.Sprintf("%s has no Ocean cluster named %s", b.spot.Account(), name)
		fault.Fix = "give its ID here, or check the account"
	case len(ids) > 1:
		fault.Cause = fmt.Sprintf("several Ocean clusters are named %s: %s", name, strings.Join(ids, ", "))
		fault.Fix = "give the ID of one here"
	case found.Region != b.aws.Region:
		fault.Path = v1.Path{"spec", "ocean", "region"}
		fault.Cause = fmt.Sprintf("the Ocean cluster %s is in %s", found.ID, found.Region)
		fault.Fix = "use that region, or name another cluster in oceanID"
	default:
		return found, nil
	}
	return nil, fault
}
