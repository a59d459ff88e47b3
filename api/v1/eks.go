package v1

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"
)

// BackendEKS is an EKS managed node group.
const BackendEKS Backend = "eks"

// EKS describes an EKS managed node group.
type EKS struct {
	AWS `json:",inline" diff:"inline"`

	// NodeRole is the ARN of the nodes' IAM role. Required.
	NodeRole string `json:"nodeRole,omitempty"`
	// NodeRepair lets EKS replace nodes that stay unhealthy.
	NodeRepair Feature `json:"nodeRepair,omitzero"`
}

// Locator implements Block.
func (e *EKS) Locator() Locator {
	return Locator{Place: Place{Backend: BackendEKS, Location: e.Region, Credentials: e.Credentials()}, AWSAccountID: e.AccountID}
}

func (e *EKS) setLocator(at Locator) {
	e.Region, e.AccountID = at.Location, at.AWSAccountID
	e.SetCredentials(at.Credentials)
}

// Traits implements Block.
func (*EKS) Traits() Traits {
	return Traits{
		Description: "an EKS managed node group", UsesLaunchTemplate: true, LocatedByRegion: true,
		Managed:             true,
		RollsIntoSuccessor:  true,
		RequiresUnavailable: true, ManagedImages: []OS{AL2023, AL2023Nvidia, AL2023Neuron, BottlerocketOS},
	}
}

func (e *EKS) iamIdentity() *string { return &e.NodeRole }

func (e *EKS) setDefaults(p *WorkerPool) {
	s := &p.Spec
	s.CloudName = cmp.Or(s.CloudName, p.Name)
	s.Rollout.MaxUnavailable = cmp.Or(s.Rollout.MaxUnavailable, new(intstr.FromInt32(1)))
	if !e.LaunchTemplate.External() {
		s.Disk.DefaultEBS()
		e.defaultLaunch()
	}
}

// EKS's limits.
const (
	maxEKSTypes       = 20
	maxEKSTaints      = 50
	maxEKSLabelKey    = 63
	maxEKSUnavailable = 100
)

var (
	nodegroupPattern = lazyRegexp(`^[0-9A-Za-z][\w-]{0,62}$`)
	rolePattern      = lazyRegexp(`^arn:[\w-]+:iam::\d{12}:role/.+$`)
	releasePattern   = lazyRegexp(`^\d+\.\d+\.\d+-[0-9a-f]+$`)
	eksTagPattern    = lazyRegexp(`^[\pL\pZ\pN_.:/=+@-]*$`)
)

func (e *EKS) validate(c *checker, p *WorkerPool) {
	s, spec, at := &p.Spec, Path{"spec"}, Path{"spec", "eks"}
	c.matches(spec.Child("cloudName"), s.CloudName, nodegroupPattern,
		"use up to 63 letters, digits and _-, starting with a letter or a digit")
	c.matches(spec.Child("kubernetesVersion"), s.KubernetesVersion, versionPattern, "write it as 1.34")
	if maximum := cmp.Or(s.Size.Max, s.Size.Desired); maximum != nil && *maximum == 0 {
		c.fail(spec.Child("size", "max"), "EKS takes no maximum below 1", "set max: 1 with desired: 0 for an empty pool")
	}
	c.instanceTypes(spec.Child("machineTypes"), s)
	c.maxEntries(spec.Child("machineTypes"), len(s.MachineTypes), maxEKSTypes)
	c.capacity(spec, s)
	if s.Spot != nil {
		c.fail(spec.Child("spot"), "EKS chooses the strategy and the price, and a group is all Spot or none",
			"remove this block, or use the asg backend")
	}
	c.eksLabels(spec.Child("labels"), s.Labels)
	c.maxEntries(spec.Child("taints"), len(s.Taints), maxEKSTaints)
	c.eksTags(spec.Child("tags"), s.Tags)
	c.eksRollout(spec.Child("rollout"), s.Rollout)
	c.aws(at, s)
	c.require(at.Child("nodeRole"), e.NodeRole != "", "give the ARN of the nodes' IAM role")
	c.matches(at.Child("nodeRole"), e.NodeRole, rolePattern, "use the ARN of a role, not of an instance profile")
	if e.LaunchTemplate.External() {
		c.externalTemplate(spec, at, s)
	} else {
		c.launch(spec, at, s)
	}
	if s.HasManagedImage() && e.Bootstrap != nil {
		c.mergedBootstrap(at.Child("bootstrap"), e.Bootstrap)
	}
}

func (c *checker) eksLabels(at Path, labels map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		at := at.Child(key)
		switch {
		case labels[key] == "":
			c.fail(at, "EKS takes no empty value", `give it one, such as "true"`)
		case len(key) > maxEKSLabelKey:
			c.fail(at, fmt.Sprintf("EKS takes keys of up to %d characters, prefix included", maxEKSLabelKey), "shorten it")
		case strings.Contains(key, "eks.amazonaws.com/"):
			c.fail(at, "keys under eks.amazonaws.com are EKS's own", "use another prefix")
		case kubeletMaySet(key) && (strings.Contains(key, "kubernetes.io/") || strings.Contains(key, "k8s.io/")):
			c.warn(at, "EKS may refuse a key under kubernetes.io or k8s.io", "use another prefix")
		}
	}
}

func (c *checker) eksTags(at Path, tags map[string]string) {
	c.awsTags(at, tags)
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		switch {
		case strings.HasPrefix(key, "eks:"):
			c.fail(at.Child(key), "keys that start with eks: are EKS's own", "use another key")
		case !eksTagPattern().MatchString(key + tags[key]):
			c.fail(at.Child(key), "holds a character that EKS refuses", "use letters, digits, spaces and _.:/=+@-")
		}
	}
}

func (c *checker) eksRollout(at Path, r Rollout) {
	if r.MaxSurge != nil && r.Strategy == StrategyNative {
		c.fail(at.Child("maxSurge"), "EKS's own roll chooses its own surge", "remove it, or strategy: native; maxUnavailable sets EKS's pace")
	}
	maximum := r.MaxUnavailable
	if isZero(maximum) || (maximum != nil && maximum.Type == intstr.Int && maximum.IntVal > maxEKSUnavailable) {
		c.fail(at.Child("maxUnavailable"), maximum.String()+" is out of EKS's range", "use 1 to 100, or 1% to 100%")
	}
}

// mergedBootstrap refuses what EKS would override in the user data of its own images.
func (c *checker) mergedBootstrap(at Path, b *Bootstrap) {
	const cause, fix = "EKS tells its own images how to reach the cluster", "remove it, or name an AMI of your own"
	if b.Nodeadm != nil && b.Nodeadm.Cluster != (ClusterAccess{}) {
		c.fail(at.Child("nodeadm", "cluster"), cause, fix)
	}
	if b.Bottlerocket != nil && b.Bottlerocket.Cluster != (ClusterAccess{}) {
		c.fail(at.Child("bottlerocket", "cluster"), cause, fix)
	}
}
