package kubesim

import (
	"maps"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/runtime"
)

// Backup returns a copy of every object at one moment, by resource.
func (c *Cluster) Backup() map[string][]runtime.Object {
	c.mu.Lock()
	defer c.mu.Unlock()
	backup := map[string][]runtime.Object{}
	for resource := range c.store.tables {
		for _, o := range c.store.all(resource) {
			backup[resource] = append(backup[resource], o.DeepCopyObject())
		}
	}
	return backup
}

// Restore replaces every object with those of a Backup. As after a restore of etcd, they keep their UIDs, ages and statuses.
func (c *Cluster) Restore(backup map[string][]runtime.Object) {
	c.change(func() {
		for resource := range c.store.tables {
			for _, o := range c.store.all(resource) {
				c.store.remove(resource, o)
			}
		}
		for _, resource := range slices.Sorted(maps.Keys(backup)) {
			for _, saved := range backup[resource] {
				o := clone(saved.(object))
				// Generated names are made from the version, so it must not be used again.
				version, _ := strconv.Atoi(o.GetResourceVersion())
				c.store.version = max(c.store.version, version)
				c.store.put(resource, o)
			}
		}
	})
}
