package catalog

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/cluster"
)

// GKENodePool is what decides a GKE node, besides its machine type and zone.
type GKENodePool struct {
	// Pool must have a gke block, with its defaults filled in.
	Pool       *v1.WorkerPool
	CloudName  string
	Unmodelled GKEUnmodelled
	// Plugins is what the pool's present nodes show.
	Plugins cluster.Plugins
}

// GKEUnmodelled holds the settings of a live pool that affect its nodes, but that a pool file has no field for.
type GKEUnmodelled struct {
	NoArchitectureTaint                                 bool
	ReservedSystemCPUs                                  int
	ReservedMillicores, ReservedMemoryMiB, HugePagesMiB float64
}

// GKESettings describes a node pool that has no pool file, such as one of Terraform's.
type GKESettings struct {
	Version        string
	Disk           v1.Disk
	CapacityType   v1.CapacityType
	MaxPodsPerNode int32
	PrivateNodes   *bool
	Config         v1.NodeConfig
	Unmodelled     GKEUnmodelled
}

// NodePool returns a pool with these settings, and with no label or taint of the user's.
func (s GKESettings) NodePool(name string, plugins cluster.Plugins) GKENodePool {
	block := &v1.GKE{MaxPodsPerNode: s.MaxPodsPerNode, NetworkConfig: v1.NetworkConfig{EnablePrivateNodes: s.PrivateNodes}, Config: s.Config}
	spec := v1.PoolSpec{KubernetesVersion: s.Version, Disk: s.Disk, CapacityType: s.CapacityType, GKE: block}
	return GKENodePool{Pool: &v1.WorkerPool{Spec: spec}, CloudName: name, Unmodelled: s.Unmodelled, Plugins: plugins}
}

// TemplateNode returns the node that a machine type becomes in a zone.
func (p GKENodePool) TemplateNode(machine MachineType, zone string) corev1.Node {
	n := gkeNode{GKENodePool: p, config: &p.Pool.Spec.GKE.Config, machine: machine, zone: zone}
	var node corev1.Node
	node.Labels, node.Spec.Taints = n.labels(), n.taints()
	if version := p.Pool.Spec.KubernetesVersion; strings.HasPrefix(version, "1.") {
		node.Status.NodeInfo.KubeletVersion = "v" + version
	}
	node.Status.Allocatable = n.allocatable()
	node.Status.Capacity = node.Status.Allocatable
	if limit, known := n.attachLimit(); known {
		cluster.AttachLimit(cluster.GCEDriver).Set(&node, limit)
	}
	return node
}

// PlaceOf returns where a pool's machines run.
func PlaceOf(pool *v1.WorkerPool) (cloud Cloud, region string) {
	if pool.Spec.GKE != nil {
		return Google, v1.GoogleRegion(pool.Identity().Location)
	}
	return AWS, pool.Identity().Location
}

// OnSoleTenantHosts reports whether a pool's machines run on hosts that are the project's own.
func OnSoleTenantHosts(pool *v1.WorkerPool) bool {
	block := pool.Spec.GKE
	return block != nil && (block.Config.NodeGroup != "" || len(block.Config.SoleTenantConfig.NodeAffinities) > 0)
}

// GPUsOf returns the GPUs that a pool asks for beside its machine type.
func GPUsOf(pool *v1.WorkerPool) v1.Accelerator {
	if block := pool.Spec.GKE; block != nil && len(block.Config.Accelerators) > 0 {
		return block.Config.Accelerators[0]
	}
	return v1.Accelerator{}
}

// gkeNode is one machine type of a node pool in one zone.
type gkeNode struct {
	GKENodePool
	config  *v1.NodeConfig
	machine MachineType
	zone    string
}

func (n gkeNode) family() string {
	family, _, _ := strings.Cut(n.machine.Name, "-")
	if family == "custom" {
		return "n1"
	}
	return family
}

func (n gkeNode) arch() string {
	// Compute Engine leaves the architecture out of some machine types.
	if n.machine.Arch == "arm64" {
		return "arm64"
	}
	return GCEArch(n.machine.Name)
}

// GCEArch returns the architecture that a Compute Engine machine type's name implies.
func GCEArch(machineType string) string {
	series, _, _ := strings.Cut(machineType, "-")
	if slices.Contains([]string{"t2a", "c4a", "n4a", "a4x"}, series) {
		return "arm64"
	}
	return "amd64"
}

func (n gkeNode) os() string {
	if strings.HasPrefix(n.config.ImageType, "WINDOWS") {
		return "windows"
	}
	return "linux"
}

