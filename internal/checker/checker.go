// Package checker judges other tools' changes of nodes against a snapshot, and returns the result in the form of a plan.
package checker

import (
	"cmp"
	"context"
	"slices"
	"sync"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/capacity"
	"github.com/poolwright/poolwright/internal/catalog"
	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/impact"
	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/source"
	"github.com/poolwright/poolwright/internal/source/growth"
)

// Request is what to check.
type Request struct {
	Snapshot *cluster.Snapshot
	Changes  []source.Change
	// Separately judges each change as if it were the only one.
	Separately bool
	Allow      v1.Allowances
	// ReadImages is nil unless registries may be asked.
	ReadImages impact.ImageReader
}

// simulations is how many changes are judged at once. Each takes 50 MB in the largest clusters.
const simulations = 2

// Check returns one resource for each change, in their order.
func Check(ctx context.Context, request Request) *plan.Plan {
	result := &plan.Plan{FormatVersion: plan.FormatVersion, Resources: []plan.Resource{}}
	size := len(request.Changes)
	if request.Separately {
		size = 1
	}
	report := make(impact.Report, len(request.Changes))
	var running sync.WaitGroup
	for turn := range simulations {
		running.Go(func() {
			checker := &impact.Checker{Snapshot: request.Snapshot, ReadImages: request.ReadImages}
			for first := turn * size; first < len(report); first += simulations * size {
				copy(report[first:], judge(ctx, checker, request.Changes[first:first+size]))
			}
		})
	}
	if !request.Separately {
		running.Wait() // The machines then take a simulation of their own, of the same changes.
	}
	ofEach := request.machines()
	running.Wait()
	for i, machines := range ofEach {
		result.Resources = append(result.Resources, request.resource(request.Changes[i], report[i], machines))
	}
	result.Capacity = capacity.Total(result)
	result.UnmatchedAllowances = unmatched(request.Allow, result.Resources)
	return result
}

func judge(ctx context.Context, checker *impact.Checker, changes []source.Change) impact.Report {
	groups := growth.Add(checker.Snapshot, nodeGroups(changes))
	now, later := impact.SplitLater(groups)
	report := checker.Check(ctx, now)
	if later != nil {
		report.AddLater(later, checker.Check(ctx, later))
	}
	growth.WarnOfUncounted(checker.Snapshot, groups, report[:len(changes)])
	return report[:len(changes)]
}

// nodeGroups returns one for each change.
func nodeGroups(changes []source.Change) []impact.NodeGroupChange {
	groups := make([]impact.NodeGroupChange, len(changes))
	for i, change := range changes {
		if change.Unchecked == "" {
			groups[i] = change.Group
		}
		groups[i].Name, groups[i].CloudName = change.Object(), change.CloudName
		if groups[i].Removal.Turn == 0 {
			groups[i].Removal.Tool = cmp.Or(groups[i].Removal.Tool, &impact.Tool{Name: "the change"})
		}
		groups[i].CloudLabels = catalog.CloudLabels(groups[i].Templates)
	}
	return groups
}

func (r Request) resource(change source.Change, found impact.Result, machines *plan.Machines) plan.Resource {
	group := change.Group
	resource := plan.Resource{
		Kind: change.Kind, Name: change.Name, CloudName: change.CloudName, Action: change.Action, Summary: change.Summary,
		Changes: change.Fields, Notes: change.Notes,
		Nodes:    plan.Nodes{Current: len(group.Nodes), Target: group.Scaling.Count},
		Impact:   plan.Impact{Checked: change.Unchecked == "", Reason: change.Unchecked, Pods: found.Pods},
		Machines: machines, Capacity: capacity.Of(machines),
		Uncounted: machines == nil && change.Action != plan.None && (change.Unchecked != "" || change.Machines.Unknown),
	}
	if !group.Removal.Later {
		resource.Impact.Nodes = len(group.Removal.Nodes)
	}
	if tool := group.Removal.Tool; tool != nil {
		resource.Nodes.AtOnce = min(cmp.Or(tool.AtOnce, resource.Impact.Nodes), resource.Impact.Nodes)
	}
	if group.NewTemplate {
		resource.Nodes.Outdated = len(group.Removal.Nodes)
	}
	resource.Impact.Findings = slices.Concat(change.Findings, found.Findings)
	if change.Unchecked != "" && r.Allow.Cover(v1.NotChecked, change.Object()) {
		resource.Impact.Findings = append(resource.Impact.Findings, impact.NewFinding(v1.NotChecked, change.Object(), "may harm pods", ""))
	}
	for i, finding := range resource.Impact.Findings {
		resource.Impact.Findings[i].Allowed = finding.AcceptedBy(r.Allow)
	}
	change.Mask(&resource)
	resource.FillLists()
	return resource
}

// unmatched returns the allowances that accept nothing, and so are mistyped or no longer needed.
func unmatched(allow v1.Allowances, resources []plan.Resource) []string {
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(allow))), func(allowance string) bool {
		return slices.ContainsFunc(resources, func(r plan.Resource) bool {
			return slices.ContainsFunc(r.Impact.Findings, func(f impact.Finding) bool { return f.NamedBy(v1.Allowances{allowance}) })
		})
	})
}
