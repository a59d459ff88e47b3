package rollout

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/catalog"
	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/health"
	"github.com/poolwright/poolwright/internal/impact"
	"github.com/poolwright/poolwright/internal/kube"
	"github.com/poolwright/poolwright/internal/source/growth"
)

// LiveCluster is the Cluster of a pool whose API server can be reached.
type LiveCluster struct {
	Watch *kube.Watch
	// Want supplies the labels and taints of the nodes that stay. It is nil for
	// a pool that is being emptied.
	Want *backend.Desired
	// Allow lets pods go that have no place.
	Allow v1.Allowances
}

// parallelEdits is how many nodes are patched at a time.
const parallelEdits = 8

// Changed implements Cluster.
func (c LiveCluster) Changed() <-chan struct{} { return c.Watch.Changed() }

// Cache implements Cluster.
func (c LiveCluster) Cache() health.Cluster { return c.Watch }

// LastEvents implements Cluster.
func (c LiveCluster) LastEvents(ctx context.Context, workload, pod string) []string {
	if workload == "" {
		return nil
	}
	return c.Watch.LastEvents(ctx, workload, pod)
}

// WithLease implements Cluster.
func (c LiveCluster) WithLease(ctx context.Context, work func(context.Context) error) error {
	return c.Watch.WithLease(ctx, work)
}

// Node implements Cluster.
func (c LiveCluster) Node(instance backend.Instance) Node {
	node := c.Watch.NodeOf(instance.ID)
	if node == nil {
		return Node{}
	}
	return DescribeNode(node, c.Watch.PodsOn(node.Name), c.Watch.OwnNode)
}

// Prepare implements Cluster.
func (c LiveCluster) Prepare(ctx context.Context, remove, keep, avoid []backend.Instance) error {
	var tasks errgroup.Group
	tasks.SetLimit(parallelEdits)
	edit := func(instance backend.Instance, edits ...kube.Edit) {
		if node := c.Watch.NodeOf(instance.ID); node != nil && kube.Changes(node, edits...) {
			tasks.Go(func() error { return c.Watch.EditNode(ctx, node, edits...) })
		}
	}
	for _, instance := range remove {
		// Once it is empty, an autoscaler would take away a node that is kept for its pods to go back to.
		edit(instance, kube.SoftTaint, kube.DisableScaleDown)
	}
	for _, instance := range keep {
		// If the file was reverted, a node that an earlier run meant to remove stays after all.
		edits := []kube.Edit{kube.Reopen, kube.DisableScaleDown, kube.PreferCanary(backend.Contains(avoid, instance.ID))}
		if c.Want != nil {
			edits = append(edits, SyncWithPool(*c.Want, instance), kube.PoolLabel(c.Want.Pool().Name))
		}
		edit(instance, edits...)
	}
	return tasks.Wait()
}

// CheckFit implements Cluster.
func (c LiveCluster) CheckFit(remove []backend.Instance, room Room) impact.Fit {
	templates := room.Templates
	drain := impact.Drain{
		Templates: templates, Spare: room.Spare, AfterDrain: room.AfterDrain, Growth: room.Growth,
		Preemption: room.Preemption, Allow: c.Allow,
	}
	if want := c.Want; want != nil && len(templates) > 0 && templates[0].Labels[v1.PoolLabel] == want.Pool().Name {
		drain.Group = &impact.NodeGroupChange{
			NewTemplate: true, SameKubelet: want.SameKubelet, SameDisk: want.SameDisk, RemovedLabels: want.Removed.Labels,
			CloudLabels: catalog.CloudLabels(templates),
		}
	}
	for _, instance := range remove {
		if node := c.Watch.NodeOf(instance.ID); node != nil {
			drain.Nodes = append(drain.Nodes, node.Name)
		}
	}
	return impact.CheckFit(c.Watch.Snapshot(), drain)
}

// WouldSchedule implements Cluster.
func (c LiveCluster) WouldSchedule(pending []*cluster.Pod, gone []string, room Room) bool {
	return impact.WouldSchedule(c.Watch.Snapshot(), pending, gone, room.Templates, room.Growth...)
}

// Growth implements Cluster.
func (c LiveCluster) Growth(ctx context.Context, own []string) ([]impact.NodeGroupChange, error) {
	snapshot, err := c.Watch.SnapshotWithAutoscalers(ctx)
	if err != nil {
		return nil, err
	}
	return growth.Add(snapshot, []impact.NodeGroupChange{{Removal: impact.Removal{Nodes: own}}})[1:], nil
}

// Drain implements Cluster.
func (c LiveCluster) Drain(ctx context.Context, instance backend.Instance, options kube.DrainOptions) error {
	node, err := c.Watch.FindNode(ctx, instance.ID)
	if node == nil {
		return err
	}
	return c.Watch.Drain(ctx, node.Name, options)
}

// Cordon implements Cluster.
func (c LiveCluster) Cordon(ctx context.Context, instance backend.Instance) error {
	if node := c.Watch.NodeOf(instance.ID); node != nil {
		return c.Watch.EditNode(ctx, node, kube.Cordon)
	}
	return nil
}

// EvictUnready implements Cluster.
func (c LiveCluster) EvictUnready(ctx context.Context, instance backend.Instance, options kube.DrainOptions) error {
	node := c.Watch.NodeOf(instance.ID)
	if node == nil {
		return nil
	}
	// A pod that tolerates the cordon could come straight back, so it waits for the drain.
	down := slices.DeleteFunc(c.Watch.PodsOn(node.Name), func(pod *cluster.Pod) bool {
		return cluster.PodReady(pod) || !health.ComesBack(pod, nil) || kube.ToleratesCordon(pod)
	})
	return c.Watch.EvictOnce(ctx, down, options)
}

// EvictPending implements Cluster. A pod that the scheduler is making room for is left alone.
func (c LiveCluster) EvictPending(ctx context.Context, pods []*cluster.Pod) error {
	pods = slices.DeleteFunc(slices.Clone(pods), func(pod *cluster.Pod) bool { return pod.Status.NominatedNodeName != "" })
	return c.Watch.EvictOnce(ctx, pods, kube.DrainOptions{Allow: c.Allow})
}

// ConfirmEmpty implements Cluster.
func (c LiveCluster) ConfirmEmpty(ctx context.Context, instance backend.Instance, drained string) error {
	if drained != "" {
		// If it has joined again under another name, that node has not been drained.
		if node := c.Watch.NodeOf(instance.ID); node != nil && node.Name != drained {
			return kube.ErrNotEmpty
		}
		return c.Watch.ConfirmEmpty(ctx, drained)
	}
	node, err := c.Watch.FindNode(ctx, instance.ID)
	if node != nil {
		return kube.ErrNotEmpty
	}
	return err
}

// Uncordon implements Cluster.
func (c LiveCluster) Uncordon(ctx context.Context, instance backend.Instance) error {
	if node := c.Watch.NodeOf(instance.ID); node != nil {
		return c.Watch.Uncordon(ctx, node.Name)
	}
	return nil
}

// KeepCordoned implements Cluster.
func (c LiveCluster) KeepCordoned(ctx context.Context, instance backend.Instance) error {
	if node := c.Watch.NodeOf(instance.ID); node != nil {
		return c.Watch.EditNode(ctx, node, kube.KeepCordoned)
	}
	return nil
}
