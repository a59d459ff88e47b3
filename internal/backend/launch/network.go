package launch

import (
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend/awsapi"
	"github.com/poolwright/poolwright/internal/backend/memo"
	"github.com/poolwright/poolwright/internal/lists"
)

// network is a subnet or a security group.
type network struct {
	id, vpc, zone string
	tags          map[string]string
	// block and free are a subnet's IPv4 range, and how many of its addresses are unused. Free is nil if it has no such range.
	block netip.Prefix
	free  *int32
	// name and admits are a security group's.
	name   string
	admits sources
}

// resolveNetwork puts IDs in place of the pool's selectors, and returns its subnets.
func (c *Catalog) resolveNetwork(ctx context.Context, pool *v1.WorkerPool) ([]network, error) {
	a := pool.Spec.AWS()
	subnets, err := c.subnetsOf(ctx, pool)
	if err != nil {
		return nil, err
	}
	matches, err := c.securityGroups.All(ctx, a.SecurityGroups...)
	if err != nil {
		return nil, err
	}
	var groups []network
	for i, match := range matches {
		match = slices.DeleteFunc(slices.Clone(match), func(group network) bool { return group.vpc != subnets[0].vpc })
		if len(match) == 0 {
			return nil, v1.Fault{
				Path:  field(pool, "securityGroups").Index(i),
				Cause: fmt.Sprintf("no security group in the subnets' VPC, %s, matches %s", subnets[0].vpc, a.SecurityGroups[i]),
				Fix:   "check the selector",
			}
		}
		groups = append(groups, match...)
	}
	a.Subnets = ByID(distinct(subnets, func(n network) string { return n.id }))
	a.SecurityGroups = ByID(distinct(groups, func(n network) string { return n.id }))
	slices.SortFunc(subnets, func(a, b network) int { return strings.Compare(a.id, b.id) })
	return slices.CompactFunc(subnets, func(a, b network) bool { return a.id == b.id }), nil
}

func (c *Catalog) subnetsOf(ctx context.Context, pool *v1.WorkerPool) ([]network, error) {
	selectors, zones := pool.Spec.AWS().Subnets, pool.Spec.Zones
	matches, err := c.subnets.All(ctx, selectors...)
	if err != nil {
		return nil, err
	}
	for i, match := range matches {
		if len(match) == 0 {
			return nil, v1.Fault{
				Path:  field(pool, "subnets").Index(i),
				Cause: fmt.Sprintf("no subnet in %s matches %s", c.clients.Region, selectors[i]),
				Fix:   "check the selector, the region and the account",
			}
		}
	}
	subnets := slices.Concat(matches...)
	available := distinct(subnets, func(n network) string { return n.zone })
	for _, zone := range zones {
		if !slices.Contains(available, zone) {
			return nil, v1.Fault{
				Path:  v1.Path{"spec", "zones"},
				Cause: fmt.Sprintf("none of the selected subnets is in %s", zone),
				Fix:   fmt.Sprintf("select one there, or choose among %v", available),
			}
		}
	}
	subnets = slices.DeleteFunc(subnets, func(n network) bool { return len(zones) > 0 && !slices.Contains(zones, n.zone) })
	if vpcs := distinct(subnets, func(n network) string { return n.vpc }); len(vpcs) > 1 {
		return nil, v1.Fault{
			Path:  field(pool, "subnets"),
			Cause: fmt.Sprintf("the subnets are in several VPCs, %v", vpcs),
			Fix:   "add a tag that only the cluster's subnets have, or list their IDs",
		}
	}
	return subnets, nil
}

// ByID returns selectors for the IDs, in order.
func ByID(ids []string) []v1.Selector {
	var selectors []v1.Selector
	for _, id := range lists.Sorted(ids) {
		selectors = append(selectors, v1.Selector{ID: id})
	}
	return selectors
}

// IDs reverses ByID.
func IDs(selectors []v1.Selector) []string {
	return distinct(selectors, func(s v1.Selector) string { return s.ID })
}

func distinct[T any](items []T, key func(T) string) []string {
	var keys []string
	for _, item := range items {
		keys = append(keys, key(item))
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// selectAmong resolves any number of selectors with one listing. It filters that listing if one filter suits them all.
func selectAmong(idFilter string, list networkLister) memo.FetchFunc[v1.Selector, []network] {
	return func(ctx context.Context, selectors []v1.Selector) ([][]network, error) {
		ids, tagKeys := map[string]bool{}, map[string]bool{}
		for _, s := range selectors {
			if s.ID != "" {
				ids[s.ID] = true
			} else {
				tagKeys[slices.Min(slices.Collect(maps.Keys(s.Tags)))] = true
			}
		}
		var filters []ec2types.Filter
		switch {
		case len(ids)+len(tagKeys) > MaxFilterValues:
		case len(tagKeys) == 0:
			filters = append(filters, Filter(idFilter, slices.Sorted(maps.Keys(ids))...))
		case len(ids) == 0:
			filters = append(filters, Filter("tag-key", slices.Sorted(maps.Keys(tagKeys))...))
		}
		candidates, err := list(ctx, filters)
		matches := make([][]network, len(selectors))
		for i, selector := range selectors {
			for _, candidate := range candidates {
				if selector.Match(candidate.id, candidate.tags) {
					matches[i] = append(matches[i], candidate)
				}
			}
		}
		return matches, err
	}
}

func (c *Catalog) fetchSubnets(ctx context.Context, filters []ec2types.Filter) ([]network, error) {
	input := &ec2.DescribeSubnetsInput{Filters: filters, MaxResults: aws.Int32(1000)}
	pager := ec2.NewDescribeSubnetsPaginator(c.clients.EC2, input)
	return awsapi.All(ctx, pager, func(page *ec2.DescribeSubnetsOutput) (found []network) {
		for _, s := range page.Subnets {
			subnet := network{
				id: aws.ToString(s.SubnetId), vpc: aws.ToString(s.VpcId), zone: aws.ToString(s.AvailabilityZone), tags: TagMap(s.Tags),
			}
			if block, err := netip.ParsePrefix(aws.ToString(s.CidrBlock)); err == nil {
				subnet.block, subnet.free = block, s.AvailableIpAddressCount
			}
			found = append(found, subnet)
		}
		return found
	})
}

func (c *Catalog) fetchSecurityGroups(ctx context.Context, filters []ec2types.Filter) ([]network, error) {
	input := &ec2.DescribeSecurityGroupsInput{Filters: filters, MaxResults: aws.Int32(1000)}
	pager := ec2.NewDescribeSecurityGroupsPaginator(c.clients.EC2, input)
	return awsapi.All(ctx, pager, func(page *ec2.DescribeSecurityGroupsOutput) (found []network) {
		for _, g := range page.SecurityGroups {
			found = append(found, network{
				id: aws.ToString(g.GroupId), vpc: aws.ToString(g.VpcId), tags: TagMap(g.Tags),
				name: aws.ToString(g.GroupName), admits: sourcesOf(g.IpPermissions),
			})
		}
		return found
	})
}

type networkLister func(context.Context, []ec2types.Filter) ([]network, error)
