package capi

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/format/convert"
)

const kindControlPlane = "AWSManagedControlPlane"

// The provider hashes the names that it would make of this length or more.
const (
	hashedClusterName   = 100
	hashedNodegroupName = 64
)

// readCluster takes the cluster's name and region from its own objects, if the files have them.
func (r *reader) readCluster(name string) {
	r.spec.Cluster = name
	var document *convert.Value
	if cluster := r.find("Cluster", name); cluster != nil {
		for _, ref := range []*convert.Value{cluster.Get("spec", "controlPlaneRef"), cluster.Get("spec", "infrastructureRef")} {
			kind := kindOf(ref)
			if document == nil && (kind == kindControlPlane || kind == "AWSCluster") {
				document = r.follow(ref)
			}
		}
	}
	if document == nil {
		r.cluster = r.machinePool.Get("") // No object has this key.
		r.Comment("The cluster's objects were not among the files. If it is on EKS, check that cluster is its name there.")
	} else {
		r.cluster = document.Get("spec")
		r.managedControlPlane = kindOf(document) == kindControlPlane
		if r.managedControlPlane {
			r.spec.Cluster = r.eksName(document, "eksClusterName", hashedClusterName)
		}
	}
	if identity := r.cluster.Get("identityRef"); identity.IsSet() && kindOf(identity) != "AWSClusterControllerIdentity" {
		r.Comment("The cluster's identityRef is left out. Set profile or roleARN, unless the environment's credentials are for its account.")
	}
	r.spec.AWS().Region = r.cluster.Get("region").Text()
	if r.spec.AWS().Region == "" {
		r.spec.AWS().Region = r.Placeholder("region of "+r.spec.Cluster, "the cluster's region, as in us-east-1")
	}
}

// eksName returns an object's name in EKS, which the provider generates if it is not given.
func (r *reader) eksName(document *convert.Value, field string, hashed int) string {
	given := document.Get("spec", field)
	if name := given.Text(); name != "" {
		return name
	}
	name := namespaceOf(document) + "_" + strings.ReplaceAll(nameOf(document), ".", "_")
	if len(name) >= hashed {
		given.Refuse("it is not set, and the name in EKS is a hash", "get the object from the management cluster, which has filled it in")
	}
	if !document.Get("metadata", "namespace").IsSet() {
		r.Comment(name + " is the name that Cluster API makes in the namespace default.")
	}
	return name
}

// subnetsAndZones follows the provider's order: the pool's subnets, else the cluster's in
// the pool's zones, else the cluster's private ones.
func (r *reader) subnetsAndZones(spec *convert.Value, own []v1.Selector) {
	zones, domains := spec.Get("availabilityZones"), r.machinePool.Get("spec", "failureDomains")
	if len(own) > 0 {
		r.spec.AWS().Subnets = own
		for _, ignored := range []*convert.Value{zones, domains} {
			if len(ignored.Items()) > 0 {
				ignored.LeaveOut("Cluster API ignores it where the pool has subnets")
			}
		}
		return
	}
	r.spec.Zones = zones.Texts()
	if len(r.spec.Zones) == 0 {
		r.spec.Zones = domains.Texts()
	}
	kind := "private"
	if len(r.spec.Zones) > 0 {
		kind = cmp.Or(spec.Get("availabilityZoneSubnetType").Text(), "all")
	}
	r.spec.AWS().Subnets = r.clusterSubnets(kind)
	if r.spec.AWS().Subnets == nil {
		r.spec.AWS().Subnets = []v1.Selector{{ID: r.Placeholder(kind+" subnets of "+r.spec.Cluster,
			"one {id: subnet-...} for each, or a {tags: ...} selector")}}
	}
}

func (r *reader) clusterSubnets(kind string) (subnets []v1.Selector) {
	for _, subnet := range r.cluster.Get("network", "subnets").Items() {
		public := subnet.Get("isPublic")
		if kind != "all" && (public.Peek() == "true") != (kind == "public") {
			continue
		}
		// For a subnet that the provider creates, id is only a name, and resourceID has the ID.
		for _, id := range []*convert.Value{subnet.Get("resourceID"), subnet.Get("id")} {
			if strings.HasPrefix(id.Peek(), "subnet-") || strings.Contains(id.Peek(), "${") {
				subnets = append(subnets, v1.Selector{ID: id.Text()})
				if kind != "all" {
					public.Use()
				}
				break
			}
		}
	}
	if subnets != nil {
		r.Comment("The subnets are the cluster's (" + kind + "), going by isPublic in the files.")
	}
	return subnets
}

// groupSubnets reads an AWSMachinePool's subnets, all of whose filters must match at once.
func (r *reader) groupSubnets(list *convert.Value) []v1.Selector {
	var subnets []v1.Selector
	var filters []*convert.Value
	for _, item := range list.Items() {
		if id := item.Get("id"); id.IsSet() {
			subnets = append(subnets, v1.Selector{ID: id.Text()})
		} else {
			filters = append(filters, item.Get("filters").Items()...)
		}
	}
	if len(filters) == 0 {
		return subnets
	}
	// The pool's zones would limit the subnets that are named by ID as well.
	i := slices.IndexFunc(filters, func(f *convert.Value) bool { return f.Get("name").Peek() == "availability-zone" })
	if i >= 0 && subnets == nil {
		filters[i].Get("name").Use()
		r.spec.Zones = filters[i].Get("values").Texts()
		filters = slices.Delete(filters, i, i+1)
	}
	return append(subnets, r.selectors(filters, "subnets")...)
}

func (r *reader) securityGroups(list *convert.Value) (groups []v1.Selector) {
	for _, item := range list.Items() {
		if id := item.Get("id"); id.IsSet() {
			groups = append(groups, v1.Selector{ID: id.Text()})
		} else {
			groups = append(groups, r.selectors(item.Get("filters").Items(), "security groups")...)
		}
	}
	return groups
}

// maxSelectors bounds the product of the filters' values.
const maxSelectors = 32

// selectors returns those that pick what the filters do, or else a placeholder, since dropping a
// filter would select more.
func (r *reader) selectors(filters []*convert.Value, what string) []v1.Selector {
	count, keys := min(len(filters), 1), map[string]bool{}
	for _, f := range filters {
		key, isTag := strings.CutPrefix(f.Get("name").Peek(), "tag:")
		count *= len(f.Get("values").Items())
		if !isTag || keys[key] || count > maxSelectors {
			count = 0
		}
		keys[key] = true
	}
	if count == 0 {
		for _, f := range filters {
			f.LeaveOut("a selector can match only tags, each once")
		}
		return []v1.Selector{{ID: r.Placeholder("filtered "+what+" of "+nameOf(r.machinePool), "the IDs of those that the filters find")}}
	}
	selectors := []v1.Selector{{Tags: map[string]string{}}}
	for _, f := range filters {
		var narrower []v1.Selector
		for _, value := range f.Get("values").Texts() {
			for _, selector := range selectors {
				tags := maps.Clone(selector.Tags)
				tags[strings.TrimPrefix(f.Get("name").Text(), "tag:")] = value
				narrower = append(narrower, v1.Selector{Tags: tags})
			}
		}
		selectors = narrower
	}
	return selectors
}
