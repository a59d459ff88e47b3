package karpenter

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/poolwright/poolwright/internal/catalog"
	"github.com/poolwright/poolwright/internal/impact/schedule"
	"github.com/poolwright/poolwright/internal/lists"
)

// This file bounds what a pool may be able to launch beyond what is known. A pod that fits only there gets a warning,
// and one that does not fit even there is certain to have no node.

// unconfirmed returns those nodes, the widest options first, and names what they depend on.
func (o offer) unconfirmed() (all []schedule.NodeOptions, unknown string) {
	var unknowns []string
	choices := o.poolChoices()
	zones, capacityTypes := o.zones(), o.capacityTypes()
	if len(o.class.Subnets) == 0 {
		zones = sortedSet(slices.Concat(zones, o.asked()[corev1.LabelTopologyZone], o.asked()[ebsZoneLabel]))
	}
	if len(o.zoneChoice(zones)) > len(o.zoneChoice(o.zones())) {
		unknowns = append(unknowns, "the zones of "+o.class.String())
	}
	if o.mayReserve() && !slices.Contains(capacityTypes, reserved) && o.requires.allows(capacityTypeLabel, reserved) && o.cloud != "" {
		capacityTypes, unknowns = append(capacityTypes, reserved), append(unknowns, "its capacity reservations")
	}
	choices = append(choices, o.zoneChoice(zones), o.choice(capacityTypeLabel, capacityTypes))

	unlisted := o.unlistedKeys()
	for _, key := range append(o.launchKeys(), unlisted...) {
		if isTenancy(key) {
			choices = append(choices, o.runningChoice(key))
		} else {
			choices, unknowns = append(choices, o.openChoice(key)), append(unknowns, "the label "+key)
		}
	}
	resources := o.unlistedResources()
	for _, name := range slices.Sorted(maps.Keys(resources)) {
		unknowns = append(unknowns, "the resource "+string(name))
	}
	options := schedule.NodeOptions{Choices: choices, Taints: o.pool.Spec.Template.Spec.Taints}
	if len(unknowns) > 0 && o.cloud != "" {
		options.MachineTypes = o.widenedTypes(unlisted, resources)
		options.MinValues = o.confirmed().MinValues
		maps.DeleteFunc(options.MinValues, func(key string, _ int) bool { return slices.Contains(unlisted, key) })
		all = append(all, options)
	}
	if others, which := o.otherTypes(options, unlisted, resources); which != "" {
		all, unknowns = slices.Insert(all, 0, others), slices.Insert(unknowns, 0, which)
	}
	return lists.Filter(all, hasNodes), strings.Join(unknowns, " or ")
}

// unlistedKeys returns the labels that follow from the machine type, that the pool or a pod has a say on, and that the table lacks.
func (o offer) unlistedKeys() []string {
	keys := sortedSet(slices.AppendSeq(slices.Collect(maps.Keys(o.requires)), maps.Keys(o.asked())))
	return lists.Filter(keys, func(key string) bool {
		_, name, _ := strings.Cut(key, "/")
		switch o.cloud {
		case catalog.AWS:
			return o.followsType(key) && !o.knownKeys[key] && !strings.HasPrefix(name, "instance-gpu-") && !strings.HasPrefix(name, "instance-acc")
		case catalog.Azure:
			return o.followsType(key) && !slices.Contains(catalog.KarpenterAKSLabels, name)
		}
		return o.followsType(key)
	})
}

// unlistedResources returns those that pods ask for and that machine types may have without the table's saying so, as under a
// NodeOverlay. Each has the most that a node of Karpenter's shows, or plenty.
func (o offer) unlistedResources() corev1.ResourceList {
	resources := corev1.ResourceList{}
	if o.cloud == catalog.AWS {
		for _, name := range uncountedOnEC2 {
			resources[name] = resource.MustParse("1k")
		}
	}
	for _, nodes := range o.runningTypes(o.class) {
		for _, node := range nodes {
			for name, quantity := range node.Status.Allocatable {
				if quantity.Cmp(resources[name]) > 0 {
					resources[name] = quantity
				}
			}
		}
	}
	maps.DeleteFunc(resources, func(name corev1.ResourceName, _ resource.Quantity) bool {
		isListed := func(machine *corev1.Node) bool { return !machine.Status.Allocatable.Name(name, "").IsZero() }
		counted := o.cloud != "" && !slices.Contains(uncountedOnEC2, name) && slices.ContainsFunc(o.known, isListed)
		isCore := name == corev1.ResourceCPU || name == corev1.ResourceMemory || name == corev1.ResourceEphemeralStorage
		return counted || isCore || !o.requested()[name]
	})
	return resources
}

