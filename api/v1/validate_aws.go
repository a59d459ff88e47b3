package v1

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var (
	regionPattern          = lazyRegexp(`^[a-z]{2,4}(-[a-z]+)+-\d+$`)
	accountPattern         = lazyRegexp(`^\d{12}$`)
	imageOwnerPattern      = lazyRegexp(`^(\d{12}|self|amazon|aws-marketplace)$`)
	amiPattern             = lazyRegexp(`^ami-[0-9a-f]+$`)
	instanceTypePattern    = lazyRegexp(`^[a-z0-9-]+\.[a-z0-9-]+$`)
	groupNamePattern       = lazyRegexp(`^[ -9;-~]{1,255}$`) // The names that old releases of Typhoon gave contain a space.
	templateNamePattern    = lazyRegexp(`^[\w().\-/]{3,128}$`)
	templateVersionPattern = lazyRegexp(`^([1-9]\d{0,8}|\$Latest|\$Default)$`)
	reservationPattern     = lazyRegexp(`^cr-[0-9a-f]+$`)
	targetGroupPattern     = lazyRegexp(`^arn:[\w-]+:elasticloadbalancing:[\w-]+:\d{12}:targetgroup/.+$`)
	profilePattern         = lazyRegexp(`^(arn:[\w-]+:iam::\d{12}:instance-profile/.+|[\w+=,.@-]{1,128})$`)
	devicePattern          = lazyRegexp(`^(/dev/)?[a-z][a-z0-9]+$`)
)

func (c *checker) instanceTypes(at Path, s *PoolSpec) {
	if !s.AWS().LaunchTemplate.External() || s.CapacityType == SpotCapacity {
		c.require(at, len(s.MachineTypes) > 0, "list at least one, as in [m6i.large]")
	}
	for i, name := range s.MachineTypes {
		c.require(at.Index(i), name != "", "name an instance type, such as m6i.large")
		c.matches(at.Index(i), name, instanceTypePattern, "name an instance type, such as m6i.large")
	}
	if len(s.MachineTypes) > 40 {
		c.fail(at, "a group takes at most 40", "remove some")
	}
}

func (c *checker) capacity(spec Path, s *PoolSpec) {
	reserved := s.AWS().CapacityReservation.ID != ""
	switch s.CapacityType {
	case Preemptible:
		c.fail(spec.Child("capacityType"), "AWS has no preemptible machines", "use spot")
	case SpotCapacity:
		if reserved {
			c.fail(spec.Child("capacityType"), "Spot nodes cannot use a capacity reservation",
				"use onDemand, or remove capacityReservation")
		}
	case CapacityBlock:
		// A managed group declares the capacity type even when an existing template holds the reservation.
		inTemplate := s.Traits().Managed && s.AWS().LaunchTemplate.External()
		if !reserved && !inTemplate {
			c.fail(spec.Child("capacityType"), "a capacity block needs its reservation", "set capacityReservation.id")
		}
	case OnDemand:
	}
	if reserved && len(s.MachineTypes) > 1 {
		c.fail(spec.Child("machineTypes"), "a capacity reservation holds one machine type", "list only that type")
	}
}

func (c *checker) spot(spec Path, s *PoolSpec) {
	if s.Spot == nil {
		return
	}
	spot, at := s.Spot, spec.Child("spot")
	c.spotShare(at, s, 0)
	c.inRange(at.Child("onDemandBase"), spot.OnDemandBase, 0, math.MaxInt32)
	price, err := strconv.ParseFloat(spot.MaxPrice, 64)
	validPrice := err == nil && price >= 0.001 && price < 1e6
	if spot.MaxPrice != "" && !validPrice {
		c.fail(at.Child("maxPrice"), fmt.Sprintf("%q is not a price that AWS takes", spot.MaxPrice),
			"give dollars an hour, 0.001 or more, as in 0.05")
	}
	oneOf(c, at.Child("allocationStrategy"), spot.AllocationStrategy,
		SpotPriceCapacityOptimized, SpotCapacityOptimized, SpotCapacityOptimizedPrioritized, SpotLowestPrice)
	oneOf(c, at.Child("onDemandAllocationStrategy"), spot.OnDemandAllocationStrategy, OnDemandPrioritized, OnDemandLowestPrice)
}

