package gcpsim

import (
	"strings"

	"github.com/poolwright/poolwright/internal/sandbox/sim"
)

// route is one method of a discovery document.
type route struct {
	action  string
	pattern string   // the verb and the path
	query   []string // the parameters that are modelled
	handle  handler
}

type handler func(*world, request) (any, error)

// withBody adapts a handler that takes a request body.
func withBody[In any](handle func(*world, request, In) (any, error)) handler {
	return func(w *world, r request) (any, error) {
		var in In
		if err := r.decode(r.body, &in); err != nil {
			return nil, err
		}
		return handle(w, r, in)
	}
}

const (
	locationPath = "/{version}/projects/{project}/locations/{location}"
	clusterPath  = locationPath + "/clusters/{cluster}"
	poolPath     = clusterPath + "/nodePools/{pool}"

	projectPath  = "/compute/v1/projects/{project}"
	zonePath     = projectPath + "/zones/{zone}"
	regionPath   = projectPath + "/regions/{region}"
	managerPath  = zonePath + "/instanceGroupManagers/{name}"
	groupPath    = zonePath + "/nodeGroups/{name}"
	templatePath = regionPath + "/nodeTemplates/{name}"

	listing       = "?filter&maxResults&pageToken&returnPartialSuccess"
	withRequestID = "?requestId"
)