// gpu returns the node's GPUs: those asked for, or else those that come with the machine.
func (n gkeNode) gpu() v1.Accelerator {
	if len(n.config.Accelerators) > 0 {
		return n.config.Accelerators[0]
	}
	return v1.Accelerator{AcceleratorType: n.machine.GPUModel, AcceleratorCount: int32(n.machine.GPUs)}
}

const gkePoolLabel = "cloud.google.com/gke-nodepool"

// gkeSettingLabels are on a node only for a setting that the catalog reads, so a
// template without one stands for a node without it.
var gkeSettingLabels = []string{
	"cloud.google.com/gke-spot", "cloud.google.com/gke-preemptible",
	"cloud.google.com/gke-accelerator", "cloud.google.com/gke-gpu", "cloud.google.com/gke-gpu-partition-size",
	"cloud.google.com/gke-gpu-sharing-strategy", "cloud.google.com/gke-max-shared-clients-per-gpu",
	"cloud.google.com/gke-local-ssd", "cloud.google.com/gke-local-nvme-ssd", "cloud.google.com/gke-ephemeral-storage-local-ssd",
	"sandbox.gke.io/runtime",
}

// gkeClusterLabels follow from the cluster's settings, whatever the pool.
// GKE's own DaemonSets select on them.
var gkeClusterLabels = []string{
	"cloud.google.com/gke-stack-type", "cloud.google.com/gke-netd-ready", "cloud.google.com/gke-dpv2-ready",
	"addon.gke.io/node-local-dns-ds-ready", "node.kubernetes.io/masq-agent-ds-ready", "projectcalico.org/ds-ready",
}

func googleLabels(templates []corev1.Node) cluster.CloudLabels {
	labels := cluster.CloudLabels{GroupName: []string{gkePoolLabel}, ClusterWide: gkeClusterLabels}
	for i := range templates {
		if _, ofGKE := templates[i].Labels[gkePoolLabel]; ofGKE {
			labels.Predicted = gkeSettingLabels
		}
	}
	return labels
}

// labels leaves out what the pool does not decide. The check learns those labels from present nodes.
func (n gkeNode) labels() map[string]string {
	spec, config, gpu, region := &n.Pool.Spec, n.config, n.gpu(), v1.GoogleRegion(n.zone)
	labels := map[string]string{
		corev1.LabelOSStable: n.os(), "beta.kubernetes.io/os": n.os(),
		corev1.LabelArchStable: n.arch(), "beta.kubernetes.io/arch": n.arch(),
		corev1.LabelInstanceTypeStable: n.machine.Name, corev1.LabelInstanceType: n.machine.Name,
		corev1.LabelTopologyRegion: region, corev1.LabelFailureDomainBetaRegion: region,
		corev1.LabelTopologyZone: n.zone, corev1.LabelFailureDomainBetaZone: n.zone, "topology.gke.io/zone": n.zone,

		"sandbox.gke.io/runtime":                 strings.ToLower(config.SandboxConfig.Type),
		"iam.gke.io/gke-metadata-server-enabled": flagLabel(config.WorkloadMetadataConfig.Mode == "GKE_METADATA"),
	}
	provisioning := map[v1.CapacityType]string{v1.SpotCapacity: "spot", v1.Preemptible: "preemptible"}[spec.CapacityType]
	for key, value := range map[string]string{
		"gke-nodepool":                n.CloudName,
		"machine-family":              n.family(),
		"gke-cpu-scaling-level":       numberLabel(n.machine.VCPUs),
		"gke-memory-gb-scaling-level": numberLabel(n.machine.MemoryMiB / 1000),
		"gke-max-pods-per-node":       numberLabel(int64(spec.GKE.MaxPodsPerNode)),
		"gke-os-distribution":         strings.ToLower(strings.TrimSuffix(config.ImageType, "_CONTAINERD")),
		"gke-container-runtime":       "containerd",
		"gke-boot-disk":               spec.Disk.Type,
		"gke-logging-variant":         config.LoggingConfig.VariantConfig.Variant,

		"gke-provisioning": cmp.Or(provisioning, "standard"),
		"gke-spot":         flagLabel(spec.CapacityType == v1.SpotCapacity),
		"gke-preemptible":  flagLabel(spec.CapacityType == v1.Preemptible),

		"gke-accelerator":                gpu.AcceleratorType,
		"gke-gpu":                        flagLabel(gpu.AcceleratorCount > 0),
		"gke-gpu-partition-size":         gpu.GPUPartitionSize,
		"gke-gpu-sharing-strategy":       strings.ReplaceAll(strings.ToLower(gpu.GPUSharingConfig.GPUSharingStrategy), "_", "-"),
		"gke-max-shared-clients-per-gpu": numberLabel(int64(gpu.GPUSharingConfig.MaxSharedClientsPerGPU)),

		"gke-local-ssd":                   flagLabel(config.LocalSSDCount > 0),
		"gke-local-nvme-ssd":              flagLabel(n.localSSDs(config.LocalNVMeSSDBlockConfig) > 0),
		"gke-ephemeral-storage-local-ssd": flagLabel(n.ephemeralSSDs() > 0),
	} {
		labels["cloud.google.com/"+key] = value
	}
	for _, diskType := range commonDiskTypes {
		labels[diskTypeLabel(diskType)] = flagLabel(TakesDisk(n.machine.Name, diskType))
	}
	if private := spec.GKE.NetworkConfig.EnablePrivateNodes; private != nil {
		labels["cloud.google.com/private-node"] = strconv.FormatBool(*private)
	}
	maps.DeleteFunc(labels, func(_, value string) bool { return value == "" })
	maps.Copy(labels, n.Pool.NodeLabels())
	return labels
}

