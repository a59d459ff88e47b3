package v1

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// BackendCompute is Compute Engine, which has the sole-tenant kinds.
const BackendCompute Backend = "compute"

// SoleTenantTemplate is a Compute Engine node template: what the hosts of a
// SoleTenantGroup are like. Any change makes a new template, group and pool.
type SoleTenantTemplate struct {
	metav1.TypeMeta   `json:",inline" diff:"-"`
	metav1.ObjectMeta `json:"metadata" diff:"-"`

	// Spec describes the template.
	Spec SoleTenantTemplateSpec `json:"spec" diff:"inline"`
}

// ComputeResource holds what the sole-tenant kinds share.
type ComputeResource struct {
	// Project is the project's ID. Required.
	Project string `json:"project,omitempty" diff:"-"`
	// Owner is the team or repository that manages it. Another owner's is
	// refused without `--adopt`.
	Owner string `json:"owner,omitempty"`
	// CloudName is its name in the cloud. Default: `metadata.name`.
	CloudName string `json:"cloudName,omitempty"`
	// Description is free text. In the cloud, Poolwright appends its ownership mark to it.
	Description string `json:"description,omitempty"`
}

// SoleTenantTemplateSpec describes a node template.
type SoleTenantTemplateSpec struct {
	ComputeResource `json:",inline"`

	// Region is the template's region. Required.
	Region string `json:"region,omitempty" diff:"-"`
	// NodeType is the kind of host, such as n2-node-80-640.
	NodeType string `json:"nodeType,omitempty" oneof:"replace"`
	// NodeTypeFlexibility lets Google choose a node type. Google advises `nodeType` instead.
	NodeTypeFlexibility NodeTypeFlexibility `json:"nodeTypeFlexibility,omitzero" oneof:"replace"`
	// NodeAffinityLabels are the labels by which machines choose these hosts.
	NodeAffinityLabels map[string]string `json:"nodeAffinityLabels,omitempty"`
	// CPUOvercommitType is ENABLED or NONE. Default: `NONE`.
	CPUOvercommitType string `json:"cpuOvercommitType,omitempty"`
	// ServerBinding says where a host restarts after maintenance.
	ServerBinding ServerBinding `json:"serverBinding,omitzero"`
	// Accelerators are the GPUs of each host.
	Accelerators []HostAccelerator `json:"accelerators,omitempty"`
	// Disks are the local SSDs of each host.
	Disks []HostDisk `json:"disks,omitempty"`
}

// NodeTypeFlexibility describes a host by its size.
type NodeTypeFlexibility struct {
	// CPUs is a number of virtual CPUs, or `any`.
	CPUs string `json:"cpus,omitempty"`
	// Memory is a number of MiB, or `any`.
	Memory string `json:"memory,omitempty"`
	// LocalSSD is an amount of local SSD, or `any`. Default: Google's choice.
	LocalSSD string `json:"localSsd,omitempty" diff:"ifset"`
}

// ServerBinding says where a host restarts after maintenance.
type ServerBinding struct {
	// Type is RESTART_NODE_ON_ANY_SERVER, or RESTART_NODE_ON_MINIMAL_SERVERS for
	// licences that are tied to hardware. Default: `RESTART_NODE_ON_ANY_SERVER`.
	Type string `json:"type,omitempty"`
}

// HostAccelerator is one kind of GPU on a host.
type HostAccelerator struct {
	// AcceleratorType is a name such as nvidia-tesla-t4, or a link to one. Required.
	AcceleratorType string `json:"acceleratorType"`
	// AcceleratorCount is the number of cards. An entry with 0 is dropped.
	AcceleratorCount int32 `json:"acceleratorCount,omitempty"`
}

// HostDisk is one kind of local disk on a host.
type HostDisk struct {
	// DiskType is local-ssd, or a link to it. Required.
	DiskType string `json:"diskType"`
	// DiskCount is the number of disks. Required.
	DiskCount int32 `json:"diskCount,omitempty"`
	// DiskSizeGB is the size of each. Default: Google's choice.
	DiskSizeGB int32 `json:"diskSizeGb,omitempty"`
}

// SoleTenantGroup is a Compute Engine node group: hosts that run only this
// project's machines. A GKE pool names it in `config.nodeGroup`.
type SoleTenantGroup struct {
	metav1.TypeMeta   `json:",inline" diff:"-"`
	metav1.ObjectMeta `json:"metadata" diff:"-"`

	// Spec describes the group.
	Spec SoleTenantGroupSpec `json:"spec" diff:"inline"`
}

// SoleTenantGroupSpec describes a node group.
type SoleTenantGroupSpec struct {
	ComputeResource `json:",inline"`

	// Zone is the group's zone. Required.
	Zone string `json:"zone,omitempty" diff:"-"`
	// Template names a SoleTenantTemplate, or any other node template in the
	// zone's region. Required.
	Template string `json:"template,omitempty"`
	// Size is the number of hosts. Only empty ones are ever removed. Required,
	// unless the group autoscales; it is then the number to start with.
	Size *int32 `json:"size,omitempty" diff:"ifset"`
	// AutoscalingPolicy lets Google add and remove hosts.
	AutoscalingPolicy HostAutoscaling `json:"autoscalingPolicy,omitzero"`
	// MaintenancePolicy is DEFAULT, RESTART_IN_PLACE or MIGRATE_WITHIN_NODE_GROUP.
	// Default: `DEFAULT`.
	MaintenancePolicy string `json:"maintenancePolicy,omitempty"`
	// MaintenanceWindow says when maintenance may start.
	MaintenanceWindow MaintenanceWindow `json:"maintenanceWindow,omitzero"`
	// MaintenanceInterval is AS_NEEDED or RECURRENT. Default: Google's choice.
	MaintenanceInterval string `json:"maintenanceInterval,omitempty" diff:"ifset"`
	// ShareSettings lets other projects use the hosts.
	ShareSettings ShareSettings `json:"shareSettings,omitzero"`
}

