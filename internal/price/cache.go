package price

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/moby/sys/atomicwriter"
)

// maxAge is how long an expired price stands in for one that does not come, and how long a file is kept.
const maxAge = 30 * day

// Cache is a folder of JSON files. Each is replaced whole, so of two runs at once the later wins, and neither
// reads half a file. Whatever goes wrong only costs a request. A nil Cache holds nothing.
type Cache struct {
	dir string

	mu             sync.Mutex
	pruned, closed bool
}

// NewCache returns the cache in a folder, which is made when there is something to store.
func NewCache(dir string) *Cache { return &Cache{dir: dir} }

// UserCache returns the user's cache, or nil for a user who has no home.
func UserCache() *Cache {
	dir, err := os.UserCacheDir()
	if err != nil {
		return nil
	}
	return NewCache(filepath.Join(dir, "poolwright", "prices-v1"))
}

func hash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:16])
}

func (c *Cache) path(key string) string { return filepath.Join(c.dir, hash(key)+".json") }

// Load returns what is stored under a key, or the zero value.
func Load[T any](c *Cache, key string) T {
	var stored, none T
	if c == nil {
		return none
	}
	data, err := os.ReadFile(c.path(key))
	if err != nil || json.Unmarshal(data, &stored) != nil {
		return none
	}
	return stored
}

// Store replaces what is stored under a key.
func Store[T any](c *Cache, key string, value T) {
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	data, err := json.Marshal(value)
	if c.closed || err != nil || os.MkdirAll(c.dir, 0o700) != nil {
		return
	}
	_ = atomicwriter.WriteFile(c.path(key), data, 0o600) // A full or read-only disk is as good as no cache.
	if !c.pruned {
		c.pruned = true
		c.prune()
	}
}

// prune keeps the folder from growing without end, since each sandbox and each set of credentials has its own files.
func (c *Cache) prune() {
	entries, _ := os.ReadDir(c.dir) // A later run will try again.
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > maxAge {
			_ = os.Remove(filepath.Join(c.dir, entry.Name()))
		}
	}
}

// close lets a write finish and takes no more, so that the program's end leaves no temporary file.
func (c *Cache) close() {
	if c != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.closed = true
	}
}

// Within reports whether a stored time is recent. One in the future comes from a wrong clock, and would stay so for too long.
func Within(lifetime time.Duration, stored time.Time) bool {
	age := time.Since(stored)
	return age >= 0 && age < lifetime
}
