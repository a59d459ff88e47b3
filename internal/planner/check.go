package planner

import (
	"context"
	"errors"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/catalog"
	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/impact"
	"github.com/poolwright/poolwright/internal/kube"
	"github.com/poolwright/poolwright/internal/lists"
	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/retry"
	"github.com/poolwright/poolwright/internal/rollout"
	"github.com/poolwright/poolwright/internal/source/growth"
)

var errNoDrain = errors.New("--no-drain ends nodes whatever runs on them")

// check sets each Operation's Impact and Refusal. All the Operations on one cluster
// are judged together, since one pool's pods may depend on another's change.
func (p *Planner) check(ctx context.Context, ops []*Operation) error {
	byCluster := map[string][]*Operation{}
	for _, op := range ops {
		if err := op.checkKubelets(); err != nil {
			return About(op.Doc, err)
		}
		switch {
		case op.Strategy == plan.Rollback:
			// No finding may keep pods on nodes that have failed them. Each drain is still checked as it begins.
			op.Refusal = op.checkDrainable()
			op.Impact.Findings = op.uncheckedFindings(op.Unreachable)
		case p.request.Rollback:
		case op.NoDrain:
			op.setImpact(impact.Result{}, errNoDrain)
		case op.Unreachable != nil:
			op.setImpact(impact.Result{}, op.Unreachable)
		default:
			byCluster[op.Cluster.ID] = append(byCluster[op.Cluster.ID], op)
		}
	}
	for _, together := range byCluster {
		if err := p.checkWorkloads(ctx, together); err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

func (p *Planner) checkWorkloads(ctx context.Context, ops []*Operation) error {
	report := make(impact.Report, len(ops))
	snapshot, unreadable := readSnapshot(ctx, ops)
	if retry.IsTransient(unreadable) && p.clusters.isLeased(ops[0].Cluster) {
		return unreadable // It could be read a moment ago, so the caller tries again.
	}
	if snapshot != nil && unreadable == nil {
		var err error
		if report, err = p.checkSnapshot(ctx, ops, snapshot); err != nil {
			return err
		}
		for i, op := range ops {
			report[i].Findings = slices.Concat(report[i].Findings, op.missingAgents(snapshot), op.missingFromSnapshot())
		}
	}
	for i, op := range ops {
		op.excuseBudgets(ops, report[i].Findings)
		op.setImpact(report[i], unreadable)
		op.Preemption = report[i].Preemption
		if unreadable == nil && op.affectsPods() {
			op.pods, op.owners = snapshot.Pods, snapshot.Owners()
			op.narrowHopLimit(snapshot.Pods)
		}
	}
	return nil
}

func (p *Planner) checkSnapshot(ctx context.Context, ops []*Operation, snapshot *cluster.Snapshot) (impact.Report, error) {
	changes := make([]impact.NodeGroupChange, len(ops))
	for i, op := range ops {
		changes[i] = op.nodeGroupChange(snapshot)
		if op.Desired == nil || op.Deferred {
			continue
		}
		op.plugins = snapshot.Plugins(op.nodes())
		templates, err := p.TemplateNodes(ctx, op)
		if err != nil {
			return nil, About(op.Doc, err)
		}
		op.addRunningTaints(templates, snapshot)
		changes[i].Templates, changes[i].CloudLabels = templates, catalog.CloudLabels(templates)
	}
	// Otherwise the snapshot has only nodes, and checkGrowth does as well.
	if slices.ContainsFunc(ops, (*Operation).affectsPods) {
		if err := p.addNetworks(ctx, ops, changes); err != nil {
			return nil, err
		}
	}
	report := p.avoidBlockers(ctx, snapshot, ops, changes)
	p.checkEarlierStages(ctx, snapshot, ops, changes, report)
	p.checkLaterNodes(ctx, snapshot, ops, changes, report)
	growth.WarnOfUncounted(snapshot, changes, report)
	for i, op := range ops {
		op.checked = &checkedChange{changes[i], snapshot}
	}
	return report, nil
}

// readSnapshot reads as much of the cluster as the Operations need. It returns nil if they need none of it.
func readSnapshot(ctx context.Context, ops []*Operation) (*cluster.Snapshot, error) {
	c := ops[0].Cluster
	switch {
	case slices.ContainsFunc(ops, (*Operation).affectsPods):
		return c.snapshot()
	case slices.ContainsFunc(ops, (*Operation).hasNewTemplate):
		version, err := c.version(ctx)
		return &cluster.Snapshot{Nodes: c.nodes, ServerVersion: version}, err
	default:
		return nil, nil
	}
}

// affectsPods reports whether the Operation removes nodes, or changes which pods they take.
// An adoption that changes nothing does not.
func (op *Operation) affectsPods() bool {
	return op.Remove > 0 || (op.EditsNodes && !op.Deferred) || op.launchesOtherNodes()
}

func (op *Operation) hasNewTemplate() bool {
	return op.Action == plan.Create || op.Action == plan.Roll || op.Action == plan.Replace
}

// nodeGroupChange returns the Operation in the check's terms, but for its templates.
func (op *Operation) nodeGroupChange(snapshot *cluster.Snapshot) impact.NodeGroupChange {
	if op.Deferred {
		return op.leftAsItIs()
	}
	change := impact.NodeGroupChange{Name: op.findingObject(), Nodes: op.Cluster.nodeNames(op.AllInstances())}
	change.Removal = impact.Removal{DeleteUnready: op.Gates.DeleteUnready, Successor: len(op.Retiring) > 0, Resumed: op.Resumes()}
	op.chooseNodes(&change, snapshot)
	change.Removal.DrainTimeout = op.Spec().OwnRollout().DrainTimeout.Duration
	want := op.Desired
	if want == nil {
		return change
	}
	if op.NativeRoll {
		change.Removal.CloudDrain = impact.CloudDrain(want.CloudDrain)
	}
	change.Removal.MaxSurge, _ = op.Spec().OwnRollout().Limits(want.Count)
	change.Scaling = impact.Scaling{Count: want.Count, Max: want.Count}
	if size := op.Spec().Size; *size.Autoscaling {
		change.Scaling.Max = int(*size.Max)
	}
	change.NewTemplate, change.RemovedLabels = op.hasNewTemplate(), op.removedLabels()
	change.SameKubelet, change.SameDisk, change.SameTypes = want.SameKubelet, want.SameDisk, op.keepsMachineTypes()
	if op.successorRoll {
		change.KeepNameFix = useNative
	}
	return change
}

// leftAsItIs returns the Operation's pool in the check's terms, for as long as nothing is done to it.
func (op *Operation) leftAsItIs() impact.NodeGroupChange {
	nodes := op.Cluster.nodeNames(op.AllInstances())
	return impact.NodeGroupChange{Name: op.findingObject(), Nodes: nodes, Scaling: impact.Scaling{Count: len(nodes), Max: len(nodes)}}
}

// chooseNodes sets which nodes a change removes, and what becomes of those that stay.
func (op *Operation) chooseNodes(change *impact.NodeGroupChange, snapshot *cluster.Snapshot) {
	remove, keep := op.partition(snapshot.Pods)
	change.Removal.Nodes, change.Relabelled = op.Cluster.nodeNames(remove), map[string]*corev1.Node{}
	if op.Desired == nil {
		return
	}
	for _, instance := range keep {
		node, edits := op.Cluster.Node(instance), op.NodeEdits(instance)
		if node != nil && kube.Changes(node, edits...) {
			change.Relabelled[node.Name] = kube.Preview(node, edits...)
		}
	}
}

// partition tells the instances that go, in the order of their drains, from those that stay, as the rollout will.
func (op *Operation) partition(pods []*cluster.Pod) (remove, keep []backend.Instance) {
	remove, keep, count := op.Retiring, op.Instances, len(op.Instances)
	if op.Live() != nil && op.Strategy != plan.Unchanged && op.Strategy != plan.WriteOnly {
		remove = slices.Concat(op.Retiring, lists.Filter(op.Instances, op.Replace.Includes))
		keep = slices.DeleteFunc(slices.Clone(op.Instances), op.Replace.Includes)
		count = max(op.Desired.Count-op.zonesWithoutNewNode(keep, pods), 0)
	}
	if len(remove) == 0 && len(keep) <= count {
		return nil, keep
	}
	nodes := op.describeNodes(pods)
	remove = rollout.InDrainOrder(remove, keep, nodes)
	surplus, keep := rollout.Surplus(keep, nodes, count)
	return append(remove, surplus...), keep
}

// describeNodes returns the pool's nodes as the rollout will see them, by instance ID.
func (op *Operation) describeNodes(pods []*cluster.Pod) map[string]rollout.Node {
	podsOn, nodes := map[string][]*cluster.Pod{}, map[string]rollout.Node{}
	for _, pod := range pods {
		podsOn[pod.NodeName] = append(podsOn[pod.NodeName], pod)
	}
	for _, instance := range op.AllInstances() {
		if node := op.Cluster.Node(instance); node != nil {
			described := rollout.DescribeNode(node, podsOn[node.Name], op.Cluster.ownNode)
			described.DrainBlocked = described.DrainBlocked || slices.Contains(op.Spared, node.Name)
			nodes[instance.ID] = described
		}
	}
	return nodes
}

// zonesWithoutNewNode counts the zones that pods may need and that have only outdated nodes, as after a roll that is
// unfinished or was given up. The roll surges until it has a node there, and removes another.
func (op *Operation) zonesWithoutNewNode(current []backend.Instance, pods []*cluster.Pod) int {
	surge, _ := op.Settings().Limits(op.Desired.Count)
	if surge == 0 || !op.Replace.Outdated || op.NativeRoll || len(current) == 0 {
		return 0
	}
	hasZonalPod := map[string]bool{}
	for _, pod := range pods {
		if !hasZonalPod[pod.NodeName] && cluster.MayNeedZone(pod) && cluster.MustEvict(pod) {
			hasZonalPod[pod.NodeName] = true
		}
	}
	zones := map[string]bool{}
	for _, instance := range op.Outdated {
		// A pod with no node may need any zone.
		if node := op.Cluster.Node(instance); hasZonalPod[""] || (node != nil && hasZonalPod[node.Name]) {
			zones[instance.Zone] = true
		}
	}
	for _, instance := range current {
		delete(zones, instance.Zone)
	}
	return len(zones)
}

// keepsMachineTypes reports whether the nodes that run now were launched under the
// desired machine types. After --no-roll they were not, though no field differs.
func (op *Operation) keepsMachineTypes() bool {
	changed := slices.ContainsFunc(op.Desired.Changes, func(c backend.Change) bool { return c.Path == "machineTypes" })
	return !changed && !slices.ContainsFunc(op.AllInstances(), func(i backend.Instance) bool {
		return !slices.Contains(op.Spec().MachineTypes, i.MachineType)
	})
}

// removedLabels keeps the check from taking the old pools' labels for another
// system's, which the new nodes would get too.
func (op *Operation) removedLabels() []string {
	labels := slices.Clone(op.Desired.Removed.Labels)
	for _, old := range op.Retire {
		labels = slices.AppendSeq(labels, maps.Keys(old.Pool().Spec.Labels))
	}
	return backend.RemovedFrom(op.Spec(), labels, nil).Labels
}

func (op *Operation) findingObject() string {
	return op.Doc.Identity().Kind + "/" + op.Doc.Identity().String()
}

// ReleaseWorkloads lets go of what the check read, once a plan is being applied. A roll follows the cluster
// for itself, so the check's copy of each pod that moves would only take memory.
func ReleaseWorkloads(ops []*Operation) {
	for _, op := range ops {
		op.pods, op.owners, op.checked, op.Cluster.snapshot = nil, nil, nil, nil
	}
}