// HostAutoscaling lets Google add and remove a group's hosts.
type HostAutoscaling struct {
	// Mode is OFF, ON or ONLY_SCALE_OUT. Default: `OFF`.
	Mode string `json:"mode,omitempty"`
	// MinNodes is the fewest hosts. Default: 0.
	MinNodes int32 `json:"minNodes,omitempty"`
	// MaxNodes is the most hosts, up to 100. Required, unless the mode is OFF.
	MaxNodes int32 `json:"maxNodes,omitempty"`
}

// On reports whether Google chooses the number of hosts.
func (a HostAutoscaling) On() bool { return a.Mode != "" && a.Mode != "OFF" }

// MaintenanceWindow says when a group's maintenance may start.
type MaintenanceWindow struct {
	// StartTime is 00:00, 04:00, 08:00, 12:00, 16:00 or 20:00, in UTC. Default: Google's choice.
	StartTime string `json:"startTime,omitempty" diff:"ifset"`
}

// ShareSettings lets other projects use a group's hosts.
type ShareSettings struct {
	// ShareType is LOCAL, ORGANIZATION or SPECIFIC_PROJECTS. Default: `LOCAL`.
	ShareType string `json:"shareType,omitempty"`
	// Projects are the IDs of the projects, for SPECIFIC_PROJECTS.
	Projects []string `json:"projects,omitempty"`
}

// NewSoleTenantTemplate returns a template with its apiVersion and kind filled in.
func NewSoleTenantTemplate(name string, spec SoleTenantTemplateSpec) *SoleTenantTemplate {
	return &SoleTenantTemplate{TypeMeta: typeOf(KindSoleTenantTemplate), ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec}
}

// NewSoleTenantGroup returns a group with its apiVersion and kind filled in.
func NewSoleTenantGroup(name string, spec SoleTenantGroupSpec) *SoleTenantGroup {
	return &SoleTenantGroup{TypeMeta: typeOf(KindSoleTenantGroup), ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec}
}

// Identity implements Object.
func (t *SoleTenantTemplate) Identity() Identity {
	place := Place{Backend: BackendCompute, Location: t.Spec.Region, Account: t.Spec.Project}
	return Identity{Kind: KindSoleTenantTemplate, Place: place, Name: t.Name}
}

// Identity implements Object.
func (g *SoleTenantGroup) Identity() Identity {
	place := Place{Backend: BackendCompute, Location: g.Spec.Zone, Account: g.Spec.Project}
	return Identity{Kind: KindSoleTenantGroup, Place: place, Name: g.Name}
}

// Claim implements Object.
func (t *SoleTenantTemplate) Claim() Claim { return Claim{t.Spec.Owner, t.Spec.CloudName} }

// Claim implements Object.
func (g *SoleTenantGroup) Claim() Claim { return Claim{g.Spec.Owner, g.Spec.CloudName} }

// Default implements Object.
func (t *SoleTenantTemplate) Default() {
	s := &t.Spec
	s.CloudName, s.NodeType = cmp.Or(s.CloudName, t.Name), linkName(s.NodeType)
	s.CPUOvercommitType = canonicalEnum(s.CPUOvercommitType, "NONE")
	s.ServerBinding.Type = canonicalEnum(s.ServerBinding.Type, "RESTART_NODE_ON_ANY_SERVER")
	s.Accelerators = slices.DeleteFunc(s.Accelerators, func(a HostAccelerator) bool { return a.AcceleratorCount == 0 })
	for i, a := range s.Accelerators {
		s.Accelerators[i].AcceleratorType = linkName(a.AcceleratorType)
	}
	slices.SortFunc(s.Accelerators, func(a, b HostAccelerator) int { return cmp.Compare(a.AcceleratorType, b.AcceleratorType) })
	for i, disk := range s.Disks {
		s.Disks[i].DiskType = linkName(disk.DiskType)
	}
}

// Default implements Object.
func (g *SoleTenantGroup) Default() {
	s := &g.Spec
	s.CloudName, s.Template = cmp.Or(s.CloudName, g.Name), linkName(s.Template)
	s.AutoscalingPolicy.Mode = canonicalEnum(s.AutoscalingPolicy.Mode, "OFF")
	s.MaintenancePolicy = canonicalEnum(s.MaintenancePolicy, "DEFAULT")
	s.MaintenanceInterval = canonicalEnum(s.MaintenanceInterval, "")
	s.ShareSettings.ShareType = canonicalEnum(s.ShareSettings.ShareType, "LOCAL")
	s.ShareSettings.Projects = sortedSet(s.ShareSettings.Projects)
}

// Needs implements Dependent.
func (g *SoleTenantGroup) Needs() (Object, Path) {
	template := NewSoleTenantTemplate(g.Spec.Template, SoleTenantTemplateSpec{
		ComputeResource: ComputeResource{Project: g.Spec.Project, CloudName: g.Spec.Template}, Region: GoogleRegion(g.Spec.Zone),
	})
	return template, Path{"spec", "template"}
}

// Bind implements Dependent.
func (g *SoleTenantGroup) Bind(cloudName string) Object {
	bound := *g
	bound.Spec.Template = cloudName
	return &bound
}
