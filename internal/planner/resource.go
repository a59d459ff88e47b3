package planner

import "github.com/poolwright/poolwright/internal/plan"

// resource returns the Operation as the plan shows it.
func (op *Operation) resource() plan.Resource {
	id := op.Doc.Identity()
	resource := plan.Resource{
		Kind: id.Kind, Cluster: id.Cluster, Name: id.Name, Backend: id.Backend, Location: id.Location, Account: id.Account,
		Profile: id.Credentials.Profile, RoleARN: id.Credentials.RoleARN,
		CloudName: op.Doc.Claim().CloudName, Action: op.Action, Strategy: op.Strategy,
		Changes: op.Changes, Notes: op.Notes, Impact: op.Impact, Fingerprint: op.fingerprint(), Image: op.Image(),
		Nodes: plan.Nodes{Current: len(op.AllInstances()), Outdated: len(op.Outdated)},
	}
	resource.Wave = int(op.Wave)
	if op.WindowClosed != nil {
		resource.WindowOpens = op.WindowClosed.Opens
	}
	if op.Desired != nil {
		resource.CloudName = op.Desired.CloudName
		if isPool(op.Doc) {
			resource.Nodes.Target = op.Desired.Count
		}
		resource.Nodes.Outdated += len(op.Retiring)
		for _, old := range op.Retire {
			resource.Replaces = append(resource.Replaces, old.CloudName)
		}
	} else if pools := op.LivePools(); len(pools) > 0 {
		resource.CloudName = pools[0].CloudName
	}
	if op.Remove > 0 {
		resource.Undrained = op.NoDrain || op.Unreachable != nil
		surge, unavailable := op.Settings().Limits(max(resource.Nodes.Current, resource.Nodes.Target))
		resource.Nodes.AtOnce = min(surge+unavailable, op.Remove)
	}
	return resource
}
