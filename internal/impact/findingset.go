package impact

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/plural"
)

// findingSet gathers a group's findings: one for each code and object, with all its causes.
type findingSet map[findingKey][]*cause

type findingKey struct {
	code   v1.FindingCode
	object string
}

// cause is one reason for a finding, and how many pods it holds for.
type cause struct {
	message, fix string
	pods         int
	// tiedToNode says that the pods can run only on the nodes that they are on.
	tiedToNode bool
}

// add records a cause. Adding it again only adds to its count of pods. With 0 pods, the message shows no count.
func (s findingSet) add(code v1.FindingCode, object string, pods int, message, fix string) {
	key := findingKey{code, object}
	for _, known := range s[key] {
		if known.message == message {
			known.pods += pods
			return
		}
	}
	s[key] = append(s[key], &cause{message: message, fix: fix, pods: pods})
}

func (s findingSet) has(code v1.FindingCode, object string) bool {
	return s[findingKey{code, object}] != nil
}

// report records a cause that holds for this pod.
func (p *affectedPod) report(code v1.FindingCode, message, fix string) {
	p.group.findings.add(code, p.workload, 1, message, fix)
}

// sorted returns the blockers and then the warnings, by code and object.
func (s findingSet) sorted() []Finding {
	var findings []Finding
	for key, causes := range s {
		slices.SortFunc(causes, func(a, b *cause) int { return strings.Compare(a.message, b.message) })
		var messages, fixes []string
		for _, c := range causes {
			messages = append(messages, c.String())
			if !slices.Contains(fixes, c.fix) {
				fixes = append(fixes, c.fix)
			}
		}
		findings = append(findings, NewFinding(key.code, key.object, strings.Join(messages, "; "), strings.Join(fixes, "; ")))
	}
	slices.SortFunc(findings, func(a, b Finding) int {
		return cmp.Or(slices.Index(codeOrder, a.Code)-slices.Index(codeOrder, b.Code), strings.Compare(a.Object, b.Object))
	})
	return findings
}

// codeOrder is the order in which findings are shown: blockers first.
var codeOrder = []v1.FindingCode{
	v1.Unschedulable, v1.NoCapacity, v1.WorkloadDown, v1.BypassesBudget,
	v1.NoAddresses, v1.ImageArchitecture, v1.NotRecreated, v1.BudgetBlocks, v1.DrainStalls,
	v1.SharedDisk, v1.UnmanagedPod, v1.DoNotEvict, v1.VersionSkew,
	v1.BudgetExhausted, v1.SlowDrain, v1.Preempted, v1.IdleUnschedulable, v1.SingleReplica, v1.LocalData, v1.DaemonMissing,
	v1.ProtectedNode, v1.SelectsCloudName, v1.LowerHopLimit, v1.NotSimulated,
}

func (c *cause) String() string {
	if c.pods == 0 {
		return c.message
	}
	return c.message + " (" + plural.Count(c.pods, "pod") + ")"
}

func (s findingSet) drop(codes ...v1.FindingCode) {
	maps.DeleteFunc(s, func(key findingKey, _ []*cause) bool { return slices.Contains(codes, key.code) })
}
