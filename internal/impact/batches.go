package impact

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/impact/schedule"
	"github.com/poolwright/poolwright/internal/lists"
)

// This file says which pods a provisioner sees together. It sizes a node only to the pods of one batch,
// and tests a limit on nodes only before each. So both how many nodes it needs and how many it gets depend on the batches.

// removalStep is some nodes that go together.
type removalStep struct {
	nodes []string
	// batch numbers their pods' batches from 0. A disruption budget makes some wait for the replacements of others.
	batch map[*affectedPod]int
	// lingers says that the nodes still count against limits while their pods look for others.
	lingers bool
	// inOrder says that its place among the steps is known.
	inOrder bool
}

// removalSteps returns those of all the groups, with some pods in them. It returns nil if no provisioner has limits.
func (c *check) removalSteps(pods []*affectedPod) []*removalStep {
	if !slices.ContainsFunc(c.provisioners.byWeight, (*provisioner).hasLimits) {
		return nil
	}
	together := &removalStep{batch: map[*affectedPod]int{}}
	steps, stepOf := []*removalStep{together}, map[string]*removalStep{}
	for _, g := range c.groups {
		removal := g.Removal
		for nodes := range slices.Chunk(removal.Nodes, max(removal.nodesPerBatch(), 1)) {
			step := together
			if removal.nodesPerBatch() < len(removal.Nodes) || removal.waitsForPending() {
				step = &removalStep{batch: map[*affectedPod]int{}, lingers: removal.waitsForPending()}
				step.inOrder, steps = removal.Tool != nil && removal.Tool.InOrder, append(steps, step)
			}
			step.nodes = append(step.nodes, nodes...)
			for _, name := range nodes {
				stepOf[name] = step
			}
		}
	}
	type stepLimit struct {
		*removalStep
		*evictionLimit
	}
	evicted := map[stepLimit]int{}
	for _, p := range pods {
		step := stepOf[p.from.Name]
		if step == nil { // It stays until it restarts, which no other pod does with it.
			steps = append(steps, &removalStep{batch: map[*affectedPod]int{p: 0}})
			continue
		}
		step.batch[p] = 0
		if limit := c.limits.of(p.Original); limit != nil && step.lingers {
			step.batch[p] = evicted[stepLimit{step, limit}] / max(limit.pods, 1)
			evicted[stepLimit{step, limit}]++
		}
	}
	return steps
}

// nodesPerBatch is how many nodes' pods a provisioner can be counted on to see together.
func (r Removal) nodesPerBatch() int {
	if r.Tool == nil || r.Later || (r.Tool.LaunchesAhead && r.Tool.AtOnce > 0) {
		return 1
	}
	return cmp.Or(r.Tool.AtOnce, len(r.Nodes))
}

// waitsForPending reports whether a provisioner learns of each pod only once it has been evicted.
func (r Removal) waitsForPending() bool {
	return r.Tool == nil || (r.Tool.Method == Evicts && !r.Tool.LaunchesAhead)
}

// inBatches calls place with each batch of the pods that need a node, and that a limited provisioner may serve. It is
// given all the other pods first. If there are no such pods, that is the only call.
func (pl *placer) inBatches(
	pods []*affectedPod, limited func(*provisioner) bool, choose func(*schedule.Pod) *schedule.Node, place func([]*affectedPod),
) {
	isBatched := func(p *affectedPod) bool { return p.from != nil && slices.ContainsFunc(p.provisioners, limited) }
	if !slices.ContainsFunc(pods, isBatched) {
		place(pods)
		return
	}
	pods = pl.placeWithoutGrowth(pods, choose)
	place(lists.Filter(pods, func(p *affectedPod) bool { return !isBatched(p) }))
	pl.provisioners.endBatch()

	steps, position, remaining := slices.Clone(pl.steps), map[*affectedPod]int{}, map[string]bool{}
	if !slices.ContainsFunc(steps, func(step *removalStep) bool { return step.inOrder }) {
		pl.random.Shuffle(len(steps), func(i, j int) { steps[i], steps[j] = steps[j], steps[i] })
	}
	for i, p := range lists.Filter(pods, isBatched) {
		position[p] = i
	}
	for _, step := range steps {
		for _, name := range step.nodes {
			remaining[name] = true
		}
	}
	for _, step := range steps {
		for _, name := range step.nodes {
			remaining[name] = step.lingers
		}
		for _, batch := range step.batches(position) {
			pl.placeBatch(func() { place(batch) }, func(node *corev1.Node) bool { return remaining[node.Name] })
		}
		for _, name := range step.nodes {
			remaining[name] = false
		}
	}
	// A later batch may have met the affinity or the spread of these.
	pl.place(lists.Filter(pods, func(p *affectedPod) bool { return p.Node() == nil }), choose)
}

// batches returns those of its pods that have a position, in that order within each batch.
func (s *removalStep) batches(position map[*affectedPod]int) [][]*affectedPod {
	pods := lists.Filter(slices.Collect(maps.Keys(s.batch)), func(p *affectedPod) bool { _, has := position[p]; return has })
	slices.SortFunc(pods, func(a, b *affectedPod) int { return cmp.Or(s.batch[a]-s.batch[b], position[a]-position[b]) })
	var batches [][]*affectedPod
	for i, p := range pods {
		if i == 0 || s.batch[p] != s.batch[pods[i-1]] {
			batches = append(batches, nil)
		}
		batches[len(batches)-1] = append(batches[len(batches)-1], p)
	}
	return batches
}

// placeBatch calls place, and settles the nodes that it launches. Remains picks the removed nodes that have yet to go.
func (pl *placer) placeBatch(place func(), remains func(*corev1.Node) bool) {
	if pl.overshoots {
		for _, p := range pl.provisioners.byWeight {
			p.limits.BeginBatch(remains)
		}
	}
	place()
	for _, p := range pl.provisioners.byWeight {
		p.limits.EndBatch()
	}
	pl.provisioners.endBatch()
}

// packInBatches is place, but for the pods that a limit on nodes bears on. No packing is of use that needs those to come together.
func (pl *placer) packInBatches(pods []*affectedPod, choose func(*schedule.Pod) *schedule.Node) {
	pl.inBatches(pods, (*provisioner).limitsNodes, choose, func(batch []*affectedPod) { pl.place(batch, choose) })
}

// tryOvershoot packs the pods once more, and lets a batch that begins below a limit on nodes go past it, as Karpenter does.
// A batch ends after a second with no new pod, so what fits only then is no more than likely to.
func (pl *placer) tryOvershoot(pack func(place func())) {
	if !slices.ContainsFunc(pl.provisioners.byWeight, (*provisioner).limitsNodes) {
		return
	}
	short := len(pl.unplaced)
	pl.overshoots = true
	pack(func() { pl.packInBatches(slices.Concat(pl.pending, pl.pods), pl.fullest) })
	pl.overshoots = false
	pl.overshot = len(pl.unplaced) < short
	for p := range pl.atRisk {
		p.mayNeedOvershoot = p.mayNeedOvershoot || (pl.overshot && slices.ContainsFunc(p.provisioners, (*provisioner).limitsNodes))
	}
}

func (p *affectedPod) reportOvershoot() {
	p.report(v1.NotSimulated, "may stay Pending: the limit on nodes is too low for all the pods, "+
		"and Karpenter goes past it only if it sees them in one batch", tightFitFix(p))
}
