package v1

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"net/netip"
	"slices"
	"strings"
	"unicode/utf8"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"
)

const (
	gkeNameLength     = 40
	gkeLabelsLength   = 1024
	gkeResourceLabels = 64
	gkeTagLength      = 63
	gkeNodesAtOnce    = 20
)

var (
	gkeVersionShape  = pattern(`^v?1\.\d{1,3}(\.\d{1,3}(-gke\.\d[0-9a-z]{0,15})?)?$`)
	machineTypeShape = pattern(`^[a-z][a-z0-9]*(-[a-z0-9]+)+$`)
	cryptoKeyShape   = pattern(`^projects/[^/]+/locations/[^/]+/keyRings/[^/]+/cryptoKeys/[^/]+$`)
	topologyShape    = pattern(`^[1-9]\d*(x[1-9]\d*){1,2}$`)
	// These leave the length out: a counted Unicode class takes milliseconds to
	// compile, which is long beside the rest of validate.
	tagKeyShape   = pattern(`^[\p{Ll}\p{Lo}][\p{Ll}\p{Lo}\p{N}_-]*$`)
	tagValueShape = pattern(`^[\p{Ll}\p{Lo}\p{N}_-]*$`)
)

func (c *checker) gke(spec Path, p *WorkerPool) {
	s, gke, at := &p.Spec, p.Spec.GKE, spec.Child("gke")
	if clusterShape().MatchString(s.Cluster) {
		c.googleName(spec.Child("cluster"), s.Cluster, gkeNameLength)
	}
	c.googleCloudName(p.Name, s.CloudName, gkeNameLength)
	c.shaped(spec.Child("kubernetesVersion"), s.KubernetesVersion, gkeVersionShape, "write it as 1.34, 1.34.3 or 1.34.3-gke.1000")
	c.project(at.Child("project"), gke.Project)
	c.require(at.Child("location"), gke.Location != "", "name the cluster's zone or region, as in us-central1")
	c.shaped(at.Child("location"), gke.Location, locationShape, "name a zone or region, as in us-central1-a or us-central1")
	c.gkeZones(spec, s)
	c.gkeMachines(spec, s)
	c.gkeDisk(spec.Child("disk"), s)
	c.gkeLabels(spec.Child("labels"), p)
	c.gkeTaints(spec.Child("taints"), s)
	c.resourceLabels(spec.Child("tags"), s.Tags)
	c.enum(at.Child("locationPolicy"), gke.LocationPolicy, "BALANCED", "ANY")
	if size := s.Size; enum(gke.LocationPolicy, "") != "" {
		if size.setDefaults(); !*size.Autoscaling {
			c.fail(at.Child("locationPolicy"), "has no effect unless the pool autoscales", "remove it, or give size a range and no desired count")
		}
	}
	if gke.MaxPodsPerNode != 0 {
		c.within(at.Child("maxPodsPerNode"), gke.MaxPodsPerNode, 8, 512)
	}
	c.gkeNetwork(at.Child("networkConfig"), gke)
	c.gkeUpgrades(spec, s)
	c.notNegative(at.Child("nodeDrainConfig", "pdbTimeoutDuration"), gke.NodeDrainConfig.PDBTimeoutDuration)
	c.notNegative(at.Child("nodeDrainConfig", "graceTerminationDuration"), gke.NodeDrainConfig.GraceTerminationDuration)
	c.enum(at.Child("placementPolicy", "type"), gke.PlacementPolicy.Type, "COMPACT")
	c.linkedName(at.Child("placementPolicy", "policyName"), gke.PlacementPolicy.PolicyName)
	c.shaped(at.Child("placementPolicy", "tpuTopology"), gke.PlacementPolicy.TPUTopology, topologyShape, "write it as in 2x4 or 2x2x2")
	c.nodeConfig(at.Child("config"), &gke.Config)
	c.soleTenancy(spec, s)
}

func (c *checker) gkeZones(spec Path, s *PoolSpec) {
	region := GoogleRegion(s.GKE.Location)
	for i, zone := range s.Zones {
		if zone != "" && locationShape().MatchString(region) && (!zoneShape().MatchString(zone) || GoogleRegion(zone) != region) {
			c.fail(spec.Child("zones").Index(i), fmt.Sprintf("%q is not a zone of %s", zone, region), "name one such as "+region+"-b")
		}
	}
	size, field := s.Size, "desired"
	if size.Desired == nil {
		field = "max"
	}
	size.setDefaults()
	if *size.Autoscaling && s.Size.Max != nil && *s.Size.Max == 0 {
		c.fail(spec.Child("size", "max"), "must be at least 1 for GKE's autoscaler", "raise it, or remove autoscaling: true")
	}
	zones := int32(len(sortedSet(s.Zones)))
	fixed := !*size.Autoscaling && (size.Desired != nil || size.Min == *size.Max)
	if count := *cmp.Or(size.Desired, size.Max); fixed && zones > 1 && count > 0 && count%zones != 0 {
		c.fail(spec.Child("size", field), fmt.Sprintf("%d nodes do not divide among %d zones, and GKE gives each zone the same number", count, zones),
			fmt.Sprintf("use a multiple of %d, or let the pool autoscale", zones))
	}
}