var routes = []route{
	on("locations.getServerConfig", "GET "+locationPath+"/serverConfig", (*world).getServerConfig),
	on("operations.list", "GET "+locationPath+"/operations", (*world).listOperations),
	on("operations.get", "GET "+locationPath+"/operations/{name}", (*world).getOperation),
	on("operations.cancel", "POST "+locationPath+"/operations/{name}:cancel", withBody((*world).cancelOperation)),
	on("clusters.get", "GET "+clusterPath, (*world).getCluster),
	on("clusters.update", "PUT "+clusterPath, withBody((*world).updateCluster)),
	on("nodePools.create", "POST "+clusterPath+"/nodePools", withBody((*world).createPool)),
	on("nodePools.list", "GET "+clusterPath+"/nodePools", (*world).listPools),
	on("nodePools.get", "GET "+poolPath, (*world).getPool),
	on("nodePools.update", "PUT "+poolPath, withBody((*world).updatePool)),
	on("nodePools.delete", "DELETE "+poolPath, (*world).deletePool),
	on("nodePools.setSize", "POST "+poolPath+":setSize", withBody((*world).setSize)),
	on("nodePools.setAutoscaling", "POST "+poolPath+":setAutoscaling", withBody((*world).setAutoscaling)),
	on("nodePools.setManagement", "POST "+poolPath+":setManagement", withBody((*world).setManagement)),
	on("nodePools.rollback", "POST "+poolPath+":rollback", withBody((*world).rollBack)),

	on("machineTypes.get", "GET "+zonePath+"/machineTypes/{name}", (*world).getMachineType),
	on("nodeTypes.get", "GET "+zonePath+"/nodeTypes/{name}", (*world).getNodeType),
	on("reservations.get", "GET "+zonePath+"/reservations/{name}", (*world).getReservation),
	on("resourcePolicies.get", "GET "+regionPath+"/resourcePolicies/{name}", (*world).getResourcePolicy),
	on("instances.list", "GET "+zonePath+"/instances"+listing, (*world).listInstances),
	on("instances.get", "GET "+zonePath+"/instances/{name}", (*world).getInstance),
	on("instanceGroupManagers.list", "GET "+zonePath+"/instanceGroupManagers"+listing, (*world).listManagers),
	on("instanceGroupManagers.get", "GET "+managerPath, (*world).getManager),
	on("instanceGroupManagers.listManagedInstances", "POST "+managerPath+"/listManagedInstances"+listing, (*world).listManagedInstances),
	on("instanceGroupManagers.resize", "POST "+managerPath+"/resize"+withRequestID+"&size", (*world).resizeManager),
	on("instanceGroupManagers.deleteInstances", "POST "+managerPath+"/deleteInstances"+withRequestID, withBody((*world).deleteInstances)),
	on("instanceGroupManagers.setTargetPools", "POST "+managerPath+"/setTargetPools"+withRequestID, withBody((*world).setTargetPools)),
	on("instanceGroups.setNamedPorts", "POST "+zonePath+"/instanceGroups/{name}/setNamedPorts"+withRequestID,
		withBody((*world).setNamedPorts)),
	on("backendServices.aggregatedList", "GET "+projectPath+"/aggregated/backendServices"+listing, (*world).aggregateBackendServices),
	on("zoneOperations.get", "GET "+zonePath+"/operations/{name}", (*world).getComputeOperation),
	on("zoneOperations.wait", "POST "+zonePath+"/operations/{name}/wait", (*world).waitForOperation),
	on("regionOperations.get", "GET "+regionPath+"/operations/{name}", (*world).getComputeOperation),
	on("regionOperations.wait", "POST "+regionPath+"/operations/{name}/wait", (*world).waitForOperation),

	on("nodeTemplates.insert", "POST "+regionPath+"/nodeTemplates"+withRequestID, withBody((*world).insertTemplate)),
	on("nodeTemplates.list", "GET "+regionPath+"/nodeTemplates"+listing, (*world).listTemplates),
	on("nodeTemplates.aggregatedList", "GET "+projectPath+"/aggregated/nodeTemplates"+listing, (*world).aggregateTemplates),
	on("nodeTemplates.get", "GET "+templatePath, (*world).getTemplate),
	on("nodeTemplates.delete", "DELETE "+templatePath+withRequestID, (*world).deleteTemplate),
	on("nodeGroups.insert", "POST "+zonePath+"/nodeGroups"+withRequestID+"&initialNodeCount", withBody((*world).insertGroup)),
	on("nodeGroups.list", "GET "+zonePath+"/nodeGroups"+listing, (*world).listGroups),
	on("nodeGroups.aggregatedList", "GET "+projectPath+"/aggregated/nodeGroups"+listing, (*world).aggregateGroups),
	on("nodeGroups.get", "GET "+groupPath, (*world).getGroup),
	on("nodeGroups.patch", "PATCH "+groupPath+withRequestID, (*world).patchGroup),
	on("nodeGroups.delete", "DELETE "+groupPath+withRequestID, (*world).deleteGroup),
	on("nodeGroups.addNodes", "POST "+groupPath+"/addNodes"+withRequestID, withBody((*world).addHosts)),
	on("nodeGroups.deleteNodes", "POST "+groupPath+"/deleteNodes"+withRequestID, withBody((*world).deleteHosts)),
	on("nodeGroups.listNodes", "POST "+groupPath+"/listNodes"+listing, (*world).listHosts),
	on("nodeGroups.setNodeTemplate", "POST "+groupPath+"/setNodeTemplate"+withRequestID, withBody((*world).setTemplate)),

	on("skus.list", "GET "+skusPath+"?currencyCode&fields&pageSize&pageToken", (*world).listSKUs),
}

// on builds a route from "VERB /path/{parameter}?query&query".
func on(action, spec string, handle handler) route {
	pattern, query, _ := strings.Cut(spec, "?")
	return route{action, pattern, append(strings.Split(query, "&"), "alt", "prettyPrint"), handle}
}

// findRoute returns nil for a verb and path that are not modelled.
func findRoute(line string) (*route, map[string]string) {
	for i := range routes {
		params, ok := sim.MatchRoute(routes[i].pattern, line)
		if ok && validParams(params) {
			return &routes[i], params
		}
	}
	return nil, nil
}

func validParams(params map[string]string) bool {
	for name, value := range params {
		// A colon begins a custom verb, such as ":setSize".
		if strings.Contains(value, ":") || name == "version" && value != "v1" && value != "v1beta1" {
			return false
		}
	}
	return true
}
