package gke

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/api/compute/v1"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/backend/gcpapi"
)

// Shapes implements backend.Reader.
func (b *Backend) Shapes(ctx context.Context, want backend.State) ([]corev1.Node, error) {
	pool, carried := want.Pool(), object{}
	if w, resolved := want.Native.(*wanted); resolved && w.from != nil {
		carried = asObject(w.from.raw["config"])
	}
	var nodes []corev1.Node
	for _, name := range pool.Spec.MachineTypes {
		for _, zone := range pool.Spec.Zones {
			machine, err := b.clients.MachineType(ctx, b.place.Account, zone, name)
			if gcpapi.IsNotFound(err) {
				return nil, v1.Fault{
					Path:  v1.Path{"spec", "machineTypes"},
					Cause: fmt.Sprintf("Compute Engine has no machine type %s in %s", name, zone),
					Fix:   "check its spelling, or name zones that have it",
				}
			} else if err != nil {
				return nil, err
			}
			nodes = append(nodes, nodeShape{pool, &pool.Spec.GKE.Config, machine, want.CloudName, zone, carried}.node())
		}
	}
	return nodes, nil
}

// nodeShape is all that decides what a new node is like.
type nodeShape struct {
	pool            *v1.WorkerPool
	config          *v1.NodeConfig
	machine         *compute.MachineType
	cloudName, zone string
	// carried is the live pool's config, for the settings that the format does not model.
	carried object
}

func (s nodeShape) node() corev1.Node {
	var node corev1.Node
	node.Labels, node.Spec.Taints = s.labels(), s.taints()
	if version := s.pool.Spec.KubernetesVersion; strings.HasPrefix(version, "1.") {
		node.Status.NodeInfo.KubeletVersion = "v" + version
	}
	node.Status.Allocatable = s.allocatable()
	node.Status.Capacity = node.Status.Allocatable
	return node
}

func (s nodeShape) family() string {
	family, _, _ := strings.Cut(s.machine.Name, "-")
	if family == "custom" {
		return "n1"
	}
	return family
}

func (s nodeShape) arch() string {
	// Compute Engine leaves the architecture out of some machine types.
	if s.machine.Architecture == "ARM64" || slices.Contains([]string{"t2a", "c4a", "n4a", "a4x"}, s.family()) {
		return "arm64"
	}
	return "amd64"
}

func (s nodeShape) os() string {
	if strings.HasPrefix(s.config.ImageType, "WINDOWS") {
		return "windows"
	}
	return "linux"
}

// gpu returns the node's GPUs: those asked for, or else those that come with the machine.
func (s nodeShape) gpu() v1.Accelerator {
	if len(s.config.Accelerators) > 0 {
		return s.config.Accelerators[0]
	}
	for _, own := range s.machine.Accelerators {
		if strings.HasPrefix(own.GuestAcceleratorType, "nvidia-") {
			return v1.Accelerator{AcceleratorType: own.GuestAcceleratorType, AcceleratorCount: int32(own.GuestAcceleratorCount)}
		}
	}
	return v1.Accelerator{}
}

// labels leaves out what the pool does not decide. The workload check learns
// those from present nodes, and has a list of the ones that are absent if not here.
func (s nodeShape) labels() map[string]string {
	spec, config, gpu, region := &s.pool.Spec, s.config, s.gpu(), v1.GoogleRegion(s.zone)
	labels := map[string]string{
		corev1.LabelOSStable: s.os(), "beta.kubernetes.io/os": s.os(),
		corev1.LabelArchStable: s.arch(), "beta.kubernetes.io/arch": s.arch(),
		corev1.LabelInstanceTypeStable: s.machine.Name, corev1.LabelInstanceType: s.machine.Name,
		corev1.LabelTopologyRegion: region, corev1.LabelFailureDomainBetaRegion: region,
		corev1.LabelTopologyZone: s.zone, corev1.LabelFailureDomainBetaZone: s.zone, "topology.gke.io/zone": s.zone,

		"sandbox.gke.io/runtime":                 strings.ToLower(config.SandboxConfig.Type),
		"iam.gke.io/gke-metadata-server-enabled": flagLabel(config.WorkloadMetadataConfig.Mode == "GKE_METADATA"),
	}
	provisioning := map[v1.CapacityType]string{v1.SpotCapacity: "spot", v1.Preemptible: "preemptible"}[spec.CapacityType]
	for key, value := range map[string]string{
		"gke-nodepool":                s.cloudName,
		"machine-family":              s.family(),
		"gke-cpu-scaling-level":       numberLabel(s.machine.GuestCpus),
		"gke-memory-gb-scaling-level": numberLabel(s.machine.MemoryMb / 1000),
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
		"gke-local-nvme-ssd":              flagLabel(s.localSSDs(config.LocalNVMeSSDBlockConfig) > 0),
		"gke-ephemeral-storage-local-ssd": flagLabel(s.ephemeralSSDs() > 0),
	} {
		labels["cloud.google.com/"+key] = value
	}
	if private := spec.GKE.NetworkConfig.EnablePrivateNodes; private != nil {
		labels["cloud.google.com/private-node"] = strconv.FormatBool(*private)
	}
	maps.DeleteFunc(labels, func(_, value string) bool { return value == "" })
	maps.Copy(labels, s.pool.NodeLabels())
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

func (s nodeShape) taints() []corev1.Taint {
	var taints []corev1.Taint
	for _, t := range s.pool.Spec.Taints {
		// A taint that is also ignored is a start-up taint, which another system removes.
		if !s.pool.Spec.Ignore.Taints.Match(t.Key) {
			taints = append(taints, corev1.Taint{Key: t.Key, Value: t.Value, Effect: corev1.TaintEffect(t.Effect)})
		}
	}
	add := func(applies bool, key, value string) {
		if taint := (corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffectNoSchedule}); applies && !slices.Contains(taints, taint) {
			taints = append(taints, taint)
		}
	}
	add(s.gpu().AcceleratorCount > 0, "nvidia.com/gpu", "present")
	add(strings.HasPrefix(s.family(), "ct") || strings.HasPrefix(s.family(), "tpu"), "google.com/tpu", "present")
	add(s.arch() == "arm64" && s.carried.text("taintConfig.architectureTaintBehavior") != "NONE", corev1.LabelArchStable, "arm64")
	add(s.os() == "windows", "node.kubernetes.io/os", "windows")
	add(s.config.SandboxConfig.Type != "", "sandbox.gke.io/runtime", strings.ToLower(s.config.SandboxConfig.Type))
	return taints
}
