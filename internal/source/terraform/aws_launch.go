package terraform

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/lists"
	"github.com/poolwright/poolwright/internal/source"
)

// This file finds what a group launches: the version of a launch template, or the launch configuration, that it refers to.

// ec2Launch is one way in which a group launches instances. A group with mixed instances may have several.
type ec2Launch struct {
	// settings are the attributes of a launch template or configuration. They are null for a group that has neither.
	settings Value
	// unseen says that neither the plan nor EC2 has shown them.
	unseen bool
	// spot says that EC2 has shown them to ask for Spot.
	spot bool
	// version tells one version of one template from any other. It is empty for one that does not exist yet.
	version string
	// types or requirements, if set, take the place of those in the settings.
	types        []string
	requirements Value
}

// nodeSettings are those of a launch template or configuration that decide what its nodes are like.
var nodeSettings = []string{
	"instance_type", "image_id", "instance_requirements", "instance_market_options", "spot_price", "cpu_options",
	"block_device_mappings", "root_block_device", "user_data", "user_data_base64",
}

// same reports whether two launches are known to agree on some settings.
func (l ec2Launch) same(other ec2Launch, paths ...string) bool {
	if l.version != "" && l.version == other.version {
		return true
	}
	return !l.unseen && !other.unseen && !(Resource{Before: l.settings, After: other.settings}).Changed(paths...)
}

// launchFields returns the differences between two launches' settings.
func launchFields(prefix string, before, after ec2Launch, effect backend.Effect) []backend.Change {
	if before.unseen || after.unseen {
		return nil
	}
	var fields []backend.Change
	for _, path := range lists.Filter(nodeSettings, func(path string) bool { return !before.same(after, path) }) {
		changed := field(prefix+path, before.settings.Get(path), after.settings.Get(path), effect)
		if !slices.Contains([]string{"instance_type", "image_id"}, path) { // The rest are long, or secret.
			changed.From, changed.To, changed.Note = nil, nil, ""
		}
		fields = append(fields, changed)
	}
	return fields
}

// templateBefore returns what a launch_template block stood for before the change.
func (a *awsReader) templateBefore(ctx context.Context, r Resource, block Value) ec2Launch {
	ref := templateRefIn(block)
	for _, template := range a.plan.ofType(awsLaunchTemplate) {
		if ref.names(template.Before) {
			a.launched[template.Address] = true
			return a.existingVersion(ctx, r, ref, template.Before, template.Before.Get("default_version"))
		}
	}
	return a.describedVersion(ctx, r, ref)
}

// templateAfter returns what a launch_template block will stand for. was is that block before the change.
func (a *awsReader) templateAfter(ctx context.Context, r Resource, block, was Value) ec2Launch {
	ref, old := templateRefIn(block), templateRefIn(was)
	if ref.id == old.id && ref.name != "" && old.name != "" && ref.name != old.name {
		ref.id = "" // The provider fills in whichever of the two the code leaves out, and may leave that as it was.
	}
	template, found := a.findTemplate(r, ref, old)
	if !found {
		return a.describedVersion(ctx, r, ref)
	}
	a.launched[template.Address] = true
	latest := template.Before.Get("latest_version").number()
	isNewer := func(version Value) bool { return !version.Known() || version.number() > latest }
	addsVersion := template.Action == Update && (isNewer(template.After.Get("latest_version")) || template.Changed(nodeSettings...))
	version := ref.version
	if version.Is("$Default") || version.Empty() {
		version = template.After.Get("default_version")
	}
	if template.Action.Creates() || (addsVersion && (version.Is("$Latest") || isNewer(version))) {
		return ec2Launch{settings: template.After}
	}
	return a.existingVersion(ctx, r, ref, template.Before, template.After.Get("default_version"))
}

func (a *awsReader) findTemplate(r Resource, ref, was templateRef) (template Resource, found bool) {
	templates := a.plan.ofType(awsLaunchTemplate)
	isNamed := func(other Resource) bool {
		return ref.names(other.After) || (other.Action.Replaces() && ref.names(other.Before))
	}
	if i := slices.IndexFunc(templates, isNamed); i >= 0 {
		return templates[i], true
	}
	if ref.id != "" || (ref.name != "" && ref.idKnown) {
		return Resource{}, false
	}
	created := lists.Filter(templates, func(other Resource) bool { return other.Action.Creates() })
	replaced := lists.Filter(created, func(other Resource) bool { return was.names(other.Before) })
	if len(replaced) == 1 {
		return replaced[0], true
	}
	return a.plan.linked(r, created)
}

// existingVersion finds a version that is there before the change. The state holds only the latest.
func (a *awsReader) existingVersion(ctx context.Context, r Resource, ref templateRef, template, defaultVersion Value) ec2Launch {
	switch {
	case ref.version.Is("$Latest"):
		ref.version = template.Get("latest_version")
	case ref.version.Is("$Default") || ref.version.Empty():
		ref.version = defaultVersion
	}
	ref.id = cmp.Or(template.Get("id").text(), ref.id)
	if ref.version.Known() && ref.version.number() == template.Get("latest_version").number() {
		return ec2Launch{settings: template, version: ref.String()}
	}
	return a.describedVersion(ctx, r, ref)
}

