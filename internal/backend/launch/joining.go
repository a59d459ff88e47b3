package launch

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/bootstrap"
	"github.com/poolwright/poolwright/internal/lists"
)

// This file finds, before any launch, the settings with which a machine runs and never joins its cluster.

const apiServerPort = 443

// CheckProfile refuses a pool that has no instance profile, if its nodes sign in with their IAM role.
func (l *Launch) CheckProfile() error {
	if orZero(l.Pool.Spec.TemplateProfile()) != "" || !signsInWithIAM(orZero(l.Pool.Spec.AWS().Bootstrap)) {
		return nil
	}
	return v1.Fault{
		Path:  field(l.Pool, "instanceProfile"),
		Cause: "is required, since these nodes sign in to the cluster with their IAM role, and could not join without one",
		Fix:   "name the profile of a role that the cluster has an access entry for",
	}
}

func signsInWithIAM(b v1.Bootstrap) bool {
	if b.Bottlerocket == nil {
		return b.Nodeadm != nil
	}
	var settings struct {
		Kubernetes struct {
			Mode string `json:"authentication-mode"`
		} `json:"kubernetes"`
	}
	// Settings of another shape are the bootstrap's to refuse.
	_ = json.Unmarshal(orZero(b.Bottlerocket.Settings).Raw, &settings)
	return settings.Kubernetes.Mode != "tls"
}

// CheckSecurityGroups refuses a pool whose nodes the security groups of its EKS cluster would keep out.
func (c *Catalog) CheckSecurityGroups(ctx context.Context, l *Launch) error {
	if !bootstrap.NeedsCluster(l.Pool) {
		return nil
	}
	found, err := c.clusters.One(ctx, l.Pool.Spec.Cluster)
	if found == nil || found.SecurityGroup == "" {
		return err
	}
	groups := IDs(l.Pool.Spec.AWS().SecurityGroups)
	// Security groups do not guard a public endpoint, and groups that were chosen may be joined to the cluster in other ways.
	if len(groups) > 0 && !found.privateEndpoint {
		return nil
	}
	ids := lists.SortedSet(append([]string{found.SecurityGroup}, found.otherSecurityGroups...))
	guards, err := c.securityGroupsByID(ctx, ids)
	if len(guards) < len(ids) || slices.ContainsFunc(guards, func(g network) bool { return g.admits.addresses }) {
		return err
	}
	var admitted []string
	for _, guard := range guards {
		admitted = append(admitted, guard.admits.groups...)
	}
	if len(lists.Common(groups, admitted)) > 0 {
		return nil
	}
	cause := fmt.Sprintf("the security groups of the cluster %s let none of these reach its API server", l.Pool.Spec.Cluster)
	if len(groups) == 0 {
		sources, err := c.securityGroupsByID(ctx, admitted)
		if err != nil || slices.ContainsFunc(sources, func(g network) bool { return g.name == "default" }) {
			return err
		}
		cause = fmt.Sprintf("is required, since the cluster %s does not let in the VPC's default group, which the nodes would get",
			l.Pool.Spec.Cluster)
	}
	return v1.Fault{
		Path: field(l.Pool, "securityGroups"), Cause: cause,
		Fix: fmt.Sprintf("add the group of its other nodes, or its own, {id: %s}", found.SecurityGroup),
	}
}

// securityGroupsByID leaves out those that the account cannot see.
func (c *Catalog) securityGroupsByID(ctx context.Context, ids []string) ([]network, error) {
	matches, err := c.securityGroups.All(ctx, ByID(lists.SortedSet(ids))...)
	return slices.Concat(matches...), err
}

// sources are those that a security group lets reach the API server's port.
type sources struct {
	groups []string
	// addresses is true for any range of addresses, whether or not it holds the pool's subnets.
	addresses bool
}

func sourcesOf(rules []ec2types.IpPermission) (s sources) {
	for _, rule := range rules {
		protocol := aws.ToString(rule.IpProtocol)
		inRange := aws.ToInt32(rule.FromPort) <= apiServerPort && apiServerPort <= aws.ToInt32(rule.ToPort)
		applies := protocol == "-1" || (protocol == "tcp" && inRange)
		if !applies {
			continue
		}
		s.addresses = s.addresses || len(rule.IpRanges)+len(rule.Ipv6Ranges)+len(rule.PrefixListIds) > 0
		for _, pair := range rule.UserIdGroupPairs {
			s.groups = append(s.groups, aws.ToString(pair.GroupId))
		}
	}
	return s
}
