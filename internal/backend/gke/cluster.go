package gke

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend/gcpapi"
	"github.com/poolwright/poolwright/internal/lists"
)

// cluster holds what a pool takes from its cluster.
type cluster struct {
	place     v1.Place
	raw       object
	ID, Name  string
	Locations []string

	CurrentMasterVersion string

	NodePoolDefaults     struct{ NodeConfigDefaults v1.NodeConfig }
	Autopilot            v1.Feature
	ConfidentialNodes    v1.Feature
	IPAllocationPolicy   struct{ ClusterSecondaryRangeName string }
	PrivateClusterConfig struct{ EnablePrivateNodes bool }
	NetworkConfig        struct {
		Subnetwork                string
		DefaultEnablePrivateNodes bool
	}
}

func (c *cluster) privateNodes() bool {
	return c.NetworkConfig.DefaultEnablePrivateNodes || c.PrivateClusterConfig.EnablePrivateNodes
}

// maxPods is the default for maxPodsPerNode.
func (c *cluster) maxPods() int32 {
	return cmp.Or(int32(c.raw.number("defaultMaxPodsConstraint.maxPodsPerNode")), 110)
}

func (b *Backend) cluster(ctx context.Context, name string) (*cluster, error) {
	return b.clusters.Get(name, func() (*cluster, error) {
		c := &cluster{place: b.place}
		err := b.clients.Container(ctx, http.MethodGet, b.clusterPath(name), nil, &c.raw)
		if gcpapi.IsNotFound(err) {
			return nil, fmt.Errorf("the project %s has no cluster %s in %s; check spec.cluster, gke.project and gke.location",
				b.place.Account, name, b.place.Location)
		}
		if err != nil {
			return nil, err
		}
		if err := convert(c.raw, c); err != nil {
			return nil, fmt.Errorf("the cluster %s cannot be read: %w", name, err)
		}
		return c, nil
	})
}

// applyDefaults fills in the omitted fields that a pool inherits from its cluster.
func (c *cluster) applyDefaults(spec *v1.PoolSpec) {
	config, defaults := &spec.GKE.Config, &c.NodePoolDefaults.NodeConfigDefaults
	variant := defaults.LoggingConfig.VariantConfig.Variant
	if variant == "" || strings.HasSuffix(variant, "UNSPECIFIED") {
		variant = "DEFAULT"
	}
	fillIn(&config.LoggingConfig.VariantConfig.Variant, variant)
	streams := defaults.GCFSConfig.Enabled
	fillIn(&config.GCFSConfig.Enabled, new(streams != nil && *streams && config.ImageType == cosImage))
	fillIn(&config.ConfidentialNodes, c.ConfidentialNodes)
	if len(spec.Zones) == 0 {
		spec.Zones = lists.Sorted(c.Locations)
	}
}
