package gke

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"sync/atomic"
	"testing"

	"google.golang.org/api/compute/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/backend/gcpapi"
)

var shapeMachines = map[string]compute.MachineType{
	"e2-medium":          {GuestCpus: 2, MemoryMb: 4096, IsSharedCpu: true},
	"n2-standard-8":      {GuestCpus: 8, MemoryMb: 32768},
	"n2d-standard-8":     {GuestCpus: 8, MemoryMb: 32768},
	"t2a-standard-4":     {GuestCpus: 4, MemoryMb: 16384, Architecture: "ARM64"},
	"c3-standard-4-lssd": {GuestCpus: 4, MemoryMb: 16384, BundledLocalSsds: &compute.BundledLocalSsds{PartitionCount: 1}},
	"a2-highgpu-2g": {GuestCpus: 24, MemoryMb: 174080, Accelerators: []*compute.MachineTypeAccelerators{
		{GuestAcceleratorType: "nvidia-tesla-a100", GuestAcceleratorCount: 2},
	}},
}

func shapesBackend(t *testing.T) (b *Backend, calls *atomic.Int32) {
	t.Helper()
	calls = new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		calls.Add(1)
		machine, known := shapeMachines[path.Base(r.URL.Path)]
		if machine.Name = path.Base(r.URL.Path); !known {
			http.NotFound(w, r)
		} else if err := json.NewEncoder(w).Encode(machine); err != nil {
			t.Error(err)
		}
	}))
	t.Cleanup(server.Close)
	clients, err := gcpapi.New(server.URL, server.Client())
	if err != nil {
		t.Fatal(err)
	}
	return &Backend{clients: clients, place: v1.Place{Backend: v1.BackendGKE, Location: "us-central1", Account: "acme"}}, calls
}

func shapesState(t *testing.T, spec string) backend.State {
	t.Helper()
	pool := v1.NewWorkerPool("web", v1.PoolSpec{Cluster: "prod", Zones: []string{"us-central1-a", "us-central1-b"}, GKE: &v1.GKE{}})
	if err := yaml.UnmarshalStrict([]byte("{"+spec+"}"), &pool.Spec); err != nil {
		t.Fatal(err)
	}
	pool.Default()
	return backend.State{Object: pool, CloudName: "web-1a2b3"}
}

// shapeFacts returns a node's labels, resources and taints by name.
func shapeFacts(node corev1.Node) map[string]string {
	facts := map[string]string{}
	for key, value := range node.Labels {
		facts[strings.TrimPrefix(key, "cloud.google.com/")] = value
	}
	for name, quantity := range node.Status.Allocatable {
		facts[string(name)] = quantity.String()
	}
	var taints []string
	for _, taint := range node.Spec.Taints {
		taints = append(taints, taint.ToString())
	}
	facts["taints"] = strings.Join(taints, ",")
	return facts
}

