// Package terraform writes exported resources as Terraform configuration.
//
// Each backend has a renderer, which adds resources to a module. Most of a renderer is a table from
// the cloud's settings to the provider's attributes. A setting that no table knows is named in a
// warning, so none is silently lost.
package terraform

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/bootstrap"
)

// Renderer turns one backend's exports into Terraform resources.
type Renderer struct{ render func(*resourceFile) }

// Renderers gives each backend its renderer.
type Renderers map[v1.Backend]Renderer

// File is one file of a module. Private ones may hold secrets.
type File struct {
	Name    string
	Content bootstrap.Redacted
	Private bool
}

// module is the root module that one render makes.
type module struct {
	resourceFiles []*resourceFile
}

// Render returns the files of a root module, and warnings that each begin with
// a resource's name. The order of the exports makes no difference.
func Render(exports []backend.Export, renderers Renderers) (files []File, warnings []string, err error) {
	m := newModule(exports)
	for _, f := range m.resourceFiles {
		id := f.Object.Identity()
		render := renderers[id.Backend].render
		if render == nil {
			return nil, nil, fmt.Errorf("%s: the backend %s has no form in Terraform", id, id.Backend)
		}
		render(f)
		for _, warning := range f.warnings() {
			warnings = append(warnings, id.String()+": "+warning)
		}
	}
	providers := m.providers()
	files = []File{configFile(providersName, providers.blocks())}
	for _, f := range m.resourceFiles {
		files = append(append(files, configFile(f.name, f.blocks(providers))), f.files...)
	}
	return files, warnings, nil
}

func newModule(exports []backend.Export) *module {
	m := &module{}
	nameCount := map[string]int{providersName: 1}
	accounts := map[v1.Identity]int{}
	for _, export := range exports {
		id := export.Object.Identity()
		f := &resourceFile{Export: export, module: m, name: identifier(id.Cluster, id.Name)}
		m.resourceFiles = append(m.resourceFiles, f)
		nameCount[f.name]++
		accounts[id.WithoutCredentials()]++
	}
	for _, f := range m.resourceFiles {
		if id := f.Object.Identity(); nameCount[f.name] > 1 {
			facts := []string{id.Kind, string(id.Backend), id.Location, id.Account, id.Cluster, id.Name}
			if accounts[id.WithoutCredentials()] > 1 {
				facts = append(facts, id.Credentials.Profile, id.Credentials.RoleARN)
			}
			f.name += "_" + backend.Digest(facts...)[:8]
		}
	}
	slices.SortFunc(m.resourceFiles, func(a, b *resourceFile) int { return cmp.Compare(a.name, b.name) })
	return m
}

var notInIdentifier = regexp.MustCompile(`[^a-z0-9]+`)

// identifier makes a name that suits both Terraform and any file system.
func identifier(words ...string) string {
	name := strings.Trim(notInIdentifier.ReplaceAllString(strings.ToLower(strings.Join(words, "_")), "_"), "_")
	if name == "" || name[0] <= '9' {
		return "_" + name
	}
	return name
}
