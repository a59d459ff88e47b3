package ocean

import (
	"cmp"
	"encoding/base64"
	"maps"
	"slices"
	"strings"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend/launch"
	"github.com/poolwright/poolwright/internal/backend/ocean/spotapi"
	"github.com/poolwright/poolwright/internal/backend/poolspec"
	kubecluster "github.com/poolwright/poolwright/internal/cluster"
)

// This file maps a pool's fields to a launch spec and back. Each appears once
// in object and once in overlay. What is inherited is absent from both.

// object returns the group in the file's terms.
func (g *group) object(place v1.Place) *v1.WorkerPool {
	s, bounds := &g.spec, g.limits()
	if g.checkpoint != nil {
		bounds = g.checkpoint.Bounds
	}
	o := &v1.Ocean{
		Account: place.Account, OceanID: s.OceanID, InstanceProfile: g.profile(), RestrictScaleDown: s.RestrictScaleDown,
		AWS: v1.AWS{
			Region: g.cluster.Region, PublicIP: s.PublicIP,
			Subnets: launch.ByID(s.SubnetIDs), SecurityGroups: launch.ByID(s.SecurityGroupIDs),
		},
	}
	o.SetCredentials(place.Credentials)
	spec := v1.PoolSpec{
		Cluster: g.mark.Cluster, Owner: g.mark.Owner, CloudName: s.Name, KubernetesVersion: g.metadata.kubernetesVersion,
		Size:         v1.Size{Min: int32(bounds.Min), Max: new(int32(bounds.Max))},
		MachineTypes: s.InstanceTypes, Labels: g.labels(), Taints: g.taints(), Tags: maps.Clone(g.tags), Ocean: o,
	}
	if s.ImageID != "" {
		o.Image = &v1.Image{ID: s.ImageID}
	}
	if m := s.MetadataOptions; m != nil {
		o.MetadataOptions = v1.MetadataOptions{HTTPTokens: v1.HTTPTokens(m.HTTPTokens), HopLimit: m.HopLimit}
	}
	spec.CapacityType = g.capacityType()
	if spec.CapacityType == v1.SpotCapacity {
		spec.Spot = &v1.Spot{Percentage: s.Strategy.SpotPercentage}
	}
	spec.Disk, o.Volumes = g.disks()
	for _, h := range s.AutoScale.Headrooms {
		o.Headroom = append(o.Headroom, v1.NewHeadroom(h.Millicores, h.MemoryMiB, h.GPUs, h.Units))
	}
	v1.SortHeadroom(o.Headroom)
	name := g.mark.Pool
	if !g.marked() {
		spec.Cluster, name = g.adopter.Spec.Cluster, g.adopter.Name
	}
	return v1.NewWorkerPool(name, spec)
}

func (g *group) profile() string {
	if p := g.spec.InstanceProfile; p != nil {
		return launch.ProfileName(cmp.Or(p.Name, p.ARN))
	}
	return ""
}

func (g *group) capacityType() v1.CapacityType {
	share := g.spec.Strategy.SpotPercentage
	switch {
	case share == nil:
		return ""
	case *share == 0:
		return v1.OnDemand
	default:
		return v1.SpotCapacity
	}
}

func (g *group) labels() map[string]string {
	labels := map[string]string{}
	for _, label := range g.spec.Labels {
		if label.Key != v1.PoolLabel {
			labels[label.Key] = label.Value
		}
	}
	return labels
}

func (g *group) taints() []v1.Taint {
	var taints []v1.Taint
	for _, t := range slices.Concat(g.spec.Taints, g.spec.StartupTaints) {
		taints = append(taints, v1.Taint{Key: t.Key, Value: t.Value, Effect: v1.TaintEffect(t.Effect)})
	}
	slices.SortFunc(taints, func(a, b v1.Taint) int { return cmp.Compare(a.String(), b.String()) })
	return taints
}

