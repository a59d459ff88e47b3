// Package terraform reads a plan of Terraform or OpenTofu, and says what its providers will do to nodes.
//
// [Read] decodes the plan into resources, whose attributes are each a [Value]. [Changes] hands those
// to the readers in the table of readers.go. nodes.go and registration.go hold what all clouds share.
package terraform

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/impact"
	"github.com/poolwright/poolwright/internal/lists"
	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/source"
)

// Options are what the user adds to a plan.
type Options struct {
	Nodes NodeSelectors
	// AWS may be nil.
	AWS AWS
	// Kubeconfig is zero unless the snapshot is read through one.
	Kubeconfig Kubeconfig
}

// Kubeconfig is what one says of the cluster that is checked.
type Kubeconfig struct {
	// Cluster is its name there, and Server the address of its API server.
	Cluster, Server string
}

// input is what every reader works from.
type input struct {
	Options
	plan     *Plan
	snapshot *cluster.Snapshot
}

// Changes returns what a plan does to each node group in it.
func Changes(ctx context.Context, p *Plan, s *cluster.Snapshot, opts Options) ([]source.Change, error) {
	if err := opts.Nodes.checkMatches(s.Nodes); err != nil {
		return nil, err
	}
	in := &input{Options: opts, plan: p, snapshot: s}
	var changes []source.Change
	for _, rd := range readers() {
		var resources []Resource
		for _, r := range lists.Filter(p.resources, rd.reads) {
			if change, skipped := in.skip(r); skipped {
				changes = append(changes, change)
			} else {
				resources = append(resources, r)
			}
		}
		if len(resources) > 0 {
			changes = append(changes, rd.read(ctx, in, resources)...)
		}
	}
	refuseSharedNodes(changes)
	quietIfNoPodMoves(changes)
	read := slices.Sorted(maps.Keys(p.secrets))
	for i := range changes {
		changes[i].Secrets, changes[i].Machines.Cloud = read, cloudOf(changes[i].Kind)
	}
	return changes, ctx.Err()
}

// skip returns the result for a resource that no reader is to see.
func (in *input) skip(r Resource) (change source.Change, skipped bool) {
	change = r.newChange("")
	switch {
	case in.Nodes.excludes(r):
		if r.Action != NoOp {
			change.Summary = "left out: --nodes says that it has no node in this cluster"
		}
	case r.Deferred:
		change.Action, change.Summary = plan.Update, "deferred"
		change.Unchecked = "Terraform has deferred this change, so its values are not final; check the plan that follows this one"
	case r.Action == unknownAction:
		change.Action, change.Summary = plan.Update, "unknown action"
		change.Unchecked = "the plan has an action for it that this release does not know; upgrade Poolwright"
	default:
		return source.Change{}, false
	}
	return change, true
}

// refuseSharedNodes is for a plan that spans clusters whose groups have the same names: a label cannot say which of them is here.
func refuseSharedNodes(changes []source.Change) {
	owners := map[string]int{}
	for i, change := range changes {
		for _, node := range change.Group.Nodes {
			first, taken := owners[node]
			if !taken {
				owners[node] = i
				continue
			}
			for _, shared := range []*source.Change{&changes[first], &changes[i]} {
				if touchesNodes(*shared) {
					shared.Unchecked = fmt.Sprintf("%s and %s both match the node %s; pass --nodes ADDRESS=%s for the one that is of another cluster",
						changes[first].Name, change.Name, node, noNodes)
				}
			}
		}
	}
}

func touchesNodes(change source.Change) bool {
	return change.Unchecked == "" && len(change.Group.Removal.Nodes)+len(change.Group.Relabelled) > 0
}

// quietIfNoPodMoves keeps a plan that only adds nodes from getting findings.
// New and empty groups matter only as room for other groups' pods.
func quietIfNoPodMoves(changes []source.Change) {
	if slices.ContainsFunc(changes, touchesNodes) {
		return
	}
	for i := range changes {
		change := &changes[i]
		change.Notes = lists.Filter(change.Notes, func(note string) bool { return !strings.HasPrefix(note, noRoomNote) })
		if change.Action == plan.Create || (change.Group.NewTemplate && len(change.Group.Nodes) == 0) {
			change.Group.NewTemplate = false
			change.Findings = lists.Filter(change.Findings, func(f impact.Finding) bool { return f.Code != v1.NotSimulated })
		}
	}
}
