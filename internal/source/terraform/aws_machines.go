package terraform

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/catalog"
	"github.com/poolwright/poolwright/internal/lists"
	"github.com/poolwright/poolwright/internal/source"
)

// This file finds a launch's machine types and its image.

// typeNames returns those that a launch is known to name.
func typeNames(l ec2Launch) []string {
	if name, _ := l.settings.Get("instance_type").Text(); name != "" && len(l.types) == 0 && l.requirements.Empty() {
		return []string{name}
	}
	return l.types
}

func (l ec2Launch) requirementsOf() Value {
	if !l.requirements.Empty() || len(l.types) > 0 {
		return l.requirements
	}
	return l.settings.Get("instance_requirements")
}

func (p *ec2Prediction) machineTypes(l ec2Launch) (machines []catalog.MachineType, lacking string) {
	names, requirements := typeNames(l), l.requirementsOf()
	unchanged := slices.ContainsFunc(p.before.launches, func(was ec2Launch) bool { return was.requirementsOf().Equal(requirements) })
	switch {
	case len(names) > 0:
	case requirements.Empty() && !l.settings.Get("instance_type").Known():
		return nil, unknownValue("the launch template's instance_type")
	case !requirements.Known():
		return nil, unknownValue("instance_requirements")
	case !requirements.Empty() && (!unchanged || len(p.nodes) == 0):
		return p.smallestMeeting(requirements)
	case len(p.nodes) == 0:
		return nil, "the plan does not name its instance types"
	default:
		names = labelValues(p.nodes, corev1.LabelInstanceTypeStable)
		p.change.Notes = append(p.change.Notes, "the plan does not name its instance types, so they are taken to be the present ones")
	}
	for _, name := range names {
		machine, known := source.MachineType(p.snapshot, catalog.AWS, name)
		if !known {
			return nil, "no node has the instance type " + name + ", nor does the built-in table; check its spelling, or upgrade Poolwright"
		}
		cores, _ := l.settings.Get("cpu_options.core_count").Int()
		threads, _ := l.settings.Get("cpu_options.threads_per_core").Int()
		machine.VCPUs = min(cmp.Or(int64(cores)*int64(threads), machine.VCPUs), machine.VCPUs)
		machines = append(machines, machine)
	}
	return machines, ""
}

// smallestMeeting returns the type with the fewest CPUs, and that with the least memory, of those that instance requirements allow.
func (p *ec2Prediction) smallestMeeting(requirements Value) (machines []catalog.MachineType, lacking string) {
	within := func(name string, actual int64) bool {
		least, most := int64(requirements.Get(name+".min").number()), int64(requirements.Get(name+".max").number())
		return actual >= least && (most == 0 || actual <= most)
	}
	isListed := func(name string, machine catalog.MachineType) bool {
		patterns, _ := requirements.Get(name).Texts()
		return slices.ContainsFunc(patterns, func(pattern string) bool {
			matches, _ := path.Match(pattern, machine.Name) // A bad pattern matches nothing.
			return matches
		})
	}
	architectures := labelValues(p.nodes, corev1.LabelArchStable)
	allowed := lists.Filter(catalog.Types(catalog.AWS), func(m catalog.MachineType) bool {
		named := requirements.Get("allowed_instance_types").Empty() || isListed("allowed_instance_types", m)
		sized := within("vcpu_count", m.VCPUs) && within("memory_mib", m.MemoryMiB) && within("accelerator_count", m.GPUs+m.NeuronDevices)
		return named && sized && !isListed("excluded_instance_types", m)
	})
	// The image decides the architecture, and is taken to keep the present one where the requirements allow.
	if alike := lists.Filter(allowed, func(m catalog.MachineType) bool { return slices.Contains(architectures, m.Arch) }); len(alike) > 0 {
		allowed = alike
	}
	if len(allowed) == 0 {
		return nil, "no instance type in the built-in table meets its instance_requirements; check them, or upgrade Poolwright"
	}
	byCPUs := func(a, b catalog.MachineType) int {
		return cmp.Or(cmp.Compare(a.VCPUs, b.VCPUs), cmp.Compare(a.MemoryMiB, b.MemoryMiB),
			cmp.Compare(b.NetworkInterfaces, a.NetworkInterfaces))
	}
	byMemory := func(a, b catalog.MachineType) int { return cmp.Or(cmp.Compare(a.MemoryMiB, b.MemoryMiB), byCPUs(a, b)) }
	machines = distinct([]catalog.MachineType{slices.MinFunc(allowed, byCPUs), slices.MinFunc(allowed, byMemory)})
	assume(p.change, "EC2 chooses its instance types, so the check takes the smallest that the ranges and lists "+
		"in instance_requirements allow, such as "+machines[0].Name, "name the instance types")
	return machines, ""
}

// ec2Image is what is known of a launch's image.
type ec2Image struct {
	// name is the AMI's, or one like it for an image that EKS chooses. It may be empty.
	name string
	os   string
	// kubelet is the version that it runs, or "".
	kubelet string
	// managed says that EKS chooses it, and newFamily that it is of another AMI type than the present one.
	managed, newFamily bool
}

