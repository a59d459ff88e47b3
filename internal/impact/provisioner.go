package impact

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolwright/poolwright/internal/impact/schedule"
	"github.com/poolwright/poolwright/internal/lists"
)

// Provisioner describes a group whose nodes are sized to the pods, as a NodePool of Karpenter's is. It launches a node only for pods
// that have no other place, and picks the machine type and the zone to suit them. So the best type counts, and not the worst.
type Provisioner struct {
	Options schedule.NodeOptions
	// Unconfirmed are further nodes that it may or may not be able to launch. A pod that needs one gets a warning, in which
	// Unknown names what decides that, as in "which machine types its provider has".
	Unconfirmed []schedule.NodeOptions
	Unknown     string
	// Limits bound the total capacity of the group's nodes, and as schedule.NodeCount their number.
	Limits corev1.ResourceList
	// Groups are tried by falling Weight, and then by falling name.
	Weight int
	// IgnoredFor, if set, names what in a pod's node selectors makes the autoscaler launch no node for it, or returns "".
	IgnoredFor func(*corev1.PodSpec) string
}

func (p *Provisioner) ignores(pod *schedule.Pod) bool {
	return p.IgnoredFor != nil && p.IgnoredFor(pod.Object.Spec) != ""
}

// withoutZones returns one that launches nothing in some zones. It takes nil.
func (p *Provisioner) withoutZones(zones map[string]bool) *Provisioner {
	if p == nil {
		return nil
	}
	all := append([]schedule.NodeOptions{p.Options}, p.Unconfirmed...)
	for i := range all {
		all[i].Choices = slices.Clone(all[i].Choices)
		for j, choice := range all[i].Choices {
			all[i].Choices[j] = lists.Filter(choice, func(labels map[string]string) bool { return !zones[labels[corev1.LabelTopologyZone]] })
		}
	}
	narrowed := *p
	narrowed.Options, narrowed.Unconfirmed = all[0], all[1:]
	return &narrowed
}

// provisioner is a Provisioner at work in one simulated cluster. A nil one launches nothing.
type provisioner struct {
	*Provisioner
	name        string
	limits      *schedule.Limits
	confirmed   *schedule.Launcher
	unconfirmed []*schedule.Launcher
	// offered is filled by platforms.
	offered map[platform]bool
}

func newProvisioner(sim *schedule.Cluster, change NodeGroupChange, described *Provisioner) *provisioner {
	if described == nil {
		return nil
	}
	limits, replaced := sim.NewLimits(described.Limits), map[string]bool{}
	for _, name := range change.Removal.Nodes {
		replaced[name] = true
	}
	for _, name := range change.Nodes {
		if node := sim.Node(name); node != nil {
			limits.Count(node, replaced[name])
		}
	}
	p := &provisioner{Provisioner: described, name: change.Name, limits: limits, confirmed: sim.NewLauncher(described.Options, limits)}
	for _, options := range described.Unconfirmed {
		p.unconfirmed = append(p.unconfirmed, sim.NewLauncher(options, limits))
	}
	return p
}

func (p *provisioner) hasLimits() bool { return len(p.Limits) > 0 }

func (p *provisioner) limitsNodes() bool {
	_, has := p.Limits[schedule.NodeCount]
	return has
}

// match says whether, limits aside, it could launch a node that a pod matches and that has some labels.
func (p *provisioner) match(pod *schedule.Pod, labels map[string]string) certainty {
	matches := func(l *schedule.Launcher) bool { return l.Matches(pod, labels) }
	switch {
	case p == nil || pod == nil:
		return never
	case matches(p.confirmed):
		return always
	case slices.ContainsFunc(p.unconfirmed, matches):
		return dependsOnUnconfirmed
	}
	return never
}

// A pod tries to join only the latest maxInFlight new nodes, and none that has turned away maxRefusals pods in a row.
const (
	maxInFlight = 16
	maxRefusals = 64
)

// provisioners are all those of one simulated cluster.
type provisioners struct {
	sim *schedule.Cluster
	// byWeight is in the order in which they are tried, and confirmed holds the launcher of each.
	byWeight  []*provisioner
	confirmed []*schedule.Launcher
	// inFlight holds the nodes of this batch of pods. Their machine types are not settled until the batch is.
	inFlight []*inFlightNode
	// work counts the pods that have been offered, since each costs far more than a placement.
	work int
}

