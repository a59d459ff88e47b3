package ocean

import (
	"context"
	"fmt"
	"slices"
	"time"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/backend/awsapi"
	"github.com/poolwright/poolwright/internal/backend/launch"
	"github.com/poolwright/poolwright/internal/backend/lineage"
	"github.com/poolwright/poolwright/internal/backend/ocean/spotapi"
)

const (
	maxName = 255
	// maxTags is EC2's limit for an instance, less room for a rollout's checkpoint and Spot's own tags.
	maxTags = 50 - 6
)

// wanted is the Native of a Desired.
type wanted struct {
	// Launch has the Ocean cluster's subnets and image in place of those that doc omits.
	*launch.Launch
	doc     *v1.WorkerPool
	cluster *spotapi.Cluster
	// live is the group to update or replace, or nil. It supplies the settings that the format does not model.
	live    *group
	lineage lineage.Lineage
	// edited says when nodes were launched from settings that someone else wrote.
	edited []span
}

func wantedOf(want backend.Desired) *wanted { return want.Native.(*wanted) }

func (w *wanted) name() string { return w.lineage.Name(w.doc.Spec.CloudName, maxName) }

// limits sets both limits to a fixed count, since Ocean has no desired size.
func (w *wanted) limits() backend.Bounds {
	size := w.doc.Spec.Size
	if size.Desired != nil {
		return backend.Bounds{Min: int(*size.Desired), Max: int(*size.Desired)}
	}
	return backend.BoundsOf(size)
}

// limitsWithin puts a fixed count in place of each bound that is the file's. The lower limit
// stops at the count there is now, since a successor that is suspended must launch no more.
func (w *wanted) limitsWithin(bounds backend.Bounds, count int) backend.Bounds {
	size := w.doc.Spec.Size
	if size.Desired == nil || bounds.Max != int(*size.Max) {
		return bounds
	}
	if bounds.Min == int(size.Min) {
		bounds.Min = min(int(*size.Desired), count)
	}
	bounds.Max = int(*size.Desired)
	return bounds
}

// Plan implements backend.Reader.
func (b *Backend) Plan(ctx context.Context, in backend.PlanInput) (backend.Desired, error) {
	want, err := backend.PlanSteps{Resolve: b.resolve, Successor: successor, Disruption: disruption}.Plan(ctx, in)
	// Ocean has no switch for its autoscaler. That follows from the limits, which the plan shows.
	want.Changes = slices.DeleteFunc(want.Changes, func(c backend.Change) bool { return c.Path == "size.autoscaling" })
	if err == nil {
		wantedOf(want).CheckRegistration(in, &want)
		err = b.catalog.CheckMachines(ctx, in, wantedOf(want).Launch, &want)
	}
	return want, err
}

func (b *Backend) resolve(ctx context.Context, in backend.PlanInput) (want backend.Desired, err error) {
	doc, live := in.Doc, in.Live
	g := backend.NativeOf[group](live)
	w := &wanted{doc: doc.(*v1.WorkerPool), live: g}
	if w.cluster, err = b.clusterOf(ctx, w.doc); err != nil {
		return want, err
	}
	request, err := b.request(ctx, w.doc, w.cluster, g)
	if err != nil {
		return want, err
	}
	request.ApprovedImage = in.ApprovedImage
	if w.Launch, err = b.catalog.Resolve(ctx, request); err != nil {
		return want, err
	}
	// With no groups of its own, a launch spec gets the Ocean cluster's.
	groups := launch.IDs(w.Pool.Spec.Ocean.SecurityGroups)
	if len(groups) > 0 && (g == nil || !slices.Equal(groups, slices.Sorted(slices.Values(g.spec.SecurityGroupIDs)))) {
		if err := b.catalog.CheckSecurityGroups(ctx, w.Launch); err != nil {
			return want, err
		}
	}
	if w.doc.Spec.Ocean.Image == nil {
		w.Metadata.ImageQueryDigest = ""
	}
	if g == nil {
		next := w.created()
		want = w.desired(next)
		want.Count, want.Changes = int(*w.doc.Spec.Size.Initial), w.initialBootstrapChange()
		return want, w.check(next)
	}

	w.lineage = g.metadata.lineage.Keep(g.spec.Name, w.doc.Spec.CloudName, maxName)
	w.edited, err = b.editedSpans(ctx, g, w.updated(g))
	if awsapi.IsDenied(err) {
		w.Notes = append(w.Notes, "the launch spec may have been edited elsewhere, and without ec2:DescribeInstances, "+
			"ec2:DescribeInstanceAttribute and ec2:DescribeVolumes the nodes launched between two such edits are not found")
	} else if err != nil {
		return want, err
	}
	next := w.updated(g)
	want = w.desired(next)
	want.Count, want.Instances = w.doc.Spec.Size.Target(live.Count), next.markOutdatedOrRequested()
	// An update may rename a revision, and going back needs the name from before it.
	for i, instance := range g.instances() {
		want.Instances[i].Revision = instance.Revision
	}
	want.Changes, want.Removed = hiddenChanges(g, next), next.metadata.removed
	if len(w.edited) > 0 {
		want.Changes = append(want.Changes, backend.Change{
			Path: "nodes", Note: "some were launched from settings that were written elsewhere",
			Disruption: backend.Disruption{Effect: backend.Live}, Cleanup: true,
		})
	}
	if g.marked() && g.spec.UserData != next.spec.UserData {
		want.StaleLaunch = launch.EarlierUserData
	}
	outdated := backend.Outdated(want.Instances)
	switch {
	case !g.canRevertToAny(outdated):
		want.OldSettings = backend.Overwritten
	case !next.canRevertToAny(outdated):
		want.OldSettings = backend.ToBeOverwritten
	}
	if w.doc.Spec.Rollout.Strategy != v1.StrategyNative && g.checkpoint == nil && want.OldSettings == backend.Overwritten {
		want.Notes = append(want.Notes, "the outdated nodes' settings are overwritten already, "+
			"so this roll can be taken back only if --no-roll could store a backup in the cluster")
	}
	want.EvictionDeadline = "Ocean skips a node that a budget holds, or deletes the pod after a minute if the drain has begun"
	want.CloudDrain = backend.CloudDrain{BudgetWait: time.Minute, Limit: g.spec.DrainingTimeout(g.cluster)}
	if !slices.ContainsFunc(g.instances(), g.hasOldInputs) {
		want.SameKubelet = g.sameBootstrap(next)
		want.SameDisk = live.Pool().Spec.Disk.SizeGiB == want.Pool().Spec.Disk.SizeGiB
	}
	return want, w.check(next)
}

