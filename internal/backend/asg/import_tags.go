package asg

import (
	"maps"
	"slices"
	"strings"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/bootstrap"
	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/lists"
)

// inferMetadata fills in the metadata of a group that has none. Poolwright puts a pool's labels and
// taints on its running nodes, so it takes only what the user data visibly sets, and no start-up taint.
func (g *group) inferMetadata() {
	g.metadata.autoscaling = hasAny(g.TagMap, autoscalerPrefix+"enabled")
	g.metadata.labels, g.metadata.taints = map[string]string{}, nil
	if g.version == nil || g.metadata.external {
		return
	}
	found := bootstrap.ReadRegistration(g.version.UserData())
	g.addAutoscalerTags(&found)
	for key, value := range found.Labels {
		if allowed(v1.PoolSpec{Labels: map[string]string{key: value}}, "labels") {
			g.metadata.labels[key] = value
		}
	}
	for _, taint := range found.Taints {
		taints := append(slices.Clone(g.metadata.taints), taint)
		if !cluster.MayBeStartupTaint(taint.Key) && allowed(v1.PoolSpec{Taints: taints}, "taints") {
			g.metadata.taints = taints
		}
	}
}

// addAutoscalerTags adds the labels and taints that the cluster autoscaler's tags name, if the user data has them anywhere.
func (g *group) addAutoscalerTags(found *bootstrap.Registration) {
	isSeparator := func(r rune) bool { return strings.ContainsRune(" \t\r\n,\"'\\", r) }
	tokens := strings.FieldsFunc(string(g.version.UserData().Reveal()), isSeparator)
	sets := func(flag, text string) bool {
		return slices.Contains(tokens, text) || slices.Contains(tokens, flag+"="+text)
	}
	for _, tag := range slices.Sorted(maps.Keys(g.TagMap)) {
		value := g.TagMap[tag]
		if key, ok := strings.CutPrefix(tag, fromZeroPrefix+"label/"); ok && sets("--node-labels", key+"="+value) {
			found.Labels[key] = value
		} else if key, ok := strings.CutPrefix(tag, fromZeroPrefix+"taint/"); ok {
			taint := v1.ParseTaint(key + "=" + value)
			registered := sets("--register-with-taints", key+"="+value) || sets("--register-with-taints", taint.String())
			if registered && !slices.Contains(found.Taints, taint) {
				found.Taints = append(found.Taints, taint)
			}
		}
	}
}

// allowed reports whether a file may hold one field of a spec.
func allowed(spec v1.PoolSpec, field string) bool {
	spec.ASG = &v1.ASG{}
	return !slices.ContainsFunc(v1.NewWorkerPool("pool", spec).Validate(), func(fault v1.Fault) bool {
		return strings.HasPrefix(fault.Path.String(), "spec."+field)
	})
}

// readAdopted is inferMetadata for the plan of an adoption. Labels and taints that
// the document leaves out were never the pool's, so they are not taken off its nodes.
func (g *group) readAdopted(doc *v1.WorkerPool) {
	g.inferMetadata()
	maps.DeleteFunc(g.metadata.labels, func(key, _ string) bool { _, kept := doc.Spec.Labels[key]; return !kept })
	g.metadata.taints = lists.Common(doc.Spec.Taints, g.metadata.taints)
}

// importTags makes a document ask for exactly the tags that the group and its disks have.
// An implied tag is left out if the group has it, and ignored if the group lacks it.
func (g *group) importTags(pool *v1.WorkerPool) {
	spec := &pool.Spec
	var ignored []string
	for key, value := range impliedTags(pool) {
		if live, has := spec.Tags[key]; !has {
			ignored = append(ignored, key)
		} else if live == value {
			delete(spec.Tags, key)
		}
	}
	if !g.metadata.external {
		for key := range g.version.DiskTags() {
			if _, said := spec.Tags[key]; !said {
				ignored = append(ignored, key)
			}
		}
	}
	spec.Ignore.Tags = lists.SortedSet(ignored)
}
