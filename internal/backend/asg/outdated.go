package asg

import (
	"context"
	"slices"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/backend/launch"
	"github.com/poolwright/poolwright/internal/lists"
)

// markOutdated returns the group's instances, with Outdated set on those whose launch
// differs from the wanted one. A version number alone never makes an instance outdated.
func (b *Backend) markOutdated(ctx context.Context, g *group, w *wanted) ([]backend.Instance, error) {
	instances := g.instances()
	if g.adopting() {
		return instances, nil
	}
	upToDate, err := b.upToDateVersions(ctx, g, w)
	if err != nil {
		return nil, err
	}
	marked, err := g.MarkedForReplacement(ctx)
	if err != nil {
		return nil, err
	}
	accepted := w.accepted(g)
	allows := func(wanted []string, value string) bool {
		return len(wanted) == 0 || slices.Contains(wanted, value) || slices.Contains(accepted, value)
	}
	sameExternal := w.external != nil && slices.Contains(accepted, w.external.String())
	for i, instance := range instances {
		current := (sameExternal || covered(instance, upToDate)) && !w.lacksNoExecuteTaint(g, instance) &&
			allows(w.Pool.Spec.MachineTypes, instance.MachineType) && allows(w.Zones, instance.Zone)
		instances[i].Outdated = !current || slices.Contains(marked, instance.ID)
		instances[i].Earlier = instance.Earlier || g.version.Metadata.LiveDigest != w.Metadata.LiveDigest
	}
	return instances, nil
}

// upToDateVersions returns the template versions whose nodes need no replacing.
// It reads the template's history only if one version does not cover every instance.
func (b *Backend) upToDateVersions(ctx context.Context, g *group, w *wanted) ([]*launch.Version, error) {
	known := g.version
	upToDate := func(v *launch.Version) bool {
		return v.Launches(w.Launch) || (w.onlyAddsSubnets(g) && v.Launches(w.InSubnets(g.Subnets())))
	}
	if w.external != nil {
		known, upToDate = w.external, w.external.SameData
	}
	switch {
	case known == nil || (known.TemplateName != w.templateName() && !known.IsConfiguration()):
		return nil, nil
	case upToDate(known) && len(g.uncovered(known)) == 0:
		return []*launch.Version{known}, nil
	case len(g.Instances) == 0:
		return nil, nil
	}
	history, err := b.history(ctx, g, known)
	return slices.DeleteFunc(history, func(v *launch.Version) bool { return !upToDate(v) }), err
}

func (w *wanted) lacksNoExecuteTaint(g *group, instance backend.Instance) bool {
	return w.external == nil && slices.ContainsFunc(w.Pool.Spec.Taints, func(taint v1.Taint) bool {
		since, known := g.metadata.noExecuteSince[taint]
		ref := launch.ParseRef(instance.Revision)
		earlier := since > 0 && (ref.Number < since || g.version == nil || ref.TemplateID != g.version.TemplateID)
		return taint.Effect == v1.NoExecute && (!known || earlier)
	})
}

// accepted returns the next value of metadata.accepted. An adoption
// fills it, and it lasts until the machine types or the subnets change.
func (w *wanted) accepted(g *group) []string {
	if !g.adopting() {
		launching, spec := g.launchSettings(), &w.Pool.Spec
		if len(launching.overrides) == 0 && g.version != nil && !g.metadata.external {
			launching.overrides = []string{string(g.version.Data.InstanceType)}
		}
		if slices.Equal(launching.overrides, spec.MachineTypes) && w.keepsSubnets(g) {
			return g.metadata.accepted
		}
		return nil
	}
	var accepted []string
	for _, m := range backend.Active(g.instances()) {
		if !slices.Contains(w.Pool.Spec.MachineTypes, m.MachineType) {
			accepted = append(accepted, m.MachineType)
		}
		if !slices.Contains(w.Zones, m.Zone) {
			accepted = append(accepted, m.Zone)
		}
		if w.external != nil && m.Revision != w.external.String() {
			accepted = append(accepted, w.external.String())
		}
	}
	return lists.SortedSet(accepted)
}

// onlyAddsSubnets reports whether every instance is still in a wanted subnet.
func (w *wanted) onlyAddsSubnets(g *group) bool {
	return lists.Subset(g.Subnets(), launch.IDs(w.Pool.Spec.ASG.Subnets))
}

func (w *wanted) keepsSubnets(g *group) bool {
	return slices.Equal(lists.Sorted(g.launchSettings().subnets), launch.IDs(w.Pool.Spec.ASG.Subnets))
}

// sameAllocatable reports whether every instance was launched with the wanted
// bootstrap, and with the wanted disk size.
func (w *wanted) sameAllocatable(g *group) (kubelet, disk bool) {
	if g.version == nil {
		return false, false
	}
	if w.external != nil {
		same := w.external.SameData(g.version) && len(g.uncovered(g.version)) == 0
		return same, same
	}
	var sameKubelet, sameDisk []*launch.Version
	for _, version := range append([]*launch.Version{g.version}, g.history...) {
		launched := w.Pool.DeepCopy()
		version.ReadInto(&launched.Spec)
		if version.Boots(w.Launch) || (g.adopting() && w.sameUserData(version)) {
			sameKubelet = append(sameKubelet, version)
		}
		if launched.Spec.Disk.SizeGiB == w.Pool.Spec.Disk.SizeGiB {
			sameDisk = append(sameDisk, version)
		}
	}
	return len(g.uncovered(sameKubelet...)) == 0, len(g.uncovered(sameDisk...)) == 0
}
