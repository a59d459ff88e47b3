package schedule

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

// OwnName is a label value in a template, which Add replaces with the node's name.
const OwnName = "<name>"

var cordonTaint = corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}

// Node is a node of the cluster.
type Node struct {
	// A search reads these of many nodes, so they lie together. free and allocatable are indexed by resource number, and are stored
	// in the arrays beside them if they fit.
	free               []int64
	cordoned           bool
	freeAmounts        [memory + 3]int64
	slot               int
	nonZero            nonZeroRequests
	allocatable        []int64
	allocatableAmounts [memory + 3]int64

	// Object is the node as it now stands. It must not be modified.
	Object *corev1.Node
	// zone and cordoned are copied from Object, which would otherwise have to be fetched.
	zone string
	// freeWhenDrained is what would be free with only DaemonSet and mirror pods left.
	freeWhenDrained []int64
	pods            []*Pod
	// ports and attached count the pods that use each port and each driver's disks.
	ports             map[corev1.ContainerPort]int
	attached          map[string]map[*disk]int
	limits            attachLimits
	daemonSetRefusals map[*appsv1.DaemonSet]*Reason
}

// Zone returns the value of the zone label.
func (n *Node) Zone() string { return n.zone }

// Pods returns the pods on the node.
func (n *Node) Pods() []*Pod { return slices.Clone(n.pods) }

// DaemonSetRefusal says why Add put no pod of a DaemonSet on the node. It is nil if it did put one.
func (n *Node) DaemonSetRefusal(set *appsv1.DaemonSet) *Reason { return n.daemonSetRefusals[set] }

// Node returns the node with a name, or nil.
func (c *Cluster) Node(name string) *Node { return c.byName[name] }

// Nodes returns the nodes that have not been removed.
func (c *Cluster) Nodes() []*Node {
	return slices.DeleteFunc(slices.Clone(c.slots), func(n *Node) bool { return n == nil })
}

// Add makes a node from a template's labels, taints and allocatable resources. It
// gets a name, the zone labels and attach limits of the cluster's storage
// drivers, and the DaemonSet pods that would run there.
func (c *Cluster) Add(template *corev1.Node) *Node {
	c.added++
	// No real node's name holds a space.
	n := c.insert(c.fromTemplate(template, fmt.Sprintf("new node %d", c.added)), c.storage.limitsFor(template))
	c.startDaemons(n)
	return n
}

func (c *Cluster) fromTemplate(template *corev1.Node, name string) *corev1.Node {
	node := *template
	node.Name, node.Labels = name, map[string]string{}
	for key, value := range template.Labels {
		if value == OwnName {
			value = name
		}
		node.Labels[key] = value
	}
	node.Labels[corev1.LabelHostname] = name
	c.storage.addDriverLabels(node.Labels)
	return &node
}

// remake turns a node that Add made into one from another template. It keeps its pods, but for the DaemonSets'.
func (c *Cluster) remake(n *Node, template *corev1.Node) {
	pods := n.pods
	for _, p := range pods {
		c.account(p, -1)
		p.node = nil
	}
	c.unindex(n)
	*n = Node{Object: c.fromTemplate(template, n.Object.Name), slot: n.slot, limits: c.storage.limitsFor(template)}
	n.setAllocatable(c.resources.allocatable(template))
	c.index(n)
	c.startDaemons(n)
	for _, p := range pods {
		if !c.isNewDaemon(p) {
			c.Place(p, n)
		}
	}
}

func (c *Cluster) has(n *Node) bool { return c.slots[n.slot] == n }

// Remove evicts a node's pods and takes it out of the cluster. Only Restore may use the node again.
func (c *Cluster) Remove(n *Node) {
	for _, p := range n.Pods() {
		c.Evict(p)
	}
	c.unindex(n)
	c.open.put(n.slot, false)
	c.slots[n.slot] = nil
	c.freeSlots = append(c.freeSlots, n.slot)
	delete(c.byName, n.Object.Name)
}

// Restore brings back a node that was removed, open and with no pods, as the given object.
func (c *Cluster) Restore(n *Node, object *corev1.Node) {
	n.Object = object
	c.occupySlot(n)
}

// Relabel replaces all of a node's labels and taints. Its pods stay.
func (c *Cluster) Relabel(n *Node, labels map[string]string, taints []corev1.Taint) {
	node := *n.Object
	node.Labels, node.Spec.Taints = labels, taints
	c.replace(n, &node)
}

// Cordon marks a node as unschedulable, with the taint that follows.
func (c *Cluster) Cordon(n *Node) {
	node := *n.Object
	node.Spec.Unschedulable = true
	node.Spec.Taints = append(slices.Clip(node.Spec.Taints), cordonTaint)
	c.replace(n, &node)
}

// Close keeps further pods off a node, whatever they tolerate. The node and
// its pods still count for affinity and spread.
func (c *Cluster) Close(n *Node) { c.open.put(n.slot, false) }

// IsOpen reports whether a node has not been closed.
func (c *Cluster) IsOpen(n *Node) bool { return c.open.has(n.slot) }

func (c *Cluster) insert(node *corev1.Node, limits attachLimits) *Node {
	n := &Node{Object: node, limits: limits}
	n.setAllocatable(c.resources.allocatable(node))
	c.occupySlot(n)
	return n
}

// setAllocatable takes a node that has no pods.
func (n *Node) setAllocatable(amounts []int64) {
	n.allocatable, n.free, n.freeWhenDrained = append(n.allocatableAmounts[:0], amounts...), append(n.freeAmounts[:0], amounts...), amounts
}

func (c *Cluster) occupySlot(n *Node) {
	n.slot = len(c.slots)
	if last := len(c.freeSlots) - 1; last >= 0 {
		n.slot, c.freeSlots = c.freeSlots[last], c.freeSlots[:last]
		c.slots[n.slot] = n
	} else {
		c.slots = append(c.slots, n)
	}
	c.byName[n.Object.Name] = n
	c.open.put(n.slot, true)
	c.index(n)
}

// replace counts a node's pods out of its old domains and into its new ones.
func (c *Cluster) replace(n *Node, node *corev1.Node) {
	for _, p := range n.pods {
		c.account(p, -1)
	}
	c.unindex(n)
	n.Object = node
	c.index(n)
	for _, p := range n.pods {
		c.account(p, 1)
	}
}

func (c *Cluster) index(n *Node) {
	n.cordoned, n.zone = n.Object.Spec.Unschedulable, n.Object.Labels[corev1.LabelTopologyZone]
	for _, t := range c.topologies {
		t.add(n)
	}
	for _, f := range c.filters {
		f.evaluate(n)
	}
	for _, s := range c.scopes {
		s.add(n)
	}
	c.search.changed(n)
}

// unindex leaves the filters alone: they are evaluated again when the slot is next filled.
func (c *Cluster) unindex(n *Node) {
	for _, s := range c.scopes {
		s.remove(n)
	}
	for _, t := range c.topologies {
		t.remove(n)
	}
	c.search.changed(n)
}
