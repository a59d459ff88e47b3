package frozen

import (
	"bytes"
	"compress/gzip"
	"errors"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/kube"
	"github.com/poolwright/poolwright/internal/rollout"
	"github.com/poolwright/poolwright/test/harness"
)

// No one rollout sets every field of its record.
func TestEarlierRecords(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		w := harness.NewWorld(t, harness.Options{})
		w.AttachCluster()
		client, id := kube.New("sim", w.Cluster.Client()), v1.Identity{Cluster: "prod", Name: "web"}
		files, err := filepath.Glob("testdata/record-*/*.json")
		must(t, err)
		var all []byte
		for _, file := range files {
			text := readFile(t, file)
			var stored bytes.Buffer
			writer := gzip.NewWriter(&stored)
			_, err := writer.Write(text)
			must(t, errors.Join(err, writer.Close(), client.Store(t.Context(), map[string][]byte{rollout.RecordKey(id): stored.Bytes()})))
			record := rollout.NewRecord(client, id)
			_, err = record.Load(t.Context())
			must(t, err)
			wantEveryValue(t, file, text, record)
			all = append(all, text...)
		}
		for _, name := range storedNames(reflect.TypeFor[rollout.Record]()) {
			if !bytes.Contains(all, []byte(`"`+name+`":`)) {
				t.Errorf("no record has the field %s; add a file with it to testdata/record-1", name)
			}
		}
	})
}

// storedNames returns the JSON names of a type's fields, and of those of the internal types in it.
func storedNames(t reflect.Type) (names []string) {
	if kind := t.Kind(); kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Map {
		return storedNames(t.Elem())
	}
	if t.Kind() != reflect.Struct || !strings.Contains(t.PkgPath(), "/poolwright/internal/") {
		return nil
	}
	for field := range t.Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); field.IsExported() && name != "-" {
			names = append(append(names, name), storedNames(field.Type)...)
		}
	}
	return names
}
