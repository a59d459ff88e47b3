package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/kube"
	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/planner"
)

// This file lets an interrupted apply --expect be run again. Approvals are kept in the
// clusters where they can be, and without them the rerun is refused, so no failure here is an error.

// checkExpected refuses any plan but the expected one, or what remains of it.
func checkExpected(ctx context.Context, expected string, ops []*planner.Operation, p *plan.Plan) error {
	// Going back is part of every plan that replaces nodes.
	if expected == "" || p.Matches(expected) || p.GoesBack() {
		return nil
	}
	stored := readStored(ctx, ops)
	begun, covered := false, true
	for _, op := range ops {
		approved := op.ApprovedBy(expected, stored[approvalKey(op)])
		begun, covered = begun || approved, covered && (approved || op.Action == plan.None)
	}
	if begun && covered {
		return nil
	}
	return fmt.Errorf("the plan's digest is %s, not the expected %s, so nothing was changed; review the new plan", p.Digest, expected)
}

func storeApprovals(ctx context.Context, planDigest string, ops []*planner.Operation) {
	for _, in := range onePerCluster(ops) {
		if approvals := approvalsFor(in.Cluster.ID, planDigest, ops); len(approvals) > 0 {
			_ = in.Cluster.Client.Store(ctx, approvals)
		}
	}
}

// approvalsFor returns what a cluster is to store. Two accounts' pools may have one key, and then each is in its own cluster.
func approvalsFor(clusterID, planDigest string, ops []*planner.Operation) map[string][]byte {
	approvals := map[string][]byte{}
	for _, op := range ops {
		taken := approvals[approvalKey(op)] != nil && op.Cluster.ID != clusterID
		if planDigest != "" && op.Approval != "" && op.Action != plan.None && !taken {
			approvals[approvalKey(op)] = []byte(op.Approval)
			if op.Image() != "" {
				approvals[imageKey(op)] = []byte(imagePrefix(planDigest, op) + op.Image())
			}
		}
	}
	return approvals
}

func deleteApprovals(ctx context.Context, ops []*planner.Operation) error {
	var keys []string
	for _, op := range ops {
		keys = append(keys, approvalKey(op), imageKey(op))
	}
	var errs []error
	for _, client := range clients(ops) {
		errs = append(errs, client.Unstore(ctx, keys...))
	}
	return errors.Join(errs...)
}

func approvalKey(op *planner.Operation) string {
	return "approval-" + backend.IdentityDigest(op.Doc.Identity())
}

func imageKey(op *planner.Operation) string {
	return "image-" + backend.IdentityDigest(op.Doc.Identity())
}

// imagePrefix ties a stored image to the plan that chose it, and to the settings that found it.
func imagePrefix(planDigest string, op *planner.Operation) string {
	spec := op.Spec()
	query, _ := json.Marshal([]any{spec.AWS().Image, spec.KubernetesVersion, spec.MachineTypes}) // They were decoded from JSON.
	return backend.Digest(planDigest, string(query)) + " "
}

// outdatedApprovedImages returns the images of an interrupted plan for which a newer one has since come out.
func outdatedApprovedImages(ctx context.Context, planDigest string, ops []*planner.Operation) map[v1.Identity]string {
	images, stored := map[v1.Identity]string{}, readStored(ctx, ops)
	for _, op := range ops {
		if op.Image() == "" {
			continue
		}
		values := stored[imageKey(op)]
		if len(slices.Compact(slices.Clone(values))) > 1 {
			values = readStored(ctx, []*planner.Operation{op})[imageKey(op)] // Another account's pool has the same key.
		}
		for _, value := range values {
			if image, found := strings.CutPrefix(value, imagePrefix(planDigest, op)); found && image != op.Image() {
				images[op.Doc.Identity()] = image
			}
		}
	}
	return images
}

func clients(ops []*planner.Operation) []*kube.Client {
	var clients []*kube.Client
	for _, op := range onePerCluster(ops) {
		clients = append(clients, op.Cluster.Client)
	}
	return clients
}
