package kube

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/poll"
)

// cacheSync waits for informers to fill, or for the first one to be refused.
type cacheSync struct {
	kube    *Client
	synced  []func() bool
	refused chan error
}

func (s *cacheSync) wait(ctx context.Context) error {
	return poll.Until(ctx, 100*time.Millisecond, func() (bool, error) {
		select {
		case err := <-s.refused:
			return false, err
		default:
			return !slices.ContainsFunc(s.synced, func(synced func() bool) bool { return !synced() }), nil
		}
	})
}

type store[T object] struct{ indexer cache.Indexer }

func startInformer[T object](ctx context.Context, s *cacheSync, from source[T], indexes map[string]func(T) string, signals ...*signal) store[T] {
	var objects store[T]
	lists := newListWatch(s.kube, from)
	list := lists.ListWithContextFunc
	lists.ListWithContextFunc = func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		all, err := list(ctx, options)
		if err == nil {
			s.kube.cache.Store(from.resource, objects.all) // The list itself would keep each pod that a roll has since moved.
		}
		return all, err
	}
	informer := newInformer(lists, indexes, signals, func(err error, synced bool) {
		if apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) || (!synced && !isTransient(err)) {
			s.refuse(from.resource, err)
		}
	})
	objects.indexer = informer.GetIndexer()
	go informer.RunWithContext(ctx)
	s.synced = append(s.synced, informer.HasSynced)
	return objects
}

func (s *cacheSync) refuse(resource cluster.Resource, err error) {
	select {
	case s.refused <- s.kube.explain("list and watch "+string(resource), err):
	default:
	}
}

func newInformer[T object](
	lists cache.ListerWatcher, indexes map[string]func(T) string, signals []*signal, failed func(err error, synced bool),
) cache.SharedIndexInformer {
	indexers := cache.Indexers{}
	for name, key := range indexes {
		indexers[name] = func(item any) ([]string, error) {
			if value := key(item.(T)); value != "" {
				return []string{value}, nil
			}
			return nil, nil
		}
	}
	informer := cache.NewSharedIndexInformer(lists, *new(T), 0, indexers)
	raise := func(any) {
		for _, signal := range signals {
			signal.raise()
		}
	}
	// These fail only on an informer that has been started.
	_ = informer.SetWatchErrorHandlerWithContext(func(_ context.Context, _ *cache.Reflector, err error) { failed(err, informer.HasSynced()) })
	if len(signals) > 0 {
		_, _ = informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
			AddFunc: raise, DeleteFunc: raise, UpdateFunc: func(_, item any) { raise(item) },
		})
	}
	return informer
}

func (s store[T]) all() []T { return typed[T](s.indexer.List()) }

// with finds nothing by the key "", which is not indexed.
func (s store[T]) with(index, key string) []T {
	items, _ := s.indexer.ByIndex(index, key) // Fails only for an unknown index.
	return typed[T](items)
}

// get takes "name" or "namespace/name", and returns nil if there is none.
func (s store[T]) get(key string) T {
	item, _, _ := s.indexer.GetByKey(key)
	found, _ := item.(T)
	return found
}

func typed[T object](items []any) []T {
	list := make([]T, len(items))
	for i, item := range items {
		list[i] = item.(T)
	}
	return list
}

// slimListWatch gives an informer slim objects. Its own transform would come too late, once the whole list was in memory.
type slimListWatch struct{ cache.ListWatch }

// IsWatchListSemanticsUnSupported has the informer begin with a list, which can share its objects with the plan's.
func (*slimListWatch) IsWatchListSemanticsUnSupported() bool { return true }

func newListWatch[T object](c *Client, from source[T]) *slimListWatch {
	// It reads the cluster as it is now, which suits whatever version the informer asks for.
	list := func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
		items, version, err := listPages(ctx, c, from, "")
		all := &internalversion.List{ListMeta: metav1.ListMeta{ResourceVersion: version}, Items: make([]runtime.Object, len(items))}
		for i, item := range items {
			all.Items[i] = item
		}
		return all, err
	}
	follow := func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
		events, err := from.watch(ctx, options)
		if err != nil {
			return nil, err
		}
		return slimEvents(events, newDecoder[T](c)), nil
	}
	return &slimListWatch{cache.ListWatch{ListWithContextFunc: list, WatchFuncWithContext: follow}}
}

// slimEvents stands in for watch.Filter, which leaks its goroutine if it is stopped with an event in hand.
func slimEvents[T object](from watch.Interface, d *decoder[T]) watch.Interface {
	events := make(chan watch.Event)
	to := watch.NewProxyWatcher(events)
	go func() {
		defer close(events)
		defer from.Stop()
		for {
			select {
			case <-to.StopChan():
				return
			case event, open := <-from.ResultChan():
				if !open {
					return
				}
				if item, isItem := asKept(event.Object).(T); isItem {
					event.Object = d.slim(item)
				}
				select {
				case <-to.StopChan():
					return
				case events <- event:
				}
			}
		}
	}()
	return to
}
