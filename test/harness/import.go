package harness

import (
	"os"
	"path/filepath"
	"testing"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/engine"
	"github.com/poolwright/poolwright/internal/format/poolfile"
)

// Import returns the one resource that a search finds and, if it can be
// expressed, its file. What the file names is written to a temporary folder.
func Import(t *testing.T, e *engine.Engine, place v1.Place, search backend.Search) (backend.Found, string) {
	t.Helper()
	search.Dir = t.TempDir()
	found, err := e.Import(t.Context(), place, search)
	if err != nil || len(found) != 1 {
		t.Fatalf("import: got %+v and %v, want one resource", found, err)
	}
	if found[0].Object == nil {
		return found[0], ""
	}
	for path, content := range found[0].Files {
		if filepath.Dir(path) != search.Dir {
			t.Fatalf("%s is outside %s", path, search.Dir)
		}
		if err := os.WriteFile(path, content.Reveal(), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	short, err := poolfile.Shorten(found[0].Object)
	if err != nil {
		t.Fatal(err)
	}
	text, err := poolfile.Marshal(poolfile.Document{Content: short})
	if err != nil {
		t.Fatal(err)
	}
	return found[0], string(text)
}

// Adopt applies a file with --adopt, and checks that only the mark changed.
func Adopt(t T, e *engine.Engine, file string) {
	t.Helper()
	p := Apply(t, e, engine.Request{Objects: Load(t, file), Adopt: true})
	if changes := p.Resources[0].Changes; len(changes) != 1 || changes[0].Path != "mark" {
		t.Fatalf("adopting changed more than the mark:\n%s\n%s", Describe(p), file)
	}
}
