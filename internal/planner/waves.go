package planner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/impact"
	"github.com/poolwright/poolwright/internal/plan"
)

// This file divides a run into waves, and checks that each could be the last to be made.

// setDependencyWaves gives each dependency the first wave that needs it.
func setDependencyWaves(ops []*Operation) {
	needed := map[v1.Identity]int32{}
	for _, kind := range slices.Backward(v1.ResourceKinds()) {
		for _, op := range OfKind(ops, kind) {
			if !isPool(op.Doc) {
				op.Wave = needed[op.Doc.Identity()]
			}
			if dependency, _ := dependencyOf(op.Doc); dependency != nil {
				if wave, known := needed[dependency.Identity()]; !known || op.Wave < wave {
					needed[dependency.Identity()] = op.Wave
				}
			}
		}
	}
}

// Waves returns those that have work to do, in rising order. There is always one.
func Waves(ops []*Operation) []int32 {
	var waves []int32
	for _, op := range ops {
		if op.Strategy != plan.Unchanged {
			waves = append(waves, op.Wave)
		}
	}
	if len(waves) == 0 {
		return []int32{0}
	}
	slices.Sort(waves)
	return slices.Compact(waves)
}

// FromWave returns a planner for what is left of a plan when the waves before one are done. It keeps to that plan's images.
func (p *Planner) FromWave(wave int32, planned []*Operation) *Planner {
	rest := *p
	rest.request.fromWave, rest.request.ApprovedImages = wave, map[v1.Identity]string{}
	for _, op := range planned {
		if op.Image() != "" {
			rest.request.ApprovedImages[op.Doc.Identity()] = op.Image()
		}
	}
	return &rest
}

// Within reports whether the Operation leads where an earlier one did, and takes nodes away in no other way.
func (op *Operation) Within(earlier *Operation) bool {
	now, then := op.removal(), earlier.removal()
	return op.Goal == earlier.Goal && (then.replaces || !now.replaces) && (then.shrinks || !now.shrinks)
}

// blockAfterUnseenWaves keeps nodes from going on the word of an earlier wave whose own nodes cannot be seen.
// Only its cluster knows whether those have joined, or have failed their gates in the cloud's own roll.
func blockAfterUnseenWaves(pools []*Operation) {
	unseen := slices.DeleteFunc(slices.Clone(pools), func(op *Operation) bool {
		hasNodes := op.Desired != nil && op.Desired.Count > 0
		return !hasNodes || op.Unreachable == nil || errors.Is(op.Unreachable, errNoLease) // That one was seen when the run began.
	})
	if len(unseen) == 0 {
		return
	}
	first := slices.MinFunc(unseen, func(a, b *Operation) int { return cmp.Compare(a.Wave, b.Wave) })
	message := fmt.Sprintf("it comes after %s of wave %d, whose nodes cannot be seen: %v", first.Label(), first.Wave, first.Unreachable)
	const fix = "make that cluster readable, leave it out with --cluster, or allow this"
	for _, op := range pools {
		if op.Wave > first.Wave && op.Remove > 0 && op.Impact.Checked {
			op.Impact.Findings = append(op.Impact.Findings, impact.NewFinding(v1.NotChecked, op.findingObject(), message, fix))
		}
	}
}

// byStage orders Operations by the points at which a run may stop for days: after a wave, and before a closed window.
func byStage(a, b *Operation) int {
	return cmp.Or(cmp.Compare(a.Wave, b.Wave), falseFirst(a.WindowClosed != nil, b.WindowClosed != nil))
}

// checkEarlierStages adds to a report what each stage runs into while the later ones are yet to be made.
// The check of them all counts on room that those will add.
func (p *Planner) checkEarlierStages(
	ctx context.Context, snapshot *cluster.Snapshot, ops []*Operation, changes []impact.NodeGroupChange, report impact.Report,
) {
	stages := slices.DeleteFunc(slices.Clone(ops), func(op *Operation) bool { return op.Strategy == plan.Unchanged })
	slices.SortFunc(stages, byStage)
	stages = slices.CompactFunc(stages, func(a, b *Operation) bool { return byStage(a, b) == 0 })
	for _, stage := range stages[:max(len(stages)-1, 0)] {
		sofar := slices.Clone(changes)
		for i, op := range ops {
			if op.Strategy != plan.Unchanged && byStage(op, stage) > 0 {
				sofar[i] = op.leftAsItIs()
			}
		}
		for i, result := range p.checkWithImages(ctx, snapshot, sofar) {
			for _, finding := range result.Findings {
				known := slices.ContainsFunc(report[i].Findings, func(f impact.Finding) bool {
					return f.Code == finding.Code && f.Object == finding.Object
				})
				if !known && byStage(ops[i], stage) == 0 {
					finding.Message = "until the pools of later waves and windows are changed, " + finding.Message
					report[i].Findings = append(report[i].Findings, finding)
				}
			}
			report[i].Preemption = max(report[i].Preemption, result.Preemption)
		}
	}
}
