package terraform

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/catalog"
	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/lists"
	"github.com/poolwright/poolwright/internal/source"
)

// In the plan of a new pool, an attribute that the configuration leaves out looks like one that is not yet known.
// Both are taken to be GKE's default. Where the present pool has another value, the result says so.

const gkeDefaultDiskGiB = 100

// gkeDefaults are those that matter to pods.
var gkeDefaults = map[string]string{
	"machine_type": "e2-medium", "image_type": "COS_CONTAINERD", "disk_size_gb": fmt.Sprint(gkeDefaultDiskGiB), "local_ssd_count": "0",
}

// gkeOwnKeys are the keys of the labels and taints that GKE adds for a machine or a setting. The state may list them with the user's.
var gkeOwnKeys = []string{"nvidia.com/gpu", "google.com/tpu", "sandbox.gke.io/runtime", corev1.LabelArchStable, "node.kubernetes.io/os"}

func isGKEsOwn(taint corev1.Taint) bool { return slices.Contains(gkeOwnKeys, taint.Key) }

// describeNodes gives a change the nodes that the pool will launch, or returns what it lacks.
func (p gkePool) describeNodes(change *source.Change, zones []string) (lacking string) {
	if attribute := p.firstUnknown(); attribute != "" {
		return unknownValue(attribute) + "; if the configuration leaves it out, set it"
	}
	before, after := p.registrations(change)
	group := &change.Group
	sameMachines := !p.Action.Creates() && !slices.ContainsFunc(p.settingNames(), func(name string) bool {
		return !slices.Contains(gkeLiveSettings, name) && p.Changed("node_config."+name)
	})
	if sameMachines && !p.Changed("version") && sameSet(zones, labelValues(p.nodes, corev1.LabelTopologyZone)) {
		keepMachines(group, p.nodes, before, after)
		return ""
	}
	group.RemovedLabels = removedLabels(before, after)

	name, settings := gkeSetting(p.After, "machine_type"), p.settings(p.After)
	group.SameTypes = p.Action != Create && name == gkeSetting(p.Before, "machine_type")
	machine, known := source.MachineType(p.in.snapshot, catalog.Google, name)
	if !known {
		return fmt.Sprintf("no node has the machine type %s, and it is not in the built-in table; "+
			"check its spelling, or add one such node first", name)
	}
	if p.Action != Create {
		now := p.settings(p.Before)
		group.SameKubelet, group.SameDisk = p.sameKubelet(now, settings), group.SameTypes && sameGKEDisks(now, settings)
	}
	p.reportDefaults(change, machine)
	settings.Version = p.kubeletVersion(change)
	pool := settings.NodePool(cmp.Or(p.After.Get("name").text(), "(known after apply)"), p.in.snapshot.Plugins(p.nodes))
	for _, zone := range zones {
		template := pool.TemplateNode(machine, zone)
		delete(template.Labels, v1.PoolLabel)
		if group.SameTypes && !p.Action.Creates() {
			// GKE decides on some of its taints when it creates a pool, as it leaves GPU nodes open where a cluster has no others.
			template.Spec.Taints = lists.Filter(template.Spec.Taints, p.nodesMayHave)
		}
		after.addTo(&template)
		group.Templates = append(group.Templates, template)
	}
	unlisted := lists.Filter(p.in.unlisted(p.nodes, before).taints, func(taint corev1.Taint) bool { return !isGKEsOwn(taint) })
	change.Notes = append(change.Notes, carryOver(group.Templates, registration{taints: unlisted})...)
	return ""
}

// kubeletVersion returns the version to hold against today's API server, or "" if it is not known.
func (p gkePool) kubeletVersion(change *source.Change) string {
	kubelet, server := p.After.Get("version").text(), strings.TrimPrefix(p.in.snapshot.ServerVersion, "v")
	planned := p.in.plannedGKECluster(p.cluster)
	upgrades := planned.Action == Update && planned.Changed("min_master_version")
	switch {
	case kubelet == "" && p.Action.Creates():
		return server // A new pool that names none gets the control plane's.
	case upgrades && isNewerMinor(kubelet, server) && !isNewerMinor(kubelet, planned.After.Get("min_master_version").text()):
		change.Notes = append(change.Notes, "the plan upgrades the control plane too, which is taken to come first")
		return server
	default:
		return kubelet
	}
}

func sameSet(a, b []string) bool {
	return len(a) > 0 && slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}

func (p gkePool) nodesMayHave(taint corev1.Taint) bool {
	return len(p.nodes) == 0 || slices.ContainsFunc(p.nodes, func(node *corev1.Node) bool { return cluster.HasTaint(node.Spec.Taints, taint) })
}