// overlay writes the pool's fields, except its size, over a group. It replaces the
// group's maps and lists and never edits them, since the live group shares them.
func (w *wanted) overlay(g *group) {
	s, spec, o := &g.spec, &w.Pool.Spec, w.Pool.Spec.Ocean
	s.Name, s.OceanID = w.name(), w.cluster.ID
	s.SubnetIDs, s.SecurityGroupIDs, s.PublicIP = launch.IDs(o.Subnets), launch.IDs(o.SecurityGroups), o.PublicIP
	if len(w.doc.Spec.Ocean.Subnets)+len(spec.Zones) == 0 {
		s.SubnetIDs = nil
	}
	oldImage := s.ImageID
	s.ImageID = ""
	if w.doc.Spec.Ocean.Image != nil {
		s.ImageID, s.Images = o.Image.ID, nil
	}
	s.InstanceTypes = spec.MachineTypes
	if len(spec.MachineTypes) > 0 {
		s.InstanceTypesFilters = nil
	}
	s.UserData = base64.StdEncoding.EncodeToString(w.UserData.Reveal())
	profile := w.doc.Spec.Ocean.InstanceProfile
	switch {
	case profile == "":
		s.InstanceProfile = nil
	case strings.HasPrefix(profile, "arn:"):
		s.InstanceProfile = &spotapi.InstanceProfile{ARN: profile}
	default:
		s.InstanceProfile = &spotapi.InstanceProfile{Name: profile}
	}
	s.MetadataOptions = nil
	if m := o.MetadataOptions; m != (v1.MetadataOptions{}) {
		s.MetadataOptions = &spotapi.MetadataOptions{HTTPTokens: string(m.HTTPTokens), HopLimit: m.HopLimit}
	}
	switch {
	case spec.Spot != nil:
		s.Strategy.SpotPercentage = spec.Spot.Percentage
	case spec.CapacityType == v1.OnDemand:
		s.Strategy.SpotPercentage = new(int32(0))
	default:
		s.Strategy.SpotPercentage = nil
	}
	s.RestrictScaleDown, s.AutoScale.Headrooms = o.RestrictScaleDown, nil
	for _, h := range o.Headroom {
		millicores, memoryMiB := h.Amounts()
		headroom := spotapi.Headroom{Millicores: millicores, MemoryMiB: memoryMiB, GPUs: h.GPU, Units: h.Units}
		s.AutoScale.Headrooms = append(s.AutoScale.Headrooms, headroom)
	}
	w.overlayEphemeralStorage(g)
	w.overlayDisks(g, s.ImageID == oldImage)
	w.overlayNodeSettings(g)

	tags := clusterTags(w.cluster)
	if g.tags != nil {
		// An ignored tag of the cluster's stays hidden from a launch spec that lacks it.
		maps.DeleteFunc(tags, func(key, _ string) bool { return spec.Ignore.Tags.Match(key) })
	}
	maps.Copy(tags, poolspec.KeepIgnored(spec.Tags, g.tags, spec.Ignore.Tags))
	g.tags, g.mark, g.cluster = tags, launch.MarkOf(w.doc), w.cluster
}

// overlayNodeSettings writes the labels and taints by which Ocean chooses a
// group for a pod. Nodes get theirs from the user data.
func (w *wanted) overlayNodeSettings(g *group) {
	s, spec := &g.spec, &w.Pool.Spec
	labels := poolspec.KeepIgnored(w.Pool.NodeLabels(), g.labels(), spec.Ignore.Labels)
	s.Labels = nil
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		s.Labels = append(s.Labels, spotapi.Label{Key: key, Value: labels[key]})
	}
	ignored := func(taints []spotapi.Taint) []spotapi.Taint {
		return slices.DeleteFunc(slices.Clone(taints), func(live spotapi.Taint) bool {
			inFile := slices.ContainsFunc(spec.Taints, func(t v1.Taint) bool { return t.Key == live.Key })
			return inFile || !spec.Ignore.Taints.Match(live.Key)
		})
	}
	plain := s.Taints
	s.Taints, s.StartupTaints = ignored(s.Taints), ignored(s.StartupTaints)
	for _, t := range spec.Taints {
		list := &s.Taints
		// Ocean would launch no node for a pod that does not tolerate a plain taint.
		// One that is plain already moves only if the file says so.
		isPlain := slices.ContainsFunc(plain, func(live spotapi.Taint) bool { return live.Key == t.Key })
		if spec.Ignore.Taints.Match(t.Key) || (kubecluster.StartupTaint(t.Key) && !isPlain) {
			list = &s.StartupTaints
		}
		*list = append(*list, spotapi.Taint{Key: t.Key, Value: t.Value, Effect: string(t.Effect)})
	}
}
