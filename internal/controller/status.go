package controller

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/impact"
	"github.com/poolwright/poolwright/internal/plan"
)

// The reasons of conditions and events.
const (
	reasonUpToDate = "UpToDate"

	reasonQueued           = "Queued"
	reasonWaitingForWave   = "WaitingForWave"
	reasonWaitingForWindow = "WaitingForWindow"
	reasonStarting         = "Starting"
	reasonWaitingForLease  = "WaitingForLease"
	reasonApplying         = "Applying"

	reasonNodesJoining      = "NodesJoining"
	reasonSoaking           = "Soaking"
	reasonAwaitingWorkloads = "AwaitingWorkloads"
	reasonGoingBack         = "GoingBack"
	reasonRolledBack        = "RolledBack"

	reasonInvalid          = "Invalid"
	reasonNotAdopted       = "NotAdopted"
	reasonOwnedElsewhere   = "OwnedElsewhere"
	reasonIdentityChanged  = "IdentityChanged"
	reasonClaimed          = "Claimed"
	reasonPaused           = "Paused"
	reasonBlockers         = "Blockers"
	reasonCanaryFailed     = "CanaryFailed"
	reasonAwaitingApproval = "AwaitingApproval"

	reasonPlanFailed  = "PlanFailed"
	reasonApplyFailed = "ApplyFailed"

	reasonDeleted     = "Deleted"
	reasonReleased    = "Released"
	reasonLeftRunning = "LeftRunning"
)

// These keep a status and an event within what the API server takes.
const (
	maxMessageBytes = 4096
	maxEventBytes   = 1024
	maxFindings     = 100
)

// state is a resource's three conditions, which share one reason and message.
type state struct {
	reason, message             string
	ready, progressing, blocked bool
	// warning makes its event a Warning.
	warning bool
	// workload is the one that holds a gate, if any does.
	workload string
}

var upToDate = state{reason: reasonUpToDate, message: "the cloud matches the spec", ready: true}

func progressing(reason, message string) state {
	return state{reason: reason, message: message, progressing: true}
}

func blocked(reason, message string) state {
	return state{reason: reason, message: message, blocked: true, warning: true}
}

// state returns the reason and message that the resource shows.
func (r *resource) state() state {
	if ready := meta.FindStatusCondition(r.status.Conditions, v1.ConditionReady); ready != nil {
		return state{reason: ready.Reason, message: ready.Message}
	}
	return state{}
}

func truncate(text string, limit int) string {
	text = strings.ReplaceAll(text, "\n", "; ")
	if len(text) > limit {
		return strings.ToValidUTF8(text[:limit-len("…")], "") + "…"
	}
	return text
}

// updateStatus writes the status if it has changed, and records an event if that is news. Edit may be nil.
func (c *controller) updateStatus(ctx context.Context, r *resource, now state, edit func(*v1.Status)) error {
	was, status := r.state(), r.status
	now.message = truncate(now.message, maxMessageBytes)
	status.ObservedGeneration, status.Conditions = r.GetGeneration(), slices.Clone(status.Conditions)
	set := func(name string, holds bool) {
		condition := metav1.Condition{Type: name, Status: metav1.ConditionFalse, Reason: now.reason, ObservedGeneration: r.GetGeneration()}
		if holds {
			condition.Status = metav1.ConditionTrue
		}
		if holds || name == v1.ConditionReady {
			condition.Message = now.message
		}
		meta.SetStatusCondition(&status.Conditions, condition)
	}
	set(v1.ConditionReady, now.ready)
	set(v1.ConditionProgressing, now.progressing)
	set(v1.ConditionBlocked, now.blocked)
	status.FailedInputs, status.Failure, status.Rollback = r.failure.inputs, r.failure.message, r.failure.rollback
	if r.failure.inputs != "" {
		status.ApprovedInputs = "" // A failure spends the approval.
	}
	if edit != nil {
		edit(&status)
	}
	if status.ApprovedInputs == "" {
		status.ApprovedImage = ""
	}
	c.metrics.observe(r, status, now)
	err := c.writeStatus(ctx, r, status)
	c.trackFailure(r, err == nil)
	if err == nil && r.announce(was, now) {
		c.recordEvent(r, now)
	}
	return err
}

func (c *controller) writeStatus(ctx context.Context, r *resource, status v1.Status) error {
	if equality.Semantic.DeepEqual(status, r.status) {
		return nil
	}
	patch, err := json.Marshal([]map[string]any{{"op": "add", "path": "/status", "value": status}})
	if err != nil {
		return err
	}
	// Patch decodes the response into its argument, and that spec may be newer than the one that was planned.
	err = c.client.Status().Patch(ctx, r.DeepCopy(), client.RawPatch(types.JSONPatchType, patch))
	if apierrors.IsNotFound(err) {
		return errSuperseded
	}
	if err != nil {
		return fmt.Errorf("writing the status of %s: %w", r, err)
	}
	r.status = status
	return nil
}

