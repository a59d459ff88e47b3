package karpenter

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/poolwright/poolwright/internal/catalog"
	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/impact"
	"github.com/poolwright/poolwright/internal/impact/schedule"
	"github.com/poolwright/poolwright/internal/lists"
)

const zoneIDLabel = "topology.k8s.aws/zone-id"

// offer works out the nodes that one pool can launch.
type offer struct {
	*liveCluster
	provider
	pool     *cluster.NodePool
	class    *cluster.NodeClass
	requires requirements
	// known holds all the class's machine types, and knownKeys the labels that any of them has.
	known     []*corev1.Node
	knownKeys map[string]bool
}

// provisioner returns nil for a pool that launches nothing, since it is not at work.
func (l *liveCluster) provisioner(pool *cluster.NodePool, class *cluster.NodeClass) *impact.Provisioner {
	if l.whyIdle(pool, class) != "" {
		return nil
	}
	template := pool.Spec.Template
	o := offer{liveCluster: l, provider: providerOf(class.NodeClassRef), pool: pool, class: class, known: l.machinesOf(class)}
	o.requires, o.knownKeys = newRequirements(template.Spec.Requirements).withLabels(template.Metadata.Labels), map[string]bool{}
	for _, machine := range o.known {
		for key := range machine.Labels {
			o.knownKeys[key] = true
		}
	}
	p := &impact.Provisioner{Options: o.confirmed(), Limits: l.limitsOf(pool), Weight: pool.Spec.Weight}
	p.Unconfirmed, p.Unknown = o.unconfirmed()
	return p
}

// limitsOf returns a pool's, less the machines that it has launched and that are not nodes yet.
func (l *liveCluster) limitsOf(pool *cluster.NodePool) corev1.ResourceList {
	limits := pool.Spec.Limits.DeepCopy()
	for _, claim := range l.snapshot.NodeClaims {
		if claim.NodeName != "" || claim.Deleting || claim.Labels[cluster.NodePoolLabel] != pool.Name {
			continue
		}
		for name, limit := range limits {
			limit.Sub(shareOf(name, claim.Capacity))
			limits[name] = limit
		}
	}
	return limits
}

// shareOf returns how much of a limit one machine takes.
func shareOf(limit corev1.ResourceName, capacity corev1.ResourceList) resource.Quantity {
	if limit == schedule.NodeCount {
		return resource.MustParse("1")
	}
	return capacity[limit]
}

func (o offer) isTypeKey(key string) bool {
	return slices.Contains(typeKeys, key) || o.followsType(key)
}

// allowed returns the machine types that meet the pool's requirements on some keys.
func (o offer) allowed(machines []*corev1.Node, tested func(key string) bool) []*corev1.Node {
	onTypes := maps.Clone(o.requires)
	maps.DeleteFunc(onTypes, func(key string, _ []cluster.Requirement) bool { return !tested(key) })
	return lists.Filter(machines, func(machine *corev1.Node) bool { return onTypes.match(machine.Labels) })
}

// confirmed returns the nodes that the pool is known to be able to launch.
func (o offer) confirmed() schedule.NodeOptions {
	zones := o.zones()
	options := schedule.NodeOptions{
		MachineTypes: o.allowed(o.known, o.isTypeKey), Taints: o.pool.Spec.Template.Spec.Taints, MinValues: map[string]int{},
		Choices: append(o.poolChoices(), o.zoneChoice(zones), o.choice(capacityTypeLabel, o.capacityTypes())),
	}
	for _, key := range o.launchKeys() {
		options.Choices = append(options.Choices, o.runningChoice(key))
	}
	// Karpenter counts the values that the machine types offer, so too few of any other label's leave it no type at all.
	offered := map[string]int{corev1.LabelTopologyZone: len(zones), zoneIDLabel: len(zones), capacityTypeLabel: len(o.capacityTypes())}
	offered[corev1.LabelTopologyRegion] = 1
	for key := range o.requires {
		if least := o.requires.minValues(key); least > offered[key] {
			options.MinValues[key] = least
		}
	}
	return options
}