func TestShapes(t *testing.T) {
	const n2 = "machineTypes: [n2-standard-8], "
	b, _ := shapesBackend(t)
	// Each want is a list of name=value. An empty value stands for none.
	for spec, want := range map[string]string{
		"": "cpu=940m memory=2767Mi ephemeral-storage=44185Mi pods=110 nvidia.com/gpu= taints= gke-nodepool=web-1a2b3 poolwright.dev/pool=web " +
			"machine-family=e2 gke-os-distribution=cos gke-provisioning=standard gke-spot= topology.gke.io/zone=us-central1-a " +
			"topology.kubernetes.io/region=us-central1 kubernetes.io/arch=amd64",
		n2:                                "cpu=7910m memory=27384Mi gke-cpu-scaling-level=8 gke-memory-gb-scaling-level=32",
		n2 + "gke: {maxPodsPerNode: 200}": "cpu=7510m pods=200 gke-max-pods-per-node=200",
		n2 + "gke: {config: {advancedMachineFeatures: {threadsPerCore: 1}}}":               "cpu=3920m",
		n2 + "gke: {config: {sandboxConfig: {sandboxType: gvisor}}}":                       "cpu=3920m sandbox.gke.io/runtime=gvisor taints=sandbox.gke.io/runtime=gvisor:NoSchedule",
		"machineTypes: [n2d-standard-8], gke: {config: {sandboxConfig: {type: GVISOR}}}":   "cpu=7910m",
		n2 + "gke: {config: {gcfsConfig: {enabled: true}}}":                                "memory=27238Mi",
		n2 + "gke: {config: {ephemeralStorageLocalSsdConfig: {localSsdCount: 2}}}":         "ephemeral-storage=585Gi gke-ephemeral-storage-local-ssd=true",
		"machineTypes: [c3-standard-4-lssd]":                                               "ephemeral-storage=280Gi",
		"machineTypes: [c3-standard-4-lssd], gke: {config: {localNvmeSsdBlockConfig: {}}}": "ephemeral-storage=44185Mi gke-local-nvme-ssd=true",
		"disk: {sizeGiB: 2000}, gke: {config: {imageType: ubuntu_containerd}}":             "ephemeral-storage=1680896Mi",
		"capacityType: spot":                                  "gke-spot=true gke-provisioning=spot gke-preemptible=",
		"capacityType: preemptible":                           "gke-preemptible=true gke-provisioning=preemptible gke-spot=",
		"gke: {config: {imageType: ubuntu_containerd}}":       "gke-os-distribution=ubuntu",
		"gke: {config: {imageType: windows_ltsc_containerd}}": "kubernetes.io/os=windows taints=node.kubernetes.io/os=windows:NoSchedule",
		"machineTypes: [t2a-standard-4]":                      "cpu=3920m kubernetes.io/arch=arm64 taints=kubernetes.io/arch=arm64:NoSchedule",
		"machineTypes: [a2-highgpu-2g]":                       "nvidia.com/gpu=2 gke-accelerator=nvidia-tesla-a100 taints=nvidia.com/gpu=present:NoSchedule",
		"taints: [{key: a, effect: NoSchedule}, {key: b, effect: NoExecute}], ignore: {taints: [b]}": "taints=a:NoSchedule",

		"machineTypes: [a2-highgpu-2g], gke: {config: {accelerators: [{acceleratorType: nvidia-tesla-a100, acceleratorCount: 2, gpuPartitionSize: 2g.10gb," +
			"gpuSharingConfig: {gpuSharingStrategy: TIME_SHARING, maxSharedClientsPerGpu: 4}}]}}": "nvidia.com/gpu=24 gke-gpu-partition-size=2g.10gb gke-gpu-sharing-strategy=time-sharing",
	} {
		nodes, err := b.Shapes(t.Context(), shapesState(t, spec))
		if err != nil || len(nodes) != 2 {
			t.Fatalf("%s: got %d nodes and %v, want one in each zone", spec, len(nodes), err)
		}
		facts := shapeFacts(nodes[0])
		for fact := range strings.FieldsSeq(want) {
			if name, value, _ := strings.Cut(fact, "="); facts[name] != value {
				t.Errorf("%s: %s is %q, want %q", spec, name, facts[name], value)
			}
		}
	}
}

func TestShapesFollowTheSettingsThatAreCarriedOver(t *testing.T) {
	b, _ := shapesBackend(t)
	for config, want := range map[string]string{
		`{}`: "memory=12802Mi",
		`{taintConfig: {architectureTaintBehavior: NONE}}`:                           "taints=",
		`{kubeletConfig: {reservedSystemCpus: "0-1"}}`:                               "cpu=2",
		`{kubeletConfig: {reservedResourcesConfig: {cpuReservedMillicore: "1500"}}}`: "cpu=2500m",
		`{kubeletConfig: {reservedResourcesConfig: {memoryReservedMib: "4662"}}}`:    "memory=10802Mi",
		`{linuxNodeConfig: {hugepages: {hugepageSize2m: 500, hugepageSize1g: 2}}}`:   "memory=9754Mi",
	} {
		state, live := shapesState(t, "machineTypes: [t2a-standard-4]"), &nodePool{}
		if err := yaml.Unmarshal([]byte("config: "+config), &live.raw); err != nil {
			t.Fatal(err)
		}
		state.Native = &wanted{from: live}
		nodes, err := b.Shapes(t.Context(), state)
		if err != nil {
			t.Fatal(err)
		}
		if name, value, _ := strings.Cut(want, "="); shapeFacts(nodes[0])[name] != value {
			t.Errorf("%s: %s is %q, want %q", config, name, shapeFacts(nodes[0])[name], value)
		}
	}
}

func TestShapesAskOnceForAMachineType(t *testing.T) {
	b, calls := shapesBackend(t)
	for range 3 {
		if _, err := b.Shapes(t.Context(), shapesState(t, "")); err != nil {
			t.Fatal(err)
		}
	}
	if calls.Load() != 2 {
		t.Errorf("got %d calls, want one for each zone", calls.Load())
	}
}

func TestShapesRefuseAnUnknownMachineType(t *testing.T) {
	b, _ := shapesBackend(t)
	_, err := b.Shapes(t.Context(), shapesState(t, "machineTypes: [n2-standart-8]"))
	if fault, ok := errors.AsType[v1.Fault](err); !ok || !strings.Contains(fault.Cause, "n2-standart-8 in us-central1-a") {
		t.Errorf("got %v", err)
	}
}
