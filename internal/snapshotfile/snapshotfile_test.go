package snapshotfile

import (
	"bytes"
	"compress/gzip"
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/poolwright/poolwright/internal/cluster"
	f "github.com/poolwright/poolwright/internal/cluster/fixture"
)

// tester is what testing.T has in common with a property test's T.
type tester interface {
	Helper()
	Fatal(...any)
}

func must(t tester, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same(a, b any) bool {
	equalities := equality.Semantic.Copy()
	if err := equalities.AddFunc(time.Time.Equal); err != nil {
		panic(err)
	}
	return equalities.DeepEqual(a, b)
}

func stored(t tester, s *cluster.Snapshot) []byte {
	var content bytes.Buffer
	must(t, Write(&content, s))
	return content.Bytes()
}

func plainText(t tester, s *cluster.Snapshot) string {
	r, err := gzip.NewReader(bytes.NewReader(stored(t, s)))
	must(t, err)
	text, err := io.ReadAll(r)
	must(t, err)
	return string(text)
}

func roundTrip(t tester, s *cluster.Snapshot) *cluster.Snapshot {
	got, err := Read(bytes.NewReader(stored(t, s)))
	must(t, err)
	return got
}

func compressed(t tester, text string) string {
	var content strings.Builder
	w := gzip.NewWriter(&content)
	_, err := io.WriteString(w, text)
	must(t, err)
	must(t, w.Close())
	return content.String()
}

func TestEveryFieldIsStored(t *testing.T) {
	want := filled[cluster.Snapshot]()
	got := roundTrip(t, want)
	if want.Pods[0].Status.Message == "" || want.Pods[0].Status.Conditions[0].Message == "" {
		t.Error("Write modified the snapshot")
	}
	want.Images = nil // Registries are asked by each check, and not by the snapshot.
	want.Pods[0].Status.Message, want.Pods[0].Status.Conditions[0].Message = "", ""
	for field, value := range reflect.ValueOf(*want).Fields() {
		if !same(value.Interface(), reflect.ValueOf(*got).FieldByIndex(field.Index).Interface()) {
			t.Errorf("%s does not come back as it was", field.Name)
		}
	}
}

func TestNoStoredNameIsAGoFieldsName(t *testing.T) {
	var visit func(reflect.Type)
	visit = func(kind reflect.Type) {
		if slices.Contains([]reflect.Kind{reflect.Pointer, reflect.Slice, reflect.Map}, kind.Kind()) {
			visit(kind.Elem())
		}
		storedAsKubernetes := !strings.Contains(kind.PkgPath(), "poolwright") || kind == reflect.TypeFor[cluster.Pod]()
		if kind.Kind() != reflect.Struct || storedAsKubernetes {
			return
		}
		for field := range kind.Fields() {
			if jsonName(field) == "-" {
				continue
			}
			if jsonName(field) == "" && !field.Anonymous {
				t.Errorf("%s.%s has no name in a json tag", kind.Name(), field.Name)
			}
			visit(field.Type)
		}
	}
	visit(reflect.TypeFor[file]())
}

func smallSnapshot() *cluster.Snapshot {
	return &cluster.Snapshot{Time: someTime, Nodes: []*corev1.Node{f.Node("n0", "a")}, Pods: []*cluster.Pod{f.Pod("SECRET-0", "n0")}}
}

func TestOtherFilesAreNamedForWhatTheyAre(t *testing.T) {
	whole, text := string(stored(t, smallSnapshot())), plainText(t, smallSnapshot())
	edited := func(old, now string) string { return compressed(t, strings.Replace(text, old, now, 1)) }
	overLimit := strings.Repeat(" ", 1<<20) + text
	for name, tc := range map[string]struct{ content, want string }{
		"empty":               {"", "it is empty"},
		"cut in its header":   {whole[:5], "it is cut short"},
		"cut in the middle":   {whole[:len(whole)/2], "it is cut short"},
		"cut in its checksum": {whole[:len(whole)-1], "it is cut short"},
		"plain, and cut":      {text[:len(text)/2], "it is cut short"},
		"a wrong checksum":    {whole[:len(whole)-8] + "SECRET12", "it is damaged"},
		"passed on as text":   {"\xff\xfe\x1f\x00\x39\x20\x08\x00\x00\x00", "it is not a snapshot"},
		"a Terraform plan":    {`{"format_version": "1.2", "variables": {"a": "SECRET"}}`, "it is not a snapshot"},
		"kubectl's list":      {`{"kind": "List", "items": []}`, "it is not a snapshot"},
		"a kubeconfig":        {"users: [{token: SECRET}]", "it is not a snapshot"},
		"another archive":     {compressed(t, "SECRET"), "it is not a snapshot"},
		"null":                {"null", "it is not a snapshot"},
		"newer":               {edited(`"version":2,"time":`, `"version":3,"pods":7,"time":`), "of version 3, and this release reads"},
		"no version":          {edited(`"version":2,`, ``), "it has no version"},
		"no time":             {edited(`"time"`, `"other"`), "does not say when"},
		"a null":              {edited(`"pods":[`, `"pods":[null,`), "pods[0] is null"},
		"a wrong type":        {edited(`"pods":[`, `"pods":["SECRET",`), "pods has a value of the wrong type"},
		"a wrong quantity":    {edited(`"16Gi"`, `"SECRET"`), "a quantity is not valid"},
		"broken JSON":         {edited(`"pods":[`, `"pods":[SECRET`), "of its JSON is not valid"},
		"large":               {overLimit, "over 1 MiB"},
		"large when unpacked": {compressed(t, overLimit), "over 1 MiB"},
	} {
		_, err := read(strings.NewReader(tc.content), 1)
		if err == nil || !strings.Contains(err.Error(), tc.want) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%s: got %v, want %q", name, err, tc.want)
		}
	}
}

func TestADecompressedFileIsRead(t *testing.T) {
	for _, mark := range []string{"", "\ufeff"} {
		got, err := Read(strings.NewReader(mark + plainText(t, smallSnapshot())))
		if err != nil || !same(got, smallSnapshot()) {
			t.Errorf("got %+v, %v", got, err)
		}
	}
}

func FuzzRead(fuzz *testing.F) {
	fuzz.Add(stored(fuzz, smallSnapshot()))
	fuzz.Add([]byte(plainText(fuzz, smallSnapshot())))
	fuzz.Fuzz(func(_ *testing.T, content []byte) {
		if s, err := read(bytes.NewReader(content), 1); err == nil {
			_ = Write(io.Discard, s) // It refuses some times, but must not meet a nil.
		}
	})
}

func TestTheFirstVersionLacksKarpentersLease(t *testing.T) {
	s, err := Read(strings.NewReader(`{"kind": "PoolwrightSnapshot", "version": 1, "time": "2026-03-01T12:00:00Z"}`))
	must(t, err)
	if s.Has(cluster.KarpenterLease) {
		t.Errorf("only %v are unread", s.Unread)
	}
}
