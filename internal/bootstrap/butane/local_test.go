package butane

import (
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"
)

// sampleFolder makes a config's folder, beside a file that must stay out of reach.
func sampleFolder(t testing.TB) string {
	t.Helper()
	file := func(text string) *fstest.MapFile { return &fstest.MapFile{Data: []byte(text)} }
	link := func(target string) *fstest.MapFile {
		return &fstest.MapFile{Data: []byte(target), Mode: fs.ModeSymlink}
	}
	top := t.TempDir()
	if err := os.CopyFS(top, fstest.MapFS{
		"outside":             file(secret),
		"in/text":             file("hello\n"),
		"in/text.gz":          file(string(Gzip([]byte("zipped")))),
		"in/keys":             file("ssh-a\r\n\nssh-b\n"),
		"in/unit":             file("[Unit]\nA=b\n"),
		"in/alias":            link("text"),
		"in/escape":           link("../outside"),
		"in/absolute":         link(filepath.Join(top, "outside")),
		"in/up":               link(".."),
		"in/tree/.hidden":     file("h"),
		"in/tree/bin/run":     {Data: []byte("r"), Mode: 0o700},
		"in/tree/private":     file("p"),
		"in/tree/out":         link("../../outside"),
		"in/tree/empty":       {Mode: fs.ModeDir},
		"in/small/.only/file": file("f"),
	}); err != nil {
		t.Fatal(err)
	}
	return filepath.Join(top, "in")
}

const localSource = `passwd: {users: [{name: core, ssh_authorized_keys_local: [keys], ssh_authorized_keys: [first]}]}
systemd: {units: [{name: a.service, contents_local: unit, dropins: [{name: b.conf, contents_local: ./tree/../unit}]}]}
storage:
  trees: [{local: tree/, path: /opt}]
  links: [{path: /opt/out, overwrite: true}]
  files:
  - {path: /a, contents: {local: alias}, append: [{local: text.gz, compression: gzip}]}
  - {path: /opt/private, mode: 0600, overwrite: true}`

func TestLocalFilesAndTrees(t *testing.T) {
	dir := sampleFolder(t)
	wantJSON(t, translated(t, flatcar11+localSource, dir), `{"ignition":{"version":"3.4.0"},
	"passwd":{"users":[{"name":"core","sshAuthorizedKeys":["first","ssh-a","ssh-b"]}]},
	"systemd":{"units":[{"name":"a.service","contents":"[Unit]\nA=b\n","dropins":[{"name":"b.conf","contents":"[Unit]\nA=b\n"}]}]},
	"storage":{"links":[{"path":"/opt/out","overwrite":true,"target":"../../outside"}],"files":[
		{"path":"/a","contents":{"text":"hello\n"},"append":[{"text":"zipped"}]},
		{"path":"/opt/private","mode":384,"overwrite":true,"contents":{"text":"p"}},
		{"path":"/opt/.hidden","mode":420,"contents":{"text":"h"}},
		{"path":"/opt/bin/run","mode":493,"contents":{"text":"r"}}]}}`)

	wantJSON(t, translated(t, flatcar11+"storage: {trees: [{local: .}]}", filepath.Join(dir, "small")),
		`{"ignition":{"version":"3.4.0"},"storage":{"files":[{"path":"/.only/file","mode":420,"contents":{"text":"f"}}]}}`)
}

func TestLocalPathsStayInTheFolder(t *testing.T) {
	dir := sampleFolder(t)
	for _, use := range []string{
		"storage: {files: [{path: /a, contents: {local: PATH}}]}",
		"storage: {trees: [{local: PATH}]}",
		"systemd: {units: [{name: a.service, contents_local: PATH}]}",
		"passwd: {users: [{name: a, ssh_authorized_keys_local: [PATH]}]}",
	} {
		for path, want := range map[string]string{
			"../outside": "leaves", "tree/../..": "leaves", filepath.Join(dir, "text"): "is absolute", secret: "does not exist",
			"escape": "escapes", "absolute": "escapes", "up": "escapes", "up/outside": "escapes",
		} {
			_, problems := Translate([]byte(flatcar11+strings.ReplaceAll(use, "PATH", strconv.Quote(path))), Options{Dir: dir})
			wantProblems(t, problems, "error 3:*"+want)
		}
	}
}

func TestLocalProblems(t *testing.T) {
	dir := sampleFolder(t)
	many := fstest.MapFS{"huge": {Data: make([]byte, maxBytes/2+1)}}
	for i := range maxEntries {
		many["many/"+strconv.Itoa(i)] = &fstest.MapFile{}
	}
	if err := os.CopyFS(dir, many); err != nil {
		t.Fatal(err)
	}
	for source, want := range map[string]string{
		"storage: {files: [{path: /a, contents: {local: tree}}]}":                             "not a regular file",
		"storage: {files: [{path: /a, append: [{local: huge}, {local: huge}]}]}":              "add up to more than",
		"storage: {trees: [{local: many}]}":                                                   "more than 2000 entries",
		"storage: {trees: [{local: text}]}":                                                   "not a folder",
		"storage: {trees: [{path: /a}]}":                                                      "is empty",
		"storage: {trees: [{local: tree, path: opt}]}":                                        "not absolute",
		"storage: {trees: [{local: tree}], files: [{path: /private, contents: {inline: a}}]}": "already writes",
		"storage: {trees: [{local: tree}], links: [{path: /out, target: /a}]}":                "already writes",
		"storage: {trees: [{local: tree}], directories: [{path: /private}]}":                  "duplicate",
		"systemd: {units: [{name: a.service, contents_local: text.gz}]}":                      "not UTF-8",
		"systemd: {units: [{name: a.service, contents_local: unit, contents: ''}]}":           "both contents",
	} {
		_, problems := Translate([]byte(flatcar11+source), Options{Dir: dir})
		wantProblems(t, problems, "error 3:*"+want)
	}
}
