package karpenter

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/impact"
	"github.com/poolwright/poolwright/internal/lists"
	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/source"
)

// poolEdit is what an edit does to one NodePool. A pool or a class is nil at a time when it does not exist.
type poolEdit struct {
	*liveCluster
	before, after           *cluster.NodePool
	classBefore, classAfter *cluster.NodeClass
	// applied is zero unless classAfter is from the edit.
	applied appliedClass
	nodes   []*corev1.Node
	fields  differences

	change source.Change
}

func (e *editor) poolChange(name string) source.Change {
	p := &poolEdit{liveCluster: e.liveCluster, before: e.before.pools[name], after: e.after.pools[name], nodes: e.nodesOf[name]}
	p.classBefore, p.classAfter = e.before.classOf(p.before), e.after.classOf(p.after)
	p.change = source.Change{Kind: nodePoolKind, Name: name, CloudName: name, Action: plan.Update}
	if p.after != nil {
		p.applied = e.appliedClasses[classRef(p.after)]
		p.change.Findings = unknownFieldFindings(p.applied, e.before.classes[classRef(p.after)])
	}
	p.change.Unchecked = p.lacks()
	switch {
	case p.change.Unchecked != "":
		p.change.Group.Nodes = source.Names(p.nodes)
	case p.after == nil:
		p.delete()
	case p.before == nil:
		p.create()
	default:
		p.update()
	}
	return p.change
}

// lacks says why the edit cannot be judged, or returns "".
func (p *poolEdit) lacks() string {
	switch {
	case p.unread() != "":
		return p.unread()
	case p.before == nil && len(p.nodes) > 0:
		return "its nodes run, but the cluster has no such NodePool in karpenter.sh/v1; the check needs Karpenter 1.0 or later"
	case p.applied.placeholder != "" && p.before != nil:
		return p.applied.String() + ": " + describePlaceholder(p.applied.placeholder)
	}
	return ""
}

func (p *poolEdit) note(format string, args ...any) {
	p.change.Notes = append(p.change.Notes, fmt.Sprintf(format, args...))
}

// launch describes the nodes that the pool will launch, and says what is assumed of them.
func (p *poolEdit) launch() {
	group := &p.change.Group
	group.Nodes, group.Scaling.SizedToPods = source.Names(p.nodes), p.provisioner(p.after, p.classAfter)
	group.Scaling.Count = len(p.nodes)
	if p.after.Spec.Replicas != nil {
		p.launchStatic()
	} else if group.Scaling.SizedToPods == nil {
		group.Scaling.Count = 0
	}
}

// noteLaunch is for a pool that the edit alters.
func (p *poolEdit) noteLaunch() {
	launches := p.provisioner(p.after, p.classAfter)
	switch {
	case launches == nil:
		p.note("It can launch no node, since %s.", p.whyIdle(p.after, p.classAfter))
	case !hasOptions(launches):
		p.note("It can launch no node: no machine type, zone and capacity type meets all its requirements and its node class.")
	}
}

func (p *poolEdit) create() {
	p.change.Action, p.change.Summary = plan.Create, "a new pool"
	p.launch()
	p.noteLaunch()
	if p.applied.placeholder != "" {
		p.note("%s: %s.", p.applied, describePlaceholder(p.applied.placeholder))
	}
	if p.applied.subnetsAssumed {
		p.note("Only EC2 can say which subnets %s selects. They are taken to be in the zones of the cluster's nodes.", p.applied)
	}
}

func (p *poolEdit) delete() {
	names := source.Names(p.nodes)
	p.change.Action, p.change.Summary = plan.Delete, "it has no nodes"
	if len(names) > 0 {
		p.change.Summary = "Karpenter drains " + source.Count(len(names)) + " at once"
		p.note("A deleted pool's nodes are drained before any replacement is launched, whatever its disruption budgets say.")
	}
	tool := p.tool(p.nodes)
	tool.CordonsAll = true
	p.change.Group = impact.NodeGroupChange{Nodes: names, Removal: impact.Removal{Nodes: names, Tool: tool}}
	if p.before.Spec.Replicas == nil {
		p.change.Group.Scaling.Former = p.provisioner(p.before, p.classBefore)
	}
}

// tool returns how Karpenter drains some nodes. Each has the grace period that its pool had when it was launched.
func (p *poolEdit) tool(nodes []*corev1.Node) *impact.Tool {
	tool := &impact.Tool{Name: toolName, WaitsOutRequests: true, LaunchesAhead: true}
	for _, node := range nodes {
		text := p.before.Spec.Template.Spec.TerminationGracePeriod
		if claim := p.claims[node.Name]; claim != nil {
			text = claim.TerminationGracePeriod
		}
		if period, err := time.ParseDuration(text); err == nil {
			period = max(period, time.Second) // To the check, 0 is no limit.
			tool.BudgetLimit = min(period, cmp.Or(tool.BudgetLimit, period))
		}
	}
	if tool.BudgetLimit > 0 {
		tool.Fix = "let the budget allow more pods to go, or spread them over more nodes; a node keeps the terminationGracePeriod that it has"
	}
	return tool
}

