package asg

import (
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/backend/poolspec"
	"github.com/poolwright/poolwright/internal/lists"
)

const onExternalTemplate = "replace with `launchTemplate.version`"

var (
	subnetRule    = backend.Rule{Effect: backend.Roll, Unless: "live if no subnet is removed, and otherwise " + onExternalTemplate}
	spotShareRule = backend.Rule{Effect: backend.Live, Unless: "AWS itself replaces nodes to meet a new share"}
)

// Effects says what changing each field does.
var Effects = backend.Effects{
	"owner":             {Effect: backend.Live},
	"cloudName":         {Effect: backend.Replace},
	"kubernetesVersion": {Effect: backend.Roll, Unless: "live if image and bootstrap stay the same"},
	"size":              {Effect: backend.Live},
	"size.max":          backend.Shrinking,
	"size.desired":      backend.Shrinking,
	"machineTypes":      {Effect: backend.Roll, Unless: "live if no type is removed"},
	"capacityType":      {Effect: backend.Roll, Unless: onExternalTemplate},
	"spot":              {Effect: backend.Live},
	"spot.percentage":   spotShareRule,
	"spot.onDemandBase": spotShareRule,
	"disk":              {Effect: backend.Roll},
	"labels":            {Effect: backend.Live},
	"taints":            {Effect: backend.Live, Unless: "roll for a new NoExecute taint"},
	"tags":              {Effect: backend.Live},

	"subnets":                subnetRule,
	"zones":                  subnetRule,
	"securityGroups":         {Effect: backend.Roll},
	"image":                  {Effect: backend.Roll},
	"bootstrap":              {Effect: backend.Roll, Unless: "live if only a join token changes"},
	"volumes":                {Effect: backend.Roll},
	"launchTemplate":         {Effect: backend.Roll},
	"sshKeyName":             {Effect: backend.Roll},
	"publicIP":               {Effect: backend.Roll},
	"detailedMonitoring":     {Effect: backend.Roll},
	"efa":                    {Effect: backend.Roll},
	"placement":              {Effect: backend.Roll},
	"capacityReservation":    {Effect: backend.Roll},
	"metadataOptions":        {Effect: backend.Roll},
	"instanceProfile":        {Effect: backend.Roll},
	"capacityRebalance":      {Effect: backend.Live},
	"targetGroups":           {Effect: backend.Live},
	"defaultCooldown":        {Effect: backend.Live},
	"healthCheckGracePeriod": {Effect: backend.Live},
}

func disruption(path string, want backend.Desired, live backend.Observed) (backend.Disruption, error) {
	rule, listed := Effects.Lookup(path)
	if !listed {
		return backend.Disruption{}, fmt.Errorf("an Auto Scaling group cannot change %s", path)
	}
	result := backend.Disruption{Effect: rule.Effect}
	w, g := want.Native.(*wanted), backend.NativeOf[group](&live)
	to, from := &want.Pool().Spec, &live.Pool().Spec
	external := to.ASG.LaunchTemplate.External()
	switch path {
	case "machineTypes":
		if len(from.MachineTypes) > 0 && lists.Subset(from.MachineTypes, to.MachineTypes) {
			result.Effect = backend.Live
		}
	case "kubernetesVersion":
		// Under adoption, an image or a bootstrap that differs is a change of its own.
		if g.adopting() || (g.version != nil && g.version.Launches(w.Launch)) {
			result.Effect = backend.Live
		}
	case "taints":
		if !external && poolspec.AddsNoExecute(from.Taints, to.Taints) {
			result.Effect = backend.Roll
		}
	case "subnets":
		if w.onlyAddsSubnets(g) {
			return backend.Disruption{Effect: backend.Live}, nil
		}
	case "targetGroups":
		if strings.Contains(aws.ToString(g.HealthCheckType), "ELB") && !lists.Subset(to.ASG.TargetGroups, from.ASG.TargetGroups) {
			result.Bypass = "the group uses load balancer health checks, " +
				"so AWS ends with no drain each node that fails the new target group's"
		}
	}
	if external && (path == "subnets" || path == "capacityType") {
		// Only the version metadata of our own template can tell which nodes came before the change.
		result.Effect = backend.Replace
	}
	bothSpot := from.Spot != nil && to.Spot != nil
	movesShare := path == "capacityType" || (bothSpot && (path == "spot.percentage" || path == "spot.onDemandBase"))
	if movesShare && spotShare(from) != spotShare(to) {
		result.Bypass = "AWS replaces nodes by itself, with no drain, to meet a new Spot share"
	}
	return result, nil
}

// spotShare returns the Spot percentage, and the on-demand base where it counts.
func spotShare(spec *v1.PoolSpec) [2]int32 {
	if spec.Spot == nil || *spec.Spot.Percentage == 0 {
		return [2]int32{}
	}
	return [2]int32{*spec.Spot.Percentage, spec.Spot.OnDemandBase}
}
