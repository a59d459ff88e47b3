package backend

import (
	"path"
	"regexp"
	"strings"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/bootstrap"
)

// Search says what to import from one place.
type Search struct {
	// Cluster is empty for the kinds that have none.
	Cluster string
	// CloudNames narrows the search. Without them it finds all that the place
	// has for the cluster.
	CloudNames []string
	// OceanID names the Ocean cluster, if Cluster is not its name.
	OceanID string
	// Dir is where the documents are to look for their files.
	Dir string
}

// Found is a live resource as a document. Adopting it changes only the mark.
type Found struct {
	// Object may spell out its defaults. It is nil if the resource cannot be
	// expressed, and a note then says why.
	Object    v1.Object
	CloudName string
	// Files holds what Object's sources name, by the paths that Search.File gave.
	Files map[string]bootstrap.Redacted
	// Carried names, in the cloud's words, the settings that the format does
	// not model. They stay, and successors get them.
	Carried []string
	Notes   []string
}

// File returns the path for one of a pool's files.
func (s Search) File(pool, suffix string) string {
	return path.Join(s.Dir, s.Cluster+"-"+pool+suffix)
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// NameFor returns a metadata.name for a resource that has only a name in the cloud.
func NameFor(cloudName string) string {
	const most = 63
	name := strings.Trim(notInName.ReplaceAllString(strings.ToLower(cloudName), "-"), "-")
	if name == "" || len(name) > most {
		return Suffixed(strings.TrimPrefix(name+"-pool", "-"), Digest(cloudName)[:5], most)
	}
	return name
}
