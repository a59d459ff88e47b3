package impact

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/impact/schedule"
	"github.com/poolwright/poolwright/internal/lists"
)

// MaxNodesPerNode is how many new nodes one old node's pods may need, as when machines get smaller.
const MaxNodesPerNode = 16

// MaxExtraSurge is how many nodes beyond its surge a roll adds for one drain. The cloud chooses the zone, and reaches each within two rounds.
func MaxExtraSurge(zones int) int { return 2 * zones }

// maxCandidates bounds how many nodes are tried for the next drain, and maxStalls how many stalls one simulation goes on past.
const (
	maxCandidates = 16
	maxStalls     = 50
)

// rolloutSimulation plays a whole change once, as package rollout would make it: one group after
// another, and in each the first node whose drain can finish, with more nodes added if none can.
type rolloutSimulation struct {
	*drainer
	pools        []*simulatedPool
	provisioners *provisioners
	// stalls holds the first of each workload. The simulation goes on as if that workload's pods needed no place.
	stalls map[string]groupStall
	// harmed holds, by workload, the group whose drain may have its pods preempted.
	harmed map[string]*nodeGroup
}

type groupStall struct {
	*stall
	group *nodeGroup
}

// simulatedPool is a group's nodes at some point of the simulation.
type simulatedPool struct {
	*nodeGroup
	// templates holds one node for each zone.
	templates []*corev1.Node
	// leaving is in the order of the drains.
	leaving, staying []*schedule.Node
	target           int
	extraSurge       int
	// done says that its turn is over, so that it may grow for another pool's pods.
	done bool
}

// simulateRollout returns one run that has ended. Trials differ in the machine types, and in the choices of the scheduler and the cloud.
func (c *check) simulateRollout(d *drainer, trial int) *rolloutSimulation {
	r := &rolloutSimulation{drainer: d, stalls: map[string]groupStall{}, harmed: map[string]*nodeGroup{}}
	hasNoPlace := d.needsNoPlace
	d.needsNoPlace = func(workload string) bool { return r.stalls[workload].stall != nil || hasNoPlace(workload) }
	var changes []NodeGroupChange
	for _, g := range c.groups {
		r.pools, changes = append(r.pools, r.newPool(g, trial)), append(changes, g.NodeGroupChange)
	}
	r.provisioners = newProvisioners(r.sim, changes)
	slices.SortStableFunc(r.pools, func(a, b *simulatedPool) int { return cmp.Compare(a.Removal.Turn, b.Removal.Turn) })
	r.changeAtOnce(lists.Filter(r.pools, func(p *simulatedPool) bool { return !p.Removal.drainsInSteps() }))
	for _, p := range r.pools {
		switch {
		case p.done:
		case p.Removal.Tool != nil:
			r.rollByTool(p)
		default:
			r.roll(p)
		}
	}
	return r
}

func (r *rolloutSimulation) newPool(g *nodeGroup, trial int) *simulatedPool {
	p := &simulatedPool{nodeGroup: g, target: len(g.kept) + g.launchCount}
	if len(g.surgeTemplates) > 0 {
		// Where the labels that others set are uncertain, the end state's check has said so.
		for _, template := range g.surgeTemplates[trial%len(g.surgeTemplates)] {
			p.templates = append(p.templates, g.withUncertain(template, g.sampleNode(trial)))
		}
	}
	for _, node := range g.kept {
		p.staying = append(p.staying, r.sim.Node(node.Name))
		if after := g.Relabelled[node.Name]; after != nil {
			r.sim.Relabel(r.sim.Node(node.Name), after.Labels, taintsAfter(node, after))
		}
	}
	position := map[string]int{}
	for i, name := range g.Removal.Nodes {
		position[name] = i
	}
	for _, node := range g.removed {
		p.leaving = append(p.leaving, r.sim.Node(node.Name))
	}
	slices.SortFunc(p.leaving, func(a, b *schedule.Node) int { return position[a.Object.Name] - position[b.Object.Name] })
	return p
}

