package impact

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/cluster"
)

// Aliases are the other names by which an allowance can accept a finding.
type Aliases struct {
	// Workloads are the Jobs or ReplicaSets that the finding's object stands for. Each needs an allowance.
	Workloads []string
	// Operator is the resource that controls the finding's object.
	Operator string
}

// AcceptedBy reports whether the allowances cover the whole finding.
func (f Finding) AcceptedBy(allow v1.Allowances) bool {
	covers := func(object string) bool { return allow.Cover(f.Code, object) }
	if f.Aliases == nil {
		return covers(f.Object)
	}
	workloads := f.Aliases.Workloads
	return covers(f.Object) || covers(cmp.Or(f.Aliases.Operator, f.Object)) || (len(workloads) > 0 && all(workloads, covers))
}

// NamedBy reports whether the allowances cover at least a part of the finding.
func (f Finding) NamedBy(allow v1.Allowances) bool {
	covers := func(object string) bool { return allow.Cover(f.Code, object) }
	return f.AcceptedBy(allow) || (f.Aliases != nil && slices.ContainsFunc(f.Aliases.Workloads, covers))
}

// findingsOf returns a group's findings under the names of their top owners. Until here, they name workloads.
func (c *check) findingsOf(g *nodeGroup) []Finding {
	renamed, workloads := findingSet{}, map[findingKey][]string{}
	for _, key := range slices.SortedFunc(maps.Keys(g.findings), func(a, b findingKey) int { return strings.Compare(a.object, b.object) }) {
		top := findingKey{key.code, c.topOwner(key.object)}
		if top != key && key.code == v1.SingleReplica && c.runningUnder[top.object] > 1 {
			continue // A canary's one pod, or the last of an old revision.
		}
		workloads[top] = append(workloads[top], key.object)
		for _, cause := range g.findings[key] {
			renamed.add(top.code, top.object, cause.pods, cause.message, cause.fix)
		}
	}
	findings := renamed.sorted()
	for i, f := range findings {
		parts := workloads[findingKey{f.Code, f.Object}]
		// An operator undoes what is changed in its workloads.
		operator := c.owners[f.Object]
		if operator != "" || !slices.Equal(parts, []string{f.Object}) {
			findings[i].Aliases = &Aliases{Workloads: parts, Operator: operator}
		}
		if g.Removal.Tool != nil {
			findings[i].Fix = toolWording.Replace(f.Fix)
		}
		if operator != "" && f.Severity == Blocker {
			findings[i].Fix += " (it is managed by " + spaced(operator) + ")"
		}
	}
	return findings
}

func (c *clusterToday) topOwner(workload string) string {
	return cluster.TopOwner(workload, c.owners[workload])
}

// findOwners also counts the pods of the top owners that run several workloads.
func (c *clusterToday) findOwners() {
	c.owners, c.runningUnder = c.limits.owners, map[string]int{}
	for workload, pods := range c.running {
		if top := c.topOwner(workload); top != workload {
			c.runningUnder[top] += len(pods)
		}
	}
}
