package awssim

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/poolwright/poolwright/internal/sandbox/sim"
)

// launchSpec is a template version and an instance type that EC2 would accept.
type launchSpec struct {
	template *template
	version  *version
	machine  instanceType
	image    Image
	disks    []blockDevice
	weight   string
}

type reservation struct {
	CapacityReservation
	used int
}

// resolve finds the version that a group's reference names now.
func (r *region) resolve(spec templateSpec) (*template, *version, error) {
	t, err := r.readTemplate(spec.templateRef)
	if err != nil {
		return nil, nil, launchErrorf("The specified launch template, %s, does not exist.",
			cmp.Or(spec.LaunchTemplateID, spec.LaunchTemplateName))
	}
	v, err := t.version(spec.Version)
	if err != nil {
		return nil, nil, launchErrorf("Launch template version %s of %s does not exist.", spec.Version, t.id)
	}
	return t, v, nil
}

// resolveLaunch validates a launch as EC2's dry run does. Auto Scaling does that when a
// group is given a template, and again at each launch.
func (r *region) resolveLaunch(settings groupSettings, choice override) (b launchSpec, err error) {
	if c := r.configurations[settings.LaunchConfigurationName]; c != nil {
		return r.completeLaunch(launchSpec{template: &template{}, version: &version{data: c.data()}}, choice)
	}
	spec := *cmp.Or(choice.LaunchTemplateSpecification, settings.template())
	spec.LaunchTemplateName = ""
	if b.template, b.version, err = r.resolve(spec); err != nil {
		return b, err
	}
	return r.completeLaunch(b, choice)
}

// completeLaunch adds the instance type, image and disks to a launchSpec that has its template version.
func (r *region) completeLaunch(b launchSpec, choice override) (_ launchSpec, err error) {
	data := b.version.data
	b.weight = choice.WeightedCapacity

	typeName, ok := cmp.Or(choice.InstanceType, data.InstanceType), false
	b.machine, ok = findInstanceType(typeName)
	if !ok {
		return b, launchErrorf("The specified instance type '%s' is not valid.", typeName)
	}
	if b.image, err = r.launchImage(cmp.Or(choice.ImageID, data.ImageID)); err != nil {
		return b, err
	}
	if b.image.Architecture != b.machine.architecture {
		return b,
			launchErrorf("The architecture '%s' of the specified instance type does not match the architecture '%s' of the specified AMI.",
				b.machine.architecture, b.image.Architecture)
	}
	if b.disks, err = disksFor(b.image, data.BlockDevices); err != nil {
		return b, err
	}
	return b, cmp.Or(r.checkReferences(data), checkInterfaces(data, b.machine))
}

func (r *region) launchImage(id string) (Image, error) {
	if id == "" {
		return Image{}, launchErrorf("The request must contain the parameter ImageId")
	}
	if name, ok := strings.CutPrefix(id, "resolve:ssm:"); ok {
		id = cmp.Or(r.parameters[name].Value, id)
	}
	if image := r.images[id]; image.State == "available" {
		return image, nil
	}
	return Image{}, launchErrorf("The image id '[%s]' does not exist", id)
}

func (r *region) checkReferences(data templateData) error {
	if p := data.IamInstanceProfile; p != nil {
		if p.Name != "" && p.Arn != "" {
			return launchErrorf("The parameter 'iamInstanceProfile.name' may not be used in combination with 'iamInstanceProfile.arn'")
		}
		name := p.Name
		if path, ok := strings.CutPrefix(p.Arn, r.iamARN("instance-profile/")); ok {
			name = path[strings.LastIndex(path, "/")+1:]
		}
		if !r.instanceProfiles[name] {
			return unknownProfile(cmp.Or(p.Name, p.Arn))
		}
	}
	if data.KeyName != "" && !r.keyPairs[data.KeyName] {
		return launchErrorf("The key pair '%s' does not exist", data.KeyName)
	}
	if name := sim.Deref(data.Placement).GroupName; name != "" && !r.placementGroups[name] {
		return launchErrorf("The placement group '%s' is unknown.", name)
	}
	if id := data.reservationID(); id != "" && r.reservations[id] == nil {
		return launchErrorf("The capacity reservation '%s' does not exist.", id)
	}
	if data.market() == "capacity-block" && data.reservationID() == "" {
		return launchErrorf("The market type capacity-block requires a capacity reservation target.")
	}
	if len(data.SecurityGroups) > 0 {
		return launchErrorf("The parameter groupName cannot be used with the parameter subnet")
	}
	for _, id := range data.securityGroupIDs() {
		if _, ok := r.securityGroups[id]; !ok {
			return launchErrorf("The security group '%s' does not exist in VPC '%s'", id, VPC)
		}
	}
	return nil
}

func checkInterfaces(data templateData, m instanceType) error {
	nics, efas := data.NetworkInterfaces, 0
	if len(nics) > 0 && len(data.SecurityGroupIDs) > 0 {
		return launchErrorf("When a network interface is provided, the security groups must be a part of it.")
	}
	if len(nics) > m.interfaces {
		return launchErrorf("Interface count %d exceeds the limit for %s", len(nics), m.name)
	}
	taken := map[[2]int]bool{}
	for _, nic := range nics {
		slot := [2]int{sim.Deref(nic.NetworkCardIndex), sim.Deref(nic.DeviceIndex)}
		if taken[slot] {
			return launchErrorf("Each network interface requires a unique device index.")
		}
		taken[slot] = true
		if strings.HasPrefix(nic.InterfaceType, "efa") {
			efas++
		}
		switch {
		case efas > m.efas:
			return launchErrorf("The instance type %s supports %d EFA interfaces.", m.name, m.efas)
		case sim.Deref(nic.NetworkCardIndex) >= m.cards:
			return launchErrorf("The instance type %s has no network card %d.", m.name, *nic.NetworkCardIndex)
		case len(nics) > 1 && sim.Deref(nic.AssociatePublicIPAddress):
			return launchErrorf(
				"The associatePublicIPAddress parameter cannot be specified when launching with multiple network interfaces.")
		}
	}
	return nil
}

