package frozen

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/poolwright/poolwright/internal/cli"
	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/snapshotfile"
)

func TestEarlierSnapshots(t *testing.T) {
	files, err := filepath.Glob("testdata/snapshot-*/cluster.json.gz")
	if len(files) == 0 {
		t.Fatalf("testdata has no snapshot (%v)", err)
	}
	t.Setenv("KUBECONFIG", os.DevNull)
	withoutPrices(t)
	for _, file := range files {
		dir := filepath.Dir(file)
		t.Run(filepath.Base(dir)+"/every value is read", func(t *testing.T) {
			stored, err := os.ReadFile(file)
			must(t, err)
			snapshot, err := snapshotfile.Read(bytes.NewReader(stored))
			must(t, err)
			var again bytes.Buffer
			must(t, snapshotfile.Write(&again, snapshot))
			then, now := decompressJSON(t, stored), decompressJSON(t, again.Bytes())
			if fmt.Sprint(then["version"]) == "1" { // That format had no place for the Lease, so it reads as unread.
				then["unread"] = append(then["unread"].([]any), string(cluster.KarpenterLease))
			}
			delete(then, "version")
			for _, loss := range lost("snapshot", "", then, now) {
				t.Error(loss)
			}
		})
		t.Run(filepath.Base(dir)+"/its blockers are the same", func(t *testing.T) {
			var stdout, stderr strings.Builder
			status := cli.Main("poolwright", []string{"check", "drain", "web-a", "--snapshot", file}, strings.NewReader(""), &stdout, &stderr)
			want, err := os.ReadFile(filepath.Join(dir, "blockers.txt"))
			must(t, err)
			flags := "--allow " + strings.Join(strings.Fields(string(want)), " --allow ")
			if status != 3 || !strings.HasSuffix(stderr.String(), "  "+flags+"\n") {
				t.Errorf("exit status %d, want 3 and %s\n%s%s", status, flags, &stdout, &stderr)
			}
		})
	}
}

func decompressJSON(t *testing.T, content []byte) (document map[string]any) {
	plain, err := gzip.NewReader(bytes.NewReader(content))
	must(t, err)
	must(t, json.NewDecoder(plain).Decode(&document))
	return document
}
