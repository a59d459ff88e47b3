package ocean

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/backend/ocean/spotapi"
	"github.com/poolwright/poolwright/internal/bootstrap"
)

// Import implements backend.Importer. A launch spec is named by its name or its ID.
func (b *Backend) Import(ctx context.Context, search backend.Search) ([]backend.Found, error) {
	standIn := v1.NewWorkerPool("", v1.PoolSpec{Cluster: search.Cluster, Ocean: &v1.Ocean{OceanID: search.OceanID}})
	cluster, err := b.clusterOf(ctx, standIn)
	if fault, ok := errors.AsType[v1.Fault](err); ok {
		return nil, fmt.Errorf("%s; check --cluster, --ocean-id, --account and --region", fault.Cause)
	} else if err != nil {
		return nil, err
	}
	specs, err := b.spot.LaunchSpecs(ctx)
	if err != nil {
		return nil, err
	}
	specs = slices.DeleteFunc(specs, func(s spotapi.LaunchSpec) bool { return s.OceanID != cluster.ID })
	for _, name := range search.CloudNames {
		if !slices.ContainsFunc(specs, func(s spotapi.LaunchSpec) bool { return s.Name == name || s.ID == name }) {
			return nil, fmt.Errorf("the Ocean cluster %s has no launch spec %s; check the name, or leave it out to import them all",
				cluster.ID, name)
		}
	}
	var all []backend.Found
	for _, spec := range specs {
		names := search.CloudNames
		if len(names) > 0 && !slices.Contains(names, spec.Name) && !slices.Contains(names, spec.ID) {
			continue
		}
		g, err := readGroup(spec, cluster)
		if err != nil {
			return nil, err
		}
		found := backend.Found{CloudName: cmp.Or(spec.Name, spec.ID)}
		blocker := g.importBlocker(specs, search.Cluster)
		if blocker == "" {
			if blocker, err = b.importGroup(ctx, g, search, &found); err != nil {
				return nil, err
			}
		}
		if blocker != "" {
			found.Notes = []string{"cannot be imported: " + blocker}
		}
		all = append(all, found)
	}
	return all, nil
}

// importBlocker says why no document could find the group, or is empty.
func (g *group) importBlocker(specs []spotapi.LaunchSpec, cluster string) string {
	duplicate := duplicateOf(g.spec, specs)
	switch {
	case g.spec.Name == "":
		return "it has no name; give it one in Spot"
	case duplicate != "":
		return fmt.Sprintf("%s has the same name as %s; rename one in Spot", g.spec.ID, duplicate)
	case g.marked() && g.mark.Cluster != cluster:
		return fmt.Sprintf("it is a pool of the cluster %s; give that as --cluster", g.mark.Cluster)
	default:
		return ""
	}
}

// importGroup fills in found, or returns why no file for the group could be applied.
func (b *Backend) importGroup(ctx context.Context, g *group, search backend.Search, found *backend.Found) (string, error) {
	g.adopter = v1.NewWorkerPool(backend.NameFor(g.spec.Name), v1.PoolSpec{Cluster: search.Cluster})
	live := g.observed(b.place())
	pool := g.document(live.Pool().DeepCopy())
	content, err := base64.StdEncoding.DecodeString(g.spec.UserData)
	if err != nil {
		return "its user data is not base64", nil
	}
	if len(content) > 0 {
		pool.Spec.Ocean.Bootstrap = &v1.Bootstrap{Custom: &v1.Custom{UserData: v1.Source{Inline: string(content)}}}
	}
	if err := backend.IgnoreRefused(pool); err != nil {
		return strings.ReplaceAll(err.Error(), "\n", "; "), nil
	}
	doc := pool.DeepCopy()
	doc.Default()
	want, err := b.resolve(ctx, backend.PlanInput{Doc: doc, Live: &live})
	if fault, ok := errors.AsType[v1.Fault](err); ok {
		return fault.Error(), nil
	} else if err != nil {
		return "", err
	}
	for _, change := range backend.Diff(&live, want) {
		found.Notes = append(found.Notes, "a file cannot keep "+change.Path+" as it is; see what the plan says")
	}
	if g.spec.Limits.Max == nil {
		found.Notes = append(found.Notes, fmt.Sprintf("it has no upper limit, which size.max %d stands for", unlimited))
	}
	if len(content) > 0 {
		path := search.File(pool.Name, ".userdata")
		pool.Spec.Ocean.Bootstrap.Custom.UserData = v1.Source{File: path}
		found.Files = map[string]bootstrap.Redacted{path: bootstrap.Redact(content)}
	}
	found.Object, found.Carried = pool, g.spec.Unmodelled()
	return "", nil
}

// document turns the pool that was read from the group into one that a file can hold.
func (g *group) document(pool *v1.WorkerPool) *v1.WorkerPool {
	spec := &pool.Spec
	spec.Size.Desired = nil
	spec.CloudName = backend.Unsuffixed(g.spec.Name, pool.Name, g.metadata.lineage.Suffix, maxName)
	if profile := g.spec.InstanceProfile; profile != nil {
		spec.Ocean.InstanceProfile = cmp.Or(profile.ARN, profile.Name)
	}
	for _, taint := range g.spec.StartupTaints {
		if !spec.Ignore.Taints.Match(taint.Key) {
			spec.Ignore.Taints = append(spec.Ignore.Taints, taint.Key)
		}
	}
	inherited := clusterTags(g.cluster)
	for _, key := range slices.Sorted(maps.Keys(inherited)) {
		if value, set := spec.Tags[key]; !set {
			spec.Ignore.Tags = append(spec.Ignore.Tags, key) // The launch spec does not inherit it now, and must not start to.
		} else if value == inherited[key] {
			delete(spec.Tags, key)
		}
	}
	return pool
}
