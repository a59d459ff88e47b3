package impact

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/impact/schedule"
	"github.com/poolwright/poolwright/internal/lists"
	"github.com/poolwright/poolwright/internal/plural"
)

// This file asks whether the subnets have addresses for the new nodes and their pods. A blocker counts the
// least that those can take against the most that old nodes can give back, and so is certain.

// CheckGrowth is the part of Check that needs no cluster: whether there are addresses for nodes that are only added.
// It reads each change's Name and Network, and takes Scaling.Count for the number of new nodes.
func CheckGrowth(changes []NodeGroupChange) Report {
	c := &check{clusterToday: &clusterToday{}}
	for _, change := range changes {
		g := &nodeGroup{NodeGroupChange: change, findings: findingSet{}}
		g.launchCount = change.Scaling.Count
		c.groups = append(c.groups, g)
	}
	c.checkAddresses()
	report := make(Report, len(changes))
	for i, g := range c.groups {
		report[i].Findings = g.findings.sorted()
	}
	return report
}

// addressUser is a group that launches nodes in known subnets.
type addressUser struct {
	*nodeGroup
	// subnets are those in the zones that it can launch in, and nodeSubnets those of them that take nodes.
	subnets, nodeSubnets []cluster.Subnet
	// launches counts its nodes that have no address yet.
	launches int
	// These count the pods that take an address of the subnets: each new node's DaemonSet pods, and those that leave its old nodes.
	daemonPods, movingPods int
}

// addressCheck is the state of checkAddresses.
type addressCheck struct {
	*check
	users   []*addressUser
	byGroup map[*nodeGroup]*addressUser
	// pods are the moving ones that need an address.
	pods []*affectedPod
	// onlyPlaces holds the zones of groups that are all that some pod matches.
	onlyPlaces map[groupZone]bool
	// shortages caches shortageAtEnd by the set's names, since groups often share their subnets.
	shortages map[string]string
}

func (c *check) checkAddresses() {
	a := &addressCheck{
		check: c, byGroup: map[*nodeGroup]*addressUser{}, onlyPlaces: map[groupZone]bool{}, shortages: map[string]string{},
	}
	for _, g := range c.groups {
		if user := newAddressUser(g); user.launches > 0 && len(user.nodeSubnets) > 0 {
			a.users, a.byGroup[g] = append(a.users, user), user
		}
	}
	if len(a.users) == 0 {
		return
	}
	a.pods = lists.Filter(c.recreated, func(p *affectedPod) bool { return !p.Object.Spec.HostNetwork && !p.unschedulable })
	for _, p := range a.pods {
		if user := a.byGroup[p.group]; user != nil && user.Network.PodBlock > 0 {
			user.movingPods++
		}
		if len(p.growthZones) == 1 {
			a.onlyPlaces[p.growthZones[0]] = true
		}
	}

	unblocked := lists.Filter(a.users, func(user *addressUser) bool { return !a.block(user) })
	// Pods that may go to any of several groups must still fit the subnets of them all.
	if len(unblocked) == len(a.users) {
		var subnets []cluster.Subnet
		for _, user := range a.users {
			subnets = append(subnets, user.subnets...)
		}
		unblocked = lists.Filter(a.users, func(user *addressUser) bool { return !a.blockAtEnd(user, newSubnetSet(subnets)) })
	}
	for _, user := range unblocked {
		user.warnIfTight()
	}
}

func newAddressUser(g *nodeGroup) *addressUser {
	user := &addressUser{nodeGroup: g, launches: g.launchCount - g.Network.Joining}
	user.subnets = lists.Filter(g.Network.Subnets, func(subnet cluster.Subnet) bool {
		inZone := func(template corev1.Node) bool { return zone(&template) == subnet.Zone }
		return subnet.Zone == "" || len(g.Templates) == 0 || slices.ContainsFunc(g.Templates, inZone)
	})
	user.nodeSubnets = lists.Filter(user.subnets, func(subnet cluster.Subnet) bool { return !subnet.PodsOnly })
	var daemonPods []int
	for _, set := range g.emptyNodes {
		for _, node := range set.nodes {
			daemonPods = append(daemonPods, len(lists.Filter(node.Pods(), func(p *schedule.Pod) bool { return !p.Object.Spec.HostNetwork })))
		}
	}
	if len(daemonPods) > 0 && g.Network.PodBlock > 0 {
		user.daemonPods = slices.Min(daemonPods)
	}
	return user
}

