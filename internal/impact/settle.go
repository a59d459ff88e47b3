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

// EndState is one likely outcome of some changes. It is for figures: whether a change is safe is Check's to say.
type EndState struct {
	// Arrived holds the pods that move to each node that stays, by its name.
	Arrived map[string][]*cluster.Pod
	// Groups has one for each change.
	Groups []GroupEndState
}

// GroupEndState is what becomes of one group.
type GroupEndState struct {
	// Launched are the nodes that were asked for, in their order, and then those that an autoscaler adds.
	Launched []LaunchedNode
	// Unplaced are the pods that leave its nodes and find no other.
	Unplaced []*cluster.Pod
	// Unconfirmed says that its provisioner may not be able to launch one of those nodes.
	Unconfirmed bool
}

// LaunchedNode is a new node with all its pods.
type LaunchedNode struct {
	// Template is an index into the change's Templates, or -1 for a provisioner's node.
	Template int
	Node     *corev1.Node
	Pods     []*cluster.Pod
}

// Settle makes the changes, and places the pods that move as the scheduler would, the hardest first and with no preemption.
// Launches holds, for each change, the index of each new node's template. The same input always gives the same result.
func Settle(s *cluster.Snapshot, changes []NodeGroupChange, launches [][]int) EndState {
	narrowed := slices.Clone(withoutLostZones(s.Nodes, changes))
	for i := range narrowed {
		narrowed[i].Templates = changes[i].Templates // Their indexes must stay, so grow keeps out of a lost zone by itself.
	}
	c := new(Checker).newCheck(s, narrowed)
	st := &settlement{check: c, random: newRandom(), lostZones: map[string]bool{}}
	used := c.usedKeys()
	for _, g := range c.groups {
		st.groups = append(st.groups, newSettlingGroup(c, g, used))
		for _, node := range g.removed {
			st.lostZones[zone(node)] = st.lostZones[zone(node)] || g.Removal.isOutage()
		}
	}
	c.applyChanges()
	for i, g := range st.groups {
		for _, template := range launches[i] {
			g.add(template, c.sim.Add(g.templates[template]))
		}
	}
	moving := c.recreated
	for _, batch := range settlingBatches(moving) {
		st.place(batch)
	}
	return st.endState(moving)
}

// settlement is the state of one call to Settle.
type settlement struct {
	*check
	groups    []*settlingGroup
	random    *rand.Rand
	lostZones map[string]bool
}

type settlingGroup struct {
	*nodeGroup
	// templates correspond to the change's, and static are the pods that each new node starts besides the DaemonSets'.
	templates []*corev1.Node
	static    []*cluster.Pod
	// nodes and from are the new ones, and the index of each one's template.
	nodes       []*schedule.Node
	from        []int
	inZone      map[string]int
	unconfirmed bool
}

func newSettlingGroup(c *check, g *nodeGroup, used usedKeys) *settlingGroup {
	pr := prediction{sampleNodes: lists.Filter(g.present, cluster.NodeReady)}
	settling := &settlingGroup{nodeGroup: g, static: c.staticPods(pr.sampleNodes), inZone: map[string]int{}}
	templates := c.correctTemplates(g, &pr, used)
	pr.uncertainResources = g.uncertainResourcesOf(smallestFirst(templates), pr.sampleNodes, used)
	for i := range templates {
		settling.templates = append(settling.templates, pr.withUncertain(&templates[i], pr.sampleNode(0)))
	}
	for _, node := range g.kept {
		settling.inZone[zone(node)]++
	}
	return settling
}

func (g *settlingGroup) add(template int, node *schedule.Node) {
	g.nodes, g.from = append(g.nodes, node), append(g.from, template)
	g.inZone[zone(node.Object)]++
}

