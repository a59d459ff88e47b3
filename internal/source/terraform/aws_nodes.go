package terraform

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/catalog"
	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/impact"
	"github.com/poolwright/poolwright/internal/lists"
	"github.com/poolwright/poolwright/internal/source"
)

// This file predicts the nodes that an EKS node group, an Auto Scaling group or an Ocean launch spec will launch.

// ec2Group is what decides a group's nodes, before or after a change.
type ec2Group struct {
	launches []ec2Launch
	subnets  Value
	// zones are the subnets', if the resource has them.
	zones []string
	// listed are the labels and taints that the resource sets, besides those in user data.
	listed registration
	// diskGiB is the size of a disk that the launches do not set, or 0.
	diskGiB int
	// managed is nil unless it is an EKS node group.
	managed *managedGroup
}

// launch returns the one that corresponds to another group's launch.
func (g ec2Group) launch(i int) ec2Launch {
	if len(g.launches) == 0 {
		return ec2Launch{unseen: true}
	}
	return g.launches[min(i, len(g.launches)-1)]
}

// launchesLike reports whether two groups' nodes are known to be alike, apart from their zones and what is listed.
func (g ec2Group) launchesLike(other ec2Group) bool {
	return slices.EqualFunc(g.launches, other.launches, func(a, b ec2Launch) bool {
		return a.same(b, nodeSettings...) && slices.Equal(a.types, b.types) && a.requirements.Equal(b.requirements)
	})
}

// ec2Prediction works out the template nodes of one group.
type ec2Prediction struct {
	*awsReader
	change        *source.Change
	resource      Resource
	nodes         []*corev1.Node
	before, after ec2Group
	zones         []string
}

// predict gives a change its template nodes, with a warning for each thing that it assumes. It returns what it lacks, if it cannot.
func (a *awsReader) predict(ctx context.Context, change *source.Change, r Resource, nodes []*corev1.Node, before, after ec2Group) string {
	p := &ec2Prediction{awsReader: a, change: change, resource: r, nodes: nodes, before: before, after: after}
	if lacking := p.findZones(ctx); lacking != "" {
		return lacking
	}
	group := &change.Group
	group.NewTemplate, group.SameKubelet, group.SameDisk, group.SameTypes = true, true, true, len(before.launches) == len(after.launches)
	group.RemovedLabels = removedLabels(before.listed, after.listed)
	for i, launch := range after.launches {
		if lacking := p.addLaunch(ctx, before.launch(i), launch); lacking != "" {
			return lacking
		}
	}
	if len(group.Templates) == 0 {
		return "the plan does not say what it launches"
	}
	change.Notes, change.Findings = distinct(change.Notes), distinct(change.Findings)
	return ""
}

func distinct[T comparable](items []T) []T {
	var kept []T
	for _, item := range items {
		if !slices.Contains(kept, item) {
			kept = append(kept, item)
		}
	}
	return kept
}

func (p *ec2Prediction) addLaunch(ctx context.Context, was, launch ec2Launch) (lacking string) {
	if launch.unseen && !launch.same(was) {
		if len(p.nodes) == 0 {
			return "the version of the launch template that it will use is not in the plan; give AWS credentials"
		}
		assume(p.change, "the launch template version or launch configuration that it moves to is not in the plan, "+
			"so it is taken to be like the present one", "give AWS credentials that may call ec2:DescribeLaunchTemplateVersions")
		launch.settings, launch.unseen, launch.version = was.settings, was.unseen, "assumed"
		was.version = launch.version
	}
	machines, lacking := p.machineTypes(launch)
	if lacking != "" {
		return lacking
	}
	if len(typeNames(launch)) == 0 && !launch.requirementsOf().Empty() {
		p.change.Machines.ChoosesTypes = true
	}
	group := &p.change.Group
	oldData, newData := p.readUserData(was), p.readUserData(launch)
	sameData := launch.same(was, "user_data", "user_data_base64")
	if newData.hidden != "" && !sameData {
		if len(p.nodes) == 0 {
			assume(p.change, "its user data "+newData.hidden+", so any labels and taints in that are not checked", hiddenUserDataFix)
		} else {
			assume(p.change, "its new user data "+newData.hidden+", so its labels, taints and kubelet limits are taken to stay",
				hiddenUserDataFix)
		}
		newData.registration, newData.limits, sameData = oldData.registration, oldData.limits, true
	}
	if !sameData && newData.matches(scriptedSetting) {
		assume(p.change, "its new user data works out labels or taints when it runs, so those are not checked", "write them out")
	}
	image := p.image(ctx, was, launch, machines)
	disk := diskGiB(launch, p.after, image.name)
	sameKubelet := sameLimits(oldData.limits, newData.limits) && (sameData || oldData.hidden == "") && !image.newFamily
	group.SameKubelet = group.SameKubelet && sameKubelet && launch.same(was, "cpu_options")
	group.SameDisk = group.SameDisk && (launch.same(was) || !was.unseen) && disk == diskGiB(was, p.before, image.name)
	group.SameTypes = group.SameTypes && slices.Equal(typeNames(was), typeNames(launch)) &&
		was.requirementsOf().Equal(launch.requirementsOf())

	described := p.describe(image, newData, machines, disk)
	if sameKubelet {
		described.Kubelet.MaxPods = cmp.Or(described.Kubelet.MaxPods, p.observedMaxPods(described))
	}
	templates := p.templates(described, image, newData.registration)

	unlisted := p.unlisted(p.nodes, merged(oldData.registration, p.before.listed))
	maps.DeleteFunc(unlisted.labels, func(key, _ string) bool { return !sameData || !newData.maySet(key) })
	p.change.Notes = append(p.change.Notes, carryOver(templates, unlisted)...)
	removed := lists.Filter(removedLabels(oldData.registration, newData.registration), func(key string) bool { return !newData.maySet(key) })
	group.Templates, group.RemovedLabels = append(group.Templates, templates...), append(group.RemovedLabels, removed...)
	return ""
}

