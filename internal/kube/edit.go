package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	clientretry "k8s.io/client-go/util/retry"
)

// Edit changes a node's labels, annotations, taints and cordon. Its maps are not nil.
type Edit func(node *corev1.Node)

// Changes reports whether the edits would change the node.
func Changes(node *corev1.Node, edits ...Edit) bool {
	after := edited(node, edits...)
	return !sameLabelsAndTaints(node, after) || !maps.Equal(node.Annotations, after.Annotations) || node.Spec.Unschedulable != after.Spec.Unschedulable
}

func sameLabelsAndTaints(a, b *corev1.Node) bool {
	return maps.Equal(a.Labels, b.Labels) && slices.EqualFunc(a.Spec.Taints, b.Spec.Taints, func(x, y corev1.Taint) bool {
		return x.MatchTaint(&y) && x.Value == y.Value
	})
}

// Preview returns a node as the edits would leave it. It shares the node's status.
func Preview(node *corev1.Node, edits ...Edit) *corev1.Node {
	preview := edited(node, edits...)
	preview.Status = node.Status
	return preview
}

// edited returns a node without its status, after the edits. It shares all that they cannot change.
func edited(node *corev1.Node, edits ...Edit) *corev1.Node {
	copied := &corev1.Node{ObjectMeta: node.ObjectMeta, Spec: node.Spec}
	copied.Labels, copied.Annotations, copied.Spec.Taints = map[string]string{}, map[string]string{}, slices.Clone(node.Spec.Taints)
	maps.Copy(copied.Labels, node.Labels)
	maps.Copy(copied.Annotations, node.Annotations)
	for _, edit := range edits {
		edit(copied)
	}
	return copied
}

// EditNode makes the edits in one patch, if they change anything. The node may
// be a stale copy. One that has gone is success.
func (c *Client) EditNode(ctx context.Context, node *corev1.Node, edits ...Edit) error {
	if !Changes(node, edits...) {
		return nil
	}
	return c.editCurrent(ctx, node.Name, edits...)
}

// editCurrent is for edits that must hold even if a cached copy says they already do.
func (c *Client) editCurrent(ctx context.Context, name string, edits ...Edit) error {
	if err := c.CheckLease(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	nodes, backoff := c.client.CoreV1().Nodes(), clientretry.DefaultBackoff
	backoff.Steps, backoff.Factor = 10, 2
	err := clientretry.OnError(backoff, func(err error) bool { return ctx.Err() == nil && isTransient(err) }, func() error {
		node, err := nodes.Get(ctx, name, metav1.GetOptions{})
		if err != nil || !Changes(node, edits...) {
			return err
		}
		patch, err := patchBetween(edited(node), edited(node, edits...))
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		patchCtx, cancel := withGrace(ctx)
		defer cancel()
		_, err = nodes.Patch(patchCtx, name, types.StrategicMergePatchType, patch, metav1.PatchOptions{})
		return err
	})
	if err != nil && !apierrors.IsNotFound(err) {
		return c.explain("get and patch nodes", err)
	}
	return nil
}

// patchGrace is how long a patch that has been sent is still waited for once its context has ended.
const patchGrace = 5 * time.Second

// withGrace outlasts ctx by patchGrace. A cordon that was abandoned on its way could arrive after the uncordon that is to undo it.
func withGrace(ctx context.Context) (context.Context, context.CancelFunc) {
	longer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(patchGrace, cancel) })
	return longer, func() {
		stop()
		cancel()
	}
}

// isTransient reports an error that the same request may not meet again.
func isTransient(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsTooManyRequests(err) || apierrors.IsInternalError(err) ||
		apierrors.IsServiceUnavailable(err) || apierrors.IsServerTimeout(err) || apierrors.IsTimeout(err) ||
		apierrors.IsUnexpectedServerError(err) ||
		utilnet.IsConnectionRefused(err) || isDropped(err)
}

// patchBetween makes the patch conditional on the resource version. Taints are
// replaced as a whole list, and someone else's must not be lost.
func patchBetween(before, after *corev1.Node) ([]byte, error) {
	before.ResourceVersion = ""
	old, err := json.Marshal(before)
	if err != nil {
		return nil, fmt.Errorf("encoding the node %s: %w", before.Name, err)
	}
	changed, err := json.Marshal(after)
	if err != nil {
		return nil, fmt.Errorf("encoding the node %s: %w", after.Name, err)
	}
	return strategicpatch.CreateTwoWayMergePatch(old, changed, corev1.Node{})
}
