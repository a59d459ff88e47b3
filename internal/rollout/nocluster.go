package rollout

import (
	"context"

	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/health"
	"github.com/poolwright/poolwright/internal/impact"
	"github.com/poolwright/poolwright/internal/kube"
)

// NoCluster is the Cluster of a rollout that has none. Every running instance counts as a Ready node.
type NoCluster struct {
	// DrainError, if set, is the result of every drain. Without it, instances are
	// ended with their pods on them.
	DrainError error
}

// Changed implements Cluster.
func (NoCluster) Changed() <-chan struct{} { return nil }

// Node implements Cluster. It reports a pod, since an empty node may be replaced just to even out the zones.
func (NoCluster) Node(instance backend.Instance) Node {
	return Node{Name: instance.ID, Ready: true, Pods: 1}
}

// Prepare implements Cluster.
func (NoCluster) Prepare(_ context.Context, _, _, _ []backend.Instance) error { return nil }

// CheckFit implements Cluster.
func (NoCluster) CheckFit([]backend.Instance, Room) impact.Fit { return impact.Fit{} }

// Drain implements Cluster.
func (n NoCluster) Drain(context.Context, backend.Instance, kube.DrainOptions) error {
	return n.DrainError
}

// Cordon implements Cluster.
func (NoCluster) Cordon(context.Context, backend.Instance) error { return nil }

// EvictUnready implements Cluster.
func (NoCluster) EvictUnready(context.Context, backend.Instance, kube.DrainOptions) error { return nil }

// EvictPending implements Cluster.
func (NoCluster) EvictPending(context.Context, []*cluster.Pod) error { return nil }

// ConfirmEmpty implements Cluster.
func (NoCluster) ConfirmEmpty(context.Context, backend.Instance, string) error { return nil }

// Cache implements Cluster.
func (NoCluster) Cache() health.Cluster { return health.NoCluster{} }

// LastEvents implements Cluster.
func (NoCluster) LastEvents(context.Context, string, string) []string { return nil }

// WouldSchedule implements Cluster.
func (NoCluster) WouldSchedule([]*cluster.Pod, []string, Room) bool { return false }

// Growth implements Cluster.
func (NoCluster) Growth(context.Context, []string) ([]impact.NodeGroupChange, error) { return nil, nil }

// WithLease implements Cluster.
func (NoCluster) WithLease(ctx context.Context, work func(context.Context) error) error {
	return work(ctx)
}

// Uncordon implements Cluster.
func (NoCluster) Uncordon(context.Context, backend.Instance) error { return nil }

// KeepCordoned implements Cluster.
func (NoCluster) KeepCordoned(context.Context, backend.Instance) error { return nil }
