// Package source describes other tools' changes of nodes in the check's terms. Each package below it reads one tool's
// changes, and returns them as [Change] values for package checker to judge. None of them calls a cluster or a cloud.
package source

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/capacity"
	"github.com/poolwright/poolwright/internal/catalog"
	"github.com/poolwright/poolwright/internal/impact"
	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/plural"
)

// Change is what a tool will do to one node group.
type Change struct {
	// Kind and Name are the tool's own, such as a Terraform resource's type and address.
	Kind, Name string
	// CloudName is the group's name in its cloud or on its nodes, if that is known.
	CloudName string
	Action    plan.Action
	// Summary says what happens to the nodes, as in "EKS rolls 4 nodes, 1 at a time".
	Summary string
	// Fields are the differences that matter to pods. None holds a secret.
	Fields []backend.Change
	// Notes say what a reviewer would not expect, and what was assumed.
	Notes []string
	// Group is the change as the check reads it. Its Name is left to package checker.
	Group impact.NodeGroupChange
	// Machines is what its capacity and cost need besides.
	Machines Machines
	// Findings are those that need no simulation.
	Findings []impact.Finding
	// Unchecked, if set, says what the check lacks and how to supply it. Group is then ignored, and the command fails.
	Unchecked string
	// Secrets are the sensitive values that the change was worked out from. They are masked in its result.
	Secrets []string
}

// Machines holds what the check does not ask of a group's machines. The zero value leaves all to the group and its nodes.
type Machines struct {
	Cloud catalog.Cloud
	// SpotBefore and Spot are for a group whose nodes have no label that tells.
	SpotBefore, Spot *capacity.SpotShare
	// BilledBy is as in plan.Node, for any of its machines.
	BilledBy string
	// These are as in capacity.Group.
	ChoosesTypes, Unknown, WholeCluster, SpotUnknown bool
	// NewTypes overrules the group's SameTypes.
	NewTypes bool
	// Created, if set, stands in for the Group of a creation that the check is not to count as room.
	Created *impact.NodeGroupChange
}

// Object names the group in findings and allowances.
func (c Change) Object() string { return c.Kind + "/" + c.Name }

// Names returns those of some nodes.
func Names(nodes []*corev1.Node) []string {
	names := make([]string, len(nodes))
	for i, node := range nodes {
		names[i] = node.Name
	}
	return names
}

// Count words a number of nodes.
func Count(nodes int) string { return plural.Count(nodes, "node") }
