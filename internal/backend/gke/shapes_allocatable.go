package gke

import (
	"cmp"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/cpuset"

	v1 "github.com/poolwright/poolwright/api/v1"
)

// The kernel, the image's partitions and the file system keep a share that the
// kubelet never sees. These err towards too little room, since a wrong "fits" costs more.
const (
	usableMemory = 0.95
	usableDisk   = 0.98
	imageGiB     = 4.5
	// Ubuntu has a smaller image, but loses more of each GiB.
	usableUbuntuDisk = 0.968
)

// allocatable estimates what a node will offer to pods, by the formulas in
// https://cloud.google.com/kubernetes-engine/docs/concepts/plan-node-sizes.
// A pool created on 1.37 or later may offer more.
func (s nodeShape) allocatable() corev1.ResourceList {
	mebibytes := func(amount float64) resource.Quantity {
		return *resource.NewQuantity(int64(max(amount, 0))<<20, resource.BinarySI)
	}
	offer := corev1.ResourceList{
		corev1.ResourceCPU:              *resource.NewMilliQuantity(int64(max(s.millicores(), 0)), resource.DecimalSI),
		corev1.ResourceMemory:           mebibytes(s.memoryMiB()),
		corev1.ResourceEphemeralStorage: mebibytes(s.storageGiB() * 1024),
		corev1.ResourcePods:             *resource.NewQuantity(int64(cmp.Or(s.pool.Spec.GKE.MaxPodsPerNode, 110)), resource.DecimalSI),
	}
	if gpu := s.gpu(); gpu.AcceleratorCount > 0 {
		devices := int64(gpu.AcceleratorCount) * gpuPartitions(gpu) * int64(max(gpu.GPUSharingConfig.MaxSharedClientsPerGPU, 1))
		offer["nvidia.com/gpu"] = *resource.NewQuantity(devices, resource.DecimalSI)
	}
	return offer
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

func (s nodeShape) millicores() float64 {
	total := float64(s.machine.GuestCpus) * 1000
	if s.halvesThreads() {
		total = max(total/2, 1000)
	}
	reserved := reservedOf(total, cpuBands)
	if s.machine.IsSharedCpu && s.family() == "e2" {
		reserved = 1060
	}
	if s.pool.Spec.GKE.MaxPodsPerNode > 110 {
		reserved += 400
	}
	systemCPUs, _ := cpuset.Parse(s.carried.text("kubeletConfig.reservedSystemCpus")) // GKE has checked it.
	return total - max(reserved, s.carried.number("kubeletConfig.reservedResourcesConfig.cpuReservedMillicore"), float64(systemCPUs.Size())*1000)
}

// halvesThreads reports whether the node runs one thread on cores that could run two.
func (s nodeShape) halvesThreads() bool {
	if s.machine.IsSharedCpu || s.arch() == "arm64" || slices.Contains([]string{"t2d", "h3", "h4d"}, s.family()) {
		return false
	}
	if threads := s.config.AdvancedMachineFeatures.ThreadsPerCore; threads != 0 {
		return threads == 1
	}
	// With gVisor, GKE turns SMT off on Intel's processors. AMD's families end in d.
	return s.config.SandboxConfig.Type == "GVISOR" && !strings.HasSuffix(s.family(), "d")
}

func (s nodeShape) memoryMiB() float64 {
	const evictAt, leastReserved, streamingFactor = 100, 255, 1.04
	total := float64(s.machine.MemoryMb)
	reserved := max(reservedOf(total, memoryBands), leastReserved)
	if streaming := s.config.GCFSConfig.Enabled; streaming != nil && *streaming {
		reserved *= streamingFactor
	}
	reserved = max(reserved, s.carried.number("kubeletConfig.reservedResourcesConfig.memoryReservedMib"))
	hugePages := 2*s.carried.number("linuxNodeConfig.hugepages.hugepageSize2m") + 1024*s.carried.number("linuxNodeConfig.hugepages.hugepageSize1g")
	return total*usableMemory - reserved - hugePages - evictAt
}

func (s nodeShape) storageGiB() float64 {
	const evictAt, ssdGiB = 0.1, 375
	if ssds := float64(s.ephemeralSSDs()); ssds > 0 {
		return ssds*ssdGiB*(usableDisk-evictAt) - min(25+25*ssds, 100) // Here the threshold is of the raw size.
	}
	boot := float64(s.pool.Spec.Disk.SizeGiB)
	usable := boot*usableDisk - imageGiB
	if strings.HasPrefix(s.config.ImageType, "UBUNTU") {
		usable = min(usable, boot*usableUbuntuDisk-1)
	}
	return usable*(1-evictAt) - min(boot/2, 6+0.35*boot, 100)
}

// ephemeralSSDs counts the local SSDs that hold ephemeral storage. A machine's
// own are put to that use unless they are asked for raw.
func (s nodeShape) ephemeralSSDs() int64 {
	asked := s.config.EphemeralStorageLocalSSDConfig
	if asked == nil && s.config.LocalNVMeSSDBlockConfig == nil && s.config.LocalSSDCount == 0 {
		asked = &s.config.EphemeralStorageConfig
	}
	return s.localSSDs(asked)
}

// localSSDs knows that a count of 0 stands for the machine's own.
func (s nodeShape) localSSDs(asked *v1.LocalSSDs) int64 {
	switch {
	case asked == nil:
		return 0
	case asked.LocalSSDCount == 0 && s.machine.BundledLocalSsds != nil:
		return s.machine.BundledLocalSsds.PartitionCount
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