// describedVersion asks EC2 for a version that the plan does not hold.
func (a *awsReader) describedVersion(ctx context.Context, r Resource, ref templateRef) ec2Launch {
	version, known := ref.version.Text()
	if !known || ref.id+ref.name == "" {
		return ec2Launch{unseen: true}
	}
	launch := ec2Launch{unseen: true, version: ref.String()}
	if a.AWS == nil || r.Action == NoOp || !a.plan.NeedsCluster() {
		return launch
	}
	described, err := a.AWS.LaunchTemplate(ctx, a.region(r), ref.id, ref.name, cmp.Or(version, "$Default"))
	if err != nil {
		return launch
	}
	var disks []any
	for _, device := range slices.Sorted(maps.Keys(described.DiskGiB)) {
		disks = append(disks, map[string]any{"device_name": device, "ebs": map[string]any{"volume_size": float64(described.DiskGiB[device])}})
	}
	launch.spot = described.Spot
	launch.unseen, launch.settings = false, Value{data: map[string]any{
		"instance_type": described.InstanceType, "image_id": described.ImageID, "user_data": described.UserData, "block_device_mappings": disks,
	}}
	return launch
}

// templateRef is a group's reference to a launch template. What is unknown of its ID and name is empty.
type templateRef struct {
	id, name string
	idKnown  bool
	version  Value
}

// templateRefIn reads a launch_template block, or a launch_template_specification.
func templateRefIn(block Value) templateRef {
	id, name := block.Get("id"), block.Get("name")
	if id.Null() && name.Null() {
		id, name = block.Get("launch_template_id"), block.Get("launch_template_name")
	}
	ref := templateRef{version: block.Get("version")}
	ref.id, ref.idKnown = id.Text()
	ref.name, _ = name.Text()
	return ref
}

func (ref templateRef) names(template Value) bool {
	if ref.id != "" {
		return template.Get("id").Is(ref.id)
	}
	return ref.name != "" && template.Get("name").Is(ref.name)
}

func (ref templateRef) String() string {
	version, _ := ref.version.Reveal()
	return cmp.Or(ref.id, ref.name) + ":" + cmp.Or(version, "$Default")
}

// configuration returns the launch configuration that a group names, before the change or after it.
func (a *awsReader) configuration(r Resource, after bool) ec2Launch {
	side := func(r Resource) Value {
		if after {
			return r.After
		}
		return r.Before
	}
	configurations := a.plan.ofType(awsLaunchConfiguration)
	name, known := side(r).Get("launch_configuration").Text()
	if !known {
		created := lists.Filter(configurations, func(other Resource) bool { return other.Action.Creates() })
		was := r.Before.Get("launch_configuration")
		if replaced := lists.Filter(created, func(other Resource) bool { return other.Before.Get("name").Equal(was) }); len(replaced) == 1 {
			created = replaced
		}
		configuration, found := a.plan.linked(r, created)
		return ec2Launch{settings: configuration.After, unseen: !found}
	}
	for _, configuration := range configurations {
		switch {
		case !side(configuration).Get("name").Is(name):
		case after && configuration.Action.Creates():
			return ec2Launch{settings: configuration.After}
		default:
			return ec2Launch{settings: side(configuration), version: name}
		}
	}
	return ec2Launch{unseen: true, version: name}
}

// templateAlone is for a launch template that changes, where no group of the plan refers to it.
func (a *awsReader) templateAlone(ctx context.Context, r Resource) []source.Change {
	before, after := ec2Launch{settings: r.Before}, ec2Launch{settings: r.After}
	nodes, given := a.selected(r)
	changes := (r.Action == Update || r.Action.Replaces()) && r.Changed(nodeSettings...)
	isUsed := a.launched[r.Address] || slices.ContainsFunc(a.plan.ofType(awsNodeGroup, awsScalingGroup), func(group Resource) bool {
		return templateRefIn(templateBlock(group.Before)).names(r.Before) // Even one that is left out.
	})
	if !changes || (isUsed && !given) {
		return nil
	}
	change := r.newChange(r.Before.Get("name").text())
	change.Fields = launchFields("", before, after, "")
	if !given {
		change.Summary = "no group in this plan launches it"
		assume(&change, "a group elsewhere that follows its latest or default version will launch the new one, and that is not checked",
			nodesAdvice(r))
		return []source.Change{change}
	}
	change.Group.Nodes, change.Group.Scaling = source.Names(nodes), fixedSize(len(nodes), 0)
	lacking := a.predict(ctx, &change, r, nodes, ec2Group{launches: []ec2Launch{before}}, ec2Group{launches: []ec2Launch{after}})
	if lacking != "" {
		return lacks(change, lacking)
	}
	replaceLater(&change)
	return []source.Change{change}
}

// staysOnVersion adds a note if a group's template changes and the group does not follow.
func (a *awsReader) staysOnVersion(change *source.Change, block Value, before, after ec2Launch) {
	ref := templateRefIn(block)
	for _, template := range a.plan.ofType(awsLaunchTemplate) {
		if ref.names(template.Before) && template.Action == Update && template.Changed(nodeSettings...) && before.same(after, nodeSettings...) {
			change.Notes = append(change.Notes, template.Address+" changes, but this group stays on an earlier version of it")
		}
	}
}
