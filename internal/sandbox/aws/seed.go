package awssim

import (
	"fmt"
	"strings"
	"time"

	"github.com/poolwright/poolwright/internal/sandbox"
)

// What a new Cloud holds.
const (
	AccountID = "123456789012"
	Region    = sandbox.AWSRegion

	Cluster        = "prod"
	ClusterVersion = "1.34"

	VPC            = "vpc-0a000000000000001"
	PrivateSubnetA = "subnet-0a000000000000001" // us-east-1a, tier=private
	PrivateSubnetB = "subnet-0b000000000000001" // us-east-1b, tier=private
	PublicSubnetC  = "subnet-0c000000000000001" // us-east-1c, tier=public

	WorkersSecurityGroup = "sg-0a000000000000001" // Name=prod-workers
	IngressSecurityGroup = "sg-0a000000000000002" // Name=prod-ingress
	ClusterSecurityGroup = "sg-0a000000000000003" // the one that EKS made for the cluster

	WorkersProfile = "prod-workers"
	BatchProfile   = "prod-batch"
	WorkersRole    = "arn:aws:iam::" + AccountID + ":role/" + WorkersProfile
	BatchRole      = "arn:aws:iam::" + AccountID + ":role/" + BatchProfile
	KeyPair        = "prod-ops"
	PlacementGroup = "prod-cluster"

	OldAL2023Image    = "ami-0a000000000000001"
	AL2023Image       = "ami-0a000000000000002"
	AL2023ArmImage    = "ami-0a000000000000003"
	AL2023NvidiaImage = "ami-0a000000000000004"
	AL2023NeuronImage = "ami-0a000000000000005"
	OldFlatcarImage   = "ami-0f000000000000001"
	FlatcarImage      = "ami-0f000000000000002"
	FlatcarArmImage   = "ami-0f000000000000003"
	BottlerocketImage = "ami-0b000000000000001"
	FedoraCoreOSImage = "ami-0c000000000000002"
	CAPAImage         = "ami-0d000000000000002"
	// BrokenImage boots like any other. A simulated cluster must not let it join.
	BrokenImage = "ami-0bad0000000000001"

	// The releases of OldAL2023Image, AL2023Image and Bottlerocket's two for ClusterVersion.
	OldAL2023Release       = "1.34.2-20261101"
	AL2023Release          = "1.34.2-20261201"
	OldBottlerocketRelease = "1.50.0-80378023"
	BottlerocketRelease    = "1.51.0-47438798"

	EKSOwner          = "602401143452"
	BottlerocketOwner = "092701018921"
	FlatcarOwner      = "075585003325"
	FedoraOwner       = "125523088429"
	CAPAOwner         = "819546954734"
)

// TargetGroupARN returns the ARN of a target group. A new Cloud holds "web",
// "api" and "ingress".
func TargetGroupARN(name string) string {
	return "arn:aws:elasticloadbalancing:" + Region + ":" + AccountID + ":targetgroup/" + name + "/0123456789abcdef"
}

// AL2023Parameter returns the SSM parameter that names the recommended image,
// for example for "1.34", "x86_64" and "standard".
func AL2023Parameter(version, architecture, variant string) string {
	return fmt.Sprintf("/aws/service/eks/optimized-ami/%s/amazon-linux-2023/%s/%s/recommended/image_id", version, architecture, variant)
}

func (r *region) seed() {
	r.seedNetwork()
	r.seedAL2()
	r.seedAL2023()
	r.seedBottlerocket()
	r.seedCommunityImages()
	r.setClusterVersion(Cluster, ClusterVersion)
	r.instanceProfiles[WorkersProfile], r.instanceProfiles[BatchProfile] = true, true
	r.roles[WorkersProfile], r.roles[BatchProfile] = true, true
	r.keyPairs[KeyPair] = true
	r.placementGroups[PlacementGroup] = true
	for _, name := range []string{"web", "api", "ingress"} {
		r.targetGroups[TargetGroupARN(name)] = true
	}
}

