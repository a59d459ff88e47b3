package kube

import (
	"context"
	"slices"
	"strings"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolwright/poolwright/internal/cluster"
)

const karpenterVersion = cluster.KarpenterGroup + "/v1"

// ReadKarpenter adds Karpenter's objects to a snapshot that has its nodes. A cluster without the CRDs has none.
// That they may not be listed is noted in Unread only if some node is Karpenter's.
func (c *Client) ReadKarpenter(ctx context.Context, s *cluster.Snapshot) error {
	s.KarpenterLeaseFault = cluster.LeaseMissing
	if c.client.Discovery().RESTClient() == nil {
		return nil // The demo's cluster is in memory.
	}
	// Discovery needs no role, whereas a list is forbidden before it is found not to exist.
	_, err := getJSON[metav1.APIResourceList](ctx, c, karpenterVersion, "discover "+karpenterVersion, nil)
	if apierrors.IsNotFound(err) {
		return nil
	} else if err != nil && !apierrors.IsForbidden(err) {
		return err
	}
	hasNodes := slices.ContainsFunc(s.Nodes, func(node *corev1.Node) bool { return node.Labels[cluster.NodePoolLabel] != "" })
	optional := func(resource cluster.Resource, err error) error {
		if !isWithheld(err) {
			return err
		}
		if hasNodes {
			s.AddUnread(resource)
		}
		return nil
	}
	s.NodePools, err = listCustom(ctx, c, karpenterVersion, string(cluster.NodePools), cluster.DecodeNodePool)
	if err := optional(cluster.NodePools, err); err != nil {
		return err
	}
	s.NodeClaims, err = listCustom(ctx, c, karpenterVersion, string(cluster.NodeClaims), cluster.DecodeNodeClaim)
	if err := optional(cluster.NodeClaims, err); err != nil {
		return err
	}
	s.NodeClasses, err = c.nodeClasses(ctx, s.NodePools)
	if err := optional(cluster.NodeClasses, err); err != nil {
		return err
	}
	return c.readKarpenterLease(ctx, s)
}

// readKarpenterLease looks in every namespace. RBAC can limit such a list to the one name that it selects.
func (c *Client) readKarpenterLease(ctx context.Context, s *cluster.Snapshot) error {
	coordination := c.client.CoordinationV1()
	from := newSource[*coordinationv1.Lease]("leases", coordination, coordination.Leases(""))
	leases, err := listAll(ctx, c, from, "metadata.name="+cluster.KarpenterLeaseName)
	if isWithheld(err) {
		s.AddUnread(cluster.KarpenterLease)
		return nil
	}
	s.KarpenterLeaseFault = cluster.LeaseFaultOf(leases, s.Time)
	return err
}

// nodeClasses returns those of every provider. Only the kinds that some pool refers to must be readable.
func (c *Client) nodeClasses(ctx context.Context, pools []*cluster.NodePool) ([]*cluster.NodeClass, error) {
	groups, err := getJSON[metav1.APIGroupList](ctx, c, "", "discover its API groups", nil)
	if err != nil {
		return nil, err
	}
	var classes []*cluster.NodeClass
	for _, group := range groups.Groups {
		inUse := slices.ContainsFunc(pools, func(pool *cluster.NodePool) bool { return pool.Spec.Template.Spec.NodeClassRef.Group == group.Name })
		ofProvider := group.Name == cluster.AutoModeClassGroup ||
			(strings.HasPrefix(group.Name, "karpenter.") && group.Name != cluster.KarpenterGroup)
		if !inUse && !ofProvider {
			continue
		}
		found, err := c.nodeClassesOf(ctx, group)
		if err != nil && (inUse || !isWithheld(err)) {
			return nil, err
		}
		classes = append(classes, found...)
	}
	return classes, nil
}

// nodeClassesOf lists each kind once, in the first version that serves it. The preferred version comes first.
func (c *Client) nodeClassesOf(ctx context.Context, group metav1.APIGroup) ([]*cluster.NodeClass, error) {
	var classes []*cluster.NodeClass
	listed := map[string]bool{}
	for _, version := range group.Versions {
		served, err := getJSON[metav1.APIResourceList](ctx, c, version.GroupVersion, "discover "+version.GroupVersion, nil)
		if err != nil {
			return nil, err
		}
		for _, resource := range served.APIResources {
			if !strings.HasSuffix(resource.Kind, "NodeClass") || strings.Contains(resource.Name, "/") || listed[resource.Kind] {
				continue
			}
			found, err := listCustom(ctx, c, version.GroupVersion, resource.Name, cluster.DecodeNodeClass)
			if err != nil {
				return nil, err
			}
			classes, listed[resource.Kind] = append(classes, found...), true
		}
	}
	return classes, nil
}
