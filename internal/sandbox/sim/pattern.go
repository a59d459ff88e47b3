package sim

import (
	"regexp"
	"sync"
)

// Pattern compiles on first use, so that commands which start no sandbox do not wait for it.
func Pattern(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}
