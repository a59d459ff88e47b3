package v1

import (
	"maps"
	"slices"
	"strings"
)

// AWS holds the settings that the AWS backends share.
type AWS struct {
	// Region is the AWS region. Required.
	Region string `json:"region,omitempty" diff:"-"`
	// AccountID makes Poolwright refuse credentials for any other account.
	AccountID string `json:"accountID,omitempty" diff:"-"`
	// Profile names the profile of the AWS configuration that has the credentials for the pool's
	// account. It wins over keys in the environment. Default: the environment's credentials.
	Profile string `json:"profile,omitempty" diff:"-"`
	// RoleARN is a role in the pool's account, which Poolwright assumes with `profile` or
	// the environment's credentials. It is not the nodes' role.
	RoleARN string `json:"roleARN,omitempty" diff:"-"`
	// Subnets selects the subnets that nodes launch in. Required, except on ocean.
	Subnets []Selector `json:"subnets,omitempty"`
	// SecurityGroups selects the nodes' security groups, within the subnets' VPC.
	// On eks they add to the cluster's own.
	SecurityGroups []Selector `json:"securityGroups,omitempty"`
	// Image names the machine image. Required, unless `launchTemplate.version` is
	// set or the pool is on ocean.
	Image *Image `json:"image,omitempty"`
	// Bootstrap says how a node joins the cluster. Default: the way that `image.os` implies.
	Bootstrap *Bootstrap `json:"bootstrap,omitempty" diff:"-"`
	// Volumes are more disks.
	Volumes []Volume `json:"volumes,omitempty"`
	// LaunchTemplate names the template that Poolwright keeps, or an existing one to use.
	LaunchTemplate LaunchTemplate `json:"launchTemplate,omitzero"`
	// SSHKeyName names an EC2 key pair.
	SSHKeyName string `json:"sshKeyName,omitempty"`
	// PublicIP gives each node a public address, or none. Default: the subnet's setting.
	PublicIP *bool `json:"publicIP,omitempty"`
	// DetailedMonitoring sends metrics to CloudWatch each minute. Default: false.
	DetailedMonitoring bool `json:"detailedMonitoring,omitempty"`
	// EFA attaches an Elastic Fabric Adapter to each network card that can have one. Default: false.
	EFA bool `json:"efa,omitempty"`
	// Placement puts the nodes in a placement group.
	Placement Placement `json:"placement,omitzero"`
	// CapacityReservation launches into a reservation or a capacity block.
	CapacityReservation CapacityReservation `json:"capacityReservation,omitzero"`
	// MetadataOptions secures the instance metadata service.
	MetadataOptions MetadataOptions `json:"metadataOptions,omitzero"`
}

func (a *AWS) aws() *AWS { return a }

// Selector picks AWS resources by ID or by tags.
type Selector struct {
	// ID picks one resource.
	ID string `json:"id,omitempty" oneof:"replace"`
	// Tags picks every resource that has all of these tags. In a value, `*`
	// stands for any run of characters.
	Tags map[string]string `json:"tags,omitempty" oneof:"replace"`
}

// Match reports whether the selector picks a resource.
func (s Selector) Match(id string, tags map[string]string) bool {
	if s.ID != "" {
		return s.ID == id
	}
	for key, pattern := range s.Tags {
		value, ok := tags[key]
		if !ok || !matchWildcards(pattern, value) {
			return false
		}
	}
	return true
}

// String returns the ID, or the tags as key=value pairs.
func (s Selector) String() string {
	if s.ID != "" {
		return s.ID
	}
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(s.Tags)) {
		pairs = append(pairs, key+"="+s.Tags[key])
	}
	return strings.Join(pairs, ",")
}

// Image names a machine image in one of four ways. The image that is found
// stays until this block, the Kubernetes version or the architecture changes.
type Image struct {
	// ID is an AMI ID.
	ID string `json:"id,omitempty" oneof:"replace"`
	// SSMParameter names an SSM parameter that holds an AMI ID.
	SSMParameter string `json:"ssmParameter,omitempty" oneof:"replace"`
	// OS takes the publisher's newest image for the machine types' architecture.
	// On eks, al2023, al2023-nvidia, al2023-neuron and bottlerocket are EKS's own images.
	OS OS `json:"os,omitempty" oneof:"replace"`
	// Lookup takes the newest image whose name matches.
	Lookup *ImageLookup `json:"lookup,omitempty" oneof:"replace"`
	// Channel is the release channel of Flatcar (stable, beta, alpha, lts) or
	// Fedora CoreOS (stable, testing, next). Default: `stable`.
	Channel string `json:"channel,omitempty"`
	// Pinned fixes the AMI, or on eks the release of EKS's own image. `poolwright pin` writes it.
	Pinned string `json:"pinned,omitempty"`
}

