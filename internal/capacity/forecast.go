package capacity

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/impact"
	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/plural"
)

// This file has the ways to tell what pods will request of each machine.

// Simulate returns the machines of some groups of one cluster, with the pods that move where the scheduler would put them.
// AddGrowth returns the changes as autoscalers widen them, followed by the other groups that those may grow.
func Simulate(s *cluster.Snapshot, groups []Group, addGrowth func(*cluster.Snapshot, []impact.NodeGroupChange) []impact.NodeGroupChange,
) []*plan.Machines {
	changes := make([]impact.NodeGroupChange, len(groups))
	for i, g := range groups {
		changes[i] = g.Change
	}
	changes = addGrowth(s, changes)
	forecasts, launches, changing := make([]*forecast, len(changes)), make([][]int, len(changes)), false
	for i, change := range changes {
		g := Group{Cloud: CloudOf(s.Nodes)}
		if i < len(groups) {
			g = groups[i]
			g.Autoscaled = g.Autoscaled || change.Scaling.Max > change.Scaling.Count || change.Scaling.SizedToPods != nil
		} else {
			g.Running = DescribeNamed(s.Nodes, change.Nodes, nil)
		}
		g.Change = change
		f := newForecast(g)
		forecasts[i], changes[i], launches[i] = f, f.Change, f.launches
		changes[i].Scaling.SizedToPods = preferringSpot(change.Scaling.SizedToPods)
		// The machines that are no nodes yet count against the group's maximum too.
		changes[i].Scaling.Max -= len(slices.DeleteFunc(slices.Clone(f.machines.After[:f.kept]), isNode))
		changing = changing || len(f.launches)+len(change.Removal.Nodes) > 0
	}
	if changing {
		end := impact.Settle(s, changes, launches)
		for i, f := range forecasts {
			f.settle(end.Arrived, end.Groups[i])
		}
	}
	machines := make([]*plan.Machines, len(groups))
	for i, f := range forecasts[:len(groups)] {
		f.addGrowthOf(forecasts[len(groups):])
		machines[i] = f.finish()
	}
	return machines
}

// addGrowthOf accounts for the nodes that autoscalers launch in the groups that the plan does not list.
func (f *forecast) addGrowthOf(others []*forecast) {
	if len(f.Change.Removal.Nodes) == 0 {
		return
	}
	var added []plan.Node
	known := true
	for _, other := range others {
		other.markSpot()
		added, known = append(added, other.machines.After[other.kept:]...), known && other.machines.AfterKnown
	}
	switch {
	case len(added) == 0:
	case f.WholeCluster:
		f.machines.After, f.machines.AfterKnown = append(f.machines.After, added...), f.machines.AfterKnown && known
		f.assume("autoscalers add " + plural.Count(len(added), "node") + " for pods that have no other place")
	default:
		f.assume("autoscalers add " + plural.Count(len(added), "node") + " to other groups, which the figures leave out")
	}
}

func isNode(machine plan.Node) bool { return machine.Name != "" }

func (f *forecast) settle(arrived map[string][]*cluster.Pod, end impact.GroupEndState) {
	m, sizes := f.machines, podSizes{}
	for i, machine := range m.After[:f.kept] {
		if machine.Requested != nil {
			m.After[i].Requested = new(machine.Requested.Plus(sizes.sum(arrived[machine.Name]...)))
		}
	}
	described := f.describeTemplates()
	for i, launched := range end.Launched {
		switch {
		case i < len(f.launches):
		case launched.Template < 0:
			m.After = append(m.After, f.describeNew(launched.Node))
			f.assume("new nodes are the cheapest that hold their pods, and are not consolidated")
		default:
			m.After = append(m.After, described[launched.Template])
		}
		m.After[f.kept+i].Requested = new(sizes.sum(launched.Pods...))
	}
	if added := len(end.Launched) - len(f.launches); added > 0 && f.Change.Scaling.SizedToPods == nil {
		f.assume(fmt.Sprintf("an autoscaler adds %s for pods that have no other place", plural.Count(added, "node")))
	}
	onlyLargest := f.ChoosesTypes && !f.keepsMix() && len(end.Launched) > 0
	m.AfterKnown = m.AfterKnown && !end.Unconfirmed && !onlyLargest
	f.leaveUnplaced(end.Unplaced)
}

