package gke

import (
	"fmt"
	"slices"
	"strings"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/backend/poolspec"
	"github.com/poolwright/poolwright/internal/lists"
)

var (
	inPlace  = backend.Rule{Effect: backend.Live}
	newNodes = backend.Rule{Effect: backend.Roll}
	newPool  = backend.Rule{Effect: backend.Replace}

	zonesRule = backend.Rule{
		Effect: backend.Roll,
		Unless: "live if none that has nodes is removed, and replace if the nodes of a new zone would be too many",
	}
)

// Effects says what changing each field does.
var Effects = backend.Effects{
	"owner":             inPlace,
	"cloudName":         newPool,
	"kubernetesVersion": newNodes,
	"size":              inPlace,
	"size.max":          backend.Shrinking,
	"size.desired":      backend.Shrinking,
	"machineTypes":      newNodes,
	"capacityType":      newPool,
	"zones":             zonesRule,
	"disk":              newNodes,
	"disk.kmsKey":       newPool,
	"labels":            inPlace,
	"taints":            {Effect: backend.Live, Unless: "a new NoExecute taint evicts at once, and start-up taints return to running nodes"},
	"tags":              newNodes,

	"rollout.maxSurge":       inPlace,
	"rollout.maxUnavailable": inPlace,

	"locationPolicy":  inPlace,
	"management":      inPlace,
	"maxPodsPerNode":  newPool,
	"upgradeSettings": inPlace,
	"nodeDrainConfig": inPlace,
	"placementPolicy": newPool,

	"networkConfig.enablePrivateNodes":       newNodes,
	"networkConfig.networkPerformanceConfig": newNodes,
	"networkConfig.podRange":                 newPool,
	"networkConfig.podIpv4CidrBlock":         newPool,

	"config.tags":                inPlace,
	"config.resourceManagerTags": inPlace,

	"config.imageType":              newNodes,
	"config.loggingConfig":          newNodes,
	"config.gcfsConfig":             newNodes,
	"config.gvnic":                  newNodes,
	"config.fastSocket":             newNodes,
	"config.confidentialNodes":      newNodes,
	"config.workloadMetadataConfig": newNodes,
	"config.kubeletConfig":          newNodes,
	"config.linuxNodeConfig":        newNodes,

	// An update can name accelerators, but GKE does not say which changes it takes.
	"config.accelerators":                   newPool,
	"config.metadata":                       newPool,
	"config.oauthScopes":                    newPool,
	"config.serviceAccount":                 newPool,
	"config.minCpuPlatform":                 newPool,
	"config.localSsdCount":                  newPool,
	"config.ephemeralStorageConfig":         newPool,
	"config.ephemeralStorageLocalSsdConfig": newPool,
	"config.localNvmeSsdBlockConfig":        newPool,
	"config.enableConfidentialStorage":      newPool,
	"config.shieldedInstanceConfig":         newPool,
	"config.sandboxConfig":                  newPool,
	"config.reservationAffinity":            newPool,
	"config.nodeGroup":                      newPool,
	"config.soleTenantConfig":               newPool,
	"config.advancedMachineFeatures":        newPool,
	"config.hostMaintenancePolicy":          newPool,
}

func disruption(path string, want backend.Desired, live backend.Observed) (backend.Disruption, error) {
	rule, listed := Effects.Lookup(path)
	if !listed {
		return backend.Disruption{}, fmt.Errorf("a GKE node pool cannot change %s", path)
	}
	result := backend.Disruption{Effect: rule.Effect}
	to, from := &want.Pool().Spec, &live.Pool().Spec
	switch path {
	case "taints":
		if poolspec.AddsNoExecute(from.Taints, to.Taints) {
			result.Bypass = "GKE puts a new NoExecute taint on the running nodes, which evicts their pods at once"
		} else if poolspec.HasStartupTaint(to, to.Taints) {
			// An update takes the whole list, and applies it to every node.
			result.Bypass = "GKE puts the pool's start-up taints on the running nodes too, where nothing may remove them"
		}
	case "zones":
		result = zonesDisruption(to, backend.NativeOf[nodePool](&live))
	}
	if live.Ownership == backend.Unmarked && result.Effect != backend.Live {
		return result, refuseAdoption(path, live)
	}
	return result, nil
}

func refuseAdoption(path string, live backend.Observed) error {
	now := "not set"
	if value, set := backend.Values(live.Object)[path]; set {
		now = fmt.Sprint(value)
	}
	return fmt.Errorf("adopting %s replaces no node, but a change of %s would: in the pool it is %s; "+
		"adopt it with that, and make the change afterwards", live.CloudName, path, now)
}

func zonesDisruption(to *v1.PoolSpec, p *nodePool) backend.Disruption {
	added, removed := lists.Without(to.Zones, p.zones()), lists.Without(p.zones(), to.Zones)
	// GKE fills a new zone by itself, to the pool's initial size or a later one. Assume the largest.
	perZone, count := p.InitialNodeCount, 0
	for zone, size := range p.sizes() {
		perZone = max(perZone, size)
		if slices.Contains(to.Zones, zone) {
			count += size
		}
	}
	count += perZone * len(added)
	switch {
	case len(added) > 0 && to.Size.Target(count) < count:
		return backend.Disruption{Effect: backend.Replace}
	case p.hasInstancesOutside(to.Zones):
		bypass := "GKE deletes the nodes in " + strings.Join(removed, " and ") + " whatever their budgets"
		return backend.Disruption{Effect: backend.Roll, Bypass: bypass}
	default:
		return backend.Disruption{Effect: backend.Live}
	}
}
