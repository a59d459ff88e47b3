package plan

import "github.com/poolwright/poolwright/internal/catalog"

// Capacity is the size of a resource, or of all of them, before and after the changes.
type Capacity struct {
	Before Size `json:"before"`
	// After is nil if the nodes to come are not known.
	After *Size `json:"after,omitempty"`
	// Assumptions are those of the resource's Machines. A total's say what it leaves out.
	Assumptions []string `json:"assumptions,omitempty"`
}

// Size sums up some nodes.
type Size struct {
	Nodes int `json:"nodes"`
	// CPU is in cores and Memory in bytes. Both are what pods can be given.
	CPU    float64 `json:"cpu"`
	Memory int64   `json:"memory"`
	// CPURequested and MemoryRequested are the shares of those that pods request, where 1 is all. They are nil if the pods were not read.
	// Afterwards they count the pods that find no place too, and so may exceed 1.
	CPURequested    *float64 `json:"cpuRequested,omitempty"`
	MemoryRequested *float64 `json:"memoryRequested,omitempty"`
}

// Cost is the list price of some machines for a month of 730 hours, before and after the changes.
type Cost struct {
	Currency string  `json:"currency"`
	Before   float64 `json:"before"`
	After    float64 `json:"after"`
	// Assumptions say what the figures rest on, as for Spot and autoscaled pools. A total's say what it leaves out.
	Assumptions []string `json:"assumptions,omitempty"`
}

// Machines are a resource's nodes one by one. Capacity and Cost sum them up, and HTML draws them.
type Machines struct {
	Before, After []Node
	// AfterKnown is false if the nodes to come could not be worked out. After is then empty.
	AfterKnown bool
	// Autoscaled says that the count afterwards is not the change's to choose.
	Autoscaled bool
	// Unplaced is what the pods request that leave these nodes and find no other.
	Unplaced Amounts
	// Assumptions say what After rests on, where the cloud or an autoscaler has a choice.
	Assumptions []string
}

// Empty reports that there is no machine, before or after, and so nothing to pay.
func (m *Machines) Empty() bool { return m.AfterKnown && len(m.Before)+len(m.After) == 0 }

// Node is a machine that runs, or one that is to be launched.
type Node struct {
	// Name is empty for a machine that is no node yet.
	Name string
	// Cloud is empty for a machine that is in none of the catalog's.
	Cloud                     catalog.Cloud
	Region, Zone, MachineType string
	Spot, Windows             bool
	// Allocatable is zero if it is not known.
	Allocatable Amounts
	// Requested is nil if the pods were not read.
	Requested *Amounts
	// GPUs and GPUModel are those that are attached to it, and not part of its type. GPUs is 0 if their number is not known.
	GPUs     int64
	GPUModel string
	// BilledBy is what is paid for in place of the machine, such as "sole-tenant host".
	BilledBy string
	// Removed marks a node that the change takes away.
	Removed bool
}

// Amounts are so much CPU and memory.
type Amounts struct{ MilliCPU, Memory int64 }

// Plus returns the sum.
func (a Amounts) Plus(b Amounts) Amounts {
	return Amounts{a.MilliCPU + b.MilliCPU, a.Memory + b.Memory}
}
