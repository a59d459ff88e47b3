package eks

import (
	"context"
	"fmt"
	"slices"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend/launch"
	"github.com/poolwright/poolwright/internal/lists"
)

// EKS leaves the cluster's security group off the nodes of a template that names any, so Poolwright adds it.
// But that group has the cluster's ownership tag, and load balancer controllers reject a node with two that do.

// chooseSecurityGroups sets those of the launch, and those of the next template version.
// If the live template has the wanted groups, the launch keeps its list, so that no node is replaced.
func (b *Backend) chooseSecurityGroups(ctx context.Context, w *wanted) error {
	a, own := w.Pool.Spec.EKS, w.cluster.SecurityGroup
	tagged, err := b.hasOtherTaggedGroup(ctx, w.completed, own)
	if err != nil {
		return err
	}
	named := launch.IDs(a.SecurityGroups)
	others := lists.Without(named, []string{own})
	next := others
	if len(others) > 0 && own != "" && (!tagged || slices.Contains(named, own)) {
		next = append(slices.Clone(others), own)
	}
	now := next
	if live, known := w.liveSecurityGroups(); known && slices.Equal(lists.Without(live, []string{own}), others) {
		now = live
	}
	if !tagged {
		next = now
	}
	a.SecurityGroups, w.nextSecurityGroups = launch.ByID(now), launch.ByID(next)

	reason := "load balancer controllers reject a node with two security groups that have the tag " +
		launch.ClusterOwnershipTag(w.doc.Spec.Cluster)
	switch {
	case tagged && slices.Contains(next, own):
		w.Notes = append(w.Notes, fmt.Sprintf("%s, as the cluster's own, %s, and another in securityGroups do", reason, own))
	case tagged && slices.Contains(now, own):
		w.Notes = append(w.Notes, reason+", so a roll leaves out the cluster's own; to keep it, add "+own+" to securityGroups")
	}
	return nil
}

// hasOtherTaggedGroup reports whether a pool selects a group with the cluster's ownership tag, other than the cluster's own.
func (b *Backend) hasOtherTaggedGroup(ctx context.Context, pool *v1.WorkerPool, own string) (bool, error) {
	tagged, err := b.Catalog.ClusterSecurityGroups(ctx, pool)
	return len(lists.Without(tagged, []string{own})) > 0, err
}

func (w *wanted) liveSecurityGroups() (ids []string, known bool) {
	if w.live == nil || w.live.version == nil || w.external != nil {
		return nil, false
	}
	return w.live.securityGroups(w.Pool), true
}

// securityGroups returns those of the group's template version, which it reads into a copy of the pool.
func (g *group) securityGroups(pool *v1.WorkerPool) []string {
	launched := pool.DeepCopy()
	g.version.ReadInto(&launched.Spec)
	return launch.IDs(launched.Spec.EKS.SecurityGroups)
}

// nextLaunch returns what a new template version is made from.
func (w *wanted) nextLaunch() *launch.Launch {
	next := *w.Launch
	next.Pool = w.Pool.DeepCopy()
	next.Pool.Spec.EKS.SecurityGroups = w.nextSecurityGroups
	return &next
}

// nameClusterSecurityGroup lists the cluster's own group in an imported pool, if the nodes have it and a roll would leave it out.
func (b *Backend) nameClusterSecurityGroup(ctx context.Context, g *group, pool *v1.WorkerPool) error {
	own := g.clusterSecurityGroup
	if g.version == nil || g.usesExternalTemplate() || !slices.Contains(g.securityGroups(pool), own) {
		return nil
	}
	tagged, err := b.hasOtherTaggedGroup(ctx, pool, own)
	if tagged {
		pool.Spec.EKS.SecurityGroups = append(pool.Spec.EKS.SecurityGroups, v1.Selector{ID: own})
	}
	return err
}

// withoutSecurityGroup returns the security groups without the cluster's own.
func withoutSecurityGroup(clusterGroup string, groups []v1.Selector) []v1.Selector {
	return launch.ByID(lists.Without(launch.IDs(groups), []string{clusterGroup}))
}
