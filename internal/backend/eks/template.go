package eks

import (
	"cmp"
	"context"
	"fmt"

	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend/launch"
	"github.com/poolwright/poolwright/internal/backend/scaling"
	"github.com/poolwright/poolwright/internal/lists"
)

// ensureVersion returns the template version to launch, or nil for a group with no template.
// The group is the one to update, and nil if it is new.
func (b *Backend) ensureVersion(ctx context.Context, w *wanted, g *group) (*launch.Version, error) {
	if w.external != nil || w.staysWithoutTemplate() {
		return w.external, nil
	}
	if g != nil && !w.needsVersionUpdate(g) && !w.updatesWhileEmpty(g) {
		return g.version, nil // A new version would replace the up-to-date instances too.
	}
	// Instances run from EKS's own copy, so they need none of these versions.
	if g != nil && g.asg != nil && g.version != nil && !w.live.metadata.rollPending() && w.live.templateSharedWith == "" {
		b.TemplateIndex.Prune(ctx, g.asg, g.version, nil)
	}
	return b.Templates.Ensure(ctx, b.versionRequest(w, g))
}

// versionRequest describes the version for a live group, or for a new one if that is nil.
func (b *Backend) versionRequest(w *wanted, g *group) launch.VersionRequest {
	request := b.TemplateIndex.Request(w.nextLaunch(), w.templateName())
	if g != nil {
		request.Base, request.InstanceType = g.version, g.templateType()
		return request
	}
	if w.live != nil {
		request.Base = w.live.version
	}
	if w.doc.Spec.CapacityType == v1.CapacityBlock {
		request.InstanceType = w.doc.Spec.MachineTypes[0] // The type must be in the template, beside the reservation.
	}
	return request
}

// templateSpec names a version by its template's ID alone, since EKS refuses ID and name together.
func templateSpec(version *launch.Version) *ekstypes.LaunchTemplateSpecification {
	return &ekstypes.LaunchTemplateSpecification{Id: &version.TemplateID, Version: new(version.Version())}
}

// staysWithoutTemplate reports whether the pool's group, live or new, has no launch template.
func (w *wanted) staysWithoutTemplate() bool {
	if w.successor {
		return w.keepsRemoteAccess()
	}
	return w.live != nil && w.live.noTemplate() && w.doc.Spec.EKS.LaunchTemplate.Name == ""
}

func (w *wanted) templateName() string {
	switch {
	case w.external != nil:
		return w.external.TemplateName
	case w.staysWithoutTemplate():
		return ""
	default:
		return w.lineage.Name(w.doc.TemplateName(), v1.MaxTemplateName)
	}
}

func (b *Backend) checkTemplateName(ctx context.Context, w *wanted) error {
	if w.external != nil {
		return nil
	}
	var use scaling.TemplateUse
	g := w.live
	if g != nil && !g.metadata.external {
		use = scaling.TemplateUse{TemplateID: g.templateID(), Group: g.ScalingGroupName(), SharedWith: g.templateSharedWith}
	}
	return b.TemplateIndex.CheckName(ctx, w.doc, w.templateName(), use)
}

// ownsTemplate reports whether the template, which may be nil, is the group's and ours to write.
func (w *wanted) ownsTemplate(g *group, template *launch.Template) bool {
	return w.external == nil && template != nil && template.ID == g.templateID()
}

// completeFromExternal fills in the machine type and the image for an external
// template. EKS takes each from the template or from the group, but never from both.
func (w *wanted) completeFromExternal() error {
	g := w.live
	if g != nil && g.version != nil && g.version.TemplateID == w.external.TemplateID && g.version.SameData(w.external) {
		w.external = g.version // A new number alone replaces no node.
	}
	w.completed = w.doc.DeepCopy()
	spec, data := &w.completed.Spec, w.external.Data
	contradicts := func(at v1.Path, named string) error {
		cause := fmt.Sprintf("contradicts the launch template %s, which names %s", w.external.TemplateName, named)
		return v1.Fault{Path: at, Cause: cause, Fix: "remove it"}
	}
	named := string(data.InstanceType)
	switch {
	case named != "" && !lists.Subset(spec.MachineTypes, []string{named}):
		return contradicts(v1.Path{"spec", "machineTypes"}, named)
	case len(spec.MachineTypes) > 0:
	case named == "" && g != nil && len(g.InstanceTypes) > 0:
		spec.MachineTypes = g.InstanceTypes
	default:
		spec.MachineTypes = []string{cmp.Or(named, defaultType)}
	}
	switch {
	case data.ImageId != nil && spec.EKS.Image != nil:
		return contradicts(v1.Path{"spec", "eks", "image"}, *data.ImageId)
	case data.ImageId != nil || spec.EKS.Image != nil:
	case g != nil:
		spec.EKS.Image = &v1.Image{OS: systemOf(g.AmiType)}
	default:
		spec.EKS.Image = &v1.Image{OS: v1.AL2023}
	}
	return nil
}