func (c *checker) gkeMachines(spec Path, s *PoolSpec) {
	for i, name := range s.MachineTypes {
		c.require(spec.Child("machineTypes").Index(i), name != "", "name a machine type, such as n2-standard-4")
		c.shaped(spec.Child("machineTypes").Index(i), name, machineTypeShape, "name a machine type, such as n2-standard-4")
	}
	if len(sortedSet(s.MachineTypes)) > 1 {
		c.fail(spec.Child("machineTypes"), "a GKE pool has one machine type", "keep one, and give the others pools of their own")
	}
	if s.CapacityType == CapacityBlock {
		c.fail(spec.Child("capacityType"), "GKE has no capacity blocks", "use onDemand, with gke.config.reservationAffinity")
	}
	if s.Spot != nil {
		c.fail(spec.Child("spot"), "GKE has nothing to tune: a Spot pool is all Spot, at Google's price", "remove this block")
	}
}

func (c *checker) gkeDisk(at Path, s *PoolSpec) {
	d, least := s.Disk, int32(12)
	if v, err := version.ParseGeneric(s.KubernetesVersion); err == nil && v.AtLeast(version.MustParseGeneric("1.36.4")) {
		least = 15
	}
	if d.SizeGiB != 0 {
		c.within(at.Child("sizeGiB"), d.SizeGiB, least, 65536)
	}
	among(c, at.Child("type"), strings.ToLower(d.Type), "pd-standard", "pd-balanced", "pd-ssd", "hyperdisk-balanced")
	for _, o := range []option{{"iops", d.IOPS != 0}, {"throughput", d.Throughput != 0}} {
		if o.set {
			c.fail(at.Child(o.name), "cannot be set on gke", "remove it, and choose a faster type or a larger size")
		}
	}
	if d.Encrypted != nil && !*d.Encrypted {
		c.fail(at.Child("encrypted"), "Google encrypts every disk", "remove it")
	}
	c.shaped(at.Child("kmsKey"), d.KMSKey, cryptoKeyShape, "write it as projects/P/locations/L/keyRings/R/cryptoKeys/K")
}

// gkeOwnLabels are set by GKE from the pool's other fields. The rest of
// cloud.google.com is open: GKE's manual has users set labels there.
var gkeOwnLabels = slices.Concat(kubeletLabels, []string{
	"node.kubernetes.io/instance-type", "topology.gke.io/zone", "cloud.google.com/machine-family",
	"cloud.google.com/gke-nodepool", "cloud.google.com/gke-spot", "cloud.google.com/gke-preemptible",
	"cloud.google.com/gke-provisioning", "cloud.google.com/gke-accelerator", "cloud.google.com/gke-boot-disk",
	"cloud.google.com/gke-os-distribution", "cloud.google.com/gke-container-runtime",
})

const (
	sandboxKey = "sandbox.gke.io/runtime"
	gpuKey     = "nvidia.com/gpu"
)

func (c *checker) gkeLabels(at Path, p *WorkerPool) {
	labels, runtime := p.Spec.Labels, p.Spec.GKE.Config.SandboxConfig.runtime()
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		switch {
		case slices.Contains(gkeOwnLabels, key):
			c.fail(at.Child(key), "GKE sets this label itself", "remove it; pods can still select on it")
		case key == sandboxKey && (runtime == "" || labels[key] != runtime):
			c.fail(at.Child(key), "GKE sets this label from gke.config.sandboxConfig", "remove it, and choose the sandbox there")
		}
	}
	length := 0
	for key, value := range p.NodeLabels() {
		length += len(key) + len(value)
	}
	if length > gkeLabelsLength {
		c.fail(at, fmt.Sprintf("come to %d characters with %s, and GKE takes %d", length, PoolLabel, gkeLabelsLength), "remove or shorten some")
	}
}

