package controller

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/bootstrap"
	"github.com/poolwright/poolwright/internal/claim"
	"github.com/poolwright/poolwright/internal/load"
)

// resource is one custom resource, as a pass found it. It stays unstructured,
// so that its spec reaches the loader as it was written.
type resource struct {
	*unstructured.Unstructured
	status v1.Status
	// failure is what the next write of the status is to say of a failed rollout.
	failure failure
	// announced holds the stages that have had an event. A job keeps its resources to its end.
	announced map[state]bool
	// doc is nil if the spec could not be loaded.
	doc *load.Document
	// fault says why the spec cannot be applied.
	fault    error
	warnings []string
	// managed is the stub in claim.Annotation, or nil.
	managed v1.Object
	// orphans is what wouldOrphan said when the resource was planned.
	orphans bool
	// predecessor is the deleted resource whose pool this one replaces, or nil.
	predecessor *resource
	// deletedWith names the namespace or CRD whose deletion has cascaded to the resource.
	deletedWith string
	// parentErr says why that namespace or CRD could not be read.
	parentErr error
	// otherOwner is the resource of another namespace that keeps its pool, or nil. ClaimsErr says why that is not known.
	otherOwner *claim.Claim
	claimsErr  error
}

func gvkOf(kind string) schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(v1.APIVersion, kind)
}

func (r *resource) String() string { return r.GetKind() + "/" + r.GetName() }

func (r *resource) deleting() bool { return r.GetDeletionTimestamp() != nil }

func (r *resource) hasAnnotation(annotation string) bool {
	return r.GetAnnotations()[annotation] == "true"
}

// hasOrInherits also looks at the predecessor's annotation, since it is this
// resource's plan that deletes the predecessor's pool.
func (r *resource) hasOrInherits(annotation string) bool {
	return r.hasAnnotation(annotation) || (r.predecessor != nil && r.predecessor.hasAnnotation(annotation))
}

// object returns what the engine is to act on, or nil.
func (r *resource) object() v1.Object {
	if r.deleting() || r.fault != nil {
		return r.managed
	}
	return r.doc.Object
}

// read returns the namespace's resources, oldest first, and the Secrets that they use.
func (c *controller) read(ctx context.Context) ([]*resource, secrets, error) {
	var resources []*resource
	defaults := map[string]*unstructured.Unstructured{}
	for _, kind := range append(v1.ResourceKinds(), v1.KindPoolDefaults) {
		list := &unstructured.UnstructuredList{}
		list.SetGroupVersionKind(gvkOf(kind + "List"))
		// In an uninstall, one CRD may be gone while another waits for our finalizers.
		err := c.client.List(ctx, list, client.InNamespace(c.Namespace))
		if client.IgnoreNotFound(err) != nil && !meta.IsNoMatchError(err) {
			return nil, nil, fmt.Errorf("listing each %s in the namespace %s: %w", kind, c.Namespace, err)
		}
		for _, item := range list.Items {
			if kind == v1.KindPoolDefaults {
				defaults[item.GetName()] = &item
			} else if item.GetDeletionTimestamp() == nil || controllerutil.ContainsFinalizer(&item, v1.Finalizer) {
				resources = append(resources, &resource{Unstructured: &item})
			}
		}
	}
	resources = c.markCascadingDeletes(ctx, resources)
	slices.SortFunc(resources, func(a, b *resource) int {
		return cmp.Or(a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time), cmp.Compare(a.String(), b.String()))
	})
	for _, r := range resources {
		status, _, _ := unstructured.NestedMap(r.Object, "status")
		// A status that cannot be decoded is overwritten.
		_ = runtime.DefaultUnstructuredConverter.FromUnstructured(status, &r.status)
		r.fault = r.load(defaults)
		r.readManaged()
	}
	c.readFailures(resources)
	findConflicts(resources)
	c.markOtherOwners(ctx, resources)
	known, err := c.readSecrets(ctx, resources)
	return resources, known, err
}

// texts returns the resource as a document, with only the defaults that it extends, so that it cannot
// fail for another resource's fault. It also names the nulls that it has restored, if it is to.
func (r *resource) texts(defaults map[string]*unstructured.Unstructured, withNulls bool) (map[string][]byte, []string) {
	texts, nulls := map[string][]byte{}, []string(nil)
	for next := r.Unstructured; next != nil; {
		name := next.GetKind() + "/" + next.GetName()
		if texts[name] != nil {
			break // The loader reports the cycle.
		}
		spec := next.Object["spec"]
		if restored, paths := specWithNulls(next); withNulls && len(paths) > 0 {
			spec, nulls = restored, append(nulls, strings.Join(paths, ", ")+" of "+name)
		}
		// It cannot fail, since the values came from JSON.
		text, _ := json.Marshal(map[string]any{
			"apiVersion": v1.APIVersion, "kind": next.GetKind(), "metadata": map[string]string{"name": next.GetName()}, "spec": spec,
		})
		extends, _, _ := unstructured.NestedString(next.Object, "spec", "extends")
		texts[name], next = text, defaults[extends]
	}
	return texts, nulls
}

