package backendtest

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
)

// Backend serves every place of a Cloud, and leaves rolls to Poolwright.
type Backend struct{ cloud *Cloud }

// NativeBackend is a Backend whose cloud has a roll of its own.
type NativeBackend struct{ Backend }

var _ interface {
	backend.PoolReader
	backend.PoolWriter
	backend.NativeRoller
} = NativeBackend{}

// Backend returns the cloud's backend.
func (c *Cloud) Backend() Backend { return Backend{c} }

// NativeBackend returns the cloud's backend as a backend.NativeRoller.
func (c *Cloud) NativeBackend() NativeBackend { return NativeBackend{c.Backend()} }

// List implements backend.Reader.
func (b Backend) List(ctx context.Context, docs []v1.Object) (found []backend.Observed, err error) {
	err = b.cloud.serve(ctx, Call{Method: "List"}, func() error {
		for _, r := range b.cloud.resources {
			inPlace := func(doc v1.Object) bool { return doc.Identity().Place == r.Object.Identity().Place }
			if slices.ContainsFunc(docs, inPlace) {
				found = append(found, r.observed())
			}
		}
		return nil
	})
	return found, err
}

func (r *Resource) observed() backend.Observed {
	live := backend.Observed{
		Object: r.Object, CloudName: r.CloudName, UID: r.UID, Ownership: r.Ownership, DeletionProtection: r.DeletionProtection,
		Replaces: r.Replaces, Count: r.Checkpoint.WithoutSurge(r.Desired), Instances: r.instances(), Checkpoint: clone(r.Checkpoint),
		CloudRolling: r.CloudRolling,
	}
	if pool := live.Pool().DeepCopy(); pool != nil {
		bounds, size := r.Bounds, &pool.Spec.Size
		if r.Checkpoint != nil {
			bounds = r.Checkpoint.Bounds
		}
		size.Min, size.Max, size.Desired = int32(bounds.Min), new(int32(bounds.Max)), new(int32(live.Count))
		pool.Spec.MachineTypes = []string{r.MachineType}
		live.Object = pool
	}
	return live
}

func (r *Resource) instances() []backend.Instance {
	var instances []backend.Instance
	for _, i := range r.Instances {
		instances = append(instances, backend.Instance{
			ID: i.ID, Zone: i.Zone, MachineType: i.MachineType, Revision: i.MachineType, State: i.state(), Earlier: i.generation < r.generation,
		})
	}
	return instances
}

// withOutdated returns a pool's instances, outdated if they are marked or have another machine type than the document.
func withOutdated(live backend.Observed, doc *v1.WorkerPool) []backend.Instance {
	var marked []string
	if live.Checkpoint != nil {
		marked = strings.Split(live.Checkpoint.ReplacementMark, ",")
	}
	instances := slices.Clone(live.Instances)
	for i, instance := range instances {
		instances[i].Outdated = instance.MachineType != doc.Spec.MachineTypes[0] || slices.Contains(marked, instance.ID)
	}
	return instances
}

// planned is the Native of a Desired that Plan returned.
type planned struct{ replaces []string }

// Plan implements backend.Reader.
func (Backend) Plan(ctx context.Context, in backend.PlanInput) (backend.Desired, error) {
	return backend.PlanSteps{Resolve: resolve, Successor: successor, Disruption: disruption}.Plan(ctx, in)
}

func resolve(_ context.Context, in backend.PlanInput) (backend.Desired, error) {
	doc, live := in.Doc, in.Live
	want := backend.Desired{Object: doc, CloudName: doc.Claim().CloudName, Native: planned{}}
	if live != nil {
		want.CloudName = live.CloudName
	}
	switch doc := doc.(type) {
	case *v1.SoleTenantGroup:
		want.Count = int(*doc.Spec.Size)
	case *v1.WorkerPool:
		want.Count = int(*doc.Spec.Size.Initial)
		if live != nil {
			had := live.Pool().Spec
			want.Count, want.Instances = doc.Spec.Size.Target(live.Count), withOutdated(*live, doc)
			want.Removed = backend.RemovedFrom(&doc.Spec, slices.Collect(maps.Keys(had.Labels)), had.Taints)
			for i := range want.Instances {
				want.Instances[i].Earlier = true // They all precede the change that is being planned.
			}
		}
	}
	return want, nil
}

