package awssim

import (
	"cmp"
	"encoding/base64"
	"maps"
	"slices"
	"time"

	"github.com/poolwright/poolwright/internal/sandbox/sim"
)

type instance struct {
	Instance
	data          *templateData
	templateName  string
	configuration string // the launch configuration, for an instance of no template
	privateIP     string
	volumes       []*volume
	reservation   *reservation
	weight        string // as the group's policy gave it; empty means 1
	protected     bool
	oldShare      bool      // launched before the group's Spot share last changed
	due           time.Time // when it leaves its state, unless InService
	activity      *activity // the launch or termination under way

	// EC2 is eventually consistent: it hides the instance until visible, and returns oldTags until retagged.
	visible, retagged time.Time
	oldTags           map[string]string
}

// visibleAt returns the instance as EC2's reads return it now, or nil while it is hidden.
func (i *instance) visibleAt(now time.Time) *instance {
	switch {
	case now.Before(i.visible):
		return nil
	case now.Before(i.retagged):
		seen := *i
		seen.Tags = i.oldTags
		return &seen
	}
	return i
}

// tagsToEdit returns an instance's live tags, or nil if EC2 knows of no such instance.
func (r *region) tagsToEdit(id string) map[string]string {
	i := r.instances[id]
	if i == nil || r.now.Before(i.visible) {
		return nil
	}
	if !r.now.Before(i.retagged) {
		i.oldTags, i.retagged = maps.Clone(i.Tags), r.now.Add(r.instanceLag)
	}
	return i.Tags
}

func (i *instance) active() bool { return i.State == Pending || i.State == InService }

func (i *instance) snapshot() Instance {
	s := i.Instance
	s.Tags = maps.Clone(i.Tags)
	s.UserData, _ = base64.StdEncoding.DecodeString(i.data.UserData) // Checked when the version was stored.
	return s
}

type instanceState struct {
	Code int
	Name string
}

var ec2States = map[State]instanceState{
	Pending:     {0, "pending"},
	InService:   {16, "running"},
	Terminating: {32, "shutting-down"},
	Terminated:  {48, "terminated"},
}

func (i *instance) lifecycle() string {
	if i.Spot {
		return "spot"
	}
	return i.data.market()
}

type instanceView struct {
	InstanceID, ImageID, InstanceType, Architecture, KeyName string
	InstanceLifecycle, CapacityReservationID                 string
	SubnetID, VpcID, PrivateDNSName, PrivateIPAddress        string
	RootDeviceName, IPAddress                                string
	MetadataOptions                                          *metadataOptions
	InstanceState                                            instanceState
	LaunchTime                                               time.Time
	Placement                                                placement
	IamInstanceProfile                                       *instanceProfile
	BlockDeviceMapping                                       []attachedDevice
	GroupSet                                                 []struct{ GroupID string }
	TagSet                                                   []tag
}

type attachedDevice struct {
	DeviceName string
	Ebs        attachment
}

func (i *instance) view(in *account) instanceView {
	view := instanceView{
		InstanceID: i.ID, ImageID: i.Image, InstanceType: i.Type, Architecture: i.Architecture, KeyName: i.data.KeyName,
		InstanceLifecycle: i.lifecycle(), CapacityReservationID: sim.Deref(i.reservation).ID,
		InstanceState: ec2States[i.State], LaunchTime: i.LaunchTime, Placement: sim.Deref(i.data.Placement), TagSet: tagList(i.Tags),
	}
	view.Placement.AvailabilityZone = i.Zone
	if i.State == Terminated {
		return view
	}
	view.SubnetID, view.VpcID, view.PrivateDNSName, view.PrivateIPAddress = i.Subnet, VPC, i.PrivateDNSName, i.privateIP
	view.RootDeviceName, view.IamInstanceProfile = i.volumes[0].device, i.data.IamInstanceProfile.described(in)
	view.MetadataOptions = i.data.MetadataOptions
	if slices.ContainsFunc(i.data.NetworkInterfaces, func(nic networkInterface) bool { return sim.Deref(nic.AssociatePublicIPAddress) }) {
		view.IPAddress = "203.0.113.1"
	}
	for _, v := range i.volumes {
		view.BlockDeviceMapping = append(view.BlockDeviceMapping,
			attachedDevice{v.device, attachment{VolumeID: v.id, Status: "attached", DeleteOnTermination: v.DeleteOnTermination}})
	}
	for _, id := range slices.Compact(slices.Sorted(slices.Values(i.data.securityGroupIDs()))) {
		view.GroupSet = append(view.GroupSet, struct{ GroupID string }{id})
	}
	return view
}

var instanceListing = listing[*instance]{
	minPage: 5, maxPage: 1000,
	key:  func(i *instance) string { return i.ID },
	tags: func(i *instance) map[string]string { return i.Tags },
	fields: map[string]func(*instance) string{
		"instance-id":         func(i *instance) string { return i.ID },
		"instance-state-name": func(i *instance) string { return ec2States[i.State].Name },
		"instance-type":       func(i *instance) string { return i.Type },
		"instance-lifecycle":  (*instance).lifecycle,
		"image-id":            func(i *instance) string { return i.Image },
		"availability-zone":   func(i *instance) string { return i.Zone },
		"subnet-id":           func(i *instance) string { return i.Subnet },
		"private-dns-name":    func(i *instance) string { return i.PrivateDNSName },
	},
}

type describeInstancesInput struct {
	ec2List
	InstanceID []string
}

type reservationView struct {
	ReservationID, OwnerID string
	InstancesSet           []instanceView
}

type describeInstancesOutput struct {
	ReservationSet []reservationView
	NextToken      string
}

func (r *region) describeInstances(in describeInstancesInput) (out describeInstancesOutput, err error) {
	seen := map[string]*instance{}
	maps.Copy(seen, r.outside)
	for id, i := range r.instances {
		i = i.visibleAt(r.now)
		if i != nil {
			seen[id] = i
		}
	}
	instances, err := selectByID(seen, in.InstanceID, in.ec2Paging, "InvalidInstanceID.NotFound")
	if err != nil {
		return out, err
	}
	instances, out.NextToken, err = instanceListing.list(r, instances, in.ec2List)
	out.ReservationSet = sim.Map(instances, func(i *instance) reservationView {
		return reservationView{"r" + i.ID[1:], r.options.AccountID, []instanceView{i.view(r.account)}}
	})
	return out, err
}

type describeAttributeInput struct {
	InstanceID, Attribute string `form:",required"`
}

type describeAttributeOutput struct {
	InstanceID string
	UserData   struct{ Value string }
}

func (r *region) describeInstanceAttribute(in describeAttributeInput) (out describeAttributeOutput, err error) {
	if in.Attribute != "userData" {
		return out, notModelled("the instance attribute " + in.Attribute)
	}
	i := cmp.Or(r.instances[in.InstanceID], r.outside[in.InstanceID])
	if i == nil {
		return out, fail("InvalidInstanceID.NotFound", "The instance ID '%s' does not exist", in.InstanceID)
	}
	out.InstanceID, out.UserData.Value = i.ID, i.data.UserData
	return out, nil
}