// loadWithNulls loads the resource as its author wrote it. The first release went without the nulls
// that kubectl drops, and an upgrade must not change a pool, so it refuses where that would.
func (r *resource) loadWithNulls(defaults map[string]*unstructured.Unstructured) (*load.Set, error) {
	texts, nulls := r.texts(defaults, true)
	set, err := load.Texts(texts)
	annotations := r.GetAnnotations()
	fromRelease1 := annotations[claim.Annotation] != "" && annotations[claim.NamespaceAnnotation] == ""
	if err != nil || len(nulls) == 0 || !fromRelease1 {
		return set, err
	}
	texts, _ = r.texts(defaults, false)
	if before, err := load.Texts(texts); err == nil && !reflect.DeepEqual(before.Objects(), set.Objects()) {
		return nil, fmt.Errorf("kubectl apply dropped the null in %s, so the pool still has what that was to remove; "+
			"apply the file with --server-side to remove it, or take the null out", strings.Join(nulls, " and "))
	}
	return set, nil
}

// load sets r.doc, or returns why the spec cannot be applied.
func (r *resource) load(defaults map[string]*unstructured.Unstructured) error {
	set, err := r.loadWithNulls(defaults)
	if err != nil {
		return err
	}
	doc := set.Documents[0]
	for _, warning := range set.Warnings {
		r.warnings = append(r.warnings, warning.Error())
	}
	faults := forbiddenFields(doc, r.GetNamespace())
	// The check reads files, so it must not see a spec that names one.
	pool, isPool := doc.Object.(*v1.WorkerPool)
	if isPool && len(faults) == 0 {
		faults = bootstrap.Check(pool)
	}
	var errs []error
	for _, fault := range faults {
		if fault.Warning {
			r.warnings = append(r.warnings, doc.Locate(fault).Error())
		} else {
			errs = append(errs, doc.Locate(fault))
		}
	}
	if len(errs) == 0 {
		r.doc = doc
	}
	return errors.Join(errs...)
}

// credentialsSecret is the one that deploy makes the controller's environment.
const credentialsSecret = "poolwright-credentials"

// forbiddenFields refuses what would let a resource's author use the controller's
// own disk, environment or kubeconfig. Butane's local paths need no rule: a
// text that is loaded from memory has no folder.
func forbiddenFields(doc *load.Document, namespace string) []v1.Fault {
	var faults []v1.Fault
	refuse := func(path v1.Path, fix string) {
		faults = append(faults, v1.Fault{Path: path, Cause: "is refused by the controller", Fix: fix})
	}
	pool, isPool := doc.Object.(*v1.WorkerPool)
	if isPool && pool.Spec.KubeContext != "" {
		refuse(v1.Path{"spec", "kubeContext"}, "remove it, since the controller serves its own cluster")
	}
	if id := doc.Object.Identity(); id.Credentials.Profile != "" {
		refuse(v1.Path{"spec", string(id.Backend), "profile"}, "use roleARN, since a profile is read from the controller's own disk")
	}
	for _, source := range doc.Sources {
		ref := source.SecretRef
		switch {
		case source.File != "":
			refuse(source.Path.Child("file"), "use inline or secretRef")
		case source.Env != "":
			refuse(source.Path.Child("env"), "use inline or secretRef")
		case ref != nil && ref.Namespace != "" && ref.Namespace != namespace:
			refuse(source.Path.Child("secretRef", "namespace"), "put the Secret in the namespace "+namespace)
		case ref != nil && ref.Name == credentialsSecret:
			refuse(source.Path.Child("secretRef", "name"), "that Secret is the controller's own environment, so put the value in another")
		}
	}
	return faults
}

// findConflicts marks as invalid each resource that claims the same cloud resource
// as another. The one that already manages it stays valid.
func findConflicts(resources []*resource) {
	var existing, added []*load.Document
	for _, r := range resources {
		switch {
		case r.doc == nil || r.deleting():
		case r.managed != nil && sameNames(r.managed, r.doc.Object):
			existing = append(existing, r.doc)
		default:
			added = append(added, r.doc)
		}
	}
	conflicts := load.ConflictsInOneAccount(append(existing, added...))
	for _, r := range resources {
		if problems := conflicts[r.doc]; len(problems) > 0 {
			r.fault = problems
		}
	}
	// A resource with an invalid spec still manages its pool, so no other may replace that.
	for _, broken := range resources {
		if broken.doc != nil || broken.deleting() || broken.managed == nil {
			continue
		}
		for _, r := range resources {
			if r.doc != nil && replaces(r.doc.Object, broken.managed) {
				r.fault = v1.Fault{
					Path:  v1.Path{"spec", "replaces"},
					Cause: "would delete the pool of " + broken.String(),
					Fix:   "delete that resource, or remove replaces",
				}
			}
		}
	}
}

func replaces(object, old v1.Object) bool {
	pool, ok := object.(*v1.WorkerPool)
	return ok && pool.Spec.Replaces != nil && pool.Replaced().Identity().WithoutCredentials() == old.Identity().WithoutCredentials()
}