// widenedTypes returns the known types without some labels, which are left open, and with some resources.
func (o offer) widenedTypes(unlisted []string, resources corev1.ResourceList) []*corev1.Node {
	machines := o.allowed(o.known, func(key string) bool { return o.isTypeKey(key) && !slices.Contains(unlisted, key) })
	if len(unlisted)+len(resources) == 0 {
		return machines
	}
	for i, machine := range machines {
		widened := *machine
		widened.Labels, widened.Status.Allocatable = maps.Clone(machine.Labels), resources.DeepCopy()
		maps.DeleteFunc(widened.Labels, func(key, _ string) bool { return slices.Contains(unlisted, key) })
		maps.Copy(widened.Status.Allocatable, machine.Status.Allocatable)
		machines[i] = &widened
	}
	return machines
}

// otherTypes returns options with machine types of every size, to stand for those that the pool allows and the check does not know.
// It names those types, or returns "" if there are none.
func (o offer) otherTypes(options schedule.NodeOptions, open []string, resources corev1.ResourceList) (schedule.NodeOptions, string) {
	which := "the machine types of " + o.class.Kind + " that no node has now"
	if o.cloud != "" {
		unknown := o.unknownNames()
		if len(unknown) == 0 {
			return options, ""
		}
		which, resources = "the size of "+strings.Join(unknown, ", "), resources.DeepCopy()
		resources["nvidia.com/gpu"] = resource.MustParse("8")
	}
	names := lists.Filter(o.openValues(corev1.LabelInstanceTypeStable), func(name string) bool { return !o.isKnownType(name) })
	options.MinValues = nil
	options.Choices = append(slices.Clip(options.Choices), o.choice(corev1.LabelInstanceTypeStable, names))
	for _, key := range slices.Sorted(maps.Keys(o.knownKeys)) {
		if o.followsType(key) && !slices.Contains(open, key) {
			options.Choices = append(options.Choices, o.openChoice(key))
		}
	}
	isPlatform := func(key string) bool { return key == corev1.LabelArchStable || key == corev1.LabelOSStable }
	options.MachineTypes = o.allowed(everySize(resources), isPlatform)
	return options, which
}

// isKnownType reports a type whose facts are known, or that is known not to exist: EC2's table has each of its families whole.
func (o offer) isKnownType(name string) bool {
	family, _, _ := strings.Cut(name, ".")
	return slices.ContainsFunc(o.known, func(machine *corev1.Node) bool { return typeOf(machine) == name }) ||
		(o.cloud == catalog.AWS && ec2Families()[family])
}

var ec2Families = sync.OnceValue(func() map[string]bool {
	families := map[string]bool{}
	for _, machine := range catalog.Types(catalog.AWS) {
		family, _, _ := strings.Cut(machine.Name, ".")
		families[family] = true
	}
	return families
})

// unknownNames returns the machine types and families that the pool names, and that are newer than the table if they are not misspelt.
func (o offer) unknownNames() []string {
	types, _ := o.requires.named(corev1.LabelInstanceTypeStable)
	sizes, _ := o.requires.named(azureGroup + "/sku-name")
	families, _ := o.requires.named(o.class.Group + "/instance-family")
	return slices.Concat(
		lists.Filter(slices.Concat(types, sizes), func(name string) bool { return !o.isKnownType(name) }),
		lists.Filter(families, func(family string) bool { return !ec2Families()[family] }),
	)
}

// everySize returns machine types from 1 CPU to 256, the cheapest first, which all have some further resources.
func everySize(resources corev1.ResourceList) []*corev1.Node {
	var machines []*corev1.Node
	for cpus := int64(1); cpus <= 256; cpus *= 2 {
		for _, gibibytes := range []int64{2 * cpus, 4 * cpus, 8 * cpus} {
			for _, arch := range []string{"amd64", "arm64"} {
				machine := &corev1.Node{}
				machine.Name = fmt.Sprint(arch, " ", cpus, " ", gibibytes)
				machine.Labels = map[string]string{corev1.LabelArchStable: arch, corev1.LabelOSStable: "linux"}
				addOlderKeys(machine.Labels)
				machine.Status.Capacity = corev1.ResourceList{
					corev1.ResourceCPU:              *resource.NewQuantity(cpus, resource.DecimalSI),
					corev1.ResourceMemory:           *resource.NewQuantity(gibibytes<<30, resource.BinarySI),
					corev1.ResourceEphemeralStorage: resource.MustParse("1Ti"),
					corev1.ResourcePods:             resource.MustParse("110"),
				}
				machine.Status.Allocatable = resources.DeepCopy()
				maps.Copy(machine.Status.Allocatable, machine.Status.Capacity)
				machines = append(machines, machine)
			}
		}
	}
	return machines
}
