package impact

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/impact/schedule"
	"github.com/poolwright/poolwright/internal/lists"
)

// Check judges the changes of all the groups together, since one group's pods may need another's nodes. The
// same input always gives the same report.
func Check(s *cluster.Snapshot, changes []NodeGroupChange) Report {
	return new(Checker).check(s, changes)
}

func (k *Checker) check(s *cluster.Snapshot, changes []NodeGroupChange) Report {
	if !slices.ContainsFunc(changes, NodeGroupChange.changesNodes) {
		return make(Report, len(changes))
	}
	c := k.newCheck(s, withoutLostZones(s.Nodes, changes))

	// These see the cluster as it is now.
	c.checkUnread()
	c.checkVersionSkew()
	c.checkDisruption()
	c.checkBudgets()
	c.checkWorkloadsDown()
	c.checkSlowDrains()
	c.checkCloudDrains()
	c.findIdle()
	c.findStranded()
	c.checkProtectedNodes()

	// These see the nodes that stay, and an empty node of each kind that may come.
	c.applyChanges()
	c.addEmptyNodes()
	c.checkMatches()
	c.checkRecreation()
	c.checkIdle()
	c.checkDaemonSets()
	c.checkCloudNames()
	c.checkArchitectures()
	c.checkSharedDisks()
	c.checkDiskTypes()
	c.checkAddresses()
	c.removeEmptyNodes()

	// This leaves out the pods that checkMatches found unschedulable.
	c.checkCapacity()

	// This starts again from the cluster as it is, and leaves out the workloads that the end state has no place for.
	c.checkDrains()

	c.explainReplacements()
	c.checkToolBudgets()
	results := make(Report, len(changes))
	for i, g := range c.groups {
		results[i].Findings, results[i].Obstacles = c.findingsOf(g), c.obstacles(g)
		results[i].Preemption = g.preemption
		results[i].UncheckedImages = slices.Compact(slices.Sorted(slices.Values(g.uncheckedImages)))
	}
	for _, p := range c.moving {
		results[slices.Index(c.groups, p.group)].Pods++
	}
	return results
}

// check is the state of one call to Check.
type check struct {
	snapshot *cluster.Snapshot
	*clusterToday
	groups []*nodeGroup
	// provisioners are those of sim.
	provisioners *provisioners
	// moving are the pods of the removed nodes, and relabelled those of the nodes whose labels or taints
	// change. pending have no node yet: they compete for room, but get no findings.
	moving, relabelled, pending []*affectedPod
	// recreated are the moving pods that a controller will make again, on another node.
	recreated []*affectedPod
	// idle are the pods that idle workloads would make, if they match a node that changes.
	idle []*affectedPod
}

// nodeGroup is a NodeGroupChange with what the check has worked out about it.
type nodeGroup struct {
	NodeGroupChange
	// present holds the group's nodes now. Each is also in removed or in kept.
	present, removed, kept []*corev1.Node
	prediction
	emptyNodes []emptyNodeSet
	// These are nil unless its Scaling has them.
	provisioner, former *provisioner
	findings            findingSet
	// preemption is how far its drains may count on that.
	preemption Preemption
	// uncheckedImages is as in Result, with repeats.
	uncheckedImages []string
}

// resumesRollout reports whether an earlier run has begun to remove the group's nodes.
func (g *nodeGroup) resumesRollout() bool {
	return slices.ContainsFunc(g.removed, func(node *corev1.Node) bool { return node.Annotations[cluster.RolloutAnnotation] != "" })
}

// resumesRoll reports a rerun that replaces nodes. The new ones may all have been launched.
func (g *nodeGroup) resumesRoll() bool {
	return g.NewTemplate && g.Scaling.Count > 0 && len(g.removed) > 0 && (g.Removal.Resumed || g.resumesRollout())
}

