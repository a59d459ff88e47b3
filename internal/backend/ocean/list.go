package ocean

import (
	"context"
	"fmt"
	"slices"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/backend/launch"
	"github.com/poolwright/poolwright/internal/backend/ocean/spotapi"
)

// List implements backend.Reader.
func (b *Backend) List(ctx context.Context, docs []v1.Object) ([]backend.Observed, error) {
	var pools []*v1.WorkerPool
	for _, doc := range docs {
		pools = append(pools, doc.(*v1.WorkerPool))
	}
	if err := b.catalog.CheckAccount(ctx, pools); err != nil {
		return nil, err
	}
	groups, err := b.find(ctx, pools)
	if err != nil {
		return nil, err
	}
	nodes, rolls := map[string][]spotapi.Node{}, map[string][]spotapi.Roll{}
	var observed []backend.Observed
	for _, g := range groups {
		if _, read := nodes[g.cluster.ID]; !read {
			if nodes[g.cluster.ID], err = b.spot.Nodes(ctx, g.cluster.ID, ""); err != nil {
				return nil, err
			}
			if rolls[g.cluster.ID], err = b.spot.Rolls(ctx, g.cluster.ID); err != nil {
				return nil, err
			}
		}
		g.nodes = b.nodesOf(g, nodes[g.cluster.ID])
		live := g.observed(b.place())
		live.CloudRolling = slices.ContainsFunc(rolls[g.cluster.ID], func(r spotapi.Roll) bool { return r.InProgress() && g.askedFor(r) })
		observed = append(observed, live)
	}
	return observed, nil
}

// find returns the launch specs that concern the pools, without their nodes. It looks
// in all the region's Ocean clusters, so that one is still found after oceanID changes.
func (b *Backend) find(ctx context.Context, pools []*v1.WorkerPool) ([]*group, error) {
	type address struct{ oceanID, name string }
	byAddress := map[address]*v1.WorkerPool{}
	for _, pool := range pools {
		cluster, err := b.clusterOf(ctx, pool)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", pool.Identity(), err)
		}
		byAddress[address{cluster.ID, pool.Spec.CloudName}] = pool
	}
	clusters, err := b.clusters.Get(ctx, b.spot.Clusters)
	if err != nil {
		return nil, err
	}
	specs, err := b.spot.LaunchSpecs(ctx)
	if err != nil {
		return nil, err
	}
	var groups []*group
	for _, spec := range specs {
		mark, adopter := launch.ReadMark(tagMap(spec.Tags)), byAddress[address{spec.OceanID, spec.Name}]
		ours := slices.ContainsFunc(pools, func(pool *v1.WorkerPool) bool { return pool.Spec.Cluster == mark.Cluster })
		at := slices.IndexFunc(clusters, func(c spotapi.Cluster) bool { return c.ID == spec.OceanID && c.Region == b.aws.Region })
		if at < 0 || (!ours && adopter == nil) {
			continue
		}
		if duplicate := duplicateOf(spec, specs); duplicate != "" {
			return nil, fmt.Errorf("the launch specs %s and %s of %s are both named %s; rename or delete one in Spot",
				spec.ID, duplicate, spec.OceanID, spec.Name)
		}
		if !ours && mark.Cluster != "" {
			return nil, fmt.Errorf("%s: the launch spec %s belongs to %s/%s; check spec.cluster, or set another spec.cloudName",
				adopter.Identity(), spec.Name, mark.Cluster, mark.Pool)
		}
		g, err := readGroup(spec, &clusters[at])
		if err != nil {
			return nil, err
		}
		if !ours {
			g.adopter = adopter
		}
		groups = append(groups, g)
	}
	return groups, nil
}

// duplicateOf returns the ID of another launch spec with the same name and cluster, or "".
func duplicateOf(spec spotapi.LaunchSpec, specs []spotapi.LaunchSpec) string {
	for _, other := range specs {
		if other.OceanID == spec.OceanID && other.Name == spec.Name && other.ID != spec.ID {
			return other.ID
		}
	}
	return ""
}
