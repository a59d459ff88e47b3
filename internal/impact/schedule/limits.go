package schedule

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// NodeCount is the name of a limit on the number of nodes.
const NodeCount corev1.ResourceName = "nodes"

// Limits bound the total capacity of some nodes. A node counts for as long as it is in the cluster.
type Limits struct {
	cluster *Cluster
	names   []corev1.ResourceName
	totals  []int64
	present []countedNode
	// launched is pruned of the nodes that have been removed, since those never come back.
	launched []countedNode
	// anyCount lifts the limit on NodeCount.
	anyCount bool
}

type countedNode struct {
	node     *Node
	capacity []int64
	// untilCordoned says that its share passes to its replacement as its drain begins.
	untilCordoned bool
}

// NewLimits returns limits that no node counts against yet.
func (c *Cluster) NewLimits(totals corev1.ResourceList) *Limits {
	l := &Limits{cluster: c, names: slices.Sorted(maps.Keys(totals))}
	for _, name := range l.names {
		l.totals = append(l.totals, limitAmount(name, totals[name]))
	}
	return l
}

// Count adds a node that runs already. One that the autoscaler itself replaces stops counting once it is cordoned.
func (l *Limits) Count(n *Node, replaced bool) {
	l.present = append(l.present, countedNode{n, l.capacityOf(n.Object), replaced})
}

func (l *Limits) capacityOf(node *corev1.Node) []int64 {
	capacity := make([]int64, len(l.names))
	for i, name := range l.names {
		quantity, has := node.Status.Capacity[name]
		if !has {
			quantity = node.Status.Allocatable[name]
		}
		capacity[i] = limitAmount(name, quantity)
		if name == NodeCount {
			capacity[i] = 1
		}
	}
	return capacity
}

func limitAmount(name corev1.ResourceName, quantity resource.Quantity) int64 {
	const most = 1 << 50 // Beyond any real amount of CPU, and short of overflowing in thousandths.
	if name == corev1.ResourceCPU {
		return int64(min(quantity.AsApproximateFloat64(), most)*1000 + 0.5)
	}
	return int64(min(quantity.AsApproximateFloat64(), most*1000))
}

// record counts a node that has been launched, or counts it anew.
func (l *Limits) record(n *Node) {
	if len(l.names) > 0 {
		l.launched = slices.DeleteFunc(l.launched, func(counted countedNode) bool { return counted.node == n || !l.cluster.has(counted.node) })
		l.launched = append(l.launched, countedNode{node: n, capacity: l.capacityOf(n.Object)})
	}
}

// left returns what remains of each limit without one node, which may be nil.
func (l *Limits) left(without *Node) []int64 {
	if len(l.names) == 0 {
		return nil
	}
	left := slices.Clone(l.totals)
	for _, nodes := range [][]countedNode{l.present, l.launched} {
		for _, counted := range nodes {
			n := counted.node
			if n == without || !l.cluster.has(n) || (counted.untilCordoned && n.Object.Spec.Unschedulable) {
				continue
			}
			for i, amount := range counted.capacity {
				left[i] -= amount
			}
		}
	}
	if l.anyCount {
		left[slices.Index(l.names, NodeCount)] = 1
	}
	return left
}

// BeginBatch lifts a limit on nodes until EndBatch, unless it has been reached: Karpenter tests it only before each batch of pods.
// Remains picks the nodes that have been removed from the cluster, but would still be there at that time.
func (l *Limits) BeginBatch(remains func(*corev1.Node) bool) {
	i := slices.Index(l.names, NodeCount)
	if i < 0 {
		return
	}
	left := l.left(nil)[i]
	for _, counted := range l.present {
		if !l.cluster.has(counted.node) && remains(counted.node.Object) {
			left--
		}
	}
	l.anyCount = left > 0
}

// EndBatch counts every node again.
func (l *Limits) EndBatch() { l.anyCount = false }
