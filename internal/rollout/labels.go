package rollout

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/lists"
)

// learnLabels gives the templates the labels that the new nodes turn out to share with the old ones. Those may come
// from user data that cannot be read, and without them no further node would seem to help a pod that selects one.
func (r *run) learnLabels(v view) {
	joined := v.ready(v.new)
	old := lists.Filter(v.outdated, func(i backend.Instance) bool { return v.nodes[i.ID].Name != "" })
	if len(joined) == 0 || len(old) == 0 || len(r.Templates) == 0 {
		return
	}
	all, sample, learnt := slices.Concat(joined, old), v.nodes[joined[0].ID].Labels, map[string]string{}
	for key, value := range sample {
		_, known := r.Templates[0].Labels[key]
		// The next node may be in another zone, or of another type.
		varies := strings.Contains(key, "zone") || value == sample[corev1.LabelInstanceTypeStable]
		differs := func(i backend.Instance) bool {
			theirs, has := v.nodes[i.ID].Labels[key]
			return !has || theirs != value
		}
		if !known && !varies && !slices.ContainsFunc(all, differs) {
			learnt[key] = value
		}
	}
	if len(learnt) == 0 {
		return
	}
	r.Templates = slices.Clone(r.Templates)
	for i, template := range r.Templates {
		r.Templates[i].Labels = maps.Clone(learnt)
		maps.Copy(r.Templates[i].Labels, template.Labels)
	}
}
