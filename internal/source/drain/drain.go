// Package drain describes the changes that need nothing but the cluster: a drain, the loss of a zone, and a roll of each node group.
package drain

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/impact"
	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/source"
)

// Named drains the nodes in this order, as kubectl does. A name may start with "node/", as kubectl prints it.
func Named(s *cluster.Snapshot, given []string) ([]source.Change, error) {
	known := source.Names(s.Nodes)
	var names []string
	var errs []error
	for _, name := range given {
		name = strings.TrimPrefix(strings.TrimPrefix(name, "nodes/"), "node/")
		switch {
		case !slices.Contains(known, name):
			errs = append(errs, fmt.Errorf("the cluster has no node %q; kubectl get nodes lists them", name))
		case !slices.Contains(names, name):
			names = append(names, name)
		}
	}
	return drained(s, names), errors.Join(errs...)
}

// Selected drains the nodes that match a selector.
func Selected(s *cluster.Snapshot, selector labels.Selector) ([]source.Change, error) {
	nodes := source.Matching(s.Nodes, selector)
	if len(nodes) == 0 {
		return nil, fmt.Errorf("no node matches %s; kubectl get nodes --show-labels lists their labels", selector)
	}
	return drained(s, slices.Sorted(slices.Values(source.Names(nodes)))), nil
}

func drained(s *cluster.Snapshot, names []string) []source.Change {
	tool := &impact.Tool{Name: "the drain", AtOnce: 1, InOrder: true, CordonsAll: true}
	change := source.Change{Kind: plan.KindDrain, Name: "nodes", Summary: "drain " + source.Count(len(names)) + ", with no replacement"}
	return removing(s, change, names, tool)
}

// removing completes a change that takes nodes away. It leaves out virtual ones, since the nodes that their pods get cannot be simulated.
func removing(s *cluster.Snapshot, change source.Change, names []string, tool *impact.Tool) []source.Change {
	virtual := map[string]bool{}
	for _, node := range s.Nodes {
		virtual[node.Name] = source.IsVirtual(node)
	}
	machines := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return virtual[name] })
	change.Action, change.Machines.WholeCluster = plan.Delete, true
	change.Group = impact.NodeGroupChange{Nodes: machines, OnlyNodes: true, Removal: impact.Removal{Nodes: machines, Tool: tool}}
	const fix = "check by hand that their workloads have Ready pods elsewhere"
	switch {
	case len(machines) == 0:
		change.Unchecked = "Fargate and virtual nodes are not simulated; " + fix
	case len(machines) < len(names):
		message := "Fargate and virtual nodes are left out (" + source.Count(len(names)-len(machines)) + ")"
		change.Findings = []impact.Finding{impact.NewFinding(v1.NotSimulated, change.Object(), message, fix)}
	}
	return []source.Change{change}
}

// Zone loses every node in a zone at once.
func Zone(s *cluster.Snapshot, zone string) ([]source.Change, error) {
	names := source.Names(source.WithLabel(s.Nodes, corev1.LabelTopologyZone, zone))
	if len(names) == 0 {
		return nil, fmt.Errorf("no node is in the zone %q; %s", zone, listZones(s.Nodes))
	}
	tool := &impact.Tool{Name: "the outage", Method: impact.Loses}
	change := source.Change{
		Kind: "Zone", Name: zone, Summary: "lose " + source.Count(len(names)) + " at once",
		Notes: []string{"a StatefulSet replaces its pods there only once their nodes are deleted, or tainted " + corev1.TaintNodeOutOfService},
	}
	return removing(s, change, names, tool), nil
}

func listZones(nodes []*corev1.Node) string {
	zones := map[string]bool{}
	for _, node := range nodes {
		zones[node.Labels[corev1.LabelTopologyZone]] = true
	}
	delete(zones, "")
	if len(zones) == 0 {
		return "none has the label " + corev1.LabelTopologyZone
	}
	return "give one of " + strings.Join(slices.Sorted(maps.Keys(zones)), ", ")
}
