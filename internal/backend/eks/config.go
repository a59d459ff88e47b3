package eks

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/backend/awsapi"
	"github.com/poolwright/poolwright/internal/backend/poolspec"
	"github.com/poolwright/poolwright/internal/lists"
)

// This file maps the settings that a config update changes, both ways.

var taintEffects = map[v1.TaintEffect]ekstypes.TaintEffect{
	v1.NoSchedule:       ekstypes.TaintEffectNoSchedule,
	v1.PreferNoSchedule: ekstypes.TaintEffectPreferNoSchedule,
	v1.NoExecute:        ekstypes.TaintEffectNoExecute,
}

func (g *group) taints() []v1.Taint {
	var taints []v1.Taint
	for _, t := range g.Taints {
		effect := v1.TaintEffect(t.Effect).Canonical()
		taints = append(taints, v1.Taint{Key: aws.ToString(t.Key), Value: aws.ToString(t.Value), Effect: effect})
	}
	return taints
}

func taintList(taints []v1.Taint) []ekstypes.Taint {
	var list []ekstypes.Taint
	for _, t := range taints {
		list = append(list, ekstypes.Taint{Key: &t.Key, Value: awsapi.Optional(t.Value), Effect: taintEffects[t.Effect]})
	}
	return list
}

// ignoresLabel reports a live label that the file ignores and does not set.
func (g *group) ignoresLabel(key string) bool {
	return g.doc != nil && g.doc.Spec.Ignore.Labels.Match(key) && g.doc.Spec.Labels[key] == ""
}

func (g *group) ignoresTaint(taint v1.Taint) bool {
	return g.doc != nil && g.doc.Spec.Ignore.Taints.Match(taint.Key) && !poolspec.HasTaint(g.doc.Spec.Taints, taint)
}

// ownLabels returns the live labels that the file manages.
func (g *group) ownLabels() map[string]string {
	labels := maps.Clone(g.Labels)
	maps.DeleteFunc(labels, func(key, _ string) bool { return key == v1.PoolLabel || g.ignoresLabel(key) })
	return labels
}

func (g *group) ownTaints() []v1.Taint { return slices.DeleteFunc(g.taints(), g.ignoresTaint) }

// removed lists the group's labels and taints that the pool no longer has.
func (w *wanted) removed(g *group) backend.LabelsAndTaints {
	return backend.RemovedFrom(&w.doc.Spec, slices.Collect(maps.Keys(g.ownLabels())), g.ownTaints())
}

// labelsPayload returns nil if nothing changes, since EKS refuses an empty one.
func (w *wanted) labelsPayload(g *group) *ekstypes.UpdateLabelsPayload {
	set, removed := w.doc.NodeLabels(), w.removed(g).Labels
	maps.DeleteFunc(set, func(key, value string) bool { return g.Labels[key] == value })
	if len(set)+len(removed) == 0 {
		return nil
	}
	payload := &ekstypes.UpdateLabelsPayload{RemoveLabels: removed}
	if len(set) > 0 {
		payload.AddOrUpdateLabels = set
	}
	return payload
}

// taintsPayload returns nil if nothing changes. A taint whose value changes is updated, and not removed.
func (w *wanted) taintsPayload(g *group) *ekstypes.UpdateTaintsPayload {
	taints := w.doc.Spec.Taints
	set := lists.Without(taints, g.taints())
	removed := slices.DeleteFunc(w.removed(g).Taints, func(t v1.Taint) bool { return poolspec.HasTaint(taints, t) })
	if len(set)+len(removed) == 0 {
		return nil
	}
	return &ekstypes.UpdateTaintsPayload{AddOrUpdateTaints: taintList(set), RemoveTaints: taintList(removed)}
}

func (g *group) maxUnavailable() intstr.IntOrString {
	config := cmp.Or(g.UpdateConfig, &ekstypes.NodegroupUpdateConfig{})
	if config.MaxUnavailablePercentage != nil {
		return percentage(*config.MaxUnavailablePercentage)
	}
	return intstr.FromInt32(cmp.Or(aws.ToInt32(config.MaxUnavailable), 1))
}

func percentage(n int32) intstr.IntOrString { return intstr.FromString(fmt.Sprintf("%d%%", n)) }

// updateConfig keeps the update strategy of the group, which may be nil.
func (w *wanted) updateConfig(g *group) *ekstypes.NodegroupUpdateConfig {
	var config ekstypes.NodegroupUpdateConfig
	if g != nil && g.UpdateConfig != nil {
		config.UpdateStrategy = g.UpdateConfig.UpdateStrategy
	}
	most := w.doc.Spec.Rollout.MaxUnavailable
	// Validation has refused every value that would fail to scale.
	n, _ := intstr.GetScaledValueFromIntOrPercent(most, 100, false)
	if most.Type == intstr.String {
		config.MaxUnavailablePercentage = new(int32(n))
	} else {
		config.MaxUnavailable = new(int32(n))
	}
	return &config
}

