package impact

import (
	"cmp"
	"math/rand/v2"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/impact/schedule"
	"github.com/poolwright/poolwright/internal/lists"
)

// maxExplained bounds how many workloads get a reason for their shortage, since each takes a pass over every node.
const maxExplained = 100

// placer runs the trials: it places the same pods again and again, in different scenarios and orders.
type placer struct {
	sim          *schedule.Cluster
	groups       []*nodeGroup
	provisioners *provisioners
	// steps take the pods' nodes away. With overshoots, each batch of their pods may go past a limit on nodes.
	steps      []*removalStep
	overshoots bool
	// pods is sorted with the hardest to place first. pending may take room, but it is no failure if they find none.
	pods, pending []*affectedPod
	// required and expendable divide pods into those that must find a place and those that need not.
	required, expendable []*affectedPod
	// affected holds pods, pending and victims.
	affected map[*schedule.Pod]*affectedPod
	// trials is the most that each scenario gets.
	trials int
	random *rand.Rand
	cache  []*outcome

	// outcome is that of the scenario whose trials are running.
	*outcome
	// replacements holds the new node that stands in for each removed one.
	replacements map[*corev1.Node]*schedule.Node
	// headroom is how many more nodes each zone can launch in this trial, and scaledUp those that were.
	headroom map[groupZone]int
	scaledUp []*schedule.Node
	// victims are those of this trial, and preemptedFor holds the group whose change led to each preemption.
	victims      []victim
	preemptedFor map[*affectedPod]*nodeGroup
	// noVictims holds, by workload, a pod that preemption could not help in this pass over the pods.
	noVictims map[string]*schedule.Pod
}

// outcome is what the trials of one scenario showed.
type outcome struct {
	scenario scenario
	// atRisk holds the pods that any scheduler-like trial left unplaced.
	atRisk map[*affectedPod]bool
	// unplaced holds those that the best trial left, with a reason for one pod of each workload.
	unplaced map[*affectedPod]*schedule.Reason
	// minUnplaced holds, for each workload that every trial left short, the fewest pods it was short by.
	minUnplaced map[string]int
	// shortByTrial counts, for each scheduler-like trial, the pods that it left unplaced by workload. shortAsToday
	// counts those that are left if the pods share nodes as they do now.
	shortByTrial []map[string]int
	shortAsToday map[string]int
	// triedScaleUp says that the limits of autoscaling may have mattered.
	triedScaleUp bool
	// overshot says that more pods fit if a provisioner goes past its limit on nodes.
	overshot  bool
	preempted preemptions
	// cutShort says that the trials ended at the first harm.
	cutShort bool
}

func (o *outcome) harmless() bool { return len(o.atRisk)+len(o.preempted.byWorkload) == 0 }

func (o *outcome) neverFits() bool { return len(o.unplaced) > 0 }

func newPlacer(sim *schedule.Cluster, groups []*nodeGroup, pods, pending []*affectedPod, trials int) *placer {
	pl := &placer{sim: sim, groups: groups, pending: pending, trials: trials, random: newRandom()}
	pl.affected = make(map[*schedule.Pod]*affectedPod, len(pods))
	for _, p := range pending {
		pl.affected[p.Pod] = p
	}
	var unsorted []*schedule.Pod
	for _, p := range pods {
		pl.affected[p.Pod], unsorted = p, append(unsorted, p.Pod)
	}
	for _, pod := range sim.HardestFirst(unsorted) {
		p := pl.affected[pod]
		pl.pods = append(pl.pods, p)
		if cluster.Expendable(pod.Object) {
			pl.expendable = append(pl.expendable, p)
		} else {
			pl.required = append(pl.required, p)
		}
	}
	return pl
}

// outcomeOf returns a scenario's outcome, and runs its trials only if no other scenario decides it.
func (pl *placer) outcomeOf(s scenario) *outcome {
	// Very many pods are costly to place. If they fit without the nodes that do not divide evenly, that one
	// result serves every zone distribution.
	if pl.trials == minTrials {
		smaller := s.withoutRemainder()
		if o := pl.cachedTrials(smaller, !smaller.equal(s)); o.harmless() {
			return &outcome{scenario: s, preempted: o.preempted}
		}
	}
	o := *pl.cachedTrials(s, false)
	o.scenario = s
	return &o
}