// request fills in what the lookups need, and what the document leaves to the Ocean cluster.
func (b *Backend) request(ctx context.Context, doc *v1.WorkerPool, cluster *spotapi.Cluster, g *group) (r launch.Request, err error) {
	r = launch.Request{Pool: doc.DeepCopy(), History: g.imageHistory()}
	o, image := r.Pool.Spec.Ocean, cluster.Compute.LaunchSpecification.ImageID
	lacks := func(at v1.Path, what string) error {
		cause := fmt.Sprintf("is required, since the Ocean cluster %s has no %s", cluster.ID, what)
		return v1.Fault{Path: at, Cause: cause, Fix: "set it here"}
	}
	if len(o.Subnets) == 0 {
		o.Subnets = launch.ByID(cluster.Compute.SubnetIDs)
		if len(o.Subnets) == 0 {
			return r, lacks(v1.Path{"spec", "ocean", "subnets"}, "subnets")
		}
	}
	if o.Image == nil {
		if g != nil && len(g.spec.Images) > 0 {
			image = g.spec.Images[0].ID
		}
		o.Image = &v1.Image{ID: image}
		if image == "" {
			return r, lacks(v1.Path{"spec", "ocean", "image"}, "image")
		}
	}
	if len(doc.Spec.MachineTypes) == 0 {
		// If the file names one image, the architecture is that image's.
		if fixed := o.Image.String(); fixed != "" {
			image = fixed
		}
		r.Architecture, err = b.catalog.ImageArchitecture(ctx, image)
		if err == nil && r.Architecture == "" {
			err = v1.Fault{
				Path:  v1.Path{"spec", "machineTypes"},
				Cause: fmt.Sprintf("is needed to tell the architecture, since the image %q cannot be found in %s", image, cluster.Region),
				Fix:   "list at least one, or check the image and the AWS credentials",
			}
		}
	}
	return r, err
}

// desired returns the pool as it will read back outside a rollout.
func (w *wanted) desired(next *group) backend.Desired {
	pool, limits := next.object(w.doc.Identity().Place), w.limits()
	spec := &pool.Spec
	spec.Size = v1.Size{Min: int32(limits.Min), Max: new(int32(limits.Max)), Desired: w.doc.Spec.Size.Desired}
	spec.Size.Autoscaling = new(limits.Min < limits.Max)
	spec.Ignore, spec.Rollout = w.doc.Spec.Ignore, w.doc.Spec.Rollout
	spec.Rollout.MaxSurge, spec.Rollout.MaxUnavailable = nil, nil // A launch spec does not keep them.
	return backend.Desired{
		Object: pool, CloudName: w.name(), ImpliedTags: clusterTags(w.cluster), Notes: slices.Clone(w.Notes), Native: w,
		NewNodesFault: w.NewNodesFault,
		Findings:      w.unregistered(next),
		Fingerprint:   backend.Digest(w.cluster.ID, w.Metadata.BootDigest, w.Metadata.LiveDigest, w.Metadata.ImageQueryDigest),
	}
}

// check refuses at planning what would fail half-way through.
func (w *wanted) check(next *group) error {
	share := w.cluster.Strategy.SpotPercentage
	if share != nil && w.doc.Spec.CapacityType != "" {
		return v1.Fault{
			Path:  v1.Path{"spec", "capacityType"},
			Cause: fmt.Sprintf("the Ocean cluster %s sets the Spot share of all its launch specs, to %d%%", w.cluster.ID, *share),
			Fix:   "remove this field, or the cluster's spotPercentage",
		}
	}
	count := len(next.tags) + len(next.mark.Tags()) + len(next.metadata.tags())
	if count > maxTags {
		return v1.Fault{
			Path:  v1.Path{"spec", "tags"},
			Cause: fmt.Sprintf("with the Ocean cluster's and Poolwright's own, they come to %d, and there is room for %d", count, maxTags),
			Fix:   "remove some",
		}
	}
	return nil
}

func successor(resolved backend.Desired, old []backend.Observed) backend.Desired {
	w := new(*wantedOf(resolved))
	w.lineage = lineage.Successor(old, func(g *group) bool {
		return g.spec.Name == g.metadata.lineage.Name(w.doc.Spec.CloudName, maxName)
	})
	return w.desired(w.created())
}