// checkMaxUnavailable refuses at planning what EKS might refuse only after nodes have been drained.
func (w *wanted) checkMaxUnavailable() error {
	most, size := w.doc.Spec.Rollout.MaxUnavailable, *w.doc.Spec.Size.Max
	if most.Type == intstr.String || most.IntVal <= size {
		return nil
	}
	return v1.Fault{
		Path:  v1.Path{"spec", "rollout", "maxUnavailable"},
		Cause: fmt.Sprintf("%d is above size.max, which EKS refuses", most.IntVal),
		Fix:   fmt.Sprintf("use at most %d, or a percentage", size),
	}
}

// lowestMax returns the lowest upper bound that EKS takes beside an update config, which may be nil.
func lowestMax(config *ekstypes.NodegroupUpdateConfig) int {
	if config == nil {
		return 1
	}
	return max(int(aws.ToInt32(config.MaxUnavailable)), 1)
}

// keepsMaxUnavailable reports whether a live group already has the two values that checkMaxUnavailable compares.
func (w *wanted) keepsMaxUnavailable(g *group) bool {
	return g != nil && g.maxUnavailable() == *w.doc.Spec.Rollout.MaxUnavailable && g.bounds().Max == int(*w.doc.Spec.Size.Max)
}

func (g *group) repairs() bool {
	return g.NodeRepairConfig != nil && aws.ToBool(g.NodeRepairConfig.Enabled)
}

// repairConfig keeps the thresholds of the group, which may be nil, while repair stays on.
func (w *wanted) repairConfig(g *group) *ekstypes.NodeRepairConfig {
	var config ekstypes.NodeRepairConfig
	enabled := w.doc.Spec.EKS.NodeRepair.Enabled
	if enabled && g != nil && g.NodeRepairConfig != nil {
		config = *g.NodeRepairConfig
	}
	config.Enabled = &enabled
	return &config
}

// scalingConfig returns the config for these bounds and at least this count, or
// nil if the group has them. It never lowers the count, nor the upper bound below
// the count, since EKS would choose nodes to terminate and ignore their budgets.
func (g *group) scalingConfig(bounds backend.Bounds, least int) *ekstypes.NodegroupScalingConfig {
	desired := max(g.desiredCount(), least, bounds.Min)
	bounds.Max = max(bounds.Max, desired, 1)
	if bounds == g.bounds() && desired == g.desiredCount() {
		return nil
	}
	config := &ekstypes.NodegroupScalingConfig{MinSize: new(int32(bounds.Min)), MaxSize: new(int32(bounds.Max))}
	// The count is left out where possible, so as not to undo an autoscaler's work.
	// But EKS then uses its own copy of the count, so that copy must be current.
	if desired != g.desiredCount() || desired != int(aws.ToInt32(g.ScalingConfig.DesiredSize)) {
		config.DesiredSize = new(int32(desired))
	}
	return config
}

// configUpdate returns the update that the group's settings need, or nil if they need none.
func (w *wanted) configUpdate(g *group, want backend.Desired) *eks.UpdateNodegroupConfigInput {
	spec := &w.doc.Spec
	input := &eks.UpdateNodegroupConfigInput{Labels: w.labelsPayload(g), Taints: w.taintsPayload(g)}
	if g.maxUnavailable() != *spec.Rollout.MaxUnavailable {
		input.UpdateConfig = w.updateConfig(g)
	}
	if g.repairs() != spec.EKS.NodeRepair.Enabled {
		input.NodeRepairConfig = w.repairConfig(g)
	}
	sameNodeSettings := input.Labels == nil && input.Taints == nil
	onlySize := sameNodeSettings && input.UpdateConfig == nil && input.NodeRepairConfig == nil
	if g.checkpoint == nil && !want.StartEmpty {
		input.ScalingConfig = g.scalingConfig(backend.BoundsOf(spec.Size), spec.Size.Target(max(g.desiredCount(), want.MinCount)))
	} else if bounds := g.asgBounds(); !onlySize || bounds.Min > int(spec.Size.Min) {
		// The rollout owns the count, and sets the bounds when it is done. The lower one must not hold up a shrink.
		bounds.Min, bounds.Max = min(bounds.Min, int(spec.Size.Min)), max(bounds.Max, lowestMax(cmp.Or(input.UpdateConfig, g.UpdateConfig)))
		input.ScalingConfig = g.scalingConfig(bounds, 0)
	}
	if onlySize && input.ScalingConfig == nil {
		return nil
	}
	return input
}