type inFlightNode struct {
	node     *schedule.Node
	of       *provisioner
	launcher *schedule.Launcher
	refusals int
}

func newProvisioners(sim *schedule.Cluster, changes []NodeGroupChange) *provisioners {
	ps := &provisioners{sim: sim}
	for _, change := range changes {
		if p := newProvisioner(sim, change, change.Scaling.SizedToPods); p != nil {
			ps.byWeight, ps.confirmed = append(ps.byWeight, p), append(ps.confirmed, p.confirmed)
		}
	}
	slices.SortStableFunc(ps.byWeight, func(a, b *provisioner) int { return cmp.Or(b.Weight-a.Weight, cmp.Compare(b.name, a.name)) })
	return ps
}

// provision is what came of asking for a node.
type provision struct {
	// node is nil if the pod gets none, and then refusal may say why. Unless isNew, it is one of this batch that has been enlarged.
	node    *schedule.Node
	isNew   bool
	refusal *schedule.Reason
	// by launches the node, which may not be had if it is unconfirmed.
	by          *provisioner
	unconfirmed bool
}

// provide makes a node for a pod that has no place, without placing it.
func (ps *provisioners) provide(pod *schedule.Pod) provision {
	return ps.provideFrom(pod, func(l *schedule.Launcher) bool { return !l.GivesUpOn(pod) })
}

// provideFrom is provide with only some of the launchers.
func (ps *provisioners) provideFrom(pod *schedule.Pod, uses func(*schedule.Launcher) bool) provision {
	if len(ps.byWeight) == 0 {
		return provision{}
	}
	ps.work++
	joinable := ps.inFlight
	if !pod.HasPodAffinity() {
		joinable = joinable[max(len(joinable)-maxInFlight, 0):]
	}
	for _, open := range slices.Backward(joinable) {
		if open.of.ignores(pod) || !uses(open.launcher) {
			continue
		}
		if (open.refusals < maxRefusals || pod.HasPodAffinity()) && open.launcher.Enlarge(open.node, pod, ps.confirmed) {
			open.refusals = 0
			return provision{node: open.node, by: open.of}
		}
		open.refusals++
	}
	var result provision
	willing := lists.Filter(ps.byWeight, func(p *provisioner) bool { return !p.ignores(pod) })
	launch := func(p *provisioner, l *schedule.Launcher) bool {
		if !uses(l) {
			return false
		}
		node, refusal := l.Launch(pod, ps.confirmed)
		result.node, result.isNew, result.refusal = node, node != nil, cmp.Or(result.refusal, refusal)
		if node != nil {
			result.by = p
			ps.inFlight = append(ps.inFlight, &inFlightNode{node: node, of: p, launcher: l})
		}
		return node != nil
	}
	for _, p := range willing {
		if launch(p, p.confirmed) {
			return result
		}
	}
	for _, p := range willing {
		if slices.ContainsFunc(p.unconfirmed, func(l *schedule.Launcher) bool { return launch(p, l) }) {
			result.unconfirmed = true
			return result
		}
	}
	return result
}

// endBatch settles the nodes that have been launched. It must come before any of them is removed. It takes nil.
func (ps *provisioners) endBatch() {
	if ps != nil {
		ps.inFlight = nil
	}
}

// placeAll gives nodes to as many of some pods as it can. It returns the new nodes, and the pods that are left.
func (ps *provisioners) placeAll(pods []*schedule.Pod) (launched []*schedule.Node, left []*schedule.Pod) {
	if len(ps.byWeight) == 0 {
		return nil, pods
	}
	for _, pod := range ps.sim.HardestFirst(pods) {
		var node *schedule.Node
		if len(ps.inFlight) > 0 {
			node = ps.sim.Find(pod)
		}
		if node == nil {
			provided := ps.provide(pod)
			node = provided.node
			if provided.isNew {
				launched = append(launched, node)
			}
		}
		if node == nil {
			left = append(left, pod)
		} else {
			ps.sim.Place(pod, node)
		}
	}
	return launched, left
}
