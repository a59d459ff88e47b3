// Package status is the inventory of some clusters: their pools and other node groups, what those run, and how full they are.
// What could not be read is nil or empty, and never zero.
package status

import (
	"time"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/plan"
)

// Status is some clusters and the documents' resources, as they are now.
type Status struct {
	// Pools are those of all the Clusters.
	Pools        []*Pool      `json:"pools"`
	Dependencies []Dependency `json:"dependencies,omitempty"`
	Clusters     []*Cluster   `json:"clusters"`
	// LeftOut lists the clusters whose pools could not be read. They are not among Clusters.
	LeftOut []plan.LeftOut `json:"leftOut,omitempty"`
}

// Cluster is one cluster, and its node groups.
type Cluster struct {
	// Name is that in spec.cluster or, with no documents, the context's.
	Name     string `json:"name"`
	Location string `json:"location,omitempty"`
	// Context is the kubeconfig context that was asked.
	Context string `json:"context,omitempty"`
	// Version is the control plane's.
	Version string `json:"version,omitempty"`
	// Error says why its nodes could not be read. Warnings say what else is missing, and why.
	Error    string   `json:"error,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
	Pools    []*Pool  `json:"-"`
	// Groups are those that no document names. It is nil unless they were asked for, and could be read.
	Groups []Group `json:"groups,omitzero"`
}

// Pool is one document's pool.
type Pool struct {
	Cluster  string     `json:"cluster"`
	Name     string     `json:"name"`
	Backend  v1.Backend `json:"backend"`
	Location string     `json:"location"`
	// Profile and RoleARN are the AWS credentials that its file names.
	Profile string `json:"profile,omitempty"`
	RoleARN string `json:"roleARN,omitempty"`
	// Context is its Cluster's, which tells apart two of one name and location.
	Context string `json:"context,omitempty"`
	// Exists is false if the pool is not in the cloud; the rest is then empty.
	Exists    bool   `json:"exists"`
	CloudName string `json:"cloudName,omitempty"`
	Image     string `json:"image,omitempty"`
	Min       int    `json:"min"`
	Max       int    `json:"max"`
	Desired   int    `json:"desired"`
	// Running counts machines in service. Ready counts nodes, and is nil if
	// the cluster could not be asked.
	Running  int      `json:"running"`
	Ready    *int     `json:"ready"`
	Outdated int      `json:"outdated"`
	Taints   []string `json:"taints"`
	// EffectiveTaints also has those that the cloud adds. It is left out if the cloud does not say which.
	EffectiveTaints []string `json:"effectiveTaints,omitempty"`
	// Action is what apply would do.
	Action plan.Action `json:"action"`
	// Rollout describes an unfinished rollout.
	Rollout string `json:"rollout,omitempty"`
	// Launches is the image that a new machine would get today, before any apply.
	Launches *Image `json:"launches,omitempty"`
	Inventory
}

// Group is a node group that no document names.
type Group struct {
	Name string `json:"name"`
	// Manager is as in source.NodeGroup.
	Manager string `json:"manager,omitempty"`
	Ready   int    `json:"ready"`
	Inventory
}

// Inventory is what the machines of a pool or a group run. Its lists leave out the machines of which that is not known.
type Inventory struct {
	// Machines counts them all, whether or not they are nodes yet.
	Machines int `json:"machines"`
	// Kubelets has the oldest first, and Images and MachineTypes the most common.
	Kubelets     []Kubelet     `json:"kubelets,omitempty"`
	Images       []ImageCount  `json:"images,omitempty"`
	MachineTypes []MachineType `json:"machineTypes,omitempty"`
	// Spot counts the machines that the cloud may take back. It is nil unless that is known of each.
	Spot *int `json:"spot,omitempty"`
	// Capacity sums up Nodes. It is nil if the cluster could not be asked.
	Capacity *plan.Size  `json:"capacity,omitempty"`
	Nodes    []plan.Node `json:"-"`
}

// Kubelet is a version that some nodes report.
type Kubelet struct {
	Version string `json:"version"`
	Count   int    `json:"count"`
	// MinorsBehind is its distance from the control plane, and negative if it is the newer.
	MinorsBehind *int `json:"minorsBehind,omitempty"`
	Skew         Skew `json:"skew,omitempty"`
}

// Skew is where a kubelet stands under Kubernetes' version skew policy. It is empty if a version is not known.
type Skew string

// At the limit, the control plane cannot be upgraded before the kubelet. A kubelet that is newer than it is past the limit too.
const (
	WithinLimit Skew = "within-limit"
	AtLimit     Skew = "at-limit"
	PastLimit   Skew = "past-limit"
)

// Image is a machine image. It has at least one of ID, Release and Name.
type Image struct {
	// ID is an AMI's ID, GKE's image type or AKS's node image version, and Release is EKS's release version.
	ID      string `json:"id,omitempty"`
	Release string `json:"release,omitempty"`
	// Name is the AMI's or, with no ID, what the kubelet calls its operating system.
	Name    string    `json:"name,omitempty"`
	Created time.Time `json:"created,omitzero"`
	AgeDays *int      `json:"ageDays,omitempty"`
}

// ImageCount is an image that some machines run.
type ImageCount struct {
	Image
	Count int `json:"count"`
}

// MachineType is the type of some machines.
type MachineType struct {
	Name  string `json:"name"`
	Count int    `json:"count"`
}

// Dependency is one resource that has no nodes.
type Dependency struct {
	Kind     string `json:"kind"`
	Name     string `json:"name"`
	Location string `json:"location"`
	// Exists is false if it is not in the cloud.
	Exists    bool   `json:"exists"`
	CloudName string `json:"cloudName,omitempty"`
	SelfLink  string `json:"selfLink,omitempty"`
	// CreationTimestamp is in RFC 3339.
	CreationTimestamp string      `json:"creationTimestamp,omitempty"`
	Action            plan.Action `json:"action"`
}