func flagLabel(on bool) string {
	if on {
		return "true"
	}
	return ""
}

func numberLabel(n int64) string {
	if n == 0 {
		return ""
	}
	return strconv.FormatInt(n, 10)
}

func (n gkeNode) taints() []corev1.Taint {
	taints := LastingTaints(&n.Pool.Spec)
	add := func(applies bool, key, value string) {
		taint := corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffectNoSchedule}
		if applies && !slices.Contains(taints, taint) {
			taints = append(taints, taint)
		}
	}
	add(n.gpu().AcceleratorCount > 0, nvidiaGPU, "present")
	add(strings.HasPrefix(n.family(), "ct") || strings.HasPrefix(n.family(), "tpu"), "google.com/tpu", "present")
	add(n.arch() == "arm64" && !n.Unmodelled.NoArchitectureTaint, corev1.LabelArchStable, "arm64")
	add(n.os() == "windows", "node.kubernetes.io/os", "windows")
	add(n.config.SandboxConfig.Type != "", "sandbox.gke.io/runtime", strings.ToLower(n.config.SandboxConfig.Type))
	return taints
}

// The kernel, the image's partitions and the file system keep a share that the
// kubelet never sees. These err towards too little room, since a wrong "fits" costs more
// than a wrong "does not fit".
const (
	gkeUsableMemory = 0.95
	gkeUsableDisk   = 0.98
	gkeImageGiB     = 4.5
	// Ubuntu has a smaller image, but loses more of each GiB.
	gkeUsableUbuntuDisk = 0.968
)

// GKE says that a Windows node offers less, but not by how much. The memory is what Kubernetes advises reserving, and the CPU a margin.
const windowsMemoryMiB, windowsMillicores = 2048, 500

// allocatable estimates what a node will offer to pods, by the formulas in
// https://cloud.google.com/kubernetes-engine/docs/concepts/plan-node-sizes.
// A pool created on 1.37 or later may offer more.
func (n gkeNode) allocatable() corev1.ResourceList {
	mebibytes := func(amount float64) resource.Quantity {
		return *resource.NewQuantity(int64(max(amount, 0))<<20, resource.BinarySI)
	}
	maxPods := cmp.Or(n.Pool.Spec.GKE.MaxPodsPerNode, defaultMaxPods)
	allocatable := corev1.ResourceList{
		corev1.ResourceCPU:              *resource.NewMilliQuantity(int64(max(n.millicores(), 0)), resource.DecimalSI),
		corev1.ResourceMemory:           mebibytes(n.memoryMiB()),
		corev1.ResourceEphemeralStorage: mebibytes(n.storageGiB() * 1024),
		corev1.ResourcePods:             *resource.NewQuantity(int64(maxPods), resource.DecimalSI),
	}
	if gpu := n.gpu(); gpu.AcceleratorCount > 0 {
		devices := int64(gpu.AcceleratorCount) * gpuPartitions(gpu) * int64(max(gpu.GPUSharingConfig.MaxSharedClientsPerGPU, 1))
		allocatable[nvidiaGPU] = *resource.NewQuantity(devices, resource.DecimalSI)
	}
	return allocatable
}

// reservedBand is the share that GKE reserves of what lies between the last band's end and this one's.
type reservedBand struct{ end, share float64 }

var (
	cpuBands    = []reservedBand{{1000, 0.06}, {2000, 0.01}, {4000, 0.005}, {math.Inf(1), 0.0025}}
	memoryBands = []reservedBand{{4 << 10, 0.25}, {8 << 10, 0.2}, {16 << 10, 0.1}, {128 << 10, 0.06}, {math.Inf(1), 0.02}}
)

