package v1

import (
	"cmp"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// BackendASG is a self-managed AWS Auto Scaling group.
const BackendASG Backend = "asg"

// ASG describes a self-managed Auto Scaling group.
type ASG struct {
	AWS `json:",inline" diff:"inline"`

	// InstanceProfile is the name or ARN of the nodes' IAM instance profile.
	// Nodes that join an EKS cluster need one.
	InstanceProfile string `json:"instanceProfile,omitempty"`
	// CapacityRebalance lets AWS replace Spot nodes that are at risk of
	// interruption. Default: false.
	CapacityRebalance bool `json:"capacityRebalance,omitempty"`
	// TargetGroups are the ARNs of the load balancer target groups to join.
	TargetGroups []string `json:"targetGroups,omitempty"`
	// DefaultCooldown is the pause between simple scaling actions. Default: `5m`.
	DefaultCooldown *metav1.Duration `json:"defaultCooldown,omitempty"`
	// HealthCheckGracePeriod is how long a new instance may fail health checks. Default: `0s`.
	HealthCheckGracePeriod *metav1.Duration `json:"healthCheckGracePeriod,omitempty"`
}

// Locator implements Block.
func (a *ASG) Locator() Locator {
	return Locator{Place: Place{Backend: BackendASG, Location: a.Region, Credentials: a.Credentials()}, AWSAccountID: a.AccountID}
}

func (a *ASG) setLocator(at Locator) {
	a.Region, a.AccountID = at.Location, at.AWSAccountID
	a.SetCredentials(at.Credentials)
}

// Traits implements Block.
func (*ASG) Traits() Traits {
	return Traits{Description: "an Auto Scaling group", UsesLaunchTemplate: true, RegionalNames: true, LocatedByRegion: true}
}

func (a *ASG) iamIdentity() *string { return &a.InstanceProfile }

func (a *ASG) setDefaults(p *WorkerPool) {
	s := &p.Spec
	s.CloudName = cmp.Or(s.CloudName, s.Cluster+"-"+p.Name)
	if s.CapacityType == SpotCapacity {
		s.Spot = cmp.Or(s.Spot, &Spot{})
		s.Spot.setDefaults()
	}
	a.TargetGroups = sortedSet(a.TargetGroups)
	a.DefaultCooldown = cmp.Or(a.DefaultCooldown, &metav1.Duration{Duration: 5 * time.Minute})
	a.HealthCheckGracePeriod = cmp.Or(a.HealthCheckGracePeriod, &metav1.Duration{})
	if !a.LaunchTemplate.External() {
		s.Disk.DefaultEBS()
		a.defaultLaunch()
	}
}

func (a *ASG) validate(c *checker, p *WorkerPool) {
	s, spec, at := &p.Spec, Path{"spec"}, Path{"spec", "asg"}
	c.matches(spec.Child("cloudName"), s.CloudName, groupNamePattern, "use up to 255 printable ASCII characters, with no colon")
	c.matches(spec.Child("kubernetesVersion"), s.KubernetesVersion, versionPattern, "write it as 1.34 or 1.34.3")
	c.instanceTypes(spec.Child("machineTypes"), s)
	c.capacity(spec, s)
	c.spot(spec, s)
	c.awsTags(spec.Child("tags"), s.Tags)
	c.aws(at, s)
	c.matches(at.Child("instanceProfile"), a.InstanceProfile, profilePattern, "use the name or ARN of an instance profile, not of a role")
	for i, arn := range a.TargetGroups {
		c.require(at.Child("targetGroups").Index(i), arn != "", "use the target group's ARN")
		c.matches(at.Child("targetGroups").Index(i), arn, targetGroupPattern, "use the target group's ARN")
	}
	if len(a.TargetGroups) > 50 {
		c.fail(at.Child("targetGroups"), "a group can join at most 50", "split the pool")
	}
	c.seconds(at.Child("defaultCooldown"), a.DefaultCooldown)
	c.seconds(at.Child("healthCheckGracePeriod"), a.HealthCheckGracePeriod)
	if a.LaunchTemplate.External() {
		c.externalTemplate(spec, at, s)
	} else {
		c.launch(spec, at, s)
	}
}