// mayLaunch is the check of the caller's own right to run a template, which sees none of a group's tags.
func (r *region) mayLaunch(data templateData) bool {
	_, tagged := tagMap(data.tagsFor("instance"))[r.requiredTag]
	return tagged || r.requiredTag == ""
}

// instanceTags merges the group's propagated tags over the template's.
func (r *region) instanceTags(g *group, b launchSpec, spot bool) (map[string]string, error) {
	data := b.version.data
	if !spot && len(data.tagsFor("spot-instances-request")) > 0 {
		return nil, launchErrorf(
			"You cannot specify tags for Spot instances requests if there are no Spot instances requests being created by the request.")
	}
	tags := tagMap(data.tagsFor("instance"))
	for key, t := range g.tags {
		if sim.Deref(t.PropagateAtLaunch) {
			tags[key] = sim.Deref(t.Value)
		}
	}
	if len(tags) > maxTags {
		return nil, launchErrorf("The maximum number of tags for an instance, %d, has been exceeded.", maxTags)
	}
	inMetadata := sim.Deref(data.MetadataOptions).InstanceMetadataTags
	if inMetadata == "enabled" || (inMetadata == "" && r.metadataTags) {
		for _, key := range slices.Sorted(maps.Keys(tags)) {
			if strings.ContainsAny(key, "/ ") {
				return nil, launchErrorf("'%s' is not a valid tag key when tags are allowed in instance metadata.", key)
			}
		}
	}
	tags["aws:autoscaling:groupName"] = g.name
	if g.LaunchConfigurationName == "" {
		tags["aws:ec2launchtemplate:id"] = b.template.id
		tags["aws:ec2launchtemplate:version"] = strconv.Itoa(b.version.number)
	}
	return tags, nil
}

// checkCapacity reports why there is no room for the instance in a zone.
func (r *region) checkCapacity(b launchSpec, zone string) error {
	reserved := r.reservations[b.version.data.reservationID()]
	switch {
	case reserved == nil && r.soldOut[b.machine.name]:
		return launchErrorf("We currently do not have sufficient %s capacity in the Availability Zone you requested.", b.machine.name)
	case reserved == nil:
		return nil
	case reserved.used >= reserved.Count:
		return launchErrorf("The requested reservation %s does not have sufficient compatible and available capacity for this request.",
			reserved.ID)
	case reserved.InstanceType != b.machine.name || cmp.Or(reserved.Zone, zone) != zone:
		return launchErrorf("The instance type or Availability Zone does not match the capacity reservation %s.", reserved.ID)
	}
	return nil
}

// runInstance starts an instance for a group in the first of the subnets that has room.
func (r *region) runInstance(g *group, b launchSpec, subnets []subnet, spot bool) (*instance, error) {
	data := &b.version.data
	spot = spot || data.market() == "spot"
	tags, err := r.instanceTags(g, b, spot)
	if err != nil {
		return nil, err
	}
	check := func(s subnet) error {
		return cmp.Or(r.checkSubnet(b.machine.name, s), r.checkCapacity(b, s.AvailabilityZone))
	}
	at := slices.IndexFunc(subnets, func(s subnet) bool { return check(s) == nil })
	if at < 0 {
		return nil, check(subnets[0])
	}
	s, id := subnets[at], r.newID("i")
	r.takeAddresses(s.SubnetID, 1)
	ip := s.address(r.serial)
	i := &instance{
		Instance: Instance{
			ID: id, Group: g.name, Zone: s.AvailabilityZone, Subnet: s.SubnetID, Type: b.machine.name, Image: b.image.ID,
			State: Pending, Spot: spot, TemplateID: b.template.id, TemplateVersion: b.version.number, Tags: tags,
			CPUs: b.machine.cpus, MemoryMiB: b.machine.memoryMiB, GPUs: b.machine.gpus, Architecture: b.machine.architecture,
			PrivateDNSName: "ip-" + strings.ReplaceAll(ip, ".", "-") + ".ec2.internal", LaunchTime: r.now,
		},
		data: data, templateName: b.template.name, configuration: g.LaunchConfigurationName, privateIP: ip, weight: b.weight,
		reservation: r.reservations[data.reservationID()],
		protected:   *g.NewInstancesProtectedFromScaleIn,
		due:         r.now.Add(r.options.LaunchDelay),
		visible:     r.now.Add(r.instanceLag),
	}
	if sim.Deref(data.PrivateDNSNameOptions).HostnameType == "resource-name" {
		i.PrivateDNSName = id + ".ec2.internal"
	}
	if i.reservation != nil {
		i.reservation.used++
	}
	for _, disk := range b.disks {
		v := &volume{
			ebs: *disk.Ebs, id: r.newID("vol"), device: disk.DeviceName, zone: i.Zone, instanceID: id, created: r.now,
			tags: tagMap(data.tagsFor("volume")),
		}
		r.volumes[v.id] = v
		i.volumes = append(i.volumes, v)
	}
	r.instances[id] = i
	return i, nil
}

// release frees what a terminated instance held.
func (r *region) release(i *instance) {
	r.takeAddresses(i.Subnet, -1)
	if i.reservation != nil {
		i.reservation.used--
	}
	for _, v := range i.volumes {
		v.instanceID = ""
		if sim.Deref(v.DeleteOnTermination) {
			delete(r.volumes, v.id)
		}
	}
}