// firstUnknown returns an attribute that the verdict depends on, that is unknown, and for which no default can be assumed.
func (p gkePool) firstUnknown() string {
	config, now := p.After.Get("node_config"), gkeRegistration(p.Before)
	wholly := func(name string) bool { return config.Get(name).unknown == true }
	leftOut := p.Action.Creates()
	hasDefaultType := p.Action == Create || p.Before.Get("node_config.machine_type").Is(gkeDefaults["machine_type"])
	hasTaints := slices.ContainsFunc(now.taints, func(taint corev1.Taint) bool { return !isGKEsOwn(taint) })
	// Version 5 of the provider added effective_taints. Since then, taints that are left out are known to be none.
	taintsComputed := config.unknown == true || config.Get("effective_taints").Null()
	for _, attribute := range []struct {
		name string
		// defaulted says that it is unknown in the way of one that is left out, and that the default is no change.
		defaulted bool
	}{
		{"machine_type", leftOut && hasDefaultType},
		{"labels", !wholly("labels") || (leftOut && len(now.labels) == 0)},
		{"taint", leftOut && wholly("taint") && taintsComputed && !hasTaints},
		{"guest_accelerator.type", leftOut && wholly("guest_accelerator")},
		{"guest_accelerator.count", leftOut && wholly("guest_accelerator")},
		{"spot", leftOut && config.unknown == true},
		{"preemptible", leftOut && config.unknown == true},
	} {
		if !config.Get(attribute.name).Known() && !attribute.defaulted {
			return "node_config." + attribute.name
		}
	}
	return ""
}

// reportDefaults warns where a value is unknown, and the one that is assumed may not be what the pool has today.
func (p gkePool) reportDefaults(change *source.Change, machine catalog.MachineType) {
	report := func(name, assumed string) {
		assume(change, fmt.Sprintf("node_config.%s is left out or known only after apply, and is taken to be %s", name, assumed), "set it")
	}
	before, after := p.Before.Get("node_config"), p.After.Get("node_config")
	for _, name := range slices.Sorted(maps.Keys(gkeDefaults)) {
		now := before.Get(name)
		differs := !now.Empty() && !strings.EqualFold(now.text(), gkeDefaults[name])
		if !after.Get(name).Known() && (differs || name == "machine_type") {
			report(name, gkeDefaults[name])
		}
	}
	if after.Get("guest_accelerator").unknown == true && !before.Get("guest_accelerator").Empty() && machine.GPUs == 0 {
		report("guest_accelerator", "none")
	}
}

func gkeRegistration(side Value) registration {
	labels, _ := side.Get("node_config.labels").TextMap()
	delete(labels, "sandbox.gke.io/runtime")
	taints := taintBlocks(side.Get("node_config.taint"))
	return registration{labels: labels, taints: taints}
}

// registrations returns the labels and taints before and after. A label whose value alone is unknown is taken to keep it.
func (p gkePool) registrations(change *source.Change) (before, after registration) {
	before, after = gkeRegistration(p.Before), gkeRegistration(p.After)
	labels := p.After.Get("node_config.labels")
	if marks, some := labels.unknown.(map[string]any); some {
		for _, key := range lists.Filter(slices.Sorted(maps.Keys(marks)), func(key string) bool { return !labels.Key(key).Known() }) {
			after.labels[key] = cmp.Or(before.labels[key], labels.Key(key).String())
			taken := cmp.Or(before.labels[key], "one that no pod selects")
			assume(change, "the label "+key+" is known only after apply, and is taken to be "+taken,
				"apply what it depends on first, with -target")
		}
	}
	return before, after
}

// gkeSetting returns an attribute of node_config, or else its default.
func gkeSetting(side Value, name string) string {
	return cmp.Or(side.Get("node_config."+name).text(), gkeDefaults[name])
}

