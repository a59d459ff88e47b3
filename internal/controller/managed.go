package controller

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/claim"
	"github.com/poolwright/poolwright/internal/engine"
)

var errSuperseded = errors.New("the resource has changed since it was planned")

// deletionStub returns only the fields of an object that are needed to find and delete it.
func deletionStub(object v1.Object) v1.Object {
	pool, ok := object.(*v1.WorkerPool)
	if !ok {
		return object
	}
	from := pool.Spec
	spec := v1.PoolSpec{Cluster: from.Cluster, Owner: from.Owner, CloudName: from.CloudName, Rollout: from.Rollout}
	// A replaced pool with another name is left out: by the time of the deletion, another resource may manage it.
	if from.Replaces != nil && from.Replaces.Name == pool.Name {
		spec.Replaces = from.Replaces
	}
	spec.SetBlock(v1.NewBlock(from.Locator()))
	if aws := from.AWS(); aws != nil {
		spec.AWS().LaunchTemplate = aws.LaunchTemplate
	} else {
		spec.Zones = from.Zones // They locate the pool's sole-tenant group.
	}
	stub := v1.NewWorkerPool(pool.Name, spec)
	if dependency, _ := pool.Needs(); dependency != nil {
		return stub.Bind(dependency.Claim().CloudName)
	}
	return stub
}

// readManaged sets r.managed from the annotation.
func (r *resource) readManaged() {
	object := claim.Managed(r.GetKind(), r)
	if object == nil {
		return
	}
	// Users unblock a deletion by editing rollout.allow, so take that from the current spec, even if the
	// spec is invalid.
	pool, isPool := object.(*v1.WorkerPool)
	if isPool && r.deleting() {
		allow, hasAllow, _ := unstructured.NestedStringSlice(r.Object, "spec", "rollout", "allow")
		if r.doc != nil && samePool(pool, r.doc.Object) {
			pool.Spec.Rollout = r.doc.Object.(*v1.WorkerPool).Spec.Rollout
		} else if hasAllow {
			pool.Spec.Rollout.Allow = allow
		}
	}
	// The role that the claim names may be gone. Another of the same account reaches the same pool.
	if r.doc != nil && isPool && pool.Spec.AWS() != nil {
		now := r.doc.Object.Identity().Credentials
		if now.RoleAccount() == pool.Identity().Credentials.RoleAccount() {
			pool.Spec.AWS().SetCredentials(now)
		}
	}
	object.Default()
	r.managed = object
}

// samePool reports whether two objects identify the same cloud resource, if they are in one account.
func samePool(a, b v1.Object) bool {
	if a.Identity().WithoutCredentials() != b.Identity().WithoutCredentials() {
		return false
	}
	x, ok := a.(*v1.WorkerPool)
	return !ok || x.Spec.Locator().ClusterID == b.(*v1.WorkerPool).Spec.Locator().ClusterID
}

// sameNames reports whether they also have the same cloud name and launch template name.
func sameNames(a, b v1.Object) bool {
	if !samePool(a, b) || a.Claim().CloudName != b.Claim().CloudName {
		return false
	}
	x, ok := a.(*v1.WorkerPool)
	return !ok || x.Spec.AWS() == nil || x.TemplateName() == b.(*v1.WorkerPool).TemplateName()
}

// wouldOrphan reports whether the spec now identifies another pool than the one it managed, without replacing that one.
func (r *resource) wouldOrphan(ctx context.Context, e *engine.Engine) (bool, error) {
	switch {
	case r.deleting() || r.fault != nil || r.managed == nil:
		return false, nil
	case !samePool(r.managed, r.doc.Object) && !replaces(r.doc.Object, r.managed):
		return true, nil
	}
	same, err := e.SameAccount(ctx, r.managed, r.doc.Object)
	return !same && err == nil, err
}

// addFinalizer adds the finalizer, and the claim, which says what that is to delete.
func (c *controller) addFinalizer(ctx context.Context, r *resource) error {
	text, err := json.Marshal(deletionStub(r.doc.Object))
	claimed := r.GetAnnotations()[claim.Annotation] == string(text) && r.GetAnnotations()[claim.NamespaceAnnotation] == r.GetNamespace()
	if err != nil || (claimed && slices.Contains(r.GetFinalizers(), v1.Finalizer)) {
		return err
	}
	return c.editMetadata(ctx, r, func(current *unstructured.Unstructured) {
		annotations := current.GetAnnotations()
		if annotations == nil {
			annotations = map[string]string{}
		}
		annotations[claim.Annotation], annotations[claim.NamespaceAnnotation] = string(text), r.GetNamespace()
		current.SetAnnotations(annotations)
		controllerutil.AddFinalizer(current, v1.Finalizer)
	})
}

// removeFinalizer removes the finalizer, and says in an event what became of the pool.
func (c *controller) removeFinalizer(ctx context.Context, r *resource, outcome state) error {
	err := c.editMetadata(ctx, r, func(current *unstructured.Unstructured) { controllerutil.RemoveFinalizer(current, v1.Finalizer) })
	if err == nil {
		c.recordEvent(r, outcome)
	}
	return err
}

func (c *controller) editMetadata(ctx context.Context, r *resource, edit func(*unstructured.Unstructured)) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		current, err := c.getUnchanged(ctx, r)
		if err != nil {
			return err
		}
		patch := client.MergeFromWithOptions(current.DeepCopy(), client.MergeFromWithOptimisticLock{})
		edit(current)
		return c.client.Patch(ctx, current, patch)
	})
}

// getUnchanged returns the resource as it is now, or errSuperseded if its spec or its control annotations have changed.
func (c *controller) getUnchanged(ctx context.Context, r *resource) (*unstructured.Unstructured, error) {
	current := &resource{Unstructured: &unstructured.Unstructured{}}
	current.SetGroupVersionKind(r.GroupVersionKind())
	err := c.client.Get(ctx, client.ObjectKeyFromObject(r), current.Unstructured)
	if client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	gone := err != nil || current.GetUID() != r.GetUID()
	if gone || current.GetGeneration() != r.GetGeneration() || current.deleting() != r.deleting() {
		return nil, errSuperseded
	}
	controls := []string{v1.PausedAnnotation, v1.RequireApprovalAnnotation, v1.ApproveAnnotation, v1.KeepOnDeleteAnnotation}
	for _, annotation := range controls {
		if current.GetAnnotations()[annotation] != r.GetAnnotations()[annotation] {
			return nil, errSuperseded
		}
	}
	return current.Unstructured, nil
}
