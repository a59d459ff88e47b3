package sim

import (
	"maps"
	"slices"
)

// ByKey returns a map's values in the order of their keys.
func ByKey[V any](m map[string]V) []V {
	return Map(slices.Sorted(maps.Keys(m)), func(key string) V { return m[key] })
}

// Map converts each item. The result is never nil, so it is encoded as a list.
func Map[A, B any](in []A, convert func(A) B) []B {
	out := make([]B, len(in))
	for i, item := range in {
		out[i] = convert(item)
	}
	return out
}

// Keep returns the wanted items in a new slice.
func Keep[T any](in []T, wanted func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(in), func(item T) bool { return !wanted(item) })
}

// First returns nil when no item is wanted.
func First[T any](in []*T, wanted func(*T) bool) *T {
	if i := slices.IndexFunc(in, wanted); i >= 0 {
		return in[i]
	}
	return nil
}

// Value returns what p points to, or the zero value.
func Value[T any](p *T) T {
	if p == nil {
		var zero T
		return zero
	}
	return *p
}
