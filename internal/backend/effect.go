package backend

import "strings"

// Effect is what a change does to a pool's nodes.
type Effect string

const (
	// Live leaves the nodes running.
	Live Effect = "live"
	// Roll needs new nodes in the same pool.
	Roll Effect = "roll"
	// Replace needs a new pool.
	Replace Effect = "replace"
)

// Rule is the usual effect of changing a field.
type Rule struct {
	Effect Effect
	// Unless tells users when the effect is another.
	Unless string
}

// Shrinking is every backend's rule for the fields that can make a pool smaller.
var Shrinking = Rule{Effect: Live, Unless: "a smaller pool drains the nodes that go"}

// Effects is a backend's table of rules. A rule covers the paths below its own.
type Effects map[string]Rule

// Lookup returns the rule for a change's path.
func (e Effects) Lookup(path string) (Rule, bool) {
	for {
		if rule, ok := e[path]; ok {
			return rule, true
		}
		end := strings.LastIndexAny(path, ".[")
		if end < 0 {
			return Rule{}, false
		}
		path = path[:end]
	}
}

// Describe returns the rule for a path in words, or "" if there is none.
func (e Effects) Describe(path string) string {
	rule, _ := e.Lookup(path)
	if rule.Unless == "" {
		return string(rule.Effect)
	}
	return string(rule.Effect) + "; " + rule.Unless
}