// affectedPod is a pod that may have to be scheduled because of the change, or in competition with those that are.
type affectedPod struct {
	*schedule.Pod
	workload string
	// group and from are where it runs now. They are nil for a pending pod, and group for one that moves only as a victim.
	group *nodeGroup
	from  *corev1.Node
	// growthZones are where an autoscaler could launch a node that it matches.
	growthZones []groupZone
	// provisioners are those that have a node which it matches. refusal, if set, is why they gave it none in the latest trial,
	// and neededUnconfirmed one that in some trial had only a node for it that may not be had.
	provisioners      []*provisioner
	refusal           *schedule.Reason
	neededUnconfirmed *provisioner
	// servedBy are those that gave it a node in some trial, and givenUpBy one whose node it needed and would not get.
	servedBy  []*provisioner
	givenUpBy *provisioner
	// mayNeedOvershoot says that a limit on nodes puts it at risk.
	mayNeedOvershoot bool
	// These say that it has been reported as matching no node, or as perhaps matching none.
	unschedulable, maybeUnschedulable bool
	// matchesToday says that it could restart on its node as that is before it is relabelled.
	matchesToday bool
	// notRecreated says that it has been reported as such.
	notRecreated bool
	// strandedToday says that its node stays for now, and that its replacement would match no node even without the change.
	strandedToday bool
}

func (k *Checker) newCheck(s *cluster.Snapshot, changes []NodeGroupChange) *check {
	c := &check{snapshot: s, clusterToday: k.todayFor(s, changes)}
	for _, p := range c.unscheduled {
		c.pending = append(c.pending, &affectedPod{Pod: p, workload: p.Workload()})
	}
	claimed := map[string]bool{}
	for _, change := range changes {
		c.addGroup(change, claimed)
	}
	c.recreated = lists.Filter(c.moving, func(p *affectedPod) bool { return !cluster.Unmanaged(p.Object) && !cluster.NodeAgent(p.Object) })
	c.addProvisioners(changes)
	used := c.usedKeys()
	for _, g := range c.groups {
		g.prediction = c.predict(g, used)
	}
	return c
}

// addGroup divides up a group's nodes and collects their pods. It skips the nodes that the cluster does not
// know, or that an earlier group has claimed.
func (c *check) addGroup(change NodeGroupChange, claimed map[string]bool) {
	g := &nodeGroup{NodeGroupChange: change, findings: findingSet{}, preemption: VictimsMove}
	c.groups = append(c.groups, g)
	removed := map[string]bool{}
	for _, name := range g.Removal.Nodes {
		removed[name] = true
	}
	names := slices.Concat(g.Nodes, g.Removal.Nodes, slices.Collect(maps.Keys(g.Relabelled)))
	slices.Sort(names)
	for _, name := range names {
		node := c.sim.Node(name)
		if node == nil || claimed[name] {
			continue
		}
		claimed[name] = true
		g.present = append(g.present, node.Object)
		if removed[name] {
			g.removed = append(g.removed, node.Object)
			c.moving = append(c.moving, g.affectedPods(node)...)
			continue
		}
		g.kept = append(g.kept, node.Object)
		if g.Relabelled[name] != nil {
			c.addRelabelled(g, node)
		}
	}
}

// addRelabelled collects the pods of a node whose labels or taints change. It skips
// those that have nowhere to restart already, since that is not the change's doing.
func (c *check) addRelabelled(g *nodeGroup, node *schedule.Node) {
	for _, p := range g.affectedPods(node) {
		p.matchesToday = c.sim.Matches(p.Pod, node)
		if !cluster.Unmanaged(p.Object) && !cluster.NodeAgent(p.Object) && c.sim.MatchesAny(p.Pod, nil) {
			c.relabelled = append(c.relabelled, p)
		}
	}
}

func (g *nodeGroup) affectedPods(node *schedule.Node) []*affectedPod {
	var affected []*affectedPod
	for _, pod := range node.Pods() {
		if cluster.MustEvict(pod.Object) {
			affected = append(affected, &affectedPod{Pod: pod, workload: pod.Workload(), group: g, from: node.Object})
		}
	}
	slices.SortFunc(affected, func(a, b *affectedPod) int { return strings.Compare(a.Object.Name, b.Object.Name) })
	return affected
}