func (r *region) seedNetwork() {
	for i, s := range []struct{ id, zone, tier string }{
		{PrivateSubnetA, "a", "private"},
		{PrivateSubnetB, "b", "private"},
		{PublicSubnetC, "c", "public"},
	} {
		r.subnets[s.id] = subnet{
			SubnetID: s.id, VpcID: VPC, OwnerID: r.options.AccountID, State: "available", MapPublicIPOnLaunch: s.tier == "public",
			AvailabilityZone: Region + s.zone, AvailabilityZoneID: fmt.Sprintf("use1-az%d", i+1),
			CidrBlock: fmt.Sprintf("10.%d.0.0/16", i), block: i, AvailableIPAddressCount: subnetAddresses,
			Tags: tagList(map[string]string{"Name": "prod-" + s.tier + "-" + s.zone, "tier": s.tier}),
		}
	}
	for id, name := range map[string]string{
		WorkersSecurityGroup: "prod-workers",
		IngressSecurityGroup: "prod-ingress",
		ClusterSecurityGroup: "eks-cluster-sg-prod",
	} {
		r.securityGroups[id] = securityGroup{
			GroupID: id, GroupName: name, GroupDescription: name, VpcID: VPC, OwnerID: r.options.AccountID,
			Tags: tagList(map[string]string{"Name": name}),
		}
	}
	// EKS lets in the group's own members. The others are as a cluster's owner adds them for self-managed nodes.
	own := r.securityGroups[ClusterSecurityGroup]
	own.Ingress = []ingressRule{{"-1", []ruleSource{{ClusterSecurityGroup}, {WorkersSecurityGroup}, {IngressSecurityGroup}}}}
	r.securityGroups[ClusterSecurityGroup] = own
	r.tagSecurityGroup(ClusterSecurityGroup, "kubernetes.io/cluster/"+Cluster, "owned")
}

func day(month time.Month, day int) time.Time {
	return time.Date(2026, month, day, 0, 0, 0, 0, time.UTC)
}

// seedAL2 publishes Amazon Linux 2 for the last Kubernetes version that had it.
func (r *region) seedAL2() {
	const id = "ami-0a200000000001321"
	r.publish(Image{ID: id, Owner: EKSOwner, Architecture: x86, Created: day(1, 1), Name: "amazon-eks-node-1.32-v20260101"})
	r.publishRelease(amiType{al2, x86, ""}, "1.32", "1.32.9-20260101", id)
}

func (r *region) seedAL2023() {
	// Oldest first, so that each parameter ends up naming the newest.
	for _, i := range []struct {
		id, version, architecture, variant string
		month                              time.Month
	}{
		{OldAL2023Image, "1.34", x86, "standard", 11},
		{AL2023Image, "1.34", x86, "standard", 12},
		{AL2023ArmImage, "1.34", arm, "standard", 12},
		{AL2023NvidiaImage, "1.34", x86, "nvidia", 12},
		{AL2023NeuronImage, "1.34", x86, "neuron", 12},
		{"ami-0a000000000001332", "1.33", x86, "standard", 12},
		{"ami-0a000000000001333", "1.33", arm, "standard", 12},
		{"ami-0a000000000001334", "1.33", x86, "nvidia", 12},
		{"ami-0a000000000001352", "1.35", x86, "standard", 12},
		{"ami-0a000000000001353", "1.35", arm, "standard", 12},
		{"ami-0a000000000001354", "1.35", x86, "nvidia", 12},
	} {
		created := day(i.month, 1)
		stamp := created.Format("20060102")
		r.publish(Image{
			ID: i.id, Owner: EKSOwner, Architecture: i.architecture, Created: created,
			Name: fmt.Sprintf("amazon-eks-node-al2023-%s-%s-%s-v%s", i.architecture, i.variant, i.version, stamp),
		})
		r.publishRelease(amiType{al2023, i.architecture, i.variant}, i.version, i.version+".2-"+stamp, i.id)
	}
}