const hiddenUserDataFix = "compare the labels, taints and kubelet settings in it by hand"

func merged(under, over registration) registration {
	all := registration{labels: map[string]string{}, taints: slices.Concat(under.taints, over.taints)}
	maps.Copy(all.labels, under.labels)
	maps.Copy(all.labels, over.labels)
	return all
}

func (p *ec2Prediction) describe(image ec2Image, data userData, machines []catalog.MachineType, disk int) catalog.EC2Launch {
	described := catalog.EC2Launch{
		Pool: &v1.WorkerPool{}, Region: p.region(p.resource), ImageName: image.name, ManagedImage: image.managed,
		OwnUserData: data.hidden != "" || len(data.text.Reveal()) > 0, DiskGiB: int32(disk), Kubelet: data.limits,
		MachineTypes: machines, Plugins: p.snapshot.Plugins(p.nodes),
	}
	runsEKSAMI := slices.ContainsFunc(p.nodes, func(node *corev1.Node) bool {
		return strings.Contains(node.Status.NodeInfo.KubeletVersion, "-eks-")
	})
	described.Kubelet.EKSDefaults = data.limits.EKSDefaults || image.managed || runsEKSAMI || data.matches(followsEKSAMIs)
	for _, name := range labelValues(p.nodes, corev1.LabelInstanceTypeStable) {
		if machine, known := source.MachineType(p.snapshot, catalog.AWS, name); known {
			described.PresentTypes = append(described.PresentTypes, machine)
		}
	}
	return described
}

// observedMaxPods returns the pod limit that all present nodes have, if it is not the default, and so is set in some way that was not read.
func (p *ec2Prediction) observedMaxPods(described catalog.EC2Launch) int {
	if len(described.PresentTypes) == 0 || (described.ManagedImage && described.Plugins.VPCCNI != nil && !described.OwnUserData) {
		return 0
	}
	observed := p.nodes[0].Status.Allocatable.Pods().Value()
	differs := slices.ContainsFunc(p.nodes, func(node *corev1.Node) bool { return node.Status.Allocatable.Pods().Value() != observed })
	described.MachineTypes = described.PresentTypes
	usual := described.TemplateNode(described.PresentTypes[0], "")
	if differs || usual.Status.Allocatable.Pods().Value() == observed {
		return 0
	}
	return int(observed)
}

func (p *ec2Prediction) templates(described catalog.EC2Launch, image ec2Image, registered registration) []corev1.Node {
	var templates []corev1.Node
	for _, machine := range described.MachineTypes {
		for _, zone := range p.zones {
			node := described.TemplateNode(machine, zone)
			delete(node.Labels, v1.PoolLabel)
			node.Labels[corev1.LabelOSStable] = image.os
			merged(registered, p.after.listed).addTo(&node)
			if group := p.after.managed; group != nil {
				catalog.ManagedNodeGroup{Name: group.name, CapacityType: group.capacityType}.AddTo(&node)
			}
			version := &node.Status.NodeInfo.KubeletVersion
			if image.managed || *version == "" {
				*version = image.kubelet
			}
			*version = p.afterUpgrade(*version)
			templates = append(templates, node)
		}
	}
	return templates
}

// diskGiB returns the size of the disk that holds pods and images.
func diskGiB(l ec2Launch, g ec2Group, imageName string) int {
	const usual = 20 // That of the EKS images.
	mappings, _ := l.settings.Get("block_device_mappings").List()
	sizes := map[string]int{}
	for _, mapping := range mappings {
		device, _ := mapping.Get("device_name").Reveal()
		sizes[device], _ = mapping.Get("ebs.volume_size").Int()
	}
	if strings.HasPrefix(imageName, "bottlerocket-") || (imageName == "" && sizes["/dev/xvda"] < usual/2) {
		sizes["/dev/xvda"] = sizes["/dev/xvdb"] // Bottlerocket's first disk holds only the system.
	}
	root, _ := l.settings.Get("root_block_device.volume_size").Int()
	return cmp.Or(sizes["/dev/xvda"], sizes["/dev/sda1"], root, g.diskGiB, usual)
}

