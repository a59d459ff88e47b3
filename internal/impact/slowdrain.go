package impact

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/lists"
)

// overdueAfter is how long past its deletion time a pod may merely be waiting for its kubelet.
const overdueAfter = time.Minute

// checkSlowDrains reports the pods that may still be on their node when its drain times out.
func (c *check) checkSlowDrains() {
	for _, p := range c.moving {
		// The drain of a node that is down does not wait for its pods to stop, and the cloud's has its own finding.
		if cluster.NodeReady(p.from) && p.group.Removal.CloudDrain.Limit == 0 {
			checkGracePeriod(p)
		}
		if unknown := cluster.UnknownFinalizers(p.Object); len(unknown) > 0 && cluster.NodeReady(p.from) {
			p.report(v1.SlowDrain, "has "+describeFinalizers(unknown)+", and once evicted may stay until something removes that",
				"check that the finalizer's controller is running, and allow this finding if it is")
		}
	}
	groupOf := map[string]*nodeGroup{}
	for _, g := range c.groups {
		for _, node := range lists.Filter(g.removed, cluster.NodeReady) {
			groupOf[node.Name] = g
		}
	}
	for _, pod := range c.snapshot.Pods {
		if g := groupOf[pod.NodeName]; g != nil && pod.DeletionTimestamp != nil && cluster.MustEvict(pod) {
			c.checkTerminating(g, pod)
		}
	}
}

// checkGracePeriod passes over the defaults, which say nothing of how long a pod takes to stop.
func checkGracePeriod(p *affectedPod) {
	seconds := ptr.Deref(p.Object.Spec.TerminationGracePeriodSeconds, 0)
	if tool := p.group.Removal.Tool; tool != nil && tool.BudgetLimit > 0 && float64(seconds) > tool.BudgetLimit.Seconds() {
		p.report(v1.SlowDrain, fmt.Sprintf("may take %ds to stop, and %s ends its node after %.0fs", seconds, tool.Name, tool.BudgetLimit.Seconds()),
			cmp.Or(tool.Fix, "drain its node yourself first"))
		return
	}
	limit := p.group.Removal.DrainTimeout
	if limit == 0 || seconds <= corev1.DefaultTerminationGracePeriodSeconds || float64(seconds) < limit.Seconds() {
		return
	}
	if float64(seconds) != cluster.OperatorOf(p.Object).UsualGrace.Seconds() {
		p.report(v1.SlowDrain, fmt.Sprintf("may take %ds to stop, and a drain is given up after %.0fs", seconds, limit.Seconds()),
			"raise rollout.drainTimeout, or lower terminationGracePeriodSeconds")
	}
}

func (c *check) checkTerminating(g *nodeGroup, pod *cluster.Pod) {
	add := func(message, fix string) {
		g.findings.add(v1.SlowDrain, cluster.Workload(pod), 0, "its pod "+pod.Name+" "+message, fix)
	}
	unknown, left := cluster.UnknownFinalizers(pod), pod.DeletionTimestamp.Sub(c.snapshot.Time)
	switch {
	case len(unknown) > 0:
		add("is deleted but has "+describeFinalizers(unknown)+", and the drain will wait for it",
			"mend the finalizer's controller, or remove the finalizer")
	case c.snapshot.Time.IsZero():
	case left < -overdueAfter:
		add("is past its deletion time, and the drain will wait for it", "look at its events and its kubelet, or delete it with --force")
	case g.Removal.DrainTimeout > 0 && left > max(g.Removal.DrainTimeout, corev1.DefaultTerminationGracePeriodSeconds*time.Second):
		add("is stopping, and may take longer than a drain is given", "wait for it to stop, or raise rollout.drainTimeout")
	}
}

func describeFinalizers(names []string) string {
	if len(names) == 1 {
		return "the finalizer " + names[0]
	}
	return "the finalizers " + strings.Join(names, " and ")
}
