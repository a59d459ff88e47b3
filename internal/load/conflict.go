package load

import (
	"fmt"

	v1 "github.com/poolwright/poolwright/api/v1"
)

// claims maps each name to the first document that uses it.
type claims map[v1.Identity]*Document

// claim returns the earlier document that uses the key, or else records d and returns nil.
func (c claims) claim(key v1.Identity, d *Document) *Document {
	first := c[key]
	if first == nil {
		c[key] = d
	}
	return first
}

// conflicts finds documents that are valid alone, but would manage the same resource.
type conflicts struct {
	found                map[*Document]Problems
	identities, replaced claims
	// These keys are a name in the cloud, with the scope in which that name must be unique.
	cloudNames, templates claims
	oneAccount            bool
}

// identity leaves out credentials that cannot lead to another resource: on Ocean, it is Spot's account that has the pool.
func (c conflicts) identity(object v1.Object) v1.Identity {
	id := object.Identity()
	if c.oneAccount || id.Account != "" {
		return id.WithoutCredentials()
	}
	return id
}

// Conflicts returns the problems of each document that would manage the same resource as another. Of
// two that claim one name, the later is at fault. Other credentials are taken to lead to another account.
func Conflicts(documents []*Document) map[*Document]Problems { return findConflicts(documents, false) }

// ConflictsInOneAccount is Conflicts, whatever credentials the documents name.
func ConflictsInOneAccount(documents []*Document) map[*Document]Problems {
	return findConflicts(documents, true)
}

func findConflicts(documents []*Document, oneAccount bool) map[*Document]Problems {
	c := conflicts{found: map[*Document]Problems{}, identities: claims{}, replaced: claims{}, cloudNames: claims{}, templates: claims{}}
	c.oneAccount = oneAccount
	var distinct []*Document
	for _, d := range documents {
		id := c.identity(d.Object)
		if id.Name == "" || id.Location == "" || id.Kind == v1.KindWorkerPool && id.Cluster == "" {
			continue
		}
		if first := c.identities.claim(id, d); first != nil {
			c.at(d, namePath, fmt.Sprintf("%s %s is also defined at %s", id.Kind, id, locate(first.merged, namePath)),
				"rename or remove one of them")
		} else {
			distinct = append(distinct, d)
		}
	}
	for _, d := range distinct {
		named := c.checkCloudName(d)
		if pool, ok := d.Object.(*v1.WorkerPool); ok {
			if named {
				c.checkLaunchTemplate(d, pool)
			}
			c.checkReplaces(d, pool)
		}
	}
	return c.found
}

func (c conflicts) at(d *Document, path v1.Path, cause, fix string) {
	c.found[d] = append(c.found[d], Problem{Position: locate(d.merged, path), Path: path, Cause: cause, Fix: fix})
}

func describe(d *Document) string {
	return fmt.Sprintf("%s (%s)", d.Object.Identity(), locate(d.merged, namePath))
}

// checkCloudName reports whether no earlier document has the same name in the cloud.
func (c conflicts) checkCloudName(d *Document) bool {
	id, path := c.identity(d.Object), v1.Path{"spec", "cloudName"}
	if d.isUndecoded(path) {
		return false
	}
	inCloud := id.InCloud(d.Object.Claim().CloudName)
	first := c.cloudNames.claim(inCloud, d)
	if first != nil {
		c.at(d, path, fmt.Sprintf("%s and %s would both be named %q in %s", id, describe(first), inCloud.Name, id.Location),
			"give each its own cloudName")
	}
	return first == nil
}

func (c conflicts) checkLaunchTemplate(d *Document, pool *v1.WorkerPool) {
	id := c.identity(pool)
	aws, path := pool.Spec.AWS(), v1.Path{"spec", string(id.Backend), "launchTemplate"}
	if !pool.Spec.Traits().UsesLaunchTemplate || aws.LaunchTemplate.External() {
		return
	}
	if d.isUndecoded(path.Child("name")) || d.isUndecoded(path.Child("version")) {
		return
	}
	// A region's templates share one namespace, whatever the backend.
	name := pool.TemplateName()
	place := v1.Place{Location: id.Location, Credentials: id.Credentials}
	if first := c.templates.claim(v1.Identity{Place: place, Name: name}, d); first != nil {
		c.at(d, path.Child("name"), fmt.Sprintf("%s and %s would both write to the launch template %q", id, describe(first), name),
			"give each its own launchTemplate.name")
	}
}

func (c conflicts) checkReplaces(d *Document, pool *v1.WorkerPool) {
	if pool.Spec.Replaces == nil {
		return
	}
	old, path := c.identity(pool.Replaced()), v1.Path{"spec", "replaces"}
	if existing := c.identities[old]; existing == d {
		return // Validate reports a pool that replaces itself.
	} else if existing != nil {
		c.at(d, path, fmt.Sprintf("would delete %s, which the files still hold", describe(existing)),
			"remove that pool's document, or remove replaces")
	} else if first := c.replaced.claim(old, d); first != nil {
		c.at(d, path, fmt.Sprintf("%s and %s both replace %s", pool.Identity(), describe(first), old), "keep replaces in one of them")
	}
}