func reservedOf(total float64, bands []reservedBand) (reserved float64) {
	start := 0.0
	for _, band := range bands {
		reserved += max(min(total, band.end)-start, 0) * band.share
		start = band.end
	}
	return math.Round(reserved)
}

func (n gkeNode) millicores() float64 {
	total := float64(n.machine.VCPUs) * 1000
	if n.halvesThreads() {
		total = max(total/2, 1000)
	}
	reserved := reservedOf(total, cpuBands)
	if n.machine.SharedCore && n.family() == "e2" {
		reserved = 1060
	}
	if n.Pool.Spec.GKE.MaxPodsPerNode > defaultMaxPods {
		reserved += 400
	}
	if n.os() == "windows" {
		reserved += windowsMillicores
	}
	return total - max(reserved, n.Unmodelled.ReservedMillicores, float64(n.Unmodelled.ReservedSystemCPUs)*1000)
}

// halvesThreads reports whether the node runs one thread on cores that could run two.
func (n gkeNode) halvesThreads() bool {
	if n.machine.SharedCore || n.arch() == "arm64" || slices.Contains([]string{"t2d", "h3", "h4d"}, n.family()) {
		return false
	}
	if threads := n.config.AdvancedMachineFeatures.ThreadsPerCore; threads != 0 {
		return threads == 1
	}
	// With gVisor, GKE turns SMT off on Intel's processors. AMD's families end in d.
	return n.config.SandboxConfig.Type == "GVISOR" && !strings.HasSuffix(n.family(), "d")
}

func (n gkeNode) memoryMiB() float64 {
	const evictAt, leastReserved, streamingFactor = 100, 255, 1.04
	total := float64(n.machine.MemoryMiB)
	reserved := max(reservedOf(total, memoryBands), leastReserved)
	if streaming := n.config.GCFSConfig.Enabled; streaming != nil && *streaming {
		reserved *= streamingFactor
	}
	if n.os() == "windows" {
		reserved += windowsMemoryMiB
	}
	reserved = max(reserved, n.Unmodelled.ReservedMemoryMiB)
	return total*gkeUsableMemory - reserved - n.Unmodelled.HugePagesMiB - evictAt
}

func (n gkeNode) storageGiB() float64 {
	const evictAt, ssdGiB = 0.1, 375
	if ssds := float64(n.ephemeralSSDs()); ssds > 0 {
		return ssds*ssdGiB*(gkeUsableDisk-evictAt) - min(25+25*ssds, 100) // Here the eviction threshold is a share of the raw size.
	}
	boot := float64(n.Pool.Spec.Disk.SizeGiB)
	usable := boot*gkeUsableDisk - gkeImageGiB
	if strings.HasPrefix(n.config.ImageType, "UBUNTU") {
		usable = min(usable, boot*gkeUsableUbuntuDisk-1)
	}
	return usable*(1-evictAt) - min(boot/2, 6+0.35*boot, 100)
}

// ephemeralSSDs counts the local SSDs that hold ephemeral storage. A machine's
// own are put to that use unless they are asked for raw.
func (n gkeNode) ephemeralSSDs() int64 {
	asked := n.config.EphemeralStorageLocalSSDConfig
	if asked == nil && n.config.LocalNVMeSSDBlockConfig == nil && n.config.LocalSSDCount == 0 {
		asked = &n.config.EphemeralStorageConfig
	}
	return n.localSSDs(asked)
}

// localSSDs counts the SSDs of one kind. A count of 0 asks for those that come with the machine.
func (n gkeNode) localSSDs(asked *v1.LocalSSDs) int64 {
	switch {
	case asked == nil:
		return 0
	case asked.LocalSSDCount == 0:
		return n.machine.LocalSSDs
	default:
		return int64(asked.LocalSSDCount)
	}
}

// gpuPartitions returns how many devices one card is cut into.
func gpuPartitions(gpu v1.Accelerator) int64 {
	size, _, _ := strings.Cut(gpu.GPUPartitionSize, "+")
	// These take a quarter or a half of the card's memory, which runs out before its seven slices do.
	if slices.Contains([]string{"1g.20gb", "1g.24gb", "1g.35gb", "1g.45gb", "1g.47gb"}, size) ||
		size == "1g.10gb" && gpu.AcceleratorType == "nvidia-tesla-a100" {
		return 4
	} else if size == "2g.48gb" {
		return 2
	}
	slice, _, _ := strings.Cut(size, ".")
	return cmp.Or(map[string]int64{"1g": 7, "2g": 3, "3g": 2}[slice], 1)
}
