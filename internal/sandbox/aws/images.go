package awssim

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/poolwright/poolwright/internal/sandbox/sim"
)

// Image is a machine image.
type Image struct {
	ID                string // default: a new one
	Name, Description string
	Owner             string    // default: AccountID
	Architecture      string    // x86_64 (default) or arm64
	State             string    // default: available
	Created           time.Time // default: now
	Deprecated        time.Time // default: never
	Disks             []Disk    // the root first; default: 20 GiB on /dev/xvda
}

// Disk is one of an image's snapshots.
type Disk struct {
	Device  string
	SizeGiB int
}

func (r *region) publish(image Image) string {
	if image.ID == "" {
		image.ID = r.newID("ami")
	}
	image.Owner = cmp.Or(image.Owner, r.options.AccountID)
	image.Architecture = cmp.Or(image.Architecture, x86)
	image.State = cmp.Or(image.State, "available")
	image.Created = cmp.Or(image.Created, r.now)
	image.Disks = slices.Clone(image.Disks)
	if len(image.Disks) == 0 {
		image.Disks = []Disk{{"/dev/xvda", 20}}
	}
	r.images[image.ID] = image
	return image.ID
}

func (i Image) ownerAlias() string {
	if i.Owner == EKSOwner || i.Owner == BottlerocketOwner {
		return "amazon"
	}
	return ""
}

func (i Image) blockDevices() []blockDevice {
	return sim.Map(i.Disks, func(d Disk) blockDevice {
		return blockDevice{DeviceName: d.Device, Ebs: &ebs{
			SnapshotID: "snap-" + strings.TrimPrefix(i.ID, "ami-"), VolumeSize: &d.SizeGiB, VolumeType: "gp3",
			DeleteOnTermination: new(true), Encrypted: new(false),
		}}
	})
}

var imageListing = listing[Image]{
	minPage: 5, maxPage: 1000,
	key: func(i Image) string { return unordered(i.ID) },
	fields: map[string]func(Image) string{
		"image-id":            func(i Image) string { return i.ID },
		"name":                func(i Image) string { return i.Name },
		"description":         func(i Image) string { return i.Description },
		"architecture":        func(i Image) string { return i.Architecture },
		"state":               func(i Image) string { return i.State },
		"owner-id":            func(i Image) string { return i.Owner },
		"owner-alias":         Image.ownerAlias,
		"virtualization-type": func(Image) string { return "hvm" },
		"root-device-type":    func(Image) string { return "ebs" },
	},
}

type describeImagesInput struct {
	ec2List
	ImageID           []string
	Owner             []string
	IncludeDeprecated bool
}

type imageView struct {
	ImageID, Name, Description, Architecture, ImageState string
	ImageOwnerID, ImageOwnerAlias                        string
	CreationDate                                         time.Time
	DeprecationTime                                      *time.Time
	VirtualizationType, RootDeviceType, RootDeviceName   string
	IMDSSupport                                          string `xml:"imdsSupport"`
	IsPublic                                             bool
	BlockDeviceMapping                                   []blockDevice
}

type describeImagesOutput struct {
	ImagesSet []imageView
	NextToken string
}

func (r *region) describeImages(in describeImagesInput) (out describeImagesOutput, err error) {
	images, err := selectByID(r.images, in.ImageID, in.ec2Paging, "InvalidAMIID.NotFound")
	if err != nil {
		return out, err
	}
	images = sim.Filter(images, func(i Image) bool {
		mine := i.Owner == r.options.AccountID
		deprecated := !i.Deprecated.IsZero() && !r.now.Before(i.Deprecated)
		if deprecated && !mine && !in.IncludeDeprecated && len(in.ImageID) == 0 {
			return false
		}
		return matchesFilter(in.Owner, i.Owner) || matchesFilter(in.Owner, cmp.Or(i.ownerAlias(), i.Owner)) ||
			mine && matchesFilter(in.Owner, "self")
	})
	images, out.NextToken, err = imageListing.list(r, images, in.ec2List)
	out.ImagesSet = sim.Map(images, func(i Image) imageView { return i.view(r.options.AccountID) })
	return out, err
}

func (i Image) view(account string) imageView {
	view := imageView{
		ImageID: i.ID, Name: i.Name, Description: i.Description, Architecture: i.Architecture, ImageState: i.State,
		ImageOwnerID: i.Owner, ImageOwnerAlias: i.ownerAlias(), CreationDate: i.Created, IsPublic: i.Owner != account,
		VirtualizationType: "hvm", RootDeviceType: "ebs", RootDeviceName: i.Disks[0].Device,
		BlockDeviceMapping: i.blockDevices(),
	}
	if i.ownerAlias() == "amazon" {
		view.IMDSSupport = "v2.0" // As on Amazon Linux 2023 and Bottlerocket.
	}
	if !i.Deprecated.IsZero() {
		view.DeprecationTime = &i.Deprecated
	}
	return view
}
