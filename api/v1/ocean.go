package v1

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
)

// BackendOcean is a Spot Ocean launch spec on AWS.
const BackendOcean Backend = "ocean"

// Ocean describes a Spot Ocean launch spec, also called a virtual node group.
// What it omits is inherited from the Ocean cluster.
type Ocean struct {
	AWS `json:",inline" diff:"inline"`

	// Account is the Spot account, as in act-12345678. Required.
	Account string `json:"account,omitempty" diff:"-"`
	// OceanID is the Ocean cluster, as in o-12345678. Default: the one named `spec.cluster`.
	OceanID string `json:"oceanID,omitempty" diff:"-"`
	// InstanceProfile is the name or ARN of the nodes' IAM instance profile.
	InstanceProfile string `json:"instanceProfile,omitempty"`
	// Headroom is spare capacity that Ocean keeps free.
	Headroom []Headroom `json:"headroom,omitempty"`
	// RestrictScaleDown lets Ocean remove only empty nodes. Default: false.
	RestrictScaleDown bool `json:"restrictScaleDown,omitempty"`
}

// Headroom is room for a number of pods of one size.
type Headroom struct {
	// CPU is each unit's CPU, as a Kubernetes quantity such as 500m.
	CPU string `json:"cpu,omitempty"`
	// Memory is each unit's memory, as a Kubernetes quantity such as 1Gi.
	Memory string `json:"memory,omitempty"`
	// GPU is each unit's number of GPUs.
	GPU int32 `json:"gpu,omitempty"`
	// Units is how many units stay free. Required.
	Units int32 `json:"units,omitempty"`
}

const mebibyte = 1 << 20

// NewHeadroom returns headroom in canonical form: millicores and MiB.
func NewHeadroom(millicores, memoryMiB int64, gpu, units int32) Headroom {
	h := Headroom{GPU: gpu, Units: units}
	if millicores > 0 {
		h.CPU = fmt.Sprintf("%dm", millicores)
	}
	if memoryMiB > 0 {
		h.Memory = fmt.Sprintf("%dMi", memoryMiB)
	}
	return h
}

// Amounts returns a unit's size as Ocean counts it, rounded up.
func (h Headroom) Amounts() (millicores, memoryMiB int64) {
	// Validation has refused what does not parse, and an omitted amount is zero.
	cpu, _ := resource.ParseQuantity(h.CPU)
	memory, _ := resource.ParseQuantity(h.Memory)
	return cpu.MilliValue(), (memory.Value() + mebibyte - 1) / mebibyte
}

// SortHeadroom puts headroom in canonical order, since Ocean gives the order no meaning.
func SortHeadroom(headroom []Headroom) {
	slices.SortFunc(headroom, func(a, b Headroom) int {
		aCPU, aMemory := a.Amounts()
		bCPU, bMemory := b.Amounts()
		return cmp.Or(cmp.Compare(aCPU, bCPU), cmp.Compare(aMemory, bMemory), cmp.Compare(a.GPU, b.GPU), cmp.Compare(a.Units, b.Units))
	})
}

// Locator implements Block.
func (o *Ocean) Locator() Locator {
	place := Place{Backend: BackendOcean, Location: o.Region, Account: o.Account, Credentials: o.Credentials()}
	return Locator{Place: place, AWSAccountID: o.AccountID, ClusterID: o.OceanID}
}

func (o *Ocean) setLocator(at Locator) {
	o.Region, o.Account = at.Location, at.Account
	o.AccountID, o.OceanID = at.AWSAccountID, at.ClusterID
	o.SetCredentials(at.Credentials)
}

// Traits implements Block.
func (*Ocean) Traits() Traits {
	return Traits{Description: "an Ocean launch spec", InheritsSettings: true}
}

func (o *Ocean) iamIdentity() *string { return &o.InstanceProfile }

