package planner

import (
	"cmp"
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/capacity"
	"github.com/poolwright/poolwright/internal/catalog"
	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/impact"
	"github.com/poolwright/poolwright/internal/parallel"
	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/source/growth"
)

// This file says how large and how full the pools of a finished plan are. What cannot be read is left out, and is no error.

// checkedChange is an Operation as the workload check judged it.
type checkedChange struct {
	impact.NodeGroupChange
	snapshot *cluster.Snapshot
}

// AddCapacity gives the plan of some Operations its machines and capacities, if the request asks for them.
func (p *Planner) AddCapacity(ctx context.Context, ops []*Operation, made *plan.Plan) {
	if !p.request.Capacity {
		return
	}
	byCluster, resources := map[string][]*Operation{}, map[v1.Identity]*plan.Resource{}
	for _, op := range OfKind(ops, v1.KindWorkerPool) {
		if op.Desired == nil && op.Action == plan.None {
			continue // It is gone already, or was only looked at for a rollout to take back.
		}
		id := op.Cluster.ID
		if op.Unreachable != nil || op.NoDrain {
			id = "unread"
		}
		byCluster[id] = append(byCluster[id], op)
	}
	for i, r := range made.Resources {
		resources[r.Identity()] = &made.Resources[i]
	}
	_ = parallel.Each(slices.Collect(maps.Values(byCluster)), func(together []*Operation) error {
		for i, machines := range p.machinesOf(ctx, together) {
			resource := resources[together[i].Doc.Identity()]
			resource.Machines, resource.Capacity = machines, capacity.Of(machines)
		}
		return nil
	})
	made.Capacity = capacity.Total(made)
}

// machinesOf is for the Operations of one cluster, or for those that have none.
func (p *Planner) machinesOf(ctx context.Context, ops []*Operation) []*plan.Machines {
	snapshot, workloads := readWorkloads(ctx, ops)
	var requests capacity.Requests
	if workloads != nil {
		requests = workloads.Requests
	}
	groups, _ := parallel.Map(ops, func(op *Operation) (capacity.Group, error) { return p.capacityGroup(ctx, op, requests), nil })
	if snapshot == nil {
		return capacity.Estimate(workloads, groups)
	}
	return capacity.Simulate(snapshot, groups, growth.Add)
}

// readWorkloads returns the snapshot if the check has read all of one. Otherwise it reads only the pods, and
// takes no more from a stored snapshot, so that the figures are the same. Workloads is nil if they cannot be read.
func readWorkloads(ctx context.Context, ops []*Operation) (*cluster.Snapshot, *capacity.Workloads) {
	c := ops[0].Cluster
	if ops[0].Unreachable != nil || ops[0].NoDrain {
		return nil, nil
	}
	if i := slices.IndexFunc(ops, func(op *Operation) bool { return op.affectsPods() && op.Strategy != plan.Rollback }); i >= 0 {
		if ops[i].checked == nil {
			return nil, nil
		}
		s := ops[i].checked.snapshot
		return s, capacity.WorkloadsOf(s.Nodes, s.Pods)
	}
	pods, err := c.readPods(ctx)
	if err != nil {
		return nil, nil
	}
	return nil, capacity.WorkloadsOf(c.nodes, pods)
}

func (c *Cluster) readPods(ctx context.Context) ([]*cluster.Pod, error) {
	if !c.stored {
		return c.Client.Pods(ctx)
	}
	s, err := c.snapshot()
	return s.Pods, err
}

