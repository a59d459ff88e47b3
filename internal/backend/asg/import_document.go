package asg

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/backend/launch"
	"github.com/poolwright/poolwright/internal/bootstrap"
	"github.com/poolwright/poolwright/internal/lists"
)

// importGroup returns a group as a document that leaves it as it is.
func (b *Backend) importGroup(ctx context.Context, g *group, search backend.Search) (backend.Found, error) {
	found := backend.Found{CloudName: g.Name, Notes: g.Warnings()}
	if err := b.loadVersion(ctx, g); err != nil {
		return found, err
	}
	if blocker := g.importBlocker(); blocker != "" {
		found.Notes = []string{"cannot be imported, since " + blocker}
		return found, nil
	}
	mark := g.mark
	if !g.marked() {
		mark = launch.Mark{Cluster: search.Cluster, Pool: backend.NameFor(strings.TrimPrefix(g.Name, search.Cluster+"-"))}
	}
	if g.adopting() {
		g.inferMetadata()
		// If a NoExecute taint is a start-up taint, nothing in its name need say so. The check finds it on the nodes if it is not.
		g.metadata.taints = slices.DeleteFunc(g.metadata.taints, func(t v1.Taint) bool { return t.Effect.Canonical() == v1.NoExecute })
	}
	file := search.File(mark.Pool, ".userdata")
	pool := b.document(g, mark, file)
	blocker, err := b.whyTemplateIsExternal(ctx, g, pool)
	switch {
	case err != nil:
		return found, err
	case blocker != "" && g.version.IsConfiguration():
		found.Notes = []string{"cannot be imported, since " + blocker + "; move the group to a launch template first"}
		return found, nil
	case blocker != "":
		g.metadata.external, g.metadata.labels, g.metadata.taints = true, nil, nil
		pool = b.document(g, mark, file)
		found.Notes = append(found.Notes, "its launch template is used as it is, since "+blocker)
	case g.version.IsConfiguration():
		found.Notes = append(found.Notes, "it keeps the launch configuration "+g.configuration()+
			" until a change to its nodes moves it to a launch template")
		if err := b.nameTemplate(ctx, pool); err != nil {
			return found, err
		}
	}
	found.Object, found.Carried = pool, g.carried()
	if !g.metadata.external {
		found.Files = map[string]bootstrap.Redacted{file: g.version.UserData()}
		found.Carried = append(found.Carried, g.version.Carried()...)
	}
	return found, nil
}

// importBlocker says why no document can describe the group, if none can.
func (g *group) importBlocker() string {
	byAttributes := func(o astypes.LaunchTemplateOverrides) bool { return o.InstanceRequirements != nil }
	switch {
	case g.version == nil:
		return "what it launches from is gone; give it a launch template"
	case len(g.Subnets()) == 0:
		return "it names zones and no subnets; give it subnets"
	case g.variesByType():
		return "it gives its machine types weights or images of their own; remove those"
	case g.hasSegments():
		return "it has distribution segments; remove those"
	case slices.ContainsFunc(g.Overrides(), byAttributes) || (len(g.Overrides()) == 0 && g.version.Data.InstanceRequirements != nil):
		return "it chooses machine types by their attributes; list the types instead"
	default:
		return ""
	}
}

func (b *Backend) document(g *group, mark launch.Mark, file string) *v1.WorkerPool {
	pool := b.NewPool(mark)
	spec := &pool.Spec
	g.readSettings(spec)
	g.readLaunch(spec)
	// An autoscaler may own the count, and a file that omits it never changes it.
	spec.Size.Desired = nil
	if g.metadata.external {
		spec.ASG.LaunchTemplate.Version = cmp.Or(aws.ToString(g.TemplateSpec().Version), "$Default")
		if spec.Spot != nil && len(spec.MachineTypes) == 0 {
			spec.MachineTypes = []string{string(g.version.Data.InstanceType)}
		}
	} else {
		spec.ASG.Bootstrap = &v1.Bootstrap{Custom: &v1.Custom{UserData: v1.Source{File: file}}}
	}
	pool.Default()
	g.importTags(pool)
	template := g.metadata.baseName(spec.ASG.LaunchTemplate.Name)
	spec.CloudName, spec.ASG.LaunchTemplate.Name = g.metadata.baseName(g.Name), ""
	if g.metadata.external {
		spec.ASG.LaunchTemplate.Name = g.version.TemplateName
	} else if template != pool.TemplateName() {
		spec.ASG.LaunchTemplate.Name = template
	}
	return pool
}