// poolChoices returns the labels that the pool decides alone: its own, and one choice for each custom key that it has requirements on.
func (o offer) poolChoices() []schedule.Choice {
	ref := o.class.NodeClassRef
	fixed := map[string]string{
		cluster.NodePoolLabel: o.pool.Name, ref.Group + "/" + strings.ToLower(ref.Kind): ref.Name,
		cluster.KarpenterGroup + "/registered": "true", cluster.KarpenterGroup + "/initialized": "true",
	}
	maps.Copy(fixed, o.labels)
	choices := []schedule.Choice{lists.Filter(schedule.Choice{fixed}, o.allowsAll)}
	placement := []string{corev1.LabelTopologyZone, corev1.LabelTopologyRegion, zoneIDLabel, capacityTypeLabel}
	for _, key := range slices.Sorted(maps.Keys(o.requires)) {
		if _, isFixed := fixed[key]; !isFixed && !o.isTypeKey(key) && !o.isOwnKey(key) && !slices.Contains(placement, key) {
			choices = append(choices, o.openChoice(key))
		}
	}
	return choices
}

// allowsAll tests only the labels that are given.
func (o offer) allowsAll(labels map[string]string) bool {
	for key, value := range labels {
		if !o.requires.allows(key, value) {
			return false
		}
	}
	return true
}

// choice returns those of a label's values that the pool allows.
func (o offer) choice(key string, values []string) schedule.Choice {
	var choice schedule.Choice
	for _, value := range values {
		if o.requires.allows(key, value) {
			labels := map[string]string{key: value}
			addOlderKeys(labels)
			choice = append(choice, labels)
		}
	}
	return choice
}

// openValues returns values for a label that may have any that the pool allows: enough to meet whatever a pod asks that can be met.
func (o offer) openValues(key string) []string {
	values, closed := o.requires.named(key)
	if closed {
		return values
	}
	for _, r := range o.requires[key] {
		values = append(values, examples(r.Operator, r.Values)...)
	}
	// Where no pod asks for a value, Karpenter makes up a number.
	const madeUp = "7919"
	return append([]string{madeUp}, sortedSet(slices.Concat(values, o.asked()[key], o.asked()[olderKeys[key]]))...)
}

func (o offer) openChoice(key string) schedule.Choice {
	return o.orAbsent(key, o.choice(key, o.openValues(key)))
}

func (o offer) orAbsent(key string, choice schedule.Choice) schedule.Choice {
	if o.requires.allowsAbsent(key) {
		choice = append(choice, map[string]string{})
	}
	return choice
}

// launchKeys returns the provider's labels that follow from how a machine is launched, and that the pool or a pod has a say on.
func (o offer) launchKeys() []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(o.requires)), maps.Keys(o.asked()))
	return lists.Filter(sortedSet(keys), func(key string) bool { return o.isOwnKey(key) && !o.followsType(key) })
}

// runningChoice returns the values of such a label that the pool names or that its nodes have.
func (o offer) runningChoice(key string) schedule.Choice {
	values, _ := o.requires.named(key)
	if isTenancy(key) {
		return o.choice(key, []string{"default", "dedicated"})
	}
	nodes := o.nodesOf[o.pool.Name]
	labelled := lists.Filter(nodes, func(node *corev1.Node) bool { return node.Labels[key] != "" })
	for _, node := range labelled {
		values = append(values, node.Labels[key])
	}
	choice := o.choice(key, sortedSet(values))
	if len(choice) > 0 && len(labelled) == len(nodes) {
		return choice
	}
	return o.orAbsent(key, choice)
}

func isTenancy(key string) bool { return strings.HasSuffix(key, "/instance-tenancy") }

// capacityTypes has reserved only if the pool has such a node, since a reservation may be for any type and zone, or be used up.
func (o offer) capacityTypes() []string {
	isReserved := func(node *corev1.Node) bool { return node.Labels[capacityTypeLabel] == reserved }
	if slices.ContainsFunc(o.nodesOf[o.pool.Name], isReserved) && o.mayReserve() {
		return []string{onDemand, spot, reserved}
	}
	return []string{onDemand, spot}
}

