package impact

import (
	"slices"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/lists"
)

// Report holds one Result for each NodeGroupChange, in order.
type Report []Result

// Result is what the changes do to the workloads of one node group.
type Result struct {
	// Pods is how many move.
	Pods     int
	Findings []Finding
	// Obstacles names the group's nodes that run a workload with a blocker. A shrink that spares them may have none.
	Obstacles []string
	// Preemption is the most that the group's drains were taken to need.
	Preemption Preemption
	// UncheckedImages may land on another platform, and are not in the snapshot's Images. With them there, a second Check tells more.
	UncheckedImages []string
}

// Finding is one way in which a change harms one object.
type Finding struct {
	Code     v1.FindingCode `json:"code"`
	Severity Severity       `json:"severity"`
	// Object is Kind/namespace/name, or Kind/name.
	Object  string `json:"object"`
	Message string `json:"message"`
	Fix     string `json:"fix,omitempty"`
	// Allowed marks a blocker that the user has accepted, or a warning that they have silenced.
	Allowed bool `json:"allowed,omitempty"`
	// Unallowable marks a blocker that no allowance accepts.
	Unallowable bool `json:"-"`
	// Aliases is nil if only Object names it.
	Aliases *Aliases `json:"-"`
}

// Severity says whether a finding stops a change.
type Severity string

// The severities.
const (
	Blocker Severity = "blocker"
	Warning Severity = "warning"
)

// NewFinding returns a finding with the severity that its code has.
func NewFinding(code v1.FindingCode, object, message, fix string) Finding {
	severity := Warning
	if code.Blocks() {
		severity = Blocker
	}
	return Finding{Code: code, Severity: severity, Object: object, Message: message, Fix: fix}
}

// Blocks reports whether the finding stands in the way.
func (f Finding) Blocks() bool { return f.Severity == Blocker && !f.Allowed }

// Silenced reports a warning that is only counted.
func (f Finding) Silenced() bool { return f.Severity == Warning && f.Allowed }

// ToShow returns the findings that people read: the blockers, the allowed blockers, and the warnings that are not silenced.
func ToShow(findings []Finding) []Finding {
	return slices.Concat(
		lists.Filter(findings, Finding.Blocks),
		lists.Filter(findings, func(f Finding) bool { return f.Severity == Blocker && f.Allowed }),
		lists.Filter(findings, func(f Finding) bool { return f.Severity == Warning && !f.Allowed }),
	)
}