func successor(want backend.Desired, old []backend.Observed) backend.Desired {
	const maxName = 63
	replaces, suffix := backend.Lineage(old)
	name := want.Object.Claim().CloudName
	if slices.ContainsFunc(old, func(o backend.Observed) bool { return o.CloudName == name }) {
		name = backend.Suffixed(name, suffix, maxName)
	}
	return backend.Desired{Object: want.Object, CloudName: name, Count: want.Count, Native: planned{replaces}}
}

func disruption(path string, _ backend.Desired, _ backend.Observed) (backend.Disruption, error) {
	switch path {
	case "machineTypes":
		return backend.Disruption{Effect: backend.Roll}, nil
	case "disk.sizeGiB", "config.nodeGroup", "template", "nodeType":
		return backend.Disruption{Effect: backend.Replace}, nil
	case "capacityType":
		return backend.Disruption{Effect: backend.Live, Bypass: "the cloud would end the on-demand nodes"}, nil
	default:
		return backend.Disruption{Effect: backend.Live}, nil
	}
}

// TemplateNodes implements backend.PoolReader.
func (Backend) TemplateNodes(_ context.Context, want backend.Desired) ([]corev1.Node, error) {
	var nodes []corev1.Node
	for _, zone := range want.Pool().Spec.Zones {
		nodes = append(nodes, templateNode(want.Pool(), zone))
	}
	return nodes, nil
}

// Apply implements backend.Writer. It leaves the size of a pool that has a checkpoint to its rollout.
func (b Backend) Apply(ctx context.Context, want backend.Desired) error {
	c := b.cloud
	return c.serve(ctx, Call{Method: "Apply", CloudName: want.CloudName, Writes: true}, func() error {
		r, err := c.find(want.CloudName)
		switch {
		case want.Live == nil && err == nil:
			return fmt.Errorf("the name %s is taken", want.CloudName)
		case want.Live == nil:
			r = &Resource{CloudName: want.CloudName, UID: c.newID("uid"), Replaces: want.Native.(planned).replaces}
			c.resources = append(c.resources, r)
		case err != nil:
			return err
		}
		r.Object, r.Ownership = want.Object, backend.Managed
		if want.Differs() {
			r.generation++
		}
		pool := want.Pool()
		if pool == nil {
			r.Desired = want.Count
			return nil
		}
		r.MachineType = pool.Spec.MachineTypes[0]
		if r.Checkpoint == nil && !want.StartEmpty {
			r.Desired = max(r.Desired, want.Count)
			r.setBounds(backend.BoundsOf(pool.Spec.Size))
		}
		return nil
	})
}

func (r *Resource) setBounds(bounds backend.Bounds) {
	r.Bounds = backend.Bounds{Min: bounds.Min, Max: max(bounds.Max, r.Desired)}
}

// Delete implements backend.Writer.
func (b Backend) Delete(ctx context.Context, live backend.Observed) error {
	c := b.cloud
	return c.serve(ctx, Call{Method: "Delete", CloudName: live.CloudName, Writes: true}, func() error {
		i := slices.IndexFunc(c.resources, func(r *Resource) bool { return r.UID == live.UID })
		if i < 0 {
			return nil
		}
		if len(c.resources[i].Instances) > 0 {
			return fmt.Errorf("%s still has instances", live.CloudName)
		}
		c.resources = slices.Delete(c.resources, i, i+1)
		return nil
	})
}

// Disown implements backend.Writer.
func (b Backend) Disown(ctx context.Context, live backend.Observed) ([]string, error) {
	return nil, b.cloud.write(ctx, "Disown", live.CloudName, func(r *Resource) { r.Ownership = backend.Unmarked })
}

// Roll implements backend.NativeRoller. It ends all the outdated instances at once, and drains none.
func (b NativeBackend) Roll(ctx context.Context, want backend.Desired, mayBegin func() error) error {
	if len(backend.Outdated(want.Instances)) > 0 {
		if err := mayBegin(); err != nil {
			return err
		}
	}
	err := b.cloud.write(ctx, "Roll", want.CloudName, func(r *Resource) {
		r.Instances = slices.DeleteFunc(r.Instances, func(i Instance) bool { return i.MachineType != r.MachineType })
	})
	if err == nil {
		time.Sleep(LaunchDelay + BootDelay)
	}
	return err
}

// clone returns a pointer to a copy, or nil for nil.
func clone[T any](value *T) *T {
	if value == nil {
		return nil
	}
	return new(*value)
}
