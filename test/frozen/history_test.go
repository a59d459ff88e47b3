package frozen

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/cli/output"
	"github.com/poolwright/poolwright/internal/history"
	"github.com/poolwright/poolwright/internal/kube"
	"github.com/poolwright/poolwright/test/harness"
)

func TestEarlierHistories(t *testing.T) {
	files, err := filepath.Glob("testdata/history-*/configmap.json")
	if len(files) == 0 {
		t.Fatalf("testdata has no history (%v)", err)
	}
	for _, file := range files {
		harness.RunBubble(t, filepath.Base(filepath.Dir(file)), func(t *testing.T) {
			text, err := os.ReadFile(file)
			must(t, err)
			var stored corev1.ConfigMap
			must(t, json.Unmarshal(text, &stored))
			time.Sleep(24 * time.Hour) // The fixtures begin when the fake clock does.
			w := harness.NewWorld(t, harness.Options{})
			w.AttachCluster()
			_, err = w.Cluster.Client().CoreV1().ConfigMaps(stored.Namespace).Create(t.Context(), &stored, metav1.CreateOptions{})
			must(t, err)

			// This release writes beside them.
			client, recorder := kube.New("sim", w.Cluster.Client()), history.NewRecorder(history.Source{Command: "apply"})
			recorder.Begin(client, v1.Identity{Cluster: "prod", Name: "web"}, history.Entry{})
			recorder.Close(nil)

			report, err := history.Read(t.Context(), client)
			must(t, err)
			var printed strings.Builder
			must(t, output.Stream{Writer: &printed}.History(output.JSON, report))
			var now struct{ Entries []map[string]any }
			must(t, json.Unmarshal([]byte(printed.String()), &now))
			if len(now.Entries) != len(stored.Data)+1 {
				t.Fatalf("%d entries and a new one are read as %s", len(stored.Data), &printed)
			}
			for _, key := range slices.Sorted(maps.Keys(stored.Data)) {
				var then map[string]any
				must(t, json.Unmarshal([]byte(stored.Data[key]), &then))
				if delete(then, "version"); then["outcome"] == "running" {
					then["outcome"] = "never-ended"
				}
				if !slices.ContainsFunc(now.Entries, func(e map[string]any) bool { return len(lost("entry", "", then, e)) == 0 }) {
					t.Errorf("no entry has every value of %s", stored.Data[key])
				}
			}
		})
	}
}