// announce reports whether a state is to get an event. A rollout comes to the
// same stages at every node, so each gets only one, for each workload that holds it.
func (r *resource) announce(was, now state) bool {
	if !now.progressing {
		return now.reason != was.reason || now.message != was.message
	}
	stage := state{reason: now.reason, workload: now.workload}
	if r.announced[stage] || (now.reason == was.reason && now.workload == "") {
		return false
	}
	if r.announced == nil {
		r.announced = map[state]bool{}
	}
	r.announced[stage] = true
	return true
}

func (c *controller) recordEvent(r *resource, now state) {
	if now.reason == reasonStarting {
		return // The next state follows at once.
	}
	kind := corev1.EventTypeNormal
	if now.warning {
		kind = corev1.EventTypeWarning
	}
	c.log.Info(now.reason, "resource", r.String(), "message", now.message)
	// The recorder merges events that differ only in their message, so the workload is named as the related object too.
	related := workloadReference(now.workload)
	c.events.Eventf(r.Unstructured, related, kind, now.reason, "Reconcile", "%s", truncate(now.message, maxEventBytes))
}

// workloadReference takes a name such as "Deployment/shop/api", and returns nil for any other.
func workloadReference(workload string) runtime.Object {
	parts := strings.Split(workload, "/")
	if len(parts) != 3 {
		return nil
	}
	return &corev1.ObjectReference{Kind: parts[0], Namespace: parts[1], Name: parts[2]}
}

// fillStatus puts a resource's part of the plan in its status.
func (set *resourceSet) fillStatus(r *resource, status *v1.Status) {
	// An approval applies only to the same inputs, and until the work is done.
	done := set.plan != nil && !set.plan.Pending()
	if done || (set.plan != nil && status.ApprovedInputs != set.inputs) {
		status.ApprovedInputs = ""
	}
	status.Action, status.Digest, status.Nodes, status.Changes, status.Findings, status.Notes = "", "", nil, nil, nil, r.warnings
	p := set.planOf(r)
	if p == nil || (r.orphans && set.blockedBy != nil) {
		return
	}
	status.Backend, status.CloudName, status.Action = string(p.Backend), p.CloudName, string(p.Action)
	if !done {
		status.Digest = set.plan.Digest
	}
	if p.Kind == v1.KindWorkerPool {
		status.Nodes = &v1.NodeCounts{Current: int32(p.Nodes.Current), Target: int32(p.Nodes.Target), Outdated: int32(p.Nodes.Outdated)}
	}
	for _, change := range p.Changes {
		// The plan's own notes name a command.
		if change.Path == plan.RolloutPath && p.Strategy == plan.Rollback {
			change.Note = "an unfinished rollout is taken back"
		} else if change.Path == plan.RolloutPath {
			change.Note = "an unfinished rollout goes on"
		}
		status.Changes = append(status.Changes, v1.PendingChange{
			Path: change.Path, From: valueText(change.From), To: valueText(change.To),
			Effect: string(change.Effect), Note: truncate(change.Note, maxMessageBytes),
		})
	}
	status.Notes = slices.Concat(status.Notes, p.Notes)
	if p.Impact.Reason != "" {
		status.Notes = append(status.Notes, "the workloads were not checked: "+p.Impact.Reason)
	}
	for _, allowance := range set.plan.UnmatchedAllowances {
		status.Notes = append(status.Notes, "the allowance "+allowance+" matches nothing in this plan")
	}
	fillFindings(p.Impact.Findings, status)
}

func fillFindings(findings []impact.Finding, status *v1.Status) {
	total := len(findings)
	findings = impact.ToShow(findings)
	findings = findings[:min(len(findings), maxFindings)]
	if more := total - len(findings); more > 0 {
		status.Notes = append(status.Notes, fmt.Sprintf("%d more findings are not shown", more))
	}
	for _, f := range findings {
		status.Findings = append(status.Findings, v1.ReportedFinding{
			Code: string(f.Code), Severity: string(f.Severity), Object: f.Object, Message: f.Message, Fix: f.Fix, Allowed: f.Allowed,
		})
	}
}

// valueText returns a change's value as a plan's JSON has it, but for the quotes around text.
func valueText(value any) string {
	data, _ := json.Marshal(value) // It cannot fail, since the plan's digest encoded the same value.
	var text string
	if json.Unmarshal(data, &text) != nil {
		text = string(data)
	}
	return text
}