// cachedTrials reuses the outcome of an equal scenario, or of one that differs only in a scale-up that no
// trial needed. With untilHarm, all that is wanted is whether the outcome is harmless.
func (pl *placer) cachedTrials(s scenario, untilHarm bool) *outcome {
	for _, o := range pl.cache {
		if (untilHarm || !o.cutShort) && (o.scenario.equal(s) || (!o.triedScaleUp && o.scenario.startsLike(s))) {
			return o
		}
	}
	pl.cache = append(pl.cache, pl.runTrials(s, untilHarm))
	return pl.outcome
}

// runTrials tries orders that the scheduler might take. If none places every pod, it looks for any packing
// that does. It leaves the cluster as it found it.
func (pl *placer) runTrials(s scenario, untilHarm bool) *outcome {
	pl.outcome = &outcome{scenario: s, atRisk: map[*affectedPod]bool{}}
	defer pl.removeNodes(pl.launchInitial())
	everShort := map[string]bool{}
	pl.provisioners.work = 0
	affords := func(trial int) bool { return trial < minTrials || pl.provisioners.work < maxProvisioned }
	for i := 0; i < pl.trials && affords(i) && (i < usualTrials || len(everShort) > len(pl.minUnplaced)); i++ {
		left, preempted := pl.runTrial(func() { pl.placeLikeScheduler(i) })
		for _, p := range left {
			pl.atRisk[p], everShort[p.workload] = true, true
		}
		pl.shortByTrial = append(pl.shortByTrial, countByWorkload(left))
		pl.preempted.add(preempted)
		if pl.cutShort = untilHarm && !pl.harmless(); pl.cutShort {
			return pl.outcome
		}
	}

	// No scheduler packs like this, so a pod that these trials leave over is not at risk.
	pack := func(place func()) {
		left, preempted := pl.runTrial(place)
		pl.preempted.sparedAll = pl.preempted.sparedAll || (len(left) == 0 && preempted.sparedAll)
	}
	if len(pl.atRisk) > 0 || !pl.preempted.sparedAll {
		pack(pl.placeLikeToday)
	}
	pl.provisioners.work = 0
	for i := 0; i < min(pl.trials/2+1, usualTrials) && affords(i) && pl.neverFits(); i++ {
		pack(func() { pl.binPack(i) })
	}
	if pl.neverFits() {
		pl.tryOvershoot(pack)
	}
	return pl.outcome
}

func (pl *placer) removeNodes(nodes []*schedule.Node) {
	for _, node := range nodes {
		pl.sim.Remove(node)
	}
}

// placeLikeScheduler takes the pods in a random order, after those that are Pending already. Every other trial grows no
// pool until each pod has had its turn, since a new node may come sooner or later than the next eviction.
func (pl *placer) placeLikeScheduler(trial int) {
	order := slices.Clone(pl.pods)
	pl.random.Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
	order = slices.Concat(pl.pending, order)
	pick := func(p *schedule.Pod) *schedule.Node { return pl.sim.Pick(p, pl.random) }
	if trial%2 == 1 && pl.mayScaleUp() {
		order = pl.placeWithoutGrowth(order, pick)
	}
	// Small batches waste a share of any limit, but consolidation may win that back. So only some trials assume the worst of it.
	limited := (*provisioner).limitsNodes
	if trial%4 == 3 {
		limited = (*provisioner).hasLimits
	}
	pl.inBatches(order, limited, pick, func(batch []*affectedPod) {
		pl.place(batch, pick)
		if trial%2 == 1 {
			pl.placeAgainOnLaunched(batch, pick)
		}
	})
	for _, p := range pl.rivalsForLimits() {
		pl.atRisk[p] = true
	}
}

// placeWithoutGrowth returns the pods that have no place on the nodes that are there.
func (pl *placer) placeWithoutGrowth(pods []*affectedPod, choose func(*schedule.Pod) *schedule.Node) []*affectedPod {
	return placeUntilStuck(pods, func(p *affectedPod) bool {
		node := choose(p.Pod)
		if node != nil {
			pl.sim.Place(p.Pod, node)
		}
		return node != nil
	})
}

