package cli

import (
	"context"
	"fmt"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/backend/asg"
	"github.com/poolwright/poolwright/internal/backend/awsapi"
	"github.com/poolwright/poolwright/internal/backend/eks"
	"github.com/poolwright/poolwright/internal/backend/gcpapi"
	"github.com/poolwright/poolwright/internal/backend/gke"
	"github.com/poolwright/poolwright/internal/backend/launch"
	"github.com/poolwright/poolwright/internal/backend/ocean"
	"github.com/poolwright/poolwright/internal/backend/ocean/spotapi"
	"github.com/poolwright/poolwright/internal/backend/soletenant"
	"github.com/poolwright/poolwright/internal/bootstrap"
	"github.com/poolwright/poolwright/internal/format/terraform"
	"github.com/poolwright/poolwright/internal/kube"
)

// connectors make every client that a command uses. The demo has its own, which
// lead only to the sandbox.
type connectors struct {
	aws     func(ctx context.Context, region string, credentials v1.Credentials) (*awsapi.Clients, error)
	google  func(ctx context.Context) (*gcpapi.Clients, error)
	spot    func(account string) (*spotapi.Client, error)
	cluster func(kubeContext string) (*kube.Client, error)
	prices  priceAccess
	sources bootstrap.Sources
}

type backendEntry struct {
	// effects are those of its pools, if it has any.
	effects   backend.Effects
	open      opener
	terraform terraform.Renderer
	imports   importScope
}

type opener func(ctx context.Context, place v1.Place, connect connectors) (backend.Backend, error)

// backends is the one table of backends.
func backends() map[v1.Backend]backendEntry {
	return map[v1.Backend]backendEntry{
		v1.BackendASG: {
			effects: asg.Effects, open: openAWS(asg.New), terraform: terraform.AutoScalingGroup,
			imports: importScope{required: []string{"cluster", "region"}, optional: []string{"profile", "role-arn"}},
		},
		v1.BackendEKS: {
			effects: eks.Effects, open: openAWS(eks.New), terraform: terraform.EKSNodeGroup,
			imports: importScope{required: []string{"cluster", "region"}, optional: []string{"profile", "role-arn"}},
		},
		v1.BackendOcean: {
			effects: ocean.Effects, open: openOcean, terraform: terraform.OceanLaunchSpec,
			imports: importScope{required: []string{"cluster", "region", "account"}, optional: []string{"ocean-id", "profile", "role-arn"}},
		},
		v1.BackendGKE: {
			effects: gke.Effects, open: openGKE, terraform: terraform.GKENodePool,
			imports: importScope{required: []string{"project", "location", "cluster"}, takesIDs: true},
		},
		v1.BackendCompute: {
			open: openSoleTenant, terraform: terraform.SoleTenantHosts,
			imports: importScope{
				kinds:    []string{v1.KindSoleTenantTemplate, v1.KindSoleTenantGroup},
				required: []string{"project", "location"}, takesIDs: true,
			},
		},
	}
}

// dependencyEffects are those of the kinds that are not pools.
var dependencyEffects = map[string]backend.Effects{
	v1.KindSoleTenantTemplate: soletenant.TemplateEffects,
	v1.KindSoleTenantGroup:    soletenant.GroupEffects,
}

func openAWS[B backend.Backend](build func(*awsapi.Clients, bootstrap.Sources) B) opener {
	return func(ctx context.Context, place v1.Place, connect connectors) (backend.Backend, error) {
		clients, err := connect.aws(ctx, place.Location, place.Credentials)
		if err != nil {
			return nil, err
		}
		return build(clients, connect.sources), nil
	}
}

func openOcean(ctx context.Context, place v1.Place, connect connectors) (backend.Backend, error) {
	spot, err := connect.spot(place.Account)
	if err != nil {
		return nil, err
	}
	clients, err := connect.aws(ctx, place.Location, place.Credentials)
	if err != nil {
		return nil, err
	}
	return ocean.New(spot, clients, connect.sources), nil
}

func openGKE(ctx context.Context, place v1.Place, connect connectors) (backend.Backend, error) {
	clients, err := connect.google(ctx)
	if err != nil {
		return nil, err
	}
	return gke.New(clients, place, connect.sources), nil
}

func openSoleTenant(ctx context.Context, place v1.Place, connect connectors) (backend.Backend, error) {
	clients, err := connect.google(ctx)
	if err != nil {
		return nil, err
	}
	return soletenant.New(clients, place), nil
}

func (connect connectors) open(ctx context.Context, place v1.Place) (backend.Backend, error) {
	entry, ok := backends()[place.Backend]
	if !ok {
		return nil, fmt.Errorf("there is no backend %q", place.Backend)
	}
	return entry.open(ctx, place, connect)
}

// clusterAccess asks a pool's cloud how its nodes reach their cluster.
func (connect connectors) clusterAccess(ctx context.Context, pool *v1.WorkerPool) (v1.ClusterAccess, error) {
	clients, err := connect.aws(ctx, pool.Spec.AWS().Region, pool.Identity().Credentials)
	if err != nil {
		return v1.ClusterAccess{}, err
	}
	return launch.NewCatalog(clients, connect.sources).ClusterAccess(ctx, pool)
}
