package capacity

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/poolwright/poolwright/internal/catalog"
	"github.com/poolwright/poolwright/internal/impact"
	"github.com/poolwright/poolwright/internal/plan"
)

// mostMachines is well above what any cloud allows a group. A count beyond it is not worked through.
const mostMachines = 20_000

// Group is a node group and what a change does to it.
type Group struct {
	// Change has its templates, with the preferred machine type first, and its size afterwards.
	Change impact.NodeGroupChange
	// Running are its machines now, with Removed set on those that go.
	Running []plan.Node
	// Cloud and Region are those of its new machines, where no template says.
	Cloud  catalog.Cloud
	Region string
	// Spot is nil if only its templates and its running machines can tell.
	Spot *SpotShare
	// BilledBy is as in plan.Node, for its new machines.
	BilledBy string
	// Autoscaled is as in plan.Machines.
	Autoscaled bool
	// ChoosesTypes says that an autoscaler picks machine types to suit the pods, and that the templates are only the largest.
	ChoosesTypes bool
	// Unknown says that the nodes to come cannot be worked out.
	Unknown bool
	// WholeCluster says that Running has every node, and so takes in what autoscalers add to any group.
	WholeCluster bool
	// SpotUnknown says that nothing tells how its machines are bought.
	SpotUnknown bool
}

// forecast is a Group whose new machines have been chosen.
type forecast struct {
	Group
	machines *plan.Machines
	// kept is how many of machines.After run already. Launches holds the index of the template of each of the others.
	kept     int
	launches []int
}

// newForecast chooses the new machines, and leaves what pods request of them open.
func newForecast(g Group) *forecast {
	f := &forecast{Group: g, machines: &plan.Machines{Before: g.Running, AfterKnown: !g.Unknown, Autoscaled: g.Autoscaled}}
	f.machines.After = slices.DeleteFunc(slices.Clone(g.Running), func(machine plan.Node) bool { return machine.Removed })
	f.kept = len(f.machines.After)
	if g.WholeCluster {
		f.assume("the figures are the whole cluster's, once the nodes that go are deleted")
	}
	if g.ChoosesTypes && f.keepsMix() {
		f.Change.Templates = f.templatesOfRunningTypes()
	}
	switch count := g.Change.Scaling.Count; {
	case count <= f.kept || g.Change.Scaling.SizedToPods != nil || g.Unknown:
	case len(f.Change.Templates) == 0 || count > mostMachines || (g.ChoosesTypes && !f.keepsMix()):
		f.machines.AfterKnown = false
	default:
		f.chooseLaunches(count - f.kept)
	}
	return f
}

func (f *forecast) assume(assumption string) {
	if !slices.Contains(f.machines.Assumptions, assumption) {
		f.machines.Assumptions = append(f.machines.Assumptions, assumption)
	}
}

func (f *forecast) keepsMix() bool { return f.Change.SameTypes && len(f.Running) > 0 }

// templatesOfRunningTypes returns one for each type that runs, in each zone of the group's own templates.
func (f *forecast) templatesOfRunningTypes() []corev1.Node {
	var templates []corev1.Node
	seen := map[[2]string]bool{}
	for _, machine := range f.Running {
		for _, template := range f.Change.Templates {
			kind := [2]string{machine.MachineType, zoneOf(&template)}
			if seen[kind] || machine.Allocatable == (plan.Amounts{}) {
				continue
			}
			seen[kind] = true
			template.Labels, template.Status.Allocatable = maps.Clone(template.Labels), template.Status.Allocatable.DeepCopy()
			template.Labels[corev1.LabelInstanceTypeStable] = machine.MachineType
			template.Status.Allocatable[corev1.ResourceCPU] = *resource.NewMilliQuantity(machine.Allocatable.MilliCPU, resource.DecimalSI)
			template.Status.Allocatable[corev1.ResourceMemory] = *resource.NewQuantity(machine.Allocatable.Memory, resource.BinarySI)
			templates = append(templates, template)
		}
	}
	return templates
}

func zoneOf(node *corev1.Node) string { return node.Labels[corev1.LabelTopologyZone] }

func typeOf(node *corev1.Node) string { return node.Labels[corev1.LabelInstanceTypeStable] }

// chooseLaunches puts each new machine in the zone that has the fewest, or where a removed one was if the cloud replaces like for like.
func (f *forecast) chooseLaunches(count int) {
	templates := f.Change.Templates
	var zones, types []string
	inZone := map[string][]int{}
	for i := range templates {
		zone := zoneOf(&templates[i])
		if inZone[zone] == nil {
			zones = append(zones, zone)
		}
		inZone[zone], types = append(inZone[zone], i), append(types, typeOf(&templates[i]))
	}
	zonesNow, typesNow := countKinds(f.Running)
	zonesAfter, typesAfter := countKinds(f.machines.After)
	// shortfall is how far a type is below today's share of the group, in whole numbers.
	shortfall := func(i int) int {
		if !f.keepsMix() {
			return 0
		}
		return typesNow[types[i]]*(f.kept+count) - typesAfter[types[i]]*len(f.Running)
	}
	mixRuns := f.keepsMix() && slices.ContainsFunc(types, func(name string) bool { return typesNow[name] > 0 })
	replaced := slices.DeleteFunc(slices.Clone(f.Running), func(machine plan.Node) bool {
		return !f.Change.Scaling.LikeForLike || !machine.Removed || inZone[machine.Zone] == nil
	})
	described := f.describeTemplates()
	for n := range count {
		zone := slices.MinFunc(zones, func(a, b string) int { return cmp.Or(zonesAfter[a]-zonesAfter[b], zonesNow[b]-zonesNow[a]) })
		if n < len(replaced) {
			zone = replaced[n].Zone
		}
		chosen := inZone[zone][0]
		if mixRuns {
			chosen = slices.MaxFunc(inZone[zone], func(a, b int) int { return shortfall(a) - shortfall(b) })
		}
		zonesAfter[zone]++
		typesAfter[types[chosen]]++
		f.launches, f.machines.After = append(f.launches, chosen), append(f.machines.After, described[chosen])
	}
	switch several := slices.ContainsFunc(types, func(name string) bool { return name != types[0] }); {
	case mixRuns && (several || f.ChoosesTypes):
		f.assume("new nodes keep today's mix of machine types")
	case several:
		f.assume("new nodes are of the first machine type that their zone sells")
	}
}