// findZones returns what it lacks, if the zones cannot be known and pods depend on them.
func (p *ec2Prediction) findZones(ctx context.Context) (lacking string) {
	present := labelValues(p.nodes, corev1.LabelTopologyZone)
	sameSubnets := p.resource.Action != Create && p.before.subnets.Equal(p.after.subnets)
	p.zones = p.after.zones
	if len(p.zones) == 0 && sameSubnets {
		p.zones = p.before.zones
	}
	subnets, _ := p.after.subnets.Texts()
	if len(p.zones) > 0 {
		return ""
	}
	if sameSubnets && len(present) > 0 && len(present) >= len(subnets) {
		p.zones = present
		return ""
	}
	if p.zones = p.zonesOf(ctx, p.resource, p.after.subnets); len(p.zones) > 0 {
		return ""
	}
	if p.zones = p.zonesOfGroupIn(p.after.subnets); len(p.zones) > 0 {
		return ""
	}
	const fix = "give AWS credentials that may call ec2:DescribeSubnets"
	p.zones = present
	if len(present) == 0 {
		p.zones = labelValues(p.snapshot.Nodes, corev1.LabelTopologyZone)
	}
	old, _ := p.before.subnets.Texts()
	dropsSubnet := slices.ContainsFunc(old, func(id string) bool { return !slices.Contains(subnets, id) })
	switch {
	case len(p.zones) == 0:
		p.zones = []string{""}
	case sameSubnets && len(present) > 0:
		p.change.Notes = append(p.change.Notes, "its subnets' zones are taken to be those of its present nodes")
	case dropsSubnet && p.dependsOnZones(p.nodes) && !p.after.subnets.Known():
		return unknownValue("a subnet") + ", since pods on its nodes depend on their zones"
	case dropsSubnet && p.dependsOnZones(p.nodes):
		return "the zones of its new subnets are not in the plan, and pods on its nodes depend on theirs; " + fix
	default:
		assume(p.change, "the zones of its subnets are not known, so they are taken to be "+strings.Join(p.zones, ", "), fix)
	}
	return ""
}

// zonesOf returns those of some subnets, from the plan or else from EC2, or nil.
func (a *awsReader) zonesOf(ctx context.Context, r Resource, subnets Value) []string {
	ids, known := subnets.Texts()
	if !known || len(ids) == 0 {
		return nil
	}
	zones := a.plannedZones(ids)
	if zones == nil {
		if a.AWS == nil {
			return nil
		}
		var err error
		if zones, err = a.AWS.Zones(ctx, a.region(r), ids); err != nil {
			return nil
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(zones)))
}

// plannedZones returns the zone of each of some subnets, or nil unless the plan has them all.
func (a *awsReader) plannedZones(ids []string) []string {
	var zones []string
	inPlan := a.plan.ofType(awsSubnet)
	for _, id := range ids {
		i := slices.IndexFunc(inPlan, func(subnet Resource) bool { return subnet.Before.Get("id").Is(id) })
		if i < 0 {
			return nil
		}
		zones = append(zones, inPlan[i].Before.Get("availability_zone").text())
	}
	return zones
}

// zonesOfGroupIn returns those of an EKS node group that has just these subnets and a node in each, or nil.
func (a *awsReader) zonesOfGroupIn(subnets Value) []string {
	ids, _ := subnets.List()
	for _, group := range a.plan.ofType(awsNodeGroup) {
		zones := labelValues(a.members[group.id()].nodes, corev1.LabelTopologyZone)
		if len(zones) == len(ids) && group.Before.Get("subnet_ids").Equal(subnets) {
			return zones
		}
	}
	return nil
}

// dependsOnZones reports whether a pod on some nodes has a volume, or asks for a zone.
func (in *input) dependsOnZones(nodes []*corev1.Node) bool {
	names := source.Names(nodes)
	return slices.ContainsFunc(in.snapshot.Pods, func(pod *cluster.Pod) bool {
		if !slices.Contains(names, pod.NodeName) {
			return false
		}
		placement := fmt.Sprint(pod.Spec.NodeSelector)
		if affinity := pod.Spec.Affinity; affinity != nil && affinity.NodeAffinity != nil {
			placement += affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.String()
		}
		return cluster.HasClaim(pod) || strings.Contains(placement, "/zone")
	})
}

// addBlocker adds a blocker about the group itself.
func addBlocker(change *source.Change, code v1.FindingCode, message, fix string) {
	change.Findings = append(change.Findings, impact.NewFinding(code, change.Object(), message, fix))
}