// settings restates one side of the change for the catalog.
func (p gkePool) settings(side Value) catalog.GKESettings {
	config := side.Get("node_config")
	// Some settings follow the cluster where they are left out, and so most likely stay as they are.
	inherited := func(path string) Value {
		if side.Get(path).Known() {
			return side.Get(path)
		}
		return p.Before.Get(path)
	}
	s := catalog.GKESettings{Config: gkeNodeConfig(config)}
	clusterMaxPods := p.in.plannedGKECluster(p.cluster).After.Get("default_max_pods_per_node").number()
	s.MaxPodsPerNode = int32(cmp.Or(side.Get("max_pods_per_node").number(), clusterMaxPods, p.Before.Get("max_pods_per_node").number()))
	s.Config.ImageType = strings.ToUpper(gkeSetting(side, "image_type"))
	s.Config.GCFSConfig.Enabled = new(inherited("node_config.gcfs_config.enabled").True())
	s.Config.LoggingConfig.VariantConfig.Variant = inherited("node_config.logging_variant").text()
	// Before version 4, the mode was node_metadata, with the value GKE_METADATA_SERVER.
	metadata := inherited("node_config.workload_metadata_config")
	mode := cmp.Or(metadata.Get("mode").text(), metadata.Get("node_metadata").text())
	s.Config.WorkloadMetadataConfig.Mode = strings.TrimSuffix(mode, "_SERVER")
	if private := inherited("network_config.enable_private_nodes"); !private.Null() {
		s.PrivateNodes = new(private.True())
	}
	s.Disk.SizeGiB = int32(cmp.Or(p.bootDisk(config, "disk_size_gb", "size_gb").number(), gkeDefaultDiskGiB))
	s.Disk.Type = p.bootDisk(config, "disk_type", "disk_type").text()
	if config.Get("spot").True() {
		s.CapacityType = v1.SpotCapacity
	} else if config.Get("preemptible").True() {
		s.CapacityType = v1.Preemptible
	}
	hugePages := config.Get("linux_node_config.hugepages_config")
	s.Unmodelled.HugePagesMiB = float64(2*hugePages.Get("hugepage_size_2m").number() + 1024*hugePages.Get("hugepage_size_1g").number())
	s.Unmodelled.NoArchitectureTaint = config.Get("taint_config.architecture_taint_behavior").Is("NONE")
	return s
}

// bootDisk reads a setting that has two spellings, each of which keeps its old value in a plan that changes the other.
func (p gkePool) bootDisk(config Value, flat, nested string) Value {
	inBlock := config.Get("boot_disk." + nested)
	if inBlock.Known() && !inBlock.Empty() && (p.Changed("node_config.boot_disk."+nested) || config.Get(flat).text() == "") {
		return inBlock
	}
	return config.Get(flat)
}

// gkeNodeConfig reads the hardware settings of a node_config block.
func gkeNodeConfig(config Value) v1.NodeConfig {
	number := func(path string) int32 { return int32(config.Get(path).number()) }
	localSSDs := func(block string) *v1.LocalSSDs {
		if config.Get(block).Empty() || !config.Get(block+".local_ssd_count").Known() {
			return nil
		}
		return &v1.LocalSSDs{LocalSSDCount: number(block + ".local_ssd_count")}
	}
	read := v1.NodeConfig{
		LocalSSDCount:                  number("local_ssd_count"),
		EphemeralStorageConfig:         v1.LocalSSDs{LocalSSDCount: number("ephemeral_storage_config.local_ssd_count")},
		EphemeralStorageLocalSSDConfig: localSSDs("ephemeral_storage_local_ssd_config"),
		LocalNVMeSSDBlockConfig:        localSSDs("local_nvme_ssd_block_config"),
		AdvancedMachineFeatures:        v1.AdvancedMachineFeatures{ThreadsPerCore: number("advanced_machine_features.threads_per_core")},
	}
	sandbox := config.Get("sandbox_config")
	read.SandboxConfig.Type = strings.ToUpper(cmp.Or(sandbox.Get("type").text(), sandbox.Get("sandbox_type").text()))
	accelerators, _ := config.Get("guest_accelerator").List()
	// A count of 0 is how a module says that there is none.
	for _, gpu := range lists.Filter(accelerators, func(gpu Value) bool { return gpu.Get("count").number() > 0 }) {
		link := gpu.Get("type").text()
		read.Accelerators = append(read.Accelerators, v1.Accelerator{
			AcceleratorType: link[strings.LastIndex(link, "/")+1:], AcceleratorCount: int32(gpu.Get("count").number()),
			GPUPartitionSize: gpu.Get("gpu_partition_size").text(),
			GPUSharingConfig: v1.GPUSharingConfig{
				GPUSharingStrategy:     gpu.Get("gpu_sharing_config.gpu_sharing_strategy").text(),
				MaxSharedClientsPerGPU: int32(gpu.Get("gpu_sharing_config.max_shared_clients_per_gpu").number()),
			},
		})
	}
	return read
}

// sameKubelet reports whether a present node shows what a new one of its machine type will offer.
func (p gkePool) sameKubelet(a, b catalog.GKESettings) bool {
	const block = "node_config.kubelet_config"
	leftOut := p.Action.Creates() && p.After.Get(block).unknown == true
	sameNodes := reflect.DeepEqual(a.Config, b.Config) && a.MaxPodsPerNode == b.MaxPodsPerNode && a.Unmodelled == b.Unmodelled
	return sameNodes && (leftOut || !p.Changed(block))
}

func sameGKEDisks(a, b catalog.GKESettings) bool {
	return a.Disk.SizeGiB == b.Disk.SizeGiB && a.Config.EphemeralStorageConfig == b.Config.EphemeralStorageConfig &&
		reflect.DeepEqual(a.Config.EphemeralStorageLocalSSDConfig, b.Config.EphemeralStorageLocalSSDConfig)
}