// placeLikeToday puts each removed node's pods on its replacement. That finds a tight packing which the
// heuristics would miss.
func (pl *placer) placeLikeToday() {
	like := map[*corev1.Node]*schedule.Node{}
	left := placeUntilStuck(pl.pods, func(p *affectedPod) bool {
		if p.group.provisioner != nil {
			return pl.placeOnLikeNode(p, like)
		}
		replacement := pl.replacements[p.from]
		if replacement == nil || pl.sim.Check(p.Pod, replacement) != nil {
			return false
		}
		pl.sim.Place(p.Pod, replacement)
		return true
	})
	pl.shortAsToday = countByWorkload(lists.Filter(left, func(p *affectedPod) bool { return !cluster.Expendable(p.Object) }))
	pl.packInBatches(left, pl.fullest)
}

// binPack takes the hardest pods first. Trials alternate between the fullest node and the emptiest.
func (pl *placer) binPack(trial int) {
	order := slices.Clone(pl.pods)
	pl.perturb(order, trial/2)
	if trial%2 == 0 {
		pl.packInBatches(order, pl.fullest)
	} else {
		pl.packInBatches(order, pl.sim.Find)
	}
}

func (pl *placer) fullest(p *schedule.Pod) *schedule.Node {
	return pl.sim.FindBy(p, func(node *schedule.Node) float64 { return -node.FreeShare() })
}

// perturb swaps a few pods, so that trials differ.
func (pl *placer) perturb(order []*affectedPod, swaps int) {
	for range min(swaps, 1+len(order)/4) {
		i, j := pl.random.IntN(len(order)), pl.random.IntN(len(order))
		order[i], order[j] = order[j], order[i]
	}
}

// runTrial calls place, records which pods it left unplaced, and undoes it.
func (pl *placer) runTrial(place func()) (left []*affectedPod, preempted preemptions) {
	pl.headroom, pl.preemptedFor = map[groupZone]int{}, map[*affectedPod]*nodeGroup{}
	for _, g := range pl.groups {
		d := pl.scenario.distribution(g)
		for z := range d.limit {
			pl.headroom[groupZone{g, z}] = d.limit[z] - d.initial[z]
		}
	}
	place()
	pl.provisioners.endBatch()

	preempted = pl.trialPreemptions()
	left = lists.Filter(pl.required, func(p *affectedPod) bool { return p.Node() == nil })
	pl.minUnplaced = minCounts(pl.minUnplaced, countByWorkload(left), pl.unplaced == nil)
	if pl.unplaced == nil || len(left) < len(pl.unplaced) {
		pl.unplaced = pl.explain(left)
	}

	for _, p := range slices.Concat(pl.pods, pl.pending) {
		pl.sim.Unplace(p.Pod)
	}
	pl.restoreVictims()
	pl.removeNodes(pl.scaledUp)
	pl.scaledUp = nil
	return left, preempted
}

func (pl *placer) explain(left []*affectedPod) map[*affectedPod]*schedule.Reason {
	reasons, explained := map[*affectedPod]*schedule.Reason{}, map[string]bool{}
	for _, p := range left {
		reasons[p] = nil
		if !explained[p.workload] && len(explained) < maxExplained {
			reasons[p], explained[p.workload] = cmp.Or(p.refusal, pl.sim.Explain(p.Pod)), true
		}
	}
	return reasons
}

// place goes over the pods, and the victims of their preemptions, until a pass places none. It comes to an end because a
// victim's priority is lower than that of the pod which takes its place.
func (pl *placer) place(queue []*affectedPod, choose func(*schedule.Pod) *schedule.Node) {
	for progress := true; progress; {
		progress, pl.noVictims = false, map[string]*schedule.Pod{}
		var waiting []*affectedPod
		for _, p := range queue {
			var victims []*affectedPod
			node := choose(p.Pod)
			if node == nil {
				node, victims = pl.makeRoom(p)
			}
			if node == nil {
				waiting = append(waiting, p)
				continue
			}
			pl.sim.Place(p.Pod, node)
			progress, waiting = true, append(waiting, victims...)
		}
		queue = waiting
	}
}

// placeUntilStuck returns the pods that place refuses. It tries them again while any is placed, since that
// can satisfy the affinity or the spread of another.
func placeUntilStuck(pods []*affectedPod, place func(*affectedPod) bool) []*affectedPod {
	left := slices.Clone(pods)
	for before := -1; len(left) != before; {
		before = len(left)
		left = slices.DeleteFunc(left, place)
	}
	return left
}
