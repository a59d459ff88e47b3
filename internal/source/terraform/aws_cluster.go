package terraform

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/impact"
	"github.com/poolwright/poolwright/internal/lists"
	"github.com/poolwright/poolwright/internal/source"
)

// controlPlane reads aws_eks_cluster.
// It reaches nodes only if the cluster goes, an upgrade leaves them behind, or Auto Mode loses a node pool.
func (a *awsReader) controlPlane(r Resource) []source.Change {
	name := r.Before.Get("name").text()
	change := r.newChange(name)
	if dropped := droppedAutoModePools(r); len(dropped) > 0 {
		change.Fields = r.fields(backend.Replace, "compute_config.enabled", "compute_config.node_pools")
		return lacks(change, "Auto Mode deletes the nodes of a node pool that it loses; run poolwright check karpenter --delete "+
			strings.Join(dropped, " --delete ")+", and then pass --nodes '"+r.Address+"="+noNodes+"'")
	}
	_, given := a.selected(r)
	isHere := given || a.isThisCluster(eksClusterOf(r))
	if r.Action == Update && r.Changed("version") && isHere {
		return a.upgrade(change, r)
	}
	if !r.Action.Deletes() {
		return nil
	}
	change.Summary = "delete the cluster"
	if r.Action.Replaces() {
		change.Summary, change.Fields = "delete the cluster, and create an empty one", r.withCauses(nil)
	}
	if !isHere {
		return lacks(change, "every workload of the cluster "+name+" goes with it, and nothing shows whether that is this one; "+nodesAdvice(r))
	}
	addBlocker(&change, v1.WorkloadDown, "the cluster is deleted, and every workload with it",
		"undo what replaces it, or move the workloads to another cluster first")
	return []source.Change{change}
}

func (a *awsReader) isThisCluster(id eksClusterID) bool {
	if shown := a.clusterEvidence(id); shown != (evidence{}) {
		return shown.confirms
	}
	return slices.ContainsFunc(a.here, id.mayBe) || slices.Contains(labelValues(a.snapshot.Nodes, eksctlClusterLabel), id.name)
}

// upgrade returns a change only if the control plane would get too far ahead of some kubelet. It is upgraded before any node is.
func (a *awsReader) upgrade(change source.Change, r Resource) []source.Change {
	next, err := version.ParseGeneric(r.After.Get("version").text())
	if err != nil {
		return nil
	}
	oldest := version.MajorMinor(next.Major(), next.Minor()).SubtractMinor(impact.MaxKubeletSkew).String()
	behind := lists.Filter(a.snapshot.Nodes, func(node *corev1.Node) bool { return isNewerMinor(oldest, node.Status.NodeInfo.KubeletVersion) })
	if len(behind) == 0 {
		return nil
	}
	change.Summary, change.Fields = "upgrade the control plane", r.fields(backend.Live, "version")
	addBlocker(&change, v1.VersionSkew, fmt.Sprintf("the kubelet of %s, such as %s, would be more than %d minor versions behind it",
		source.Count(len(behind)), behind[0].Name, impact.MaxKubeletSkew), "upgrade those nodes to "+oldest+" or later first")
	return []source.Change{change}
}

func droppedAutoModePools(r Resource) []string {
	if r.Action != Update || !r.Before.Get("compute_config.enabled").True() {
		return nil
	}
	before, _ := r.Before.Get("compute_config.node_pools").Texts()
	after, _ := r.After.Get("compute_config.node_pools").Texts()
	if r.After.Get("compute_config.enabled").Empty() {
		return append(before, "NAME") // Every NodePool of the user's own goes too.
	}
	return lists.Filter(before, func(pool string) bool { return !slices.Contains(after, pool) })
}