// settlingBatches gives each node's pods a batch of their own where an autoscaler finds nodes for one after another.
func settlingBatches(pods []*affectedPod) [][]*affectedPod {
	batches, batchOf := [][]*affectedPod{nil}, map[*corev1.Node]int{}
	for _, p := range pods {
		tool := p.group.Removal.Tool
		if tool != nil && tool.LaunchesAhead && tool.AtOnce > 0 && batchOf[p.from] == 0 {
			batches, batchOf[p.from] = append(batches, nil), len(batches)
		}
		batches[batchOf[p.from]] = append(batches[batchOf[p.from]], p)
	}
	return batches
}

func (st *settlement) place(batch []*affectedPod) {
	pods, affected := make([]*schedule.Pod, len(batch)), make(map[*schedule.Pod]*affectedPod, len(batch))
	for i, p := range batch {
		pods[i], affected[p.Pod] = p.Pod, p
	}
	var left []*affectedPod
	for _, pod := range st.sim.HardestFirst(pods) {
		left = append(left, affected[pod])
	}
	for _, mayGrow := range []bool{false, true} {
		var refused *schedule.Pod
		left = placeUntilStuck(left, func(p *affectedPod) bool {
			node := st.sim.Pick(p.Pod, st.random)
			if node == nil && mayGrow && (refused == nil || !schedule.Equivalent(p.Pod, refused)) {
				if node = st.grow(p); node == nil {
					refused = p.Pod
				}
			}
			if node != nil {
				st.sim.Place(p.Pod, node)
				refused = nil
			}
			return node != nil
		})
	}
	st.provisioners.endBatch()
}

// grow returns the node that an autoscaler would launch for a pod, in its own group if it can, or nil.
func (st *settlement) grow(p *affectedPod) *schedule.Node {
	own := func(g *settlingGroup) bool { return g.nodeGroup == p.group }
	for _, g := range slices.Concat(lists.Filter(st.groups, own), lists.Filter(st.groups, func(g *settlingGroup) bool { return !own(g) })) {
		if p.Priority() < lowestPriorityForScaleUp || len(g.kept)+len(g.nodes) >= min(g.Scaling.Max, maxNodes) {
			continue
		}
		order := lists.Filter(indexes(len(g.templates)), func(i int) bool { return !st.lostZones[zone(g.templates[i])] })
		slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(g.inZone[zone(g.templates[a])], g.inZone[zone(g.templates[b])]) })
		for _, i := range order {
			if node := addNodeFor(st.sim, p.Pod, g.templates[i:i+1]); node != nil {
				g.add(i, node)
				return node
			}
		}
	}
	provided := st.provisioners.provide(p.Pod)
	for _, g := range st.groups {
		if provided.isNew && g.provisioner == provided.by {
			g.add(-1, provided.node)
			g.unconfirmed = g.unconfirmed || provided.unconfirmed
		}
	}
	return provided.node
}

func (st *settlement) endState(moving []*affectedPod) EndState {
	end := EndState{Arrived: map[string][]*cluster.Pod{}}
	unplaced, isNew := map[*nodeGroup][]*cluster.Pod{}, map[*schedule.Node]bool{}
	for _, g := range st.groups {
		for _, node := range g.nodes {
			isNew[node] = true
		}
	}
	for _, p := range moving {
		switch node := p.Node(); {
		case node == nil:
			unplaced[p.group] = append(unplaced[p.group], p.Object)
		case !isNew[node]:
			end.Arrived[node.Object.Name] = append(end.Arrived[node.Object.Name], p.Object)
		}
	}
	for _, g := range st.groups {
		group := GroupEndState{Unplaced: unplaced[g.nodeGroup], Unconfirmed: g.unconfirmed}
		for i, node := range g.nodes {
			launched := LaunchedNode{Template: g.from[i], Node: node.Object, Pods: slices.Clone(g.static)}
			for _, pod := range node.Pods() {
				launched.Pods = append(launched.Pods, pod.Object)
			}
			group.Launched = append(group.Launched, launched)
		}
		end.Groups = append(end.Groups, group)
	}
	return end
}