// String returns the AMI ID or the EKS release, if the block fixes one.
func (i Image) String() string {
	if i.Pinned != "" {
		return i.Pinned
	}
	return i.ID
}

// OS is an operating system whose images Poolwright can find.
type OS string

// The operating systems.
const (
	AL2023         OS = "al2023"
	AL2023Nvidia   OS = "al2023-nvidia"
	AL2023Neuron   OS = "al2023-neuron"
	BottlerocketOS OS = "bottlerocket"
	Flatcar        OS = "flatcar"
	FedoraCoreOS   OS = "fedora-coreos"
)

var operatingSystems = []OS{AL2023, AL2023Nvidia, AL2023Neuron, BottlerocketOS, Flatcar, FedoraCoreOS}

// ImageLookup finds an image by name, as Cluster API does.
type ImageLookup struct {
	// Format is the name, with the wildcards `*` and `?`. It may hold
	// `{{.BaseOS}}` and `{{.K8sVersion}}`. Default: `capa-ami-{{.BaseOS}}-?{{.K8sVersion}}-*`.
	Format string `json:"format,omitempty"`
	// Owner is the account that publishes the image, or `self` or `amazon`.
	// Required with a `format` of your own; otherwise Cluster API's account.
	Owner string `json:"owner,omitempty"`
	// BaseOS fills `{{.BaseOS}}`. Default: `ubuntu-24.04`.
	BaseOS string `json:"baseOS,omitempty"`
}

// NeedsVersion reports whether the name holds the Kubernetes version.
func (l ImageLookup) NeedsVersion() bool {
	return l.Name("1") != l.Name("2")
}

// Name returns the format with its placeholders filled.
func (l ImageLookup) Name(kubernetesVersion string) string {
	return strings.NewReplacer(
		"{{.BaseOS}}", l.BaseOS, "{{ .BaseOS }}", l.BaseOS,
		"{{.K8sVersion}}", kubernetesVersion, "{{ .K8sVersion }}", kubernetesVersion,
	).Replace(l.Format)
}

// Volume is a disk beside the one that holds pods and images.
type Volume struct {
	// DeviceName is where the disk is attached, such as /dev/xvdc. Required.
	DeviceName string `json:"deviceName"`

	Disk `json:",inline"`
}

// LaunchTemplate names an EC2 launch template.
type LaunchTemplate struct {
	// Name is the template's name. Default: the pool's name in the cloud, and on
	// eks `<cluster>/` before it.
	Name string `json:"name,omitempty"`
	// Version makes Poolwright use an existing template as it is, and never
	// change it. It is a number, `$Latest` or `$Default`.
	Version string `json:"version,omitempty"`
}

// External reports whether the template is someone else's.
func (t LaunchTemplate) External() bool { return t.Version != "" }

// MaxTemplateName is the longest name that a launch template can have.
const MaxTemplateName = 128

var notInTemplateName = lazyRegexp(`[^\w().\-/]`)

// TemplateName returns the name of the pool's launch template, before any
// successor's suffix. The pool must be on AWS, and have its defaults.
func (p *WorkerPool) TemplateName() string {
	if name := p.Spec.AWS().LaunchTemplate.Name; name != "" {
		return name
	}
	name := p.Spec.CloudName
	if p.Spec.Traits().Managed {
		// A template's name is unique in its region. The slash keeps this one from
		// clashing with "<cluster>-<name>", that of an asg pool which it may be replacing.
		name = p.Spec.Cluster + "/" + name
	}
	name = notInTemplateName().ReplaceAllString(name, "-")
	if len(name) < 3 {
		name += "-nodes"
	}
	return name[:min(len(name), MaxTemplateName)]
}

// Placement names a placement group.
type Placement struct {
	// GroupName is the name of an existing placement group.
	GroupName string `json:"groupName,omitempty"`
}

// CapacityReservation names reserved capacity.
type CapacityReservation struct {
	// ID is the reservation's ID.
	ID string `json:"id,omitempty"`
}

// MetadataOptions secures the instance metadata service.
type MetadataOptions struct {
	// HTTPTokens is `required` for IMDSv2 only, or `optional`. Default: `required`.
	HTTPTokens HTTPTokens `json:"httpTokens,omitempty"`
	// HopLimit is 1 to 64; pods need 2 to reach the service. Default: on eks, 1
	// with EKS's Amazon Linux 2023 and otherwise 2. Elsewhere, the account's or the image's.
	HopLimit int32 `json:"hopLimit,omitempty"`
}

// HTTPTokens says whether the metadata service demands a session token.
type HTTPTokens string

// The token settings.
const (
	TokensRequired HTTPTokens = "required"
	TokensOptional HTTPTokens = "optional"
)
