package eks

import (
	"context"
	"slices"

	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/backend/awsapi"
	"github.com/poolwright/poolwright/internal/backend/launch"
	"github.com/poolwright/poolwright/internal/lists"
)

// Export implements backend.Exporter. If the template is the pool's own, the group's reference to it has no ID.
func (b *Backend) Export(_ context.Context, want backend.Desired) (export backend.Export, err error) {
	w := want.Native.(*wanted)
	g, version := w.live, w.external
	var template *ekstypes.LaunchTemplateSpecification
	switch {
	case w.external != nil:
		template = templateSpec(w.external)
	case w.staysWithoutTemplate():
		version = &launch.Version{Data: &launch.Data{}}
	default:
		request := b.versionRequest(w, g)
		template = &ekstypes.LaunchTemplateSpecification{Version: new("")}
		version = &launch.Version{Data: &launch.Data{InstanceType: ec2types.InstanceType(request.InstanceType)}}
		if export, *template.Version, err = request.Export(g != nil && w.keepsTemplate(g)); err != nil {
			return export, err
		}
	}
	input := w.createInput(want, version)
	input.LaunchTemplate, input.Tags = template, w.userTags()
	if g != nil {
		export.ID = g.cluster + ":" + g.name
		g.keepEquivalentValues(input)
		if w.staysWithoutTemplate() {
			input.DiskSize, input.RemoteAccess = awsapi.Optional(want.Pool().Spec.Disk.SizeGiB), g.RemoteAccess
		}
	}
	if len(w.doc.Spec.Tags) > 0 {
		export.Warnings = append(export.Warnings, "a node group's tags do not reach its machines; "+
			"Poolwright copies them to the Auto Scaling group behind it, and that is left out")
	}
	export.Settings, err = backend.SettingsOf(input)
	return export, err
}

// keepEquivalentValues keeps the live form of the values that mean the same,
// since another tool would update the group for the difference, or even replace it.
func (g *group) keepEquivalentValues(input *eks.CreateNodegroupInput) {
	if slices.Equal(lists.Sorted(g.InstanceTypes), lists.Sorted(input.InstanceTypes)) {
		input.InstanceTypes = g.InstanceTypes
	}
	if g.repairs() == *input.NodeRepairConfig.Enabled {
		input.NodeRepairConfig = g.NodeRepairConfig
	}
	if !g.marked() && g.Labels[v1.PoolLabel] == "" {
		delete(input.Labels, v1.PoolLabel)
	}
}
