package karpenter

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/lists"
	"github.com/poolwright/poolwright/internal/source"
)

// toReplace returns the drifted nodes whose replacement is the edit's doing.
func (p *poolEdit) toReplace() []*corev1.Node {
	byEdit, already := p.drifted()
	if len(already) == 0 {
		return byEdit
	}
	p.note("%s had drifted before this edit.", source.Count(len(already)))
	// Karpenter drains a node with a grace period past its pods' budgets, as soon as any edit gives those pods a place.
	if len(byEdit) > 0 || p.releasesDrift() || p.tool(already).BudgetLimit > 0 {
		return append(byEdit, already...)
	}
	return nil
}

// releasesDrift reports whether the edit lifts something that holds back the pool's drifted nodes.
func (p *poolEdit) releasesDrift() bool {
	nowBefore, mostBefore := driftAtOnce(p.before, len(p.nodes), p.snapshot.Time)
	now, most := driftAtOnce(p.after, len(p.nodes), p.snapshot.Time)
	changesLimits := !equality.Semantic.DeepEqual(p.before.Spec.Limits, p.after.Spec.Limits)
	wasLimited := p.before.Spec.Replicas != nil || p.exceededLimit(p.before) != ""
	former := p.provisioner(p.before, p.classBefore)
	return now > nowBefore || most > mostBefore || (changesLimits && wasLimited) || former == nil || !hasOptions(former)
}

// drifted returns the nodes that the edit puts out of date, and the others that Karpenter has found so already.
// It gives the effect Roll to each field that is a cause.
func (p *poolEdit) drifted() (byEdit, already []*corev1.Node) {
	byTemplate := backend.HasEffect(poolFields(p.before, p.after), backend.Roll)
	byClass := backend.HasEffect(lists.Filter(p.fields, p.isClassField), backend.Roll)
	required, requires := newRequirements(p.before.Spec.Template.Spec.Requirements), newRequirements(p.after.Spec.Template.Spec.Requirements)
	for _, node := range p.nodes {
		labels, claim := node.Labels, p.claims[node.Name]
		if claim != nil {
			labels = claim.Labels
		}
		restored := byTemplate && claim != nil && p.restoresTemplateOf(claim)
		drifts := byClass || (byTemplate && !restored)
		for i, field := range p.fields {
			if p.drifts(field.Path, requires, labels) {
				p.fields[i].Effect, drifts = backend.Roll, true
			}
		}
		// Wider requirements end a drift that the narrower ones caused.
		staysDrifted := claim != nil && claim.Drifted && !restored && (required.match(labels) || claim.FormerTemplate != nil)
		switch {
		case claim != nil && claim.Deleting:
		case drifts:
			byEdit = append(byEdit, node)
		case staysDrifted || !requires.match(labels):
			already = append(already, node)
		}
	}
	return byEdit, already
}

func (p *poolEdit) isClassField(field backend.Change) bool {
	return strings.HasPrefix(field.Path, classRef(p.after).Kind+".")
}

// restoresTemplateOf reports whether the edit goes back to the template that a drifted claim was made from.
func (p *poolEdit) restoresTemplateOf(claim *cluster.NodeClaim) bool {
	if claim.FormerTemplate == nil {
		return false
	}
	was, is := p.before.Spec.Template, p.after.Spec.Template
	requires := newRequirements(slices.Concat(was.Spec.Requirements, is.Spec.Requirements))
	former := cluster.NodePool{Spec: cluster.NodePoolSpec{Template: *claim.FormerTemplate}}
	former.Spec.Template.Metadata = cluster.NodeClaimMetadata{
		Labels:      fromTemplate(claim.Labels, requires, was.Metadata.Labels, is.Metadata.Labels),
		Annotations: fromTemplate(claim.FormerTemplate.Metadata.Annotations, nil, was.Metadata.Annotations, is.Metadata.Annotations),
	}
	return !backend.HasEffect(poolFields(&former, p.after), backend.Roll)
}

// ownDomains hold the labels and annotations that Karpenter and its providers put on a claim.
var ownDomains = regexp.MustCompile(`^(?:[^/]+\.)?(?:karpenter\.[^/]+|kubernetes\.io|k8s\.aws|eks\.amazonaws\.com|azure\.com)/`)

// fromTemplate returns those of a claim's labels or annotations that a template gave it, as far as the templates that are known tell.
func fromTemplate(values map[string]string, requires requirements, was, is map[string]string) map[string]string {
	values = maps.Clone(values)
	maps.DeleteFunc(values, func(key, _ string) bool {
		_, had := was[key]
		_, has := is[key]
		return !had && !has && (ownDomains.MatchString(key) || requires[key] != nil || key == ebsZoneLabel)
	})
	return values
}

// drifts tests a node against a changed field that need not drift every node.
func (p *poolEdit) drifts(path string, requires requirements, labels map[string]string) bool {
	if key, isRequirement := strings.CutPrefix(path, requirementsPath); isRequirement {
		return !requires.allowsLabel(key, labels)
	}
	switch strings.TrimPrefix(path, classRef(p.after).Kind+".") {
	case reservationSelectors:
		return labels[capacityTypeLabel] == reserved
	case subnetSelectors:
		return p.mayLoseSubnet(labels[corev1.LabelTopologyZone])
	}
	return false
}

// mayLoseSubnet goes by the zone, since a node does not say which subnet it is in.
func (p *poolEdit) mayLoseSubnet(zone string) bool {
	was, is := p.classBefore, p.classAfter
	if !slices.ContainsFunc(was.SubnetTerms, func(term string) bool { return !slices.Contains(is.SubnetTerms, term) }) {
		return false
	}
	return p.applied.subnetsAssumed || len(was.Subnets) == 0 || slices.ContainsFunc(was.Subnets, func(subnet cluster.NodeClassSubnet) bool {
		return subnet.Zone == zone && !slices.Contains(is.Subnets, subnet)
	})
}
