package gke

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"google.golang.org/api/compute/v1"

	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/backend/gcpapi"
	"github.com/poolwright/poolwright/internal/lists"
)

// This file is about what others attach to a pool's instance groups, for their load balancers. A group's named ports
// and target pools are its own settings, and a successor takes them over. A backend service is someone else's to change.

// carryOver gives each of a pool's groups the named ports and target pools of its predecessors' groups.
func (b *Backend) carryOver(ctx context.Context, at address, predecessors []*nodePool) error {
	var ports []*compute.NamedPort
	var targetPools []string
	for _, old := range predecessors {
		for _, g := range old.groups {
			ports, targetPools = withPorts(ports, g.namedPorts), append(targetPools, g.targetPools...)
		}
	}
	if len(ports)+len(targetPools) == 0 {
		return nil
	}
	p, err := b.fetch(ctx, at)
	if err != nil {
		return err
	}
	for _, g := range p.groups {
		if err := b.addNamedPorts(ctx, g, ports); err != nil {
			return fmt.Errorf("carrying named ports over to %s: %w", at.name, err)
		}
		if err := b.addTargetPools(ctx, g, targetPools); err != nil {
			return fmt.Errorf("carrying target pools over to %s: %w", at.name, err)
		}
	}
	return nil
}

// withPorts adds the ports that a list lacks. One name may have several numbers.
func withPorts(ports, more []*compute.NamedPort) []*compute.NamedPort {
	ports = slices.Clone(ports)
	for _, port := range more {
		if !slices.ContainsFunc(ports, func(has *compute.NamedPort) bool { return has.Name == port.Name && has.Port == port.Port }) {
			ports = append(ports, port)
		}
	}
	return ports
}

func (b *Backend) addNamedPorts(ctx context.Context, g zoneGroup, ports []*compute.NamedPort) error {
	request := &compute.InstanceGroupsSetNamedPortsRequest{NamedPorts: withPorts(g.namedPorts, ports)}
	if len(request.NamedPorts) == len(g.namedPorts) {
		return nil
	}
	call := b.clients.Compute.InstanceGroups.SetNamedPorts(g.project, g.zone, g.name, request)
	op, err := call.RequestId(gcpapi.RequestID()).Context(ctx).Do()
	if err != nil {
		return err
	}
	return b.clients.AwaitCompute(ctx, g.project, op)
}

func (b *Backend) addTargetPools(ctx context.Context, g zoneGroup, links []string) error {
	if len(lists.Without(links, g.targetPools)) == 0 {
		return nil
	}
	request := &compute.InstanceGroupManagersSetTargetPoolsRequest{TargetPools: lists.SortedSet(slices.Concat(g.targetPools, links))}
	call := b.clients.Compute.InstanceGroupManagers.SetTargetPools(g.project, g.zone, g.name, request)
	op, err := call.RequestId(gcpapi.RequestID()).Context(ctx).Do()
	if err != nil {
		return err
	}
	return b.clients.AwaitCompute(ctx, g.project, op)
}

// notCarriedOver names the backend services that send traffic to a pool's predecessors, and not to the pool.
func (b *Backend) notCarriedOver(ctx context.Context, want backend.Desired) ([]string, error) {
	predecessors := want.Native.(*wanted).predecessors
	if len(predecessors) == 0 {
		return nil, nil
	}
	live, names := backend.NativeOf[nodePool](want.Live), map[string]bool{}
	// A backend service is in the same project as its groups.
	list := b.clients.Compute.BackendServices.AggregatedList(b.place.Account)
	err := list.Pages(ctx, func(page *compute.BackendServiceAggregatedList) error {
		for _, scope := range page.Items {
			for _, service := range scope.BackendServices {
				reaches := func(p *nodePool) bool { return p != nil && p.isBackendOf(service) }
				if slices.ContainsFunc(predecessors, reaches) && !reaches(live) {
					names["a place among the backends of "+serviceName(service)] = true
				}
			}
		}
		return nil
	})
	switch {
	case gcpapi.IsDenied(err):
		return []string{"any place that it has in a load balancer, which cannot be seen without compute.backendServices.list"}, nil
	case err != nil:
		return nil, fmt.Errorf("looking for load balancers that use %s: %w", predecessors[0].name, err)
	default:
		return slices.Sorted(maps.Keys(names)), nil
	}
}

func (p *nodePool) isBackendOf(service *compute.BackendService) bool {
	return slices.ContainsFunc(service.Backends, func(target *compute.Backend) bool {
		return slices.ContainsFunc(p.groups, func(g zoneGroup) bool {
			return strings.HasSuffix(target.Group, "/zones/"+g.zone+"/instanceGroups/"+g.name)
		})
	})
}

func serviceName(service *compute.BackendService) string {
	if service.Region == "" {
		return "the backend service " + service.Name
	}
	return "the backend service " + service.Name + " in " + path.Base(service.Region)
}