func (f *forecast) leaveUnplaced(pods []*cluster.Pod) {
	f.machines.Unplaced = podSizes{}.sum(pods...)
	if len(f.machines.After) > 0 && f.machines.Unplaced != (plan.Amounts{}) {
		f.assume("the shares count " + plural.Count(len(pods), "pod") + " that no node has a place for")
	}
}

// Workloads is what is known of a cluster of which only the nodes and the pods were read.
type Workloads struct {
	Requests Requests
	nodes    []*corev1.Node
	// podsOn holds the pods that have not finished, by the name of their node.
	podsOn map[string][]*cluster.Pod
}

// WorkloadsOf indexes a cluster's pods.
func WorkloadsOf(nodes []*corev1.Node, pods []*cluster.Pod) *Workloads {
	w := &Workloads{Requests: RequestsOf(pods), nodes: nodes, podsOn: map[string][]*cluster.Pod{}}
	for _, pod := range pods {
		if !cluster.PodFinished(pod) {
			w.podsOn[pod.NodeName] = append(w.podsOn[pod.NodeName], pod)
		}
	}
	return w
}

// Estimate is Simulate without the scheduler. If w is nil or any node goes, it cannot tell what pods will request.
func Estimate(w *Workloads, groups []Group) []*plan.Machines {
	podsMove := slices.ContainsFunc(groups, func(g Group) bool {
		return slices.ContainsFunc(g.Running, func(machine plan.Node) bool { return machine.Removed })
	})
	machines := make([]*plan.Machines, len(groups))
	for i, g := range groups {
		f := newForecast(g)
		after := f.machines.After
		switch {
		case w == nil || podsMove:
			for j := range after {
				after[j].Requested = nil
			}
		case len(f.launches) > 0:
			requested := w.ofDaemonSets(g.Running)
			for j := f.kept; j < len(after); j++ {
				after[j].Requested = &requested
			}
		}
		machines[i] = f.finish()
	}
	return machines
}

// ofDaemonSets returns what a new node's own pods request: those of the DaemonSets that run on
// every Ready node of its group, or of the whole cluster if the group has none.
func (w *Workloads) ofDaemonSets(group []plan.Node) plan.Amounts {
	inGroup := map[string]bool{}
	for _, machine := range group {
		inGroup[machine.Name] = true
	}
	var own, all []map[string]*cluster.Pod
	for _, node := range w.nodes {
		daemons := map[string]*cluster.Pod{}
		for _, pod := range w.podsOn[node.Name] {
			if cluster.ControlledBy(pod, "DaemonSet") {
				daemons[cluster.Workload(pod)] = pod
			}
		}
		switch {
		case !cluster.NodeReady(node):
		case inGroup[node.Name]:
			own = append(own, daemons)
		case len(daemons) > 0: // A virtual node runs none.
			all = append(all, daemons)
		}
	}
	if len(own) == 0 {
		own = all
	}
	var sum plan.Amounts
	for _, first := range own[:min(len(own), 1)] {
		for workload, pod := range first {
			if !slices.ContainsFunc(own, func(daemons map[string]*cluster.Pod) bool { return daemons[workload] == nil }) {
				sum = sum.Plus(podSizes{}.sum(pod))
			}
		}
	}
	return sum
}

// LikeForLike returns the machines of a group each of whose nodes hands its pods to a new one like it, if the group can launch any.
func (w *Workloads) LikeForLike(g Group) *plan.Machines {
	f := &forecast{Group: g, machines: &plan.Machines{Before: g.Running, AfterKnown: true, Autoscaled: g.Autoscaled}}
	var unplaced []*cluster.Pod
	for _, machine := range g.Running {
		if g.Change.Scaling.Count == 0 {
			unplaced = append(unplaced, slices.DeleteFunc(slices.Clone(w.podsOn[machine.Name]), staysWithNode)...)
			continue
		}
		machine.Name, machine.Removed = "", false
		f.machines.After = append(f.machines.After, machine)
	}
	if g.Change.Scaling.SizedToPods != nil {
		f.assume("new nodes are like the present ones, though their autoscaler may choose others")
	}
	f.leaveUnplaced(unplaced)
	f.assumeOnDemand()
	return f.machines
}

func staysWithNode(pod *cluster.Pod) bool {
	return !cluster.MustEvict(pod) || cluster.Unmanaged(pod) || cluster.NodeAgent(pod)
}
