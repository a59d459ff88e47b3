// Package discovery checks traffic against Google's own description of its APIs,
// the discovery documents that ship in the google.golang.org/api module.
//
//	server, err := sandbox.Start(0, discovery.Wrap(t, gcpsim.New(gcpsim.Options{})))
package discovery

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// Document describes one version of one API.
type Document struct {
	resource
	ServicePath string
	Parameters  map[string]*Schema // those that every method takes
	Schemas     map[string]*Schema

	// methods holds those of every resource. Where two match one path, the one
	// with the earlier literal comes first: "{" sorts after every letter.
	methods []method
	// allowed holds a bodyKey for each body that has passed, since polls get the same reply again and again.
	allowed sync.Map
}

type resource struct {
	Resources map[string]resource
	Methods   map[string]method
}

type method struct {
	ID, HTTPMethod    string
	Path, FlatPath    string
	Parameters        map[string]*Schema
	Request, Response *Schema

	segments []string // of its path
}

// Schema describes a JSON value or a parameter.
type Schema struct {
	Ref                  string `json:"$ref"`
	Type, Format         string
	Enum                 []string
	Items                *Schema
	Properties           map[string]*Schema
	AdditionalProperties *Schema

	Location string // of a parameter: path or query
	Required bool
}

// Documents are those of the APIs that node pools depend on.
type Documents struct{ Container, ContainerBeta, Compute, Billing Document }

// The go command finds the module from here, even after a test changes directory.
var startDir, _ = os.Getwd()

// Load reads the documents, once, from the module version that go.mod selects.
var Load = sync.OnceValues(func() (*Documents, error) {
	list := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "google.golang.org/api")
	list.Dir, list.Stderr = startDir, os.Stderr
	dir, err := list.Output()
	if err != nil {
		return nil, fmt.Errorf("find google.golang.org/api: %w; run go mod download", err)
	}
	var all Documents
	for file, document := range map[string]*Document{
		"container/v1/container-api.json":       &all.Container,
		"container/v1beta1/container-api.json":  &all.ContainerBeta,
		"compute/v1/compute-api.json":           &all.Compute,
		"cloudbilling/v1/cloudbilling-api.json": &all.Billing,
	} {
		data, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(dir)), file))
		if err != nil {
			return nil, fmt.Errorf("%w; run go mod download", err)
		}
		if err := json.Unmarshal(data, document); err != nil {
			return nil, fmt.Errorf("read %s: %w", file, err)
		}
		document.methods = document.allMethods()
		slices.SortFunc(document.methods, func(a, b method) int { return cmp.Compare(a.path(), b.path()) })
	}
	return &all, nil
})

func (r resource) allMethods() (all []method) {
	for _, m := range r.Methods {
		m.segments = strings.Split(m.path(), "/")
		all = append(all, m)
	}
	for _, inner := range r.Resources {
		all = append(all, inner.allMethods()...)
	}
	return all
}
