package terraform

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolwright/poolwright/internal/lists"
	"github.com/poolwright/poolwright/internal/source"
)

// This file says whether an EKS node group is of the cluster that is checked. Groups of many clusters have names such as "default",
// and EKS puts no cluster's name on a node. Versions, AMIs and the group's own labels show nothing: they differ during any change.

// evidence is the zero value if it shows nothing.
type evidence struct {
	confirms bool
	// against says what shows that something is of another cluster.
	against string
}

// eksClusterID names a cluster. Its region and account are empty where they are not known.
type eksClusterID struct{ region, account, name string }

var (
	eksARN = regexp.MustCompile(`^arn:[^:]+:eks:([^:]+):(\d+):(?:cluster|nodegroup)/([^/]+)`)
	// eksctlCluster is how eksctl names a cluster in a kubeconfig. The AWS CLI uses the ARN.
	eksctlCluster = regexp.MustCompile(`^([^.]+)\.([^.]+)\.eksctl\.io$`)
	// eksEndpoint captures the ID that EKS gives each cluster. Any other address may be that of a proxy or a tunnel.
	eksEndpoint = regexp.MustCompile(`(?i)^https://([0-9a-f]{32})\.`)
	// eksScalingGroup captures the node group's name.
	eksScalingGroup = regexp.MustCompile(`^eks-(.+)-[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)
)

// eksClusterOf returns the cluster that a resource is, or is in.
func eksClusterOf(r Resource) eksClusterID {
	values := r.present()
	id := eksClusterID{region: values.Get("region").text(), name: cmp.Or(values.Get("cluster_name").text(), values.Get("name").text())}
	if arn := eksARN.FindStringSubmatch(values.Get("arn").text()); arn != nil {
		id.region, id.account = arn[1], arn[2]
	}
	return id
}

func (id eksClusterID) mayBe(other eksClusterID) bool {
	return mayBeSame(id.name, other.name) && mayBeSame(id.region, other.region) && mayBeSame(id.account, other.account)
}

// clusterEvidence compares a cluster of the plan with the kubeconfig.
func (a *awsReader) clusterEvidence(id eksClusterID) evidence {
	return cmp.Or(a.endpointEvidence(id), a.kubeconfigEvidence(id))
}

func (a *awsReader) endpointEvidence(id eksClusterID) evidence {
	server := eksEndpoint.FindStringSubmatch(a.Kubeconfig.Server)
	if server == nil || id.name == "" {
		return evidence{}
	}
	var found evidence
	for _, r := range a.plan.ofType(awsCluster) {
		address, _ := r.Before.Get("endpoint").Reveal()
		endpoint := eksEndpoint.FindStringSubmatch(address)
		if endpoint == nil {
			continue
		}
		switch isServer, isSame := strings.EqualFold(endpoint[1], server[1]), id.mayBe(eksClusterOf(r)); {
		case isServer && isSame:
			return evidence{confirms: true}
		case isServer:
			found.against = "this API server is the endpoint of " + r.Address + ", which is not its cluster"
		case isSame:
			found.against = "this API server is not the endpoint of its cluster, " + r.Address
		}
	}
	return found
}

func (a *awsReader) kubeconfigEvidence(id eksClusterID) evidence {
	var named eksClusterID
	if arn := eksARN.FindStringSubmatch(a.Kubeconfig.Cluster); arn != nil {
		named = eksClusterID{arn[1], arn[2], arn[3]}
	} else if parts := eksctlCluster.FindStringSubmatch(a.Kubeconfig.Cluster); parts != nil {
		named = eksClusterID{region: parts[2], name: parts[1]}
	}
	if !id.mayBe(named) {
		return evidence{against: "the kubeconfig is for " + a.Kubeconfig.Cluster + ", which is not the name, region and account of its cluster"}
	}
	return evidence{confirms: id.name != "" && named.account != ""} // Accounts often have clusters of the same name.
}

// ownEvidence looks at the names and IDs of a group, and of the nodes that have its name.
func (a *awsReader) ownEvidence(r Resource, nodes []*corev1.Node) evidence {
	id := eksClusterOf(r)
	if len(nodes) == 0 {
		return evidence{against: a.clusterEvidence(id).against}
	}
	return cmp.Or(
		labelEvidence(nodes, corev1.LabelTopologyRegion, "its region", a.region(r)),
		a.clusterEvidence(id),
		labelEvidence(nodes, eksctlClusterLabel, "its cluster_name", id.name),
		a.autoscalerEvidence(r),
		templateEvidence(r, nodes),
	)
}

const (
	eksctlClusterLabel = "alpha.eksctl.io/cluster-name"
	eksTemplateLabel   = "eks.amazonaws.com/sourceLaunchTemplateId"
)

// labelEvidence is against a group if nodes have the label, and none has a value that the plan allows.
func labelEvidence(nodes []*corev1.Node, key, what string, allowed ...string) evidence {
	actual := labelValues(nodes, key)
	if cmp.Or(allowed...) == "" || len(actual) == 0 || sets.New(actual...).HasAny(allowed...) {
		return evidence{}
	}
	return evidence{against: nodesHave(nodes, key) + ", which does not match " + what + " in the plan"}
}

func nodesHave(nodes []*corev1.Node, key string) string {
	return "the nodes with its name have " + key + "=" + strings.Join(labelValues(nodes, key), ",")
}

// templateEvidence relies on a group keeping its template, or its lack of one, for life.
func templateEvidence(r Resource, nodes []*corev1.Node) evidence {
	block, launched := r.Before.Get("launch_template"), labelValues(nodes, eksTemplateLabel)
	switch id := block.Get("id").text(); {
	case len(launched) == 0:
		return evidence{}
	case slices.Contains(launched, id):
		return evidence{confirms: true}
	case id != "":
		return evidence{against: nodesHave(nodes, eksTemplateLabel) + ", which does not match its launch_template in the plan"}
	case block.Empty() && !block.Null():
		return evidence{against: nodesHave(nodes, eksTemplateLabel) + ", and it has no launch_template"}
	default:
		return evidence{}
	}
}

// autoscalerEvidence looks in the cluster autoscaler's status for the group's Auto Scaling group, whose name ends in a UUID.
// An autoscaler whose discovery tags are too wide lists those of several clusters, and so shows nothing.
func (a *awsReader) autoscalerEvidence(r Resource) evidence {
	const staleAfter = 10 * time.Minute
	own := r.Before.Get("resources.autoscaling_groups.name").text()
	var listed []string
	for _, group := range a.snapshot.AutoscalerGroups {
		parts := eksScalingGroup.FindStringSubmatch(group.Name)
		if parts != nil && r.Before.Get("node_group_name").Is(parts[1]) && a.snapshot.Time.Sub(group.Reported) <= staleAfter {
			listed = append(listed, group.Name)
		}
	}
	switch {
	case len(listed) != 1 || !eksScalingGroup.MatchString(own):
		return evidence{}
	case listed[0] == own:
		return evidence{confirms: true}
	default:
		return evidence{against: "the cluster autoscaler here has the Auto Scaling group " + listed[0] + ", and the plan has " + own}
	}
}

// siblingEvidence carries over what the plan's other groups show: of its own cluster, or else of the one that is checked.
func (a *awsReader) siblingEvidence(r Resource, own map[resourceID]evidence) evidence {
	var found evidence
	for _, other := range a.plan.ofType(awsNodeGroup) {
		shown := own[other.id()]
		if shown == (evidence{}) {
			continue
		}
		switch id, otherID := eksClusterOf(r), eksClusterOf(other); {
		case id == otherID && shown.confirms:
			return shown
		case id == otherID:
			found.against = "it is in one cluster with " + other.Address + ", and for that group " + shown.against
		case shown.confirms && !id.mayBe(otherID):
			found.against = other.Address + " has nodes here, and its cluster has another name, region or account"
		}
	}
	return found
}

// settingsEvidence compares what EKS cannot change in a group. It counts least, since the Auto Scaling group can be edited by hand.
func (a *awsReader) settingsEvidence(r Resource, nodes []*corev1.Node) evidence {
	types, _ := r.Before.Get("instance_types").Texts()
	subnets, _ := r.Before.Get("subnet_ids").Texts()
	if !r.Before.Get("launch_template").Empty() && a.templateMaySetType(r) {
		types = nil
	}
	return cmp.Or(
		labelEvidence(nodes, corev1.LabelInstanceTypeStable, "its instance_types", types...),
		labelEvidence(nodes, "eks.amazonaws.com/capacityType", "its capacity_type", r.Before.Get("capacity_type").text()),
		labelEvidence(nodes, corev1.LabelTopologyZone, "the zones of its subnets", a.plannedZones(subnets)...),
	)
}

// templateMaySetType is false only if the plan shows that the group's template leaves the type to the group. Versions may differ in theirs.
func (a *awsReader) templateMaySetType(r Resource) bool {
	return !slices.ContainsFunc(a.plan.ofType(awsLaunchTemplate), func(template Resource) bool {
		return template.Before.Get("id").Equal(r.Before.Get("launch_template.id")) && template.Before.Get("instance_type").Empty()
	})
}

// instanceEvidence asks AWS whether some nodes are the group's instances.
func (a *awsReader) instanceEvidence(ctx context.Context, r Resource, nodes []*corev1.Node) evidence {
	group := r.Before.Get("resources.autoscaling_groups.name").text()
	if group == "" {
		return evidence{}
	}
	instances, own, err := a.instanceNodes(ctx, r, group)
	switch {
	case err != nil || instances == 0:
		return evidence{}
	case slices.ContainsFunc(nodes, func(node *corev1.Node) bool { return slices.Contains(own, node) }):
		return evidence{confirms: true}
	default:
		return evidence{against: "AWS says that none of the nodes with its name is an instance of its Auto Scaling group"}
	}
}

// findMembers finds the present nodes of the EKS node groups among some resources.
func (a *awsReader) findMembers(ctx context.Context, resources []Resource) {
	groups := lists.Filter(resources, func(r Resource) bool { return r.Type == awsNodeGroup })
	named, own := map[resourceID][]*corev1.Node{}, map[resourceID]evidence{}
	for _, r := range groups {
		named[r.id()] = a.nodesOf(r, source.EKSLabel, r.Before.Get("node_group_name").text())
		if _, given := a.selected(r); given {
			own[r.id()] = evidence{confirms: true}
		} else {
			own[r.id()] = a.ownEvidence(r, named[r.id()])
		}
	}
	for _, r := range groups {
		nodes := named[r.id()]
		shown := cmp.Or(own[r.id()], a.siblingEvidence(r, own), a.settingsEvidence(r, nodes))
		if shown.against != "" && len(nodes) > 0 && r.Action != NoOp {
			shown = cmp.Or(a.instanceEvidence(ctx, r, nodes), shown)
		}
		members := membership{evidence: shown}
		switch size := r.Before.Get("scaling_config.desired_size").number(); {
		case len(nodes) == 0 && size > 0:
			members.lacking = missingNodes(r, size, "has the label "+source.EKSLabel+"="+r.Before.Get("node_group_name").text())
		case len(nodes) == 0:
		case shown.against != "":
			members.lacking = ofAnotherCluster(r, shown.against)
		default:
			members.nodes, a.here = nodes, append(a.here, eksClusterOf(r))
		}
		a.members[r.id()] = members
	}
}

// confirmMembers is for a change that reaches running nodes, and so must have found the right ones. It returns what it lacks.
func (a *awsReader) confirmMembers(ctx context.Context, change *source.Change, r Resource) (lacking string) {
	if _, given := a.selected(r); given {
		return ""
	}
	members := a.members[r.id()]
	switch shown := cmp.Or(a.instanceEvidence(ctx, r, members.nodes), members.evidence); {
	case shown.against != "":
		return ofAnotherCluster(r, shown.against)
	case shown.confirms:
		return ""
	}
	change.Notes = append(change.Notes, "the nodes with its name are taken to be its own, though nothing shows that this is the cluster "+
		cmp.Or(eksClusterOf(r).name, "in the plan")+"; AWS credentials or --nodes would settle that")
	for _, other := range a.plan.ofType(awsNodeGroup) {
		if a.members[other.id()].lacking != "" && eksClusterOf(other) == eksClusterOf(r) {
			assume(change, "the nodes of "+other.Address+", which is in the same cluster, are not here, so this may be another cluster",
				"check that --context is the right cluster, and that the plan is recent")
			break
		}
	}
	return ""
}
