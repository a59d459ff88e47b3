package controller

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/poolwright/poolwright/api/v1"
)

// holder is a namespace or a CRD. Deleting one deletes all its resources, but
// that is an uninstall: nobody has asked for their pools to go.
type holder struct {
	*metav1.PartialObjectMetadata
	// err is from reading it.
	err error
}

func holderNamed(kind schema.GroupVersionKind, name string) holder {
	object := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Name: name}}
	object.SetGroupVersionKind(kind)
	return holder{PartialObjectMetadata: object}
}

func namespaceNamed(name string) holder {
	return holderNamed(corev1.SchemeGroupVersion.WithKind("Namespace"), name)
}

func definitionOf(kind string) holder {
	return holderNamed(schema.FromAPIVersionAndKind("apiextensions.k8s.io/v1", "CustomResourceDefinition"), strings.ToLower(kind)+"s."+v1.Group)
}

// takes reports whether the resource goes, or went, with its holder. One that
// was forced away leaves its resources in etcd, to turn up when it is made again.
func (h holder) takes(r *resource) bool {
	if h.err != nil {
		return apierrors.IsNotFound(h.err)
	}
	return h.DeletionTimestamp != nil || r.GetDeletionTimestamp().Before(&h.CreationTimestamp)
}

// noteTeardown marks the resources that go with a holder, and drops those that
// are about to, so that none begins to replace a pool whose resource went first.
// It must follow their listing: a holder is marked for deletion before they are.
func (c *controller) noteTeardown(ctx context.Context, resources []*resource) []*resource {
	known := map[string]holder{}
	for _, r := range resources {
		for _, h := range []holder{namespaceNamed(c.Namespace), definitionOf(r.GetKind())} {
			name := h.Kind + " " + h.Name
			if _, read := known[name]; !read {
				h.err = c.client.Get(ctx, client.ObjectKeyFromObject(h), h.PartialObjectMetadata)
				known[name] = h
			}
			if h = known[name]; h.takes(r) {
				r.goesWith = name
			} else if h.err != nil {
				r.doubt = fmt.Errorf("nothing is deleted until it is known that the %s stays; deploy/controller/rbac.yaml allows reading it: %w", name, h.err)
			}
		}
	}
	return slices.DeleteFunc(resources, func(r *resource) bool { return r.goesWith != "" && !r.deleting() })
}