func countKinds(machines []plan.Node) (byZone, byType map[string]int) {
	byZone, byType = map[string]int{}, map[string]int{}
	for _, machine := range machines {
		byZone[machine.Zone]++
		byType[machine.MachineType]++
	}
	return byZone, byType
}

// describeTemplates returns the machine that each becomes. As in the check, a node of its type corrects a template's estimate.
// So does one of an equally large type, or the estimate's margin would show as a loss of capacity.
func (f *forecast) describeTemplates() []plan.Node {
	observed := map[string]plan.Amounts{}
	for _, machine := range f.Running {
		if least, seen := observed[machine.MachineType]; machine.Name != "" && machine.Allocatable.Memory > 0 {
			if !seen || machine.Allocatable.Memory < least.Memory {
				observed[machine.MachineType] = machine.Allocatable
			}
		}
	}
	described := make([]plan.Node, len(f.Change.Templates))
	for i := range described {
		machine := f.describeNew(&f.Change.Templates[i])
		if actual, runs := observed[machine.MachineType]; runs && f.Change.SameKubelet {
			machine.Allocatable = actual
		} else if runs {
			estimate := machine.Allocatable
			machine.Allocatable = plan.Amounts{MilliCPU: min(estimate.MilliCPU, actual.MilliCPU), Memory: min(estimate.Memory, actual.Memory)}
		} else if f.Change.SameKubelet {
			for _, name := range slices.Sorted(maps.Keys(observed)) {
				if equallyLarge(f.Cloud, name, machine.MachineType) {
					machine.Allocatable = observed[name]
					break
				}
			}
		}
		described[i] = machine
	}
	return described
}

// equallyLarge reports whether two machine types agree in all that a kubelet's reservations depend on. On AWS that includes the
// addresses, which set the pod limit.
func equallyLarge(cloud catalog.Cloud, one, other string) bool {
	a, knownA := catalog.Lookup(cloud, one)
	b, knownB := catalog.Lookup(cloud, other)
	return knownA && knownB && a.VCPUs == b.VCPUs && a.MemoryMiB == b.MemoryMiB && a.SharedCore == b.SharedCore &&
		a.NetworkInterfaces == b.NetworkInterfaces && a.AddressesPerInterface == b.AddressesPerInterface
}

// assumeSizes says where the new machines' sizes come from, if they are set beside those that nodes report.
func (f *forecast) assumeSizes() {
	sizes, types := map[plan.Amounts]bool{}, map[string]bool{}
	for _, machine := range f.Running {
		if isNode(machine) {
			sizes[machine.Allocatable], types[machine.MachineType] = true, true
		}
	}
	for _, machine := range f.machines.After[f.kept:] {
		switch {
		case len(sizes) == 0:
		case !sizes[machine.Allocatable]:
			f.assume("new nodes' CPU and memory are cautious estimates")
		case !types[machine.MachineType]:
			f.assume("new nodes offer what today's of their size do")
		}
	}
}

func (f *forecast) describeNew(template *corev1.Node) plan.Node {
	machine := Describe(template, nil)
	machine.Name, machine.Cloud, machine.Region = "", f.Cloud, cmp.Or(machine.Region, f.Region)
	machine.BilledBy = cmp.Or(f.BilledBy, machine.BilledBy)
	return machine
}

// markSpot says which of the new machines are Spot, unless their templates do.
func (f *forecast) markSpot() {
	after, templates := f.machines.After, f.Change.Templates
	if len(after) == f.kept || len(templates) == 0 || f.WholeCluster || (f.Spot == nil && SaysIfSpot(templates[0].Labels)) {
		return
	}
	share, spotNow := f.Spot, countSpot(f.Running)
	if share == nil {
		share = &SpotShare{OnDemandBase: len(after) - spotNow*len(after)/max(len(f.Running), 1), Percentage: 100}
		if spotNow > 0 && spotNow < len(f.Running) {
			f.assume("new nodes keep today's share of Spot")
		}
	}
	share.Mark(after, func(i int) bool { return i < f.kept })
}

func (f *forecast) assumeOnDemand() {
	if f.SpotUnknown && len(f.machines.Before)+len(f.machines.After) > 0 {
		f.assume("machines that are not seen to be Spot are on demand")
	}
}

// finish returns the machines.
func (f *forecast) finish() *plan.Machines {
	f.markSpot()
	f.assumeOnDemand()
	f.assumeSizes()
	if !f.machines.AfterKnown {
		f.machines.After, f.machines.Unplaced, f.machines.Assumptions = nil, plan.Amounts{}, nil
	}
	return f.machines
}