func (p *poolEdit) update() {
	p.fields = poolFields(p.before, p.after)
	if p.classBefore != nil && p.classAfter != nil && classRef(p.before) == classRef(p.after) {
		p.fields = append(p.fields, classFields(p.classBefore, p.classAfter)...)
	}
	p.launch()
	if len(p.fields) == 0 && p.whyIdle(p.after, p.classAfter) == p.whyIdle(p.before, p.classBefore) {
		p.change.Action = plan.None
		return
	}
	if why, fix := p.whyStopped(p.after); why != "" {
		p.change.Fields, p.change.Unchecked = p.fields, why+", so the edit waits for it; "+fix+", and check again"
		return
	}
	if p.outOfSight(p.after) {
		p.change.Notes = append(p.change.Notes, "Karpenter has no pod and no Lease in this cluster, and is taken to run outside it")
	}
	p.noteLaunch()
	p.replace(p.toReplace())
	p.warnOfLimits()
	p.warnOfStartupTaints()
	p.change.Fields = p.fields

	group := &p.change.Group
	former, next := p.provisioner(p.before, p.classBefore), p.provisioner(p.after, p.classAfter)
	differs := !launchesAllOf(next, former)
	if p.after.Spec.Replicas != nil {
		p.shrinkStatic()
	} else if differs || len(group.Removal.Nodes) > 0 {
		group.Scaling.Former = former
	}
	if differs {
		p.judgeLater()
	}
	if len(group.Removal.Nodes) > 0 {
		p.warnOfAssumptions()
	}
}

// replace describes the drift of some nodes.
func (p *poolEdit) replace(drifted []*corev1.Node) {
	p.change.Summary = "no node drifts"
	if len(drifted) == 0 {
		return
	}
	going := lists.Filter(drifted, func(node *corev1.Node) bool { return node.Annotations[cluster.DoNotDisrupt] != "true" })
	now, most := driftAtOnce(p.after, len(p.nodes), p.snapshot.Time)
	drift, surge := fmt.Sprintf("%d of %s will drift", len(drifted), source.Count(len(p.nodes))), p.staticSurge()
	switch {
	case most == 0:
		p.change.Summary = drift + ", but its disruption budgets let none be replaced"
		return
	case surge <= 0:
		p.change.Summary = drift + ", but limits.nodes leaves no room for a replacement"
		return
	case len(going) == 0:
		p.change.Summary = drift + ", but each has " + cluster.DoNotDisrupt
		return
	case len(going) < len(drifted):
		p.note("Karpenter does not replace the %s with %s.", source.Count(len(drifted)-len(going)), cluster.DoNotDisrupt)
	}
	if now == 0 {
		p.note("A scheduled disruption budget holds them for now.")
	}
	tool := p.tool(going)
	tool.AtOnce = min(most, surge, len(going))
	p.change.Action, p.change.Summary = plan.Roll, fmt.Sprintf("%s, and Karpenter replaces up to %d at a time", drift, tool.AtOnce)
	p.change.Group.NewTemplate = true
	p.change.Group.Removal = impact.Removal{Nodes: source.Names(going), MaxSurge: tool.AtOnce, Tool: tool}
}

// judgeLater has the pods of the nodes that stay judged too, since each will one day need a node as the pool now launches them.
func (p *poolEdit) judgeLater() {
	removal := &p.change.Group.Removal
	staying := len(p.nodes) - len(removal.Nodes)
	switch {
	case staying == 0:
		return
	case len(removal.Nodes) > 0:
		removal.RestLater = true
	default:
		*removal = impact.Removal{Nodes: source.Names(p.nodes), Later: true, Tool: p.tool(nil)}
	}
	p.note("The pods of the %s that Karpenter keeps for now are checked too: they need a new node once theirs expires or is lost.",
		source.Count(staying))
}

// unusedClasses returns a change for each node class in the edit that no pool refers to afterwards.
func (e *editor) unusedClasses() []source.Change {
	used := map[cluster.NodeClassRef]bool{}
	for _, pool := range e.after.pools {
		used[classRef(pool)] = true
	}
	var changes []source.Change
	for ref, class := range e.after.classes {
		live := e.before.classes[ref]
		if used[ref] || class == live {
			continue
		}
		change := source.Change{Kind: ref.Kind, Name: ref.Name, Action: plan.Update, Summary: "no NodePool uses it", Unchecked: e.unread()}
		change.Findings = unknownFieldFindings(e.appliedClasses[ref], live)
		switch {
		case change.Unchecked != "":
			change.Summary = ""
		case live == nil:
			change.Action = plan.Create
		case class.Deleting && !live.Deleting:
			change.Action = plan.Delete
		case len(classFields(live, class)) == 0:
			change.Action = plan.None
		}
		changes = append(changes, change)
	}
	slices.SortFunc(changes, func(a, b source.Change) int { return strings.Compare(a.Object(), b.Object()) })
	return changes
}
