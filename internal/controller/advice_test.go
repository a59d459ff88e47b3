package controller

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestTheAdviceThatIsRewordedIsStillGiven(t *testing.T) {
	var source strings.Builder
	for _, name := range []string{"engine", "kube", "load"} {
		paths, _ := filepath.Glob(filepath.Join("..", name, "*.go"))
		for _, path := range slices.DeleteFunc(paths, func(path string) bool { return strings.HasSuffix(path, "_test.go") }) {
			text, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			source.Write(text)
		}
	}
	for pair := range slices.Chunk(advice, 2) {
		if !strings.Contains(source.String(), pair[0]) {
			t.Errorf("no message says %q; put its new words in advice.go", pair[0])
		}
	}
}
