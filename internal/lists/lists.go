// Package lists filters slices, and treats short ones as sets. No function changes its arguments.
package lists

import (
	"cmp"
	"slices"
)

// Filter returns the items that pass a test, or nil. It copies only those, so that the array which held the rest can be freed.
func Filter[T any](items []T, keep func(T) bool) []T {
	var kept []T
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// Without returns the items that are not among the others, in their order.
func Without[T comparable](items, others []T) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return slices.Contains(others, item) })
}

// Common returns the items that are also among the others, in their order.
func Common[T comparable](items, others []T) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !slices.Contains(others, item) })
}

// Subset reports whether every item is among the others.
func Subset[T comparable](items, others []T) bool { return len(Without(items, others)) == 0 }

// Sorted returns a sorted copy.
func Sorted[T cmp.Ordered](items []T) []T { return slices.Sorted(slices.Values(items)) }

// SortedSet returns a sorted copy with each item once.
func SortedSet[T cmp.Ordered](items []T) []T { return slices.Compact(Sorted(items)) }
