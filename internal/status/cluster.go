package status

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/capacity"
	"github.com/poolwright/poolwright/internal/kube"
	"github.com/poolwright/poolwright/internal/planner"
)

// clusterView is a Cluster while it is being read.
type clusterView struct {
	Cluster
	ops []*planner.Operation
	// client is nil if the cluster cannot be asked. Several views may have one id, if documents give a cluster several names.
	client *kube.Client
	id     string
	// confirmed says that a machine of its pools is a node there.
	confirmed bool
	// others are the nodes that belong to no document.
	others   []*corev1.Node
	requests capacity.Requests
}

// clustersOf sorts pools into their clusters, in the order of the documents.
func clustersOf(ops []*planner.Operation) []*clusterView {
	type key struct{ name, location, idOrContext string }
	var clusters []*clusterView
	byKey := map[key]*clusterView{}
	for _, op := range ops {
		id := op.Doc.Identity()
		k := key{id.Cluster, id.Location, cmp.Or(op.Cluster.ID, op.Spec().KubeContext)}
		if byKey[k] == nil {
			byKey[k] = &clusterView{Cluster: Cluster{Name: id.Cluster, Location: id.Location, Context: op.Spec().KubeContext}, id: op.Cluster.ID}
			clusters = append(clusters, byKey[k])
		}
		c := byKey[k]
		c.ops, c.confirmed = append(c.ops, op), c.confirmed || (op.Unreachable == nil && len(op.AllInstances()) > 0)
	}
	for _, c := range clusters {
		connection := c.ops[0].Cluster
		if connection.Client != nil {
			c.Context = connection.Client.Name
		}
		if err := cmp.Or(connection.Err, c.checkContext(clusters)); err != nil {
			c.Error = err.Error()
		} else {
			c.client = connection.Client
		}
	}
	return clusters
}

// checkContext refuses a context that leads to another cluster, whose version and nodes would be shown as this one's.
func (c *clusterView) checkContext(all []*clusterView) error {
	if c.confirmed {
		return nil
	}
	for _, other := range all {
		if other.confirmed && other.id == c.id && c.ops[0].Spec().KubeContext == "" {
			return fmt.Errorf("the context %s leads to %s in %s; name this cluster's in spec.kubeContext", c.Context, other.Name, other.Location)
		}
	}
	for _, op := range c.ops {
		if op.Unreachable != nil {
			return op.Unreachable
		}
	}
	return nil
}

// place is the cloud that is asked about the nodes which belong to no document.
func (c *clusterView) place() v1.Place { return c.ops[0].Doc.Identity().Place }

// ask reads what the nodes do not say.
func (c *clusterView) ask(ctx context.Context) {
	if c.client == nil {
		return
	}
	ctx, cancel := withHalfTheTime(ctx)
	defer cancel()
	var err error
	c.Version, err = c.client.Version(ctx)
	c.warn("the control plane's version is not known", err)
	pods, err := c.client.Pods(ctx)
	c.warn("the requests are not known", err)
	if err == nil {
		c.requests = capacity.RequestsOf(pods)
	}
}

// warn says once what an error, if there is one, leaves out.
func (c *clusterView) warn(consequence string, err error) {
	if err == nil {
		return
	}
	if text := consequence + ": " + err.Error(); !slices.Contains(c.Warnings, text) {
		c.Warnings = append(c.Warnings, text)
	}
}