// setDefaults leaves omitted whatever the Ocean cluster can supply.
func (o *Ocean) setDefaults(p *WorkerPool) {
	s := &p.Spec
	s.CloudName = cmp.Or(s.CloudName, p.Name)
	if s.CapacityType == SpotCapacity {
		s.Spot = cmp.Or(s.Spot, &Spot{})
		s.Spot.Percentage = cmp.Or(s.Spot.Percentage, new(int32(100)))
	}
	metadata := o.MetadataOptions
	o.defaultLaunch()
	o.MetadataOptions = metadata
	if o.Image == nil && o.Bootstrap != nil && o.Bootstrap.Ignition != nil {
		o.Bootstrap.Ignition.setDefaults("")
	}
	for i, h := range o.Headroom {
		millicores, memoryMiB := h.Amounts()
		o.Headroom[i] = NewHeadroom(millicores, memoryMiB, h.GPU, h.Units)
	}
	SortHeadroom(o.Headroom)
}

// LifecycleLabel is how Ocean tells its Spot nodes from the others.
const LifecycleLabel = "spotinst.io/node-lifecycle"

const oceanMaxThroughput = 1000

var (
	spotAccountPattern    = lazyRegexp(`^act-[0-9a-z]+$`)
	oceanIDPattern        = lazyRegexp(`^o-[0-9a-z]+$`)
	launchSpecNamePattern = lazyRegexp(`^[ -~]{1,255}$`)
)

func (o *Ocean) validate(c *checker, p *WorkerPool) {
	s, spec, at := &p.Spec, Path{"spec"}, Path{"spec", "ocean"}
	c.require(at.Child("account"), o.Account != "", "name the Spot account, as in act-12345678")
	c.matches(at.Child("account"), o.Account, spotAccountPattern, "name the Spot account, as in act-12345678")
	c.matches(at.Child("oceanID"), o.OceanID, oceanIDPattern, "use the Ocean cluster's ID, as in o-12345678")
	c.matches(spec.Child("cloudName"), s.CloudName, launchSpecNamePattern, "use up to 255 printable ASCII characters")
	c.matches(spec.Child("kubernetesVersion"), s.KubernetesVersion, versionPattern, "write it as 1.34 or 1.34.3")
	c.matches(at.Child("instanceProfile"), o.InstanceProfile, profilePattern, "use the name or ARN of an instance profile, not of a role")
	c.awsTags(spec.Child("tags"), s.Tags)
	c.instanceTypes(spec.Child("machineTypes"), s)
	c.aws(at, s)
	c.launch(spec, at, s)
	c.allowOmitted(spec.Child("machineTypes"), at.Child("subnets"), at.Child("image"), at.Child("bootstrap"))

	c.oceanUnsupported(at,
		option{"launchTemplate", o.LaunchTemplate != LaunchTemplate{}}, option{"sshKeyName", o.SSHKeyName != ""},
		option{"detailedMonitoring", o.DetailedMonitoring}, option{"efa", o.EFA},
		option{"placement", o.Placement != Placement{}}, option{"capacityReservation", o.CapacityReservation.ID != ""})
	c.oceanCapacityType(spec, s)
	c.oceanDisks(spec, at, s)
	c.oceanNodes(spec, s)
	if o.MetadataOptions.HopLimit != 0 {
		c.require(at.Child("metadataOptions", "httpTokens"), o.MetadataOptions.HTTPTokens != "",
			"Ocean takes hopLimit only with it; use required")
	}
	hasRange := s.Size.Desired == nil && s.Size.Max != nil && s.Size.Min < *s.Size.Max
	if hasRange && s.Size.Autoscaling != nil && !*s.Size.Autoscaling {
		c.fail(spec.Child("size", "autoscaling"), "Ocean always scales a pool between its bounds", "set desired to fix the count")
	}
	for i, h := range o.Headroom {
		c.headroom(at.Child("headroom").Index(i), h)
	}
}

// allowOmitted drops the "is required" faults of fields that the Ocean cluster can supply.
func (c *checker) allowOmitted(paths ...Path) {
	c.faults = slices.DeleteFunc(c.faults, func(f Fault) bool {
		listed := slices.ContainsFunc(paths, func(at Path) bool { return slices.Equal(at, f.Path) })
		return listed && strings.HasPrefix(f.Cause, "is required")
	})
}

