package status

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/kube"
	"github.com/poolwright/poolwright/internal/parallel"
	"github.com/poolwright/poolwright/internal/planner"
)

// findOthers finds the nodes that belong to no document. Of several views of one cluster, the first gets them.
func findOthers(ctx context.Context, p *planner.Planner, clusters []*clusterView) {
	ctx, cancel := withHalfTheTime(ctx)
	defer cancel()
	var firsts []*clusterView
	shown, opsByID := map[v1.Object]bool{}, map[string][]*planner.Operation{}
	for _, c := range clusters {
		for _, op := range c.ops {
			shown[op.Doc] = true
		}
		if c.client == nil {
			continue
		}
		if opsByID[c.id] == nil {
			firsts = append(firsts, c)
		}
		c.Groups, opsByID[c.id] = []Group{}, append(opsByID[c.id], c.ops...)
	}
	_ = parallel.Each(firsts, func(c *clusterView) error {
		ops := opsByID[c.id]
		c.others = withoutSuperseded(c.ops[0].Cluster.Nodes())
		for _, op := range ops {
			c.exclude([]v1.Object{op.Doc}, slices.Concat(op.LivePools(), op.Orphans))
		}
		c.excludeUnshown(ctx, p, slices.DeleteFunc(slices.Clone(p.Documents()), func(doc v1.Object) bool {
			return shown[doc] || !slices.ContainsFunc(ops, func(op *planner.Operation) bool { return sharesCluster(doc, op) })
		}))
		return nil
	})
}

func sharesCluster(doc v1.Object, op *planner.Operation) bool {
	pool, isPool := doc.(*v1.WorkerPool)
	if !isPool {
		return false
	}
	ours, theirs := op.Doc.Identity(), doc.Identity()
	sameContext := pool.Spec.KubeContext != "" && pool.Spec.KubeContext == op.Spec().KubeContext
	return sameContext || (ours.Cluster == theirs.Cluster && ours.Location == theirs.Location)
}

// excludeUnshown drops the nodes of the documents that --pool left out. It asks their cloud, since a node need not have its pool's label.
func (c *clusterView) excludeUnshown(ctx context.Context, p *planner.Planner, docs []v1.Object) {
	if len(docs) == 0 || len(c.others) == 0 {
		return
	}
	live, err := p.LiveResources(ctx, docs)
	if err == nil {
		c.exclude(docs, live)
		return
	}
	c.warn("the files' other pools are told from other groups only by their label", err)
	c.others = slices.DeleteFunc(c.others, func(node *corev1.Node) bool { return isLabelled(node, docs) })
}

// exclude drops the nodes of some documents' pools, and the dead Nodes that their ended machines have left behind.
func (c *clusterView) exclude(docs []v1.Object, pools []backend.Observed) {
	instances := map[string]bool{}
	for _, pool := range pools {
		for _, instance := range pool.Instances {
			instances[instance.ID] = true
		}
	}
	c.others = slices.DeleteFunc(c.others, func(node *corev1.Node) bool {
		return instances[kube.InstanceID(node)] || (isLabelled(node, docs) && !cluster.NodeReady(node))
	})
}

func isLabelled(node *corev1.Node, docs []v1.Object) bool {
	return slices.ContainsFunc(docs, func(doc v1.Object) bool { return doc.Identity().Name == node.Labels[v1.PoolLabel] })
}

// withoutSuperseded returns a copy without the dead Nodes of machines that have joined again under another name.
// It goes by the whole provider ID, since the last segment is only an index in an Azure scale set.
func withoutSuperseded(nodes []*corev1.Node) []*corev1.Node {
	byProvider := map[string][]*corev1.Node{}
	for _, node := range nodes {
		byProvider[node.Spec.ProviderID] = append(byProvider[node.Spec.ProviderID], node)
	}
	return slices.DeleteFunc(slices.Clone(nodes), func(node *corev1.Node) bool {
		return node.Spec.ProviderID != "" && kube.ByInstance(byProvider[node.Spec.ProviderID])[kube.InstanceID(node)] != node
	})
}
