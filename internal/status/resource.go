package status

import (
	"fmt"
	"strings"
	"time"

	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/kube"
	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/planner"
)

func dependencyOf(op *planner.Operation) Dependency {
	id := op.Doc.Identity()
	status := Dependency{Kind: id.Kind, Name: id.Name, Location: id.Location, Action: op.Action}
	if all := op.LivePools(); len(all) > 0 {
		status.Exists, status.CloudName, status.SelfLink, status.CreationTimestamp = true, all[0].CloudName, all[0].SelfLink, all[0].Created
	}
	return status
}

// poolOf fills in all but the inventory.
func poolOf(op *planner.Operation) *Pool {
	id := op.Doc.Identity()
	status := &Pool{Cluster: id.Cluster, Name: id.Name, Backend: id.Backend, Location: id.Location, Action: op.Action, Taints: []string{}}
	status.Profile, status.RoleARN = id.Credentials.Profile, id.Credentials.RoleARN
	if len(op.LivePools()) == 0 {
		return status
	}
	live := op.LivePools()[0]
	spec := &live.Pool().Spec
	status.Exists, status.CloudName = true, live.CloudName
	status.Min, status.Max, status.Desired = int(spec.Size.Min), int(*spec.Size.Max), live.Count
	status.Running = len(backend.InService(op.AllInstances()))
	status.Outdated = len(op.Outdated) + len(op.Retiring)
	if aws := spec.AWS(); aws != nil && aws.Image != nil {
		status.Image = aws.Image.ID
	}
	for _, taint := range spec.Taints {
		status.Taints = append(status.Taints, taint.String())
	}
	for _, taint := range live.EffectiveTaints {
		status.EffectiveTaints = append(status.EffectiveTaints, taint.String())
	}
	if op.Unreachable == nil {
		status.Ready = new(op.Cluster.CountReady(op.AllInstances()))
	}
	if op.Resumes() {
		status.Rollout = describeRollout(op)
	}
	return status
}

func describeRollout(op *planner.Operation) string {
	var texts []string
	for _, pool := range op.LivePools() {
		if pool.Checkpoint == nil {
			continue
		}
		text := fmt.Sprintf("%s since %s", pool.Checkpoint.Phase, pool.Checkpoint.Since.UTC().Format(time.RFC3339))
		if pool.Checkpoint.Reverting {
			text += ", going back"
		}
		if len(op.LivePools()) > 1 {
			text = pool.CloudName + " " + text
		}
		texts = append(texts, text)
	}
	// Which nodes go back is in the rollout's record, which a plan does not read.
	if op.Strategy != plan.Rollback {
		texts = append(texts, planner.NodeCount(op.Remove)+" to go")
	}
	for _, instance := range op.AllInstances() {
		if node := op.Cluster.Node(instance); node != nil && kube.Cordoned(node) {
			texts = append(texts, "draining "+node.Name)
		}
	}
	if op.WindowClosed != nil {
		texts = append(texts, op.WindowClosed.Error())
	}
	return strings.Join(texts, ", ")
}
