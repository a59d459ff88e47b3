package status

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/kube"
	"github.com/poolwright/poolwright/internal/parallel"
	"github.com/poolwright/poolwright/internal/planner"
	"github.com/poolwright/poolwright/internal/source"
)

// Read returns the status of a planner's Operations. With all, it adds the node groups that no document names.
// What it cannot read is left out with a warning, so it fails only if the context ends.
func Read(ctx context.Context, p *planner.Planner, ops []*planner.Operation, all bool) (*Status, error) {
	status := &Status{}
	pools := map[*planner.Operation]*Pool{}
	for _, op := range ops {
		if op.Doc.Identity().Kind == v1.KindWorkerPool {
			pools[op] = poolOf(op)
			status.Pools = append(status.Pools, pools[op])
		} else {
			status.Dependencies = append(status.Dependencies, dependencyOf(op))
		}
	}
	clusters := clustersOf(planner.OfKind(ops, v1.KindWorkerPool))
	if all {
		findOthers(ctx, p, clusters)
	}
	var machines map[v1.Place]cloudReply
	var reads sync.WaitGroup
	reads.Go(func() { machines = askClouds(ctx, p, clusters) })
	for _, c := range clusters {
		reads.Go(func() { c.ask(ctx) })
	}
	reads.Wait()
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	for _, c := range clusters {
		c.describePools(pools, machines)
		c.describeOthers(machines[c.place()].Machines)
		status.Clusters = append(status.Clusters, &c.Cluster)
	}
	return status, nil
}

// ReadCluster returns the node groups of one cluster. It asks for its nodes, its pods and its version, and asks no cloud.
func ReadCluster(ctx context.Context, client *kube.Client) (*Status, error) {
	nodes, err := client.Nodes(ctx)
	if err != nil {
		return nil, err
	}
	c := &clusterView{Cluster: Cluster{Name: client.Name, Context: client.Name, Groups: []Group{}}, client: client}
	c.others = withoutSuperseded(nodes)
	c.ask(ctx)
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	c.describeOthers(backend.Machines{})
	return &Status{Clusters: []*Cluster{&c.Cluster}}, nil
}

// withHalfTheTime bounds a read that the status can do without, so that what else was read is still shown.
func withHalfTheTime(ctx context.Context) (context.Context, context.CancelFunc) {
	limit := 2 * time.Minute
	if deadline, has := ctx.Deadline(); has {
		limit = min(limit, time.Until(deadline)/2)
	}
	return context.WithTimeout(ctx, limit)
}

// cloudReply is what one place says of its machines, and why that is not all.
type cloudReply struct {
	backend.Machines
	err error
}

// askClouds asks each place once, for all of its clusters.
func askClouds(ctx context.Context, p *planner.Planner, clusters []*clusterView) map[v1.Place]cloudReply {
	ctx, cancel := withHalfTheTime(ctx)
	defer cancel()
	pools, others := map[v1.Place][]backend.Observed{}, map[v1.Place][]*corev1.Node{}
	for _, c := range clusters {
		for _, op := range c.ops {
			// A pool that is being replaced may be another backend's.
			for _, live := range op.LivePools() {
				pools[live.Object.Identity().Place] = append(pools[live.Object.Identity().Place], live)
			}
		}
		others[c.place()] = append(others[c.place()], c.others...)
	}
	places := slices.Collect(maps.Keys(others))
	for place := range pools {
		if !slices.Contains(places, place) {
			places = append(places, place)
		}
	}
	replies, _ := parallel.Map(places, func(place v1.Place) (reply cloudReply, _ error) {
		if reader, can := p.Reader(place).(backend.MachineReader); can {
			reply.Machines, reply.err = reader.Machines(ctx, pools[place], others[place])
		}
		return reply, nil
	})
	byPlace := map[v1.Place]cloudReply{}
	for i, place := range places {
		byPlace[place] = replies[i]
	}
	return byPlace
}

// describePools adds the cluster's pools, with their inventories.
func (c *clusterView) describePools(pools map[*planner.Operation]*Pool, clouds map[v1.Place]cloudReply) {
	for _, op := range c.ops {
		pool := pools[op]
		pool.Context, c.Pools = c.Context, append(c.Pools, pool)
		var machines []machine
		for i, live := range op.LivePools() {
			cloud := clouds[live.Object.Identity().Place]
			c.warnOfCloud(cloud.err)
			if i == 0 {
				pool.Launches = imageOf(cloud.Launches[live.UID])
			}
			for _, instance := range backend.Active(live.Instances) {
				machines = append(machines, machine{op.Cluster.Node(instance), instance, cloud.ByInstance[instance.ID]})
			}
		}
		pool.Inventory = c.inventoryOf(machines)
		if op.Unreachable != nil && c.Error == "" {
			c.warn(op.Name(), op.Unreachable)
		}
		if op.Unreachable != nil || !pool.Exists {
			pool.Capacity = nil
		}
	}
	if len(c.others) > 0 {
		c.warnOfCloud(clouds[c.place()].err)
	}
}

func (c *clusterView) warnOfCloud(err error) {
	c.warn("some images, ages or Spot shares may be missing", backend.TrimSDKPrefix(err))
}

// describeOthers adds the groups that no document names.
func (c *clusterView) describeOthers(cloud backend.Machines) {
	for _, found := range source.NodeGroups(c.others) {
		group := Group{Name: found.Name, Manager: found.Manager}
		var machines []machine
		for _, node := range found.Nodes {
			machines = append(machines, machine{node: node, cloud: cloud.ByInstance[kube.InstanceID(node)]})
			if cluster.NodeReady(node) {
				group.Ready++
			}
		}
		group.Inventory = c.inventoryOf(machines)
		c.Groups = append(c.Groups, group)
	}
}