// changeAtOnce makes the changes that need no turn.
func (r *rolloutSimulation) changeAtOnce(pools []*simulatedPool) {
	var moving []*schedule.Pod
	for _, p := range pools {
		for _, node := range p.leaving {
			moving = append(moving, lists.Filter(node.Pods(), func(pod *schedule.Pod) bool { return cluster.MustEvict(pod.Object) })...)
			r.sim.Remove(node)
		}
		p.leaving, p.done = nil, true
		r.launchUpTo(p, p.target)
	}
	r.provisioners.placeAll(r.sim.PlaceAll(moving))
	r.provisioners.endBatch()
	r.placeQueued(nil)
}

func (r *rolloutSimulation) roll(p *simulatedPool) {
	for _, node := range p.leaving {
		leaving := corev1.Taint{Key: cluster.LeavingTaint, Effect: corev1.TaintEffectPreferNoSchedule}
		r.sim.Relabel(node, node.Object.Labels, append(slices.Clip(node.Object.Spec.Taints), leaving))
	}
	if p.maySurge() || p.size() < p.target {
		r.launchUpTo(p, p.size()+1) // The canary is alone for the first drain.
	}
	for (len(p.leaving) > 0 || p.size() > p.target) && len(r.stalls) < maxStalls {
		r.drainNext(p)
		r.launchUpTo(p, p.target+p.surge())
	}
	r.launchUpTo(p, p.target)
	p.done = true
}

func (p *simulatedPool) size() int { return len(p.leaving) + len(p.staying) }

func (p *simulatedPool) replacing() bool {
	return len(p.leaving) > 0 && (p.launchCount > 0 || p.resumesRoll())
}

func (p *simulatedPool) maySurge() bool { return p.surge() > 0 }

func (p *simulatedPool) surge() int {
	if !p.replacing() {
		return 0
	}
	return min(p.Removal.MaxSurge, len(p.leaving))
}

// launchUpTo puts each node in one of the zones that have the fewest.
func (r *rolloutSimulation) launchUpTo(p *simulatedPool, size int) {
	if len(p.templates) == 0 || p.size() >= size {
		return
	}
	counted := p.staying
	if !p.Removal.Successor {
		counted = slices.Concat(p.staying, p.leaving)
	}
	inZone := nodesByZone(counted)
	templates := slices.Clone(p.templates)
	for p.size() < size {
		r.random.Shuffle(len(templates), func(i, j int) { templates[i], templates[j] = templates[j], templates[i] })
		next := slices.MinFunc(templates, func(a, b *corev1.Node) int { return inZone[zone(a)] - inZone[zone(b)] })
		p.staying = append(p.staying, r.sim.Add(next))
		inZone[zone(next)]++
	}
}

func nodesByZone(nodes []*schedule.Node) map[string]int {
	counts := map[string]int{}
	for _, node := range nodes {
		counts[node.Zone()]++
	}
	return counts
}

// drainNext drains one node, or else notes a stall.
func (r *rolloutSimulation) drainNext(p *simulatedPool) {
	for {
		stuck, why := r.drainAny(p, drainOptions{})
		if stuck == nil {
			return
		}
		if r.addNode(p, stuck, why) {
			continue
		}
		if r.scaleUp([]*schedule.Node{stuck}, drainOptions{provisioners: r.provisioners}) {
			r.noteHarmed(p, why.victims) // The scheduler does not wait for an autoscaler.
			continue
		}
		// Where neither would change anything, another try would only be a second chance at the scheduler's order.
		if len(r.provisioners.byWeight) > 0 {
			stuck, _ = r.drainAny(p, drainOptions{provisioners: r.provisioners})
		}
		if stuck == nil {
			r.noteHarmed(p, why.victims)
		}
		if stuck != nil && why.canPreempt {
			stuck, _ = r.drainAny(p, drainOptions{provisioners: r.provisioners, preemption: p.preemption})
		}
		if stuck != nil {
			r.stalls[why.pod.Workload()] = groupStall{why, p.nodeGroup}
		}
		return
	}
}

