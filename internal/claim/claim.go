// Package claim tells which of a cluster's resources keeps a pool.
//
// A controller annotates a resource before it first writes to that resource's pool. The annotation is the
// resource's claim, so there is no other record that could outlive it, or be missing from a backup.
package claim

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/poolwright/poolwright/api/v1"
)

const (
	// Annotation holds enough of a document to find and delete what the resource manages.
	// By the time of a deletion, the spec may name another pool, or extend defaults that are gone.
	Annotation = v1.Group + "/managed"
	// NamespaceAnnotation says where Annotation was written, so that a copy elsewhere claims nothing.
	// The first release did not write it.
	NamespaceAnnotation = v1.Group + "/managed-in"
)

// Claim is a resource that manages something in a cloud.
type Claim struct {
	Kind, Namespace, Name string
	Paused, Deleting      bool

	created time.Time
	managed v1.Object
}

func (c Claim) String() string { return c.Kind + "/" + c.Name + " in the namespace " + c.Namespace }

// Managed returns the document in a resource's Annotation, without its defaults.
// It returns nil if there is none, or if it was copied from another resource.
func Managed(kind string, resource metav1.Object) v1.Object {
	object := map[string]v1.Object{
		v1.KindWorkerPool: &v1.WorkerPool{}, v1.KindSoleTenantGroup: &v1.SoleTenantGroup{},
		v1.KindSoleTenantTemplate: &v1.SoleTenantTemplate{},
	}[kind]
	annotations := resource.GetAnnotations()
	if json.Unmarshal([]byte(annotations[Annotation]), object) != nil {
		return nil
	}
	writtenIn := cmp.Or(annotations[NamespaceAnnotation], resource.GetNamespace())
	if id := object.Identity(); id.Name != resource.GetName() || id.Location == "" || writtenIn != resource.GetNamespace() {
		return nil
	}
	return object
}

// Claims are those of a whole cluster, the oldest resource's first.
type Claims []Claim

// Read returns the claims of those resources that have one. Each must have its kind filled in.
func Read(resources []metav1.PartialObjectMetadata) Claims {
	var claims Claims
	for _, r := range resources {
		managed, deleting := Managed(r.Kind, &r), r.DeletionTimestamp != nil
		if managed == nil || (deleting && !slices.Contains(r.Finalizers, v1.Finalizer)) {
			continue
		}
		claims = append(claims, Claim{
			Kind: r.Kind, Namespace: r.Namespace, Name: r.Name, Paused: r.Annotations[v1.PausedAnnotation] == "true", Deleting: deleting,
			created: r.CreationTimestamp.Time, managed: managed,
		})
	}
	slices.SortFunc(claims, func(a, b Claim) int {
		return cmp.Or(a.created.Compare(b.created), cmp.Compare(a.Namespace, b.Namespace))
	})
	return claims
}

// On returns the claims on one cloud resource. The first holds it. There are
// more only if they date from the first release, or were made at one moment.
func (claims Claims) On(id v1.Identity) Claims {
	var found Claims
	for _, c := range claims {
		if slices.ContainsFunc(Identities(c.managed), func(claimed v1.Identity) bool { return mayBeSame(claimed, id) }) {
			found = append(found, c)
		}
	}
	return found
}

// Identities returns a document's own, and that of any pool which it replaces.
func Identities(doc v1.Object) []v1.Identity {
	if pool, ok := doc.(*v1.WorkerPool); ok && pool.Spec.Replaces != nil {
		return []v1.Identity{doc.Identity(), pool.Replaced().Identity()}
	}
	return []v1.Identity{doc.Identity()}
}

// mayBeSame allows for a Google project that one gives by its ID, and the other by its number. Credentials make
// no difference, since a cluster's claims are about its own pools.
func mayBeSame(a, b v1.Identity) bool {
	a, b = a.WithoutCredentials(), b.WithoutCredentials()
	isNumber := func(account string) bool { return strings.Trim(account, "0123456789") == "" }
	if isNumber(a.Account) != isNumber(b.Account) {
		a.Account = b.Account
	}
	return a == b
}
