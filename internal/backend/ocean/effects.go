package ocean

import (
	"fmt"

	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/lists"
)

var subnetRule = backend.Rule{Effect: backend.Roll, Unless: "live if subnets are only added"}

// Effects says what changing each field does. Validation refuses the others.
var Effects = backend.Effects{
	"owner":             {Effect: backend.Live},
	"cloudName":         {Effect: backend.Replace},
	"kubernetesVersion": {Effect: backend.Roll, Unless: "live if image and bootstrap stay the same"},
	"size":              {Effect: backend.Live},
	"size.max":          backend.Shrinking,
	"size.desired":      backend.Shrinking,
	"machineTypes":      {Effect: backend.Roll, Unless: "live if no node has a type that is removed"},
	"capacityType":      {Effect: backend.Roll},
	"spot":              {Effect: backend.Live},
	"spot.percentage":   {Effect: backend.Live, Unless: "Ocean itself replaces nodes to meet a higher share"},
	"zones":             subnetRule,
	"disk":              {Effect: backend.Roll},
	"labels":            {Effect: backend.Live},
	"taints":            {Effect: backend.Live, Unless: "roll for a new NoExecute taint"},
	"tags":              {Effect: backend.Live},

	"oceanID":           {Effect: backend.Replace},
	"subnets":           subnetRule,
	"securityGroups":    {Effect: backend.Roll},
	"image":             {Effect: backend.Roll},
	"bootstrap":         {Effect: backend.Roll, Unless: "live if only a join token changes"},
	"volumes":           {Effect: backend.Roll},
	"publicIP":          {Effect: backend.Roll},
	"metadataOptions":   {Effect: backend.Roll},
	"instanceProfile":   {Effect: backend.Roll},
	"headroom":          {Effect: backend.Live},
	"restrictScaleDown": {Effect: backend.Live},
}

func disruption(path string, want backend.Desired, live backend.Observed) (backend.Disruption, error) {
	rule, listed := Effects.Lookup(path)
	if !listed {
		return backend.Disruption{}, fmt.Errorf("an Ocean launch spec cannot change %s", path)
	}
	result, g := backend.Disruption{Effect: rule.Effect}, backend.NativeOf[group](&live)
	next := wantedOf(want).updated(g)
	rollsIf := func(rolls bool) {
		result.Effect = backend.Live
		if rolls {
			result.Effect = backend.Roll
		}
	}
	switch path {
	case "machineTypes":
		if !g.marked() {
			next.metadata.adoptedTypes = nil // Adoption keeps such nodes, but later ones will differ from them.
		}
		rollsIf(len(lists.Filter(next.instances(), next.hasWrongType)) > 0)
	case "kubernetesVersion":
		rollsIf(g.spec.ImageID != next.spec.ImageID || !g.sameBootstrap(next))
	case "taints":
		rollsIf(!lists.Subset(next.inputs().noExecuteTaints, g.inputs().noExecuteTaints))
	case "subnets":
		rollsIf(!next.inputs().keepsSubnets(g.inputs()))
	case "capacityType", "spot.percentage":
		if next.spotShare() > g.spotShare() && (path == "capacityType" || g.capacityType() == next.capacityType()) {
			result.Bypass = "Ocean replaces on-demand nodes by itself to meet a higher Spot share, " +
				"and waits for a budget only until its draining timeout"
		}
	}
	return result, nil
}
