package impact

import (
	"slices"
	"strconv"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/lists"
)

// templateGenerationLabel counts the changes to a DaemonSet's template, up to the one that a pod was made from.
const templateGenerationLabel = "pod-template-generation"

// checkFailedRevisions reports the Ready pods that would come back at a revision of which no pod is Ready, as in a stuck update.
func (c *check) checkFailedRevisions(daemons []*affectedPod) {
	type workloadRevision struct{ workload, revision string }
	comingBackAt := map[workloadRevision][]*affectedPod{}
	add := func(p *affectedPod, revision string) {
		if revision != cluster.Revision(p.Original) && cluster.PodReady(p.Original) {
			key := workloadRevision{p.workload, revision}
			comingBackAt[key] = append(comingBackAt[key], p)
		}
	}
	for _, p := range c.moving {
		if c.controllers.StatefulSet(p.Original) != nil {
			add(p, cluster.Revision(p.Next()))
		}
	}
	updates := c.daemonSetUpdates()
	for _, p := range daemons {
		if revision := updates[p.workload]; revision != "" {
			add(p, revision)
		}
	}
	for key, pods := range comingBackAt {
		updated := lists.Filter(c.running[key.workload], func(pod *cluster.Pod) bool { return cluster.Revision(pod) == key.revision })
		if len(updated) == 0 || slices.ContainsFunc(updated, cluster.PodReady) {
			continue
		}
		message, failed := "its next pod is of the revision "+key.revision+", of which no pod is Ready", slices.ContainsFunc(updated, failing)
		const fix = "finish or undo its update first"
		for _, p := range pods {
			if failed {
				p.reportNotRecreated(message, fix)
			} else {
				p.report(v1.NotSimulated, message+" yet", fix)
			}
		}
	}
}

// daemonSetUpdates returns the revision that each DaemonSet in mid-update is going to. Its status does not name that, but its pods do.
func (c *check) daemonSetUpdates() map[string]string {
	updates := map[string]string{}
	for _, set := range c.snapshot.DaemonSets {
		if set.Status.UpdatedNumberScheduled == 0 || set.Status.UpdatedNumberScheduled >= set.Status.CurrentNumberScheduled {
			continue
		}
		name, newest := daemonSetName(set), 0
		for _, pod := range c.running[name] {
			generation, _ := strconv.Atoi(pod.Labels[templateGenerationLabel]) // Any other value gives 0.
			if generation > newest {
				updates[name], newest = cluster.Revision(pod), generation
			}
		}
	}
	return updates
}