// block reports the first shortage that the group is sure to meet, and whether there is one.
func (a *addressCheck) block(user *addressUser) bool {
	own := []subnetSet{newSubnetSet(user.nodeSubnets), newSubnetSet(user.subnets)}
	if slices.ContainsFunc(own, func(set subnetSet) bool { return a.blockAtEnd(user, set) }) {
		return true
	}
	// The cloud can launch a node in another zone, but a pod may be tied to one.
	for z := range user.zoneCount() {
		if a.onlyPlaces[groupZone{user.nodeGroup, z}] && a.blockAtEnd(user, newSubnetSet(user.subnetsIn(z))) {
			return true
		}
	}
	return slices.ContainsFunc(own, func(set subnetSet) bool { return a.blockOnTheWay(user, set) })
}

func (u *addressUser) zoneCount() int {
	if len(u.templatesByType) == 0 {
		return 0
	}
	return len(u.templatesByType[0])
}

func (u *addressUser) subnetsIn(z int) []cluster.Subnet {
	name := zone(u.templatesByType[0][z])
	return lists.Filter(u.subnets, func(subnet cluster.Subnet) bool { return subnet.Zone == name || subnet.Zone == "" })
}

// inBlocks returns how many addresses a node takes for so many pods.
func inBlocks(pods, block int) int {
	if block == 0 {
		return 0
	}
	return (pods + block - 1) / block * block
}

func (a *addressCheck) blockAtEnd(user *addressUser, set subnetSet) bool {
	shortage, known := a.shortages[set.String()]
	if !known {
		shortage = a.shortageAtEnd(set)
		a.shortages[set.String()] = shortage
	}
	if shortage != "" {
		user.findings.add(v1.NoAddresses, user.Name, 0, shortage, user.Network.Fix)
	}
	return shortage != ""
}

// shortageAtEnd says why some subnets cannot hold the nodes and pods that can be nowhere else, or returns "".
func (a *addressCheck) shortageAtEnd(set subnetSet) string {
	var nodes, forNodes, daemonPods, forDaemonPods, held int
	for _, g := range a.groups {
		held += set.heldByAll(g.removed)
	}
	var blocks []int
	for _, user := range a.users {
		if user.Network.PodBlock > 0 {
			blocks = append(blocks, user.Network.PodBlock)
		}
		if set.covers(user.nodeSubnets) {
			nodes, forNodes = nodes+user.launches, forNodes+user.launches*user.Network.PerNode
		}
		if set.covers(user.subnets) {
			daemonPods += user.launches * user.daemonPods
			forDaemonPods += user.launches * inBlocks(user.daemonPods, user.Network.PodBlock)
		}
	}
	needed := func(pods int) int {
		if len(blocks) == 0 {
			return forNodes
		}
		return forNodes + max(forDaemonPods, inBlocks(daemonPods+pods, slices.Min(blocks)))
	}
	available := set.free() + held
	if needed(len(a.pods)) <= available {
		return ""
	}
	pods := a.countWithoutOtherNode(lists.Filter(a.pods, func(p *affectedPod) bool { return a.confined(p, set) }))
	if needed(pods) <= available {
		return ""
	}
	what := plural.Count(nodes, "new node")
	switch {
	case nodes == 0:
		what = plural.Count(daemonPods+pods, "pod")
	case daemonPods+pods > 0:
		what += " and " + plural.Count(daemonPods+pods, "pod")
	}
	message := fmt.Sprintf("needs at least %s for %s, with %d free in %s", addresses(needed(pods)), what, set.free(), set)
	if held > 0 {
		message += fmt.Sprintf(" and at most %d to come back from old nodes", held)
	}
	return message
}

func addresses(n int) string {
	if n == 1 {
		return "1 address"
	}
	return fmt.Sprint(n, " addresses")
}

// confined reports whether a pod would take an address of the set on every new node that it matches. No
// autoscaler helps, since a pod that waits for an address has been scheduled.
func (a *addressCheck) confined(p *affectedPod, set subnetSet) bool {
	launched := lists.Filter(p.growthZones, func(at groupZone) bool { return at.group.launchCount > 0 })
	return len(launched) > 0 && all(launched, func(at groupZone) bool {
		user := a.byGroup[at.group]
		return user != nil && user.Network.PodBlock > 0 && set.covers(user.subnetsIn(at.zone))
	})
}

