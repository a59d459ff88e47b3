package karpenter

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/impact"
	"github.com/poolwright/poolwright/internal/lists"
)

// This file holds the warnings about an edit that no simulation of the pods would give.

func (p *poolEdit) warn(object, message, fix string) {
	p.change.Findings = append(p.change.Findings, impact.NewFinding(v1.NotSimulated, object, message, fix))
}

// warnOfLimits is for a pool that must shrink before it launches again. A limit of 0 is meant to stop it.
func (p *poolEdit) warnOfLimits() {
	exceeded := p.exceededLimit(p.after)
	if exceeded == "" || p.after.Spec.Replicas != nil {
		return
	}
	above, limit := "its nodes are above its limit of "+string(exceeded)+", and ", p.after.Spec.Limits[exceeded]
	switch {
	case len(p.change.Group.Removal.Nodes) > 0:
		p.warn(p.change.Object(), above+"Karpenter launches no replacement while they are", "raise the limit until the nodes have been replaced")
	case p.exceededLimit(p.before) == "" && !limit.IsZero():
		p.warn(p.change.Object(), above+"while they are, it launches none for the pods of a node that expires or is lost",
			"remove nodes first, and then lower the limit")
	}
}

// exceededLimit names one of a pool's that the present nodes are above, or returns "".
func (p *poolEdit) exceededLimit(pool *cluster.NodePool) corev1.ResourceName {
	for _, name := range slices.Sorted(maps.Keys(pool.Spec.Limits)) {
		var used resource.Quantity
		for _, node := range p.nodes {
			used.Add(shareOf(name, node.Status.Capacity))
		}
		if used.Cmp(pool.Spec.Limits[name]) > 0 {
			return name
		}
	}
	return ""
}

// warnOfStartupTaints is for new ones that no DaemonSet could remove, since none would run under them.
func (p *poolEdit) warnOfStartupTaints() {
	for _, taint := range p.after.Spec.Template.Spec.StartupTaints {
		isKnown := slices.ContainsFunc(p.snapshot.NodePools, func(pool *cluster.NodePool) bool {
			return slices.ContainsFunc(pool.Spec.Template.Spec.StartupTaints, func(other corev1.Taint) bool { return other.Key == taint.Key })
		})
		isTolerated := slices.ContainsFunc(p.snapshot.DaemonSets, func(set *appsv1.DaemonSet) bool {
			return slices.ContainsFunc(set.Spec.Template.Spec.Tolerations, func(t corev1.Toleration) bool {
				return (t.Key == "" || t.Key == taint.Key) && (t.Effect == "" || t.Effect == taint.Effect)
			})
		})
		if !isKnown && !isTolerated {
			p.warn(p.change.Object(), "no DaemonSet tolerates its new start-up taint "+taint.Key+", and no node is used until that is removed",
				"check the key, and install what removes the taint first")
		}
	}
}

// warnOfAssumptions says what the new nodes depend on, and the check cannot know.
func (p *poolEdit) warnOfAssumptions() {
	if p.classAfter == nil {
		return
	}
	object := p.classAfter.String()
	if p.applied.subnetsAssumed {
		p.warn(object, "only EC2 can say which subnets it will select, so they are taken to be in the zones that are in use now",
			"check that its subnets cover those zones")
	}
	if p.applied.imagesAssumed {
		p.warn(object, "only EC2 can say which images it will select, so they are taken to suit the machine types that the pool allows now",
			"check that it selects an image for each architecture")
	}
	if hasExpressions(p.classAfter.Kubelet) {
		p.warn(object, "its kubelet settings hold CEL expressions, so the defaults stand in for those where no node shows the result",
			"check by hand that the pods fit what they leave")
	}
}

// unknownFieldFindings leaves out the fields that the live class has, since the API server has taken those.
func unknownFieldFindings(class appliedClass, live *cluster.NodeClass) []impact.Finding {
	unknown := lists.Filter(class.unknownFields, func(path string) bool {
		isLive := func(other string) bool { return strings.HasPrefix("spec."+other+".", path+".") }
		return live == nil || !slices.ContainsFunc(slices.Collect(maps.Keys(live.Fields)), isLive)
	})
	if len(unknown) == 0 {
		return nil
	}
	message := fmt.Sprintf("the check knows no field %.300s", strings.Join(unknown, ", "))
	return []impact.Finding{impact.NewFinding(v1.NotSimulated, class.String(), message, "check the spelling and the indentation")}
}
