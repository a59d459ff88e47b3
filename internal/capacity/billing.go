package capacity

import (
	"cmp"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/catalog"
	"github.com/poolwright/poolwright/internal/plan"
)

// This file has what a machine's price depends on, besides its type and place.

// What may be paid for in place of a machine. See plan.Node.BilledBy.
const (
	SoleTenantHost   = "sole-tenant host"
	CapacityBlock    = "Capacity Block"
	DedicatedTenancy = "dedicated tenancy"
	autopilotPod     = "Autopilot pod"
)

func describeBilling(machine *plan.Node, node *corev1.Node) {
	machine.Windows = node.Labels[corev1.LabelOSStable] == "windows"
	switch {
	case node.Labels["eks.amazonaws.com/capacityType"] == "CAPACITY_BLOCK",
		node.Labels["karpenter.k8s.aws/capacity-reservation-type"] == "capacity-block":
		machine.BilledBy = CapacityBlock
	case node.Labels["karpenter.k8s.aws/instance-tenancy"] == "dedicated":
		machine.BilledBy = DedicatedTenancy
	case machine.Cloud == catalog.Google && strings.HasPrefix(node.Name, "gk3-"):
		machine.BilledBy = autopilotPod
	}
	// A shared GPU is offered once for each client. None is offered until its driver runs.
	clients, _ := strconv.ParseInt(node.Labels["cloud.google.com/gke-max-shared-clients-per-gpu"], 10, 64)
	offered := node.Status.Allocatable.Name("nvidia.com/gpu", "").Value()
	attachGPUs(machine, node.Labels["cloud.google.com/gke-accelerator"], offered/max(clients, 1))
}

func attachGPUs(machine *plan.Node, model string, count int64) {
	if model == "" {
		return
	}
	if shape, _ := catalog.Lookup(catalog.Google, machine.MachineType); shape.GPUs == 0 {
		machine.GPUModel, machine.GPUs = model, count
	}
}

// BilledBy returns what is paid for in place of a pool's machines, if anything is.
func BilledBy(pool *v1.WorkerPool) string {
	switch {
	case catalog.OnSoleTenantHosts(pool):
		return SoleTenantHost
	case pool.Spec.CapacityType == v1.CapacityBlock:
		return CapacityBlock
	default:
		return ""
	}
}

// AddBilling says what its pool's settings tell of a machine, which may have no node to tell it.
func AddBilling(machine *plan.Node, pool *v1.WorkerPool) {
	machine.BilledBy = cmp.Or(BilledBy(pool), machine.BilledBy)
	gpu := catalog.GPUsOf(pool)
	attachGPUs(machine, gpu.AcceleratorType, int64(gpu.AcceleratorCount))
}

// KindsOf returns one machine for each type that a pool names, and each way in which it buys that.
func KindsOf(pool *v1.WorkerPool) (kinds []plan.Node) {
	share := cmp.Or(SpotShareOf(&pool.Spec), &SpotShare{})
	for _, name := range pool.Spec.MachineTypes {
		machine := plan.Node{MachineType: name}
		machine.Cloud, machine.Region = catalog.PlaceOf(pool)
		AddBilling(&machine, pool)
		if share.OnDemandBase > 0 || share.Percentage < 100 {
			kinds = append(kinds, machine)
		}
		if machine.Spot = true; share.Percentage > 0 {
			kinds = append(kinds, machine)
		}
	}
	return kinds
}