func (o offer) mayReserve() bool { return o.cloud == "" || o.class.Fields[reservationSelectors] != "" }

// zones returns those of the class's subnets. Where a class has none to tell by, they are those of the cluster's nodes and of the pool.
func (o offer) zones() []string {
	var zones []string
	for _, subnet := range o.class.Subnets {
		zones = append(zones, subnet.Zone)
	}
	if len(zones) > 0 {
		return sortedSet(zones)
	}
	zones, _ = o.requires.named(corev1.LabelTopologyZone)
	for _, node := range o.snapshot.Nodes {
		zones = append(zones, node.Labels[corev1.LabelTopologyZone])
	}
	return lists.Filter(sortedSet(zones), func(zone string) bool { return zone != "" })
}

func (o offer) zoneChoice(zones []string) schedule.Choice {
	region, ids := "", map[string]string{}
	for _, node := range o.snapshot.Nodes {
		region = max(region, node.Labels[corev1.LabelTopologyRegion])
		if id := node.Labels[zoneIDLabel]; id != "" {
			ids[node.Labels[corev1.LabelTopologyZone]] = id
		}
	}
	for _, subnet := range o.class.Subnets {
		if subnet.ZoneID != "" {
			ids[subnet.Zone] = subnet.ZoneID
		}
	}
	if len(zones) == 0 {
		zones = []string{""}
	}
	var choice schedule.Choice
	for _, zone := range zones {
		labels := map[string]string{corev1.LabelTopologyZone: zone, corev1.LabelTopologyRegion: region, zoneIDLabel: ids[zone]}
		if o.cloud == catalog.AWS {
			labels[ebsZoneLabel] = zone
		}
		maps.DeleteFunc(labels, func(_, value string) bool { return value == "" })
		addOlderKeys(labels)
		if o.allowsAll(labels) {
			choice = append(choice, labels)
		}
	}
	return choice
}

// hasOptions reports whether a pool may launch any node.
func hasOptions(p *impact.Provisioner) bool { return hasNodes(p.Options) || len(p.Unconfirmed) > 0 }

func hasNodes(options schedule.NodeOptions) bool {
	isEmpty := func(choice schedule.Choice) bool { return len(choice) == 0 }
	return len(options.MachineTypes) > 0 && !slices.ContainsFunc(options.Choices, isEmpty)
}

// launchesAllOf reports whether every pod that could get a node before still can, and on no new architecture. Either may be nil.
func launchesAllOf(next, former *impact.Provisioner) bool {
	if next == nil || former == nil {
		return former == nil
	}
	for name, limit := range next.Limits {
		if was, had := former.Limits[name]; !had || limit.Cmp(was) < 0 {
			return false
		}
	}
	if len(next.Unconfirmed) < len(former.Unconfirmed) || !includes(next.Options, former.Options) {
		return false
	}
	for i, options := range former.Unconfirmed {
		if !includes(next.Unconfirmed[i], options) {
			return false
		}
	}
	return true
}

func includes(wider, options schedule.NodeOptions) bool {
	for key, least := range wider.MinValues {
		if least > options.MinValues[key] {
			return false
		}
	}
	byName, architectures := map[string]*corev1.Node{}, map[string]bool{}
	for _, machine := range wider.MachineTypes {
		byName[machine.Name+typeOf(machine)], architectures[machine.Labels[corev1.LabelArchStable]] = machine, true
	}
	for _, machine := range options.MachineTypes {
		same := byName[machine.Name+typeOf(machine)]
		if same == nil || !equality.Semantic.DeepEqual(same.Status.Allocatable, machine.Status.Allocatable) {
			return false
		}
		delete(architectures, machine.Labels[corev1.LabelArchStable])
	}
	includesChoice := func(wider, choice schedule.Choice) bool {
		return !slices.ContainsFunc(choice, func(labels map[string]string) bool {
			return !slices.ContainsFunc(wider, func(other map[string]string) bool { return maps.Equal(labels, other) })
		})
	}
	return len(architectures) == 0 && slices.EqualFunc(wider.Choices, options.Choices, includesChoice) &&
		describeTaints(wider.Taints) == describeTaints(options.Taints)
}
