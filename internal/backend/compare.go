package backend

import (
	"context"
	"slices"
)

// Change is one difference between a live resource and a desired one.
type Change struct {
	// Path names the field below spec, without the backend's block.
	Path string `json:"path"`
	// From and To are nil for what is absent, and for what is secret.
	From any `json:"from"`
	To   any `json:"to"`
	Disruption
	// Note says in words what From and To cannot.
	Note string `json:"note,omitempty"`
	// Cleanup marks a change that no file asked for, and that may fall due only
	// once the other changes are made.
	Cleanup bool `json:"-"`
	// OnlyMetadata marks a change to what Poolwright alone keeps on the resource, which its Path does not tell.
	OnlyMetadata bool `json:"-"`
	// Fingerprint stands in for a secret To in the plan's digest.
	Fingerprint string `json:"-"`
}

// Disruption is what making a change does to the nodes.
type Disruption struct {
	Effect Effect `json:"effect"`
	// Bypass, if set, says how the cloud would then end nodes with no drain.
	Bypass string `json:"-"`
}

// HasEffect reports whether any of the changes has this effect.
func HasEffect(changes []Change, effect Effect) bool {
	return slices.ContainsFunc(changes, func(c Change) bool { return c.Effect == effect })
}

// PlanSteps are the parts of Reader.Plan that differ between clouds.
type PlanSteps struct {
	// Resolve looks up what a document refers to, and marks the outdated
	// instances of in.Live, which may be nil. Its Changes are only those that no
	// field shows, such as the contents of the bootstrap.
	Resolve func(ctx context.Context, in PlanInput) (Desired, error)
	// Successor returns a resolved document as a new resource, which can run beside the old ones.
	Successor  func(want Desired, old []Observed) Desired
	Disruption DisruptionFunc
}

// DisruptionFunc says what changing one field does. An error refuses the change.
type DisruptionFunc func(path string, want Desired, live Observed) (Disruption, error)

// Plan implements Reader.Plan, with the one diff that all backends share.
func (s PlanSteps) Plan(ctx context.Context, in PlanInput) (Desired, error) {
	want, err := s.Resolve(ctx, in)
	if err != nil {
		return Desired{}, err
	}
	if len(in.Replaces) > 0 {
		resolved := want
		want = s.Successor(resolved, in.Replaces)
		want.Changes, want.Removed = resolved.Changes, resolved.Removed
		want.SameKubelet, want.SameDisk = resolved.SameKubelet, resolved.SameDisk
	}
	want, err = compare(in, want, s.Disruption)
	newNodes := in.Live == nil || HasEffect(want.Changes, Roll) || HasEffect(want.Changes, Replace)
	if err == nil && newNodes && want.NewNodesFault != nil {
		return Desired{}, want.NewNodesFault
	}
	return want, err
}

// compare adds the fields' changes, and gives each change its effect.
func compare(in PlanInput, want Desired, disruption DisruptionFunc) (Desired, error) {
	switch {
	case in.Live == nil && len(in.Replaces) == 0:
		want.Changes = withEffect(Live, append(Diff(nil, want), want.Changes...))
		return want, nil
	case in.Live == nil:
		old := Newest(in.Replaces)
		want.Changes = withEffect(Replace, slices.Concat(identityChanges(old, want), Diff(&old, want), want.Changes))
		return want, nil
	}

	live := *in.Live
	changes, err := classify(append(Diff(&live, want), want.Changes...), want, live, disruption)
	if err != nil {
		return Desired{}, err
	}
	if len(in.Replaces) == 0 {
		want.Live, want.Changes = in.Live, changes
		return want, nil
	}
	for i, change := range changes {
		if change.Effect == Roll || change.Bypass != "" {
			changes[i].Disruption = Disruption{Effect: Replace}
		}
	}
	want.Changes = append(withEffect(Replace, identityChanges(live, want)), changes...)
	return want, nil
}

func classify(changes []Change, want Desired, live Observed, disruption DisruptionFunc) ([]Change, error) {
	for i := range changes {
		change := &changes[i]
		if change.Effect == "" {
			var err error
			if change.Disruption, err = disruption(change.Path, want, live); err != nil {
				return nil, err
			}
		}
		if live.NeedsAdoption() && change.Effect == Replace && live.Object.Identity() == want.Object.Identity() {
			change.Effect = Roll // The nodes that run now count as current, so no successor is needed to tell them apart.
		}
		if len(Active(live.Instances)) == 0 {
			change.Bypass = ""
		}
	}
	return changes, nil
}

// identityChanges are those of a successor that has another backend or name.
func identityChanges(old Observed, want Desired) []Change {
	var changes []Change
	from, to := old.Object.Identity(), want.Object.Identity()
	if from.Backend != to.Backend {
		changes = append(changes, Change{Path: "backend", From: string(from.Backend), To: string(to.Backend)})
	}
	if from.Name != to.Name {
		changes = append(changes, Change{Path: "name", From: from.Name, To: to.Name})
	}
	return changes
}

func withEffect(effect Effect, changes []Change) []Change {
	for i := range changes {
		changes[i].Disruption = Disruption{Effect: effect}
	}
	return changes
}
