// Package plural words amounts in messages.
package plural

import "strconv"

// Count returns a number with its noun, as in "1 node" or "2 nodes".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return strconv.Itoa(n) + " " + noun + "s"
}
