package awssim

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/poolwright/poolwright/internal/sandbox/sim"
)

type group struct {
	groupSettings
	name, arn string
	created   time.Time

	tags                map[string]groupTag
	targetGroups        []string
	targetGroupChanges  map[string]targetGroupChange // by target group
	loadBalancers       []string
	suspended           map[string]bool
	metrics             map[string]bool
	hooks               map[string]lifecycleHook
	policies            map[string]policyView
	schedules           map[string]scheduledAction
	notifications       []notification
	latticeTargetGroups []string

	members     []*instance  // oldest first
	warm        []memberView // nil if it has no warm pool
	replacement *replacement
	activities  []*activity
	failures    map[string]time.Time // when each launch failure was last reported

	deleting bool
	goneAt   time.Time
}

// groupRef is embedded in each input that names a group.
type groupRef struct {
	AutoScalingGroupName string `form:",required"`
}

func (r *region) findGroup(name string) (*group, error) {
	if g := r.groups[name]; g != nil {
		return g, nil
	}
	return nil, invalid("AutoScalingGroup name not found - AutoScalingGroup '%s' not found", name)
}

// editGroup runs do on a group, unless the group is being deleted.
func (r *region) editGroup(name string, do func(*group) error) (none, error) {
	g, err := r.findGroup(name)
	if err != nil {
		return none{}, err
	}
	if g.deleting {
		return none{}, invalid("AutoScalingGroup %s is pending delete.", name)
	}
	return none{}, do(g)
}

// groupName allows spaces, which the documentation rules out but live groups have.
var groupName = sim.LazyRegexp(`^[ -9;-~]{1,255}$`)

type createGroupInput struct {
	groupRef
	groupSettings
	Tags                               []groupTag
	TargetGroupARNs, LoadBalancerNames []string
	LifecycleHookSpecificationList     []lifecycleHook
}

func (r *region) createGroup(in createGroupInput) (_ none, err error) {
	name := in.AutoScalingGroupName
	existing := r.groups[name]
	switch {
	case !groupName().MatchString(name):
		return none{}, invalid("AutoScalingGroupName must have 1 to 255 printable ASCII characters, and no colon.")
	case in.MinSize == nil || in.MaxSize == nil:
		return none{}, invalid("MinSize and MaxSize are required.")
	case existing != nil && existing.deleting:
		return none{}, fail("AlreadyExists",
			"AutoScalingGroup by this name already exists - A group with the name %s already exists and is pending delete.", name)
	case existing != nil:
		return none{}, fail("AlreadyExists", "AutoScalingGroup by this name already exists - A group with the name %s already exists", name)
	case len(r.groups) >= r.options.GroupQuota:
		return none{}, fail("LimitExceeded", "A region can have at most %d Auto Scaling groups.", r.options.GroupQuota)
	}
	g := &group{
		name: name, arn: r.arn("autoscaling", "autoScalingGroup:"+r.newUUID()+":autoScalingGroupName/"+name), created: r.now,
		loadBalancers:      in.LoadBalancerNames,
		targetGroupChanges: map[string]targetGroupChange{},
		suspended:          map[string]bool{},
		metrics:            map[string]bool{},
		hooks:              map[string]lifecycleHook{},
		policies:           map[string]policyView{},
		schedules:          map[string]scheduledAction{},
		failures:           map[string]time.Time{},
	}
	if g.groupSettings, err = r.changeSettings(r.defaultSettings(), in.groupSettings); err != nil {
		return none{}, err
	}
	if g.tags, err = g.withTags(in.Tags); err != nil {
		return none{}, err
	}
	if err := r.attach(g, in.TargetGroupARNs); err != nil {
		return none{}, err
	}
	for _, hook := range in.LifecycleHookSpecificationList {
		if err := g.putHook(hook); err != nil {
			return none{}, err
		}
	}
	r.groups[name] = g
	return none{}, nil
}

type updateGroupInput struct {
	groupRef
	groupSettings
}

func (r *region) updateGroup(in updateGroupInput) (none, error) {
	return r.editGroup(in.AutoScalingGroupName, func(g *group) error { return r.update(g, in.groupSettings) })
}

func (r *region) update(g *group, in groupSettings) error {
	settings, err := r.changeSettings(g.groupSettings, in)
	if err != nil {
		return err
	}
	if !sameShare(g.MixedInstancesPolicy, settings.MixedInstancesPolicy) {
		for _, i := range g.members {
			i.oldShare = true
		}
	}
	g.groupSettings = settings
	clear(g.failures)
	return nil
}

type setDesiredInput struct {
	groupRef
	DesiredCapacity int `form:",required"`
	HonorCooldown   bool
}

func (r *region) setDesiredCapacity(in setDesiredInput) (none, error) {
	return r.editGroup(in.AutoScalingGroupName, func(g *group) error {
		switch {
		case in.HonorCooldown:
			return notModelled("HonorCooldown")
		case in.DesiredCapacity > *g.MaxSize:
			return invalid("New SetDesiredCapacity value %d is above max value %d for the AutoScalingGroup.",
				in.DesiredCapacity, *g.MaxSize)
		case in.DesiredCapacity < *g.MinSize:
			return invalid("New SetDesiredCapacity value %d is below min value %d for the AutoScalingGroup.",
				in.DesiredCapacity, *g.MinSize)
		}
		return r.update(g, groupSettings{DesiredCapacity: &in.DesiredCapacity})
	})
}

type deleteGroupInput struct {
	groupRef
	ForceDelete bool
}