func (c *checker) oceanUnsupported(at Path, options ...option) {
	c.forbid(at, "an Ocean launch spec has no such setting", "remove it, or use the asg backend", options...)
}

func (c *checker) oceanCapacityType(spec Path, s *PoolSpec) {
	if s.CapacityType == Preemptible || s.CapacityType == CapacityBlock {
		c.fail(spec.Child("capacityType"), fmt.Sprintf("Ocean has no %s machines", s.CapacityType), "use spot or onDemand")
	}
	spot, at := s.Spot, spec.Child("spot")
	if spot == nil {
		return
	}
	c.spotShare(at, s, 1)
	c.oceanUnsupported(at, option{"onDemandBase", spot.OnDemandBase != 0}, option{"maxPrice", spot.MaxPrice != ""},
		option{"allocationStrategy", spot.AllocationStrategy != ""},
		option{"onDemandAllocationStrategy", spot.OnDemandAllocationStrategy != ""})
}

func (c *checker) oceanDisks(spec, at Path, s *PoolSpec) {
	if len(s.Ocean.Volumes) > 0 {
		c.require(spec.Child("disk"), s.Disk != Disk{},
			"volumes hide all of the Ocean cluster's disks, so describe this one too, as in {sizeGiB: 50}")
	}
	throughput := func(at Path, d Disk) {
		if d.Throughput > oceanMaxThroughput {
			c.fail(at.Child("throughput"), "is more than Ocean takes", fmt.Sprintf("use at most %d", oceanMaxThroughput))
		}
	}
	throughput(spec.Child("disk"), s.Disk)
	for i, volume := range s.Ocean.Volumes {
		throughput(at.Child("volumes").Index(i), volume.Disk)
	}
}

func (c *checker) oceanNodes(spec Path, s *PoolSpec) {
	for _, key := range slices.Sorted(maps.Keys(s.Labels)) {
		if key == LifecycleLabel || key == "node.kubernetes.io/instance-type" || slices.Contains(kubeletLabels, key) {
			c.fail(spec.Child("labels", key), "Ocean refuses this label, which it works out for itself", "remove it")
		}
	}
	o := s.Ocean
	if o.Bootstrap != nil || (o.Image != nil && o.Image.OS.impliedBootstrap() != nil) {
		return
	}
	for _, field := range []option{{"labels", len(s.Labels) > 0}, {"taints", len(s.Taints) > 0}} {
		if field.set {
			c.warn(spec.Child(field.name), "cannot reach the kubelet, since the user data is the Ocean cluster's",
				"add a bootstrap, as in {nodeadm: {}}")
		}
	}
}

func (c *checker) headroom(at Path, h Headroom) {
	c.require(at.Child("units"), h.Units != 0, "say how many units stay free")
	c.inRange(at.Child("units"), h.Units, 0, math.MaxInt32)
	c.inRange(at.Child("gpu"), h.GPU, 0, math.MaxInt32)
	amount := func(name, text, minimum, maximum, example string) {
		q, err := resource.ParseQuantity(text)
		inRange := q.Cmp(resource.MustParse(minimum)) >= 0 && q.Cmp(resource.MustParse(maximum)) <= 0
		valid := err == nil && (q.IsZero() || inRange)
		if text != "" && !valid {
			c.fail(at.Child(name), fmt.Sprintf("%q is not valid", text),
				fmt.Sprintf("use a quantity from %s to %s, as in %s", minimum, maximum, example))
		}
	}
	before := len(c.faults)
	amount("cpu", h.CPU, "1m", "4096", "500m")
	amount("memory", h.Memory, "1Mi", "64Ti", "1Gi")
	if len(c.faults) > before {
		return
	}
	millicores, memoryMiB := h.Amounts()
	if millicores == 0 && memoryMiB == 0 && h.GPU == 0 {
		c.fail(at, "keeps nothing free", "set cpu, memory or gpu")
	}
}
