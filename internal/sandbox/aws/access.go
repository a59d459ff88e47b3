package awssim

import (
	"net/http"
	"slices"
	"strings"

	"github.com/poolwright/poolwright/internal/sandbox/sim"
)

// This file models how a node's IAM role gets into a cluster: by an access entry, or by the aws-auth ConfigMap.

// The authentication modes of a cluster. A new Cloud's has AuthByBoth.
const (
	AuthByConfigMap = "CONFIG_MAP"
	AuthByBoth      = "API_AND_CONFIG_MAP"
	AuthByAPI       = "API"
)

// admitRole is what EKS does for the role of a new node group.
func (c *cluster) admitRole(role string) {
	if c.Access.Mode == AuthByConfigMap {
		c.mappedRoles[role] = true
	} else {
		c.accessEntries[role] = true
	}
}

// unmapRole is what EKS does once it has deleted a node group. It does not
// look at nodes outside node groups, and never deletes an access entry.
func (c *cluster) unmapRole(role string) {
	if !slices.ContainsFunc(sim.SortedValues(c.nodegroups), func(n *nodegroup) bool { return n.NodeRole == role }) {
		delete(c.mappedRoles, role)
	}
}

// SetAuthenticationMode sets that of Cluster. It makes no access entry.
func (c *Cloud) SetAuthenticationMode(mode string) {
	c.update(Region, func(r *region) { r.clusters[Cluster].Access.Mode = mode })
}

// AddAccessEntry gives a role, named by its ARN, an access entry in Cluster.
func (c *Cloud) AddAccessEntry(role string) {
	c.update(Region, func(r *region) { r.clusters[Cluster].accessEntries[role] = true })
}

// Admits reports whether Cluster has an access entry for a role, or EKS has it in aws-auth.
func (c *Cloud) Admits(role string) (admitted bool) {
	c.update(Region, func(r *region) {
		admitted = r.clusters[Cluster].accessEntries[role] || r.clusters[Cluster].mappedRoles[role]
	})
	return admitted
}

type describeAccessEntryInput struct {
	clusterRef
	Principal string `form:"principalArn"`
}

type describeAccessEntryOutput struct {
	Entry struct {
		Principal string `json:"principalArn"`
		Type      string `json:"type"`
	} `json:"accessEntry"`
}

func (r *region) describeAccessEntry(in describeAccessEntryInput) (out describeAccessEntryOutput, err error) {
	c, err := r.findCluster(in.clusterRef)
	switch {
	case err != nil:
		return out, err
	case c.Access.Mode == AuthByConfigMap:
		return out, fail("InvalidRequestException", "The cluster's authentication mode has no access entries.")
	case !c.accessEntries[in.Principal]:
		return out, notFound("The principal %s has no access entry.", in.Principal)
	}
	out.Entry.Principal, out.Entry.Type = in.Principal, "EC2_LINUX"
	return out, nil
}

func (a *account) profileARN(name string) string { return a.iamARN("instance-profile/" + name) }

// described returns an instance's profile as EC2 describes it, and nil for nil.
func (p *instanceProfile) described(in *account) *instanceProfile {
	if p == nil {
		return nil
	}
	named := p.Arn + p.Name
	return &instanceProfile{Arn: in.profileARN(named[strings.LastIndex(named, "/")+1:])}
}

type listProfilesInput struct {
	RoleName string `form:",required"`
}

type listProfilesOutput struct {
	InstanceProfiles []profileView
	IsTruncated      bool
}

type profileView struct{ InstanceProfileName, Arn string }

// listInstanceProfilesForRole takes a profile to hold the role of its own name, as those that IAM's console makes do.
func (r *region) listInstanceProfilesForRole(in listProfilesInput) (out listProfilesOutput, err error) {
	if !r.roles[in.RoleName] {
		return out, errorCode{http.StatusNotFound, "NoSuchEntity"}.with("There is no role " + in.RoleName + ".")
	}
	if r.instanceProfiles[in.RoleName] {
		out.InstanceProfiles = []profileView{{in.RoleName, r.profileARN(in.RoleName)}}
	}
	return out, nil
}
