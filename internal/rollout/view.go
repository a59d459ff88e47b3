package rollout

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/health"
	"github.com/poolwright/poolwright/internal/hint"
	"github.com/poolwright/poolwright/internal/lists"
	"github.com/poolwright/poolwright/internal/rollout/checkpoint"
)

// view is the rollout at the start of one pass.
type view struct {
	checkpoint checkpoint.Checkpoint
	// desired is the cloud's count for To, withoutSurge is that less our surge, and target is what it is to be.
	desired, withoutSurge, target int
	// active are the instances not yet terminated. Each is either outdated, and so to be replaced, or current.
	active, outdated, current []backend.Instance
	// new are the current instances that this rollout has launched.
	new []backend.Instance
	// from holds the pool of each instance that is not To's.
	from map[string]backend.NodeGroup

	nodes map[string]Node
	// usable holds what the gate says of each new instance. Its node counts as Ready only once that passes.
	usable map[string]health.Result
	// drainGate is the gate that keeps the next drain from starting.
	drainGate    health.Result
	canaryPassed bool
	// windowClosed is nil if drains could start when the pass began.
	windowClosed *WindowClosed
	signature    signature
}

func (r *run) observe(ctx context.Context) (view, error) {
	status, err := observeInRollout(ctx, r.To)
	if err != nil {
		return view{}, err
	}
	v := view{checkpoint: *status.Checkpoint, desired: status.Desired, from: map[string]backend.NodeGroup{}}
	if err := r.followSchedule(ctx, v.checkpoint.Since); err != nil {
		return view{}, err
	}
	v.windowClosed = CheckWindow(r.Gates.Window)
	v.withoutSurge = v.checkpoint.WithoutSurge(v.desired)
	v.target = r.Size.Target(max(v.withoutSurge, r.MinCount))
	instances := status.Instances
	for _, group := range r.From {
		old, err := group.Observe(ctx)
		if err != nil {
			return view{}, err
		}
		for _, instance := range r.stillActive(old.Instances) {
			instances, v.from[instance.ID] = append(instances, instance), group
		}
	}
	v.active = r.stillActive(instances)
	if r.Record.Old == nil && r.Record.store == nil {
		r.Record.Old = append([]string{}, backend.IDs(v.active)...)
	}
	for _, instance := range v.active {
		switch {
		case instance.State == backend.Standby:
			return view{}, hint.Retry.Errorf("%s is in standby, outside the pool's count; return it to service or detach it", instance.ID)
		case v.from[instance.ID] != nil || (r.Replace != nil && r.Replace(instance)) || r.newNodes.failed(instance):
			v.outdated = append(v.outdated, instance)
		case v.target == 0 || slices.Contains(r.Record.Old, instance.ID):
			v.current = append(v.current, instance)
		default:
			v.current, v.new = append(v.current, instance), append(v.new, instance)
		}
	}
	v = r.withCluster(v)
	v.signature = r.signature(v)
	r.track(v)
	r.learnLabels(v)
	v.canaryPassed = r.canaryPassed(v)
	if status.Rebalances && v.canaryPassed && !r.Gates.StopAfterCanary {
		r.balanceZones(&v)
	}
	return v, nil
}

func (r *run) stillActive(instances []backend.Instance) []backend.Instance {
	return lists.Filter(backend.Active(instances), func(i backend.Instance) bool { return !r.terminated[i.ID] })
}

// withCluster returns the view with what the cluster's cache says now.
func (r *run) withCluster(v view) view {
	v.nodes, v.usable = map[string]Node{}, map[string]health.Result{}
	for _, instance := range v.active {
		node := r.Cluster.Node(instance)
		node.Ready = node.Ready && instance.State == backend.Running
		node.DrainBlocked = node.DrainBlocked || slices.Contains(r.Spared, node.Name)
		v.nodes[instance.ID] = node
	}
	shrinks := v.withoutSurge > v.target // The plan has then chosen among all the nodes, and judged its choice.
	for _, instance := range v.new {
		node := v.nodes[instance.ID]
		v.usable[instance.ID] = r.usable(instance, node)
		node.Ready, node.Surge = v.usable[instance.ID].Passed(), r.Record.Replacing && !shrinks
		v.nodes[instance.ID] = node
	}
	r.monitor.Observe(v.names(v.new))
	// A drained node is kept until its workloads are back, which holds up the next drain by itself.
	draining := v.names(r.drains.instances())
	gone := func(node string) bool { return !slices.Contains(draining, node) }
	v.drainGate = health.Worse(r.monitor.Recovered(gone, v.names(v.ready(r.drains.instances()))...), r.monitor.NewPodsStable())
	return v
}

// signature sums up all that a pass would act on in the cluster.
type signature string

func (r *run) signature(v view) signature {
	var nodes []bool
	for _, instance := range v.active {
		node := v.nodes[instance.ID]
		nodes = append(nodes, node.Name != "", node.Ready, node.DaemonsStarting)
	}
	for _, d := range r.drains.list {
		nodes = append(nodes, r.recovered(v, d).Passed())
	}
	gates := []health.State{v.drainGate.State, r.monitor.NewPods().State}
	if !r.sizeReached.IsZero() {
		gates = append(gates, r.monitor.AllRecovered(r.sizeReached).State)
	}
	return signature(fmt.Sprint(nodes, gates, len(r.monitor.Unschedulable()) > 0))
}

// track records what later passes need to know of this one.
func (r *run) track(v view) {
	firstPass := r.maxSurge+r.maxUnavailable == 0
	if firstPass {
		r.maxSurge, r.maxUnavailable = r.Settings.Limits(max(v.target, v.withoutSurge, r.Record.Count))
	}
	for _, instance := range v.active {
		if _, seen := r.firstSeen[instance.ID]; !seen {
			r.firstSeen[instance.ID] = time.Now()
		}
	}
	r.trackNewNodes(v, firstPass)
}

func (v view) ready(instances []backend.Instance) []backend.Instance {
	return lists.Filter(instances, func(i backend.Instance) bool { return v.nodes[i.ID].Ready })
}

// names returns those of the instances' nodes.
func (v view) names(instances []backend.Instance) []string {
	var names []string
	for _, instance := range instances {
		if name := v.nodes[instance.ID].Name; name != "" {
			names = append(names, name)
		}
	}
	return names
}

func (v view) isSelf(instance backend.Instance) bool { return v.nodes[instance.ID].Self }

// total is how many instances there are to be for now, in all the pools.
func (v view) total() int { return v.desired + len(v.from) }

// unlaunched is how many instances the cloud has been asked for, and does not list yet.
func (v view) unlaunched() int { return max(v.total()-len(v.active), 0) }

// launching reports whether more usable nodes are on their way.
func (v view) launching() bool {
	return v.unlaunched() > 0 || len(v.ready(v.current)) < len(v.current)
}

func (v view) atTarget() bool {
	return len(v.outdated) == 0 && v.desired == v.target && len(v.current) == v.target && !v.launching()
}