// gkeTaints accepts a taint that GKE would add anyway, but none that would clash with one.
func (c *checker) gkeTaints(at Path, s *PoolSpec) {
	config := &s.GKE.Config
	for i, taint := range s.Taints {
		noSchedule, runtime := taint.Effect.Canonical() == NoSchedule, config.SandboxConfig.runtime()
		switch {
		case taint.Key == sandboxKey && (runtime == "" || taint.Value != runtime || !noSchedule):
			c.fail(at.Index(i), "GKE sets this taint from gke.config.sandboxConfig", "remove it, and choose the sandbox there")
		case taint.Key == gpuKey && noSchedule && taint.Value != "present" && len(tidyAccelerators(config.Accelerators)) > 0:
			c.fail(at.Index(i), "clashes with "+gpuKey+"=present:NoSchedule, which GKE gives a pool with GPUs", "remove it, or use the value present")
		}
	}
}

func (c *checker) resourceLabels(at Path, tags map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		switch at, value := at.Child(key), tags[key]; {
		case !tagKeyShape().MatchString(key) || utf8.RuneCountInString(key) > gkeTagLength:
			c.fail(at, fmt.Sprintf("%q is not a valid key on Google Cloud", key), "use up to 63 lower-case letters, digits and _-, starting with a letter")
		case strings.HasPrefix(key, "goog-gke"):
			c.fail(at, "keys that start with goog-gke are GKE's own", "use another key")
		case !tagValueShape().MatchString(value) || utf8.RuneCountInString(value) > gkeTagLength:
			c.fail(at, fmt.Sprintf("%q is not valid", value), "use up to 63 lower-case letters, digits and _-")
		}
	}
	c.atMost(at, len(tags), gkeResourceLabels)
}

func (c *checker) gkeNetwork(at Path, gke *GKE) {
	n, tierAt := gke.NetworkConfig, at.Child("networkPerformanceConfig", "totalEgressBandwidthTier")
	c.enum(tierAt, n.NetworkPerformanceConfig.TotalEgressBandwidthTier, "TIER_1")
	if enum(n.NetworkPerformanceConfig.TotalEgressBandwidthTier, "") == "TIER_1" {
		c.wantsGVNIC(tierAt, &gke.Config)
	}
	c.googleName(at.Child("podRange"), n.PodRange, computeNameLength)
	block := n.PodIPv4CIDRBlock
	if strings.HasPrefix(block, "/") {
		block = "0.0.0.0" + block
	}
	switch prefix, err := netip.ParsePrefix(block); {
	case block == "":
	case err != nil || !prefix.Addr().Is4():
		c.fail(at.Child("podIpv4CidrBlock"), fmt.Sprintf("%q is not an IPv4 range", n.PodIPv4CIDRBlock), "write it as in 10.96.0.0/14, or /14")
	case !n.CreatePodRange:
		c.warn(at.Child("podIpv4CidrBlock"), "has no effect unless createPodRange is true", "set createPodRange: true, or remove it")
	}
}

func (c *checker) gkeUpgrades(spec Path, s *PoolSpec) {
	u, at := s.GKE.UpgradeSettings, spec.Child("gke", "upgradeSettings")
	c.enum(at.Child("strategy"), u.Strategy, "SURGE", "BLUE_GREEN", "SHORT_LIVED")
	if surge, unavailable := countOf(s.Rollout.MaxSurge), countOf(s.Rollout.MaxUnavailable); surge+unavailable > gkeNodesAtOnce {
		c.fail(spec.Child("rollout"), fmt.Sprintf("maxSurge and maxUnavailable come to %d, and GKE rolls at most %d nodes at once", surge+unavailable, gkeNodesAtOnce),
			"lower one of them")
	}
	at = at.Child("blueGreenSettings")
	if u.BlueGreenSettings != (BlueGreenSettings{}) && enum(u.Strategy, "") != "BLUE_GREEN" {
		c.fail(at, "has no effect unless strategy is BLUE_GREEN", "set that strategy, or remove this block")
	}
	c.notNegative(at.Child("nodePoolSoakDuration"), u.BlueGreenSettings.NodePoolSoakDuration)
	batch, at := u.BlueGreenSettings.StandardRolloutPolicy, at.Child("standardRolloutPolicy")
	c.atMostOne(at, option{"batchNodeCount", batch.BatchNodeCount != 0}, option{"batchPercentage", batch.BatchPercentage != 0})
	c.within(at.Child("batchNodeCount"), batch.BatchNodeCount, 0, math.MaxInt32)
	if batch.BatchPercentage < 0 || batch.BatchPercentage > 1 {
		c.fail(at.Child("batchPercentage"), fmt.Sprintf("%v is out of range", batch.BatchPercentage), "use a share above 0 and up to 1, as in 0.25")
	}
	c.notNegative(at.Child("batchSoakDuration"), batch.BatchSoakDuration)
}

func (c *checker) notNegative(at Path, d *metav1.Duration) {
	if d != nil && d.Duration < 0 {
		c.fail(at, "must not be negative", "use a duration such as 10m")
	}
}