// spotShare checks what every backend that takes a spot block needs of it.
func (c *checker) spotShare(at Path, s *PoolSpec, minPercentage int32) {
	if s.CapacityType != SpotCapacity {
		c.fail(at, "has no effect unless capacityType is spot", "set capacityType: spot, or remove this block")
	}
	if s.Spot.Percentage != nil {
		c.inRange(at.Child("percentage"), *s.Spot.Percentage, minPercentage, 100)
	}
}

func (c *checker) awsTags(at Path, tags map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		at := at.Child(key)
		switch {
		case key == "" || utf8.RuneCountInString(key) > 128:
			c.fail(at, "the key's length is out of range", "use 1 to 128 characters")
		case strings.HasPrefix(strings.ToLower(key), "aws:"):
			c.fail(at, "keys that start with aws: are AWS's own", "use another key")
		case strings.HasPrefix(key, Group+"/"):
			c.fail(at, "keys under "+Group+" are Poolwright's own", "use another prefix")
		case utf8.RuneCountInString(tags[key]) > 256:
			c.fail(at, "the value is too long", "use up to 256 characters")
		}
	}
}

func (c *checker) aws(at Path, s *PoolSpec) {
	a := s.AWS()
	c.require(at.Child("region"), a.Region != "", "name the region, as in us-east-1")
	c.matches(at.Child("region"), a.Region, regionPattern, "name a region, as in us-east-1")
	c.matches(at.Child("accountID"), a.AccountID, accountPattern, "use all 12 digits")
	c.credentials(at, a)
	c.require(at.Child("subnets"), len(a.Subnets) > 0, "select at least one, as in [{tags: {tier: private}}]")
	c.selectors(at.Child("subnets"), a.Subnets, "subnet-")
	c.selectors(at.Child("securityGroups"), a.SecurityGroups, "sg-")
	c.matches(at.Child("launchTemplate", "name"), a.LaunchTemplate.Name, templateNamePattern, "use 3 to 128 letters, digits and ().-/_")
}

func (c *checker) selectors(at Path, selectors []Selector, prefix string) {
	for i, s := range selectors {
		c.exactlyOne(at.Index(i), option{"id", s.ID != ""}, option{"tags", len(s.Tags) > 0})
		if s.ID != "" && !strings.HasPrefix(s.ID, prefix) {
			c.fail(at.Index(i).Child("id"), fmt.Sprintf("%q is not valid", s.ID),
				"use an ID that starts with "+prefix+", or select by tags")
		}
	}
}

func (c *checker) seconds(at Path, d *metav1.Duration) {
	if d != nil && (d.Duration < 0 || d.Duration%time.Second != 0 || d.Seconds() > math.MaxInt32) {
		c.fail(at, d.Duration.String()+" is not valid", "use whole seconds, as in 30s")
	}
}

// externalTemplate refuses the fields that go in a launch template, since Poolwright does not write to
// an external one.
func (c *checker) externalTemplate(spec, at Path, s *PoolSpec) {
	a := s.AWS()
	c.require(at.Child("launchTemplate", "name"), a.LaunchTemplate.Name != "", "name the existing template")
	c.matches(at.Child("launchTemplate", "version"), a.LaunchTemplate.Version, templateVersionPattern, "use a number, $Latest or $Default")
	refuse := func(at Path, options ...option) {
		c.forbid(at, "contradicts launchTemplate.version, which uses that template as it is",
			"set it in the template, or remove the version so that Poolwright keeps the template", options...)
	}
	refuse(spec, option{"disk", s.Disk != Disk{}}, option{"capacityType", !s.Traits().Managed && s.CapacityType == CapacityBlock})
	if s.HasManagedImage() {
		c.image(at.Child("image"), s) // EKS chooses the image if the template names no AMI.
	}
	refuse(at,
		option{"securityGroups", len(a.SecurityGroups) > 0}, option{"image", a.Image != nil && !s.HasManagedImage()},
		option{"bootstrap", a.Bootstrap != nil}, option{"volumes", len(a.Volumes) > 0},
		option{"sshKeyName", a.SSHKeyName != ""}, option{"publicIP", a.PublicIP != nil},
		option{"detailedMonitoring", a.DetailedMonitoring}, option{"efa", a.EFA},
		option{"placement", a.Placement != Placement{}}, option{"capacityReservation", a.CapacityReservation.ID != ""},
		option{"metadataOptions", a.MetadataOptions != MetadataOptions{}})
	if profile := s.TemplateProfile(); profile != nil {
		refuse(at, option{"instanceProfile", *profile != ""})
	}
}

