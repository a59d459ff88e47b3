package kube

import (
	"context"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/poolwright/poolwright/internal/cluster"
)

// This file reads the resources that an older role does not grant, and that the check can do without.

// unreadResources collects what goes into cluster.Snapshot.Unread.
type unreadResources struct {
	mu        sync.Mutex
	resources []cluster.Resource
}

func (u *unreadResources) add(resources ...cluster.Resource) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.resources = append(u.resources, resources...)
}

func (u *unreadResources) sorted() []cluster.Resource {
	u.mu.Lock()
	defer u.mu.Unlock()
	return slices.Compact(slices.Sorted(slices.Values(u.resources)))
}

// isWithheld reports a refusal that will last. A passing failure is not one, or bad luck would skip a part of the check.
func isWithheld(err error) bool { return apierrors.IsForbidden(err) || apierrors.IsNotFound(err) }

func fillOptional[T object](ctx context.Context, c *Client, s source[T], into *[]T, unread *unreadResources) func() error {
	return func() error {
		err := fill(ctx, c, s, into)()
		if isWithheld(err) {
			unread.add(s.resource)
			return nil
		}
		return err
	}
}

// startOptionalInformer leaves the store empty if the resource cannot be listed.
// If it can be listed but not watched, the informer lists it again from time to time.
func startOptionalInformer[T object](ctx context.Context, s *cacheSync, from source[T], unread *unreadResources) store[T] {
	ctx, stop := context.WithCancel(ctx)
	lists := newListWatch(s.kube, from)
	list := lists.ListWithContextFunc
	lists.ListWithContextFunc = func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		page, err := list(ctx, options)
		if isWithheld(err) {
			unread.add(from.resource)
			stop()
		}
		return page, err
	}
	informer := newInformer[T](lists, nil, nil, func(err error, synced bool) {
		if !synced && !isWithheld(err) && !isTransient(err) {
			s.refuse(from.resource, err)
		}
	})
	go func() {
		defer stop()
		informer.RunWithContext(ctx)
	}()
	s.synced = append(s.synced, func() bool { return informer.HasSynced() || slices.Contains(unread.sorted(), from.resource) })
	return store[T]{informer.GetIndexer()}
}