// countWithoutOtherNode counts the pods that are left once the nodes that stay are full.
func (a *addressCheck) countWithoutOtherNode(pods []*affectedPod) (left int) {
	for _, p := range pods {
		if node := a.sim.Find(p.Pod); node != nil {
			a.sim.Place(p.Pod, node)
		} else {
			left++
		}
	}
	for _, p := range pods {
		a.sim.Unplace(p.Pod)
	}
	return left
}

// peak returns how many more nodes than now the group has at the most, and how many of those are its surge.
func (u *addressUser) peak() (extra, surge int) {
	// A roll's first node is replaced by itself, so the surge is for the others.
	surge = min(u.Removal.MaxSurge, max(len(u.removed)-1, 1), len(u.removed))
	if u.Removal.CloudDrain != (CloudDrain{}) {
		surge = min(surge, 1) // The cloud has a surge of its own.
	}
	extra = u.launches - len(u.removed) + surge
	begun := len(u.kept)+u.Network.Joining > 0
	if surge > 0 && !begun {
		extra = max(extra, 1)
	}
	return min(extra, u.launches), surge
}

// leastPerNode is what one new node takes of some subnets, once it has begun to run pods.
func (u *addressUser) leastPerNode(set subnetSet) int {
	if !set.covers(u.subnets) {
		return u.Network.PerNode
	}
	return u.Network.PerNode + inBlocks(max(u.daemonPods, min(u.movingPods, 1)), u.Network.PodBlock)
}

// blockOnTheWay reports nodes that must be launched before the old ones have given their addresses back.
func (a *addressCheck) blockOnTheWay(user *addressUser, set subnetSet) bool {
	nodes, surge := user.peak()
	if nodes <= 0 {
		return false
	}
	each := user.leastPerNode(set)
	needed, available := nodes*each, set.free()
	for _, g := range a.groups {
		other := a.byGroup[g]
		launchesHere := other != nil && set.covers(other.nodeSubnets)
		switch {
		case g == user.nodeGroup:
		// Groups that only grow go first, and those that are deleted go last. The others may go in any order.
		case launchesHere && len(g.removed) == 0:
			needed += other.launches * other.leastPerNode(set)
		case g.Scaling.Count > 0 && (!launchesHere || g.launchCount < len(g.removed)):
			available += set.heldByAll(g.removed)
		}
	}
	// Where a node takes a fixed block, the first replacement may leave a part of the old one's over for the rest.
	if nodes > 1 && len(user.removed) > 1 && user.Network.PodBlock == 0 && each <= available {
		available += max(set.heldBy(user.removed[0])-each, 0)
	}
	if needed <= available {
		return false
	}
	message := fmt.Sprintf("needs at least %s for %s before old ones give theirs back, with %d free in %s",
		addresses(needed), plural.Count(nodes, "new node"), set.free(), set)
	if needed > nodes*each {
		message += "; that includes the pools that grow there first"
	}
	fix := user.Network.Fix
	if needed-min(surge, nodes)*each <= available {
		fix = "lower rollout.maxSurge; or " + fix
	}
	user.findings.add(v1.NoAddresses, user.Name, 0, message, fix)
	return true
}

// warnIfTight reports the zones that cannot hold their even share of the nodes, with an even share of the pods and the usual reserve.
func (u *addressUser) warnIfTight() {
	network := u.Network
	pods := u.daemonPods + (u.movingPods+u.launchCount-1)/u.launchCount
	each := network.PerNode + inBlocks(pods, network.PodBlock) + network.Spare
	for z := range u.zoneCount() {
		subnets := u.subnetsIn(z)
		if len(subnets) == 0 || subnets[0].Zone == "" {
			continue
		}
		set, launched := newSubnetSet(subnets), u.distributions[0].initial[z]
		replaced := len(lists.Filter(u.removed, func(node *corev1.Node) bool { return set.heldBy(node) > 0 }))
		surge := (u.Removal.MaxSurge + u.zoneCount() - 1) / u.zoneCount()
		nodes := min(launched, max(launched-replaced, 0)+surge) - network.Joining
		if nodes*each > set.free() {
			message := fmt.Sprintf("may run out of addresses in %s: it would take about %d for %s, with %d free in %s",
				subnets[0].Zone, nodes*each, plural.Count(nodes, "new node"), set.free(), set)
			u.findings.add(v1.NotSimulated, u.Name, 0, message, network.Fix)
		}
	}
}