func (c *checker) launch(spec, at Path, s *PoolSpec) {
	a := s.AWS()
	c.require(at.Child("image"), a.Image != nil, "name one, as in {os: al2023}")
	if a.Image != nil {
		c.image(at.Child("image"), s)
		known := a.Image.OS == "" || slices.Contains(operatingSystems, a.Image.OS)
		if known && a.Bootstrap == nil && a.Image.OS.impliedBootstrap() == nil {
			example := "{nodeadm: {}}"
			if osVariants[a.Image.OS] != "" {
				example = "{ignition: {kubeconfig: {file: bootstrap.kubeconfig}}}"
			}
			c.fail(at.Child("bootstrap"), "is required, since this image does not say how its nodes join", "add one, as in "+example)
		}
	}
	if a.Bootstrap != nil {
		c.bootstrap(at.Child("bootstrap"), s)
	}
	c.ebs(spec.Child("disk"), s.Disk)
	if s.Disk.Type == "st1" || s.Disk.Type == "sc1" {
		c.fail(spec.Child("disk", "type"), "a node cannot boot from "+s.Disk.Type, "use gp3 here, and list this disk under volumes")
	}
	for i, volume := range a.Volumes {
		at := at.Child("volumes").Index(i)
		c.require(at.Child("deviceName"), volume.DeviceName != "", "name the device, as in /dev/xvdc")
		c.matches(at.Child("deviceName"), volume.DeviceName, devicePattern, "name the device, as in /dev/xvdc")
		c.require(at.Child("sizeGiB"), volume.SizeGiB != 0, "give the volume's size")
		c.ebs(at, volume.Disk)
	}
	unique(c, at.Child("volumes"), a.Volumes, func(v Volume) string { return v.DeviceName })
	c.matches(at.Child("capacityReservation", "id"), a.CapacityReservation.ID, reservationPattern, "use an ID that starts with cr-")
	oneOf(c, at.Child("metadataOptions", "httpTokens"), a.MetadataOptions.HTTPTokens, TokensRequired, TokensOptional)
	if hops := a.MetadataOptions.HopLimit; hops != 0 {
		c.inRange(at.Child("metadataOptions", "hopLimit"), hops, 1, 64)
	}
}