// whyTemplateIsExternal says why Poolwright cannot manage the group's template, or is empty if it can.
func (b *Backend) whyTemplateIsExternal(ctx context.Context, g *group, pool *v1.WorkerPool) (string, error) {
	if g.metadata.external || !g.adopting() {
		return "", nil
	}
	if len(g.version.UserData().Reveal()) == 0 {
		return "it has no user data", nil
	}
	if faults := pool.Validate(); len(faults) > 0 {
		return "a file cannot say what it holds (" + faults[0].Path.String() + ": " + faults[0].Cause + ")", nil
	}
	image := pool.Spec.ASG.Image.ID
	if architecture, err := b.Catalog.ImageArchitecture(ctx, image); architecture == "" {
		return "its image " + image + " is no longer available", err
	}
	if g.version.IsConfiguration() {
		return "", nil
	}
	user, err := b.TemplateIndex.OtherUser(ctx, g.version.TemplateID, g.Name)
	if user != "" || err != nil {
		return "the group " + user + " uses it too", err
	}
	templates, err := b.Templates.Named(ctx, []string{g.version.TemplateName})
	if len(templates) > 0 && templates[0].Mark.Pool != "" && !templates[0].Mark.SamePool(launch.MarkOf(pool)) {
		return "it is the pool " + templates[0].Mark.Pool + "'s", nil
	}
	return "", err
}

// nameTemplate gives the pool's future template another name if its usual one is taken.
func (b *Backend) nameTemplate(ctx context.Context, pool *v1.WorkerPool) error {
	templates, err := b.Templates.Named(ctx, []string{pool.TemplateName()})
	if len(templates) > 0 && !templates[0].Mark.SamePool(launch.MarkOf(pool)) {
		pool.Spec.ASG.LaunchTemplate.Name = backend.Suffixed(pool.TemplateName(), "poolwright", v1.MaxTemplateName)
	}
	return err
}

// carried names the group's own settings that the format does not model, except those at AWS's defaults.
func (g *group) carried() []string {
	settings := astypes.AutoScalingGroup{
		AvailabilityZoneImpairmentPolicy: g.AvailabilityZoneImpairmentPolicy, Context: g.Context,
		DefaultInstanceWarmup: g.DefaultInstanceWarmup, InstanceMaintenancePolicy: g.InstanceMaintenancePolicy,
		LoadBalancerNames: g.LoadBalancerNames, MaxInstanceLifetime: g.MaxInstanceLifetime,
		NewInstancesProtectedFromScaleIn: g.NewInstancesProtectedFromScaleIn, PlacementGroup: g.PlacementGroup,
	}
	names := launch.SettingNames(&settings)
	for name, set := range map[string]bool{
		"HealthCheckType":     cmp.Or(aws.ToString(g.HealthCheckType), "EC2") != "EC2",
		"TerminationPolicies": slices.ContainsFunc(g.TerminationPolicies, func(policy string) bool { return policy != "Default" }),
		"DeletionProtection":  cmp.Or(g.DeletionProtection, astypes.DeletionProtectionNone) != astypes.DeletionProtectionNone,
		"EnabledMetrics":      len(g.EnabledMetrics) > 0,
		"SuspendedProcesses":  len(g.SuspendedByOthers()) > 0,
	} {
		if set {
			names = append(names, name)
		}
	}
	return lists.Sorted(names)
}
