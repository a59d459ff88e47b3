package terraform

import (
	"context"
	"strings"

	"github.com/poolwright/poolwright/internal/capacity"
	"github.com/poolwright/poolwright/internal/catalog"
	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/source"
)

// This file reads what only capacity and cost need.

var cloudsByProvider = map[string]catalog.Cloud{
	"aws": catalog.AWS, "spotinst": catalog.AWS, "google": catalog.Google, "azurerm": catalog.Azure,
}

func cloudOf(resourceType string) catalog.Cloud {
	provider, _, _ := strings.Cut(resourceType, "_")
	return cloudsByProvider[provider]
}

// createdBy keeps a new group for the figures, when the check is not to count on it.
func createdBy(change source.Change) source.Machines {
	machines := change.Machines
	switch {
	case change.Action != plan.Create:
	case change.Unchecked != "":
		machines.Unknown = true
	default:
		machines.Created = &change.Group
	}
	return machines
}

// withCreated is for a plan that needs no cluster. It describes a new group from the plan alone, and asks AWS nothing.
func (a *awsReader) withCreated(ctx context.Context, change source.Change, r Resource, after ec2Group, lacking string) source.Change {
	if change.Action != plan.Create {
		return change
	}
	offline, in := *a, *a.input
	offline.input, in.AWS = &in, nil
	described := source.Change{Action: plan.Create, Group: change.Group, Machines: change.Machines, Unchecked: lacking}
	if lacking == "" {
		described.Unchecked = offline.predict(ctx, &described, r, nil, ec2Group{}, after)
	}
	change.Machines = createdBy(described)
	return change
}

// machines says how the group's instances are bought, since no label of theirs does.
func (g *scalingGroup) machines() source.Machines {
	machines := source.Machines{SpotBefore: spotShare(g.Before, g.before.launch(0)), Spot: spotShare(g.After, g.after.launch(0))}
	machines.SpotUnknown = (g.Action != Create && machines.SpotBefore == nil) || (g.Action != Delete && machines.Spot == nil)
	for _, launch := range []ec2Launch{g.before.launch(0), g.after.launch(0)} {
		if launch.settings.Get("instance_market_options.market_type").Is("capacity-block") {
			machines.BilledBy = capacity.CapacityBlock
		}
		for _, path := range []string{"placement.tenancy", "placement_tenancy"} { // A launch template's, and a launch configuration's.
			if tenancy := launch.settings.Get(path); tenancy.Is("dedicated") || tenancy.Is("host") {
				machines.BilledBy = capacity.DedicatedTenancy
			}
		}
	}
	return machines
}

// billedBy is as in plan.Node, for the pool before or after its change.
func (p gkePool) billedBy() string {
	for _, side := range []Value{p.Before, p.After} {
		affinities, _ := side.Get("node_config.sole_tenant_config.node_affinity").List()
		if group, _ := side.Get("node_config.node_group").Text(); group != "" || len(affinities) > 0 {
			return capacity.SoleTenantHost
		}
	}
	return ""
}

// ofLeavers returns what holds for those nodes of a change that a second change takes away.
func ofLeavers(machines source.Machines) source.Machines {
	if share := machines.SpotBefore; share != nil {
		machines.SpotBefore = &capacity.SpotShare{Percentage: share.Percentage} // The on-demand base is among those that stay.
	}
	return machines
}

// spotShare is nil if it is up to a launch template that the plan does not hold.
func spotShare(group Value, launch ec2Launch) *capacity.SpotShare {
	if policies, _ := group.Get("mixed_instances_policy").List(); len(policies) > 0 {
		distribution := group.Get("mixed_instances_policy.instances_distribution")
		onDemand, set := distribution.Get("on_demand_percentage_above_base_capacity").Int()
		if !set || distribution.Get("on_demand_percentage_above_base_capacity").Null() {
			onDemand = 100
		}
		return &capacity.SpotShare{OnDemandBase: distribution.Get("on_demand_base_capacity").number(), Percentage: 100 - onDemand}
	}
	price, _ := launch.settings.Get("spot_price").Reveal()
	switch {
	case launch.unseen:
		return nil
	case launch.spot || price != "" || launch.settings.Get("instance_market_options.market_type").Is("spot"):
		return &capacity.SpotShare{Percentage: 100}
	default:
		return &capacity.SpotShare{}
	}
}