// image also reports the machine types that the image cannot boot.
func (p *ec2Prediction) image(ctx context.Context, was, l ec2Launch, machines []catalog.MachineType) ec2Image {
	image := ec2Image{os: cmp.Or(append(labelValues(p.nodes, corev1.LabelOSStable), "linux")...)}
	if group := p.after.managed; group != nil && l.settings.Get("image_id").Empty() && group.amiType != customAMI {
		return p.managedImage(image, machines)
	}
	var architecture string
	if id, _ := l.settings.Get("image_id").Text(); p.AWS != nil && strings.HasPrefix(id, "ami-") {
		image.name, architecture, _ = p.AWS.Image(ctx, p.region(p.resource), id) // Without it, the machine types tell.
	}
	if len(p.before.launches) > 0 && l.same(was, "image_id") {
		image.kubelet = newestKubelet(p.nodes)
		architecture = cmp.Or(architecture, p.architectureOf(was))
	}
	if wrong := otherArchitecture(machines, architecture); wrong != nil {
		addBlocker(p.change, v1.ImageArchitecture, fmt.Sprintf("its AMI is for %s and %s is %s, so no such instance would launch",
			architecture, wrong.Name, wrong.Arch), "change the AMI together with the instance type")
	}
	return image
}

// architectureOf returns the one that all of a launch's machine types have, or "".
func (p *ec2Prediction) architectureOf(l ec2Launch) string {
	var architectures []string
	for _, name := range typeNames(l) {
		machine, _ := source.MachineType(p.snapshot, catalog.AWS, name)
		architectures = append(architectures, machine.Arch)
	}
	if architectures = distinct(architectures); len(architectures) != 1 {
		return ""
	}
	return architectures[0]
}

func otherArchitecture(machines []catalog.MachineType, architecture string) *catalog.MachineType {
	i := slices.IndexFunc(machines, func(machine catalog.MachineType) bool { return machine.Arch != architecture })
	if architecture == "" || i < 0 {
		return nil
	}
	return &machines[i]
}

// managedImage describes the image that EKS chooses for an AMI type, such as AL2023_ARM_64_STANDARD.
func (p *ec2Prediction) managedImage(image ec2Image, machines []catalog.MachineType) ec2Image {
	group := p.after.managed
	image.managed, image.kubelet = true, cmp.Or(group.version, newestKubelet(p.nodes), p.snapshot.ServerVersion)
	if group.amiType == "" {
		if wrong := otherArchitecture(machines, "amd64"); wrong != nil {
			assume(p.change, "ami_type is known only after apply, and is taken to suit "+wrong.Name+"; if it is unset, EKS may refuse the group",
				"set ami_type to an ARM_64 type")
		}
		return image
	}
	image.newFamily = p.before.managed != nil && amiFamily(p.before.managed.amiType) != amiFamily(group.amiType)
	image.os, image.name = "linux", "amazon-eks-"
	switch amiFamily(group.amiType) {
	case "WINDOWS":
		image.os = "windows"
	case "BOTTLEROCKET":
		image.name = "bottlerocket-aws-k8s-"
	}
	image.name += strings.ToLower(group.amiType) + "-1.0-" // Its version is not read from this.
	architecture := "amd64"
	if strings.Contains(group.amiType, "ARM_64") {
		architecture = "arm64"
	}
	if wrong := otherArchitecture(machines, architecture); wrong != nil {
		addBlocker(p.change, v1.ImageArchitecture, fmt.Sprintf("ami_type %s is for %s and %s is %s, so EKS would refuse it",
			group.amiType, architecture, wrong.Name, wrong.Arch), "change ami_type together with the instance types")
	}
	return image
}

func amiFamily(amiType string) string {
	family, _, _ := strings.Cut(amiType, "_")
	return family
}

func newestKubelet(nodes []*corev1.Node) string {
	var newest string
	for _, node := range nodes {
		if kubelet := node.Status.NodeInfo.KubeletVersion; newest == "" || isNewerMinor(kubelet, newest) {
			newest = kubelet
		}
	}
	return newest
}

func isNewerMinor(a, b string) bool {
	x, errX := version.ParseGeneric(a)
	y, errY := version.ParseGeneric(b)
	return errX == nil && errY == nil && version.MajorMinor(x.Major(), x.Minor()).GreaterThan(version.MajorMinor(y.Major(), y.Minor()))
}

// afterUpgrade returns the version to check a kubelet's skew by. Where the plan also upgrades the
// control plane, which Terraform does first, a kubelet that matches it is as good as one that matches today's.
func (a *awsReader) afterUpgrade(kubelet string) string {
	for _, r := range a.plan.ofType(awsCluster) {
		next, known := r.After.Get("version").Text()
		upgrades := r.Action == Update && r.Changed("version") && !a.isElsewhere(r.Before.Get("name").text())
		if upgrades && isNewerMinor(kubelet, a.snapshot.ServerVersion) && (!known || !isNewerMinor(kubelet, next)) {
			return a.snapshot.ServerVersion
		}
	}
	return kubelet
}