func (r *region) seedBottlerocket() {
	for _, i := range []struct {
		id, version, variant, architecture, release string
		month                                       time.Month
	}{
		{"ami-0b000000000000004", "1.34", "", x86, OldBottlerocketRelease, 11},
		{BottlerocketImage, "1.34", "", x86, BottlerocketRelease, 12},
		{"ami-0b000000000000002", "1.34", "", arm, BottlerocketRelease, 12},
		{"ami-0b000000000000003", "1.34", "-nvidia", x86, BottlerocketRelease, 12},
		{"ami-0b000000000001331", "1.33", "", x86, BottlerocketRelease, 12},
		{"ami-0b000000000001332", "1.33", "", arm, BottlerocketRelease, 12},
		{"ami-0b000000000001351", "1.35", "", x86, BottlerocketRelease, 12},
		{"ami-0b000000000001352", "1.35", "", arm, BottlerocketRelease, 12},
	} {
		r.publish(Image{
			ID: i.id, Owner: BottlerocketOwner, Architecture: i.architecture, Created: day(i.month, 1),
			Name: fmt.Sprintf("bottlerocket-aws-k8s-%s%s-%s-v%s",
				i.version, i.variant, strings.Replace(i.architecture, arm, "aarch64", 1), i.release),
			Disks: []Disk{{"/dev/xvda", 2}, {"/dev/xvdb", 20}},
		})
		r.publishRelease(amiType{bottlerocket, i.architecture, i.variant}, i.version, i.release, i.id)
	}
}

// seedCommunityImages makes the newest match of a name an Arm image, which
// catches a lookup that forgets the architecture.
func (r *region) seedCommunityImages() {
	flatcar := func(id, release, architecture string, created time.Time) {
		r.publish(Image{
			ID: id, Name: "Flatcar-" + release + "-hvm", Owner: FlatcarOwner, Architecture: architecture, Created: created,
			Disks: []Disk{{"/dev/xvda", 13}},
		})
	}
	flatcar(OldFlatcarImage, "stable-4230.2.4", x86, day(10, 1))
	flatcar(FlatcarImage, "stable-4459.2.1", x86, day(12, 1))
	flatcar(FlatcarArmImage, "stable-4459.2.1-arm64", arm, day(12, 2))
	flatcar("ami-0f000000000000004", "beta-4515.1.0", x86, day(12, 3))

	fedora := func(id, stream, release, architecture string, created time.Time) {
		machine := strings.Replace(architecture, arm, "aarch64", 1)
		r.publish(Image{
			ID: id, Name: "fedora-coreos-" + release + "-" + machine,
			Description: "Fedora CoreOS " + stream + " " + release + " " + machine,
			Owner:       FedoraOwner, Architecture: architecture, Created: created, Disks: []Disk{{"/dev/xvda", 10}},
		})
	}
	fedora("ami-0c000000000000001", "stable", "44.20261005.3.0", x86, day(10, 20))
	fedora(FedoraCoreOSImage, "stable", "45.20261116.3.0", x86, day(12, 1))
	fedora("ami-0c000000000000003", "stable", "45.20261116.3.0", arm, day(12, 2))
	fedora("ami-0c000000000000004", "testing", "45.20261130.2.0", x86, day(12, 3))

	capa := func(id, release, architecture string, created time.Time) {
		r.publish(Image{
			ID: id, Name: fmt.Sprintf("capa-ami-ubuntu-24.04-%s-%d", release, created.Unix()), Owner: CAPAOwner,
			Architecture: architecture, Created: created, Disks: []Disk{{"/dev/sda1", 8}},
		})
	}
	capa("ami-0d000000000000001", "v1.34.3", x86, day(11, 1))
	capa(CAPAImage, "v1.34.3", x86, day(12, 1))
	capa("ami-0d000000000000003", "v1.34.3", arm, day(12, 2))
	capa("ami-0d000000000000004", "v1.33.7", x86, day(12, 1))

	r.publish(Image{ID: BrokenImage, Name: "never-joins", Created: day(12, 1)})
}