func (p *Planner) capacityGroup(ctx context.Context, op *Operation, requests capacity.Requests) capacity.Group {
	g := capacity.Group{Change: op.leftAsItIs(), Unknown: op.Strategy == plan.Rollback}
	g.Cloud, g.Region = catalog.PlaceOf(op.Doc.(*v1.WorkerPool))
	size := op.Spec().Size
	g.Autoscaled = op.Desired != nil && size.Autoscaling != nil && *size.Autoscaling

	remove, keep := op.Retiring, op.Instances
	switch {
	case op.Deferred:
		remove, keep = nil, op.AllInstances()
	case op.checked != nil:
		g.Change = op.checked.NodeGroupChange
		remove, keep = op.partition(op.checked.snapshot.Pods)
	case op.Desired != nil:
		g.Change = op.nodeGroupChange(&cluster.Snapshot{})
		remove, keep = op.partition(nil)
	}
	if op.Desired == nil || op.Strategy == plan.Unchanged {
		g.Change.Scaling.Count = len(keep) // What the cloud owes the pool is not the plan's doing.
	}
	if op.Desired != nil && !op.Deferred {
		g.Spot, g.BilledBy = capacity.SpotShareOf(&op.Desired.Pool().Spec), capacity.BilledBy(op.Desired.Pool())
		if g.Change.Templates == nil && g.Change.Scaling.Count > len(keep) {
			if templates, err := p.TemplateNodes(ctx, op); err == nil {
				g.Change.Templates = templates
			}
		}
		hasNoType := func(t corev1.Node) bool { return t.Labels[corev1.LabelInstanceTypeStable] == "" }
		g.ChoosesTypes = slices.ContainsFunc(g.Change.Templates, hasNoType)
		unlabelled := len(g.Change.Templates) > 0 && !capacity.SaysIfSpot(g.Change.Templates[0].Labels)
		g.SpotUnknown = g.Spot == nil && unlabelled && len(op.AllInstances()) == 0
		if g.ChoosesTypes {
			g.Change.SameTypes = !slices.ContainsFunc(op.Desired.Changes, func(c backend.Change) bool { return c.Path == "machineTypes" })
		}
	}
	g.Running = op.runningMachines(remove, g.Change.Templates, requests)
	return g
}

// runningMachines describes the instances of all the Operation's pools. The cloud says what each is, and its node how large.
func (op *Operation) runningMachines(removed []backend.Instance, templates []corev1.Node, requests capacity.Requests) []plan.Node {
	going, sizes := map[string]bool{}, map[string]plan.Amounts{}
	for _, instance := range removed {
		going[instance.ID] = true
	}
	for _, node := range slices.Concat(pointers(templates), op.nodes()) {
		if described := capacity.Describe(node, nil); described.Allocatable != (plan.Amounts{}) {
			sizes[described.MachineType] = described.Allocatable
		}
	}
	var all []plan.Node
	for _, live := range op.LivePools() {
		pool, instances := live.Pool(), backend.Active(live.Instances)
		machines, saysIfSpot := make([]plan.Node, len(instances)), make([]bool, len(instances))
		for i, instance := range instances {
			machine := &machines[i]
			if node := op.Cluster.Node(instance); node != nil {
				*machine, saysIfSpot[i] = capacity.Describe(node, requests), capacity.SaysIfSpot(node.Labels)
			} else {
				if _, known := sizes[instance.MachineType]; !known {
					// The cloud is not asked, so that a plan with no changes makes no further call.
					estimate := catalog.Estimate(pool, instance.MachineType, instance.Zone)
					sizes[instance.MachineType] = capacity.Describe(&estimate, nil).Allocatable
				}
				machine.Allocatable = sizes[instance.MachineType]
				// A machine in service may have joined, and got pods, since a snapshot was taken.
				if requests != nil && !(op.Cluster.stored && instance.State == backend.Running) {
					machine.Requested = &plan.Amounts{}
				}
			}
			machine.Cloud, machine.Region = catalog.PlaceOf(pool)
			machine.Zone, machine.MachineType = cmp.Or(instance.Zone, machine.Zone), cmp.Or(instance.MachineType, machine.MachineType)
			machine.Removed = going[instance.ID]
			capacity.AddBilling(machine, pool)
			if instance.CapacityType != "" {
				machine.Spot, saysIfSpot[i] = instance.CapacityType == v1.SpotCapacity, true
			}
		}
		if share := capacity.SpotShareOf(&pool.Spec); share != nil {
			share.Mark(machines, func(i int) bool { return saysIfSpot[i] })
		}
		all = append(all, machines...)
	}
	return all
}

func pointers(nodes []corev1.Node) []*corev1.Node {
	all := make([]*corev1.Node, len(nodes))
	for i := range nodes {
		all[i] = &nodes[i]
	}
	return all
}
