package growth

import (
	"fmt"
	"maps"
	"slices"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/impact"
	"github.com/poolwright/poolwright/internal/source/karpenter"
)

// WarnOfUncounted tells each change whose pods lack a place what growth of the autoscalers was left out, since
// its blocker may then be false. The report has one result for each change.
func WarnOfUncounted(s *cluster.Snapshot, changes []impact.NodeGroupChange, report impact.Report) {
	lacksPlace := func(f impact.Finding) bool {
		return f.Code == v1.NoCapacity || f.Code == v1.Unschedulable || f.Code == v1.DrainStalls
	}
	for i, result := range report {
		if !slices.ContainsFunc(result.Findings, lacksPlace) {
			continue
		}
		for _, describe := range []func(*cluster.Snapshot, []impact.NodeGroupChange) (string, string){describeUncounted, describeIdlePools} {
			if message, fix := describe(s, changes); message != "" {
				report[i].Findings = append(report[i].Findings, impact.NewFinding(v1.NotSimulated, changes[i].Name, message, fix))
			}
		}
	}
}

// describeIdlePools returns "" if no NodePool was left out. An edit of one says for itself what it can launch.
func describeIdlePools(s *cluster.Snapshot, changes []impact.NodeGroupChange) (message, fix string) {
	if why := whyKarpenterDown(s, changes); why != "" {
		return "Karpenter's growth was not counted, since " + why, "keep a node for that pod, or add one beforehand"
	}
	reasons := karpenter.WhyNoGrowth(s)
	for _, change := range changes {
		if len(change.Templates) == 0 && !change.OnlyNodes {
			delete(reasons, change.CloudName)
		}
	}
	if len(reasons) == 0 {
		return "", ""
	}
	first := slices.Min(slices.Collect(maps.Keys(reasons)))
	message = "Karpenter's growth of NodePool/" + first + " was not counted, since " + reasons[first] + norOthers(len(reasons)-1)
	return message, "if its nodes would take the pods, mend that first"
}

func norOthers(count int) string {
	if count == 0 {
		return ""
	}
	return fmt.Sprintf("; nor was that of %d more", count)
}

// describeUncounted returns "" if no group of the cluster autoscaler's was left out.
func describeUncounted(s *cluster.Snapshot, changes []impact.NodeGroupChange) (message, fix string) {
	if !s.Has(cluster.AutoscalerStatus) {
		return "no growth by a cluster autoscaler was counted, since these credentials cannot get the ConfigMap " + cluster.AutoscalerConfigMap,
			"apply this release's deploy/rbac/plan.yaml"
	}
	uncounted := slices.DeleteFunc(autoscaledGroups(s, changes), func(g autoscaledGroup) bool {
		isKnown := len(g.nodes) > 0 || slices.ContainsFunc(changes, g.isChangedBy)
		return g.headroom() <= 0 || (isKnown && !g.isStopped())
	})
	if len(uncounted) == 0 {
		return "", ""
	}
	first := uncounted[0]
	message = "the cluster autoscaler's growth of " + shortName(first.Name) + " was not counted, since "
	if first.isStopped() {
		message, fix = message+first.stopped, "see the ConfigMap "+cluster.AutoscalerConfigMap+", or add the nodes beforehand"
	} else {
		message, fix = message+"no node can be seen to be that group's", "if its nodes would take the pods, add them beforehand"
	}
	return message + norOthers(len(uncounted)-1), fix
}