func (r *region) deleteGroup(in deleteGroupInput) (none, error) {
	g, err := r.findGroup(in.AutoScalingGroupName)
	switch {
	case err != nil || g.deleting:
		return none{}, err
	case g.DeletionProtection == "prevent-all-deletion", g.DeletionProtection == "prevent-force-deletion" && in.ForceDelete:
		return none{}, invalid("AutoScalingGroup %s cannot be deleted because its deletion protection is %s.", g.name, g.DeletionProtection)
	case !in.ForceDelete && slices.ContainsFunc(g.members, func(i *instance) bool { return i.State != InService }):
		return none{}, fail("ScalingActivityInProgress",
			"You cannot delete an AutoScalingGroup while there are scaling activities in progress for that group.")
	case !in.ForceDelete && len(g.members) > 0:
		return none{}, fail("ResourceInUse",
			"You cannot delete an AutoScalingGroup while there are instances or pending Spot instance request(s) still in the group.")
	}
	g.deleting, g.goneAt = true, r.now.Add(r.options.DeleteDelay)
	g.MinSize, g.MaxSize, g.DesiredCapacity = new(0), new(0), new(0)
	for _, i := range g.active() {
		r.terminate(i, CauseGroupDeleted)
	}
	return none{}, nil
}

type groupView struct {
	groupSettings
	AutoScalingGroupName, AutoScalingGroupARN, Status     string
	CreatedTime                                           time.Time
	AvailabilityZones, TargetGroupARNs, LoadBalancerNames []string
	Instances                                             []memberView
	SuspendedProcesses                                    []suspendedProcess
	EnabledMetrics                                        []enabledMetric
	Tags                                                  []groupTag
	TrafficSources                                        []trafficSource
	WarmPoolConfiguration                                 *warmPoolConfiguration
}

type trafficSource struct{ Identifier, Type string }

type memberView struct {
	InstanceID, InstanceType, AvailabilityZone     string
	LifecycleState, HealthStatus, WeightedCapacity string
	LaunchConfigurationName                        string
	LaunchTemplate                                 *templateSpec
	ProtectedFromScaleIn                           bool
}

type suspendedProcess struct{ ProcessName, SuspensionReason string }

type enabledMetric struct{ Metric, Granularity string }

func (r *region) groupView(g *group, withInstances bool) groupView {
	view := groupView{
		groupSettings: g.groupSettings, AutoScalingGroupName: g.name, AutoScalingGroupARN: g.arn, CreatedTime: g.created,
		AvailabilityZones: r.zones(g), TargetGroupARNs: g.targetGroups, LoadBalancerNames: g.loadBalancers, Tags: sim.SortedValues(g.tags),
	}
	add := func(kind string, ids []string) {
		for _, id := range ids {
			view.TrafficSources = append(view.TrafficSources, trafficSource{id, kind})
		}
	}
	add("elb", g.loadBalancers)
	add("elbv2", g.targetGroups)
	add("vpc-lattice", g.latticeTargetGroups)
	view.WarmPoolConfiguration = g.warmPoolConfiguration()
	if g.deleting {
		view.Status = "Delete in progress"
	}
	for _, name := range slices.Sorted(maps.Keys(g.suspended)) {
		view.SuspendedProcesses = append(view.SuspendedProcesses, suspendedProcess{name, "User suspended"})
	}
	for _, name := range slices.Sorted(maps.Keys(g.metrics)) {
		view.EnabledMetrics = append(view.EnabledMetrics, enabledMetric{name, "1Minute"})
	}
	if withInstances {
		view.Instances = sim.Map(g.members, func(i *instance) memberView {
			member := memberView{
				InstanceID: i.ID, InstanceType: i.Type, AvailabilityZone: i.Zone, LifecycleState: string(i.State),
				HealthStatus: "Healthy", WeightedCapacity: i.weight, ProtectedFromScaleIn: i.protected,
				LaunchConfigurationName: i.configuration,
			}
			if i.configuration == "" {
				member.LaunchTemplate = &templateSpec{templateRef{i.TemplateID, i.templateName}, strconv.Itoa(i.TemplateVersion)}
			}
			return member
		})
	}
	return view
}

type groupFilter struct {
	Name   string
	Values []string
}

type describeGroupsInput struct {
	groupPaging
	AutoScalingGroupNames []string
	Filters               []groupFilter
	IncludeInstances      *bool
}

type describeGroupsOutput struct {
	AutoScalingGroups []groupView
	NextToken         string
}

func (r *region) describeGroups(in describeGroupsInput) (out describeGroupsOutput, err error) {
	at, err := in.cursor(50)
	if err != nil {
		return out, err
	}
	if limit := max(50, at.size); len(in.AutoScalingGroupNames) > limit {
		return out, invalid("The number of group names that may be passed in is limited to %d", limit)
	}
	groups := sim.Filter(sim.SortedValues(r.groups), func(g *group) bool { return matchesFilter(in.AutoScalingGroupNames, g.name) })
	for _, filter := range in.Filters {
		read := tagReader(filter.Name)
		if read == nil {
			return out, invalid("Filter type %s is not correct. Allowed filter types are: tag-key, tag-value and tag:<key>", filter.Name)
		}
		groups = sim.Filter(groups, func(g *group) bool {
			return slices.ContainsFunc(read(g.tagValues()), func(text string) bool { return matchesFilter(filter.Values, text) })
		})
	}
	groups, out.NextToken, err = page(r, groups, at, func(g *group) string { return g.name })
	withInstances := *cmp.Or(in.IncludeInstances, new(true))
	out.AutoScalingGroups = sim.Map(groups, func(g *group) groupView { return r.groupView(g, withInstances) })
	return out, err
}