func (c *checker) image(at Path, s *PoolSpec) {
	i := s.AWS().Image
	c.exactlyOne(at, option{"id", i.ID != ""}, option{"ssmParameter", i.SSMParameter != ""},
		option{"os", i.OS != ""}, option{"lookup", i.Lookup != nil})
	c.matches(at.Child("id"), i.ID, amiPattern, "use an ID that starts with ami-")
	if s.HasManagedImage() {
		c.matches(at.Child("pinned"), i.Pinned, releasePattern, "use an EKS release, such as 1.34.2-20261101, or run poolwright pin")
	} else {
		c.matches(at.Child("pinned"), i.Pinned, amiPattern, "use an ID that starts with ami-, or run poolwright pin")
	}
	if i.ID != "" && i.Pinned != "" {
		c.fail(at.Child("pinned"), "contradicts id, which already fixes the image", "keep one of them")
	}
	oneOf(c, at.Child("os"), i.OS, operatingSystems...)
	if channels, ok := osChannels[i.OS]; ok {
		oneOf(c, at.Child("channel"), i.Channel, channels...)
	} else if i.Channel != "" {
		c.fail(at.Child("channel"), "only flatcar and fedora-coreos have channels", "remove it")
	}
	if l := i.Lookup; l != nil {
		// Anyone can publish an image under any name.
		c.require(at.Child("lookup", "owner"), l.Owner != "" || l.Format == "", "name the account that publishes the image, or self")
		c.matches(at.Child("lookup", "owner"), l.Owner, imageOwnerPattern, "use a 12-digit account ID, self, amazon or aws-marketplace")
		if strings.Contains(l.Name(""), "{{") {
			c.fail(at.Child("lookup", "format"), "holds an unknown placeholder", "use only {{.BaseOS}} and {{.K8sVersion}}")
		}
	}
}

// ebsLimits gives each volume type's ranges. A zero range cannot be set.
var ebsLimits = map[string]struct {
	size, iops, throughput [2]int32
	iopsPerGiB             int64
}{
	"gp3":      {size: [2]int32{1, 65536}, iops: [2]int32{3000, 80000}, throughput: [2]int32{125, 2000}, iopsPerGiB: 500},
	"gp2":      {size: [2]int32{1, 16384}},
	"io1":      {size: [2]int32{4, 16384}, iops: [2]int32{100, 64000}, iopsPerGiB: 50},
	"io2":      {size: [2]int32{4, 65536}, iops: [2]int32{100, 256000}, iopsPerGiB: 1000},
	"st1":      {size: [2]int32{125, 16384}},
	"sc1":      {size: [2]int32{125, 16384}},
	"standard": {size: [2]int32{1, 1024}},
}

func (c *checker) ebs(at Path, d Disk) {
	if d.KMSKey != "" && d.Encrypted != nil && !*d.Encrypted {
		c.fail(at.Child("kmsKey"), "contradicts encrypted: false", "keep one of them")
	}
	kind := cmp.Or(d.Type, "gp3")
	limits, known := ebsLimits[kind]
	if !known {
		oneOf(c, at.Child("type"), kind, slices.Sorted(maps.Keys(ebsLimits))...)
		return
	}
	before := len(c.faults)
	bounded := func(name string, value int32, bounds [2]int32) {
		switch {
		case value == 0:
		case bounds[1] == 0:
			c.fail(at.Child(name), "cannot be set on "+kind, "remove it, or use gp3")
		case value < bounds[0] || value > bounds[1]:
			c.fail(at.Child(name), fmt.Sprintf("%d is out of range for %s", value, kind),
				fmt.Sprintf("use %d to %d", bounds[0], bounds[1]))
		}
	}
	bounded("sizeGiB", d.SizeGiB, limits.size)
	bounded("iops", d.IOPS, limits.iops)
	bounded("throughput", d.Throughput, limits.throughput)
	if kind == "io1" || kind == "io2" {
		c.require(at.Child("iops"), d.IOPS != 0, kind+" has no default; give the IOPS to provision")
	}
	if len(c.faults) > before {
		return
	}
	baseline := kind == "gp3" && d.IOPS <= gp3BaseIOPS
	maxIOPS := limits.iopsPerGiB * int64(d.SizeGiB)
	if d.SizeGiB != 0 && !baseline && int64(d.IOPS) > maxIOPS {
		c.fail(at.Child("iops"), fmt.Sprintf("%s allows %d IOPS per GiB", kind, limits.iopsPerGiB),
			fmt.Sprintf("use at most %d, or a larger disk", maxIOPS))
	}
	if maximum := cmp.Or(d.IOPS, gp3BaseIOPS) / 4; d.Throughput > maximum {
		c.fail(at.Child("throughput"), "gp3 allows 0.25 MiB/s per IOPS", fmt.Sprintf("use at most %d, or raise iops", maximum))
	}
}
