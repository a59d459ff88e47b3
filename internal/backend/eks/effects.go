package eks

import (
	"cmp"
	"fmt"

	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/backend/poolspec"
	"github.com/poolwright/poolwright/internal/lists"
)

var (
	inPlace      = backend.Rule{Effect: backend.Live}
	newPool      = backend.Rule{Effect: backend.Replace}
	templateRule = backend.Rule{Effect: backend.Roll, Unless: "replace on a group with no launch template"}
	taintsRule   = backend.Rule{
		Effect: backend.Live,
		Unless: "roll on a custom AMI, and for a new NoExecute or start-up taint, which under `native` reaches running nodes",
	}
	imageRule = backend.Rule{
		Effect: backend.Roll,
		Unless: "replace for another of EKS's systems, an older release, or a move to or from a custom image",
	}
)

// Effects says what changing each field does.
var Effects = backend.Effects{
	"owner":                  inPlace,
	"cloudName":              newPool,
	"kubernetesVersion":      {Effect: backend.Roll, Unless: "live if a custom image and its bootstrap stay the same"},
	"size":                   inPlace,
	"size.max":               backend.Shrinking,
	"size.desired":           backend.Shrinking,
	"machineTypes":           {Effect: backend.Replace, Unless: "roll if a template used as it is names the type"},
	"capacityType":           newPool,
	"disk":                   templateRule,
	"labels":                 {Effect: backend.Live, Unless: "roll on a custom AMI, to change or remove one that the user data has"},
	"taints":                 taintsRule,
	"tags":                   inPlace,
	"rollout.maxUnavailable": inPlace,

	"subnets":                newPool,
	"zones":                  newPool,
	"securityGroups":         templateRule,
	"image":                  imageRule,
	"bootstrap":              {Effect: backend.Roll},
	"volumes":                templateRule,
	"launchTemplate":         newPool,
	"launchTemplate.version": {Effect: backend.Roll},
	"sshKeyName":             templateRule,
	"publicIP":               templateRule,
	"detailedMonitoring":     templateRule,
	"efa":                    templateRule,
	"placement":              templateRule,
	"capacityReservation":    templateRule,
	"metadataOptions":        templateRule,
	"nodeRole":               newPool,
	"nodeRepair":             inPlace,
}

func disruption(path string, want backend.Desired, live backend.Observed) (backend.Disruption, error) {
	w, g := want.Native.(*wanted), backend.NativeOf[group](&live)
	if w.successor && w.newGroupErr != nil {
		return backend.Disruption{}, w.newGroupErr
	}
	rule, listed := Effects.Lookup(path)
	if !listed && path != amiTypePath && path != statusPath {
		return backend.Disruption{}, fmt.Errorf("a managed node group cannot change %s", path)
	}
	result := backend.Disruption{Effect: w.effect(path, cmp.Or(rule.Effect, backend.Replace), g)}
	if path == "taints" && poolspec.AddsNoExecute(g.taints(), w.doc.Spec.Taints) {
		result.Bypass = "EKS puts a new NoExecute taint on the running nodes, which evicts their pods at once"
	} else if path == "taints" && poolspec.HasStartupTaint(&w.doc.Spec, lists.Without(w.doc.Spec.Taints, g.taints())) {
		result.Bypass = "EKS puts a new start-up taint on the running nodes too, where nothing may remove it"
	}
	if result.Effect != backend.Live && live.Ownership == backend.Unmarked && live.Object.Identity() == want.Object.Identity() {
		return result, g.refuseAdoption(path, live)
	}
	return result, nil
}

// effect refines a field's usual effect.
func (w *wanted) effect(path string, usual backend.Effect, g *group) backend.Effect {
	ofImage := path == "image" || path == "kubernetesVersion"
	switch {
	case ofImage && w.image.amiType != g.AmiType:
		return backend.Replace
	case ofImage && w.image.custom() && !w.needsVersionUpdate(g):
		return backend.Live
	case ofImage && !w.image.custom():
		if w.image.olderThan(g.image()) {
			return backend.Replace // EKS never downgrades a group.
		}
	case path == "machineTypes" && w.external != nil && w.external.Data.InstanceType != "" && g.templateType() != "":
		return backend.Roll
	case usual == backend.Roll && g.version == nil:
		return backend.Replace
	}
	return usual
}

func (g *group) refuseAdoption(path string, live backend.Observed) error {
	fix := "make the file agree, adopt the group, and then change it"
	value, set := backend.Values(live.Object)[path]
	switch {
	case path == statusPath:
		return fmt.Errorf("the node group %s is %s (%s), and cannot be adopted; delete it, or set another spec.cloudName",
			g.name, g.Status, joinIssues(g.issues()))
	case path == amiTypePath:
		path += fmt.Sprintf(", which is %s there", g.AmiType)
	case path == "bootstrap" && !g.noTemplate():
		fix = "give its user data as bootstrap.custom, or use its template as it is with launchTemplate.version"
	case set:
		path += fmt.Sprintf(", which is %v there", value)
	}
	return fmt.Errorf("the node group %s is not managed by Poolwright, and adopting it must replace no node, "+
		"but the file differs in %s; %s", g.name, path, fix)
}
