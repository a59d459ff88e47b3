package planner

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/impact"
	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/source/growth"
)

// This file gathers what the check must know of the new machines, besides their template nodes.

// nodes returns those of the Operation's running instances.
func (op *Operation) nodes() []*corev1.Node {
	var nodes []*corev1.Node
	for _, instance := range op.AllInstances() {
		if node := op.Cluster.Node(instance); node != nil {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// desiredInCluster returns Desired with what the check has learnt of the cluster's plugins.
func (op *Operation) desiredInCluster() backend.Desired {
	want := *op.Desired
	want.Plugins = op.plugins
	return want
}

// newNodes is how many more nodes the Operation asks for. Those that the cloud owes the pool already are not its doing.
func (op *Operation) newNodes() int {
	switch {
	case op.Desired == nil || op.Deferred || op.Action == plan.None || op.Strategy == plan.Rollback:
		return 0
	case op.Live() == nil:
		return op.Growth
	default:
		return min(op.Growth, op.Desired.Count-op.Live().Count)
	}
}

func (p *Planner) network(ctx context.Context, op *Operation, leaving []backend.PoolNode) (cluster.Network, error) {
	reader, ok := p.readers[op.Doc.Identity().Place].(backend.NetworkReader)
	if !ok {
		return cluster.Network{}, nil
	}
	network, err := reader.Network(ctx, op.desiredInCluster(), leaving)
	return network, About(op.Doc, err)
}

// addNetworks gives one to each change that launches nodes.
func (p *Planner) addNetworks(ctx context.Context, ops []*Operation, changes []impact.NodeGroupChange) error {
	var leaving []backend.PoolNode
	for _, op := range ops {
		if op.Remove > 0 {
			leaving = append(leaving, op.poolNodes()...) // Which of them a shrink takes is not settled yet.
		}
	}
	for i, op := range ops {
		if !op.ReplacesNodes() && op.newNodes() <= 0 {
			continue
		}
		network, err := p.network(ctx, op, leaving)
		if err != nil {
			return err
		}
		network.Joining = len(op.AllInstances()) - len(changes[i].Nodes)
		changes[i].Network, op.addressesChecked = network, true
	}
	return nil
}

// poolNodes returns the Operation's nodes with the live pools that they belong to.
func (op *Operation) poolNodes() []backend.PoolNode {
	var nodes []backend.PoolNode
	for _, pool := range op.LivePools() {
		for _, instance := range pool.Instances {
			if node := op.Cluster.Node(instance); node != nil {
				nodes = append(nodes, backend.PoolNode{Node: node, Pool: pool.Pool()})
			}
		}
	}
	return nodes
}

// checkGrowth finds the pools that have no addresses to grow into, among those whose workloads were not checked.
func (p *Planner) checkGrowth(ctx context.Context, ops []*Operation) error {
	var growing []*Operation
	var changes []impact.NodeGroupChange
	for _, op := range ops {
		if op.addressesChecked || op.newNodes() <= 0 || op.Remove > 0 {
			continue
		}
		network, err := p.network(ctx, op, nil)
		if err != nil {
			return err
		}
		change := impact.NodeGroupChange{Name: op.findingObject(), Scaling: impact.Scaling{Count: op.newNodes()}, Network: network}
		growing, changes = append(growing, op), append(changes, change)
	}
	for i, result := range impact.CheckGrowth(changes) {
		growing[i].Impact.Findings = slices.Insert(growing[i].Impact.Findings, 0, result.Findings...)
	}
	return nil
}

// checkWithImages judges the changes beside the groups that autoscalers may grow, and reports on the changes alone.
func (p *Planner) checkWithImages(ctx context.Context, snapshot *cluster.Snapshot, changes []impact.NodeGroupChange) impact.Report {
	groups := growth.Add(snapshot, changes)
	checker := impact.Checker{Snapshot: snapshot, ReadImages: p.request.ReadImages}
	return checker.Check(ctx, groups)[:len(changes)]
}

// narrowHopLimit keeps the backend's finding only if some pod on the pool is off the host's network, and names its workload.
// A role of its own does not clear a pod, since many ask the metadata service for their region or VPC.
func (op *Operation) narrowHopLimit(pods []*cluster.Pod) {
	at := slices.IndexFunc(op.Impact.Findings, func(finding impact.Finding) bool { return finding.Code == v1.LowerHopLimit })
	if at < 0 {
		return
	}
	onPool, exposed := map[string]bool{}, []string{}
	for _, node := range op.nodes() {
		onPool[node.Name] = true
	}
	for _, pod := range pods {
		if onPool[pod.NodeName] && !pod.Spec.HostNetwork && !cluster.PodFinished(pod) {
			exposed = append(exposed, cluster.Workload(pod))
		}
	}
	slices.Sort(exposed)
	exposed = slices.Compact(exposed)
	switch len(exposed) {
	case 0:
		op.Impact.Findings = slices.Delete(op.Impact.Findings, at, at+1)
	case 1:
		op.Impact.Findings[at].Message += "; " + exposed[0] + " is off the host's network"
	default:
		op.Impact.Findings[at].Message += fmt.Sprintf("; %s and %d more are off the host's network", exposed[0], len(exposed)-1)
	}
}
