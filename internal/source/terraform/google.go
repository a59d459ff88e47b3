package terraform

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/impact"
	"github.com/poolwright/poolwright/internal/lists"
	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/source"
)

// This file finds a plan's GKE node pools and their nodes. google_cluster.go takes pools out of a cluster's
// resource, google_pool.go says what becomes of one pool, and google_nodes.go what its new nodes are like.

const gkePoolType, gkeClusterType = "google_container_node_pool", "google_container_cluster"

// gkeClusterID names a cluster. Its project and location are empty where the plan does not give them.
type gkeClusterID struct{ project, location, name string }

// gkeClusterIn reads a cluster's ID from a resource, given the attribute that holds its name or its path.
func gkeClusterIn(resource Value, attribute string) gkeClusterID {
	// Before version 3, the provider had zone and region for location.
	location := cmp.Or(resource.Get("location").text(), resource.Get("zone").text(), resource.Get("region").text())
	id := gkeClusterID{resource.Get("project").text(), location, resource.Get(attribute).text()}
	if parts := strings.Split(id.name, "/"); len(parts) >= 6 {
		parts = parts[len(parts)-6:] // Both an ID and a link end in projects/P/locations/L/clusters/C.
		return gkeClusterID{parts[1], parts[3], parts[5]}
	}
	return id
}

func (id gkeClusterID) is(other gkeClusterID) bool {
	return id.name != "" && id.name == other.name && mayBeSame(id.project, other.project) && mayBeSame(id.location, other.location)
}

func mayBeSame(a, b string) bool { return a == b || a == "" || b == "" }

// mayHave reports whether a node is in the cluster's project and region. Pools of many clusters have the same names.
func (id gkeClusterID) mayHave(node *corev1.Node) bool {
	address, isGCE := strings.CutPrefix(node.Spec.ProviderID, "gce://")
	parts := strings.Split(address, "/") // PROJECT/ZONE/NAME
	if !isGCE || len(parts) != 3 {
		return true
	}
	byNumber := strings.Trim(id.project, "0123456789") == ""
	return (byNumber || id.project == parts[0]) && mayBeSame(v1.GoogleRegion(id.location), v1.GoogleRegion(parts[1]))
}

// present returns a resource's values now, or those that it is created with.
func (r Resource) present() Value {
	if r.Action == Create {
		return r.After
	}
	return r.Before
}

// readGKE reads clusters and pools together, since each may decide what becomes of the other.
func readGKE(_ context.Context, in *input, resources []Resource) []source.Change {
	var changes []source.Change
	var pools []gkePool
	var deleted []gkeClusterID
	for _, r := range lists.Filter(resources, func(r Resource) bool { return r.Type == gkeClusterType }) {
		c := in.gkeCluster(r)
		if c.isDeleted() {
			changes, deleted = append(changes, c.deletion()), append(deleted, c.id)
		} else {
			changes, pools = append(changes, c.ownChanges()...), append(pools, c.pools()...)
		}
	}
	for _, r := range lists.Filter(resources, func(r Resource) bool { return r.Type == gkePoolType }) {
		pool := in.gkePool(r, r, gkeClusterIn(r.present(), "cluster"))
		if !slices.ContainsFunc(deleted, pool.cluster.is) {
			pools = append(pools, pool)
		} else if r.Action != NoOp {
			change := r.newChange(pool.name())
			change.Summary = "see its cluster, which is deleted"
			changes = append(changes, change)
		}
	}
	return append(changes, gkePoolChanges(pools)...)
}

// gkePoolChanges sees to it that a pool with no nodes gives room only if it is in the cluster that is checked.
func gkePoolChanges(pools []gkePool) []source.Change {
	var changes, maybeNeeded []source.Change
	for _, pool := range pools {
		isHere := slices.ContainsFunc(pools, func(other gkePool) bool { return len(other.nodes) > 0 && other.cluster.is(pool.cluster) })
		for _, change := range pool.changes() {
			change.Machines.BilledBy = pool.billedBy()
			onlyAdds := len(pool.nodes) == 0 && !pool.isMissing()
			if onlyAdds && !isHere {
				change.Machines = createdBy(change)
				change.Group, change.Findings, change.Unchecked = impact.NodeGroupChange{}, nil, ""
			}
			if len(change.Group.Nodes) == 0 && (change.Action == plan.Create || onlyAdds) {
				maybeNeeded = append(maybeNeeded, change)
			} else {
				changes = append(changes, change)
			}
		}
	}
	// What is unknown of a pool that has no pods matters only if others may need its room.
	if !slices.ContainsFunc(changes, touchesNodes) {
		for i := range maybeNeeded {
			maybeNeeded[i].Machines.Unknown = maybeNeeded[i].Machines.Unknown || maybeNeeded[i].Unchecked != ""
			maybeNeeded[i].Findings, maybeNeeded[i].Unchecked = nil, ""
		}
	}
	return append(changes, maybeNeeded...)
}

// gkeNodes returns the nodes of a pool, which its owner declares.
func (in *input) gkeNodes(owner Resource, cluster gkeClusterID, name string) []*corev1.Node {
	nodes := in.nodesOf(owner, source.GKELabel, name)
	_, byHand := in.selected(owner)
	switch {
	case !byHand:
		return lists.Filter(nodes, cluster.mayHave)
	case owner.Type == gkeClusterType:
		return source.WithLabel(nodes, source.GKELabel, name)
	default:
		return nodes
	}
}

// checkInstanceGroups leaves a change unchecked if none of its nodes is named after one of some pools' instance groups, as GKE names them.
func checkInstanceGroups(change *source.Change, r Resource, nodes []*corev1.Node, pools ...Value) {
	var links []string
	for _, pool := range pools {
		own, _ := pool.Get("instance_group_urls").Texts()
		links = append(links, own...)
	}
	named := lists.Filter(nodes, func(node *corev1.Node) bool { return strings.HasPrefix(node.Name, "gke-") })
	for _, link := range links {
		prefix := strings.TrimSuffix(path.Base(link), "grp")
		if slices.ContainsFunc(named, func(node *corev1.Node) bool { return strings.HasPrefix(node.Name, prefix) }) {
			return
		}
	}
	if len(links) > 0 && len(named) > 0 {
		change.Unchecked = ofAnotherCluster(r, "no node here is of the instance groups in the plan")
	}
}
