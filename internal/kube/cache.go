package kube

import (
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/protobuf"
)

// objectCache has a client's plans and its Watch share one copy of each object. Every list is still
// made in full, so nothing stale comes from here: an object is used again only if the server has sent that very version.
//
// For each resource it holds a func() []T, which returns the last list, or what an informer has made of that since.
type objectCache = sync.Map

type objectsByUID[T object] map[types.UID]T

func (objects objectsByUID[T]) unchanged(encoded []byte) (object T, known bool) {
	if len(objects) == 0 {
		return object, false
	}
	uid, version := protobuf.Identity(encoded)
	object, known = objects[types.UID(uid)]
	return object, known && len(uid) > 0 && len(version) > 0 && object.GetResourceVersion() == string(version)
}

func cachedObjects[T object](c *Client, resource cluster.Resource) objectsByUID[T] {
	var objects []T
	if last, listed := c.cache.Load(resource); listed {
		objects = last.(func() []T)()
	}
	byUID := make(objectsByUID[T], len(objects))
	for _, object := range objects {
		byUID[object.GetUID()] = object
	}
	return byUID
}