// drainAny drains the first node that can be. If none can, it returns the first, and why.
func (r *rolloutSimulation) drainAny(p *simulatedPool, options drainOptions) (stuck *schedule.Node, why *stall) {
	if p.replacing() && !p.maySurge() && p.size() <= p.target {
		options.templates, options.spare, options.afterDrain = p.templates, 1, true
	}
	for _, node := range p.candidates() {
		attempt := r.drainByChance([]*schedule.Node{node}, options)
		if attempt.stall == nil {
			r.noteDrained(p, node, attempt)
			return nil, nil
		}
		if stuck == nil {
			stuck, why = node, attempt.stall
		}
		why.canPreempt = why.canPreempt || attempt.stall.canPreempt
	}
	return stuck, why
}

// candidates returns the nodes that are to go or else, while there are too many, those of the fullest zones.
func (p *simulatedPool) candidates() []*schedule.Node {
	nodes := p.leaving
	if len(nodes) == 0 {
		inZone := nodesByZone(p.staying)
		nodes = slices.SortedStableFunc(slices.Values(p.staying), func(a, b *schedule.Node) int {
			return cmp.Or(inZone[b.Zone()]-inZone[a.Zone()], len(a.Pods())-len(b.Pods()))
		})
	}
	return slices.Clone(nodes[:min(len(nodes), maxCandidates)])
}

func (r *rolloutSimulation) noteDrained(p *simulatedPool, node *schedule.Node, attempt *drainAttempt) {
	isDrained := func(other *schedule.Node) bool { return other == node }
	if slices.Contains(p.leaving, node) {
		p.extraSurge = 0
	}
	p.leaving, p.staying = slices.DeleteFunc(p.leaving, isDrained), append(slices.DeleteFunc(p.staying, isDrained), attempt.added...)
	r.noteHarmed(p, attempt.harmed)
	// A preempted pod that stays Pending goes on using up its budget.
	for _, pod := range attempt.waiting {
		limit := r.limits.of(pod.Original)
		if limit != nil && limit.budget != "" && !slices.Contains(r.backlog, pod) {
			r.backlog = append(r.backlog, pod)
		}
	}
}

func (r *rolloutSimulation) noteHarmed(p *simulatedPool, pods []*schedule.Pod) {
	for _, pod := range pods {
		r.harmed[pod.Workload()] = p.nodeGroup
	}
}

// addNode adds one node that would help to drain another: to the same pool if that may be, and otherwise to one that can grow.
func (r *rolloutSimulation) addNode(p *simulatedPool, stuck *schedule.Node, why *stall) bool {
	helps := func(pool *simulatedPool) bool {
		options := drainOptions{templates: pool.templates, spare: MaxNodesPerNode}
		return len(pool.templates) > 0 && r.rehearse([]*schedule.Node{stuck}, options).stall == nil
	}
	// A pod that an earlier run has left Pending gets a node even with no surge.
	leftPending := why.inBacklog && p.resumesRoll()
	canSurge := (p.maySurge() || leftPending) && p.extraSurge < MaxExtraSurge(len(p.templates))
	if (p.size() < p.target || canSurge || p.canGrow()) && helps(p) {
		switch {
		case p.size() < p.target: // The pool is to have this node in any case.
		case canSurge:
			p.extraSurge++
		default:
			p.target++
		}
		r.launchUpTo(p, p.size()+1)
		return true
	}
	for _, other := range r.pools {
		if other.done && other.canGrow() && !other.Scaling.OnlyForPending && helps(other) {
			other.target++
			r.launchUpTo(other, other.target)
			return true
		}
	}
	return false
}

func (p *simulatedPool) canGrow() bool { return p.target < min(p.Scaling.Max, maxNodes) }
